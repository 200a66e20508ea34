//! The types of columns as their input declares them, for telling whether one changed.

use std::collections::BTreeSet;

use arrow::datatypes::{DataType, TimeUnit};

use super::lineup::{ColumnOrigin, TablePart};
use super::opened::Table;
use crate::value::{Column, Type, Zone};

impl Table {
    /// Whether the input declares its types. Those of CSV, JSON, workbooks and SQLite are only what their values look like.
    pub fn is_typed(&self) -> bool {
        let text = self.text_traits();
        self.parts.iter().all(|part| part.reader.declares_types())
            && !text.is_text_format
            && !text.is_json
            && self.columns.iter().all(|column| column.kind != Type::Untyped)
    }

    /// A column's type, in words that are the same only for the same type. If its files differ, each of their types is
    /// named. `None` if only the names of folders hold it.
    pub fn declared_type(&self, column: usize) -> Option<String> {
        let of_part = |part: &TablePart| match part.origin(column) {
            ColumnOrigin::Own(own) => {
                let stored = part.reader.arrow_fields().get(own).map(|field| field.data_type());
                Some(type_name(&part.reader.columns()[own].kind, stored))
            }
            _ => None,
        };
        let mut names: BTreeSet<_> = self.parts.iter().filter_map(of_part).collect();
        // Some writers give this type to a file in which the column has only NULLs.
        if names.len() > 1 {
            names.remove(&Type::Null.to_string());
        }
        names.into_iter().reduce(|all, name| format!("{all} and {name}"))
    }
}

fn type_name(kind: &Type, stored: Option<&DataType>) -> String {
    let name = plainest(kind).to_string();
    // These are read as milliseconds.
    match stored {
        Some(DataType::Date64) => "date64".into(),
        Some(DataType::Timestamp(unit, _) | DataType::Time32(unit) | DataType::Duration(unit))
            if *unit == TimeUnit::Second =>
        {
            name.replacen("(ms", "(s", 1)
        }
        _ => name,
    }
}

/// The type with one spelling of UTC, and with the fields of structs in order of name.
fn plainest(kind: &Type) -> Type {
    match kind {
        Type::Timestamp(unit, Some(zone)) if &**zone == "Etc/UTC" || Zone::parse(zone) == Some(Zone::UTC) => {
            Type::Timestamp(*unit, Some("UTC".into()))
        }
        Type::List(item) => Type::List(plainest(item).into()),
        Type::Map(key, value) => Type::Map(plainest(key).into(), plainest(value).into()),
        Type::Struct(fields) => {
            let mut fields: Vec<_> = fields.iter().map(|own| Column::new(&own.name, plainest(&own.kind))).collect();
            fields.sort_by(|a, b| a.name.cmp(&b.name));
            Type::Struct(fields)
        }
        other => other.clone(),
    }
}
