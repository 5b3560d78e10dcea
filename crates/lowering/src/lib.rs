//! What handing a plan to another engine takes, whichever the engine: which operations it may do in its own
//! way, our kernels for the others, and which files it may read as one.

mod decoding;
mod files;
mod kernel;
mod naming;
mod portable;

pub use files::{FileGroup, Origin, ScannedFile, explain_failure, file_groups};
pub use kernel::Kernel;
pub use naming::Naming;
pub use portable::{EquiKeys, is_portable, only_where, split_conditions};
