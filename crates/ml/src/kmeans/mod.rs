//! k-means by Lloyd's method. With a seed, the centers depend neither on the order of the points nor on the threads.

mod centers;
mod reduction;
mod seeding;

pub use centers::Centers;
use planforge_ir::Result;

use crate::points::{Point, Points, squared_distance};
use crate::{Clusters, Summary};

pub struct Settings {
    pub k: usize,
    pub most_iterations: usize,
    pub tolerance: f64,
    /// Those of k-means‖. Without any, the first centers are random points.
    pub rounds: Option<usize>,
    pub seed: u64,
    pub is_cosine: bool,
}

/// Each cluster's weighted sums of the features, and then its weight. They are integers, whose order of adding is free.
struct Totals {
    sums: Vec<i128>,
    sizes: Vec<u64>,
    cost: f64,
}

/// There are fewer than `k` centers if there are fewer distinct points.
pub fn fit(points: &Points, settings: &Settings) -> Result<Clusters> {
    let mut centers = match settings.rounds {
        Some(rounds) => seeding::far_apart(points, settings.k, rounds, settings.seed)?,
        None => seeding::random(points, settings.k, settings.seed)?,
    };
    // The power of two that brings each sum's largest term near the end of an i64.
    let heaviest = points.bounds[points.dimensions];
    let bounds = points.bounds[..points.dimensions].iter().chain(&[1.0]);
    let scales =
        Vec::from_iter(bounds.map(|bound| (62.0 - (bound * heaviest).log2().ceil()).clamp(-1000.0, 1000.0).exp2()));
    // Between directions, the cosine distance is half the squared one.
    let (share, tolerance) =
        if settings.is_cosine { (0.5, settings.tolerance) } else { (1.0, settings.tolerance.powi(2)) };

    let (mut iterations, mut cost, mut has_settled) = (0, 0.0, false);
    let mut totals = assign(points, &centers, &scales)?;
    while iterations < settings.most_iterations && !has_settled {
        let moved = Vec::from_iter(
            centers
                .iter()
                .zip(totals.sums.chunks(scales.len()))
                .map(|(center, sums)| mean(sums, &scales, settings.is_cosine).unwrap_or_else(|| center.clone())),
        );
        has_settled = moved.iter().zip(&centers).all(|(new, old)| share * squared_distance(new, old) <= tolerance);
        (iterations, cost) = (iterations + 1, share * totals.cost);
        if moved != centers {
            totals = assign(points, &moved, &scales)?;
        }
        centers = moved;
    }
    Ok(Clusters { centers, summary: Some(Summary { iterations, cost, sizes: totals.sizes }) })
}

fn assign(points: &Points, centers: &[Vec<f64>], scales: &[f64]) -> Result<Totals> {
    let (table, width) = (Centers::new(centers), scales.len());
    let start = || Totals { sums: vec![0; centers.len() * width], sizes: vec![0; centers.len()], cost: 0.0 };
    let add = |totals: &mut Totals, Point { features, weight, .. }: Point| {
        let (nearest, distance) = table.nearest(features);
        let sums = &mut totals.sums[nearest * width..][..width];
        for ((sum, value), scale) in sums.iter_mut().zip(features).zip(scales) {
            *sum += i128::from((value * weight * scale) as i64);
        }
        sums[width - 1] += i128::from((weight * scales[width - 1]) as i64);
        totals.sizes[nearest] += 1;
        totals.cost += weight * distance;
    };
    points.fold(start, add, |totals, other| {
        totals.sums.iter_mut().zip(other.sums).for_each(|(sum, more)| *sum += more);
        totals.sizes.iter_mut().zip(other.sizes).for_each(|(size, more)| *size += more);
        totals.cost += other.cost;
    })
}

/// None for a cluster without weight, or without a direction where that counts.
fn mean(sums: &[i128], scales: &[f64], is_cosine: bool) -> Option<Vec<f64>> {
    let mut sums = Vec::from_iter(sums.iter().zip(scales).map(|(sum, scale)| *sum as f64 / scale));
    let weight = sums.pop()?;
    let divisor = if is_cosine { sums.iter().map(|sum| sum * sum).sum::<f64>().sqrt() } else { weight };
    (divisor > 0.0).then(|| sums.into_iter().map(|sum| sum / divisor).collect())
}
