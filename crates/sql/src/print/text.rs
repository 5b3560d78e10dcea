//! The lines of a query. Depths are kept beside them, because a quoted name may hold a line break.

use std::fmt;

use planforge_ir::Column;

use super::spelling::column;

/// Deeper lines are not indented further, or the text would grow with the square of the plan.
const DEEPEST: usize = 40;

#[derive(Default)]
pub(super) struct Text(Vec<(usize, String)>);

impl Text {
    pub fn append(&mut self, other: Text) {
        self.0.extend(other.0);
    }

    /// In parentheses, with words before and after them.
    pub fn enclosed(self, before: &str, after: &str) -> Text {
        let inner = self.indented().0.into_iter();
        Text([(0, format!("{before}("))].into_iter().chain(inner).chain([(0, format!("){after}"))]).collect())
    }

    fn indented(mut self) -> Text {
        self.0.iter_mut().for_each(|(depth, _)| *depth += 1);
        self
    }
}

impl From<String> for Text {
    fn from(line: String) -> Text {
        Text(vec![(0, line)])
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(depth, line)| writeln!(f, "{}{line}", "  ".repeat(DEEPEST.min(*depth))))
    }
}

/// One SELECT, to which the operators above it may still add.
#[derive(Default)]
pub(super) struct Select {
    pub hint: Option<String>,
    pub items: Option<Vec<String>>,
    /// One more item, of several lines.
    pub last_item: Option<Text>,
    pub from: Text,
    pub conditions: Vec<String>,
    /// The clauses after WHERE.
    pub ending: Vec<String>,
}

impl Select {
    pub fn from(from: Text) -> Select {
        Select { from, ..Select::default() }
    }

    /// Without a select list of its own it selects these columns.
    pub fn finish(self, columns: &[Column]) -> Text {
        let mut items = self.items.unwrap_or_else(|| columns.iter().map(column).collect());
        items.extend(items.is_empty().then(|| "1 AS unused".to_owned()));
        let hint = self.hint.map(|hint| format!("/*+ {hint} */ ")).unwrap_or_default();
        let comma = if self.last_item.is_some() { "," } else { "" };
        let mut text = Text::from(format!("SELECT {hint}{}{comma}", items.join(", ")));
        text.append(self.last_item.unwrap_or_default().indented());
        text.append(self.from);
        let condition = (!self.conditions.is_empty()).then(|| format!("WHERE {}", self.conditions.join(" AND ")));
        condition.into_iter().chain(self.ending).for_each(|clause| text.append(clause.into()));
        text
    }
}
