//! `transpose`, which reads all rows to know its columns.

use planforge::{Error, Result};
use planforge_binder::unresolved::{ExpressionKind, Name, Ordering, Relation, RelationKind};
use planforge_connect_proto as proto;
use planforge_functions::common_type;
use planforge_ir::{DataType, EvalMode, Value};

use super::Converter;
use super::build::{ascending, call, cast, column, constant, first_rows, project, relation, renamed, text, values_of};

/// Spark's `spark.sql.transposeMaxValues`.
const MAX_ROWS: i32 = 500;

impl<'a> Converter<'a> {
    pub(super) fn transpose(&mut self, frame: &proto::Relation, request: &'a proto::Transpose) -> Result<Relation> {
        let (index, input) = (self.expressions(&request.index_columns)?, self.input(&request.input)?);
        let columns = self.state.host.describe(&input)?;
        let invalid = || {
            Error::new("TRANSPOSE_INVALID_INDEX_COLUMN", "The index of `transpose` must be one column of a plain type.")
        };
        let place = match Vec::from_iter(index.iter().map(|own| own.kind()))[..] {
            [] => Some(0),
            [ExpressionKind::Column(name)] => {
                // A second column that answers to a part of the name is a namesake, or the struct of a field.
                let mut places = (0..columns.len()).filter(|place| name.contains(&Name::new(&columns[*place].name)));
                places.next().filter(|_| places.next().is_none())
            }
            _ => None,
        };
        let place = place
            .filter(|place| columns.get(*place).is_some_and(|own| !own.data_type.is_nested()))
            .ok_or_else(invalid)?;
        let others = Vec::from_iter(columns.iter().enumerate().filter(|(own, _)| *own != place));
        let common = others.iter().try_fold(DataType::Null, |so_far, (_, own)| {
            let is_mixed =
                so_far != DataType::Null && (so_far == DataType::String) != (own.data_type == DataType::String);
            common_type(&so_far, &own.data_type, EvalMode::Legacy).filter(|_| !is_mixed).ok_or_else(|| {
                Error::new(
                    "TRANSPOSE_NO_LEAST_COMMON_TYPE",
                    format!("{so_far} and {} have no common type.", own.data_type),
                )
            })
        })?;
        if others.is_empty() {
            return Err(Error::not_implemented("`transpose` of an index alone"));
        }
        let rows = self.state.remember(frame, || {
            let at = |place: usize| column(&place.to_string());
            let named = renamed(input, (0..columns.len()).map(|place| place.to_string()));
            let present = relation(RelationKind::Filter(named, call("isnotnull", [at(place)])));
            let sorted = relation(RelationKind::Sort(present, Ordering::Keys(vec![ascending(at(place))])));
            let items = [cast(at(place), DataType::String)]
                .into_iter()
                .chain(others.iter().map(|(own, _)| cast(at(*own), common.clone())));
            Ok(values_of(&self.state.host, &first_rows(project(sorted, items), MAX_ROWS + 1))?.1)
        })?;
        if rows.len() > MAX_ROWS as usize {
            return Err(Error::new(
                "TRANSPOSE_EXCEED_ROW_LIMIT",
                format!("`transpose` takes at most {MAX_ROWS} rows."),
            ));
        }
        let line = |(field, (_, own)): (usize, &(usize, &planforge::FrameColumn))| {
            [text(&own.name)]
                .into_iter()
                .chain(rows.iter().map(|row| constant(row[field].clone(), common.clone())))
                .collect()
        };
        let names = rows.iter().filter_map(|row| if let Value::String(name) = &row[0] { Some(&**name) } else { None });
        Ok(renamed(
            relation(RelationKind::Values((1..).zip(&others).map(line).collect())),
            ["key"].into_iter().chain(names),
        ))
    }
}
