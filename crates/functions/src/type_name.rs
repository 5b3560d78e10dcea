//! A type's name as `typeof` and DESCRIBE give it, and its JSON as Spark writes it.

use planforge_ir::DataType;
use serde_json::{Value, json};

use crate::vector;

/// The name in lower case and without spaces between parts, as in `map<string,struct<Id:int>>`.
pub fn type_name(data_type: &DataType) -> String {
    match data_type {
        _ if data_type.is_vector() => "vector".to_owned(),
        DataType::Array(element) => format!("array<{}>", type_name(element)),
        DataType::Map(key, value) => format!("map<{},{}>", type_name(key), type_name(value)),
        DataType::Struct(fields) => {
            let fields = fields.iter().map(|field| format!("{}:{}", field.name, type_name(&field.data_type)));
            format!("struct<{}>", Vec::from_iter(fields).join(","))
        }
        other => other.to_string().to_lowercase(),
    }
}

/// The type as Spark's JSON, with NULL allowed everywhere.
pub fn type_json(data_type: &DataType) -> Value {
    match data_type {
        DataType::Struct(fields) => {
            let fields = fields.iter().map(
                |field| json!({"name": field.name, "type": type_json(&field.data_type), "nullable": true, "metadata": {}}),
            );
            let whole = json!({"type": "struct", "fields": Vec::from_iter(fields)});
            match data_type.is_vector() {
                true => {
                    json!({"type": "udt", "class": vector::JVM_CLASS, "pyClass": vector::PYTHON_CLASS, "sqlType": whole})
                }
                false => whole,
            }
        }
        DataType::Array(element) => json!({"type": "array", "elementType": type_json(element), "containsNull": true}),
        DataType::Map(key, value) => {
            json!({"type": "map", "keyType": type_json(key), "valueType": type_json(value), "valueContainsNull": true})
        }
        DataType::Int8 => json!("byte"),
        DataType::Int16 => json!("short"),
        DataType::Int32 => json!("integer"),
        DataType::Int64 => json!("long"),
        other => json!(type_name(other)),
    }
}
