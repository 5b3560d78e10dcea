//! Terms: what `let` and `then` compute, and the arguments of tests.

use planforge_ir::Result;

use super::constant::{called, constant};
use super::test::TEST_FORMS;
use super::{Checker, find, mismatch, spliced, unknown, wrong_count};
use crate::reader::{Form, Shape};
use crate::{Callee, Constant, Signature, Term, TermKind, Type};

impl Checker<'_> {
    /// A term with one result, of a type that `expected` accepts.
    pub(super) fn term(&mut self, form: &Form, expected: Type) -> Result<(Term, Type)> {
        match self.results(form, expected)? {
            (term, types) if types.len() == 1 && expected.accepts(types[0]) => Ok((term, types[0])),
            (_, types) if types.len() == 1 => Err(mismatch(form, expected, types[0])),
            (_, types) => Err(mismatch(form, expected, format!("{} values", types.len()))
                .with_help("take them apart with (let (?first ?second) …)")),
        }
    }

    /// A term and the types of its results. `expected` only guides how it is read.
    pub(super) fn results(&mut self, form: &Form, expected: Type) -> Result<(Term, Vec<Type>)> {
        let (kind, types) = match form.call() {
            Some((name, head, args)) => self.application(form, name, head, args, expected)?,
            None => self.atom(form, expected).map(|(kind, of_type)| (kind, vec![of_type]))?,
        };
        Ok((Term { kind, span: form.span }, types))
    }

    fn atom(&mut self, form: &Form, expected: Type) -> Result<(TermKind, Type)> {
        match &form.shape {
            Shape::List(_) => Err(form.malformed("Expected a name after the parenthesis. An empty list is (list).")),
            _ if spliced(form).is_some() => {
                Err(form.malformed("`...` can only stand in a function's arguments or a list."))
            }
            Shape::Word(name) if name.starts_with('?') => {
                self.variable(form, name, expected).map(|(slot, of_type)| (TermKind::Variable(slot), of_type))
            }
            Shape::Word(name) if name.starts_with('$') => {
                let settings = self.vocabulary.helpers.iter().map(Signature::name).filter(|name| name.starts_with('$'));
                let (index, signature) =
                    find(&self.vocabulary.helpers, name).ok_or_else(|| unknown(form, "setting", name, settings))?;
                Ok((TermKind::Helper(index, Vec::new()), signature.results[0]))
            }
            _ => match constant(form, expected)? {
                (Constant::Kind("mark"), _) => Err(form.malformed("A mark join's kind can only come from a variable.")),
                (constant, of_type) => Ok((TermKind::Constant(constant), of_type)),
            },
        }
    }

    fn application(
        &mut self,
        form: &Form,
        name: &str,
        head: &Form,
        args: &[Form],
        expected: Type,
    ) -> Result<(TermKind, Vec<Type>)> {
        // Where a scalar is wanted, a word that gives none yields to SQL's function of that name.
        let yields = |results: &[Type]| {
            let gives_scalar = matches!(results, [Type::Scalar | Type::LikeFirst | Type::ItemOfFirst]);
            expected == Type::Scalar && !gives_scalar && planforge_functions::signature(name).is_some()
        };
        let usable = |found: Option<(usize, Signature)>| found.filter(|(_, signature)| !yields(signature.results));
        if let Some((index, signature)) = usable(find(&self.vocabulary.operators, name)) {
            let (terms, types) = self.apply(form, &signature, None, args)?;
            return Ok((TermKind::Operator(index, terms), types));
        }
        if let Some((index, signature)) = usable(find(&self.vocabulary.helpers, name)) {
            let (terms, types) = self.apply(form, &signature, None, args)?;
            return Ok((TermKind::Helper(index, terms), types));
        }
        let (kind, of_type) = match (name, args) {
            ("list", _) => self.list(form, args, expected)?,
            ("map", _) if !yields(&[]) => self.map(form, args)?,
            ("one-of" | "all" | "any", _) if !yields(&[]) => (self.test(form, None)?.kind, Type::Truth),
            ("cast" | "try_cast", [operand, to]) => {
                let parts = [self.term(operand, Type::Scalar)?.0, self.term(to, Type::DataType)?.0];
                (TermKind::Cast(name == "try_cast", Box::new(parts)), Type::Scalar)
            }
            ("cast" | "try_cast", _) => return Err(wrong_count(form, name, "an operand and a type", args.len())),
            _ => {
                let callee = if name.starts_with('?') {
                    Callee::Variable(self.variable(head, name, Type::Function)?.0)
                } else {
                    let words = self.vocabulary.operators.iter().chain(&self.vocabulary.helpers).map(Signature::name);
                    Callee::Named(called(form, words.chain(TEST_FORMS).chain(["list", "map", "cast", "try_cast"]))?)
                };
                (TermKind::Call(callee, self.items(args, Type::Scalar)?), Type::Scalar)
            }
        };
        Ok((kind, vec![of_type]))
    }

    /// The arguments and the result types of a word of the vocabulary. `first` is an argument that is implied.
    pub(super) fn apply(
        &mut self,
        form: &Form,
        signature: &Signature,
        first: Option<(Term, Type)>,
        args: &[Form],
    ) -> Result<(Vec<Term>, Vec<Type>)> {
        let mut checked: Vec<(Term, Type)> = first.into_iter().collect();
        self.admit(form, signature, checked.len() + args.len())?;
        let concrete = |of_type: &Type, checked: &[(Term, Type)]| match of_type {
            Type::LikeFirst => checked[0].1,
            Type::ItemOfFirst => checked[0].1.item().unwrap_or(Type::Anything),
            _ => *of_type,
        };
        for (arg, parameter) in args.iter().zip(&signature.parameters[checked.len()..]) {
            checked.push(self.term(arg, concrete(parameter, &checked))?);
        }
        let results = signature.results.iter().map(|result| concrete(result, &checked)).collect();
        Ok((checked.into_iter().map(|(term, _)| term).collect(), results))
    }

    fn items(&mut self, forms: &[Form], item: Type) -> Result<Vec<Term>> {
        let check = |form: &Form| match spliced(form) {
            Some(name) => {
                let (slot, _) = self.variable(form, name, item.listed().unwrap_or(Type::AnyList))?;
                Ok(Term { kind: TermKind::Splice(slot), span: form.span })
            }
            None => Ok(self.term(form, item)?.0),
        };
        forms.iter().map(check).collect()
    }

    fn list(&mut self, form: &Form, args: &[Form], expected: Type) -> Result<(TermKind, Type)> {
        let item = match (expected.item(), args.first()) {
            (Some(item), _) => item,
            (None, None) => Type::Scalar,
            (None, Some(first)) => match spliced(first) {
                Some(name) => self.variable(first, name, Type::AnyList)?.1.item().unwrap_or(Type::Scalar),
                None => self.term(first, Type::Anything)?.1,
            },
        };
        Ok((TermKind::List(self.items(args, item)?), listed(form, item)?))
    }

    fn map(&mut self, form: &Form, args: &[Form]) -> Result<(TermKind, Type)> {
        if args.len() < 3 || args.len().is_multiple_of(2) {
            return Err(wrong_count(form, "map", "a list, then patterns each with a result", args.len()));
        }
        let (list, list_type) = self.term(&args[0], Type::AnyList)?;
        let mut result_type = Type::Anything;
        let mut arms = Vec::new();
        for arm in args[1..].chunks(2) {
            let outer_scope = self.in_scope.len();
            let pattern = self.pattern(&arm[0], list_type.item().unwrap_or(Type::Scalar))?;
            let result;
            (result, result_type) = self.term(&arm[1], result_type)?;
            self.in_scope.truncate(outer_scope);
            arms.push((pattern, result));
        }
        Ok((TermKind::Map(Box::new(list), arms), listed(form, result_type)?))
    }
}

fn listed(form: &Form, item: Type) -> Result<Type> {
    item.listed().ok_or_else(|| form.error("RULE_TYPE_MISMATCH", format!("A list cannot hold {item}.")))
}
