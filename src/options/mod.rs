//! Options that are declared once, with [`options!`].
//!
//! The declaration gives an option its flag and its help, its field in a job, and its place in a suggested job and in
//! the record of a run. Its Python keyword and its row in the manual are generated from it by a test.

mod kinds;

use serde_json::{Map, Value};

pub(crate) use kinds::{ByTable, Conditions, Form, Kind, Pairs, PerColumn, Scope, names, scalar};

use crate::error::{Error, Result};
use crate::wording::{is_invisible, shell_word, shortened, with_value};

/// The commands that take declared options.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Command {
    Compare,
    Run,
    Fingerprint,
    Capture,
}

/// All that there is to know of an option, beside its [`Kind`] and what it does.
#[derive(Clone, Copy)]
pub(crate) struct Declaration {
    /// With its dashes.
    pub flag: &'static str,
    /// What the help calls its value, and the heading that it stands under.
    pub value: &'static str,
    pub heading: &'static str,
    pub help: &'static str,
    /// Those that have the flag. A job has the field whatever they are.
    pub commands: &'static [Command],
    #[cfg_attr(not(test), expect(dead_code, reason = "it reaches Spark through the generated Python"))]
    pub is_on_spark: bool,
    keyword: Option<&'static str>,
    field: Option<&'static str>,
}

/// An option of `compare` alone, which Spark refuses. Its field and its keyword are named after the flag.
pub(crate) const fn flag(flag: &'static str, value: &'static str, heading: &'static str) -> Declaration {
    Declaration {
        flag,
        value,
        heading,
        help: "",
        commands: &[Command::Compare],
        is_on_spark: false,
        keyword: None,
        field: None,
    }
}

impl Declaration {
    pub const fn of(self, commands: &'static [Command]) -> Self {
        Self { commands, ..self }
    }

    pub const fn on_spark(self) -> Self {
        Self { is_on_spark: true, ..self }
    }

    /// Gives the keyword and the field another name than the flag's.
    pub const fn named(self, name: &'static str) -> Self {
        Self { keyword: Some(name), ..self }
    }

    /// Gives the field the name that spark-data-test has for it.
    pub const fn in_job(self, field: &'static str) -> Self {
        Self { field: Some(field), ..self }
    }

    pub const fn with_help(self, help: &'static str) -> Self {
        Self { help: help.trim_ascii(), ..self }
    }

    pub fn keyword(&self) -> String {
        self.keyword.map_or_else(|| self.flag[2..].replace('-', "_"), String::from)
    }

    pub fn field(&self) -> String {
        self.field.map_or_else(|| self.keyword(), String::from)
    }
}

/// Declares a struct of options. Each has one line of help, a [`Kind`] and a [`Declaration`]. Plain fields may follow a `;`.
macro_rules! options {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $(#[doc = $help:literal] $field:ident: $kind:ty = $declaration:expr),*;
            $($(#[$other_attribute:meta])* $other:ident: $other_type:ty),*
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, PartialEq)]
        $visibility struct $name {
            $(pub(crate) $field: $kind,)*
            $($(#[$other_attribute])* pub(crate) $other: $other_type,)*
        }

        impl $crate::options::Options for $name {
            fn each(&mut self) -> Vec<($crate::options::Declaration, &mut dyn $crate::options::Kind)> {
                vec![$(($declaration.with_help($help), &mut self.$field)),*]
            }
        }
    };
}
pub(crate) use options;

/// A struct that [`options!`] has declared.
pub(crate) trait Options: Clone + Default {
    fn each(&mut self) -> Vec<(Declaration, &mut dyn Kind)>;

    fn field_names() -> Vec<String> {
        Self::default().each().iter().map(|(own, _)| own.field()).collect()
    }

    /// Takes one value of a flag, as it is typed.
    fn add(&mut self, flag: &str, text: &str) -> Result<()> {
        let mut named = self.each().into_iter().filter(|(own, _)| own.flag == flag);
        named.try_for_each(|(own, kind)| kind.add(text).map_err(|error| error.within(format!("{flag} {}", own.value))))
    }

    /// The options that are set, as they are typed.
    fn as_flags(&self) -> Vec<String> {
        let typed = |flag: &str, form: Form, text: String| match form {
            Form::Switch => flag.into(),
            Form::Scope if text == "*" => flag.into(),
            Form::Scope => format!("{flag}={}", shell_word(&text)),
            // In double quotes, SQL's own quotes stay as they are.
            Form::Sql
                if !text.contains(['"', '$', '`', '\\', '!'])
                    && !text.contains(is_invisible)
                    && !text.starts_with('-') =>
            {
                format!("{flag} \"{text}\"")
            }
            _ => with_value(flag, &text),
        };
        let mut flags = Vec::new();
        for (own, kind) in self.clone().each() {
            flags.extend(kind.texts().into_iter().map(|text| typed(own.flag, kind.form(own.value), text)));
        }
        flags
    }

    /// Takes its own fields out of an object, which errors call `place`. A null is as good as absent.
    fn take_from(fields: &mut Map<String, Value>, place: &str) -> Result<Self> {
        let mut this = Self::default();
        for (own, kind) in this.each() {
            if let Some(value) = fields.remove(&own.field()).filter(|value| !value.is_null()) {
                let wrong = || {
                    format!(
                        "{place}.{} must be {}, not {}",
                        own.field(),
                        kind.words().0,
                        shortened(&value.to_string(), 60)
                    )
                };
                let wrong = wrong();
                kind.set(&value).ok_or_else(|| Error::usage(wrong))?;
            }
        }
        Ok(this)
    }

    /// The fields of the options that are set.
    fn to_json(&self) -> Map<String, Value> {
        let mut this = self.clone();
        this.each()
            .into_iter()
            .filter(|(_, kind)| !kind.texts().is_empty())
            .map(|(own, kind)| (own.field(), kind.json()))
            .collect()
    }

    /// Refuses an option that is set, but that a command does not take.
    fn check_for(&self, command: Command, why: &str) -> Result<()> {
        let mut this = self.clone();
        let idle =
            this.each().into_iter().find(|(own, kind)| !own.commands.contains(&command) && !kind.texts().is_empty());
        idle.map_or(Ok(()), |(own, _)| Err(Error::usage(format!("{} does not apply: {why}", own.flag))))
    }
}
