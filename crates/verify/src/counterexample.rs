//! Tells whether the two sides of a firing differ on a database, and shows the smallest on which they do.

use planforge_ir::print::{Names, Tree, literal};
use planforge_ir::{DataType, Operator, Plan, Table};
use planforge_optimizer::Rewrite;

use crate::database::Database;
use crate::interpreter::{Outcome, run, sorted_columns};
use crate::rows::{self, Row};

/// `None` if the trial says nothing: the answer is open, or the plan failed before the rewrite too.
pub(crate) fn differs(Rewrite { before, after }: &Rewrite, database: &Database) -> Option<bool> {
    let Outcome::Rows(expected) = run(before, database) else { return None };
    match run(after, database) {
        Outcome::Rows(actual) => Some(
            expected.len() != actual.len() || expected.iter().zip(&actual).any(|(a, b)| rows::compare(a, b).is_ne()),
        ),
        Outcome::Failure(_) => (!has_conditions_on_join(before)).then_some(true),
        Outcome::Open => None,
    }
}

/// As in Spark, a WHERE or ON condition may go below its join, and fail there on a row that the join would remove.
fn has_conditions_on_join(plan: &Plan) -> bool {
    let below_filter = if let Operator::Filter(_) = plan.operator() { &plan.inputs()[0] } else { plan };
    matches!(below_filter.operator(), Operator::Join(_))
}

pub(crate) fn describe(rewrite: &Rewrite, mut database: Database) -> String {
    loop {
        let smaller = database.smaller().find(|smaller| differs(rewrite, smaller) == Some(true));
        match smaller {
            Some(smaller) => database = smaller,
            None => break,
        }
    }
    let mut text = String::from("counterexample\n");
    for (table, all) in &database.0 {
        let header: Vec<&str> = table.fields().iter().map(|field| field.name.as_str()).collect();
        let types: Vec<&DataType> = table.fields().iter().map(|field| &field.data_type).collect();
        text += &format!("  table {} ({})\n{}", table.name(), header.join(", "), lines(all, &types));
    }
    let names = Names::of([&rewrite.before, &rewrite.after]);
    for (title, plan) in [("before", &rewrite.before), ("after", &rewrite.after)] {
        text += &format!("  {title}\n");
        text.extend(Tree::new(plan, &names).to_string().lines().map(|line| format!("    {line}\n")));
        let columns = sorted_columns(plan);
        text += &match run(plan, &database) {
            Outcome::Rows(all) => {
                let types: Vec<&DataType> = columns.iter().map(|column| &column.data_type).collect();
                format!("  gives ({})\n{}", names.columns(&columns), lines(&all, &types))
            }
            Outcome::Failure(error) => format!("  fails with {error}\n"),
            Outcome::Open => String::new(),
        };
    }
    text
}

fn lines(all: &[Row], types: &[&DataType]) -> String {
    let line = |row: &Row| {
        let cells: Vec<String> = row.iter().zip(types).map(|(value, data_type)| literal(value, data_type)).collect();
        format!("    ({})\n", cells.join(", "))
    };
    if all.is_empty() { "    no rows\n".to_owned() } else { all.iter().map(line).collect() }
}
