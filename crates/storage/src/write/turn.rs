//! A writer's turn at a table on a local disk. The new folder is built beside the old, with hard links to the files
//! that stay, and the two are exchanged in one step. Nothing inside the table changes before or after that step.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

use planforge_ir::Result;
use rustix::fs::{Access, CWD, RenameFlags, access, renameat_with};

use super::parts::SYNC_THREADS;
use super::replaced::Survivors;
use super::{SUCCESS, step, write_error};
use crate::parallel;

/// With its prefix and suffix, a hidden name must fit the 255 bytes of a file name.
const MAX_NAME_BYTES: usize = 200;

pub(super) struct Turn {
    target: PathBuf,
    /// Where the new folder is built, and where the old one is after the exchange.
    staging: PathBuf,
    lock_path: PathBuf,
    /// The system releases it when the process ends, however that happens.
    _lock: File,
}

impl Turn {
    pub fn wait(path: &Path) -> io::Result<Turn> {
        let target = resolved(&std::path::absolute(path)?)?;
        if std::env::current_dir().is_ok_and(|working| working.starts_with(&target)) {
            return Err(io::Error::other("it is or holds the working folder"));
        }
        // Who writes to one partition's folder is a writer of the whole table, and keeps its leftovers out of that.
        let name = |folder: &Path| folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let table = target.ancestors().find(|folder| !name(folder).contains('='));
        let table = table.filter(|table| has_room_beside(table)).unwrap_or(&target);
        let (parent, name) = (table.parent().unwrap_or(table), name(table));
        let name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned();
        let hidden = |ending: &str| parent.join(format!(".{name}.planforge-{ending}"));
        let (staging, lock_path) = (hidden("new"), hidden("lock"));
        fs::create_dir_all(parent)?;
        let turn = Turn { _lock: lock(&lock_path)?, target, staging, lock_path };
        step();
        remove(&turn.staging)?;
        Ok(turn)
    }

    /// Makes the empty folder that is to become the table.
    pub fn stage(&self) -> io::Result<&Path> {
        fs::create_dir(&self.staging)?;
        if self.target.is_dir() {
            // An exchange asks only for the right to write in the parent, and would undo a table's protection.
            access(&self.target, Access::WRITE_OK)?;
            adopt(&self.target, &self.staging)?;
        }
        step();
        Ok(&self.staging)
    }

    pub fn publish(&self, survivors: &Survivors) -> Result<()> {
        let failed = |cause| write_error(self.target.display(), cause);
        File::create(self.staging.join(SUCCESS)).map_err(failed)?;
        if self.target.is_dir() {
            carry(&self.target, &self.staging, &mut Vec::new(), survivors)?;
        }
        self.exchange().map_err(failed)
    }

    fn exchange(&self) -> io::Result<()> {
        sync_folders(&self.staging)?;
        let parent = self.target.parent().unwrap_or(&self.target);
        if self.target.symlink_metadata().is_ok() {
            renameat_with(CWD, &self.staging, CWD, &self.target, RenameFlags::EXCHANGE).map_err(|cause| {
                io::Error::other(format!("its file system did not exchange the old folder and the new: {cause}"))
            })?;
        } else {
            fs::create_dir_all(parent)?;
            fs::rename(&self.staging, &self.target)?;
        }
        step();
        // The table is the new one by now, so nothing may report the write as failed.
        let _ = File::open(parent).and_then(|folder| folder.sync_all());
        Ok(())
    }

    pub fn remove(&self) -> io::Result<()> {
        ignore_absence(fs::rename(&self.target, &self.staging))
    }
}

/// What cannot be removed now stays hidden, and the next writer tries again.
impl Drop for Turn {
    fn drop(&mut self) {
        let _ = remove(&self.staging);
        step();
        let _ = fs::remove_file(&self.lock_path);
    }
}

/// Whether a folder that is made beside this one can be moved into it.
fn has_room_beside(folder: &Path) -> bool {
    let (Ok(own), Some(parent)) = (fs::metadata(folder), folder.parent()) else { return folder.parent().is_some() };
    fs::metadata(parent).is_ok_and(|above| above.dev() == own.dev()) && access(parent, Access::WRITE_OK).is_ok()
}

/// The path without links, as far as it exists. Two names of one table must lead to one lock.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Err(cause), Some((parent, name))) if cause.kind() == ErrorKind::NotFound => Ok(resolved(parent)?.join(name)),
        (found, _) => found,
    }
}

/// A holder removes the file before it lets go, so a lock on a file that has lost its name is taken again.
fn lock(path: &Path) -> io::Result<File> {
    loop {
        let file = File::options().create(true).append(true).open(path)?;
        file.lock()?;
        let locked = file.metadata()?.ino();
        if fs::metadata(path).is_ok_and(|named| named.ino() == locked) {
            return Ok(file);
        }
    }
}

fn ignore_absence(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(()) } else { Err(cause) })
}

fn remove(path: &Path) -> io::Result<()> {
    let is_folder = path.symlink_metadata().is_ok_and(|found| found.is_dir());
    ignore_absence(match is_folder {
        true => fs::remove_dir_all(path).or_else(|_| unprotect(path).and_then(|()| fs::remove_dir_all(path))),
        false => fs::remove_file(path),
    })
}

/// Makes a folder and those in it writable. Its files may be linked into the table, and stay as they are.
fn unprotect(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            unprotect(&entry.path())?;
        }
    }
    Ok(())
}

/// Gives a new folder the old one's permissions, and its owner and group as far as we may.
fn adopt(old: &Path, new: &Path) -> io::Result<()> {
    let found = fs::metadata(old)?;
    let _ = chown(new, Some(found.uid()), Some(found.gid())).or_else(|_| chown(new, None, Some(found.gid())));
    fs::set_permissions(new, found.permissions())
}

/// Whether no partition under a folder is replaced.
fn keeps_all(folder: &Path, folders: &[String], survivors: &Survivors) -> Result<bool> {
    let failed = |cause| write_error(folder.display(), cause);
    for entry in fs::read_dir(folder).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if name.contains('=') && path.is_dir() {
            let folders = [folders, &[name]].concat();
            if !survivors.keeps(&folders)? || !keeps_all(&path, &folders, survivors)? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Links what stays of the folder `old` into `new`. `folders` leads from the table's root to both.
fn carry(old: &Path, new: &Path, folders: &mut Vec<String>, survivors: &Survivors) -> Result<()> {
    let failed = |cause| write_error(old.display(), cause);
    let entries = survivors.keeps(folders)?.then(|| fs::read_dir(old)).transpose().map_err(failed)?;
    for entry in entries.into_iter().flatten() {
        let entry = entry.map_err(failed)?;
        let (from, to, kind) = (entry.path(), new.join(entry.file_name()), entry.file_type().map_err(failed)?);
        let name = entry.file_name().to_string_lossy().into_owned();
        if from.is_dir() {
            folders.push(name);
            match (survivors.keeps(folders)?, kind.is_symlink()) {
                (false, true) => {}
                (false, false) => {
                    access(&from, Access::WRITE_OK).map_err(|cause| write_error(from.display(), cause))?
                }
                (true, true) if to.exists() || !keeps_all(&from, folders, survivors)? => {
                    return Err(write_error(from.display(), "it is a link to a folder"));
                }
                (true, true) => fs::read_link(&from).and_then(|link| symlink(link, &to)).map_err(failed)?,
                (true, false) => {
                    fs::create_dir_all(&to).map_err(failed)?;
                    carry(&from, &to, folders, survivors)?;
                    // This succeeds only if it has lost all its partitions.
                    let _ = fs::remove_dir(&to);
                }
            }
            folders.pop();
        } else if !(folders.is_empty() && name == SUCCESS) {
            survivors.check_layout(folders, &name)?;
            link(&from, &to).map_err(failed)?;
        }
        step();
    }
    adopt(old, new).map_err(failed)
}

/// Some file systems have no hard links, and Linux allows none to another user's files.
fn link(from: &Path, to: &Path) -> io::Result<()> {
    match fs::hard_link(from, to) {
        Err(cause) if cause.kind() != ErrorKind::AlreadyExists => fs::copy(from, to).and(File::open(to))?.sync_all(),
        outcome => outcome,
    }
}

fn sync_folders(root: &Path) -> io::Result<()> {
    let (mut folders, mut next) = (vec![root.to_owned()], 0);
    while let Some(folder) = folders.get(next) {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
        next += 1;
    }
    let outcomes =
        parallel::map(&folders, SYNC_THREADS, |folder| Ok(File::open(folder).and_then(|own| own.sync_all())));
    outcomes.map_err(io::Error::other)?.into_iter().collect::<io::Result<()>>()?;
    step();
    Ok(())
}
