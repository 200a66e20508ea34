//! From cells back to Arrow arrays.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, NullArray, NullBufferBuilder, make_array};
use arrow::buffer::{BooleanBuffer, Buffer};
use arrow::datatypes::{DataType, i256};
use arrow::error::ArrowError;

use super::{Batch, Cell, Cells, Vector, store};
use crate::error::{Error, Result};
use crate::value::{Type, Value};

/// Collects rows, or the cells of rows, into a batch.
pub(crate) struct BatchBuilder {
    columns: Vec<(Builder, DataType)>,
    next_column: usize,
    pub rows: usize,
    /// About the memory in use.
    pub bytes: usize,
    /// The columns that [`Self::set`] has given a cell.
    pub columns_in_use: usize,
}

impl BatchBuilder {
    pub fn new<'a>(kinds: impl IntoIterator<Item = &'a Type>) -> Self {
        let columns = kinds.into_iter().map(|kind| kind.field("").data_type().clone());
        Self {
            columns: columns.map(|kind| (Builder::new(&kind), kind)).collect(),
            next_column: 0,
            rows: 0,
            bytes: 0,
            columns_in_use: 0,
        }
    }

    /// Adds cells to the row in hand.
    #[inline]
    pub fn push(&mut self, cells: &[u8]) {
        for cell in Cells(cells) {
            self.columns[self.next_column].0.push(cell);
            self.next_column += 1;
        }
        self.bytes += cells.len();
    }

    #[inline]
    pub fn end_row(&mut self) {
        self.bytes += 8 * take(&mut self.next_column);
        self.rows += 1;
    }

    /// Gives one column of the row in hand its cell, for rows in which most are NULL. False if it has one already.
    /// Such rows are ended by adding to `rows`, and collected with [`Self::finish_sparse`].
    pub fn set(&mut self, column: usize, cell: Cell) -> bool {
        let builder = &mut self.columns[column].0;
        self.columns_in_use += usize::from(builder.nulls.is_empty());
        (builder.nulls.len()..self.rows).for_each(|_| builder.push(Cell::NULL));
        (builder.nulls.len() == self.rows).then(|| builder.push(cell)).is_some()
    }

    /// A column that got no cell is a `NullArray`, which takes no work to make.
    pub fn finish_sparse(&mut self) -> Result<Batch> {
        let (rows, mut columns) = (take(&mut self.rows), Vec::with_capacity(self.columns.len()));
        let nulls: ArrayRef = Arc::new(NullArray::new(rows));
        self.columns_in_use = 0;
        for (builder, kind) in &mut self.columns {
            columns.push(match builder.nulls.len() {
                0 => nulls.clone(),
                filled => {
                    (filled..rows).for_each(|_| builder.push(Cell::NULL));
                    make_array(builder.finish(kind).map_err(Error::input)?)
                }
            });
        }
        Ok(Batch { columns, rows })
    }

    /// Adds whole rows.
    pub fn push_rows(&mut self, mut cells: Cells) {
        while !cells.0.is_empty() {
            self.push(cells.take_bytes(self.columns.len()));
            self.end_row();
        }
    }

    pub fn finish(&mut self) -> Result<Batch> {
        self.bytes = 0;
        let columns = self.columns.iter_mut().map(|(builder, kind)| builder.finish(kind).map(make_array));
        Ok(Batch {
            columns: columns.collect::<std::result::Result<_, _>>().map_err(Error::input)?,
            rows: take(&mut self.rows),
        })
    }
}

struct Builder {
    values: Values,
    nulls: NullBufferBuilder,
}

enum Values {
    Int(Vec<i64>),
    Int128(Vec<i128>),
    Int256(Vec<i256>),
    Fixed(usize, Vec<u8>),
    Bytes {
        offsets: Vec<i32>,
        bytes: Vec<u8>,
        is_text: bool,
    },
    /// Lists have one child, and maps two.
    Sequence(Vec<i32>, Vec<Builder>),
    Struct(Vec<Builder>),
}

impl Builder {
    fn new(kind: &DataType) -> Self {
        let values = match kind {
            DataType::Decimal128(..) => Values::Int128(Vec::new()),
            DataType::Decimal256(..) => Values::Int256(Vec::new()),
            &DataType::FixedSizeBinary(width) => Values::Fixed(width as usize, Vec::new()),
            DataType::Utf8 | DataType::Binary => {
                Values::Bytes { offsets: vec![0], bytes: Vec::new(), is_text: *kind == DataType::Utf8 }
            }
            DataType::List(_) | DataType::Map(..) => Values::Sequence(vec![0], children(kind).map(Self::new).collect()),
            DataType::Struct(_) => Values::Struct(children(kind).map(Self::new).collect()),
            _ => Values::Int(Vec::new()),
        };
        Self { values, nulls: NullBufferBuilder::new(0) }
    }

    #[inline]
    fn push(&mut self, cell: Cell) {
        self.nulls.append(cell.body().is_some());
        match &mut self.values {
            Values::Int(values) => values.push(cell.int()),
            Values::Bytes { offsets, bytes, is_text } => {
                match *is_text && cell.is_marked() {
                    // Arrow's strings are UTF-8, so raw bytes among text go out as `0x` and hex.
                    true => bytes.extend(format!("{:#}", cell.value(&Type::Untyped)).bytes()),
                    false => bytes.extend_from_slice(cell.bytes()),
                }
                offsets.push(bytes.len() as i32);
            }
            values => values.push_rare(cell),
        }
    }

    fn finish(&mut self, kind: &DataType) -> std::result::Result<ArrayData, ArrowError> {
        let finish_all = |builders: &mut [Builder]| {
            builders
                .iter_mut()
                .zip(children(kind))
                .map(|(child, kind)| child.finish(kind))
                .collect::<std::result::Result<Vec<_>, _>>()
        };
        let restart = |offsets: &mut Vec<i32>| Buffer::from_vec(std::mem::replace(offsets, vec![0]));
        let data = ArrayData::builder(kind.clone()).len(self.nulls.len());
        let nulls = self.nulls.finish();
        let data = match &mut self.values {
            Values::Int(values) => {
                let values = std::mem::replace(values, Vec::with_capacity(values.len()));
                data.add_buffer(match (kind, kind.primitive_width()) {
                    (DataType::Null, _) => return Ok(ArrayData::new_null(kind, values.len())),
                    (DataType::Boolean, _) => {
                        values.iter().map(|&flag| flag != 0).collect::<BooleanBuffer>().into_inner()
                    }
                    (_, Some(1)) => values.iter().map(|&value| value as i8).collect(),
                    (_, Some(2)) => values.iter().map(|&value| value as i16).collect(),
                    (_, Some(4)) => values.iter().map(|&value| value as i32).collect(),
                    _ => Buffer::from_vec(values),
                })
            }
            Values::Int128(values) => data.add_buffer(Buffer::from_vec(take(values))),
            Values::Int256(values) => data.add_buffer(Buffer::from_vec(take(values))),
            Values::Fixed(_, bytes) => data.add_buffer(Buffer::from_vec(take(bytes))),
            Values::Bytes { offsets, bytes, .. } => {
                data.add_buffer(restart(offsets)).add_buffer(Buffer::from_vec(take(bytes)))
            }
            Values::Struct(fields) => data.child_data(finish_all(fields)?),
            Values::Sequence(offsets, items) => {
                let mut items = finish_all(items)?;
                if let DataType::Map(entries, _) = kind {
                    items = vec![
                        ArrayData::builder(entries.data_type().clone())
                            .len(items[0].len())
                            .child_data(items)
                            .build()?,
                    ];
                }
                data.add_buffer(restart(offsets)).child_data(items)
            }
        };
        data.nulls(nulls).build()
    }
}

impl Values {
    fn push_rare(&mut self, cell: Cell) {
        let mut cells = Cells(cell.bytes());
        match self {
            Self::Int(_) | Self::Bytes { .. } => {}
            Self::Int128(values) if cell.0.len() <= 9 => values.push(cell.int().into()),
            Self::Int128(values) => values.push(i128::from_le_bytes(cell.sign_extended())),
            Self::Int256(values) => values.push(i256::from_le_bytes(cell.sign_extended())),
            Self::Fixed(width, bytes) => bytes.extend(cell.bytes().iter().chain(std::iter::repeat(&0)).take(*width)),
            Self::Struct(fields) => fields.iter_mut().for_each(|field| field.push(cells.cell())),
            Self::Sequence(offsets, children) => {
                while !cells.0.is_empty() {
                    children.iter_mut().for_each(|child| child.push(cells.cell()));
                }
                offsets.push(children[0].nulls.len() as i32);
            }
        }
    }
}

/// The types of a struct's fields, a list's item, or a map's key and value.
fn children(kind: &DataType) -> impl Iterator<Item = &DataType> {
    let fields = match kind {
        DataType::List(item) => std::slice::from_ref(item),
        DataType::Struct(fields) => fields,
        DataType::Map(entries, _) => {
            if let DataType::Struct(pair) = entries.data_type() {
                pair
            } else {
                &[][..]
            }
        }
        _ => &[],
    };
    fields.iter().map(|field| field.data_type())
}

/// The same values under another type. Unlike Arrow's casts, this never rounds and never makes a NULL.
pub(crate) fn convert(array: &ArrayRef, from: &Type, to: &Type) -> Result<ArrayRef> {
    convert_with(array, from, to, |_| {})
}

/// Like [`convert`], with each value passed through `adjust` on the way.
pub(crate) fn convert_with(array: &ArrayRef, from: &Type, to: &Type, adjust: impl Fn(&mut Value)) -> Result<ArrayRef> {
    let (mut builder, mut stored) = (BatchBuilder::new([to]), Vec::new());
    for cell in Vector::new(array)?.into_cells().cells() {
        stored.clear();
        let mut value = cell.value(from);
        adjust(&mut value);
        if !store(&value, to, &mut stored) {
            return Err(Error::input(format!("a value of type {from} does not fit the type {to}")));
        }
        builder.push(&stored);
        builder.end_row();
    }
    Ok(builder.finish()?.columns.swap_remove(0))
}
