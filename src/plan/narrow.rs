//! Fits the rules that are given for many tables to the columns of one pair.

use std::collections::HashSet;

use super::names::Names;
use super::shape::{SIDES, SOURCE, Shape, TARGET};
use crate::error::Result;
use crate::filter::Expression;
use crate::rules::{FILTER_FLAGS, Rules};
use crate::value::loose_name;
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
    let mut rules = all.clone();
    retain(&mut rules, |Mention { flag, columns }| {
        if let ("--rename", [source, target]) = (*flag, &columns[..]) {
            return has(SOURCE, source) && has(TARGET, target);
        }
        let lacking: Vec<_> = columns.iter().filter(|name| !has(SOURCE, name) && !has(TARGET, name)).collect();
        if !lacking.is_empty() && FILTER_FLAGS.contains(flag) {
            let lacking = if all.is_discreet() { "a column of it".into() } else { listed(&lacking, 4) };
            notes.push(format!("a {flag} does not apply here, since the table lacks {lacking}"));
        }
        lacking.is_empty()
    });
    rules
}

/// Whether both tables have all these columns.
pub(crate) fn has_key(shapes: &[Shape; 2], key: &[String], rules: &Rules) -> Result<bool> {
    let names = Names::pair(shapes, &rules.renames, rules.is_discreet())?;
    Ok(key.iter().all(|column| names.key(column).is_ok()))
}

fn retain(rules: &mut Rules, mut keep: impl FnMut(&Mention) -> bool) {
    let is_discreet = rules.is_discreet();
    rules
        .renames
        .retain(|(source, target)| keep(&Mention { flag: "--rename", columns: vec![source.into(), target.into()] }));
    for (flag, conditions) in FILTER_FLAGS.into_iter().zip(&mut rules.filters) {
        conditions.retain(|text| match Expression::parse(text, is_discreet) {
            Ok(expression) => keep(&Mention { flag, columns: expression.names }),
            Err(_) => true,
        });
    }
    let mut keep_one = |flag, name: &str| name == "*" || keep(&Mention { flag, columns: vec![name.into()] });
    rules.types.retain(|(name, _)| keep_one("--type", name));
    for (flag, names) in [
        ("--select", &mut rules.select),
        ("--drop", &mut rules.drop),
        ("--trim", &mut rules.trim.columns),
        ("--ignore-case", &mut rules.ignore_case.columns),
        ("--empty-is-null", &mut rules.empty_is_null.columns),
        ("--ignore-order", &mut rules.ignore_order.columns),
        ("--mask", &mut rules.mask.columns),
    ] {
        names.retain(|name| keep_one(flag, name));
    }
    for (flag, amounts) in [
        ("--tolerance", &mut rules.tolerance),
        ("--rel-tolerance", &mut rules.rel_tolerance),
        ("--time-tolerance", &mut rules.time_tolerance),
    ] {
        amounts.own.retain(|(name, _)| keep_one(flag, name));
    }
}
