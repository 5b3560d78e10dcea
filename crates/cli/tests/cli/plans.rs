//! What `optimize` shows, and how rules, hints and settings change it.

use planforge::available_backends;
use serde_json::Value;

use crate::folder::Folder;
use crate::measures::operators;

const JOIN: &str = "SELECT name, sum(amount) AS total FROM sales JOIN shops USING (shop)
    WHERE year = 2024 AND amount > 5 GROUP BY name ORDER BY name";
const NO_BROADCAST: [&str; 2] = ["--set", "spark.sql.autoBroadcastJoinThreshold=-1"];

fn explain(folder: &Folder, sql: &str, more: &[&str]) -> Value {
    let call = folder.call(&[&["optimize", "--data", "data", "--format", "json", "-e", sql], more].concat());
    serde_json::from_str(&call.succeeds()).unwrap()
}

fn has(part: &Value, text: &str) -> bool {
    part.to_string().contains(text)
}

#[test]
fn json_has_both_trees_the_rules_and_the_times() {
    let plans = explain(&Folder::with_tables(), JOIN, &[]);
    assert_eq!(plans["before"]["operator"], "Sort");
    assert!(has(&plans["before"], "\"Join\"") && has(&plans["before"], "partitions 3/3"), "{plans}");
    assert!(has(&plans["after"], "\"HashJoin\"") && has(&plans["after"], "partitions 1/3"), "{plans}");
    assert!(plans["before"]["rows"].is_u64() && plans["after"]["rows"].is_u64(), "{plans}");
    assert!(has(&plans["rules_applied"], "\"prune-partitions\""), "{plans}");
    assert!(plans["planning_ms"].as_f64().unwrap() > 0.0 && plans["metadata_ms"].as_f64().unwrap() > 0.0);
    assert_eq!(plans.get("lowered"), None);
}

#[test]
fn text_explains_the_last_query_after_the_set_up_and_runs_none() {
    let script = "SELECT 1 / 0; CREATE TEMP VIEW big AS SELECT * FROM sales WHERE amount > 35; SELECT shop FROM big";
    let text = Folder::with_tables().call(&["optimize", "--data", "data", "--lowered", "-e", script]).succeeds();
    let mut rest = text.as_str();
    for part in ["Before\n", "Filter amount > 35", "After\n", "Scan sales", "Lowered\n", "Rules applied: ", " ms"] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("`{part}` is out of place in:\n{text}")).1;
    }
}

#[test]
fn the_same_input_gives_the_same_plan() {
    let folder = Folder::with_tables();
    for backend in available_backends() {
        let [first, second] = [(); 2].map(|()| explain(&folder, JOIN, &["--backend", backend, "--lowered"]));
        for part in ["before", "after", "rules_applied", "lowered"] {
            assert!(!first[part].is_null());
            assert_eq!(first[part], second[part]);
        }
    }
}

#[test]
fn a_disabled_rule_changes_the_plan_and_not_the_answer() {
    let folder = Folder::with_tables();
    let disable = ["--disable-rule", "partition-pruning"];
    let plans = explain(&folder, JOIN, &disable);
    assert!(has(&plans["after"], "partitions 3/3") && !has(&plans["rules_applied"], "\"prune-partitions\""), "{plans}");
    for backend in available_backends() {
        for more in [&[][..], &disable, &NO_BROADCAST, &["--no-optimize"], &["--threads", "1"], &["--threads", "5"]] {
            let arguments = ["run", "--data", "data", "--format", "csv", "--backend", backend, "-e", JOIN];
            assert_eq!(folder.call(&[&arguments, more].concat()).succeeds(), "name,total\nnorth,30\nsouth,40\n");
        }
    }
    folder.call(&["run", "-e", "SELECT 1", "--disable-rule", "prune-partition"]).fails(1, &["`prune-partitions`"]);
}

#[test]
fn the_threshold_and_hints_choose_the_broadcast() {
    let folder = Folder::with_tables();
    let broadcasts = |sql: &str, more: &[&str]| has(&explain(&folder, sql, more)["after"], "broadcast");
    assert!(broadcasts(JOIN, &["--set", "spark.sql.autoBroadcastJoinThreshold=10MB"]));
    assert!(!broadcasts(JOIN, &NO_BROADCAST));
    assert!(!broadcasts(&format!("SET spark.sql.autoBroadcastJoinThreshold=1b; {JOIN}"), &[]));
    assert!(broadcasts(&JOIN.replace("SELECT", "SELECT /*+ BROADCAST(shops) */"), &NO_BROADCAST));
}

#[test]
fn a_computed_key_is_a_key_whatever_comes_after_it() {
    let sql = "SELECT name FROM sales JOIN shops ON sales.shop + 1 = shops.shop AND amount > shops.shop";
    assert!(has(&explain(&Folder::with_tables(), sql, &[])["after"], "\"HashJoin\""));
}

#[test]
fn a_users_rules_are_loaded_at_run_time() {
    let folder = Folder::with_tables();
    let rule = "\u{feff}; Ours.\r\n(rule upper-twice\r\n  \"Once is enough.\"\r\n  (phase scalar)\r\n  \
        (match (upper (upper ?text)))\r\n  (then (upper ?text)))\r\n";
    folder.write("ours/strings.rules", rule);
    folder.write("ours/notes.txt", "not rules");
    let sql = "SELECT upper(upper(name)) AS loud FROM shops";
    assert!(has(&explain(&folder, sql, &[])["after"], "upper(upper(name))"));
    for path in ["ours", "ours/strings.rules"] {
        let plans = explain(&folder, sql, &["--rules", path]);
        assert!(has(&plans["rules_applied"], "upper-twice") && !has(&plans["after"], "upper(upper("), "{plans}");
    }
    let plans = explain(&folder, sql, &["--disable-rule", "upper-twice", "--rules", "ours"]);
    assert!(has(&plans["after"], "upper(upper(name))"), "{plans}");

    folder.write("ours/strings.rules", rule.replace("(then (upper ?text))", "(then (upper ?txet))"));
    folder.call(&["run", "-e", sql, "--rules", "ours"]).fails(1, &["ours/strings.rules:6:", "^^^^^", "?text"]);
}

#[test]
fn sibling_aggregates_read_their_table_once() {
    let sql = "SELECT (SELECT sum(amount) FROM sales) AS a, (SELECT count(*) FROM sales WHERE amount > 25) AS b,
        (SELECT max(amount) FROM sales) AS c, (SELECT min(amount) FROM sales) AS d";
    let folder = Folder::with_tables();
    let plan = explain(&folder, sql, &[]);
    assert_eq!(operators(&plan["after"]).iter().filter(|own| own["operator"] == "Scan").count(), 1);
    assert_eq!(folder.query("native", sql).succeeds(), "a,b,c,d\n210,4,60,10\n");
}

#[test]
fn a_left_join_that_gives_nothing_is_not_run() {
    let joins = |keys: &str| {
        let sql =
            format!("SELECT name FROM shops LEFT JOIN (SELECT shop, count(*) FROM sales GROUP BY {keys}) USING (shop)");
        has(&explain(&Folder::with_tables(), &sql, &[])["after"], "Join")
    };
    assert_eq!([joins("shop"), joins("shop, year")], [false, true]);
}

/// Each backend's costs put the size at which a join is partitioned elsewhere. Its limit on broadcasts plays no part.
#[cfg(feature = "datafusion")]
#[test]
fn costs_give_two_backends_two_plans() {
    let folder = Folder::with_tables();
    let differs = |rows: u32| {
        let sql = format!("SELECT count(*) FROM range(2000000) a JOIN range({rows}) b ON a.id = b.id");
        let plan = |backend| {
            explain(&folder, &sql, &["--backend", backend, "--set", "spark.sql.autoBroadcastJoinThreshold=1g"])
        };
        plan("native")["after"] != plan("datafusion")["after"]
    };
    assert!(!differs(10) && std::iter::successors(Some(50_000), |rows| Some(rows * 5 / 4)).take(16).any(differs));
}

#[test]
fn inference_ends_where_a_key_equals_a_function_of_itself() {
    let sql = "SELECT shop, shop AS again FROM shops WHERE shop = 1 INTERSECT SELECT shop, shop % 2 FROM sales";
    assert_eq!(Folder::with_tables().query("native", sql).succeeds(), "shop,again\n1,1\n");
}

fn count(plan: &Value, operator: &str) -> usize {
    operators(&plan["after"]).iter().filter(|own| own["operator"] == operator).count()
}

#[test]
fn a_repeated_join_is_computed_once_only_if_its_result_is_small() {
    let folder = Folder::with_tables();
    let big = "CREATE TABLE big USING parquet LOCATION 'data/big' AS SELECT id, id % 2 AS odd FROM range(50000)";
    folder.query("native", big).succeeds();
    let twice = |key| {
        format!(
            "WITH j AS (SELECT id FROM big JOIN shops ON {key} = shop) SELECT count(*) AS n FROM j a JOIN j b USING (id)"
        )
    };
    assert_eq!([twice("id"), twice("odd")].map(|sql| count(&explain(&folder, &sql, &[]), "Shared")), [2, 0]);
    for backend in available_backends() {
        assert_eq!(folder.query(backend, &twice("id")).succeeds(), "n\n3\n");
    }
}

#[test]
fn a_selective_join_goes_below_a_right_join_unless_the_written_order_is_asked_for() {
    let sql = "SELECT count(b.id) AS n FROM range(50000) b RIGHT JOIN range(100000) a ON a.id = b.id
        JOIN range(10) c ON a.id = c.id";
    let folder = Folder::with_tables();
    let last_join = |more: &[&str]| {
        let plan = explain(&folder, sql, more);
        operators(&plan["after"]).iter().find(|own| own["operator"] == "HashJoin").unwrap()["detail"].clone()
    };
    assert!(!has(&last_join(&[]), "inner") && has(&last_join(&["--set", "planforge.planAsWritten=true"]), "inner"));
    for (backend, setting) in available_backends().flat_map(|backend| [(backend, true), (backend, false)]) {
        assert_eq!(
            folder.query(backend, &format!("SET planforge.planAsWritten={setting}; {sql}")).succeeds(),
            "n\n10\n"
        );
    }
}

#[test]
fn an_engine_computes_a_common_subexpression_once_unless_it_is_guarded() {
    let folder = Folder::with_tables();
    let plain = "SELECT sum(amount * shop) AS a, sum(amount * shop + 1) AS b FROM sales";
    let guarded =
        "SELECT sum(if(shop > 1, 6 DIV (shop - 1), 0)) AS a, sum(if(shop = 3, 6 DIV (shop - 1), 0)) AS b FROM sales";
    for backend in available_backends() {
        assert_eq!(has(&explain(&folder, plain, &["--backend", backend])["after"], "AS common"), backend != "native");
        assert_eq!(folder.query(backend, plain).succeeds(), "a,b\n390,396\n");
        assert_eq!(folder.query(backend, guarded).succeeds(), "a,b\n15,3\n");
    }
}

#[test]
fn only_polars_hands_a_window_back() {
    let sql = "SELECT rank() OVER (PARTITION BY shop ORDER BY amount) FROM sales";
    for backend in available_backends() {
        let plan = explain(&Folder::with_tables(), sql, &["--backend", backend]);
        assert_eq!(has(&plan["handed_back"], "Window"), backend == "polars");
    }
}

#[test]
fn a_constant_on_the_left_of_a_constant_column_loses_no_row() {
    let sql = "SELECT 2 > d AS b FROM (SELECT 1 AS d FROM range(30) UNION ALL SELECT 3 FROM range(20))";
    for backend in available_backends() {
        let run = ["run", "--backend", backend, "--disable-rule", "constant-to-the-right", "--format", "csv", "-e"];
        let rows = Folder::new().call(&[&run[..], &[sql]].concat()).succeeds();
        assert_eq!([rows.matches("true").count(), rows.matches("false").count()], [30, 20], "{backend}");
    }
}
