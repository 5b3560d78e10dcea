//! Runs a PySpark program's own functions in worker processes, which exchange Arrow batches with us. Nothing links Python.

mod call;
mod function;
mod mapping;
mod process;
mod workers;

pub use function::{Function, Shape};
pub use mapping::Input;
pub use workers::Workers;

/// The class of an exception in a worker. Its message is the traceback.
pub const EXCEPTION: &str = "PYTHON_EXCEPTION";
