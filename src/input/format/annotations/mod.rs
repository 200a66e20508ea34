//! What a typed input says about the meaning of its bytes.
//!
//! [`fields`] gathers that from extension types and from the metadata of Spark, pandas and GeoParquet.
//! A meaning that we honour changes the field's type, and [`honour`] then converts its arrays.
//! Any other becomes a text under [`ANNOTATION`], which is the same whoever wrote the file.

mod canonical;
mod convert;
mod geometry;
mod nesting;
mod pandas;
mod range_index;
mod variant;

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, IntervalUnit, Schema, TimeUnit};
use serde_json::{Value, json};

use self::canonical::canonical;
pub(in crate::input) use self::convert::{honour, honour_batch};
use self::nesting::{children, map_children};
pub(in crate::input) use self::range_index::RangeIndex;
use crate::value::{ANNOTATION, Column, MOST_NESTING, Type};

const NAME: &str = "ARROW:extension:name";
const PARAMETERS: &str = "ARROW:extension:metadata";
const JSON: &str = "arrow.json";
/// Marks the `metadata` field of a VARIANT, as in the batches that Spark makes.
const VARIANT: &str = "variant";
/// Marks a field whose values cannot be converted, and says why.
const UNREADABLE: &str = "rowdiff.unreadable";

/// A leaf column's Parquet logical type, where the `parquet` crate leaves it out of the Arrow schema.
pub(in crate::input) enum Logical {
    Json,
    VariantMetadata,
    Geometry {
        crs: Option<String>,
        edges: Option<String>,
    },
    /// A logical type that the crate does not know, by its number.
    Unknown(i16),
}

impl Logical {
    /// Records the logical type in the field's metadata as Arrow would, unless the field has an extension type already.
    pub fn mark(mut field: Field, logical: Self) -> Field {
        match logical {
            Self::VariantMetadata => field.metadata_mut().extend([(VARIANT, "true")]),
            _ if field.metadata().contains_key(NAME) => {}
            Self::Json => field.metadata_mut().extend([(NAME, JSON)]),
            Self::Unknown(number) => field.metadata_mut().extend([(NAME, format!("Parquet logical type {number}"))]),
            Self::Geometry { crs, edges } => {
                let parameters = json!({"crs": crs, "edges": edges, geometry::HAS_DEFAULT_CRS: true}).to_string();
                field.metadata_mut().extend([(NAME, "geoarrow.wkb"), (PARAMETERS, &parameters)]);
            }
        }
        field
    }
}

/// A schema's fields, with their annotations applied.
pub(in crate::input) fn fields(schema: &Schema, ignores_annotations: bool) -> Fields {
    if ignores_annotations {
        return schema.fields().iter().map(|field| unmarked(field, MOST_NESTING)).collect();
    }
    let [spark, pandas, geo] =
        ["org.apache.spark.sql.parquet.row.metadata", pandas::KEY, "geo"].map(|key| canonical::parse(schema, key));
    let (spark, pandas) = (by_name(&spark["fields"], "name"), by_name(&pandas["columns"], "field_name"));
    let annotate = |field: &FieldRef| {
        let name = field.name().as_str();
        let metadata = FieldMetadata {
            schema,
            spark: spark.get(name).map_or(&Value::Null, |entry| &entry["type"]),
            pandas: pandas.get(name).and_then(|entry| entry["numpy_type"].as_str()),
            geo: geo["columns"].get(name),
        };
        metadata.annotate(field, MOST_NESTING)
    };
    schema.fields().iter().map(annotate).collect()
}

/// Those fields, and the columns that they make.
pub(in crate::input) fn annotated(schema: &Schema) -> (Fields, Vec<Column>) {
    let fields = fields(schema, false);
    let columns = fields.iter().map(|field| column(field)).collect();
    (fields, columns)
}

/// Makes a column of a field that [`fields`] returned.
pub(in crate::input) fn column(field: &Field) -> Column {
    fn unreadable(field: &Field) -> Option<String> {
        let inside = || children(field.data_type()).iter().find_map(|child| unreadable(child));
        field.metadata().get(UNREADABLE).cloned().or_else(inside)
    }
    match unreadable(field) {
        Some(reason) => Column::new(field.name(), Type::Unreadable(reason.into())),
        None => Column::from_arrow(field),
    }
}

/// Marks a field as unreadable, which is an error unless its column is dropped.
pub(in crate::input) fn unreadable(mut field: Field, reason: &str) -> Field {
    field.metadata_mut().insert(UNREADABLE, reason);
    field
}

fn by_name<'a>(entries: &'a Value, key: &str) -> HashMap<&'a str, &'a Value> {
    entries.as_array().into_iter().flatten().filter_map(|entry| Some((entry[key].as_str()?, entry))).collect()
}

/// What a schema's metadata says of one field.
#[derive(Clone, Copy)]
struct FieldMetadata<'a> {
    schema: &'a Schema,
    /// The field's type in Spark's schema.
    spark: &'a Value,
    /// The field's dtype in pandas.
    pandas: Option<&'a str>,
    /// The field's entry in GeoParquet's columns.
    geo: Option<&'a Value>,
}

impl<'a> FieldMetadata<'a> {
    fn annotate(mut self, field: &Field, depth_left: usize) -> Field {
        let mut field = field.clone();
        let Some(depth_left) = depth_left.checked_sub(1) else { return field };
        self.spark = self.spark.get("sqlType").unwrap_or(self.spark);
        let (extension, spark) = (field.extension_type_name().unwrap_or(""), self.spark.as_str().unwrap_or(""));
        let is_interval = |units: &[&str]| {
            spark.strip_prefix("interval ").is_some_and(|rest| units.iter().any(|unit| rest.starts_with(unit)))
        };
        let is_variant = |parts: &Fields| {
            let is_marked = |part: &FieldRef| part.metadata().get(VARIANT).is_some_and(|mark| mark == "true");
            matches!(extension, "arrow.parquet.variant" | "parquet.variant")
                || parts.iter().any(|part| part.name() == "metadata" && (spark == "variant" || is_marked(part)))
        };
        let honoured = match field.data_type() {
            DataType::Int8 if extension == "arrow.bool8" => DataType::Boolean,
            DataType::Int32 if is_interval(&["year", "month"]) => DataType::Interval(IntervalUnit::YearMonth),
            DataType::Int64 if is_interval(&["day", "hour", "minute", "second"]) => {
                DataType::Duration(TimeUnit::Microsecond)
            }
            kind @ DataType::Struct(parts) if is_variant(parts) => {
                return match variant::is_readable(kind) {
                    true => Field::new(field.name(), DataType::LargeUtf8, true).with_metadata([(NAME, JSON)]),
                    false => unreadable(field, "the layout of its VARIANT is not supported"),
                };
            }
            _ => {
                if let Some(text) = self.annotation(&field).filter(|_| !field.metadata().contains_key(ANNOTATION)) {
                    field.metadata_mut().insert(ANNOTATION, text);
                }
                self.annotate_children(field.data_type(), depth_left)
            }
        };
        field.with_data_type(honoured)
    }

    fn annotate_children(self, kind: &DataType, depth_left: usize) -> DataType {
        let inner = |spark: &'a Value, child: &Field| {
            Self { spark, pandas: None, geo: None, ..self }.annotate(child, depth_left)
        };
        let members = by_name(&self.spark["fields"], "name");
        map_children(kind, &mut |child| match kind {
            DataType::Struct(_) => {
                inner(members.get(&**child.name()).map_or(&Value::Null, |entry| &entry["type"]), child)
            }
            DataType::Map(..) => {
                let mut types = ["keyType", "valueType"].into_iter();
                let pair = &mut |half: &Field| inner(&self.spark[types.next().unwrap_or("")], half);
                child.clone().with_data_type(map_children(child.data_type(), pair))
            }
            _ => inner(&self.spark["elementType"], child),
        })
    }

    fn annotation(&self, field: &Field) -> Option<String> {
        let written = field.extension_type_metadata().unwrap_or("");
        let parameters: Value = serde_json::from_str(written).unwrap_or_default();
        let geometry = |encoding| Some(geometry::annotation(encoding, &parameters, self.geo, self.schema));
        match field.extension_type_name().unwrap_or("") {
            "" => match self.geo {
                Some(entry) => geometry(entry["encoding"].as_str().unwrap_or("wkb")),
                None => pandas::annotation_of_dtype(self.pandas?, field.data_type()),
            },
            JSON | "arrow.uuid" | "arrow.opaque" => None,
            name if name.starts_with("google:sqlType:") => None,
            "pandas.period" if parameters["freq"].is_string() => parameters["freq"].as_str().map(pandas::period),
            "pandas.interval" if parameters["closed"].is_string() => {
                parameters["closed"].as_str().map(pandas::interval)
            }
            "arrow.fixed_shape_tensor" | "arrow.variable_shape_tensor" if parameters.is_object() => {
                Some(tensor(&parameters))
            }
            "ogc.wkb" => geometry("wkb"),
            name if name.starts_with("geoarrow.") => geometry(&name["geoarrow.".len()..]),
            name if written.is_empty() || parameters == json!({}) => Some(name.into()),
            name if parameters.is_null() => Some(format!("{name} {}", canonical::brief(written))),
            name => Some(format!("{name} {}", canonical::brief(&canonical(&parameters)))),
        }
    }
}

fn tensor(parameters: &Value) -> String {
    let is_in_order = |order: &Vec<Value>| order.iter().zip(0u64..).all(|(axis, place)| *axis == place);
    let says_something = |key: &&str| match (*key, parameters[key].as_array()) {
        (_, None) => false,
        ("permutation", Some(order)) => !is_in_order(order),
        (key, Some(items)) => key == "shape" || !items.is_empty(),
    };
    let keys = ["shape", "permutation", "dim_names"].into_iter().filter(says_something);
    keys.fold("tensor".into(), |text, key| format!("{text} {key}={}", parameters[key]))
}

/// Strips a field's annotations, so that `Column::from_arrow` gives its storage type.
fn unmarked(field: &Field, depth_left: usize) -> Field {
    let mut field = field.clone();
    let Some(depth_left) = depth_left.checked_sub(1) else { return field };
    field.metadata_mut().retain(|key, value| key != ANNOTATION && (key != NAME || *value != JSON));
    let kind = map_children(field.data_type(), &mut |child| unmarked(child, depth_left));
    field.with_data_type(kind)
}
