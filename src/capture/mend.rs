//! Takes dates back, and erases keys.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::journal::{Access, strays};
use super::manifest::{Day, HISTORY, Manifest, Mending, REPLACED, SNAPSHOT, parse_date, require_whole};
use super::rebuild::rebuild;
use super::revision::Revision;
use super::tables::{Stored, described};
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::value::Column;
use crate::wording::{counted, listed};

/// Opens a store in order to change it, which is refused while it has files that are not its own.
pub(super) fn open_for_change<'a>(root: &'a Path, manifest: &'a Manifest, runtime: &'a Runtime) -> Result<Stored<'a>> {
    match strays(root, manifest).first() {
        Some(stray) => Err(Error::input(format!("{stray}; move it out of {}", root.display()))),
        None => Stored::open(root, manifest, runtime),
    }
}

/// Takes back every date after `to`, or else the latest.
pub(super) fn undo(stored: &Stored, to: Option<&str>, access: Access) -> Result<Mending> {
    to.map(parse_date).transpose()?;
    let mut manifest = stored.upgraded()?;
    let kept = to.map_or(manifest.loads.len().saturating_sub(1), |to| manifest.dates_until(to).len());
    if let Some(first) = manifest.dates().first().filter(|_| kept == 0 && to.is_some()) {
        return Err(Error::usage(format!(
            "--to: the store's first load is of {first}; to take that back too, undo to that date, and then once more"
        )));
    }
    let undone: Vec<String> = manifest.loads.drain(kept..).map(|day| day.load.date).collect();
    let mut mending = match &undone[..] {
        [] if kept == 0 => return Err(Error::usage("the store has no loads to take back")),
        [] => {
            return Err(Error::usage(format!(
                "the store's latest load is of {}, so there is nothing to take back",
                manifest.latest_date()
            )));
        }
        [only] => Mending::new("undo", format!("took back {only}")),
        [first, .., last] => {
            Mending::new("undo", format!("took back {} from {first} to {last}", counted(undone.len() as u64, "date")))
        }
    };
    let columns = if kept == 0 { stored.columns.clone() } else { restore_setup(&mut manifest, &stored.columns)? };
    match manifest.loads.last() {
        None => mending
            .notes
            .push("the store has no loads now, so the next one sets its key, columns and rules anew".into()),
        Some(day) if day.has_later_setup => mending.notes.push(format!(
            "format 1 did not record the columns and rules of {}, so the later ones stay",
            day.load.date
        )),
        Some(_) => {}
    }
    let history = stored.checked_history(manifest.latest_date(), &columns)?;
    let Access::Write(writing) = access else { return Ok(mending) };

    let (settings, dates) = (manifest.settings.clone(), stored.manifest.dates_until(manifest.latest_date()));
    let revision = Revision::new(writing, Some(stored), &columns, &settings, stored.runtime)?;
    undone.iter().for_each(|date| revision.drop_folder(&settings.history_folder(date)));
    // With no date left, any date will do for an empty snapshot.
    rebuild(&revision, &history, &stored.keys_among(&columns)?, dates.last().unwrap_or(&&*undone[0]), None)?;
    revision.conform_history(dates)?;
    manifest.mendings.push(mending.clone());
    revision.commit(manifest).map(|()| mending)
}

/// Gives the manifest the rules and the columns of its latest date, and returns the columns.
///
/// A backfill may have given an earlier date a column or a type that the latest did not have. Those stay.
fn restore_setup(manifest: &mut Manifest, today: &[Column]) -> Result<Vec<Column>> {
    let mut used: Vec<usize> = manifest.loads.iter().map(|day| day.setup).collect();
    let latest = used.last().copied().unwrap_or_default();
    used.sort_unstable();
    used.dedup();
    let (mut types, mut own) = (HashMap::new(), HashSet::new());
    for setup in used {
        for Column { name, kind } in manifest.setups[setup].columns()? {
            own.insert((setup, name.clone()));
            types.insert(name, kind);
        }
    }
    let columns: Vec<_> =
        today.iter().filter_map(|column| Some(Column::new(&column.name, types.remove(&column.name)?))).collect();
    for Day { load, setup, .. } in &mut manifest.loads {
        let lacks = |name: &String| [*setup, latest].iter().all(|&setup| !own.contains(&(setup, name.clone())));
        let names = columns.iter().map(|column| &column.name);
        let fields = load.retired.iter().filter(|name| name.contains('.') && !names.clone().any(|own| own == *name));
        load.retired =
            names.clone().filter(|name| load.retired.contains(name) || lacks(name)).chain(fields).cloned().collect();
    }
    (manifest.settings, manifest.columns) = (manifest.setups[latest].settings.clone(), described(&columns));
    Ok(columns)
}

/// Removes every version of a key from every file.
pub(super) fn forget(stored: &Stored, key: &[(&str, &str)], access: Access) -> Result<Mending> {
    let Stored { root, columns, runtime, .. } = stored;
    let mut manifest = stored.upgraded()?;
    require_whole(
        root,
        [HISTORY, SNAPSHOT, REPLACED].iter().flat_map(|folder| manifest.files_in(folder)).collect(),
        runtime,
    )?;
    let Some(identity) = &stored.one_key(key)? else {
        let names = listed(&manifest.settings.key_names(), 10);
        return Err(Error::usage(format!("the store has no row with that {names}, so nothing was removed")));
    };
    let versions = stored.versions(key, Some(identity))?;
    let mending =
        Mending::new("forget", format!("removed a key, with its {}", counted(versions.len() as u64, "version")));
    let Access::Write(writing) = access else { return Ok(mending) };

    let settings = &stored.manifest.settings;
    let revision = Revision::new(writing, Some(stored), columns, settings, runtime)?;
    for folder in [SNAPSHOT, REPLACED] {
        let table = stored.table(folder, columns)?;
        revision.rewrite(folder, &table, &stored.rows_of_key(&table, key, Some(identity))?)?;
    }
    for load in manifest.loads.iter_mut().map(|day| &mut day.load) {
        let count = |letter: &str| {
            versions.iter().filter(|own| own.date == load.date && own.operation == letter).count() as u64
        };
        let removed = ["I", "U", "D"].map(count);
        if removed != [0; 3] {
            let table = stored.history(&[&load.date], columns)?;
            revision.rewrite(
                &settings.history_folder(&load.date),
                &table,
                &stored.rows_of_key(&table, key, Some(identity))?,
            )?;
            let [inserted, updated, deleted] = removed;
            load.set_counts(
                [(load.inserted, inserted), (load.updated, updated), (load.deleted, deleted)]
                    .map(|(all, own)| all.saturating_sub(own)),
            );
        }
    }
    manifest.count_unchanged();
    manifest.mendings.push(mending.clone());
    revision.commit(manifest).map(|()| mending)
}
