//! `planforge rules check` and `planforge rules list`.

use crate::folder::{Call, Folder};

fn check(text: &str) -> (Option<i32>, String) {
    let folder = Folder::new();
    folder.write("ours.rules", text);
    let Call(output) = folder.call(&["rules", "check", "ours.rules"]);
    (output.status.code(), String::from_utf8(output.stdout).unwrap())
}

fn count(report: &str, start: &str) -> usize {
    report.lines().filter(|line| line.starts_with(start)).count()
}

#[test]
fn every_built_in_rule_is_listed_and_passes() {
    let folder = Folder::new();
    let (list, report) = (folder.call(&["rules", "list"]).succeeds(), folder.call(&["rules", "check"]).succeeds());
    let rules: usize = planforge_rules::FILES.iter().map(|(_, text)| count(text, "(rule ")).sum();
    assert_eq!((list.lines().count(), count(&report, "passed ")), (rules, rules), "{report}");
    let line = list.lines().find(|line| line.starts_with("prune-partitions ")).unwrap();
    assert_eq!(
        line.split_whitespace().take(5).collect::<Vec<_>>()[1..],
        ["normalize", "partition-pruning.rules", "A", "partition's"]
    );
}

#[test]
fn sound_rules_pass() {
    let (code, report) = check(include_str!("../rules/sound.rules"));
    assert_eq!((code, count(&report, "passed ")), (Some(0), 2), "{report}");
}

#[test]
fn unsound_rules_get_a_few_rows_that_show_it() {
    let (code, report) = check(include_str!("../rules/unsound.rules"));
    assert_eq!((code, count(&report, "counterexample")), (Some(1), 2), "{report}");
    for proof in report.split("counterexample").skip(1) {
        assert!((1..=5).contains(&count(proof.split("before").next().unwrap(), "    (")), "{proof}");
    }
}

#[test]
fn a_random_string_does_not_hide_a_wrong_rule() {
    let (code, report) = check(
        r#"(table visits "id INT")
        (rule equal-to-itself "Wrong for NULL." (phase scalar) (match (= ?x ?x)) (then true)
          (fires "select id, uuid() as u from visits where id = id"))"#,
    );
    assert_eq!((code, count(&report, "counterexample")), (Some(1), 1), "{report}");
}

#[test]
fn twenty_plausible_wrong_rules_are_caught() {
    let (code, report) = check(include_str!("../rules/plausible.rules"));
    assert_eq!((code, count(&report, "counterexample")), (Some(1), 20), "{report}");
}

#[test]
fn a_rule_that_never_fires_is_unchecked_and_a_false_example_is_wrong() {
    let rule = "(table t \"x INT\") (rule r (phase scalar) (match (abs (abs ?x))) (then (abs ?x))";
    for (examples, verdict) in [
        ("", "unchecked  r: it has no `fires` example"),
        ("(fires \"select abs(x) from t\")", "unchecked  r: it does not fire on the example at line 1"),
        (
            "(fires \"select abs(abs(x)) from t\") (skips \"select abs(abs(x + 1)) from t\")",
            "wrong      r\nit fires on",
        ),
    ] {
        let (code, report) = check(&format!("{rule} {examples})"));
        assert!(code == Some(1) && report.starts_with(verdict), "{report}");
    }
}

#[test]
fn rules_that_are_right_on_their_examples_alone_are_caught() {
    let text = include_str!("../rules/narrow.rules");
    let (code, report) = check(text);
    assert_eq!((code, count(&report, "counterexample")), (Some(1), count(text, "(rule ")), "{report}");
}

#[test]
fn a_condition_may_fail_below_a_join_but_not_ahead_of_its_guard() {
    let rule = |result: &str| {
        check(&format!(
            "(table a \"k INT, x INT\") (table b \"j INT\")
             (rule r (phase normalize) (match (filter ?p (join left ?on ?l ?r))) (split ?p (?down ?rest) (movable-to ?l))
               (then (filter ?rest (join left ?on {result} ?r)))
               (fires \"select * from a left join b on k = j where j is null and 6 % k = 0\"))"
        ))
    };
    assert_eq!(rule("(filter ?down ?l)").0, Some(0));
    let (code, report) = rule("(filter ?down (filter (map ?down (= ?a ?b) (= ?a ?b)) ?l))");
    assert!(code == Some(1) && report.contains("fails with [REMAINDER_BY_ZERO]"), "{report}");
}

#[test]
fn the_log_example_rests_on_its_declaration_and_opens_only_the_matching_days() {
    let rules = include_str!("../../../../examples/log.rules");
    assert_eq!(check(rules).0, Some(0));
    let unconditional = Vec::from_iter(rules.lines().filter(|line| !line.contains("holds-in"))).join("\n");
    assert_eq!(count(&check(&unconditional).1, "counterexample"), 1);
    let rule = rules.split_once("(rule").unwrap().1;
    assert!(rule.lines().count() < 10);

    let folder = Folder::new();
    folder.write("log.rules", rules);
    let create = "CREATE TABLE log USING parquet PARTITIONED BY (day) LOCATION 'log' AS SELECT ts, to_date(ts) AS day
        FROM (SELECT CAST(1704067200 + id * 21600 AS TIMESTAMP) AS ts FROM range(16))";
    folder.call(&["run", "-e", create]).succeeds();
    for file in folder.list("log/day=2024-01-04") {
        folder.write(&format!("log/day=2024-01-04/{file}"), "garbage");
    }
    for backend in planforge::available_backends() {
        let run = |name: &str| {
            let sql = format!("SELECT count(*) AS n FROM {name} WHERE ts >= '2024-01-02 12:00' AND ts < '2024-01-04'");
            let table = format!("{name}=log");
            folder.call(&[
                "run",
                "--backend",
                backend,
                "--table",
                &table,
                "--rules",
                "log.rules",
                "--format",
                "csv",
                "-e",
                &sql,
            ])
        };
        assert_eq!(run("log").succeeds(), "n\n6\n");
        run("other").fails(1, &["day=2024-01-04"]);
    }
}
