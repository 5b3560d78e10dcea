//! The types of the rule language, and the signatures of the words that the optimizer gives it.

use std::fmt;

/// The join kinds that a rule may write. It can test for `mark`, but not make one.
pub const JOIN_KINDS: [&str; 9] =
    ["inner", "left", "right", "full", "semi", "anti", "right-semi", "right-anti", "mark"];

/// What a term or a variable stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// What `when` and `worth` test.
    Truth,
    /// A bag of rows.
    Relation,
    /// A SQL expression. Columns, counts and estimates are scalars too.
    Scalar,
    /// A column, and the expression that computes it.
    Projection,
    /// A column, and the aggregate call that computes it.
    Aggregate,
    /// A column, and the window function that computes it.
    WindowCall,
    /// A column with a direction.
    SortKey,
    /// An equality between the sides of a join.
    JoinKey,
    /// A stored table.
    Table,
    /// Some partitions of a table.
    Partitions,
    /// Constant rows.
    Rows,
    /// A join kind.
    Kind,
    /// A SQL function or operator.
    Function,
    /// An aggregate function.
    AggregateFunction,
    /// A SQL type.
    DataType,
    /// The name of a table or a column.
    Name,
    /// Where an exchange puts rows.
    Distribution,
    /// A list. Lists do not nest.
    List(&'static Type),
    /// In a signature: any list.
    AnyList,
    /// In a signature: whatever holds expressions, which is a scalar, projection, aggregate, key, or list of them.
    Expressions,
    /// In a signature: anything.
    Anything,
    /// In a signature: the type of the first argument.
    LikeFirst,
    /// In a signature: the type of the first argument's items.
    ItemOfFirst,
}

impl Type {
    /// The type of a list of these, if they can be listed.
    pub(crate) fn listed(self) -> Option<Type> {
        const ITEMS: &[Type] = &[
            Type::Relation,
            Type::Scalar,
            Type::Projection,
            Type::Aggregate,
            Type::WindowCall,
            Type::SortKey,
            Type::JoinKey,
        ];
        ITEMS.iter().find(|item| **item == self).map(Type::List)
    }

    pub(crate) fn item(self) -> Option<Type> {
        if let Type::List(item) = self { Some(*item) } else { None }
    }

    pub(crate) fn accepts(self, given: Type) -> bool {
        match self {
            Type::Anything => true,
            Type::AnyList => given.item().is_some(),
            Type::Expressions => {
                let item = given.item().unwrap_or(given);
                item != Type::Relation && item.listed().is_some()
            }
            _ => self == given,
        }
    }
}

/// With its article, as in "a list of scalars".
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Type::Truth => "a test",
            Type::Relation => "a relation",
            Type::Scalar => "a scalar",
            Type::Projection => "a projection",
            Type::Aggregate => "an aggregate",
            Type::WindowCall => "a window call",
            Type::SortKey => "a sort key",
            Type::JoinKey => "a join key",
            Type::Table => "a table",
            Type::Partitions => "a set of partitions",
            Type::Rows => "constant rows",
            Type::Kind => "a join kind",
            Type::Function => "a function",
            Type::AggregateFunction => "an aggregate function",
            Type::DataType => "a SQL type",
            Type::Name => "a name",
            Type::Distribution => "a distribution",
            Type::List(item) => {
                let item = item.to_string();
                return write!(f, "a list of {}s", item.split_once(' ').map_or(item.as_str(), |(_, noun)| noun));
            }
            Type::AnyList => "a list",
            Type::Expressions => "a scalar, projection, aggregate, window call or key, or a list of them",
            Type::Anything => "anything",
            Type::LikeFirst => "the type of the first argument",
            Type::ItemOfFirst => "an item of the first argument",
        })
    }
}

/// Where a word may be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// In any rule.
    Anywhere,
    /// Only under `worth`, since it reads estimates, and those never decide what is right.
    Worth,
    /// Only in a `scalar` rule, since it asks about the place where the matched expression stands.
    ScalarPhase,
    /// Only in an `implement` rule, since it is physical.
    ImplementPhase,
}

/// An operator, a helper or a setting.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    /// Its name and then its parameters' names, as in `filter CONDITIONS INPUT`.
    pub usage: &'static str,
    /// Its parameters' types.
    pub parameters: &'static [Type],
    /// What it gives. A helper with several results is taken apart by `let`.
    pub results: &'static [Type],
    /// Where it may be used.
    pub access: Access,
    /// A sentence for the reference.
    pub sentence: &'static str,
}

impl Signature {
    /// The word itself.
    pub fn name(&self) -> &'static str {
        self.usage.split(' ').next().unwrap_or(self.usage)
    }
}

/// The words that rules may use, beyond SQL's functions. Rules refer to them by their places in these lists.
#[derive(Clone, Debug, Default)]
pub struct Vocabulary {
    /// What can be matched as well as built.
    pub operators: Vec<Signature>,
    /// What can be called. Those whose names start with `$` are settings, and take no parentheses.
    pub helpers: Vec<Signature>,
}
