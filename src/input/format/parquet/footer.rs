//! A file's metadata, checked.

use std::borrow::Cow;
use std::sync::Arc;

use ::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use ::parquet::errors::ParquetError;
use ::parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
    RowGroupMetaData,
};
use ::parquet::schema::types::SchemaDescPtr;
use arrow::datatypes::Schema;

use super::faults::invalid;
use super::fragments::FileFragments;
use super::layout::{Layout, LayoutOptions};
use super::obstacles::{self, Obstacles};
use super::wide_integers;
use crate::error::{Error, Result};
use crate::input::storage::{OpenBlob, read_error};
use crate::runtime::{Reservation, Runtime};
use crate::wording::mebibytes;

pub(super) const MAGIC: &[u8] = b"PAR1";
/// How much larger a footer is once parsed.
const EXPANSION: usize = 6;

pub(super) struct Footer {
    pub metadata: Arc<ParquetMetaData>,
    pub layout: Arc<Layout>,
    pub fragments: FileFragments,
    /// Of all its bytes.
    pub hash: u64,
    _memory: Reservation,
}

/// What the first load of a footer finds out for the later ones.
#[derive(Clone)]
pub(super) struct Findings {
    pub options: LayoutOptions,
    /// The columns whose pages cannot be decoded. `None` until the file has been checked.
    pub obstacles: Option<Obstacles>,
    pub fragments: FileFragments,
}

impl Footer {
    /// `likely` is the layout of another file of the table.
    pub fn load(
        file: &OpenBlob,
        findings: &mut Findings,
        likely: Option<Arc<Layout>>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (length, is_first) = (footer_length(file)?, findings.obstacles.is_none());
        let memory = runtime.charge(length * EXPANSION, || format!("a Parquet footer of {}", mebibytes(length)))?;
        // While a table is being opened, every thread has a footer of its own.
        let _permit = is_first.then(|| runtime.budget.acquire(length * EXPANSION));
        let start = file.length.saturating_sub(8 + length as u64);
        let thrift = file.bytes(start, length).map_err(read_error)?;
        let mut check = |metadata: &ParquetMetaData| {
            if is_first {
                let unlisted = start.saturating_sub(data_end(metadata));
                file.refuse_joined_files(MAGIC, unlisted)?;
                let lacks_rows = listed_rows(metadata)? < metadata.file_metadata().num_rows();
                // Some writers get the total wrong, and some leave bytes before the footer. Both at once are a loss.
                if (lacks_rows || metadata.row_groups().is_empty()) && unlisted > MAGIC.len() as u64 {
                    return Err(invalid("it holds data that its footer does not list"));
                }
            }
            Ok::<_, Error>(findings.obstacles.get_or_insert_with(|| obstacles::in_pages(metadata, &thrift)).clone())
        };

        let (metadata, layout) = match (decode(&thrift, None), likely) {
            (Ok(metadata), Some(layout)) if layout.fits(metadata.file_metadata()) && check(&metadata)?.is_empty() => {
                (with_plain_bytes(metadata, &layout, &thrift)?, layout)
            }
            (written, _) => {
                let hidden = written.as_ref().ok().and_then(|metadata| wide_integers::hide(&thrift, metadata));
                let (written, thrift, wide) = match hidden {
                    Some((footer, wide)) => (decode(&footer, None), Cow::Owned(footer), wide),
                    None => (written, Cow::Borrowed(&thrift[..]), Default::default()),
                };
                let (declared, mut obstacles) = declared(written, &thrift).map_err(invalid)?;
                obstacles.extend(check(declared.metadata())?);
                let layout = Layout::new(file, &declared, &obstacles, &wide, &mut findings.options)?;
                let metadata = with_plain_bytes(declared.metadata().clone(), &layout, &thrift)?;
                drop(declared);
                // This fails if the library would not decode into the types that the layout asks for.
                let options = ArrowReaderOptions::new().with_schema(Schema::new(layout.decoded.clone()).into());
                ArrowReaderMetadata::try_new(metadata.clone(), options).map_err(invalid)?;
                (metadata, layout.into())
            }
        };
        Ok(Self {
            metadata,
            layout,
            fragments: findings.fragments.clone(),
            hash: xxhash_rust::xxh3::xxh3_64(&thrift),
            _memory: memory,
        })
    }

    pub fn groups(&self) -> &[RowGroupMetaData] {
        self.metadata.row_groups()
    }
}

type Decoded<T> = std::result::Result<T, ParquetError>;

fn decode(thrift: &[u8], schema: Option<SchemaDescPtr>) -> Decoded<Arc<ParquetMetaData>> {
    let mut options = ParquetMetaDataOptions::new()
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll);
    schema.into_iter().for_each(|schema| options.set_schema(schema));
    ParquetMetaDataReader::decode_metadata_with_options(thrift, Some(&options)).map(Arc::new)
}

/// The metadata with its Arrow schema, and the columns that have no Arrow type.
fn declared(written: Decoded<Arc<ParquetMetaData>>, thrift: &[u8]) -> Decoded<(ArrowReaderMetadata, Obstacles)> {
    let with_arrow_schema = |metadata| ArrowReaderMetadata::try_new(metadata, ArrowReaderOptions::new());
    let mut obstacles = Obstacles::new();
    let declared = written.and_then(with_arrow_schema).or_else(|_| {
        let schema = ParquetMetaDataReader::decode_schema(thrift)?;
        with_arrow_schema(decode(thrift, Some(obstacles::without_unknown_types(&schema, &mut obstacles)?))?)
    })?;
    Ok((declared, obstacles))
}

/// The metadata under the layout's own schema, if that differs.
fn with_plain_bytes(metadata: Arc<ParquetMetaData>, layout: &Layout, thrift: &[u8]) -> Result<Arc<ParquetMetaData>> {
    if layout.has_plain_bytes { decode(thrift, Some(layout.descriptor.clone())).map_err(invalid) } else { Ok(metadata) }
}

pub(super) fn footer_length(file: &OpenBlob) -> Result<usize> {
    let has_magic = |at: u64| file.bytes(at, 4).is_ok_and(|magic| magic == MAGIC);
    if [0, file.length.saturating_sub(4)].iter().any(|&at| file.bytes(at, 4).is_ok_and(|magic| magic == b"PARE")) {
        return Err(Error::input("it is encrypted Parquet; decrypt it first"));
    }
    if !has_magic(0) {
        return Err(Error::input(
            "it is not a Parquet file; name its format with the option format, or file_format in a job",
        ));
    }
    if file.length < 12 || !has_magic(file.length - 4) {
        return Err(Error::input("it is cut short, for it lacks a Parquet footer; export or copy it again"));
    }
    let length = u32::from_le_bytes(file.bytes(file.length - 8, 4).map_err(read_error)?.as_chunks().0[0]);
    if u64::from(length) > file.length {
        Err(invalid("its footer is longer than the file"))
    } else {
        Ok(length as usize)
    }
}

fn first_page(chunk: &ColumnChunkMetaData) -> i64 {
    chunk.dictionary_page_offset().filter(|&offset| offset > 0).unwrap_or(chunk.data_page_offset())
}

/// Where a chunk's pages lie.
pub(super) fn pages(chunk: &ColumnChunkMetaData) -> std::ops::Range<u64> {
    first_page(chunk).max(0) as u64..first_page(chunk).saturating_add(chunk.compressed_size()).max(0) as u64
}

/// The offset after the last byte that the footer points to.
fn data_end(metadata: &ParquetMetaData) -> u64 {
    let ends = metadata.row_groups().iter().flat_map(|group| group.columns()).flat_map(|chunk| {
        [
            Some((first_page(chunk), chunk.compressed_size())),
            chunk.column_index_offset().zip(chunk.column_index_length().map(i64::from)),
            chunk.offset_index_offset().zip(chunk.offset_index_length().map(i64::from)),
            chunk.bloom_filter_offset().zip(chunk.bloom_filter_length().map(i64::from)),
        ]
    });
    ends.flatten().map(|(offset, length)| offset.saturating_add(length).max(0) as u64).max().unwrap_or(0)
}

/// The sum of the row groups' counts, each of which is checked.
fn listed_rows(metadata: &ParquetMetaData) -> Result<i64> {
    let mut rows = 0i64;
    for group in metadata.row_groups() {
        let counts_agree = group.columns().iter().all(|chunk| match chunk.column_descr().max_rep_level() {
            0 => chunk.num_values() == group.num_rows(),
            _ => chunk.num_values() >= group.num_rows() && (group.num_rows() > 0 || chunk.num_values() == 0),
        });
        let total = rows.checked_add(group.num_rows()).filter(|_| counts_agree && group.num_rows() >= 0);
        rows = total.ok_or_else(|| invalid("a row group's counts of rows and values disagree"))?;
    }
    Ok(rows)
}
