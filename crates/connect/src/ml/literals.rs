//! Parameters, vectors and matrices as the protocol's constants.

// Clients up to 4.0 read and write only the deprecated fields for types.
#![allow(deprecated)]

use planforge::Result;
use planforge_connect_proto::data_type::{Kind, Udt};
use planforge_connect_proto::expression::Literal;
use planforge_connect_proto::expression::literal::specialized_array::ValueType;
use planforge_connect_proto::expression::literal::{Array, LiteralType, SpecializedArray, Struct};
use planforge_connect_proto::{self as proto, types};
use planforge_functions::{Nullability, vector};
use planforge_ir::DataType;
use planforge_ml::Parameters;
use planforge_ml::vectors::{Vector, sparse_form};
use serde_json::Value;

use crate::failure::{malformed, required};

pub fn of(value: LiteralType) -> Literal {
    Literal { literal_type: Some(value), data_type: None }
}

pub fn parameters(written: Option<&proto::MlParams>) -> Result<Parameters> {
    written.iter().flat_map(|own| &own.params).map(|(name, value)| Ok((name.clone(), json(value)?))).collect()
}

pub fn of_parameters(parameters: &Parameters) -> proto::MlParams {
    proto::MlParams { params: parameters.iter().map(|(name, value)| (name.clone(), of_json(value))).collect() }
}

pub fn json(literal: &Literal) -> Result<Value> {
    let number = |value: f64| serde_json::Number::from_f64(value).map_or_else(|| value.to_string().into(), Value::from);
    Ok(match required(literal.literal_type.as_ref())? {
        LiteralType::Null(_) => Value::Null,
        LiteralType::Boolean(value) => (*value).into(),
        LiteralType::Byte(value) | LiteralType::Short(value) | LiteralType::Integer(value) => (*value).into(),
        LiteralType::Long(value) => (*value).into(),
        LiteralType::Float(value) => number((*value).into()),
        LiteralType::Double(value) => number(*value),
        LiteralType::String(value) => value.as_str().into(),
        LiteralType::Array(array) => array.elements.iter().map(json).collect::<Result<_>>()?,
        _ => return Err(malformed("a parameter is no number, string or list")),
    })
}

/// Its lists hold strings, or lists of them.
pub fn of_json(value: &Value) -> Literal {
    of(match value {
        Value::Bool(flag) => LiteralType::Boolean(*flag),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| LiteralType::Double(number.as_f64().unwrap_or_default()), LiteralType::Long)
        }
        Value::String(text) => LiteralType::String(text.clone()),
        Value::Array(items) => {
            let is_nested = items.first().is_some_and(Value::is_array);
            let element = if is_nested { DataType::Array(DataType::String.into()) } else { DataType::String };
            return list(&element, items.iter().map(of_json));
        }
        Value::Null | Value::Object(_) => return null(),
    })
}

fn null() -> Literal {
    of(LiteralType::Null(message(&DataType::Null)))
}

fn message(data_type: &DataType) -> proto::DataType {
    types::encode(data_type, &Nullability::anywhere(data_type))
}

pub fn list(element: &DataType, items: impl Iterator<Item = Literal>) -> Literal {
    of(LiteralType::Array(Array { element_type: Some(message(element)), elements: items.collect() }))
}

fn doubles(values: Vec<f64>) -> Literal {
    of(LiteralType::SpecializedArray(SpecializedArray {
        value_type: Some(ValueType::Doubles(proto::Doubles { values })),
    }))
}

/// A vector or a matrix.
fn linear(class: &str, is_dense: bool, rest: impl IntoIterator<Item = Literal>) -> Literal {
    let class = Udt { r#type: "udt".to_owned(), jvm_class: Some(class.to_owned()), ..Default::default() };
    let elements = [of(LiteralType::Byte(is_dense.into()))].into_iter().chain(rest).collect();
    of(LiteralType::Struct(Struct {
        struct_type: Some(proto::DataType { kind: Some(Kind::Udt(class.into())) }),
        elements,
    }))
}

/// In its smaller form, as Spark's scalers keep theirs.
pub fn of_vector(values: &[f64]) -> Literal {
    let Some((indices, kept)) = sparse_form(values) else {
        return linear(vector::JVM_CLASS, true, [null(), null(), doubles(values.to_vec())]);
    };
    let indices = SpecializedArray { value_type: Some(ValueType::Ints(proto::Ints { values: indices })) };
    let parts =
        [of(LiteralType::Integer(values.len() as i32)), of(LiteralType::SpecializedArray(indices)), doubles(kept)];
    linear(vector::JVM_CLASS, false, parts)
}

/// It is stored row by row, which Spark calls transposed.
pub fn of_matrix(rows: &[Vec<f64>]) -> Literal {
    let [height, width] =
        [rows.len(), rows.first().map_or(0, Vec::len)].map(|own| of(LiteralType::Integer(own as i32)));
    let parts = [height, width, null(), null(), doubles(rows.concat()), of(LiteralType::Boolean(true))];
    linear("org.apache.spark.ml.linalg.MatrixUDT", true, parts)
}

pub fn vector(literal: &Literal) -> Result<Vector<'_>> {
    fn array(part: &Literal) -> Option<&ValueType> {
        if let LiteralType::SpecializedArray(own) = part.literal_type.as_ref()? {
            own.value_type.as_ref()
        } else {
            None
        }
    }
    let read = || {
        let LiteralType::Struct(Struct { elements, .. }) = literal.literal_type.as_ref()? else { return None };
        let [_, size, indices, values] = &elements[..] else { return None };
        let ValueType::Doubles(proto::Doubles { values }) = array(values)? else { return None };
        match (size.literal_type.as_ref()?, array(indices)) {
            (LiteralType::Integer(size @ 0..), Some(ValueType::Ints(indices))) => {
                let is_sound = indices.values.iter().all(|index| (0..*size).contains(index));
                is_sound.then_some(Vector { size: *size as usize, indices: Some(&indices.values), values })
            }
            _ => Some(Vector::dense(values)),
        }
    };
    read().ok_or_else(|| planforge::Error::new("INVALID_ML_ARGUMENT", "The point must be a Vector."))
}
