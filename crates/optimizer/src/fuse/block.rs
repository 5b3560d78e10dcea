//! An aggregate over inner joins of scans, as a flat list of tables and conditions, so that two can be compared.

use foldhash::HashMap;
use planforge_ir::{
    Aggregate, Column, ColumnSet, Comparison, Expr, JoinKind, NamedAggregate, Op, Operator, PartitionSet, Plan, Scan,
    TableRef, with_stack,
};

use crate::conditions::{is_copyable, is_safe};

/// The largest expression to make of projections, each of which may double it.
const LARGEST_VALUE: usize = 200;

/// Its expressions read only the columns of its scans, and none below the aggregate can fail.
pub(super) struct Block {
    /// The aggregate itself.
    pub plan: Plan,
    /// By the name of the table.
    pub scans: Vec<Scan>,
    pub conditions: Vec<Expr>,
    /// Each with its value.
    pub keys: Vec<(Column, Expr)>,
    pub aggregates: Vec<NamedAggregate>,
}

#[derive(Default)]
struct Flattening {
    scans: Vec<Scan>,
    conditions: Vec<Expr>,
    values: HashMap<Column, Expr>,
}

impl Block {
    pub fn of(plan: &Plan) -> Option<Block> {
        let Operator::Aggregate(Aggregate { keys, aggregates }) = plan.operator() else { return None };
        let mut flat = Flattening::default();
        flat.add(&plan.inputs()[0]).filter(|()| plan.operator().expressions().into_iter().all(is_copyable))?;
        flat.scans.sort_by(|a, b| a.table.name().cmp(b.table.name()));
        let inlined = |named: &NamedAggregate| NamedAggregate {
            call: named.call.map_expressions(|arg| flat.inline(arg)),
            column: named.column.clone(),
        };
        Some(Block {
            plan: plan.clone(),
            keys: keys.iter().map(|key| (key.clone(), flat.inline(&Expr::column(key)))).collect(),
            aggregates: aggregates.iter().map(inlined).collect(),
            scans: flat.scans,
            conditions: flat.conditions,
        })
    }

    pub fn tables(&self) -> Vec<(TableRef, PartitionSet)> {
        self.scans.iter().map(|scan| (scan.table.clone(), scan.partitions.clone())).collect()
    }

    /// The same block over other columns, which `column` gives for a scan's place and its field.
    pub fn renamed(mut self, mut column: impl FnMut(usize, usize, &Column) -> Column) -> Block {
        let mut names = HashMap::default();
        for (place, scan) in self.scans.iter_mut().enumerate() {
            for read in &mut scan.columns {
                let new = column(place, read.field, &read.column);
                names.insert(std::mem::replace(&mut read.column, new.clone()), Expr::column(&new));
            }
        }
        let rename = |expr: &Expr| expr.substitute(&|column| names.get(column).cloned());
        self.conditions = self.conditions.iter().map(|condition| in_order(rename(condition))).collect();
        self.keys.iter_mut().for_each(|(_, value)| *value = rename(value));
        self.aggregates.iter_mut().for_each(|named| named.call = named.call.map_expressions(rename));
        self
    }

    /// Whether both have the same keys, and join their tables by the same equalities.
    pub fn is_sibling_of(&self, other: &Block) -> bool {
        let covers = |a: &Block, b: &Block| {
            a.keys.iter().all(|(_, value)| b.keys.iter().any(|(_, own)| own == value))
                && a.conditions.iter().all(|condition| !a.is_link(condition) || b.conditions.contains(condition))
        };
        covers(self, other) && covers(other, self)
    }

    fn is_link(&self, condition: &Expr) -> bool {
        let reads = |scan: &&Scan| scan.columns.iter().any(|read| condition.columns().contains(read.column.id));
        matches!(condition.op(), Op::Compare(Comparison::Equal | Comparison::NullSafeEqual))
            && self.scans.iter().filter(reads).count() > 1
    }

    /// The columns that are keys as they stand.
    pub fn plain_keys(&self) -> ColumnSet {
        self.keys.iter().filter_map(|(_, value)| value.as_column()).collect()
    }
}

/// `b = a` as `a = b`.
fn in_order(condition: Expr) -> Expr {
    match (condition.op(), condition.args()) {
        (Op::Compare(comparison), [a, b]) if a.as_column().zip(b.as_column()).is_some_and(|(a, b)| a > b) => {
            Expr::compare(comparison.mirrored(), b.clone(), a.clone())
        }
        _ => condition,
    }
}

impl Flattening {
    fn inline(&self, expr: &Expr) -> Expr {
        expr.substitute(&|column| self.values.get(column).cloned())
    }

    fn add(&mut self, plan: &Plan) -> Option<()> {
        let operator = plan.operator();
        let is_plain = match operator {
            Operator::Join(join) => join.kind == JoinKind::Inner,
            _ => matches!(operator, Operator::Scan(_) | Operator::Filter(_) | Operator::Project(_)),
        };
        (is_plain && operator.expressions().into_iter().all(is_safe)).then_some(())?;
        with_stack(|| plan.inputs().iter().try_for_each(|input| self.add(input)))?;
        let defined: Vec<(Column, Expr)> = match operator {
            Operator::Scan(scan) => {
                self.scans.push(scan.clone());
                plan.columns().iter().map(|column| (column.clone(), Expr::column(column))).collect()
            }
            Operator::Project(items) => items
                .iter()
                .filter(|item| !item.is_kept())
                .map(|item| (item.column.clone(), self.inline(&item.expr)))
                .collect(),
            _ => {
                let conditions =
                    Vec::from_iter(operator.expressions().into_iter().map(|condition| self.inline(condition)));
                self.conditions.extend(conditions);
                Vec::new()
            }
        };
        // An id that comes twice could not be told apart in a flat list.
        defined
            .into_iter()
            .all(|(column, value)| value.size() <= LARGEST_VALUE && self.values.insert(column, value).is_none())
            .then_some(())
    }
}
