//! An expression over a frame's columns, with Rust's operators and PySpark's methods.

use std::ops;

pub(super) use planforge_binder::unresolved::name_parts;
use planforge_binder::unresolved::{Call, Direction, Expression, ExpressionKind, Name, SortItem};
use planforge_ir::{Error, Result};

use super::functions::{call, col};
use super::{Operand, Window, names};

/// An expression over a frame's columns.
///
/// It has the operators `+ - * / %` and unary `-`, and `&`, `|` and `!` for AND, OR and NOT. As in PySpark, a string
/// is a column's name where a method takes `Into<Column>`, and a constant where it takes an [`Operand`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Column {
    /// Or the first mistake that was made in building it.
    pub(super) expression: Result<Expression>,
}

/// A column and the direction to sort it in. A plain column or name is ascending.
#[derive(Clone, Debug)]
#[must_use]
pub struct SortKey {
    column: Column,
    direction: Direction,
}

pub(super) fn expressions(columns: impl IntoIterator<Item = impl Into<Column>>) -> Result<Vec<Expression>> {
    columns.into_iter().map(|column| column.into().expression).collect()
}

pub(super) fn sort_items(keys: impl IntoIterator<Item = impl Into<SortKey>>) -> Result<Vec<SortItem>> {
    let item = |SortKey { column, direction }| Ok(SortItem { expression: column.expression?, direction });
    keys.into_iter().map(|key| item(key.into())).collect()
}

macro_rules! tests_against_an_operand {
    ($($(#[$doc:meta])* $method:ident => $function:literal,)*) => {$(
        $(#[$doc])*
        pub fn $method(self, other: impl Operand) -> Column {
            call($function, [self, other.into_column()])
        }
    )*};
}

impl Column {
    pub(super) fn of(kind: Result<ExpressionKind>) -> Column {
        Column { expression: kind.map(|kind| Expression::new(kind, None)) }
    }

    fn then(self, wrap: impl FnOnce(Expression) -> Result<ExpressionKind>) -> Column {
        Column::of(self.expression.and_then(wrap))
    }

    /// Changes the call that this column is. `misuse` says why any other column will not do.
    fn with_call(self, misuse: &str, change: impl FnOnce(Call) -> Result<Option<ExpressionKind>>) -> Column {
        self.then(|expression| {
            let changed = match expression.kind() {
                ExpressionKind::Call(call) => change(call.clone())?,
                _ => None,
            };
            changed.ok_or_else(|| Error::new("INVALID_COLUMN_OPERATION", misuse))
        })
    }

    tests_against_an_operand! {
        /// `=`.
        eq => "=",
        /// `<>`.
        ne => "<>",
        /// `<`.
        lt => "<",
        /// `<=`.
        le => "<=",
        /// `>`.
        gt => ">",
        /// `>=`.
        ge => ">=",
        /// `<=>`, under which NULL equals NULL.
        eq_null_safe => "<=>",
        /// `LIKE`.
        like => "like",
        /// `RLIKE`, with a pattern in Java's syntax.
        rlike => "rlike",
        /// Whether the string has the other in it.
        contains => "contains",
        /// Whether the string begins with the other.
        starts_with => "startswith",
        /// Whether the string ends with the other.
        ends_with => "endswith",
    }

    /// `IS NULL`.
    pub fn is_null(self) -> Column {
        call("isnull", [self])
    }

    /// `IS NOT NULL`.
    pub fn is_not_null(self) -> Column {
        call("isnotnull", [self])
    }

    /// `IN`. With no values it is false.
    pub fn is_in(self, values: impl IntoIterator<Item = impl Operand>) -> Column {
        let operands = Vec::from_iter([self].into_iter().chain(values.into_iter().map(Operand::into_column)));
        match operands.as_slice() {
            [alone] => alone.clone().is_null() & false,
            _ => call("in", operands),
        }
    }

    /// `BETWEEN`, which takes in both ends.
    pub fn between(self, low: impl Operand, high: impl Operand) -> Column {
        self.clone().ge(low) & self.le(high)
    }

    /// The same column under a name.
    pub fn alias(self, name: &str) -> Column {
        self.then(|value| Ok(ExpressionKind::Alias(value.unnamed(), Name::new(name))))
    }

    /// A name for each column of a generator, such as `posexplode`.
    pub fn aliases(self, each: impl IntoIterator<Item = impl AsRef<str>>) -> Column {
        self.then(|generator| Ok(ExpressionKind::MultiAlias(generator, names(each))))
    }

    /// `CAST` to a type as SQL spells it, such as `decimal(10, 2)`.
    pub fn cast(self, data_type: &str) -> Column {
        self.converted(data_type, false)
    }

    /// `TRY_CAST`: a value that does not fit gives NULL.
    pub fn try_cast(self, data_type: &str) -> Column {
        self.converted(data_type, true)
    }

    fn converted(self, data_type: &str, is_try: bool) -> Column {
        let to = planforge_sql::parse_type(data_type).map_err(|error| error.in_file("<type>", data_type));
        self.then(|input| {
            let cast = ExpressionKind::Cast { input: input.unnamed(), to: to?, is_try };
            Ok(match input.kind() {
                ExpressionKind::Alias(_, name) => ExpressionKind::Alias(Expression::new(cast, None), name.clone()),
                _ => cast,
            })
        })
    }

    /// An array's element, counted from 0, or a map's value.
    pub fn get_item(self, key: impl Operand) -> Column {
        self.then(|value| Ok(ExpressionKind::Subscript(value, key.into_column().expression?)))
    }

    /// A struct's field.
    pub fn get_field(self, name: &str) -> Column {
        self.then(|value| Ok(ExpressionKind::Field(value, Name::new(name))))
    }

    /// One more branch after [`when`](super::functions::when).
    pub fn when(self, condition: Column, value: impl Operand) -> Column {
        self.with_branch([condition, value.into_column()])
    }

    /// The value where no branch of [`when`](super::functions::when) holds. Without it that is NULL.
    pub fn otherwise(self, value: impl Operand) -> Column {
        self.with_branch([value.into_column()])
    }

    fn with_branch(self, branch: impl IntoIterator<Item = Column>) -> Column {
        self.with_call("`when` and `otherwise` follow `when`, and nothing follows `otherwise`.", |mut case| {
            let is_open = case.name.text == "case" && case.args.len().is_multiple_of(2);
            case.args.extend(expressions(branch)?);
            Ok(is_open.then_some(ExpressionKind::Call(case)))
        })
    }

    /// This aggregate over the distinct values of its arguments.
    pub fn distinct(self) -> Column {
        let change = |call| Ok(Some(ExpressionKind::Call(Call { distinct: true, ..call })));
        self.with_call("`distinct` directly follows an aggregate.", change)
    }

    /// This function with `IGNORE NULLS`, as `first`, `last`, `lag`, `lead` and `nth_value` allow.
    pub fn ignore_nulls(self) -> Column {
        let change = |call| Ok(Some(ExpressionKind::Call(Call { ignore_nulls: Some(true), ..call })));
        self.with_call("`ignore_nulls` directly follows a function.", change)
    }

    /// This aggregate or window function over a window.
    pub fn over(self, window: &Window) -> Column {
        let change = |call| Ok(Some(ExpressionKind::Over(call, window.spec()?)));
        self.with_call("`over` directly follows an aggregate or a window function.", change)
    }

    /// Ascending, with NULLs first.
    pub fn asc(self) -> SortKey {
        SortKey { column: self, direction: Direction { descending: false, nulls_first: true } }
    }

    /// Descending, with NULLs last.
    pub fn desc(self) -> SortKey {
        SortKey { column: self, direction: Direction { descending: true, nulls_first: false } }
    }
}

impl SortKey {
    /// The same direction, with NULLs first.
    pub fn nulls_first(mut self) -> SortKey {
        self.direction.nulls_first = true;
        self
    }

    /// The same direction, with NULLs last.
    pub fn nulls_last(mut self) -> SortKey {
        self.direction.nulls_first = false;
        self
    }
}

impl From<&str> for Column {
    fn from(name: &str) -> Column {
        col(name)
    }
}

impl From<String> for Column {
    fn from(name: String) -> Column {
        col(&name)
    }
}

impl<T: Into<Column>> From<T> for SortKey {
    fn from(column: T) -> SortKey {
        column.into().asc()
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $function:literal),*) => {$(
        impl<T: Operand> ops::$operator<T> for Column {
            type Output = Column;

            fn $method(self, other: T) -> Column {
                call($function, [self, other.into_column()])
            }
        }
    )*};
}

operators!(Add add "+", Sub sub "-", Mul mul "*", Div div "/", Rem rem "%", BitAnd bitand "and", BitOr bitor "or");

impl ops::Neg for Column {
    type Output = Column;

    fn neg(self) -> Column {
        call("negative", [self])
    }
}

impl ops::Not for Column {
    type Output = Column;

    fn not(self) -> Column {
        call("not", [self])
    }
}
