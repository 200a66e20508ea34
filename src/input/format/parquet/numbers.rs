//! The two encodings of numbers that say how a page's bytes divide into rows. The library keeps its decoders private.
//!
//! Both end early on damage, which the library then reports.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use bytes::{Buf, Bytes};

/// Repetition or definition levels, in Parquet's hybrid of runs and packed bits.
#[derive(Default)]
pub(super) struct Levels {
    bytes: Bytes,
    /// Zero where the highest level is zero. Nothing is stored then.
    width: usize,
    packed: Packed,
    /// The level in hand, and how many of it are left.
    run: (u64, usize),
}

impl Levels {
    pub fn new(bytes: Bytes, highest: i16) -> Self {
        Self { bytes, width: (i16::BITS - highest.leading_zeros()) as usize, ..Self::default() }
    }

    /// The next level, and how many times it comes in a row, or a part of that. They stay until they are consumed.
    #[inline]
    pub fn peek(&mut self) -> Option<(u64, usize)> {
        while self.run.1 == 0 {
            if self.width == 0 {
                self.run = (0, usize::MAX);
            } else if let Some(level) = self.packed.next() {
                self.run = (level, 1);
            } else {
                self.start_run()?;
            }
        }
        Some(self.run)
    }

    #[inline]
    pub fn consume(&mut self, count: usize) {
        self.run.1 -= count;
    }

    fn start_run(&mut self) -> Option<()> {
        let header = varint(&mut self.bytes)?;
        let count = (header / 2).min(1 << 32) as usize;
        match header % 2 {
            0 => self.run = (self.bytes.try_get_uint_le(self.width.div_ceil(8)).ok()?, count),
            _ => self.packed = Packed::split_from(&mut self.bytes, count * 8, self.width),
        }
        Some(())
    }

    /// Consumes `count` levels, and returns how many of them were `level`.
    pub fn count(&mut self, level: u64, mut count: usize) -> usize {
        let mut found = 0;
        while let Some((next, run)) = self.peek().filter(|_| count > 0) {
            let run = run.min(count);
            self.consume(run);
            count -= run;
            found += if next == level { run } else { 0 };
        }
        found
    }
}

/// The first `count` levels as bits, where the highest level is 1.
pub(super) fn levels_to_bits(mut bytes: Bytes, count: usize) -> Option<BooleanBuffer> {
    let mut bits = BooleanBufferBuilder::new(count);
    while bits.len() < count {
        let header = usize::try_from(varint(&mut bytes)?).ok()?;
        let (length, left) = (header / 2, count - bits.len());
        if header % 2 == 0 {
            bits.append_n(length.min(left), bytes.try_get_u8().ok().filter(|&level| level <= 1)? == 1);
        } else {
            let packed = bytes.split_to(length.min(bytes.len()));
            bits.append_packed_range(0..left.min(packed.len() * 8), &packed);
        }
    }
    Some(bits.finish())
}

/// Appends `bits` as levels, in a single run.
pub(super) fn push_levels(bits: &BooleanBuffer, out: &mut Vec<u8>) {
    let (is_full, bytes) = (bits.count_set_bits() == bits.len(), bits.len().div_ceil(8));
    let mut header = if is_full { bits.len() * 2 } else { bytes * 2 + 1 };
    while header >= 0x80 {
        out.push(header as u8 | 0x80);
        header >>= 7;
    }
    out.push(header as u8);
    if is_full { out.push(1) } else { out.extend_from_slice(&bits.sliced()[..bytes]) }
}

/// `DELTA_BINARY_PACKED` numbers of 32 bits.
#[derive(Default)]
pub(super) struct Deltas {
    bytes: Bytes,
    blocks: usize,
    per_block: usize,
    /// The widths of the small blocks that are left of the large one, and the least of its deltas.
    widths: Bytes,
    least: i32,
    packed: Packed,
    next: Option<i32>,
}

impl Deltas {
    pub fn new(mut bytes: Bytes) -> Option<Self> {
        let [size, blocks, _count] = [(); 3].map(|()| varint(&mut bytes).map(|number| number as usize));
        let next = Some(zigzag(&mut bytes)?);
        Some(Self { bytes, blocks: blocks?, per_block: size?.checked_div(blocks?)?, next, ..Self::default() })
    }

    fn delta(&mut self) -> Option<i32> {
        loop {
            if let Some(delta) = self.packed.next() {
                return Some(self.least.wrapping_add(delta as i32));
            }
            if self.widths.is_empty() {
                self.least = zigzag(&mut self.bytes)?;
                self.widths = self.bytes.split_to(self.blocks.min(self.bytes.len()));
            }
            let width = self.widths.try_get_u8().ok().filter(|&width| width <= 32)?;
            self.packed = Packed::split_from(&mut self.bytes, self.per_block, width.into());
        }
    }
}

/// It does not know where the numbers end, so what follows them is noise.
impl Iterator for Deltas {
    type Item = i32;

    fn next(&mut self) -> Option<i32> {
        let number = self.next?;
        self.next = self.delta().map(|delta| number.wrapping_add(delta));
        Some(number)
    }
}

/// Numbers of up to 32 bits each, lowest bit first.
#[derive(Default)]
struct Packed {
    bytes: Bytes,
    width: usize,
    bit: usize,
    left: usize,
}

impl Packed {
    /// Some writers leave out the padding after the last number.
    fn split_from(bytes: &mut Bytes, count: usize, width: usize) -> Self {
        let bytes = bytes.split_to((count.saturating_mul(width) / 8).min(bytes.len()));
        let left = (bytes.len() * 8).checked_div(width).unwrap_or(count);
        Self { bytes, width, bit: 0, left }
    }

    #[inline]
    fn next(&mut self) -> Option<u64> {
        self.left = self.left.checked_sub(1)?;
        let (rest, shift) = (&self.bytes[self.bit / 8..], self.bit % 8);
        let word = match rest.first_chunk() {
            Some(&word) => u64::from_le_bytes(word),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        self.bit += self.width;
        Some(word >> shift & ((1 << self.width) - 1))
    }
}

fn varint(bytes: &mut Bytes) -> Option<u64> {
    super::thrift::Thrift { input: bytes.reader(), read: 0 }.varint().ok()
}

fn zigzag(bytes: &mut Bytes) -> Option<i32> {
    varint(bytes).map(|number| (number >> 1) as i32 ^ -((number & 1) as i32))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use ::parquet::arrow::ArrowWriter;
    use ::parquet::basic::Encoding;
    use ::parquet::column::page::Page;
    use ::parquet::file::properties::{WriterProperties, WriterVersion};
    use ::parquet::file::reader::{FileReader, SerializedFileReader};
    use arrow::array::{Array, ArrayRef, Int32Array, ListArray, RecordBatch};
    use arrow::datatypes::Int32Type;

    use super::*;

    /// The repetition levels, definition levels and values that the library writes.
    fn sections(array: ArrayRef) -> [Bytes; 3] {
        let batch = RecordBatch::try_from_iter_with_nullable([("v", array, true)]).unwrap();
        let properties = WriterProperties::builder()
            .set_writer_version(WriterVersion::PARQUET_2_0)
            .set_dictionary_enabled(false)
            .set_encoding(Encoding::DELTA_BINARY_PACKED);
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).unwrap();
        let file = SerializedFileReader::new(Bytes::from(writer.into_inner().unwrap())).unwrap();
        let page = file.get_row_group(0).unwrap().get_column_page_reader(0).unwrap().next().unwrap().unwrap();
        let Page::DataPageV2 { mut buf, rep_levels_byte_len, def_levels_byte_len, .. } = page else { panic!() };
        [buf.split_to(rep_levels_byte_len as usize), buf.split_to(def_levels_byte_len as usize), buf]
    }

    fn levels(bytes: Bytes, highest: i16, count: usize) -> Vec<u64> {
        let mut levels = Levels::new(bytes, highest);
        (0..count).map(|_| (levels.peek().unwrap().0, levels.consume(1)).0).collect()
    }

    /// Numbers of any width, with runs of NULLs and of values among scattered ones.
    fn sample(random: &mut fastrand::Rng) -> Vec<Option<i32>> {
        let (shift, odds) = (random.u32(..32), random.u8(1..40));
        let mut is_null = false;
        let number = |_| {
            is_null ^= random.u8(..odds) == 0;
            (!is_null).then(|| random.i32(..) >> shift)
        };
        [Some(0)].into_iter().chain((0..odds as usize * 23).map(number)).collect()
    }

    #[test]
    fn numbers_and_nulls_are_those_that_the_library_wrote() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let array = Int32Array::from(sample(&mut random));
            let [_, definitions, values] = sections(Arc::new(array.clone()));
            assert!(Deltas::new(values).unwrap().take(array.len() - array.null_count()).eq(array.iter().flatten()));
            let bits = levels_to_bits(definitions, array.len()).unwrap();
            assert!(bits.iter().eq(array.iter().map(|number| number.is_some())));

            let (start, mut bytes) = (random.usize(..bits.len()), Vec::new());
            let some = bits.slice(start, random.usize(1..=bits.len() - start));
            push_levels(&some, &mut bytes);
            assert!(some.iter().map(u64::from).eq(levels(bytes.into(), 1, some.len())));
        }
    }

    #[test]
    fn the_levels_of_lists_are_those_that_the_library_wrote() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..100 {
            let lists: Vec<_> = (0..5).map(|_| sample(&mut random)).collect();
            let array = ListArray::from_iter_primitive::<Int32Type, _, _>(lists.iter().cloned().map(Some));
            let (count, [repetitions, definitions, _]) = (array.values().len(), sections(Arc::new(array)));
            let items = || lists.iter().flat_map(|list| list.iter().enumerate());
            assert!(items().map(|(place, _)| u64::from(place > 0)).eq(levels(repetitions, 1, count)));
            assert!(items().map(|(_, item)| 2 + u64::from(item.is_some())).eq(levels(definitions, 3, count)));
        }
    }
}
