//! INSERT: which of the query's columns goes where, and which of the table's rows go away.

use std::collections::{HashMap, HashSet};

use planforge_backend_spark::Destination;
use planforge_binder::unresolved::{Expression, ExpressionKind, Name, Relation, RelationKind};
use planforge_binder::{ColumnDefinition, Reads};
use planforge_ir::{DataType, Error, Expr, Field, Output, Query, Result, Value};
use planforge_sql::{Insert, Matching, TableName};
use planforge_storage::{Format, Location, Replaced, SaveMode, Source, Writer};

use super::tables::with_columns_of;
use crate::Session;
use crate::assignment::{Assignment, assigned, incompatible, within};
use crate::rows::Running;

/// The options under which a table is not simply all that lies in its folder.
const SELECTIVE_OPTIONS: [&str; 5] =
    ["basepath", "modifiedafter", "modifiedbefore", "pathglobfilter", "recursivefilelookup"];

impl Session {
    /// Adds a query's rows to a table by position, or replaces its rows with them.
    pub(crate) fn insert_into(
        &mut self,
        query: &Relation,
        (asked, name): (&Source, &str),
        partitioned_by: &[Name],
        mode: SaveMode,
    ) -> Result<Vec<String>> {
        if !partitioned_by.is_empty() {
            let message = "An insert keeps the table's own partitions, and cannot be given others.";
            return Err(Error::new("PARTITION_BY_NOT_ALLOWED_WITH_INSERT_INTO", message));
        }
        if asked.options.contains_key("partitionoverwritemode") {
            let error = Error::not_implemented("The option partitionOverwriteMode in an insert");
            return Err(error.with_help("SET spark.sql.sources.partitionOverwriteMode"));
        }
        let overwrites = mode == SaveMode::Overwrite;
        let insert = whole_insert(query, name, overwrites, Matching::Position);
        if self.is_clusters(&insert.table) {
            let mode = if overwrites { SaveMode::Overwrite } else { SaveMode::Append };
            return self.save_on_cluster(query, (&mut Source::default(), Destination::Table(name)), &[], mode);
        }
        self.insert(&insert)
    }

    pub(super) fn insert(&mut self, insert: &Insert) -> Result<Vec<String>> {
        let files = self.namespace.files(&insert.table, "INSERT")?.clone();
        let target = writable(&files.source, &insert.table)?;
        let is_database = target.format == Format::Jdbc;
        let writer = (!self.is_remote() && !is_database).then(|| Writer::begin(&target.paths[0])).transpose()?;
        let table = self.open(&insert.table.name, &target)?;
        let target = with_columns_of(&table, target);
        let first_key = table.fields().len() - target.partition_fields;
        let mut constants = self.partition_values(&table, &insert.partition)?;
        check_partition_clause(insert, &constants)?;

        let declared = by_name(&files.columns);
        let definition = |own: &Field| {
            let name = Name::new(&own.name);
            declared.get(&name).copied().cloned().unwrap_or_else(|| ColumnDefinition::new(name, own.data_type.clone()))
        };
        let columns: Vec<_> = table.fields().iter().map(definition).collect();
        for (constant, column) in constants.iter_mut().zip(&columns[first_key..]) {
            if let (Some(Value::String(text)), Some(most)) = (constant, column.max_length) {
                *text = within(text, most, &column.name.text)?.into();
            }
        }
        let constant = |field: usize| field.checked_sub(first_key).and_then(|key| constants[key].clone());
        let open = table.shown_order().into_iter().filter(|field| constant(*field).is_none());
        let open: Vec<&ColumnDefinition> = open.map(|field| &columns[field]).collect();
        let in_order = match &insert.matching {
            Matching::Name => None,
            Matching::Position => Some(open.clone()),
            Matching::List(names) => Some(listed(names, &open, &columns)?),
        };
        let query = &insert.query;
        // DEFAULT is the keyword only where no column has that name.
        let (logical, reads, warnings) = match (self.bind_to_run(query, None), &in_order) {
            (Err(_), Some(columns)) => self.bind_to_run(&with_defaults(query, columns), None)?,
            (bound, _) => bound?,
        };
        let takers = takers(&logical.outputs, in_order, &open).map_err(|error| error.at(query.span()))?;
        let places: HashMap<Name, usize> = takers.into_iter().zip(0..).collect();

        let mut values = Vec::new();
        for (field, column) in columns.iter().enumerate() {
            let ColumnDefinition { name, data_type, max_length, .. } = column;
            let value = match (constant(field), places.get(name).copied()) {
                (Some(value), _) => Expr::literal(value, data_type.clone()),
                (_, None) => Expr::literal(self.default_of(column)?, data_type.clone()),
                (_, Some(place)) => {
                    let value = Expr::column(&logical.outputs[place].column);
                    assigned(value, data_type, &name.text, matches!(insert.matching, Matching::Name))?
                }
            };
            values.push((name.text.clone(), value, *max_length));
        }
        if insert.keeps_partition && !Session::matching_partitions(&table, &constants).is_empty() {
            return Ok(warnings);
        }
        let (key, _) = self.namespace.find(&insert.table)?;
        if is_database {
            let (mut source, running) = (files.source, self.assigned_rows(&logical, &reads, values, warnings)?);
            source.options.insert("truncate".to_owned(), "true".to_owned());
            let mode = if insert.overwrites { SaveMode::Overwrite } else { SaveMode::Append };
            let warnings = self.write_to_database(&source, table.fields().to_vec(), mode, running)?;
            self.namespace.catalog.expire(|reads| reads.names.contains(&key));
            return Ok(warnings);
        }
        let replaced = if insert.overwrites { self.overwritten(&target, constants)? } else { Replaced::Nothing };
        let warnings = match writer {
            Some(writer) => {
                self.write(writer, &target, &replaced, self.assigned_rows(&logical, &reads, values, warnings)?)?
            }
            None => [warnings, self.insert_on_cluster((logical, reads), values, target.clone(), &replaced)?].concat(),
        };
        self.namespace.catalog.redescribe(&key, target);
        Ok(warnings)
    }

    /// Starts a query, whose rows become those of a table with these columns.
    fn assigned_rows(
        &self,
        logical: &Query,
        reads: &Reads,
        values: Vec<(String, Expr, Option<u32>)>,
        warnings: Vec<String>,
    ) -> Result<Running> {
        let input: Vec<_> = logical.outputs.iter().map(|output| output.column.clone()).collect();
        let assignment = Assignment::new(values, &input, self.settings.zone)?;
        let mut running = self.execute(logical, reads, warnings)?;
        running.batches = Box::new(running.batches.map(move |batch| assignment.apply(&batch?)));
        Ok(running)
    }
}

pub(super) fn whole_insert(query: &Relation, name: &str, overwrites: bool, matching: Matching) -> Insert {
    let table = TableName { name: Name::new(name), is_qualified: false };
    Insert { table, overwrites, partition: Vec::new(), keeps_partition: false, matching, query: query.clone() }
}

/// The same files with their format settled, if more can be put among them.
fn writable(source: &Source, table: &TableName) -> Result<Source> {
    let refusal = |fault: &str| {
        let message = format!("Cannot insert into `{}`, which {fault}.", table.name.text);
        Err(Error::new("UNSUPPORTED_INSERT.NOT_ALLOWED", message).at(table.name.span))
    };
    if source.format == Format::Jdbc {
        return Ok(source.clone());
    }
    if let Some(option) = SELECTIVE_OPTIONS.iter().find(|option| source.options.contains_key(**option)) {
        return refusal(&format!("has the option {option}"));
    }
    let [path] = &source.paths[..] else { return refusal("has several paths") };
    if source.format != Format::Detect {
        return Ok(source.clone());
    }
    match Location::parse(path)?.list_files()?.iter().any(|(file, _)| file.ends_with(".parquet")) {
        true => Ok(Source { format: Format::Parquet, ..source.clone() }),
        false => refusal("is no folder of Parquet files, and was not declared by CREATE TABLE"),
    }
}

fn by_name<'a>(columns: impl IntoIterator<Item = &'a ColumnDefinition>) -> HashMap<&'a Name, &'a ColumnDefinition> {
    columns.into_iter().map(|column| (&column.name, column)).collect()
}

fn check_partition_clause(Insert { partition, .. }: &Insert, constants: &[Option<Value>]) -> Result<()> {
    let fault = match partition.len() {
        0 => return Ok(()),
        count if count < constants.len() => "The PARTITION clause must name each of the table's partition columns.",
        _ if constants.is_sorted_by_key(Option::is_none) => return Ok(()),
        _ => "A partition column with a value cannot lie under one without.",
    };
    Err(Error::new("INVALID_PARTITION_SPEC", fault).at(partition[0].column.span))
}

/// The columns of a column list, among those that the PARTITION clause leaves open.
fn listed<'a>(
    names: &[Name],
    open: &[&'a ColumnDefinition],
    all: &[ColumnDefinition],
) -> Result<Vec<&'a ColumnDefinition>> {
    let (open, mut seen) = (by_name(open.iter().copied()), HashSet::new());
    let find = |name: &Name| {
        let is_repeated = !seen.insert(name.clone());
        let error = match open.get(name) {
            _ if is_repeated => {
                Error::new("COLUMN_ALREADY_EXISTS", format!("The column `{}` is listed twice.", name.text))
            }
            Some(column) => return Ok(*column),
            None if all.iter().any(|column| column.name == *name) => {
                let fault = format!("`{}` has its value from the PARTITION clause", name.text);
                incompatible("INCOMPATIBLE_DATA_FOR_TABLE.EXTRA_COLUMNS", fault)
            }
            None => {
                Error::new("UNRESOLVED_COLUMN.WITH_SUGGESTION", format!("The table has no column `{}`.", name.text))
                    .suggest(&name.text, all.iter().map(|column| column.name.text.as_str()))
            }
        };
        Err(error.at(name.span))
    };
    names.iter().map(find).collect()
}

/// The name of the table's column that takes each of the query's.
fn takers(
    outputs: &[Output],
    in_order: Option<Vec<&ColumnDefinition>>,
    open: &[&ColumnDefinition],
) -> Result<Vec<Name>> {
    let wanted: Vec<Name> = in_order.as_deref().unwrap_or(open).iter().map(|column| column.name.clone()).collect();
    let given: Vec<Name> = outputs.iter().map(|output| Name::new(&output.name)).collect();
    if given.len() > wanted.len() || given.len() < wanted.len() && in_order.is_some() {
        let class = match given.len() > wanted.len() {
            true => "INSERT_COLUMN_ARITY_MISMATCH.TOO_MANY_DATA_COLUMNS",
            false => "INSERT_COLUMN_ARITY_MISMATCH.NOT_ENOUGH_DATA_COLUMNS",
        };
        let list = |names: &[Name]| Vec::from_iter(names.iter().map(|name| name.text.as_str())).join(", ");
        return Err(incompatible(class, format!("it takes ({}), and is given ({})", list(&wanted), list(&given))));
    }
    if in_order.is_some() {
        return Ok(wanted);
    }
    let (known, mut seen): (HashSet<&Name>, _) = (wanted.iter().collect(), HashSet::new());
    for name in &given {
        if !seen.insert(name) {
            let fault = format!("two of its columns are named `{}`", name.text);
            return Err(incompatible("INCOMPATIBLE_DATA_FOR_TABLE.AMBIGUOUS_COLUMN_NAME", fault));
        }
        if !known.contains(name) {
            let error = incompatible("INCOMPATIBLE_DATA_FOR_TABLE.EXTRA_COLUMNS", format!("`{}` is extra", name.text));
            return Err(error.suggest(&name.text, wanted.iter().map(|own| own.text.as_str())));
        }
    }
    Ok(given)
}

/// The query with each column's default in place of the word DEFAULT, in its VALUES or its select list.
fn with_defaults(query: &Relation, columns: &[&ColumnDefinition]) -> Relation {
    let is_default =
        |item: &Expression| matches!(item.kind(), ExpressionKind::Column(name) if name[..] == [Name::new("default")]);
    let row = |items: &Vec<Expression>| {
        let item = |(place, item): (usize, &Expression)| match columns.get(place).filter(|_| is_default(item)) {
            Some(column) => default_expression(column),
            None => item.clone(),
        };
        items.iter().enumerate().map(item).collect()
    };
    let is_star = |item: &Expression| matches!(item.kind(), ExpressionKind::Star(_));
    let kind = match query.kind() {
        RelationKind::Values(rows) => RelationKind::Values(rows.iter().map(row).collect()),
        RelationKind::Project(input, items) if items.len() == 1 && is_star(&items[0]) => {
            RelationKind::Project(with_defaults(input, columns), items.clone())
        }
        RelationKind::Project(input, items) if !items.iter().any(is_star) => {
            RelationKind::Project(input.clone(), row(items))
        }
        RelationKind::Limit { input, count, offset } => {
            RelationKind::Limit { input: with_defaults(input, columns), count: count.clone(), offset: offset.clone() }
        }
        RelationKind::Sort(input, order) => RelationKind::Sort(with_defaults(input, columns), order.clone()),
        _ => return query.clone(),
    };
    Relation::new(kind, query.span())
}

/// A column's default in its type, which is NULL unless it declares another.
pub(super) fn default_expression(column: &ColumnDefinition) -> Expression {
    let null = || Expression::new(ExpressionKind::Literal(Value::Null, DataType::Null), None);
    let input = column.default.clone().unwrap_or_else(null);
    Expression::new(ExpressionKind::Cast { input, to: column.data_type.clone(), is_try: false }, None)
}
