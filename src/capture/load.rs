//! One load: opens the store and the input, and settles the columns and the rules.

use super::absent::Absent;
use super::journal::Access;
use super::loader::Loader;
use super::manifest::{FIRST_OPTIONS, Load, Manifest, SNAPSHOT, day_number, now, require_whole};
use super::mend::open_for_change;
use super::request::LoadRequest;
use super::schema::Schema;
use super::settings;
use super::tables::{Stored, charge_columns};
use crate::cell::push_int;
use crate::engine::Timings;
use crate::error::{Error, ErrorKind, Result};
use crate::input::{Input, OpenOptions};
use crate::output::Guard;
use crate::plan::{TARGET, open_side};
use crate::report::{Start, Stats};
use crate::rules::ColumnType;
use crate::runtime::Runtime;
use crate::value::BinaryFormat;
use crate::wording::{listed, shell_word};

pub(super) fn load(mut input: Input, request: &LoadRequest) -> Result<Load> {
    let (start, mut timings, root, loaded_at) = (Start::now(), Timings::default(), &*request.store, now());
    if request.backfill && request.date.is_none() {
        return Err(Error::usage("--backfill needs the --date that it loads"));
    }
    let (today, mut notes) = (&loaded_at[..10], Vec::new());
    let (date, mut date_cell) = (request.date.as_deref().unwrap_or(today).to_string(), Vec::new());
    push_int(day_number(&date)?.into(), &mut date_cell);
    if *date > *today {
        notes.push(format!(
            "{date} is in the future (it is {today} in UTC); if that is a mistake, `rowdiff undo` takes the load back"
        ));
    }
    super::recognise_store(&mut input);
    let mut guard = Guard::default();
    guard.protect_input(&input);
    guard.check(root)?;
    let runtime = Runtime::new(&request.resources)?;
    let access = Access::begin(root, request.dry_run, &runtime.progress)?;
    let found = access.manifest().cloned();
    // A store whose every load was taken back starts anew.
    let manifest = found.as_ref().filter(|manifest| !manifest.loads.is_empty());

    let mut keys = request.keys.clone();
    if manifest.is_none() && keys.is_empty() {
        keys = input.primary_key(false, &runtime)?;
        notes.extend(
            (!keys.is_empty()).then(|| format!("the store's key is the table's primary key, {}", listed(&keys, 8))),
        );
    }
    let request = &LoadRequest { keys, ..request.clone() };
    let (mut settings, mut rules) = settings::resolve(request, manifest.map(|manifest| &manifest.settings))?;
    runtime.progress.begin("checking the store", 0.0);
    let stored = timings
        .measure("open", || manifest.map(|manifest| open_store(request, manifest, &date, &runtime)).transpose())?;
    let upgraded = stored.as_ref().map(Stored::upgraded).transpose()?;

    let path = input.shown(false);
    let open_options = OpenOptions {
        keys: settings.key_names(),
        is_read_twice: rules.types.iter().any(|(_, kind)| *kind == ColumnType::Number),

        ..OpenOptions::default()
    };
    settings.share_options(&mut input);
    let names: Vec<_> = input
        .shared
        .iter()
        .map(|(name, _)| name)
        .filter(|name| FIRST_OPTIONS.iter().all(|(own, _)| own != name))
        .collect();
    let remembered = (!names.is_empty()).then(|| {
        format!("; it was read with the remembered options {}, which --reset-rules forgets", listed(&names, 8))
    });
    let explain = |error: Error| match error.kind() {
        ErrorKind::Input => error.reworded(|message| format!("{message}{}", remembered.as_deref().unwrap_or(""))),
        _ => error,
    };
    let mut incoming =
        timings.measure("open", || open_side(input, TARGET, open_options, &rules, &runtime)).map_err(explain)?;
    if stored.is_none() {
        settings.text_is_raw = incoming.conventions.binary_format == Some(BinaryFormat::Raw);
    }
    let stored_columns = stored.as_ref().map_or(&[][..], |stored| &stored.columns);
    let mut absent = Absent::find(
        upgraded.as_ref().map(|manifest| (manifest, stored_columns)),
        &incoming,
        &date,
        request,
        &rules,
        &mut notes,
    )?;
    absent.fill(&mut incoming);
    super::fields::choose(&mut incoming, &mut rules, &runtime)?;
    absent.check_fields(&incoming, &mut notes, &runtime)?;
    rules.carried.clone_from(&absent.fields);
    let holds_history = |column: &_| stored.as_ref().map_or(Ok(true), |stored| stored.holds_history(column));
    let mut schema =
        Schema::evolve(stored_columns, &incoming, &settings, &rules, &absent.names(), &holds_history, &runtime)
            .map_err(explain)?;
    schema
        .recall_narrower_floats(upgraded.iter().flat_map(|manifest| &manifest.setups).flat_map(|setup| &setup.columns));
    let _memory = charge_columns(schema.columns.len(), stored_columns.len(), &runtime)?;
    let plan = schema.plan(true, false)?;
    settings.settle_key(&plan, stored.is_none())?;
    let is_latest = |manifest: &&Manifest| *date >= *manifest.latest_date();
    let replaced =
        manifest.filter(is_latest).map(|manifest| settings.replacements(&manifest.settings)).unwrap_or_default();
    let notes = [&notes[..], &incoming.remarks.clone().into_notes(), &schema.notes, &replaced].concat();
    let retired = absent.retired.clone();
    let load = Load { date, partial: request.partial, input: path, loaded_at, notes, retired, ..Load::default() };

    let manifest = upgraded.unwrap_or_else(|| Manifest {
        mendings: found.iter().flat_map(|found| found.mendings.clone()).collect(),
        ..Manifest::default()
    });
    let loader = Loader {
        request,
        stored: stored.as_ref(),
        incoming,
        schema,
        plan,
        settings,
        absent,
        date_cell,
        runtime: &runtime,
    };
    let mut load = loader.run(load, manifest, access, &mut timings).map_err(explain)?;
    load.stats = Some(Stats::new(start, &timings, &runtime));
    Ok(load)
}

fn open_store<'a>(
    request: &'a LoadRequest,
    manifest: &'a Manifest,
    date: &str,
    runtime: &'a Runtime,
) -> Result<Stored<'a>> {
    let (root, latest) = (&*request.store, manifest.latest_date());
    if date < latest && !request.backfill {
        return Err(Error::usage(format!(
            "the store's latest load is of {latest}, so it cannot take the earlier date {date}; give --backfill if this is a late file, or run `rowdiff undo {}` if that load was a mistake",
            shell_word(&root.to_string_lossy())
        )));
    }
    require_whole(root, manifest.files_in(SNAPSHOT), runtime)?;
    open_for_change(root, manifest, runtime)
}
