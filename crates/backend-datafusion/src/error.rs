//! Carries our errors through DataFusion and back, with their class and message.

use datafusion_common::DataFusionError;
use planforge_ir::Error;

/// One of our errors as one of DataFusion's.
pub fn external(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// The error of ours that caused this one, if any did.
pub fn recover(error: &DataFusionError) -> Option<Error> {
    let outermost: &(dyn std::error::Error + 'static) = error;
    std::iter::successors(Some(outermost), |error| error.source()).find_map(|error| error.downcast_ref().cloned())
}
