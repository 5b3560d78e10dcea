//! Operations on the bits of integers, in two's complement.

use std::fmt::Write;

use arrow::array::ArrayRef;
use planforge_ir::DataType::{Binary, Boolean, Int8, Int32, Int64, Null, String as Text};
use planforge_ir::{Error, Result};

use crate::coercion::{coerce_all, operand_mismatch, unexpected_type};
use crate::definition::{Definition, Failure, function, generic};
use crate::kernel::{Call, Whole, with_whole};
use crate::registry::{call, typed_call};
use crate::{cast, common_type};

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        operator("&", "The bits that are set in both.").kernel(|call| combine(call, |a, b| a & b)),
        operator("|", "The bits that are set in either.").kernel(|call| combine(call, |a, b| a | b)),
        operator("^", "The bits that are set in only one.").kernel(|call| combine(call, |a, b| a ^ b)),
        generic("~", 1..=1, "Every bit flipped.", |args, mode| match args[0].data_type().clone() {
            Null => typed_call("~", args, &[Int32], Int32, mode),
            integer if integer.is_integer() => Ok(call("~", args, integer, mode)),
            _ => Err(unexpected_type("~", &args[0], "an integer")),
        })
        .kernel(|call| with_whole!(call.data_type(), T => call.map(|bits: T| !bits), _ => Err(call.unresolved()))),
        shift("shiftleft", "The bits moved left, by a count modulo the width.").aliases(&["<<"]).kernel(|call| {
            match call.data_type() {
                Int32 => call.zip(|bits: i32, count: i32| bits.wrapping_shl(count as u32)),
                _ => call.zip(|bits: i64, count: i32| bits.wrapping_shl(count as u32)),
            }
        }),
        shift("shiftright", "The bits moved right, keeping the sign.").aliases(&[">>"]).kernel(|call| {
            match call.data_type() {
                Int32 => call.zip(|bits: i32, count: i32| bits.wrapping_shr(count as u32)),
                _ => call.zip(|bits: i64, count: i32| bits.wrapping_shr(count as u32)),
            }
        }),
        shift("shiftrightunsigned", "The bits moved right, filling with zeros.").aliases(&[">>>"]).kernel(|call| {
            match call.data_type() {
                Int32 => call.zip(|bits: i32, count: i32| (bits as u32).wrapping_shr(count as u32) as i32),
                _ => call.zip(|bits: i64, count: i32| (bits as u64).wrapping_shr(count as u32) as i64),
            }
        }),
        generic(
            "bit_count",
            1..=1,
            "The number of bits that are set, in a boolean or in an integer as a BIGINT.",
            |args, mode| match args[0].data_type() {
                Boolean => cast(args[0].clone(), &Int32, mode),
                other if other.is_integer() || *other == Null => typed_call("bit_count", args, &[Int64], Int32, mode),
                _ => Err(unexpected_type("bit_count", &args[0], "an integer or a boolean")),
            },
        )
        .kernel(|call| call.map(|bits: i64| bits.count_ones() as i32)),
        generic("bit_get", 2..=2, "The bit at a position, from 0 for the lowest.", |args, mode| {
            match args[0].data_type().clone() {
                Null => typed_call("bit_get", args, &[Int32], Int8, mode),
                integer if integer.is_integer() => typed_call("bit_get", args, &[integer, Int32], Int8, mode),
                _ => Err(unexpected_type("bit_get", &args[0], "an integer")),
            }
        })
        .aliases(&["getbit"])
        .fails(Failure::Raises)
        .kernel(|call| with_whole!(call.arg_type(0), T => bit_at::<T>(call), _ => Err(call.unresolved()))),
        function("bin", [Int64], Text, "The binary digits.").kernel(|call| {
            let values = call.values::<i64>(0);
            call.try_strings(|row, out| Ok(write!(out, "{:b}", values.at(row)).is_ok()))
        }),
        generic("hex", 1..=1, "The hexadecimal digits of a number, or of the bytes of a string.", |args, mode| {
            let parameter = match args[0].data_type() {
                Binary => Binary,
                number if number.is_numeric() => Int64,
                _ => Text,
            };
            typed_call("hex", args, &[parameter], Text, mode)
        })
        .kernel(hex),
    ]
}

fn operator(name: &'static str, doc: &'static str) -> Definition {
    generic(name, 2..=2, doc, move |args, mode| {
        let data_type = match common_type(args[0].data_type(), args[1].data_type(), mode) {
            Some(Null) => Int32,
            Some(integer) if integer.is_integer() => integer,
            _ => return Err(operand_mismatch(name, &args)),
        };
        Ok(call(name, coerce_all(args, &data_type, mode)?, data_type, mode))
    })
}

fn combine(call: &Call, combine: impl Fn(i128, i128) -> i128) -> Result<ArrayRef> {
    with_whole!(call.data_type(),
        T => call.zip(|a: T, b: T| T::wrap(combine(a.wide(), b.wide()))),
        _ => Err(call.unresolved())
    )
}

fn shift(name: &'static str, doc: &'static str) -> Definition {
    generic(name, 2..=2, doc, move |args, mode| {
        let data_type = if *args[0].data_type() == Int64 { Int64 } else { Int32 };
        typed_call(name, args, &[data_type.clone(), Int32], data_type, mode)
    })
}

fn bit_at<T: Whole>(call: &Call) -> Result<ArrayRef> {
    let positions = 0..8 * size_of::<T>() as i32;
    call.try_zip(|bits: T, position: i32| positions.contains(&position).then(|| (bits.wide() >> position) as i8 & 1))
        .or_fail(|row| {
            let message = format!("A {} has no bit {}.", call.arg_type(0), call.show(1, row));
            Error::new("INVALID_PARAMETER_VALUE.BIT_POSITION_RANGE", message)
        })
}

fn hex(call: &Call) -> Result<ArrayRef> {
    if *call.arg_type(0) == Int64 {
        let values = call.values::<i64>(0);
        return call.try_strings(|row, out| Ok(write!(out, "{:X}", values.at(row)).is_ok()));
    }
    let bytes = call.args[0].bytes();
    call.try_strings(|row, out| Ok(out.write_str(&hex::encode_upper(bytes.at(row))).is_ok()))
}
