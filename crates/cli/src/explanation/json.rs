//! An explanation as one JSON object.

use std::io::{self, Write};

use planforge::{Explanation, Firing, Outcome, Pass, Reading, Tree};
use serde_json::{Value, json};

use super::milliseconds;

pub fn write(explanation: &Explanation, sink: &mut dyn Write) -> io::Result<()> {
    let mut object = json!({
        "rules_applied": explanation.rules_applied,
        "handed_back": explanation.handed_back,
        "warnings": explanation.warnings,
        "planning_ms": milliseconds(explanation.planning_time),
        "metadata_ms": milliseconds(explanation.metadata_time),
    });
    object["before"] = tree(&explanation.before);
    object["after"] = tree(&explanation.after);
    if let Some(lowered) = &explanation.lowered {
        object["lowered"] = lowered.as_str().into();
    }
    if let Some(trace) = &explanation.trace {
        object["trace"] = trace.passes.iter().map(pass).collect();
    }
    writeln!(sink, "{object}")
}

fn tree(node: &Tree) -> Value {
    let rows = node.rows.map(|rows| rows.ceil() as u64);
    let mut object = json!({ "operator": node.line.operator, "detail": node.line.detail, "rows": rows });
    if let Some(actual) = node.actual {
        let reading = |reading: Reading| json!({ "skipped": reading.skipped(), "of": reading.of });
        object["actual"] = json!({
            "rows": actual.rows,
            "cut_short": actual.is_cut_short,
            "estimate_error": node.estimate_error(),
            "ms": actual.time.map(milliseconds),
            "bytes": actual.bytes,
            "spilled_bytes": actual.spilled_bytes,
            "partitioned_at_run_time": actual.is_partitioned_late,
            "files": actual.files.map(reading),
            "row_groups": actual.row_groups.map(reading),
        });
    }
    object["inputs"] = node.inputs.iter().map(tree).collect();
    object
}

fn pass(pass: &Pass) -> Value {
    json!({
        "pass": pass.name,
        "ms": milliseconds(pass.time),
        "egraph": pass.graph.map(|size| json!({ "nodes": size.nodes, "classes": size.classes })),
        "removed": pass.diff.removed,
        "added": pass.diff.added,
        "firings": Vec::from_iter(pass.firings.iter().filter(|firing| firing.outcome != Outcome::Known).map(firing)),
    })
}

fn firing(firing: &Firing) -> Value {
    let lost = match firing.outcome {
        Outcome::Lost { cost, best } => json!({ "cost_ms": cost.milliseconds(), "best_ms": best.milliseconds() }),
        _ => Value::Null,
    };
    json!({
        "rule": firing.rule,
        "ms": milliseconds(firing.time),
        "removed": firing.diff.removed,
        "added": firing.diff.added,
        "lost": lost,
    })
}
