//! What the keys that only one side has have in common.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::baseline::{Baseline, is_whole};
use super::columns::likeness;
use super::context::Context;
use super::extent::{Extent, has_ranks, rank};
use super::findings::KeyRange;
use super::pairs::SHORT_CELL;
use super::remedy::{Remedy, Rule};
use super::signature::{Pattern, classify, is_unparsed};
use super::spelling::Spelling;
use super::unparsed::unparsed_note;
use crate::cell::{Cell, Cells};
use crate::plan::{Pair, Plan, SIDES};
use crate::rules::ColumnType;
use crate::value::{Domain, Type, Value, Verdict};
use crate::wording::{counted, quoted};

const SAMPLE_SIZE: usize = 300;

#[derive(Default)]
pub(super) struct Lone {
    pub count: u64,
    pub extent: Extent,
    /// The least and the greatest cell of the first key column.
    ends: Option<[(Order, Vec<u8>); 2]>,
    /// Keys by a hash that overlooks how they are spelled, so that both sides sample the same ones.
    alike: BTreeMap<u64, Vec<u8>>,
    /// By key column: how many do not parse, and the least of them.
    unparsed: BTreeMap<usize, (u64, Vec<u8>)>,
}

/// Whole numbers go by value, also when they are text.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    Whole(i64),
    Other(Vec<u8>),
}

impl Order {
    fn of(cell: Cell, kind: &Type) -> Self {
        let whole = match kind {
            Type::Int { signed: true, .. } => cell.body().map(|_| cell.int()),
            Type::Text | Type::Untyped => str::from_utf8(cell.bytes()).ok().and_then(|text| text.parse().ok()),
            _ => None,
        };
        whole.map(Self::Whole).unwrap_or_else(|| {
            let mut bytes = Vec::new();
            cell.value(kind).write_ordered(&mut bytes);
            Self::Other(bytes)
        })
    }
}

impl Lone {
    pub fn see(&mut self, side: usize, row: &[u8], context: &Context) {
        let plan = context.plan;
        self.count += 1;
        self.extent.see(context.tracked[side].ranks(row));
        let key = Cells(row).take_bytes(plan.keys.len());
        let Some(first) = Cells(key).next().filter(|_| key.len() <= 4 * SHORT_CELL) else { return };
        self.extend(&Order::of(first, &plan.keys[0].kinds[side]), first.0);
        if !plan.keys.iter().any(|pair| pair.kinds.iter().any(Type::is_text)) {
            return;
        }
        let mut hash = 0;
        for (position, (pair, cell)) in plan.keys.iter().zip(Cells(key)).enumerate() {
            let value = pair.equality.read(side, cell.value(&pair.kinds[side]));
            hash = xxh3_64_with_seed(&likeness(&value).to_le_bytes(), hash);
            if is_unparsed(pair, &value) {
                self.add_unparsed(position, 1, cell.0);
            }
        }
        self.offer(hash, key);
    }

    fn extend(&mut self, order: &Order, cell: &[u8]) {
        let end = || (order.clone(), cell.to_vec());
        let [least, greatest] = self.ends.get_or_insert_with(|| [end(), end()]);
        if (order, cell) < (&least.0, &least.1) {
            *least = end();
        } else if (order, cell) > (&greatest.0, &greatest.1) {
            *greatest = end();
        }
    }

    fn offer(&mut self, hash: u64, key: &[u8]) {
        let has_room =
            self.alike.len() < SAMPLE_SIZE || self.alike.last_key_value().is_some_and(|(&last, _)| hash <= last);
        if has_room && self.alike.get(&hash).is_none_or(|known| key < &known[..]) {
            self.alike.insert(hash, key.to_vec());
        }
        if self.alike.len() > SAMPLE_SIZE {
            self.alike.pop_last();
        }
    }

    fn add_unparsed(&mut self, position: usize, count: u64, cell: &[u8]) {
        let (total, least) = self.unparsed.entry(position).or_insert_with(|| (0, cell.to_vec()));
        *total += count;
        if cell < &least[..] {
            *least = cell.to_vec();
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.count += other.count;
        self.extent.absorb(&other.extent);
        other.ends.iter().flatten().for_each(|(order, cell)| self.extend(order, cell));
        other.alike.iter().for_each(|(&hash, key)| self.offer(hash, key));
        other.unparsed.iter().for_each(|(&position, (count, cell))| self.add_unparsed(position, *count, cell));
    }

    /// Whether the ends of the first key column are numbers, dates or times.
    pub fn has_ranked_keys(&self, side: usize, plan: &Plan) -> bool {
        let is_ranked = |cell: &[u8]| has_ranks(&plan.keys[0], side) && rank(Cell(cell), &plan.keys[0], side).is_some();
        self.ends.iter().flatten().all(|(_, cell)| is_ranked(cell))
    }

    /// The keys lie together if they fill their range, or if the sample finds no partnered key in it where it should.
    pub fn key_range(&self, side: usize, baseline: &Baseline, context: &Context) -> Option<KeyRange> {
        let ([least, greatest], pair) = (self.ends.as_ref()?, context.plan.keys.first()?);
        let partnered = baseline.pairs().map(|rows| { rows[side] }.cell()).filter(|&cell| is_whole(cell));
        let orders: Vec<Order> = partnered.map(|cell| Order::of(cell, &pair.kinds[side])).collect();
        let is_filled =
            matches!((&least.0, &greatest.0), (&Order::Whole(a), &Order::Whole(b)) if b.abs_diff(a) < self.count);
        let is_run = !orders.is_empty()
            && !orders.iter().any(|order| least.0 < *order && *order < greatest.0)
            && (self.count >= 3 && is_filled || self.count >= 8 && orders.len() >= 20);
        let [first, last] = [least, greatest].map(|(_, cell)| context.show_briefly(side, 0, Cell(cell)));
        (is_run && !pair.masked && least.0 != greatest.0).then_some(KeyRange {
            column: pair.name.clone(),
            first: first?,
            last: last?,
        })
    }
}

pub(super) fn unparsed_keys(lone: &[Lone; 2], context: &Context) -> Vec<String> {
    let note = |side: usize, position: usize, (count, cell): &(u64, Vec<u8>)| {
        let pair = &context.plan.keys[position];
        let what = format!("{} of the key {}", counted(*count, "cell"), quoted(&pair.name));
        unparsed_note(&what, pair, side, context.show_briefly(side, position, Cell(cell)).as_deref())
    };
    let found = SIDES
        .into_iter()
        .flat_map(|side| lone[side].unparsed.iter().map(move |(&position, found)| (side, position, found)));
    found.map(|(side, position, found)| note(side, position, found)).collect()
}

/// Says how many one-sided keys would pair, and under which rules.
pub(super) fn pairing_hints(lone: &[Lone; 2], plan: &Plan) -> Vec<String> {
    let last =
        |side: &Lone| side.alike.last_key_value().filter(|_| side.alike.len() == SAMPLE_SIZE).map(|(&hash, _)| hash);
    let threshold = lone.iter().filter_map(last).min();
    let mut counts = BTreeMap::<String, u64>::new();
    for (hash, source) in lone[0].alike.range(..=threshold.unwrap_or(u64::MAX)) {
        let Some(target) = lone[1].alike.get(hash) else { continue };
        let parts = plan
            .keys
            .iter()
            .zip(Cells(source).zip(Cells(target)))
            .map(|(pair, cells)| pairing_rules(pair, cells.into()));
        if let Some(remedies) = parts.collect::<Option<Vec<_>>>() {
            *counts.entry(remedies.concat().iter().map(Remedy::flag).collect::<Vec<_>>().join(" ")).or_default() += 1;
        }
    }
    let mut counts: Vec<_> = counts.into_iter().filter(|(flags, _)| !flags.is_empty()).collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let hint = |(flags, count): (String, u64)| match threshold {
        None => format!("{} would pair with {flags}", counted(count, "one-sided key")),
        Some(threshold) => {
            let estimate = (count as f64 * u64::MAX as f64 / threshold as f64) as u64;
            format!(
                "about {} would pair with {flags}",
                counted(estimate.min(lone[0].count).min(lone[1].count), "one-sided key")
            )
        }
    };
    counts.into_iter().take(3).map(hint).collect()
}

fn pairing_rules(pair: &Pair, cells: [Cell; 2]) -> Option<Vec<Remedy>> {
    let mut choices = vec![
        vec![],
        vec![Rule::Trim],
        vec![Rule::IgnoreCase],
        vec![Rule::EmptyIsNull],
        vec![Rule::Trim, Rule::IgnoreCase],
    ];
    match classify(pair, cells, &mut Vec::new()).pattern {
        Pattern::LeadingZeros { .. } => choices.push(vec![Rule::Type(ColumnType::Number)]),
        Pattern::Spelling(Spelling::Number) if pair.equality.domain == Domain::Text => {
            choices.push(vec![Rule::Type(ColumnType::Number)])
        }
        Pattern::Spelling(spelling) => choices.push(Rule::for_spelling(spelling, pair)),
        _ => {}
    }
    let values = || -> [Value; 2] { SIDES.map(|side| cells[side].value(&pair.kinds[side])) };
    let pairs_under = |rules: &Vec<Rule>| {
        let [source, target] = values();
        Rule::trial(pair, rules).verdict(source, target) == Verdict::Equal
    };
    Some(
        choices
            .into_iter()
            .find(pairs_under)?
            .into_iter()
            .map(|rule| Remedy { column: pair.name.clone(), rule })
            .collect(),
    )
}
