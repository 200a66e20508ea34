//! Opens each of an input's files with the reader for its format.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::input::{Input, Origin};
use super::lineup::Member;
use super::opened::Table;
use super::prune::leave_unopened;
use crate::error::{Error, Result, catch_panic};
use crate::filter::Filter;
use crate::input::format::{
    BatchesPart, Feed, Format, Identified, JsonFields, Opening, ReadOptions, Shared, survey_json,
};
use crate::input::storage::{self, ListOptions, Listed, STANDARD_INPUT, damaged, file_bytes, shown_path};
use crate::runtime::Runtime;
use crate::value::loose_name;
use crate::wording::counted;

/// What is kept of each file, beside its path and its columns.
const BYTES_PER_FILE: usize = 900;

/// What a table is opened for, as far as its readers need to know.
#[derive(Default)]
pub(crate) struct Purpose {
    /// The key columns, which help to find the header of a CSV file.
    pub keys: Vec<String>,
    /// These four are copied into [`ReadOptions`], which describes them.
    pub discreet: bool,
    pub ignores_annotations: bool,
    pub has_quoted_nulls: bool,
    pub awaits_names: bool,
    /// A pipe must be spooled, since it will be surveyed before it is read.
    pub is_read_twice: bool,
    /// The fields that other shares of the same JSON table have.
    pub json_fields: JsonFields,
    /// The filter, as far as it is known before any column's type is. The folders that it rules out are not opened.
    pub likely_filter: Option<Filter>,
}

impl Table {
    /// Reads no more than it takes to know the columns. Those of CSV are untyped until [`Table::infer_types`].
    pub fn open(input: Input, purpose: Purpose, runtime: &Runtime) -> Result<Self> {
        let Purpose {
            keys,
            discreet,
            ignores_annotations,
            has_quoted_nulls,
            awaits_names,
            is_read_twice,
            json_fields,
            likely_filter,
        } = purpose;
        let (mut notes, mut unopened) = (Vec::new(), Vec::new());
        let given = ReadOptions::parse(&input.options, input.in_job, &mut notes)?;
        let options = ReadOptions { discreet, ignores_annotations, has_quoted_nulls, awaits_names, ..given };
        Format::asked_for(&options)?;
        let is_read_twice = is_read_twice || options.infer_schema;
        let mut opener = Opener { keys: &keys, notes, is_read_twice, ..Opener::new(&options, runtime) };
        let (name, memory) = match input.origin {
            Origin::Batches(reader) => {
                let name = "the Arrow stream".to_string();
                let part = Arc::new(BatchesPart::new(reader, &options, &mut opener.notes)?);
                opener.members.push(Member::new(name.clone(), part, None, Vec::new()));
                (name, None)
            }
            Origin::Path(path) => {
                let wanted =
                    ListOptions { file_filter: options.file_filter.as_deref(), recursive: options.recursive, discreet };
                let mut files = storage::list(&path, wanted, &mut opener.notes, &runtime.progress)?;
                let bytes = files.iter().map(|file| BYTES_PER_FILE + 2 * file.path.as_os_str().len()).sum();
                let memory = runtime.charge(bytes, || format!("a list of {}", counted(files.len() as u64, "file")))?;
                unopened.extend(likely_filter.iter().flat_map(|filter| leave_unopened(&mut files, filter)));
                opener.add_all(files)?;
                (if path == Path::new("-") { STANDARD_INPUT.into() } else { shown_path(&path, discreet) }, Some(memory))
            }
        };
        let Opener { members, mut notes, format, empty_files, .. } = opener;
        let feed = Feed::new(members.iter().map(Member::for_feed).collect(), runtime);
        let json_fields = survey_json(&feed, json_fields, runtime)?;
        drop(feed);
        if empty_files > 0 {
            notes.push(format!("{} skipped", counted(empty_files, "empty file")));
        }
        let (table, format) = (Self::assemble(members, options, notes)?, format.map(|(format, _)| format));
        if table.columns.is_empty() && unopened.is_empty() && !(awaits_names && table.separator().is_some()) {
            let advice = match format.is_none() && !table.options.header {
                true => "; the option columns or --by-position makes it a table without rows",
                false => "",
            };
            return Err(Error::input(format!("it is empty, so it has no columns{advice}")).within(&name));
        }
        Ok(Self { format, json_fields, unopened, inferred_types: input.inferred_types, _memory: memory, ..table })
    }

    /// Opens exactly these Parquet files, in this order, each with the name and the value of its partition.
    pub fn of_files(files: Vec<(PathBuf, Option<(String, String)>)>, runtime: &Runtime) -> Result<Self> {
        let options = ReadOptions { format: Some("parquet".into()), ..ReadOptions::default() };
        let mut opener = Opener::new(&options, runtime);
        let mut listed = Vec::new();
        for (path, partition) in files {
            let metadata = path.metadata().map_err(|cause| Error::input(cause).within(path.display()))?;
            let partition = partition.into_iter().map(|(name, value)| (name, Some(value))).collect();
            let bytes = file_bytes(&path, &metadata, &runtime.progress)?;
            listed.push(Listed { name: path.display().to_string(), path, bytes, partition });
        }
        opener.add_all(listed)?;
        Self::assemble(opener.members, options, Vec::new())
    }
}

struct Opener<'a> {
    options: &'a ReadOptions,
    keys: &'a [String],
    runtime: &'a Runtime,
    members: Vec<Member>,
    notes: Vec<String>,
    /// The format of the first file, and its name.
    format: Option<(&'static Format, String)>,
    empty_files: u64,
    is_read_twice: bool,
    shared: Shared,
}

impl<'a> Opener<'a> {
    fn new(options: &'a ReadOptions, runtime: &'a Runtime) -> Self {
        let (members, notes, shared) = Default::default();
        Self { options, keys: &[], runtime, members, notes, format: None, empty_files: 0, is_read_twice: false, shared }
    }

    /// Opens the files on all threads. Their order, their notes and the first error are as if one thread had.
    fn add_all(&mut self, files: Vec<Listed>) -> Result<()> {
        let (is_alone, rest) = (files.len() < 2, Mutex::new(files.into_iter().enumerate()));
        let open_share = || {
            let mut share = Vec::new();
            for (place, file) in std::iter::from_fn(|| rest.lock().next()) {
                let opened = self.open(file);
                if opened.is_err() {
                    rest.lock().by_ref().for_each(drop);
                }
                share.push((place, opened));
            }
            Ok(share)
        };
        let shares = if is_alone { vec![open_share()?] } else { self.runtime.on_each_thread(open_share)? };
        let mut all: Vec<_> = shares.into_iter().flatten().collect();
        all.sort_unstable_by_key(|&(place, _)| place);
        all.into_iter().try_for_each(|(_, opened)| self.add(opened?))
    }

    fn open(&self, Listed { name, path, bytes, partition }: Listed) -> Result<OpenedFile> {
        let (options, runtime, shared, mut notes) = (self.options, self.runtime, &self.shared, Vec::new());
        runtime.progress.check()?;
        let is_in_file = |key: &&String| !partition.iter().any(|(folder, _)| loose_name(folder) == loose_name(key));
        let keys: Vec<String> = self.keys.iter().filter(is_in_file).cloned().collect();
        let opened = catch_panic(damaged, || {
            let file = Identified::new(&path, bytes, options, self.is_read_twice, runtime)?;
            let (format, blob) = (file.format, file.blob());
            let part = file.open(&mut Opening { options, keys: &keys, notes: &mut notes, shared, runtime })?;
            Ok(part.map(|part| (format, part, blob)))
        });
        let opened = opened.map_err(|error| error.within(&name))?;
        let member = opened.map(|(format, part, blob)| (format, Member::new(name, part, blob, partition)));
        Ok(OpenedFile { member, notes })
    }

    fn add(&mut self, OpenedFile { member, notes }: OpenedFile) -> Result<()> {
        self.notes.extend(notes);
        let Some((format, member)) = member else {
            self.empty_files += 1;
            return Ok(());
        };
        let (first_format, first_name) = self.format.get_or_insert_with(|| (format, member.name.clone()));
        if first_format.name != format.name {
            let (name, format, first_format) = (&member.name, format.name, first_format.name);
            return Err(Error::input(format!(
                "{name} is {format} but {first_name} is {first_format}; choose the files with a glob or the option pathGlobFilter"
            )));
        }
        self.members.push(member);
        Ok(())
    }
}

struct OpenedFile {
    /// `None` if the file is empty.
    member: Option<(&'static Format, Member)>,
    notes: Vec<String>,
}
