//! Values inside values: fields, subscripts, structs, lambdas, and the schema of `from_json`.

use std::collections::HashSet;

use planforge_ir::{Column, DataType, Error, Expr, Op, Result, StructField, Value};

use crate::binder::Binder;
use crate::expression::{is_constant, text_literal};
use crate::unresolved::{Expression, ExpressionKind, Name};

impl Binder<'_> {
    /// `value.name`.
    pub fn field(&self, value: Expr, name: &str) -> Result<Expr> {
        self.apply("[]", vec![value, text_literal(name)])
    }

    /// Each field of a struct, with its name.
    pub fn fields(&self, value: &Expr, fields: &[StructField]) -> Result<Vec<(String, Expr)>> {
        let (mut value, mut distinct) = (value.clone(), fields.to_vec());
        // A field is read by its name, so namesakes are first told apart.
        if HashSet::<String>::from_iter(fields.iter().map(|field| field.name.to_lowercase())).len() < fields.len() {
            distinct.iter_mut().enumerate().for_each(|(place, field)| field.name = format!("col{place}"));
            value = self.cast(value, &DataType::Struct(distinct.as_slice().into()))?;
        }
        let read = |(field, own): (&StructField, &StructField)| {
            Ok((field.name.clone(), self.field(value.clone(), &own.name)?))
        };
        fields.iter().zip(&distinct).map(read).collect()
    }

    pub fn named_struct(&self, fields: impl IntoIterator<Item = (String, Expr)>) -> Result<Expr> {
        self.apply("named_struct", fields.into_iter().flat_map(|(name, value)| [text_literal(&name), value]).collect())
    }

    /// A struct with the field at a path set, or left out. A NULL struct stays NULL.
    pub fn with_field(&self, value: Expr, path: &[Name], new: Option<&Expr>) -> Result<Expr> {
        let (DataType::Struct(own), [name, rest @ ..]) = (value.data_type(), path) else {
            let message = format!("Only a struct has fields to change, and this is {}.", value.data_type());
            return Err(Error::new("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", message));
        };
        let (is_null, mut fields) = match value.args() {
            // An earlier change is taken apart, or each step of a chain would multiply the size.
            [is_null, null, changed]
                if *value.op() == Op::Case
                    && null.as_literal().is_some_and(Value::is_null)
                    && changed.op().name() == Some("named_struct") =>
            {
                let values = changed.args().iter().skip(1).step_by(2).cloned();
                (is_null.clone(), own.iter().map(|field| field.name.clone()).zip(values).collect())
            }
            _ => {
                let value = planforge_functions::once("A change to a field", &value)?;
                (Expr::predicate(Op::IsNull, vec![value.clone()]), self.fields(&value, own)?)
            }
        };
        let is_named = |own: &str| own.to_lowercase() == name.key();
        let new = match rest {
            [] => new.cloned(),
            _ => {
                let read = self.field(value.clone(), &name.text)?;
                let known = fields.iter().find(|(own, _)| is_named(own)).map(|(_, inner)| inner.clone());
                Some(self.with_field(known.unwrap_or(read), rest, new)?)
            }
        };
        match new {
            None => fields.retain(|(own, _)| !is_named(own)),
            Some(new) if !own.iter().any(|field| is_named(&field.name)) => fields.push((name.text.clone(), new)),
            Some(new) => fields
                .iter_mut()
                .filter(|(own, _)| is_named(own))
                .for_each(|field| *field = (name.text.clone(), new.clone())),
        }
        if fields.is_empty() {
            return Err(Error::new("DATATYPE_MISMATCH.CANNOT_DROP_ALL_FIELDS", "A struct must keep a field."));
        }
        let changed = self.named_struct(fields)?;
        let data_type = changed.data_type().clone();
        Ok(Expr::new(Op::Case, vec![is_null, Expr::null(data_type.clone()), changed], data_type))
    }

    /// `struct(…)`, or a row in parentheses.
    pub fn structure(&mut self, args: &[Expression]) -> Result<Expr> {
        let mut fields = Vec::with_capacity(args.len());
        for arg in args {
            match self.star(arg)? {
                Some(members) => {
                    fields.extend(members.into_iter().map(|member| (member.name.to_string(), member.value)))
                }
                None => fields.push((field_name(arg, fields.len()), self.expression(arg)?)),
            }
        }
        self.named_struct(fields)
    }

    /// `arrays_zip`, with each field named as its array was written, or else by its place.
    pub fn arrays_zip(&self, written: &[Expression], args: Vec<Expr>) -> Result<Expr> {
        if written.iter().any(|arg| matches!(arg.kind(), ExpressionKind::Star(_) | ExpressionKind::StarExcept(..))) {
            return Err(Error::not_implemented("`*` in `arrays_zip`"));
        }
        let zipped = self.apply("arrays_zip", args)?;
        let DataType::Array(entry) = zipped.data_type() else { return Ok(zipped) };
        let DataType::Struct(fields) = &**entry else { return Ok(zipped) };
        let named = fields.iter().zip(written).map(|(field, arg)| StructField {
            name: written_name(arg).unwrap_or_else(|| field.name.clone()),
            data_type: field.data_type.clone(),
        });
        let data_type = DataType::Array(DataType::Struct(named.collect()).into());
        self.cast(zipped, &data_type)
    }

    /// The arguments of a call that has lambdas among them. The others come first, since they type the parameters.
    pub fn arguments_with_lambdas(&mut self, function: &str, args: &[Expression]) -> Result<Vec<Expr>> {
        let mut bound = Vec::with_capacity(args.len());
        for arg in args {
            let is_lambda = matches!(arg.kind(), ExpressionKind::Lambda(..));
            bound.push(if is_lambda { None } else { Some(self.expression(arg)?) });
        }
        for (place, arg) in args.iter().enumerate() {
            if let ExpressionKind::Lambda(names, body) = arg.kind() {
                let lambda =
                    planforge_functions::lambda_parameters(function, &bound, place, names.len(), self.context.mode)
                        .and_then(|types| self.lambda(arg, names, types, body));
                bound[place] = Some(lambda.map_err(|error| error.at(arg.span()))?);
            }
        }
        Ok(bound.into_iter().flatten().collect())
    }

    fn lambda(&mut self, whole: &Expression, names: &[Name], types: Vec<DataType>, body: &Expression) -> Result<Expr> {
        if let Some((_, name)) = names.iter().enumerate().find(|(place, name)| names[..*place].contains(name)) {
            let message = format!("The lambda has two parameters named `{}`.", name.text);
            return Err(Error::new("INVALID_LAMBDA_FUNCTION_CALL.DUPLICATE_ARG_NAMES", message).at(name.span));
        }
        let is_same = |(earlier, parameters): &&(Expression, Vec<Column>)| {
            earlier == whole && parameters.iter().map(|parameter| &parameter.data_type).eq(&types)
        };
        let parameters = self.frame.lambdas.iter().find(is_same).map(|(_, parameters)| parameters.clone());
        let parameters: Vec<Column> = parameters.unwrap_or_else(|| {
            let fresh = |(name, data_type): (&Name, DataType)| self.allocator.fresh(name.text.as_str(), data_type);
            let parameters: Vec<Column> = names.iter().zip(types).map(fresh).collect();
            self.frame.lambdas.push((whole.clone(), parameters.clone()));
            parameters
        });
        let outside = self.frame.parameters.len();
        self.frame.parameters.extend(parameters.iter().cloned());
        let body = self.expression(body);
        self.frame.parameters.truncate(outside);
        let body = body?;
        if body.has_subquery() {
            let class = "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY.HIGHER_ORDER_FUNCTION";
            return Err(Error::new(class, "A subquery cannot stand in a lambda."));
        }
        let data_type = body.data_type().clone();
        Ok(Expr::new(Op::Lambda(parameters), vec![body], data_type))
    }

    /// The NULL of the type that a constant string describes.
    pub fn schema_argument(&self, schema: &Expr) -> Result<Expr> {
        if schema.as_literal() == Some(&Value::Null) && !matches!(schema.data_type(), DataType::Null | DataType::String)
        {
            return Ok(schema.clone());
        }
        let text = is_constant(schema).then(|| self.fold(schema)).transpose()?;
        let Some(Value::String(text)) = text else {
            return Err(Error::new("INVALID_SCHEMA.NON_STRING_LITERAL", "A schema must be a constant string."));
        };
        let parse = self.catalog.schema_parser.ok_or_else(|| Error::not_implemented("A schema in this place"))?;
        // The place that the parser gives lies in the schema, and not in the script.
        let data_type = parse(&text).map_err(|error| Error::new(error.class(), error.message()))?;
        Ok(Expr::null(data_type))
    }
}

/// What a struct calls the field that this argument fills.
pub(crate) fn field_name(arg: &Expression, place: usize) -> String {
    written_name(arg).unwrap_or_else(|| format!("col{}", place + 1))
}

fn written_name(arg: &Expression) -> Option<String> {
    match arg.kind() {
        ExpressionKind::Column(name) => name.last().map(|last| last.text.clone()),
        ExpressionKind::Alias(_, name) | ExpressionKind::Field(_, name) => Some(name.text.clone()),
        ExpressionKind::Subscript(_, key) => match key.kind() {
            ExpressionKind::Literal(Value::String(key), _) => Some(key.to_string()),
            _ => None,
        },
        _ => None,
    }
}

pub(crate) fn has_map(data_type: &DataType) -> bool {
    data_type.contains(&|inner| matches!(inner, DataType::Map(..)))
}

/// Maps have no order, so nothing can be sorted by them.
pub(crate) fn check_orderable(data_type: &DataType) -> Result<()> {
    if has_map(data_type) {
        return Err(Error::new("DATATYPE_MISMATCH.INVALID_ORDERING_TYPE", format!("{data_type} has no order.")));
    }
    Ok(())
}

/// Nor can rows that hold them be told apart.
pub(crate) fn check_comparable<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Result<()> {
    columns.into_iter().find(|column| has_map(&column.data_type)).map_or(Ok(()), |column| {
        let message = format!("Rows cannot be compared, because `{}` is {}.", column.name, column.data_type);
        Err(Error::new("UNSUPPORTED_FEATURE.SET_OPERATION_ON_MAP_TYPE", message))
    })
}
