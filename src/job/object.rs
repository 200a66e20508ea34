//! Takes the fields of a JSON object one by one, with errors that say where in the job they are.

use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::wording::{column_list, nearest, quoted, shortened};

pub(super) struct JsonObject {
    place: String,
    left: Map<String, Value>,
}

impl JsonObject {
    /// Refuses a field that is neither `known` nor a comment. It may be a rule that someone counts on, such as a mask.
    pub fn new(place: String, value: Value, known: &[&str]) -> Result<Self> {
        let Value::Object(left) = value else { return Err(wrong(&place, &value, "an object")) };
        if let Some(name) = left.keys().find(|name| !known.contains(&name.as_str()) && !is_comment(name)) {
            let bare = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
            let near = nearest(name, known.iter().copied())
                .filter(|&(near, edits)| edits <= (near.len() / 4).min(3) || bare(near) == bare(name));
            let advice = near.map_or("if it is a comment, start its name with _".into(), |(near, _)| {
                format!("did you mean {near}?")
            });
            return Err(Error::usage(format!("{place} has no field {}; {advice}", quoted(name))));
        }
        Ok(Self { place, left })
    }

    pub fn place_of(&self, name: &str) -> String {
        if self.place == "the job" { name.into() } else { format!("{}.{name}", self.place) }
    }

    /// `read` gives `None` for a value that is not what is `expected`. A null is as good as absent.
    pub fn optional<T>(
        &mut self,
        name: &str,
        expected: &str,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let value = self.left.remove(name).filter(|value| !value.is_null());
        value.map(|value| read(&value).ok_or_else(|| wrong(&self.place_of(name), &value, expected))).transpose()
    }

    pub fn has(&self, name: &str) -> bool {
        self.left.get(name).is_some_and(|value| !value.is_null())
    }

    /// A field that is false unless it is given.
    pub fn switch(&mut self, name: &str) -> Result<bool> {
        Ok(self.optional(name, "true or false", Value::as_bool)?.unwrap_or(false))
    }

    pub fn required<T>(&mut self, name: &str, expected: &str, read: impl FnOnce(&Value) -> Option<T>) -> Result<T> {
        self.optional(name, expected, read)?
            .ok_or_else(|| Error::usage(format!("{} is missing; it is {expected}", self.place_of(name))))
    }

    pub fn object(&mut self, name: &str, known: &[&str]) -> Result<Option<Self>> {
        let value = self.optional(name, "", |value| Some(value.clone()))?;
        value.map(|value| Self::new(self.place_of(name), value, known)).transpose()
    }

    pub fn required_object(&mut self, name: &str, known: &[&str]) -> Result<Self> {
        self.object(name, known)?.ok_or_else(|| Error::usage(format!("{} is missing", self.place_of(name))))
    }
}

fn is_comment(field: &str) -> bool {
    ["comment", "description"].contains(&field) || field.starts_with(['_', '$'])
}

fn wrong(place: &str, value: &Value, expected: &str) -> Error {
    Error::usage(format!("{place} must be {expected}, not {}", shortened(&value.to_string(), 60)))
}

pub(super) fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}

/// A string, a number or a boolean, as text.
pub(super) fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or_else(|| (value.is_number() || value.is_boolean()).then(|| value.to_string()))
}

/// A list of names, or one name.
pub(super) fn names(value: &Value) -> Option<Vec<String>> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().map(|item| item.as_str().map(String::from)).collect()
}

pub(super) fn scalars_by_name(value: &Value) -> Option<Vec<(String, String)>> {
    value
        .as_object()?
        .iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| Some((name.clone(), scalar(value)?)))
        .collect()
}

/// Reading options. `nullValue` and `columns` may be lists.
pub(super) fn reading_options(value: &Value) -> Option<Vec<(String, String)>> {
    let mut options = Vec::new();
    for (name, value) in
        value.as_object()?.iter().filter(|(name, value)| !value.is_null() && !name.starts_with(['_', '$']))
    {
        let values = match (name.trim().to_ascii_lowercase().as_str(), value) {
            ("nullvalue", Value::Array(items)) => items.iter().map(scalar).collect::<Option<_>>()?,
            ("columns", Value::Array(_)) => vec![column_list(names(value)?)],
            _ => vec![scalar(value)?],
        };
        options.extend(values.into_iter().map(|value| (name.clone(), value)));
    }
    Some(options)
}
