//! Encodes Parquet row groups in memory, so that threads can work at once and append them to a file afterwards.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr};

use super::wide::STRIPE;
use crate::cell::Batch;
use crate::value::Column;

/// A table with more columns gets no dictionaries, since each starts with a hash table of some 40 KB.
const MOST_DICTIONARIES: usize = 100;
const DICTIONARY_BYTES: usize = 32 << 10;
/// About what the writer of one column takes before it has a value.
const BYTES_PER_WRITER: usize = 8 << 10;
/// A reader holds a page of every column, so a wide table's are small.
const BYTES_OF_ALL_PAGES: usize = 4 << 20;

/// Finished column chunks, each with the index of its column.
pub(super) type Chunks = Vec<(usize, ArrowColumnChunk)>;

pub(super) struct Encoder {
    /// The writers of all the columns, or a store's dictionaries for them, would not fit in memory at once.
    pub is_wide: bool,
    schema: SchemaRef,
    properties: WriterProperties,
    factory: ArrowRowGroupWriterFactory,
    descriptor: SchemaDescPtr,
    /// The column that each leaf belongs to.
    roots: Vec<usize>,
}

impl Encoder {
    /// `memory` is what one row group may take.
    pub fn new(columns: &[Column], compression: Compression, is_for_store: bool, memory: usize) -> Result<Self> {
        let schema = Arc::new(Schema::new(columns.iter().map(Column::to_arrow).collect::<Vec<_>>()));
        let has_dictionaries = columns.len() <= MOST_DICTIONARIES.min(memory >> 17);
        let mut properties = WriterProperties::builder()
            .set_compression(compression)
            .set_created_by(concat!("rowdiff version ", env!("CARGO_PKG_VERSION")).into())
            .set_statistics_enabled(if is_for_store { EnabledStatistics::Chunk } else { EnabledStatistics::None })
            .set_offset_index_disabled(true)
            .set_dictionary_enabled(has_dictionaries)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_data_page_size_limit(128 << 10)
            .build();
        let writer = ArrowWriter::try_new(std::io::sink(), schema.clone(), Some(properties.clone()))?;
        let (file, factory) = writer.into_serialized_writer()?;
        let leaves = file.schema_descr();
        let roots = (0..leaves.num_columns()).map(|leaf| leaves.get_column_root_idx(leaf)).collect();
        let most_at_once = if is_for_store && !has_dictionaries { 0 } else { memory / BYTES_PER_WRITER };
        let is_wide = leaves.num_columns() > most_at_once.max(2 * STRIPE);
        if is_wide {
            let page_bytes = (BYTES_OF_ALL_PAGES / leaves.num_columns()).clamp(1 << 10, 128 << 10);
            let dictionary_bytes = (4 * page_bytes).min(DICTIONARY_BYTES);
            let small_pages = properties.into_builder().set_data_page_size_limit(page_bytes).set_write_batch_size(128);
            // Only one stripe's writers are there at a time, so there is room for their dictionaries.
            properties =
                small_pages.set_dictionary_enabled(true).set_dictionary_page_size_limit(dictionary_bytes).build();
        }
        Ok(Self { is_wide, schema, properties, factory, descriptor: leaves.clone().into(), roots })
    }

    pub fn leaves(&self) -> usize {
        self.roots.len()
    }

    pub fn start_file(&self, file: File) -> Result<SerializedFileWriter<File>> {
        Ok(ArrowWriter::try_new(file, self.schema.clone(), Some(self.properties.clone()))?.into_serialized_writer()?.0)
    }

    /// Starts a row group of the columns that `varies` picks. The others will come as [`Constants`].
    pub fn start_group(&self, varies: impl Fn(usize) -> bool) -> Result<OpenGroup> {
        let writers = self.factory.create_column_writers(0)?.into_iter().zip(&self.roots);
        let writers = writers.filter(|&(_, &root)| varies(root)).map(|(writer, &root)| (root, writer)).collect();
        Ok(OpenGroup { schema: self.schema.clone(), writers, rows: 0 })
    }

    /// Encodes batches of the columns at `indices` as their chunks of a row group.
    pub fn stripe(&self, indices: &[usize], batches: impl Iterator<Item = crate::Result<Batch>>) -> Result<Chunks> {
        let schema = Arc::new(self.schema.project(indices)?);
        let writer = ArrowWriter::try_new(std::io::sink(), schema, Some(self.properties.clone()))?;
        let (file, factory) = writer.into_serialized_writer()?;
        let roots = (0..).map(|leaf| indices[file.schema_descr().get_column_root_idx(leaf)]);
        let writers = factory.create_column_writers(0)?.into_iter().zip(roots).map(|(writer, root)| (root, writer));
        let mut group = OpenGroup { schema: self.schema.clone(), writers: writers.collect(), rows: 0 };
        for batch in batches {
            let batch = batch.map_err(|error| ParquetError::External(error.into()))?;
            group.write(&batch.columns, batch.rows)?;
        }
        Ok(group.close(None)?.chunks)
    }

    /// Encodes `rows` copies of one row of the columns at `indices`.
    pub fn constants(&self, indices: &[usize], row: &[ArrayRef], rows: usize) -> Result<Constants> {
        let schema = Arc::new(self.schema.project(indices)?);
        let properties = self.properties.clone().into_builder().set_max_row_group_row_count(None);
        let mut writer =
            ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties.set_dictionary_enabled(true).build()))?;
        let zeros = arrow::array::UInt32Array::from_value(0, rows.min(1024));
        let batch = arrow::compute::take_record_batch(&RecordBatch::try_new(schema, row.to_vec())?, &zeros)?;
        (0..rows).step_by(1024).try_for_each(|done| writer.write(&batch.slice(0, zeros.len().min(rows - done))))?;
        let chunks = writer.finish()?.row_group(0).columns().to_vec();
        Ok(Constants { rows, bytes: std::mem::take(writer.inner_mut()).into(), chunks })
    }

    /// Adds columns that are the same as others, at the cost of copying their bytes.
    /// `copies` are the indices of an original and of its copy, in the order of the originals.
    pub fn add_copies(&self, group: &mut RowGroupBuffer, copies: &[(usize, usize)]) -> Result<()> {
        // A chunk gives up its bytes only to a file, so the originals go into one in memory.
        let originals: Vec<usize> = copies.iter().map(|&(original, _)| original).collect();
        let writer =
            ArrowWriter::try_new(Vec::new(), self.schema.project(&originals)?.into(), Some(self.properties.clone()))?;
        let mut file = writer.into_serialized_writer()?.0;
        let mut row_group = file.next_row_group()?;
        for (_, chunk) in group.chunks.extract_if(.., |(root, _)| originals.binary_search(root).is_ok()) {
            chunk.append_to_row_group(&mut row_group)?;
        }
        let (written, mut chunks) = (row_group.close()?, Vec::new());
        let leaves = |column: usize| {
            self.roots.partition_point(|&root| root < column)..self.roots.partition_point(|&root| root <= column)
        };
        let pairs = copies.iter().flat_map(|&(original, copy)| leaves(original).zip(leaves(copy)));
        for ((original, copy), chunk) in pairs.zip(written.columns()) {
            chunks.extend([(original, chunk.clone()), (copy, relabelled(chunk, self.descriptor.column(copy))?)]);
        }
        chunks.sort_by_key(|&(leaf, _)| leaf);
        group.copied = (file.into_inner()?.into(), chunks);
        Ok(())
    }

    pub fn append(&self, mut group: RowGroupBuffer, file: &mut SerializedFileWriter<impl Write + Send>) -> Result<()> {
        let mut writer = file.next_row_group()?;
        let mut varying = group.chunks.into_iter().peekable();
        let mut constant = group.constants.iter().flat_map(|all| all.chunks.iter().map(|chunk| (&all.bytes, chunk)));
        let mut copied = group.copied.1.iter().peekable();
        for (leaf, root) in self.roots.iter().enumerate() {
            if varying.peek().is_none() {
                varying = group.stripes.next().transpose()?.unwrap_or_default().into_iter().peekable();
            }
            let copy = copied.next_if(|(own, _)| *own == leaf).map(|(_, chunk)| (&group.copied.0, chunk));
            if let Some((_, chunk)) = varying.next_if(|(own, _)| own == root) {
                chunk.append_to_row_group(&mut writer)?;
            } else if let Some((bytes, chunk)) = copy.or_else(|| constant.next()) {
                let close = ColumnCloseResult {
                    bytes_written: chunk.compressed_size() as u64,
                    rows_written: group.rows as u64,
                    metadata: chunk.clone(),
                    bloom_filter: None,
                    column_index: None,
                    offset_index: None,
                };
                writer.append_column(bytes, close)?;
            }
        }
        writer.close().map(drop)
    }
}

/// The same chunk as that of another column of its type.
fn relabelled(chunk: &ColumnChunkMetaData, column: ColumnDescPtr) -> Result<ColumnChunkMetaData> {
    ColumnChunkMetaData::builder(column)
        .set_compression_codec(chunk.compression_codec())
        .set_encodings_mask(*chunk.encodings_mask())
        .set_num_values(chunk.num_values())
        .set_total_compressed_size(chunk.compressed_size())
        .set_total_uncompressed_size(chunk.uncompressed_size())
        .set_data_page_offset(chunk.data_page_offset())
        .set_dictionary_page_offset(chunk.dictionary_page_offset())
        .build()
}

/// Columns that are the same in every row: encoded once, then copied into each row group of that size.
pub(super) struct Constants {
    pub rows: usize,
    bytes: Bytes,
    chunks: Vec<ColumnChunkMetaData>,
}

pub(super) struct OpenGroup {
    schema: SchemaRef,
    writers: Vec<(usize, ArrowColumnWriter)>,
    pub rows: usize,
}

pub(super) struct RowGroupBuffer<'a> {
    chunks: Chunks,
    /// Further chunks, which are encoded only as they are appended.
    stripes: Box<dyn Iterator<Item = Result<Chunks>> + 'a>,
    constants: Option<&'a Constants>,
    /// The chunks of copies and of their originals, by leaf, and the bytes that they lie in.
    copied: (Bytes, Vec<(usize, ColumnChunkMetaData)>),
    rows: usize,
}

impl<'a> RowGroupBuffer<'a> {
    pub fn of_stripes(
        stripes: impl Iterator<Item = Result<Chunks>> + 'a,
        constants: Option<&'a Constants>,
        rows: usize,
    ) -> Self {
        Self { chunks: Vec::new(), stripes: Box::new(stripes), constants, copied: Default::default(), rows }
    }
}

impl OpenGroup {
    pub fn write(&mut self, columns: &[ArrayRef], rows: usize) -> Result<()> {
        for (writers, array) in self.writers.chunk_by_mut(|a, b| a.0 == b.0).zip(columns) {
            let field = self.schema.field(writers[0].0);
            let array = match (array.data_type(), field.data_type()) {
                (DataType::Null, wanted) => new_null_array(wanted, rows),
                (DataType::Utf8View, DataType::Utf8) | (DataType::BinaryView, DataType::Binary) => array.clone(),
                (_, wanted) => cast_with_options(array, wanted, &CastOptions { safe: false, ..Default::default() })?,
            };
            let field = field.clone().with_data_type(array.data_type().clone());
            writers
                .iter_mut()
                .zip(compute_leaves(&field, &array)?)
                .try_for_each(|((_, writer), leaf)| writer.write(&leaf))?;
        }
        self.rows += rows;
        Ok(())
    }

    pub fn memory(&self) -> usize {
        self.writers.iter().map(|(_, writer)| writer.memory_size()).sum()
    }

    pub fn close(self, constants: Option<&Constants>) -> Result<RowGroupBuffer<'_>> {
        let chunks = self.writers.into_iter().map(|(root, writer)| Ok::<_, ParquetError>((root, writer.close()?)));
        let chunks = chunks.collect::<Result<_>>()?;
        Ok(RowGroupBuffer { chunks, ..RowGroupBuffer::of_stripes(std::iter::empty(), constants, self.rows) })
    }
}
