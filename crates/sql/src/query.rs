//! sqlparser's queries to unresolved relations, one node for each clause.

use planforge_binder::unresolved::{
    Definition, Direction, Expression, ExpressionKind, Grouping, JoinConstraint, Name, Ordering, Relation,
    RelationKind, SetOperator, SortItem,
};
use planforge_ir::{Error, JoinKind, Result, Span, with_stack};
use sqlparser::ast::{
    self, GroupByExpr, JoinOperator, LimitClause, OrderByKind, OrderBySort, SelectItem, SetExpr, SetQuantifier,
    Spanned, TableFactor,
};

use crate::expression::{span_of, span_of_all};
use crate::source::Source;
use crate::tokens::bytes;

fn place(relation: &Relation) -> Span {
    relation.span().unwrap_or_default()
}

/// A clause over `input`, whose place reaches as far as `end`.
fn over(input: Relation, end: Option<Span>, clause: impl FnOnce(Relation) -> RelationKind) -> Relation {
    let span = end.into_iter().fold(place(&input), Span::cover);
    Relation::new(clause(input), span)
}

impl Source<'_> {
    pub fn query(&self, query: ast::Query) -> Result<Relation> {
        let ast::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        let mut relation = self.query_body(*body)?;
        let span = place(&relation);
        let is_plain = fetch.is_none() && for_clause.is_none() && settings.is_none() && format_clause.is_none();
        self.require(is_plain && locks.is_empty() && pipe_operators.is_empty(), span)?;
        if let Some(ast::OrderBy { kind, interpolate }) = order_by {
            self.require(interpolate.is_none(), span)?;
            let ordering = match kind {
                OrderByKind::All(options) => Ordering::All(self.direction(options, span)?),
                OrderByKind::Expressions(items) => {
                    Ordering::Keys(items.into_iter().map(|item| self.sort_item(item)).collect::<Result<_>>()?)
                }
            };
            relation = over(relation, None, |input| RelationKind::Sort(input, ordering));
        }
        if let Some(clause) = limit_clause {
            let LimitClause::LimitOffset { limit, offset, limit_by } = clause else {
                return Err(self.syntax_error(span));
            };
            self.require(limit_by.is_empty(), span)?;
            let count = limit.map(|count| self.expression(count)).transpose()?;
            let offset = offset.map(|ast::Offset { value, rows: _ }| self.expression(value)).transpose()?;
            relation = over(relation, None, |input| RelationKind::Limit { input, count, offset });
        }
        if let Some(ast::With { with_token, recursive, cte_tables }) = with {
            self.require(!recursive, span)?;
            let definitions = cte_tables.into_iter().map(|cte| self.definition(cte)).collect::<Result<_>>()?;
            relation = over(relation, Some(bytes(with_token.0.span)), |body| RelationKind::With(definitions, body));
        }
        Ok(relation)
    }

    /// The parentheses around a subquery, with all that is in them.
    pub fn around(&self, query: &Relation) -> Span {
        self.parenthesized(place(query))
    }

    /// Refuses what only another database's syntax can have set.
    fn require(&self, is_spark: bool, span: Span) -> Result<()> {
        if is_spark { Ok(()) } else { Err(self.syntax_error(span)) }
    }

    fn sort_item(&self, ast::OrderByExpr { expr, options, with_fill }: ast::OrderByExpr) -> Result<SortItem> {
        let expression = self.expression(expr)?;
        self.require(with_fill.is_none(), span_of(&expression))?;
        Ok(SortItem { direction: self.direction(options, span_of(&expression))?, expression })
    }

    fn direction(
        &self,
        ast::OrderByOptions { sort, nulls_first }: ast::OrderByOptions,
        near: Span,
    ) -> Result<Direction> {
        self.require(!matches!(sort, Some(OrderBySort::Using(_))), near)?;
        let descending = sort == Some(OrderBySort::Desc);
        Ok(Direction { descending, nulls_first: nulls_first.unwrap_or(!descending) })
    }

    fn definition(&self, cte: ast::Cte) -> Result<Definition> {
        let ast::Cte { alias, query, from, materialized, closing_paren_token } = cte;
        self.require(from.is_none() && materialized.is_none(), bytes(closing_paren_token.0.span))?;
        let (name, columns) = self.alias(alias)?;
        Ok(Definition { name, columns, query: self.query(*query)? })
    }

    fn alias(&self, ast::TableAlias { explicit: _, name, columns, at }: ast::TableAlias) -> Result<(Name, Vec<Name>)> {
        self.require(at.is_none(), bytes(name.span))?;
        let column = |ast::TableAliasColumnDef { name, data_type }| {
            self.require(data_type.is_none(), self.widen(bytes(name.span), 0, 1))?;
            self.name(name)
        };
        Ok((self.name(name)?, columns.into_iter().map(column).collect::<Result<_>>()?))
    }

    fn query_body(&self, body: SetExpr) -> Result<Relation> {
        with_stack(|| match body {
            SetExpr::Select(select) => self.select(*select),
            SetExpr::Query(query) => {
                let query = self.query(*query)?;
                Ok(Relation::new(query.kind().clone(), self.around(&query)))
            }
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let (left, right) = (self.query_body(*left)?, self.query_body(*right)?);
                let span = place(&left).cover(place(&right));
                let operator = match op {
                    ast::SetOperator::Union => SetOperator::Union,
                    ast::SetOperator::Intersect => SetOperator::Intersect,
                    ast::SetOperator::Except | ast::SetOperator::Minus => SetOperator::Except,
                };
                let all = set_quantifier == SetQuantifier::All;
                self.require(all || matches!(set_quantifier, SetQuantifier::Distinct | SetQuantifier::None), span)?;
                Ok(Relation::new(RelationKind::SetOperation { operator, all, inputs: vec![left, right] }, span))
            }
            SetExpr::Values(ast::Values { explicit_row: false, value_keyword: false, rows }) => {
                let spans = rows.iter().flat_map(|row| [&row.opening_token, &row.closing_token]);
                let span = spans.map(|token| bytes(token.0.span)).reduce(Span::cover).unwrap_or_default();
                let rows = rows.into_iter().map(|row| self.expressions(row.content)).collect::<Result<_>>()?;
                Ok(Relation::new(RelationKind::Values(rows), self.widen(span, 1, 0)))
            }
            other => Err(self.syntax_error(bytes(other.span()))),
        })
    }

    fn select(&self, select: ast::Select) -> Result<Relation> {
        let start = bytes(select.select_token.0.span);
        let ast::Select {
            select_token: _,
            optimizer_hints,
            distinct: distinct @ (None | Some(ast::Distinct::All | ast::Distinct::Distinct)),
            select_modifiers: None,
            top: None,
            top_before_distinct: _,
            projection,
            exclude: None,
            into: None,
            from,
            lateral_views,
            prewhere: None,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify: None,
            window_before_qualify: _,
            value_table_mode: None,
            flavor,
        } = select
        else {
            return Err(self.syntax_error(start));
        };
        self.require(optimizer_hints.is_empty() && lateral_views.is_empty() && connect_by.is_empty(), start)?;
        self.require(cluster_by.is_empty() && distribute_by.is_empty() && sort_by.is_empty(), start)?;
        self.require(named_window.is_empty(), start)?;

        let mut items: Vec<_> = projection.into_iter().map(|item| self.select_item(item)).collect::<Result<_>>()?;
        if flavor == ast::SelectFlavor::FromFirstNoSelect {
            items.push(Expression::new(ExpressionKind::Star(Vec::new()), start));
        }
        let mut relation = self.joined(from)?.unwrap_or_else(|| Relation::new(RelationKind::Unit, start));
        for names in self.hints.get(&start.start).into_iter().flatten() {
            relation = over(relation, None, |input| RelationKind::Broadcast(input, names.clone()));
        }
        if let Some(condition) = selection.map(|condition| self.expression(condition)).transpose()? {
            relation = over(relation, condition.span(), |input| RelationKind::Filter(input, condition));
        }
        let (grouping, modifiers) = match group_by {
            GroupByExpr::All(modifiers) => (Grouping::All, modifiers),
            GroupByExpr::Expressions(keys, modifiers) => (Grouping::Keys(self.expressions(keys)?), modifiers),
        };
        self.require(modifiers.is_empty(), start)?;
        relation = over(relation, Some(start.cover(span_of_all(&items))), |input| match grouping {
            Grouping::Keys(keys) if keys.is_empty() && having.is_none() => RelationKind::Project(input, items),
            grouping => RelationKind::Aggregate(input, grouping, items),
        });
        if let Some(condition) = having.map(|condition| self.expression(condition)).transpose()? {
            relation = over(relation, condition.span(), |input| RelationKind::Having(input, condition));
        }
        Ok(if distinct == Some(ast::Distinct::Distinct) {
            over(relation, None, RelationKind::Distinct)
        } else {
            relation
        })
    }

    fn select_item(&self, item: SelectItem) -> Result<Expression> {
        let (qualifier, options) = match item {
            SelectItem::UnnamedExpr(expr) => return self.expression(expr),
            SelectItem::ExprWithAlias { expr, alias } => {
                let (value, alias) = (self.expression(expr)?, self.name(alias)?);
                let span = alias.span.map(|span| span.cover(span_of(&value)));
                return Ok(Expression::new(ExpressionKind::Alias(value, alias), span));
            }
            SelectItem::ExprWithAliases { expr, aliases: _ } => {
                return Err(Error::not_implemented("A list of aliases for one item").at(self.expression(expr)?.span()));
            }
            SelectItem::Wildcard(options) => (Vec::new(), options),
            SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                (self.names(name)?, options)
            }
            SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::Expr(expr), _) => {
                return Err(self.syntax_error(bytes(expr.span())));
            }
        };
        let span = Name::span_of(&qualifier).into_iter().fold(bytes(options.wildcard_token.0.span), Span::cover);
        match options {
            ast::WildcardAdditionalOptions {
                wildcard_token: _,
                opt_ilike: None,
                opt_exclude: None,
                opt_except: None,
                opt_replace: None,
                opt_rename: None,
                opt_alias: None,
            } => Ok(Expression::new(ExpressionKind::Star(qualifier), span)),
            _ => Err(Error::not_implemented("* EXCEPT").at(self.widen(span, 0, 1))),
        }
    }

    /// A FROM clause. In Spark a comma binds as tightly as JOIN: `a, b RIGHT JOIN c` pads `a` too.
    fn joined(&self, tables: Vec<ast::TableWithJoins>) -> Result<Option<Relation>> {
        let mut relation = None;
        for ast::TableWithJoins { relation: first, joins } in tables {
            let first = self.table(first)?;
            let mut left = match relation {
                Some(left) => self.join(left, JoinOperator::CrossJoin(ast::JoinConstraint::None), first)?,
                None => first,
            };
            for ast::Join { relation: right, global, join_operator } in joins {
                self.require(!global, place(&left))?;
                left = self.join(left, join_operator, self.table(right)?)?;
            }
            relation = Some(left);
        }
        Ok(relation)
    }

    fn join(&self, left: Relation, operator: JoinOperator, right: Relation) -> Result<Relation> {
        use JoinOperator::*;
        let (kind, constraint) = match operator {
            Join(constraint) | Inner(constraint) | CrossJoin(constraint) => (JoinKind::Inner, constraint),
            Left(constraint) | LeftOuter(constraint) => (JoinKind::Left, constraint),
            Right(constraint) | RightOuter(constraint) => (JoinKind::Right, constraint),
            FullOuter(constraint) => (JoinKind::Full, constraint),
            Semi(constraint) | LeftSemi(constraint) => (JoinKind::Semi, constraint),
            Anti(constraint) | LeftAnti(constraint) => (JoinKind::Anti, constraint),
            _ => return Err(self.syntax_error(self.widen(place(&right), 3, 0))),
        };
        let constraint = match constraint {
            ast::JoinConstraint::None => JoinConstraint::None,
            ast::JoinConstraint::Natural => JoinConstraint::Natural,
            ast::JoinConstraint::On(condition) => JoinConstraint::On(self.expression(condition)?),
            ast::JoinConstraint::Using(names) => {
                JoinConstraint::Using(names.into_iter().map(|name| self.single_name(name)).collect::<Result<_>>()?)
            }
        };
        Ok(over(left, right.span(), |left| RelationKind::Join { left, right, kind, constraint }))
    }

    fn table(&self, factor: TableFactor) -> Result<Relation> {
        let (input, alias) = match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version: None,
                with_ordinality: false,
                partitions,
                json_path: None,
                sample: None,
                index_hints,
            } => {
                let span = self.with_arguments(bytes(name.span()));
                self.require(with_hints.is_empty() && partitions.is_empty() && index_hints.is_empty(), span)?;
                let kind = match args {
                    None => RelationKind::Table(self.names(name)?),
                    Some(ast::TableFunctionArgs { args, settings }) => {
                        self.require(settings.is_none(), span)?;
                        RelationKind::TableFunction(self.single_name(name)?, self.arguments(args, span)?)
                    }
                };
                (Relation::new(kind, span), alias)
            }
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                let query = self.query(*subquery)?;
                let hide = |input| RelationKind::Alias { input, name: None, columns: Vec::new() };
                (if alias.is_some() { query } else { over(query, None, hide) }, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let nested = with_stack(|| self.joined(vec![*table_with_joins]))?;
                (nested.ok_or_else(|| Error::internal("A join has no table."))?, alias)
            }
            TableFactor::Derived { lateral: true, subquery, .. } => {
                let span = self.widen(self.around(&self.query(*subquery)?), 1, 0);
                return Err(Error::not_implemented("A LATERAL subquery").at(span));
            }
            TableFactor::Function { name, .. } => {
                return Err(Error::not_implemented("A LATERAL table function").at(bytes(name.span())));
            }
            other => return Err(self.syntax_error(bytes(other.span()))),
        };
        let Some((name, columns)) = alias.map(|alias| self.alias(alias)).transpose()? else { return Ok(input) };
        Ok(over(input, name.span, |input| RelationKind::Alias { input, name: Some(name), columns }))
    }
}
