//! Queries over TPC-H's tables that hold all of `lineitem` in an operator, to run under a memory limit.

use std::path::Path;

use anyhow::Result;

use crate::{Case, Query, Workload, tpch};

const QUERIES: [(&str, &str); 4] = [
    (
        "aggregate",
        "select count(*), max(n), max(l_comment), sum(l_orderkey)
from (select l_comment, l_orderkey, count(*) as n from lineitem group by l_comment, l_orderkey)",
    ),
    (
        "join",
        "select count(*), max(a.l_comment || b.l_comment)
from lineitem a join lineitem b on a.l_orderkey = b.l_orderkey and a.l_linenumber = 8 - b.l_linenumber",
    ),
    (
        "sort",
        "select count(*), min(l_comment), max(l_comment)
from (select l_comment from lineitem order by l_comment, l_orderkey offset 1000)",
    ),
    (
        "window",
        "select sum(place), max(l_comment)
from (select l_comment, rank() over (partition by l_partkey order by l_comment) as place from lineitem)",
    ),
];

/// The queries on tables that are kept under `cache`.
pub fn workload(cache: &Path, scale: f64) -> Result<Workload> {
    Ok(Workload {
        name: format!("spilling-sf{scale}"),
        title: format!("Operators that hold all of lineitem, at scale {scale}"),
        data: tpch::generate(cache, scale)?,
        has_one_peer: true,
        cases: QUERIES.map(|(name, sql)| Case::new(Query::sorted_by_first(name, sql, 0))).into(),
        ..Workload::default()
    })
}
