//! What a fingerprint file says of its table: its key, its columns, and the rules that they were read by.

use serde::{Deserialize, Serialize};

use super::file::Trailer;
use super::secret::Secret;
use crate::error::{Error, Result};
use crate::exception::{Exception, ExceptionKind, Remarks};
use crate::plan::{Pair, TARGET};
use crate::rules::{ColumnType, Rules};
use crate::value::{Column, TextRules, Type, loose_name};
use crate::wording::{listed, quoted};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Header {
    /// With the types in which reports show them.
    pub key: Vec<Column>,
    /// In the table's order, the key among them.
    pub columns: Vec<Field>,
    /// If there are any, a table's other columns do not count.
    pub selected: Vec<String>,
    pub dropped: Vec<String>,
    pub is_filtered: bool,
    /// Options said how its text spells values, or which zone its times are in.
    pub has_conventions: bool,
    /// Those options, as `name=value`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conventions: Vec<String>,
    /// The table was JSON, in which a string is never a number.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_json: bool,
    pub has_cells: bool,
    pub secret_id: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Type,
    pub read_as: Option<ColumnType>,
    #[serde(flatten)]
    pub rules: TextRules,
}

impl Field {
    pub fn of(pair: &Pair) -> Self {
        let kind = pair.kinds.iter().find(|kind| **kind != Type::Null).cloned().unwrap_or(Type::Null);
        Self { name: pair.name.clone(), kind, read_as: pair.forced, rules: pair.equality.interpreters[TARGET].rules }
    }

    pub fn column(&self) -> Column {
        Column::new(&self.name, self.kind.clone())
    }

    /// Refuses a column whose values were normalised in another way.
    pub fn check_like(&self, other: &Self) -> Result<()> {
        let mut differing = TextRules::FLAGS.iter().zip(self.rules.each().into_iter().zip(other.rules.each()));
        differing.find(|(_, (own, other))| own != other).map_or(Ok(()), |((flag, _), _)| {
            Err(Error::usage(format!(
                "the rules differ: {flag} applies to {} on one side only; a fingerprint keeps the rules that it was made with",
                quoted(&self.name)
            )))
        })
    }
}

impl Header {
    pub fn key_names(&self) -> Vec<String> {
        self.key.iter().map(|column| column.name.clone()).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|field| loose_name(&field.name) == loose_name(name))
    }

    /// The columns that have cell checks, in their order.
    pub fn values(&self) -> impl Iterator<Item = &Field> {
        self.columns.iter().filter(|field| self.key.iter().all(|key| key.name != field.name))
    }

    /// Whatever of its table the file does not stand for, or stands for only under a rule.
    pub fn exceptions(&self, trailer: &Trailer) -> Remarks {
        let made_with = |kind, subject: &str, flag: &str| {
            Exception::uncounted(kind, subject, format!("by the {flag} that it was made with"))
        };
        let mut remarks: Remarks = trailer.exceptions.iter().filter(|own| own.subject != "rows").cloned().collect();
        let dropped: Vec<_> = self.dropped.iter().filter(|name| !self.has(name)).collect();
        remarks.except(Exception::left_out(
            dropped.len(),
            "column",
            format!("{}, when it was made", listed(&dropped, 20)),
        ));
        remarks.extend((!self.selected.is_empty()).then(|| made_with(ExceptionKind::LeftOut, "columns", "--select")));
        remarks.extend(self.is_filtered.then(|| made_with(ExceptionKind::LeftOut, "rows", "--where")));
        for (place, (flag, subject)) in TextRules::FLAGS.into_iter().enumerate() {
            let is_on = self.columns.iter().any(|field| field.rules.each()[place]);
            remarks.extend(is_on.then(|| made_with(ExceptionKind::Forgiven, subject, flag)));
        }
        let has_type = self.columns.iter().any(|field| field.read_as.is_some_and(|own| own != ColumnType::Text));
        remarks.extend(has_type.then(|| made_with(ExceptionKind::Forgiven, "spelling", "--type")));
        remarks
    }

    /// `rules`, and the file's.
    pub fn with_its_rules(&self, mut rules: Rules) -> Rules {
        let types = self.columns.iter().filter_map(|field| Some((field.name.clone(), field.read_as?)));
        rules.types = types.chain(rules.types).collect();
        for (place, scope) in rules.text_scopes().into_iter().enumerate() {
            let fields = self.columns.iter().filter(|field| field.rules.each()[place]);
            let names: Vec<_> = fields.map(|field| field.name.clone()).collect();
            match names.len() == self.columns.len() {
                true => scope.all = true,
                false => scope.columns.extend(names),
            }
        }
        if rules.select.is_empty() {
            rules.select.clone_from(&self.selected);
        }
        rules.drop.extend(self.dropped.iter().filter(|name| !rules.drop.contains(name)).cloned().collect::<Vec<_>>());
        rules
    }

    /// Refuses another key than its own.
    pub fn check_key(&self, given: &[String], in_order: bool) -> Result<()> {
        let own = self.key_names();
        let [own_names, given_names] = [&own[..], given].map(|key| {
            let mut names: Vec<_> = key.iter().map(|name| loose_name(name)).collect();
            if !in_order {
                names.sort();
            }
            names
        });
        let shown =
            |key: &[String]| if key.is_empty() { "no key".into() } else { format!("the key {}", listed(key, 8)) };
        match own_names == given_names {
            true => Ok(()),
            false => Err(Error::usage(format!("it was made with {}, not with {}", shown(&own), shown(given)))),
        }
    }

    pub fn check_secret(&self, secret: &Secret) -> Result<()> {
        self.check_secret_id(secret.id().as_deref(), "; give its --secret-file")
    }

    pub fn check_secret_id(&self, other: Option<&str>, advice: &str) -> Result<()> {
        Err(Error::usage(match (self.secret_id.as_deref(), other) {
            (own, other) if own == other => return Ok(()),
            (None, _) => "it was made without a secret".into(),
            (Some(_), None) => format!("it was made with a secret{advice}"),
            (Some(_), Some(_)) => "it was made with another secret".into(),
        }))
    }
}
