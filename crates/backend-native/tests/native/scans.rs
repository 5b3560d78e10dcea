//! The scan against the parquet crate's Arrow reader, and on damaged files.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::compute::{concat_batches, filter};
use arrow::datatypes::Int64Type;
use arrow::record_batch::{RecordBatch, RecordBatchReader};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{Compression, Encoding};
use parquet::data_type::{FixedLenByteArray, FixedLenByteArrayType, Int32Type, Int96, Int96Type};
use parquet::file::metadata::{ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use planforge_functions::layout::{array_of, to_exported, to_working};
use planforge_ir::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fixture::*;

/// An id, then columns of each type: required, with some NULLs, and with long runs of NULLs.
fn sample(rows: i64) -> RecordBatch {
    use DataType::*;
    let mut random = StdRng::seed_from_u64(5);
    let ids: Vec<Value> = (0..rows).map(Value::Integer).collect();
    let mut columns = vec![("id".to_owned(), array_of(&ids, &Int64).unwrap(), false)];
    let decimals = [Decimal(7, 2), Decimal(15, 2), Decimal(30, 4)];
    let types = [String, Binary, Boolean, Int16, Int32, Int64, Float32, Float64, Date, Timestamp];
    for (position, data_type) in types.into_iter().chain(decimals).enumerate() {
        for nulls in 0..3 {
            let distinct = [5, 1, 3000, 200, 40][(position + nulls) % 5];
            let value = |row: i64| {
                let n: i64 = if row / 700 % 4 == 3 { 0 } else { random.random_range(0..distinct) - distinct / 2 };
                match data_type {
                    _ if (nulls == 1 && random.random_bool(0.2)) || (nulls == 2 && row / 2500 % 2 == 0) => Value::Null,
                    String => Value::String(format!("{n}{}", ["", "é", "a longer string"][n as usize % 3]).into()),
                    Binary => Value::Binary(vec![n as u8; n as usize % 17].into()),
                    Boolean => Value::Boolean(n % 2 == 0),
                    Float32 | Float64 => Value::Float(n as f64 / 4.0),
                    Decimal(precision, _) => Value::Decimal(i128::from(n) * 10i128.pow(u32::from(precision) - 4)),
                    _ => Value::Integer(n),
                }
            };
            let array = array_of(&(0..rows).map(value).collect::<Vec<_>>(), &data_type).unwrap();
            columns.push((format!("c{position}_{nulls}"), to_exported(&array, &data_type).unwrap(), nulls > 0));
        }
    }
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

fn writers() -> Vec<WriterPropertiesBuilder> {
    let version_1 = || WriterProperties::builder().set_compression(Compression::SNAPPY);
    let version_2 = || WriterProperties::builder().set_writer_version(WriterVersion::PARQUET_2_0);
    vec![
        version_1(),
        version_1().set_dictionary_enabled(false).set_max_row_group_row_count(Some(5000)),
        version_1().set_dictionary_page_size_limit(400).set_data_page_size_limit(700).set_write_batch_size(97),
        version_2().set_encoding(Encoding::PLAIN).set_data_page_row_count_limit(1000),
        version_2().set_encoding(Encoding::PLAIN).set_dictionary_enabled(false).set_compression(Compression::SNAPPY),
        version_2().set_dictionary_enabled(false),
        version_2().set_dictionary_page_size_limit(400).set_compression(Compression::ZSTD(Default::default())),
    ]
}

#[test]
fn every_type_encoding_and_selection() {
    let (mut fixture, batch) = (Fixture::new(), sample(9000));
    for (number, writer) in writers().into_iter().enumerate() {
        let path = fixture.new_path();
        write(&path, &batch, writer.build());
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&path).unwrap()).unwrap().build().unwrap();
        let stored = concat_batches(&reader.schema(), &reader.map(Result::unwrap).collect::<Vec<_>>()).unwrap();
        let scan = fixture.scan(&path);
        let (id, text, nullable_text) = (column(&scan, 0), column(&scan, 1), column(&scan, 2));
        let remainder = |divisor| call("%", [id.clone(), bigint(divisor)]);
        let (ids, texts) = (stored.column(0).as_primitive::<Int64Type>(), stored.column(1).as_string::<i32>());
        let by_id = |keep: fn(i64) -> bool| BooleanArray::from_unary(ids, keep);
        let zero = Expr::literal(Value::String("0".into()), DataType::String);
        let selections = [
            (vec![], by_id(|_| true)),
            (vec![call("<>", [remainder(9), bigint(0)])], by_id(|id| id % 9 != 0)),
            (vec![call("=", [remainder(41), bigint(3)])], by_id(|id| id % 41 == 3)),
            (vec![call(">", [remainder(4400), bigint(4202)])], by_id(|id| id % 4400 > 4202)),
            (
                vec![call("<>", [text, zero]), call("isnull", [nullable_text])],
                (0..stored.num_rows()).map(|row| texts.value(row) != "0" && stored.column(2).is_null(row)).collect(),
            ),
        ];
        for (selection, (conditions, kept)) in selections.into_iter().enumerate() {
            let plan = with_conditions(&scan, conditions);
            let batches: Vec<RecordBatch> = start(&plan, plan.columns(), 1).unwrap().map(Result::unwrap).collect();
            let actual = concat_batches(&batches[0].schema(), &batches).unwrap();
            for ((actual, stored), column) in actual.columns().iter().zip(stored.columns()).zip(plan.columns()) {
                let expected: ArrayRef = to_working(&filter(stored, &kept).unwrap(), &column.data_type).unwrap();
                actual.to_data().validate_full().unwrap();
                assert!(*actual == expected, "writer {number}, selection {selection}, column {}", column.name);
            }
        }
    }
}

#[test]
fn a_fallible_condition_sees_only_rows_that_passed_those_before_it() {
    let mut fixture = Fixture::new();
    let table = fixture.table(&[DataType::Int64], &integers((0..1000).map(|n| n % 4)));
    let divides = call("=", [call("%", [bigint(3), column(&table, 0)]), bigint(1)]);
    let guarded = with_conditions(&table, vec![call("<>", [column(&table, 0), bigint(0)]), divides.clone()]);
    assert_eq!(run(&guarded, 1), integers([2; 250]));
    assert!(try_run(&with_conditions(&table, vec![divides]), &[], 1).is_err());
}

#[test]
fn partition_columns_and_columns_that_a_file_lacks() {
    let mut fixture = Fixture::new();
    let (folder, batch) = (fixture.new_path(), sample(3));
    for (partition, columns) in [("p=1", &[0, 13][..]), ("p=2", &[0])] {
        std::fs::create_dir_all(folder.join(partition)).unwrap();
        write(&folder.join(partition).join("a.parquet"), &batch.project(columns).unwrap(), Default::default());
    }
    let scan = fixture.scan(&folder);
    let plan = with_conditions(&scan, vec![call("=", [column(&scan, 0), column(&scan, 2)])]);
    let rows = run(&plan, 2);
    assert_eq!((rows.len(), &rows[0][2]), (2, &Value::Integer(1)));
    assert_eq!(rows[1], [Value::Integer(2), Value::Null, Value::Integer(2)]);
    assert_eq!(try_run(&scan, &[], 2).unwrap().len(), 6);
}

/// A file of one column, declared in Parquet's schema language.
fn write_column<T: parquet::data_type::DataType>(fixture: &mut Fixture, field: &str, values: &[T::T]) -> PathBuf {
    let path = fixture.new_path();
    let schema = Arc::new(parse_message_type(&format!("message m {{ {}; }}", field.to_uppercase())).unwrap());
    let mut writer = SerializedFileWriter::new(File::create(&path).unwrap(), schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
    path
}

#[test]
fn int96_reaches_beyond_the_years_of_nanoseconds() {
    const JULIAN_DAY_OF_1970: u32 = 2_440_588;
    let mut fixture = Fixture::new();
    let value = Int96::from(vec![5000, 0, JULIAN_DAY_OF_1970 + 2_000_000]);
    let path = write_column::<Int96Type>(&mut fixture, "required int96 t", &[value]);
    assert_eq!(run(&fixture.scan(&path), 1), integers([2_000_000 * 86_400_000_000 + 5]));
}

#[test]
fn decimals_of_every_stored_length() {
    const DIGITS: [u32; 16] = [2, 4, 6, 9, 11, 14, 16, 18, 21, 23, 26, 28, 31, 33, 35, 38];
    let mut fixture = Fixture::new();
    // Some writers use more bytes than the digits need.
    for (length, digits) in (1..).zip(DIGITS).chain([(16, 5)]) {
        let most = 10i128.pow(digits) - 1;
        let values = [most, -1, 0, 1, most / 3, -most];
        let stored = values.map(|value| FixedLenByteArray::from(value.to_be_bytes()[16 - length..].to_vec()));
        let field = format!("required fixed_len_byte_array({length}) d (decimal({digits}, 1))");
        let path = write_column::<FixedLenByteArrayType>(&mut fixture, &field, &stored);
        assert_eq!(run(&fixture.scan(&path), 1), values.map(|value| [Value::Decimal(value)]), "{field}");
    }
}

#[test]
fn unsigned_integers_and_milliseconds_are_not_read_as_stored() {
    let mut fixture = Fixture::new();
    for (annotation, expected) in [("int_8", -1), ("int_32", -1), ("uint_32", u32::MAX.into())] {
        let path = write_column::<Int32Type>(&mut fixture, &format!("required int32 n ({annotation})"), &[-1]);
        assert_eq!(run(&fixture.scan(&path), 1), integers([expected]), "{annotation}");
    }
    for (annotation, expected) in
        [("timestamp_millis", Value::Integer(-1000)), ("uint_64", Value::Decimal(u64::MAX.into()))]
    {
        let field = format!("required int64 n ({annotation})");
        let path = write_column::<parquet::data_type::Int64Type>(&mut fixture, &field, &[-1]);
        assert_eq!(run(&fixture.scan(&path), 1), [[expected]], "{annotation}");
    }
}

#[test]
fn a_footer_that_miscounts_rows_is_refused() {
    let mut fixture = Fixture::new();
    let path = write_column::<Int32Type>(&mut fixture, "required int32 n", &[1, 2, 3]);
    let (whole, footer) = (std::fs::read(&path).unwrap(), ParquetMetaDataReader::new());
    let footer = footer.parse_and_finish(&File::open(&path).unwrap()).unwrap();
    for rows in [2, 4, i64::MAX] {
        let group = footer.row_group(0).clone().into_builder().set_num_rows(rows).build().unwrap();
        let (mut bytes, footer) = (whole.clone(), footer.clone().into_builder().set_row_groups(vec![group]).build());
        ParquetMetaDataWriter::new(&mut bytes, &footer).finish().unwrap();
        std::fs::write(&path, bytes).unwrap();
        let scan = fixture.scan(&path);
        for outputs in [scan.columns(), &[]] {
            assert!(try_run(&scan, outputs, 1).unwrap_err().class().starts_with("FAILED_READ_FILE"));
        }
    }
}

#[test]
fn a_damaged_or_missing_file_is_named() {
    let (mut fixture, mut random) = (Fixture::new(), StdRng::seed_from_u64(6));
    let batch = sample(300).project(&[0, 1, 2, 5, 8, 14, 38]).unwrap();
    let uncompressed = writers().into_iter().map(|writer| writer.set_compression(Compression::UNCOMPRESSED));
    for writer in uncompressed.chain(writers().into_iter().take(2)) {
        let path = fixture.new_path();
        write(&path, &batch, writer.build());
        let (scan, whole) = (fixture.scan(&path), std::fs::read(&path).unwrap());
        let fails = || {
            let error = start(&scan, scan.columns(), 2).unwrap().find_map(Result::err);
            let named = |error: &Error| error.message().contains(path.to_str().unwrap());
            assert!(error.iter().all(|e| e.class().starts_with("FAILED_READ_FILE") && named(e)), "{error:?}");
            error.is_some()
        };
        let mut failures = 0;
        for _ in 0..150 {
            let mut bytes = whole.clone();
            (0..8).for_each(|_| bytes[random.random_range(4..whole.len())] = random.random());
            std::fs::write(&path, bytes).unwrap();
            failures += usize::from(fails());
        }
        assert!(failures > 0);
        std::fs::write(&path, &whole[..whole.len() / 4]).unwrap();
        assert!(fails());
        std::fs::remove_file(&path).unwrap();
        assert!(fails());
    }
}
