//! Takes a value apart into what must be exactly equal, and the numbers and times that a tolerance covers.

use super::{Decimal, FloatWidth, Moment, Number, Tolerance, Value};

/// A number or a time, roughly. Values that a tolerance makes equal are sure to be within each other's `reach`.
#[derive(Clone, Copy)]
pub(crate) struct Measure {
    pub at: f64,
    pub reach: f64,
}

impl Measure {
    /// `error` is the share by which `at` may be off.
    fn new(at: f64, tolerance: f64, error: f64) -> Self {
        let at = at.clamp(f64::MIN, f64::MAX);
        Self { at, reach: tolerance * (1.0 + error) + at.abs() * error + f64::MIN_POSITIVE }
    }

    pub fn reaches(self, other: Self) -> bool {
        (self.at - other.at).abs() <= self.reach.max(other.reach)
    }
}

impl Tolerance {
    /// Moves whatever it covers out of an interpreted value into `measures`, and leaves zeros in its place.
    pub fn take_measures(&self, value: &mut Value, measures: &mut Vec<Measure>) {
        let mut of_time = |nanos: i128| measures.push(Measure::new(nanos as f64, self.time.unwrap_or(0) as f64, 1e-15));
        match value {
            Value::Moment(moment) if self.time.is_some() => {
                of_time(std::mem::replace(moment, Moment::Instant(0)).nanos())
            }
            Value::Time(nanos) | Value::Duration(nanos) if self.time.is_some() => of_time(std::mem::take(nanos)),
            Value::Interval(interval) if self.time.is_some() => of_time(std::mem::take(&mut interval.nanos)),
            Value::Number(number) if self.covers_numbers() => {
                let (at, error) = match *number {
                    Number::Float(float, _) if !float.is_finite() => return,
                    Number::Float(float, FloatWidth::Half) => (float, 1e-2),
                    Number::Float(float, FloatWidth::Single) => (float, 1e-6),
                    Number::Float(float, FloatWidth::Double) => (float, 1e-15),
                    Number::Exact(ref decimal) => (decimal.to_f64(), 1e-15),
                };
                let [amount, share] =
                    [&self.absolute, &self.relative].map(|own| own.as_ref().map_or(0.0, Decimal::to_f64));
                // The share is of the larger value, which may be the other one.
                let relative = if share < 1.0 { share * at.abs() / (1.0 - share) } else { f64::INFINITY };
                measures.push(Measure::new(at, amount.max(relative), error));
                *number = Number::integer(0);
            }
            Value::List(items) => items.iter_mut().for_each(|item| self.take_measures(item, measures)),
            Value::Struct(fields) => fields.iter_mut().for_each(|(_, field)| self.take_measures(field, measures)),
            Value::Map(entries) => entries.iter_mut().for_each(|(_, entry)| self.take_measures(entry, measures)),
            Value::Document(inner) | Value::Annotated(_, inner) => self.take_measures(inner, measures),
            _ => {}
        }
    }
}
