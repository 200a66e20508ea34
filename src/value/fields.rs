//! Paths such as `parcel.weight`, which choose among the fields of nested values. A path passes through lists.

use super::{Column, Type, Value, loose_name};

/// The fields of one column that count. The paths lack the column's own name.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FieldChoice {
    pub dropped: Vec<String>,
    /// If there are none, every field that is not dropped counts.
    pub selected: Vec<String>,
}

/// What follows a field's name in a path that starts with it. The name may itself hold dots.
pub(crate) fn path_below<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    let ends = path.match_indices('.').map(|(at, _)| at).chain([path.len()]);
    ends.into_iter()
        .find(|&end| loose_name(&path[..end]) == loose_name(name))
        .map(|end| path.get(end + 1..).unwrap_or(""))
}

impl FieldChoice {
    pub fn is_all(&self) -> bool {
        self.dropped.is_empty() && self.selected.is_empty()
    }

    /// The choice within a field, or `None` if the field is left out.
    fn within(&self, name: &str) -> Option<Self> {
        let [dropped, mut selected] = [&self.dropped, &self.selected]
            .map(|paths| paths.iter().filter_map(|path| path_below(path, name)).map(String::from).collect::<Vec<_>>());
        let is_kept = !dropped.iter().any(String::is_empty) && selected.is_empty() == self.selected.is_empty();
        selected.truncate(if selected.iter().any(String::is_empty) { 0 } else { usize::MAX });
        is_kept.then_some(Self { dropped, selected })
    }

    /// Takes the other fields out of a value.
    pub fn prune(&self, value: &mut Value) {
        let keeps = |name: &str, value: &mut Value| self.within(name).map(|own| own.prune(value)).is_some();
        match value {
            _ if self.is_all() => {}
            Value::Struct(fields) => fields.retain_mut(|(name, value)| keeps(name, value)),
            Value::Map(entries) => entries.retain_mut(|(key, value)| keeps(&key.to_string(), value)),
            Value::List(items) => items.iter_mut().for_each(|item| self.prune(item)),
            Value::Document(inner) | Value::Annotated(_, inner) => self.prune(inner),
            _ => {}
        }
    }

    /// The type of the pruned values.
    pub fn of_type(&self, kind: &Type) -> Type {
        let field = |field: &Column| Some(Column::new(&field.name, self.within(&field.name)?.of_type(&field.kind)));
        match kind {
            Type::Struct(fields) => Type::Struct(fields.iter().filter_map(field).collect()),
            Type::List(item) => Type::List(self.of_type(item).into()),
            other => other.clone(),
        }
    }
}

impl Type {
    /// Whether its values have a field at this path. `None` if only they can tell.
    pub fn has_field(&self, path: &str) -> Option<bool> {
        match self {
            _ if path.is_empty() => Some(true),
            Self::Struct(fields) => {
                let mut found =
                    fields.iter().filter_map(|field| Some(field.kind.has_field(path_below(path, &field.name)?)));
                found.find(|own| *own != Some(false)).unwrap_or(Some(false))
            }
            Self::List(inner) | Self::Annotated(_, inner) => inner.has_field(path),
            Self::Map(..) | Self::Json | Self::Document | Self::Text | Self::Untyped => None,
            _ => Some(false),
        }
    }
}

impl Value<'_> {
    /// The list or the object that a text spells.
    pub fn nested_in_text(&self) -> Option<Value<'_>> {
        self.as_text().filter(|text| text.trim_start().starts_with(['{', '['])).and_then(super::json::parse)
    }

    pub fn has_field(&self, path: &str) -> bool {
        let has = |name: &str, value: &Value| path_below(path, name).is_some_and(|rest| value.has_field(rest));
        match self {
            _ if path.is_empty() => true,
            Self::Struct(fields) => fields.iter().any(|(name, value)| has(name, value)),
            Self::Map(entries) => entries.iter().any(|(key, value)| has(&key.to_string(), value)),
            Self::List(items) => items.iter().any(|item| item.has_field(path)),
            Self::Document(inner) | Self::Annotated(_, inner) => inner.has_field(path),
            _ => false,
        }
    }
}
