//! The least and the greatest values that a set of rows has in its number, date and time columns.

use crate::cell::{Cell, Cells};
use crate::plan::{Pair, Plan};
use crate::value::{Conventions, Number, Type, Value};

const MOST_TRACKED: usize = 24;
/// Each compared column may have a minimum and a maximum for every kind of cause, so wide tables track fewer columns.
const MOST_TRACKED_IN_ALL: usize = 1200;
const LONGEST_TEXT: usize = 40;

pub(super) fn has_ranks(pair: &Pair, side: usize) -> bool {
    use Type::*;
    let kind = &pair.kinds[side];
    let is_ordered =
        matches!(kind, Int { .. } | Float(_) | Decimal { .. } | Date | Time(_) | Timestamp(..) | Duration(_));
    !pair.masked && (is_ordered || kind.is_text())
}

/// A number that orders a column's cells as their values are ordered. Text counts if it spells a number or a time.
#[inline]
pub(super) fn rank(cell: Cell, pair: &Pair, side: usize) -> Option<i128> {
    let (body, kind) = (cell.body()?, &pair.kinds[side]);
    match kind {
        Type::Text | Type::Untyped => text_rank(body, &pair.equality.interpreters[side].conventions),
        Type::Float(_) => match cell.value(kind) {
            Value::Number(Number::Float(float, _)) if !float.is_nan() => {
                Some(i128::from(float.abs().to_bits()) * if float < 0.0 { -1 } else { 1 })
            }
            _ => None,
        },
        _ if body.len() <= 8 => Some(cell.int().into()),
        _ if body.len() <= 16 => {
            let sign = -i128::from(body[body.len() - 1] >> 7);
            Some(body.iter().rev().fold(sign, |rank, &byte| rank << 8 | i128::from(byte)))
        }
        _ => None,
    }
}

/// Ranks text by its digits. This runs on every row that differs, so it parses a date only if a pattern is given.
fn text_rank(text: &[u8], conventions: &Conventions) -> Option<i128> {
    if text.len() > LONGEST_TEXT {
        return None;
    }
    if conventions.has_patterns()
        && let Some(moment) = conventions.moment(str::from_utf8(text).ok()?)
    {
        return Some(moment.nanos());
    }
    let padded = |digits: &mut dyn Iterator<Item = &u8>, count: usize| {
        (0..count).fold(0u64, |number, _| number * 10 + digits.next().map_or(0, |digit| u64::from(digit - b'0')))
    };
    let are_digits = |bytes: &[u8]| bytes.iter().all(u8::is_ascii_digit);
    match text {
        [a, b, c, d, b'-', e, f, b'-', _, _] | [a, b, c, d, b'-', e, f, b'-', _, _, b' ' | b'T', ..]
            if are_digits(&[*a, *b, *c, *d, *e, *f]) => {}
        [a, b, b':', c, d, ..] if are_digits(&[*a, *b, *c, *d]) => {}
        _ => {
            let unsigned = text.strip_prefix(b"-").unwrap_or(text);
            let (whole, rest) = unsigned.split_at(unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count());
            let point = conventions.decimal_separator.unwrap_or('.') as u8;
            let fraction = if rest.is_empty() { rest } else { rest.strip_prefix(&[point])? };
            return ((1..=19).contains(&whole.len()) && are_digits(fraction)).then(|| {
                let [whole, fraction] = [padded(&mut whole.iter(), whole.len()), padded(&mut fraction.iter(), 9)];
                (i128::from(whole) * 1_000_000_000 + i128::from(fraction)) * if text[0] == b'-' { -1 } else { 1 }
            });
        }
    }
    Some(padded(&mut text.iter().filter(|byte| byte.is_ascii_digit()), 17).into())
}

/// The columns of one side whose minimums and maximums are kept.
pub(super) struct Tracked<'a> {
    side: usize,
    columns: Vec<(usize, &'a Pair)>,
}

impl<'a> Tracked<'a> {
    pub fn new(plan: &'a Plan, side: usize) -> Self {
        let most = (MOST_TRACKED_IN_ALL / plan.values.len().max(1)).min(MOST_TRACKED);
        Self { side, columns: plan.pairs().enumerate().filter(|(_, pair)| has_ranks(pair, side)).take(most).collect() }
    }

    /// The ranks of a row's cells, with the cells.
    pub fn ranks<'r>(&self, row: &'r [u8]) -> impl Iterator<Item = Option<(i128, Cell<'r>)>> {
        let (mut cells, mut next) = (Cells(row), 0);
        self.columns.iter().map(move |&(position, pair)| {
            let cell = cells.nth(position - next)?;
            next = position + 1;
            Some((rank(cell, pair, self.side)?, cell))
        })
    }

    pub fn ends<'e>(&self, min_max: &'e MinMax, position: usize) -> Option<&'e [End; 2]> {
        min_max.0.get(self.columns.iter().position(|column| column.0 == position)?)?.as_ref()
    }
}

/// A rank and its cell.
pub(super) type End = (i128, Vec<u8>);

/// The least and the greatest cell of each tracked column, among some rows.
#[derive(Default)]
pub(super) struct MinMax(Vec<Option<[End; 2]>>);

impl MinMax {
    pub fn see<'r>(&mut self, ranks: impl Iterator<Item = Option<(i128, Cell<'r>)>>) {
        for (index, ranked) in ranks.enumerate() {
            if index == self.0.len() {
                self.0.push(None);
            }
            let Some((rank, Cell(cell))) = ranked else { continue };
            let [least, greatest] = self.0[index].get_or_insert_with(|| [(); 2].map(|()| (rank, cell.to_vec())));
            let end = match (rank, cell) {
                own if own < (least.0, &least.1) => least,
                own if own > (greatest.0, &greatest.1) => greatest,
                _ => continue,
            };
            end.0 = rank;
            cell.clone_into(&mut end.1);
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        for end in 0..2 {
            self.see(other.0.iter().map(|ends| ends.as_ref().map(|ends| (ends[end].0, Cell(&ends[end].1)))));
        }
    }
}
