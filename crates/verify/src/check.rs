//! Checks one rule: its examples, and then each firing on them and on queries near them.

use std::sync::Arc;

use planforge_binder::{Catalog, CatalogEntry};
use planforge_functions::{Safety, safety};
use planforge_ir::{Error, EvalMode, Expr, Plan, Profile, Query, Result, TableRef};
use planforge_optimizer::{Rewrite, RuleSet, Settings, rewrites};
use planforge_rule_language::{Rule, RuleFile};
use planforge_sql::StatementKind;
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::counterexample::{describe, differs};
use crate::database::Database;
use crate::table::ExampleTable;
use crate::values::literals;
use crate::variations::vary;

/// For each example, and for the whole rule.
const VARIATIONS: usize = 24;
const TRIALS: usize = 600;

/// What the check of a rule found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// No trial showed a difference.
    Passed {
        /// The distinct firings whose two sides were compared.
        firings: usize,
        /// The databases on which one was.
        trials: usize,
    },
    /// It changes an answer, or an example says what is not so. The text shows how.
    Wrong(String),
    /// Nothing could be compared, for this reason.
    Unchecked(String),
}

/// Checks a rule of a file that is loaded in `rules`. The same rule always gets the same trials.
pub fn check_rule(rules: &RuleSet, file: &RuleFile, rule: &Rule) -> Result<Verdict> {
    let random = &mut StdRng::seed_from_u64(0);
    let settings = Settings { profile: Profile::default(), mode: EvalMode::Ansi, broadcast_threshold: None };
    let (mut firings, mut fault): (Vec<Rewrite>, _) = (Vec::new(), None);
    for (place, example) in rule.fires.iter().chain(&rule.skips).enumerate() {
        let locate = |error: Error| error.moved_to(example.span).in_file(&file.name, &file.text);
        let query = bind(&example.sql, file, &[]).map_err(locate)?;
        let query = bind(&example.sql, file, &literals(&query.plan)).map_err(locate)?;
        let mut found = rewrites(&query, rules, &settings, &rule.name).map_err(locate)?;
        if found.is_empty() == (place < rule.fires.len()) {
            let verb = if found.is_empty() { "does not fire" } else { "fires" };
            fault.get_or_insert(format!(
                "it {verb} on the example at line {}: {}\n",
                file.line(example.span),
                example.sql
            ));
        }
        for _ in 0..VARIATIONS {
            let varied = Query { plan: vary(&query.plan, random), ..query.clone() };
            found.extend(rewrites(&varied, rules, &settings, &rule.name).unwrap_or_default());
        }
        for rewrite in found {
            if !firings.contains(&rewrite) && !is_volatile(&rewrite.before) && !is_volatile(&rewrite.after) {
                firings.push(rewrite);
            }
        }
    }
    let mut trials = 0;
    for rewrite in firings.iter().cycle().take(TRIALS) {
        let database = Database::generate([&rewrite.before, &rewrite.after], random);
        match differs(rewrite, &database) {
            Some(true) => return Ok(Verdict::Wrong(describe(rewrite, database))),
            Some(false) => trials += 1,
            None => {}
        }
    }
    Ok(match fault {
        _ if rule.fires.is_empty() => Verdict::Unchecked("it has no `fires` example".to_owned()),
        Some(fault) if firings.is_empty() => Verdict::Unchecked(fault.trim_end().to_owned()),
        Some(fault) => Verdict::Wrong(fault),
        None if trials == 0 => Verdict::Unchecked("its examples always fail, or have no one answer".to_owned()),
        None => Verdict::Passed { firings: firings.len().min(TRIALS), trials },
    })
}

/// The example's last statement, over the file's tables. Settings before it steer only which alternative wins.
fn bind(sql: &str, file: &RuleFile, literals: &[Expr]) -> Result<Query> {
    let mut catalog = Catalog::default();
    for declaration in &file.tables {
        let table = TableRef::new(Arc::new(ExampleTable::new(declaration, literals)));
        catalog.insert(&declaration.name, CatalogEntry::Table(table));
    }
    let statements = planforge_sql::parse(sql)?;
    if sql.to_lowercase().contains("spark.sql.ansi.enabled") {
        return Err(Error::not_implemented("An example that sets the ANSI mode"));
    }
    match statements.last().map(|statement| &statement.kind) {
        Some(StatementKind::Query(relation)) => planforge_binder::bind(relation, &catalog, EvalMode::Ansi),
        _ => Err(Error::new("RULE_SYNTAX_ERROR", "An example must end with a query.")),
    }
}

fn is_volatile(plan: &Plan) -> bool {
    plan.nodes().flat_map(|node| node.operator().expressions()).any(|expr| safety(expr) == Safety::Volatile)
}
