//! Writers that are killed, that fail, and that race. A writer to be killed is this test binary, run again.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, thread};

use ::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::Int64Type;
use planforge_ir::Value;

use super::*;

const KILL_TEST: &str = "write::tests::a_killed_overwrite_leaves_the_old_table_or_the_new";
/// The child's orders: the step to pause at, the place among `replacements`, and the table's path.
const ORDERS: &str = "PLANFORGE_TEST_WRITER";
const PAUSED: &str = "paused at its step";
const OLD: [(i64, i64); 4] = [(1, 1), (2, 1), (3, 2), (4, 3)];

static STEPS_LEFT: AtomicUsize = AtomicUsize::new(usize::MAX);

pub(super) fn pause_if_asked() {
    if STEPS_LEFT.fetch_sub(1, Ordering::Relaxed) == 0 {
        println!("{PAUSED}");
        // This returns only if the parent has died without killing us.
        let _ = std::io::stdin().read_line(&mut String::new());
        std::process::abort();
    }
}

fn batch(rows: &[(i64, i64)]) -> Result<RecordBatch> {
    let (ids, days): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
    Ok(RecordBatch::try_from_iter([ids, days].map(|values| ("", Arc::new(Int64Array::from(values)) as ArrayRef)))?)
}

fn begin(table: &Path) -> Writer {
    Writer::begin(table.to_str().unwrap()).unwrap()
}

fn write(writer: Writer, replaced: &Replaced, batches: Vec<Result<RecordBatch>>) -> Result<()> {
    let field = |name: &str| Field { name: name.to_owned(), data_type: DataType::Int64, nullable: true };
    let target = Source { schema: Some(vec![field("id"), field("day")]), partition_fields: 1, ..Source::default() };
    writer.write(
        &target,
        replaced,
        &Context::default(),
        (NonZeroUsize::MIN, &planforge_memory::Pool::of_process()),
        &mut batches.into_iter(),
    )
}

/// The rows of every file under the folder, hidden or not, as the least forgiving reader would find them.
fn rows_of(table: &Path) -> Vec<(i64, i64)> {
    let mut rows = Vec::new();
    for (file, _) in Location::from(table).list_files().unwrap().iter().filter(|(file, _)| file != SUCCESS) {
        let day = file.strip_prefix("day=").unwrap().split_once('/').unwrap().0.parse().unwrap();
        let reader = ParquetRecordBatchReaderBuilder::try_new(fs::File::open(table.join(file)).unwrap()).unwrap();
        for batch in reader.build().unwrap() {
            rows.extend(batch.unwrap().column(0).as_primitive::<Int64Type>().values().iter().map(|id| (*id, day)));
        }
    }
    rows.sort();
    rows
}

fn table_in(folder: &Path) -> std::path::PathBuf {
    let table = folder.join("t");
    write(begin(&table), &Replaced::Everything, vec![batch(&OLD)]).unwrap();
    table
}

fn assert_alone(table: &Path) {
    assert_eq!(fs::read_dir(table.parent().unwrap()).unwrap().count(), 1, "something is left beside the table");
}

#[test]
fn a_killed_overwrite_leaves_the_old_table_or_the_new() {
    let replacements = [
        (Replaced::Everything, vec![(7, 2), (8, 4)], vec![(7, 2), (8, 4)]),
        (Replaced::Written, vec![(7, 2), (8, 4)], vec![(1, 1), (2, 1), (4, 3), (7, 2), (8, 4)]),
        (Replaced::Partitions(vec![Some(Value::Integer(1))]), vec![(7, 1)], vec![(3, 2), (4, 3), (7, 1)]),
    ];
    if let Ok(orders) = env::var(ORDERS) {
        let [step, kind, table] = orders.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{orders}") };
        let (replaced, written, _) = &replacements[kind.parse::<usize>().unwrap()];
        STEPS_LEFT.store(step.parse().unwrap(), Ordering::Relaxed);
        return write(begin(Path::new(table)), replaced, vec![batch(written)]).unwrap();
    }
    for (kind, (_, _, new)) in replacements.iter().enumerate() {
        let mut outcomes = Vec::new();
        for step in 0.. {
            let folder = tempfile::tempdir().unwrap();
            let table = table_in(folder.path());
            let mut command = Command::new(env::current_exe().unwrap());
            command
                .args(["--exact", KILL_TEST, "--nocapture"])
                .env(ORDERS, format!("{step} {kind} {}", table.display()));
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
            if !lines.any(|line| line.unwrap().contains(PAUSED)) {
                assert!(child.wait().unwrap().success());
                assert_eq!(rows_of(&table), *new);
                break;
            }
            child.kill().unwrap();
            child.wait().unwrap();
            let mut found = rows_of(&table);
            assert!(found == OLD || found == *new, "killed at step {step}, the table is {found:?}");
            outcomes.push(found == *new);

            write(begin(&table), &Replaced::Nothing, vec![batch(&[(9, 9)])]).unwrap();
            found.push((9, 9));
            assert_eq!(rows_of(&table), found);
            assert_alone(&table);
        }
        assert!(
            outcomes.len() >= 9 && outcomes.is_sorted() && !outcomes[0] && outcomes.contains(&true),
            "{outcomes:?}"
        );
    }
}

#[test]
fn a_failure_leaves_the_old_table_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let table = table_in(folder.path());
    // So many rows are written out before the next batch is asked for.
    let batches = vec![batch(&vec![(7, 1); 200_000]), Err(Error::new("DIVIDE_BY_ZERO", ""))];
    assert_eq!(write(begin(&table), &Replaced::Everything, batches).unwrap_err().class(), "DIVIDE_BY_ZERO");
    assert_eq!(rows_of(&table), OLD);
    assert_alone(&table);
}

#[test]
fn writers_that_read_their_table_take_turns() {
    let folder = tempfile::tempdir().unwrap();
    let table = table_in(folder.path());
    let add_one_to_each = || {
        let writer = begin(&table);
        let rows: Vec<_> = rows_of(&table).into_iter().map(|(id, day)| (id + 1, day)).collect();
        write(writer, &Replaced::Written, vec![batch(&rows)]).unwrap();
    };
    thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(add_one_to_each))));
    assert_eq!(rows_of(&table), OLD.map(|(id, day)| (id + 8, day)));
    assert_alone(&table);
}

#[test]
fn a_partition_is_replaced_however_its_folder_spells_its_value() {
    let folder = tempfile::tempdir().unwrap();
    let table = table_in(folder.path());
    fs::rename(table.join("day=1"), table.join("day=01")).unwrap();
    write(begin(&table), &Replaced::Written, vec![batch(&[(7, 1)])]).unwrap();
    assert_eq!(rows_of(&table), [(3, 2), (4, 3), (7, 1)]);
}

#[test]
fn a_hidden_copy_of_a_partition_outlasts_its_overwrite() {
    for replaced in [Replaced::Written, Replaced::Partitions(vec![Some(Value::Integer(1))])] {
        let folder = tempfile::tempdir().unwrap();
        let table = table_in(folder.path());
        let copy = table.join("_backup/day=1");
        fs::create_dir_all(&copy).unwrap();
        fs::write(copy.join("rows"), "kept").unwrap();
        write(begin(&table), &replaced, vec![batch(&[(7, 1)])]).unwrap();
        assert_eq!(fs::read_to_string(copy.join("rows")).unwrap(), "kept");
    }
}

#[test]
fn a_partition_behind_a_link_is_not_silently_kept() {
    let folder = tempfile::tempdir().unwrap();
    let (elsewhere, table) = (table_in(folder.path()), folder.path().join("linking"));
    fs::create_dir(&table).unwrap();
    std::os::unix::fs::symlink(&elsewhere, table.join("old")).unwrap();
    let error = write(begin(&table), &Replaced::Partitions(vec![Some(Value::Integer(1))]), Vec::new()).unwrap_err();
    assert!(error.message().contains("it is a link to a folder"), "{error}");
    assert_eq!(rows_of(&elsewhere), OLD);
}

#[test]
fn a_table_keeps_its_permissions() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let table = table_in(folder.path());
    fs::set_permissions(&table, fs::Permissions::from_mode(0o2770)).unwrap();
    write(begin(&table), &Replaced::Everything, vec![batch(&[(7, 1)])]).unwrap();
    assert_eq!(fs::metadata(&table).unwrap().permissions().mode() & 0o7777, 0o2770);
}

#[test]
fn a_folder_whose_name_matches_another_as_a_pattern_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let table = folder.path().join("[t]");
    fs::create_dir(&table).unwrap();
    write(begin(&table), &Replaced::Everything, vec![batch(&OLD)]).unwrap();
    table_in(folder.path());
    let refusal = Writer::begin(table.to_str().unwrap()).err().unwrap();
    assert_eq!(refusal.class(), "UNSUPPORTED_INSERT.NOT_ALLOWED");
}
