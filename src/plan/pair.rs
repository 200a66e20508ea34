//! How one pair of columns is compared: the exact rule, and the canonical form that stands in for it.

use std::collections::BTreeSet;

use super::exceptions::ambiguities;
use super::{ColumnRules, SIDES, SOURCE, Shape, TARGET};
use crate::cell::Cell;
use crate::exception::Remarks;
use crate::rules::ColumnType;
use crate::value::{
    Ambiguity, CellMatch, Column, Domain, Equality, FloatWidth, Interpreter, Lookalikes, Spellings, TextRules,
    Tolerance, Type, Unit, Value, Zone,
};
use crate::wording::quoted;

/// What a pair of columns is used for, which decides how exact its canonical form must be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Key,
    /// Rows with different canonical forms get a closer look, so that form may miss some equalities.
    Value,
    /// In a comparison without a key, where only a tolerance pairs rows whose canonical forms differ.
    Keyless,
}

/// What brings one side's cells to the canonical form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Conversion {
    AsIs,
    EmptyToNull,
    /// A change of decimal scale or of time unit.
    Multiply(i64),
    /// One NaN and one zero.
    Floats(FloatWidth),
    Interpret,
}

/// A column of the source and its partner in the target. Two cells with the same canonical form are always equal.
#[derive(Clone, Debug)]
pub(crate) struct Pair {
    pub name: String,
    pub kinds: [Type; 2],
    pub equality: Equality,
    /// The type of the canonical cells. A value that it cannot hold is encoded as a foreign cell, which `cell`
    /// describes.
    pub canonical_type: Option<Type>,
    pub conversions: [Conversion; 2],
    /// By side: whether a cell may be marked as one that its writer perhaps meant as NULL. Such a cell is
    /// NULL in the canonical form.
    pub has_doubtful_cells: [bool; 2],
    /// By side: the ways in which a cell may be either of two values.
    pub ambiguities: [Vec<Ambiguity>; 2],
    pub masked: bool,
    pub forced: Option<ColumnType>,
    /// Cells with the same bytes are read alike on both sides.
    pub same_bytes_are_equal: bool,
}

impl Pair {
    pub(super) fn new(
        columns: [&Column; 2],
        shapes: &[Shape; 2],
        role: Role,
        column_rules: &ColumnRules,
        remarks: &mut Remarks,
    ) -> Self {
        let (name, kinds) = (columns[SOURCE].name.clone(), columns.map(|column| column.kind.clone()));
        let is_boolean =
            |side: usize| kinds[1 - side] == Type::Bool && shapes[side].called_boolean.contains(&columns[side].name);
        // Against times, numbers that count from 1970 are read as text would be.
        let read_as = |side: usize| {
            let is_number = kinds[side].places().is_some() || matches!(kinds[side], Type::Float(_));
            let faces_times = matches!(kinds[1 - side], Type::Date | Type::Timestamp(..));
            if is_number && faces_times && shapes[side].conventions.counts_from_1970() || is_boolean(side) {
                Type::Untyped
            } else {
                kinds[side].clone()
            }
        };
        let domain = match (column_rules.forced, narrowest_float(&kinds)) {
            (Some(ColumnType::Number), Some(width)) => Domain::Float(width),
            (Some(forced), _) => forced.domain(),
            (None, _) => Domain::common(&read_as(SOURCE), &read_as(TARGET)),
        };
        let dated = usize::from(kinds[SOURCE] != Type::Date && kinds[TARGET] == Type::Date);
        let date_zone = shapes[dated].conventions.zone.or(shapes[1 - dated].conventions.zone).unwrap_or(Zone::UTC);
        let is_written = |side: usize| shapes[side].text.is_text_format || kinds[side].is_text();
        let interpreters = SIDES.map(|side| Interpreter {
            conventions: shapes[side].conventions.clone(),
            rules: column_rules.text,
            quoted_empty_is_null: quoted_empty_is_null(side, &kinds, shapes, column_rules.forced),
            forced: column_rules.forced.is_some() || is_boolean(side),
            date_zone,
            prints_floats: is_written(side) && !is_written(1 - side),
            is_written: is_written(side),
            spellings: spellings(side, columns, shapes),
            has_json_strings: has_json_strings(side, &kinds, shapes),
            is_text: kinds[side].is_text(),
            lookalikes: lookalikes(side, columns, shapes),
            reads_money: kinds[side] == Type::Untyped
                && (shapes[side].text.has_dialect && !shapes[side].text.is_from_mysql
                    || shapes[1 - side].text.is_database && kinds[1 - side] == Type::Json),
            reads_times: SIDES.into_iter().any(|side| shapes[side].with_times.contains(&columns[side].name)),
        });
        let both_untyped = kinds.iter().all(|kind| *kind == Type::Untyped) && column_rules.forced.is_none();
        let tolerance = if role == Role::Key { Tolerance::default() } else { column_rules.tolerance.clone() };

        let typed = |kind: &Type| !matches!(kind, Type::Null | Type::Json | Type::Text | Type::Untyped);
        let ([source, target], shown) = (&kinds, quoted(&name));
        let annotations = kinds.each_ref().map(|kind| kind.annotations().into_iter().collect::<BTreeSet<_>>());
        let is_annotated = column_rules.forced.is_none() && annotations.iter().any(|own| !own.is_empty());
        let are_apart = match is_annotated {
            true => annotations[SOURCE] != annotations[TARGET] && !kinds.contains(&Type::Null),
            false => domain == Domain::Any && kinds.iter().all(typed),
        };
        if are_apart {
            remarks.advise(format!("{shown} is {source} in the source but {target} in the target, so only its NULLs can match; --type can read both as one type"));
        } else if is_annotated {
            remarks.advise(format!("{shown} is {source} on both sides, and is compared as it is stored"));
        }
        if column_rules.has_own_tolerance && role == Role::Key {
            remarks.advise(format!("{} is a key, so its tolerance does not apply", quoted(&name)));
        } else if column_rules.has_own_tolerance && domain == Domain::Text && !both_untyped {
            remarks.advise(format!(
                "{} holds strings, so its tolerance does not apply; --type can read it as numbers or timestamps",
                quoted(&name)
            ));
        }

        let reads_text_apart = Equality {
            domain: domain.clone(),
            interpreters: interpreters.clone(),
            tolerance: tolerance.clone(),
            both_untyped,
            fields: Default::default(),
        }
        .reads_text_apart();
        let spelled_alike = shapes[SOURCE].conventions == shapes[TARGET].conventions
            || kinds.iter().all(|kind| match kind {
                Type::Text | Type::Untyped => domain == Domain::Text,
                Type::Timestamp(_, zone) => zone.is_some(),
                Type::Date => domain == Domain::Date,
                // A number may count seconds on one side and milliseconds on the other.
                _ if matches!(domain, Domain::Date | Domain::Timestamp) => false,
                other => !other.is_nested() && !matches!(other, Type::Json | Type::Binary | Type::Annotated(..)),
            });
        let same_bytes_are_equal = kinds[SOURCE].shares_cells_with(&kinds[TARGET])
            && spelled_alike
            && !reads_text_apart
            && interpreters[SOURCE].quoted_empty_is_null == interpreters[TARGET].quoted_empty_is_null
            && interpreters[SOURCE].has_json_strings == interpreters[TARGET].has_json_strings
            && (domain != Domain::Text || kinds[SOURCE] == kinds[TARGET] || kinds[SOURCE].is_text());
        let canonical_type = canonical_type(&kinds, &domain).filter(|_| !is_annotated && column_rules.fields.is_all());
        let has_doubtful_cells = SIDES.map(|side| shapes[side].text.has_doubtful_cells && kinds[side] == Type::Untyped);
        let bytes_will_do = role == Role::Value
            && same_bytes_are_equal
            && column_rules.text == TextRules::default()
            && column_rules.forced.is_none();
        let conversions =
            SIDES.map(|side| match conversion(&kinds[side], canonical_type.as_ref(), &interpreters[side]) {
                _ if reads_text_apart => Conversion::Interpret,
                Conversion::Interpret if bytes_will_do => Conversion::AsIs,
                conversion => conversion,
            });
        let equality = Equality { domain, interpreters, tolerance, both_untyped, fields: column_rules.fields.clone() };
        let ambiguities =
            SIDES.map(|side| ambiguities(side, &columns[side].name, &kinds, shapes, &equality, same_bytes_are_equal));
        Self {
            name,
            kinds,
            equality,
            ambiguities,
            canonical_type,
            conversions,
            has_doubtful_cells,
            masked: column_rules.masked,
            forced: column_rules.forced,
            same_bytes_are_equal,
        }
    }

    #[inline]
    pub fn match_cells(&self, source: Cell, target: Cell) -> CellMatch {
        if source == target && (self.same_bytes_are_equal || source == Cell::NULL) {
            return CellMatch::Equal;
        }
        self.match_by_value(source, target)
    }

    /// Whether it has a tolerance, and cells that this may cover.
    pub fn has_tolerance(&self) -> bool {
        let Equality { domain, tolerance, both_untyped, .. } = &self.equality;
        match domain {
            Domain::Text if !both_untyped => false,
            Domain::Binary | Domain::Uuid | Domain::Bool => false,
            Domain::Number | Domain::Float(_) => tolerance.covers_numbers(),
            Domain::Date | Domain::Timestamp | Domain::Time | Domain::Duration | Domain::Interval => {
                tolerance.time.is_some()
            }
            _ => tolerance.covers_numbers() || tolerance.time.is_some(),
        }
    }

    /// A cell's value, or NULL if its writer may have meant that.
    pub fn value<'a>(&'a self, side: usize, cell: Cell<'a>) -> Value<'a> {
        if self.is_doubtful(side, cell) { Value::Null } else { cell.value(&self.kinds[side]) }
    }

    fn is_doubtful(&self, side: usize, cell: Cell) -> bool {
        self.has_doubtful_cells[side] && cell.is_doubtful()
    }

    fn match_by_value(&self, source: Cell, target: Cell) -> CellMatch {
        if self.is_doubtful(SOURCE, source) || self.is_doubtful(TARGET, target) {
            if self.equality.match_cells(self.value(SOURCE, source), self.value(TARGET, target)) == CellMatch::Equal {
                return CellMatch::Equal;
            }
        } else if self.conversions == [Conversion::AsIs; 2]
            && self.bytes_decide()
            && self.equality.tolerance == Tolerance::default()
        {
            return if source == target { CellMatch::Equal } else { CellMatch::Different };
        }
        self.equality.match_cells(source.value(&self.kinds[SOURCE]), target.value(&self.kinds[TARGET]))
    }

    /// Whether both sides' own cells are canonical, which `Conversion::AsIs` alone does not promise.
    fn bytes_decide(&self) -> bool {
        self.canonical_type.as_ref().is_some_and(|canonical_type| !matches!(canonical_type, Type::Timestamp(..)))
    }

    /// Whether a side's text may be read by the quick parser, which takes spellings that no cast writes.
    pub fn reads_any_spelling(&self, side: usize) -> bool {
        let Interpreter { spellings, forced, .. } = self.equality.interpreters[side];
        forced || self.equality.domain == Domain::Date || matches!(spellings, Spellings::Any | Spellings::Padded)
    }

    /// The bytes of its slot in a row that is digested, or 0 if its cells have no fixed width.
    pub fn width(&self) -> usize {
        let is_narrow = |kind: &Type| {
            matches!(kind, Type::Int { bits: ..32, .. } | Type::Int { bits: 32, signed: true } | Type::Null)
        };
        let stays_text = |side: usize| self.kinds[side].is_text() && self.conversions[side] != Conversion::Interpret;
        match self.canonical_type {
            _ if SIDES.into_iter().any(stays_text) => 0,
            Some(Type::Date) => 4,
            Some(Type::Decimal { .. }) if self.kinds.iter().all(is_narrow) => 4,
            Some(Type::Decimal { .. } | Type::Float(_) | Type::Time(_) | Type::Timestamp(..) | Type::Duration(_)) => 8,
            _ => 0,
        }
    }

    /// Whether a side's canonical cell is also the cell as it was read.
    pub fn keeps_cells(&self, side: usize) -> bool {
        self.conversions[side] == Conversion::AsIs
            && !self.has_doubtful_cells[side]
            && self.ambiguities[side].is_empty()
            && !self.equality.interpreters[side].quoted_empty_is_null
    }
}

fn spellings(side: usize, columns: [&Column; 2], shapes: &[Shape; 2]) -> Spellings {
    let ([own, other], kind) = ([&shapes[side], &shapes[1 - side]], &columns[1 - side].kind);
    match () {
        () if own.from_folders.contains(&columns[side].name) => Spellings::Padded,
        // Against CSV, a type is only what its text looked like.
        () if columns[side].kind == Type::Untyped
            || other.text.is_delimited
            || !own.conventions.has_plain_numbers() =>
        {
            Spellings::Any
        }
        () if own.text.is_json && other.text.is_json => Spellings::None,
        () => Spellings::Cast { places: kind.places().map(|(_, scale)| scale).filter(|_| !other.text.is_json) },
    }
}

fn narrowest_float(kinds: &[Type; 2]) -> Option<FloatWidth> {
    kinds.iter().filter_map(|kind| if let Type::Float(width) = *kind { Some(width) } else { None }).min()
}

/// Whether a side's strings are JSON values already. A JSON file's column of strings alone is text like any other only
/// against text, where `--type` reads both sides alike.
fn has_json_strings(side: usize, kinds: &[Type; 2], shapes: &[Shape; 2]) -> bool {
    kinds[side] == Type::Json || (kinds[side] == Type::Text && shapes[side].text.is_json && !kinds[1 - side].is_text())
}

/// Whether `""` in CSV means NULL. It does where the other column's type has no empty value, unless a database wrote
/// the file.
fn quoted_empty_is_null(side: usize, kinds: &[Type; 2], shapes: &[Shape; 2], forced: Option<ColumnType>) -> bool {
    let other = &kinds[1 - side];
    let is_asked = shapes[side].text.has_quoted_nulls
        && !matches!(other, Type::Text | Type::Json | Type::Binary)
        && !shapes.iter().any(|shape| shape.text.has_null_value);
    let has_no_empty = match forced {
        Some(forced) => !matches!(forced, ColumnType::Text | ColumnType::Binary),
        None => !may_hold_empty(other),
    };
    kinds[side] == Type::Untyped && !shapes[side].text.has_dialect && (has_no_empty || is_asked)
}

/// A column of NULLs alone counts, since it may well be one of text.
fn may_hold_empty(kind: &Type) -> bool {
    match kind {
        Type::Annotated(_, kind) => may_hold_empty(kind),
        _ => matches!(kind, Type::Null | Type::Text | Type::Untyped | Type::Json | Type::Binary),
    }
}

/// Chooses a side's setting for whole cells, and the one for text inside them.
fn lookalikes(side: usize, columns: [&Column; 2], shapes: &[Shape; 2]) -> [Lookalikes; 2] {
    if spellings(side, columns, shapes) == Spellings::None {
        return [Lookalikes::None; 2];
    }
    let is_plain = shapes.iter().all(|shape| shape.conventions.has_plain_numbers());
    let inner = if is_plain { Lookalikes::Plain } else { Lookalikes::None };
    let faces_text =
        |json: usize| columns[1 - json].kind.is_text() && shapes[json].plain_strings.contains(&columns[json].name);
    match (faces_text(side), faces_text(1 - side)) {
        (true, _) => [Lookalikes::None, inner],
        (_, true) => [Lookalikes::All, inner],
        _ => [inner; 2],
    }
}

/// A type that holds one side's values as they are, so that at most the other side needs converting.
fn canonical_type(kinds: &[Type; 2], domain: &Domain) -> Option<Type> {
    let unit = |kind: &Type| {
        if let Type::Time(unit) | Type::Timestamp(unit, _) | Type::Duration(unit) = *kind { Some(unit) } else { None }
    };
    let finest = kinds.iter().filter_map(unit).max().unwrap_or(Unit::Micro);
    Some(match domain {
        Domain::Any | Domain::Json | Domain::List(_) | Domain::Struct { .. } | Domain::Map(..) => return None,
        Domain::Text => Type::Text,
        Domain::Binary => Type::Binary,
        Domain::Uuid => Type::Uuid,
        Domain::Bool => Type::Bool,
        Domain::Date => Type::Date,
        Domain::Timestamp => Type::Timestamp(finest, Some("UTC".into())),
        Domain::Time => Type::Time(finest),
        Domain::Duration => Type::Duration(finest),
        Domain::Interval => Type::Interval,
        Domain::Float(width) => Type::Float(*width),
        Domain::Number => Type::Decimal {
            precision: 76,
            scale: kinds.iter().filter_map(Type::places).map(|(_, scale)| scale).max().unwrap_or(0),
        },
    })
}

fn conversion(kind: &Type, canonical_type: Option<&Type>, interpreter: &Interpreter) -> Conversion {
    let multiply = |factor: Option<i64>| {
        factor.map_or(
            Conversion::Interpret,
            |factor| if factor == 1 { Conversion::AsIs } else { Conversion::Multiply(factor) },
        )
    };
    let finer = |own: &Unit, common: &Unit| multiply(Some((own.nanos() / common.nanos()) as i64));
    let TextRules { trim, ignore_case, empty_is_null, .. } = interpreter.rules;
    match (kind, canonical_type) {
        (Type::Null, _) => Conversion::AsIs,
        (Type::Text | Type::Untyped, Some(Type::Text)) if !trim && !ignore_case => {
            if empty_is_null || interpreter.quoted_empty_is_null { Conversion::EmptyToNull } else { Conversion::AsIs }
        }
        (Type::Float(own), Some(Type::Float(common))) if own == common => Conversion::Floats(*own),
        (Type::Time(own), Some(Type::Time(common))) | (Type::Duration(own), Some(Type::Duration(common))) => {
            finer(own, common)
        }
        (Type::Timestamp(own, zone), Some(Type::Timestamp(common, _)))
            if zone.is_some() || interpreter.conventions.zone() == Zone::UTC =>
        {
            finer(own, common)
        }
        (Type::Int { .. } | Type::Decimal { .. }, Some(Type::Decimal { scale, .. })) => {
            multiply(kind.places().and_then(|(_, own)| 10i64.checked_pow(scale.abs_diff(own).into())))
        }
        (Type::Bool | Type::Date | Type::Interval | Type::Binary | Type::Uuid, Some(canonical_type))
            if kind == canonical_type =>
        {
            Conversion::AsIs
        }
        _ => Conversion::Interpret,
    }
}
