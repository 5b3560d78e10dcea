//! Types, expressions and operators of planforge's intermediate representation.
