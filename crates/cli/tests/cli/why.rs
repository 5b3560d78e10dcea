//! `planforge rules why`.

use crate::folder::Folder;

const JOIN: &str = "SELECT name, amount FROM sales JOIN shops USING (shop) WHERE amount > 15";

/// Checks that the answer has these parts, in this order.
#[track_caller]
fn says(rules: &str, arguments: &[&str], sql: &str, parts: &[&str]) -> String {
    let folder = Folder::with_tables();
    folder.write("ours.rules", rules);
    let call = [&["rules", "why", "--data", "data", "--rules", "ours.rules", "-e", sql], arguments].concat();
    let answer = folder.call(&call).succeeds();
    parts
        .iter()
        .fold(answer.as_str(), |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("`{part}`:\n{answer}")).1);
    answer
}

#[test]
fn where_a_rule_fired() {
    let parts = [
        "`prune-partitions` fired 1 time.",
        "- Filter year = 2024",
        "partitions 3/3",
        "+ Scan sales",
        "partitions 1/3",
    ];
    says("", &["prune-partitions"], "SELECT amount FROM sales WHERE year = 2024", &parts);
    says("", &["double-negation"], "SELECT NOT NOT name LIKE 'n%' FROM shops", &["fired 1 time.", "+ name LIKE 'n%'"]);
}

#[test]
fn the_condition_that_failed_and_its_values() {
    let parts = [
        "did not fire",
        "Join inner on",
        "broadcast-join.rules:14",
        "is false, in `worth`",
        "(bytes ?r)",
        "$broadcast-limit  -1",
    ];
    says("", &["broadcast-right", "--set", "spark.sql.autoBroadcastJoinThreshold=-1"], JOIN, &parts);
    let distinct = "SELECT count(DISTINCT shop), count(DISTINCT shop + 1) FROM sales";
    says(
        "",
        &["two-phase-aggregation"],
        distinct,
        &["`splittable` is false, in `when`", "the item  count(DISTINCT shop)"],
    );
    let chooses_nothing = ["`split` chooses nothing", "amount > 15  does not pass `(reads-only ?keys)`"];
    says("", &["prune-partitions"], JOIN, &chooses_nothing);
    let no_value =
        ["`(exactly ?constant (type-of ?x))` has no value, in `then`", "?constant     2.5", "(type-of ?x)  INT"];
    says("", &["unwrap-cast"], "SELECT amount > 2.5 FROM sales", &no_value);
}

#[test]
fn the_part_of_the_pattern_that_did_not_match() {
    says(
        "",
        &["left-join-to-inner"],
        JOIN,
        &["did not fire", "Filter amount > 15", "wants `left` where the plan has: inner"],
    );
    says("", &["limit-zero"], JOIN, &["Nothing in the plan is like its pattern, (limit 0 _ _ ?input)."]);
}

#[test]
fn a_rule_that_lost_has_both_costs() {
    let answer =
        says("", &["partitioned-join"], JOIN, &["fired 2 times, and lost.", "Lost:", "+ HashJoin", "Exchange hash"]);
    let line = answer.lines().find(|line| line.starts_with("Lost:")).unwrap();
    let costs: Vec<f64> = line.split(' ').filter_map(|word| word.parse().ok()).collect();
    assert!(matches!(costs[..], [own, best] if own > best && best > 0.0), "{line}");
}

#[test]
fn a_rule_that_another_hides_or_that_is_off() {
    let twin = "(rule twin (phase scalar) (match (not (not ?p))) (then ?p))";
    says(twin, &["twin"], "SELECT NOT NOT isnan(shop) FROM shops", &["did not fire. `double-negation` comes first"]);
    says(twin, &["twin"], "SELECT NOT NOT shop > 1 FROM shops", &["`negate-comparison` comes first", "+ shop > 1"]);
    let late = "(rule late (phase explore) (match (filter ?p (join inner ?on ?l ?r))) (then (join inner (append ?on ?p) ?l ?r)))";
    says(late, &["late"], "SELECT * FROM sales, shops WHERE amount > 15", &["`filter-into-join` comes first"]);
    says(twin, &["twin", "--disable-rule", "ours"], JOIN, &["switched off"]);
    Folder::new().call(&["rules", "why", "limit-zeor", "-e", "SELECT 1"]).fails(1, &["RULE_NOT_FOUND", "`limit-zero`"]);
}

#[test]
fn an_alternative_that_is_its_own_input_is_credited() {
    let rule = "(rule once (phase explore) (match (aggregate ?keys (list) ?input))
        (when (unique ?keys ?input)) (then ?input)) (table shops \"shop INT\" (key shop))";
    says(rule, &["once"], "SELECT DISTINCT shop FROM shops", &["`once` fired 1 time.", "Used:"]);
    says(rule, &["once"], "SELECT DISTINCT shop FROM sales", &["`(unique ?keys ?input)` is false"]);
}
