//! Compares an input with the stored rows, and writes the revision that follows.

use std::path::PathBuf;

use super::absent::Absent;
use super::advance::{Advance, Route};
use super::digest_cache::{NewSnapshot, StoredDigests};
use super::journal::{Access, Writing};
use super::manifest::{
    DIGESTS, Day, Load, Manifest, Mending, REPLACED, SNAPSHOT, Settings, Setup, day_number, require_whole,
};
use super::rebuild::{Backfill, rebuild};
use super::request::LoadRequest;
use super::revision::Revision;
use super::schema::Schema;
use super::tables::{self, RowSet, Stored, described, find_rows};
use crate::engine::{Outcome, Timings};
use crate::error::{Error, Result};
use crate::exception::Exception;
use crate::input::Table;
use crate::plan::{Plan, SOURCE, TARGET};
use crate::runtime::Runtime;
use crate::value::Column;
use crate::wording::{counted, grouped, listed, shell_word};

/// Temporary tables of a revision, which no manifest lists.
const BEFORE: &str = "aside/before";
const AFTER: &str = "aside/after";
const LATE: &str = "history-aside";

pub(super) struct Loader<'a> {
    pub request: &'a LoadRequest,
    pub stored: Option<&'a Stored<'a>>,
    pub incoming: Table,
    pub schema: Schema,
    pub plan: Plan,
    pub settings: Settings,
    pub absent: Absent,
    pub date_cell: Vec<u8>,
    pub runtime: &'a Runtime,
}

impl Loader<'_> {
    /// `manifest` is the store's, in today's format.
    pub fn run(&self, load: Load, manifest: Manifest, access: Access, timings: &mut Timings) -> Result<Load> {
        let (writing, _reading) = match access {
            Access::Write(writing) => (Some(writing), None),
            Access::Read(lock) => (None, Some(lock)),
        };
        self.runtime.progress.begin_dataset(0, 2);
        match self.stored.filter(|_| *load.date < *manifest.latest_date()) {
            Some(stored) => self.backfill(stored, load, manifest, writing, timings),
            None => self.append(load, manifest, writing, timings),
        }
    }

    fn advance<'b>(&'b self, stored: &'b Table, storage: &'b Plan) -> Advance<'b> {
        let Self { incoming, plan, runtime, .. } = self;
        let (partial, date) = (self.request.partial, &self.date_cell);
        Advance { stored, digests: None, incoming, plan, storage, partial, date, route: Route::Nowhere, runtime }
    }

    fn revision(&self, writing: Writing) -> Result<Revision<'_>> {
        Revision::new(writing, self.stored, &self.schema.columns, &self.settings, self.runtime)
    }

    /// Loads the latest date, or a later one.
    fn append(
        &self,
        mut load: Load,
        mut manifest: Manifest,
        writing: Option<Writing>,
        timings: &mut Timings,
    ) -> Result<Load> {
        let (snapshot, storage) = (self.table(self.stored_paths(SNAPSHOT), None)?, self.schema.plan(true, true)?);
        let revision = writing.map(|writing| self.revision(writing)).transpose()?;
        let digests = timings.measure("open", || self.digests(&snapshot, revision.as_ref(), &mut load.notes))?;
        let advance = Advance { digests: digests.as_ref(), ..self.advance(&snapshot, &storage) };
        let Some(revision) = revision else { return self.count(advance.find_changes(timings)?.0, load) };

        let history_folder = self.settings.history_folder(&load.date);
        let mut rows = revision.writer(SNAPSHOT, 5)?;
        rows.expected_rows = rows.expected_rows.max(self.incoming.size().map_or(0, |size| size.rows));
        let new = NewSnapshot::new(rows, &self.plan, revision.folder(DIGESTS).join(revision.stem()));
        let (history, replaced) = (revision.writer(&history_folder, 8)?, revision.writer(REPLACED, 16)?);
        let route = Route::Tables { snapshot: &new, history: &history, replaced: &replaced };

        let earlier = manifest.loads.pop_if(|day| day.load.date == load.date);
        let recorded = if let Some((earlier, stored)) = earlier.zip(self.stored) {
            let (before, after) = (revision.writer(BEFORE, 8)?, revision.writer(AFTER, 8)?);
            let advance = Advance { route: Route::Aside { snapshot: &new, before: &before, after: &after }, ..advance };
            let (outcome, gone) = advance.find_changes(timings)?;
            load = self.count(outcome, load)?;
            let is_same = (&manifest.settings, &manifest.columns, &earlier.load.retired)
                == (&self.settings, &described(&self.schema.columns), &load.retired);
            // A whole export shows that an earlier partial one left nothing out.
            if is_same && load.inserted + load.updated + load.deleted == 0 && (load.partial || !earlier.load.partial) {
                return Ok(load);
            }
            self.keep_the_rest(&advance, &gone, &revision, timings)?;
            require_whole(stored.root, stored.manifest.files_in(REPLACED), self.runtime)?;
            let before = self.table([stored.paths(REPLACED), before.finish(false)?].concat(), None)?;
            let after = self.table(after.finish(false)?, None)?;
            let (plan, storage) = (self.schema.plan(false, false)?, self.schema.plan(false, true)?);
            let net =
                Advance { incoming: &after, plan: &plan, partial: false, route, ..self.advance(&before, &storage) };
            let (Outcome { tally, .. }, gone) = net.find_changes(timings)?;
            timings.measure("write", || net.keep_the_rest(&gone))?;
            let mut net = load.clone().after(&earlier.load);
            net.set_counts([tally.only_in[TARGET], tally.changed, tally.only_in[SOURCE]]);
            net
        } else {
            let advance = Advance { route, ..advance };
            let (outcome, gone) = advance.find_changes(timings)?;
            load = self.count(outcome, load)?;
            self.keep_the_rest(&advance, &gone, &revision, timings)?;
            load.clone()
        };

        [&*history_folder, REPLACED].into_iter().for_each(|folder| revision.drop_folder(folder));
        revision.finish(SNAPSHOT, &new.table)?;
        revision.finish(&history_folder, &history)?;
        revision.add(new.digest_paths().chain(replaced.finish(false)?));
        let earlier_dates =
            self.stored.iter().flat_map(|stored| stored.manifest.dates()).filter(|date| *date != load.date);
        timings.measure("write", || revision.conform_history(earlier_dates))?;
        drop((new, history, replaced));
        manifest.settings = self.settings.clone();
        self.record(recorded, &self.settings, &mut manifest);
        timings.measure("commit", || revision.commit(manifest)).map(|()| load)
    }

    /// Copies the unchanged rows of the snapshot's files that change: those that lose a row, or have one that is not N.
    fn keep_the_rest(
        &self,
        advance: &Advance,
        gone: &RowSet,
        revision: &Revision,
        timings: &mut Timings,
    ) -> Result<()> {
        self.runtime.progress.begin_dataset(1, 2);
        self.runtime.progress.begin("writing the snapshot", 0.9);
        timings.measure("write", || {
            let operation = self.schema.columns.len();
            let marked =
                find_rows(advance.stored, &[operation], self.runtime, |mut cells, _| cells.cell().bytes() != b"N")?;
            revision.drop_changed(
                SNAPSHOT,
                advance.stored,
                |rows| gone.has_any(rows.clone()) || marked.has_any(rows),
                gone,
            );
            drop(marked);
            advance.keep_the_rest(gone)
        })
    }

    /// The snapshot's digests, if it has them all. A whole load computes those that it lacks.
    fn digests(
        &self,
        snapshot: &Table,
        revision: Option<&Revision>,
        notes: &mut Vec<String>,
    ) -> Result<Option<StoredDigests<'_>>> {
        let Some(stored) = self.stored else { return Ok(None) };
        let mut digests = StoredDigests::find(stored, snapshot, &self.plan, notes)?;
        if let Some(revision) = revision.filter(|_| !self.request.partial || digests.has_damage) {
            revision.drop_files(digests.stale.iter().copied());
            revision.add(digests.complete(snapshot, &self.plan, &revision.folder(DIGESTS), self.runtime)?);
        }
        Ok(digests.is_complete().then_some(digests))
    }

    /// Loads a date before the latest. A whole export takes the place of any that the date had.
    fn backfill(
        &self,
        stored: &Stored,
        mut load: Load,
        mut manifest: Manifest,
        writing: Option<Writing>,
        timings: &mut Timings,
    ) -> Result<Load> {
        let (date, columns) = (load.date.clone(), &self.schema.columns);
        let next = manifest.dates_until(&date).len();
        let earlier = next.checked_sub(1).filter(|&place| manifest.loads[place].load.date == date);
        let following = manifest.loads[next].load.date.clone();
        if manifest.loads[next].load.partial {
            return Err(Error::usage(format!(
                "the next load, of {following}, was partial, so it does not say what became of this date's rows; run `rowdiff undo {} --to {date}`, and load the dates in order",
                shell_word(&stored.root.to_string_lossy())
            )));
        }
        let replaces = earlier.is_some() && !load.partial;
        let (storage, rows_on) = (self.schema.plan(true, true)?, |date| stored.rows_on(date, columns));
        // The counts, and so the limits, are against the rows that the date had.
        if replaces || writing.is_none() {
            let own = next.checked_sub(1).map_or("", |place| &manifest.loads[place].load.date);
            load = self.count(self.advance(&rows_on(own)?, &storage).find_changes(timings)?.0, load)?;
            load.notes.extend(replaces.then(|| format!("this takes the place of what was loaded for {date}")));
        }
        let Some(writing) = writing else { return Ok(load) };

        let base = (next - usize::from(replaces)).checked_sub(1).map_or("", |place| &manifest.loads[place].load.date);
        let (rows, revision) = (timings.measure("open", || rows_on(base))?, self.revision(writing)?);
        let changes = revision.writer(LATE, 4)?;
        let outcome =
            Advance { route: Route::Changes(&changes), ..self.advance(&rows, &storage) }.find_changes(timings)?.0;
        if !replaces {
            load = self.count(outcome, load)?;
        }
        let late = self.table(changes.finish(false)?, Some(&date))?;
        drop((changes, rows));
        self.runtime.progress.begin_dataset(1, 2);
        let (latest, keys) = (stored.manifest.latest_date(), stored.keys_among(columns)?);
        let backfill = Backfill { changes: &late, dates: [&date, &following], replaces };
        let counts = timings.measure("write", || {
            revision
                .conform_history(stored.manifest.dates().into_iter().filter(|own| !backfill.dates.contains(own)))?;
            rebuild(&revision, &stored.checked_history(latest, columns)?, &keys, latest, Some(backfill))
        })?;
        let counts_of = |date: &str| day_number(date).map(|day| counts.get(&day).copied().unwrap_or_default());

        manifest.loads[next].load.set_counts(counts_of(&following)?);
        // Unless it came with rules, an undo goes back to those of its neighbour, and not to a later load's.
        let neighbour = &manifest.setups[manifest.loads[next.saturating_sub(1)].setup].settings;
        let settings = if self.settings == manifest.settings { neighbour } else { &self.settings }.clone();
        let earlier = earlier.map(|place| manifest.loads.remove(place).load);
        // The other dates export as they did, without the columns that only this one has.
        let added = || columns[stored.columns.len()..].iter().map(|column| column.name.clone());
        manifest.loads.iter_mut().for_each(|day| day.load.retired.extend(added()));
        let mut recorded = earlier.iter().fold(load.clone(), Load::after);
        recorded.set_counts(counts_of(&date)?);
        self.record(recorded, &settings, &mut manifest);
        manifest.mendings.push(Mending::new("backfill", format!("loaded {date}, before {following}")));
        timings.measure("commit", || revision.commit(manifest)).map(|()| load)
    }

    /// Adds the entry of a date that the manifest does not have.
    fn record(&self, load: Load, settings: &Settings, manifest: &mut Manifest) {
        let is_there = |column: &&Column| !self.absent.not_yet_added.contains(&column.name);
        let setup = Setup::new(settings, &self.schema.columns.iter().filter(is_there).cloned().collect::<Vec<_>>());
        if manifest.setups.last() != Some(&setup) {
            manifest.setups.push(setup);
        }
        if !self.absent.newly_retired.is_empty() {
            let names = listed(&self.absent.newly_retired, 20);
            manifest.mendings.push(Mending::new("retire", format!("retired {names} on {}", load.date)));
        }
        let place = manifest.dates_until(&load.date).len();
        manifest.loads.insert(place, Day { load, setup: manifest.setups.len() - 1, has_later_setup: false });
        manifest.columns = described(&self.schema.columns);
        manifest.count_unchanged();
    }

    fn stored_paths(&self, folder: &str) -> Vec<PathBuf> {
        self.stored.map_or(Vec::new(), |stored| stored.paths(folder))
    }

    /// Files of a snapshot or, with their `date`, of history.
    fn table(&self, paths: Vec<PathBuf>, date: Option<&str>) -> Result<Table> {
        let partition = date.map(|date| (self.settings.date_column.clone(), date.to_string()));
        let files = paths.into_iter().map(|path| (path, partition.clone())).collect();
        tables::open(files, &self.schema.columns, &self.settings, self.runtime)
    }

    fn count(&self, outcome: Outcome, mut load: Load) -> Result<Load> {
        let (tally, rows) = (&outcome.tally, outcome.rows[SOURCE]);
        load.set_counts([tally.only_in[TARGET], tally.changed, if load.partial { 0 } else { tally.only_in[SOURCE] }]);
        load.unchanged = rows - load.updated - load.deleted;
        let mut days = self.stored.iter().flat_map(|stored| &stored.manifest.loads).map(|day| &day.load);
        let is_second = !load.partial && days.any(|day| day.date == load.date && !day.partial);
        if is_second && self.request.date.is_none() && load.inserted + load.updated + load.deleted > 0 {
            return Err(Error::usage(format!(
                "the store has a whole load of today already, which this one would erase; give --date {} to replace it, or the date that this export is of",
                load.date
            )));
        }
        let mut remarks = outcome.remarks[TARGET].clone();
        remarks.except(Exception::malformed_rows(outcome.malformed[TARGET]));
        load.notes.extend(remarks.into_notes());
        let limits = [
            (
                "delete",
                load.deleted,
                self.request.max_deleted,
                "If the export is whole, raise that; if it has only some rows, give --partial",
            ),
            (
                "update",
                load.updated,
                self.request.max_updated,
                "`rowdiff compare` of the store's export and the input says why they differ; if that is right, raise it",
            ),
        ];
        match limits.into_iter().find(|&(_, count, percent, _)| count as f64 * 100.0 > percent * rows as f64) {
            Some((verb, count, percent, advice)) => Err(Error::input(format!(
                "this load would {verb} {} of the store's {}, which is more than --max-{verb}d {percent}%. {advice}",
                grouped(count),
                counted(rows, "row"),
            ))),
            None => Ok(load),
        }
    }
}
