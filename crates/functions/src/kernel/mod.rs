//! What kernels are written with: operands that stay scalar, typed views of them, and the loops over them.

pub(crate) mod bitmap;
mod call;
mod checked;
mod compare;
mod lists;
mod native;
mod operand;
mod order;
mod select;
mod views;

pub(crate) use call::{Call, LONGEST, join_into};
pub(crate) use compare::compare;
pub(crate) use lists::{BATCH_PARTS, Lists, Picks, Shape, check_size, field, gather, parts_of};
pub(crate) use native::{Native, Whole, primitive, slice, with_decimal, with_native, with_whole};
pub(crate) use operand::{Bytes, Operand, Texts, Values};
pub(crate) use order::{comparator, identities};
pub(crate) use select::select;
