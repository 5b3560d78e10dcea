//! Checks one query in each way, against the reference interpreter on its plan as it was written.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use planforge_ir::print::{Names, Tree};
use planforge_ir::{Error, Plan, Result, panic_message};
use planforge_optimizer::RuleSet;
use planforge_verify::generate::{Generated, Purpose};
use planforge_verify::{Row, Stop, first_out_of_order};

use crate::judgement::{Fault, check_lost_error, check_new_error, check_rows};
use crate::report::Report;
use crate::spark::Spark;
use crate::way::{ENGINES, Way};
use crate::world::{Bound, World};

#[derive(Clone)]
pub enum Check {
    Whole(Way),
    /// The rows on which a condition is true, false and NULL must make up the whole.
    InParts(Way),
    Spark,
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Check::Whole(way) => way.fmt(f),
            Check::InParts(way) => write!(f, "{way}, in three parts"),
            Check::Spark => f.write_str("against Spark"),
        }
    }
}

/// What lasts from one query to the next.
pub struct Examiner {
    pub rules: RuleSet,
    pub spark: Option<Spark>,
}

impl Examiner {
    /// The first check that fails. Only a failure of the hunt itself is an error.
    pub fn examine(
        &mut self,
        world: &World,
        generated: &Generated,
        checks: &[Check],
        report: &mut Report,
    ) -> anyhow::Result<Option<(Check, Fault)>> {
        let bound = guarded(|| world.bind(&generated.sql, generated));
        let reference = match &bound {
            Ok(bound) => guarded(|| Ok(world.interpret(&bound.query))).unwrap_or_else(|error| Err(error.into())),
            Err(error) => Err(error.clone().into()),
        };
        report.count_query(generated, bound.as_ref().map(|bound| &bound.query.plan), &reference);
        if let Err(Stop::Failed(error, _)) = &reference
            && (error.class() == "INTERNAL_ERROR" || (bound.is_err() && is_generators_fault(error, generated)))
        {
            return Ok(Some((checks[0].clone(), Fault::new("the query as written fails", error))));
        }
        let mut examination = Examination { world, generated, rules: &self.rules, expected: reference, report };
        for check in checks {
            let verdict = match (check, &bound, &mut self.spark) {
                (Check::Whole(way), Ok(bound), _) => examination.check(way, bound, true),
                (Check::InParts(way), Ok(_), _) => examination.check_in_parts(way),
                (Check::Spark, _, Some(spark)) => {
                    let native = Way::usual(&ENGINES[0]);
                    let run =
                        |bound: &Bound| native.run(&native.plan(&bound.query, &self.rules, generated.mode)?.query);
                    let ours = bound.as_ref().map(|bound| (bound, guarded(|| run(bound))));
                    spark.check(world, generated, ours, examination.report)?
                }
                _ => Ok(()),
            };
            if let Err(fault) = verdict {
                return Ok(Some((check.clone(), fault)));
            }
        }
        Ok(None)
    }
}

/// The binder may refuse what was meant to be valid, if it says by name what it lacks, or if a join's condition is
/// random. Anything else is a fault of the binder or of the generator.
fn is_generators_fault(error: &Error, generated: &Generated) -> bool {
    generated.purpose == Purpose::Guarded
        && !["NOT_IMPLEMENTED", "INVALID_NON_DETERMINISTIC_EXPRESSIONS"].contains(&error.class())
}

struct Examination<'a> {
    world: &'a World,
    generated: &'a Generated,
    rules: &'a RuleSet,
    /// Where the reference has no rows, the first run that has some takes its place.
    expected: std::result::Result<Vec<Row>, Stop>,
    report: &'a mut Report,
}

impl Examination<'_> {
    fn check_in_parts(&mut self, way: &Way) -> std::result::Result<(), Fault> {
        let parts = guarded(|| self.world.bind(&self.generated.in_parts, self.generated));
        match (&self.expected, parts) {
            (_, Err(error)) if error.class() == "INTERNAL_ERROR" => Err(Fault::new("binding fails", error)),
            (Ok(_), Ok(parts)) => self.check(way, &parts, false),
            _ => Ok(()),
        }
    }

    fn check(&mut self, way: &Way, bound: &Bound, is_whole: bool) -> std::result::Result<(), Fault> {
        let optimized = match guarded(|| way.plan(&bound.query, self.rules, self.generated.mode)) {
            Err(error) if error.class() == "NOT_IMPLEMENTED" => return Ok(()),
            planned => planned.map_err(|error| Fault::new("planning fails", error))?,
        };
        self.report.count_run(way.engine.name, &optimized);
        if let Some(warning) = optimized.warnings.first().filter(|_| way.is_unhindered()) {
            return Err(Fault::new("a rule misbehaves", warning));
        }
        let physical = &optimized.query;
        let verdict = match (guarded(|| way.run(physical)), &self.expected) {
            (Err(error), _) if error.class() == "INTERNAL_ERROR" => Err(Fault::new("it breaks", error)),
            (Err(error), _) => check_new_error(self.world, self.generated, &bound.query, physical, &error, self.report),
            (Ok(actual), _) if first_out_of_order(&actual, &bound.order).is_some() => {
                Err(Fault::new("rows are out of order", format_args!("{actual:?}")))
            }
            (Ok(actual), Ok(expected)) => check_rows(expected, &actual, self.generated, &bound.query),
            (Ok(actual), Err(stop)) if is_whole => {
                let verdict = check_lost_error(self.world, physical, stop);
                self.expected = Ok(actual);
                verdict
            }
            (Ok(_), Err(_)) => Ok(()),
        };
        verdict.map_err(|fault| Fault { detail: format!("{}\n{}", fault.detail, drawn(&physical.plan)), ..fault })
    }
}

fn drawn(plan: &Plan) -> String {
    Tree::new(plan, &Names::of([plan])).to_string()
}

fn guarded<T>(step: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(step))
        .unwrap_or_else(|payload| Err(Error::internal(format!("A panic: {}", panic_message(payload.as_ref())))))
}
