//! A physical plan as Spark SQL, in a form that Spark's planner leaves as it is: every join is a subquery with a hint,
//! and Spark reorders no join that has one. A column is named after its id, so no name can hide another.

mod aggregate;
mod expression;
mod spelling;
mod text;

use std::collections::BTreeMap;

use planforge_functions::Zone;
use planforge_ir::{
    Column, ColumnSet, Distribution, Error, EvalMode, Explode, Expr, JoinKey, JoinKind, Limit, Operator, Plan, Query,
    Result, Scan, SharedId, SortKey, TableRef, Union, Values, with_stack,
};

use self::expression::Dialect;
use self::spelling::{column, literal};
pub use self::spelling::{identifier, string, type_name};
use self::text::{Select, Text};

/// A build side of more rows is joined by sorting, since Spark's hash tables do not spill.
const MOST_HASHED_ROWS: f64 = 1e8;
/// Every join without keys asks for a broadcast, and Spark fails on one that is too large.
const MOST_LOOPED_ROWS: f64 = 1e7;

/// The start of the message with which a query raises an error of ours. The class follows, and then a colon.
pub const RAISED: &str = "planforge error ";

/// How a query names a table.
#[derive(Clone, Debug)]
pub struct Named {
    /// What stands after FROM.
    pub text: String,
    /// What its fields are called there.
    pub fields: Vec<String>,
}

/// The query, for a Spark session in this mode and time zone. What means something else there is refused.
pub fn query(
    query: &Query,
    mode: EvalMode,
    zone: Zone,
    tables: &mut dyn FnMut(&TableRef) -> Result<Named>,
) -> Result<String> {
    let filters = query.plan.nodes().filter(|node| matches!(node.operator(), Operator::Scan(_) | Operator::Filter(_)));
    let tested = filters.flat_map(|node| Vec::from_iter(node.operator().columns_read().iter())).collect();
    let mut printer = Printer {
        dialect: Dialect { mode, zone },
        tables,
        tested,
        shared: BTreeMap::new(),
        definitions: Vec::new(),
        aliases: 0,
    };
    let (mut select, qualifier) = match query.plan.operator() {
        Operator::Sort(_) | Operator::Limit(_) => {
            let (select, alias) = printer.ranked(&query.plan)?;
            (select, format!("{alias}."))
        }
        _ => (printer.open(&query.plan)?, String::new()),
    };
    let outputs = query.outputs.iter();
    select.items =
        Some(outputs.map(|own| format!("{qualifier}{} AS {}", column(&own.column), identifier(&own.name))).collect());
    let mut text = Text::default();
    let count = printer.definitions.len();
    for (place, (name, definition)) in printer.definitions.into_iter().enumerate() {
        let before = format!("{}{name} AS ", if place == 0 { "WITH " } else { "" });
        text.append(definition.enclosed(&before, if place + 1 == count { "" } else { "," }));
    }
    text.append(select.finish(&[]));
    Ok(text.to_string())
}

struct Printer<'a> {
    dialect: Dialect,
    tables: &'a mut dyn FnMut(&TableRef) -> Result<Named>,
    /// The columns that filters read.
    tested: ColumnSet,
    shared: BTreeMap<SharedId, String>,
    /// The shared subplans, each after those that it reads.
    definitions: Vec<(String, Text)>,
    aliases: usize,
}

impl Printer<'_> {
    fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("t{}", self.aliases)
    }

    /// The plan as a subquery of exactly its columns, after some words, and the subquery's name.
    fn subquery(&mut self, before: &str, plan: &Plan) -> Result<(Text, String)> {
        let (select, alias) = (self.select(plan)?, self.alias());
        Ok((select.finish(plan.columns()).enclosed(before, &format!(" AS {alias}")), alias))
    }

    /// A SELECT that has the plan's columns in sight, and no select list yet.
    fn open(&mut self, plan: &Plan) -> Result<Select> {
        Ok(match self.select(plan)? {
            open @ Select { items: None, .. } if open.ending.is_empty() => open,
            closed => Select::from(closed.finish(plan.columns()).enclosed("FROM ", &format!(" AS {}", self.alias()))),
        })
    }

    fn select(&mut self, plan: &Plan) -> Result<Select> {
        with_stack(|| self.operator(plan))
    }

    fn operator(&mut self, plan: &Plan) -> Result<Select> {
        let (inputs, dialect) = (plan.inputs(), self.dialect);
        let named = |text: Result<String>, to: &Column| Ok(format!("{} AS {}", text?, column(to)));
        Ok(match plan.operator() {
            Operator::Scan(scan) => self.scan(scan)?,
            Operator::Values(values) => self.values(values),
            Operator::Range(range) => {
                let (bounds, alias) = (format!("{}L, {}L, {}L", range.start, range.end, range.step), self.alias());
                Select::from(format!("FROM range({bounds}) AS {alias}({})", column(&range.column)).into())
            }
            Operator::Filter(conditions) => {
                let mut select = self.open(&inputs[0])?;
                select.conditions.extend(dialect.all(conditions)?);
                select
            }
            Operator::Project(projections) => {
                let items = projections.iter().map(|item| match item.is_kept() {
                    true => Ok(column(&item.column)),
                    false => named(dialect.expr(&item.expr), &item.column),
                });
                Select { items: Some(items.collect::<Result<_>>()?), ..self.open(&inputs[0])? }
            }
            Operator::Aggregate(aggregate)
            | Operator::HashAggregate(aggregate)
            | Operator::PartialAggregate(aggregate) => {
                let mut items = Vec::from_iter(aggregate.keys.iter().map(column));
                let ending = Vec::from_iter((!items.is_empty()).then(|| format!("GROUP BY {}", items.join(", "))));
                for own in &aggregate.aggregates {
                    items.push(named(dialect.aggregate(&own.call, None), &own.column)?);
                }
                if items.is_empty() {
                    items.push("count(1) AS unused".to_owned());
                }
                Select { items: Some(items), ending, ..self.open(&inputs[0])? }
            }
            Operator::Window(window) => {
                let calls =
                    window.calls.iter().map(|call| named(dialect.window_call(window, &call.function), &call.column));
                let items = inputs[0].columns().iter().map(|own| Ok(column(own))).chain(calls);
                Select { items: Some(items.collect::<Result<_>>()?), ..self.open(&inputs[0])? }
            }
            Operator::Join(join) | Operator::NestedLoopJoin(join) => self.join(plan, &join.kind, &join.conditions)?,
            Operator::HashJoin(join) => {
                let conditions = join.keys.iter().map(JoinKey::condition).chain(join.residual.iter().cloned());
                self.join(plan, &join.kind, &Vec::from_iter(conditions))?
            }
            Operator::Limit(_) | Operator::Sort(_) => self.ranked(plan)?.0,
            Operator::Explode(explode) => self.explode(explode, &inputs[0])?,
            Operator::Union(union) => self.union(union, inputs)?,
            Operator::Shared(id) => Select::from(format!("FROM {}", self.shared(*id, &inputs[0])?).into()),
            Operator::Exchange(_) => self.select(&inputs[0])?,
        })
    }

    /// A sort or a limit, and the name of its input.
    fn ranked(&mut self, plan: &Plan) -> Result<(Select, String)> {
        let (from, alias) = self.subquery("FROM ", &plan.inputs()[0])?;
        let (order, count, offset) = match plan.operator() {
            Operator::Limit(Limit { order, count, offset }) => (&order[..], *count, *offset),
            Operator::Sort(order) => (&order[..], None, 0),
            _ => (&[][..], None, 0),
        };
        if count.unwrap_or(0).saturating_add(offset) > i32::MAX as u64 {
            return Err(Error::not_implemented("On Spark, a LIMIT and OFFSET of over 2147483647 rows"));
        }
        let ending = [
            (!order.is_empty()).then(|| order_by(order, &format!("{alias}."))),
            count.map(|count| format!("LIMIT {count}")),
            (offset > 0).then(|| format!("OFFSET {offset}")),
        ];
        Ok((Select { ending: ending.into_iter().flatten().collect(), ..Select::from(from) }, alias))
    }

    fn scan(&mut self, scan: &Scan) -> Result<Select> {
        let (Named { text, fields }, source) = ((self.tables)(&scan.table)?, self.alias());
        let field = |place: usize| format!("{source}.{}", identifier(&fields[place]));
        // Spark's Parquet pushdown loses rows with NaN, and does not see through a call.
        let items = scan.columns.iter().map(|read| {
            match read.column.data_type.is_float() && self.tested.contains(read.column.id) {
                true => format!("nanvl({0}, {0}) AS {1}", field(read.field), column(&read.column)),
                false => format!("{} AS {}", field(read.field), column(&read.column)),
            }
        });
        let mut select =
            Select { items: Some(items.collect()), ..Select::from(format!("FROM {text} AS {source}").into()) };
        select.conditions.extend(partition_condition(scan, field));
        if scan.conditions.is_empty() {
            return Ok(select);
        }
        let from = select.finish(&[]).enclosed("FROM ", &format!(" AS {}", self.alias()));
        Ok(Select { conditions: self.dialect.all(&scan.conditions)?, ..Select::from(from) })
    }

    fn values(&mut self, Values { columns, rows }: &Values) -> Select {
        if columns.is_empty() {
            return Select::from(format!("FROM range(0, {}, 1, 1)", rows.len()).into());
        }
        let nulls = [vec![planforge_ir::Value::Null; columns.len()]];
        let line = |row: &Vec<_>| {
            let cells = row.iter().zip(columns).map(|(value, of)| literal(value, &of.data_type));
            format!("({})", Vec::from_iter(cells).join(", "))
        };
        let lines = Vec::from_iter(if rows.is_empty() { &nulls } else { &rows[..] }.iter().map(line));
        let names = Vec::from_iter(columns.iter().map(column)).join(", ");
        let mut select = Select::from(format!("FROM VALUES {} AS {}({names})", lines.join(", "), self.alias()).into());
        select.conditions.extend(rows.is_empty().then(|| "false".to_owned()));
        select
    }

    fn join(&mut self, plan: &Plan, kind: &JoinKind, conditions: &[Expr]) -> Result<Select> {
        let ([left, right], conditions) = ([0, 1].map(|side| &plan.inputs()[side]), self.dialect.all(conditions)?);
        let words = match kind {
            JoinKind::Inner if conditions.is_empty() => "CROSS JOIN ",
            JoinKind::Inner => "JOIN ",
            JoinKind::Left => "LEFT JOIN ",
            JoinKind::Right => "RIGHT JOIN ",
            JoinKind::Full => "FULL JOIN ",
            JoinKind::Semi => "LEFT SEMI JOIN ",
            JoinKind::Anti => "LEFT ANTI JOIN ",
            JoinKind::Mark(_) => "FROM ",
            JoinKind::RightSemi | JoinKind::RightAnti => return Err(Error::internal("Spark has no right semi join.")),
        };
        let ((mut from, _), (build_side, alias)) = (self.subquery("FROM ", left)?, self.subquery(words, right)?);
        let hint = join_hint(plan).map(|hint| format!("{hint}({alias})"));
        if let JoinKind::Mark(mark) = kind {
            let matches = Select {
                hint: hint.filter(|hint| hint.starts_with("BROADCAST")),
                conditions,
                ..Select::from(build_side)
            };
            let test = matches.finish(&[]).enclosed("EXISTS ", &format!(" AS {}", column(mark)));
            return Ok(Select {
                items: Some(left.columns().iter().map(column).collect()),
                last_item: Some(test),
                ..Select::from(from)
            });
        }
        from.append(build_side);
        match (conditions.is_empty(), kind) {
            (true, JoinKind::Inner) => {}
            (true, _) => from.append("ON true".to_owned().into()),
            (false, _) => from.append(format!("ON {}", conditions.join(" AND ")).into()),
        }
        Ok(Select { hint, ..Select::from(from) })
    }

    fn explode(&mut self, explode: &Explode, input: &Plan) -> Result<Select> {
        let ((mut from, _), array) = (self.subquery("FROM ", input)?, self.dialect.expr(&explode.array)?);
        let names = Vec::from_iter(explode.position.iter().chain([&explode.element]).map(column)).join(", ");
        let (outer, prefix) =
            (if explode.outer { "OUTER " } else { "" }, if explode.position.is_some() { "pos" } else { "" });
        from.append(format!("LATERAL VIEW {outer}{prefix}explode({array}) {} AS {names}", self.alias()).into());
        Ok(Select::from(from))
    }

    fn union(&mut self, Union { columns, branches }: &Union, inputs: &[Plan]) -> Result<Select> {
        let mut all = Text::default();
        for (place, (input, branch)) in inputs.iter().zip(branches).enumerate() {
            let items = branch.iter().zip(columns).map(|(own, to)| format!("{} AS {}", column(own), column(to)));
            if place > 0 {
                all.append("UNION ALL".to_owned().into());
            }
            all.append(Select { items: Some(items.collect()), ..self.open(input)? }.finish(&[]));
        }
        Ok(Select::from(all.enclosed("FROM ", &format!(" AS {}", self.alias()))))
    }

    /// The name of a shared subplan, which is defined at its first use.
    fn shared(&mut self, id: SharedId, input: &Plan) -> Result<String> {
        if !self.shared.contains_key(&id) {
            let definition = self.select(input)?.finish(input.columns());
            let name = format!("planforge_shared_{}", self.definitions.len() + 1);
            self.definitions.push((name.clone(), definition));
            self.shared.insert(id, name);
        }
        Ok(self.shared[&id].clone())
    }
}

/// The hint that makes Spark build the right side as the plan does.
fn join_hint(join: &Plan) -> Option<&'static str> {
    let build_side = &join.inputs()[1];
    let is_broadcast = matches!(build_side.operator(), Operator::Exchange(Distribution::Broadcast));
    let is_over = |most: f64| build_side.estimated_rows().is_none_or(|rows| rows > most);
    match join.operator() {
        Operator::HashJoin(_) if is_broadcast => Some("BROADCAST"),
        Operator::HashJoin(_) if is_over(MOST_HASHED_ROWS) => Some("MERGE"),
        Operator::HashJoin(_) => Some("SHUFFLE_HASH"),
        _ => (is_broadcast && !is_over(MOST_LOOPED_ROWS)).then_some("BROADCAST"),
    }
}

/// What picks a scan's partitions, unless it reads all.
fn partition_condition(Scan { table, partitions, .. }: &Scan, field: impl Fn(usize) -> String) -> Option<String> {
    if partitions.len() == table.partitions().len() {
        return None;
    }
    let first = table.fields().len() - table.partition_field_count();
    let picked = partitions.iter().map(|partition| {
        let values = (first..).zip(&table.partitions()[*partition].values);
        let terms = values
            .map(|(place, value)| format!("{} <=> {}", field(place), literal(value, &table.fields()[place].data_type)));
        Vec::from_iter(terms).join(" AND ")
    });
    let picked = Vec::from_iter(picked);
    Some(if picked.is_empty() { "false".to_owned() } else { format!("({})", picked.join(" OR ")) })
}

fn order_by(keys: &[SortKey], qualifier: &str) -> String {
    let key = |key: &SortKey| {
        let (direction, nulls) =
            (if key.descending { "DESC" } else { "ASC" }, if key.nulls_first { "FIRST" } else { "LAST" });
        format!("{qualifier}{} {direction} NULLS {nulls}", column(&key.column))
    };
    format!("ORDER BY {}", Vec::from_iter(keys.iter().map(key)).join(", "))
}
