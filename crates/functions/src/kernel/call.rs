//! One call on one batch, as its kernel sees it, and the loops that kernels are built from.
//!
//! A row is live if it reaches the call and no argument of a strict function is NULL there. Only a live row can fail.
//! Loops over fixed-width values run on all rows, so what they are given must not panic on any bits.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewBuilder, BooleanArray, StringViewBuilder};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use planforge_ir::{DataType, Error, EvalMode, Expr, Result, print};

use super::{Native, Operand, Texts, Values, bitmap, native, primitive, views};
use crate::layout;

/// The most bytes in a string.
pub(crate) const LONGEST: usize = i32::MAX as usize;

pub(crate) struct Call<'a> {
    pub expr: &'a Expr,
    /// No argument of a strict function is a NULL scalar.
    pub args: &'a [Operand],
    pub rows: usize,
    pub mode: EvalMode,
    /// UTC, unless the call is a zoned form that `localize` made.
    pub zone: crate::Zone,
    /// Whether a live row without an answer is an error, rather than NULL.
    pub raises: bool,
    /// The rows on which an argument of a strict function is NULL.
    pub nulls: Option<NullBuffer>,
    /// `None` if all rows are.
    pub live: Option<BooleanBuffer>,
}

/// Values of which some may be missing.
#[must_use]
pub(crate) struct Partial<'a, T> {
    call: &'a Call<'a>,
    values: Vec<T>,
    answered: Option<BooleanBuffer>,
}

impl<T: Native> Partial<'_, T> {
    pub fn or_null(self) -> Result<ArrayRef> {
        Ok(primitive(self.values, self.call.nulls_unless(self.answered), self.call.data_type()))
    }

    /// Fails with the error of the first live row that has no answer, or gives NULL there, as the mode says.
    pub fn or_fail(self, error: impl FnOnce(usize) -> Error) -> Result<ArrayRef> {
        self.call.check(self.answered.as_ref()).map_err(error)?;
        self.or_null()
    }
}

impl Call<'_> {
    pub fn data_type(&self) -> &DataType {
        self.expr.data_type()
    }

    pub fn arg_type(&self, index: usize) -> &DataType {
        self.expr.args()[index].data_type()
    }

    pub fn values<T: Native>(&self, index: usize) -> Values<'_, T> {
        self.args[index].values()
    }

    /// An optional argument.
    pub fn values_or<T: Native>(&self, index: usize, default: T) -> Values<'_, T> {
        self.args.get(index).map_or(Values::One(default), Operand::values)
    }

    pub fn texts(&self, index: usize) -> Texts<'_> {
        self.args[index].texts()
    }

    /// An optional string argument.
    pub fn text_or<'a>(&'a self, index: usize, default: &'a str) -> impl Fn(usize) -> &'a str {
        let texts = self.args.get(index).map(Operand::texts);
        move |row| texts.map_or(default, |texts| texts.at(row))
    }

    /// An argument's value in a row as a literal, for a message.
    pub fn show(&self, index: usize, row: usize) -> String {
        let arg = &self.args[index];
        let value = layout::value_at(&arg.array, row & arg.row_mask());
        value.map(|value| print::literal(&value, self.arg_type(index))).unwrap_or_default()
    }

    /// The call with the values of a row, for a message.
    pub fn show_call(&self, row: usize) -> String {
        let name = self.expr.op().name().unwrap_or_default();
        let args: Vec<String> = (0..self.args.len()).map(|index| self.show(index, row)).collect();
        if name.len() == 1 { args.join(&format!(" {name} ")) } else { format!("{name}({})", args.join(", ")) }
    }

    pub fn overflow(&self, row: usize) -> Error {
        Error::new("ARITHMETIC_OVERFLOW", format!("{} overflows {}.", self.show_call(row), self.data_type()))
    }

    pub fn too_long(&self) -> Error {
        let name = self.expr.op().name().unwrap_or_default();
        Error::new("ARITHMETIC_OVERFLOW", format!("The result of `{name}` would be longer than {LONGEST} bytes."))
    }

    /// For arguments that no resolved call has.
    pub fn unresolved(&self) -> Error {
        Error::internal(format!("{} was not resolved.", self.expr))
    }

    fn nulls_unless(&self, answered: Option<BooleanBuffer>) -> Option<NullBuffer> {
        NullBuffer::union(self.nulls.as_ref(), answered.map(NullBuffer::new).as_ref())
    }

    /// The first live row without an answer, if that is an error.
    fn check(&self, answered: Option<&BooleanBuffer>) -> Result<(), usize> {
        let Some(answered) = answered.filter(|_| self.raises) else { return Ok(()) };
        bitmap::within(!answered, self.live.as_ref()).set_indices().next().map_or(Ok(()), Err)
    }

    #[inline]
    pub fn is_live(&self, row: usize) -> bool {
        self.live.as_ref().is_none_or(|live| live.value(row))
    }

    pub fn finish<T: Native>(&self, values: Values<T>) -> Result<ArrayRef> {
        Ok(primitive(values.into_vec(self.rows), self.nulls.clone(), self.data_type()))
    }

    pub fn finish_booleans(&self, values: BooleanBuffer) -> Result<ArrayRef> {
        Ok(Arc::new(BooleanArray::new(values, self.nulls.clone())))
    }

    /// The first argument's bits as the result's type, if the two have one width.
    pub fn relabelled(&self) -> Option<ArrayRef> {
        native::relabel(&self.args[0].array, self.data_type())
    }

    /// Maps the first argument.
    #[inline]
    pub fn map<A: Native, R: Native>(&self, map: impl Fn(A) -> R) -> Result<ArrayRef> {
        self.finish(self.values(0).map(map))
    }

    /// Combines the first two arguments.
    #[inline]
    pub fn zip<A: Native, B: Native, R: Native>(&self, map: impl Fn(A, B) -> R) -> Result<ArrayRef> {
        self.finish(self.values(0).zip(&self.values(1), map))
    }

    #[inline]
    pub fn try_map<A: Native, R: Native>(&self, map: impl Fn(A) -> Option<R>) -> Partial<'_, R> {
        let (input, mut complete) = (self.values(0), true);
        let values = input.map(|a| note(map(a), &mut complete)).into_vec(self.rows);
        let answered = (!complete).then(|| BooleanBuffer::collect_bool(self.rows, |row| map(input.at(row)).is_some()));
        Partial { call: self, values, answered }
    }

    #[inline]
    pub fn try_zip<A: Native, B: Native, R: Native>(&self, map: impl Fn(A, B) -> Option<R>) -> Partial<'_, R> {
        let (left, right, mut complete) = (self.values(0), self.values(1), true);
        let values = left.zip(&right, |a, b| note(map(a, b), &mut complete)).into_vec(self.rows);
        let is_answered = |row| map(left.at(row), right.at(row)).is_some();
        Partial {
            call: self,
            values,
            answered: (!complete).then(|| BooleanBuffer::collect_bool(self.rows, is_answered)),
        }
    }

    /// Computes the live rows one by one.
    #[inline]
    pub fn try_rows<R: Native>(&self, mut compute: impl FnMut(usize) -> Option<R>) -> Partial<'_, R> {
        let mut values = vec![R::default(); self.rows];
        let missing = bitmap::of_rows(self.rows, self.live.as_ref(), |row| {
            compute(row).map(|value| values[row] = value).is_none()
        });
        Partial { call: self, values, answered: (!bitmap::is_empty(&missing)).then(|| !&missing) }
    }

    #[inline]
    pub fn numbers<R: Native>(&self, mut compute: impl FnMut(usize) -> R) -> Result<ArrayRef> {
        self.try_rows(|row| Some(compute(row))).or_null()
    }

    #[inline]
    pub fn booleans(&self, test: impl FnMut(usize) -> bool) -> Result<ArrayRef> {
        self.finish_booleans(bitmap::of_rows(self.rows, self.live.as_ref(), test))
    }

    pub fn try_booleans(
        &self,
        mut test: impl FnMut(usize) -> Option<bool>,
        error: impl FnOnce(usize) -> Error,
    ) -> Result<ArrayRef> {
        let mut answered = vec![true; self.rows];
        let values = bitmap::of_rows(self.rows, self.live.as_ref(), |row| note(test(row), &mut answered[row]));
        let answered = answered.contains(&false).then(|| BooleanBuffer::from(answered));
        self.check(answered.as_ref()).map_err(error)?;
        Ok(Arc::new(BooleanArray::new(values, self.nulls_unless(answered))))
    }

    /// Writes a string for each live row.
    pub fn strings(&self, mut write: impl FnMut(usize, &mut String)) -> Result<ArrayRef> {
        self.try_strings(|row, text| {
            write(row, text);
            Ok(true)
        })
    }

    /// The same, where `write` may answer false for NULL, or fail, which is an error or NULL as the mode says.
    /// A string of over [`LONGEST`] bytes is an error in every mode, so `write` may stop once it is past that.
    pub fn try_strings(&self, mut write: impl FnMut(usize, &mut String) -> Result<bool>) -> Result<ArrayRef> {
        let (mut builder, mut text) = (StringViewBuilder::with_capacity(self.rows), String::new());
        for row in 0..self.rows {
            text.clear();
            let lenient = |error| if self.raises { Err(error) } else { Ok(false) };
            if self.is_live(row) && write(row, &mut text).or_else(lenient)? {
                if text.len() > LONGEST {
                    return Err(self.too_long());
                }
                builder.try_append_value(&text)?
            } else {
                builder.append_null()
            }
        }
        Ok(Arc::new(builder.finish()))
    }

    /// Writes bytes for each live row.
    pub fn binaries(&self, mut write: impl FnMut(usize, &mut Vec<u8>)) -> Result<ArrayRef> {
        let (mut builder, mut bytes) = (BinaryViewBuilder::with_capacity(self.rows), Vec::new());
        for row in 0..self.rows {
            bytes.clear();
            if self.is_live(row) {
                write(row, &mut bytes);
                builder.try_append_value(&bytes)?;
            } else {
                builder.append_null();
            }
        }
        Ok(Arc::new(builder.finish()))
    }

    /// A part of an argument for each live row, which shares its bytes.
    #[inline]
    pub fn substrings(&self, index: usize, part: impl Fn(usize, &str) -> &str) -> Result<ArrayRef> {
        let source = &self.args[index];
        let live_part = |row, text| if self.is_live(row) { part(row, text) } else { "" };
        let parts =
            views::parts(source.array.as_string_view(), source.row_mask(), self.rows, self.nulls.clone(), live_part);
        Ok(Arc::new(parts))
    }
}

/// Writes the parts with a separator between them, or as many as make the string too long.
#[inline]
pub(crate) fn join_into<'a>(out: &mut String, parts: impl Iterator<Item = &'a str>, separator: &str) {
    for (index, part) in parts.enumerate() {
        out.extend([if index == 0 { "" } else { separator }, part]);
        if out.len() > LONGEST {
            return;
        }
    }
}

#[inline]
fn note<T: Default>(answer: Option<T>, complete: &mut bool) -> T {
    *complete &= answer.is_some();
    answer.unwrap_or_default()
}
