//! Text and names without their letter case.

use std::borrow::Cow;

use super::Column;

pub(crate) fn fold_case(text: Cow<'_, str>) -> Cow<'_, str> {
    if !text.is_ascii() {
        unicase::UniCase::unicode(text).to_folded_case().into()
    } else if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.to_ascii_lowercase().into()
    } else {
        text
    }
}

/// A name without its letter case and surrounding spaces.
pub(crate) fn loose_name(name: &str) -> Cow<'_, str> {
    fold_case(name.trim().into())
}

pub(crate) fn has_column(columns: &[Column], name: &str) -> bool {
    columns.iter().any(|column| loose_name(&column.name) == loose_name(name))
}
