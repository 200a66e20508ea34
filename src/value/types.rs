//! The logical types of columns, and their Arrow counterparts.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::{FloatWidth, Unit};
use crate::error::{Error, Result};

pub(crate) const MOST_NESTING: usize = 64;
const EXTENSION: &str = "ARROW:extension:name";
const UUID: &str = "arrow.uuid";
/// Marks the strings that Spark read from CSV.
const UNTYPED: &str = "rowdiff.untyped";
/// Marks JSON text on its way through Spark.
const JSON: &str = "rowdiff.json";
/// These two mark strings in the files that rowdiff writes. Other readers see plain strings.
const DOCUMENT: &str = "rowdiff.document";
const INTERVAL: &str = "rowdiff.interval";
/// The key of a field's metadata whose value is its annotation.
pub(crate) const ANNOTATION: &str = "rowdiff.annotation";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Type,
}

/// A column's logical type: what its values mean, whatever their Arrow layout. Fingerprint files keep it as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Type {
    /// Holds nothing but NULLs.
    Null,
    Bool,
    Int {
        #[serde(deserialize_with = "integer_bits")]
        bits: u8,
        signed: bool,
    },
    Float(FloatWidth),
    Decimal {
        precision: u8,
        scale: i8,
    },
    Date,
    Time(Unit),
    /// With a zone its values are instants; without one they are wall-clock times.
    Timestamp(Unit, Option<Arc<str>>),
    Duration(Unit),
    /// Months, days and nanoseconds. A cell holds them as text.
    Interval,
    /// Strings that the input declares to be strings.
    Text,
    /// Text from a format that has no types, so that it may stand for anything.
    Untyped,
    /// JSON text, for values that are nested or of more than one kind.
    Json,
    /// Text that the input declares to be JSON documents.
    Document,
    Binary,
    Uuid,
    List(Box<Type>),
    Struct(Vec<Column>),
    Map(Box<Type>, Box<Type>),
    /// Values whose meaning depends on an annotation, so that they equal only those with the same one.
    Annotated(Arc<str>, Box<Type>),
    /// A column that cannot be read, and why. That is an error unless it is dropped.
    Unreadable(Arc<str>),
}

fn integer_bits<'de, D: Deserializer<'de>>(json: D) -> std::result::Result<u8, D::Error> {
    match u8::deserialize(json)? {
        bits @ (8 | 16 | 32 | 64) => Ok(bits),
        _ => Err(de::Error::custom("no integer has that many bits")),
    }
}

impl Column {
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        Self { name: name.into(), kind }
    }

    pub fn from_arrow(field: &Field) -> Self {
        let kind = Type::from_arrow(field, MOST_NESTING);
        Self::new(field.name(), kind.unwrap_or_else(|error| Type::Unreadable(error.to_string().into())))
    }

    pub fn to_arrow(&self) -> Field {
        self.kind.field(&self.name)
    }

    /// A field from which `from_arrow` also tells JSON from other text.
    #[cfg(feature = "python")]
    pub fn to_marked_arrow(&self) -> Field {
        if self.kind == Type::Json { marked(self.to_arrow(), JSON, "") } else { self.to_arrow() }
    }
}

impl Type {
    pub const INT64: Self = Self::Int { bits: 64, signed: true };

    fn from_arrow(field: &Field, depth_left: usize) -> Result<Self> {
        let stored = Self::from_storage(field, depth_left)?;
        Ok(match (field.metadata().get(ANNOTATION), stored) {
            (Some(annotation), stored) if !matches!(stored, Self::Annotated(..)) => {
                Self::Annotated(annotation.as_str().into(), stored.into())
            }
            (_, stored) => stored,
        })
    }

    fn from_storage(field: &Field, depth_left: usize) -> Result<Self> {
        let is_marked = |mark: &str| field.metadata().get(mark).is_some();
        use DataType as Arrow;
        let inner = |field: &Field| match depth_left.checked_sub(1) {
            Some(depth_left) => Self::from_arrow(field, depth_left),
            None => Err(Error::input(format!("nesting deeper than the limit of {MOST_NESTING}"))),
        };
        let unit = |unit: &TimeUnit| match unit {
            TimeUnit::Second | TimeUnit::Millisecond => Unit::Milli,
            TimeUnit::Microsecond => Unit::Micro,
            TimeUnit::Nanosecond => Unit::Nano,
        };
        Ok(match field.data_type() {
            Arrow::Null => Self::Null,
            Arrow::Boolean => Self::Bool,
            integer if integer.is_integer() => Self::Int {
                bits: integer.primitive_width().unwrap_or(8) as u8 * 8,
                signed: integer.is_signed_integer(),
            },
            Arrow::Float16 => Self::Float(FloatWidth::Half),
            Arrow::Float32 => Self::Float(FloatWidth::Single),
            Arrow::Float64 => Self::Float(FloatWidth::Double),
            &(Arrow::Decimal32(precision, scale)
            | Arrow::Decimal64(precision, scale)
            | Arrow::Decimal128(precision, scale)
            | Arrow::Decimal256(precision, scale)) => Self::Decimal { precision, scale },
            Arrow::Date32 => Self::Date,
            Arrow::Date64 => Self::Timestamp(Unit::Milli, None),
            Arrow::Time32(u) | Arrow::Time64(u) => Self::Time(unit(u)),
            Arrow::Timestamp(u, zone) => Self::Timestamp(unit(u), zone.clone().filter(|zone| !zone.is_empty())),
            Arrow::Duration(u) => Self::Duration(unit(u)),
            Arrow::Interval(_) => Self::Interval,
            Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => match field.extension_type_name() {
                _ if is_marked(UNTYPED) => Self::Untyped,
                _ if is_marked(JSON) => Self::Json,
                _ if is_marked(INTERVAL) => Self::Interval,
                extension if is_marked(DOCUMENT) || extension == Some("arrow.json") => Self::Document,
                _ => Self::Text,
            },
            Arrow::FixedSizeBinary(16) if field.extension_type_name() == Some(UUID) => Self::Uuid,
            // As Avro marks it.
            Arrow::FixedSizeBinary(16) if field.metadata().get("logicalType").is_some_and(|own| own == "uuid") => {
                Self::Uuid
            }
            Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => Self::Binary,
            Arrow::List(item)
            | Arrow::LargeList(item)
            | Arrow::ListView(item)
            | Arrow::LargeListView(item)
            | Arrow::FixedSizeList(item, _) => Self::List(inner(item)?.into()),
            Arrow::Struct(fields) => {
                let columns = fields.iter().map(|field| Ok(Column::new(field.name(), inner(field)?)));
                Self::Struct(columns.collect::<Result<_>>()?)
            }
            Arrow::Map(entries, _) => match entries.data_type() {
                Arrow::Struct(pair) if pair.len() == 2 => Self::Map(inner(&pair[0])?.into(), inner(&pair[1])?.into()),
                _ => return Err(Error::input("a map without keys and values")),
            },
            Arrow::Dictionary(_, values) => inner(&field.clone().with_data_type((**values).clone()))?,
            Arrow::RunEndEncoded(_, values) => inner(values)?,
            other => return Err(Error::input(format!("the Arrow type {other} is not supported"))),
        })
    }

    /// A nullable field of the plainest Arrow type that holds these values.
    pub fn field(&self, name: &str) -> Field {
        use DataType as Arrow;
        let unit = |unit: &Unit| match unit {
            Unit::Milli => TimeUnit::Millisecond,
            Unit::Micro => TimeUnit::Microsecond,
            Unit::Nano => TimeUnit::Nanosecond,
        };
        let data_type = match self {
            Self::Null | Self::Unreadable(_) => Arrow::Null,
            Self::Interval => return marked(Self::Text.field(name), INTERVAL, ""),
            Self::Document => return marked(Self::Text.field(name), DOCUMENT, ""),
            Self::Annotated(annotation, kind) => return marked(kind.field(name), ANNOTATION, annotation),
            Self::Bool => Arrow::Boolean,
            Self::Int { bits, signed: true } => {
                [Arrow::Int8, Arrow::Int16, Arrow::Int32, Arrow::Int64][bits.ilog2() as usize - 3].clone()
            }
            Self::Int { bits, .. } => {
                [Arrow::UInt8, Arrow::UInt16, Arrow::UInt32, Arrow::UInt64][bits.ilog2() as usize - 3].clone()
            }
            Self::Float(FloatWidth::Half) => Arrow::Float16,
            Self::Float(FloatWidth::Single) => Arrow::Float32,
            Self::Float(FloatWidth::Double) => Arrow::Float64,
            &Self::Decimal { precision: precision @ ..=38, scale } => Arrow::Decimal128(precision, scale),
            &Self::Decimal { precision, scale } => Arrow::Decimal256(precision, scale),
            Self::Date => Arrow::Date32,
            Self::Time(Unit::Milli) => Arrow::Time32(TimeUnit::Millisecond),
            Self::Time(u) => Arrow::Time64(unit(u)),
            Self::Timestamp(u, zone) => Arrow::Timestamp(unit(u), zone.clone()),
            Self::Duration(u) => Arrow::Duration(unit(u)),
            Self::Text | Self::Untyped | Self::Json => Arrow::Utf8,
            Self::Binary => Arrow::Binary,
            Self::Uuid => return marked(Field::new(name, Arrow::FixedSizeBinary(16), true), EXTENSION, UUID),
            Self::List(item) => Arrow::List(item.field("element").into()),
            Self::Struct(columns) => Arrow::Struct(columns.iter().map(Column::to_arrow).collect()),
            Self::Map(key, value) => {
                let pair = Fields::from(vec![key.field("key").with_nullable(false), value.field("value")]);
                Arrow::Map(Field::new("key_value", Arrow::Struct(pair), false).into(), false)
            }
        };
        Field::new(name, data_type, true)
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text | Self::Untyped)
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::List(_) | Self::Struct(_) | Self::Map(..))
    }

    /// The annotations of this type and of the types inside it.
    pub fn annotations(&self) -> Vec<&str> {
        match self {
            Self::Annotated(annotation, kind) => [vec![&**annotation], kind.annotations()].concat(),
            Self::List(item) => item.annotations(),
            Self::Map(key, value) => [key.annotations(), value.annotations()].concat(),
            Self::Struct(fields) => fields.iter().flat_map(|field| field.kind.annotations()).collect(),
            _ => Vec::new(),
        }
    }

    /// For integers and decimals: the places before the point, and the places after it.
    pub fn places(&self) -> Option<(i32, i8)> {
        match *self {
            Self::Int { bits: 64, signed } => Some((if signed { 19 } else { 20 }, 0)),
            Self::Int { bits, .. } => Some(((1u64 << bits).ilog10() as i32 + 1, 0)),
            Self::Decimal { precision, scale } => Some((i32::from(precision) - i32::from(scale), scale)),
            _ => None,
        }
    }

    /// Whether a value has the same cell under both types, so that no conversion is needed.
    pub fn shares_cells_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, _) | (Self::Text, Self::Document) | (Self::Document, Self::Text) => true,
            (Self::Timestamp(a, a_zone), Self::Timestamp(b, b_zone)) => a == b && a_zone.is_some() == b_zone.is_some(),
            _ => match (self.places(), other.places()) {
                (Some((_, a_scale)), Some((_, b_scale))) => a_scale == b_scale,
                _ => self == other || (self.is_text() && other.is_text()),
            },
        }
    }

    /// The narrowest type of the same family that is meant to hold the values of both. A single
    /// value may still not fit, such as a far date in nanoseconds, so conversions are checked.
    pub fn widened(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            _ if self == other => self.clone(),
            (Self::Null, kind) | (kind, Self::Null) => kind.clone(),
            (Self::Text, Self::Untyped) | (Self::Untyped, Self::Text) => Self::Text,
            (Self::Text, Self::Document) | (Self::Document, Self::Text) => Self::Document,
            (Self::Annotated(a, a_kind), Self::Annotated(b, b_kind)) if a == b => {
                Self::Annotated(a.clone(), a_kind.widened(b_kind)?.into())
            }
            (&Self::Int { bits: a, signed }, &Self::Int { bits: b, signed: b_signed }) if signed == b_signed => {
                Self::Int { bits: a.max(b), signed }
            }
            (Self::Int { bits: a, signed: true }, Self::Int { bits: b @ ..64, .. })
            | (Self::Int { bits: b @ ..64, .. }, Self::Int { bits: a, signed: true }) => {
                Self::Int { bits: (b * 2).max(*a), signed: true }
            }
            (Self::Float(a), Self::Float(b)) => Self::Float(*a.max(b)),
            (Self::Float(_), Self::Int { .. }) | (Self::Int { .. }, Self::Float(_)) => Self::Float(FloatWidth::Double),
            (Self::Time(a), Self::Time(b)) => Self::Time(*a.max(b)),
            (Self::Duration(a), Self::Duration(b)) => Self::Duration(*a.max(b)),
            (Self::Timestamp(a, zone), Self::Timestamp(b, b_zone)) if zone.is_some() == b_zone.is_some() => {
                Self::Timestamp(*a.max(b), zone.clone())
            }
            (Self::Date, local @ Self::Timestamp(_, None)) | (local @ Self::Timestamp(_, None), Self::Date) => {
                local.clone()
            }
            (Self::List(a), Self::List(b)) => Self::List(a.widened(b)?.into()),
            (Self::Map(a, a_value), Self::Map(b, b_value)) => {
                Self::Map(a.widened(b)?.into(), a_value.widened(b_value)?.into())
            }
            (Self::Struct(a), Self::Struct(b)) => {
                let mut fields = a.clone();
                for added in b {
                    match fields.iter_mut().find(|field| field.name == added.name) {
                        Some(field) => field.kind = field.kind.widened(&added.kind)?,
                        None => fields.push(added.clone()),
                    }
                }
                Self::Struct(fields)
            }
            _ => {
                let ((a_whole, a_scale), (b_whole, b_scale)) = (self.places()?, other.places()?);
                let scale = a_scale.max(b_scale);
                let precision =
                    u8::try_from(a_whole.max(b_whole) + i32::from(scale)).ok().filter(|&digits| digits <= 76)?;
                Self::Decimal { precision, scale }
            }
        })
    }
}

fn marked(mut field: Field, key: &str, value: &str) -> Field {
    field.metadata_mut().insert(key.to_string(), value.to_string());
    field
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = |unit: &Unit| ["ms", "us", "ns"][*unit as usize];
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool => f.write_str("boolean"),
            Self::Int { bits, signed } => write!(f, "{}int{bits}", if *signed { "" } else { "u" }),
            Self::Float(width) => write!(f, "float{}", 16 << *width as u8),
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::Date => f.write_str("date"),
            Self::Time(u) => write!(f, "time({})", unit(u)),
            Self::Timestamp(u, None) => write!(f, "timestamp({})", unit(u)),
            Self::Timestamp(u, Some(zone)) => write!(f, "timestamp({},{zone})", unit(u)),
            Self::Duration(u) => write!(f, "duration({})", unit(u)),
            Self::Text => f.write_str("string"),
            Self::Untyped => f.write_str("text"),
            Self::Json => f.write_str("json"),
            Self::Document => f.write_str("json document"),
            Self::Interval => f.write_str("interval"),
            Self::Annotated(annotation, kind) => write!(f, "{kind} ({annotation})"),
            Self::Unreadable(_) => f.write_str("unreadable"),
            Self::Binary => f.write_str("binary"),
            Self::Uuid => f.write_str("uuid"),
            Self::List(item) => write!(f, "list<{item}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let fields: Vec<_> = fields.iter().map(|field| format!("{}:{}", field.name, field.kind)).collect();
                write!(f, "struct<{}>", fields.join(","))
            }
        }
    }
}
