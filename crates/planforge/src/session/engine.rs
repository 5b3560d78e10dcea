//! A session as the engine that models are fitted on.

use std::sync::Arc;

use planforge_backend::{Interrupt, Pool};
use planforge_binder::unresolved::Relation;
use planforge_ir::{Output, Result, StructField};
use planforge_ml::{Batches, Engine};

use crate::Session;

pub(crate) struct OnSession<'a>(pub &'a Session);

impl Engine for OnSession<'_> {
    fn columns(&self, relation: &Relation) -> Result<Vec<StructField>> {
        let (query, ..) = planforge_binder::bind_frame(relation, &self.0.namespace.catalog, self.0.settings.mode)?;
        let field = |Output { name, column }| StructField { name, data_type: column.data_type };
        Ok(query.outputs.into_iter().map(field).collect())
    }

    fn start(&self, relation: &Relation) -> Result<Batches> {
        let (logical, reads, warnings) = self.0.bind_to_run(relation, None)?;
        Ok(self.0.execute(&logical, &reads, warnings)?.batches)
    }

    fn resources(&self) -> (usize, &Arc<Pool>, &Interrupt) {
        let resources = &self.0.resources;
        (resources.threads.get(), &resources.memory, &resources.interrupt)
    }
}
