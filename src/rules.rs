//! What the user asks to be compared, and what to forgive. Column names are resolved later, by the plan.

use std::path::{PathBuf, is_separator};
use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::filter::Expression;
use crate::options::{ByTable, Command, Conditions, Kind, Options, Pairs, PerColumn, Scope, flag, options};
use crate::value::{Decimal, Domain, TextRules, loose_name, parse_duration};
use crate::wording::quoted;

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

impl Kind for Vec<(String, ColumnType)> {
    fn words(&self) -> (&'static str, &'static str) {
        ("an object of column names and types", "Mapping[str, str]")
    }

    fn add(&mut self, text: &str) -> Result<()> {
        let (column, kind) =
            text.rsplit_once('=').ok_or_else(|| Error::usage(format!("{} names no column", quoted(text))))?;
        kind.parse().map(|kind| self.push((column.into(), kind)))
    }

    fn texts(&self) -> Vec<String> {
        self.iter().map(|(column, kind)| format!("{column}={}", kind.name())).collect()
    }

    fn set(&mut self, value: &Value) -> Option<()> {
        value.as_object()?.iter().try_for_each(|(column, kind)| self.add(&format!("{column}={}", kind.as_str()?)).ok())
    }

    fn json(&self) -> Value {
        self.iter().map(|(column, kind)| (column.clone(), kind.name())).collect()
    }

    fn retain(&mut self, keep: &mut dyn FnMut(Vec<String>) -> bool) {
        Vec::retain(self, |(name, _)| keep(vec![name.clone()]));
    }
}

/// The flags of the filters, by their places: the source's, the target's, and that of both sides.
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

const EVERYWHERE: &[Command] = &[Command::Compare, Command::Fingerprint, Command::Capture];
const WITH_VALUES: &[Command] = &[Command::Compare, Command::Capture];
const WITHOUT_STORE: &[Command] = &[Command::Compare, Command::Fingerprint];

options! {
    /// Which columns and rows to compare, and which differences to forgive. The default compares everything exactly.
    ///
    /// Where a method takes `Option<&str>`, it names one column, and `None` means all of them.
    /// Tolerances are given as text so that `"0.1"` means exactly one tenth.
    #[non_exhaustive]
    pub struct Rules {
        /// Compare only these columns, beside the key
        select: Vec<String> = flag("--select", "COLS", "Columns").in_job("select_cols").of(EVERYWHERE).on_spark(),
        /// Leave these columns out
        drop: Vec<String> = flag("--drop", "COLS", "Columns").in_job("drop_cols").of(EVERYWHERE).on_spark(),
        /// Pair two columns whose names differ
        renames: Pairs = flag("--rename", "SOURCE=TARGET", "Columns").of(EVERYWHERE).on_spark(),
        /// Pair the columns by their positions, whatever they are named
        by_position: bool = flag("--by-position", "", "Columns").of(WITHOUT_STORE),
        /// Read a column as text, number, boolean, date, timestamp, json, uuid or binary
        types: Vec<(String, ColumnType)> = flag("--type", "COL=TYPE", "Columns").named("types").of(EVERYWHERE).on_spark(),
        /// Forgive numbers that are at most N apart
        tolerance: PerColumn = flag("--tolerance", "[COL=]N", "Rules").of(WITH_VALUES).on_spark(),
        /// Forgive numbers that are apart by at most N times the larger
        rel_tolerance: PerColumn = flag("--rel-tolerance", "[COL=]N", "Rules").of(WITH_VALUES).on_spark(),
        /// Forgive times that are at most this far apart, such as 1ms or 2s
        time_tolerance: PerColumn = flag("--time-tolerance", "[COL=]DURATION", "Rules").of(WITH_VALUES).on_spark(),
        /// Ignore white space around text
        trim: Scope = flag("--trim", "[=COLS]", "Rules").of(EVERYWHERE).on_spark(),
        /// Ignore letter case
        ignore_case: Scope = flag("--ignore-case", "[=COLS]", "Rules").of(EVERYWHERE).on_spark(),
        /// Take the empty string for NULL
        empty_is_null: Scope = flag("--empty-is-null", "[=COLS]", "Rules").of(EVERYWHERE).on_spark(),
        /// Ignore the order of the items in lists
        ignore_order: Scope = flag("--ignore-order", "[=COLS]", "Rules").of(EVERYWHERE).on_spark(),
        /// Show these columns only as salted SHA-256, in every output
        mask: Scope = flag("--mask", "COLS", "Output").on_spark(),
        /// Take only the source's rows for which this SQL is true
        source_filter: Conditions = flag("--source-where", "EXPR", "Rows"),
        /// Take only the target's rows for which this SQL is true
        target_filter: Conditions = flag("--target-where", "EXPR", "Rows"),
        /// Take only the rows for which this SQL is true, such as "region = 'EU'"
        filter: Conditions = flag("--where", "EXPR", "Rows").of(WITHOUT_STORE),
        /// Fail if the rows are in another order. With COLS, ties in those may fall either way; TABLE:COLS serves one table
        ordered: ByTable = flag("--ordered", "[=COLS]", "Verdict"),
        /// Compare only the keys that this table lists
        only_keys: Option<PathBuf> = flag("--only-keys", "FILE", "Rows"),
        /// Read the keys that differ again, until they agree or so much time has passed, such as 30s
        recheck: Option<String> = flag("--recheck", "DURATION", "Verdict"),
        /// Accept the differences in this table, which --changed-rows wrote
        accept: Option<PathBuf> = flag("--accept", "FILE", "Verdict"),
        /// Let duplicate keys pass, if their rows pair off
        allow_duplicates: bool = flag("--allow-duplicates", "", "Verdict").on_spark(),
        /// Pass if at most N keys, or N% of all keys, differ
        max_different: Option<String> = flag("--max-different", "N[%]", "Verdict").on_spark(),
        /// Fail if either side has fewer rows. 0 lets two empty tables pass
        min_rows: Option<u64> = flag("--min-rows", "N", "Verdict").on_spark(),
        /// Fail if a column's type changed
        check_types: bool = flag("--check-types", "", "Verdict");
        /// Columns that are read with their rows but not compared.
        carried: Vec<String>
    }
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

    /// Pairs the columns by their positions. They have the source's names, unless only the target has names.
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
        self.tolerance.insert(column, amount);
        self
    }

    /// Forgives numbers that are apart by at most `share` of the larger.
    pub fn rel_tolerance(mut self, column: Option<&str>, share: &str) -> Self {
        self.rel_tolerance.insert(column, share);
        self
    }

    /// Forgives times that are at most `duration` apart, such as `"1ms"` or `"2s"`.
    pub fn time_tolerance(mut self, column: Option<&str>, duration: &str) -> Self {
        self.time_tolerance.insert(column, duration);
        self
    }

    /// Ignores white space around text, in keys too.
    pub fn trim(mut self, column: Option<&str>) -> Self {
        self.trim.include(column);
        self
    }

    /// Ignores letter case, in keys too.
    pub fn ignore_case(mut self, column: Option<&str>) -> Self {
        self.ignore_case.include(column);
        self
    }

    /// Takes the empty string for NULL, in keys too.
    pub fn empty_is_null(mut self, column: Option<&str>) -> Self {
        self.empty_is_null.include(column);
        self
    }

    /// Compares lists as multisets, at any depth, in keys too.
    pub fn ignore_order(mut self, column: Option<&str>) -> Self {
        self.ignore_order.include(column);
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

    fn with_filter(mut self, place: usize, condition: &str) -> Self {
        self.filters_mut()[place].0.push(condition.trim().into());
        self
    }

    /// Fails a comparison whose rows are in another order. Once columns are named, only their order counts, so ties may
    /// fall either way.
    pub fn ordered(mut self, column: Option<&str>) -> Self {
        self.ordered.0.push(column.unwrap_or("*").into());
        self
    }

    /// Compares only the keys in this table. A database is asked for those rows alone.
    pub fn only_keys(mut self, file: impl Into<PathBuf>) -> Self {
        self.only_keys = Some(file.into());
        self
    }

    /// Reads the keys that differ again, until they agree or `duration` has passed, such as `"30s"`.
    pub fn recheck(mut self, duration: &str) -> Self {
        self.recheck = Some(duration.into());
        self
    }

    /// Leaves out of the verdict the differences in a file of [changed rows](crate::OutputFile::ChangedRows).
    pub fn accept(mut self, file: impl Into<PathBuf>) -> Self {
        self.accept = Some(file.into());
        self
    }

    /// Lets a comparison pass with duplicate keys, if their rows pair off.
    pub fn allow_duplicates(mut self, allow: bool) -> Self {
        self.allow_duplicates = allow;
        self
    }

    /// Lets a comparison pass if at most so many keys (`"20"`), or that share of all keys (`"0.1%"`), are changed or on
    /// one side only. They are still reported. Duplicates and one-sided columns fail as before.
    pub fn max_different(mut self, limit: &str) -> Self {
        self.max_different = Some(limit.trim().into());
        self
    }

    /// Fails a comparison in which either side has fewer rows.
    pub fn min_rows(mut self, rows: u64) -> Self {
        self.min_rows = Some(rows);
        self
    }

    /// Fails a comparison in which a column's type changed. A side without types, such as CSV, is then an error.
    pub fn check_types(mut self, check: bool) -> Self {
        self.check_types = check;
        self
    }

    /// Compares a column's real values, but shows only their salted SHA-256 in every output.
    /// The salt is the environment's `ROWDIFF_MASK_SALT`, or else random.
    pub fn mask(mut self, column: Option<&str>) -> Self {
        self.mask.include(column);
        self
    }

    /// How long the keys that differ are read again.
    pub(crate) fn patience(&self) -> Result<Option<Duration>> {
        let parse = |text: &String| {
            let nanos = parse_time_tolerance(text).ok().and_then(|nanos| u64::try_from(nanos).ok());
            nanos
                .map(Duration::from_nanos)
                .ok_or_else(|| Error::usage(format!("--recheck takes a duration such as 30s, not {}", quoted(text))))
        };
        self.recheck.as_ref().map(parse).transpose()
    }

    /// The flag that has rows read by their keys, if one is given.
    pub(crate) fn reads_by_key(&self) -> Option<&'static str> {
        self.only_keys.as_ref().map(|_| "--only-keys").or(self.recheck.as_ref().map(|_| "--recheck"))
    }

    /// Whether some column is masked. Errors then name no value, wherever it is from.
    pub(crate) fn redacts(&self) -> bool {
        self.mask != Scope::default()
    }

    /// The scopes of the rules that `TextRules` holds, in its order.
    pub(crate) fn text_scopes(&mut self) -> [&mut Scope; 4] {
        [&mut self.trim, &mut self.ignore_case, &mut self.empty_is_null, &mut self.ignore_order]
    }

    pub(crate) fn add_text_rules(&mut self, column: &str, rules: TextRules) {
        self.text_scopes()
            .into_iter()
            .zip(rules.each())
            .for_each(|(scope, is_on)| scope.columns.extend(is_on.then(|| column.into())));
    }

    pub(crate) fn criteria(&self) -> Criteria {
        let Self { allow_duplicates, min_rows, check_types, .. } = *self;
        Criteria { allow_duplicates, max_different: self.max_different.clone(), min_rows, check_types }
    }

    /// By their places.
    pub(crate) fn filters(&self) -> [&Conditions; 3] {
        [&self.source_filter, &self.target_filter, &self.filter]
    }

    fn filters_mut(&mut self) -> [&mut Conditions; 3] {
        [&mut self.source_filter, &mut self.target_filter, &mut self.filter]
    }

    pub(crate) fn has_filter(&self) -> bool {
        self.filters().iter().any(|conditions| !conditions.0.is_empty())
    }

    /// The filter at one place.
    pub(crate) fn expression(&self, place: usize) -> Result<Option<Expression>> {
        let parse = |text: &str| Expression::parse(text, self.redacts());
        self.filters()[place]
            .joined()
            .as_deref()
            .map(parse)
            .transpose()
            .map_err(|error| error.within(FILTER_FLAGS[place]))
    }

    /// All that filters a side, as people may see it.
    pub(crate) fn shown_filter(&self, side: usize) -> Option<String> {
        let shown = self.with_shown_filters();
        Conditions([BOTH_SIDES, side].into_iter().filter_map(|place| shown.filters()[place].joined()).collect())
            .joined()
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

    /// The rules as people may see them. A filter that names a masked column lacks its values.
    pub(crate) fn with_shown_filters(&self) -> Self {
        let mut shown = self.clone();
        for (place, filter) in shown.filters_mut().into_iter().enumerate() {
            let parsed = self.expression(place).ok().flatten();
            if parsed.map_or(self.redacts(), |parsed| parsed.names.iter().any(|name| self.masks(name))) {
                filter.0 = Vec::from_iter(filter.joined().map(|text| Expression::without_literals(&text)));
            }
        }
        shown
    }

    /// The rules as they are typed on the command line.
    pub(crate) fn flags(&self) -> Vec<String> {
        self.with_shown_filters().as_flags()
    }

    /// Finds the mistakes that can be found before any input is opened.
    pub(crate) fn check(&self) -> Result<()> {
        self.tolerance.values().chain(self.rel_tolerance.values()).try_for_each(|text| parse_amount(text).map(drop))?;
        self.time_tolerance.values().try_for_each(|text| parse_time_tolerance(text).map(drop))?;
        (0..=BOTH_SIDES).try_for_each(|place| self.expression(place).map(drop))?;
        self.patience()?;
        if let Some(flag) = self.reads_by_key().filter(|_| !self.ordered.0.is_empty()) {
            return Err(Error::usage(format!("--ordered needs all the rows at once, so it cannot go with {flag}")));
        }
        self.max_different.iter().try_for_each(|limit| Limit::parse(limit).map(drop))
    }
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
