//! The source's values, as the target must be given them to read back the same.

use crate::cell::{Cell, push_null, push_text, store};
use crate::output::{ForPostgres, common_type};
use crate::plan::{Pair, SOURCE, TARGET};
use crate::value::{Domain, Interpreter, Moment, NANOS_PER_DAY, NANOS_PER_SECOND, TextRules, Type, Value};

/// How one paired column of a patch is written.
pub(super) struct PatchColumn<'a> {
    pub pair: &'a Pair,
    /// The type of the cells that `push` makes.
    pub kind: Type,
    /// The sides' own, without the rules, which would change the values.
    readers: [Interpreter; 2],
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    AsRead,
    /// With its offset or, if the target's column has none, on the target's clock.
    Time,
    /// PostgreSQL's text for bytes or for an array.
    Postgres,
    /// A list or a struct for a column of text or of documents.
    Json,
}

impl<'a> PatchColumn<'a> {
    pub fn new(pair: &'a Pair, is_for_postgres: bool) -> Self {
        let readers = pair.equality.interpreters.clone().map(|own| Interpreter { rules: TextRules::default(), ..own });
        let [source, target] = &pair.kinds;
        let is_zoned = |kind: &Type| matches!(kind, Type::Timestamp(_, Some(_)));
        let is_local = matches!(target, Type::Timestamp(_, None));
        let is_moved = match is_zoned(source) {
            true => is_local,
            false => is_zoned(target) || readers[SOURCE].conventions.zone() != readers[TARGET].conventions.zone(),
        };
        // PostgreSQL's arrays of `numeric` are read as JSON, and its documents have a type of their own.
        let takes_array = matches!(target, Type::List(_)) || *target == Type::Json && *source == Type::Json;
        let (form, kind) = match source {
            _ if is_for_postgres && (takes_array || *target == Type::Binary) => (Form::Postgres, Type::Text),
            Type::List(_) if is_for_postgres && *target == Type::Document => (Form::Json, Type::Text),
            Type::Timestamp(unit, _) if is_moved && pair.equality.domain == Domain::Timestamp => {
                (Form::Time, Type::Timestamp(*unit, (!is_local).then(|| "UTC".into())))
            }
            _ if is_moved && source.is_text() && pair.equality.domain == Domain::Timestamp => (Form::Time, Type::Text),
            _ => (Form::AsRead, source.clone()),
        };
        Self { pair, kind, readers, form }
    }

    /// Whether `push` would change some of a side's cells.
    pub fn changes(&self, side: usize) -> bool {
        let Interpreter { conventions, quoted_empty_is_null, .. } = &self.readers[side];
        let has_own_spelling = *quoted_empty_is_null || !conventions.has_plain_numbers() || conventions.has_patterns();
        self.form != Form::AsRead || self.pair.kinds[side].is_text() && has_own_spelling
    }

    /// Appends a cell of the source's, or a cell of the target's text.
    pub fn push(&self, side: usize, cell: Cell, out: &mut Vec<u8>) {
        let value = cell.value(&self.pair.kinds[side]);
        let read = || self.readers[side].interpret(value.clone(), &self.pair.equality.domain);
        let written = match self.form {
            _ if value.is_null() || !self.changes(side) => None,
            Form::AsRead => self.respelled(side, &value),
            Form::Time => Some(self.on_the_targets_clock(read())),
            Form::Json => Some(value.clone()),
            Form::Postgres => Some(match read() {
                Value::Null => Value::Null,
                read => Value::Text(ForPostgres(&read).to_string().into()),
            }),
        };
        match written {
            Some(Value::Null) => push_null(out),
            Some(value) if self.kind.is_text() => push_text(value, out),
            Some(value) if store(&value, &self.kind, out) => {}
            _ => out.extend_from_slice(cell.0),
        }
    }

    /// A cell of the source's, as a value of the target's type where it spells one.
    pub fn value(&self, cell: Cell) -> Value<'static> {
        let (Pair { kinds, equality, .. }, mut buffer) = (self.pair, Vec::new());
        let is_read = !kinds[TARGET].is_text()
            && matches!(self.form, Form::AsRead | Form::Time)
            && !matches!(equality.domain, Domain::Any | Domain::Json | Domain::Text)
            && !kinds[TARGET].is_nested();
        if is_read {
            let value = self.readers[SOURCE].interpret(self.pair.value(SOURCE, cell), &equality.domain);
            return match (self.on_the_targets_clock(value), &kinds[TARGET]) {
                (Value::Moment(Moment::Local(nanos)), Type::Date) if nanos % NANOS_PER_DAY == 0 => {
                    Value::Moment(Moment::Date((nanos / NANOS_PER_DAY) as i32))
                }
                (value, _) => value.into_owned(),
            };
        }
        self.push(SOURCE, cell, &mut buffer);
        match (Cell(&buffer).value(&self.kind), &kinds[TARGET]) {
            // In a column of documents, a string has its quotes.
            (value @ Value::Text(_), Type::Document) if self.readers[SOURCE].has_json_strings => {
                Value::Text(serde_json::json!(value.as_text()).to_string().into())
            }
            (value, _) => value.into_owned(),
        }
    }

    /// What a text means under its side's reading options, so that `1.000,5` becomes `1000.5`.
    fn respelled(&self, side: usize, value: &Value) -> Option<Value<'static>> {
        let (Interpreter { conventions, quoted_empty_is_null, forced, .. }, text) =
            (&self.readers[side], value.as_text()?);
        match self.pair.equality.domain {
            _ if text.is_empty() && *quoted_empty_is_null => Some(Value::Null),
            Domain::Number | Domain::Float(_) if !conventions.has_plain_numbers() => {
                conventions.number(text.trim(), *forced).map(Value::Number)
            }
            Domain::Date if conventions.has_patterns() => conventions.date(text.trim()).map(Value::Moment),
            Domain::Timestamp if conventions.has_patterns() => conventions.moment(text.trim()).map(Value::Moment),
            _ => None,
        }
    }

    fn on_the_targets_clock<'v>(&self, value: Value<'v>) -> Value<'v> {
        let Value::Moment(Moment::Instant(nanos) | Moment::Repeated(nanos, _)) = value else { return value };
        let offset = || i128::from(self.readers[TARGET].conventions.zone().offset_at(nanos)) * NANOS_PER_SECOND;
        let is_local = matches!(self.pair.kinds[TARGET], Type::Timestamp(_, None));
        Value::Moment(if is_local { Moment::Local(nanos + offset()) } else { Moment::Instant(nanos) })
    }

    /// Appends one cell of the target's key as a cell of type `kind`, if that can hold it.
    pub fn push_target_key(&self, cell: Cell, kind: &Type, out: &mut Vec<u8>) -> bool {
        let own = &self.pair.kinds[TARGET];
        match () {
            () if kind.is_text() && (own.is_text() || self.form == Form::Postgres) => self.push(TARGET, cell, out),
            () if cell == Cell::NULL || own == kind => out.extend_from_slice(cell.0),
            () if kind.is_text() => push_text(cell.value(own), out),
            () => {
                let read =
                    self.pair.equality.interpreters[TARGET].interpret(cell.value(own), &self.pair.equality.domain);
                let read = match (read, kind) {
                    (Value::Moment(Moment::Instant(nanos) | Moment::Repeated(nanos, _)), Type::Timestamp(_, None)) => {
                        let offset = self.readers[TARGET].conventions.zone().offset_at(nanos);
                        Value::Moment(Moment::Local(nanos + i128::from(offset) * NANOS_PER_SECOND))
                    }
                    (read, _) => read,
                };
                return store(&read, kind, out) || store(&cell.value(own), kind, out);
            }
        }
        true
    }

    /// The type to write, if no key to be deleted needs a wider one.
    pub fn written_type(&self) -> Type {
        common_type([&self.kind])
    }
}
