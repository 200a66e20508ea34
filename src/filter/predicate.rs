//! One predicate of a filter, applied to a row or to what is known of many rows.

use super::column::FilterColumn;
use super::like::Like;
use super::logic::Outcomes;
use super::order::{Operator, order};
use super::syntax::Clause;
use crate::cell::{Cell, float_bits, push_int};
use crate::error::{Error, Result};
use crate::value::{Domain, Type, Value, Zone};
use crate::wording::quoted;

/// What is known of a column's cells in some rows, without reading them.
#[derive(Clone, Debug)]
pub(crate) struct ColumnStatistics {
    pub may_have_nulls: bool,
    pub may_have_values: bool,
    /// No value but NaN is outside these two cells.
    pub bounds: Option<[Vec<u8>; 2]>,
}

impl ColumnStatistics {
    pub const UNKNOWN: Self = Self { may_have_nulls: true, may_have_values: true, bounds: None };

    /// Every row has this text, or NULL.
    pub fn of_text(text: Option<&str>) -> Self {
        let cell = |text: &str| {
            let mut cell = Vec::new();
            crate::cell::push_bytes(text.as_bytes(), &mut cell);
            cell
        };
        Self {
            may_have_nulls: text.is_none(),
            may_have_values: text.is_some(),
            bounds: text.map(|text| [cell(text), cell(text)]),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Predicate {
    pub column: FilterColumn,
    pub check: Check,
}

#[derive(Clone, Debug)]
pub(super) enum Check {
    Literal(Operator, Value<'static>),
    Column(Operator, Box<FilterColumn>),
    /// The values are in order.
    In(Vec<Value<'static>>),
    Like(Like),
    IsNull,
}

impl Predicate {
    /// `columns` are those that the expression names. A time without a zone in it is in `zone`.
    pub fn bind(clause: &Clause, columns: &[FilterColumn], zone: Zone) -> Result<Self> {
        let (column, check) = match clause {
            Clause::Compare(column, operator, literal) => {
                let column = &columns[*column];
                let literal = if operator.needs_order() { column.for_ordering(literal) } else { literal.clone() };
                let (column, mut values) = column.against(&[literal], zone)?;
                (column, Check::Literal(*operator, values.remove(0)))
            }
            Clause::In(column, literals) => {
                let (column, mut values) = columns[*column].against(literals, zone)?;
                values.sort_by_cached_key(|value| {
                    let mut bytes = Vec::new();
                    value.write_ordered(&mut bytes);
                    bytes
                });
                (column, Check::In(values))
            }
            Clause::CompareColumns(left, operator, right) => {
                let (left, right) = (&columns[*left], &columns[*right]);
                let [own, other] = shared_domains(left, *operator, right)?;
                (left.read_as(own)?, Check::Column(*operator, right.read_as(other)?.into()))
            }
            Clause::Like(column, like) => {
                let (name, noun) = (quoted(&columns[*column].name), columns[*column].domain.noun());
                let not_text = || {
                    Error::usage(format!("LIKE takes text, and {name} is read as {noun}; --type can read it as text"))
                };
                let column = columns[*column].as_text().ok_or_else(not_text)?;
                let like = like.clone().ignoring_case_if(column.interpreter.rules.ignore_case);
                (column, Check::Like(like))
            }
            Clause::IsNull(column) => (columns[*column].clone(), Check::IsNull),
        };
        Ok(Self { column, check })
    }

    /// The outcome for a row. `other` is the cell of the column that this one is compared with, if any.
    /// The error is the column whose cell cannot be read, with that cell.
    #[inline]
    pub fn on_row<'c>(
        &self,
        cell: Cell<'c>,
        other: Cell<'c>,
    ) -> std::result::Result<Outcomes, (&FilterColumn, Cell<'c>)> {
        let value = self.column.read(cell);
        let holds = match &self.check {
            Check::IsNull => Some(value.is_null()),
            _ if value.is_null() => return Ok(Outcomes::NULL),
            Check::Literal(operator, literal) => order(&value, literal).map(|ordering| operator.holds(ordering)),
            Check::In(literals) => order(&value, &literals[0]).map(|_| has_any(literals, &value, &value)),
            Check::Like(like) => value.as_text().map(|text| like.matches(text)),
            Check::Column(operator, column) => {
                let is_unparsed = |value: &Value| value.as_text().is_some() && !column.is_open();
                match column.read(other) {
                    Value::Null => return Ok(Outcomes::NULL),
                    partner if is_unparsed(&partner) => return Err((column, other)),
                    partner => order(&value, &partner).map(|ordering| operator.holds(ordering)),
                }
            }
        };
        holds.map(Outcomes::of).ok_or((&self.column, cell))
    }

    /// The outcomes that rows with these statistics may have.
    pub fn on_extent(&self, known: &ColumnStatistics) -> Outcomes {
        if let Check::Column(..) = self.check {
            return Outcomes::ALL;
        }
        let on_cell = |cell: &[u8]| self.on_row(Cell(cell), Cell::NULL).unwrap_or(Outcomes::ALL);
        let mut outcomes = match &known.bounds {
            _ if !known.may_have_values => Outcomes::NONE,
            Some([least, greatest]) if least == greatest => on_cell(least),
            bounds => bounds.as_ref().and_then(|bounds| self.between(bounds)).unwrap_or(Outcomes::ALL),
        };
        if let (&Type::Float(width), true) = (&self.column.kind, known.may_have_values) {
            let mut nan = Vec::new();
            push_int(float_bits(f64::NAN, width), &mut nan);
            outcomes = outcomes.union(on_cell(&nan));
        }
        if known.may_have_nulls { outcomes.union(on_cell(Cell::NULL.0)) } else { outcomes }
    }

    fn between(&self, bounds: &[Vec<u8>; 2]) -> Option<Outcomes> {
        let [least, greatest] = self.column.bounds(bounds)?;
        // Some writers have recorded bounds in the wrong order, or NaN for one.
        order(&least, &greatest).filter(|ordering| ordering.is_le())?;
        Some(match &self.check {
            Check::IsNull => Outcomes::of(false),
            Check::Literal(operator, literal) => {
                operator.outcomes(order(&least, literal)?..=order(&greatest, literal)?)
            }
            Check::In(literals) => {
                order(&least, &literals[0])?;
                Outcomes { may_hold: has_any(literals, &least, &greatest), ..Outcomes::of(false) }
            }
            Check::Like(_) | Check::Column(..) => return None,
        })
    }
}

/// Whether one of the `sorted` values is from `least` to `greatest`.
fn has_any(sorted: &[Value], least: &Value, greatest: &Value) -> bool {
    let first = sorted.partition_point(|value| order(value, least).is_some_and(|ordering| ordering.is_lt()));
    sorted.get(first).is_some_and(|value| order(value, greatest).is_some_and(|ordering| ordering.is_le()))
}

/// What two columns are read as, to be compared with each other.
fn shared_domains(left: &FilterColumn, operator: Operator, right: &FilterColumn) -> Result<[Domain; 2]> {
    let names = format!("{} and {}", quoted(&left.name), quoted(&right.name));
    let is_number = |domain: &Domain| matches!(domain, Domain::Number | Domain::Float(_));
    let is_untyped = |column: &FilterColumn| column.kind == Type::Untyped && !column.interpreter.forced;
    let shared = match (&left.domain, &right.domain) {
        // As text, 10 would come before 9.
        _ if left.is_open() && right.is_open() && operator.needs_order() && is_untyped(left) && is_untyped(right) => {
            return Err(Error::usage(format!("{names} have no type, and so no order; give one with --type")));
        }
        _ if left.is_open() && right.is_open() => Domain::Text,
        (_, typed) if left.is_open() => typed.clone(),
        (typed, other) if right.is_open() || typed == other => typed.clone(),
        (a, b) if is_number(a) && is_number(b) => return Ok([a.clone(), b.clone()]),
        (Domain::Date, Domain::Timestamp) | (Domain::Timestamp, Domain::Date) => Domain::Timestamp,
        (a, b) => return Err(Error::usage(format!("{names} cannot be compared: {} against {}", a.noun(), b.noun()))),
    };
    Ok([shared.clone(), shared])
}
