//! What a session does with a frame: describe it, run it, name it and cache it.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Field, Int64Type, Schema, SchemaRef};
use planforge_ir::{Error, Output, Result};
use planforge_sql::IfExists;

use super::DataFrame;
use super::functions::{count, lit};
use crate::namespace::relation_of;
use crate::{Details, Explanation, Rows, Session};

impl DataFrame {
    /// The schema of the batches that the frame gives.
    pub fn schema(&self, session: &Session) -> Result<SchemaRef> {
        let field = |output: &Output| Field::new(&output.name, output.column.data_type.to_exported_arrow(), true);
        Ok(Arc::new(Schema::new(Vec::from_iter(session.bind(&self.relation()?)?.outputs.iter().map(field)))))
    }

    /// The names of the columns.
    pub fn columns(&self, session: &Session) -> Result<Vec<String>> {
        Ok(session.bind(&self.relation()?)?.outputs.into_iter().map(|output| output.name).collect())
    }

    /// The plan before and after optimization.
    pub fn explain(&self, session: &Session, details: Details) -> Result<Explanation> {
        session.explain_relation(&self.relation()?, details)
    }

    /// Starts the query. Its batches are computed as they are asked for.
    pub fn rows(&self, session: &Session) -> Result<Rows> {
        session.rows_of(&self.relation()?)
    }

    /// All rows, in memory.
    pub fn collect(&self, session: &Session) -> Result<Vec<RecordBatch>> {
        self.rows(session)?.collect()
    }

    /// The number of rows.
    pub fn count(&self, session: &Session) -> Result<i64> {
        let batches = self.agg([count(lit(1))]).collect(session)?;
        let total = batches.iter().find_map(|batch| batch.column(0).as_primitive::<Int64Type>().iter().next()?);
        total.ok_or_else(|| Error::internal("A count gave no row."))
    }

    /// Lets SQL and [`Session::table`] name the frame. It fails if the name is taken.
    pub fn create_temp_view(&self, session: &mut Session, name: &str) -> Result<()> {
        session.create_view(name, &self.relation()?, IfExists::Fail)
    }

    /// Lets SQL and [`Session::table`] name the frame, in place of any temporary view of that name.
    pub fn create_or_replace_temp_view(&self, session: &mut Session, name: &str) -> Result<()> {
        session.create_view(name, &self.relation()?, IfExists::Replace)
    }

    /// A frame with the same rows, which the session keeps in memory once an action has computed them.
    pub fn cache(&self, session: &mut Session) -> Result<DataFrame> {
        Ok(DataFrame { relation: Ok(relation_of(&session.cache_relation(&self.relation()?)?)) })
    }

    /// Frees the memory of a frame that [`cache`](DataFrame::cache) gave. The frame can still be used.
    pub fn unpersist(&self, session: &mut Session) -> Result<()> {
        session.uncache_relation(&self.relation()?);
        Ok(())
    }
}
