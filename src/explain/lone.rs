//! Summarises the keys that only one side has.

use std::collections::BTreeMap;

use super::baseline::{Baseline, is_whole};
use super::context::Context;
use super::findings::KeyRange;
use super::garbled::Foreign;
use super::min_max::{MinMax, has_ranks, rank};
use super::pairing::{Alike, deciding};
use super::pairs::SHORT_CELL;
use super::signature::is_unparsed;
use super::spelling::NULL_MARKER;
use super::unparsed::unparsed_note;
use crate::cell::{Cell, Cells};
use crate::plan::{Plan, SIDES};
use crate::value::{Domain, Type};
use crate::wording::{counted, quoted};

/// What is gathered about one side's unpaired rows.
#[derive(Default)]
pub(super) struct Lone {
    pub count: u64,
    pub min_max: MinMax,
    /// The least and the greatest cell of the first key column.
    ends: Option<[(Order, Vec<u8>); 2]>,
    pub alike: Alike,
    pub foreign: Foreign,
    /// One of the cells by which rows pair is a database's NULL marker.
    pub has_null_marker: bool,
    /// By key column: how many do not parse, and the least of them.
    unparsed: BTreeMap<usize, (u64, Vec<u8>)>,
}

/// The order of key cells. Whole numbers sort by value, also when they are text.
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
        self.min_max.see(context.tracked[side].ranks(row));
        self.alike.see(side, row, plan);
        self.foreign.see(side, row, plan);
        self.has_null_marker |= (deciding(plan).iter().zip(Cells(row)))
            .any(|(pair, cell)| cell.bytes() == NULL_MARKER.as_bytes() && pair.kinds[side] == Type::Untyped);
        let key = Cells(row).take_bytes(plan.keys.len());
        let Some(first) = Cells(key).next().filter(|_| key.len() <= 4 * SHORT_CELL) else { return };
        self.extend(&Order::of(first, &plan.keys[0].kinds[side]), first.0);
        for (position, (pair, cell)) in plan.keys.iter().zip(Cells(key)).enumerate() {
            let is_parsed = pair.kinds[side].is_text() && pair.equality.domain != Domain::Text;
            if is_parsed && is_unparsed(pair, &pair.equality.read(side, pair.value(side, cell))) {
                self.add_unparsed(position, 1, cell.0);
            }
        }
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

    fn add_unparsed(&mut self, position: usize, count: u64, cell: &[u8]) {
        let (total, least) = self.unparsed.entry(position).or_insert_with(|| (0, cell.to_vec()));
        *total += count;
        if cell < &least[..] {
            *least = cell.to_vec();
        }
    }

    pub fn absorb(&mut self, other: Self, plan: &Plan) {
        self.count += other.count;
        self.min_max.absorb(&other.min_max);
        other.ends.iter().flatten().for_each(|(order, cell)| self.extend(order, cell));
        self.alike.absorb(&other.alike, plan);
        self.foreign.absorb(other.foreign);
        self.has_null_marker |= other.has_null_marker;
        other.unparsed.iter().for_each(|(&position, (count, cell))| self.add_unparsed(position, *count, cell));
    }

    /// Whether the ends of the first key column are numbers, dates or times.
    pub fn has_ranked_keys(&self, side: usize, plan: &Plan) -> bool {
        let is_ranked = |cell: &[u8]| has_ranks(&plan.keys[0], side) && rank(Cell(cell), &plan.keys[0], side).is_some();
        self.ends.iter().flatten().all(|(_, cell)| is_ranked(cell))
    }

    /// The range of the unpaired keys, if they lie together: they fill it, or enough paired keys were sampled and none
    /// is in it.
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
