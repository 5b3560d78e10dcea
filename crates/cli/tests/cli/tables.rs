//! Tables as they are found on disk: damaged, oddly laid out, or not needed.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use planforge::available_backends;

use crate::folder::{Call, Folder};

const PART: &str = "part-00000.snappy.parquet";

/// The usual tables, with each folder's one file named `PART`.
fn with_known_parts() -> Folder {
    let folder = Folder::with_tables();
    let years = folder.list("data/sales").into_iter().filter(|name| name.starts_with("year="));
    for leaf in years.map(|year| format!("data/sales/{year}")).chain(["data/shops".to_owned()]) {
        let written = folder.list(&leaf).pop().unwrap();
        fs::rename(folder.path(&leaf).join(written), folder.path(&leaf).join(PART)).unwrap();
    }
    folder
}

#[test]
fn garbage_that_a_query_does_not_need_is_not_opened() {
    let folder = with_known_parts();
    folder.write(&format!("data/sales/year=2025/{PART}"), "garbage");
    folder.write("data/unnamed.parquet", "garbage");
    for backend in available_backends() {
        for condition in ["year < 2025", "year BETWEEN 2023 AND 2024", "year IN (2023, 2024)", "year % 5 <> 0"] {
            let sql = format!("SELECT sum(amount) AS total FROM sales JOIN shops USING (shop) WHERE {condition}");
            assert_eq!(folder.query(backend, &sql).succeeds(), "total\n100\n");
            folder.call(&["optimize", "--data", "data", "--backend", backend, "--lowered", "-e", &sql]).succeeds();
        }
        folder.query(backend, "SELECT sum(amount) FROM sales").fails(1, &["FAILED_READ_FILE", "year=2025", PART]);
        folder.query(backend, "SELECT * FROM unnamed").fails(1, &["FAILED_READ_FILE", "data/unnamed.parquet"]);
    }
}

#[test]
fn a_condition_that_cannot_move_to_the_scan_still_prunes() {
    let folder = with_known_parts();
    folder.write(&format!("data/sales/year=2025/{PART}"), "garbage");
    for (source, total) in [
        ("sales WHERE year + 1 = 2025 AND amount < year", 70),
        ("sales WHERE (year + 1 = 2024 AND amount > 10) OR (year + 1 = 2025 AND amount > 30)", 60),
        ("sales JOIN range(3000) ON year = id WHERE year + 1 = 2025", 70),
        ("sales WHERE year IN (SELECT * FROM range(3000)) AND year + 1 = 2025", 70),
        ("sales LEFT JOIN range(2) ON shop = id WHERE (year = 2023 AND id IS NULL) OR year = 2024", 90),
    ] {
        let sql = format!("SELECT sum(amount) AS total FROM {source}");
        assert_eq!(folder.query("native", &sql).succeeds(), format!("total\n{total}\n"), "{source}");
    }
}

#[test]
fn garbage_in_a_pruned_partition_may_sort_first() {
    let folder = with_known_parts();
    folder.write(&format!("data/sales/year=2023/{PART}"), "garbage");
    for backend in available_backends() {
        let total = |condition| folder.query(backend, &format!("SELECT sum(amount) AS n FROM sales WHERE {condition}"));
        assert_eq!(total("year = 2024 OR year > 2024").succeeds(), "n\n180\n");
        total("year < 2025").fails(1, &["FAILED_READ_FILE", "year=2023", PART]);
    }
}

#[cfg(unix)]
#[test]
fn a_table_that_no_statement_names_is_not_even_listed() {
    let folder = with_known_parts();
    std::os::unix::fs::symlink("loop", folder.path("data/loop")).unwrap();
    for backend in available_backends() {
        let sql = "SELECT count(*) AS n FROM shops";
        let call = ["run", "--data", "data", "--table", "t=gone", "--backend", backend, "--format", "csv", "-e", sql];
        assert_eq!(folder.call(&call).succeeds(), "n\n3\n");
    }
    folder.query("native", "SELECT * FROM loop").fails(1, &["Cannot list data/loop"]);
}

#[test]
fn a_missing_or_damaged_file_is_named() {
    let folder = with_known_parts();
    let whole = fs::read(folder.path("data/shops").join(PART)).unwrap();
    let mut scrambled = whole.clone();
    scrambled[4..24].fill(0xFF);
    folder.write("data/cut.parquet", &whole[..whole.len() / 2]);
    folder.write("data/empty.parquet", "");
    folder.write("data/scrambled.parquet", scrambled);
    for backend in available_backends() {
        for table in ["cut", "empty", "scrambled"] {
            let file = format!("data/{table}.parquet");
            folder.query(backend, &format!("SELECT * FROM {table}")).fails(1, &["FAILED_READ_FILE", &file]);
        }
        let call = folder.call(&["run", "--backend", backend, "--table", "t=gone.parquet", "-e", "SELECT * FROM t"]);
        call.fails(1, &["PATH_NOT_FOUND", "gone.parquet"]);
    }
}

#[test]
fn a_file_whose_column_has_another_type_is_named() {
    let folder = with_known_parts();
    let script = "CREATE TABLE odd USING parquet LOCATION 'data/sales/year=2026' AS SELECT 1 AS shop, 'x' AS amount";
    folder.query("native", script).succeeds();
    for backend in available_backends() {
        folder.query(backend, "SELECT max(amount) FROM sales").fails(1, &["TYPE_MISMATCH", "`amount`", "year=2026"]);
        assert_eq!(folder.query(backend, "SELECT sum(shop) AS s FROM sales").succeeds(), "s\n11\n");
    }
}

#[test]
fn a_data_folder_may_hold_other_things() {
    let folder = with_known_parts();
    fs::copy(folder.path("data/shops").join(PART), folder.path("data/Stores.parquet")).unwrap();
    for other in ["data/stores.csv", "data/notes.csv", "data/.hidden", "data/shops/.part.crc", "data/shops/_tmp/x"] {
        folder.write(other, "a,b\n1,2\n");
    }
    assert_eq!(folder.query("native", "SELECT count(*) AS n FROM stores, shops").succeeds(), "n\n9\n");
    assert_eq!(folder.query("native", "SELECT * FROM notes").succeeds(), "a,b\n1,2\n");
    folder.write("data/sheet.xlsx", "PK");
    folder.query("native", "SELECT * FROM sheet").fails(1, &["NOT_IMPLEMENTED", "XLSX", "data/sheet.xlsx"]);
}

#[test]
fn a_table_is_written_whole_or_not_at_all() {
    let folder = with_known_parts();
    let create = |backend, location: &str| {
        let query = "SELECT 1 / (shop - 3) AS x FROM shops";
        folder.query(backend, &format!("CREATE TABLE t USING parquet LOCATION '{location}' AS {query}"))
    };
    for backend in available_backends() {
        create(backend, "data/new").fails(1, &["DIVIDE_BY_ZERO"]);
        assert_eq!(folder.list("data"), ["sales", "shops"]);
    }
    let over_shops = "CREATE TABLE t USING parquet LOCATION 'data/shops' AS SELECT 1 AS x";
    folder.query("native", over_shops).fails(1, &["LOCATION_ALREADY_EXISTS", "data/shops"]);
    create("native", "hdfs://cluster/t").fails(1, &["NOT_IMPLEMENTED", "hdfs://"]);
    assert_eq!(folder.list(""), ["data"]);
    assert_eq!(folder.list("data/shops"), ["_SUCCESS", PART]);
}

#[test]
fn no_damaged_byte_shows_a_panic() {
    let folder = with_known_parts();
    let whole = fs::read(folder.path("data/shops").join(PART)).unwrap();
    for place in (4..whole.len().min(160)).step_by(2) {
        let mut damaged = whole.clone();
        damaged[place] ^= 0x15;
        folder.write("data/damaged.parquet", damaged);
        let Call(output) = folder.query("native", "SELECT * FROM damaged");
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() || said.starts_with("error[FAILED_READ_FILE"), "at {place}: {said}");
    }
}

#[test]
fn a_folder_that_cannot_be_listed_is_named() {
    let folder = with_known_parts();
    let latin = folder.path("data/sales").join(OsStr::from_bytes(b"year=M\xFCnchen"));
    fs::rename(folder.path("data/sales/year=2025"), &latin).unwrap();
    folder.query("native", "SELECT count(*) FROM sales").fails(1, &["data/sales/year=M", "not UTF-8"]);
    fs::remove_dir_all(latin).unwrap();
    std::os::unix::fs::symlink("year=2025", folder.path("data/sales/year=2025")).unwrap();
    folder.query("native", "SELECT count(*) FROM sales").fails(1, &["FAILED_READ_FILE", "data/sales"]);
}
