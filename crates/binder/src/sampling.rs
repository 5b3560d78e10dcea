//! Some of a relation's rows: a sample, a part of a random split, or the last few.

use planforge_ir::{Comparison, DataType, Error, Expr, Limit, Operator, Plan, Result, SortKey, Value};

use crate::binder::{Binder, Bound};
use crate::nested::has_map;
use crate::unresolved::Relation;

/// How many lots there are for a row of a random split.
const LOTS: i64 = 1 << 53;

impl Binder<'_> {
    /// A row's lot is a hash of its values and of its number among equal rows. Each part computes its input anew,
    /// perhaps in another order, and must give each row the same lot.
    pub fn split(&mut self, input: &Relation, from: f64, to: f64, seed: i64) -> Result<Bound> {
        let Bound { plan, scope, order } = self.relation(input)?;
        let mut keys = scope.columns();
        keys.retain(|column| !has_map(&column.data_type));
        keys.sort_by_key(|column| column.id);
        keys.dedup();
        let (plan, number) = self.numbered(plan, keys.clone(), Vec::new());
        let integer = |value: i64| Expr::literal(Value::Integer(value), DataType::Int64);
        let hashed = [integer(seed)].into_iter().chain(keys.iter().chain([&number]).map(Expr::column));
        let lot = self.apply("&", vec![self.apply("xxhash64", hashed.collect())?, integer(LOTS - 1)])?;
        // The shares of all parts may add up to a little less than 1.
        let bound = |share: f64| integer(if share > 1.0 - 1e-12 { LOTS } else { (share * LOTS as f64) as i64 });
        let ends = [(Comparison::GreaterOrEqual, from), (Comparison::Less, to)];
        let conditions = ends.map(|(comparison, share)| Expr::compare(comparison, lot.clone(), bound(share)));
        Ok(Bound { plan: plan.filter(conditions), scope, order })
    }

    /// Rows in no order are numbered as they come.
    pub fn tail(&mut self, input: &Relation, count: u64) -> Result<Bound> {
        let Bound { plan, scope, order } = self.relation(input)?;
        let (plan, column) = self.numbered(plan, Vec::new(), order);
        let key = |descending| vec![SortKey { column: column.clone(), descending, nulls_first: !descending }];
        let limit = Operator::Limit(Limit { count: Some(count), offset: 0, order: key(true) });
        Ok(Bound { plan: Plan::new(limit, vec![plan]), scope, order: key(false) })
    }

    pub fn sample(&mut self, input: &Relation, fraction: f64, seed: Option<i64>) -> Result<Bound> {
        if !(0.0..=1.0).contains(&fraction) {
            let message = format!("The fraction of a sample must lie between 0 and 1, and is {fraction}.");
            return Err(Error::new("INVALID_TABLESAMPLE_FRACTION", message));
        }
        let bound = self.relation(input)?;
        let seed = seed.map(|seed| Expr::literal(Value::Integer(seed), DataType::Int64));
        let chance = self.apply("rand", seed.into_iter().collect())?;
        let is_taken =
            Expr::compare(Comparison::Less, chance, Expr::literal(Value::Float(fraction), DataType::Float64));
        Ok(Bound { plan: bound.plan.filter([is_taken]), ..bound })
    }
}
