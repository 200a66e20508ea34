//! One load, from the checks to the commit.

use std::path::{Path, PathBuf};

use super::advance::{Advance, Route};
use super::digests::{self, NewSnapshot, StoredDigests};
use super::journal::{ReadLock, Writing, strays};
use super::manifest::{
    DIGESTS, FORMAT_VERSION, HISTORY, Load, Manifest, REPLACED, SNAPSHOT, Settings, StoredFile, damage, parse_date,
    require_whole,
};
use super::request::LoadRequest;
use super::schema::Schema;
use super::tables::{self, FileFormat, Stored, charge_columns, read_rows, writable};
use super::{disk, settings};
use crate::cell::push_int;
use crate::engine::{Outcome, Timings};
use crate::error::{Error, Result};
use crate::input::{Input, Purpose, Table};
use crate::output::RowWriter;
use crate::plan::{Plan, TARGET, open_side};
use crate::report::{Start, Stats};
use crate::rules::ColumnType;
use crate::runtime::{Queue, Runtime};
use crate::value::BinaryFormat;
use crate::wording::{counted, grouped, listed};

pub(super) fn load(input: Input, request: &LoadRequest) -> Result<Load> {
    let (start, mut timings, root, now) = (Start::now(), Timings::default(), &*request.store, chrono::Utc::now());
    let date = request.date.clone().unwrap_or_else(|| now.date_naive().to_string());
    let mut date_cell = Vec::new();
    push_int(parse_date(&date)?.to_epoch_days().into(), &mut date_cell);
    let runtime = Runtime::new(&request.resources)?;
    let reading = request.dry_run.then(|| ReadLock::begin(root, &runtime.progress)).transpose()?;
    let writing = (!request.dry_run).then(|| Writing::begin(root, &runtime.progress)).transpose()?;
    let manifest =
        writing.as_ref().map_or_else(|| reading.as_ref()?.manifest.clone(), |writing| writing.manifest.clone());
    let needs_key = manifest.is_none() && request.keys.is_empty();
    let primary_key = if needs_key { input.primary_key(false, &runtime)? } else { Vec::new() };
    let key_note = (!primary_key.is_empty())
        .then(|| format!("the store's key is the table's primary key, {}", listed(&primary_key, 8)));
    let request = &LoadRequest { keys: [&request.keys[..], &primary_key].concat(), ..request.clone() };
    let (mut settings, rules) = settings::resolve(request, manifest.as_ref().map(|manifest| &manifest.settings))?;
    runtime.progress.begin("checking the store", 0.0);
    let stored = timings.measure("open", || {
        manifest.as_ref().map(|manifest| open_store(root, manifest, &date, &runtime)).transpose()
    })?;

    let path = input.shown(false);
    let purpose = Purpose {
        keys: settings.key_names(),
        is_read_twice: rules.types.iter().any(|(_, kind)| *kind == ColumnType::Number),
        ignores_annotations: !settings.reads_as_written,
        has_quoted_nulls: !settings.reads_as_written,
        ..Purpose::default()
    };
    let incoming = timings.measure("open", || open_side(input, TARGET, purpose, &rules, &runtime))?;
    if stored.is_none() {
        settings.text_is_raw = incoming.conventions.binary_format == Some(BinaryFormat::Raw);
    }
    let stored_columns = stored.as_ref().map_or(&[][..], |stored| &stored.columns);
    let schema = Schema::evolve(stored_columns, &incoming, &settings, &rules, &runtime)?;
    let _memory = charge_columns(schema.columns.len(), stored_columns.len(), &runtime)?;
    let plan = schema.plan(true, false)?;
    settings.settle_key(&plan, stored.is_none())?;
    let loaded_at = now.to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
    let replaced = manifest.as_ref().map(|manifest| settings.replacements(&manifest.settings)).unwrap_or_default();
    let notes = [&incoming.notes[..], &schema.notes, &replaced, key_note.as_slice()].concat();
    let load = Load { date, partial: request.partial, input: path, loaded_at, notes, ..Load::default() };

    let loader = Loader { request, stored, incoming, schema, plan, settings, date_cell, runtime: &runtime };
    let mut load = loader.run(load, writing, &mut timings)?;
    load.stats = Some(Stats::new(start, &timings, &runtime));
    Ok(load)
}

fn open_store<'a>(root: &'a Path, manifest: &'a Manifest, date: &str, runtime: &'a Runtime) -> Result<Stored<'a>> {
    if date < manifest.latest_date() {
        return Err(Error::usage(format!(
            "the store's latest load is of {}, so it cannot take the earlier date {date}",
            manifest.latest_date()
        )));
    }
    if let Some(stray) = strays(root, manifest).first() {
        return Err(Error::input(format!("{stray}; move it out of {}", root.display())));
    }
    require_whole(root, manifest.files_in(SNAPSHOT), runtime)?;
    Stored::open(root, manifest, runtime)
}

struct Loader<'a> {
    request: &'a LoadRequest,
    stored: Option<Stored<'a>>,
    incoming: Table,
    schema: Schema,
    plan: Plan,
    settings: Settings,
    date_cell: Vec<u8>,
    runtime: &'a Runtime,
}

impl Loader<'_> {
    fn run(&self, mut load: Load, writing: Option<Writing>, timings: &mut Timings) -> Result<Load> {
        let snapshot = self.table(self.stored.iter().flat_map(|stored| stored.paths(SNAPSHOT)).collect())?;
        let (digests, storage) =
            (timings.measure("open", || self.stored_digests(&mut load.notes))?, self.schema.plan(true, true)?);
        let advance = Advance {
            stored: &snapshot,
            digests: digests.as_ref(),
            incoming: &self.incoming,
            plan: &self.plan,
            storage: &storage,
            partial: self.request.partial,
            date: &self.date_cell,
            route: Route::Nowhere,
            runtime: self.runtime,
        };
        self.runtime.progress.begin_dataset(0, 2);
        let Some(writing) = writing else { return self.count(advance.find_changes(timings)?.0, load) };

        let (pending, format) = (writing.pending(), tables::format()?);
        let number = self.stored.as_ref().map_or(0, |stored| stored.manifest.loads.len());
        let file_format = FileFormat {
            columns: &self.schema.columns,
            settings: &self.settings,
            format: &format,
            load: number,
            runtime: self.runtime,
        };
        let digest_folder = pending.join(DIGESTS);
        let new = NewSnapshot {
            table: file_format.writer(pending.join(SNAPSHOT), true, 5)?,
            digest_folder: &digest_folder,
            plan: &self.plan,
        };
        let history = file_format.writer(pending.join(self.settings.history_folder(&load.date)), false, 8)?;
        let replaced = file_format.writer(pending.join(REPLACED), true, 16)?;
        let route = Route::Tables { snapshot: &new, history: &history, replaced: &replaced };

        if let Some(stored) = self.stored.as_ref().filter(|stored| stored.manifest.latest_date() == load.date) {
            let aside = pending.join("aside");
            let (before, after) =
                (file_format.writer(aside.join("before"), true, 8)?, file_format.writer(aside.join("after"), true, 8)?);
            let advance = Advance { route: Route::Aside { snapshot: &new, before: &before, after: &after }, ..advance };
            let (outcome, gone) = advance.find_changes(timings)?;
            load = self.count(outcome, load)?;
            let is_same =
                stored.manifest.settings == self.settings && stored.manifest.columns == self.schema.described();
            if is_same && load.inserted + load.updated + load.deleted == 0 {
                return Ok(load);
            }
            self.keep_the_rest(&advance, &gone, timings)?;
            require_whole(stored.root, stored.manifest.files_in(REPLACED), self.runtime)?;
            let (before, after) = (
                self.table([stored.paths(REPLACED), before.finish(false)?].concat())?,
                self.table(after.finish(false)?)?,
            );
            let (plan, storage) = (self.schema.plan(false, false)?, self.schema.plan(false, true)?);
            let net = Advance {
                stored: &before,
                digests: None,
                incoming: &after,
                plan: &plan,
                storage: &storage,
                partial: false,
                route,
                ..advance
            };
            let (_, gone) = net.find_changes(timings)?;
            timings.measure("write", || net.keep_the_rest(&gone))?;
            disk::remove_folder(&aside).map_err(|cause| Error::output(&aside, cause))?;
        } else {
            let advance = Advance { route, ..advance };
            let (outcome, gone) = advance.find_changes(timings)?;
            load = self.count(outcome, load)?;
            self.keep_the_rest(&advance, &gone, timings)?;
        }

        let mut paths = new.table.finish(true)?;
        let digest_files: Vec<_> = (0..paths.len()).map(|file| digest_folder.join(digests::file_name(file))).collect();
        paths.extend(digest_files.into_iter().filter(|path| path.exists()));
        paths.extend([history.finish(true)?, replaced.finish(false)?].concat());
        paths.extend(timings.measure("write", || self.widen_history(&load.date, &file_format, &pending))?);
        self.runtime.progress.begin("committing", 1.0);
        timings
            .measure("commit", || writing.commit(&self.manifest(&load, &pending, paths)?, &self.runtime.progress))?;
        Ok(load)
    }

    fn keep_the_rest(&self, advance: &Advance, gone: &tables::RowSet, timings: &mut Timings) -> Result<()> {
        self.runtime.progress.begin_dataset(1, 2);
        self.runtime.progress.begin("writing the snapshot", 0.9);
        timings.measure("write", || advance.keep_the_rest(gone))
    }

    fn table(&self, paths: Vec<PathBuf>) -> Result<Table> {
        tables::open(
            paths.into_iter().map(|path| (path, None)).collect(),
            &self.schema.columns,
            &self.settings,
            self.runtime,
        )
    }

    fn stored_digests(&self, notes: &mut Vec<String>) -> Result<Option<StoredDigests>> {
        let Some(Stored { root, manifest, .. }) =
            self.stored.as_ref().filter(|stored| stored.manifest.digests == digests::basis(&self.plan))
        else {
            return Ok(None);
        };
        if let Some(problem) = damage(root, manifest.files_in(DIGESTS), self.runtime)?.first() {
            notes.push(format!("{problem}, so the digests are computed again"));
            return Ok(None);
        }
        Ok(Some(StoredDigests::new(manifest.files_in(DIGESTS).iter().map(|file| (root.join(&file.path), file.bytes)))))
    }

    fn count(&self, outcome: Outcome, mut load: Load) -> Result<Load> {
        let (tally, rows) = (&outcome.tally, outcome.rows[0]);
        (load.inserted, load.updated) = (tally.only_in[TARGET], tally.changed);
        load.deleted = if load.partial { 0 } else { tally.only_in[0] };
        load.unchanged = rows - load.updated - load.deleted;
        load.notes.extend_from_slice(&outcome.notes[TARGET]);
        if load.deleted as f64 * 100.0 > self.request.max_deleted * rows as f64 {
            return Err(Error::input(format!(
                "this load would delete {} of the store's {}, which is more than --max-deleted {}%. If the export is whole, raise that; if it has only some rows, give --partial",
                grouped(load.deleted),
                counted(rows, "row"),
                self.request.max_deleted
            )));
        }
        Ok(load)
    }

    /// When the columns change, earlier history is written again, since most readers take one file's schema for all.
    fn widen_history(&self, today: &str, file_format: &FileFormat, pending: &Path) -> Result<Vec<PathBuf>> {
        let fields = |columns| writable(columns).iter().map(|column| column.to_arrow()).collect::<Vec<_>>();
        let Some(stored) =
            self.stored.as_ref().filter(|stored| fields(&stored.columns) != fields(&self.schema.columns))
        else {
            return Ok(Vec::new());
        };
        require_whole(stored.root, stored.manifest.files_in(HISTORY), self.runtime)?;
        let mut paths = Vec::new();
        for date in stored.manifest.dates().into_iter().filter(|date| *date != today) {
            let (old, new) = (
                stored.history(&[date], &self.schema.columns)?,
                file_format.writer(pending.join(self.settings.history_folder(date)), false, 4)?,
            );
            read_rows(&old, new.columns.len(), |_| true, self.runtime, || RowWriter::new(&new, []))?;
            paths.extend(new.finish(true)?);
        }
        Ok(paths)
    }

    /// Builds the new manifest. `paths` are the files under `pending`, and each of their folders replaces the store's.
    fn manifest(&self, load: &Load, pending: &Path, paths: Vec<PathBuf>) -> Result<Manifest> {
        let queue = Queue::new(paths);
        let measure = |path: PathBuf| {
            let parts: Vec<_> = path
                .strip_prefix(pending)
                .map_err(Error::internal)?
                .iter()
                .map(|part| part.to_string_lossy())
                .collect();
            StoredFile::measure(pending, parts.join("/")).map_err(|cause| Error::output(&path, cause))
        };
        let shares = self.runtime.on_each_thread(|| {
            std::iter::from_fn(|| queue.next(self.runtime).transpose())
                .map(|path| measure(path?))
                .collect::<Result<Vec<_>>>()
        })?;
        let (mut files, earlier) = (shares.concat(), self.stored.as_ref().map(|stored| stored.manifest));
        let is_kept =
            |file: &&StoredFile| Path::new(&file.path).parent().is_some_and(|folder| !pending.join(folder).exists());
        files.extend(earlier.iter().flat_map(|manifest| &manifest.files).filter(is_kept).cloned());
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let loads = earlier.iter().flat_map(|manifest| &manifest.loads).chain([load]).cloned().collect();
        let (settings, columns, digests) = (self.settings.clone(), self.schema.described(), digests::basis(&self.plan));
        Ok(Manifest { format_version: FORMAT_VERSION, settings, columns, digests, loads, files })
    }
}
