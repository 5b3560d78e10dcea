//! Functions that give rows, such as `explode`. Each is an explode of one array, and projections of its element.

use std::mem;

use planforge_ir::{Column, DataType, Error, Explode, Expr, Operator, Plan, Projection, Result};

use crate::aggregate::unsupported_syntax;
use crate::binder::{Binder, Bound};
use crate::expression::check_arity;
use crate::frame::{Clause, Frame};
use crate::scope::Attribute;
use crate::unresolved::{Call, Expression, ExpressionKind, LateralView, Name, Relation};

pub(crate) const GENERATORS: [&str; 8] =
    ["explode", "explode_outer", "inline", "inline_outer", "json_tuple", "posexplode", "posexplode_outer", "stack"];

/// The most values that `stack` gives for a row.
const MAX_STACK_VALUES: usize = 1 << 20;

/// The call, if the expression is one of a generator.
pub(crate) fn generator_call(expression: &Expression) -> Option<&Call> {
    let ExpressionKind::Call(call) = expression.kind() else { return None };
    GENERATORS.contains(&call.name.key().as_str()).then_some(call)
}

/// A bound call of a generator.
pub(crate) struct Generator {
    /// `None` if it gives exactly one row for each.
    explode: Option<Explode>,
    computed: Vec<Projection>,
    pub columns: Vec<Column>,
}

impl Generator {
    /// What it computes from its input's rows.
    pub fn arguments_mut(&mut self) -> Vec<&mut Expr> {
        match &mut self.explode {
            Some(explode) => vec![&mut explode.array],
            None => self.computed.iter_mut().map(|projection| &mut projection.expr).collect(),
        }
    }
}

impl Binder<'_> {
    /// `names` are for all its columns, or none.
    pub fn generator(&mut self, call: &Call, outer: bool, names: &[Name]) -> Result<Generator> {
        unsupported_syntax(call, false)?;
        let function = call.name.key();
        let args = self.arguments(&call.args)?;
        let outer = outer || function.ends_with("_outer");
        match function.trim_end_matches("_outer") {
            "json_tuple" => self.json_tuple(args, names),
            "stack" => {
                let rows = self.stacked_rows(&args)?;
                let own = (0..rows[0].len()).map(|place| format!("col{place}")).collect();
                self.stack(rows, column_names(own, names)?)
            }
            function => {
                check_arity(function, &args, 1..=1)?;
                let value = args[0].clone();
                let (array, is_spread) = match (function, value.data_type()) {
                    ("inline", DataType::Array(element)) if matches!(**element, DataType::Struct(_)) => (value, true),
                    ("explode" | "posexplode", DataType::Array(_)) => (value, false),
                    ("explode" | "posexplode", DataType::Map(..)) => (self.apply("map_entries", vec![value])?, true),
                    (_, other) => {
                        let wanted = if function == "inline" { "an array of structs" } else { "an array or a map" };
                        let message = format!("`{function}` needs {wanted}, not {other}.");
                        return Err(Error::new("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", message));
                    }
                };
                self.elements(array, Shape { has_position: function == "posexplode", is_spread, outer }, names)
            }
        }
    }

    fn elements(&mut self, array: Expr, shape: Shape, names: &[Name]) -> Result<Generator> {
        let DataType::Array(element) = array.data_type().clone() else {
            return Err(Error::internal("What is exploded is no array."));
        };
        let mut own = Vec::from_iter(shape.has_position.then(|| "pos".to_owned()));
        let fields =
            if let (DataType::Struct(fields), true) = (&*element, shape.is_spread) { Some(fields) } else { None };
        match fields {
            Some(fields) => own.extend(fields.iter().map(|field| field.name.clone())),
            None => own.push("col".to_owned()),
        }
        let mut names = column_names(own, names)?.into_iter();
        let position = names.by_ref().take(usize::from(shape.has_position)).next();
        let position = position.map(|name| self.allocator.fresh(name, DataType::Int32));
        let name = if fields.is_some() { None } else { names.next() };
        let element = self.allocator.fresh(name.as_deref().unwrap_or("element"), (*element).clone());
        let (mut columns, mut computed) = (Vec::from_iter(position.clone()), Vec::new());
        match fields {
            None => columns.push(element.clone()),
            Some(fields) => {
                for (name, (_, expr)) in names.zip(self.fields(&Expr::column(&element), fields)?) {
                    let column = self.allocator.fresh(name, expr.data_type().clone());
                    columns.push(column.clone());
                    computed.push(Projection { column, expr });
                }
            }
        }
        Ok(Generator { explode: Some(Explode { array, position, element, outer: shape.outer }), computed, columns })
    }

    /// Gives these rows, whose values agree in type, for each row of its input.
    pub fn stack(&mut self, rows: Vec<Vec<Expr>>, names: Vec<String>) -> Result<Generator> {
        let is_spread = names.len() != 1;
        let element = |mut row: Vec<Expr>| match is_spread {
            true => self.named_struct((0..).map(|place| format!("col{place}")).zip(row)),
            false => Ok(row.remove(0)),
        };
        let array = self.apply("array", rows.into_iter().map(element).collect::<Result<_>>()?)?;
        let names: Vec<Name> = names.into_iter().map(Name::new).collect();
        self.elements(array, Shape { has_position: false, is_spread, outer: false }, &names)
    }

    /// The arguments of `stack` row by row. A value that is missing or a bare NULL takes its column's type.
    fn stacked_rows(&self, args: &[Expr]) -> Result<Vec<Vec<Expr>>> {
        check_arity("stack", args, 2..=usize::MAX)?;
        let (count, values) = (self.positive("stack", &args[0])? as usize, &args[1..]);
        if count > MAX_STACK_VALUES {
            return Err(Error::not_implemented(format_args!("A stack of over {MAX_STACK_VALUES} rows")));
        }
        let width = values.len().div_ceil(count);
        let mut rows = vec![Vec::with_capacity(width); count];
        for place in 0..width {
            let mut types =
                values[place..].iter().step_by(width).map(Expr::data_type).filter(|own| **own != DataType::Null);
            let common = types.next().unwrap_or(&DataType::Null);
            if let Some(other) = types.find(|other| *other != common) {
                let message = format!("Column {} of `stack` has both {common} and {other}.", place + 1);
                return Err(Error::new("DATATYPE_MISMATCH.STACK_COLUMN_DIFF_TYPES", message));
            }
            for (number, row) in rows.iter_mut().enumerate() {
                let value = values.get(number * width + place).filter(|value| value.data_type() == common);
                row.push(value.cloned().unwrap_or_else(|| Expr::null(common.clone())));
            }
        }
        Ok(rows)
    }

    fn json_tuple(&mut self, args: Vec<Expr>, names: &[Name]) -> Result<Generator> {
        check_arity("json_tuple", &args, 2..=usize::MAX)?;
        if args.iter().any(|arg| *arg.data_type() != DataType::String) {
            return Err(Error::new(
                "DATATYPE_MISMATCH.NON_STRING_TYPE",
                "The arguments of `json_tuple` must be strings.",
            ));
        }
        let names = column_names((0..args.len() - 1).map(|place| format!("c{place}")).collect(), names)?;
        let mut computed = Vec::with_capacity(names.len());
        for (name, key) in names.into_iter().zip(&args[1..]) {
            let expr =
                self.apply("json_field", vec![planforge_functions::once("json_tuple", &args[0])?, key.clone()])?;
            computed.push(Projection { column: self.allocator.fresh(name, DataType::String), expr });
        }
        let columns = computed.iter().map(|projection| projection.column.clone()).collect();
        Ok(Generator { explode: None, computed, columns })
    }

    /// The plan with a generator's rows and columns.
    pub fn generate(&mut self, mut plan: Plan, Generator { explode, computed, .. }: Generator) -> Plan {
        if let Some(mut explode) = explode {
            if explode.array.has_subquery() || !explode.array.columns().is_subset(plan.column_set()) {
                let column = self.allocator.fresh("array", explode.array.data_type().clone());
                let expr = mem::replace(&mut explode.array, Expr::column(&column));
                plan = plan.extend(vec![Projection { column, expr }]);
            }
            plan = Plan::new(Operator::Explode(explode), vec![plan]);
        }
        plan.extend(computed)
    }

    pub fn lateral_view(&mut self, input: &Relation, view: &LateralView) -> Result<Bound> {
        let input = self.relation(input)?;
        let span = view.generator.span();
        self.frame = Frame::new(Clause::Reshape, input.scope.clone());
        let Some(call) = generator_call(&view.generator) else {
            self.expression(&view.generator)?;
            return Err(Error::new(
                "UNSUPPORTED_GENERATOR.NOT_GENERATOR",
                "LATERAL VIEW needs a generator, such as `explode`.",
            )
            .at(span));
        };
        let generator = self.generator(call, view.outer, &view.columns).map_err(|error| error.at(span))?;
        Ok(self.with_generated(input, generator, view.name.as_ref()))
    }

    /// A generator in FROM.
    pub fn generator_table(&mut self, name: &Name, args: &[Expression]) -> Result<Bound> {
        self.frame = Frame::new(Clause::Reshape, Default::default());
        let generator = self.generator(&Call::plain(name.clone(), args.to_vec()), false, &[])?;
        Ok(self.with_generated(Bound::of(Plan::unit()), generator, None))
    }

    fn with_generated(&mut self, mut input: Bound, generator: Generator, qualifier: Option<&Name>) -> Bound {
        let qualifier = qualifier.map(|name| name.key().into());
        let attribute = |column| Attribute { qualifier: qualifier.clone(), ..Attribute::of(column) };
        input.scope.extend(generator.columns.iter().map(attribute));
        Bound { plan: self.generate(input.plan, generator), ..input }
    }
}

/// Which columns and rows an array's elements become.
struct Shape {
    has_position: bool,
    /// Whether each field of the element is a column.
    is_spread: bool,
    outer: bool,
}

fn column_names(own: Vec<String>, given: &[Name]) -> Result<Vec<String>> {
    match given.len() {
        0 => Ok(own),
        count if count == own.len() => Ok(given.iter().map(|name| name.text.clone()).collect()),
        count => {
            let message = format!("The generator has {} columns, but is given {count} names.", own.len());
            Err(Error::new("UDTF_ALIAS_NUMBER_MISMATCH", message).at(Name::span_of(given)))
        }
    }
}
