//! Where the checker gives up or excuses a backend, it must do so only there.

use planforge_binder::Catalog;
use planforge_ir::{EvalMode, Profile, Query};
use planforge_optimizer::{RuleSet, Settings};
use planforge_sql::StatementKind;
use planforge_verify::{Stop, computes_unread_column, interpret};

fn bind(sql: &str) -> Query {
    let StatementKind::Query(relation) = planforge_sql::parse(sql).unwrap().remove(0).kind else { panic!("{sql}") };
    planforge_binder::bind(&relation, &Catalog::default(), EvalMode::Ansi).unwrap()
}

#[test]
fn only_a_column_that_nothing_reads_excuses_a_lost_error() {
    let mut rules = RuleSet::default();
    planforge_rules::FILES.iter().for_each(|(name, text)| rules.load(name, text).unwrap());
    let settings = Settings::new(Profile::default(), EvalMode::Ansi);
    for sql in [
        "SELECT 1 / id FROM range(9)",
        "SELECT id % 3, sum(1 / id) FROM range(100000) GROUP BY 1",
        "SELECT avg(1 / id), count(DISTINCT id % 5) FROM range(100000)",
        "SELECT id FROM (SELECT id, 1 / id AS q FROM range(9)) ORDER BY q",
        "SELECT sum(1 / id) OVER (ORDER BY -id) FROM range(9)",
    ] {
        let physical = planforge_optimizer::optimize(&bind(sql), &rules, &settings).unwrap().query;
        assert!(!computes_unread_column(&physical), "{sql}");
    }
    assert!(computes_unread_column(&bind("SELECT id FROM (SELECT id, 1 / id AS q FROM range(9))")));
}

#[test]
fn the_interpreter_gives_up_on_much_work_and_not_on_little() {
    let windows = |rows: usize| {
        let query = bind(&format!("SELECT sum(id) OVER (ORDER BY id) FROM range({rows})"));
        interpret(&query, &|_| Vec::new()).map(|rows| rows.len())
    };
    assert!(matches!(windows(160), Ok(160)));
    assert!(matches!(windows(1_000), Err(Stop::TooLarge)));
}
