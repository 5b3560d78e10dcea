//! Schemas as text: DDL and Spark's JSON from a client, and the tree that `printSchema` shows.

use std::sync::Arc;

use planforge::{Error, FrameColumn, Result};
use planforge_binder::unresolved::Name;
use planforge_connect_proto::{self as proto, types};
use planforge_functions::{Nullability, type_name, vector};
use planforge_ir::{DataType, StructField};
use serde_json::Value as Json;

use crate::failure::malformed;

/// A type, and where it declares NULLs.
pub type Declared = (DataType, Nullability);

/// A type or a list of columns, in DDL or as JSON.
pub fn parse(text: &str) -> Result<Declared> {
    if let Ok(json) = serde_json::from_str(text) {
        return of_json(&json);
    }
    let data_type = planforge_sql::parse_type(text).map_err(|error| error.in_file("<schema>", text))?;
    let mut nullability = Nullability::anywhere(&data_type);
    for (own, field) in nullability.parts.iter_mut().zip(planforge_sql::parse_schema(text).unwrap_or_default()) {
        own.is_nullable &= field.nullable;
    }
    Ok((data_type, nullability))
}

fn of_json(json: &Json) -> Result<Declared> {
    let mut parts = Vec::new();
    let mut part = |json: &Json, is_nullable: &Json| {
        let (data_type, inner) = of_json(json)?;
        parts.push(Nullability { is_nullable: *is_nullable != false, ..inner });
        Result::<_>::Ok(data_type)
    };
    let data_type = match (json.as_str(), json["type"].as_str()) {
        (Some(name), _) => {
            return planforge_sql::parse_type(name).map(|own| (own.clone(), Nullability::anywhere(&own)));
        }
        (_, Some("array")) => DataType::Array(part(&json["elementType"], &json["containsNull"])?.into()),
        (_, Some("map")) => {
            let key = part(&json["keyType"], &Json::Bool(false))?;
            DataType::Map(key.into(), part(&json["valueType"], &json["valueContainsNull"])?.into())
        }
        (_, Some("struct")) => {
            let fields = json["fields"].as_array().into_iter().flatten().map(|field| {
                if !field["metadata"]["__COLLATIONS"].is_null() {
                    return Err(Error::not_implemented("A collation"));
                }
                let name = field["name"].as_str().ok_or_else(|| malformed("a field has no name"))?.to_owned();
                Ok(StructField { name, data_type: part(&field["type"], &field["nullable"])? })
            });
            DataType::Struct(fields.collect::<Result<_>>()?)
        }
        (_, Some("udt")) if json["class"] == vector::JVM_CLASS => {
            return Ok((DataType::vector(), Nullability::anywhere(&DataType::vector())));
        }
        (_, Some("udt")) => return Err(Error::not_implemented("A user-defined type")),
        _ => return Err(malformed("its JSON is no type")),
    };
    Ok((data_type, Nullability { is_nullable: true, parts }))
}

/// A struct's fields as columns. Any other type is one column, `value`.
pub fn columns((data_type, nullability): Declared) -> Vec<FrameColumn> {
    let DataType::Struct(fields) = &data_type else { return vec![FrameColumn::new("value", data_type, nullability)] };
    fields
        .iter()
        .zip(nullability.parts)
        .map(|(field, own)| FrameColumn::new(&field.name, field.data_type.clone(), own))
        .collect()
}

/// The name and the metadata of each column that has any, if the schema is JSON.
pub fn metadata(text: &str) -> Vec<(Name, Arc<str>)> {
    let json: Json = serde_json::from_str(text).unwrap_or_default();
    let fields = json["fields"].as_array().into_iter().flatten();
    let annotated = fields.filter(|field| field["metadata"].as_object().is_some_and(|own| !own.is_empty()));
    annotated
        .filter_map(|field| Some((Name::new(field["name"].as_str()?), field["metadata"].to_string().into())))
        .collect()
}

fn row(columns: &[FrameColumn]) -> Declared {
    let fields =
        columns.iter().map(|column| StructField { name: column.name.clone(), data_type: column.data_type.clone() });
    let parts = columns.iter().map(|column| column.nullability.clone()).collect();
    (DataType::Struct(fields.collect()), Nullability { is_nullable: false, parts })
}

pub fn message(columns: &[FrameColumn]) -> proto::DataType {
    let (data_type, nullability) = row(columns);
    let mut message = types::encode(&data_type, &nullability);
    if let Some(proto::data_type::Kind::Struct(row)) = &mut message.kind {
        row.fields
            .iter_mut()
            .zip(columns)
            .for_each(|(field, own)| field.metadata = own.metadata.as_deref().map(str::to_owned));
    }
    message
}

/// The columns as `toDDL` gives them.
pub fn ddl(columns: &[FrameColumn]) -> String {
    let column = |FrameColumn { name, data_type, nullability, .. }: &FrameColumn| {
        let is_plain = name.chars().all(|own| own.is_ascii_alphanumeric() || own == '_')
            && name.starts_with(|own: char| !own.is_ascii_digit());
        let name = if is_plain { name.clone() } else { planforge_sql::print::identifier(name) };
        let data_type = planforge_sql::print::type_name(data_type);
        format!("{name} {data_type}{}", if nullability.is_nullable { "" } else { " NOT NULL" })
    };
    Vec::from_iter(columns.iter().map(column)).join(",")
}

/// The tree of the columns, down to so many levels.
pub fn tree(columns: &[FrameColumn], levels: usize) -> String {
    let (mut text, (data_type, nullability)) = ("root\n".to_owned(), row(columns));
    write_parts(&data_type, &nullability, " |", levels, &mut text);
    text
}

fn write_parts(data_type: &DataType, nullability: &Nullability, margin: &str, levels: usize, text: &mut String) {
    let parts: Vec<(&str, &DataType, &str)> = match data_type {
        _ if data_type.is_vector() => Vec::new(),
        DataType::Array(element) => vec![("element", element, "containsNull")],
        DataType::Map(key, value) => vec![("key", key, ""), ("value", value, "valueContainsNull")],
        DataType::Struct(fields) => {
            fields.iter().map(|field| (field.name.as_str(), &field.data_type, "nullable")).collect()
        }
        _ => Vec::new(),
    };
    for ((name, data_type, word), own) in parts.into_iter().zip(&nullability.parts).filter(|_| levels > 0) {
        let nulls = if word.is_empty() { String::new() } else { format!(" ({word} = {})", own.is_nullable) };
        text.push_str(&format!("{margin}-- {}: {}{nulls}\n", crate::show::escaped(name), short_name(data_type)));
        write_parts(data_type, own, &format!("{margin}    |"), levels - 1, text);
    }
}

fn short_name(data_type: &DataType) -> String {
    match data_type {
        _ if data_type.is_vector() => "vectorudt",
        DataType::Int8 => "byte",
        DataType::Int16 => "short",
        DataType::Int32 => "integer",
        DataType::Int64 => "long",
        DataType::Array(_) => "array",
        DataType::Map(..) => "map",
        DataType::Struct(_) => "struct",
        other => return type_name(other),
    }
    .to_owned()
}
