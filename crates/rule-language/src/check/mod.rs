//! Resolves a rule's names and checks its types, clause by clause. A type is passed down to each form
//! where it is known, since that is what tells the join kind `left` from the function.

mod constant;
mod pattern;
mod term;
mod test;

use planforge_ir::{Error, Result};

use crate::reader::{Form, Shape};
use crate::{Access, Example, Pattern, Phase, Rule, Signature, Slot, Step, Type, Vocabulary};

const CLAUSES: [&str; 9] = ["phase", "match", "when", "worth", "let", "split", "then", "fires", "skips"];

struct Checker<'a> {
    vocabulary: &'a Vocabulary,
    phase: Phase,
    variables: Vec<(String, Type)>,
    /// The variables that can be read here. Those of a `map` arm leave when it ends.
    in_scope: Vec<Slot>,
    under_worth: bool,
}

pub(crate) fn rule(form: &Form, args: &[Form], vocabulary: &Vocabulary) -> Result<Rule> {
    let Some((name, name_form)) = args.first().and_then(|first| Some((first.word()?, first))) else {
        return Err(form.malformed("A rule starts with its name: (rule NAME \"What it does.\" …)."));
    };
    let sentence = args.get(1).and_then(Form::text);
    let clauses = args[1 + usize::from(sentence.is_some())..].iter().map(clause).collect::<Result<Vec<_>>>()?;
    let only = |wanted: &str| {
        let mut found = clauses.iter().filter(|(head, ..)| *head == wanted);
        match (found.next(), found.next()) {
            (Some((_, _, [argument])), None) => Ok(argument),
            (Some((_, form, args)), None) => Err(wrong_count(form, wanted, "1 argument", args.len())),
            (Some(_), Some((_, second, _))) => Err(second.malformed(format!("A rule has only one `{wanted}`."))),
            (None, _) => Err(name_form.malformed(format!("This rule has no ({wanted} …)."))),
        }
    };

    let phase = phase(only("phase")?)?;
    let subject = if phase == Phase::Scalar { Type::Scalar } else { Type::Relation };
    let mut checker = Checker { vocabulary, phase, variables: Vec::new(), in_scope: Vec::new(), under_worth: false };
    let pattern_form = only("match")?;
    let pattern = checker.pattern(pattern_form, subject)?;
    if subject == Type::Relation && !matches!(pattern, Pattern::Operator(..)) {
        return Err(pattern_form.malformed("A pattern starts with an operator, such as (filter ?p ?input)."));
    }
    let (mut steps, mut fires, mut skips) = (Vec::new(), Vec::new(), Vec::new());
    for (head, form, args) in &clauses {
        match *head {
            "fires" => fires.extend(examples(args)?),
            "skips" => skips.extend(examples(args)?),
            "when" | "worth" | "let" | "split" => steps.extend(checker.steps(head, form, args)?),
            _ => {}
        }
    }
    let result = checker.term(only("then")?, subject)?.0;
    Ok(Rule {
        name: name.to_owned(),
        span: name_form.span,
        sentence: sentence.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" "),
        phase,
        pattern,
        pattern_span: pattern_form.span,
        steps,
        result,
        variables: checker.variables,
        fires,
        skips,
    })
}

fn clause(form: &Form) -> Result<(&str, &Form, &[Form])> {
    match form.call() {
        Some((name, _, args)) if CLAUSES.contains(&name) => Ok((name, form, args)),
        Some((name, head, _)) => Err(unknown(head, "clause", name, CLAUSES)),
        None => Err(form.malformed("Expected a clause, such as (match …).")),
    }
}

fn phase(form: &Form) -> Result<Phase> {
    let name = form.name().unwrap_or_default();
    let found = Phase::ALL.into_iter().find(|phase| phase.name() == name);
    found.ok_or_else(|| unknown_among(form, "phase", name, &Phase::ALL.map(Phase::name)))
}

fn examples(args: &[Form]) -> Result<Vec<Example>> {
    let example = |form: &Form| match form.text() {
        Some(sql) => Ok(Example { sql: sql.to_owned(), span: form.span }),
        None => Err(form.malformed("An example is a query in quotes.")),
    };
    args.iter().map(example).collect()
}

fn unknown<'a>(form: &Form, what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    form.error("RULE_UNKNOWN_NAME", format!("There is no {what} `{name}`.")).suggest(name, known)
}

/// For a short list of names, which is shown whole when none is near.
fn unknown_among(form: &Form, what: &str, name: &str, known: &[&str]) -> Error {
    let error = unknown(form, what, name, known.iter().copied());
    if error.help().is_some() { error } else { error.with_help(format!("it is one of: {}", known.join(", "))) }
}

fn wrong_count(form: &Form, name: &str, expected: &str, given: usize) -> Error {
    form.error("RULE_WRONG_NUM_ARGS", format!("`{name}` takes {expected}, and has {given}."))
}

fn arguments(count: usize) -> String {
    format!("{count} argument{}", if count == 1 { "" } else { "s" })
}

fn mismatch(form: &Form, expected: Type, given: impl std::fmt::Display) -> Error {
    form.error("RULE_TYPE_MISMATCH", format!("This is {given}, but its place takes {expected}."))
}

/// The name of `?items...` without its dots.
fn spliced(form: &Form) -> Option<&str> {
    form.word()?.strip_suffix("...").filter(|name| name.starts_with('?') || *name == "_")
}

fn find(signatures: &[Signature], name: &str) -> Option<(usize, Signature)> {
    signatures
        .iter()
        .copied()
        .enumerate()
        .find(|(_, signature)| signature.usage.starts_with(name) && signature.name() == name)
}

impl Checker<'_> {
    fn steps(&mut self, head: &str, form: &Form, args: &[Form]) -> Result<Vec<Step>> {
        self.under_worth = head == "worth";
        let steps = match (head, args) {
            ("let", [names, value]) => self.binding(names, value).map(|step| vec![step]),
            ("let", _) => Err(wrong_count(form, "let", "a variable or a list of them, and a value", args.len())),
            ("split", [list, names, tests @ ..]) if !tests.is_empty() => {
                self.split(form, list, names, tests).map(|step| vec![step])
            }
            ("split", _) => {
                Err(wrong_count(form, "split", "a list, (?chosen ?rest) and at least one test", args.len()))
            }
            (_, []) => Err(wrong_count(form, head, "at least one test", 0)),
            _ => {
                let step = if self.under_worth { Step::Worth } else { Step::When };
                args.iter().map(|test| self.test(test, None).map(step)).collect()
            }
        };
        self.under_worth = false;
        steps
    }

    fn binding(&mut self, names: &Form, value: &Form) -> Result<Step> {
        let (term, types) = self.results(value, Type::Anything)?;
        let variables = if let Shape::List(items) = &names.shape { items } else { std::slice::from_ref(names) };
        if variables.len() != types.len() {
            let message = format!("The value has {} part(s), and this names {}.", types.len(), variables.len());
            return Err(names.error("RULE_WRONG_NUM_ARGS", message));
        }
        let slots = variables.iter().zip(types).map(|(name, of_type)| self.declare_new(name, of_type));
        Ok(Step::Let(slots.collect::<Result<_>>()?, term))
    }

    fn split(&mut self, form: &Form, list: &Form, names: &Form, tests: &[Form]) -> Result<Step> {
        let (list, list_type, item, test) = self.over_items(list, tests)?;
        match &names.shape {
            Shape::List(names) if names.len() == 2 => {
                let (chosen, rest) = (self.declare_new(&names[0], list_type)?, self.declare_new(&names[1], list_type)?);
                Ok(Step::Split { list, item, test, chosen, rest, span: form.span })
            }
            _ => Err(names.malformed("`split` names its two parts, as in (?chosen ?rest).")),
        }
    }

    fn declare(&mut self, name: &str, of_type: Type) -> Slot {
        let slot = Slot(self.variables.len());
        self.variables.push((name.to_owned(), of_type));
        self.in_scope.push(slot);
        slot
    }

    fn declare_new(&mut self, form: &Form, of_type: Type) -> Result<Slot> {
        match form.word() {
            Some("_") => Ok(self.declare("", of_type)),
            Some(name) if self.lookup(name).is_some() => Err(form.malformed(format!("`{name}` is bound already."))),
            Some(name) if name.starts_with('?') => Ok(self.declare(name, of_type)),
            _ => Err(form.malformed("Expected a variable, such as ?rest.")),
        }
    }

    fn lookup(&self, name: &str) -> Option<(Slot, Type)> {
        let slot = self.in_scope.iter().find(|slot| self.variables[slot.0].0 == name)?;
        Some((*slot, self.variables[slot.0].1))
    }

    fn variable(&self, form: &Form, name: &str, expected: Type) -> Result<(Slot, Type)> {
        let Some((slot, of_type)) = self.lookup(name) else {
            let bound =
                self.in_scope.iter().map(|slot| self.variables[slot.0].0.as_str()).filter(|name| !name.is_empty());
            let message = format!("`{name}` is not bound by the pattern or an earlier `let` or `split`.");
            return Err(form.error("RULE_UNBOUND_VARIABLE", message).suggest(name, bound));
        };
        if expected.accepts(of_type) { Ok((slot, of_type)) } else { Err(mismatch(form, expected, of_type)) }
    }

    /// Checks that a word may stand here, with this many arguments.
    fn admit(&self, form: &Form, signature: &Signature, count: usize) -> Result<()> {
        let name = signature.name();
        let misplaced =
            |phase| form.error("RULE_WRONG_PHASE", format!("`{name}` is only for rules of phase `{phase}`."));
        match signature.access {
            _ if count != signature.parameters.len() => {
                Err(wrong_count(form, name, &arguments(signature.parameters.len()), count)
                    .with_help(format!("write ({})", signature.usage)))
            }
            Access::Worth if !self.under_worth => Err(form
                .error("RULE_ESTIMATE_MISPLACED", format!("`{name}` is an estimate, and cannot decide what is right."))
                .with_help("only `worth` may read estimates")),
            Access::ScalarPhase if self.phase != Phase::Scalar => Err(misplaced(Phase::Scalar)),
            Access::ImplementPhase if self.phase != Phase::Implement => Err(misplaced(Phase::Implement)),
            _ => Ok(()),
        }
    }
}
