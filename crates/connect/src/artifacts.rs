//! The large local data that a client sends ahead of its plans. It waits in a file without a name, which goes with the session.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use planforge::{Error, Result};
use planforge_connect_proto::add_artifacts_request::ArtifactChunk;

use crate::failure::malformed;

/// How the name of local data starts. Any other artifact is code or a file for code to read.
const CACHE: &str = "cache/";
/// The most bytes of one artifact, which is read whole.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Default)]
pub struct Artifacts {
    file: Option<File>,
    length: u64,
    /// The start and the length of each.
    places: HashMap<String, (u64, usize)>,
}

/// An artifact whose chunks are arriving.
pub struct Upload {
    pub name: String,
    bytes: Vec<u8>,
    pub missing_chunks: i64,
    pub is_intact: bool,
}

impl Upload {
    pub fn new(name: String, chunks: i64) -> Result<Upload> {
        if !name.starts_with(CACHE) {
            return Err(Error::not_implemented(format_args!("`addArtifact` of {name}")));
        }
        Ok(Upload { name, bytes: Vec::new(), missing_chunks: chunks, is_intact: true })
    }

    pub fn add(&mut self, chunk: ArtifactChunk) -> Result<()> {
        if (self.bytes.len() + chunk.data.len()) as u64 > MAX_BYTES {
            return Err(Error::not_implemented("A piece of local data of over 1 GB"));
        }
        self.is_intact &= i64::from(crc32fast::hash(&chunk.data)) == chunk.crc;
        self.bytes.extend_from_slice(&chunk.data);
        self.missing_chunks -= 1;
        Ok(())
    }
}

fn failed(cause: std::io::Error) -> Error {
    Error::new("SPILL_FAILED", format!("Cannot keep local data in the temporary folder: {cause}."))
}

impl Artifacts {
    pub fn contains(&self, name: &str) -> bool {
        self.places.contains_key(name)
    }

    pub fn store(&mut self, Upload { name, bytes, .. }: &Upload) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile().map_err(failed)?),
        };
        file.write_all_at(bytes, self.length).map_err(failed)?;
        self.places.insert(name.clone(), (self.length, bytes.len()));
        self.length += bytes.len() as u64;
        Ok(())
    }

    /// The data with this hash.
    pub fn read(&self, hash: &str) -> Result<Vec<u8>> {
        let found = self.file.as_ref().zip(self.places.get(&format!("{CACHE}{hash}")));
        let (file, &(start, length)) =
            found.ok_or_else(|| malformed("it names local data that this session was not sent"))?;
        let mut bytes = vec![0; length];
        file.read_exact_at(&mut bytes, start).map(|()| bytes).map_err(failed)
    }
}
