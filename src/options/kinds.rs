//! The kinds of value that options have, each as it is typed after a flag and as a job holds it.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::filter::Expression;
use crate::wording::{column_list, column_names, quoted};

/// How a flag takes its value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Switch,
    One,
    /// It may be given again.
    Many,
    /// Like `Many`, but the value comes after `=`, and is `*` if it is left out.
    Scope,
    Sql,
}

/// The type of an option's value.
pub(crate) trait Kind {
    /// `value` is what the help calls it.
    fn form(&self, _value: &str) -> Form {
        Form::Many
    }

    /// What a job's field must be, and the type in Python.
    fn words(&self) -> (&'static str, &'static str);

    /// Takes one value of the flag.
    fn add(&mut self, text: &str) -> Result<()>;

    /// The values of the flag that would set it so. There are none if it is not set.
    fn texts(&self) -> Vec<String>;

    /// Takes a job's field. `None` if that is not what it must be.
    fn set(&mut self, value: &Value) -> Option<()> {
        self.add(&scalar(value)?).ok()
    }

    fn json(&self) -> Value {
        self.texts().pop().into()
    }

    /// Drops the parts whose columns are not to be kept.
    fn retain(&mut self, _keep: &mut dyn FnMut(Vec<String>) -> bool) {}
}

/// A string, a number or a boolean, as text.
pub(crate) fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or_else(|| (value.is_number() || value.is_boolean()).then(|| value.to_string()))
}

/// A list of names, or one name.
pub(crate) fn names(value: &Value) -> Option<Vec<String>> {
    serde_json::from_value(if value.is_string() { json!([value]) } else { value.clone() }).ok()
}

fn malformed(text: &str) -> Error {
    Error::usage(format!("{} is not of that form", quoted(text)))
}

/// Keeps the columns that pass, and `*`.
fn retain_columns<T>(items: &mut Vec<T>, name: fn(&T) -> &String, keep: &mut dyn FnMut(Vec<String>) -> bool) {
    items.retain(|item| name(item) == "*" || keep(vec![name(item).clone()]));
}

impl Kind for bool {
    fn form(&self, _: &str) -> Form {
        Form::Switch
    }

    fn words(&self) -> (&'static str, &'static str) {
        ("true or false", "bool")
    }

    fn add(&mut self, text: &str) -> Result<()> {
        text.parse().map(|flag| *self = flag).map_err(|_| malformed(text))
    }

    fn texts(&self) -> Vec<String> {
        Vec::from_iter(self.then(|| "true".into()))
    }

    fn json(&self) -> Value {
        json!(self)
    }
}

/// One value, which is parsed from text.
macro_rules! single {
    ($($kind:ty: $words:literal, $python:literal, $text:expr;)*) => {$(
        impl Kind for Option<$kind> {
            fn form(&self, _: &str) -> Form {
                Form::One
            }

            fn words(&self) -> (&'static str, &'static str) {
                ($words, $python)
            }

            fn add(&mut self, text: &str) -> Result<()> {
                *self = Some(text.parse().ok().filter(|_| !text.is_empty()).ok_or_else(|| malformed(text))?);
                Ok(())
            }

            fn texts(&self) -> Vec<String> {
                self.iter().map($text).collect()
            }

            fn json(&self) -> Value {
                serde_json::to_value(self).unwrap_or_default()
            }
        }
    )*};
}

single! {
    u64: "a whole number", "int", u64::to_string;
    i64: "a whole number", "int", i64::to_string;
    String: "text or a number", "int | str", String::clone;
    PathBuf: "a path", "FilePath", |path| path.to_string_lossy().into();
}

/// Columns.
impl Kind for Vec<String> {
    fn words(&self) -> (&'static str, &'static str) {
        ("a list of column names", "Names")
    }

    fn add(&mut self, text: &str) -> Result<()> {
        self.extend(
            (!text.is_empty())
                .then(|| column_names(text))
                .ok_or_else(|| Error::usage("it needs the name of a column"))?,
        );
        Ok(())
    }

    fn texts(&self) -> Vec<String> {
        Vec::from_iter((!self.is_empty()).then(|| column_list(self)))
    }

    fn set(&mut self, value: &Value) -> Option<()> {
        names(value).map(|names| *self = names)
    }

    fn json(&self) -> Value {
        json!(self)
    }

    fn retain(&mut self, keep: &mut dyn FnMut(Vec<String>) -> bool) {
        retain_columns(self, |name| name, keep);
    }
}

/// The columns that a switch is on for.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Scope {
    pub all: bool,
    pub columns: Vec<String>,
}

impl Scope {
    /// `None` stands for every column.
    pub fn include(&mut self, column: Option<&str>) {
        match column.filter(|&column| column != "*") {
            Some(column) => self.columns.push(column.into()),
            None => self.all = true,
        }
    }
}

impl Kind for Scope {
    fn form(&self, value: &str) -> Form {
        if value.starts_with('[') { Form::Scope } else { Form::Many }
    }

    fn words(&self) -> (&'static str, &'static str) {
        ("true, or a list of column names", "Switch")
    }

    fn add(&mut self, text: &str) -> Result<()> {
        let mut columns = Vec::<String>::new();
        columns.add(text).map(|()| columns.iter().for_each(|column| self.include(Some(column))))
    }

    fn texts(&self) -> Vec<String> {
        if self.all { vec!["*".into()] } else { self.columns.texts() }
    }

    fn set(&mut self, value: &Value) -> Option<()> {
        let columns = value.as_bool().map(|all| vec!["*".to_string(); all.into()]).or_else(|| names(value));
        columns.map(|columns| columns.iter().for_each(|column| self.include(Some(column))))
    }

    fn json(&self) -> Value {
        if self.all { json!(true) } else { json!(self.columns) }
    }

    fn retain(&mut self, keep: &mut dyn FnMut(Vec<String>) -> bool) {
        Kind::retain(&mut self.columns, keep);
    }
}

/// Columns for every table, or for one. Each item is a column, `*` for all, or `TABLE:COLS`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ByTable(pub Vec<String>);

impl Kind for ByTable {
    fn form(&self, _: &str) -> Form {
        Form::Scope
    }

    fn words(&self) -> (&'static str, &'static str) {
        ("true, a list of column names, or an object of those by table", "Switch | Mapping[str, Switch]")
    }

    fn add(&mut self, text: &str) -> Result<()> {
        // Either name may hold a colon, so only the tables' names can split it.
        if !text.contains(':') {
            return self.0.add(text);
        }
        self.0.push(text.into());
        Ok(())
    }

    fn texts(&self) -> Vec<String> {
        let (whole, columns): (Vec<String>, Vec<String>) =
            self.0.iter().cloned().partition(|item| item.contains(':') || item == "*");
        [columns.texts(), whole].concat()
    }

    fn set(&mut self, value: &Value) -> Option<()> {
        let items =
            |value: &Value| value.as_bool().map(|all| vec!["*".to_string(); all.into()]).or_else(|| names(value));
        let Some(tables) = value.as_object() else { return items(value).map(|items| self.0 = items) };
        for (table, columns) in tables {
            self.0.extend(items(columns)?.texts().iter().map(|columns| format!("{table}:{columns}")));
        }
        Some(())
    }

    fn json(&self) -> Value {
        if self.0 == ["*"] { json!(true) } else { json!(self.0) }
    }

    fn retain(&mut self, keep: &mut dyn FnMut(Vec<String>) -> bool) {
        Kind::retain(&mut self.0, keep);
    }
}

/// Names, each with a value.
pub(crate) type Pairs = Vec<(String, String)>;

impl Kind for Pairs {
    fn words(&self) -> (&'static str, &'static str) {
        ("an object", "Mapping[str, Any]")
    }

    fn add(&mut self, text: &str) -> Result<()> {
        text.split_once('=').map(|(name, value)| self.push((name.into(), value.into()))).ok_or_else(|| malformed(text))
    }

    fn texts(&self) -> Vec<String> {
        self.iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    fn set(&mut self, value: &Value) -> Option<()> {
        let given = value.as_object()?.iter().filter(|(_, value)| !value.is_null());
        given
            .map(|(name, value)| Some((name.clone(), scalar(value)?)))
            .collect::<Option<_>>()
            .map(|pairs| *self = pairs)
    }

    fn json(&self) -> Value {
        self.iter().cloned().collect()
    }

    fn retain(&mut self, keep: &mut dyn FnMut(Vec<String>) -> bool) {
        Vec::retain(self, |(name, value)| keep(vec![name.clone(), value.clone()]));
    }
}

/// A value for every column, which some columns override.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PerColumn {
    pub general: Option<String>,
    pub own: Pairs,
}

impl PerColumn {
    pub fn insert(&mut self, column: Option<&str>, value: &str) {
        match column.filter(|&column| column != "*") {
            Some(column) => {
                self.own.retain(|(name, _)| name != column);
                self.own.push((column.into(), value.into()));
            }
            None => self.general = Some(value.into()),
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.general.iter().chain(self.own.iter().map(|(_, value)| value)).map(String::as_str)
    }
}

impl Kind for PerColumn {
    fn words(&self) -> (&'static str, &'static str) {
        ("a value, or an object of values by column, where \"*\" stands for the others", "Amounts")
    }

    fn add(&mut self, text: &str) -> Result<()> {
        let (column, value) = text.rsplit_once('=').unwrap_or(("*", text));
        self.insert(Some(column), value);
        Ok(())
    }

    fn texts(&self) -> Vec<String> {
        self.general.iter().cloned().chain(self.own.texts()).collect()
    }

    fn set(&mut self, value: &Value) -> Option<()> {
        let mut pairs = Pairs::new();
        pairs.set(&if value.is_object() { value.clone() } else { json!({"*": value}) })?;
        pairs.iter().for_each(|(column, value)| self.insert(Some(column), value));
        Some(())
    }

    fn json(&self) -> Value {
        self.general.iter().map(|value| ("*".to_string(), value.clone())).chain(self.own.iter().cloned()).collect()
    }

    fn retain(&mut self, keep: &mut dyn FnMut(Vec<String>) -> bool) {
        retain_columns(&mut self.own, |(name, _)| name, keep);
    }
}

/// Conditions in SQL, which must all hold.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Conditions(pub Vec<String>);

impl Conditions {
    pub fn joined(&self) -> Option<String> {
        // A comment runs to the end of its line.
        let enclosed = |text: String| format!("({text}{})", if text.contains("--") { "\n" } else { "" });
        self.0.iter().cloned().reduce(|all, next| format!("{} AND {}", enclosed(all), enclosed(next)))
    }
}

impl Kind for Conditions {
    fn form(&self, _: &str) -> Form {
        Form::Sql
    }

    fn words(&self) -> (&'static str, &'static str) {
        ("a condition in SQL, or a list of them", "Names")
    }

    fn add(&mut self, text: &str) -> Result<()> {
        self.0.push(text.trim().into());
        Ok(())
    }

    fn texts(&self) -> Vec<String> {
        Vec::from_iter(self.joined())
    }

    fn set(&mut self, value: &Value) -> Option<()> {
        self.0.set(value)
    }

    fn json(&self) -> Value {
        if let [only] = &self.0[..] { json!(only) } else { json!(self.0) }
    }

    fn retain(&mut self, keep: &mut dyn FnMut(Vec<String>) -> bool) {
        self.0.retain(|text| Expression::parse(text, true).map_or(true, |expression| keep(expression.names)));
    }
}
