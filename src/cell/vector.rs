//! Arrow's many layouts, reduced to the few that the encoder has a loop for.

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BinaryViewArray, OffsetSizeTrait};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{self as types, ArrowNativeType, DataType, IntervalUnit, TimeUnit};

use super::{ByteList, push_bytes, push_int, push_null, push_text, push_wide_int, push_with};
use crate::error::{Error, Result};
use crate::value::{self, Value};

/// One column of a batch, ready to be encoded.
pub(crate) struct Vector {
    pub layout: Layout,
    pub nulls: Option<NullBuffer>,
}

/// How a vector holds its values: as 32-bit or 64-bit integers, as Arrow's bytes, or as cells.
pub(crate) enum Layout {
    Narrow(ScalarBuffer<i32>),
    Wide(ScalarBuffer<i64>),
    Views(BinaryViewArray),
    Offsets(BinaryArray),
    /// Finished cells, NULL ones too.
    Encoded(ByteList),
}

impl Vector {
    pub fn new(array: &dyn Array) -> Result<Self> {
        use DataType::*;
        let widen = |values: &mut dyn Iterator<Item = i64>| Layout::Wide(values.collect());
        let layout = match array.data_type() {
            Int32 | Float32 | Date32 | Decimal32(..) | Time32(TimeUnit::Millisecond) => Layout::Narrow(native(array)),
            Time32(_) => return Self::cast(array, Time32(TimeUnit::Millisecond)),
            Timestamp(TimeUnit::Second, zone) => {
                return Self::cast(array, Timestamp(TimeUnit::Millisecond, zone.clone()));
            }
            Duration(TimeUnit::Second) => return Self::cast(array, Duration(TimeUnit::Millisecond)),
            Int64 | Float64 | Date64 | Decimal64(..) | Time64(_) | Timestamp(..) | Duration(_) => {
                Layout::Wide(native(array))
            }
            Null => return Ok(Self::of_nulls(array.len())),
            Boolean => widen(&mut array.as_boolean().values().iter().map(i64::from)),
            Int8 => widened::<i8>(array),
            Int16 | Float16 => widened::<i16>(array),
            UInt8 => widened::<u8>(array),
            UInt16 => widened::<u16>(array),
            UInt32 => widened::<u32>(array),
            UInt64 => huge::<u64>(array),
            Decimal128(..) => huge::<i128>(array),
            Decimal256(..) => {
                let values = native::<types::i256>(array);
                encoded(array, |row, out| push_wide_int(&values[row].to_le_bytes(), out))
            }
            Utf8View => Layout::Views(array.as_string_view().clone().to_binary_view()),
            BinaryView => Layout::Views(array.as_binary_view().clone()),
            Utf8 => Layout::Offsets(array.as_string::<i32>().clone().into()),
            Binary => Layout::Offsets(array.as_binary().clone()),
            LargeUtf8 => encoded(array, |row, out| push_bytes(array.as_string::<i64>().value(row).as_bytes(), out)),
            LargeBinary => encoded(array, |row, out| push_bytes(array.as_binary::<i64>().value(row), out)),
            FixedSizeBinary(_) => encoded(array, |row, out| push_bytes(array.as_fixed_size_binary().value(row), out)),
            Interval(IntervalUnit::MonthDayNano) => {
                let values = native::<types::IntervalMonthDayNano>(array);
                encoded(array, |row, out| {
                    let types::IntervalMonthDayNano { months, days, nanoseconds } = values[row];
                    push_text(Value::Interval(value::Interval { months, days, nanos: nanoseconds.into() }), out);
                })
            }
            Interval(_) => return Self::cast(array, Interval(IntervalUnit::MonthDayNano)),
            List(_) => sequences(array, array.as_list::<i32>().offsets(), &[array.as_list::<i32>().values()])?,
            LargeList(_) => sequences(array, array.as_list::<i64>().offsets(), &[array.as_list::<i64>().values()])?,
            Map(..) => sequences(array, array.as_map().offsets(), &[array.as_map().keys(), array.as_map().values()])?,
            Struct(_) => {
                let one_each: Vec<i64> = (0..=array.len() as i64).collect();
                sequences(array, &one_each, &array.as_struct().columns().iter().collect::<Vec<_>>())?
            }
            ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
                return Self::cast(array, LargeList(item.clone()));
            }
            Dictionary(_, values) => return Self::cast(array, (**values).clone()),
            RunEndEncoded(_, values) => return Self::cast(array, values.data_type().clone()),
            Union(..) => return Err(Error::input("Arrow unions are not supported")),
        };
        Ok(Self { layout, nulls: array.logical_nulls().filter(|nulls| nulls.null_count() > 0) })
    }

    /// A table of sparse fields has thousands of these in each batch, so they share their memory.
    fn of_nulls(rows: usize) -> Self {
        thread_local!(static ZEROS: Buffer = Buffer::from_vec(vec![0i32; 4096]));
        let zeros = if rows <= 4096 { ZEROS.with(Buffer::clone) } else { Buffer::from_vec(vec![0i32; rows]) };
        let nulls = (rows > 0).then(|| NullBuffer::new(BooleanBuffer::new(zeros.clone(), 0, rows)));
        Self { layout: Layout::Narrow(ScalarBuffer::new(zeros, 0, rows)), nulls }
    }

    fn cast(array: &dyn Array, to: DataType) -> Result<Self> {
        // By default, a value that does not fit would become NULL.
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        Self::new(&cast_with_options(array, &to, &strict).map_err(Error::input)?)
    }

    pub fn from_cells(cells: ByteList) -> Self {
        Self { layout: Layout::Encoded(cells), nulls: None }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    pub fn len(&self) -> usize {
        match &self.layout {
            Layout::Narrow(values) => values.len(),
            Layout::Wide(values) => values.len(),
            Layout::Views(values) => values.len(),
            Layout::Offsets(values) => values.len(),
            Layout::Encoded(cells) => cells.len(),
        }
    }

    /// One row of a column of text.
    #[inline]
    pub fn text(&self, row: usize) -> Option<&str> {
        let bytes = match &self.layout {
            _ if self.is_null(row) => return None,
            Layout::Views(values) => values.value(row),
            Layout::Offsets(values) => values.value(row),
            Layout::Encoded(cells) => super::Cell(cells.get(row)).body()?,
            Layout::Narrow(_) | Layout::Wide(_) => return None,
        };
        str::from_utf8(bytes).ok()
    }

    /// Appends the cell of one row.
    #[inline]
    pub fn push_cell(&self, row: usize, out: &mut Vec<u8>) {
        match &self.layout {
            _ if self.is_null(row) => push_null(out),
            Layout::Narrow(values) => push_int(values[row].into(), out),
            Layout::Wide(values) => push_int(values[row], out),
            Layout::Views(values) => push_bytes(values.value(row), out),
            Layout::Offsets(values) => push_bytes(values.value(row), out),
            Layout::Encoded(cells) => out.extend_from_slice(cells.get(row)),
        }
    }

    pub fn into_cells(self) -> ByteList {
        if let Layout::Encoded(cells) = self.layout {
            return cells;
        }
        let mut cells = ByteList::default();
        for row in 0..self.len() {
            self.push_cell(row, &mut cells.bytes);
            cells.close();
        }
        cells
    }
}

/// The values of a primitive array, as any native type of their width.
fn native<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

fn widened<T: ArrowNativeType + Into<i64>>(array: &dyn Array) -> Layout {
    Layout::Wide(native::<T>(array).iter().map(|&value| value.into()).collect())
}

/// Integers that may need more than 64 bits, but seldom do.
fn huge<T: ArrowNativeType + Into<i128>>(array: &dyn Array) -> Layout {
    let values = native::<T>(array);
    if values.iter().fold(true, |fits, &value| fits & i64::try_from(value.into()).is_ok()) {
        return Layout::Wide(values.iter().map(|&value| value.into() as i64).collect());
    }
    encoded(array, |row, out| push_wide_int(&values[row].into().to_le_bytes(), out))
}

fn encoded(array: &dyn Array, mut push: impl FnMut(usize, &mut Vec<u8>)) -> Layout {
    let mut cells = ByteList::default();
    for row in 0..array.len() {
        if array.is_null(row) {
            push_null(&mut cells.bytes)
        } else {
            push(row, &mut cells.bytes)
        }
        cells.close();
    }
    Layout::Encoded(cells)
}

/// Cells that each hold a range of items, an item being one cell from each of `children`.
fn sequences<O: OffsetSizeTrait>(array: &dyn Array, offsets: &[O], children: &[&ArrayRef]) -> Result<Layout> {
    let (first, end) = (offsets[0].as_usize(), offsets[array.len()].as_usize());
    let children = children.iter().map(|child| Ok(Vector::new(&child.slice(first, end - first))?.into_cells()));
    let children: Vec<ByteList> = children.collect::<Result<_>>()?;
    Ok(encoded(array, |row, out| {
        let items = offsets[row].as_usize() - first..offsets[row + 1].as_usize() - first;
        match &children[..] {
            [only] => push_bytes(only.span(items), out),
            _ => push_with(out, |out| {
                items.for_each(|item| children.iter().for_each(|child| out.extend_from_slice(child.get(item))));
            }),
        }
    }))
}

/// About the bytes that an array takes once encoded. Views and dictionaries may take far less in memory.
pub(crate) fn weight(array: &dyn Array) -> usize {
    fn spanned<O: OffsetSizeTrait>(offsets: &[O], child: &dyn Array) -> usize {
        let (first, end) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
        weight(&child.slice(first, end - first))
    }
    let viewed = |views: &[u128], buffers: usize| match buffers {
        0 => views.len() * 12,
        _ => views.iter().map(|&view| view as u32 as usize).sum(),
    };
    let by_row =
        |of_row: &dyn Fn(usize) -> usize| (0..array.len()).filter(|&row| array.is_valid(row)).map(of_row).sum();
    let bodies = match array.data_type() {
        DataType::Null => return array.len(),
        DataType::Utf8View => viewed(array.as_string_view().views(), array.as_string_view().data_buffers().len()),
        DataType::BinaryView => viewed(array.as_binary_view().views(), array.as_binary_view().data_buffers().len()),
        DataType::List(_) => spanned(array.as_list::<i32>().offsets(), array.as_list::<i32>().values()),
        DataType::LargeList(_) => spanned(array.as_list::<i64>().offsets(), array.as_list::<i64>().values()),
        DataType::Map(..) => spanned(array.as_map().offsets(), array.as_map().entries()),
        DataType::FixedSizeList(..) => weight(array.as_fixed_size_list().values()),
        DataType::ListView(_) => by_row(&|row| weight(&array.as_list_view::<i32>().value(row))),
        DataType::LargeListView(_) => by_row(&|row| weight(&array.as_list_view::<i64>().value(row))),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|child| weight(child)).sum(),
        DataType::Dictionary(..) if array.as_any_dictionary().values().is_empty() => 0,
        DataType::Dictionary(..) => {
            let (values, keys) = (array.as_any_dictionary().values(), array.as_any_dictionary().normalized_keys());
            match values.as_string_opt::<i32>() {
                Some(strings) => keys.iter().map(|&key| strings.value_length(key) as usize).sum(),
                None => by_row(&|row| weight(&values.slice(keys[row], 1))),
            }
        }
        DataType::RunEndEncoded(..) => {
            let values = arrow::array::make_array(array.to_data().child_data()[1].clone());
            weight(&values) / values.len().max(1) * array.len()
        }
        other => match other.primitive_width() {
            Some(width) => width * array.len(),
            None => array.to_data().get_slice_memory_size().unwrap_or(0),
        },
    };
    bodies + 4 * array.len()
}
