//! Names for columns, in engines that tell them apart by name.

use std::collections::HashMap;
use std::sync::Arc;

use planforge_ir::{Column, ColumnAllocator, ColumnId, DataType, Query};

const LONGEST_NAME: usize = 40;

/// Gives each column of a query a name of its own, which no engine takes for a wildcard or a pattern.
#[derive(Debug)]
pub struct Naming {
    names: HashMap<ColumnId, Arc<str>>,
    /// How many columns have each stem.
    counts: HashMap<String, usize>,
    allocator: ColumnAllocator,
}

impl Naming {
    /// Names are given in the order in which they are asked for.
    pub fn new(query: &Query) -> Naming {
        Naming { names: HashMap::new(), counts: HashMap::new(), allocator: query.allocator.clone() }
    }

    /// A column that the query does not have.
    pub fn fresh(&mut self, name: &str, data_type: DataType) -> Column {
        self.allocator.fresh(name, data_type)
    }

    /// The words of the column's own name, with `#2`, `#3` and so on if another column has those.
    pub fn name(&mut self, column: &Column) -> Arc<str> {
        let name = self.names.entry(column.id).or_insert_with(|| {
            let words: Vec<&str> =
                column.name.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
            let stem: String =
                if words.is_empty() { "column".into() } else { words.join("_").chars().take(LONGEST_NAME).collect() };
            match *self.counts.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(1) {
                1 => stem.into(),
                ordinal => format!("{stem}#{ordinal}").into(),
            }
        });
        name.clone()
    }
}
