//! Scans. Polars gets a list of files and infers nothing from their paths: partition values are looked up by file.

use std::collections::HashMap;

use planforge_ir::{Column, DataType, Error, Result, Scan, Value};
use planforge_lowering::{FileGroup, Kernel, Origin, ScannedFile, file_groups};
use polars::io::HiveOptions;
use polars::prelude::{self as pl, IdxCa, IdxSize, LazyFrame, PlRefPath, PlSmallStr, ScanArgsParquet, TimeUnit};

use crate::bridge::{from_arrow, internal, polars_type, to_any_arrow};
use crate::expression::{literal, series};
use crate::lowering::Lowering;

/// The column that holds each row's path.
const PATH: PlSmallStr = PlSmallStr::from_static("(path of the file)");

impl Lowering {
    pub fn scan(&mut self, scan: &Scan, columns: &[Column]) -> Result<LazyFrame> {
        let sources = file_groups(scan)?.iter().map(|group| self.source(scan, group)).collect::<Result<_>>()?;
        let rows = self.concatenate(sources, columns)?;
        self.filter(rows, &scan.conditions)
    }

    fn source(&mut self, scan: &Scan, group: &FileGroup) -> Result<(LazyFrame, Vec<(Column, pl::Expr)>)> {
        let paths = group.files.iter().map(path).collect::<Result<Vec<_>>>()?;
        self.tables.insert(paths[0].to_string(), scan.table.name().to_owned());
        let arguments = ScanArgsParquet {
            glob: false,
            hive_options: HiveOptions::new_disabled(),
            include_file_paths: group
                .origins
                .iter()
                .any(|origin| matches!(origin, Origin::Partition(_)))
                .then_some(PATH),
            ..ScanArgsParquet::default()
        };
        let unreadable = |cause| group.files[0].file.read_error(cause);
        let mut rows = LazyFrame::scan_parquet_files(paths.iter().cloned().collect(), arguments).map_err(unreadable)?;
        let schema = rows.collect_schema().map_err(unreadable)?;

        let values = scan.columns.iter().zip(&group.origins).map(|(item, origin)| {
            let data_type = &item.column.data_type;
            let value = match *origin {
                Origin::Stored(index) => {
                    let name = group.footer.file_metadata().schema().get_fields()[index].name();
                    let stored = schema.try_get(name).map_err(unreadable)?.clone();
                    self.stored(pl::Field::new(name.into(), stored), data_type, &group.files[0])?
                }
                Origin::Partition(position) => {
                    let values =
                        group.files.iter().map(|file| &scan.table.partitions()[file.partition].values[position]);
                    self.by_file(&paths, series(PlSmallStr::EMPTY, values, data_type)?)
                }
                Origin::Missing => literal(&Value::Null, data_type)?,
            };
            Ok((item.column.clone(), value))
        });
        Ok((rows, values.collect::<Result<_>>()?))
    }

    /// A column of the files, in the type in which Polars holds `data_type`.
    fn stored(&self, field: pl::Field, data_type: &DataType, first: &ScannedFile) -> Result<pl::Expr> {
        let (column, target) = (pl::Expr::Column(field.name.clone()), polars_type(data_type));
        let unit = match field.dtype {
            pl::DataType::Datetime(unit, _) | pl::DataType::Duration(unit) => Some(unit),
            _ => None,
        };
        Ok(match unit {
            _ if field.dtype == target => column,
            // Polars obeys a file's Arrow schema, which Spark ignores, and reads seconds as milliseconds.
            Some(TimeUnit::Milliseconds) if *data_type == DataType::Int64 => {
                let what = format!("Reading the Arrow time column `{}` as BIGINT on the Polars backend", field.name);
                return Err(Error::not_implemented(what));
            }
            Some(unit) if unit == TimeUnit::Microseconds || *data_type == DataType::Int64 => column.cast(target),
            _ => {
                let kernel = Kernel::conversion(first.file.clone(), data_type);
                self.function(&kernel.to_string(), vec![column], target, move |inputs| {
                    let stored = inputs[0].as_materialized_series();
                    refuse_saturated_timestamps(stored)?;
                    let array = kernel.run(&[to_any_arrow(stored)?], stored.len())?;
                    from_arrow(PlSmallStr::EMPTY, &array, kernel.data_type())
                })
            }
        })
    }

    /// On each row, the one of `values` that stands where the row's file does in `paths`.
    fn by_file(&self, paths: &[PlRefPath], values: pl::Series) -> pl::Expr {
        let places: HashMap<String, IdxSize> = paths.iter().map(ToString::to_string).zip(0..).collect();
        self.function("partition_value", vec![pl::Expr::Column(PATH)], values.dtype().clone(), move |inputs| {
            let place = |path: Option<&str>| {
                let found = path.and_then(|path| places.get(path).copied());
                found.ok_or_else(|| Error::internal("Polars read a file that it was not given."))
            };
            if let Some(paths) = inputs[0].as_scalar_column().filter(|paths| !paths.is_empty()) {
                return Ok(values.new_from_index(place(paths.scalar().value().extract_str())? as usize, paths.len()));
            }
            let places = inputs[0].str().map_err(internal)?.iter().map(place).collect::<Result<_>>()?;
            values.take(&IdxCa::from_vec(PlSmallStr::EMPTY, places)).map_err(internal)
        })
    }
}

/// Absolute, so that Polars takes no part of it for a home folder or a URL's scheme.
fn path(ScannedFile { file, .. }: &ScannedFile) -> Result<PlRefPath> {
    let absolute = std::path::absolute(file.path()).map_err(|cause| file.read_error(cause))?;
    PlRefPath::try_from_pathbuf(absolute).map_err(|cause| file.read_error(cause))
}

/// Polars decodes INT96 as nanoseconds, and gives the largest for any that do not fit.
fn refuse_saturated_timestamps(stored: &pl::Series) -> Result<()> {
    match stored.try_datetime() {
        Some(instants) if instants.physical().iter().any(|instant| instant == Some(i64::MAX)) => {
            Err(Error::not_implemented("Reading an INT96 timestamp before 1678 or after 2261 on the Polars backend"))
        }
        _ => Ok(()),
    }
}
