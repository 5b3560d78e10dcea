//! Parser and type checker of rule files.
