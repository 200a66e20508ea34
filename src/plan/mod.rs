//! Pairs the columns of two tables, and decides how each pair is compared.

mod names;
mod pair;
mod sides;

use std::sync::Arc;

use names::Names;
pub(crate) use pair::{Conversion, Pair, Role};
pub(crate) use sides::*;

use crate::error::{Error, Result};
use crate::input::{Table, TextTraits};
use crate::rules::{PerColumn, Rules, Scope, parse_amount, parse_time_tolerance};
use crate::value::{Column, Conventions, TextRules, Tolerance, Type};
use crate::wording::{listed, printable, quoted};

/// These index every array that has one item for each side.
pub(crate) const SOURCE: usize = 0;
pub(crate) const TARGET: usize = 1;
pub(crate) const SIDES: [usize; 2] = [SOURCE, TARGET];
pub(crate) const SIDE_NAMES: [&str; 2] = ["source", "target"];

/// What a plan needs to know of a table.
#[derive(Clone)]
pub(crate) struct Shape {
    pub columns: Vec<Column>,
    pub conventions: Arc<Conventions>,
    pub text: TextTraits,
    /// The columns of mixed JSON in which no string looks like a value of another kind.
    pub plain_strings: Vec<String>,
    /// `""` is NULL. This is for loads into a store that was made while that was the rule.
    pub quoted_empty_is_null: bool,
}

impl Shape {
    pub fn of(table: &Table) -> Self {
        Self {
            columns: table.columns.clone(),
            conventions: table.conventions.clone(),
            text: table.text_traits(),
            plain_strings: table.columns_with_plain_strings(),
            quoted_empty_is_null: false,
        }
    }
}

/// Which columns are read, and how they pair. A row holds the keys, then the compared values, then the columns that
/// only its side has.
pub(crate) struct Plan {
    pub keys: Vec<Pair>,
    pub values: Vec<Pair>,
    pub sides: [Side; 2],
    pub notes: Vec<String>,
}

/// The columns of one side's rows, in the plan's order.
#[derive(Default)]
pub(crate) struct Side {
    /// Indices into the table's columns.
    pub read: Vec<usize>,
    /// The columns, under the names that reports use.
    pub columns: Vec<Column>,
    pub masked: Vec<bool>,
    /// The table was read as a database's export.
    pub has_dialect: bool,
}

impl Plan {
    pub fn new(shapes: &[Shape; 2], keys: &[String], rules: &Rules) -> Result<Self> {
        let mut notes = Vec::new();
        let names = Names::pair(shapes, &rules.renames, rules.mask != Scope::default())?;
        let mut key_entries = Vec::new();
        for key in keys {
            let entry = names.key(key)?;
            if !key_entries.contains(&entry) {
                key_entries.push(entry);
            }
        }
        let mut kept =
            vec![rules.select.is_empty() || rules.select.iter().any(|name| name == "*"); names.entries.len()];
        for name in rules.select.iter().filter(|&name| name != "*") {
            kept[names.find(name, "--select")?] = true;
        }
        for name in &rules.drop {
            match names.lookup(name, "--drop")? {
                Some(entry) if key_entries.contains(&entry) => {
                    notes.push(format!("{} is a key, so it is not dropped", quoted(name)))
                }
                Some(entry) => kept[entry] = false,
                None => notes.push(names.unknown(name, "--drop").to_string()),
            }
        }
        let mut column_rules = ColumnRules::resolve(&names, rules, &mut notes)?;
        mask_possible_renames(&names, &mut column_rules, &mut notes);
        let carried = rules.carried.iter().map(|name| names.find(name, "--ignore")).collect::<Result<Vec<_>>>()?;
        if let Some(&key) = carried.iter().find(|entry| key_entries.contains(entry)) {
            return Err(Error::usage(format!(
                "--ignore: {} is a key, so it cannot be ignored",
                quoted(names.name(key))
            )));
        }
        let is_paired = |entry: usize| names.entries[entry].iter().all(Option::is_some) && !carried.contains(&entry);
        let others = (0..kept.len()).filter(|entry| kept[*entry] && !key_entries.contains(entry));
        let (paired, alone): (Vec<_>, Vec<_>) = others.partition(|&entry| is_paired(entry));
        if keys.is_empty() && paired.is_empty() {
            return Err(Error::usage("the tables have no column in common to compare; pair some with --rename"));
        }

        let sides = shapes.each_ref().map(|shape| Side { has_dialect: shape.text.has_dialect, ..Side::default() });
        let mut plan = Self { keys: Vec::new(), values: Vec::new(), sides, notes };
        for &entry in key_entries.iter().chain(&paired).chain(&alone) {
            let columns = SIDES.map(|side| names.entries[entry][side].map(|index| &shapes[side].columns[index]));
            for side in SIDES {
                if let Some((index, column)) = names.entries[entry][side].zip(columns[side]) {
                    if let Type::Unreadable(reason) = &column.kind {
                        let (side, name) = (SIDE_NAMES[side], quoted(&column.name));
                        return Err(Error::input(format!("{side}: column {name}: {reason}; --drop leaves it out")));
                    }
                    plan.sides[side].read.push(index);
                    plan.sides[side].columns.push(Column::new(names.name(entry), column.kind.clone()));
                    plan.sides[side].masked.push(column_rules[entry].masked);
                }
            }
            if let ([Some(source), Some(target)], true) = (columns, is_paired(entry)) {
                let role = if key_entries.contains(&entry) {
                    Role::Key
                } else if keys.is_empty() {
                    Role::Keyless
                } else {
                    Role::Value
                };
                let pair = Pair::new([source, target], shapes, role, &column_rules[entry], &mut plan.notes);
                if role == Role::Key { plan.keys.push(pair) } else { plan.values.push(pair) }
            }
        }
        Ok(plan)
    }

    /// Logs the pairs of columns. One-sided columns are left out, since under a mask their names may be values.
    pub fn log(&self) {
        for (position, pair) in self.pairs().enumerate().filter(|_| log::log_enabled!(log::Level::Debug)) {
            let (role, name) = (if position < self.keys.len() { "key" } else { "column" }, quoted(&pair.name));
            let [source, target] = pair.kinds.each_ref().map(|kind| printable(&kind.to_string()));
            log::debug!(
                "{role} {name}: {source} against {target}, as {}, by {:?}",
                pair.equality.domain.noun(),
                pair.conversions
            );
        }
    }

    pub fn is_keyed(&self) -> bool {
        !self.keys.is_empty()
    }

    /// How many cells at the start of a row belong to pairs.
    pub fn paired(&self) -> usize {
        self.keys.len() + self.values.len()
    }

    pub fn pairs(&self) -> impl Iterator<Item = &Pair> {
        self.keys.iter().chain(&self.values)
    }

    /// The columns that have no partner.
    pub fn only_in(&self, side: usize) -> &[Column] {
        &self.sides[side].columns[self.paired()..]
    }
}

/// Pairs the columns by name, and returns each one's index on each side.
pub(crate) fn partners(shapes: &[Shape; 2], renames: &[(String, String)]) -> Result<Vec<[Option<usize>; 2]>> {
    Ok(Names::pair(shapes, renames, false)?.entries)
}

/// If a masked column has no partner, masks the other side's one-sided columns too. Any of them may be it under another
/// name.
fn mask_possible_renames(names: &Names, column_rules: &mut [ColumnRules], notes: &mut Vec<String>) {
    let alone_on =
        |side: usize| (0..names.entries.len()).filter(move |&entry| names.entries[entry][1 - side].is_none());
    let hides = SIDES.map(|side| alone_on(side).any(|entry| column_rules[entry].masked));
    let exposed: Vec<usize> = SIDES
        .into_iter()
        .filter(|&side| hides[1 - side])
        .flat_map(alone_on)
        .filter(|&entry| !column_rules[entry].masked)
        .collect();
    if !exposed.is_empty() {
        let exposed_names: Vec<_> = exposed.iter().map(|&entry| names.name(entry)).collect();
        notes.push(format!("{} masked too, since a masked column may have been renamed", listed(&exposed_names, 5)));
    }
    exposed.into_iter().for_each(|entry| column_rules[entry].masked = true);
}

/// The rules that fall on one column.
#[derive(Clone, Default)]
struct ColumnRules {
    forced: Option<crate::rules::ColumnType>,
    text: TextRules,
    tolerance: Tolerance,
    has_own_tolerance: bool,
    masked: bool,
}

impl ColumnRules {
    fn resolve(names: &Names, rules: &Rules, notes: &mut Vec<String>) -> Result<Vec<Self>> {
        let mut all = vec![Self::default(); names.entries.len()];
        for (name, kind) in &rules.types {
            all[names.find(name, "--type")?].forced = Some(*kind);
        }
        let mut switch = |scope: &Scope, flag: &str, field: fn(&mut Self) -> &mut bool| {
            all.iter_mut().for_each(|column_rules| *field(column_rules) = scope.all);
            scope.columns.iter().try_for_each(|name| names.find(name, flag).map(|entry| *field(&mut all[entry]) = true))
        };
        switch(&rules.trim, "--trim", |column_rules| &mut column_rules.text.trim)?;
        switch(&rules.ignore_case, "--ignore-case", |column_rules| &mut column_rules.text.ignore_case)?;
        switch(&rules.empty_is_null, "--empty-is-null", |column_rules| &mut column_rules.text.empty_is_null)?;
        switch(&rules.ignore_order, "--ignore-order", |column_rules| &mut column_rules.text.ignore_order)?;
        switch(&rules.mask, "--mask", |column_rules| &mut column_rules.masked)?;

        let mut set = |given: &PerColumn, flag: &str, apply: fn(&mut Tolerance, &str) -> Result<()>| {
            if let Some(text) = &given.general {
                all.iter_mut().try_for_each(|column_rules| apply(&mut column_rules.tolerance, text))?;
            }
            given.own.iter().try_for_each(|(name, text)| {
                let column_rules = &mut all[names.find(name, flag)?];
                column_rules.has_own_tolerance = true;
                apply(&mut column_rules.tolerance, text)
            })
        };
        set(&rules.tolerance, "--tolerance", |tolerance, text| {
            parse_amount(text).map(|amount| tolerance.absolute = Some(amount))
        })?;
        set(&rules.rel_tolerance, "--rel-tolerance", |tolerance, text| {
            parse_amount(text).map(|share| tolerance.relative = Some(share))
        })?;
        set(&rules.time_tolerance, "--time-tolerance", |tolerance, text| {
            parse_time_tolerance(text).map(|nanos| tolerance.time = Some(nanos))
        })?;
        for (own, other, flag) in [
            (&rules.tolerance, &rules.rel_tolerance, "--rel-tolerance"),
            (&rules.rel_tolerance, &rules.tolerance, "--tolerance"),
        ] {
            let is_overridden =
                |name: &String| other.general.is_none() || other.own.iter().any(|(column, _)| column == name);
            let both: Vec<_> = own.own.iter().map(|(name, _)| name).filter(|name| !is_overridden(name)).collect();
            notes.extend((!both.is_empty()).then(|| {
                format!("the general {flag} also applies to {}; {flag} COL=0 turns it off there", listed(&both, 5))
            }));
        }
        Ok(all)
    }
}
