//! The first centers. Each draw goes by a hash of the point, and not by its place, which threads would change.

use std::collections::BTreeMap;

use planforge_ir::Result;

use super::{Centers, reduction};
use crate::points::{Point, Points};

/// Points are drawn by the buckets of their hashes, so that equal ones add up their chances.
const BUCKETS: usize = 1 << 16;
/// A round draws twice `k` points, as Spark's does, and so many more, which make a missed cluster rare for a small `k`.
const SPARE_DRAWS: usize = 8;

/// SplitMix64's step.
fn mix(state: u64, more: u64) -> u64 {
    planforge_functions::scramble((state ^ more).wrapping_add(0x9e37_79b9_7f4a_7c15))
}

/// The last digits do not count, since those of a scaled feature depend on the order in which the scaler saw its rows.
fn hash(salt: u64, point: &[f64]) -> u64 {
    let absorb = |state: u64, value: &f64| {
        (state.rotate_left(23) ^ ((value + 0.0).to_bits().wrapping_add(1 << 19) >> 20))
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    mix(point.iter().fold(salt, absorb), salt)
}

/// Above 0, and at most 1.
fn share(bits: u64) -> f64 {
    ((bits >> 11) + 1) as f64 / (1_u64 << 53) as f64
}

/// So many distinct points, or all.
pub fn random(points: &Points, count: usize, seed: u64) -> Result<Vec<Vec<f64>>> {
    let bits = |point: &[f64]| Vec::from_iter(point.iter().map(|value| (value + 0.0).to_bits()));
    let keep = |kept: &mut BTreeMap<(u64, Vec<u64>), Vec<f64>>, point: &[f64]| {
        let lot = hash(mix(seed, 0), point);
        if kept.len() < count || kept.last_key_value().is_some_and(|((last, _), _)| lot <= *last) {
            kept.insert((lot, bits(point)), point.to_vec());
            if kept.len() > count {
                kept.pop_last();
            }
        }
    };
    let merge = |kept: &mut _, other: BTreeMap<_, Vec<f64>>| other.values().for_each(|point| keep(kept, point));
    Ok(points.fold(BTreeMap::new, |kept, point| keep(kept, point.features), merge)?.into_values().collect())
}

/// k-means‖: each round draws points in proportion to their cost, and the few that were drawn are then clustered.
pub fn far_apart(points: &Points, k: usize, rounds: usize, seed: u64) -> Result<Vec<Vec<f64>>> {
    let mut candidates = random(points, 1, seed)?;
    for round in 1.. {
        if round > rounds && candidates.len() >= k {
            break;
        }
        let drawn = draw(points, &candidates, 2 * k + SPARE_DRAWS, mix(seed, round as u64))?;
        if drawn.is_empty() {
            break;
        }
        candidates.extend(drawn);
    }
    if candidates.len() <= k {
        return Ok(candidates);
    }
    let table = Centers::new(&candidates);
    let weigh = |weights: &mut Vec<f64>, point: Point| weights[table.nearest(point.features).0] += point.weight;
    let weights = points.fold(|| vec![0.0; candidates.len()], weigh, add_all)?;
    Ok(reduction::reduce(&candidates, &weights, k, seed))
}

fn add_all(sums: &mut Vec<f64>, more: Vec<f64>) {
    *sums = sums.iter().zip(more).map(|(sum, more)| sum + more).collect();
}

/// About so many new points, and at least one unless all are among the candidates.
fn draw(points: &Points, candidates: &[Vec<f64>], count: usize, salt: u64) -> Result<Vec<Vec<f64>>> {
    let table = Centers::new(candidates);
    let cost = |point: &Point| point.weight * table.nearest(point.features).1;
    let bucket = |lot: u64| lot as usize % BUCKETS;
    let add = |costs: &mut Vec<f64>, point: Point| costs[bucket(hash(salt, point.features))] += cost(&point);
    let costs = points.fold(|| vec![0.0; BUCKETS], add, add_all)?;

    // The buckets race with times of an exponential distribution, and so do the points of those that win.
    let time = |bits: u64, cost: f64| -share(bits).ln() / cost;
    let runners = costs.iter().enumerate().filter(|(_, cost)| **cost > 0.0);
    let mut times = Vec::from_iter(runners.map(|(place, cost)| (time(mix(salt, place as u64), *cost), place)));
    times.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut has_won = vec![false; BUCKETS];
    times.iter().take(count).for_each(|(_, place)| has_won[*place] = true);

    let enter = |winners: &mut BTreeMap<usize, (f64, Vec<f64>)>, place, runner: (f64, Vec<f64>)| {
        if winners.get(&place).is_none_or(|winner| runner < *winner) {
            winners.insert(place, runner);
        }
    };
    let race = |winners: &mut _, point: Point| {
        let lot = hash(salt, point.features);
        if let Some(cost) = has_won[bucket(lot)].then(|| cost(&point)).filter(|cost| *cost > 0.0) {
            enter(winners, bucket(lot), (time(lot, cost), point.features.to_vec()));
        }
    };
    let merge =
        |winners: &mut _, other: BTreeMap<_, _>| other.into_iter().for_each(|(place, own)| enter(winners, place, own));
    Ok(points.fold(BTreeMap::new, race, merge)?.into_values().map(|(_, point)| point).collect())
}
