//! All that the optimizer knows of a backend: what it can run, and what that costs.

/// What a backend can run beyond the operators that all must.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abilities {
    /// It takes exchanges. Otherwise its engine places those itself, and the plan has none.
    pub exchanges: bool,
    /// It takes aggregates that give a group in pieces. Otherwise its engine splits each aggregate itself.
    pub partial_aggregates: bool,
    /// It runs our own accumulators, and so can merge partial states that SQL has no words for.
    pub own_accumulators: bool,
    /// Its workers can probe and mark one table together: [`Distribution::Shared`](crate::Distribution::Shared).
    pub shared_tables: bool,
    /// It runs right-semi and right-anti joins, and so can build on the side that a semi or anti join returns.
    pub right_semi_joins: bool,
    /// It computes once what the expressions of one operator have in common.
    pub common_subexpressions: bool,
}

/// Rough nanoseconds of processor time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Costs {
    /// To read a byte of a column.
    pub scan_byte: f64,
    /// To evaluate one node of an expression on a row.
    pub expression_node: f64,
    /// To copy a byte into an operator's result.
    pub copy_byte: f64,
    /// What it costs more to put a row into a join's hash table than to look one up.
    pub build_row: f64,
    /// To look a row up in a hash table that fits the cache.
    pub probe_row: f64,
    /// What a look-up costs more in a table that does not.
    pub cache_miss: f64,
    /// To find a row's group, in a table that fits the cache.
    pub group_row: f64,
    /// What that costs more for each key after the first.
    pub further_key: f64,
    /// To create and emit a group.
    pub new_group: f64,
    /// To test a pair in a nested-loop join.
    pub loop_pair: f64,
    /// To send a byte through a hash exchange.
    pub exchange_byte: f64,
    /// To send a byte through a broadcast.
    pub broadcast_byte: f64,
}

/// A backend as the optimizer sees it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Profile {
    /// What it can run.
    pub abilities: Abilities,
    /// What that costs.
    pub costs: Costs,
    /// The largest build side, in bytes, to broadcast unless `spark.sql.autoBroadcastJoinThreshold` is set.
    pub broadcast_limit: u64,
}

/// A vectorised engine whose workers are threads.
impl Default for Profile {
    fn default() -> Profile {
        Profile {
            abilities: Abilities {
                exchanges: true,
                partial_aggregates: true,
                own_accumulators: true,
                shared_tables: true,
                right_semi_joins: true,
                common_subexpressions: true,
            },
            costs: Costs {
                scan_byte: 0.4,
                expression_node: 0.5,
                copy_byte: 0.15,
                build_row: 10.0,
                probe_row: 3.0,
                cache_miss: 8.0,
                group_row: 5.0,
                further_key: 5.0,
                new_group: 15.0,
                loop_pair: 3.0,
                exchange_byte: 0.8,
                broadcast_byte: 0.1,
            },
            broadcast_limit: 256 << 20,
        }
    }
}
