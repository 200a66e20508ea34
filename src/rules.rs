//! What the user asks to be compared, and what to forgive. Column names are resolved later, by the plan.

use std::path::is_separator;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::filter::Expression;
use crate::value::{Decimal, Domain, loose_name, parse_duration};
use crate::wording::{column_list, quoted, shell_word};

/// A type that both sides of a column can be read as, with [`Rules::column_type`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ColumnType {
    /// Every value as the text that a CSV report would show.
    Text,
    /// Numbers, also those with leading zeros.
    Number,
    /// `true`/`false`, `t`/`f`, `yes`/`no`, `y`/`n`, `on`/`off` and `1`/`0`.
    Boolean,
    /// Calendar days.
    Date,
    /// Instants.
    Timestamp,
    /// JSON documents, whatever their key order, white space and spelling of numbers.
    Json,
    /// UUIDs: hex that is dashed, bare or in braces, or 16 bytes.
    Uuid,
    /// Bytes, from hex or as the option `binaryFormat` says.
    Binary,
}

impl ColumnType {
    pub(crate) fn name(self) -> &'static str {
        ["text", "number", "boolean", "date", "timestamp", "json", "uuid", "binary"][self as usize]
    }

    pub(crate) fn domain(self) -> Domain {
        match self {
            Self::Text => Domain::Text,
            Self::Number => Domain::Number,
            Self::Boolean => Domain::Bool,
            Self::Date => Domain::Date,
            Self::Timestamp => Domain::Timestamp,
            Self::Json => Domain::Json,
            Self::Uuid => Domain::Uuid,
            Self::Binary => Domain::Binary,
        }
    }
}

impl FromStr for ColumnType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        serde_json::from_value(name.trim().to_ascii_lowercase().into()).map_err(|_| {
            Error::usage(format!(
                "{} is not a type; use text, number, boolean, date, timestamp, json, uuid or binary",
                quoted(name)
            ))
        })
    }
}

/// A setting for every column, which some columns override.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PerColumn {
    pub general: Option<String>,
    pub own: Vec<(String, String)>,
}

impl PerColumn {
    pub fn set(&mut self, column: Option<&str>, value: &str) {
        match column {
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

/// The columns that a switch is on for.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Scope {
    pub all: bool,
    pub columns: Vec<String>,
}

impl Scope {
    pub fn add(&mut self, column: Option<&str>) {
        match column {
            Some(column) => self.columns.push(column.into()),
            None => self.all = true,
        }
    }
}

/// The flags of the filters, in the order of `Rules::filters`: the source's, the target's, and that of both sides.
pub(crate) const FILTER_FLAGS: [&str; 3] = ["--source-where", "--target-where", "--where"];
/// The place of the filter of both sides.
pub(crate) const BOTH_SIDES: usize = 2;

/// What decides the verdict, beside the differences themselves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Criteria {
    /// See [`Rules::allow_duplicates`].
    pub allow_duplicates: bool,
    /// See [`Rules::max_different`].
    pub max_different: Option<String>,
    /// See [`Rules::min_rows`].
    pub min_rows: Option<u64>,
    /// See [`Rules::check_types`].
    pub check_types: bool,
}

impl Criteria {
    /// Whether `different` keys out of `all` are few enough.
    pub(crate) fn allows(&self, different: u64, all: u64) -> bool {
        let count = |count: u64| Decimal::new(count.into(), 0);
        match self.max_different.as_deref().map(Limit::parse) {
            Some(Ok(Limit::Keys(most))) => i128::from(different) <= most,
            Some(Ok(Limit::Percent(most))) => count(different).times(&count(100)) <= most.times(&count(all)),
            _ => different == 0,
        }
    }
}

/// The value of `--max-different`.
enum Limit {
    Keys(i128),
    Percent(Decimal),
}

impl Limit {
    fn parse(text: &str) -> Result<Self> {
        let number = |text: &str| Decimal::parse(text.trim()).filter(|number| !number.is_negative());
        let limit = match text.trim().strip_suffix('%') {
            Some(share) => number(share).filter(|share| *share <= Decimal::new(100, 0)).map(Self::Percent),
            None => number(text).and_then(|count| count.in_units(0)).map(Self::Keys),
        };
        limit.ok_or_else(|| {
            let forms = "a whole number of keys, or a share from 0% to 100%";
            Error::usage(format!("--max-different takes {forms}, not {}", quoted(text)))
        })
    }
}

/// Which columns and rows to compare, and which differences to forgive. The default compares everything exactly.
///
/// Where a method takes `Option<&str>`, it names one column, and `None` means all of them.
/// Tolerances are given as text so that `"0.1"` means exactly one tenth.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Rules {
    pub(crate) select: Vec<String>,
    pub(crate) drop: Vec<String>,
    pub(crate) renames: Vec<(String, String)>,
    pub(crate) by_position: bool,
    pub(crate) types: Vec<(String, ColumnType)>,
    pub(crate) tolerance: PerColumn,
    pub(crate) rel_tolerance: PerColumn,
    pub(crate) time_tolerance: PerColumn,
    pub(crate) trim: Scope,
    pub(crate) ignore_case: Scope,
    pub(crate) empty_is_null: Scope,
    pub(crate) ignore_order: Scope,
    /// Conditions that must all hold.
    pub(crate) filters: [Vec<String>; 3],
    pub(crate) criteria: Criteria,
    pub(crate) mask: Scope,
    /// Columns that are read with their rows but not compared.
    pub(crate) carried: Vec<String>,
}

impl Rules {
    /// Compares only these columns, beside the key.
    pub fn select(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.select.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Leaves these columns out on both sides.
    pub fn drop(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.drop.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Pairs a column of the source with a differently named column of the target.
    pub fn rename(mut self, source_name: &str, target_name: &str) -> Self {
        self.renames.push((source_name.into(), target_name.into()));
        self
    }

    /// Names the columns of the one side that has no header as the other side's are named, in order.
    pub fn by_position(mut self, by_position: bool) -> Self {
        self.by_position = by_position;
        self
    }

    /// Reads both sides of a column as this type. Cells that do not parse compare as text.
    pub fn column_type(mut self, column: &str, kind: ColumnType) -> Self {
        self.types.push((column.into(), kind));
        self
    }

    /// Forgives numbers that are at most `amount` apart.
    pub fn tolerance(mut self, column: Option<&str>, amount: &str) -> Self {
        self.tolerance.set(column, amount);
        self
    }

    /// Forgives numbers that are apart by at most `share` of the larger.
    pub fn rel_tolerance(mut self, column: Option<&str>, share: &str) -> Self {
        self.rel_tolerance.set(column, share);
        self
    }

    /// Forgives times that are at most `duration` apart, such as `"1ms"` or `"2s"`.
    pub fn time_tolerance(mut self, column: Option<&str>, duration: &str) -> Self {
        self.time_tolerance.set(column, duration);
        self
    }

    /// Ignores white space around text, in keys too.
    pub fn trim(mut self, column: Option<&str>) -> Self {
        self.trim.add(column);
        self
    }

    /// Ignores letter case, in keys too.
    pub fn ignore_case(mut self, column: Option<&str>) -> Self {
        self.ignore_case.add(column);
        self
    }

    /// Takes the empty string for NULL, in keys too.
    pub fn empty_is_null(mut self, column: Option<&str>) -> Self {
        self.empty_is_null.add(column);
        self
    }

    /// Compares lists as multisets, at any depth, in keys too.
    pub fn ignore_order(mut self, column: Option<&str>) -> Self {
        self.ignore_order.add(column);
        self
    }

    /// Compares only the rows of both sides for which an SQL condition is true, such as `region = 'EU'`.
    /// It is described in `docs/filters.md`, and adds to any earlier one.
    pub fn filter(self, condition: &str) -> Self {
        self.with_filter(BOTH_SIDES, condition)
    }

    /// Like [`filter`](Self::filter), for the source alone.
    pub fn source_filter(self, condition: &str) -> Self {
        self.with_filter(0, condition)
    }

    /// Like [`filter`](Self::filter), for the target alone.
    pub fn target_filter(self, condition: &str) -> Self {
        self.with_filter(1, condition)
    }

    pub(crate) fn with_filter(mut self, place: usize, condition: &str) -> Self {
        self.filters[place].push(condition.trim().into());
        self
    }

    /// Lets a comparison pass with duplicate keys, if their rows pair off.
    pub fn allow_duplicates(mut self, allow: bool) -> Self {
        self.criteria.allow_duplicates = allow;
        self
    }

    /// Lets a comparison pass if at most so many keys (`"20"`), or that share of all keys (`"0.1%"`), are changed or on
    /// one side only. They are still reported. Duplicates and one-sided columns fail as before.
    pub fn max_different(mut self, limit: &str) -> Self {
        self.criteria.max_different = Some(limit.trim().into());
        self
    }

    /// Fails a comparison in which either side has fewer rows.
    pub fn min_rows(mut self, rows: u64) -> Self {
        self.criteria.min_rows = Some(rows);
        self
    }

    /// Fails a comparison in which a column's type changed. A side without types, such as CSV, is then an error.
    pub fn check_types(mut self, check: bool) -> Self {
        self.criteria.check_types = check;
        self
    }

    /// Compares a column's real values, but shows only their salted SHA-256 in every output.
    /// The salt is the environment's `ROWDIFF_MASK_SALT`, or else random.
    pub fn mask(mut self, column: Option<&str>) -> Self {
        self.mask.add(column);
        self
    }

    /// Whether some column is masked. Errors then name no value, wherever it is from.
    pub(crate) fn is_discreet(&self) -> bool {
        self.mask != Scope::default()
    }

    pub(crate) fn has_filter(&self) -> bool {
        self.filters.iter().any(|conditions| !conditions.is_empty())
    }

    /// The conditions at a place of `filters`, as one.
    fn condition(&self, place: usize) -> Option<String> {
        conjunction(self.filters[place].iter().cloned())
    }

    /// The filter at a place of `filters`.
    pub(crate) fn expression(&self, place: usize) -> Result<Option<Expression>> {
        let parse = |text: &str| Expression::parse(text, self.is_discreet());
        self.condition(place).as_deref().map(parse).transpose().map_err(|error| error.within(FILTER_FLAGS[place]))
    }

    /// All that filters a side, as people may see it.
    pub(crate) fn shown_filter(&self, side: usize) -> Option<String> {
        conjunction([BOTH_SIDES, side].into_iter().filter_map(|place| self.shown_condition(place)))
    }

    fn masks(&self, name: &str) -> bool {
        let is_listed = |name: &str| self.mask.columns.iter().any(|masked| loose_name(masked) == loose_name(name));
        let mut aliases = self.renames.iter().flat_map(|(source, target)| [(source, target), (target, source)]);
        self.mask.all
            || is_listed(name)
            || aliases.any(|(own, other)| loose_name(own) == loose_name(name) && is_listed(other))
    }

    /// A path, or a name that was taken from one, without the values of the masked columns' `k=v` folders.
    pub(crate) fn masked_path(&self, path: &str) -> String {
        let hide = |part: &str| match part.split_once('=') {
            Some((name, value)) if self.masks(&percent_decode_str(name).decode_utf8_lossy()) => {
                format!("{name}=…{}", &value[value.trim_end_matches(is_separator).len()..])
            }
            _ => part.into(),
        };
        path.split_inclusive(is_separator).map(hide).collect()
    }

    /// The rules as people may see them.
    pub(crate) fn with_shown_filters(&self) -> Self {
        let shown = |place: usize| match self.shown_condition(place) {
            hidden if hidden != self.condition(place) => Vec::from_iter(hidden),
            _ => self.filters[place].clone(),
        };
        Self { filters: [0, 1, BOTH_SIDES].map(shown), ..self.clone() }
    }

    /// A filter that names a masked column is shown without its values.
    fn shown_condition(&self, place: usize) -> Option<String> {
        let (text, parsed) = (self.condition(place)?, self.expression(place).ok().flatten());
        let is_hidden = parsed.map_or(self.is_discreet(), |parsed| parsed.names.iter().any(|name| self.masks(name)));
        Some(if is_hidden { Expression::without_literals(&text) } else { text })
    }

    /// The rules as they are typed on the command line.
    pub(crate) fn flags(&self) -> Vec<String> {
        let setting =
            |flag: &str, name: &str, value: &str| format!("--{flag} {}", shell_word(&format!("{name}={value}")));
        let mut flags = Vec::new();
        for (flag, columns) in [("select", &self.select), ("drop", &self.drop)] {
            flags.extend((!columns.is_empty()).then(|| format!("--{flag} {}", shell_word(&column_list(columns)))));
        }
        flags.extend(self.renames.iter().map(|(source, target)| setting("rename", source, target)));
        flags.extend(self.by_position.then(|| "--by-position".into()));
        flags.extend(self.types.iter().map(|(column, kind)| setting("type", column, kind.name())));
        for (flag, given) in [
            ("tolerance", &self.tolerance),
            ("rel-tolerance", &self.rel_tolerance),
            ("time-tolerance", &self.time_tolerance),
        ] {
            flags.extend(given.general.iter().map(|value| format!("--{flag} {}", shell_word(value))));
            flags.extend(given.own.iter().map(|(column, value)| setting(flag, column, value)));
        }
        for (flag, scope) in [
            ("trim", &self.trim),
            ("ignore-case", &self.ignore_case),
            ("empty-is-null", &self.empty_is_null),
            ("ignore-order", &self.ignore_order),
            ("mask", &self.mask),
        ] {
            match (scope.all, &scope.columns[..]) {
                (true, _) => flags.push(if flag == "mask" { "--mask '*'".into() } else { format!("--{flag}") }),
                (false, []) => {}
                (false, columns) => flags.push(format!("--{flag}={}", shell_word(&column_list(columns)))),
            }
        }
        for (place, flag) in FILTER_FLAGS.iter().enumerate() {
            // In double quotes, SQL's own quotes stay as they are.
            let word = |text: String| {
                if text.contains(['"', '$', '`', '\\', '!']) { shell_word(&text) } else { format!("\"{text}\"") }
            };
            flags.extend(self.shown_condition(place).map(|text| format!("{flag} {}", word(text))));
        }
        let Criteria { allow_duplicates, max_different, min_rows, check_types } = &self.criteria;
        flags.extend(allow_duplicates.then(|| "--allow-duplicates".into()));
        flags.extend(max_different.iter().map(|limit| format!("--max-different {}", shell_word(limit))));
        flags.extend(min_rows.map(|rows| format!("--min-rows {rows}")));
        flags.extend(check_types.then(|| "--check-types".into()));
        flags
    }

    /// Finds the mistakes that can be found before any input is opened.
    pub(crate) fn check(&self, keyed: bool) -> Result<()> {
        let amounts = self.tolerance.values().chain(self.rel_tolerance.values()).map(parse_amount);
        let durations = self.time_tolerance.values().map(parse_time_tolerance);
        let count = amounts.collect::<Result<Vec<_>>>()?.len() + durations.collect::<Result<Vec<_>>>()?.len();
        if count > 0 && !keyed {
            return Err(Error::usage("a tolerance needs a key to pair the rows by; give one with --key"));
        }
        (0..self.filters.len()).try_for_each(|place| self.expression(place).map(drop))?;
        self.criteria.max_different.iter().try_for_each(|limit| Limit::parse(limit).map(drop))
    }
}

fn conjunction(conditions: impl Iterator<Item = String>) -> Option<String> {
    // A comment runs to the end of its line.
    let enclosed = |text: String| format!("({text}{})", if text.contains("--") { "\n" } else { "" });
    conditions.reduce(|all, next| format!("{} AND {}", enclosed(all), enclosed(next)))
}

pub(crate) fn parse_amount(text: &str) -> Result<Decimal> {
    let amount = Decimal::parse(text.trim()).filter(|amount| !amount.is_negative());
    amount.ok_or_else(|| {
        Error::usage(format!("the tolerance {} is not a number of 0 or more, such as 0.01", quoted(text)))
    })
}

pub(crate) fn parse_time_tolerance(text: &str) -> Result<i128> {
    let nanos = if text.trim() == "0" { Some(0) } else { parse_duration(text.trim()).filter(|&nanos| nanos >= 0) };
    nanos.ok_or_else(|| {
        Error::usage(format!("the time tolerance {} is not a duration, such as 1ms or 2s", quoted(text)))
    })
}
