//! What handing a plan to another engine takes, whichever the engine: which operations it may do in its own
//! way, our kernels for the others, and which files it may read as one.

mod decoding;
mod feed;
mod files;
mod kernel;
mod naming;
mod operator;
mod portable;

pub use feed::{Feed, Feeds};
pub use files::{FileGroup, Origin, ScannedFile, explain_failure, file_groups};
pub use kernel::Kernel;
pub use naming::Naming;
pub use operator::KernelOperator;
pub use planforge_backend_native::{hash_rows, lists_small_tables};
pub use portable::{EquiKeys, is_portable, only_where, split_conditions, term_by_term};
