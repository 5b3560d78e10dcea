//! The frames that others start from: files, tables, SQL, ranges, and rows that the client has sent.

use std::collections::BTreeMap;

use planforge::{Error, FrameColumn, Host, Result, Statement};
use planforge_binder::format_named;
use planforge_binder::unresolved::{Definition, Name, Relation, RelationKind, name_parts};
use planforge_connect_proto::read::ReadType;
use planforge_connect_proto::relation::RelType;
use planforge_connect_proto::{self as proto, batches};
use planforge_database::PREDICATES;
use planforge_functions::{Nullability, layout};
use planforge_ir::{DataType, Field};
use planforge_memory::lock;
use planforge_sql::Arguments;
use planforge_storage::{Format, Source};
use prost::Message;

use super::build::{annotated, long, project, relation};
use super::{Converter, plan_id};
use crate::failure::{malformed, required};
use crate::schema;

/// Files as a reader or a writer names them. The option `path` is one more of them.
pub fn source(format: &str, paths: &[String], options: &BTreeMap<String, String>) -> Result<Source> {
    let mut options: BTreeMap<_, _> = options.iter().map(|(key, value)| (key.to_lowercase(), value.clone())).collect();
    let format = if format.is_empty() { Format::Parquet } else { format_named(&Name::new(format))? };
    let paths = match options.remove("path") {
        Some(_) if !paths.is_empty() => {
            return Err(Error::new("INVALID_OPTIONS.PATH", "A path is given both as an option and as an argument."));
        }
        option => paths.iter().cloned().chain(option).collect(),
    };
    Ok(Source { format, paths, options, ..Source::default() })
}

pub fn range(range: &proto::Range) -> Relation {
    relation(RelationKind::TableFunction(Name::new("range"), [range.start(), range.end, range.step].map(long).to_vec()))
}

impl<'a> Converter<'a> {
    pub(super) fn read(&mut self, frame: &proto::Relation, read: &proto::Read) -> Result<Relation> {
        let files = match required(read.read_type.as_ref())? {
            _ if read.is_streaming => return Err(Error::not_implemented("Structured Streaming")),
            ReadType::NamedTable(table) if table.options.is_empty() => {
                return Ok(relation(RelationKind::Table(name_parts(&table.unparsed_identifier)?)));
            }
            ReadType::NamedTable(_) => return Err(Error::not_implemented("Reading a table with options")),
            ReadType::DataSource(files) => files,
        };
        let mut source = source(files.format(), &files.paths, &files.options)?;
        if !files.schema().is_empty() {
            let field = |own: FrameColumn| Field { name: own.name, data_type: own.data_type, nullable: true };
            source.schema = Some(schema::columns(schema::parse(files.schema())?).into_iter().map(field).collect());
        }
        if source.format == Format::Jdbc {
            let predicates = String::from_iter(files.predicates.iter().flat_map(|own| [own.as_str(), "\0"]));
            source.options.extend((!predicates.is_empty()).then(|| (PREDICATES.to_owned(), predicates)));
        } else if source.paths.is_empty()
            || (source.schema.is_none() && matches!(source.format, Format::Csv | Format::Json))
        {
            source = self.state.remember(frame, || self.state.host.pin(&source))?;
        }
        Ok(relation(RelationKind::Read(source)))
    }

    /// The statement, and its relation if it is a query.
    pub fn statement(&mut self, sql: &'a proto::Sql) -> Result<(Statement, Option<Relation>)> {
        let named = sql.named_arguments.iter().map(|(name, value)| Ok((name.clone(), self.expression(value)?)));
        let arguments =
            Arguments { named: named.collect::<Result<_>>()?, positional: self.expressions(&sql.pos_arguments)? };
        Host::parse(&sql.query, &arguments)
    }

    pub(super) fn query(&mut self, sql: &'a proto::Sql) -> Result<Relation> {
        self.statement(sql)?
            .1
            .ok_or_else(|| Error::not_implemented("A statement that is no query, with a frame among its arguments,"))
    }

    /// Beside SQL the other frames are its tables, and beside anything else its subqueries.
    pub(super) fn with_relations(&mut self, with: &'a proto::WithRelations) -> Result<Relation> {
        if !matches!(required(with.root.as_ref())?.rel_type, Some(RelType::Sql(_))) {
            self.references.extend(with.references.iter().filter_map(|frame| Some((plan_id(frame)?, frame))));
            return self.input(&with.root);
        }
        let definitions = with.references.iter().map(|frame| match &frame.rel_type {
            Some(RelType::SubqueryAlias(view)) => {
                Ok(Definition { name: Name::new(&view.alias), columns: Vec::new(), query: self.input(&view.input)? })
            }
            _ => Err(malformed("a frame beside SQL has no name")),
        });
        Ok(relation(RelationKind::With(definitions.collect::<Result<_>>()?, self.input(&with.root)?)))
    }

    pub(super) fn checkpoint(&self, id: &str) -> Result<Relation> {
        let rows = self
            .state
            .checkpoints
            .get(id)
            .ok_or_else(|| malformed("it names a checkpoint that this session does not have"))?;
        Ok(relation(RelationKind::Held(rows.clone())))
    }

    /// Large local data, as a client up to 4.0 sends it.
    pub(super) fn uploaded_relation(&self, frame: &proto::Relation, hash: &str) -> Result<Relation> {
        self.state.remember(frame, || {
            let bytes = lock(&self.state.artifacts).read(hash)?;
            let local = proto::LocalRelation::decode(bytes::Bytes::from(bytes)).map_err(malformed)?;
            self.local_rows(local.schema.as_deref(), local.data.as_slice())
        })
    }

    pub(super) fn uploaded_chunks(
        &self,
        frame: &proto::Relation,
        local: &proto::ChunkedCachedLocalRelation,
    ) -> Result<Relation> {
        self.state.remember(frame, || {
            let read = |hash: &String| lock(&self.state.artifacts).read(hash);
            let schema =
                local.schema_hash.as_ref().map(|hash| String::from_utf8(read(hash)?).map_err(malformed)).transpose()?;
            self.local_rows(schema.as_deref(), &local.data_hashes.iter().map(read).collect::<Result<Vec<_>>>()?)
        })
    }

    /// The rows of some Arrow streams, in the columns that are declared or else in their own.
    pub(super) fn local_rows(&self, declared: Option<&str>, streams: &[impl AsRef<[u8]>]) -> Result<Relation> {
        let mut columns = declared.filter(|text| !text.is_empty()).map(schema::parse).transpose()?.map(schema::columns);
        let mut rows = Vec::new();
        for stream in streams {
            let (layout, batches) = batches::decode(stream.as_ref())?;
            let columns = match &mut columns {
                Some(columns) => columns,
                none => none.insert(layout.fields().iter().map(|field| column_of(field)).collect::<Result<_>>()?),
            };
            if columns.len() != layout.fields().len() {
                return Err(malformed("its local rows do not have the columns of their schema"));
            }
            rows.extend(batches);
        }
        let columns = columns.unwrap_or_default();
        if columns.is_empty() {
            let end = rows.iter().map(|batch| batch.num_rows() as i64).sum();
            return Ok(project(range(&proto::Range { end, step: 1, ..Default::default() }), []));
        }
        for (place, column) in columns.iter().enumerate().filter(|(_, column)| !column.nullability.is_nullable) {
            if rows.iter().any(|batch| batch.column(place).logical_null_count() > 0) {
                return Err(Error::new(
                    "NOT_NULL_ASSERT_VIOLATION",
                    format!("The column `{}` is not nullable, and has a NULL.", column.name),
                ));
            }
        }
        let held = relation(RelationKind::Held(self.state.host.hold(&columns, rows)?));
        Ok(annotated(held, declared.map(schema::metadata).unwrap_or_default()))
    }
}

fn column_of(field: &arrow::datatypes::Field) -> Result<FrameColumn> {
    let unknown = || Error::not_implemented(format_args!("The Arrow type {}", field.data_type()));
    let data_type: DataType = layout::spark_type(field.data_type()).ok_or_else(unknown)?;
    let nullability = Nullability { is_nullable: field.is_nullable(), ..Nullability::anywhere(&data_type) };
    Ok(FrameColumn::new(field.name(), data_type, nullability))
}
