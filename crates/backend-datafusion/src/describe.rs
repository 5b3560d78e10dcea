//! DataFusion's text of a plan, without the byte ranges of files, which depend on what wrote them.

use datafusion_datasource::source::DataSourceExec;
use datafusion_datasource_parquet::source::ParquetSource;
use datafusion_physical_plan::{ExecutionPlan, displayable};

/// A line for each operator, with its inputs indented below it.
pub fn describe(plan: &dyn ExecutionPlan) -> String {
    let mut text = String::new();
    let mut pending = vec![(plan, 0)];
    while let Some((node, depth)) = pending.pop() {
        let line = displayable(node).one_line().to_string();
        text += &"  ".repeat(depth);
        text += with_table_for_files(node, &line).as_ref().unwrap_or(&line).trim_end();
        text.push('\n');
        pending.extend(node.children().into_iter().rev().map(|input| (input.as_ref(), depth + 1)));
    }
    text
}

fn with_table_for_files(node: &dyn ExecutionPlan, line: &str) -> Option<String> {
    let (scan, _) = node.downcast_ref::<DataSourceExec>()?.downcast_to_file_source::<ParquetSource>()?;
    let mut files: Vec<_> = scan.file_groups.iter().flat_map(|group| group.iter()).map(|file| file.path()).collect();
    files.sort();
    files.dedup();
    let table = files.first()?.parts().next()?;
    // Braces in a path are percent-encoded, so the first closing one ends the list.
    let (before, rest) = line.split_once("file_groups={")?;
    let (_, after) = rest.split_once('}')?;
    Some(format!("{before}table={}, files={}{after}", table.as_ref(), files.len()))
}
