//! What is proven of a relation. Every answer errs on the side that forbids a rewrite, and none opens a file of a
//! partitioned table. What a rule file declares of a table is a fact for that file's rules alone.

use std::cell::RefCell;
use std::hash::Hash;
use std::rc::Rc;

use foldhash::HashMap;
use planforge_functions::{aggregate, is_nullable};
use planforge_ir::{
    Column, ColumnId, ColumnSet, Expr, HashJoin, Join, JoinKey, JoinKind, Op, Operator, Plan, Scan, WindowCall,
    WindowFunction, with_stack,
};
use planforge_rule_language::TableDeclaration;

use crate::conditions::{as_key, is_deterministic, rejects_nulls, respects_equality};

/// Answers that were worked out before.
pub(crate) struct Memo<K, V>(RefCell<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(RefCell::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    /// `compute` may itself ask the memo.
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        if let Some(known) = self.0.borrow().get(&key) {
            return known.clone();
        }
        let value = with_stack(compute);
        self.0.borrow_mut().insert(key, value.clone());
        value
    }

    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }
}

/// A logical or physical join as its kind and all its conditions.
pub(crate) fn as_join(operator: &Operator) -> Option<(&JoinKind, Vec<Expr>)> {
    match operator {
        Operator::Join(Join { kind, conditions }) | Operator::NestedLoopJoin(Join { kind, conditions }) => {
            Some((kind, conditions.clone()))
        }
        Operator::HashJoin(HashJoin { kind, keys, residual }) => {
            Some((kind, keys.iter().map(JoinKey::condition).chain(residual.iter().cloned()).collect()))
        }
        _ => None,
    }
}

pub(crate) struct Facts<'a> {
    hints: &'a ColumnSet,
    pub declared: &'a [TableDeclaration],
    nullable: Memo<(Plan, ColumnId), bool>,
    unique: Memo<(Plan, ColumnSet), bool>,
    hinted: Memo<Plan, bool>,
    known: Memo<Plan, Rc<[Expr]>>,
}

impl<'a> Facts<'a> {
    pub fn new(hints: &'a ColumnSet, declared: &'a [TableDeclaration]) -> Facts<'a> {
        let (nullable, unique, hinted, known) = Default::default();
        Facts { hints, declared, nullable, unique, hinted, known }
    }

    /// Whether an expression can be NULL on rows that are made of one row of each input.
    pub fn is_nullable(&self, expr: &Expr, inputs: &[Plan]) -> bool {
        is_nullable(expr, &|column| self.column_is_nullable(column, inputs))
    }

    fn column_is_nullable(&self, column: &Column, inputs: &[Plan]) -> bool {
        let owner = inputs.iter().find(|input| input.column_set().contains(column.id));
        owner.is_none_or(|plan| self.nullable.get((plan.clone(), column.id), || self.derive_nullable(plan, column)))
    }

    fn derive_nullable(&self, plan: &Plan, column: &Column) -> bool {
        let inputs = plan.inputs();
        let below = || self.column_is_nullable(column, inputs);
        let alone = ColumnSet::from_iter([column]);
        let survives = |conditions: &[Expr]| !conditions.iter().any(|condition| rejects_nulls(condition, &alone));
        let place = || plan.columns().iter().position(|own| own == column).unwrap_or_default();
        if let Some((kind, conditions)) = as_join(plan.operator()) {
            let is_left = inputs[0].column_set().contains(column.id);
            return match kind {
                JoinKind::Mark(mark) if mark == column => false,
                JoinKind::Inner | JoinKind::Semi | JoinKind::RightSemi => survives(&conditions) && below(),
                _ => (if is_left { kind.pads_left() } else { kind.pads_right() }) || below(),
            };
        }
        match plan.operator() {
            Operator::Scan(scan) => {
                let field = scan.columns[place()].field;
                survives(&scan.conditions) && !self.is_declared_not_null(scan, field) && field_is_nullable(scan, field)
            }
            Operator::Values(values) => {
                let place = place();
                values.rows.iter().any(|row| row[place].is_null())
            }
            Operator::Range(_) => false,
            Operator::Filter(conditions) => survives(conditions) && below(),
            Operator::Project(items) => self.is_nullable(&items[place()].expr, inputs),
            Operator::Aggregate(all) | Operator::HashAggregate(all) | Operator::PartialAggregate(all) => {
                match place().checked_sub(all.keys.len()).map(|place| &all.aggregates[place].call) {
                    None => below(),
                    Some(call) if all.keys.is_empty() => aggregate::value_on_no_rows(call).is_null(),
                    Some(call) => aggregate::is_nullable(call, &|column| self.column_is_nullable(column, inputs)),
                }
            }
            Operator::Window(window) => match window.calls.iter().find(|call| call.column == *column) {
                Some(call) => matches!(call.function, WindowFunction::Lead { .. }) || call.function.frame().is_some(),
                None => below(),
            },
            Operator::Explode(explode) if explode.position.as_ref() == Some(column) => explode.outer,
            Operator::Union(union) => {
                let (place, mut branches) = (place(), union.branches.iter().zip(inputs.chunks(1)));
                branches.any(|(branch, input)| self.column_is_nullable(&branch[place], input))
            }
            _ => below(),
        }
    }

    /// Whether no two rows are alike in these columns, with NULL counted as a value. For no columns, that is whether
    /// there is at most one row.
    pub fn is_unique(&self, plan: &Plan, columns: &ColumnSet) -> bool {
        let columns = columns.intersection(plan.column_set());
        self.unique.get((plan.clone(), columns.clone()), || self.derive_unique(plan, &columns))
    }

    fn derive_unique(&self, plan: &Plan, columns: &ColumnSet) -> bool {
        let inputs = plan.inputs();
        if let Some((kind, conditions)) = as_join(plan.operator()) {
            // The columns pick one row of `first`, which fixes the values that its partners have in their keys.
            let led_by = |first: &Plan, second: &Plan| {
                let keys = conditions.iter().filter_map(|term| as_key(term, first.column_set(), second.column_set()));
                let mut fixed = columns.clone();
                fixed.extend(keys.filter_map(|key| Some(key.right.as_column()?.id)));
                self.is_unique(first, columns) && self.is_unique(second, &fixed)
            };
            return match kind {
                JoinKind::Inner => led_by(&inputs[0], &inputs[1]) || led_by(&inputs[1], &inputs[0]),
                JoinKind::Left => led_by(&inputs[0], &inputs[1]),
                JoinKind::Right => led_by(&inputs[1], &inputs[0]),
                JoinKind::Full => false,
                JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_) => self.is_unique(&inputs[0], columns),
                JoinKind::RightSemi | JoinKind::RightAnti => self.is_unique(&inputs[1], columns),
            };
        }
        match plan.operator() {
            Operator::Scan(scan) => scan.partitions.is_empty() || self.has_declared_key(scan, columns),
            Operator::Values(values) => values.rows.len() <= 1,
            Operator::Range(range) => range.rows() <= 1 || !columns.is_empty(),
            Operator::Project(items) => {
                let named = items.iter().filter(|item| columns.contains(item.column.id));
                self.is_unique(&inputs[0], &named.filter_map(|item| item.expr.as_column()).collect())
            }
            Operator::Aggregate(all) | Operator::HashAggregate(all) => {
                all.keys.iter().all(|key| columns.contains(key.id)) || self.is_unique(&inputs[0], columns)
            }
            Operator::Limit(limit) if limit.count.is_some_and(|count| count <= 1) => true,
            Operator::Window(window) => {
                let is_numbered =
                    |call: &WindowCall| call.function == WindowFunction::RowNumber && columns.contains(call.column.id);
                (window.calls.iter().any(is_numbered) && window.partition.iter().all(|key| columns.contains(key.id)))
                    || self.is_unique(&inputs[0], columns)
            }
            Operator::Filter(_) | Operator::Limit(_) | Operator::Sort(_) | Operator::Shared(_) => {
                self.is_unique(&inputs[0], columns)
            }
            _ => false,
        }
    }

    /// Tests of one column against constants that all rows pass. With functions in them, `x = y AND x = f(y)` would let
    /// rules infer `f(f(…))` without end.
    pub fn known(&self, plan: &Plan) -> Rc<[Expr]> {
        self.known.get(plan.clone(), || {
            let below = |side: usize| self.known(&plan.inputs()[side]).to_vec();
            let mut known = match (as_join(plan.operator()), plan.operator()) {
                (Some((kind, _)), _) => {
                    let sides = [!kind.pads_left() && kind.returns_left(), !kind.pads_right() && kind.returns_right()];
                    (0..2).filter(|side| sides[*side]).flat_map(below).collect()
                }
                (_, Operator::Scan(scan)) => scan.conditions.clone(),
                (_, Operator::Filter(conditions)) => [below(0), conditions.clone()].concat(),
                (_, Operator::Project(items)) => {
                    let known = below(0);
                    let renamed =
                        items.iter().filter_map(|item| Some((item.expr.as_column()?, Expr::column(&item.column))));
                    renamed.flat_map(|(from, to)| restated(&known, from, to)).collect()
                }
                (_, Operator::Values(_) | Operator::Range(_) | Operator::Union(_)) => Vec::new(),
                _ => below(0),
            };
            known.retain(|condition| {
                let read = condition.columns();
                read.len() == 1
                    && read.is_subset(plan.column_set())
                    && is_plain_test(condition)
                    && respects_equality(condition)
            });
            known.into()
        })
    }

    fn is_declared_not_null(&self, scan: &Scan, field: usize) -> bool {
        self.declared.iter().any(|table| {
            let mut required = (0..table.fields.len()).filter(|own| !table.fields[*own].nullable);
            required.any(|own| table.field_in(&*scan.table, own) == Some(field))
        })
    }

    fn has_declared_key(&self, scan: &Scan, columns: &ColumnSet) -> bool {
        let is_among = |field| scan.columns.iter().any(|read| read.field == field && columns.contains(read.column.id));
        self.declared.iter().any(|table| {
            table.keys.iter().any(|key| key.iter().all(|own| table.field_in(&*scan.table, *own).is_some_and(is_among)))
        })
    }

    /// Whether a hint asks to broadcast all that the relation reads.
    pub fn is_hinted(&self, plan: &Plan) -> bool {
        !self.hints.is_empty()
            && self.hinted.get(plan.clone(), || match plan.inputs() {
                [] => plan.column_set().intersects(self.hints),
                inputs => inputs.iter().all(|input| self.is_hinted(input)),
            })
    }
}

/// The columns that an outer join pads with NULLs, and that reach the top through joins, projections, and filters which
/// let a NULL pass.
pub(crate) fn padded_columns(plan: &Plan) -> ColumnSet {
    let below = |side: usize| with_stack(|| padded_columns(&plan.inputs()[side]));
    match plan.operator() {
        Operator::Join(Join { kind, .. }) => {
            let side =
                |side: usize, pads: bool| if pads { plan.inputs()[side].column_set().clone() } else { below(side) };
            side(0, kind.pads_left()).union(&side(1, kind.pads_right())).intersection(plan.column_set())
        }
        Operator::Filter(conditions) => {
            let passes = |id: &ColumnId| !conditions.iter().any(|own| rejects_nulls(own, &ColumnSet::from_iter([*id])));
            below(0).iter().filter(passes).collect()
        }
        Operator::Project(items) => {
            let padded = below(0);
            let passed = items.iter().filter(|item| item.expr.as_column().is_some_and(|own| padded.contains(own.id)));
            passed.map(|item| &item.column).collect()
        }
        _ => ColumnSet::default(),
    }
}

/// Whether it only compares columns and literals. A boolean that is computed could be compared in turn, and so on.
fn is_plain_test(condition: &Expr) -> bool {
    let is_leaf = |arg: &Expr| arg.as_column().is_some() || arg.as_literal().is_some();
    let is_test = |term: &Expr| {
        matches!(term.op(), Op::Compare(_) | Op::In | Op::IsNull | Op::IsNotNull) && term.args().iter().all(is_leaf)
    };
    condition.disjuncts().iter().flat_map(Expr::conjuncts).all(is_test)
}

/// Those of the conditions that read a column, with an expression in its place.
pub(crate) fn restated(conditions: &[Expr], column: &Column, value: Expr) -> Vec<Expr> {
    let reading = conditions.iter().filter(|condition| condition.columns().contains(column.id));
    reading.map(|condition| condition.substitute(&|read| (read == column).then(|| value.clone()))).collect()
}

/// Whether it gives the same rows each time that it is computed. A limit may choose others among ties, and the last
/// digits of a sum may differ.
pub(crate) fn is_repeatable(plan: &Plan) -> bool {
    plan.nodes().all(|node| {
        let is_plain = match node.operator() {
            Operator::Aggregate(all) => all.aggregates.is_empty(),
            operator => !matches!(operator, Operator::Limit(_) | Operator::Window(_)),
        };
        is_plain && node.operator().expressions().into_iter().all(is_deterministic)
    })
}

fn field_is_nullable(scan: &Scan, field: usize) -> bool {
    let table = &scan.table;
    match table.partition_position(field) {
        _ if !table.fields()[field].nullable => false,
        Some(place) => scan.partitions.iter().any(|index| table.partitions()[*index].values[place].is_null()),
        None if table.partition_field_count() > 0 => true,
        None => !table.column_statistics(&scan.partitions, field).is_ok_and(|known| known.nulls == Some(0)),
    }
}
