//! The common ground on which two columns of different types are compared.

use super::{Column, FloatWidth, Type, Value, loose_name};

/// The kind of value that both columns of a pair are read as before they are compared.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Domain {
    /// Each value is taken as it comes: JSON of any shape, or types that have nothing in common.
    Any,
    Text,
    Binary,
    Uuid,
    Bool,
    Number,
    /// Numbers, among which are floats. This is the width of the narrowest.
    Float(FloatWidth),
    Date,
    Timestamp,
    Time,
    Duration,
    Interval,
    /// JSON documents.
    Json,
    List(Box<Domain>),
    /// With `absent_is_null`, as in JSON, a field that is left out equals one that is NULL.
    Struct {
        fields: Vec<FieldPair>,
        absent_is_null: bool,
    },
    Map(Box<Domain>, Box<Domain>),
}

/// Two fields of structs that are compared with each other.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FieldPair {
    /// The field's name in the source and in the target.
    pub names: [String; 2],
    pub domain: Domain,
}

impl Domain {
    pub fn common(source: &Type, target: &Type) -> Self {
        let boxed = |a: &Type, b: &Type| Box::new(Self::common(a, b));
        match (source, target) {
            (Type::Null, Type::Null) => Self::Any,
            (Type::Null, kind) | (kind, Type::Null) => Self::common(kind, kind),
            (Type::Annotated(a, a_kind), Type::Annotated(b, b_kind)) if a == b => Self::common(a_kind, b_kind),
            (Type::Annotated(..), _) | (_, Type::Annotated(..)) => Self::Any,
            (Type::Document, _) | (_, Type::Document) => Self::Json,
            (Type::Text | Type::Untyped, Type::Text | Type::Untyped) => Self::Text,
            (Type::Json, Type::Json | Type::Text | Type::Untyped) | (Type::Text | Type::Untyped, Type::Json) => {
                Self::Any
            }
            (Type::Json, typed) | (typed, Type::Json) => Self::for_text_against(typed),
            // Within a cell of text, `[1.10]` may be DuckDB's spelling of a string, so it must not become a number.
            (Type::Text | Type::Untyped, typed) | (typed, Type::Text | Type::Untyped) => {
                Self::of_type(typed, &Self::Text)
            }
            (Type::List(a), Type::List(b)) => Self::List(boxed(a, b)),
            (Type::Map(a, a_value), Type::Map(b, b_value)) => Self::Map(boxed(a, b), boxed(a_value, b_value)),
            (map @ Type::Map(..), Type::Struct(_)) | (Type::Struct(_), map @ Type::Map(..)) => {
                Self::for_text_against(map)
            }
            (Type::Struct(a), Type::Struct(b)) => Self::Struct { fields: pair_fields(a, b), absent_is_null: false },
            (Type::Date, Type::Timestamp(..)) | (Type::Timestamp(..), Type::Date) => Self::Date,
            (Type::Uuid, Type::Binary) | (Type::Binary, Type::Uuid) => Self::Uuid,
            (Type::Interval, Type::Duration(_)) | (Type::Duration(_), Type::Interval) => Self::Duration,
            (Type::Float(a), Type::Float(b)) => Self::Float(*a.min(b)),
            (&Type::Float(width), exact) | (exact, &Type::Float(width)) if exact.places().is_some() => {
                Self::Float(width)
            }
            _ => Some(Self::for_text_against(source))
                .filter(|own| *own == Self::for_text_against(target))
                .unwrap_or(Self::Any),
        }
    }

    /// How to read text, JSON included, that stands against a typed column.
    fn for_text_against(typed: &Type) -> Self {
        Self::of_type(typed, &Self::Any)
    }

    /// `strings` is the domain of the strings within it.
    fn of_type(typed: &Type, strings: &Self) -> Self {
        let part = |kind: &Type| if *kind == Type::Text { strings.clone() } else { Self::of_type(kind, strings) };
        let boxed = |kind: &Type| Box::new(part(kind));
        match typed {
            Type::Null | Type::Json | Type::Text | Type::Untyped | Type::Annotated(..) | Type::Unreadable(_) => {
                Self::Any
            }
            Type::Bool => Self::Bool,
            Type::Int { .. } | Type::Decimal { .. } => Self::Number,
            &Type::Float(width) => Self::Float(width),
            Type::Interval => Self::Interval,
            Type::Document => Self::Json,
            Type::Date => Self::Date,
            Type::Time(_) => Self::Time,
            Type::Timestamp(..) => Self::Timestamp,
            Type::Duration(_) => Self::Duration,
            Type::Binary => Self::Binary,
            Type::Uuid => Self::Uuid,
            Type::List(item) => Self::List(boxed(item)),
            Type::Map(key, value) => Self::Map(boxed(key), boxed(value)),
            Type::Struct(fields) => {
                let pair = |field: &Column| FieldPair {
                    names: [field.name.clone(), field.name.clone()],
                    domain: part(&field.kind),
                };
                Self::Struct { fields: fields.iter().map(pair).collect(), absent_is_null: true }
            }
        }
    }

    /// How to read text that stands against this one value, where the column has no single type.
    pub fn of_value(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Bool(_) => Self::Bool,
            Value::Number(_) => Self::Number,
            Value::Moment(_) => Self::Timestamp,
            Value::List(_) => Self::List(Self::Any.into()),
            Value::Struct(_) => Self::Struct { fields: Vec::new(), absent_is_null: true },
            _ => return None,
        })
    }

    pub(super) fn of_items(&self) -> &Self {
        if let Self::List(items) = self { items } else { &Self::Any }
    }

    /// The domains of a map's keys and of its values.
    pub(super) fn of_entries(&self) -> [&Self; 2] {
        if let Self::Map(keys, values) = self { [keys, values] } else { [&Self::Any; 2] }
    }

    /// Finds a pair of fields by the name that either side gives it.
    pub(super) fn field(&self, name: &str) -> Option<&FieldPair> {
        let Self::Struct { fields, absent_is_null } = self else { return None };
        fields.iter().find(|pair| pair.names.iter().any(|known| known == name)).or_else(|| {
            // The names in JSON are not known beforehand, so they are paired as they come.
            let mut alike =
                fields.iter().filter(|pair| *absent_is_null && loose_name(&pair.names[0]) == loose_name(name));
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    /// Lets a field that only one side's structs have equal NULL, at any depth.
    pub fn take_absent_for_null(&mut self) {
        match self {
            Self::List(items) => items.take_absent_for_null(),
            Self::Map(keys, values) => [keys, values].into_iter().for_each(|own| own.take_absent_for_null()),
            Self::Struct { fields, absent_is_null } => {
                *absent_is_null = true;
                fields.iter_mut().for_each(|field| field.domain.take_absent_for_null());
            }
            _ => {}
        }
    }

    pub fn has_binary(&self) -> bool {
        self.has(&Self::Binary)
    }

    /// Whether it is this plain domain, or has it inside.
    pub fn has(&self, plain: &Self) -> bool {
        match self {
            Self::List(items) => items.has(plain),
            Self::Map(keys, values) => keys.has(plain) || values.has(plain),
            Self::Struct { fields, .. } => fields.iter().any(|field| field.domain.has(plain)),
            other => other == plain,
        }
    }

    /// What a value of this domain is called in a message.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Any | Self::Text => "text",
            Self::Binary => "binary",
            Self::Uuid => "a UUID",
            Self::Bool => "a boolean",
            Self::Number | Self::Float(_) => "a number",
            Self::Interval => "an interval",
            Self::Json => "JSON",
            Self::Date => "a date",
            Self::Timestamp => "a timestamp",
            Self::Time => "a time",
            Self::Duration => "a duration",
            Self::List(_) => "a list",
            Self::Struct { .. } | Self::Map(..) => "a JSON object",
        }
    }
}

/// Fields pair as columns do: by exact name, then ignoring case where that is unambiguous.
fn pair_fields(source: &[Column], target: &[Column]) -> Vec<FieldPair> {
    let only_loose_match = |fields: &[Column], name: &str| {
        let mut matches = fields.iter().filter(|field| loose_name(&field.name) == loose_name(name));
        matches.next().filter(|_| matches.next().is_none()).cloned()
    };
    let pair = |field: &Column| {
        let exact = target.iter().find(|other| other.name == field.name).cloned();
        let other =
            exact.or_else(|| only_loose_match(source, &field.name).and(only_loose_match(target, &field.name)))?;
        Some(FieldPair { domain: Domain::common(&field.kind, &other.kind), names: [field.name.clone(), other.name] })
    };
    source.iter().filter_map(pair).collect()
}
