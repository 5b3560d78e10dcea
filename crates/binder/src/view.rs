//! Views. A view's query is bound afresh wherever it is named, but as in Spark it keeps what it had when it was
//! created: its columns and their types, its mode and time zone, and whether each name in it stands for a temporary view.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use planforge_functions as functions;
use planforge_ir::{DataType, Error, EvalMode, Result};

use crate::binder::{Binder, Bound, Context};
use crate::scope::{Attribute, Scope};
use crate::unresolved::{Name, Relation};
use crate::{Catalog, Lifetime};

/// A CREATE VIEW statement.
#[derive(Clone, Debug)]
pub struct ViewDefinition {
    /// The view's name.
    pub name: Name,
    /// Whether it is temporary.
    pub lifetime: Lifetime,
    /// New names for all its columns, or none.
    pub columns: Vec<Name>,
    /// Its rows.
    pub query: Relation,
}

/// The text of a script, kept so that an error in a view can show its place.
#[derive(Clone, Debug)]
pub struct Script {
    /// What messages call it.
    pub name: String,
    /// The text.
    pub text: String,
}

/// A named query that is known to have bound once.
#[derive(Clone, Debug)]
pub struct View {
    definition: ViewDefinition,
    /// The names and types of the query's own columns.
    columns: Vec<(Arc<str>, DataType)>,
    /// The temporary views that it names. No other hides a table from it.
    temporaries: Arc<BTreeSet<String>>,
    mode: EvalMode,
    zone: functions::Zone,
    script: Option<Arc<Script>>,
}

impl View {
    /// Checks that the query binds, that its columns' names fit and differ, and that it does not read itself.
    /// `script` is the text that the definition's spans refer to.
    pub fn new(
        definition: ViewDefinition,
        catalog: &Catalog,
        mode: EvalMode,
        script: Option<Arc<Script>>,
    ) -> Result<View> {
        let mut binder = Binder::new(catalog, mode);
        binder.views.push((definition.name.key(), definition.lifetime));
        let bound = binder.query(&definition.query)?;
        let temporaries = mem::take(&mut binder.named_temporaries);
        if let Some(temporary) = temporaries.first().filter(|_| definition.lifetime == Lifetime::Permanent) {
            let message = format!("A view that is not temporary cannot read the temporary view `{temporary}`.");
            return Err(Error::new("INVALID_TEMP_OBJ_REFERENCE", message).at(definition.name.span));
        }
        let columns = bound.scope.visible().map(|each| (each.name.clone(), each.column.data_type.clone())).collect();
        check_names(&definition, bound)?;
        Ok(View { definition, columns, temporaries: Arc::new(temporaries), mode, zone: catalog.zone, script })
    }

    /// For each of its columns, the one that has the same name in its query now.
    fn find_columns(&self, scope: &Scope) -> Result<Scope> {
        let mut namesakes: HashMap<String, Vec<&Attribute>> = HashMap::new();
        for attribute in scope.attributes().iter().rev().filter(|attribute| !attribute.is_hidden) {
            namesakes.entry(attribute.name.to_lowercase()).or_default().push(attribute);
        }
        let view = &self.definition.name;
        let stale = |class, fault: String| {
            Error::new(class, format!("The view `{}` {fault}.", view.text)).at(view.span).with_help("create it again")
        };
        let find = |(name, data_type): &(Arc<str>, DataType)| {
            let found = namesakes.get_mut(&name.to_lowercase()).and_then(Vec::pop);
            let found = found
                .ok_or_else(|| stale("INCOMPATIBLE_VIEW_SCHEMA_CHANGE", format!("has lost its column `{name}`")))?;
            let now = &found.column.data_type;
            if functions::common_type(now, data_type, EvalMode::Legacy).as_ref() != Some(data_type) {
                return Err(stale(
                    "CANNOT_UP_CAST_DATATYPE",
                    format!("has `{name}` as {data_type}, and now gets {now}"),
                ));
            }
            Ok(found.clone())
        };
        self.columns.iter().map(find).collect()
    }
}

fn check_names(ViewDefinition { name, columns, query, .. }: &ViewDefinition, bound: Bound) -> Result<()> {
    let class = match bound.scope.visible().count() > columns.len() {
        true => "CREATE_VIEW_COLUMN_ARITY_MISMATCH.TOO_MANY_DATA_COLUMNS",
        false => "CREATE_VIEW_COLUMN_ARITY_MISMATCH.NOT_ENOUGH_DATA_COLUMNS",
    };
    let bound = bound.renamed(None, columns).map_err(|error| Error::new(class, error.message()).at(error.span()))?;
    let mut seen = HashSet::new();
    let repeated = bound.scope.visible().find(|attribute| !seen.insert(attribute.name.to_lowercase()));
    repeated.map_or(Ok(()), |repeated| {
        let message = format!("The view `{}` has two columns named `{}`.", name.text, repeated.name);
        Err(Error::new("COLUMN_ALREADY_EXISTS", message).at(Name::span_of(columns).or(query.span())))
    })
}

impl Binder<'_> {
    pub(crate) fn view(&mut self, view: &View) -> Result<Bound> {
        let ViewDefinition { name, lifetime, columns, query } = &view.definition;
        let temporaries = Some(view.temporaries.clone());
        self.views.push((name.key(), *lifetime));
        let bound = self.relation_in(
            Context { mode: view.mode, zone: view.zone, outer: None, definition: None, temporaries },
            query,
        );
        self.views.pop();
        let bound = bound.and_then(|bound| Ok(Bound { scope: view.find_columns(&bound.scope)?, ..bound }));
        let bound = bound.map_err(|error| match &view.script {
            Some(script) if error.span().is_some() => error.in_file(&script.name, &script.text),
            _ => error,
        })?;
        let (names, types): (Vec<_>, Vec<_>) = view.columns.iter().cloned().unzip();
        let order = bound.order.clone();
        let (plan, conformed) = self.conform(bound, &[types])?;
        let scope = names.into_iter().zip(conformed).map(|(name, column)| Attribute::named(name, column)).collect();
        Bound { plan, scope, order }.renamed(None, columns)
    }
}
