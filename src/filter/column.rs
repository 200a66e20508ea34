//! How a filter reads one column of one side, and the literals that it compares that with.

use super::syntax::Literal;
use crate::cell::Cell;
use crate::error::{Error, Result};
use crate::value::{Conventions, Domain, Interpreter, Moment, NANOS_PER_DAY, Spellings, TextRules, Type, Value, Zone};
use crate::wording::quoted;

/// A column, read as the comparison reads it, so that a filter keeps the same rows of both sides.
#[derive(Clone, Debug)]
pub(crate) struct FilterColumn {
    /// Its place among the table's columns.
    pub index: usize,
    /// As this side spells it.
    pub name: String,
    pub kind: Type,
    pub domain: Domain,
    pub interpreter: Interpreter,
    pub has_doubtful_cells: bool,
    /// It is plain CSV, in which `""` is NULL once the column is read as a type.
    pub is_plain_csv: bool,
    /// Neither side, and no `--type`, says what it holds.
    pub is_untyped: bool,
    pub is_masked: bool,
}

impl FilterColumn {
    /// A column of text of which only the name is known. Numbers in it may have leading zeros.
    pub fn assumed(index: usize, name: String) -> Self {
        let interpreter = Interpreter { forced: true, ..Interpreter::plain(Default::default()) };
        let (kind, domain) = (Type::Text, Domain::Text);
        Self {
            index,
            name,
            kind,
            domain,
            interpreter,
            has_doubtful_cells: false,
            is_plain_csv: false,
            is_untyped: false,
            is_masked: false,
        }
    }

    /// Whether neither side gives it a type other than text.
    pub(super) fn is_open(&self) -> bool {
        matches!(self.domain, Domain::Text | Domain::Any)
    }

    pub(super) fn read_as(&self, domain: Domain) -> Result<Self> {
        if matches!(domain, Domain::Json | Domain::Interval | Domain::List(_) | Domain::Struct { .. } | Domain::Map(..))
        {
            return Err(Error::usage(format!(
                "{} holds {}, which takes only IS NULL",
                quoted(&self.name),
                domain.noun()
            )));
        }
        let mut column = Self { domain, ..self.clone() };
        if self.is_open() {
            column.interpreter.spellings = Spellings::Any;
        }
        column.interpreter.quoted_empty_is_null |= self.is_plain_csv && !column.is_open();
        Ok(column)
    }

    /// The column as text, if that is what this side stores.
    pub(super) fn as_text(&self) -> Option<Self> {
        (self.is_open() || self.kind.is_text()).then(|| Self { domain: Domain::Text, ..self.clone() })
    }

    /// The column as it is compared with `literals`, and their values. A time without a zone among them is in `zone`.
    pub(super) fn against(&self, literals: &[Literal], zone: Zone) -> Result<(Self, Vec<Value<'static>>)> {
        let stated = literals.iter().find_map(|literal| literal.domain.clone());
        let column =
            self.read_as(if self.is_open() { stated.clone().unwrap_or(Domain::Text) } else { self.domain.clone() })?;
        let read = |column: Self| {
            let values = literals.iter().map(|literal| column.literal(literal, zone)).collect::<Result<_>>()?;
            Ok((column, values))
        };
        // This is how a filter of one side leaves out the text that is not of the other side's type.
        read(column).or_else(|error| self.as_text().filter(|_| stated.is_none()).map_or(Err(error), read))
    }

    /// A string that untyped text is ordered against is a date if it is written as one. As text, `25/01/2026` would
    /// come after `'2026-03-01'`.
    pub(super) fn for_ordering(&self, literal: &Literal) -> Literal {
        let is_iso = matches!(literal.text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, ..]);
        let moment = Conventions::default().moment(&literal.text).filter(|_| is_iso && self.is_untyped);
        let domain = moment.map(|moment| if let Moment::Date(_) = moment { Domain::Date } else { Domain::Timestamp });
        Literal { text: literal.text.clone(), domain: literal.domain.clone().or(domain) }
    }

    fn literal(&self, literal: &Literal, zone: Zone) -> Result<Value<'static>> {
        let interpreter = Interpreter {
            rules: TextRules { empty_is_null: false, ..self.interpreter.rules },
            forced: matches!(self.domain, Domain::Number | Domain::Float(_)),
            date_zone: self.interpreter.date_zone,
            ..Interpreter::plain(Conventions { zone: Some(zone), ..Conventions::default() }.into())
        };
        match interpreter.interpret(Value::Text(literal.text.clone().into()), &self.domain) {
            value @ Value::Text(_) if self.domain != Domain::Text => {
                let (shown, name, noun) = (self.shown(&value), quoted(&self.name), self.domain.noun());
                Err(Error::usage(format!("{name} is read as {noun}, which {shown} is not")))
            }
            value => Ok(interpreter.canonical(value, &self.domain)),
        }
    }

    #[inline]
    pub(super) fn read<'a>(&'a self, cell: Cell<'a>) -> Value<'a> {
        match self.has_doubtful_cells && cell.is_doubtful() {
            true => Value::Null,
            false => self.interpreter.interpret(cell.value(&self.kind), &self.domain),
        }
    }

    /// Bounds on what is read from the cells between `least` and `greatest`, if reading keeps their order.
    pub(super) fn bounds<'a>(&'a self, [least, greatest]: &'a [Vec<u8>; 2]) -> Option<[Value<'a>; 2]> {
        let Interpreter { rules, forced, date_zone, conventions, .. } = &self.interpreter;
        let is_as_stored = !self.kind.is_text() || (self.domain == Domain::Text && *rules == TextRules::default());
        // Clock changes put local times out of order, though never by two days.
        let slack = if [*date_zone, conventions.zone()] == [Zone::UTC; 2] { 0 } else { 2 * NANOS_PER_DAY };
        let bound = |(cell, slack): (&'a Vec<u8>, i128)| match self.read(Cell(cell)) {
            Value::Moment(moment) => Value::Moment(Moment::Instant(moment.nanos() + slack)),
            value => value,
        };
        (is_as_stored && !forced).then(|| [(least, -slack), (greatest, slack)].map(bound))
    }

    pub(super) fn unreadable(&self, cell: Cell) -> Error {
        let (shown, name, noun) = (self.shown(&cell.value(&self.kind)), quoted(&self.name), self.domain.noun());
        Error::input(format!(
            "the filter cannot read {shown} in column {name} as {noun}; options such as nullValue and dateFormat, or --type, say how to read it"
        ))
    }

    fn shown(&self, value: &Value) -> String {
        if self.is_masked { "a masked value".into() } else { quoted(&value.to_string()) }
    }
}
