//! Functions that no registry knows, such as a user's Python or a fitted model. Each brings its own kernel.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::ArrayRef;

use crate::Result;

/// Gets the arguments of just the rows that reach a call, and their number, which is never 0. It gives a value for each.
/// All arrays are in the working layout.
pub type ForeignKernel = dyn Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync;

/// What is known of a foreign function without calling it. It can always fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traits {
    /// Whether it can give another answer each time.
    pub is_volatile: bool,
    /// Whether its result can be NULL.
    pub is_nullable: bool,
}

/// A function that is taken to be costly: no call of it is copied, or made while planning.
pub struct Foreign {
    /// What printed plans call it.
    pub name: String,
    /// Two with the same name and identity compute the same.
    pub identity: Arc<[u8]>,
    /// What is known of it.
    pub traits: Traits,
    /// Computes it.
    pub kernel: Box<ForeignKernel>,
}

impl PartialEq for Foreign {
    fn eq(&self, other: &Foreign) -> bool {
        (&self.name, &self.identity, self.traits) == (&other.name, &other.identity, other.traits)
    }
}

impl Eq for Foreign {}

impl Hash for Foreign {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Foreign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
