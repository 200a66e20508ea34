//! An Avro file, some blocks at a time. A piece's `group` is the offset of its first block.

use std::io::{BufReader, Read};
use std::sync::Arc;

use arrow_avro::reader::{Decoder, DecoderMode, ReaderBuilder, read_header_info};
use arrow_avro::schema::{AvroSchema, Fingerprint, FingerprintAlgorithm, SchemaStore};
use serde_json::Value;

use super::blocks::{Block, Framing, invalid};
use crate::cell::Batch;
use crate::error::{Error, Result};
use crate::input::format::part::{
    Claim, Cutter, Decoded, EachBatch, Part, Piece, Request, Size, batch_rows, keep_wanted, wrong_piece,
};
use crate::input::format::reader::Opening;
use crate::input::storage::{Blob, OpenBlob};
use crate::runtime::{Budget, Permit, Runtime};
use crate::value::Column;
use crate::wording::{counted, mebibytes};

const MOST_HEADER_BYTES: u64 = 4 << 20;

/// The decoder starts every field with room for 1,024 values, and does so again while its last batch is still in use.
const BYTES_PER_FIELD: usize = 24 << 10;

struct AvroPart {
    blob: Blob,
    framing: Framing,
    first_block: u64,
    columns: Arc<Vec<Column>>,
    size: Size,
    /// The bytes of the first block, once unpacked.
    usual_block: usize,
    /// What to acquire for a decoder. That of a narrow table fits a thread's own buffers.
    permit: usize,
}

pub(super) fn open(blob: Blob, opening: &mut Opening) -> Result<Arc<dyn Part>> {
    let file = blob.open()?;
    let header = read_header_info(BufReader::new(file.clone().take(MOST_HEADER_BYTES))).map_err(invalid)?;
    let framing = Framing { codec: header.compression().map_err(invalid)?, marker: header.sync() };
    let (schema, runtime) = (header.writer_schema().map_err(invalid)?, opening.runtime);
    let fields = schema.json_string.matches("\"name\"").count();
    let permit = Some(fields * BYTES_PER_FIELD).filter(|&bytes| bytes > runtime.budget.per_thread / 4).unwrap_or(0);
    runtime.make_room(permit, || format!("decoding {} of Avro", counted(fields as u64, "field")))?;
    let schema = {
        let _permit = runtime.budget.acquire(permit);
        decoder(schema, 1)?.schema()
    };
    let columns = opening.shared.columns(schema.fields().iter().map(|field| Column::from_arrow(field)).collect());
    let (first_block, size) = (header.header_len(), Size::default());
    let mut part = AvroPart { blob, framing, first_block, columns, size, usual_block: 0, permit };
    if first_block < file.length {
        let block = framing.block_at(&file, first_block)?;
        part.usual_block = part.unpack(&file, &block, &runtime.budget, &mut None)?.len();
        let blocks = (file.length - first_block).div_ceil(block.end - first_block);
        part.size = Size {
            rows: blocks.saturating_mul(block.rows as u64),
            bytes: blocks.saturating_mul(part.usual_block as u64),
        };
    }
    Ok(Arc::new(part))
}

/// Arrow's decimals have 76 digits, and BigQuery declares 77. The 256 bits of a value hold those all the same.
/// A decimal that is not valid is plain bytes, as the format's specification asks.
fn fit_decimals(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(fit_decimals),
        Value::Object(fields) => {
            let [precision, scale] =
                ["precision", "scale"].map(|name| fields.get(name).and_then(Value::as_u64).unwrap_or(0));
            match fields.get("logicalType").is_some_and(|own| own == "decimal") {
                true if precision == 77 && scale < 77 => fields["precision"] = 76.into(),
                true if precision > 76 || precision > 0 && scale > precision => {
                    fields["logicalType"] = "unknown".into()
                }
                _ => {}
            }
            fields.values_mut().for_each(fit_decimals);
        }
        _ => {}
    }
}

fn decoder(schema: AvroSchema, batch_rows: usize) -> Result<Decoder> {
    // This also undoes the escapes of names outside ASCII, which the library's parser cannot take.
    let mut schema: Value = serde_json::from_str(&schema.json_string).map_err(invalid)?;
    fit_decimals(&mut schema);
    let schema = AvroSchema::new(schema.to_string());
    let mut schemas = SchemaStore::new_with_type(FingerprintAlgorithm::Id);
    schemas.set(Fingerprint::Id(0), schema).map_err(invalid)?;
    let builder = ReaderBuilder::new().with_writer_schema_store(schemas).with_decoder_mode(DecoderMode::UnframedDatum);
    let decoder = builder.with_batch_size(batch_rows).build_decoder();
    decoder.map_err(|cause| Error::input(format!("its Avro schema is not that of a table's rows: {cause}")))
}

impl AvroPart {
    /// A block's encoded rows. For one that is unusually large, the thread's `permit` makes way for the largest.
    fn unpack<'a>(
        &self,
        file: &OpenBlob,
        block: &Block,
        budget: &'a Budget,
        permit: &mut Option<Permit<'a>>,
    ) -> Result<Vec<u8>> {
        if let Some(bytes) = self.framing.unpack(file, block, budget.per_thread / 8)? {
            return Ok(bytes);
        }
        budget.check_unforeseen()?;
        *permit = None;
        *permit = Some(budget.acquire(usize::MAX));
        let most = 2 * budget.largest_record();
        self.framing.unpack(file, block, most)?.ok_or_else(|| {
            Error::resource(format!(
                "an Avro block is over the {} that --memory allows; raise it, or write smaller blocks",
                mebibytes(most)
            ))
        })
    }
}

impl Part for AvroPart {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn size(&self) -> Option<Size> {
        Some(self.size)
    }

    fn prepare(&self, _: &[usize], runtime: &Runtime) -> Result<usize> {
        Ok(if self.usual_block > runtime.budget.per_thread / 8 { runtime.budget.largest_permit() } else { self.permit })
    }

    fn cutter<'a>(&'a self, _: &'a Runtime) -> Result<Box<dyn Cutter<'a> + 'a>> {
        Ok(Box::new(BlockCutter { file: self.blob.open()?, framing: self.framing, offset: self.first_block }))
    }

    fn decode(&self, piece: Piece, request: Request, runtime: &Runtime, each: EachBatch) -> Result<Decoded> {
        let Piece::Rows { group, rows } = piece else { return Err(wrong_piece()) };
        let (file, budget, width) = (self.blob.open()?, &runtime.budget, self.columns.len());
        let mut permit = Some(budget.acquire(self.permit));
        // The schema is read again, since one for each of many files would take much memory.
        let schema = read_header_info(BufReader::new(file.clone())).and_then(|header| header.writer_schema());
        let mut decoder = decoder(schema.map_err(invalid)?, batch_rows(16 * width, width, budget))?;
        let mut flush = |decoder: &mut Decoder, end: usize| {
            let Some(batch) = decoder.flush().map_err(invalid)? else { return Ok(()) };
            let start = end - batch.num_rows();
            let wanted = rows.start.clamp(start, end)..rows.end.clamp(start, end);
            let columns = request.columns.iter().map(|&column| batch.column(column).clone()).collect();
            let batch = Batch { columns, rows: end - start }.slice(wanted.start - start, wanted.len());
            if wanted.is_empty() { Ok(()) } else { each(keep_wanted(batch, wanted.start - rows.start, request.rows)?) }
        };
        let (mut offset, mut row, mut held) = (group as u64, 0, 0);
        while row < rows.end {
            let block = self.framing.block_at(&file, offset)?;
            offset = block.end;
            if row + block.rows <= rows.start {
                row += block.rows;
                continue;
            }
            let bytes = self.unpack(&file, &block, budget, &mut permit)?;
            let mut rest = &bytes[..];
            for left in (0..block.rows).rev() {
                let length = decoder.decode(rest).map_err(invalid)?;
                (rest, row, held) = (&rest[length..], row + 1, held + length);
                if decoder.batch_is_full() || held > budget.per_batch(width) || left == 0 && row >= rows.end {
                    flush(&mut decoder, row)?;
                    held = 0;
                }
            }
            if !rest.is_empty() {
                return Err(invalid("a block has more rows than it declares"));
            }
        }
        Ok(Decoded::default())
    }
}

struct BlockCutter {
    file: OpenBlob,
    framing: Framing,
    offset: u64,
}

impl<'a> Cutter<'a> for BlockCutter {
    fn next(&mut self, bytes: usize) -> Result<Option<Claim<'a>>> {
        let (start, mut rows) = (self.offset, 0);
        while self.offset < self.file.length && (rows == 0 || self.offset - start < bytes as u64) {
            let block = self.framing.block_at(&self.file, self.offset)?;
            // No piece would decode it.
            if block.rows == 0 && self.framing.unpack(&self.file, &block, 1024)?.is_none_or(|bytes| !bytes.is_empty()) {
                return Err(invalid("a block has more rows than it declares"));
            }
            (self.offset, rows) = (block.end, rows + block.rows);
        }
        let group = usize::try_from(start).map_err(Error::input)?;
        Ok((rows > 0).then_some(Claim::Piece(Piece::Rows { group, rows: 0..rows }, None)))
    }
}
