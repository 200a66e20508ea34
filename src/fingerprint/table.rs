//! Opens a table to be fingerprinted: as it is, or like a fingerprint file.

use std::collections::BTreeSet;

use super::header::{Field, Header};
use super::secret::Secret;
use crate::error::{Error, Result};
use crate::exception::Remarks;
use crate::input::{Input, ReadOptions, Table, TextTraits};
use crate::plan::{Pair, Plan, SOURCE, Shape, TARGET, filter_target, leave_out_pandas_index, open_target, partners};
use crate::rules::{BOTH_SIDES, ColumnType, FILTER_FLAGS, Rules};
use crate::runtime::Runtime;
use crate::value::{Ambiguity, Column, Conventions, Domain, Type, Zone, has_column, loose_name};
use crate::wording::{listed, quoted};

pub(super) struct Request<'a> {
    pub key: &'a [String],
    pub rules: &'a Rules,
    pub like: Option<&'a Header>,
    /// Its side in a comparison. Its columns that the file lacks are then left out of the digests.
    pub side: Option<usize>,
    pub has_cells: bool,
    pub secret: &'a Secret,
}

pub(super) struct OpenTable {
    pub table: Table,
    /// The table is its target. Its source has the names and the types that the columns are read as.
    pub plan: Plan,
    pub header: Header,
    pub remarks: Remarks,
    /// It is no side of a comparison.
    pub is_alone: bool,
}

impl OpenTable {
    pub fn new(input: Input, request: Request, runtime: &Runtime) -> Result<Self> {
        let Request { key, rules: given, like, side, has_cells, secret } = request;
        let mut rules = like.map_or(given.clone(), |like| like.with_its_rules(given.clone()));
        let own_filter = side.unwrap_or(BOTH_SIDES);
        (rules.source_filter, rules.filter) = Default::default();
        rules.target_filter = given.filters()[own_filter].clone();
        let swap = |(source, target): &mut (String, String)| std::mem::swap(source, target);
        rules.renames.iter_mut().filter(|_| side == Some(SOURCE)).for_each(swap);
        let key_names = like.map_or(key.to_vec(), Header::key_names);
        let conventions = input.options.iter().filter(|(name, _)| ReadOptions::is_convention(name));
        let conventions: BTreeSet<_> =
            conventions.map(|(name, value)| format!("{}={value}", name.to_lowercase())).collect();
        let mut table = open_target(input, &key_names, &rules, runtime)?;

        let mut model: Vec<Column> = like.iter().flat_map(|like| &like.columns).map(Field::column).collect();
        if key_names.is_empty() || rules.by_position {
            table.check_header(&model, false)?;
        }
        if rules.by_position {
            like.ok_or_else(|| Error::usage("--by-position needs --like, whose columns give the positions"))?;
            table.name_by_position(&model)?;
        }
        if like.is_some() {
            leave_out_pandas_index(&mut table, &model, &key_names, &rules);
        }
        // A lone table is neither side, so it may have either name.
        rules.renames.iter_mut().filter(|(_, name)| side.is_none() && !has_column(&table.columns, name)).for_each(swap);
        like.inspect(|like| fit_choice_of_columns(&mut rules, given, like, &table.columns));
        let names = |list: &[String], name: &str| list.iter().any(|own| loose_name(own) == loose_name(name));
        if let Some(name) = given.select.iter().find(|name| names(&rules.drop, name) && !names(&given.drop, name)) {
            let name = quoted(name);
            return Err(Error::usage(format!("--select: the fingerprint was made with --drop, so it lacks {name}")));
        }
        let is_json = table.text_traits().is_json;
        let text = TextTraits { is_json: is_json && like.is_some_and(|like| like.is_json), ..TextTraits::default() };
        let shapes = |model: &[Column], table: &Table| {
            [Shape { columns: model.to_vec(), text, from_folders: Vec::new(), ..Shape::of(table) }, Shape::of(table)]
        };
        if side.is_none() {
            model.extend(other_columns(&shapes(&model, &table), &rules)?);
        }
        let shapes = shapes(&model, &table);
        let flag = |message: &str| message.replace(FILTER_FLAGS[TARGET], FILTER_FLAGS[own_filter]);
        filter_target(&mut table, &shapes, &rules, runtime).map_err(|error| error.reworded(flag))?;

        let plan = Plan::new(&shapes, &key_names, &rules)?;
        let mut order: Vec<_> = plan.pairs().zip(&plan.sides[SOURCE].read).collect();
        order.sort_by_key(|&(_, column)| column);
        let columns: Vec<Field> = order.into_iter().map(|(pair, _)| Field::of(pair)).collect();
        if let Some(like) = like {
            check_like(like, &plan, key)?;
        }
        let has_conventions =
            *table.conventions != Conventions::default() || like.is_some_and(|like| like.has_conventions);
        let mut remarks = plan.remarks.clone();
        remarks.advice.retain(|note| note.starts_with("--drop"));
        let untyped: Vec<_> = plan.pairs().filter(|pair| lacks_type(pair) && !text.is_json).collect();
        if !untyped.is_empty() {
            let names = listed(&untyped.iter().map(|pair| &pair.name).collect::<Vec<_>>(), 5);
            remarks.advise(format!(
                "the fingerprint has {names} as text, which may not match this table's values; make it with --type or inferSchema"
            ));
        }
        // The text is known to mean a value only if it is that value as rowdiff spells it.
        let is_plain = |kind: &Type| !has_conventions && *kind != Type::Document && kind.annotations().is_empty();
        let spelled = untyped.iter().filter(|pair| is_plain(&pair.kinds[TARGET]));
        rules.types.extend(spelled.map(|pair| (pair.name.clone(), ColumnType::Text)));
        for pair in plan.pairs().filter(|pair| pair.forced.is_none()) {
            let was_zoned = like.is_some_and(|like| like.has_conventions);
            match &pair.kinds {
                [Type::Timestamp(..), Type::Date] | [Type::Date, Type::Timestamp(_, Some(_))]
                    if was_zoned && table.conventions.zone.is_none() =>
                {
                    return Err(Error::usage(format!(
                        "{} has dates on one side and times on the other; set the option timeZone to the zone that the fingerprint was made with",
                        quoted(&pair.name)
                    )));
                }
                // The file has instants, so a date must become the one that starts it.
                [Type::Timestamp(_, zone), Type::Date] if zone.is_some() || was_zoned => {
                    rules.types.push((pair.name.clone(), ColumnType::Timestamp))
                }
                _ => {}
            }
        }
        let mut plan = Plan::new(&shapes, &key_names, &rules)?;
        if let Some(pair) = plan.pairs().find(|pair| !pair.equality.fields.is_all()) {
            return Err(Error::usage(format!(
                "a fingerprint takes whole columns, not some fields of {}",
                quoted(&pair.name)
            )));
        }
        // The file has an instant for a local time, whatever it is compared with later.
        let has_region = matches!(table.conventions.zone, Some(Zone::Region(_)));
        for pair in plan.keys.iter_mut().chain(&mut plan.values).filter(|_| has_region) {
            let is_local = !matches!(pair.kinds[TARGET], Type::Timestamp(_, Some(_)))
                && pair.equality.domain.has(&Domain::Timestamp);
            let is_new = !pair.ambiguities[TARGET].contains(&Ambiguity::RepeatedTime);
            pair.ambiguities[TARGET].extend((is_local && is_new).then_some(Ambiguity::RepeatedTime));
        }
        let has_selection = !rules.select.is_empty() && !rules.select.contains(&"*".into());
        let read = plan.sides[SOURCE].columns.iter().map(|column| &column.name).filter(|_| has_selection);
        let selected = read.chain(like.iter().flat_map(|like| &like.selected)).cloned();
        let selected = selected.collect::<BTreeSet<_>>().into_iter().collect();
        let dropped = like.iter().flat_map(|like| &like.dropped).filter(|name| !given.drop.contains(name));
        let header = Header {
            key: plan.keys.iter().map(|pair| Column::new(&pair.name, shown_type(pair))).collect(),
            columns,
            selected,
            has_conventions,
            conventions: conventions.into_iter().collect(),
            is_json,
            dropped: given.drop.iter().chain(dropped).cloned().collect(),
            is_filtered: rules.has_filter(),
            has_cells,
            secret_id: secret.id(),
        };
        Ok(Self { table, plan, header, remarks, is_alone: side.is_none() })
    }
}

/// Leaves out of the file's `--select` and `--drop` what does not apply to this table.
fn fit_choice_of_columns(rules: &mut Rules, given: &Rules, like: &Header, columns: &[Column]) {
    let was_dropped =
        |name: &str| !like.has(name) && like.dropped.iter().any(|own| loose_name(own) == loose_name(name));
    let renamed: Vec<_> = rules.renames.extract_if(.., |(name, _)| was_dropped(name)).map(|(_, own)| own).collect();
    let applies = |name: &String| match like.has(name) {
        true => columns.iter().any(|column| column.name == *name),
        false => has_column(columns, name),
    };
    rules.drop.retain(|name| given.drop.contains(name) || applies(name));
    rules.drop.extend(renamed);
    rules.select.retain(|name| given.select.contains(name) || like.has(name) || has_column(columns, name));
}

/// The table's columns that have no partner in the first shape, under their new names.
fn other_columns(shapes: &[Shape; 2], rules: &Rules) -> Result<Vec<Column>> {
    let renames = rules.renames.iter().cloned();
    let (known, new): (Vec<_>, Vec<_>) = renames.partition(|(name, _)| has_column(&shapes[SOURCE].columns, name));
    let alone = partners(shapes, &known)?.into_iter().filter(|entry| entry[SOURCE].is_none());
    let renamed = |Column { name, kind }: &Column| {
        let rename = new.iter().find(|(_, own)| loose_name(own) == loose_name(name));
        Column::new(rename.map_or(name, |(name, _)| name), kind.clone())
    };
    let others: Vec<_> = alone.filter_map(|entry| Some(renamed(&shapes[TARGET].columns[entry[TARGET]?]))).collect();
    let all = || others.iter().chain(&shapes[SOURCE].columns);
    match new.iter().find(|(name, _)| all().filter(|column| column.name == *name).count() > 1) {
        Some((name, _)) => Err(Error::usage(format!("--rename: two columns would be named {}", quoted(name)))),
        None => Ok(others),
    }
}

/// Refuses a key or rules under which the table's digests would not be like the file's.
fn check_like(like: &Header, plan: &Plan, key: &[String]) -> Result<()> {
    if !key.is_empty() {
        like.check_key(key, false).map_err(|error| error.within("the fingerprint file"))?;
    }
    let read = &plan.sides[SOURCE].read;
    if let Some(field) = like.columns.iter().zip(0..).find(|(_, column)| !read.contains(column)).map(|found| found.0) {
        let name = quoted(&field.name);
        return Err(Error::usage(format!(
            "{name} is in the fingerprint's digests, so --select and --drop cannot leave it out; make the file without it"
        )));
    }
    let mut pairs = plan.pairs().zip(read).filter_map(|(pair, &column)| Some((pair, like.columns.get(column)?)));
    pairs.try_for_each(|(pair, field)| {
        let own = match Domain::common(&field.kind, &field.kind) {
            Domain::Float(_) => Domain::Number,
            domain => domain,
        };
        let own = field.read_as.map_or(own, ColumnType::domain);
        if pair.forced.is_some_and(|forced| forced.domain() != own) && field.kind != Type::Null {
            let (name, noun) = (quoted(&field.name), own.noun());
            return Err(Error::usage(format!(
                "the rules differ: the fingerprint has {name} as {noun}, and --type cannot change that"
            )));
        }
        field.check_like(&Field::of(pair))
    })
}

/// The file has text where the table has values.
fn lacks_type(pair: &Pair) -> bool {
    let [like, own] = &pair.kinds;
    like.is_text() && !own.is_text() && *own != Type::Null && pair.forced.is_none()
}

/// A type that holds every encoded value of a key column.
fn shown_type(pair: &Pair) -> Type {
    let [like, own] = &pair.kinds;
    let is_converted = pair.forced.is_some()
        || pair.equality.domain != Domain::common(own, own)
        || (matches!(own, Type::Timestamp(_, None)) && pair.equality.interpreters[TARGET].conventions.zone.is_some());
    let is_plain =
        !own.is_nested() && !matches!(own, Type::Json | Type::Document | Type::Interval | Type::Annotated(..));
    if is_plain && !is_converted && (like == own || *own != Type::Null) { own.clone() } else { Type::Text }
}
