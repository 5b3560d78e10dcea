//! Runs the SQL and the commands that the manual's pages show, on small tables with the columns that they name.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::folder::Folder;

const TABLES: &str = "
    CREATE TABLE orders USING parquet LOCATION 'data/orders' AS
    SELECT 1 AS id, 'ann' AS customer, 'tea' AS item, DATE '2025-01-02' AS placed, true AS paid;
    CREATE TABLE offers USING parquet LOCATION 'data/offers' AS SELECT array(1, 5) AS prices, 2 AS minimum, 3 AS rate;
    CREATE TABLE takings USING parquet LOCATION 'data/takings' AS
    SELECT DATE '2025-01-02' AS day, 4 AS sales, 1 AS shop, 'Bonn' AS town, 'web' AS channel, 7 AS amount;
    CREATE TABLE wide USING parquet LOCATION 'data/wide' AS SELECT 'Bonn' AS town, 1 AS shop, 2 AS online;
    CREATE TABLE totals USING parquet LOCATION 'data/totals' AS SELECT 1 AS total;
    CREATE TABLE log USING parquet LOCATION 'data/log' AS SELECT TIMESTAMP '2025-01-02 03:04:05' AS seen;
    CREATE TABLE supplier USING parquet LOCATION 'data/supplier' AS SELECT 1 AS s_suppkey, 'one' AS s_name;
    CREATE TABLE lineitem USING parquet LOCATION 'data/lineitem' AS
    SELECT 1 AS l_suppkey, 2 AS l_quantity, DATE '1998-02-01' AS l_shipdate";
const SALES: &str =
    "CREATE TABLE sales (id INT, paid BOOLEAN DEFAULT false, day DATE) USING parquet PARTITIONED BY (day)
    LOCATION 'sales'";

/// The README's and the pages' blocks of one language.
fn blocks(language: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|own| own == "md") && !page.ends_with("tutorial.md"));
    let of_page = |text: String| {
        let fenced = text.split("```").skip(1).step_by(2);
        Vec::from_iter(fenced.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())))
    };
    pages.chain([root.join("README.md")]).flat_map(|page| of_page(fs::read_to_string(page).unwrap())).collect()
}

fn with_tables() -> Folder {
    let folder = Folder::new();
    folder.call(&["run", "-e", TABLES]).succeeds();
    folder
}

/// But for the block that names a database on another host.
#[test]
fn the_sql_runs() {
    let (folder, scripts) = (with_tables(), blocks("sql"));
    assert!(scripts.len() >= 8);
    for script in scripts.iter().filter(|script| !script.contains("jdbc:")) {
        folder.query("native", &format!("{SALES}; {script}")).succeeds();
    }
}

/// Those that need a server, a cluster or a terminal are only parsed.
#[test]
fn the_commands_run() {
    let folder = with_tables();
    let query = "select count(*) from lineitem";
    folder.write("q05.sql", query);
    let examples =
        ["optimize", "run", "rules", "compare", "serve", "shell"].map(|name| folder.call(&[name, "--help"]).succeeds());
    let text = [blocks("sh").concat(), examples.concat()].concat();
    let commands = Vec::from_iter(text.lines().filter_map(|line| {
        let line = line.split(" # ").next()?.trim().trim_end_matches('&');
        line.strip_prefix("target/release/").unwrap_or(line).strip_prefix("planforge ")
    }));
    assert!(commands.len() >= 20);
    folder.write("report.sql", query);
    folder.write("sales.csv", "amount\n1\n");
    folder.write("team.rules", include_str!("../rules/sound.rules"));
    for command in commands {
        let waits = command.starts_with("serve") || command.starts_with("shell") || command.contains("--remote");
        let own = [
            ("target/bench/data/tpch-sf0.1", "data"),
            ("target/bench/queries/tpch-sf0.1/", ""),
            ("--data tables", "--data data"),
            ("DIR", "data"),
            ("SELECT ...", "SELECT 1"),
        ];
        let command = own.iter().fold(command.to_owned(), |command, (shown, own)| command.replace(shown, own));
        if command.contains("--backend polars") && !planforge::available_backends().any(|name| name == "polars") {
            continue;
        }
        let script = format!(r#""$0" {command} {}"#, if waits { "--help" } else { "" });
        let mut shell = Command::new("sh");
        let done =
            shell.args(["-c", &script, env!("CARGO_BIN_EXE_planforge")]).current_dir(folder.path("")).output().unwrap();
        assert!(done.status.success(), "{command}\n{}", String::from_utf8_lossy(&done.stderr));
    }
}
