//! How Spark names and prints the vectors of `pyspark.ml`. See [`DataType::vector`](planforge_ir::DataType::vector).

use planforge_ir::Value;

use crate::text::write_double;

/// The class that marks a vector in Spark's schemas.
pub const JVM_CLASS: &str = "org.apache.spark.ml.linalg.VectorUDT";
/// The class by which PySpark reads one.
pub const PYTHON_CLASS: &str = "pyspark.ml.linalg.VectorUDT";

/// Writes a vector's four fields as `[1.0,0.0]`, or as `(2,[0],[1.0])` if it is sparse.
pub fn write(fields: &[Value], out: &mut String) {
    fn write_part(part: &Value, out: &mut String) {
        match part {
            Value::List(items) => write_all(['[', ']'], items, out),
            Value::Float(number) => write_double(*number, out),
            Value::Integer(number) => out.push_str(&number.to_string()),
            _ => out.push_str("null"),
        }
    }
    fn write_all([open, close]: [char; 2], parts: &[Value], out: &mut String) {
        out.push(open);
        for (place, part) in parts.iter().enumerate() {
            out.extend((place > 0).then_some(','));
            write_part(part, out);
        }
        out.push(close);
    }
    match fields {
        [Value::Integer(0), sparse @ ..] => write_all(['(', ')'], sparse, out),
        _ => fields.last().into_iter().for_each(|values| write_part(values, out)),
    }
}
