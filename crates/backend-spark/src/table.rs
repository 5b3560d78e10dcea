//! The tables of a plan for Spark. Parquet files that open here are taken to be the ones that the cluster sees at that
//! path, and give the optimizer all that their footers hold. Of any other table the cluster tells the columns and a size.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use planforge_binder::Cluster;
use planforge_binder::unresolved::Name;
use planforge_connect_proto::analyze_plan_request::{self as request, Analyze};
use planforge_connect_proto::relation::RelType;
use planforge_connect_proto::{self as proto, analyze_plan_response, read, types};
use planforge_ir::{
    ColumnStatistics, DataType, Error, Field, Partition, PartitionSet, Result, Sample, Summary, Table, TableRef,
};
use planforge_sql::print::{identifier, type_name};
use planforge_storage::{Context, Format, Source};

use crate::SparkBackend;

/// The bytes that a value is taken to need in a file, and the size of a table of which Spark gives none.
const VALUE_BYTES: f64 = 6.0;
const UNKNOWN_BYTES: f64 = 1e12;

/// Where the cluster finds a table's rows.
#[derive(Debug)]
pub(crate) enum Place {
    /// Files, by absolute paths.
    Files(Source),
    /// A table of its catalog, by its quoted name.
    Catalog(String),
    /// Rows that it keeps for this session, until the table is dropped.
    Kept(proto::CachedRemoteRelation),
}

#[derive(Debug)]
pub(crate) struct ClusterTable {
    name: String,
    pub place: Place,
    fields: Vec<Field>,
    local: Option<TableRef>,
    whole: [Partition; 1],
    rows: OnceLock<f64>,
    backend: SparkBackend,
}

pub(crate) fn relation(kind: RelType) -> proto::Relation {
    proto::Relation { common: None, rel_type: Some(kind) }
}

pub(crate) fn format_name(format: Format) -> &'static str {
    match format {
        Format::Parquet | Format::Detect => "parquet",
        Format::Csv => "csv",
        Format::Json => "json",
        Format::Text => "text",
        Format::Jdbc => "jdbc",
    }
}

/// Columns as `CREATE TABLE` lists them.
pub(crate) fn column_list(fields: &[Field]) -> String {
    Vec::from_iter(fields.iter().map(|field| format!("{} {}", identifier(&field.name), type_name(&field.data_type))))
        .join(", ")
}

/// A relative path starts at our working folder, and not at the server's.
pub(crate) fn absolute(path: &str) -> Result<String> {
    if path.split('/').next().is_some_and(|first| first.ends_with(':')) {
        return Ok(path.to_owned());
    }
    let whole = std::path::absolute(path)
        .map_err(|cause| Error::new("PATH_NOT_FOUND", format!("`{path}` is no path: {cause}.")))?;
    Ok(whole.display().to_string())
}

impl Place {
    pub fn relation(&self) -> proto::Relation {
        let read = |read_type| RelType::Read(proto::Read { read_type: Some(read_type), is_streaming: false });
        relation(match self {
            Place::Files(source) => read(read::ReadType::DataSource(read::DataSource {
                format: Some(format_name(source.format).to_owned()),
                schema: source.schema.as_deref().map(column_list),
                options: source.options.clone(),
                paths: source.paths.clone(),
                ..Default::default()
            })),
            Place::Catalog(name) => read(read::ReadType::NamedTable(read::NamedTable {
                unparsed_identifier: name.clone(),
                ..Default::default()
            })),
            Place::Kept(kept) => RelType::CachedRemoteRelation(kept.clone()),
        })
    }

    fn plan(&self) -> Option<proto::Plan> {
        Some(proto::Plan { op_type: Some(proto::plan::OpType::Root(self.relation())) })
    }
}

impl SparkBackend {
    pub(crate) fn table_at(&self, name: &str, place: Place, fields: Vec<Field>, local: Option<TableRef>) -> TableRef {
        let (name, whole, rows) = (name.to_owned(), [Partition { values: Vec::new() }], OnceLock::new());
        TableRef::new(Arc::new(ClusterTable { name, place, fields, local, whole, rows, backend: self.clone() }))
    }

    fn fields_at(&self, place: &Place) -> Result<Vec<Field>> {
        let answer = self.client()?.analyze(Analyze::Schema(request::Schema { plan: place.plan() }))?;
        let schema = if let Some(analyze_plan_response::Result::Schema(own)) = answer { own.schema } else { None };
        let (DataType::Struct(fields), _) = types::decode(schema.as_ref())? else {
            return Err(Error::internal("Spark gave a schema that is no struct."));
        };
        Ok(fields
            .iter()
            .map(|own| Field { name: own.name.clone(), data_type: own.data_type.clone(), nullable: true })
            .collect())
    }
}

impl Cluster for SparkBackend {
    fn open(&self, name: &str, source: &Source, context: &Context) -> Result<TableRef> {
        let paths: Vec<String> = source.paths.iter().map(|path| absolute(path)).collect::<Result<_>>()?;
        let mut there = Source { paths, ..source.clone() };
        if source.format == Format::Detect {
            there.format = planforge_storage::detect_format(source, context).unwrap_or(Format::Parquet);
            if there.format == Format::Csv {
                let error =
                    Error::not_implemented(format_args!("On Spark, guessing the dialect of the CSV table `{name}`"));
                return Err(error.with_help("declare it with CREATE TEMP VIEW … USING csv OPTIONS (…)"));
            }
            if there.format == Format::Json {
                there.options.insert("mode".to_owned(), "FAILFAST".to_owned());
            }
        }
        let is_here = there.format == Format::Parquet && there.paths.iter().all(|path| path.starts_with('/'));
        let local = match (is_here || !self.has_remote()).then(|| planforge_storage::open(name, source, context)) {
            Some(Err(error)) if !self.has_remote() => return Err(error),
            opened => opened.and_then(Result::ok),
        };
        let fields = match &local {
            Some(table) => table.fields().to_vec(),
            None => self.fields_at(&Place::Files(there.clone()))?,
        };
        // With the columns given, Spark does not open the files for them again.
        if self.has_remote() {
            there.schema = Some(fields.clone());
        }
        Ok(self.table_at(name, Place::Files(there), fields, local))
    }

    fn table(&self, name: &[Name]) -> Result<Option<TableRef>> {
        if !self.has_remote() {
            return Ok(None);
        }
        let place = Place::Catalog(Vec::from_iter(name.iter().map(|part| identifier(&part.text))).join("."));
        match self.fields_at(&place) {
            Err(error) if error.class() == "TABLE_OR_VIEW_NOT_FOUND" => Ok(None),
            fields => Ok(Some(self.table_at(name.last().map_or("", |last| &last.text), place, fields?, None))),
        }
    }
}

impl ClusterTable {
    fn estimated_bytes(&self) -> Option<f64> {
        let explain =
            request::Explain { plan: self.place.plan(), explain_mode: request::explain::ExplainMode::Cost.into() };
        let analyze_plan_response::Result::Explain(plan) =
            self.backend.client().ok()?.analyze(Analyze::Explain(explain)).ok()??
        else {
            return None;
        };
        let (number, unit) = plan.explain_string.split_once("sizeInBytes=")?.1.split_once(' ')?;
        Some(number.parse::<f64>().ok()? * 1024_f64.powi("BKMGTP".find(unit.chars().next()?)? as i32))
    }
}

impl Table for ClusterTable {
    fn name(&self) -> &str {
        &self.name
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn partition_field_count(&self) -> usize {
        self.local.as_ref().map_or(0, |local| local.partition_field_count())
    }

    fn partitions(&self) -> &[Partition] {
        self.local.as_ref().map_or(&self.whole, |local| local.partitions())
    }

    fn guess_rows(&self, partitions: &PartitionSet) -> f64 {
        let asked =
            || self.estimated_bytes().unwrap_or(UNKNOWN_BYTES) / (VALUE_BYTES * self.fields.len().max(1) as f64);
        self.local.as_ref().map_or_else(|| self.rows.get_or_init(asked).max(1.0), |local| local.guess_rows(partitions))
    }

    fn rows(&self, partitions: &PartitionSet) -> Result<u64> {
        self.local.as_ref().map_or_else(|| Ok(self.guess_rows(partitions) as u64), |local| local.rows(partitions))
    }

    fn column_statistics(&self, partitions: &PartitionSet, field: usize) -> Result<ColumnStatistics> {
        self.local.as_ref().map_or(Ok(ColumnStatistics::default()), |local| local.column_statistics(partitions, field))
    }

    fn sample(&self, partitions: &PartitionSet, field: usize) -> Option<Sample> {
        self.local.as_ref()?.sample(partitions, field)
    }

    fn summary(&self) -> Option<&Summary> {
        self.local.as_ref()?.summary()
    }

    fn shown_order(&self) -> Vec<usize> {
        self.local.as_ref().map_or_else(|| (0..self.fields.len()).collect(), |local| local.shown_order())
    }

    fn metadata_time(&self) -> Duration {
        self.local.as_ref().map_or(Duration::ZERO, |local| local.metadata_time())
    }
}

impl Drop for ClusterTable {
    fn drop(&mut self) {
        if let (Place::Kept(kept), Some(client)) = (&self.place, &self.backend.client) {
            let command = proto::RemoveCachedRemoteRelationCommand { relation: Some(kept.clone()) };
            client.send(proto::command::CommandType::RemoveCachedRemoteRelationCommand(command));
        }
    }
}
