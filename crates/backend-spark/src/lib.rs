//! Runs plans on a Spark cluster. A plan goes there through Spark Connect as SQL with hints, and only its result comes back.

mod address;
mod client;
mod commands;
mod statement;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use planforge_backend::{Backend, BatchStream, Meter, Resources};
use planforge_connect_proto::execute_plan_response::ResponseType;
use planforge_connect_proto::{self as proto, batches};
use planforge_functions::{Zone, layout};
use planforge_ir::{Abilities, Costs, Error, EvalMode, Output, Profile, Query, Result};

pub use crate::address::Address;
use crate::client::Client;
pub use crate::commands::Destination;

/// What the text of a plan needs of any session. Spark's analyzer takes some rounds for each level of subqueries.
const NEEDED: [(&str, &str); 2] =
    [("spark.sql.analyzer.maxIterations", "10000"), ("spark.sql.variable.substitute", "false")];

/// A session on a cluster, under one choice of settings. Without a remote it can only plan.
#[derive(Clone, Debug)]
pub struct SparkBackend {
    client: Option<Arc<Client>>,
    mode: EvalMode,
    zone: Zone,
    settings: Arc<BTreeMap<String, String>>,
}

impl Default for SparkBackend {
    fn default() -> SparkBackend {
        SparkBackend { client: None, mode: EvalMode::Ansi, zone: Zone::UTC, settings: Arc::default() }
    }
}

impl SparkBackend {
    /// Chooses the server. Nothing is sent until something is asked of it.
    pub fn set_remote(&mut self, address: Address) -> Result<()> {
        self.client = Some(Arc::new(Client::new(address)?));
        Ok(())
    }

    /// The server, if there is one.
    pub fn remote(&self) -> Option<&Address> {
        self.client.as_ref().map(|client| &client.address)
    }

    fn has_remote(&self) -> bool {
        self.client.is_some()
    }

    /// Moves to a new session on the same server.
    pub fn renew(&mut self) {
        self.client = self.client.as_ref().map(|client| Arc::new(client.sibling()));
    }

    /// Chooses Spark's settings, which must agree with the mode and the zone.
    pub fn configure(&mut self, mode: EvalMode, zone: Zone, mut settings: BTreeMap<String, String>) {
        settings.extend(NEEDED.map(|(key, value)| (key.to_owned(), value.to_owned())));
        (self.mode, self.zone, self.settings) = (mode, zone, settings.into());
    }

    fn client(&self) -> Result<&Arc<Client>> {
        let client = self.client.as_ref().ok_or_else(|| {
            Error::new("NO_REMOTE", "The spark backend needs a Spark Connect server.")
                .with_help("add --remote sc://HOST:PORT")
        })?;
        client.configure(&self.settings).map(|()| client)
    }
}

/// What a column is called on the cluster, where names must differ.
fn numbered_name(place: usize) -> String {
    format!("c{place}")
}

/// The query with its outputs named by their places.
fn numbered(query: &Query) -> Query {
    let output =
        |(place, output): (usize, &Output)| Output { name: numbered_name(place), column: output.column.clone() };
    Query { outputs: query.outputs.iter().enumerate().map(output).collect(), ..query.clone() }
}

impl Backend for SparkBackend {
    /// The costs are reasoned, and not fitted: a shuffle goes through the disk, and a broadcast through the driver.
    fn profile(&self) -> Profile {
        let abilities = Abilities {
            exchanges: true,
            partial_aggregates: false,
            own_accumulators: false,
            shared_tables: false,
            right_semi_joins: false,
            common_subexpressions: true,
        };
        let costs = Costs {
            scan_byte: 2.0,
            expression_node: 3.0,
            copy_byte: 0.3,
            build_row: 100.0,
            probe_row: 15.0,
            cache_miss: 50.0,
            group_row: 30.0,
            further_key: 20.0,
            new_group: 200.0,
            loop_pair: 10.0,
            exchange_byte: 15.0,
            broadcast_byte: 20.0,
        };
        Profile { abilities, costs, broadcast_limit: 32 << 20 }
    }

    fn describe(&self, query: &Query, _: &Resources) -> Result<String> {
        self.script(query)
    }

    fn bounds_memory(&self) -> bool {
        false
    }

    fn start(&self, query: &Query, resources: &Resources, meter: Option<&Meter>) -> Result<BatchStream> {
        let plan = proto::plan::OpType::Root(self.message("", &numbered(query))?);
        let responses = self.client()?.execute(plan, &resources.interrupt)?;
        let (schema, outputs, gauge) =
            (query.arrow_schema(), query.outputs.clone(), meter.map(|meter| meter.gauge(&query.plan)));
        let working = move |batch: RecordBatch| {
            gauge.iter().for_each(|gauge| gauge.add_rows(batch.num_rows()));
            let arrays = batch
                .columns()
                .iter()
                .zip(&outputs)
                .map(|(array, own)| layout::to_working(array, &own.column.data_type));
            Ok(RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_>>()?)?)
        };
        let received = responses.flat_map(|response| {
            let batches = response.and_then(|response| match response.response_type {
                Some(ResponseType::ArrowBatch(batch)) => Ok(batches::decode(&batch.data)?.1),
                _ => Ok(Vec::new()),
            });
            batches.map_or_else(|error| vec![Err(error)], |batches| batches.into_iter().map(Ok).collect())
        });
        Ok(Box::new(received.map(move |batch| batch.and_then(&working))))
    }
}
