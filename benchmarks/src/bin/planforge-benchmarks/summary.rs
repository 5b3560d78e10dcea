//! What a report's figures come to: each of our entrants against each other one, and the quality of its planning.

use std::collections::BTreeMap;

use crate::floor;
use crate::report::{Outcome, Report, Shuffled, Timing};
use crate::stopwatch::STOPPED;

/// A query that takes less is left out of the worst ratio, as starting the process is much of its time.
const SHORT_SECONDS: f64 = 0.1;

/// Lines for a list.
pub fn summary(report: &Report) -> Vec<String> {
    let is_ours = |entrant: &usize| report.timings(*entrant).flatten().any(|timing| timing.planning_ms.is_some());
    let is_variant = |entrant: &usize| report.timings(*entrant).flatten().any(|timing| timing.plan_differs.is_some());
    let (ours, peers): (Vec<usize>, Vec<usize>) = (0..report.entrants.len()).partition(is_ours);
    let mut lines = Vec::new();
    for own in ours.iter().filter(|own| !is_variant(own)) {
        let timings = Vec::from_iter(report.timings(*own).flatten());
        let variants = ours.iter().skip_while(|other| *other <= own).take_while(|other| is_variant(other));
        let comparisons = peers.iter().filter_map(|other| comparison(report, *own, *other));
        let comparisons =
            comparisons.chain(variants.map(|other| worth(report, *own, *other))).chain(shuffles(report, *own));
        lines.push(format!("- **{}**", report.entrants[*own]));
        lines.extend(
            comparisons.chain(gain_of_threads(&timings)).chain(planning(&timings)).map(|line| format!("  - {line}")),
        );
    }
    lines
}

/// Over the queries that both answered rightly.
fn comparison(report: &Report, own: usize, other: usize) -> Option<String> {
    let both = report.queries.iter().zip(report.timings(own).zip(report.timings(other)));
    let both = both.filter_map(|(row, (own, other))| Some((&row.name, own?.median_seconds, other?.median_seconds)));
    let both = Vec::from_iter(both);
    let totals = both.iter().map(|(_, own, other)| (*own, *other)).reduce(|a, b| (a.0 + b.0, a.1 + b.1))?;
    if report.entrants[other] == floor::NAME {
        return Some(format!("{:.2} times as long as reading and decompressing the columns.", totals.0 / totals.1));
    }
    let long = both.iter().filter(|(_, own, _)| *own > SHORT_SECONDS).map(|(name, own, other)| (name, own / other));
    let worst = long.max_by(|a, b| a.1.total_cmp(&b.1));
    let worst = worst
        .map(|(name, ratio)| format!(" At worst, among those over 100 ms, {name} takes {ratio:.2} times as long."));
    let (speed, name, queries) = (totals.1 / totals.0, &report.entrants[other], both.len());
    Some(format!("{speed:.2} times as fast as {name}, over {queries} queries.{}", worst.unwrap_or_default()))
}

/// What it costs to switch a rule off, over the queries whose plan that changes.
fn worth(report: &Report, own: usize, variant: usize) -> String {
    let both = report.timings(own).zip(report.timings(variant)).filter_map(|(own, other)| own.zip(other));
    let changed = Vec::from_iter(both.filter(|(_, other)| other.plan_differs == Some(true)));
    let (with, without) = changed
        .iter()
        .fold((0.0, 0.0), |sums, (own, other)| (sums.0 + own.median_seconds, sums.1 + other.median_seconds));
    let is_stopped = |outcome: &Outcome| matches!(outcome, Outcome::Failed { reason } if reason.contains(STOPPED));
    let stopped = report.queries.iter().filter(|row| is_stopped(&row.outcomes[variant])).count();
    let name = report.entrants[variant].rsplit(", ").next().unwrap_or_default();
    let mut line = match changed.len() {
        0 => format!("{name}: no other plan was timed."),
        count => format!("{name}: {count} other plan(s), which take {:.2} times as long.", without / with),
    };
    if stopped > 0 {
        line += &format!(" {stopped} more ran into the time limit.");
    }
    line
}

fn shuffles(report: &Report, own: usize) -> Option<String> {
    let all =
        report.queries.iter().zip(report.timings(own)).filter_map(|(row, timing)| Some((&row.name, timing?.shuffled?)));
    let all = Vec::from_iter(all);
    let same = all.iter().filter(|(_, shuffled)| matches!(shuffled, Shuffled::SamePlan)).count();
    let long = all.iter().filter_map(|(name, shuffled)| match *shuffled {
        Shuffled::Seconds(a, b) if a.max(b) > SHORT_SECONDS => Some((name, a.max(b) / a.min(b) - 1.0)),
        _ => None,
    });
    let worst = long.max_by(|a, b| a.1.total_cmp(&b.1));
    let worst = worst.map(|(name, gap)| {
        format!(" Of the others over 100 ms, {name} differs most in its best time, by {:.0}%.", gap * 100.0)
    });
    (!all.is_empty()).then(|| {
        format!(
            "With shuffled FROM lists, {same} of {} queries keep their plan.{}",
            all.len(),
            worst.unwrap_or_default()
        )
    })
}

fn gain_of_threads(timings: &[&Timing]) -> Option<String> {
    let pairs = timings.iter().filter_map(|timing| timing.on_one_and_all);
    let [one, all] = pairs.reduce(|a, b| [a[0] + b[0], a[1] + b[1]])?.map(|seconds| seconds * 1e3);
    Some(format!("{:.2} times as fast as on one thread, taking turns: {all:.0} ms against {one:.0} ms.", one / all))
}

fn planning(timings: &[&Timing]) -> Vec<String> {
    let times = sorted(timings.iter().filter_map(|timing| timing.planning_ms));
    let errors = sorted(timings.iter().flat_map(|timing| timing.estimate_errors.iter().copied()));
    let mut handed_back = BTreeMap::<&str, usize>::new();
    timings.iter().flat_map(|timing| &timing.handed_back).for_each(|name| *handed_back.entry(name).or_default() += 1);
    let handed_back = Vec::from_iter(handed_back.iter().map(|(name, count)| format!("{count} × {name}"))).join(", ");
    let lines = [
        times.last().map(|most| format!("Planning takes {:.1} ms at the median, and {most:.1} ms at worst.", quantile(&times, 0.5))),
        errors.last().map(|_| {
            let (median, high, count) = (quantile(&errors, 0.5), quantile(&errors, 0.95), errors.len());
            format!("Estimates are off by a factor of {median:.2} at the median and {high:.1} at the 95th percentile, over {count} operators.")
        }),
        (!handed_back.is_empty()).then(|| format!("Handed back to native: {handed_back}.")),
    ];
    lines.into_iter().flatten().collect()
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values
}

/// The least value that this share of them does not exceed.
fn quantile(sorted: &[f64], share: f64) -> f64 {
    sorted[(sorted.len() as f64 * share).ceil() as usize - 1]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Conditions, Outcome, Row};
    use crate::stopwatch::Usage;

    #[test]
    fn only_queries_that_both_answered_are_compared() {
        let timing = |seconds| Timing::of(vec![Usage { seconds, cpu_seconds: 0.0, peak_bytes: None }]);
        let row = |name: &str, own, peer: Option<f64>| {
            let own = Timing { planning_ms: Some(own * 10.0), estimate_errors: vec![1.0, own * 100.0], ..timing(own) };
            let peer = peer.map_or(Outcome::Failed { reason: String::new() }, |peer| Outcome::Timed(timing(peer)));
            Row { name: name.into(), checked_against: Vec::new(), outcomes: vec![Outcome::Timed(own), peer] }
        };
        let queries = vec![row("q1", 0.05, Some(0.01)), row("q2", 0.2, Some(0.49)), row("q3", 0.9, None)];
        let entrants = vec!["ours".into(), "peer".into()];
        assert_eq!(
            summary(&Report { title: String::new(), conditions: Conditions::default(), entrants, queries }),
            [
                "- **ours**",
                "  - 2.00 times as fast as peer, over 2 queries. At worst, among those over 100 ms, q2 takes 0.41 times as long.",
                "  - Planning takes 2.0 ms at the median, and 9.0 ms at worst.",
                "  - Estimates are off by a factor of 1.00 at the median and 90.0 at the 95th percentile, over 6 operators.",
            ]
        );
    }
}
