//! The trait that every engine implements.
