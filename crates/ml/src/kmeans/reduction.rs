//! Clusters the few weighted candidates of k-means‖, by greedy k-means++ and Lloyd's method, and keeps the best of some tries.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::Centers;
use crate::points::squared_distance;

const ITERATIONS: usize = 30;
const MOST_TRIES: usize = 16;
/// There are fewer tries where one step of each would take more multiplications than this.
const WORK: usize = 2_000_000;

/// There must be more than `k` candidates, all distinct.
pub fn reduce(candidates: &[Vec<f64>], weights: &[f64], k: usize, seed: u64) -> Vec<Vec<f64>> {
    let tries = (WORK / (candidates.len() * k * candidates[0].len())).clamp(1, MOST_TRIES);
    let mut random = StdRng::seed_from_u64(seed);
    let outcomes = (0..tries).map(|_| settle(candidates, weights, spread(candidates, weights, k, &mut random)));
    outcomes.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, centers)| centers).unwrap_or_default()
}

fn choose(chances: &[f64], random: &mut StdRng) -> Option<usize> {
    let mut rest = random.random::<f64>() * chances.iter().sum::<f64>();
    let is_reached = |chance: &f64| {
        rest -= chance;
        rest < 0.0
    };
    chances.iter().position(is_reached).or_else(|| chances.iter().rposition(|chance| *chance > 0.0))
}

fn spread(candidates: &[Vec<f64>], weights: &[f64], k: usize, random: &mut StdRng) -> Vec<Vec<f64>> {
    let costs_with = |center: usize, costs: &[f64]| {
        let each = candidates.iter().zip(weights).zip(costs);
        Vec::from_iter(
            each.map(|((point, weight), cost)| cost.min(weight * squared_distance(point, &candidates[center]))),
        )
    };
    let first = choose(weights, random).unwrap_or_default();
    let (mut centers, mut costs) = (vec![candidates[first].clone()], costs_with(first, &vec![f64::MAX; weights.len()]));
    while centers.len() < k {
        let offers =
            (0..2 + k.ilog2()).filter_map(|_| choose(&costs, random)).map(|place| (place, costs_with(place, &costs)));
        let Some((place, lower)) = offers.min_by(|a, b| a.1.iter().sum::<f64>().total_cmp(&b.1.iter().sum())) else {
            break;
        };
        centers.push(candidates[place].clone());
        costs = lower;
    }
    centers
}

/// The centers once they rest, after their cost.
fn settle(candidates: &[Vec<f64>], weights: &[f64], mut centers: Vec<Vec<f64>>) -> (f64, Vec<Vec<f64>>) {
    let mut least = f64::INFINITY;
    for _ in 0..ITERATIONS {
        let (table, mut cost) = (Centers::new(&centers), 0.0);
        let mut totals = vec![(0.0, vec![0.0; candidates[0].len()]); centers.len()];
        for (point, weight) in candidates.iter().zip(weights) {
            let (nearest, distance) = table.nearest(point);
            cost += weight * distance;
            totals[nearest].0 += weight;
            totals[nearest].1.iter_mut().zip(point).for_each(|(sum, value)| *sum += weight * value);
        }
        if cost >= least {
            break;
        }
        least = cost;
        for (center, (weight, sums)) in centers.iter_mut().zip(totals).filter(|(_, (weight, _))| *weight > 0.0) {
            *center = sums.into_iter().map(|sum| sum / weight).collect();
        }
    }
    (least, centers)
}
