//! The built-in rule files: every `*.rules` in this crate's folder.

/// Each file's name and text, in name order.
pub const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
