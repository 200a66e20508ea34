//! The order of values, as comparisons in a filter see it.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::logic::Outcomes;
use crate::value::{Number, Value};

/// A comparison: whether it holds when the left value is less, equal and greater.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Operator(pub [bool; 3]);

impl Operator {
    pub const EQUAL: Self = Self([false, true, false]);
    pub const AT_LEAST: Self = Self([false, true, true]);
    pub const AT_MOST: Self = Self([true, true, false]);

    pub fn holds(self, ordering: Ordering) -> bool {
        self.0[(ordering as i8 + 1) as usize]
    }

    /// The same comparison with its operands swapped.
    pub fn flipped(self) -> Self {
        Self([self.0[2], self.0[1], self.0[0]])
    }

    /// Whether it tells less from greater.
    pub fn needs_order(self) -> bool {
        self != self.flipped()
    }

    /// What it may give if the ordering is any of these.
    pub fn outcomes(self, orderings: RangeInclusive<Ordering>) -> Outcomes {
        let possible =
            [Ordering::Less, Ordering::Equal, Ordering::Greater].into_iter().filter(|own| orderings.contains(own));
        possible.fold(Outcomes::NONE, |all, ordering| all.union(Outcomes::of(self.holds(ordering))))
    }
}

/// Orders two interpreted values. `None` if they are of different kinds, or of one that has no order.
pub(super) fn order(a: &Value, b: &Value) -> Option<Ordering> {
    Some(match (a, b) {
        (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
        (Value::Number(a), Value::Number(b)) => order_numbers(a, b),
        (Value::Text(a), Value::Text(b)) => a.cmp(b),
        (Value::Binary(a), Value::Binary(b)) => a.cmp(b),
        (Value::Uuid(a), Value::Uuid(b)) => a.cmp(b),
        (Value::Moment(a), Value::Moment(b)) => a.nanos().cmp(&b.nanos()),
        (Value::Time(a), Value::Time(b)) | (Value::Duration(a), Value::Duration(b)) => a.cmp(b),
        _ => return None,
    })
}

/// NaN is the greatest number, as in PostgreSQL, DuckDB and Spark.
fn order_numbers(a: &Number, b: &Number) -> Ordering {
    match (a, b) {
        (Number::Exact(a), Number::Exact(b)) => return a.cmp(b),
        _ if a.equals(b) => return Ordering::Equal,
        (&Number::Float(a, a_width), &Number::Float(b, b_width)) if a_width == b_width => {
            return a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()));
        }
        _ => {}
    }
    let rank = |number: &Number| match *number {
        Number::Float(float, _) if float.is_nan() => 2,
        Number::Float(float, _) if float.is_infinite() => float.signum() as i8,
        _ => 0,
    };
    (rank(a), a.spelled()).cmp(&(rank(b), b.spelled()))
}
