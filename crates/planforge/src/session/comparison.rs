//! Runs a query on every backend and unoptimized, and finds the rule behind a disagreement.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use planforge_backend::{Backend, Resources, WORK_LIMIT_EXCEEDED};
use planforge_ir::print::literal;
use planforge_ir::{Error, Limit, Operator, Output, Plan, Query, Result, SortKey};
use planforge_optimizer::RuleSet;
use planforge_verify::{Latitude, Mismatch, Row, Verdict, first_out_of_order, rows_of};

use super::inspection::relation;
use crate::comparison::{Agreement, Comparison, Disagreement, Run};
use crate::rules;
use crate::{Notices, Session, Statement, available_backends, backends};

const UNOPTIMIZED: &str = "unoptimized";
const BUILT_IN: &str = "built-in rules";
/// The values that a plan without its rules may handle: so many, and so many for each that its tables hold.
const WORK: (f64, f64) = (2e8, 10.0);
const ROWS_SHOWN: usize = 5;

impl Session {
    /// Runs a query on every backend of the build, on any remote, and unoptimized, and compares the answers.
    pub fn compare(&self, query: &Statement) -> Result<Comparison> {
        let comparison = relation(query).and_then(|relation| {
            let on = |backend| {
                let mut session = self.fork();
                session.set_backend(backend).map(|()| session)
            };
            let (local, remote) =
                (on(backends::DEFAULT)?, self.spark.remote().map(|_| on(backends::SPARK)).transpose()?);
            let (logical, reads, mut warnings) = local.bind_to_run(relation, None)?;
            let mut trial = Trial::new(&local, logical)?;
            if let Some(remote) = &remote {
                trial.remote = Some((remote.backend.clone(), with_sort_keys(remote.bind_to_run(relation, None)?.0).0));
            }
            let mut comparison = trial.compare()?;
            warnings.append(&mut comparison.warnings);
            // Each run has counted the same malformed rows again.
            Notices(reads.opened.iter().map(|(_, table)| table.clone()).collect()).take();
            Ok(Comparison { warnings, ..comparison })
        });
        comparison.map_err(|error| query.origin.locate(error))
    }
}

struct Answer {
    name: &'static str,
    time: Duration,
    batches: Result<Vec<RecordBatch>>,
    rules_fired: Vec<String>,
    warnings: Vec<String>,
}

impl Answer {
    fn is_over_budget(&self) -> bool {
        self.batches.as_ref().is_err_and(|error| error.class() == WORK_LIMIT_EXCEEDED)
    }

    fn into_run(self, agreement: Agreement) -> Run {
        let rows = self.batches.map(|batches| batches.iter().map(RecordBatch::num_rows).sum());
        Run { name: self.name, time: self.time, rows, agreement }
    }
}

/// The verdict on a run, with the evidence against one that differs.
type Judgement = std::result::Result<Agreement, Vec<String>>;

struct Trial<'a> {
    session: &'a Session,
    /// With its sort keys as further outputs.
    query: Query,
    /// The spark backend, and the same query over its tables.
    remote: Option<(Arc<dyn Backend>, Query)>,
    /// How many outputs the user asked for.
    shown: usize,
    order: Vec<(SortKey, usize)>,
    built_in: RuleSet,
    budget: u64,
    latitude: OnceCell<Latitude>,
}

impl Trial<'_> {
    fn new(session: &Session, query: Query) -> Result<Trial<'_>> {
        let (shown, (query, order)) = (query.outputs.len(), with_sort_keys(query));
        let budget = (WORK.0 + WORK.1 * stored_values(&planforge_optimizer::estimate(&query.plan)?)) as u64;
        let built_in = rules::built_in()?.clone();
        Ok(Trial { session, query, remote: None, shown, order, built_in, budget, latitude: OnceCell::new() })
    }

    fn compare(&self) -> Result<Comparison> {
        let rules = self.session.rules.set()?;
        let mut answers = Vec::from_iter(
            available_backends()
                .chain(self.remote.as_ref().map(|_| backends::SPARK))
                .map(|name| self.run(&self.query, name, Some(rules), false)),
        );
        let backends = answers.len();
        answers.push(Answer { name: UNOPTIMIZED, ..self.run(&self.query, backends::DEFAULT, None, true) });
        // The backends would all agree on what a wrong rule of the user's makes of the query.
        if answers[backends].batches.is_err()
            && answers.iter().flat_map(|own| &own.rules_fired).any(|rule| self.is_users(rule))
        {
            answers.push(Answer {
                name: BUILT_IN,
                ..self.run(&self.query, backends::DEFAULT, Some(&self.built_in), true)
            });
        }
        let has_rows = |place: &usize| answers[*place].batches.is_ok();
        let baseline = &answers[(backends..answers.len()).chain(0..backends).find(has_rows).unwrap_or(0)];

        let (mut agreements, mut disagreement) = (Vec::new(), None);
        for (place, answer) in answers.iter().enumerate() {
            agreements.push(match &answer.batches {
                _ if answer.is_over_budget() => Agreement::Skipped("it passed its budget of work".to_owned()),
                Err(error) if place >= backends && baseline.batches.is_ok() => {
                    Agreement::Skipped(format!("it fails with [{}], which a rewrite may avoid", error.class()))
                }
                _ if std::ptr::eq(answer, baseline) => Agreement::Agrees,
                _ => match self.judge(answer, baseline)? {
                    Ok(agreement) => agreement,
                    Err(evidence) if disagreement.is_none() => {
                        let culprits = self.culprits(answer, baseline)?;
                        disagreement = Some(Disagreement { run: answer.name, evidence, culprits });
                        Agreement::Differs
                    }
                    Err(_) => Agreement::Differs,
                },
            });
        }
        let (baseline, warnings) = (baseline.name, answers[0].warnings.clone());
        let runs = answers.into_iter().zip(agreements).map(|(answer, agreement)| answer.into_run(agreement)).collect();
        Ok(Comparison { runs, baseline, disagreement, warnings })
    }

    fn is_users(&self, rule: &str) -> bool {
        self.built_in.named(rule).is_err()
    }

    /// Without rules it is not optimized. Only the native backend counts its work, so estimates guard the others.
    fn run(&self, query: &Query, name: &'static str, rules: Option<&RuleSet>, is_bounded: bool) -> Answer {
        let (start, mut rules_fired, mut warnings) = (Instant::now(), Vec::new(), Vec::new());
        let (backend, query) = match self.remote.as_ref().filter(|_| name == backends::SPARK) {
            Some((backend, query)) => (Ok(backend.clone()), query),
            None => (backends::named(name), query),
        };
        let batches = backend.and_then(|backend| {
            let settings = self.session.planning_for(&*backend);
            let physical = match rules {
                None => planforge_optimizer::lower(query, &settings)?,
                Some(rules) => {
                    let optimized = planforge_optimizer::optimize(query, rules, &settings)?;
                    (rules_fired, warnings) = (optimized.rules_fired, optimized.warnings);
                    optimized.query
                }
            };
            if is_bounded && planforge_optimizer::estimate(&physical.plan)?.nodes().any(|node| self.is_hopeless(node)) {
                return Err(Error::new(WORK_LIMIT_EXCEEDED, "The plan would handle too many values."));
            }
            let resources =
                Resources { work_limit: is_bounded.then_some(self.budget), ..self.session.resources.clone() };
            backend.execute(&physical, &resources)?.collect()
        });
        Answer { name, time: start.elapsed(), batches, rules_fired, warnings }
    }

    /// The size of a product is known well enough to not begin it.
    fn is_hopeless(&self, node: &Plan) -> bool {
        matches!(node.operator(), Operator::NestedLoopJoin(join) if join.conditions.is_empty())
            && values(node) > self.budget as f64
    }

    fn ask(&self, query: &Query) -> Option<Vec<Row>> {
        rows_of(&self.run(query, backends::DEFAULT, Some(&self.built_in), true).batches.ok()?).ok()
    }

    fn judge(&self, answer: &Answer, baseline: &Answer) -> Result<Judgement> {
        let (expected, actual) = match (&baseline.batches, &answer.batches) {
            (Ok(expected), Ok(actual)) => (rows_of(expected)?, rows_of(actual)?),
            // Of several faults in the data, any may be met first.
            (Err(_), Err(error)) if error.class() != "INTERNAL_ERROR" => return Ok(Ok(Agreement::Agrees)),
            (_, Err(error)) | (Err(error), _) => return Ok(Err(vec![format!("it fails: {error}")])),
        };
        if let Some(place) = first_out_of_order(&actual, &self.order) {
            let rows =
                self.listed(&format!("rows {place} and {} are out of order", place + 1), &actual[place - 1..=place]);
            return Ok(Err(rows));
        }
        if Mismatch::between(&expected, &actual, &Latitude::least(&self.query).columns).is_empty() {
            return Ok(Ok(Agreement::Agrees));
        }
        let latitude = self.latitude.get_or_init(|| Latitude::of(&self.query, &|query| self.ask(query)));
        let mut mismatch = Mismatch::between(&expected, &actual, &latitude.columns);
        if mismatch.is_empty() {
            mismatch.extra = self.strangers(&actual);
        }
        if mismatch.is_empty() || latitude.rows_are_open {
            return Ok(Ok(Agreement::AgreesApartFrom(latitude.causes.join(" and "))));
        }
        let sides = [(baseline.name, &mismatch.missing), (answer.name, &mismatch.extra)];
        let sides = sides.iter().filter(|(_, rows)| !rows.is_empty());
        Ok(Err(sides
            .flat_map(|(name, rows)| self.listed(&format!("{} only in {name}", counted(rows.len())), rows))
            .collect()))
    }

    /// A LIMIT at the root may choose among ties, but only from the rows of its input. These are none of those.
    fn strangers(&self, chosen: &[Row]) -> Vec<Row> {
        let Operator::Limit(_) = self.query.plan.operator() else { return Vec::new() };
        let whole = Query { plan: self.query.plan.inputs()[0].clone(), ..self.query.clone() };
        let latitude = Latitude::of(&whole, &|query| self.ask(query));
        let is_small = planforge_optimizer::estimate(&whole.plan).is_ok_and(|plan| values(&plan) < WORK.0 / 20.0);
        let all = (is_small && !latitude.rows_are_open).then(|| self.ask(&whole)).flatten();
        all.map(|all| Mismatch::between(&all, chosen, &latitude.columns).extra).unwrap_or_default()
    }

    fn listed(&self, title: &str, rows: &[Row]) -> Vec<String> {
        let outputs = &self.query.outputs[..self.shown];
        let line = |row: &Row| {
            let cells = outputs.iter().zip(row).map(|(output, value)| literal(value, &output.column.data_type));
            format!("  ({})", Vec::from_iter(cells).join(", "))
        };
        let names = Vec::from_iter(outputs.iter().map(|output| output.name.escape_debug().to_string())).join(", ");
        let more = (rows.len() > ROWS_SHOWN).then(|| "  …".to_owned());
        [format!("{title} ({names})")].into_iter().chain(rows.iter().take(ROWS_SHOWN).map(line)).chain(more).collect()
    }

    /// Switches off one rule after another, the most suspect first, until the run agrees, and then each back on that
    /// it can bear.
    fn culprits(&self, wrong: &Answer, baseline: &Answer) -> Result<Vec<String>> {
        let without = |off: &[String]| {
            let mut rules = self.session.rules.set()?.clone();
            off.iter().try_for_each(|rule| rules.disable_exactly(rule))?;
            let answer = self.run(&self.query, wrong.name, Some(&rules), true);
            Result::<_>::Ok((!answer.is_over_budget() && self.judge(&answer, baseline)?.is_ok(), answer))
        };
        let (mut off, mut needed, mut suspects) = (Vec::new(), Vec::new(), self.by_suspicion(&wrong.rules_fired));
        while let Some(suspect) = suspects.pop() {
            off.push(suspect);
            let (agrees, answer) = without(&off)?;
            if agrees {
                for place in (0..off.len() - 1).rev() {
                    let fewer = [&off[..place], &off[place + 1..]].concat();
                    off = if without(&fewer)?.0 { fewer } else { off };
                }
                return Ok(off);
            }
            if answer.is_over_budget() {
                needed.extend(off.pop());
            } else {
                suspects = self.by_suspicion(&answer.rules_fired);
                suspects.retain(|rule| !needed.contains(rule) && !off.contains(rule));
            }
        }
        Ok(Vec::new())
    }

    /// A sound rule can prepare the way for a wrong one. So the user's come last, and of those any that fail their check.
    fn by_suspicion(&self, fired: &[String]) -> Vec<String> {
        let has_rivals = fired.iter().filter(|rule| self.is_users(rule)).count() > 1;
        let is_wrong = |rule: &str| has_rivals && matches!(self.session.check_rule(rule), Ok(Verdict::Wrong(_)));
        let mut rules = fired.to_vec();
        rules.sort_by_cached_key(|rule| (self.is_users(rule), self.is_users(rule) && is_wrong(rule)));
        rules
    }
}

/// The query with its sort keys as further outputs, and the place of each.
fn with_sort_keys(mut query: Query) -> (Query, Vec<(SortKey, usize)>) {
    let mut order = Vec::new();
    if let Operator::Sort(keys) | Operator::Limit(Limit { order: keys, .. }) = query.plan.operator() {
        order.extend(keys.iter().cloned().zip(query.outputs.len()..));
        query.outputs.extend(keys.iter().map(|key| Output { name: String::new(), column: key.column.clone() }));
    }
    (query, order)
}

fn values(plan: &Plan) -> f64 {
    plan.estimated_rows().unwrap_or(0.0) * plan.columns().len().max(1) as f64
}

/// Of all scans, those of subqueries too.
fn stored_values(plan: &Plan) -> f64 {
    let own = |node: &Plan| if let Operator::Scan(_) = node.operator() { values(node) } else { 0.0 };
    plan.nodes().map(|node| own(node) + node.subqueries().map(stored_values).sum::<f64>()).sum()
}

fn counted(rows: usize) -> String {
    if rows == 1 { "1 row".to_owned() } else { format!("{rows} rows") }
}
