//! A file or folder on a local disk or in S3, and what can be done with it in both places. Every failure names it.

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use planforge_ir::{Error, Result};

use crate::s3::Object;

/// A file or a folder, which need not exist.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location(Place);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Place {
    Local(PathBuf),
    S3(Object),
}

/// What is at a location.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EntryKind {
    /// A file of so many bytes.
    File(u64),
    /// A folder. In S3, that is a prefix of some object's key.
    Folder,
    /// A link to nothing.
    Dangling,
}

impl Location {
    /// A local path, or a URL of the scheme `file`, `s3` or `s3a`. Nothing is opened or requested.
    pub fn parse(text: &str) -> Result<Location> {
        let is_scheme = |scheme: &str| scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if text.is_empty() {
            return Err(Error::new("INVALID_EMPTY_LOCATION", "The path is empty."));
        }
        if let Some(path) = text.strip_prefix("file:").filter(|path| path.starts_with('/')) {
            let path = path.strip_prefix("//localhost").or(path.strip_prefix("//")).unwrap_or(path);
            return Ok(Path::new(path).into());
        }
        match text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)) {
            Some((scheme, rest)) if matches!(scheme.to_lowercase().as_str(), "s3" | "s3a") => {
                Ok(Location(Place::S3(Object::parse(rest)?)))
            }
            Some((scheme, _)) => Err(Error::not_implemented(format_args!("The file system {scheme}://"))),
            None => Ok(Path::new(text).into()),
        }
    }

    /// Its path, if it is local.
    pub fn local(&self) -> Option<&Path> {
        match &self.0 {
            Place::Local(path) => Some(path),
            Place::S3(_) => None,
        }
    }

    /// What lies under it at a relative path whose parts are separated by `/`.
    pub fn join(&self, relative: &str) -> Location {
        Location(match &self.0 {
            Place::Local(path) => Place::Local(path.join(relative)),
            Place::S3(object) => Place::S3(object.join(relative)),
        })
    }

    /// The folder that holds it.
    pub fn parent(&self) -> Option<Location> {
        match &self.0 {
            Place::Local(path) => path.parent().map(Location::from),
            Place::S3(object) => object.parent().map(|parent| Location(Place::S3(parent))),
        }
    }

    /// Its last part.
    pub fn name(&self) -> String {
        match &self.0 {
            Place::Local(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            Place::S3(object) => object.name().to_owned(),
        }
    }

    /// The names of the folders that lead from it to another, if that is it or lies under it.
    pub(crate) fn way_to(&self, folder: &Location) -> Option<Vec<String>> {
        let absolute = |location: &Location| match location.local() {
            Some(path) => std::path::absolute(or_working_folder(path)).ok().map(|path| Location::from(&*path)),
            None => Some(location.clone()),
        };
        let (top, mut folder, mut names) = (absolute(self)?, absolute(folder)?, Vec::new());
        while folder != top {
            names.insert(0, folder.name());
            folder = folder.parent()?;
        }
        Some(names)
    }

    /// What is there, if anything.
    pub fn kind(&self) -> Result<Option<EntryKind>> {
        match &self.0 {
            Place::Local(path) => local_kind(path).map_err(|cause| self.failure("list", cause)),
            Place::S3(object) => object.kind(),
        }
    }

    /// The names of all that lies directly in this folder, in order. A folder that does not exist has none.
    pub fn list(&self) -> Result<Vec<(String, EntryKind)>> {
        let mut entries = match &self.0 {
            Place::Local(path) => local_entries(path).map_err(|cause| self.failure("list", cause))?,
            Place::S3(object) => object.list()?,
        };
        entries.sort();
        Ok(entries)
    }

    /// The relative path and the size of each file at any depth under this folder, hidden ones too, in order.
    pub fn list_files(&self) -> Result<Vec<(String, u64)>> {
        let mut files = Vec::new();
        if let Place::S3(object) = &self.0 {
            files = object.list_files()?;
        } else {
            for (name, kind) in self.list()? {
                match kind {
                    EntryKind::File(size) => files.push((name, size)),
                    EntryKind::Dangling => files.push((name, 0)),
                    EntryKind::Folder => {
                        let under = self.join(&name).list_files()?;
                        files.extend(under.into_iter().map(|(path, size)| (format!("{name}/{path}"), size)));
                    }
                }
            }
        }
        files.sort();
        Ok(files)
    }

    /// A range of this file's bytes. It is an error if the file ends before the range does.
    pub fn get(&self, range: Range<u64>) -> Result<Bytes> {
        match &self.0 {
            _ if range.is_empty() => Ok(Bytes::new()),
            Place::S3(object) => object.get(range),
            Place::Local(_) => {
                let mut bytes = Vec::new();
                self.append(range, &mut bytes)?;
                Ok(bytes.into())
            }
        }
    }

    /// The same, at the end of a buffer.
    pub(crate) fn append(&self, range: Range<u64>, bytes: &mut Vec<u8>) -> Result<()> {
        let Place::Local(path) = &self.0 else {
            bytes.extend_from_slice(&self.get(range)?);
            return Ok(());
        };
        let length = range.end - range.start;
        let mut read = || {
            let mut file = File::open(path)?;
            file.seek(SeekFrom::Start(range.start))?;
            bytes.reserve(length as usize);
            file.take(length).read_to_end(bytes)
        };
        match read() {
            Ok(count) if count as u64 == length => Ok(()),
            Ok(_) => Err(self.failure("read", "it has become shorter since it was listed")),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Err(missing(self)),
            Err(cause) => Err(self.failure("read", cause)),
        }
    }

    /// Makes or replaces this file, and the folders above it. In S3 it appears whole or not at all.
    pub fn put(&self, bytes: Bytes) -> Result<()> {
        match &self.0 {
            Place::Local(path) => self.write_local(path, || fs::write(path, &bytes)),
            Place::S3(object) => object.put(bytes),
        }
    }

    /// The same with the bytes of a local file of any size, of which only a part is in memory at a time.
    pub fn put_file(&self, from: &Path) -> Result<()> {
        match &self.0 {
            Place::Local(path) => self.write_local(path, || fs::copy(from, path).map(drop)),
            Place::S3(object) => {
                let size = fs::metadata(from).map_err(|cause| self.failure("write", cause))?.len();
                object.put_in_parts(&Location::from(from), size)
            }
        }
    }

    /// Removes this file, if it exists.
    pub fn delete(&self) -> Result<()> {
        match &self.0 {
            Place::Local(path) => match fs::remove_file(path) {
                Err(cause) if cause.kind() != ErrorKind::NotFound => Err(self.failure("delete", cause)),
                _ => Ok(()),
            },
            Place::S3(object) => object.delete(),
        }
    }

    fn write_local(&self, path: &Path, write: impl FnOnce() -> io::Result<()>) -> Result<()> {
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| write());
        written.map_err(|cause| self.failure("write", cause))
    }

    pub(crate) fn failure(&self, verb: &str, cause: impl Display) -> Error {
        failure(verb, self, cause)
    }
}

pub(crate) fn failure(verb: &str, place: impl Display, cause: impl Display) -> Error {
    let class = if matches!(verb, "write" | "delete") { "TASK_WRITE_FAILED" } else { "FAILED_READ_FILE.NO_HINT" };
    Error::new(class, format!("Cannot {verb} {place}: {cause}."))
}

pub(crate) fn missing(place: impl Display) -> Error {
    Error::new("FAILED_READ_FILE.FILE_NOT_EXIST", format!("{place} does not exist."))
}

fn is_absent(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// The parent of a bare name is the empty path, which the system does not take for the working folder.
fn or_working_folder(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

fn local_kind(path: &Path) -> io::Result<Option<EntryKind>> {
    match fs::metadata(or_working_folder(path)) {
        Ok(metadata) if metadata.is_dir() => Ok(Some(EntryKind::Folder)),
        Ok(metadata) => Ok(Some(EntryKind::File(metadata.len()))),
        Err(cause) if is_absent(&cause) => Ok(None),
        Err(cause) => Err(cause),
    }
}

fn local_entries(folder: &Path) -> io::Result<Vec<(String, EntryKind)>> {
    let entries = match fs::read_dir(or_working_folder(folder)) {
        // That is what a listing leaves of such a name.
        Err(cause) if is_absent(&cause) && folder.to_string_lossy().contains(char::REPLACEMENT_CHARACTER) => {
            return Err(io::Error::other("its name is not UTF-8"));
        }
        Err(cause) if is_absent(&cause) => return Ok(Vec::new()),
        entries => entries?,
    };
    let named = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        let kind = local_kind(&entry.path())?.unwrap_or(EntryKind::Dangling);
        Ok((entry.file_name().to_string_lossy().into_owned(), kind))
    };
    entries.map(named).collect()
}

impl From<&Path> for Location {
    fn from(path: &Path) -> Location {
        Location(Place::Local(path.to_owned()))
    }
}

/// As [`Location::parse`] takes it.
impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Local(path) => path.display().fmt(f),
            Place::S3(object) => object.fmt(f),
        }
    }
}
