//! Opens the tables, telling each reader what the keys, the rules and the other table say of its columns.

use std::collections::BTreeSet;

use super::filters::{filtered_names, filters, likely_filter};
use super::{SIDE_NAMES, SIDES, SOURCE, Shape, TARGET, partners};
use crate::error::{Error, Result};
use crate::exception::{Exception, ExceptionKind};
use crate::input::{Input, OpenOptions, Table, idle_option};
use crate::rules::{FILTER_FLAGS, Rules};
use crate::runtime::Runtime;
use crate::value::{Column, Type, loose_name};
use crate::wording::quoted;

/// Opens one table on its own, for a load or a Spark partition.
pub(crate) fn open_side(
    input: Input,
    side: usize,
    open_options: OpenOptions,
    rules: &Rules,
    runtime: &Runtime,
) -> Result<Table> {
    let mut table = open_untyped(input, side, open_options, rules, runtime)?;
    infer_types(&mut table, side, rules, runtime).map(|()| table)
}

/// Opens a table that is compared with no other, but stands as a target. Its filter is still to be set.
pub(crate) fn open_target(input: Input, keys: &[String], rules: &Rules, runtime: &Runtime) -> Result<Table> {
    let filtered = own_names(&filtered_names(rules, TARGET), rules, TARGET);
    let open_options =
        OpenOptions { keys: keys.to_vec(), awaits_names: rules.by_position, filtered, ..OpenOptions::default() };
    open_side(input, TARGET, open_options, rules, runtime)
}

pub(crate) fn filter_target(table: &mut Table, shapes: &[Shape; 2], rules: &Rules, runtime: &Runtime) -> Result<()> {
    let [_, filter] = filters(shapes, rules)?;
    filter.map_or(Ok(()), |filter| table.set_filter(filter, runtime))
}

/// Opens the two tables of a comparison, each with its filter. An error names its side.
pub(crate) fn open_sides(inputs: [Input; 2], keys: &[String], rules: &Rules, runtime: &Runtime) -> Result<[Table; 2]> {
    let open = |input: Input, side: usize, spares_folders: bool| {
        let likely_filter = likely_filter(rules, side, |names| own_names(names, rules, side))
            .filter(|_| spares_folders && !rules.by_position);
        let filtered = own_names(&filtered_names(rules, side), rules, side);
        let open_options = OpenOptions {
            keys: keys.to_vec(),
            awaits_names: rules.by_position,
            likely_filter,
            filtered,
            ..OpenOptions::default()
        };
        open_untyped(input, side, open_options, rules, runtime).map_err(|error| error.within(SIDE_NAMES[side]))
    };
    let (mut repeats, [source, target]) = (inputs.each_ref().map(Input::repeated), inputs);
    let mut tables = [open(source, SOURCE, true)?, open(target, TARGET, true)?];
    if let Some(name) = tables[SOURCE].idle_options.iter().find(|name| tables[TARGET].idle_options.contains(name)) {
        return Err(idle_option(name, "either side"));
    }
    // Which folders a filter rules out depends on the columns' types, which only opened files tell. So the choice was a
    // guess. A side is opened again in full if that was wrong, or if its other folders may hold a column that it lacks.
    let filters = loop {
        let filters = reconcile(&mut tables, keys, rules, runtime)
            .and_then(|()| filters(&tables.each_ref().map(Shape::of), rules));
        let lacks_columns = |side: usize| {
            let entries = partners(&tables.each_ref().map(Shape::of), &rules.renames);
            entries.is_ok_and(|entries| entries.iter().any(|entry| entry[side].is_none()))
        };
        let is_sound = |side: usize| {
            let filter = filters.as_ref().ok().and_then(|filters| filters[side].as_ref());
            filter.is_some_and(|filter| tables[side].can_spare_unopened(filter)) && !lacks_columns(side)
        };
        let Some(side) = SIDES.into_iter().find(|&side| tables[side].has_unopened_files() && !is_sound(side)) else {
            break filters?;
        };
        tables[side] = open(
            repeats[side].take().ok_or_else(|| Error::internal("a table was opened twice in vain"))?,
            side,
            false,
        )?;
    };
    for side in SIDES.into_iter().filter(|_| keys.is_empty()) {
        let (table, other) = (&tables[side], &tables[1 - side]);
        // Names that were taken from this side say nothing of it.
        let others = if other.lacks_names() { &[][..] } else { &other.columns };
        table.check_header(others, other.has_doubtful_header()).map_err(|error| error.within(SIDE_NAMES[side]))?;
    }
    if keys.is_empty() && tables.iter().all(Table::has_guessed_header) && are_named_loosely(&tables) {
        let detail = "names in another order or spelling, or two rows that differ; the option header says which";
        tables[SOURCE].remarks.except(Exception::new(ExceptionKind::Ambiguous, 1, "header", detail));
    }
    for (side, filter) in filters.into_iter().enumerate() {
        filter
            .map_or(Ok(()), |filter| tables[side].set_filter(filter, runtime))
            .map_err(|error| error.within(SIDE_NAMES[side]))?;
    }
    Ok(tables)
}

/// Whether the tables' columns all pair, but not as they stand.
fn are_named_loosely(tables: &[Table; 2]) -> bool {
    let [source, target] = tables.each_ref().map(|own| own.columns.iter().map(|column| &*column.name));
    let [loose, other] = [&source, &target].map(|names| names.clone().map(loose_name).collect::<BTreeSet<_>>());
    loose == other && !source.eq(target)
}

/// The first side that has a primary key, with that key, unless the rules drop one of its columns.
pub(crate) fn primary_key(
    inputs: [&Input; 2],
    rules: &Rules,
    runtime: &Runtime,
) -> Result<Option<(usize, Vec<String>)>> {
    for side in SIDES {
        let key = inputs[side].primary_key(rules.redacts(), runtime).map_err(|error| error.within(SIDE_NAMES[side]))?;
        let dropped = own_names(&rules.drop, rules, side);
        let is_dropped = |column: &String| dropped.iter().any(|name| loose_name(name) == loose_name(column));
        if !key.is_empty() && !key.iter().any(is_dropped) {
            return Ok(Some((side, key)));
        }
    }
    Ok(None)
}

/// The columns of two tables, for which no more is read than it takes to name them.
pub(crate) fn shapes_of(inputs: [&Input; 2], keys: &[String], rules: &Rules, runtime: &Runtime) -> Result<[Shape; 2]> {
    let open = |side: usize| {
        let input = inputs[side].repeated().ok_or_else(|| Error::internal("a stream would be read twice"))?;
        let open_options = OpenOptions {
            keys: keys.to_vec(),
            awaits_names: rules.by_position,
            is_only_named: true,
            ..OpenOptions::default()
        };
        open_untyped(input, side, open_options, rules, runtime).map_err(|error| error.within(SIDE_NAMES[side]))
    };
    let mut tables = [open(SOURCE)?, open(TARGET)?];
    if rules.by_position {
        name_by_position(&mut tables, rules)?;
    }
    Ok(tables.each_ref().map(Shape::of))
}

/// Settles the names and the types of each table's columns.
fn reconcile(tables: &mut [Table; 2], keys: &[String], rules: &Rules, runtime: &Runtime) -> Result<()> {
    for side in SIDES {
        let [table, other] = own_and_other(tables, side);
        leave_out_pandas_index(table, &other.columns, keys, rules);
        // `""` is doubtful only if the other table is delimited text that tells NULL from the empty string.
        table.doubts_empty_strings = other.text_traits().is_delimited && !other.has_quoted_header();
    }
    if rules.by_position {
        name_by_position(tables, rules)?;
    }
    for side in SIDES {
        add_unwritten_columns(tables, side, keys, rules, runtime)
            .map_err(|error| error.within(SIDE_NAMES[1 - side]))?;
    }
    if rules.redacts() {
        SIDES.into_iter().for_each(|side| hide_doubtful_names(tables, side, keys, rules));
    }
    for side in SIDES {
        infer_types(&mut tables[side], side, rules, runtime).map_err(|error| error.within(SIDE_NAMES[side]))?;
    }
    let has_inferred = |table: &Table| table.columns.iter().any(|column| !column.kind.is_text());
    if tables.iter().all(|table| table.text_traits().is_delimited)
        && let Some(side) = tables.iter().position(has_inferred)
    {
        tables[side].remarks.except(Exception::uncounted(
            ExceptionKind::Forgiven,
            "spelling",
            "by the option inferSchema",
        ));
    }
    Ok(())
}

/// JSON has no field for a NULL, so it has no trace of a column that is NULL throughout, nor of any if it has no rows.
/// Such a table gets the other's columns of that kind. Where that cannot be looked at twice, it gets all that it lacks.
fn add_unwritten_columns(
    tables: &mut [Table; 2],
    side: usize,
    keys: &[String],
    rules: &Rules,
    runtime: &Runtime,
) -> Result<()> {
    if tables[side].format.is_none_or(|format| format.name != "json") {
        return Ok(());
    }
    let is_empty = tables[side].columns.is_empty();
    let renames = if is_empty { &[][..] } else { &rules.renames };
    let Ok(entries) = partners(&tables.each_ref().map(Shape::of), renames) else { return Ok(()) };
    let [table, other] = own_and_other(tables, side);
    let (spared, chosen) = (own_names(&[keys, &rules.drop].concat(), rules, 1 - side), &rules.select);
    let is_in =
        |names: &[String], column: &Column| names.iter().any(|name| loose_name(name) == loose_name(&column.name));
    let is_wanted = |column: &Column| {
        !matches!(column.kind, Type::Unreadable(_))
            && !is_in(&spared, column)
            && (chosen.is_empty() || is_in(chosen, column))
    };
    let mut lacking: Vec<usize> =
        entries.iter().filter(|entry| entry[side].is_none()).filter_map(|entry| entry[1 - side]).collect();
    if !is_empty {
        let has_partners = lacking.len() < other.columns.len();
        lacking.retain(|&column| has_partners && is_wanted(&other.columns[column]));
        if other.can_be_read_again() && !lacking.is_empty() {
            lacking = other.columns_of_nulls(lacking, runtime)?;
        }
    }
    let names: Vec<String> = lacking.into_iter().map(|column| other.columns[column].name.clone()).collect();
    table.add_null_columns(own_names(if names.is_empty() && is_empty { keys } else { &names }, rules, side));
    Ok(())
}

fn open_untyped(
    input: Input,
    side: usize,
    open_options: OpenOptions,
    rules: &Rules,
    runtime: &Runtime,
) -> Result<Table> {
    let (keys, redact) = (own_names(&open_options.keys, rules, side), rules.redacts());
    Table::open(input, OpenOptions { keys, redact, ..open_options }, runtime)
}

fn infer_types(table: &mut Table, side: usize, rules: &Rules, runtime: &Runtime) -> Result<()> {
    let declared: Vec<String> = rules.types.iter().map(|(name, _)| name.clone()).collect();
    table.infer_types(&own_names(&declared, rules, side), runtime)
}

fn own_and_other([source, target]: &mut [Table; 2], side: usize) -> [&mut Table; 2] {
    if side == SOURCE { [source, target] } else { [target, source] }
}

fn hide_doubtful_names(tables: &mut [Table; 2], side: usize, keys: &[String], rules: &Rules) {
    let [table, other] = own_and_other(tables, side);
    let all = other.columns.iter().map(|column| &column.name).filter(|_| rules.mask.all);
    let masked: Vec<String> = rules.mask.columns.iter().chain(all).cloned().collect();
    table.hide_doubtful_names(
        &own_names(&masked, rules, side),
        &other.columns,
        keys.iter().chain(&named_columns(rules)),
    );
}

/// Gives the target the source's names, unless only the target has names.
fn name_by_position(tables: &mut [Table; 2], rules: &Rules) -> Result<()> {
    let side = if tables[SOURCE].lacks_names() && !tables[TARGET].lacks_names() { SOURCE } else { TARGET };
    let [source, target] = tables.each_ref().map(|own| own.columns.iter().map(|column| &column.name));
    // Names that are compared with nothing must be sure to be names.
    if !source.eq(target) && !tables.iter().any(Table::lacks_names) {
        for side in SIDES {
            tables[side].check_header(&[], true).map_err(|error| error.within(SIDE_NAMES[side]))?;
        }
        if tables.iter().all(Table::has_guessed_header) {
            let detail = "other names, or two rows that differ; the option header says which";
            tables[SOURCE].remarks.except(Exception::new(ExceptionKind::Ambiguous, 1, "header", detail));
        }
    }
    let side = if tables[1 - side].columns.is_empty() { 1 - side } else { side };
    let [nameless, named] = own_and_other(tables, side);
    let is_masked =
        |column: &Column| rules.mask.columns.iter().any(|name| loose_name(name) == loose_name(&column.name));
    let loses_mask = |(own, new): &(&Column, &Column)| !rules.mask.all && is_masked(own) && !is_masked(new);
    if let Some((own, _)) = nameless.columns.iter().zip(&named.columns).find(loses_mask) {
        return Err(Error::usage(format!(
            "--mask: --by-position pairs the {}'s column {} with one that is not masked; mask that one too",
            SIDE_NAMES[side],
            quoted(&own.name)
        )));
    }
    nameless.name_by_position(&named.columns).map_err(|error| error.within(SIDE_NAMES[side]))
}

/// Leaves out an unnamed pandas index that the other table lacks and no rule names. It only numbers the rows, and
/// pandas saves it once they have been filtered or sorted.
pub(crate) fn leave_out_pandas_index(table: &mut Table, other: &[Column], keys: &[String], rules: &Rules) {
    let named = named_columns(rules);
    let is_left_out = |column: &Column| {
        let level = column.name.strip_prefix("__index_level_").and_then(|rest| rest.strip_suffix("__"));
        let mut names = other.iter().map(|column| &column.name).chain(keys).chain(&named);
        level.is_some_and(|level| level.parse::<u32>().is_ok())
            && matches!(column.kind, Type::Int { .. })
            && !names.any(|name| loose_name(name) == loose_name(&column.name))
    };
    while let Some(column) = table.columns.iter().position(is_left_out).filter(|_| table.columns.len() > 1) {
        table.leave_out(column, "an unnamed pandas index of integers, which the other table lacks");
    }
}

/// The columns that the rules name. A filter's do not count, since one may be a value in the wrong quotes.
fn named_columns(rules: &Rules) -> Vec<String> {
    let named = super::mentions(rules).into_iter().filter(|mention| !FILTER_FLAGS.contains(&mention.flag));
    named.flat_map(|mention| mention.columns).chain(rules.carried.clone()).collect()
}

/// The names by which a side knows these columns, which may be given as the other side's.
fn own_names(keys: &[String], rules: &Rules, side: usize) -> Vec<String> {
    let renamed = |key: &String| {
        let is_key = |name: &String| loose_name(name) == loose_name(key);
        let rename = rules.renames.iter().find(|(source, target)| is_key(source) || is_key(target));
        rename.map_or(key, |(source, target)| [source, target][side]).clone()
    };
    keys.iter().map(renamed).collect()
}
