//! A client's frames as unresolved plans.
//!
//! A column such as `df.a` names its frame by a plan id, and only the frames that are named so get a tag. Each step
//! therefore converts its expressions before its inputs.

mod build;
mod expression;
mod grouping;
mod literal;
mod missing;
mod python;
mod reshape;
mod sources;
mod statistics;
mod transpose;

use std::collections::{HashMap, HashSet};

use planforge::{Error, Result};
use planforge_binder::unresolved::{
    Edit, ExpressionKind, JoinConstraint, Name, Ordering, Relation, RelationKind, SetOperator, name_parts,
};
use planforge_connect_proto::join::JoinType;
use planforge_connect_proto::relation::RelType;
use planforge_connect_proto::set_operation::SetOpType;
use planforge_connect_proto::{self as proto, catalog};
use planforge_ir::JoinKind;

use self::build::{alias, annotated, int, relation, renamed};
pub use self::build::{constant, first_rows, rows_as_values, text, values_of, written_column};
pub use self::python::function;
pub use self::sources::source;
use crate::failure::{malformed, required};
use crate::show::Excerpt;
use crate::state::State;

pub fn plan_id(frame: &proto::Relation) -> Option<i64> {
    frame.common.as_ref()?.plan_id
}

pub struct Converter<'a> {
    state: &'a State,
    /// The plan ids that columns have named so far.
    named: HashSet<i64>,
    /// The frames that subqueries can name.
    references: HashMap<i64, &'a proto::Relation>,
}

type Input = Option<Box<proto::Relation>>;

impl<'a> Converter<'a> {
    pub fn new(state: &'a State) -> Converter<'a> {
        Converter { state, named: HashSet::new(), references: HashMap::new() }
    }

    pub fn relation(&mut self, frame: &'a proto::Relation) -> Result<Relation> {
        let tag = plan_id(frame).filter(|id| self.named.contains(id)).map(Edit::Tag);
        let cache = self.state.cache_of(frame).map(|(key, _)| Edit::Cached(key.clone()));
        Ok(cache
            .into_iter()
            .chain(tag)
            .fold(self.step(frame)?, |input, edit| relation(RelationKind::Edit(input, edit))))
    }

    fn input(&mut self, input: &'a Input) -> Result<Relation> {
        self.relation(required(input.as_deref())?)
    }

    fn edit(&mut self, edit: Edit, input: &'a Input) -> Result<Relation> {
        Ok(relation(RelationKind::Edit(self.input(input)?, edit)))
    }

    fn step(&mut self, frame: &'a proto::Relation) -> Result<Relation> {
        let names = |texts: &[String]| Vec::from_iter(texts.iter().map(Name::new));
        match required(frame.rel_type.as_ref())? {
            RelType::Read(read) => self.read(frame, read),
            RelType::Sql(sql) => self.query(sql),
            RelType::WithRelations(with) => self.with_relations(with),
            RelType::Range(range) => Ok(sources::range(range)),
            RelType::LocalRelation(local) => self.local_rows(local.schema.as_deref(), local.data.as_slice()),
            RelType::CachedLocalRelation(local) => self.uploaded_relation(frame, &local.hash),
            RelType::ChunkedCachedLocalRelation(local) => self.uploaded_chunks(frame, local),
            RelType::CachedRemoteRelation(kept) => self.checkpoint(&kept.relation_id),
            RelType::UnresolvedTableValuedFunction(function) => Ok(relation(RelationKind::TableFunction(
                Name::new(&function.function_name),
                self.expressions(&function.arguments)?,
            ))),
            RelType::Catalog(proto::Catalog { cat_type: Some(catalog::CatType::CreateTable(table)) }) => {
                Ok(relation(RelationKind::Table(name_parts(&table.table_name)?)))
            }
            RelType::Project(project) => self.project(project),
            RelType::Filter(filter) => {
                let condition = self.part(filter.condition.as_ref())?;
                Ok(relation(RelationKind::Filter(self.input(&filter.input)?, condition)))
            }
            RelType::Join(join) => self.join(join),
            RelType::SetOp(operation) => self.set_operation(operation),
            // All rows are one partition, so a sort within partitions is a sort.
            RelType::Sort(sort) => {
                let keys = Ordering::Keys(self.sort_items(&sort.order)?);
                Ok(relation(RelationKind::Sort(self.input(&sort.input)?, keys)))
            }
            RelType::Limit(limit) => Ok(first_rows(self.input(&limit.input)?, limit.limit)),
            RelType::Offset(own) => Ok(relation(RelationKind::Limit {
                input: self.input(&own.input)?,
                count: None,
                offset: Some(int(own.offset)),
            })),
            RelType::Tail(tail) => {
                let negative =
                    |_| Error::new("INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE", "A number of rows cannot be negative.");
                self.edit(Edit::Tail(tail.limit.try_into().map_err(negative)?), &tail.input)
            }
            RelType::Aggregate(aggregate) => self.aggregate(frame, aggregate),
            RelType::Sample(sample) => self.sample(sample),
            RelType::Deduplicate(own) if own.within_watermark() => Err(Error::not_implemented("Structured Streaming")),
            RelType::Deduplicate(own) if own.all_columns_as_keys() => {
                self.edit(Edit::DropDuplicates(Vec::new()), &own.input)
            }
            RelType::Deduplicate(own) if own.column_names.is_empty() => Ok(first_rows(self.input(&own.input)?, 1)),
            RelType::Deduplicate(own) => self.edit(Edit::DropDuplicates(names(&own.column_names)), &own.input),
            RelType::SubqueryAlias(own) => Ok(relation(RelationKind::Alias {
                input: self.input(&own.input)?,
                name: Some(Name::new(&own.alias)),
                columns: Vec::new(),
            })),
            RelType::Repartition(own) => self.input(&own.input),
            RelType::RepartitionByExpression(own) => {
                let keys = self.expressions(&own.partition_exprs)?;
                Ok(relation(RelationKind::Repartition(self.input(&own.input)?, keys)))
            }
            RelType::Hint(hint) if ["broadcast", "broadcastjoin", "mapjoin"].contains(&&*hint.name.to_lowercase()) => {
                Ok(relation(RelationKind::Broadcast(self.input(&hint.input)?, Vec::new())))
            }
            RelType::Hint(hint) => self.input(&hint.input),
            RelType::ToDf(own) => Ok(renamed(self.input(&own.input)?, &own.column_names)),
            RelType::WithColumnsRenamed(own) => {
                let pairs = own.renames.iter().map(|pair| (Name::new(&pair.col_name), Name::new(&pair.new_col_name)));
                self.edit(Edit::Rename(pairs.collect()), &own.input)
            }
            RelType::WithColumns(own) => {
                let columns = own
                    .aliases
                    .iter()
                    .map(|named| Ok((Name::new(required(named.name.first())?), self.alias(named)?.unnamed())));
                let edit = Edit::WithColumns(columns.collect::<Result<_>>()?);
                Ok(annotated(self.edit(edit, &own.input)?, expression::metadata(&own.aliases)))
            }
            RelType::Drop(drop) => self.drop_columns(drop),
            RelType::Unpivot(unpivot) => self.unpivot(unpivot),
            RelType::Transpose(own) => self.transpose(frame, own),
            RelType::ToSchema(own) => self.conform(own),
            RelType::FillNa(fill) => self.fill(fill),
            RelType::DropNa(drop) => self.drop_missing(drop),
            RelType::Replace(replace) => self.replace(replace),
            RelType::Summary(summary) => self.summary(&summary.input, &[], &summary.statistics),
            RelType::Describe(own) => self.summary(&own.input, &own.cols, &statistics::DESCRIPTION.map(str::to_owned)),
            RelType::Crosstab(own) => self.crosstab(frame, own),
            RelType::Cov(own) => self.comoment(&own.input, [&own.col1, &own.col2], ("cov", "covar_samp", 0.0)),
            RelType::Corr(own) => self.comoment(&own.input, [&own.col1, &own.col2], ("corr", "corr", f64::NAN)),
            RelType::ApproxQuantile(own) => self.quantiles(own),
            RelType::FreqItems(own) => self.frequent_items(own),
            RelType::SampleBy(own) => self.sample_by(own),
            RelType::ShowString(show) => {
                let excerpt = Excerpt::of(&self.state.host, self.input(&show.input)?, show.num_rows, show.truncate)?;
                Ok(one_text("show_string", &if show.vertical { excerpt.records() } else { excerpt.table() }))
            }
            RelType::HtmlString(show) => Ok(one_text(
                "html_string",
                &Excerpt::of(&self.state.host, self.input(&show.input)?, show.num_rows, show.truncate)?.html(),
            )),
            RelType::MapPartitions(own) => self.map_partitions(own),
            RelType::GroupMap(own) => self.map_groups(own),
            RelType::MlRelation(own) => crate::ml::relation(self.state, own, |input| self.relation(input)),
            other => Err(Error::not_implemented(refused(other))),
        }
    }

    fn join(&mut self, join: &'a proto::Join) -> Result<Relation> {
        let constraint = match &join.join_condition {
            Some(condition) => JoinConstraint::On(self.expression(condition)?),
            None if join.using_columns.is_empty() => JoinConstraint::None,
            None => JoinConstraint::Using(join.using_columns.iter().map(Name::new).collect()),
        };
        let kind = match join.join_type() {
            _ if join.join_data_type.is_some() => return Err(Error::not_implemented("`joinWith`")),
            JoinType::Inner | JoinType::Cross => JoinKind::Inner,
            JoinType::FullOuter => JoinKind::Full,
            JoinType::LeftOuter => JoinKind::Left,
            JoinType::RightOuter => JoinKind::Right,
            JoinType::LeftAnti => JoinKind::Anti,
            JoinType::LeftSemi => JoinKind::Semi,
            JoinType::Unspecified => return Err(malformed("a join is of no known kind")),
        };
        Ok(relation(RelationKind::Join {
            left: self.input(&join.left)?,
            right: self.input(&join.right)?,
            kind,
            constraint,
        }))
    }

    fn set_operation(&mut self, operation: &'a proto::SetOperation) -> Result<Relation> {
        let (left, right) = (self.input(&operation.left_input)?, self.input(&operation.right_input)?);
        let operator = match operation.set_op_type() {
            SetOpType::Union if operation.by_name() => {
                let all = relation(RelationKind::UnionByName(left, right, operation.allow_missing_columns()));
                return Ok(if operation.is_all() { all } else { relation(RelationKind::Distinct(all)) });
            }
            SetOpType::Union => SetOperator::Union,
            SetOpType::Intersect => SetOperator::Intersect,
            SetOpType::Except => SetOperator::Except,
            SetOpType::Unspecified => return Err(malformed("a set operation is of no known kind")),
        };
        Ok(relation(RelationKind::SetOperation { operator, all: operation.is_all(), inputs: vec![left, right] }))
    }

    /// A name is taken as it is, dots and all. An expression that is no column drops nothing.
    fn drop_columns(&mut self, drop: &'a proto::Drop) -> Result<Relation> {
        let written = self.expressions(&drop.columns)?;
        let columns = written
            .iter()
            .filter_map(|own| if let ExpressionKind::Column(name) = own.kind() { Some(name.clone()) } else { None });
        let input = self.edit(Edit::DropEach(columns.collect()), &drop.input)?;
        Ok(relation(RelationKind::Edit(
            input,
            Edit::Drop(drop.column_names.iter().map(|name| vec![Name::new(name)]).collect()),
        )))
    }
}

fn one_text(name: &str, value: &str) -> Relation {
    relation(RelationKind::Values(vec![vec![alias(text(value), name)]]))
}

fn refused(step: &RelType) -> &'static str {
    match step {
        RelType::CoGroupMap(_) => "`cogroup`",
        RelType::WithWatermark(_) | RelType::ApplyInPandasWithState(_) => "Structured Streaming",
        RelType::CommonInlineUserDefinedTableFunction(_) => "A user-defined table function",
        RelType::CommonInlineUserDefinedDataSource(_) => "A Python data source",
        RelType::CollectMetrics(_) => "`observe`",
        RelType::Parse(_) => "Reading CSV, JSON or XML from a frame",
        RelType::AsOfJoin(_) => "An as-of join",
        RelType::LateralJoin(_) => "`lateralJoin`",
        RelType::NearestByJoin(_) => "`nearestByJoin`",
        RelType::Zip(_) => "`zip`",
        RelType::RelationChanges(_) => "Reading a table's changes",
        RelType::Catalog(_) => "A step over a request to the catalog",
        _ => "An extension of Spark Connect",
    }
}
