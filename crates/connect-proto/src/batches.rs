//! Rows as Spark Connect carries them: each message holds a whole Arrow stream.

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use planforge_ir::{Error, Result};

/// A stream of these batches.
pub fn encode(schema: &Schema, batches: &[RecordBatch]) -> Result<Bytes> {
    let mut writer = StreamWriter::try_new(Vec::new(), schema)?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.into_inner()?.into())
}

/// The schema and the batches of a stream.
pub fn decode(stream: &[u8]) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    let read =
        StreamReader::try_new(stream, None).and_then(|reader| Ok((reader.schema(), reader.collect::<Result<_, _>>()?)));
    read.map_err(|cause| {
        Error::new("CONNECT_INVALID_PLAN.CANNOT_PARSE", format!("The rows are no Arrow stream: {cause}."))
    })
}
