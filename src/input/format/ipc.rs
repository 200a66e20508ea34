//! Arrow IPC, as a file or a stream. Messages are measured before they are loaded.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::buffer::Buffer;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use arrow::ipc::reader::{read_dictionary, read_record_batch};
use arrow::ipc::{Message, RecordBatch, root_as_footer, root_as_message};

use super::annotations::{self, RangeIndex, honour_batch};

use super::part::{Cutter, Decoded, EachBatch, Part, Piece, Request, Size, keep_wanted, wrong_piece};
use super::reader::{Format, Open, Opening, has_magic};
use crate::cell::Batch;
use crate::error::{Error, Reason, Result};

use crate::input::storage::{Blob, OpenBlob, damaged, read_error};
use crate::runtime::Runtime;
use crate::value::Column;
use crate::wording::mebibytes;

pub(super) const FORMAT: Format = Format {
    name: "arrow",
    extensions: &["arrow", "arrows", "ipc", "feather"],
    recognises: |start| has_magic(start, FILE_MAGIC) || start.starts_with(CONTINUATION),
    open: Open::Binary(|blob, opening| Ok(Arc::new(IpcPart::open(blob, opening)?))),
};

const FILE_MAGIC: &[u8] = b"ARROW1";
const CONTINUATION: &[u8] = &[0xff; 4];

/// A field as it is stored, and with its annotations applied.
const BYTES_PER_FIELD: usize = 400;

type LastSchema = parking_lot::Mutex<Option<(SchemaRef, Fields)>>;

struct IpcPart {
    blob: Blob,
    schema: SchemaRef,
    /// The fields with their annotations applied.
    fields: Fields,
    columns: Arc<Vec<Column>>,
    index: Option<RangeIndex>,
    batches: Vec<BatchEntry>,
}

/// A record batch, with all that it takes to decode it.
struct BatchEntry {
    offset: u64,
    first_row: u64,
    rows: usize,
    /// The offsets of the dictionary messages that are in force.
    dictionaries: Arc<[u64]>,
    memory: usize,
}

/// A message's metadata, and where its body lies.
struct MessageHeader {
    bytes: Vec<u8>,
    body: u64,
}

impl MessageHeader {
    /// `None` at the end of a stream.
    fn read(file: &OpenBlob, offset: u64) -> Result<Option<Self>> {
        if offset == file.length {
            return Ok(None);
        }
        let word =
            |at: u64| file.bytes(at, 4).map(|bytes| u32::from_le_bytes(bytes.as_chunks().0[0])).map_err(read_error);
        let start = if word(offset)? == u32::MAX { offset + 8 } else { offset + 4 };
        match word(start - 4)? {
            0 => Ok(None),
            length @ ..0x100_0000 => Ok(Some(Self {
                bytes: file.bytes(start, length as usize).map_err(read_error)?,
                body: start + u64::from(length),
            })),
            _ => Err(invalid("a message's length is impossible")),
        }
    }

    fn message(&self) -> Result<Message<'_>> {
        root_as_message(&self.bytes).map_err(|cause| invalid(cause.to_string()))
    }

    fn body_length(&self) -> Result<usize> {
        usize::try_from(self.message()?.bodyLength()).map_err(invalid)
    }

    fn load_body(&self, file: &OpenBlob) -> Result<Buffer> {
        file.bytes(self.body, self.body_length()?).map(Buffer::from_vec).map_err(read_error)
    }

    /// The memory for a batch: its body, and its compressed buffers once unpacked. Each of those starts with its
    /// unpacked length.
    fn memory(&self, batch: RecordBatch, file: &OpenBlob) -> Result<usize> {
        let compressed = batch
            .buffers()
            .into_iter()
            .flatten()
            .filter(|buffer| batch.compression().is_some() && buffer.length() >= 8);
        compressed.into_iter().try_fold(self.body_length()?, |total, buffer| {
            let prefix = file.bytes(self.body.wrapping_add_signed(buffer.offset()), 8).map_err(read_error)?;
            Ok(total.saturating_add(i64::from_le_bytes(prefix.as_chunks().0[0]).max(0) as usize))
        })
    }
}

fn invalid(cause: impl Reason) -> Error {
    damaged(format!("not valid Arrow IPC: {cause}")).caused_by(cause)
}

impl IpcPart {
    fn open(blob: Blob, opening: &mut Opening) -> Result<Self> {
        let options = opening.options;
        let file = blob.open()?;
        let (schema, offsets) = match file.bytes(0, FILE_MAGIC.len()).is_ok_and(|magic| magic == FILE_MAGIC) {
            true => index_of_file(&file)?,
            false => index_of_stream(&file)?,
        };
        let (mut batches, mut in_force, mut shared) = (Vec::new(), Vec::<(i64, u64, usize)>::new(), Arc::from([]));
        let mut total_rows = 0u64;
        for offset in offsets {
            let header = MessageHeader::read(&file, offset)?.ok_or_else(|| invalid("a message is missing"))?;
            let message = header.message()?;
            if let Some(dictionary) = message.header_as_dictionary_batch() {
                in_force.retain(|&(id, ..)| dictionary.isDelta() || id != dictionary.id());
                in_force.push((
                    dictionary.id(),
                    offset,
                    header.memory(dictionary.data().ok_or_else(|| invalid("an empty dictionary"))?, &file)?,
                ));
                shared = in_force.iter().map(|&(_, offset, _)| offset).collect();
            } else {
                let batch = message.header_as_record_batch().ok_or_else(|| invalid("a message is not a batch"))?;
                let memory =
                    in_force.iter().fold(header.memory(batch, &file)?, |total, entry| total.saturating_add(entry.2));
                let rows = usize::try_from(batch.length()).map_err(invalid)?;
                batches.push(BatchEntry { offset, first_row: total_rows, rows, dictionaries: shared.clone(), memory });
                total_rows = total_rows.saturating_add(rows as u64);
            }
        }
        let fields = annotations::fields(&schema, options.ignores_annotations);
        let mut columns = fields.iter().map(|field| annotations::column(field)).collect();
        let index = RangeIndex::add(&schema, total_rows, &mut columns, options, opening.remarks);
        opening.shared.hold(batches.capacity() * size_of::<BatchEntry>());
        // The files of a table nearly always have the same fields, so they share them.
        let (own, last) = ((Schema::new(schema.fields().clone()).into(), fields), opening.shared.state::<LastSchema>());
        let mut last = last.lock();
        last.take_if(|last| *last != own);
        opening.shared.hold(if last.is_none() { BYTES_PER_FIELD * schema.flattened_fields().len() } else { 0 });
        let ((schema, fields), columns) = (last.get_or_insert(own).clone(), opening.shared.columns(columns));
        Ok(Self { blob, schema, fields, columns, index, batches })
    }
}

fn schema_of(schema: Option<arrow::ipc::Schema>) -> Result<SchemaRef> {
    let schema = schema.filter(|schema| schema.endianness().equals_to_target_endianness());
    Ok(arrow::ipc::convert::try_fb_to_schema(schema.ok_or_else(|| invalid("no little-endian schema"))?)
        .map_err(invalid)?
        .into())
}

/// The schema, and the offsets of the dictionaries and then the batches.
fn index_of_file(file: &OpenBlob) -> Result<(SchemaRef, Vec<u64>)> {
    let tail_start = file.length.saturating_sub(10);
    let tail = file.bytes(tail_start, 10).map_err(read_error)?;
    let length = arrow::ipc::reader::read_footer_length(tail.as_chunks().0[0]).map_err(invalid)?;
    let bytes = file.bytes(tail_start.wrapping_sub(length as u64), length).map_err(read_error)?;
    let footer = root_as_footer(&bytes).map_err(|cause| invalid(cause.to_string()))?;
    let blocks = footer.dictionaries().into_iter().flatten().chain(footer.recordBatches().into_iter().flatten());
    let blocks: Vec<_> = blocks.collect();
    let ends = blocks
        .iter()
        .map(|block| block.offset().saturating_add(block.metaDataLength().into()).saturating_add(block.bodyLength()));
    file.refuse_joined_files(FILE_MAGIC, (tail_start - length as u64).saturating_sub(ends.max().unwrap_or(0) as u64))?;
    Ok((schema_of(footer.schema())?, blocks.iter().map(|block| block.offset() as u64).collect()))
}

fn index_of_stream(file: &OpenBlob) -> Result<(SchemaRef, Vec<u64>)> {
    let first = MessageHeader::read(file, 0)?.ok_or_else(|| invalid("it is empty"))?;
    let (mut offsets, mut offset) = (Vec::new(), first.body);
    while let Some(header) = MessageHeader::read(file, offset)? {
        offsets.push(offset);
        offset = header.body.saturating_add(header.body_length()? as u64);
    }
    if file.length - offset > 8 {
        return Err(invalid("more follows the end of the stream"));
    }
    Ok((schema_of(first.message()?.header_as_schema())?, offsets))
}

impl Part for IpcPart {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn arrow_fields(&self) -> &[arrow::datatypes::FieldRef] {
        &self.fields
    }

    fn size(&self) -> Option<Size> {
        let total = |of: fn(&BatchEntry) -> usize| {
            self.batches.iter().fold(0u64, |total, entry| total.saturating_add(of(entry) as u64))
        };
        Some(Size { rows: total(|entry| entry.rows), bytes: total(|entry| entry.memory) })
    }

    fn prepare(&self, _: &[usize], runtime: &Runtime) -> Result<usize> {
        let largest = self.batches.iter().map(|entry| entry.memory).max().unwrap_or(0);
        runtime.make_room(largest, || format!("an Arrow batch of {} (write smaller ones)", mebibytes(largest)))?;
        Ok(largest)
    }

    fn cutter<'a>(&'a self, _: &'a Runtime) -> Result<Box<dyn Cutter<'a> + 'a>> {
        let pieces = self.batches.iter().enumerate().map(|(group, entry)| Piece::Rows { group, rows: 0..entry.rows });
        Ok(Box::new(pieces.collect::<Vec<_>>().into_iter()))
    }

    fn decode(&self, piece: Piece, request: Request, runtime: &Runtime, each: EachBatch) -> Result<Decoded> {
        let Piece::Rows { group, ref rows } = piece else { return Err(wrong_piece()) };
        if let Some(index) = self.index.as_ref().filter(|index| index.others(request.columns).is_some()) {
            let first_row = self.batches[group].first_row + rows.start as u64;
            return index.append(first_row, request, each, |request, each| self.decode(piece, request, runtime, each));
        }
        let (entry, file) = (&self.batches[group], self.blob.open()?);
        let _permit = runtime
            .budget
            .acquire(entry.memory.saturating_add(runtime.budget.for_record(entry.memory / entry.rows.max(1))));
        let load = |offset: u64| MessageHeader::read(&file, offset)?.ok_or_else(|| invalid("a message is missing"));
        let mut dictionaries = HashMap::new();
        for &offset in entry.dictionaries.iter() {
            let header = load(offset)?;
            let (message, body) = (header.message()?, header.load_body(&file)?);
            let dictionary = message.header_as_dictionary_batch().ok_or_else(wrong_piece)?;
            read_dictionary(&body, dictionary, &self.schema, &mut dictionaries, &message.version()).map_err(invalid)?;
        }
        let header = load(entry.offset)?;
        let (message, body) = (header.message()?, header.load_body(&file)?);
        let batch = message.header_as_record_batch().ok_or_else(wrong_piece)?;
        let batch = read_record_batch(
            &body,
            batch,
            self.schema.clone(),
            &dictionaries,
            Some(request.columns),
            &message.version(),
        )
        .map_err(invalid)?;
        let batch = Batch { columns: batch.columns().to_vec(), rows: entry.rows }.slice(rows.start, rows.len());
        for first in (0..batch.rows).step_by(2048) {
            let slice = keep_wanted(batch.slice(first, (batch.rows - first).min(2048)), first, request.rows)?;
            each(honour_batch(slice, request.columns, &self.fields)?)?;
        }
        Ok(Decoded::default())
    }
}
