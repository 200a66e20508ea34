//! How far apart the numbers are that differ.

use std::collections::BTreeMap;

use super::signature::{as_spelled, interpreted};
use crate::cell::Cell;
use crate::plan::{Pair, SIDES};
use crate::value::{Decimal, Domain, Value};

/// By column: the largest gap, and the sum of the targets less that of the sources.
#[derive(Default)]
pub(super) struct Sizes(pub BTreeMap<usize, [Decimal; 2]>);

impl Sizes {
    /// Counts two cells that differ in so many `rows`, if both are finite numbers.
    pub fn see(&mut self, column: usize, pair: &Pair, cells: [Cell; 2], rows: u64) {
        let may_be_numbers = matches!(pair.equality.domain, Domain::Number | Domain::Float(_) | Domain::Any)
            || pair.equality.both_untyped;
        if pair.masked || !may_be_numbers {
            return;
        }
        let values = interpreted(pair, cells);
        let spelled = SIDES.map(|side| as_spelled(pair, side, &values[side]));
        if let [Value::Number(source), Value::Number(target)] =
            SIDES.map(|side| spelled[side].as_ref().unwrap_or(&values[side]))
            && let Some(gap) = source.decimal().zip(target.decimal()).map(|(source, target)| target.minus(&source))
            && !gap.is_zero()
        {
            self.add(column, [gap.abs(), gap.times(&Decimal::new(rows.into(), 0))]);
        }
    }

    fn add(&mut self, column: usize, [largest, total]: [Decimal; 2]) {
        let zero = Decimal::new(0, 0);
        let own = self.0.entry(column).or_insert_with(|| [zero.clone(), zero.clone()]);
        *own = [own[0].clone().max(largest), own[1].minus(&zero.minus(&total))];
    }

    pub fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|(column, sizes)| self.add(column, sizes));
    }
}
