//! Parquet files, a row group a piece. They carry no Arrow schema, since Spark would pass over it.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use planforge_functions::{layout, type_json};
use planforge_ir::{DataType, Error, Field, Result, StructField};

use super::parts::Encoding;
use super::{codec, write_error};
use crate::options::Options;

/// Its buffer is emptied into the file after each row group.
type FileWriter = SerializedFileWriter<Vec<u8>>;

pub(super) struct Parquet<'a> {
    fields: &'a [Field],
    schema: SchemaRef,
    properties: WriterProperties,
    row_groups: ArrowRowGroupWriterFactory,
    ending: &'static str,
}

impl<'a> Parquet<'a> {
    pub fn new(fields: &'a [Field], options: Options) -> Result<Parquet<'a>> {
        let codecs = [
            ("snappy", ".snappy.parquet", Compression::SNAPPY),
            ("none", ".parquet", Compression::UNCOMPRESSED),
            ("uncompressed", ".parquet", Compression::UNCOMPRESSED),
            ("gzip", ".gz.parquet", Compression::GZIP(Default::default())),
            ("zstd", ".zstd.parquet", Compression::ZSTD(Default::default())),
            ("lz4_raw", ".lz4raw.parquet", Compression::LZ4_RAW),
            // DuckDB cannot read Hadoop's framing of LZ4, and Spark reads both.
            ("lz4", ".lz4raw.parquet", Compression::LZ4_RAW),
        ];
        let (ending, codec) = codec(options, &codecs, &["brotli", "lzo"])?;
        // Coercion gives the inner parts of lists and maps the names that the format prescribes.
        let properties = WriterProperties::builder().set_compression(codec).set_coerce_types(true);
        let properties = properties.set_key_value_metadata(spark_schema(fields)).build();
        let field = |own: &Field| arrow::datatypes::Field::new(&own.name, own.data_type.to_exported_arrow(), true);
        let schema = Arc::new(Schema::new(fields.iter().map(field).collect::<Vec<_>>()));
        let (_, row_groups) = writers(&schema, &properties)?;
        Ok(Parquet { fields, schema, properties, row_groups, ending })
    }
}

/// Without its own schema in the footer, Spark takes a vector for a struct.
fn spark_schema(fields: &[Field]) -> Option<Vec<KeyValue>> {
    fields.iter().any(|field| field.data_type.contains(&DataType::is_vector)).then(|| {
        let field = |own: &Field| StructField { name: own.name.clone(), data_type: own.data_type.clone() };
        let schema = type_json(&DataType::Struct(fields.iter().map(field).collect()));
        vec![KeyValue::new("org.apache.spark.sql.parquet.row.metadata".to_owned(), schema.to_string())]
    })
}

fn writers(schema: &SchemaRef, properties: &WriterProperties) -> Result<(FileWriter, ArrowRowGroupWriterFactory)> {
    let options = ArrowWriterOptions::new().with_properties(properties.clone()).with_skip_arrow_metadata(true);
    let writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options);
    writer.and_then(ArrowWriter::into_serialized_writer).map_err(failed)
}

fn failed(cause: ParquetError) -> Error {
    write_error("Parquet", cause)
}

impl Encoding for Parquet<'_> {
    type Piece = Vec<ArrowColumnChunk>;
    type Open = FileWriter;

    fn ending(&self) -> &str {
        self.ending
    }

    fn encode(&self, columns: &[ArrayRef], _: usize) -> Result<Vec<ArrowColumnChunk>> {
        let mut writers = self.row_groups.create_column_writers(0).map_err(failed)?.into_iter();
        let mut chunks = Vec::new();
        for ((column, field), stored) in columns.iter().zip(self.fields).zip(self.schema.fields()) {
            let leaves = compute_leaves(stored, &layout::to_exported(column, &field.data_type)?).map_err(failed)?;
            for (leaf, mut writer) in leaves.iter().zip(&mut writers) {
                writer.write(leaf).map_err(failed)?;
                chunks.push(writer.close().map_err(failed)?);
            }
        }
        Ok(chunks)
    }

    fn start(&self, _: &mut Vec<u8>) -> Result<FileWriter> {
        Ok(writers(&self.schema, &self.properties)?.0)
    }

    fn append(&self, file: &mut FileWriter, chunks: Vec<ArrowColumnChunk>, bytes: &mut Vec<u8>) -> Result<()> {
        let mut row_group = file.next_row_group().map_err(failed)?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut row_group)).map_err(failed)?;
        row_group.close().map_err(failed)?;
        *bytes = std::mem::take(file.inner_mut());
        Ok(())
    }

    fn finish(&self, file: FileWriter, bytes: &mut Vec<u8>) -> Result<()> {
        *bytes = file.into_inner().map_err(failed)?;
        Ok(())
    }
}
