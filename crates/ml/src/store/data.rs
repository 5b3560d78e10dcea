//! What a model has learned, as the table that Spark keeps it in.

use std::cmp::Ordering;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, RecordBatch};
use planforge_functions::layout::{array_of, value_at};
use planforge_ir::{ColumnAllocator, DataType, Field, Result, Scan, ScanColumn, Value};
use planforge_storage::{Context, Location, Source};

use crate::vectors::{Builder, Vector, Vectors};
use crate::{Clusters, Kind, Learned};

/// The names and types of the columns. Each has one that is nested.
fn fields(kind: Kind) -> Vec<Field> {
    let (vector, list) = (DataType::vector, |of: DataType| DataType::Array(of.into()));
    let columns = match kind {
        Kind::StandardScaler => vec![("std", vector()), ("mean", vector())],
        Kind::MinMaxScaler => vec![("originalMin", vector()), ("originalMax", vector())],
        Kind::KMeans => vec![("clusterIdx", DataType::Int32), ("clusterCenter", vector())],
        _ => vec![("labelsArray", list(list(DataType::String)))],
    };
    columns.into_iter().map(|(name, data_type)| Field { name: name.to_owned(), data_type, nullable: true }).collect()
}

fn column_of<'a>(vectors: impl IntoIterator<Item = &'a Vec<f64>>) -> Result<ArrayRef> {
    let mut made = Builder::new(0);
    vectors.into_iter().for_each(|values| made.push(Vector::dense(values)));
    made.finish()
}

pub fn write(learned: &Learned, folder: &Path) -> Result<()> {
    let (kind, columns) = match learned {
        Learned::Moments(means, deviations) => {
            (Kind::StandardScaler, vec![column_of([deviations])?, column_of([means])?])
        }
        Learned::Extremes(least, greatest) => (Kind::MinMaxScaler, vec![column_of([least])?, column_of([greatest])?]),
        Learned::Clusters(Clusters { centers, .. }) => {
            (Kind::KMeans, vec![Arc::new(Int32Array::from_iter_values(0..centers.len() as i32)), column_of(centers)?])
        }
        Learned::Labels(all) => {
            let list = |labels: &Vec<String>| {
                Value::List(labels.iter().map(|own| Value::String(own.as_str().into())).collect())
            };
            let data_type = fields(Kind::StringIndexer).remove(0).data_type;
            (Kind::StringIndexer, vec![array_of([&Value::List(all.iter().map(list).collect())], &data_type)?])
        }
    };
    let batch = RecordBatch::try_from_iter(columns.into_iter().map(|column| ("", column)))?;
    planforge_storage::write_table(folder, &fields(kind), 0, &mut std::iter::once(Ok(batch)))
}

/// `None` if the table is not what a model of this kind has.
pub fn read(kind: Kind, place: &Location) -> Result<Option<Learned>> {
    let Some(columns) = read_columns(place, fields(kind))? else { return Ok(None) };
    let vectors = |column: &ArrayRef| {
        let dense = |vector: Result<Vector>| {
            let mut values = Vec::new();
            vector.map(|vector| vector.spread(&mut values)).map(|()| values)
        };
        Vectors::new(column)?.iter().map(dense).collect::<Result<Vec<_>>>()
    };
    let list = |value: &Value| if let Value::List(items) = value { Some(items.clone()) } else { None };
    let text = |value: &Value| if let Value::String(text) = value { Some(text.to_string()) } else { None };
    Ok(match kind {
        Kind::StringIndexer => {
            let all = list(&value_at(&columns[0], 0)?);
            all.and_then(|all| all.iter().map(|own| list(own)?.iter().map(text).collect()).collect())
                .map(Learned::Labels)
        }
        Kind::KMeans => {
            let mut numbered = Vec::new();
            for (row, center) in vectors(&columns[1])?.into_iter().enumerate() {
                numbered.push((value_at(&columns[0], row)?, center));
            }
            numbered.sort_by(|a, b| a.0.compare(&b.0).unwrap_or(Ordering::Equal));
            let centers = Vec::from_iter(numbered.into_iter().map(|(_, center)| center));
            let is_sound = centers.iter().all(|own| !own.is_empty() && own.len() == centers[0].len());
            is_sound.then_some(Learned::Clusters(Clusters { centers, summary: None }))
        }
        _ => match (vectors(&columns[0])?.swap_remove(0), vectors(&columns[1])?.swap_remove(0)) {
            (first, second) if first.len() != second.len() => None,
            (deviations, means) if kind == Kind::StandardScaler => Some(Learned::Moments(means, deviations)),
            (least, greatest) => Some(Learned::Extremes(least, greatest)),
        },
    })
}

/// `None` if there is no row.
fn read_columns(place: &Location, fields: Vec<Field>) -> Result<Option<Vec<ArrayRef>>> {
    let mut allocator = ColumnAllocator::default();
    let column =
        |(field, own): (usize, &Field)| ScanColumn { field, column: allocator.fresh("", own.data_type.clone()) };
    let columns = Vec::from_iter(fields.iter().enumerate().map(column));
    let source = Source { paths: vec![place.to_string()], schema: Some(fields), ..Source::default() };
    let table = planforge_storage::open("model", &source, &Context::default())?;
    let scan = Scan { partitions: table.all_partitions(), table: table.clone(), columns, conditions: Vec::new() };
    let mut batches = Vec::new();
    for split in table.splits(&scan)?.unwrap_or_default() {
        batches.extend(split.read()?.collect::<Result<Vec<_>>>()?);
    }
    let Some(first) = batches.iter().find(|batch| batch.num_rows() > 0) else { return Ok(None) };
    Ok(Some(arrow::compute::concat_batches(first.schema_ref(), &batches)?.columns().to_vec()))
}
