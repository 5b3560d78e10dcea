//! Finds work that a backend may leave undone, and whose errors it may therefore lose.

use planforge_ir::{Column, ColumnSet, Operator, Plan, Query};

/// Whether some step between the root and the first join or union computes a column that no later step reads.
pub fn computes_unread_column(query: &Query) -> bool {
    has_unread(&query.plan, &query.outputs.iter().map(|output| output.column.id).collect())
}

fn has_unread(plan: &Plan, read_above: &ColumnSet) -> bool {
    let [input] = plan.inputs() else { return false };
    let is_computed = |column: &&Column| match plan.operator() {
        // Its results may have the ids of its arguments.
        Operator::HashAggregate(aggregate) => !aggregate.keys.contains(column),
        _ => !input.column_set().contains(column.id),
    };
    let mut read = plan.operator().columns_read();
    read.extend(read_above.iter());
    plan.columns().iter().filter(is_computed).any(|column| !read_above.contains(column.id)) || has_unread(input, &read)
}
