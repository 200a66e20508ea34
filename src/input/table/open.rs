//! Opens each of an input's files with the reader for its format.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::database::{self, Query, Vendor};
use super::input::{Input, Origin};
use super::lineup::{BYTES_PER_FILE, TablePart};
use super::opened::{MANY_SCHEMAS, Table};
use super::prune::leave_unopened;
use super::set::has_table_suffix;
use crate::error::{Error, Result, catch_panic};
use crate::exception::{Exception, ExceptionKind, Remarks};
use crate::filter::Filter;
use crate::input::format::{
    BatchesPart, DATABASE, DELTA, Feed, Format, Identified, JsonFields, Opening, ReadOptions, Shared, survey_json,
};
use crate::input::storage::{
    ListOptions, Listed, Location, PartitionValues, STANDARD_INPUT, damaged, file_bytes, is_archive, is_object_store,
    split_url, unpacked,
};
use crate::runtime::{Reservation, Runtime};
use crate::value::loose_name;
use crate::wording::{counted, quoted};

/// What a table is opened for, as far as its readers need to know.
#[derive(Default)]
pub(crate) struct OpenOptions {
    /// The key columns, which help to find the header of a CSV file.
    pub keys: Vec<String>,
    /// These three are copied into [`ReadOptions`], which describes them.
    pub is_only_named: bool,
    pub redact: bool,

    pub awaits_names: bool,
    /// A pipe must be spooled, since it will be surveyed before it is read.
    pub is_read_twice: bool,
    /// The fields that other shares of the same JSON table have.
    pub json_fields: JsonFields,
    /// The filter, as far as it is known before any column's type is. The folders that it rules out are not opened.
    pub likely_filter: Option<Filter>,
    /// The columns that the filter reads, for which a Delta table's statistics are kept.
    pub filtered: Vec<String>,
}

impl Table {
    /// Reads no more than it takes to know the columns. Those of CSV are untyped until [`Table::infer_types`].
    pub fn open(input: Input, open_options: OpenOptions, runtime: &Runtime) -> Result<Self> {
        let OpenOptions {
            keys,
            redact,
            is_only_named,
            awaits_names,
            is_read_twice,
            json_fields,
            likely_filter,
            filtered,
        } = open_options;
        let mut name = input.shown(redact);
        let is_remote = input.as_path().and_then(split_url).is_some_and(|(scheme, _)| is_object_store(&scheme));
        let given = ReadOptions::parse(&input.options, input.in_job)?;
        let options = ReadOptions { redact, awaits_names, is_only_named, ..given };
        Format::asked_for(&options)?;
        let is_read_twice = is_read_twice || options.infer_schema;
        let mut opener = Opener { keys: &keys, is_read_twice, ..Opener::new(&options, runtime) };
        let mut stored = None;
        match (input.vendor(), input.origin) {
            (_, Origin::Path(path)) if let Some(store) = input.store => {
                stored = Some((store.table)(&path, &options, runtime)?)
            }
            (_, Origin::Batches(reader)) => {
                name = "the Arrow stream".into();
                let part = Arc::new(BatchesPart::new(reader, &options)?);
                opener.parts.push(TablePart::new(name.clone(), part, None, Vec::new()));
            }
            (Some(vendor), Origin::Path(uri)) => {
                opener.add_query(&uri, vendor, &name).map_err(|error| error.within(&name))?
            }
            (None, Origin::Path(path)) => {
                let location = Location::new(&path, &options.access, redact, runtime)?;
                match location.is_delta_table()? {
                    true => opener.add_delta(&path, &filtered, &name).map_err(|error| error.within(&name))?,
                    false => opener.add_files(&location, likely_filter.as_ref())?,
                }
                name = if path == Path::new("-") { STANDARD_INPUT.into() } else { name };
            }
        }
        let Opener { parts, mut remarks, has_archives, query, format, empty_files, unopened, memory, .. } = opener;
        remarks.add(input.remarks);
        // Files with nothing in them have no format, and would be text.
        let otherwise = if stored.is_some() {
            "store"
        } else if empty_files > 0 {
            "csv"
        } else {
            "arrow"
        };
        let read_as = format.as_ref().map_or(otherwise, |(format, _)| format.name);
        let mut idle_options = Vec::new();
        let has_folders = parts.iter().any(|part| !part.partition.is_empty());
        let applies = |name: &str| {
            ReadOptions::applies(name, read_as)
                || is_remote && ReadOptions::applies(name, "object store")
                || has_archives && ReadOptions::applies(name, "zip")
                || has_folders && ReadOptions::known_name(name) == Some("nullValue")
        };
        for option in input.options.iter().filter(|(name, _)| !applies(name)) {
            match input.shared.contains(option) {
                // Spark's jobs, too, often give every table the same options.
                _ if (input.is_one_of_many || input.in_job) && !ReadOptions::chooses_table(&option.0) => {}
                true => idle_options.push(option.0.clone()),
                false => return Err(idle_option(&option.0, &format!("the format {read_as}")).within(&name)),
            }
        }
        if let Some(table) = stored {
            return Ok(Self {
                conventions: Arc::new(options.conventions.clone()),
                options,
                remarks,
                idle_options,
                ..table
            });
        }
        if read_as == "csv" && (options.trim_leading || options.trim_trailing) {
            remarks.except(Exception::uncounted(ExceptionKind::Forgiven, "white space", "as the options ask"));
        }
        if options.ignores_annotations && ["parquet", "arrow"].contains(&read_as) {
            remarks.except(Exception::uncounted(
                ExceptionKind::LeftOut,
                "annotations",
                "as the option ignoreAnnotations asks",
            ));
        }
        if options.columns.is_some() && options.affirms_header {
            remarks.except(Exception::skipped_lines(
                parts.len() as u64,
                "a header, whose names the option columns replaces",
            ));
        }
        let feed = Feed::new(parts.iter().map(TablePart::for_feed).collect(), runtime);
        let json_fields = survey_json(&feed, json_fields, runtime)?;
        drop(feed);
        if empty_files > 0 {
            remarks.advise(format!("{} skipped", counted(empty_files, "empty file")));
        }
        let (mut table, format) = (Self::assemble(parts, options, remarks, runtime)?, format.map(|(format, _)| format));
        // An empty array is a table without rows, whose columns the other side tells.
        let is_empty_array = read_as == "json" && table.size().is_some_and(|size| size.bytes > 0);
        if table.columns.is_empty()
            && unopened.is_empty()
            && !is_empty_array
            && !(awaits_names && table.separator().is_some())
        {
            let advice = match format.is_none() && !table.options.header {
                true => "; the option columns or --by-position makes it a table without rows",
                false => "",
            };
            return Err(Error::input(format!("it is empty, so it has no columns{advice}")).within(&name));
        }
        table.check_partitions(runtime)?;
        table.memory.extend(memory);
        if input.has_no_rows {
            table.keep_no_rows();
        }
        Ok(Self { format, json_fields, query, unopened, idle_options, inferred_types: input.inferred_types, ..table })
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
        Self::assemble(opener.parts, options, Remarks::default(), runtime)
    }
}

pub(crate) fn idle_option(name: &str, what: &str) -> Error {
    Error::usage(format!("the option {} does not apply to {what}; leave it out", quoted(name)))
}

struct Opener<'a> {
    options: &'a ReadOptions,
    keys: &'a [String],
    runtime: &'a Runtime,
    parts: Vec<TablePart>,
    remarks: Remarks,
    /// The format of the first file, and its name.
    format: Option<(&'static Format, String)>,
    empty_files: u64,
    has_archives: bool,
    query: Option<Query>,
    is_read_twice: bool,
    shared: Shared,
    unopened: Vec<PartitionValues>,
    /// The charges for the list of files and for their schemas.
    memory: Vec<Reservation>,
}

impl<'a> Opener<'a> {
    fn new(options: &'a ReadOptions, runtime: &'a Runtime) -> Self {
        let (parts, remarks, format, empty_files, is_read_twice, shared, unopened, memory) = Default::default();
        Self {
            options,
            has_archives: false,
            query: None,
            keys: &[],
            runtime,
            parts,
            remarks,
            format,
            empty_files,
            is_read_twice,
            shared,
            unopened,
            memory,
        }
    }

    fn add_query(&mut self, uri: &Path, vendor: Vendor, name: &str) -> Result<()> {
        let query = database::query(database::connect(uri, vendor, self.options, self.runtime)?, self.options)?;
        let part = query.database.part(&query.text, self.runtime)?;
        self.query = Some(query);
        self.parts.push(TablePart::new(name.into(), part, None, Vec::new()));
        self.format = Some((&DATABASE, name.into()));
        Ok(())
    }

    #[cfg(feature = "delta")]
    fn add_delta(&mut self, path: &Path, filtered: &[String], name: &str) -> Result<()> {
        let (parts, memory) = super::delta::parts(path, self.options, filtered, &mut self.remarks, self.runtime)?;
        (self.parts, self.memory, self.format) = (parts, vec![memory], Some((&DELTA, name.into())));
        Ok(())
    }

    #[cfg(not(feature = "delta"))]
    fn add_delta(&mut self, _: &Path, _: &[String], _: &str) -> Result<()> {
        Err(Error::missing_feature("delta"))
    }

    fn add_files(&mut self, location: &Location, likely_filter: Option<&Filter>) -> Result<()> {
        let ReadOptions { ref file_filter, recursive, redact, .. } = *self.options;
        let wanted = ListOptions { file_filter: file_filter.as_deref(), recursive, redact, has_table_suffix };
        let mut files = Vec::new();
        for mut file in location.files(wanted, &mut self.remarks, &self.runtime.progress)? {
            file.partition
                .iter_mut()
                .for_each(|(_, value)| _ = value.take_if(|value| self.options.null_values.contains(value)));
            if is_archive(&file.path) {
                let (name, entry) = (file.name.clone(), self.options.entry.as_deref());
                files.extend(
                    catch_panic(damaged, || unpacked(file, entry, self.runtime)).map_err(|error| error.within(name))?,
                );
                self.has_archives = true;
            } else {
                files.push(file);
            }
        }
        let bytes = files.iter().map(|file| BYTES_PER_FILE + 2 * file.name.len()).sum();
        self.memory.push(self.runtime.charge(bytes, || format!("a list of {}", counted(files.len() as u64, "file")))?);
        self.unopened.extend(likely_filter.iter().flat_map(|filter| leave_unopened(&mut files, filter)));
        files.iter().filter_map(|file| file.bytes.blob()).for_each(|blob| blob.read_ends_ahead());
        self.add_all(files)
    }

    /// Opens the files on all threads. Their order, their notes and the first error are as if one thread had.
    fn add_all(&mut self, files: Vec<Listed>) -> Result<()> {
        let (count, rest) = (files.len(), Mutex::new(files.into_iter().enumerate()));
        let open_share = || {
            let mut share = Vec::new();
            for (place, file) in std::iter::from_fn(|| rest.lock().next()) {
                let opened = self.open(file).and_then(|opened| {
                    // An error names enough memory for the files that are still to come.
                    let held = self.shared.held();
                    let all = held.div_ceil(place + 1).saturating_mul(count);
                    (held > self.runtime.budget.largest_permit() / 4)
                        .then(|| self.runtime.charge(all, || MANY_SCHEMAS.into()))
                        .transpose()?;
                    Ok(opened)
                });
                if opened.is_err() {
                    rest.lock().by_ref().for_each(drop);
                }
                share.push((place, opened));
            }
            Ok(share)
        };
        let shares = if count < 2 { vec![open_share()?] } else { self.runtime.on_each_thread(open_share)? };
        let mut all: Vec<_> = shares.into_iter().flatten().collect();
        self.memory.push(self.runtime.scratch.charge(self.shared.held()));
        all.sort_unstable_by_key(|&(place, _)| place);
        all.into_iter().try_for_each(|(_, opened)| self.add(opened?))
    }

    fn open(&self, Listed { name, path, bytes, partition }: Listed) -> Result<OpenedFile> {
        let (options, runtime, shared, mut remarks) = (self.options, self.runtime, &self.shared, Remarks::default());
        runtime.progress.check()?;
        let is_in_file = |key: &&String| !partition.iter().any(|(folder, _)| loose_name(folder) == loose_name(key));
        let keys: Vec<String> = self.keys.iter().filter(is_in_file).cloned().collect();
        let listed = bytes.blob().cloned();
        let opened = catch_panic(damaged, || {
            let file = Identified::new(&path, bytes, options, self.is_read_twice, runtime)?;
            let (format, blob) = (file.format, file.blob());
            let reader = file.open(&mut Opening { options, keys: &keys, remarks: &mut remarks, shared, runtime })?;
            Ok(reader.map(|reader| (format, reader, blob)))
        });
        let opened =
            opened.map_err(|error| listed.iter().fold(error, |error, blob| blob.explain(error)).within(&name))?;
        let part = opened.map(|(format, part, blob)| (format, TablePart::new(name, part, blob, partition)));
        Ok(OpenedFile { part, remarks })
    }

    fn add(&mut self, OpenedFile { part, remarks }: OpenedFile) -> Result<()> {
        self.remarks.add(remarks);
        let Some((format, part)) = part else {
            self.empty_files += 1;
            return Ok(());
        };
        let (first_format, first_name) = self.format.get_or_insert_with(|| (format, part.name.clone()));
        if first_format.name != format.name {
            let (name, format, first_format) = (&part.name, format.name, first_format.name);
            return Err(Error::input(format!(
                "{name} is {format} but {first_name} is {first_format}; choose the files with a glob or the option pathGlobFilter"
            )));
        }
        self.parts.push(part);
        Ok(())
    }
}

struct OpenedFile {
    /// `None` if the file is empty.
    part: Option<(&'static Format, TablePart)>,
    remarks: Remarks,
}
