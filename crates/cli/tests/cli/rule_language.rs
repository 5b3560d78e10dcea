//! The errors of loading a rule file, and the language's reference page.

use std::path::Path;
use std::{env, fs};

use planforge_optimizer::{RuleSet, vocabulary};
use planforge_rule_language::{Access, Signature};

/// Each has its error's place between « and », and then the error's class and a part of its help.
const MALFORMED: [(&str, &str, &str); 16] = [
    ("(rule r (phase scalar) (match (upper ?text)) (then «?txt»))", "RULE_UNBOUND_VARIABLE", "`?text`"),
    ("(rule r (phase scalar) (match «(upper ?a ?b)») (then ?a))", "RULE_WRONG_NUM_ARGS", ""),
    ("(rule r (phase normalize) (match «(filter ?p)») (then ?p))", "RULE_WRONG_NUM_ARGS", "filter CONDITIONS INPUT"),
    ("(rule r (phase scalar) (match («uper» ?a)) (then ?a))", "RULE_UNKNOWN_NAME", "`upper`"),
    ("(rule r (phase normalize) (match («fliter» ?p ?i)) (then ?i))", "RULE_UNKNOWN_NAME", "`filter`"),
    ("(rule r (phase «normalise») (match (filter ?p ?i)) (then ?i))", "RULE_UNKNOWN_NAME", "`normalize`"),
    ("(rule r (phase explore) (match (join «iner» ?on ?l ?r)) (then ?l))", "RULE_UNKNOWN_NAME", "`inner`"),
    ("(rule r (phase scalar) (match (abs ?a)) (when («notnull» ?a)) (then ?a))", "RULE_UNKNOWN_NAME", "`not-null`"),
    (
        "(rule r (phase explore) (match (filter ?p ?i)) (when (< «(rows ?i)» 9)) (then ?i))",
        "RULE_ESTIMATE_MISPLACED",
        "`worth`",
    ),
    ("(rule r (phase explore) (match (filter ?p ?i)) (then «(require single ?i)»))", "RULE_WRONG_PHASE", ""),
    ("(rule r (phase explore) (match (filter ?p ?i)) (then (filter «?i» ?i)))", "RULE_TYPE_MISMATCH", ""),
    ("(rule «and-true» (phase scalar) (match (abs ?a)) (then ?a))", "RULE_ALREADY_EXISTS", "logic.rules:"),
    ("(rule «r» (phase scalar) (match (abs ?a)))", "RULE_SYNTAX_ERROR", ""),
    ("(version 1) «(»rule r (phase scalar)", "RULE_SYNTAX_ERROR", ""),
    ("«(version 2)»", "RULE_VERSION_UNSUPPORTED", ""),
    ("(table t \"day DATE\" (partitioned-by «dya»))", "RULE_UNKNOWN_NAME", "`day`"),
];

#[test]
fn a_malformed_file_is_refused_at_its_place() {
    let mut built_in = RuleSet::default();
    planforge_rules::FILES.iter().for_each(|(name, text)| built_in.load(name, text).unwrap());
    for (marked, class, help) in MALFORMED {
        let text = marked.replace(['«', '»'], "");
        let error = built_in.clone().load("ours.rules", &text).expect_err(marked);
        let span = error.span().expect(marked);
        let shown = format!("{}«{}»{}", &text[..span.start], &text[span.start..span.end], &text[span.end..]);
        assert_eq!((shown.as_str(), error.class()), (marked, class), "{error}");
        assert_eq!(error.file().map(|(name, _)| name), Some("ours.rules"));
        assert!(error.help().unwrap_or_default().contains(help), "{marked}: {:?}", error.help());
    }
}

fn table(title: &str, words: impl Iterator<Item = Signature>) -> String {
    let row = |word: Signature| {
        let usage = if word.usage.starts_with('$') { word.usage.to_owned() } else { format!("({})", word.usage) };
        let limit = match word.access {
            Access::Anywhere => "",
            Access::Worth => " Only under `worth`.",
            Access::ScalarPhase => " Only in `scalar` rules.",
            Access::ImplementPhase => " Only in `implement` rules.",
        };
        format!("| `{usage}` | {}{limit} |\n", word.sentence)
    };
    format!("\n### {title}\n\n| Word | Meaning |\n| --- | --- |\n{}", words.map(row).collect::<String>())
}

/// `PLANFORGE_UPDATE_DOCS=1` writes the tables anew.
#[test]
fn the_reference_lists_every_word() {
    const HEADING: &str = "\n## Words\n";
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/rules.md");
    let page = fs::read_to_string(&path).unwrap();
    let helpers = |are_tests| {
        let is_test = |word: &Signature| word.results == [planforge_rule_language::Type::Truth];
        vocabulary().helpers.iter().copied().filter(move |word| is_test(word) == are_tests)
    };
    let tables = [
        table("Operators", vocabulary().operators.iter().copied()),
        table("Tests", helpers(true)),
        table("Values", helpers(false)),
    ];
    let expected = [page.split(HEADING).next().unwrap(), HEADING, &tables.concat()].concat();
    if env::var_os("PLANFORGE_UPDATE_DOCS").is_some() {
        fs::write(&path, &expected).unwrap();
    }
    assert!(
        fs::read_to_string(&path).unwrap() == expected,
        "docs/rules.md is out of date: set PLANFORGE_UPDATE_DOCS=1"
    );
}
