//! Every error has its class, its exact place and, for a misspelling, the nearest name.

use crate::fixture::{bound, cases};

#[test]
fn errors_have_a_class_and_a_place() {
    let mut faults = Vec::new();
    for case in cases(include_str!("errors.txt")) {
        let (class, marked) = case.split_once(' ').unwrap();
        let text = marked.replace(['«', '»'], "");
        let found = match bound(&text) {
            Ok(_) => "no error".to_owned(),
            Err(error) => {
                let span = error.span().unwrap_or_default();
                let (before, inside, after) = (&text[..span.start], &text[span.start..span.end], &text[span.end..]);
                format!("{} {before}«{inside}»{after}", error.class())
            }
        };
        if found != format!("{class} {marked}") {
            faults.push(format!("wanted {case}\n found {found}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_nearest_name_is_suggested() {
    for (text, name) in [
        ("SELECT totl FROM (SELECT a AS total FROM t)", "total"),
        ("SELECT tt.a FROM t", "t.a"),
        ("WITH sales AS (SELECT 1) SELECT * FROM salse", "sales"),
        ("SELECT CAST(a AS strng) FROM t", "STRING"),
        ("SELECT extract(yaer FROM d) FROM t", "year"),
    ] {
        assert_eq!(bound(text).unwrap_err().help(), Some(format!("did you mean `{name}`?").as_str()), "{text}");
    }
}

#[test]
fn what_is_refused_is_named() {
    for (text, feature) in [
        ("SELECT * FROM (SELECT s COLLATE UNICODE FROM t)", "COLLATE"),
        ("CREATE GLOBAL TEMP VIEW v AS SELECT 1", "GLOBAL"),
        ("SELECT rand() BETWEEN 0.1 AND 0.2", "BETWEEN of a random value"),
        ("SELECT CAST(rand() * 2 AS INT) LIKE ANY ('0', '1')", "LIKE ALL of a random value"),
    ] {
        let error = bound(text).unwrap_err();
        assert!(error.class() == "NOT_IMPLEMENTED" && error.message().contains(feature), "{text}: {error}");
    }
}

#[test]
fn an_error_in_a_view_carries_the_script_of_the_view() {
    let text = "CREATE VIEW v AS SELECT 1 AS x; CREATE VIEW w AS SELECT x FROM v;
                CREATE OR REPLACE VIEW v AS SELECT 1 AS y; SELECT * FROM w";
    let error = bound(text).unwrap_err();
    assert_eq!(error.file(), Some(("script", text)));
    assert_eq!(error.span().unwrap().start, text.find("x FROM v").unwrap());
}

#[test]
fn no_cut_of_a_valid_query_panics() {
    for text in cases(include_str!("plans.txt")) {
        let words: Vec<&str> = text.split(' ').collect();
        for cut in 1..words.len() {
            for damaged in [words[..cut].join(" "), [&words[..cut - 1], &words[cut..]].concat().join(" ")] {
                let Err(error) = bound(&damaged) else { continue };
                let is_placed = error.span().is_some_and(|span| damaged.get(span.start..span.end).is_some());
                assert!(is_placed || error.message().contains("no query"), "{damaged}: {error}");
            }
        }
    }
}
