//! SQL functions. A call is replaced by the function's body, with the arguments in place of the parameters.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem;
use std::sync::Arc;

use planforge_functions as functions;
use planforge_ir::{Column, DataType, Error, EvalMode, Expr, Op, Result, Value};

use crate::binder::Binder;
use crate::expression::is_volatile;
use crate::frame::{Clause, Frame};
use crate::scope::Attribute;
use crate::unresolved::{Call, Expression, Name};
use crate::walk::Rewrite;
use crate::{Catalog, ColumnDefinition, Lifetime, Script};

/// Functions that each call the one before twice double the expression at every step.
const MAX_SIZE: usize = 100_000;

/// A CREATE FUNCTION statement.
#[derive(Clone, Debug)]
pub struct RoutineDefinition {
    /// The function's name.
    pub name: Name,
    /// Whether it is temporary.
    pub lifetime: Lifetime,
    /// Its parameters.
    pub parameters: Vec<ColumnDefinition>,
    /// The type that its value is cast to.
    pub returns: Option<DataType>,
    /// Its value.
    pub body: Expression,
}

/// A SQL function whose body is known to have bound once. Like a view, it keeps its mode and its temporary views.
#[derive(Clone, Debug)]
pub struct Routine {
    definition: RoutineDefinition,
    temporaries: Option<Arc<BTreeSet<String>>>,
    mode: EvalMode,
    script: Option<Arc<Script>>,
}

/// Whether a name is that of a built-in function, which wins over a SQL function.
pub fn is_built_in(name: &str) -> bool {
    functions::signature(name).is_some() || functions::aggregate::is_aggregate(name)
}

impl Routine {
    /// Checks the parameters and the body. `script` is the text that the definition's spans refer to.
    pub fn new(
        definition: RoutineDefinition,
        catalog: &Catalog,
        mode: EvalMode,
        script: Option<Arc<Script>>,
    ) -> Result<Routine> {
        let (mut seen, mut has_default) = (HashSet::new(), false);
        for ColumnDefinition { name, default, .. } in &definition.parameters {
            if !seen.insert(name.key()) {
                let message = format!("Two parameters are named `{}`.", name.text);
                return Err(Error::new("DUPLICATE_ROUTINE_PARAMETER_NAMES", message).at(name.span));
            }
            if mem::replace(&mut has_default, default.is_some()) && default.is_none() {
                let class = "USER_DEFINED_FUNCTIONS.NOT_A_VALID_DEFAULT_PARAMETER_POSITION";
                return Err(Error::new(class, "This needs a DEFAULT, as the parameter before it has.").at(name.span));
            }
        }
        let mut routine = Routine { definition, temporaries: None, mode, script };
        let mut binder = Binder::new(catalog, mode);
        binder.inline(&routine, Vec::new()).map_err(|error| match error.class() {
            "INVALID_WHERE_CONDITION" | "UNSUPPORTED_GENERATOR.OUTSIDE_SELECT" => {
                let message = "A SQL function cannot call an aggregate, a window function or a generator.";
                Error::new("USER_DEFINED_FUNCTIONS.CANNOT_CONTAIN_COMPLEX_FUNCTIONS", message).at(error.span())
            }
            _ => error,
        })?;
        routine.temporaries = Some(Arc::new(mem::take(&mut binder.named_temporaries)));
        Ok(routine)
    }
}

impl Binder<'_> {
    /// The value of a call of a SQL function, if the name is that of one.
    pub(crate) fn routine(&mut self, call: &Call) -> Result<Option<Expr>> {
        let name = call.name.key();
        let find = |lifetime| self.catalog.routines.get(&(name.clone(), lifetime));
        let found = find(Lifetime::Temporary).or_else(|| find(Lifetime::Permanent));
        let Some(routine) = found.filter(|_| !is_built_in(&name)) else { return Ok(None) };
        if call.distinct || call.filter.is_some() || call.ignore_nulls.is_some() || !call.within_group.is_empty() {
            let message = format!("The SQL function `{name}` takes nothing but arguments.");
            return Err(Error::new("INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX", message));
        }
        let (args, parameters) = (self.arguments(&call.args)?, &routine.definition.parameters);
        if parameters.get(args.len()).map_or(args.len() > parameters.len(), |next| next.default.is_none()) {
            let message = format!("`{name}` has {} parameters, and is given {}.", parameters.len(), args.len());
            return Err(Error::new("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", message));
        }
        let cast = |(arg, to): (Expr, &ColumnDefinition)| self.cast(arg, &to.data_type);
        let args: Vec<_> = args.into_iter().zip(parameters).map(cast).collect::<Result<_>>()?;
        if args.iter().any(functions::has_free_parameter) {
            let message = format!("The SQL function `{name}` cannot be given a lambda's parameter.");
            return Err(Error::new("UNSUPPORTED_FEATURE.LAMBDA_FUNCTION_WITH_SQL_UDF", message));
        }
        let value = self.inline(routine, args)?;
        if value.has_subquery() && self.frame.clause == Clause::Scalar {
            return Err(Error::not_implemented("A SQL function with a query in it, where a constant is needed,"));
        }
        Ok(Some(value))
    }

    /// The body over these arguments, and then over the defaults. A parameter that has neither stays a column.
    fn inline(&mut self, routine: &Routine, args: Vec<Expr>) -> Result<Expr> {
        let name = routine.definition.name.key();
        if self.routines.contains(&name) {
            let message = format!("The function `{name}` calls itself: {} -> {name}.", self.routines.join(" -> "));
            return Err(Error::new("CYCLIC_FUNCTION_REFERENCE", message));
        }
        let mut context = self.context.clone();
        (context.mode, context.outer, context.definition) = (routine.mode, None, None);
        context.temporaries = routine.temporaries.clone();
        let (context, frame) = (mem::replace(&mut self.context, context), mem::take(&mut self.frame));
        self.routines.push(name);
        let value = self.body(&routine.definition, args);
        self.routines.pop();
        (self.context, self.frame) = (context, frame);
        value.map_err(|error| match &routine.script {
            Some(script) if error.span().is_some() => error.in_file(&script.name, &script.text),
            _ => error,
        })
    }

    fn body(&mut self, definition: &RoutineDefinition, args: Vec<Expr>) -> Result<Expr> {
        let mut args = args.into_iter();
        let (mut scope, mut values) = (Vec::new(), BTreeMap::new());
        for ColumnDefinition { name, data_type, default, .. } in &definition.parameters {
            let column = self.allocator.fresh(name.text.as_str(), data_type.clone());
            scope.push(Attribute { qualifier: Some(definition.name.key().into()), ..Attribute::of(&column) });
            let value = match (args.next(), default) {
                (Some(arg), _) => arg,
                (None, Some(default)) => self.expression(default).and_then(|value| self.cast(value, data_type))?,
                (None, None) => continue,
            };
            values.insert(column, value);
        }
        self.frame = Frame::new(Clause::Where, scope.into_iter().collect());
        let mut body = self.expression(&definition.body)?;
        if let Some(returns) = &definition.returns {
            body = self.cast(body, returns).map_err(|error| error.at(definition.body.span()))?;
        }
        for (column, _) in values.iter().filter(|(_, value)| is_volatile(value) || value.has_subquery()) {
            if body.has_subquery() {
                let what = "A random value or a subquery as an argument of a SQL function with a query in it";
                return Err(Error::not_implemented(what).with_help("select it as a column first"));
            }
            let repeats = |part: &Expr| matches!(part.op(), Op::Lambda(_)) && part.columns().contains(column.id);
            if body.parts().filter(|part| part.as_column() == Some(column)).count() > 1 || body.parts().any(repeats) {
                body = reading_once(&body, column)?;
            }
        }
        let value = Rewrite::new(&|expr| expr.substitute(&|column| values.get(column).cloned())).expr(&body);
        if value.size() > MAX_SIZE {
            return Err(Error::not_implemented(format_args!("A SQL function that expands to over {MAX_SIZE} terms")));
        }
        Ok(value)
    }
}

/// `transform(array(column), parameter -> body)[0]`, so that an argument which must not be copied stands in one place.
fn reading_once(body: &Expr, column: &Column) -> Result<Expr> {
    let call = |name, args| functions::resolve(name, args, EvalMode::Ansi);
    let parameter = Expr::new(Op::Parameter(column.clone()), Vec::new(), column.data_type.clone());
    let inner = body.substitute(&|read| (read == column).then(|| parameter.clone()));
    let lambda = Expr::new(Op::Lambda(vec![column.clone()]), vec![inner], body.data_type().clone());
    let values = call("transform", vec![call("array", vec![Expr::column(column)])?, lambda])?;
    call("[]", vec![values, Expr::literal(Value::Integer(0), DataType::Int32)])
}
