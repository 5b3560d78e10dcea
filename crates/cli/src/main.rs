//! The planforge command line.
fn main() {}
