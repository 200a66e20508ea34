//! Brings a column of a batch to the encoding, all at once where it can.

use super::encoding::{BOOLEAN, BYTES, NUMBER, PLACE, TEXT, TIMESTAMP, push_value};
use crate::cell::{ByteList, Cell, DOUBT_MARK, Layout, Vector};
use crate::error::Result;
use crate::plan::{Conversion, Pair, SOURCE, TARGET};
use crate::runtime::Runtime;
use crate::value::{Domain, FloatWidth, Number, Type, Value, Zone};

/// A column's encoded values, as one vector or as one of kinds and one of bodies.
pub(super) struct Encoded {
    kinds: Option<Vector>,
    /// `None` if the bodies are the cells as they were read.
    bodies: Option<Vector>,
    /// The cells that stay text, since they do not spell a value of the column's type.
    pub unparsed: u64,
}

impl Encoded {
    /// `vector` is the target of `pair`, whose source is the type that it is read as.
    pub fn new(pair: &Pair, vector: &Vector, runtime: &Runtime) -> Result<Self> {
        all_at_once(pair, vector).map_or_else(|| one_by_one(pair, vector, runtime), Ok)
    }

    pub fn vectors<'a>(&'a self, as_read: &'a Vector) -> impl Iterator<Item = &'a Vector> {
        self.kinds.iter().chain([self.bodies.as_ref().unwrap_or(as_read)])
    }
}

fn one_by_one(pair: &Pair, vector: &Vector, runtime: &Runtime) -> Result<Encoded> {
    let (interpreter, [like, own]) = (&pair.equality.interpreters[TARGET], &pair.kinds);
    let (mut values, mut cell, mut unparsed) = (ByteList::default(), Vec::new(), 0);
    let is_typed = !matches!(pair.equality.domain, Domain::Text | Domain::Any);
    for row in 0..vector.len() {
        cell.clear();
        vector.push_cell(row, &mut cell);
        let _room = runtime.room_for_items(Cell(&cell).items(own))?;
        let value = interpreter.interpret(pair.value(TARGET, Cell(&cell)), &pair.equality.domain);
        let value = if like == own { value } else { conformed(value, like, !own.is_nested()) };
        unparsed += u64::from(is_typed && value.as_text().is_some());
        push_value(&value, interpreter.rules.ignore_order, &mut values.bytes);
        values.close();
    }
    Ok(Encoded { kinds: None, bodies: Some(Vector::from_cells(values)), unparsed })
}

/// The value as a column of this type would hold it. In text, a field that is NULL may be left out.
fn conformed<'a>(value: Value<'a>, kind: &Type, was_text: bool) -> Value<'a> {
    let inner = |value, kind| conformed(value, kind, was_text);
    match (value, kind) {
        // A float is encoded by its shortest spelling, which for a large one names an integer that it does not hold.
        (Value::Number(number), &Type::Float(width)) => {
            match number.as_float(width).map(|float| Number::Float(float, width)) {
                Some(float) if float.is_large_whole_float() || number.is_large_whole_float() => Value::Number(float),
                None if number.spelled().is_some_and(|own| own.places() == 0) => {
                    Value::Annotated("no float".into(), Value::Number(number).into())
                }
                _ => Value::Number(number),
            }
        }
        (Value::Number(number), exact) if exact.places().is_some() => {
            Value::Number(number.decimal().map_or(number.clone(), |decimal| Number::Exact(decimal.into_owned())))
        }
        (Value::List(items), Type::List(item)) => Value::List(items.into_iter().map(|own| inner(own, item)).collect()),
        (Value::Map(entries), Type::Map(keys, values)) => {
            Value::Map(entries.into_iter().map(|(key, value)| (inner(key, keys), inner(value, values))).collect())
        }
        (Value::Map(entries), Type::Struct(_)) if entries.iter().all(|(key, _)| key.as_text().is_some()) => {
            Value::Struct(entries.into_iter().map(|(key, value)| (key.to_string().into(), value)).collect())
        }
        (Value::Struct(mut given), Type::Struct(fields)) => {
            for field in fields {
                match given.iter_mut().find(|(name, _)| *name == field.name) {
                    Some((_, value)) => *value = inner(std::mem::replace(value, Value::Null), &field.kind),
                    None => given.extend(was_text.then(|| (field.name.clone().into(), Value::Null))),
                }
            }
            Value::Struct(given)
        }
        (value, _) => value,
    }
}

fn all_at_once(pair: &Pair, vector: &Vector) -> Option<Encoded> {
    let (interpreter, domain) = (&pair.equality.interpreters[TARGET], &pair.equality.domain);
    let as_read = |kind: i32| {
        let kinds = Vector { layout: Layout::Narrow(vec![kind; vector.len()].into()), nulls: vector.nulls.clone() };
        // Finished cells have their NULLs within them.
        (!matches!(vector.layout, Layout::Encoded(_))).then_some(Encoded {
            kinds: Some(kinds),
            bodies: None,
            unparsed: 0,
        })
    };
    let is_finite = |count: i64| count.unsigned_abs() != i64::MAX as u64;
    let days = |days: i64| (days.abs() != i64::from(i32::MAX)).then(|| (days * 86_400, 0));
    match (&pair.kinds[TARGET], domain) {
        (Type::Text | Type::Untyped, Domain::Text) => {
            (pair.conversions[TARGET] == Conversion::AsIs && !has_marks(vector)).then(|| as_read(TEXT))?
        }
        (Type::Binary, Domain::Binary) => as_read(BYTES),
        (Type::Bool, Domain::Bool) => as_read(BOOLEAN),
        (Type::Int { .. } | Type::Decimal { scale: 0, .. }, Domain::Number) => as_read(NUMBER),
        (&Type::Decimal { scale: scale @ 1.., .. }, Domain::Number) => {
            scaled(NUMBER, vector, |digits| Some((digits, scale.into())))
        }
        (Type::Float(FloatWidth::Double), Domain::Float(FloatWidth::Double))
            if pair.kinds[SOURCE].places().is_none() =>
        {
            scaled(NUMBER, vector, shortest)
        }
        (Type::Date, Domain::Date) => scaled(TIMESTAMP, vector, days),
        (Type::Timestamp(unit, zone), Domain::Timestamp) => {
            let places = 9 - unit.nanos().ilog10() as i32;
            let is_instant = zone.is_some() || interpreter.conventions.zone() == Zone::UTC;
            scaled(TIMESTAMP, vector, |count| (is_instant && is_finite(count)).then_some((count, places)))
        }
        (Type::Untyped, Domain::Number | Domain::Date) => {
            let parsed = vector.parse_plain(pair.canonical_type.as_ref()?, &interpreter.conventions)?;
            match pair.canonical_type.as_ref()?.places() {
                Some((_, scale)) => scaled(NUMBER, &parsed, |digits| Some((digits, scale.into()))),
                None => scaled(TIMESTAMP, &parsed, days),
            }
        }
        _ => None,
    }
}

/// Whether some cell of text is bytes, or may be NULL.
fn has_marks(vector: &Vector) -> bool {
    match &vector.layout {
        // The first byte is in the view itself.
        Layout::Views(texts) => {
            texts.views().iter().fold(0, |most, &view| ((view >> 32) as u8).max(most)) >= DOUBT_MARK
        }
        Layout::Offsets(texts) => texts.iter().flatten().any(|text| text.first() >= Some(&DOUBT_MARK)),
        _ => true,
    }
}

/// The digits and the places of a double's shortest spelling.
fn shortest(bits: i64) -> Option<(i64, i32)> {
    let float = f64::from_bits(bits as u64);
    // A decimal of 15 digits that reads back as the float is its shortest spelling.
    let guess = (float * 1e4 + 0.5f64.copysign(float)) as i64;
    if guess.unsigned_abs() < 10u64.pow(15) && guess as f64 / 1e4 == float {
        return Some((guess, 4));
    }
    let number = Number::Float(float, FloatWidth::Double);
    let decimal = number.spelled()?;
    Some((decimal.in_units(-decimal.places())?.try_into().ok()?, decimal.places()))
}

/// Encodes integers that `read` turns into digits and places. `None` if it fails on one that is not NULL.
#[inline]
fn scaled(kind: i32, vector: &Vector, read: impl Fn(i64) -> Option<(i64, i32)>) -> Option<Encoded> {
    let (mut kinds, mut bodies) = (vec![kind; vector.len()], vec![0; vector.len()]);
    for (row, (kind, body)) in kinds.iter_mut().zip(&mut bodies).enumerate() {
        let stored = match &vector.layout {
            Layout::Narrow(values) => values[row].into(),
            Layout::Wide(values) => values[row],
            _ => return None,
        };
        let (mut digits, mut places) = read(stored).or_else(|| vector.is_null(row).then_some((0, 0)))?;
        while places > 0 && digits % 10 == 0 {
            (digits, places) = (digits / 10, places - 1);
        }
        (*kind, *body) = (*kind + PLACE * places, digits);
    }
    let with_nulls = |layout| Some(Vector { layout, nulls: vector.nulls.clone() });
    Some(Encoded {
        kinds: with_nulls(Layout::Narrow(kinds.into())),
        bodies: with_nulls(Layout::Wide(bodies.into())),
        unparsed: 0,
    })
}
