//! How one pair of columns is compared: the exact rule, and the canonical form that stands in for it.

use super::{SIDES, SOURCE, Settings, Shape, TARGET};
use crate::cell::Cell;
use crate::rules::ColumnType;
use crate::value::{
    Column, Domain, Equality, FloatWidth, Interpreter, TextRules, Tolerance, Type, Unit, Verdict, Zone,
};
use crate::wording::quoted;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Key,
    /// Rows with different canonical forms get a closer look, so that form may miss some equalities.
    Value,
    /// In a comparison without a key, where the canonical form alone decides.
    Keyless,
}

/// What brings one side's cells to the canonical form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    AsIs,
    EmptyToNull,
    /// A change of decimal scale or of time unit.
    Multiply(i64),
    /// One NaN and one zero.
    Floats(FloatWidth),
    Interpret,
}

/// The rule that ties the two together: cells with the same canonical form are equal.
#[derive(Clone, Debug)]
pub(crate) struct Pair {
    pub name: String,
    pub kinds: [Type; 2],
    pub equality: Equality,
    /// The type in which canonical cells are stored. Values that it cannot hold are foreign cells.
    pub anchor: Option<Type>,
    pub steps: [Step; 2],
    pub masked: bool,
    pub forced: Option<ColumnType>,
    /// Cells with the same bytes are read alike on both sides.
    same_bytes_are_equal: bool,
}

impl Pair {
    pub(super) fn new(
        columns: [&Column; 2],
        shapes: &[Shape; 2],
        role: Role,
        settings: &Settings,
        notes: &mut Vec<String>,
    ) -> Self {
        let (name, kinds) = (columns[SOURCE].name.clone(), columns.map(|column| column.kind.clone()));
        let domain = settings.forced.map_or_else(|| Domain::common(&kinds[SOURCE], &kinds[TARGET]), ColumnType::domain);
        let dated = usize::from(kinds[SOURCE] != Type::Date && kinds[TARGET] == Type::Date);
        let date_zone = shapes[dated].conventions.zone.or(shapes[1 - dated].conventions.zone).unwrap_or(Zone::UTC);
        let interpreters = SIDES.map(|side| Interpreter {
            conventions: shapes[side].conventions.clone(),
            // Bytes have no spaces and no letter case, also where the other side has them as text.
            rules: if domain == Domain::Binary { TextRules::default() } else { settings.text },
            quoted_empty_is_null: kinds[side] == Type::Untyped
                && !matches!(kinds[1 - side], Type::Text | Type::Json | Type::Binary)
                && !shapes.iter().any(|shape| shape.text.has_null_value),
            forced: settings.forced.is_some(),
            date_zone,
        });
        let both_untyped = kinds.iter().all(|kind| *kind == Type::Untyped) && settings.forced.is_none();
        let tolerance = if role == Role::Value { settings.tolerance.clone() } else { Tolerance::default() };

        let typed = |kind: &Type| !matches!(kind, Type::Null | Type::Json | Type::Text | Type::Untyped);
        if domain == Domain::Any && kinds.iter().all(typed) {
            let [source, target] = &kinds;
            notes.push(format!("{} is {source} in the source but {target} in the target, so only its NULLs can match; --type can read both as one type", quoted(&name)));
        }
        if settings.has_own_tolerance && role == Role::Key {
            notes.push(format!("{} is a key, so its tolerance does not apply", quoted(&name)));
        } else if settings.has_own_tolerance && domain == Domain::Text && !both_untyped {
            notes.push(format!(
                "{} holds strings, so its tolerance does not apply; --type can read it as numbers or timestamps",
                quoted(&name)
            ));
        }

        let spelled_alike = shapes[SOURCE].conventions == shapes[TARGET].conventions
            || kinds.iter().all(|kind| match kind {
                Type::Text | Type::Untyped => domain == Domain::Text,
                Type::Timestamp(_, zone) => zone.is_some(),
                Type::Date => domain == Domain::Date,
                other => !other.is_nested() && !matches!(other, Type::Json | Type::Binary),
            });
        let same_bytes_are_equal = kinds[SOURCE].shares_cells_with(&kinds[TARGET])
            && spelled_alike
            && interpreters[SOURCE].quoted_empty_is_null == interpreters[TARGET].quoted_empty_is_null
            && (domain != Domain::Text || kinds[SOURCE] == kinds[TARGET] || kinds[SOURCE].is_text());
        let anchor = anchor(&kinds, &domain, role);
        let bytes_will_do = role == Role::Value
            && same_bytes_are_equal
            && settings.text == TextRules::default()
            && settings.forced.is_none();
        let steps = SIDES.map(|side| match step(&kinds[side], anchor.as_ref(), &interpreters[side]) {
            Step::Interpret if bytes_will_do => Step::AsIs,
            step => step,
        });
        let equality = Equality { domain, interpreters, tolerance, both_untyped };
        Self {
            name,
            kinds,
            equality,
            anchor,
            steps,
            masked: settings.masked,
            forced: settings.forced,
            same_bytes_are_equal,
        }
    }

    #[inline]
    pub fn verdict(&self, source: Cell, target: Cell) -> Verdict {
        if source == target && (self.same_bytes_are_equal || source == Cell::NULL) {
            return Verdict::Equal;
        }
        self.verdict_by_value(source, target)
    }

    fn verdict_by_value(&self, source: Cell, target: Cell) -> Verdict {
        if self.steps == [Step::AsIs; 2] && self.bytes_decide() && self.equality.tolerance == Tolerance::default() {
            return if source == target { Verdict::Equal } else { Verdict::Different };
        }
        self.equality.verdict(source.value(&self.kinds[SOURCE]), target.value(&self.kinds[TARGET]))
    }

    /// Whether both sides' own cells are canonical, which `Step::AsIs` alone does not promise.
    fn bytes_decide(&self) -> bool {
        self.anchor.as_ref().is_some_and(|anchor| !matches!(anchor, Type::Timestamp(..)))
    }

    /// Whether a side's canonical cell is also the cell as it was read, unless that is empty.
    pub fn keeps_cells(&self, side: usize) -> bool {
        matches!(self.steps[side], Step::AsIs | Step::EmptyToNull)
    }
}

/// A type that holds one side's values as they are, so that at most the other side needs converting.
fn anchor(kinds: &[Type; 2], domain: &Domain, role: Role) -> Option<Type> {
    let unit = |kind: &Type| {
        if let Type::Time(unit) | Type::Timestamp(unit, _) | Type::Duration(unit) = *kind { Some(unit) } else { None }
    };
    let finest = kinds.iter().filter_map(unit).max().unwrap_or(Unit::Micro);
    Some(match domain {
        Domain::Any | Domain::List(_) | Domain::Struct { .. } | Domain::Map(..) => return None,
        Domain::Text => Type::Text,
        Domain::Binary => Type::Binary,
        Domain::Uuid => Type::Uuid,
        Domain::Bool => Type::Bool,
        Domain::Date => Type::Date,
        Domain::Timestamp => Type::Timestamp(finest, Some("UTC".into())),
        Domain::Time => Type::Time(finest),
        Domain::Duration => Type::Duration(finest),
        Domain::Number => {
            match kinds.iter().filter_map(|kind| if let Type::Float(width) = *kind { Some(width) } else { None }).min()
            {
                // Keys of different types pair by their shortest spelling alone, which is the foreign form.
                Some(_) if role == Role::Key && kinds[SOURCE] != kinds[TARGET] => return None,
                Some(narrowest) => Type::Float(narrowest),
                None => Type::Decimal {
                    precision: 76,
                    scale: kinds.iter().filter_map(Type::places).map(|(_, scale)| scale).max().unwrap_or(0),
                },
            }
        }
    })
}

fn step(kind: &Type, anchor: Option<&Type>, interpreter: &Interpreter) -> Step {
    let multiply = |factor: Option<i64>| {
        factor.map_or(Step::Interpret, |factor| if factor == 1 { Step::AsIs } else { Step::Multiply(factor) })
    };
    let finer = |own: &Unit, common: &Unit| multiply(Some((own.nanos() / common.nanos()) as i64));
    let TextRules { trim, ignore_case, empty_is_null } = interpreter.rules;
    match (kind, anchor) {
        (Type::Null, _) => Step::AsIs,
        (Type::Text | Type::Untyped, Some(Type::Text)) if !trim && !ignore_case => {
            if empty_is_null || interpreter.quoted_empty_is_null { Step::EmptyToNull } else { Step::AsIs }
        }
        (Type::Float(own), Some(Type::Float(common))) if own == common => Step::Floats(*own),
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
        (Type::Bool | Type::Date | Type::Binary | Type::Uuid, Some(anchor)) if kind == anchor => Step::AsIs,
        _ => Step::Interpret,
    }
}
