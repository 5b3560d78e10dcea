//! Columns of vectors, read and made a row at a time.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int8Array, Int32Array, ListArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType as Layout, Float64Type, Int8Type, Int32Type};
use planforge_binder::unresolved::Expression;
use planforge_functions::layout::to_working;
use planforge_ir::{DataType, Result};

use crate::engine::{call, cast};
use crate::{illegal, invalid_data};

/// One vector.
#[derive(Clone, Copy, Debug)]
pub struct Vector<'a> {
    /// How many features it has.
    pub size: usize,
    /// The places of the values, if it is sparse.
    pub indices: Option<&'a [i32]>,
    /// The values that it stores.
    pub values: &'a [f64],
}

impl<'a> Vector<'a> {
    /// One that stores all its values.
    pub fn dense(values: &'a [f64]) -> Vector<'a> {
        Vector { size: values.len(), indices: None, values }
    }

    /// Appends all its values.
    pub fn spread(&self, out: &mut Vec<f64>) {
        let (Some(indices), start) = (self.indices, out.len()) else { return out.extend_from_slice(self.values) };
        out.resize(start + self.size, 0.0);
        indices.iter().zip(self.values).for_each(|(index, value)| out[start + *index as usize] = *value);
    }

    pub(crate) fn check_size(&self, size: usize) -> Result<()> {
        match self.size == size {
            true => Ok(()),
            false => Err(invalid_data(format_args!("A vector has {} features, where {size} are expected", self.size))),
        }
    }
}

/// The places and the values that are not zero, if Spark takes those to be smaller than all values.
pub fn sparse_form(values: &[f64]) -> Option<(Vec<i32>, Vec<f64>)> {
    let stored = || (0..).zip(values.iter().copied()).filter(|(_, value)| *value != 0.0);
    (3 * (stored().count() + 1) < 2 * values.len()).then(|| stored().unzip())
}

/// A column of vectors, or of arrays of doubles.
pub struct Vectors<'a> {
    nulls: Option<&'a NullBuffer>,
    /// The kinds, the sizes, the indices and all of those.
    sparse: Option<(&'a Int8Array, &'a Int32Array, &'a ListArray, &'a [i32])>,
    lists: &'a ListArray,
    values: &'a Float64Array,
}

impl<'a> Vectors<'a> {
    /// Fails if the column holds something else.
    pub fn new(column: &'a ArrayRef) -> Result<Vectors<'a>> {
        let read = || {
            let (sparse, lists) = match column.as_struct_opt().map(StructArray::columns) {
                Some([kinds, sizes, indices, values]) => {
                    let indices = indices.as_list_opt()?;
                    let all = &indices.values().as_primitive_opt::<Int32Type>()?.values()[..];
                    (Some((kinds.as_primitive_opt::<Int8Type>()?, sizes.as_primitive_opt()?, indices, all)), values)
                }
                _ => (None, column),
            };
            let lists = lists.as_list_opt()?;
            Some(Vectors {
                nulls: column.nulls(),
                sparse,
                lists,
                values: lists.values().as_primitive_opt::<Float64Type>()?,
            })
        };
        read().ok_or_else(|| illegal("The column must hold vectors"))
    }

    /// `None` for NULL.
    pub fn get(&self, row: usize) -> Result<Option<Vector<'a>>> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(None);
        }
        let range = |lists: &ListArray| lists.value_offsets()[row] as usize..lists.value_offsets()[row + 1] as usize;
        let values = &self.values.values()[range(self.lists)];
        if self.values.null_count() > 0 && range(self.lists).any(|place| self.values.is_null(place)) {
            return Err(invalid_data("A vector cannot have NULL among its values"));
        }
        let Some((_, sizes, lists, all)) = self.sparse.filter(|(kinds, ..)| kinds.value(row) == 0) else {
            return Ok(Some(Vector::dense(values)));
        };
        let (size, indices) = (sizes.value(row), &all[range(lists)]);
        match size >= 0 && indices.len() == values.len() && indices.iter().all(|index| (0..size).contains(index)) {
            true => Ok(Some(Vector { size: size as usize, indices: Some(indices), values })),
            false => Err(invalid_data("A sparse vector's indices do not fit its size or its values")),
        }
    }

    /// The vectors of all rows, none of which may be NULL.
    pub fn iter(&self) -> impl Iterator<Item = Result<Vector<'a>>> {
        (0..self.lists.len()).map(|row| self.get(row)?.ok_or_else(|| invalid_data("Vectors must not be NULL")))
    }
}

/// Makes a column of vectors.
pub struct Builder {
    kinds: Vec<i8>,
    sizes: Vec<i32>,
    indices: (Vec<usize>, Vec<i32>),
    values: (Vec<usize>, Vec<f64>),
}

impl Builder {
    /// With room for so many rows.
    pub fn new(rows: usize) -> Builder {
        let (kinds, sizes) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
        Builder {
            kinds,
            sizes,
            indices: (Vec::with_capacity(rows), Vec::new()),
            values: (Vec::with_capacity(rows), Vec::new()),
        }
    }

    /// Adds one as it is.
    pub fn push(&mut self, Vector { size, indices, values }: Vector) {
        self.kinds.push(indices.is_none().into());
        self.sizes.push(size as i32);
        self.indices.0.push(indices.map_or(0, <[i32]>::len));
        self.indices.1.extend_from_slice(indices.unwrap_or_default());
        self.values.0.push(values.len());
        self.values.1.extend_from_slice(values);
    }

    /// Adds one in the form that Spark takes to be the smaller.
    pub fn push_compressed(&mut self, values: &[f64]) {
        match sparse_form(values) {
            Some((indices, kept)) => self.push(Vector { size: values.len(), indices: Some(&indices), values: &kept }),
            None => self.push(Vector::dense(values)),
        }
    }

    /// The column, in the working layout.
    pub fn finish(self) -> Result<ArrayRef> {
        let Layout::Struct(fields) = DataType::vector().to_arrow() else {
            return Err(illegal("A vector is no struct"));
        };
        let is_sparse = NullBuffer::from_iter(self.kinds.iter().map(|kind| *kind == 0));
        let list = |place: usize, lengths: Vec<usize>, items: ArrayRef, nulls| match fields[place].data_type() {
            Layout::List(item) if i32::try_from(items.len()).is_ok() => {
                Ok(Arc::new(ListArray::try_new(item.clone(), OffsetBuffer::from_lengths(lengths), items, nulls)?)
                    as ArrayRef)
            }
            _ => Err(invalid_data("The vectors of one batch have too many values")),
        };
        let columns = vec![
            Arc::new(Int8Array::from(self.kinds)) as ArrayRef,
            Arc::new(Int32Array::new(self.sizes.into(), Some(is_sparse.clone()))),
            list(2, self.indices.0, Arc::new(Int32Array::from(self.indices.1)), Some(is_sparse))?,
            list(3, self.values.0, Arc::new(Float64Array::from(self.values.1)), None)?,
        ];
        Ok(Arc::new(StructArray::try_new(fields, columns, None)?))
    }
}

/// `pyspark.ml.functions.array_to_vector`. In the name of a column Spark calls this and the next just `UDF`.
pub fn from_array(array: Expression) -> Expression {
    let doubles = cast(array, DataType::Array(DataType::Float64.into()));
    call("UDF", vec![doubles], (DataType::vector(), true), |columns| {
        let mut made = Builder::new(columns[0].len());
        Vectors::new(&columns[0])?.iter().try_for_each(|vector| vector.map(|vector| made.push(vector)))?;
        made.finish()
    })
}

/// `pyspark.ml.functions.vector_to_array`, whose elements are `float64` or `float32`.
pub fn to_array(vector: Expression, element: &str) -> Result<Expression> {
    let returns = DataType::Array(Arc::new(match element {
        "float64" => DataType::Float64,
        "float32" => DataType::Float32,
        other => return Err(illegal(format_args!("The dtype must be float64 or float32, and not {other}"))),
    }));
    Ok(call("UDF", vec![vector], (returns.clone(), false), move |columns| {
        let (mut made, mut values) = (Builder::new(columns[0].len()), Vec::new());
        for vector in Vectors::new(&columns[0])?.iter() {
            values.clear();
            vector?.spread(&mut values);
            made.push(Vector::dense(&values));
        }
        to_working(made.finish()?.as_struct().column(3), &returns)
    }))
}
