//! What `*`, `t.*` and `s.*` stand for, with or without EXCEPT.

use std::sync::Arc;

use planforge_ir::{DataType, Error, Expr, Result};

use crate::binder::Binder;
use crate::frame::Reference;
use crate::scope::{Attribute, Scope, unresolved_column};
use crate::unresolved::{Expression, ExpressionKind, Name};

/// A column or a field that a star stands for.
pub(crate) struct Member {
    pub qualifier: Option<Arc<str>>,
    pub name: Arc<str>,
    pub value: Expr,
    pub frames: Vec<(i64, usize)>,
    pub metadata: Option<Arc<str>>,
}

impl Binder<'_> {
    /// `None` if the expression is no star.
    pub fn star(&mut self, expression: &Expression) -> Result<Option<Vec<Member>>> {
        let (qualifier, excluded) = match expression.kind() {
            ExpressionKind::Star(qualifier) => (qualifier, &[][..]),
            ExpressionKind::StarExcept(qualifier, excluded) => (qualifier, excluded.as_slice()),
            _ => return Ok(None),
        };
        let span = expression.span();
        let (members, is_of_struct) = match self.frame.input.star(qualifier) {
            Ok(attributes) => (attributes.into_iter().map(Member::of).collect(), false),
            Err(error) => (self.struct_star(qualifier, error).map_err(|error| error.at(span))?, true),
        };
        let members = self.without(members, excluded.iter().map(Vec::as_slice).collect())?;
        for member in members.iter().filter(|_| !is_of_struct) {
            let name = vec![Name { text: member.name.to_string(), span }];
            let read = member.value.columns().iter().map(|column| Reference { column, name: name.clone() });
            self.frame.references.extend(read);
        }
        self.frame.titles.spell(expression, || {
            let written = qualifier.last().filter(|_| is_of_struct);
            let spell = |member: &Member| match written {
                Some(written) => format!("{0}.{1} AS {1}", written.text, member.name),
                None => member.name.to_string(),
            };
            members.iter().map(spell).collect::<Vec<_>>().join(", ")
        });
        Ok(Some(members))
    }

    fn struct_star(&mut self, name: &[Name], no_relation: Error) -> Result<Vec<Member>> {
        let value = match self.named_value(name) {
            Err(error) if error.class().starts_with("UNRESOLVED_COLUMN") => return Err(no_relation),
            value => value?.0,
        };
        let DataType::Struct(fields) = value.data_type() else {
            let message = format!("Only a struct has `.*`, but {} is {}.", Name::quoted(name), value.data_type());
            return Err(Error::new("CANNOT_RESOLVE_STAR_EXPAND", message));
        };
        Ok(self.fields(&value, fields)?.into_iter().map(Member::field).collect())
    }

    /// The members that are not excluded. A struct that loses a field is built again from its others.
    fn without(&self, members: Vec<Member>, excluded: Vec<&[Name]>) -> Result<Vec<Member>> {
        if excluded.is_empty() {
            return Ok(members);
        }
        // A scope of stand-ins resolves the names as it would resolve columns.
        let mut stand_ins = planforge_ir::ColumnAllocator::default();
        let stand_in = |member: &Member| Attribute {
            qualifier: member.qualifier.clone(),
            ..Attribute::of(&stand_ins.fresh(member.name.clone(), DataType::Null))
        };
        let scope: Scope = members.iter().map(stand_in).collect();
        let mut paths: Vec<Vec<&[Name]>> = vec![Vec::new(); members.len()];
        for name in excluded {
            let (place, fields) = scope.locate(name)?.ok_or_else(|| unresolved_column(name, &[&scope]))?;
            if paths[place].iter().any(|earlier| earlier.starts_with(fields) || fields.starts_with(earlier)) {
                let message = format!("EXCEPT leaves out {} twice.", Name::quoted(name));
                return Err(Error::new("EXCEPT_OVERLAPPING_COLUMNS", message).at(Name::span_of(name)));
            }
            paths[place].push(fields);
        }
        let mut kept = Vec::new();
        for (mut member, paths) in members.into_iter().zip(paths) {
            match paths.first() {
                None => {}
                Some([]) => continue,
                Some([first, ..]) => {
                    self.field(member.value.clone(), &first.text).map_err(|error| error.at(first.span))?;
                    let DataType::Struct(fields) = member.value.data_type() else {
                        let message =
                            format!("EXCEPT can leave out only a struct's fields, and `{}` is none.", member.name);
                        return Err(Error::new("EXCEPT_NESTED_COLUMN_INVALID_TYPE", message).at(first.span));
                    };
                    let inner = self.fields(&member.value, fields)?.into_iter().map(Member::field).collect();
                    let inner = self.without(inner, paths)?.into_iter();
                    member.value = self.named_struct(inner.map(|field| (field.name.to_string(), field.value)))?;
                }
            }
            kept.push(member);
        }
        Ok(kept)
    }
}

impl Member {
    fn of(Attribute { qualifier, name, column, frames, metadata, .. }: Attribute) -> Member {
        Member { qualifier, name, value: Expr::column(&column), frames, metadata }
    }

    fn field((name, value): (String, Expr)) -> Member {
        Member { qualifier: None, name: name.into(), value, frames: Vec::new(), metadata: None }
    }
}
