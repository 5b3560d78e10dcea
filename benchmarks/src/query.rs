//! A benchmark query, with what a checker must know about the order of its rows.

/// One query of a workload.
#[derive(Clone, Debug)]
pub struct Query {
    /// A short name that is also fit for a file, such as `q07`.
    pub name: String,
    /// A single statement, without its LIMIT and without a semicolon.
    pub unlimited_sql: String,
    /// The positions of the result columns in its ORDER BY. Rows that agree on them may come in any order.
    pub sort_columns: Vec<usize>,
    /// How many rows it is limited to.
    pub limit: Option<usize>,
}

impl Query {
    /// The statement to run.
    pub fn sql(&self) -> String {
        match self.limit {
            Some(limit) => format!("{}\nlimit {limit}", self.unlimited_sql),
            None => self.unlimited_sql.clone(),
        }
    }
}
