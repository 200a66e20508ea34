//! Fits the rules that are given for many tables to the columns of one pair.

use std::collections::HashSet;

use super::names::Names;
use super::shape::{SIDES, SOURCE, Shape, TARGET};
use crate::error::Result;
use crate::options::Options;
use crate::rules::{FILTER_FLAGS, Rules};
use crate::value::{loose_name, path_below};
use crate::wording::listed;

/// One rule that names columns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mention {
    pub flag: &'static str,
    pub columns: Vec<String>,
}

/// The rules' mentions of columns, in the order of their flags.
pub(crate) fn mentions(rules: &Rules) -> Vec<Mention> {
    let mut all = Vec::new();
    retain(&mut rules.clone(), |mention| {
        all.push(mention.clone());
        true
    });
    all
}

/// The rules without those whose columns these tables lack. Nothing is forgiven or left out in their place.
pub(crate) fn narrowed(all: &Rules, shapes: &[Shape; 2], notes: &mut Vec<String>) -> Rules {
    let names: [HashSet<_>; 2] =
        SIDES.map(|side| shapes[side].columns.iter().map(|column| loose_name(&column.name)).collect());
    let has = |side: usize, name: &String| names[side].contains(&loose_name(name));
    let is_path = |name: &String| {
        let mut columns = shapes.iter().flat_map(|shape| &shape.columns).filter(|_| name.contains('.'));
        columns
            .any(|column| path_below(name, &column.name).is_some_and(|path| column.kind.has_field(path) != Some(false)))
    };
    let mut rules = all.clone();
    retain(&mut rules, |Mention { flag, columns }| {
        if let ("--rename", [source, target]) = (*flag, &columns[..]) {
            return has(SOURCE, source) && has(TARGET, target);
        }
        let lacking: Vec<_> = columns
            .iter()
            .filter(|name| {
                !(has(SOURCE, name) || has(TARGET, name) || ["--drop", "--select"].contains(flag) && is_path(name))
            })
            .collect();
        if !lacking.is_empty() && FILTER_FLAGS.contains(flag) {
            let lacking = if all.redacts() { "a column of it".into() } else { listed(&lacking, 4) };
            notes.push(format!("a {flag} does not apply here, since the table lacks {lacking}"));
        }
        lacking.is_empty()
    });
    rules
}

/// Whether both tables have all these columns.
pub(crate) fn has_key(shapes: &[Shape; 2], key: &[String], rules: &Rules) -> Result<bool> {
    let names = Names::pair(shapes, &rules.renames, rules.redacts())?;
    Ok(key.iter().all(|column| names.key(column).is_ok()))
}

fn retain(rules: &mut Rules, mut keep: impl FnMut(&Mention) -> bool) {
    for (own, kind) in rules.each() {
        kind.retain(&mut |columns| keep(&Mention { flag: own.flag, columns }));
    }
}
