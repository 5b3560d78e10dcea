//! Finds that two relations are made of the same rows, whichever columns each takes from them.

use foldhash::HashMap;
use planforge_ir::{Column, Expr, JoinKind, Operator, Plan, Projection, Scan, with_stack};

use crate::conditions::is_copyable;

/// The rows of both.
pub(crate) struct Twins {
    /// It has at least the columns of the first.
    pub rows: Plan,
    /// The value on those rows of each column of the second.
    pub values: HashMap<Column, Expr>,
}

impl Twins {
    pub fn of(first: &Plan, second: &Plan) -> Option<Twins> {
        [first, second].iter().flat_map(|plan| plan.operator().expressions()).all(is_copyable).then_some(())?;
        with_stack(|| match (first.operator(), second.operator()) {
            (_, Operator::Project(items)) => {
                let below = Twins::of(first, &second.inputs()[0])?;
                let values = items.iter().map(|item| (item.column.clone(), below.restated(&item.expr))).collect();
                Some(Twins { values, ..below })
            }
            (Operator::Project(items), _) => Some(Twins::of(&first.inputs()[0], second)?.projected(items)),
            (Operator::Scan(own), Operator::Scan(other)) => Twins::of_scans(own, other),
            (Operator::Shared(own), Operator::Shared(other)) if own == other => {
                let values = second.columns().iter().map(|column| (column.clone(), Expr::column(column))).collect();
                Some(Twins { rows: first.clone(), values })
            }
            (Operator::Filter(_), Operator::Filter(_)) => Twins::of_alike(first, second),
            (Operator::Join(own), Operator::Join(other)) if own.kind == JoinKind::Inner && other.kind == own.kind => {
                Twins::of_alike(first, second)
            }
            _ => None,
        })
    }

    fn restated(&self, expr: &Expr) -> Expr {
        expr.substitute(&|column| self.values.get(column).cloned())
    }

    fn of_scans(own: &Scan, other: &Scan) -> Option<Twins> {
        let is_whole = own.conditions.is_empty() && other.conditions.is_empty();
        (is_whole && own.table == other.table && own.partitions == other.partitions).then_some(())?;
        let (mut both, mut values) = (own.clone(), HashMap::default());
        for read in &other.columns {
            let twin = own.columns.iter().find(|own| own.field == read.field);
            both.columns.extend(twin.is_none().then(|| read.clone()));
            values.insert(read.column.clone(), Expr::column(&twin.unwrap_or(read).column));
        }
        Some(Twins { rows: Plan::new(Operator::Scan(both), Vec::new()), values })
    }

    /// Two filters or two inner joins.
    fn of_alike(first: &Plan, second: &Plan) -> Option<Twins> {
        let below = first.inputs().iter().zip(second.inputs()).map(|(own, other)| Twins::of(own, other));
        let (inputs, values): (Vec<_>, Vec<_>) =
            below.map(|twins| twins.map(|twins| (twins.rows, twins.values))).collect::<Option<_>>()?;
        let twins =
            Twins { rows: Plan::new(first.operator().clone(), inputs), values: values.into_iter().flatten().collect() };
        (second.operator().map_expressions(|expr| twins.restated(expr)) == *first.operator()).then_some(twins)
    }

    /// With a projection over the first. What the second reads passes through it, under the first's name if it has one.
    fn projected(mut self, items: &[Projection]) -> Twins {
        let name_of = |column: &Column| items.iter().find(|item| item.expr.as_column() == Some(column));
        let is_read = |column: &&Column| self.values.values().any(|value| value.columns().contains(column.id));
        let passed = self.rows.columns().iter().filter(is_read).filter(|column| name_of(column).is_none());
        let all = items.iter().cloned().chain(passed.map(Projection::keep)).collect();
        for value in self.values.values_mut() {
            *value = value.substitute(&|column| Some(Expr::column(&name_of(column)?.column)));
        }
        Twins { rows: self.rows.project(all), values: self.values }
    }
}
