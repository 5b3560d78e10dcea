//! A function as a client sends it, and the calls of it in expressions.

use std::sync::Arc;

use arrow::array::ArrayRef;
use bytes::Bytes;
use planforge_binder::unresolved::{ForeignRoutine, Occasion};
use planforge_ir::{DataType, Error, Expr, Foreign, Op, Result, StructField, Traits};
use sha2::{Digest, Sha256};

use crate::Workers;
use crate::call::{BATCH, Call};

/// What a function is given, and what it gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A row's values, and one value.
    Row,
    /// Columns, and a column as long.
    Columns,
    /// An iterator of those.
    ColumnIterator,
    /// A group's columns, and one value.
    Aggregate,
    /// A group's rows, and any rows. Its arguments are those as an array of structs, and then the keys.
    Group,
    /// An iterator of all rows, and an iterator of any.
    Mapping,
}

/// PySpark's numbers for the kinds of functions, each with the library whose conversions it uses.
const KINDS: [(i32, Shape, &str); 14] = [
    (100, Shape::Row, "pickle"),
    (101, Shape::Row, "arrow"),
    (200, Shape::Columns, "pandas"),
    (201, Shape::Group, "pandas"),
    (202, Shape::Aggregate, "pandas"),
    (203, Shape::Aggregate, "pandas"),
    (204, Shape::ColumnIterator, "pandas"),
    (205, Shape::Mapping, "pandas"),
    (207, Shape::Mapping, "arrow"),
    (209, Shape::Group, "arrow"),
    (250, Shape::Columns, "arrow"),
    (251, Shape::ColumnIterator, "arrow"),
    (252, Shape::Aggregate, "arrow"),
    (253, Shape::Aggregate, "arrow"),
];

/// A user's function.
#[derive(Clone)]
pub struct Function {
    /// What the user calls it.
    pub name: String,
    /// PySpark's `evalType`.
    pub kind: i32,
    /// The function and its return type, pickled.
    pub command: Bytes,
    /// That of the Python which pickled it, such as `3.12`.
    pub python_version: String,
    /// The type of its values or rows.
    pub returns: DataType,
    /// False after `asNondeterministic`.
    pub is_deterministic: bool,
    /// The names of its last arguments, which are passed by keyword.
    pub keywords: Vec<String>,
    /// Whether a value that does not fit its type fails: `spark.sql.execution.pandas.convertToArrowArraySafely`.
    pub converts_safely: bool,
    /// Where it runs.
    pub workers: Workers,
}

impl Function {
    /// Its shape, and the library whose conversions it uses.
    pub fn shape(&self) -> Result<(Shape, &'static str)> {
        let found = KINDS.iter().find(|(kind, ..)| *kind == self.kind).map(|(_, shape, library)| (*shape, *library));
        found.ok_or_else(|| {
            let what = if (215..=217).contains(&self.kind) || self.kind == 254 {
                "an iterator over a group"
            } else {
                "this kind"
            };
            Error::not_implemented(format_args!(
                "`{}`, a Python function of {what} (evalType {}),",
                self.name, self.kind
            ))
        })
    }

    /// The function as the binder calls it.
    pub fn routine(self) -> Result<ForeignRoutine> {
        let (shape, _) = self.shape()?;
        let details = format!("{} {:?} {}", self.kind, self.keywords, self.converts_safely);
        let digest = Sha256::new().chain_update(&self.command).chain_update(details).finalize();
        let (name, keywords, function) = (self.name.clone(), self.keywords.clone(), Arc::new(self));
        let resolve = move |args: Vec<Expr>, occasion: &Occasion| {
            let input = |(place, arg): (usize, &Expr)| StructField {
                name: format!("_{place}"),
                data_type: arg.data_type().clone(),
            };
            let returns = function.returns.clone();
            let returns = if shape == Shape::Group { DataType::Array(returns.into()) } else { returns };
            let call = Call::new(&function, args.iter().enumerate().map(input).collect(), returns.clone(), occasion)?;
            let foreign = Foreign {
                name: function.name.clone(),
                identity: [&digest[..], occasion.zone.to_string().as_bytes()].concat().into(),
                traits: Traits { is_volatile: !function.is_deterministic, is_nullable: true },
                kernel: Box::new(move |columns, rows| evaluate(&call, columns, rows)),
            };
            Ok(Expr::new(Op::Foreign(foreign.into()), args, returns))
        };
        Ok(ForeignRoutine { name, keywords, is_aggregate: shape == Shape::Aggregate, resolve: Arc::new(resolve) })
    }
}

fn evaluate(call: &Call, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
    let (batch, mut worker) = (call.encode(columns, rows)?, call.begin()?);
    worker.process.send(BATCH, &batch)?;
    let result = call.decode(&worker.process.receive(&call.interrupt)?.1)?;
    call.function.workers.give_back(worker);
    match result.len() == rows {
        true => Ok(result),
        false => Err(Error::internal(format!("A Python worker gave {} values for {rows} rows.", result.len()))),
    }
}
