//! sqlparser's expressions to unresolved ones, in the forms that Spark's own parser gives them.

use planforge_binder::unresolved::{Expression, ExpressionKind, Name};
use planforge_functions::LIKE_OPERAND;
use planforge_ir::{DataType, Error, Result, Span, Value, with_stack};
use sqlparser::ast::{self, AccessExpr, BinaryOperator, CastKind, Expr, Subscript, UnaryOperator};

use crate::fold::is_query_marker;
use crate::literal;
use crate::source::Source;
use crate::tokens::bytes;

/// How many operators may stand one above the other, as in a long sum. A chain of ANDs or of ORs counts as one.
const MAX_OPERATORS: usize = 20_000;

/// The place of an expression that was read from text.
pub(crate) fn span_of(expression: &Expression) -> Span {
    expression.span().unwrap_or_default()
}

/// The place of some expressions, from the first to the last.
pub(crate) fn span_of_all(expressions: &[Expression]) -> Span {
    expressions.iter().map(span_of).reduce(Span::cover).unwrap_or_default()
}

pub(crate) fn string(text: &str, span: Span) -> Expression {
    Expression::new(ExpressionKind::Literal(Value::String(text.into()), DataType::String), span)
}

fn operator(name: &str, operands: Vec<Expression>) -> Expression {
    let span = span_of_all(&operands);
    Expression::call(name, operands, span)
}

fn negated_if(negated: bool, predicate: Expression) -> Expression {
    if negated { operator("not", vec![predicate]) } else { predicate }
}

/// The place of the subquery that this was left for, if it was.
pub(crate) fn subquery_marker(parsed: &Expr) -> Option<Span> {
    match parsed {
        Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(text), span }) if is_query_marker(text) => {
            Some(bytes(*span))
        }
        _ => None,
    }
}

impl Source<'_> {
    pub fn expression(&self, parsed: Expr) -> Result<Expression> {
        if self.depth.get() > MAX_OPERATORS {
            self.with_stack_for_tree(|| drop(parsed));
            let message = format!("An expression has a chain of over {MAX_OPERATORS} operators, which is the limit.");
            return Err(Error::new("FAILED_TO_PARSE_TOO_COMPLEX", message).at(self.lexemes[0].span));
        }
        self.depth.update(|depth| depth + 1);
        let read = with_stack(|| match parsed {
            Expr::BinaryOp { left, op: op @ (BinaryOperator::And | BinaryOperator::Or), right } => {
                self.connective(*left, op, *right)
            }
            Expr::BinaryOp { left, op, right } => self.binary(self.expression(*left)?, op, self.expression(*right)?),
            other => self.predicate(other),
        });
        self.depth.update(|depth| depth - 1);
        read
    }

    pub fn expressions(&self, parsed: impl IntoIterator<Item = Expr>) -> Result<Vec<Expression>> {
        parsed.into_iter().map(|expr| self.expression(expr)).collect()
    }

    /// A chain of ANDs or of ORs, as one call.
    fn connective(&self, mut left: Expr, connective: BinaryOperator, right: Expr) -> Result<Expression> {
        let mut terms = vec![right];
        let first = loop {
            match left {
                Expr::BinaryOp { left: earlier, op, right } if op == connective => {
                    terms.push(*right);
                    left = *earlier;
                }
                first => break first,
            }
        };
        terms.push(first);
        let name = if connective == BinaryOperator::And { "and" } else { "or" };
        Ok(operator(name, self.expressions(terms.into_iter().rev())?))
    }

    fn binary(&self, left: Expression, op: BinaryOperator, right: Expression) -> Result<Expression> {
        use BinaryOperator::*;
        match op {
            Plus | Minus | Multiply | Divide | Modulo | StringConcat | Gt | Lt | GtEq | LtEq | Spaceship | Eq
            | NotEq | BitwiseOr | BitwiseAnd | BitwiseXor | PGBitwiseShiftLeft | PGBitwiseShiftRight | Custom(_) => {
                Ok(operator(&op.to_string(), vec![left, right]))
            }
            Arrow => self.lambda(&left, right),
            _ => Err(self.syntax_error(span_of(&left).cover(span_of(&right)))),
        }
    }

    fn lambda(&self, parameters: &Expression, body: Expression) -> Result<Expression> {
        let name = |parameter: &Expression| match parameter.kind() {
            ExpressionKind::Column(parts) if parts.len() == 1 => Ok(parts[0].clone()),
            _ => Err(self.syntax_error(span_of(parameter)).with_help("a lambda's parameter is a plain name")),
        };
        let names = match parameters.kind() {
            ExpressionKind::Row(each) => each.iter().map(name).collect::<Result<_>>()?,
            _ => vec![name(parameters)?],
        };
        let span = span_of(parameters).cover(span_of(&body));
        Ok(Expression::new(ExpressionKind::Lambda(names, body), span))
    }

    /// `value[key]` or `value.name`.
    fn access(&self, value: Expression, access: AccessExpr) -> Result<Expression> {
        let start = span_of(&value);
        match access {
            AccessExpr::Subscript(Subscript::Index { index }) => {
                let key = self.expression(index)?;
                let span = self.widen(start.cover(span_of(&key)), 0, 1);
                Ok(Expression::new(ExpressionKind::Subscript(value, key), span))
            }
            AccessExpr::Dot(Expr::Identifier(ident)) => {
                let name = self.name(ident)?;
                let span = name.span.map(|end| start.cover(end));
                let kind = match value.kind() {
                    ExpressionKind::Column(parts) => ExpressionKind::Column([parts.as_slice(), &[name]].concat()),
                    _ => ExpressionKind::Field(value, name),
                };
                Ok(Expression::new(kind, span))
            }
            _ => Err(self.syntax_error(self.widen(start, 0, 1))),
        }
    }

    fn predicate(&self, parsed: Expr) -> Result<Expression> {
        match parsed {
            Expr::IsNull(operand) | Expr::IsUnknown(operand) => self.null_test("isnull", *operand, 2),
            Expr::IsNotNull(operand) | Expr::IsNotUnknown(operand) => self.null_test("isnotnull", *operand, 3),
            Expr::IsTrue(operand) => self.truth_test(*operand, true, false),
            Expr::IsNotTrue(operand) => self.truth_test(*operand, true, true),
            Expr::IsFalse(operand) => self.truth_test(*operand, false, false),
            Expr::IsNotFalse(operand) => self.truth_test(*operand, false, true),
            Expr::IsDistinctFrom(left, right) => self.test("<=>", [*left, *right], true),
            Expr::IsNotDistinctFrom(left, right) => self.test("<=>", [*left, *right], false),
            Expr::Between { expr, negated, low, high } => self.test("between", [*expr, *low, *high], negated),
            Expr::Like { negated, any: false, expr, pattern, escape_char } => {
                self.pattern_test("like", *expr, *pattern, escape_char, negated)
            }
            Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
                self.pattern_test("ilike", *expr, *pattern, escape_char, negated)
            }
            Expr::RLike { negated, expr, pattern, regexp: _ } => self.test("rlike", [*expr, *pattern], negated),
            Expr::InList { expr, list, negated } => {
                if let [only] = list.as_slice()
                    && let Some(marker) = subquery_marker(only)
                {
                    let (value, query) = (self.expression(*expr)?, self.subquery(marker)?);
                    let span = span_of(&value).cover(self.parenthesized(marker));
                    return Ok(negated_if(negated, Expression::new(ExpressionKind::InSubquery(value, query), span)));
                }
                let operands = self.expressions([*expr].into_iter().chain(list))?;
                let span = self.widen(span_of_all(&operands), 0, 1);
                Ok(negated_if(negated, Expression::call("in", operands, span)))
            }
            other => self.primary(other),
        }
    }

    fn test(&self, name: &str, operands: impl IntoIterator<Item = Expr>, negated: bool) -> Result<Expression> {
        Ok(negated_if(negated, operator(name, self.expressions(operands)?)))
    }

    fn null_test(&self, name: &str, operand: Expr, words: usize) -> Result<Expression> {
        let operand = self.expression(operand)?;
        let span = self.widen(span_of(&operand), 0, words);
        Ok(Expression::call(name, vec![operand], span))
    }

    fn truth_test(&self, operand: Expr, truth: bool, negated: bool) -> Result<Expression> {
        let operand = self.expression(operand)?;
        let span = self.widen(span_of(&operand), 0, 2 + usize::from(negated));
        let truth = Expression::new(ExpressionKind::Literal(Value::Boolean(truth), DataType::Boolean), span);
        Ok(negated_if(negated, operator("<=>", vec![operand, truth])))
    }

    fn pattern_test(
        &self,
        name: &str,
        text: Expr,
        pattern: Expr,
        escape: Option<Box<Expr>>,
        negated: bool,
    ) -> Result<Expression> {
        if let Expr::Function(function) = &pattern
            && let quantifier @ ("ANY" | "SOME" | "ALL") = function.name.to_string().to_uppercase().as_str()
        {
            let (text, list) = (self.expression(text)?, self.expression(pattern)?);
            let patterns = match list.kind() {
                ExpressionKind::Call(call) if escape.is_none() && !call.args.is_empty() => &call.args,
                _ => return Err(self.syntax_error(span_of(&list))),
            };
            let text = operator(LIKE_OPERAND, vec![text]);
            let test = |pattern: &Expression| negated_if(negated, operator(name, vec![text.clone(), pattern.clone()]));
            let connective = if quantifier == "ALL" { "and" } else { "or" };
            let span = span_of(&text).cover(span_of(&list));
            return Ok(Expression::call(connective, patterns.iter().map(test).collect(), span));
        }
        self.test(name, [text, pattern].into_iter().chain(escape.map(|escape| *escape)), negated)
    }

    fn primary(&self, parsed: Expr) -> Result<Expression> {
        let column = |parts: Vec<ast::Ident>| {
            let parts: Vec<Name> = parts.into_iter().map(|part| self.name(part)).collect::<Result<_>>()?;
            let span = Name::span_of(&parts);
            Ok(Expression::new(ExpressionKind::Column(parts), span))
        };
        match parsed {
            Expr::Identifier(ident) => column(vec![ident]),
            Expr::CompoundIdentifier(parts) => column(parts),
            Expr::Value(value) => self.value(value),
            Expr::CompoundFieldAccess { root, access_chain } => {
                access_chain.into_iter().try_fold(self.expression(*root)?, |value, access| self.access(value, access))
            }
            Expr::Named { expr, name } => {
                let (value, name) = (self.expression(*expr)?, self.name(name)?);
                let span = name.span.map(|end| span_of(&value).cover(end));
                Ok(Expression::new(ExpressionKind::Alias(value, name), span))
            }
            Expr::Wildcard(token) => Ok(Expression::new(ExpressionKind::Star(Vec::new()), bytes(token.0.span))),
            Expr::QualifiedWildcard(name, token) => {
                let qualifier = self.names(name)?;
                let span = Name::span_of(&qualifier).map(|start| start.cover(bytes(token.0.span)));
                Ok(Expression::new(ExpressionKind::Star(qualifier), span))
            }
            Expr::Nested(inner) => {
                if let Some(marker) = subquery_marker(&inner) {
                    let query = self.subquery(marker)?;
                    return Ok(Expression::new(ExpressionKind::ScalarSubquery(query), self.parenthesized(marker)));
                }
                if let Expr::Named { name, .. } = &*inner {
                    return Err(self.syntax_error(bytes(name.span)));
                }
                let inner = self.expression(*inner)?;
                let span = self.parenthesized(span_of(&inner));
                Ok(inner.at(span))
            }
            Expr::Tuple(fields) => {
                let fields = self.expressions(fields)?;
                let span = self.parenthesized(span_of_all(&fields));
                Ok(Expression::new(ExpressionKind::Row(fields), span))
            }
            Expr::UnaryOp { op, expr } => {
                let operand = self.expression(*expr)?;
                let span = self.widen(span_of(&operand), 1, 0);
                let name = match op {
                    UnaryOperator::Minus => "negative",
                    UnaryOperator::Plus => "positive",
                    UnaryOperator::Not => "not",
                    UnaryOperator::BitwiseNot => "~",
                    _ => return Err(self.syntax_error(span)),
                };
                Ok(Expression::call(name, vec![operand], span))
            }
            Expr::Cast { kind, expr, data_type, format: None } => {
                let input = self.expression(*expr)?;
                let (to, type_span) = self.data_type(data_type, span_of(&input))?;
                let span = match kind {
                    CastKind::DoubleColon => span_of(&input).cover(type_span),
                    _ => self.call_around(&input),
                };
                Ok(Expression::new(ExpressionKind::Cast { input, to, is_try: kind == CastKind::TryCast }, span))
            }
            Expr::Case { case_token, end_token, operand, conditions, else_result } => {
                let operand = operand.map(|operand| self.expression(*operand)).transpose()?;
                let mut arms = Vec::new();
                for ast::CaseWhen { condition, result } in conditions {
                    let when = self.expression(condition)?;
                    arms.push(match &operand {
                        Some(operand) => Expression::call("=", vec![operand.clone(), when.clone()], when.span()),
                        None => when,
                    });
                    arms.push(self.expression(result)?);
                }
                arms.extend(self.expressions(else_result.map(|otherwise| *otherwise))?);
                Ok(Expression::call("case", arms, bytes(case_token.0.span).cover(bytes(end_token.0.span))))
            }
            other => self.function(other),
        }
    }

    fn value(&self, ast::ValueWithSpan { value, span }: ast::ValueWithSpan) -> Result<Expression> {
        let span = bytes(span);
        let literal = match value {
            ast::Value::Number(written, _) => literal::number(&written),
            ast::Value::SingleQuotedString(text) => return Ok(string(&text, span)),
            ast::Value::HexStringLiteral(hex) => literal::binary(&hex),
            ast::Value::Boolean(truth) => Ok((Value::Boolean(truth), DataType::Boolean)),
            ast::Value::Null => Ok((Value::Null, DataType::Null)),
            ast::Value::Placeholder(text) if is_query_marker(&text) => {
                Err(self.expected_at(span, "an expression; a subquery needs parentheses of its own"))
            }
            ast::Value::Placeholder(_) => match self.constants.get(&span.start) {
                Some(constant) => return Ok(constant.clone()),
                None => Err(Error::new("UNBOUND_SQL_PARAMETER", "This parameter marker has no argument.")),
            },
            _ => Err(self.syntax_error(span)),
        };
        let (value, data_type) = literal.map_err(|error| error.at(span))?;
        Ok(Expression::new(ExpressionKind::Literal(value, data_type), span))
    }
}
