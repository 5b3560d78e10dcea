//! Physical plans built by hand and run on both engines, for the shapes that SQL reaches only when costs favour them.

mod aggregates;
mod joins;
mod leaves;
mod scans;

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use planforge_backend::{Backend, Resources};
use planforge_backend_datafusion::DataFusionBackend;
use planforge_backend_polars::PolarsBackend;
use planforge_functions::layout;
use planforge_ir::{
    Column, ColumnAllocator, ColumnSet, DataType, EvalMode, Expr, Operator, Output, Plan, Query, Result, Value, Values,
    validate,
};

const ENGINES: [(&str, &dyn Backend); 2] = [("DataFusion", &DataFusionBackend), ("Polars", &PolarsBackend)];
static RESOURCES: LazyLock<Resources> = LazyLock::new(|| Resources::with_threads(NonZeroUsize::new(2).unwrap()));

type Rows = Vec<Vec<Value>>;

#[derive(Default)]
struct Builder {
    allocator: ColumnAllocator,
}

impl Builder {
    fn column(&mut self, data_type: DataType) -> Column {
        self.allocator.fresh("c", data_type)
    }

    fn values(&mut self, types: &[DataType], rows: &[Vec<Value>]) -> Plan {
        let columns = types.iter().map(|data_type| self.column(data_type.clone())).collect();
        Plan::new(Operator::Values(Values { columns, rows: rows.into() }), Vec::new())
    }

    fn query(&self, plan: &Plan) -> Query {
        validate(plan).unwrap();
        let output = |column: &Column| Output { name: "c".into(), column: column.clone() };
        let outputs = plan.columns().iter().map(output).collect();
        Query { plan: plan.clone(), outputs, broadcast_hints: ColumnSet::default(), allocator: self.allocator.clone() }
    }

    fn run(&self, backend: &dyn Backend, plan: &Plan) -> Result<Rows> {
        let (query, mut rows) = (self.query(plan), Rows::new());
        for batch in backend.execute(&query, &RESOURCES)? {
            let batch = batch?;
            assert_eq!(batch.schema(), query.arrow_schema());
            let row = |row| batch.columns().iter().map(|array| layout::value_at(array, row).unwrap()).collect();
            rows.extend((0..batch.num_rows()).map(row));
        }
        Ok(rows)
    }

    /// The order of the rows counts only under a sort or a limit.
    #[track_caller]
    fn expect(&self, plan: &Plan, expected: &[Vec<Value>]) {
        let text = |rows: &[Vec<Value>]| {
            let mut lines: Vec<String> = rows.iter().map(|row| format!("{row:?}")).collect();
            if !matches!(plan.operator(), Operator::Sort(_) | Operator::Limit(_)) {
                lines.sort();
            }
            lines
        };
        for (name, backend) in ENGINES {
            let rows = self.run(backend, plan).map(|rows| text(&rows)).map_err(|error| error.to_string());
            assert_eq!(rows, Ok(text(expected)), "{name} on\n{plan}");
        }
    }

    #[track_caller]
    fn expect_error(&self, plan: &Plan, class: &str, words: &str) {
        for (name, backend) in ENGINES {
            let error = self.run(backend, plan).expect_err(name);
            assert!(error.class().starts_with(class) && error.message().contains(words), "{name} gave {error}");
        }
    }
}

fn at(plan: &Plan, place: usize) -> Expr {
    Expr::column(&plan.columns()[place])
}

fn call(name: &str, args: impl Into<Vec<Expr>>) -> Expr {
    planforge_functions::resolve(name, args.into(), EvalMode::Ansi).unwrap()
}

fn bigint(value: i64) -> Expr {
    Expr::literal(Value::Integer(value), DataType::Int64)
}

fn integers<const N: usize>(rows: &[[i64; N]]) -> Rows {
    rows.iter().map(|row| row.map(Value::Integer).to_vec()).collect()
}
