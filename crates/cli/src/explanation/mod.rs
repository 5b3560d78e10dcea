//! The formats of `planforge optimize`, and what they share.

pub mod dot;
pub mod html;
pub mod json;
mod picture;
pub mod text;

use std::time::Duration;

use planforge::{Choice, Explanation, Tree};

/// The characters on a line of a box.
const BOX_WIDTH: usize = 34;

/// An operator of a plan that is drawn.
struct Node<'a> {
    tree: &'a Tree,
    parent: Option<usize>,
    depth: usize,
    choice: Option<&'a Choice>,
}

/// The operators of the plans before and after, each before its inputs.
fn nodes(explanation: &Explanation) -> [Vec<Node<'_>>; 2] {
    let choices = explanation.trace.as_ref().map_or(&[][..], |trace| &trace.choices);
    [(&explanation.before, &[][..]), (&explanation.after, choices)].map(|(root, choices)| {
        let (mut nodes, mut pending) = (Vec::new(), vec![(root, None, 0)]);
        while let Some((tree, parent, depth)) = pending.pop() {
            pending.extend(tree.inputs.iter().rev().map(|input| (input, Some(nodes.len()), depth + 1)));
            nodes.push(Node { tree, parent, depth, choice: choices.get(nodes.len()) });
        }
        nodes
    })
}

/// The operators of a measured plan that deserve a look, each with a heading and its figure.
fn findings(plan: &Tree) -> impl Iterator<Item = (&'static str, String, &Tree)> {
    let estimate = plan.worst_estimate().and_then(|tree| {
        let way = if tree.rows? > tree.actual?.rows as f64 { "high" } else { "low" };
        Some(("Worst estimate", format!("{:.1} times too {way}", tree.estimate_error()?), tree))
    });
    let step = plan.costliest_step();
    let step =
        step.and_then(|tree| Some(("Costliest step", format!("{:.1} ms", milliseconds(tree.actual?.time?)), tree)));
    estimate.into_iter().chain(step)
}

/// Lines that fit a box, broken after a space where there is one.
fn wrapped(text: &str) -> Vec<String> {
    let width = unicode_width::UnicodeWidthStr::width;
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_inclusive(' ') {
        if lines.last().is_none_or(|line| width(line.as_str()) + width(word.trim_end()) > BOX_WIDTH) {
            lines.push(String::new());
        }
        for c in word.chars() {
            match lines.last_mut() {
                Some(line) if c == ' ' || width(line.as_str()) < BOX_WIDTH => line.push(c),
                _ => lines.push(c.to_string()),
            }
        }
    }
    lines
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
