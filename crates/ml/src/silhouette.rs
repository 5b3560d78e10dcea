//! Spark's silhouette. A point's mean squared distance to a cluster's points is that to their mean plus their variance,
//! so three passes do.

use std::collections::BTreeMap;

use planforge_ir::Result;

use crate::invalid_data;
use crate::points::{Point, Points, squared_distance};

#[derive(Clone, Default)]
struct Cluster {
    weight: f64,
    /// At first the weighted sum.
    mean: Vec<f64>,
}

fn add_to(sums: &mut Vec<f64>, values: &[f64], weight: f64) {
    sums.resize(values.len(), 0.0);
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
}

pub fn silhouette(points: &Points) -> Result<f64> {
    let key = |point: &Point| (point.label + 0.0).to_bits();
    let add = |all: &mut BTreeMap<u64, Cluster>, key, values: &[f64], (factor, weight)| {
        let cluster = all.entry(key).or_default();
        add_to(&mut cluster.mean, values, factor);
        cluster.weight += weight;
    };
    let sums = points.fold(
        BTreeMap::new,
        |all, point| add(all, key(&point), point.features, (point.weight, point.weight)),
        |all, other| other.into_iter().for_each(|(key, own)| add(all, key, &own.mean, (1.0, own.weight))),
    )?;
    let (labels, mut clusters): (Vec<u64>, Vec<Cluster>) = sums.into_iter().filter(|(_, own)| own.weight > 0.0).unzip();
    if clusters.len() < 2 {
        return Err(invalid_data("Number of clusters must be greater than one"));
    }
    clusters.iter_mut().for_each(|Cluster { weight, mean }| mean.iter_mut().for_each(|sum| *sum /= *weight));

    let place = |point: &Point| labels.binary_search(&key(point)).ok();
    let add_variance = |variances: &mut Vec<f64>, point: Point| {
        if let Some(own) = place(&point) {
            variances[own] +=
                point.weight / clusters[own].weight * squared_distance(point.features, &clusters[own].mean);
        }
    };
    let variances = points.fold(|| vec![0.0; clusters.len()], add_variance, |all, other| add_to(all, &other, 1.0))?;

    let add_score = |total: &mut f64, point: Point| {
        let Some(own) = place(&point).filter(|own| clusters[*own].weight > point.weight) else { return };
        let distance = |to: usize| squared_distance(point.features, &clusters[to].mean) + variances[to];
        let inner = distance(own) * clusters[own].weight / (clusters[own].weight - point.weight);
        let outer = (0..clusters.len()).filter(|other| *other != own).map(distance).fold(f64::MAX, f64::min);
        if inner != outer {
            *total += point.weight * (outer - inner) / outer.max(inner);
        }
    };
    let total = points.fold(|| 0.0, add_score, |total, other| *total += other)?;
    Ok(total / clusters.iter().map(|cluster| cluster.weight).sum::<f64>())
}
