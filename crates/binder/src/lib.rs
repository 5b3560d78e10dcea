//! The unresolved plan, and its resolution into IR.
