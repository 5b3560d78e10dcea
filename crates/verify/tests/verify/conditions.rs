//! Takes each `when` test out of each built-in rule in turn. The checker must then find a counterexample.

use planforge_optimizer::RuleSet;
use planforge_rule_language::Step;
use planforge_verify::{Verdict, check_rule};

const NO_VALUE: &str = "still right: `split-aggregates` has no value for the others";
const MALFORMED: &str = "still right: a hash join without keys is malformed, and is not used";
const RUNS_LAST: &str = "still right: a random condition runs after the others anyway, on the same rows";
const NEVER_RANDOM: &str = "still right: a random condition is refused in ON, and no pass or rule moves one there";
const COMPUTED_BELOW: &str = "still right: the binder computes a random argument below the window";
const UNREADABLE: &str = "still right: the result would lack or repeat a column, and is not used";
const UNTRIED: &str = "wrong without it, but the checker has no trial that shows that";
const PRUNED: &str = "still right: pruning leaves no aggregate without both keys and calls";

/// The removals that get none: the rule, the test, and the reason.
const UNCAUGHT: &[(&str, &str, &str)] = &[
    ("two-phase-aggregation", "(all ?aggs splittable)", NO_VALUE),
    ("already-distinct", "(non-empty ?keys)", PRUNED),
    ("already-distinct", "(respects-equality ?keys)", UNTRIED),
    ("broadcast-right", "(non-empty ?keys)", MALFORMED),
    ("share-right", "(non-empty ?keys)", MALFORMED),
    ("merge-filters", "(all ?outer deterministic)", RUNS_LAST),
    ("infer-for-right-side", "(deterministic ?on)", NEVER_RANDOM),
    ("infer-for-left-side", "(deterministic ?on)", NEVER_RANDOM),
    ("partitioned-join", "(non-empty ?keys)", MALFORMED),
    ("existence-needs-one-row", "(deterministic ?on)", NEVER_RANDOM),
    ("padded-rows-to-anti-join", "(deterministic ?p)", RUNS_LAST),
    ("reduce-aggregate-by-keys", "(deterministic ?on)", NEVER_RANDOM),
    ("reduce-aggregate-by-keys", "(deterministic ?aggs)", UNTRIED),
    ("reduce-aggregate-by-keys", "(not (reads-any (columns ?l) (columns ?input)))", UNREADABLE),
    ("existence-ignores-repeats", "(one-of ?kind semi anti mark)", UNREADABLE),
    ("existence-ignores-repeats", "(deterministic ?on)", NEVER_RANDOM),
    ("existence-ignores-repeats", "(deterministic ?by)", NEVER_RANDOM),
    ("existence-ignores-repeats", "(not (reads-any ?on (columns ?other)))", UNREADABLE),
    ("distinct-ignores-repeats", "(deterministic ?by)", NEVER_RANDOM),
    ("distinct-ignores-repeats", "(reads-only ?keys (columns ?kept))", UNREADABLE),
    ("look-up-distinct-rows", "(deterministic ?on)", NEVER_RANDOM),
    ("distinct-before-look-up", "(non-empty ?keys)", PRUNED),
    ("distinct-before-look-up", "(deterministic ?on)", NEVER_RANDOM),
    ("distinct-before-look-up", "(reads-only (columns-from ?l ?on ?on) ?keys)", UNREADABLE),
    ("top-n-of-preserved-side", "(reads-only ?order (columns ?l))", UNREADABLE),
    ("top-n-of-preserved-side", "(deterministic ?on)", NEVER_RANDOM),
    ("top-n-before-projection", "(all (columns-read ?order) (is-kept ?items))", UNREADABLE),
    ("top-n-before-numbering", "(deterministic ?p)", RUNS_LAST),
    ("filter-through-window", "(deterministic ?calls)", COMPUTED_BELOW),
    ("merge-windows", "(reads-only ?outer (columns ?input))", UNREADABLE),
    ("own-group-as-window", "(respects-equality ?keys)", UNTRIED),
    (
        "own-group-as-window",
        "(not (reads-any (keep (without (columns (aggregate ?keys ?aggs ?input)) ?keys)) (columns ?input)))",
        UNREADABLE,
    ),
];

#[test]
fn a_rule_without_one_of_its_conditions_is_caught() {
    let mut built_in = RuleSet::default();
    planforge_rules::FILES.iter().for_each(|(name, text)| built_in.load(name, text).unwrap());
    let mut uncaught = Vec::new();
    for (file, rule) in built_in.files().flat_map(|file| file.rules.iter().map(move |rule| (file, rule))) {
        for (place, step) in rule.steps.iter().enumerate() {
            let Step::When(test) = step else { continue };
            let (mut rules, mut weakened) = (built_in.clone(), rule.clone());
            weakened.steps.remove(place);
            rules.disable(&rule.name).unwrap();
            rules.add_alone(file, &weakened);
            let verdict = check_rule(&rules, file, &weakened).unwrap();
            if !matches!(verdict, Verdict::Wrong(proof) if proof.starts_with("counterexample")) {
                uncaught.push(format!("{} {}", rule.name, file.quote(test.span)));
            }
        }
    }
    let expected: Vec<String> = UNCAUGHT.iter().map(|(rule, test, _)| format!("{rule} {test}")).collect();
    assert!(uncaught == expected, "these got no counterexample:\n{}", uncaught.join("\n"));
}
