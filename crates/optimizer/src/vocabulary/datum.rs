//! The values that rules work with, and the Rust types that words see them as.

use std::rc::Rc;
use std::sync::Arc;

use planforge_ir::print::{Names, Tree};
use planforge_ir::{
    Column, ColumnSet, DataType, Distribution, EvalMode, Expr, JoinKey, JoinKind, NamedAggregate, Op, Plan, Projection,
    Scan, SortKey, Value as Literal, WindowCall,
};
use planforge_rule_language::{Constant, Type};

use super::constant_value;

/// A Rust type that stands for a type of the rule language.
pub(crate) trait Value: Sized {
    const TYPE: Type;

    fn from_datum(datum: Datum) -> Option<Self>;

    fn into_datum(self) -> Datum;
}

/// Declares each variant of [`Datum`] together with the [`Value`] that it holds.
macro_rules! data {
    ($($variant:ident($type:ty),)*) => {
        #[derive(Clone, PartialEq)]
        pub(crate) enum Datum {
            $($variant($type),)*
            List(Rc<[Datum]>),
        }

        $(impl Value for $type {
            const TYPE: Type = Type::$variant;

            fn from_datum(datum: Datum) -> Option<Self> {
                if let Datum::$variant(value) = datum { Some(value) } else { None }
            }

            fn into_datum(self) -> Datum {
                Datum::$variant(self)
            }
        })*
    };
}

data! {
    Truth(bool),
    Relation(Plan),
    Scalar(Expr),
    Projection(Projection),
    Aggregate(NamedAggregate),
    WindowCall(WindowCall),
    SortKey(SortKey),
    JoinKey(JoinKey),
    Table(Table),
    Partitions(Partitions),
    Rows(Rows),
    Kind(JoinKind),
    Function(Function),
    DataType(DataType),
    Name(Name),
    Distribution(Distribution),
}

/// A scan's table. It knows the columns that the scan reads fields into.
#[derive(Clone, PartialEq)]
pub(crate) struct Table(pub Rc<Scan>);

/// A scan's partitions, which know the same.
#[derive(Clone, PartialEq)]
pub(crate) struct Partitions(pub Rc<Scan>);

/// Constant rows, with the types of their columns.
#[derive(Clone, PartialEq)]
pub(crate) struct Rows(pub Arc<[Vec<Literal>]>, pub Rc<[DataType]>);

/// A name, which is the same in any case.
#[derive(Clone)]
pub(crate) struct Name(pub String);

impl PartialEq for Name {
    fn eq(&self, other: &Name) -> bool {
        self.0.to_lowercase() == other.0.to_lowercase()
    }
}

/// A function, and the mode of the call in which it was found.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Function {
    pub name: &'static str,
    pub mode: Option<EvalMode>,
}

impl Function {
    pub fn of(expr: &Expr) -> Option<Function> {
        match expr.op() {
            Op::Call(function) => Some(Function { name: function.name, mode: Some(function.mode) }),
            Op::Cast(_) => None,
            op => Some(Function { name: op.name()?, mode: None }),
        }
    }

    /// Whether a rule means this by the name. It means by `+` no `try_add`, which gives NULL where that fails.
    pub fn is(&self, name: &str) -> bool {
        self.name == name && (self.mode != Some(EvalMode::Try) || name.starts_with("try_"))
    }
}

/// A function in the place of an aggregate one.
pub(crate) struct AggregateFunction(pub Function);

impl Value for AggregateFunction {
    const TYPE: Type = Type::AggregateFunction;

    fn from_datum(datum: Datum) -> Option<Self> {
        Function::from_datum(datum).map(AggregateFunction)
    }

    fn into_datum(self) -> Datum {
        Datum::Function(self.0)
    }
}

impl Datum {
    /// On one line, for people.
    pub fn in_words(&self, names: &Names) -> String {
        match self {
            Datum::Truth(truth) => truth.to_string(),
            Datum::Relation(plan) => Tree::down_to(plan, names, &|_| true).line.to_string(),
            Datum::Scalar(expr) => names.expr(expr),
            Datum::Projection(item) => names.projections(std::slice::from_ref(item)),
            Datum::Aggregate(named) => names.aggregate(&named.call),
            Datum::WindowCall(call) => names.window_call(call),
            Datum::SortKey(key) => names.order(std::slice::from_ref(key)),
            Datum::JoinKey(key) => names.expr(&key.condition()),
            Datum::Table(table) => table.0.table.name().to_owned(),
            Datum::Partitions(Partitions(scan)) => {
                format!("{} of {} partitions", scan.partitions.len(), scan.table.partitions().len())
            }
            Datum::Rows(rows) => format!("{} rows", rows.0.len()),
            Datum::Kind(kind) => kind.name().to_owned(),
            Datum::Function(function) => function.name.to_owned(),
            Datum::DataType(data_type) => data_type.to_string(),
            Datum::Name(name) => name.0.clone(),
            Datum::Distribution(distribution) => names.distribution(distribution),
            Datum::List(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(|item| item.in_words(names))).join(", "))
            }
        }
    }

    /// `None` for a mark join's kind, which needs a column.
    pub fn of_constant(constant: &Constant) -> Option<Datum> {
        use JoinKind::{Anti, Full, Inner, Left, Right, RightAnti, RightSemi, Semi};
        Some(match constant {
            Constant::Literal(literal) => Datum::Scalar(literal.clone()),
            Constant::Kind(name) => {
                let kinds = [Inner, Left, Right, Full, Semi, Anti, RightSemi, RightAnti];
                Datum::Kind(kinds.into_iter().find(|kind| kind.name() == *name)?)
            }
            Constant::Function(name) => Datum::Function(Function { name, mode: None }),
            Constant::DataType(data_type) => Datum::DataType(data_type.clone()),
            Constant::Name(name) => Datum::Name(Name(name.clone())),
            Constant::Distribution("broadcast") => Datum::Distribution(Distribution::Broadcast),
            Constant::Distribution("shared") => Datum::Distribution(Distribution::Shared),
            Constant::Distribution(_) => Datum::Distribution(Distribution::Single),
        })
    }

    /// The same datum with each of its expressions replaced. A sort key must stay a column.
    pub fn map_expressions(&self, map: &mut dyn FnMut(&Expr) -> Expr) -> Option<Datum> {
        Some(match self {
            Datum::Scalar(expr) => Datum::Scalar(map(expr)),
            Datum::Projection(item) => Datum::Projection(Projection { expr: map(&item.expr), ..item.clone() }),
            Datum::Aggregate(named) => {
                Datum::Aggregate(NamedAggregate { column: named.column.clone(), call: named.call.map_expressions(map) })
            }
            Datum::WindowCall(call) => {
                let mut call = call.clone();
                call.function.expressions_mut().into_iter().for_each(|expr| *expr = map(expr));
                Datum::WindowCall(call)
            }
            Datum::SortKey(key) => {
                Datum::SortKey(SortKey { column: map(&Expr::column(&key.column)).as_column()?.clone(), ..*key })
            }
            Datum::JoinKey(key) => Datum::JoinKey(JoinKey { left: map(&key.left), right: map(&key.right), ..*key }),
            Datum::List(items) => {
                Datum::List(items.iter().map(|item| item.map_expressions(map)).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    fn collect_expressions(&self, into: &mut Vec<Expr>) {
        match self {
            Datum::Scalar(expr) | Datum::Projection(Projection { expr, .. }) => into.push(expr.clone()),
            Datum::Aggregate(named) => into.extend(named.call.expressions().cloned()),
            Datum::WindowCall(call) => into.extend(call.function.expressions().into_iter().cloned()),
            Datum::SortKey(key) => into.push(Expr::column(&key.column)),
            Datum::JoinKey(key) => into.extend([key.left.clone(), key.right.clone()]),
            Datum::List(items) => items.iter().for_each(|item| item.collect_expressions(into)),
            _ => {}
        }
    }
}

/// Declares a wrapper that takes any datum, under a type that only signatures have.
macro_rules! generic {
    ($($name:ident,)*) => {$(
        pub(crate) struct $name(pub Datum);

        impl Value for $name {
            const TYPE: Type = Type::$name;

            fn from_datum(datum: Datum) -> Option<Self> {
                Some($name(datum))
            }

            fn into_datum(self) -> Datum {
                self.0
            }
        }
    )*};
}

generic! { AnyList, Expressions, LikeFirst, ItemOfFirst, }

impl AnyList {
    pub fn items(&self) -> &[Datum] {
        if let Datum::List(items) = &self.0 { items } else { &[] }
    }
}

impl Expressions {
    pub fn exprs(&self) -> Vec<Expr> {
        let mut exprs = Vec::new();
        self.0.collect_expressions(&mut exprs);
        exprs
    }

    pub fn columns(&self) -> ColumnSet {
        match &self.0 {
            Datum::Scalar(expr) => expr.columns().clone(),
            _ => self.exprs().iter().flat_map(|expr| expr.columns().iter()).collect(),
        }
    }
}

impl Value for Datum {
    const TYPE: Type = Type::Anything;

    fn from_datum(datum: Datum) -> Option<Datum> {
        Some(datum)
    }

    fn into_datum(self) -> Datum {
        self
    }
}

impl<T: Value> Value for Vec<T> {
    const TYPE: Type = Type::List(&T::TYPE);

    fn from_datum(datum: Datum) -> Option<Vec<T>> {
        let Datum::List(items) = datum else { return None };
        items.iter().cloned().map(T::from_datum).collect()
    }

    fn into_datum(self) -> Datum {
        Datum::List(self.into_iter().map(T::into_datum).collect())
    }
}

/// Projections that are not copied out of their list, for a word that is asked of each item of another.
pub(crate) struct Projections(Rc<[Datum]>);

impl Projections {
    pub fn iter(&self) -> impl Iterator<Item = &Projection> {
        self.0.iter().filter_map(|datum| if let Datum::Projection(item) = datum { Some(item) } else { None })
    }
}

impl Value for Projections {
    const TYPE: Type = Vec::<Projection>::TYPE;

    fn from_datum(datum: Datum) -> Option<Projections> {
        if let Datum::List(items) = datum { Some(Projections(items)) } else { None }
    }

    fn into_datum(self) -> Datum {
        Datum::List(self.0)
    }
}

/// Declares a Rust type for those scalars that have a certain form.
macro_rules! scalar {
    ($type:ty, |$expr:ident| $from:expr, |$value:ident| $into:expr) => {
        impl Value for $type {
            const TYPE: Type = Type::Scalar;

            fn from_datum(datum: Datum) -> Option<Self> {
                let $expr = Expr::from_datum(datum)?;
                $from
            }

            fn into_datum(self) -> Datum {
                let $value = self;
                Datum::Scalar($into)
            }
        }
    };
}

scalar!(Column, |expr| expr.as_column().cloned(), |column| Expr::column(&column));
scalar!(i64, |expr| Option::<i64>::from_datum(Datum::Scalar(expr))?, |value| {
    Expr::literal(Literal::Integer(value), DataType::Int64)
});
scalar!(
    Option<i64>,
    |expr| match constant_value(&expr)? {
        Literal::Integer(value) if expr.data_type().is_integer() => Some(Some(value)),
        value => value.is_null().then_some(None),
    },
    |value| Expr::literal(value.map_or(Literal::Null, Literal::Integer), DataType::Int64)
);

/// What a word gives: one value, or several for `let` to take apart.
pub(crate) trait Results {
    const TYPES: &'static [Type];

    fn into_result(self) -> Datum;
}

impl<T: Value> Results for T {
    const TYPES: &'static [Type] = &[T::TYPE];

    fn into_result(self) -> Datum {
        self.into_datum()
    }
}

impl<A: Value, B: Value> Results for (A, B) {
    const TYPES: &'static [Type] = &[A::TYPE, B::TYPE];

    fn into_result(self) -> Datum {
        Datum::List([self.0.into_datum(), self.1.into_datum()].into())
    }
}
