//! Joins, all of which build their right input.
//!
//! Polars has further conditions only on inner joins. For any other kind the rows that it may return without a
//! partner are numbered and cached, the matching pairs come from an inner join, and the numbers say which matched.

use planforge_ir::{Column, Expr, HashJoin, Join, JoinKind, Plan, Result, Value};
use planforge_lowering::EquiKeys;
use polars::prelude::{self as pl, JoinArgs, JoinBuildSide, JoinCoalesce, JoinType, LazyFrame, PlSmallStr};

use crate::expression::literal;
use crate::lowering::{Lowering, extend, without_pushdown};

/// An input of a join, and the names of the columns that it is joined on. Without any it is joined across.
#[derive(Clone)]
struct Side {
    rows: LazyFrame,
    keys: Vec<PlSmallStr>,
    /// Whether Polars must build it if it is the right one.
    is_forced: bool,
}

impl Side {
    fn keys(&self) -> Vec<pl::Expr> {
        self.keys.iter().cloned().map(pl::Expr::Column).collect()
    }

    fn join(self, how: JoinType, build: Side, nulls_equal: bool) -> LazyFrame {
        let arguments = JoinArgs { nulls_equal, ..JoinArgs::new(how) }
            .with_coalesce(JoinCoalesce::KeepColumns)
            .with_build_side(build.is_forced.then_some(JoinBuildSide::ForceRight));
        let (probe_keys, build_keys) = (self.keys(), build.keys());
        self.rows.join(build.rows, probe_keys, build_keys, arguments)
    }

    /// Numbers the rows, and returns them with the number as their key.
    fn number(&mut self, name: PlSmallStr) -> Side {
        self.rows = self.rows.clone().with_row_index(name.clone(), None).cache();
        Side { rows: self.rows.clone(), keys: vec![name], ..*self }
    }
}

impl Lowering<'_> {
    pub fn hash_join(&mut self, join: &HashJoin, plan: &Plan, left: LazyFrame, right: LazyFrame) -> Result<LazyFrame> {
        let keys = EquiKeys::new(&join.keys);
        let (left, right) = (self.side(left, &keys.left)?, self.side(right, &keys.right)?);
        if join.residual.is_empty() {
            return Ok(self.join_on_keys(&join.kind, left, right, keys.null_safe));
        }
        self.join_by_pairs(&join.kind, plan, left, right, |lowering, left, right| {
            lowering.filter(left.join(JoinType::Inner, right, keys.null_safe), &join.residual)
        })
    }

    pub fn nested_loop_join(
        &mut self,
        join: &Join,
        plan: &Plan,
        left: LazyFrame,
        right: LazyFrame,
    ) -> Result<LazyFrame> {
        if join.conditions.is_empty() && join.kind != JoinKind::Inner {
            let constant = [Expr::boolean(true)];
            let (left, right) = (self.side(left, &constant)?, self.side(right, &constant)?);
            return Ok(self.join_on_keys(&join.kind, left, right, false));
        }
        let (left, right) = (self.side(left, &[])?, self.side(right, &[])?);
        self.join_by_pairs(&join.kind, plan, left, right, |lowering, left, right| {
            // Given a filter, Polars would choose another join, and it panics on a range join with a forced side.
            lowering.filter(without_pushdown(left.join(JoinType::Cross, right, false)), &join.conditions)
        })
    }

    /// Each key gets a column of its own, since Polars takes neither a constant nor one name twice.
    fn side(&mut self, rows: LazyFrame, exprs: &[Expr]) -> Result<Side> {
        let (mut keys, mut computed) = (Vec::new(), Vec::new());
        for expr in exprs {
            match self.key(expr)? {
                pl::Expr::Column(name) if !keys.contains(&name) => keys.push(name),
                key => {
                    let name = self.fresh("key");
                    computed.push(key.alias(name.clone()));
                    keys.push(name);
                }
            }
        }
        Ok(Side { rows: extend(rows, computed), keys, is_forced: !self.resources.engine_plans })
    }

    fn join_on_keys(&mut self, kind: &JoinKind, left: Side, right: Side, nulls_equal: bool) -> LazyFrame {
        let how = match kind {
            JoinKind::Inner => JoinType::Inner,
            JoinKind::Left => JoinType::Left,
            JoinKind::Right => JoinType::Right,
            JoinKind::Full => JoinType::Full,
            JoinKind::Semi => JoinType::Semi,
            JoinKind::Anti => JoinType::Anti,
            // Polars builds the side that it does not return, so that side is first cut down to the keys that match.
            JoinKind::RightSemi | JoinKind::RightAnti => {
                let right = Side { rows: right.rows.cache(), ..right };
                let matches = Side { rows: left.clone().join(JoinType::Semi, right.clone(), nulls_equal), ..left };
                let how = if *kind == JoinKind::RightSemi { JoinType::Semi } else { JoinType::Anti };
                return right.join(how, matches, nulls_equal);
            }
            JoinKind::Mark(mark) => {
                let distinct = right.rows.clone().group_by(right.keys()).agg([]);
                let marked = Side { rows: distinct.with_column(pl::lit(true).alias(self.name(mark))), ..right };
                return left.join(JoinType::Left, marked, nulls_equal).with_column(self.column(mark).is_not_null());
            }
        };
        left.join(how, right, nulls_equal)
    }

    fn join_by_pairs(
        &mut self,
        kind: &JoinKind,
        plan: &Plan,
        mut left: Side,
        mut right: Side,
        pair: impl FnOnce(&mut Lowering, Side, Side) -> Result<LazyFrame>,
    ) -> Result<LazyFrame> {
        let numbered_left = (kind.pads_right() || !kind.returns_right()).then(|| left.number(self.fresh("left_row")));
        let numbered_right = (kind.pads_left() || !kind.returns_left()).then(|| right.number(self.fresh("right_row")));
        let pairs = pair(self, left, right)?;
        let by_match = |lowering: &mut Lowering, kind: &JoinKind, side: Side, pairs: &LazyFrame| {
            let matched = lowering.fresh("matched_row");
            let rows = pairs.clone().select([pl::Expr::Column(side.keys[0].clone()).alias(matched.clone())]);
            lowering.join_on_keys(kind, side, Side { rows, keys: vec![matched], is_forced: true }, false)
        };
        match (kind, numbered_left, numbered_right) {
            (JoinKind::Inner, ..) => Ok(pairs),
            (JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_), Some(side), _) => {
                Ok(by_match(self, kind, side, &pairs))
            }
            (JoinKind::RightSemi, _, Some(side)) => Ok(by_match(self, &JoinKind::Semi, side, &pairs)),
            (JoinKind::RightAnti, _, Some(side)) => Ok(by_match(self, &JoinKind::Anti, side, &pairs)),
            (_, numbered_left, numbered_right) => {
                let pairs = pairs.cache();
                let mut branches = vec![(pairs.clone(), self.padded(plan, plan)?)];
                for (side, input) in [numbered_left, numbered_right].into_iter().zip(plan.inputs()) {
                    if let Some(side) = side {
                        branches.push((by_match(self, &JoinKind::Anti, side, &pairs), self.padded(plan, input)?));
                    }
                }
                self.concatenate(branches, plan.columns())
            }
        }
    }

    /// The join's columns, with NULL for those that `present` lacks.
    fn padded(&mut self, join: &Plan, present: &Plan) -> Result<Vec<(Column, pl::Expr)>> {
        let value = |column: &Column| {
            let is_present = present.column_set().contains(column.id);
            Ok((
                column.clone(),
                if is_present { self.column(column) } else { literal(&Value::Null, &column.data_type)? },
            ))
        };
        join.columns().iter().map(value).collect()
    }
}
