//! The names of a relation's columns. Several names can stand for one column, since an alias makes no new one.

use std::collections::HashMap;
use std::sync::Arc;

use planforge_ir::{Column, Error, Result};

use crate::unresolved::Name;

/// The class of the error for `df.a` where `df` is out of sight.
pub(crate) const LOST_FRAME: &str = "CANNOT_RESOLVE_DATAFRAME_COLUMN";

/// A column under a name.
#[derive(Clone)]
pub(crate) struct Attribute {
    /// The name of its relation, in lower case.
    pub qualifier: Option<Arc<str>>,
    pub name: Arc<str>,
    pub column: Column,
    /// Whether it is found only with its qualifier, as is the key that USING leaves out.
    pub is_hidden: bool,
    /// The tags of the frames that it has come from under this name, each with its place there.
    pub frames: Vec<(i64, usize)>,
    /// The JSON that a DataFrame keeps with it.
    pub metadata: Option<Arc<str>>,
}

impl Attribute {
    /// A column under its own name.
    pub fn of(column: &Column) -> Attribute {
        Attribute::named(column.name.clone(), column.clone())
    }

    pub fn named(name: Arc<str>, column: Column) -> Attribute {
        Attribute { qualifier: None, name, column, is_hidden: false, frames: Vec::new(), metadata: None }
    }

    fn place_in(&self, tag: i64) -> Option<usize> {
        self.frames.iter().find(|(own, _)| *own == tag).map(|(_, place)| *place)
    }

    fn answers_to(&self, qualifier: &[Name]) -> bool {
        match qualifier {
            [] => !self.is_hidden,
            [first, rest @ ..] if let Some(tag) = first.frame() => {
                self.place_in(tag).is_some() && (rest.is_empty() || self.answers_to(rest))
            }
            [relation] => self.qualifier.as_deref() == Some(&relation.key()),
            _ => Name::in_default_schema(qualifier).is_some_and(|name| self.answers_to(std::slice::from_ref(name))),
        }
    }

    /// The name with its qualifier.
    pub fn full_name(&self) -> String {
        self.qualifier.as_ref().map_or_else(|| self.name.to_string(), |qualifier| format!("{qualifier}.{}", self.name))
    }
}

/// Attributes in the order that `*` lists them.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    attributes: Vec<Attribute>,
    places: HashMap<String, Vec<usize>>,
    /// The scope before the last projection, if a filter or a sort may still read what that left out.
    pub earlier: Option<Arc<Scope>>,
}

impl Scope {
    pub fn push(&mut self, attribute: Attribute) {
        self.places.entry(attribute.name.to_lowercase()).or_default().push(self.attributes.len());
        self.attributes.push(attribute);
    }

    pub fn attributes(&self) -> &[Attribute] {
        &self.attributes
    }

    pub fn visible(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| !attribute.is_hidden)
    }

    /// The columns of the visible attributes, which need not differ.
    pub fn columns(&self) -> Vec<Column> {
        self.visible().map(|attribute| attribute.column.clone()).collect()
    }

    /// The places of the attributes with this name.
    pub fn places_of(&self, name: &[Name]) -> impl Iterator<Item = usize> {
        let places = name.last().and_then(|last| self.places.get(&last.key())).into_iter().flatten().copied();
        places.filter(|place| self.attributes[*place].answers_to(&name[..name.len() - 1]))
    }

    /// The attribute with this name, if there is one.
    pub fn find(&self, name: &[Name]) -> Result<Option<&Attribute>> {
        let matches = || self.places_of(name).map(|place| &self.attributes[place]);
        let Some(first) = matches().next() else { return Ok(None) };
        if matches().all(|other| other.column == first.column) {
            return Ok(Some(first));
        }
        if name[0].frame().is_some() {
            let message =
                format!("The column {} is ambiguous: both sides of a join come from its frame.", Name::quoted(name));
            let error = Error::new("AMBIGUOUS_COLUMN_REFERENCE", message);
            return Err(error.with_help("give each side an alias, and write col(\"alias.name\")"));
        }
        let candidates: Vec<String> = matches().map(Attribute::full_name).collect();
        let message = format!("Reference {} is ambiguous, could be: {}.", Name::quoted(name), candidates.join(", "));
        Err(Error::new("AMBIGUOUS_REFERENCE", message).at(Name::span_of(name)))
    }

    /// The place of the attribute that the name starts with, and the fields after it. The longest start wins.
    pub fn locate<'n>(&self, name: &'n [Name]) -> Result<Option<(usize, &'n [Name])>> {
        for (start, fields) in splits(name) {
            if self.find(start)?.is_some() {
                return Ok(self.places_of(start).next().map(|place| (place, fields)));
            }
        }
        Ok(None)
    }

    /// What `*` or `qualifier.*` stands for. Spark lists a hidden key first.
    pub fn star(&self, qualifier: &[Name]) -> Result<Vec<Attribute>> {
        let mut found: Vec<&Attribute> = self.attributes.iter().filter(|each| each.answers_to(qualifier)).collect();
        if let Some(written) = qualifier.last().filter(|_| found.is_empty()) {
            let message = format!("Cannot resolve {}.*: no relation has that name.", Name::quoted(qualifier));
            let relations = self.attributes.iter().filter_map(|attribute| attribute.qualifier.as_deref());
            return Err(Error::new("CANNOT_RESOLVE_STAR_EXPAND", message).suggest(&written.text, relations));
        }
        let tag = qualifier.first().and_then(Name::frame);
        found.sort_by_key(|attribute| (tag.and_then(|tag| attribute.place_in(tag)), !attribute.is_hidden));
        Ok(found.into_iter().map(|attribute| Attribute { is_hidden: false, ..attribute.clone() }).collect())
    }
}

impl Extend<Attribute> for Scope {
    fn extend<I: IntoIterator<Item = Attribute>>(&mut self, attributes: I) {
        attributes.into_iter().for_each(|attribute| self.push(attribute));
    }
}

impl FromIterator<Attribute> for Scope {
    fn from_iter<I: IntoIterator<Item = Attribute>>(attributes: I) -> Scope {
        let mut scope = Scope::default();
        scope.extend(attributes);
        scope
    }
}

/// Each way to read a name as a column and then fields, with the most qualifiers first.
pub(crate) fn splits(name: &[Name]) -> impl Iterator<Item = (&[Name], &[Name])> {
    (1..=name.len()).rev().map(|length| name.split_at(length))
}

/// The error for a name that none of these scopes has.
pub(crate) fn unresolved_column(name: &[Name], scopes: &[&Scope]) -> Error {
    let attributes = || scopes.iter().flat_map(|scope| scope.attributes());
    if let [first, written @ ..] = name
        && let Some(tag) = first.frame()
    {
        let is_known = |attribute: &Attribute| written.iter().any(|part| part.key() == attribute.name.to_lowercase());
        if !attributes().any(is_known) && attributes().any(|attribute| attribute.place_in(tag).is_some()) {
            return unresolved_column(written, scopes);
        }
        let message = format!("The column {} belongs to another frame, or has been replaced.", Name::quoted(name));
        return Error::new(LOST_FRAME, message).with_help("name it with col(…)");
    }
    let class = match attributes().next() {
        Some(_) => "UNRESOLVED_COLUMN.WITH_SUGGESTION",
        None => "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION",
    };
    let candidates: Vec<String> = attributes()
        .map(|attribute| if name.len() > 1 { attribute.full_name() } else { attribute.name.to_string() })
        .collect();
    let written: Vec<&str> = name.iter().map(|part| part.text.as_str()).collect();
    Error::new(class, format!("A column with name {} cannot be resolved.", Name::quoted(name)))
        .at(Name::span_of(name))
        .suggest(&written.join("."), candidates.iter().map(String::as_str))
}
