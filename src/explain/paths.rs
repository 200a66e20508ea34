//! Which fields of nested values differ.

use std::collections::{BTreeMap, BTreeSet};

use xxhash_rust::xxh3::xxh3_64;

use super::context::Context;
use super::contrast::excerpts;
use super::example::key_as_text;
use super::findings::{Example, FieldDifference, Form, Sides};
use super::signature::interpreted;
use crate::engine::Difference;
use crate::plan::{SIDE_NAMES, SOURCE};
use crate::value::{Domain, Equality, Value};

/// An object may have data for names. Only the first of so many paths are counted, which keeps their counts exact.
const MOST_PATHS: usize = 1000;
const MOST_PATH_BYTES: usize = 200;
/// Of a column's paths, this many of the commonest are reported, and as many of the rarest.
const MOST_REPORTED: usize = 20;

/// A column, a path in it, and the side that alone has the field.
type Place = (usize, String, Option<usize>);

/// For each place: the cells, and the example whose row has the least hash.
#[derive(Default)]
pub(super) struct Paths(BTreeMap<Place, (u64, (u64, Example))>);

fn fields<'a, 'v>(value: &'a Value<'v>) -> Option<BTreeMap<String, &'a Value<'v>>> {
    match value {
        Value::Struct(fields) => Some(fields.iter().map(|(name, value)| (name.to_string(), value)).collect()),
        Value::Map(entries) => Some(entries.iter().map(|(key, value)| (key.to_string(), value)).collect()),
        _ => None,
    }
}

/// Calls `each` with the innermost parts that differ. `None` is a field that a side lacks.
fn walk(path: &str, values: [Option<&Value>; 2], equality: &Equality, each: &mut dyn FnMut(&str, [Option<&Value>; 2])) {
    match values {
        [Some(a), Some(b)] if equality.parts_match(a, b) => {}
        [Some(Value::Document(a)), Some(Value::Document(b))] => walk(path, [Some(a), Some(b)], equality, each),
        [Some(Value::List(a)), Some(Value::List(b))] if a.len() == b.len() => {
            a.iter().zip(b).for_each(|(a, b)| walk(path, [Some(a), Some(b)], equality, each))
        }
        [Some(a), Some(b)] if let Some((a, b)) = fields(a).zip(fields(b)).filter(|_| path.len() < MOST_PATH_BYTES) => {
            for name in a.keys().chain(b.keys()).collect::<BTreeSet<_>>() {
                walk(&format!("{path}.{name}"), [a.get(name).copied(), b.get(name).copied()], equality, each);
            }
        }
        _ if path.is_empty() => {}
        _ => each(path, values),
    }
}

impl Paths {
    pub fn see(&mut self, row: &[u8], &Difference { column, cells }: &Difference, context: &Context) {
        let pair = &context.plan.values[column];
        let may_be_nested = match pair.equality.domain {
            Domain::Text => cells.iter().all(|cell| cell.bytes().starts_with(b"{")),
            Domain::Any | Domain::Json | Domain::List(_) | Domain::Struct { .. } | Domain::Map(..) => true,
            _ => false,
        };
        if !may_be_nested || pair.masked {
            return;
        }
        let (values, hash, mut seen) = (interpreted(pair, cells), xxh3_64(row), BTreeSet::new());
        let parsed = values.each_ref().map(Value::nested_in_text);
        walk(
            "",
            [0, 1].map(|side| Some(parsed[side].as_ref().unwrap_or(&values[side]))),
            &pair.equality,
            &mut |path, values| {
                let only_in = values.iter().position(Option::is_none).map(|lacking| 1 - lacking);
                let place = (column, crate::wording::shortened(path, MOST_PATH_BYTES), only_in);
                if seen.insert(place.clone()) {
                    self.add(place, 1, hash, || example(row, values, context));
                }
            },
        );
    }

    fn add(&mut self, place: Place, cells: u64, hash: u64, example: impl FnOnce() -> Example) {
        match self.0.get_mut(&place) {
            Some((count, least)) if hash < least.0 => (*count, *least) = (*count + cells, (hash, example())),
            Some((count, _)) => *count += cells,
            None => _ = self.0.insert(place, (cells, (hash, example()))),
        }
        if self.0.len() > MOST_PATHS {
            self.0.pop_last();
        }
    }

    pub fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|(place, (cells, (hash, example)))| self.add(place, cells, hash, || example));
    }

    /// By column, commonest first.
    pub fn into_findings(self, context: &Context) -> BTreeMap<usize, Vec<FieldDifference>> {
        let mut columns = BTreeMap::<usize, Vec<_>>::new();
        for ((column, path, only_in), (count, (_, example))) in self.0 {
            let (path, only_in) =
                (context.plan.values[column].name.clone() + &path, only_in.map(|side| SIDE_NAMES[side].into()));
            columns.entry(column).or_default().push(FieldDifference { path, count, only_in, example });
        }
        for found in columns.values_mut() {
            found.sort_by_key(|own| std::cmp::Reverse(own.count));
            found.drain(
                MOST_REPORTED.min(found.len())
                    ..found.len().saturating_sub(MOST_REPORTED).max(MOST_REPORTED.min(found.len())),
            );
        }
        columns
    }
}

fn example(row: &[u8], values: [Option<&Value>; 2], context: &Context) -> Example {
    let values = values.map(|value| value.filter(|value| !value.is_null()));
    let texts = values.map(|value| {
        value.map_or(String::new(), |value| value.as_text().map_or_else(|| format!("{value:#}"), String::from))
    });
    let [source, target] = excerpts(texts.each_ref().map(String::as_str), 80, 20);
    let forms =
        values.map(|value| if value.is_some_and(|own| own.as_text().is_some()) { Form::Text } else { Form::Bare });
    let (source, target) = (values[0].map(|_| source), values[1].map(|_| target));
    Example { key: key_as_text(SOURCE, row, context), source, target, forms: Some(Sides::of(forms)), read_as: None }
}
