//! The files in a zip archive, as blobs.
//!
//! Deflated bytes between a gzip header and the entry's checksum are a gzip file. So an entry is read as one, and is
//! never unpacked further than a reader asks.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use zip::{CompressionMethod, ZipArchive};

use super::blob::{Blob, BlobSource, Confirmation, OpenBlob, ReadAt};
use super::faults::{damaged, read_error};
use super::folder::{is_desktop_file, is_marker};
use super::listing::{Bytes, Listed};
use super::spool::spool;
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::wording::{listed, printable, quoted, shell_word};

const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];

/// Only the name tells, since a workbook is a zip archive too.
pub(in crate::input) fn is_archive(path: &Path) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case("zip"))
}

fn invalid(cause: zip::result::ZipError) -> Error {
    damaged(format!("not a valid zip archive: {cause}"))
}

/// The index and the name of each file that may be data.
type Files = Vec<(usize, String)>;

fn open(blob: &Blob) -> Result<(ZipArchive<OpenBlob>, Files)> {
    let (mut archive, mut files) = (ZipArchive::new(blob.open()?).map_err(invalid)?, Vec::new());
    for index in 0..archive.len() {
        let name = archive.by_index_raw(index).map_err(invalid)?.name().map_err(invalid)?.replace('\\', "/");
        let last = name.rsplit('/').next().unwrap_or_default();
        if !last.is_empty() && !is_marker(last) && !name.split('/').any(is_desktop_file) {
            files.push((index, name));
        }
    }
    if files
        .iter()
        .any(|(_, name)| name.rsplit('/').skip(1).any(|folder| folder.contains('=') || folder == "_delta_log"))
    {
        return Err(Error::input("it holds k=v folders or a Delta table; unpack it"));
    }
    // The library keeps one of the files that share a name, and another program may take the other.
    let end = OpenBlob::bytes(&blob.open()?, blob.len().saturating_sub(22), 22).map_err(read_error)?;
    let declared = end.starts_with(b"PK\x05\x06").then(|| u16::from_le_bytes([end[10], end[11]]));
    if declared.is_some_and(|count| count < u16::MAX && usize::from(count) != archive.len()) {
        return Err(Error::input("two of its files have one name; unpack the one that is meant"));
    }
    files.sort_by(|a, b| a.1.cmp(&b.1));
    Ok((archive, files))
}

pub(in crate::input) fn entry_names(blob: &Blob) -> Result<Vec<String>> {
    Ok(open(blob)?.1.into_iter().map(|(_, name)| name).collect())
}

/// The files of one table in an archive: the `entry` that is named, the only one, or Spark's parts.
pub(in crate::input) fn unpacked(file: Listed, entry: Option<&str>, runtime: &Runtime) -> Result<Vec<Listed>> {
    let blob = match file.bytes {
        Bytes::Blob(blob) => blob,
        Bytes::Stream(stream) => spool(stream, runtime)?,
    };
    let (mut archive, mut files) = open(&blob).map_err(|error| blob.explain(error))?;
    let names: Vec<String> = files.iter().map(|(_, name)| name.clone()).collect();
    files.retain(|(_, name)| entry.is_none_or(|entry| entry == name));
    let folder_of_part = |(_, name): &(usize, String)| {
        name.split_once("part-")
            .map(|(folder, _)| folder.to_string())
            .filter(|folder| folder.is_empty() || folder.ends_with('/'))
    };
    match (&files[..], entry) {
        ([], Some(entry)) => {
            return Err(Error::usage(format!("it has no entry {}; it has {}", quoted(entry), listed(&names, 8))));
        }
        ([], None) => return Err(Error::input("it holds no file")),
        ([first, _, ..], _)
            if files
                .iter()
                .any(|own| folder_of_part(own).is_none() || folder_of_part(own) != folder_of_part(first)) =>
        {
            let example = shell_word(&format!("entry={}", first.1));
            return Err(Error::usage(format!(
                "it holds {}; compare them all with --tables, or one with the option {example}",
                listed(&names, 4)
            )));
        }
        _ => {}
    }
    let entry = |(index, name): (usize, String)| {
        let own = archive.by_index_raw(index).map_err(invalid)?;
        let start = own.data_start().ok_or_else(|| damaged("a file in the archive has no start".into()))?;
        let range = start..start.saturating_add(own.compressed_size()).min(blob.len()).max(start);
        let ends = match own.compression() {
            _ if own.encrypted() => return Err(Error::input("it is encrypted; unpack it first")),
            CompressionMethod::DEFLATE => {
                [GZIP_HEADER.to_vec(), [own.crc32(), own.size() as u32].map(u32::to_le_bytes).concat()]
            }
            CompressionMethod::STORE => {
                let mut checked = flate2::CrcReader::new(blob.open()?.from(start).take(range.end - start));
                io::copy(&mut checked, &mut io::sink()).map_err(read_error)?;
                (checked.crc().sum() == own.crc32())
                    .then(Default::default)
                    .ok_or_else(|| damaged("a checksum in the archive is wrong".into()))?
            }
            _ => return Err(Error::input("it is compressed by another method than deflate; unpack it first")),
        };
        let bytes = Bytes::Blob(Blob::new(Entry { archive: blob.clone(), range, ends }));
        Ok(Listed {
            name: format!("{}/{}", file.name, printable(&name)),
            path: name.into(),
            bytes,
            partition: file.partition.clone(),
        })
    };
    files.into_iter().map(entry).collect()
}

/// A range of the archive, with some bytes before it and some after.
struct Entry {
    archive: Blob,
    range: Range<u64>,
    ends: [Vec<u8>; 2],
}

impl BlobSource for Entry {
    fn len(&self) -> u64 {
        self.range.end - self.range.start + (self.ends[0].len() + self.ends[1].len()) as u64
    }

    fn path(&self) -> Option<&Path> {
        self.archive.path()
    }

    fn stored(&self) -> Option<&Blob> {
        Some(&self.archive)
    }

    fn failure(&self) -> Option<Error> {
        self.archive.failure()
    }

    fn read_ahead(&self, range: Range<u64>) {
        self.archive.read_ahead(self.range.start + range.start..self.range.end.min(self.range.start + range.end));
    }

    fn confirm(&self) -> Confirmation<'_> {
        self.archive.confirm()
    }

    fn open(self: Arc<Self>) -> Result<Arc<dyn ReadAt>> {
        Ok(Arc::new((self.archive.open()?, self)))
    }
}

impl ReadAt for (OpenBlob, Arc<Entry>) {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let (file, Entry { range, ends: [head, tail], .. }) = (&self.0, &*self.1);
        match offset.checked_sub(head.len() as u64).map(|offset| range.start + offset) {
            None => (&head[offset as usize..]).read(buffer),
            Some(position) if position < range.end => file.from(position).take(range.end - position).read(buffer),
            Some(position) => (&tail[(position - range.end) as usize..]).read(buffer),
        }
    }
}
