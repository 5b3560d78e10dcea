//! Spark's settings. One is honoured, known to leave answers alone, or refused: none is ignored in silence.

use std::collections::BTreeMap;

use planforge_functions::Zone;
use planforge_ir::{Error, EvalMode, Result};
use planforge_storage::{Context, Format, Location, Source};

const ANSI: &str = "spark.sql.ansi.enabled";
const AS_WRITTEN: &str = "planforge.planAsWritten";
const BROADCAST_THRESHOLD: &str = "spark.sql.autoBroadcastJoinThreshold";
const CORRUPT_RECORD: &str = "spark.sql.columnNameOfCorruptRecord";
const CSV_PRUNING: &str = "spark.sql.csv.parser.columnPruning.enabled";
const MERGE_SCHEMA: &str = "spark.sql.parquet.mergeSchema";
const OVERWRITE_MODE: &str = "spark.sql.sources.partitionOverwriteMode";
const PARQUET_CODEC: &str = "spark.sql.parquet.compression.codec";
const PARTITION_TYPES: &str = "spark.sql.sources.partitionColumnTypeInference.enabled";
const RECORDS_PER_FILE: &str = "spark.sql.files.maxRecordsPerFile";
const TIME_ZONE: &str = "spark.sql.session.timeZone";
const WAREHOUSE: &str = "spark.sql.warehouse.dir";

/// The settings that we honour, with their defaults.
const HONOURED: &[(&str, &str)] = &[
    (ANSI, "true"),
    (AS_WRITTEN, "false"),
    (BROADCAST_THRESHOLD, "10485760b"),
    (CORRUPT_RECORD, "_corrupt_record"),
    (CSV_PRUNING, "true"),
    (MERGE_SCHEMA, "false"),
    (OVERWRITE_MODE, "STATIC"),
    (PARQUET_CODEC, "snappy"),
    (PARTITION_TYPES, "true"),
    (RECORDS_PER_FILE, "0"),
    (TIME_ZONE, "UTC"),
    (WAREHOUSE, "spark-warehouse"),
];

const PARQUET_CODECS: [&str; 8] = ["none", "uncompressed", "snappy", "gzip", "brotli", "lz4", "lz4_raw", "zstd"];

/// Settings that change answers, with the one value that we implement.
const FIXED: &[(&str, &str)] = &[
    ("spark.sql.ansi.doubleQuotedIdentifiers", "false"),
    ("spark.sql.ansi.enforceReservedKeywords", "false"),
    ("spark.sql.caseSensitive", "false"),
    ("spark.sql.crossJoin.enabled", "true"),
    ("spark.sql.decimalOperations.allowPrecisionLoss", "true"),
    ("spark.sql.files.ignoreCorruptFiles", "false"),
    ("spark.sql.files.ignoreMissingFiles", "false"),
    ("spark.sql.groupByAliases", "true"),
    ("spark.sql.groupByOrdinal", "true"),
    ("spark.sql.jsonGenerator.ignoreNullFields", "true"),
    ("spark.sql.legacy.timeParserPolicy", "CORRECTED"),
    ("spark.sql.mapKeyDedupPolicy", "EXCEPTION"),
    ("spark.sql.orderByOrdinal", "true"),
    ("spark.sql.parquet.binaryAsString", "false"),
    ("spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED"),
    ("spark.sql.parquet.datetimeRebaseModeInWrite", "CORRECTED"),
    ("spark.sql.parquet.int96AsTimestamp", "true"),
    ("spark.sql.parquet.int96RebaseModeInRead", "CORRECTED"),
    ("spark.sql.parquet.int96RebaseModeInWrite", "CORRECTED"),
    ("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS"),
    ("spark.sql.parquet.writeLegacyFormat", "false"),
    ("spark.sql.parser.escapedStringLiterals", "false"),
    ("spark.sql.sources.default", "parquet"),
    ("spark.sql.storeAssignmentPolicy", "ANSI"),
    ("spark.sql.timestampType", "TIMESTAMP_LTZ"),
];

/// How the names of settings start that only tune Spark's own engine or cluster.
const TUNING: &[&str] = &[
    "hive.exec.dynamic.partition",
    "hive.exec.max.dynamic.partitions",
    "hive.exec.parallel",
    "hive.merge.",
    "mapred.reduce.tasks",
    "mapreduce.job.reduces",
    "spark.app.",
    "spark.broadcast.",
    "spark.cleaner.",
    "spark.cores.max",
    "spark.default.parallelism",
    "spark.driver.",
    "spark.dynamicAllocation.",
    "spark.eventLog.",
    "spark.executor.",
    "spark.io.compression.",
    "spark.kryo",
    "spark.kubernetes.",
    "spark.local.dir",
    "spark.locality.",
    "spark.log.",
    "spark.master",
    "spark.memory.",
    "spark.network.",
    "spark.rdd.compress",
    "spark.reducer.",
    "spark.rpc.",
    "spark.scheduler.",
    "spark.serializer",
    "spark.shuffle.",
    "spark.speculation",
    "spark.sql.adaptive.",
    "spark.sql.broadcastTimeout",
    "spark.sql.cbo.",
    "spark.sql.codegen.",
    "spark.sql.constraintPropagation.",
    "spark.sql.csv.filterPushdown.",
    "spark.sql.debug.",
    "spark.sql.defaultSizeInBytes",
    "spark.sql.exchange.",
    "spark.sql.execution.arrow.",
    "spark.sql.execution.sortBeforeRepartition",
    "spark.sql.execution.topKSortFallbackThreshold",
    "spark.sql.execution.useObjectHashAggregateExec",
    "spark.sql.files.maxPartition",
    "spark.sql.files.minPartitionNum",
    "spark.sql.files.openCostInBytes",
    "spark.sql.hive.convertMetastoreParquet",
    "spark.sql.hive.metastorePartitionPruning",
    "spark.sql.inMemoryColumnarStorage.",
    "spark.sql.join.",
    "spark.sql.json.filterPushdown.",
    "spark.sql.leafNodeDefaultParallelism",
    "spark.sql.limit.",
    "spark.sql.maxConcurrentOutputFileWriters",
    "spark.sql.maxPlanStringLength",
    "spark.sql.objectHashAggregate.",
    "spark.sql.optimizer.dynamicPartitionPruning.",
    "spark.sql.optimizer.excludedRules",
    "spark.sql.optimizer.inSetConversionThreshold",
    "spark.sql.optimizer.maxIterations",
    "spark.sql.optimizer.nestedSchemaPruning.",
    "spark.sql.optimizer.runtime",
    "spark.sql.orc.",
    "spark.sql.parquet.aggregatePushdown",
    "spark.sql.parquet.columnarReaderBatchSize",
    "spark.sql.parquet.enableNestedColumnVectorizedReader",
    "spark.sql.parquet.enableVectorizedReader",
    "spark.sql.parquet.filterPushdown",
    "spark.sql.repl.",
    "spark.sql.shuffle.",
    "spark.sql.sort.",
    "spark.sql.sources.bucketing.",
    "spark.sql.sources.parallelPartitionDiscovery.",
    "spark.sql.statistics.",
    "spark.sql.subexpressionElimination.",
    "spark.sql.ui.",
    "spark.sql.windowExec.",
    "spark.storage.",
    "spark.task.",
    "spark.ui.",
    "spark.yarn.",
];

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub mode: EvalMode,
    pub broadcast_threshold: Option<i64>,
    pub as_written: bool,
    pub zone: Zone,
    pub reading: Context,
    /// The text of each setting that was set.
    pub written: BTreeMap<String, String>,
}

impl Default for Settings {
    fn default() -> Settings {
        let (zone, reading, written) = Default::default();
        Settings { mode: EvalMode::Ansi, broadcast_threshold: None, as_written: false, zone, reading, written }
    }
}

impl Settings {
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let (key, value) = (key.trim(), value.trim());
        let invalid = |class, wanted: &str| Error::new(class, format!("{key} must be {wanted}, and not `{value}`."));
        let mismatch = |wanted: &str| invalid("INVALID_CONF_VALUE.TYPE_MISMATCH", wanted);
        let flag = || value.to_lowercase().parse::<bool>().map_err(|_| mismatch("true or false"));
        let one_of = |options: &[&str]| match options.iter().any(|option| option.eq_ignore_ascii_case(value)) {
            true => Ok(()),
            false => Err(invalid("INVALID_CONF_VALUE.OUT_OF_RANGE_OF_OPTIONS", &options.join(" or "))),
        };
        match (key, FIXED.iter().find(|(name, _)| *name == key)) {
            (ANSI, _) => self.mode = if flag()? { EvalMode::Ansi } else { EvalMode::Legacy },
            (AS_WRITTEN, _) => self.as_written = flag()?,
            (BROADCAST_THRESHOLD, _) => {
                self.broadcast_threshold = Some(bytes(value).ok_or_else(|| mismatch("a size such as 10MB, or -1"))?);
            }
            (CORRUPT_RECORD, _) => self.reading.corrupt_record_column = value.to_owned(),
            (CSV_PRUNING, _) => self.reading.prunes_csv_columns = flag()?,
            (MERGE_SCHEMA, _) => self.reading.merge_schema = flag()?,
            (OVERWRITE_MODE, _) => one_of(&["STATIC", "DYNAMIC"])?,
            (PARQUET_CODEC, _) => one_of(&PARQUET_CODECS)?,
            (PARTITION_TYPES, _) => self.reading.infers_partition_types = flag()?,
            (RECORDS_PER_FILE, _) => value.parse::<i64>().map(drop).map_err(|_| mismatch("a whole number"))?,
            (TIME_ZONE, _) => {
                let zone = Zone::parse(value);
                self.zone = zone.map_err(|_| invalid("INVALID_CONF_VALUE.TIME_ZONE", "a region or an offset"))?;
            }
            (WAREHOUSE, _) => drop(Location::parse(value)?),
            (_, Some((_, only))) if value.eq_ignore_ascii_case(only) => {}
            (_, Some((_, only))) => {
                let error = Error::not_implemented(format_args!("{key}={value}"));
                return Err(error.with_help(format!("it can only be {only}")));
            }
            _ if TUNING.iter().any(|start| key.starts_with(start)) => {}
            _ => {
                let known = HONOURED.iter().chain(FIXED).map(|(key, _)| *key);
                return Err(Error::not_implemented(format_args!("The setting `{key}`")).suggest(key, known));
            }
        }
        self.written.insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    /// The same settings with one as it is in `initial`.
    pub fn with_reset(&self, key: &str, initial: &Settings) -> Result<Settings> {
        let mut settings = Settings::default();
        let mut kept = self.written.iter().filter(|(own, _)| *own != key).chain(initial.written.get_key_value(key));
        kept.try_for_each(|(key, value)| settings.set(key, value))?;
        Ok(settings)
    }

    /// A setting's text, if it was set or has a default here.
    pub fn get(&self, key: &str) -> Option<&str> {
        let default = || HONOURED.iter().chain(FIXED).find(|(name, _)| *name == key).map(|(_, value)| *value);
        self.written.get(key).map(String::as_str).or_else(default)
    }

    /// Every setting that has a value here.
    pub fn all(&self) -> BTreeMap<String, String> {
        let defaults = HONOURED.iter().chain(FIXED).map(|(key, value)| (key.to_string(), value.to_string()));
        defaults.chain(self.written.clone()).collect()
    }

    /// Those that a session on a cluster is given. The others are fixed when a cluster starts.
    pub fn for_cluster(&self) -> BTreeMap<String, String> {
        let mut all = self.all();
        all.retain(|key, _| key.starts_with("spark.sql.") && key != WAREHOUSE && !key.starts_with("spark.sql.ui."));
        all
    }

    pub fn warehouse(&self) -> &str {
        self.get(WAREHOUSE).unwrap_or_default()
    }

    /// Gives a write the session's value for each option that it lacks.
    pub fn complete(&self, target: &mut Source) {
        let codec = (target.format == Format::Parquet).then_some(("compression", PARQUET_CODEC));
        let shared = [("partitionoverwritemode", OVERWRITE_MODE), ("maxrecordsperfile", RECORDS_PER_FILE)];
        for (option, key) in shared.into_iter().chain(codec) {
            target.options.entry(option.to_owned()).or_insert_with(|| self.get(key).unwrap_or_default().to_owned());
        }
    }
}

/// A size as Spark writes it: a whole number, and perhaps a unit that is a power of 1024.
fn bytes(text: &str) -> Option<i64> {
    let text = text.to_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = match &text[number.len()..] {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 1,
        "m" | "mb" | "mib" => 2,
        "g" | "gb" | "gib" => 3,
        "t" | "tb" | "tib" => 4,
        "p" | "pb" | "pib" => 5,
        _ => return None,
    };
    number.parse::<i64>().ok()?.checked_mul(1024i64.pow(power))
}

#[cfg(test)]
mod tests {
    use super::bytes;

    #[test]
    fn sizes_are_read_as_spark_reads_them() {
        for (text, size) in [("-1", -1), ("0", 0), ("12b", 12), ("2k", 2048), ("10MB", 10 << 20), ("1g", 1 << 30)] {
            assert_eq!(bytes(text), Some(size), "{text}");
        }
        for text in ["", "MB", "1.5m", "10 MB", "10x", "9999999p"] {
            assert_eq!(bytes(text), None, "{text}");
        }
    }
}
