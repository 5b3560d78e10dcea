//! `na`: filling, dropping and replacing values.

use planforge::{FrameColumn, Result};
use planforge_binder::unresolved::{Edit, Expression, ExpressionKind, Name, Relation, RelationKind, name_parts};
use planforge_connect_proto as proto;
use planforge_ir::{DataType, Value};

use super::Converter;
use super::build::{alias, call, cast, column, constant, project, relation, written_column};
use super::literal::literal;
use crate::failure::{malformed, required};

/// Whether a constant is of a column's kind. All numbers are of one.
fn suits(value: &Expression, column: &FrameColumn) -> bool {
    let to = &column.data_type;
    matches!(value.kind(), ExpressionKind::Literal(_, own) if own == to || (own.is_numeric() && to.is_numeric()))
}

impl<'a> Converter<'a> {
    /// The columns with these names, or without names all. As in Spark, a field of a struct is passed over.
    fn chosen_columns(&self, input: &Relation, names: &[String]) -> Result<Vec<FrameColumn>> {
        let mut columns = self.state.host.describe(input)?;
        if !names.is_empty() {
            let written = names.iter().map(|name| written_column(name)).collect::<Result<Vec<_>>>()?;
            let chosen = self.state.host.describe(&project(input.clone(), written))?;
            columns.retain(|own| chosen.iter().any(|other| Name::new(&own.name) == Name::new(&other.name)));
        }
        Ok(columns)
    }

    /// One value goes only into the columns that it suits, and each of several is cast to its column's type.
    pub(super) fn fill(&mut self, fill: &'a proto::NaFill) -> Result<Relation> {
        let (input, values) = (self.input(&fill.input)?, fill.values.iter().map(literal).collect::<Result<Vec<_>>>()?);
        let fills = match &values[..] {
            [value] if fill.cols.is_empty() => vec![(None, value.clone())],
            [value] => {
                let suited = self.chosen_columns(&input, &fill.cols)?.into_iter().filter(|column| suits(value, column));
                suited.map(|column| (Some(Name::new(column.name)), value.clone())).collect()
            }
            _ if values.len() != fill.cols.len() => {
                return Err(malformed("`fillna` has not one value for each column"));
            }
            _ => fill
                .cols
                .iter()
                .zip(values)
                .map(|(name, value)| Ok((name_parts(name)?.pop(), value)))
                .collect::<Result<_>>()?,
        };
        Ok(relation(RelationKind::Edit(input, Edit::FillNulls(fills))))
    }

    pub(super) fn drop_missing(&mut self, drop: &'a proto::NaDrop) -> Result<Relation> {
        let (input, least) = (self.input(&drop.input)?, drop.min_non_nulls.map(|least| least.max(0) as usize));
        let own = Vec::from_iter((0..drop.cols.len()).map(|place| format!("\0tested {place}")));
        // The names may have qualifiers and fields, so their values first become columns.
        let tested = own.iter().zip(&drop.cols).map(|(own, name)| Ok((Name::new(own), written_column(name)?)));
        let edits = [
            Edit::WithColumns(tested.collect::<Result<_>>()?),
            Edit::DropNulls(least, own.iter().map(Name::new).collect()),
            Edit::Drop(own.iter().map(|name| vec![Name::new(name)]).collect()),
        ];
        Ok(edits.into_iter().fold(input, |input, edit| relation(RelationKind::Edit(input, edit))))
    }

    pub(super) fn replace(&mut self, replace: &'a proto::NaReplace) -> Result<Relation> {
        let pair = |own: &proto::na_replace::Replacement| {
            Ok((literal(required(own.old_value.as_ref())?)?, literal(required(own.new_value.as_ref())?)?))
        };
        let (input, pairs) =
            (self.input(&replace.input)?, replace.replacements.iter().map(pair).collect::<Result<Vec<_>>>()?);
        let replaced = |target: FrameColumn| {
            let (own, to) = (column(&target.name), &target.data_type);
            let arms = pairs.iter().filter(|(old, _)| suits(old, &target)).flat_map(|(old, new)| {
                let old = if *to == DataType::Float32 { cast(old.clone(), to.clone()) } else { old.clone() };
                let is_null = matches!(new.kind(), ExpressionKind::Literal(Value::Null, _));
                [
                    call("=", [own.clone(), old]),
                    if is_null { constant(Value::Null, to.clone()) } else { cast(new.clone(), to.clone()) },
                ]
            });
            let arms = Vec::from_iter(arms);
            (!arms.is_empty())
                .then(|| (Name::new(&target.name), alias(call("case", arms.into_iter().chain([own])), &target.name)))
        };
        let columns = self.chosen_columns(&input, &replace.cols)?.into_iter().filter_map(replaced).collect();
        Ok(relation(RelationKind::Edit(input, Edit::WithColumns(columns))))
    }
}
