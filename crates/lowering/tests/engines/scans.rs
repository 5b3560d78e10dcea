//! Tables whose files differ, are damaged, or must not be opened.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, DurationMillisecondArray, Float64Array, Int32Array, Int32DictionaryArray, Int64Array, RecordBatch,
    StringArray, TimestampMicrosecondArray, TimestampMillisecondArray, TimestampSecondArray,
};
use arrow::datatypes::Schema;
use parquet::arrow::ArrowWriter;
use parquet::data_type::{Int64Type, Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use planforge_functions::layout;
use planforge_ir::{
    DataType, Expr, Field, Limit, Op, Operator, Plan, Scan, ScanColumn, SharedId, SortKey, TableRef, Value,
};
use planforge_storage::{ParquetTable, write_table};

use crate::leaves::samples;
use crate::{Builder, ENGINES, RESOURCES, at, bigint, call, integers};

fn write(path: &Path, columns: Vec<(&str, ArrayRef)>) {
    write_batch(path, &RecordBatch::try_from_iter(columns).unwrap());
}

fn write_batch(path: &Path, batch: &RecordBatch) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut writer = ArrowWriter::try_new(File::create(path).unwrap(), batch.schema(), None).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

fn numbers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

impl Builder {
    fn scan(&mut self, folder: &Path, partitions: &[usize], fields: &[usize]) -> Scan {
        let table = TableRef::new(Arc::new(ParquetTable::open("t", folder).unwrap()));
        let read = |&field: &usize| ScanColumn { field, column: self.column(table.fields()[field].data_type.clone()) };
        let columns = fields.iter().map(read).collect();
        Scan { table, partitions: partitions.iter().copied().collect(), columns, conditions: Vec::new() }
    }
}

fn plan(scan: &Scan, condition: Option<&dyn Fn(&Plan) -> Expr>) -> Plan {
    let leaf = |conditions| Plan::new(Operator::Scan(Scan { conditions, ..scan.clone() }), Vec::new());
    leaf(condition.iter().map(|condition| condition(&leaf(Vec::new()))).collect())
}

#[test]
fn every_type_is_read_back() {
    let (mut builder, folder) = (Builder::default(), tempfile::tempdir().unwrap());
    let is_stored =
        |data_type: &DataType| !matches!(data_type, DataType::YearMonthInterval(..) | DataType::DayTimeInterval(..));
    for (place, (data_type, [small, large])) in samples().into_iter().filter(|sample| is_stored(&sample.0)).enumerate()
    {
        let path = folder.path().join(place.to_string());
        let values = [small.clone(), Value::Null, large.clone()];
        let batch = RecordBatch::try_from_iter([("*", layout::array_of(&values, &data_type).unwrap())]).unwrap();
        let field = Field { name: "*".into(), data_type: data_type.clone(), nullable: true };
        write_table(&path, &[field], 0, &mut [Ok(batch)].into_iter()).unwrap();
        let scan = builder.scan(&path, &[0], &[0]);
        builder.expect(&plan(&scan, None), &values.map(|value| vec![value]));
        let above = |rows: &Plan| call(">", [at(rows, 0), Expr::literal(small.clone(), data_type.clone())]);
        builder.expect(&plan(&scan, Some(&above)), &[vec![large]]);
    }
}

#[test]
fn only_the_partitions_of_the_scan_are_opened() {
    let (mut builder, folder) = (Builder::default(), tempfile::tempdir().unwrap());
    let table = folder.path().join("a [table] *");
    for partition in 1..=3 {
        write(
            &table.join(format!("p={partition}/a.parquet")),
            vec![("x", numbers([partition * 10, partition * 10 + 1]))],
        );
    }
    fs::write(table.join("p=2/a.parquet"), "garbage").unwrap();
    let [both, only_partition, none] = [&[0, 1][..], &[1], &[]].map(|fields| builder.scan(&table, &[0, 2], fields));
    builder.expect(&plan(&both, None), &integers(&[[10, 1], [11, 1], [30, 3], [31, 3]]));
    let mixed = |rows: &Plan| call("or", [call("=", [at(rows, 0), bigint(11)]), call("=", [at(rows, 1), bigint(3)])]);
    builder.expect(&plan(&both, Some(&mixed)), &integers(&[[11, 1], [30, 3], [31, 3]]));
    builder.expect(&plan(&only_partition, None), &integers(&[[1], [1], [3], [3]]));
    builder.expect(&plan(&none, None), &vec![Vec::new(); 4]);
    let [pruned, damaged] = [&[][..], &[1]].map(|partitions| builder.scan(&table, partitions, &[0, 1]));
    builder.expect(&plan(&pruned, None), &[]);
    builder.expect_error(&plan(&damaged, None), "FAILED_READ_FILE", "p=2");
}

#[test]
fn files_may_differ_in_their_columns() {
    let (mut builder, folder) = (Builder::default(), tempfile::tempdir().unwrap());
    let instants = Arc::new(TimestampMillisecondArray::from(vec![5]).with_timezone("UTC"));
    write(&folder.path().join("a.parquet"), vec![("x", numbers([1])), ("t", instants)]);
    let others =
        vec![("s", Arc::new(StringArray::from(vec!["s"])) as ArrayRef), ("X", Arc::new(Int32Array::from(vec![2])))];
    write(&folder.path().join("b.parquet"), others);
    let scan = builder.scan(folder.path(), &[0], &[0, 1]);
    let second = vec![Value::Integer(2), Value::Null];
    builder.expect(&plan(&scan, None), &[vec![Value::Integer(1), Value::Integer(5000)], second.clone()]);
    builder.expect(&plan(&scan, Some(&|rows| call("isnull", [at(rows, 1)]))), &[second]);
}

/// Spark writes timestamps as INT96, and the last day of 9999 is a common way to say "never".
#[test]
fn int96_timestamps_beyond_the_range_of_nanoseconds() {
    const JULIAN_DAY_OF_1970: i64 = 2_440_588;
    let (mut builder, folder) = (Builder::default(), tempfile::tempdir().unwrap());
    let day = |id: i64| (id % 7 != 3).then_some(id * 7_000 - 700_000);
    let schema = Arc::new(parse_message_type("message t { required int64 id; optional int96 at; }").unwrap());
    for (name, first) in [("a.parquet", 0), ("b.parquet", 250)] {
        let file = File::create(folder.path().join(name)).unwrap();
        let mut writer = SerializedFileWriter::new(file, schema.clone(), Default::default()).unwrap();
        for ids in Vec::from_iter(first..first + 250).chunks(100) {
            let mut group = writer.next_row_group().unwrap();
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<Int64Type>().write_batch(ids, None, None).unwrap();
            column.close().unwrap();
            let instant = |day| Int96::from(vec![5_000, 0, (JULIAN_DAY_OF_1970 + day) as u32]);
            let instants: Vec<Int96> = ids.iter().filter_map(|&id| day(id)).map(instant).collect();
            let levels: Vec<i16> = ids.iter().map(|&id| day(id).is_some().into()).collect();
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<Int96Type>().write_batch(&instants, Some(&levels), None).unwrap();
            column.close().unwrap();
            group.close().unwrap();
        }
        writer.close().unwrap();
    }
    let scan = builder.scan(folder.path(), &[0], &[0, 1]);
    let row =
        |id| vec![Value::Integer(id), day(id).map_or(Value::Null, |day| Value::Integer(day * 86_400_000_000 + 5))];
    builder.expect(&plan(&scan, None), &Vec::from_iter((0..500).map(row)));
    let picked = [120, 122, 199, 461, 499];
    let is_picked =
        |rows: &Plan| Expr::predicate(Op::In, [at(rows, 0)].into_iter().chain(picked.map(bigint)).collect());
    builder.expect(&plan(&scan, Some(&is_picked)), &picked.map(row));
}

#[test]
fn the_arrow_schema_in_a_file_is_ignored() {
    let columns: [(ArrayRef, Value); 4] = [
        (Arc::new(TimestampSecondArray::from(vec![5])), Value::Integer(5)),
        (Arc::new(DurationMillisecondArray::from(vec![5])), Value::Integer(5)),
        (Arc::new(TimestampMicrosecondArray::from(vec![5]).with_timezone("Asia/Tokyo")), Value::Integer(5)),
        (Arc::new(Int32DictionaryArray::from_iter(["a"])), Value::String("a".into())),
    ];
    for (array, value) in columns {
        let (mut builder, folder) = (Builder::default(), tempfile::tempdir().unwrap());
        write(&folder.path().join("a.parquet"), vec![("x", array)]);
        let scan = builder.scan(folder.path(), &[0], &[0]);
        builder.expect(&plan(&scan, None), &[vec![value]]);
    }
}

#[test]
fn a_column_with_an_extension_type_is_read_as_what_it_holds() {
    let (mut builder, folder) = (Builder::default(), tempfile::tempdir().unwrap());
    let extension = HashMap::from([("ARROW:extension:name".to_owned(), "pandas.period".to_owned())]);
    let field = arrow::datatypes::Field::new("x", arrow::datatypes::DataType::Int64, true).with_metadata(extension);
    let batch = RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![numbers([7, 8])]).unwrap();
    write_batch(&folder.path().join("p=1/a.parquet"), &batch);
    write_batch(&folder.path().join("p=2/a.parquet"), &batch.slice(1, 1));
    let scan = builder.scan(folder.path(), &[0, 1], &[0, 1]);
    builder.expect(&plan(&scan, None), &integers(&[[7, 1], [8, 1], [8, 2]]));
}

#[test]
fn nan_is_not_pruned_by_bounds_that_leave_it_out() {
    let (mut builder, folder) = (Builder::default(), tempfile::tempdir().unwrap());
    for (name, values) in [("a.parquet", vec![5.0, 6.0]), ("b.parquet", vec![1.0, f64::NAN])] {
        write(&folder.path().join(name), vec![("x", Arc::new(Float64Array::from(values)))]);
    }
    let scan = builder.scan(folder.path(), &[0], &[0]);
    let nan = [vec![Value::Float(f64::NAN)]];
    builder.expect(&plan(&scan, Some(&|rows| call(">", [at(rows, 0), bigint(9)]))), &nan);
    builder.expect(&largest(plan(&scan, None)), &nan);
}

fn largest(rows: Plan) -> Plan {
    let order = vec![SortKey { column: rows.columns()[0].clone(), descending: true, nulls_first: false }];
    Plan::new(Operator::Limit(Limit { count: Some(1), offset: 0, order }), vec![rows])
}

#[test]
fn a_file_with_a_damaged_page_is_named() {
    let (mut builder, folder) = (Builder::default(), tempfile::tempdir().unwrap());
    for name in ["a.parquet", "b.parquet", "c.parquet"] {
        write(&folder.path().join(name), vec![("x", numbers(0..1000))]);
    }
    let mut bytes = fs::read(folder.path().join("b.parquet")).unwrap();
    bytes[4..40].fill(0xff);
    fs::write(folder.path().join("b.parquet"), bytes).unwrap();
    let scan = builder.scan(folder.path(), &[0], &[0]);
    builder.expect_error(&plan(&scan, None), "FAILED_READ_FILE", "b.parquet");
}

#[test]
fn a_description_is_the_same_in_every_folder_and_run() {
    let describe = |backend: &dyn planforge_backend::Backend| {
        let (mut builder, folder) = (Builder::default(), tempfile::tempdir().unwrap());
        write(&folder.path().join("a.parquet"), vec![("x", numbers(0..10))]);
        let rows = plan(&builder.scan(folder.path(), &[0], &[0]), Some(&|rows| call("<", [at(rows, 0), bigint(7)])));
        let shared = Plan::new(Operator::Shared(SharedId(1)), vec![largest(rows)]);
        backend.describe(&builder.query(&shared), &RESOURCES).unwrap()
    };
    for (name, backend) in ENGINES {
        let text = describe(backend);
        assert!(text.contains("< 7") || text.contains("< (7)"), "{name}:\n{text}");
        assert_eq!(text, describe(backend));
    }
}
