//! Pairs the columns of two tables, and decides how each pair is compared.

mod column_rules;
mod exceptions;
mod fields;
mod filters;
mod names;
mod narrow;
mod pair;
mod shape;
mod sides;

use std::collections::BTreeSet;

use column_rules::ColumnRules;
pub(crate) use names::{Names, near_miss};
pub(crate) use narrow::{Mention, has_key, mentions, narrowed};
pub(crate) use pair::{Conversion, Pair, Role};
pub(crate) use shape::{SIDE_NAMES, SIDES, SOURCE, Shape, TARGET};
pub(crate) use sides::*;

use crate::cell::{Cells, LEAST_COUNTED_BYTES};
use crate::error::{Error, Result};
use crate::exception::{Exception, ExceptionKind, Remarks};
use crate::rules::Rules;
use crate::value::{Column, Type};
use crate::wording::{column_names, listed, printable, quoted};

/// Which columns are read, and how they pair. A row holds the keys, then the compared values, then the columns that
/// only its side has.
pub(crate) struct Plan {
    pub keys: Vec<Pair>,
    pub values: Vec<Pair>,
    /// Columns that are not compared, but that the source's rows end with, since a patch needs them. Each has its
    /// index among the target's columns.
    pub left_out: Vec<(Pair, usize)>,
    /// The columns whose order is compared, each with its position in a row.
    pub order: Vec<(usize, Pair)>,
    pub sides: [Side; 2],
    pub remarks: Remarks,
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

impl Side {
    /// The items of a row's lists and documents, but for the cells that the `other` row has too.
    #[inline]
    pub fn items(&self, row: &[u8], other: &[u8]) -> usize {
        if row.len() < LEAST_COUNTED_BYTES {
            return 0;
        }
        let (cells, mut others) = (Cells(row).zip(&self.columns), Cells(other));
        cells.filter(|(cell, _)| others.next() != Some(*cell)).map(|(cell, column)| cell.items(&column.kind)).sum()
    }

    /// The positions of a row's first cells, in the order of the table's own columns.
    pub fn table_order(&self, cells: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..cells).collect();
        order.sort_by_key(|&position| self.read[position]);
        order
    }
}

impl Plan {
    pub fn new(shapes: &[Shape; 2], keys: &[String], rules: &Rules) -> Result<Self> {
        let mut remarks = Remarks::default();
        let names = Names::pair(shapes, &rules.renames, rules.redacts())?;
        let mut key_entries = Vec::new();
        for key in keys {
            let entry = names.key(key)?;
            if !key_entries.contains(&entry) {
                key_entries.push(entry);
            }
        }
        let mut kept =
            vec![rules.select.is_empty() || rules.select.iter().any(|name| name == "*"); names.entries.len()];
        let mut column_rules = ColumnRules::resolve(&names, rules, &mut remarks)?;
        let field_path = |name, flag| fields::field_path(name, flag, &names, shapes, &key_entries);
        let mut parts = Vec::new();
        for name in rules.select.iter().filter(|&name| name != "*") {
            match field_path(name, "--select")? {
                Some(part) => parts.push((name, part)),
                None => kept[names.find(name, "--select")?] = true,
            }
        }
        parts.retain(|&(_, (entry, _))| !kept[entry]);
        for (name, (entry, path)) in parts {
            kept[entry] = true;
            column_rules[entry].fields.selected.push(path.into());
            remarks.except(Exception::uncounted(
                ExceptionKind::LeftOut,
                "fields",
                format!("those beside {}", quoted(name)),
            ));
        }
        for name in &rules.drop {
            if let Some((entry, path)) = field_path(name, "--drop")? {
                column_rules[entry].fields.dropped.push(path.into());
                remarks.except(Exception::left_out(1, "field", quoted(name)));
                continue;
            }
            match names.lookup(name, "--drop")? {
                Some(entry) if key_entries.contains(&entry) => {
                    remarks.advise(format!("{} is a key, so it is not dropped", quoted(name)))
                }
                Some(entry) => kept[entry] = false,
                None => {
                    near_miss(name, (0..kept.len()).map(|entry| names.name(entry)), rules).map_or(Ok(()), Err)?;
                    remarks.advise(names.unknown(name, "--drop").to_string())
                }
            }
        }
        mask_possible_renames(&names, &mut column_rules, &mut remarks);
        let mut carried = Vec::new();
        for name in &rules.carried {
            match field_path(name, "--ignore")? {
                Some((entry, path)) => column_rules[entry].fields.dropped.push(path.into()),
                None => carried.push(names.find(name, "--ignore")?),
            }
        }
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
            let unwrapping =
                SIDES.into_iter().find_map(|side| Some(names::unwrapping(shapes[side].wrapped_in.as_deref()?, side)));
            let advice = unwrapping.unwrap_or("pair some with --rename".into());
            return Err(Error::usage(format!("the tables have no column in common to compare; {advice}")));
        }

        let sides = shapes.each_ref().map(|shape| Side { has_dialect: shape.text.has_dialect, ..Side::default() });
        let ordered = ordered_entries(&names, rules, &key_entries, &paired)?;
        let mut plan = Self { sides, remarks, ..Self::of_whole_rows(Vec::new()) };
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
                let pair = Pair::new([source, target], shapes, role, &column_rules[entry], &mut plan.remarks);
                if ordered.contains(&entry) {
                    let own = ColumnRules { tolerance: pair.equality.tolerance.clone(), ..column_rules[entry].clone() };
                    let pair = Pair::new([source, target], shapes, Role::Keyless, &own, &mut Remarks::default());
                    plan.order.push((plan.paired(), pair));
                }
                if role == Role::Key { plan.keys.push(pair) } else { plan.values.push(pair) }
            }
        }
        plan.remarks.except(exceptions::unread_columns(&names, &plan.sides));
        plan.remarks.extend(exceptions::of_rules(&plan));
        Ok(plan)
    }

    /// Has the source's rows bring the columns that both sides have and the rules leave out.
    pub fn read_left_out(&mut self, shapes: &[Shape; 2], rules: &Rules) -> Result<()> {
        let source = &mut self.sides[SOURCE];
        let read: std::collections::HashSet<usize> = source.read.iter().copied().collect();
        for entry in partners(shapes, &rules.renames)? {
            let [Some(own), Some(other)] = entry else { continue };
            let columns = [&shapes[SOURCE].columns[own], &shapes[TARGET].columns[other]];
            if !read.contains(&own) && !matches!(columns[SOURCE].kind, Type::Unreadable(_)) {
                self.left_out.push((
                    Pair::new(columns, shapes, Role::Value, &ColumnRules::default(), &mut Remarks::default()),
                    other,
                ));
                source.read.push(own);
                source.columns.push(columns[SOURCE].clone());
                source.masked.push(false);
            }
        }
        Ok(())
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

    /// The plan for rows that have nothing but their keys.
    pub fn keys_alone(&self) -> Self {
        let count = self.keys.len();
        let sides = self.sides.each_ref().map(|side| Side {
            read: side.read[..count].into(),
            columns: side.columns[..count].into(),
            masked: side.masked[..count].into(),
            has_dialect: side.has_dialect,
        });
        Self { keys: self.keys.clone(), sides, ..Self::of_whole_rows(Vec::new()) }
    }

    /// A plan that serves only to digest these columns.
    pub fn of_whole_rows(values: Vec<Pair>) -> Self {
        let (keys, left_out, order, sides, remarks) = Default::default();
        Self { keys, values, left_out, order, sides, remarks }
    }

    pub fn is_keyed(&self) -> bool {
        !self.keys.is_empty()
    }

    /// Whether rows have no key, but may pair off within a tolerance.
    pub fn pairs_off(&self) -> bool {
        !self.is_keyed() && self.values.iter().any(Pair::has_tolerance)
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
        &self.sides[side].columns[self.paired()..self.width(side)]
    }

    /// How many cells at the start of a side's row take part in the comparison.
    pub fn width(&self, side: usize) -> usize {
        self.sides[side].read.len() - if side == SOURCE { self.left_out.len() } else { 0 }
    }
}

/// Pairs the columns by name, and returns each one's index on each side.
pub(crate) fn partners(shapes: &[Shape; 2], renames: &[(String, String)]) -> Result<Vec<[Option<usize>; 2]>> {
    Ok(Names::pair(shapes, renames, false)?.entries)
}

/// The columns whose order `--ordered` compares. Unique keys stand for their rows, so a changed cell is no disorder.
fn ordered_entries(names: &Names, rules: &Rules, keys: &[usize], values: &[usize]) -> Result<BTreeSet<usize>> {
    let (compared, mut entries) = (BTreeSet::from_iter([keys, values].concat()), BTreeSet::new());
    for given in &rules.ordered.0 {
        if given == "*" {
            entries.extend(if keys.is_empty() || rules.allow_duplicates {
                compared.clone()
            } else {
                keys.iter().copied().collect()
            });
            continue;
        }
        for name in if names.lookup(given, "--ordered")?.is_some() { vec![given.clone()] } else { column_names(given) }
        {
            let entry = Some(names.find(&name, "--ordered")?).filter(|entry| compared.contains(entry));
            let why = || Error::usage(format!("--ordered: {} is left out, or is on one side only", quoted(&name)));
            entries.insert(entry.ok_or_else(why)?);
        }
    }
    Ok(entries)
}

/// If a masked column has no partner, masks the other side's one-sided columns too. Any of them may be it under another
/// name.
fn mask_possible_renames(names: &Names, column_rules: &mut [ColumnRules], remarks: &mut Remarks) {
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
        remarks
            .advise(format!("{} masked too, since a masked column may have been renamed", listed(&exposed_names, 5)));
    }
    exposed.into_iter().for_each(|entry| column_rules[entry].masked = true);
}
