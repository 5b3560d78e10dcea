//! The two whole jobs of `examples`, on a little data.

use crate::database_server::MARIADB;
use crate::pyspark::{Server, output};

fn run(server: &Server, example: &str, url: &str) -> String {
    let (script, folder) =
        (|name: &str| server.python(&format!("../../../../examples/{example}/{name}")), server.folder.path(""));
    output(script("generate.py").arg(&folder).arg("40000"));
    output(script("job.py").args([&folder, &folder]).env("JDBC_URL", url))
}

/// The cells of a shown table's rows.
fn cells(shown: &str) -> Vec<Vec<&str>> {
    shown
        .lines()
        .filter_map(|line| line.strip_prefix('|'))
        .skip(1)
        .map(|line| line.split('|').map(str::trim).collect())
        .collect()
}

/// The generator gives each of four habits to 100 customers.
#[test]
fn rfm_finds_the_four_habits() {
    let server = Server::start(&[]);
    let printed = run(&server, "rfm", "");
    let segments = Vec::from_iter(cells(&printed).iter().map(|row| format!("{} {}", row[0], row[1])));
    assert_eq!(segments, ["lapsed 100", "lost 100", "loyal 100", "new 100"], "{printed}");
    assert!(std::fs::read(server.folder.path("silhouette.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn segmentation_stores_every_paid_order_of_every_buyer() {
    let server = Server::start(&[]);
    let printed = run(&server, "segmentation", &MARIADB.url);
    let total = |place: usize| cells(&printed).iter().map(|row| row[place].parse::<u32>().unwrap()).sum::<u32>();
    let paid =
        "SELECT count(DISTINCT buyer) AS b, count(*) AS o FROM parquet.orders WHERE month >= 3 AND state = 'paid'";
    let expected = server.folder.call(&["run", "--format", "csv", "-e", paid]).succeeds();
    assert_eq!(format!("b,o\n{},{}\n", total(1), total(2)), expected);
    assert!(printed.contains("北京"), "{printed}");
}
