//! Defines when the values of a pair of columns are equal. Digests and comparisons of bytes are shortcuts that must
//! agree with this.

use std::borrow::Cow;

use super::{BinaryFormat, Decimal, Domain, FieldChoice, FloatWidth, Interpreter, Moment, Number, TextRules, Value};

/// How far apart two numbers or times may be and still count as equal.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Tolerance {
    pub absolute: Option<Decimal>,
    pub relative: Option<Decimal>,
    /// Nanoseconds.
    pub time: Option<i128>,
    /// The source's doubles may be widened from float32, and so stand for those floats' shortest spellings.
    pub was_float32: bool,
}

impl Tolerance {
    const NONE: &Self = &Self { absolute: None, relative: None, time: None, was_float32: false };

    pub fn covers_numbers(&self) -> bool {
        self.absolute.is_some() || self.relative.is_some()
    }

    fn forgives_numbers(&self, a: &Number, b: &Number) -> bool {
        let narrow = || a.as_float(FloatWidth::Single).map(|float| Number::Float(float, FloatWidth::Single));
        if self.was_float32 && narrow().is_some_and(|a| a.equals(b)) {
            return true;
        }
        if !self.covers_numbers() {
            return false;
        }
        let (Some(a), Some(b)) = (a.decimal(), b.decimal()) else { return false };
        let gap = a.minus(&b).abs();
        self.absolute.as_ref().is_some_and(|most| gap <= *most)
            || self.relative.as_ref().is_some_and(|share| gap <= share.times(&a.abs().max(b.abs())))
    }

    fn forgives_times(&self, a: i128, b: i128) -> bool {
        a.abs_diff(b) <= self.time.unwrap_or(0).unsigned_abs()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CellMatch {
    Equal,
    /// Equal only under a tolerance.
    Tolerated,
    Different,
}

/// The exact rule by which one pair of columns is compared.
#[derive(Clone, Debug)]
pub(crate) struct Equality {
    pub domain: Domain,
    /// For the source and for the target.
    pub interpreters: [Interpreter; 2],
    pub tolerance: Tolerance,
    /// Both columns are untyped text, so a tolerance applies to the cells that spell a number or a time.
    pub both_untyped: bool,
    pub fields: FieldChoice,
}

impl Equality {
    /// Reads a value of one side so that it sorts among those that it may equal.
    pub fn read<'a>(&self, side: usize, value: Value<'a>) -> Value<'a> {
        self.as_spelled(side, self.canonical(side, value))
    }

    /// Whether untyped text is compared only as what it spells, since a tolerance makes it a value and the sides read
    /// it in different ways.
    pub fn reads_text_apart(&self) -> bool {
        let [a, b] = self.interpreters.each_ref().map(|own| &own.conventions);
        self.both_untyped && self.domain == Domain::Text && self.tolerance != *Tolerance::NONE && a != b
    }

    /// A value in the domain, with only the fields that count.
    pub fn chosen<'a>(&self, interpreter: &Interpreter, value: Value<'a>) -> Value<'a> {
        if self.fields.is_all() {
            return interpreter.interpret(value, &self.domain);
        }
        let parsed =
            value.nested_in_text().filter(|_| matches!(self.domain, Domain::Text | Domain::Any)).map(Value::into_owned);
        let domain = if parsed.is_some() { &Domain::Any } else { &self.domain };
        // Lists are sorted as they are interpreted, so the other fields must be gone by then.
        let unsorted =
            Interpreter { rules: TextRules { ignore_order: false, ..interpreter.rules }, ..interpreter.clone() };
        let mut value = unsorted.interpret(parsed.unwrap_or(value), domain);
        self.fields.prune(&mut value);
        if interpreter.rules.ignore_order { interpreter.sorted(value, domain) } else { value }
    }

    /// Whether two parts of interpreted values are equal, or within the tolerance.
    pub fn parts_match(&self, a: &Value, b: &Value) -> bool {
        self.equal(a, b, &self.tolerance, false)
    }

    fn interpret<'a>(&self, interpreter: &Interpreter, side: usize, value: Value<'a>) -> Value<'a> {
        let value = self.chosen(interpreter, value);
        if !self.reads_text_apart() {
            return value;
        }
        let day = value.as_text().and_then(|text| interpreter.conventions.moment(text.trim()));
        match (self.as_spelled(side, value), day) {
            // A day is in no zone.
            (Value::Moment(_), Some(day @ Moment::Date(_))) => Value::Moment(Moment::Local(day.nanos())),
            (spelled, _) => spelled,
        }
    }

    /// Under a tolerance, untyped text becomes what it spells.
    pub fn as_spelled<'a>(&self, side: usize, value: Value<'a>) -> Value<'a> {
        let interpreter = &self.interpreters[side];
        match value.as_text() {
            Some(text) if self.both_untyped && self.domain == Domain::Text => {
                let parse = |wanted: bool, domain: Domain| wanted.then(|| interpreter.parse(text, &domain)).flatten();
                // Eight digits are a number here, though they would be a date against a date column.
                let timed = self.tolerance.time.is_some() && !text.trim().bytes().all(|byte| byte.is_ascii_digit());
                let number = parse(self.tolerance.covers_numbers(), Domain::Number);
                number
                    .or_else(|| parse(timed, Domain::Timestamp))
                    .or_else(|| parse(timed, Domain::Time))
                    .unwrap_or(value)
            }
            _ => value,
        }
    }

    /// The form of one side's value by which keys pair. Values of one form are equal.
    pub fn canonical<'a>(&self, side: usize, value: Value<'a>) -> Value<'a> {
        let interpreter = &self.interpreters[side];
        interpreter.canonical(self.interpret(interpreter, side, value), &self.domain)
    }

    /// Whether two values, as they were stored, would pair as keys.
    pub fn pairs(&self, source: Value, target: Value) -> bool {
        let [a, b] = [(0, source), (1, target)].map(|(side, value)| {
            let mut bytes = Vec::new();
            self.canonical(side, value).write_ordered(&mut bytes);
            bytes
        });
        a == b
    }

    /// Compares two values as they were stored.
    pub fn match_cells(&self, source: Value, target: Value) -> CellMatch {
        if self.interpreters[0].forced || !self.domain.has_binary() {
            return self.match_with([&self.interpreters[0], &self.interpreters[1]], [source, target]);
        }
        // Unless an option says which, bare hex against bytes is their hex or their own UTF-8.
        let attempt = |format: Option<BinaryFormat>| {
            let [a, b] = self.interpreters.each_ref().map(|own| match (format, own.conventions.binary_format) {
                (Some(format), None) => Cow::Owned(own.with_binary_format(format)),
                _ => Cow::Borrowed(own),
            });
            self.match_with([&a, &b], [source.clone(), target.clone()])
        };
        let mut matches = [None, Some(BinaryFormat::Hex)].into_iter().map(attempt);
        matches.find(|&own| own != CellMatch::Different).unwrap_or(CellMatch::Different)
    }

    fn match_with(&self, interpreters: [&Interpreter; 2], [source, target]: [Value; 2]) -> CellMatch {
        let [a, b] = [(0, source), (1, target)].map(|(side, value)| self.interpret(interpreters[side], side, value));
        let reads_text = matches!(self.domain, Domain::Any | Domain::List(_) | Domain::Struct { .. } | Domain::Map(..));
        if self.equal(&a, &b, Tolerance::NONE, reads_text) {
            CellMatch::Equal
        } else if self.tolerance != *Tolerance::NONE
            && self.equal(&self.as_spelled(0, a), &self.as_spelled(1, b), &self.tolerance, reads_text)
        {
            CellMatch::Tolerated
        } else {
            CellMatch::Different
        }
    }

    /// With `reads_text`, text is read as whatever kind of value it meets.
    fn equal(&self, a: &Value, b: &Value, tolerance: &Tolerance, reads_text: bool) -> bool {
        let equal = |a: &Value, b: &Value| self.equal(a, b, tolerance, reads_text);
        match (a, b) {
            (Value::Null, Value::Null) => true,
            (Value::Bool(a), Value::Bool(b)) => a == b,
            (Value::Number(a), Value::Number(b)) => a.equals(b) || tolerance.forgives_numbers(a, b),
            (Value::Text(a), Value::Text(b)) => a == b,
            (Value::Binary(a), Value::Binary(b)) => a == b,
            (Value::Uuid(a), Value::Uuid(b)) => a == b,
            (&Value::Moment(a), &Value::Moment(b)) => {
                matches!(a, Moment::Skipped(_)) == matches!(b, Moment::Skipped(_))
                    && a.readings().iter().any(|&a| b.readings().iter().any(|&b| tolerance.forgives_times(a, b)))
            }
            (Value::Time(a), Value::Time(b)) | (Value::Duration(a), Value::Duration(b)) => {
                tolerance.forgives_times(*a, *b)
            }
            (Value::Interval(a), Value::Interval(b)) => {
                (a.months, a.days) == (b.months, b.days) && tolerance.forgives_times(a.nanos, b.nanos)
            }
            (Value::List(a), Value::List(b)) => all_pairs(a, b, equal),
            (Value::Struct(a), Value::Struct(b)) => all_pairs(a, b, |a, b| a.0 == b.0 && equal(&a.1, &b.1)),
            (Value::Map(a), Value::Map(b)) => {
                all_pairs(a, b, |a, b| self.equal(&a.0, &b.0, Tolerance::NONE, reads_text) && equal(&a.1, &b.1))
            }
            (Value::Document(a), Value::Document(b)) => self.equal(a, b, tolerance, false),
            (Value::Annotated(a, a_value), Value::Annotated(b, b_value)) => a == b && equal(a_value, b_value),
            (Value::Text(text), typed) if reads_text => {
                self.read_like(0, text, typed).is_some_and(|a| equal(&a, typed))
            }
            (typed, Value::Text(text)) if reads_text => {
                self.read_like(1, text, typed).is_some_and(|b| equal(typed, &b))
            }
            _ => false,
        }
    }

    /// Reads `text` as the kind of value that `typed` is. In JSON each value has its own type, so the column cannot
    /// tell.
    fn read_like(&self, side: usize, text: &str, typed: &Value) -> Option<Value<'static>> {
        self.interpreters[side].parse(text, &Domain::of_value(typed)?)
    }
}

fn all_pairs<T>(a: &[T], b: &[T], equal: impl Fn(&T, &T) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b))
}
