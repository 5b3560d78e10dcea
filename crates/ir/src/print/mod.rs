//! Plans and expressions as text for people.

mod expr;
mod literal;
mod plan;

pub use expr::Names;
pub use literal::literal;
pub use plan::{Line, Tree};
