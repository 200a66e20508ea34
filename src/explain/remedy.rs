//! Rules that could be suggested, and how they would compare a column.

use super::spelling::{LOCALES, Spelling, set_option};
use crate::plan::{Pair, SIDE_NAMES};
use crate::rules::{ColumnType, Rules};
use crate::value::{Decimal, Domain, Equality, Type, parse_duration};
use crate::wording::shell_word;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Rule {
    Trim,
    IgnoreCase,
    EmptyIsNull,
    IgnoreOrder,
    Type(ColumnType),
    Tolerance(String),
    RelTolerance(String),
    TimeTolerance(String),
    /// A reading option, which holds for all of a side's columns.
    Reading {
        side: usize,
        name: &'static str,
        value: String,
    },
}

/// A suggested rule, with the column that it is for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Remedy {
    pub column: String,
    pub rule: Rule,
}

impl Rule {
    /// The rules that forgive a spelling. There are none for two texts whose type `--type` cannot name.
    pub(super) fn for_spelling(spelling: Spelling, pair: &Pair) -> Vec<Self> {
        let is_text = pair.equality.domain == Domain::Text;
        match spelling {
            // Unlike --type, this keeps 007 apart from 7.
            Spelling::Number if pair.equality.both_untyped => vec![Self::Tolerance("0".into())],
            Spelling::Number => vec![Self::Type(ColumnType::Number)],
            Spelling::Time if pair.equality.both_untyped => vec![Self::TimeTolerance("0".into())],
            Spelling::Time => vec![Self::Type(ColumnType::Timestamp)],
            Spelling::Boolean => vec![Self::Type(ColumnType::Boolean)],
            Spelling::Interval | Spelling::Array => Vec::new(),
            Spelling::Json => vec![Self::Type(ColumnType::Json)],
            Spelling::Uuid => vec![Self::Type(ColumnType::Uuid)],
            Spelling::Hex => vec![Self::Type(ColumnType::Binary)],
            Spelling::Base64 { side } => {
                let reading = Self::Reading { side: side.into(), name: "binaryFormat", value: "base64".into() };
                [reading].into_iter().chain(is_text.then_some(Self::Type(ColumnType::Binary))).collect()
            }
            Spelling::Order => {
                is_text.then_some(Self::Type(ColumnType::Json)).into_iter().chain([Self::IgnoreOrder]).collect()
            }
            Spelling::Local { side, locale } => {
                let options = LOCALES[usize::from(locale)];
                let plain = if options[0].0.ends_with("Format") { Spelling::Time } else { Spelling::Number };
                let readings =
                    options.iter().map(|&(name, value)| Self::Reading { side: side.into(), name, value: value.into() });
                readings.chain(if is_text { Self::for_spelling(plain, pair) } else { Vec::new() }).collect()
            }
        }
    }

    /// Replaces a tolerance of 0 with the matching `--type`, since tolerances do not apply to keys.
    pub(super) fn without_tolerance(self) -> Self {
        match self {
            Self::Tolerance(_) => Self::Type(ColumnType::Number),
            Self::TimeTolerance(_) => Self::Type(ColumnType::Timestamp),
            rule => rule,
        }
    }

    /// How a column would be compared with these rules on top of those in force.
    pub(super) fn trial<'a>(pair: &Pair, rules: impl IntoIterator<Item = &'a Self>) -> Equality {
        let mut equality = pair.equality.clone();
        let Equality { domain, interpreters, tolerance, both_untyped, .. } = &mut equality;
        for rule in rules {
            match rule {
                Self::Trim => interpreters.iter_mut().for_each(|side| side.rules.trim = true),
                Self::IgnoreCase => interpreters.iter_mut().for_each(|side| side.rules.ignore_case = true),
                Self::EmptyIsNull => interpreters.iter_mut().for_each(|side| side.rules.empty_is_null = true),
                Self::IgnoreOrder => interpreters.iter_mut().for_each(|side| side.rules.ignore_order = true),
                Self::Type(kind) => {
                    let keeps_floats = *kind == ColumnType::Number && matches!(domain, Domain::Float(_));
                    (*domain, *both_untyped) = (if keeps_floats { domain.clone() } else { kind.domain() }, false);
                    interpreters.iter_mut().for_each(|side| side.forced = true);
                }
                Self::Tolerance(amount) => tolerance.absolute = Decimal::parse(amount),
                Self::RelTolerance(share) => tolerance.relative = Decimal::parse(share),
                Self::TimeTolerance(duration) => tolerance.time = parse_duration(duration).or(Some(0)),
                Self::Reading { side, name, value } => {
                    set_option(std::sync::Arc::make_mut(&mut interpreters[*side].conventions), name, value)
                }
            }
        }
        if *domain == Domain::Any && interpreters.iter().any(|side| side.conventions.counts_from_1970()) {
            let times = pair.kinds.iter().find(|kind| matches!(kind, Type::Date | Type::Timestamp(..)));
            *domain = times.map_or(Domain::Any, |kind| Domain::common(kind, kind));
        }
        let dated = usize::from(pair.kinds[0] != Type::Date && pair.kinds[1] == Type::Date);
        if let Some(zone) = interpreters[dated].conventions.zone.or(interpreters[1 - dated].conventions.zone) {
            interpreters.iter_mut().for_each(|side| side.date_zone = zone);
        }
        equality
    }
}

impl Remedy {
    /// For a side whose lines of separators alone are just as many as the rows that it lacks.
    pub fn keeping_empty_rows(side: usize) -> Self {
        Self { column: String::new(), rule: Rule::Reading { side, name: "keepEmptyRows", value: "true".into() } }
    }

    /// Adds the remedy to the rules, or to the reading options of a side.
    pub fn apply(&self, rules: Rules, options: &mut [Vec<(String, String)>; 2]) -> Rules {
        let column = Some(self.column.as_str());
        match &self.rule {
            Rule::Trim => rules.trim(column),
            Rule::IgnoreCase => rules.ignore_case(column),
            Rule::EmptyIsNull => rules.empty_is_null(column),
            Rule::IgnoreOrder => rules.ignore_order(column),
            Rule::Type(kind) => rules.column_type(&self.column, *kind),
            Rule::Tolerance(amount) => rules.tolerance(column, amount),
            Rule::RelTolerance(share) => rules.rel_tolerance(column, share),
            Rule::TimeTolerance(duration) => rules.time_tolerance(column, duration),
            Rule::Reading { side, name, value } => {
                options[*side].retain(|(given, _)| !given.eq_ignore_ascii_case(name));
                options[*side].push((name.to_string(), value.clone()));
                rules
            }
        }
    }

    /// The remedy as it is typed on the command line.
    pub fn flag(&self) -> String {
        match &self.rule {
            Rule::Reading { side, name, value } => {
                format!("--{}-option {}", SIDE_NAMES[*side], shell_word(&format!("{name}={value}")))
            }
            _ => self.apply(Rules::default(), &mut Default::default()).flags().concat(),
        }
    }
}
