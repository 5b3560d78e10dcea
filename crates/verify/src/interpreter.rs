//! Runs a plan in the plainest way: nested loops, and lists of rows.
//!
//! Rows are dealt out to simulated workers, and a physical operator sees only its own worker's. So a plan that lacks
//! an exchange, or has a wrong one, gives a wrong answer.

use std::collections::BTreeMap;

use planforge_ir::{
    Aggregate, Column, ColumnAllocator, Distribution, Error, Explode, Expr, HashJoin, Join, JoinKey, JoinKind, Limit,
    Operator, Plan, Query, Scan, SharedId, Value,
};

use crate::choices::Choices;
use crate::database::Database;
use crate::rows::{self, Row};
use crate::subqueries::Answers;
use crate::volatile::{Copies, is_volatile};
use crate::window;

const WORKERS: usize = 3;
const LONGEST_RANGE: u64 = 1_000;
const MOST_PAIRS: usize = 5_000;
const MOST_WAYS: usize = 24;
/// That all operators together take in. The runs of nested subqueries multiply.
const MOST_ROWS: usize = 200_000;

/// Each worker's rows.
type Spread = [Vec<Row>; WORKERS];

/// The rows, sorted, with the columns in the order of their ids.
pub(crate) type Outcome = Result<Vec<Row>, Stop>;

/// Why a run has no rows.
#[derive(Clone, Debug)]
pub enum Stop {
    /// It fails, with the condition or join key that did, if it was one.
    Failed(Error, Option<Expr>),
    /// It has more rows than nested loops can handle.
    TooLarge,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Failed(error, None)
    }
}

pub(crate) type Result<T, E = Stop> = std::result::Result<T, E>;

pub(crate) fn sorted_columns(plan: &Plan) -> Vec<Column> {
    let mut columns = plan.columns().to_vec();
    columns.sort();
    columns
}

/// What the plan may give, which is more than one thing if a limit chooses among ties. If there are too many ways to
/// choose, the last outcome says so.
pub(crate) fn outcomes(plan: &Plan, database: &Database) -> Vec<Outcome> {
    let (mut choices, mut outcomes) = (Choices::default(), Vec::new());
    while outcomes.len() < MOST_WAYS {
        let mut run = Run {
            scan: &|scan| database.scan(scan),
            choices: &mut choices,
            copies: Some(Copies::default()),
            shared: BTreeMap::new(),
            allocator: ColumnAllocator::default(),
            rows_taken: 0,
        };
        outcomes.push(run.plan(plan).map(|spread| {
            let mut result = rows::pick(&sorted_columns(plan), &spread.concat(), plan.columns());
            result.sort_by(|a, b| rows::compare(a, b));
            result
        }));
        if !choices.advance() {
            return outcomes;
        }
    }
    outcomes.push(Err(Stop::TooLarge));
    outcomes
}

/// The rows of a query, logical or physical, in no order. Where it has a choice, it makes the first.
pub fn interpret(query: &Query, scan: &dyn Fn(&Scan) -> Vec<Row>) -> Result<Vec<Row>> {
    let (choices, allocator) = (&mut Choices::default(), query.allocator.clone());
    let all = Run { scan, choices, copies: None, shared: BTreeMap::new(), allocator, rows_taken: 0 }
        .plan(&query.plan)?
        .concat();
    let outputs = Vec::from_iter(query.outputs.iter().map(|output| output.column.clone()));
    Ok(rows::pick(&outputs, &all, query.plan.columns()))
}

struct Run<'a> {
    scan: &'a dyn Fn(&Scan) -> Vec<Row>,
    choices: &'a mut Choices,
    /// Without it, random values are really drawn.
    copies: Option<Copies>,
    shared: BTreeMap<SharedId, Spread>,
    allocator: ColumnAllocator,
    rows_taken: usize,
}

fn deal(all: Vec<Row>) -> Spread {
    std::array::from_fn(|worker| all.iter().skip(worker).step_by(WORKERS).cloned().collect())
}

fn gather(all: Vec<Row>) -> Spread {
    let mut spread = Spread::default();
    spread[0] = all;
    spread
}

fn on_each(work: impl Fn(usize) -> Result<Vec<Row>>) -> Result<Spread> {
    Ok([work(0)?, work(1)?, work(2)?])
}

impl Run<'_> {
    fn plan(&mut self, plan: &Plan) -> Result<Spread> {
        let operator = plan.operator();
        if let Operator::Shared(id) = operator {
            if !self.shared.contains_key(id) {
                let rows = self.plan(&plan.inputs()[0])?;
                self.shared.insert(*id, rows);
            }
            return Ok(self.shared[id].clone());
        }
        let inputs = plan.inputs().iter().map(|input| self.plan(input)).collect::<Result<Vec<_>>>()?;
        let taken: usize = inputs.iter().flatten().map(Vec::len).sum();
        // A window looks through its rows again for each one's frame.
        self.rows_taken += if matches!(operator, Operator::Window(_)) { taken * taken } else { taken };
        if self.rows_taken > MOST_ROWS {
            return Err(Stop::TooLarge);
        }
        if operator.expressions().into_iter().any(Expr::has_subquery) {
            return self.with_subqueries(plan, &inputs);
        }
        if self.copies.is_none() || !operator.expressions().into_iter().any(is_volatile) {
            return self.operator(operator, plan, &inputs);
        }
        let reaching = match before_volatile_conditions(operator) {
            Some(first) => self.operator(&first, plan, &inputs)?.concat().len(),
            None => inputs[0].concat().len(),
        };
        let settled = self.copies.get_or_insert_default().stand_in(operator, reaching);
        self.operator(&settled, plan, &inputs)
    }

    /// Runs each subquery for each row, or pair of rows, and then the operator with the answers as further columns.
    fn with_subqueries(&mut self, plan: &Plan, inputs: &[Spread]) -> Result<Spread> {
        let sides = Vec::from_iter(inputs.iter().map(|input| input.concat()));
        let columns = Vec::from_iter(plan.inputs().iter().flat_map(Plan::columns).cloned());
        let all = if let [left, right] = &sides[..] { pairs(left, right)? } else { sides[0].clone() };
        let mut allocator = self.allocator.clone();
        // A shared subplan may read outer columns, so each run has its own.
        let outer_shared = std::mem::take(&mut self.shared);
        let answers = Answers::new(plan.operator(), all, columns, &mut allocator, &mut |subquery| {
            self.shared.clear();
            Ok(self.plan(subquery)?.concat())
        });
        self.shared = outer_shared;
        let Answers { operator, rows, columns } = answers?;
        if let Operator::Join(Join { kind, conditions }) = &operator {
            let matches = rows::test(conditions, &rows, &columns)?;
            return Ok(deal(matched(plan, kind, &matches, &sides[0], &sides[1])));
        }
        let values = planforge_ir::Values { columns, rows: rows.into() };
        let answered = Plan::new(operator, vec![Plan::new(Operator::Values(values), Vec::new())]);
        Ok(deal(rows::pick(plan.columns(), &self.plan(&answered)?.concat(), answered.columns())))
    }

    /// Runs an operator in the place of the plan's own.
    fn operator(&mut self, operator: &Operator, plan: &Plan, inputs: &[Spread]) -> Result<Spread> {
        let columns = plan.inputs().first().map_or(plan.columns(), Plan::columns);
        let joined = |kind: &JoinKind, conditions: &[Expr], is_logical: bool| {
            let is_shared = *plan.inputs()[1].operator() == Operator::Exchange(Distribution::Shared);
            if is_logical || is_shared {
                return join(plan, kind, conditions, &inputs[0].concat(), &inputs[1].concat()).map(deal);
            }
            on_each(|worker| join(plan, kind, conditions, &inputs[0][worker], &inputs[1][worker]))
        };
        match operator {
            Operator::Scan(scan) => filter(&scan.conditions, &(self.scan)(scan), columns).map(deal),
            Operator::Values(values) => Ok(deal(values.rows.to_vec())),
            Operator::Range(range) if range.rows() > LONGEST_RANGE => Err(Stop::TooLarge),
            Operator::Range(range) => {
                let value = |place| range.start.wrapping_add(range.step.wrapping_mul(place));
                Ok(deal((0..range.rows() as i64).map(|place| vec![Value::Integer(value(place))]).collect()))
            }
            Operator::Filter(conditions) => on_each(|worker| filter(conditions, &inputs[0][worker], columns)),
            Operator::Project(items) => {
                let exprs: Vec<Expr> = items.iter().map(|item| item.expr.clone()).collect();
                on_each(|worker| Ok(rows::evaluate(&exprs, &inputs[0][worker], columns)?))
            }
            Operator::Join(logical) => joined(&logical.kind, &logical.conditions, true),
            Operator::NestedLoopJoin(join) => joined(&join.kind, &join.conditions, false),
            Operator::HashJoin(join) => {
                // All keys of all rows are computed, whether or not the other side has any.
                for (side, input) in plan.inputs().iter().enumerate() {
                    let keys = Vec::from_iter(join.keys.iter().map(|key| [&key.left, &key.right][side].clone()));
                    naming_the_failed(&keys, |keys| rows::evaluate(keys, &inputs[side].concat(), input.columns()))?;
                }
                let conditions = join.keys.iter().map(JoinKey::condition).chain(join.residual.iter().cloned());
                joined(&join.kind, &conditions.collect::<Vec<_>>(), false)
            }
            Operator::Aggregate(all) => aggregate(all, &inputs[0].concat(), columns).map(deal),
            Operator::HashAggregate(all) | Operator::PartialAggregate(all) => {
                on_each(|worker| match &inputs[0][worker] {
                    // Only the first worker makes the one row of no rows.
                    own if own.is_empty() && worker > 0 => Ok(Vec::new()),
                    own => aggregate(all, own, columns),
                })
            }
            Operator::Limit(wanted) => Ok(gather(limit(wanted, inputs[0].concat(), columns, self.choices))),
            Operator::Window(own) => Ok(deal(window::run(own, &inputs[0].concat(), columns, self.choices)?)),
            Operator::Explode(own) => on_each(|worker| explode(own, &inputs[0][worker], columns)),
            Operator::Union(union) => on_each(|worker| {
                let branches = union.branches.iter().zip(inputs).zip(plan.inputs());
                Ok(branches
                    .flat_map(|((wanted, own), input)| rows::pick(wanted, &own[worker], input.columns()))
                    .collect())
            }),
            Operator::Sort(_) | Operator::Exchange(Distribution::Single) => Ok(gather(inputs[0].concat())),
            Operator::Shared(_) | Operator::Exchange(Distribution::Shared) => Ok(inputs[0].clone()),
            Operator::Exchange(Distribution::Broadcast) => on_each(|_| Ok(inputs[0].concat())),
            Operator::Exchange(Distribution::Hash(keys)) => {
                let (all, mut spread) = (inputs[0].concat(), Spread::default());
                for (key, row) in naming_the_failed(keys, |keys| rows::evaluate(keys, &all, columns))?.iter().zip(all) {
                    spread[key.iter().fold(0, |hash, value| (2 * hash + worker_of(value)) % WORKERS)].push(row);
                }
                Ok(spread)
            }
        }
    }
}

/// The operator that gives the rows or pairs on which this one's volatile conditions are evaluated.
fn before_volatile_conditions(operator: &Operator) -> Option<Operator> {
    let mut first = operator.map_expressions(|expr| if is_volatile(expr) { Expr::boolean(true) } else { expr.clone() });
    match &mut first {
        Operator::Scan(_) | Operator::Filter(_) => {}
        Operator::Join(Join { kind, .. })
        | Operator::NestedLoopJoin(Join { kind, .. })
        | Operator::HashJoin(HashJoin { kind, .. }) => *kind = JoinKind::Inner,
        _ => return None,
    }
    Some(first)
}

fn naming_the_failed<T>(exprs: &[Expr], work: impl Fn(&[Expr]) -> Result<T, Error>) -> Result<T> {
    work(exprs).map_err(|error| {
        let place = (0..exprs.len()).find(|last| work(&exprs[..=*last]).is_err());
        Stop::Failed(error, place.map(|place| exprs[place].clone()))
    })
}

fn filter(conditions: &[Expr], all: &[Row], columns: &[Column]) -> Result<Vec<Row>> {
    naming_the_failed(conditions, |conditions| rows::filter(conditions, all, columns))
}

/// The same for values that are equal.
fn worker_of(value: &Value) -> usize {
    let number = match value {
        Value::Null => 0,
        Value::Boolean(truth) => i128::from(*truth),
        Value::Integer(number) => i128::from(*number),
        Value::Float(number) => *number as i128,
        Value::Decimal(digits) => *digits,
        Value::String(text) => text.bytes().map(i128::from).sum(),
        Value::Binary(bytes) => bytes.len() as i128,
        Value::List(items) => items.iter().map(|item| worker_of(item) as i128).sum(),
    };
    number.rem_euclid(WORKERS as i128) as usize
}

fn pairs(left: &[Row], right: &[Row]) -> Result<Vec<Row>> {
    if left.len() * right.len() > MOST_PAIRS {
        return Err(Stop::TooLarge);
    }
    Ok(left.iter().flat_map(|l| right.iter().map(move |r| [&l[..], r].concat())).collect())
}

fn join(plan: &Plan, kind: &JoinKind, conditions: &[Expr], left: &[Row], right: &[Row]) -> Result<Vec<Row>> {
    let (all, columns) = (pairs(left, right)?, [0, 1].map(|side| plan.inputs()[side].columns()).concat());
    let matches = naming_the_failed(conditions, |conditions| rows::test(conditions, &all, &columns))?;
    Ok(matched(plan, kind, &matches, left, right))
}

/// A join's rows, given for each pair whether it matches.
fn matched(plan: &Plan, kind: &JoinKind, matches: &[bool], left: &[Row], right: &[Row]) -> Vec<Row> {
    let [left_columns, right_columns] = [0, 1].map(|side| plan.inputs()[side].columns());
    let mut result = Vec::new();
    if kind.returns_left() && kind.returns_right() {
        let places = (0..matches.len()).filter(|place| matches[*place]);
        result.extend(places.map(|place| [&left[place / right.len()][..], &right[place % right.len()]].concat()));
    }
    for (l, row) in left.iter().enumerate() {
        match (kind, (0..right.len()).any(|r| matches[l * right.len() + r])) {
            (JoinKind::Semi, true) | (JoinKind::Anti, false) => result.push(row.clone()),
            (JoinKind::Mark(_), found) => result.push([&row[..], &[Value::Boolean(found)]].concat()),
            (JoinKind::Left | JoinKind::Full, false) => {
                result.push([row.clone(), vec![Value::Null; right_columns.len()]].concat());
            }
            _ => {}
        }
    }
    for (r, row) in right.iter().enumerate() {
        match (kind, (0..left.len()).any(|l| matches[l * right.len() + r])) {
            (JoinKind::RightSemi, true) | (JoinKind::RightAnti, false) => result.push(row.clone()),
            (JoinKind::Right | JoinKind::Full, false) => {
                result.push([vec![Value::Null; left_columns.len()], row.clone()].concat());
            }
            _ => {}
        }
    }
    result
}

fn aggregate(Aggregate { keys, aggregates }: &Aggregate, input: &[Row], columns: &[Column]) -> Result<Vec<Row>> {
    let groups = if keys.is_empty() { vec![(Vec::new(), input.to_vec())] } else { rows::groups(keys, input, columns) };
    let result = |(key, members): (Row, Vec<Row>)| {
        let values = aggregates.iter().map(|named| Ok(rows::summarize(&named.call, &members, columns)?));
        key.iter().map(rows::normalized).map(Ok).chain(values).collect()
    };
    groups.into_iter().map(result).collect()
}

fn explode(explode: &Explode, input: &[Row], columns: &[Column]) -> Result<Vec<Row>> {
    let mut result = Vec::new();
    for (row, array) in input.iter().zip(rows::evaluate(std::slice::from_ref(&explode.array), input, columns)?) {
        let elements = if let Value::List(elements) = &array[0] { &elements[..] } else { &[] };
        let mut pairs = Vec::from_iter((0..).map(Value::Integer).zip(elements.iter().cloned()));
        if pairs.is_empty() && explode.outer {
            pairs.push((Value::Null, Value::Null));
        }
        for (position, element) in pairs {
            result.push(
                row.iter().cloned().chain(explode.position.as_ref().map(|_| position)).chain([element]).collect(),
            );
        }
    }
    Ok(result)
}

fn limit(limit: &Limit, mut all: Vec<Row>, columns: &[Column], choices: &mut Choices) -> Vec<Row> {
    let rank = |a: &Row, b: &Row| rows::rank(&limit.order, a, b, columns);
    all.sort_by(rank);
    let start = (limit.offset as usize).min(all.len());
    let end = limit.count.map_or(all.len(), |count| start.saturating_add(count as usize).min(all.len()));
    let (mut kept, mut first) = (Vec::new(), 0);
    for ties in all.chunk_by(|a, b| rank(a, b).is_eq()) {
        let wanted = (first..first + ties.len()).filter(|place| (start..end).contains(place)).count();
        kept.extend(choices.subset(ties, wanted));
        first += ties.len();
    }
    kept
}
