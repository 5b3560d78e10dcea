//! The native vectorised engine.
