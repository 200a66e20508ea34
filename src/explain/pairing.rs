//! Finds the rules under which one-sided keys, or whole rows, would pair.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::likeness::likeness;
use super::remedy::{Remedy, Rule};
use super::signature::{Pattern, classify};
use super::spelling::{Spelling, from_base64, hex_digits};
use crate::cell::{Cell, Cells};
use crate::plan::{Pair, Plan, SOURCE, TARGET};
use crate::rules::ColumnType;
use crate::value::{Domain, Type, Value};
use crate::wording::counted;

/// Most rows are ruled out of the sample by the hash of this many cells, and their other cells are never read.
const FIRST_CELLS: usize = 2;

/// The columns by which rows pair.
pub(super) fn deciding(plan: &Plan) -> &[Pair] {
    if plan.is_keyed() { &plan.keys } else { &plan.values }
}

/// How many keys or rows are sampled, and the most bytes that one may have.
fn limits(plan: &Plan) -> (usize, usize) {
    if plan.is_keyed() { (300, 800) } else { (100, 4096) }
}

/// Whether a rule could make two cells pair that do not.
fn may_be_respelled(pair: &Pair) -> bool {
    let has_one_spelling = |kind: &Type| !(kind.is_text() || kind.is_nested() || matches!(kind, Type::Json));
    !pair.kinds.iter().all(has_one_spelling) || matches!(pair.equality.domain, Domain::Any | Domain::Json)
}

/// A sample of one side's unpaired keys, or whole rows. It goes by a hash that overlooks spelling, so that both sides
/// sample the same ones.
#[derive(Default)]
pub(super) struct Alike(BTreeMap<[u64; 2], Sampled>);

struct Sampled {
    /// The least cells among the rows that have this hash.
    cells: Vec<u8>,
    rows: u64,
}

impl Alike {
    pub fn see(&mut self, side: usize, row: &[u8], plan: &Plan) {
        let (pairs, (size, longest)) = (deciding(plan), limits(plan));
        if !pairs.iter().any(may_be_respelled) {
            return;
        }
        let fold = |hash: u64, (pair, cell): (&Pair, Cell)| {
            xxh3_64_with_seed(&likeness(&as_meant(pair, side, cell)).to_le_bytes(), hash)
        };
        let mut cells = pairs.iter().zip(Cells(row));
        let first = cells.by_ref().take(FIRST_CELLS).fold(0, fold);
        if self.last(size).is_none_or(|last| first <= last[0]) {
            let whole = Cells(row).take_bytes(pairs.len());
            if whole.len() <= longest {
                self.offer([first, cells.fold(first, fold)], whole, 1, size);
            }
        }
    }

    /// The greatest hash of a sample that is full.
    fn last(&self, size: usize) -> Option<[u64; 2]> {
        self.0.last_key_value().filter(|_| self.0.len() >= size).map(|(&hash, _)| hash)
    }

    fn offer(&mut self, hash: [u64; 2], cells: &[u8], rows: u64, size: usize) {
        if self.last(size).is_none_or(|last| hash <= last) {
            let known = self.0.entry(hash).or_insert_with(|| Sampled { cells: cells.to_vec(), rows: 0 });
            known.rows += rows;
            if cells < &known.cells[..] {
                known.cells = cells.to_vec();
            }
        }
        if self.0.len() > size {
            self.0.pop_last();
        }
    }

    pub fn absorb(&mut self, other: &Self, plan: &Plan) {
        other.0.iter().for_each(|(&hash, own)| self.offer(hash, &own.cells, own.rows, limits(plan).0));
    }
}

/// Reads a cell for hashing. Text that is compared with bytes is taken for hex or base64 if it can be, though the rules
/// in force may take it for its own UTF-8.
fn as_meant<'a>(pair: &'a Pair, side: usize, cell: Cell<'a>) -> Value<'a> {
    match pair.value(side, cell) {
        Value::Text(text) if matches!(pair.equality.domain, Domain::Binary | Domain::Uuid) => {
            let digits = hex_digits(&text).unwrap_or(&text);
            let is_hex = digits.bytes().all(|byte| byte.is_ascii_hexdigit() || b"{-}".contains(&byte));
            if is_hex { None } else { from_base64(&text) }.unwrap_or(Value::Text(text))
        }
        // These bytes look like hex, so text that holds them is not read as its own UTF-8.
        Value::Binary(bytes) if str::from_utf8(&bytes).ok().and_then(hex_digits).is_some() => {
            Value::Text(String::from_utf8_lossy(&bytes).into_owned().into())
        }
        value => pair.equality.interpreters[side].interpret(value, &pair.equality.domain),
    }
}

/// Says how many one-sided keys or rows would pair, and under which rules. `rows` are the one-sided rows.
pub(super) fn pairing_hints(alike: [&Alike; 2], rows: [u64; 2], plan: &Plan) -> Vec<String> {
    let threshold = alike.iter().filter_map(|side| side.last(limits(plan).0)).min();
    let sample = || alike[SOURCE].0.range(..=threshold.unwrap_or([u64::MAX; 2]));
    let mut counts = BTreeMap::<Vec<String>, u64>::new();
    for (hash, source) in sample() {
        let Some(target) = alike[TARGET].0.get(hash) else { continue };
        let cells = Cells(&source.cells).zip(Cells(&target.cells));
        let parts = deciding(plan).iter().zip(cells).map(|(pair, cells)| pairing_rules(pair, cells.into()));
        if let Some(remedies) = parts.collect::<Option<Vec<_>>>() {
            let mut flags = Vec::new();
            for flag in remedies.concat().iter().map(Remedy::flag) {
                flags.extend((!flags.contains(&flag)).then_some(flag));
            }
            *counts.entry(flags).or_default() += if plan.is_keyed() { 1 } else { source.rows.min(target.rows) };
        }
    }
    let mut counts: Vec<_> = counts.into_iter().filter(|(flags, _)| !flags.is_empty()).collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let sampled: u64 = sample().map(|(_, own)| own.rows).sum();
    let noun = if plan.is_keyed() { "one-sided key" } else { "one-sided row" };
    let hint = |(flags, count): (Vec<String>, u64)| {
        let estimate = (count as f64 / sampled as f64 * rows[SOURCE] as f64) as u64;
        let (about, count) = if threshold.is_some() { ("about ", estimate.min(rows[TARGET])) } else { ("", count) };
        format!("{about}{} would pair with {}", counted(count, noun), flags.join(" "))
    };
    counts.into_iter().take(3).map(hint).collect()
}

/// The narrowest rules that give two cells one canonical form. A tolerance never does.
fn pairing_rules(pair: &Pair, cells: [Cell; 2]) -> Option<Vec<Remedy>> {
    use ColumnType::{Binary, Boolean, Json, Number, Timestamp, Uuid};
    let pairs_under = |rules: &Vec<Rule>| {
        Rule::trial(pair, rules).pairs(pair.value(SOURCE, cells[SOURCE]), pair.value(TARGET, cells[TARGET]))
    };
    if pairs_under(&Vec::new()) {
        return Some(Vec::new());
    }
    let switches = [Rule::Trim, Rule::IgnoreCase, Rule::EmptyIsNull, Rule::IgnoreOrder].map(|rule| vec![rule]);
    let mut choices: Vec<Vec<Rule>> = switches.into_iter().chain([vec![Rule::Trim, Rule::IgnoreCase]]).collect();
    if let Pattern::Spelling(spelling @ (Spelling::Local { .. } | Spelling::Base64 { .. })) =
        classify(pair, cells, &mut Vec::new()).pattern
    {
        choices.push(Rule::for_spelling(spelling, pair).into_iter().map(Rule::without_tolerance).collect());
    }
    if pair.equality.domain.has_binary() {
        choices.extend(
            [SOURCE, TARGET].map(|side| vec![Rule::Reading { side, name: "binaryFormat", value: "raw".into() }]),
        );
    }
    // Digits may be a number or hex, and bytes on the other side tell which.
    let types = match pair.equality.domain {
        Domain::Binary | Domain::Uuid => &[Binary, Uuid][..],
        _ => &[Number, Timestamp, Boolean, Uuid, Binary, Json],
    };
    choices.extend(types.iter().map(|&kind| vec![Rule::Type(kind)]));
    choices.push(vec![Rule::Type(Json), Rule::IgnoreOrder]);
    let rules = choices.into_iter().find(pairs_under)?;
    Some(rules.into_iter().map(|rule| Remedy { column: pair.name.clone(), rule }).collect())
}
