//! Metadata in JSON, read leniently and written the same way whoever wrote it.

use arrow::datatypes::Schema;
use serde_json::Value;

const MOST_SHOWN: usize = 60;

/// The schema's metadata under `key`, or null.
pub(super) fn parse(schema: &Schema, key: &str) -> Value {
    let Some(text) = schema.metadata().get(key) else { return Value::Null };
    // Python writes these words among a frame's attributes, which mean nothing to us.
    let plain = || ["NaN", "-Infinity", "Infinity"].iter().fold(text.clone(), |text, word| text.replace(word, "0"));
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&plain())).unwrap_or_default()
}

/// Writes JSON with sorted keys and no white space.
pub(super) fn canonical(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    value.to_string()
}

/// Shortens a long text to its start and a digest, which still tells it from any other.
pub(super) fn brief(text: &str) -> String {
    match text.char_indices().nth(MOST_SHOWN) {
        Some((end, _)) => format!("{}… #{}", &text[..end], &blake3::hash(text.as_bytes()).to_hex()[..16]),
        None => text.into(),
    }
}
