//! Spark's settings. One is honoured, known to leave answers alone, or refused: none is ignored in silence.

use planforge_ir::{Error, EvalMode, Result};

const ANSI: &str = "spark.sql.ansi.enabled";
const BROADCAST_THRESHOLD: &str = "spark.sql.autoBroadcastJoinThreshold";
const TIME_ZONE: &str = "spark.sql.session.timeZone";
const NAMES_OF_UTC: [&str; 6] = ["UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00"];

/// Settings that change answers, with Spark's default, which is the one value that we implement.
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
    ("spark.sql.legacy.timeParserPolicy", "CORRECTED"),
    ("spark.sql.orderByOrdinal", "true"),
    ("spark.sql.parquet.binaryAsString", "false"),
    ("spark.sql.parquet.compression.codec", "snappy"),
    ("spark.sql.parquet.int96AsTimestamp", "true"),
    ("spark.sql.parquet.mergeSchema", "false"),
    ("spark.sql.parser.escapedStringLiterals", "false"),
    ("spark.sql.sources.default", "parquet"),
    ("spark.sql.sources.partitionColumnTypeInference.enabled", "true"),
    ("spark.sql.sources.partitionOverwriteMode", "STATIC"),
    ("spark.sql.storeAssignmentPolicy", "ANSI"),
    ("spark.sql.timestampType", "TIMESTAMP_LTZ"),
];

/// How the names of settings start that only tune Spark's own engine or cluster.
const TUNING: &[&str] = &[
    "spark.app.",
    "spark.default.parallelism",
    "spark.driver.",
    "spark.dynamicAllocation.",
    "spark.eventLog.",
    "spark.executor.",
    "spark.kryo",
    "spark.locality.",
    "spark.master",
    "spark.memory.",
    "spark.network.",
    "spark.scheduler.",
    "spark.serializer",
    "spark.shuffle.",
    "spark.speculation",
    "spark.sql.adaptive.",
    "spark.sql.broadcastTimeout",
    "spark.sql.cbo.",
    "spark.sql.codegen.",
    "spark.sql.constraintPropagation.",
    "spark.sql.exchange.",
    "spark.sql.execution.arrow.",
    "spark.sql.files.maxPartition",
    "spark.sql.files.minPartitionNum",
    "spark.sql.files.openCostInBytes",
    "spark.sql.inMemoryColumnarStorage.",
    "spark.sql.join.",
    "spark.sql.optimizer.dynamicPartitionPruning.",
    "spark.sql.optimizer.runtime",
    "spark.sql.parquet.aggregatePushdown",
    "spark.sql.parquet.enableVectorizedReader",
    "spark.sql.parquet.filterPushdown",
    "spark.sql.shuffle.",
    "spark.sql.sources.parallelPartitionDiscovery.",
    "spark.sql.statistics.",
    "spark.task.",
    "spark.ui.",
    "spark.yarn.",
];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub mode: EvalMode,
    pub broadcast_threshold: Option<i64>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { mode: EvalMode::Ansi, broadcast_threshold: None }
    }
}

impl Settings {
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let (key, value) = (key.trim(), value.trim());
        let mismatch = |wanted: &str| {
            Error::new("INVALID_CONF_VALUE.TYPE_MISMATCH", format!("{key} must be {wanted}, and not `{value}`."))
        };
        let only = |supported: &str| {
            Error::not_implemented(format_args!("{key}={value}")).with_help(format!("it can only be {supported}"))
        };
        match (key, FIXED.iter().find(|(name, _)| *name == key)) {
            (ANSI, _) => {
                let enabled: bool = value.to_lowercase().parse().map_err(|_| mismatch("true or false"))?;
                self.mode = if enabled { EvalMode::Ansi } else { EvalMode::Legacy };
            }
            (BROADCAST_THRESHOLD, _) => {
                self.broadcast_threshold = Some(bytes(value).ok_or_else(|| mismatch("a size such as 10MB, or -1"))?);
            }
            (TIME_ZONE, _) if NAMES_OF_UTC.contains(&value) => {}
            (TIME_ZONE, _) => return Err(only("UTC")),
            (_, Some((_, default))) if value.eq_ignore_ascii_case(default) => {}
            (_, Some((_, default))) => return Err(only(default)),
            _ if TUNING.iter().any(|start| key.starts_with(start)) => {}
            _ => {
                let known = [ANSI, BROADCAST_THRESHOLD, TIME_ZONE].into_iter().chain(FIXED.iter().map(|(key, _)| *key));
                return Err(Error::not_implemented(format_args!("The setting `{key}`")).suggest(key, known));
            }
        }
        Ok(())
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
