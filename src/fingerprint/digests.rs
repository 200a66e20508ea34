//! Reads a table once, and digests its rows.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};

use super::columns::Encoded;
use super::file::{CHECK_BYTES, Entry, Trailer};
use super::secret::Secret;
use super::table::OpenTable;
use crate::cell::{Batch, ByteList, Rows, Vector, push_bytes, push_int};
use crate::error::{Error, Result};
use crate::exception::Remarks;
use crate::input::{Scan, all_dropped};
use crate::plan::{SOURCE, TARGET};
use crate::row::{DIGESTED_AT_ONCE, Digest, Digester};
use crate::runtime::Runtime;
use crate::value::loose_name;
use crate::wording::{counted, quoted};

const MOST_NOTES: usize = 10;

/// Takes the rows that one thread reads.
pub(super) trait EntrySink {
    type Output: Send;

    /// `as_read` has the key's cells, if they are wanted and the row is a table's.
    fn take(&mut self, entry: Entry, as_read: &[u8]) -> Result<()>;

    fn finish(self) -> Result<Self::Output>;
}

/// What is worked out for each row, beside its digest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Wanted {
    Nothing,
    Entries,
    KeysAsRead,
}

pub(super) struct Digested<T> {
    pub trailer: Trailer,
    pub remarks: Remarks,
    pub shares: Vec<T>,
}

impl OpenTable {
    pub fn digest<S: EntrySink>(
        &self,
        wanted: Wanted,
        secret: &Secret,
        runtime: &Runtime,
        sink: impl Fn() -> S + Sync,
    ) -> Result<Digested<S::Output>> {
        let read = &self.plan.sides[TARGET].read[..self.plan.paired()];
        let names = self.names();
        let mut by_name: Vec<usize> = (0..names.len()).collect();
        by_name.sort_by_key(|&position| &names[position]);
        let mut checked: Vec<usize> = (self.plan.keys.len()..names.len()).filter(|_| self.header.has_cells).collect();
        checked.sort_by_key(|&position| self.plan.sides[SOURCE].read[position]);

        let unparsed: Vec<_> = names.iter().map(|_| AtomicU64::default()).collect();

        self.table.prepare(read, runtime)?;
        let scan = Scan::new(&self.table, read, None, runtime).watching(self.plan.watches(TARGET));
        let shares = runtime.on_each_thread(|| {
            let [rows, keys, cells] = ["rows", "keys", "cells"].map(|purpose| Digester::keyed(secret.key(purpose)));
            let (names, by_name, checked) = (&names[..], &by_name[..], &checked[..]);
            let keys = secret.is_given().then_some(keys);
            let mut hasher = RowHasher {
                table: self,
                names,
                by_name,
                checked,
                rows,
                keys,
                cells,
                sum: 0,
                unparsed: &unparsed,
                buffers: Default::default(),
            };
            let mut sink = sink();
            scan.read(|batch, _| hasher.hash(&batch, wanted, &mut sink, runtime))?;
            Ok((hasher.sum, sink.finish()?))
        })?;
        let (scanned, (sums, shares)): (_, (Vec<u128>, _)) = (scan.finish(), shares.into_iter().unzip());
        self.table.check_unchanged()?;
        if scanned.rows == 0 && scanned.malformed > 0 {
            return Err(all_dropped());
        }

        if scanned.rows == 0 && self.header.is_filtered && self.is_alone {
            return Err(Error::usage("the filter leaves no row; check its values"));
        }
        let mut total = Vec::new();
        push_int(scanned.rows as i64, &mut total);
        push_bytes(&sums.into_iter().fold(0, u128::wrapping_add).to_le_bytes(), &mut total);
        by_name.iter().for_each(|&position| push_bytes(names[position].as_bytes(), &mut total));
        let fingerprint = blake3::keyed_hash(&secret.key("table"), &total).to_hex()[..32].into();
        let mut remarks = self.table.remarks.clone();
        remarks.add(scanned.remarks);
        let exceptions = remarks.exceptions().collect();
        remarks.add(self.remarks.clone());
        let unparsed = self.plan.pairs().zip(unparsed.into_iter().map(AtomicU64::into_inner));
        remarks.advice.extend(unparsed.filter(|&(_, count)| count > 0).take(MOST_NOTES).map(|(pair, count)| {
            let (cells, name, noun) = (counted(count, "cell"), quoted(&pair.name), pair.equality.domain.noun());
            format!("{cells} of {name} could not be read as {noun}, and so count as text; check the reading options")
        }));
        Ok(Digested {
            trailer: Trailer { fingerprint, rows: scanned.rows, malformed_rows: scanned.malformed, exceptions },
            remarks,
            shares,
        })
    }

    /// The pairs' names without their letter case, unless that alone tells two apart.
    fn names(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        let clashes: HashSet<_> =
            self.plan.pairs().map(|pair| loose_name(&pair.name)).filter(|name| !seen.insert(name.clone())).collect();
        let name =
            |own: &String| Some(loose_name(own)).filter(|name| !clashes.contains(name)).map_or(own.clone(), Into::into);
        self.plan.pairs().map(|pair| name(&pair.name)).collect()
    }
}

struct RowHasher<'a> {
    table: &'a OpenTable,
    /// These are by position in the plan, or are such positions.
    names: &'a [String],
    by_name: &'a [usize],
    checked: &'a [usize],
    rows: Digester,
    keys: Option<Digester>,
    cells: Digester,
    sum: u128,
    unparsed: &'a [AtomicU64],
    buffers: [Rows; 3],
}

impl RowHasher<'_> {
    fn hash(&mut self, batch: &Batch, wanted: Wanted, sink: &mut impl EntrySink, runtime: &Runtime) -> Result<()> {
        let (plan, vectors) = (&self.table.plan, batch.vectors()?);
        let encoded = plan.pairs().zip(&vectors).map(|(pair, vector)| Encoded::new(pair, vector, runtime));
        let encoded: Vec<Encoded> = encoded.collect::<Result<_>>()?;
        for (total, column) in self.unparsed.iter().zip(&encoded).filter(|(_, column)| column.unparsed > 0) {
            total.fetch_add(column.unparsed, Ordering::Relaxed);
        }
        let of = |position: usize| encoded[position].vectors(&vectors[position]);
        let row: Vec<&Vector> = self.by_name.iter().flat_map(|&position| of(position)).collect();
        let key: Vec<&Vector> = (0..plan.keys.len()).flat_map(of).collect();

        let [hashed, keys, as_read] = &mut self.buffers;
        let mut digest = |digester: &mut Digester, columns: &[&Vector]| {
            let mut digests = Vec::<Digest>::with_capacity(batch.rows);
            for first in (0..batch.rows).step_by(DIGESTED_AT_ONCE) {
                hashed.encode_range(&[], columns, first..batch.rows.min(first + DIGESTED_AT_ONCE));
                hashed.pad();
                digester.digest(hashed.len(), |row| hashed.row(row), &mut digests);
            }
            digests
        };
        let digests = digest(&mut self.rows, &row);
        self.sum = digests.iter().fold(self.sum, |sum, &digest| sum.wrapping_add(u128::from_le_bytes(digest)));
        if wanted > Wanted::Nothing {
            let width = CHECK_BYTES * self.checked.len();
            let mut checks = vec![0; width * batch.rows];
            for (place, &position) in self.checked.iter().enumerate() {
                let name = repeated(&self.names[position], batch.rows);
                let columns = [&[&name], &key[..], &of(position).collect::<Vec<_>>()].concat();
                for (row, own) in checks.chunks_mut(width).zip(digest(&mut self.cells, &columns)) {
                    row[CHECK_BYTES * place..][..CHECK_BYTES].copy_from_slice(&own[..CHECK_BYTES]);
                }
            }
            let hidden = self.keys.as_mut().filter(|_| plan.is_keyed()).map(|digester| digest(digester, &key));
            keys.encode(&key, batch.rows);
            let shown = if wanted == Wanted::KeysAsRead { &vectors[..plan.keys.len()] } else { &[] };
            as_read.encode(&shown.iter().collect::<Vec<_>>(), batch.rows);
            for (row, digest) in digests.iter().enumerate() {
                let key = hidden.as_ref().map_or(keys.row(row), |digests| &digests[row]);
                sink.take(Entry { key, digest, checks: &checks[width * row..][..width] }, as_read.row(row))?;
            }
        }
        self.buffers.iter_mut().for_each(Rows::shrink);
        Ok(())
    }
}

fn repeated(text: &str, rows: usize) -> Vector {
    let mut cells = ByteList::default();
    for _ in 0..rows {
        push_bytes(text.as_bytes(), &mut cells.bytes);
        cells.close();
    }
    Vector::from_cells(cells)
}
