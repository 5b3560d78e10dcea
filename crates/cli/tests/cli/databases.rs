//! The format `jdbc`, against real servers. Each test has tables of its own.

use std::thread::sleep;
use std::time::Duration;

use planforge::available_backends;

use crate::database_server::{Database, MARIADB, POSTGRESQL, both};
use crate::folder::{Call, Folder};
use crate::pyspark::Server;

fn run(script: &str) -> Call {
    Folder::new().call(&["run", "--format", "csv", "-e", script])
}

/// The rows of a query of the table `t`, without their header.
#[track_caller]
fn read(database: &Database, table: &str, query: &str) -> String {
    let rows = run(&format!("CREATE TABLE t {}; {query}", database.clauses(table, ""))).succeeds();
    Vec::from_iter(rows.lines().skip(1)).join("; ")
}

fn write(database: &Database, table: &str, options: &str, query: &str) -> String {
    format!("CREATE TABLE t {} AS {query};", database.clauses(table, options))
}

#[test]
fn a_program_prints_what_it_prints_on_spark() {
    for backend in available_backends() {
        let server = Server::start(&["--backend", backend]);
        both().iter().for_each(|database| server.run_with("databases", Some(("JDBC_URL", database.url.clone()))));
    }
}

#[test]
fn a_million_rows_come_back_equal() {
    let rows = "SELECT id, CAST(id * 1.0001 - 7 AS DECIMAL(20,4)) AS amount, timestamp_micros(id * 1000000007 + 1000001) AS at, \
                IF(id % 9 = 0, NULL, concat('顾客', id)) AS name FROM range(1000000)";
    let digest =
        |from: &str| format!("SELECT count(*), count(name), bit_xor(xxhash64(id, amount, at, name)) FROM {from}");
    let expected = run(&digest(&format!("({rows})"))).succeeds();
    assert!(expected.contains("1000000,888888,"), "{expected}");
    for database in both() {
        let parts = ", partitionColumn 'id', lowerBound 0, upperBound 1000000, numPartitions 4, batchsize 5000";
        assert_eq!(run(&(write(database, "million", parts, rows) + &digest("t"))).succeeds(), expected);
    }
}

#[test]
fn a_write_that_is_killed_halfway_leaves_the_old_rows() {
    let many = "SELECT id, repeat('x', 50) AS note FROM range(10, 1500000)";
    for database in both() {
        let progress = match database.is_mariadb() {
            true => {
                "(SELECT 1 AS one FROM information_schema.PROCESSLIST WHERE INFO LIKE \"INSERT INTO%doomed_note%\") p"
            }
            false => {
                "(SELECT 1 FROM pg_stat_progress_copy JOIN pg_stat_activity USING (pid) WHERE query ~ $$doomed_note$$ AND tuples_processed > 0) p"
            }
        };
        run(&write(database, "doomed", "", "SELECT id, 'old' AS doomed_note FROM range(3)")).succeeds();
        let named = format!("CREATE TABLE t {};", database.clauses("doomed", ""));
        for script in [
            write(database, "doomed", "", &many.replace("note", "doomed_note")),
            format!("{named} INSERT OVERWRITE t {many}"),
            format!("{named} INSERT INTO t {many}"),
        ] {
            let folder = Folder::new();
            let mut writer = folder.command(&["run", "-e", &script]).spawn().unwrap();
            while read(database, progress, "SELECT count(*) FROM t") == "0" {
                assert!(writer.try_wait().unwrap().is_none(), "it ended before it was seen to write");
                sleep(Duration::from_millis(10));
            }
            writer.kill().and_then(|()| writer.wait()).unwrap();
            assert_eq!(read(database, "doomed", "SELECT count(*), max(doomed_note) FROM t"), "3,old");
        }
        run(&write(database, "doomed", "", "SELECT 1 AS id")).succeeds();
        assert_eq!(read(database, "doomed", "SELECT * FROM t"), "1");
    }
}

#[test]
fn a_write_that_fails_leaves_the_old_rows_and_one_may_read_its_own_table() {
    for database in both() {
        let short = ", createTableColumnTypes 'name VARCHAR(4)', batchsize 10";
        let rows = "SELECT string(id) AS name FROM range(9900, 10100)";
        run(&write(database, "strict", short, "SELECT 'old' AS name")).succeeds();
        run(&write(database, "strict", short, rows)).fails(1, &["FAILED_JDBC", "too long"]);
        let named = format!("CREATE TABLE t {};", database.clauses("strict", short));
        run(&format!("{named} INSERT OVERWRITE t {rows}")).fails(1, &["too long"]);
        run(&format!("{named} INSERT INTO t SELECT string(1 / (id - 5000)) FROM range(9000)"))
            .fails(1, &["DIVIDE_BY_ZERO"]);
        run(&format!("{named} INSERT OVERWRITE t SELECT concat(name, '!') FROM t")).succeeds();
        assert_eq!(read(database, "strict", "SELECT * FROM t"), "old!");
    }
}

#[test]
fn a_collation_changes_no_answer() {
    let create = "CREATE TABLE words (id INT, word VARCHAR(9) COLLATE";
    let fill = "INSERT INTO words VALUES (1, 'tea'), (2, 'TEA'), (3, 'tea '), (4, 'téa'), (5, 'Zoo'), (6, NULL)";
    for (database, collation) in [(&MARIADB, "latin1_swedish_ci"), (&POSTGRESQL, "\"und-x-icu\"")] {
        run(&database.running(&format!("{create} {collation}); {fill}"))).succeeds();
        for (condition, ids) in [
            ("word = 'tea'", "1"),
            ("word <> 'tea'", "2; 3; 4; 5"),
            ("word NOT IN ('tea', 'zoo')", "2; 3; 4; 5"),
            ("word < 'a'", "2; 5"),
            ("word IN ('茶', 'téa') OR id = 6", "4; 6"),
            ("word = 'x\\' OR \\'1\\' = \\'1' OR word = '\\\\' OR word = '\\0'", ""),
        ] {
            assert_eq!(
                read(database, "words", &format!("SELECT id FROM t WHERE {condition} ORDER BY id")),
                ids,
                "{condition}"
            );
        }
    }
}

/// The database fails on the second row, and in the second column.
#[test]
fn columns_and_conditions_are_pushed_down() {
    for database in both() {
        run(&write(database, "pushed", "", "SELECT id, string(id) AS name FROM range(2)")).succeeds();
        let risky = "(SELECT id, name, (SELECT id FROM pushed WHERE id <= p.id) AS least FROM pushed p) q";
        assert_eq!(read(database, risky, "SELECT least FROM t WHERE id < 1"), "0");
        assert_eq!(read(database, risky, "SELECT least FROM t WHERE name = '0'"), "0");
        assert_eq!(read(database, risky, "SELECT count(name) FROM t"), "2");
        run(&format!("CREATE TABLE t {}; SELECT sum(least) FROM t", database.clauses(risky, "")))
            .fails(1, &["more than"]);
    }
}

#[test]
fn times_keep_their_meaning_in_any_zone() {
    // The instant lies in the hour that New York has twice.
    let rows = "SELECT TIMESTAMP '2024-11-03 06:30:00.000001Z' AS at, TIMESTAMP_NTZ '2024-03-10 02:30:00.5' AS clock";
    for database in both() {
        run(&format!("SET TIME ZONE 'America/New_York'; {}", write(database, "times", "", rows))).succeeds();
        let query =
            "SELECT string(at), string(clock) FROM t WHERE at > '2024-11-03 14:30:00' AND clock < '2024-03-10 02:31'";
        assert_eq!(
            read(database, "times", &format!("SET TIME ZONE 'Asia/Shanghai'; {query}")),
            "2024-11-03 14:30:00.000001,2024-03-10 02:30:00.5"
        );
    }
}

#[test]
fn names_stay_names() {
    for database in both() {
        let table = if database.is_mariadb() { "`a``; b`" } else { r#""a""; b""# };
        run(&write(database, table, "", r#"SELECT 1 AS `x``"); -- 名`"#)).succeeds();
        assert_eq!(read(database, table, r#"SELECT * FROM t WHERE `x``"); -- 名` = 1"#), "1");
        run(&write(database, "a; DROP TABLE b", "", "SELECT 1")).fails(1, &["must be a table's name"]);
        run(&format!("CREATE TABLE t {}", database.clauses("(SELECT 1) a; CREATE TABLE smuggled (x INT)", "")))
            .fails(1, &["FAILED_JDBC"]);
        run(&format!("CREATE TABLE t {}", database.clauses("smuggled", ""))).fails(1, &["TABLE_OR_VIEW_NOT_FOUND"]);
    }
}

#[test]
fn no_password_is_shown() {
    for database in both() {
        let (url, password) = (&database.url, database.password());
        let apart = format!("USING jdbc OPTIONS (url '{}', password '{password}'", url.split('&').next().unwrap());
        for (script, code) in [
            (format!("CREATE TABLE t {apart}, query 'SELECT 1 AS x'); EXPLAIN EXTENDED SELECT * FROM t"), 0),
            (format!("CREATE TABLE t {apart}, query 'SELECT 1 AS x'); SELECT y FROM t"), 1),
            (format!("CREATE TABLE t {apart} dbtable 'a')"), 1),
            (format!("CREATE TABLE t {apart}, dbtable 'absent')"), 1),
            (format!("CREATE TABLE t USING jdbc OPTIONS (url '{url}x', dbtable 'a')"), 1),
        ] {
            let output = run(&script).0;
            let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(output.status.code() == Some(code) && !said.contains(password), "{said}");
        }
    }
}

#[test]
fn tls_verifies_only_when_it_is_asked_to() {
    for database in both() {
        let connect = |mode| {
            run(&format!("CREATE TABLE t USING jdbc OPTIONS (url '{}&sslMode={mode}', query 'SELECT 1')", database.url))
        };
        ["disable", "require"].map(connect).iter().for_each(|call| drop(call.succeeds()));
        connect("verify-full").fails(1, &["FAILED_JDBC.CONNECTION", "certificate"]);
    }
}

#[test]
fn what_mariadb_could_not_undo_is_refused() {
    let tables = "CREATE TABLE loose (id INT) ENGINE=MyISAM; CREATE TABLE parent (id INT PRIMARY KEY); \
                  CREATE TABLE child (id INT REFERENCES parent (id) ON DELETE CASCADE)";
    run(&MARIADB.running(tables)).succeeds();
    let change = |table, options, how| {
        run(&format!("CREATE TABLE t {}; INSERT {how} t VALUES (1)", MARIADB.clauses(table, options)))
    };
    change("loose", "", "INTO").fails(1, &["no transactions", "isolationLevel"]);
    change("loose", ", isolationLevel 'NONE'", "INTO").succeeds();
    change("parent", "", "OVERWRITE").fails(1, &["foreign key of `child`"]);
}

#[test]
fn a_declared_type_keeps_what_the_usual_one_would_lose() {
    let table = "CREATE TABLE declared (a TINYINT(1), b DECIMAL(65,30)); INSERT INTO declared VALUES (5, 0.123456)";
    let clauses = MARIADB.clauses("declared", ", customSchema 'a INT, b STRING'");
    let rows = run(&format!("{} CREATE TABLE t {clauses}; SELECT * FROM t", MARIADB.running(table)));
    assert_eq!(rows.succeeds(), format!("a,b\n5,0.123456{}\n", "0".repeat(24)));
}

#[test]
fn each_databases_own_types_are_read_or_named() {
    let mariadb = "CREATE TABLE own (a TINYINT(1), b BIGINT UNSIGNED, c FLOAT, d ENUM('x'), e DECIMAL(5,2) UNSIGNED, f TIME); \
                   INSERT INTO own VALUES (2, 18446744073709551615, 16777216, 'x', 1.5, '10:00')";
    let postgresql = "CREATE TABLE own (a NUMERIC, b CHAR(2), c JSONB, d FLOAT8, e NUMERIC(3,-2), f INT[]); \
                      INSERT INTO own VALUES (0.5, 'x', '1', 'NaN', 1200, '{1}')";
    for (database, script, row, missing) in [
        (&MARIADB, mariadb, "true,18446744073709551615,1.6777216E7,x,1.50", "TIME"),
        (&POSTGRESQL, postgresql, "0.500000000000000000,x ,1,NaN,1200", "int4[]"),
    ] {
        run(&database.running(script)).succeeds();
        assert_eq!(read(database, "(SELECT a, b, c, d, e FROM own) o", "SELECT * FROM t"), row);
        run(&format!("CREATE TABLE t {}", database.clauses("own", ""))).fails(1, &["NOT_IMPLEMENTED", missing]);
    }
}
