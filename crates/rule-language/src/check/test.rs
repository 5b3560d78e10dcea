//! Tests: what `when`, `worth`, `split`, `all` and `any` ask. A test of a list's items may leave out its
//! first argument, which is then each item in turn.

use planforge_ir::Result;

use super::constant::constant;
use super::{Checker, find, mismatch, unknown, wrong_count};
use crate::reader::Form;
use crate::{Signature, Slot, Term, TermKind, Type};

pub(super) const TEST_FORMS: [&str; 3] = ["one-of", "all", "any"];

impl Checker<'_> {
    pub(super) fn test(&mut self, form: &Form, item: Option<Slot>) -> Result<Term> {
        let bare = form.word().filter(|word| item.is_some() && !word.starts_with(['?', '$']));
        let Some((name, _, args)) = form.call().or(bare.map(|word| (word, form, &[][..]))) else {
            return self.truth(form);
        };
        let helper = find(&self.vocabulary.helpers, name).filter(|(_, signature)| signature.results == [Type::Truth]);
        let kind = match (name, args, helper, item) {
            ("not", [test], ..) => TermKind::Not(Box::new(self.test(test, item)?)),
            ("and", [_, ..], ..) => TermKind::And(self.tests(args, item)?),
            ("or", [_, ..], ..) => TermKind::Or(self.tests(args, item)?),
            ("one-of", [value, options @ ..], ..) if !options.is_empty() => {
                let (value, of_type) = self.term(value, Type::Anything)?;
                let options = options.iter().map(|option| Ok(constant(option, of_type)?.0));
                TermKind::OneOf(Box::new(value), options.collect::<Result<_>>()?)
            }
            ("all" | "any", [list, tests @ ..], ..) if !tests.is_empty() => {
                let (list, _, slot, test) = self.over_items(list, tests)?;
                let quantifier = if name == "all" { TermKind::All } else { TermKind::Any };
                quantifier(Box::new(list), slot, Box::new(test))
            }
            _ if TEST_FORMS.contains(&name) => return Err(wrong_count(form, name, "at least 2 arguments", args.len())),
            (_, _, Some((index, signature)), Some(slot)) if args.len() + 1 == signature.parameters.len() => {
                let item_type = self.variables[slot.0].1;
                if !signature.parameters[0].accepts(item_type) {
                    let message = format!("`{name}` tests {}, and each item is {item_type}.", signature.parameters[0]);
                    return Err(form.error("RULE_TYPE_MISMATCH", message));
                }
                let first = (Term { kind: TermKind::Variable(slot), span: form.span }, item_type);
                TermKind::Helper(index, self.apply(form, &signature, Some(first), args)?.0)
            }
            (_, _, Some((index, signature)), _) => TermKind::Helper(index, self.apply(form, &signature, None, args)?.0),
            _ if bare.is_some() => {
                return Err(unknown(form, "test", name, self.vocabulary.helpers.iter().map(Signature::name)));
            }
            _ => return self.truth(form),
        };
        Ok(Term { kind, span: form.span })
    }

    fn tests(&mut self, forms: &[Form], item: Option<Slot>) -> Result<Vec<Term>> {
        forms.iter().map(|form| self.test(form, item)).collect()
    }

    /// Any other term as a test. A SQL predicate over constants is one.
    fn truth(&mut self, form: &Form) -> Result<Term> {
        match self.term(form, Type::Anything)? {
            (term, Type::Truth) => Ok(term),
            (term, Type::Scalar) => Ok(Term { kind: TermKind::IsTrue(Box::new(term)), span: form.span }),
            (_, other) => Err(mismatch(form, Type::Truth, other)),
        }
    }

    /// A list and its type, the slot of its items, and one test that all of `tests` pass.
    pub(super) fn over_items(&mut self, list: &Form, tests: &[Form]) -> Result<(Term, Type, Slot, Term)> {
        let (list, list_type) = self.term(list, Type::AnyList)?;
        let item = self.declare("", list_type.item().unwrap_or(Type::Scalar));
        let span = tests.iter().fold(tests[0].span, |span, test| span.cover(test.span));
        Ok((list, list_type, item, Term { kind: TermKind::And(self.tests(tests, Some(item))?), span }))
    }
}
