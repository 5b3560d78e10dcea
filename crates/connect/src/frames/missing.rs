//! `na`: filling, dropping and replacing values.

use planforge::Result;
use planforge_binder::unresolved::{Edit, Name, Relation, RelationKind, name_parts};
use planforge_connect_proto as proto;

use super::Converter;
use super::build::{relation, written_column};
use super::literal::literal;
use crate::failure::{malformed, required};

fn names(written: &[String]) -> Result<Vec<Vec<Name>>> {
    written.iter().map(|name| name_parts(name)).collect()
}

impl<'a> Converter<'a> {
    pub(super) fn fill(&mut self, fill: &'a proto::NaFill) -> Result<Relation> {
        let (input, values) = (self.input(&fill.input)?, fill.values.iter().map(literal).collect::<Result<Vec<_>>>()?);
        let edit = match &values[..] {
            [value] => Edit::FillNulls(value.clone(), names(&fill.cols)?),
            _ if values.len() != fill.cols.len() => {
                return Err(malformed("`fillna` has not one value for each column"));
            }
            _ => Edit::FillEach(names(&fill.cols)?.into_iter().zip(values).collect()),
        };
        Ok(relation(RelationKind::Edit(input, edit)))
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
        Ok(relation(RelationKind::Edit(input, Edit::Replace(pairs, names(&replace.cols)?))))
    }
}
