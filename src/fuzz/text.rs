//! What users type, and what a cell of text may spell.

use crate::filter::{ColumnStatistics, Expression, Filter, FilterColumn};
use crate::value::{Conventions, Domain, FloatWidth, Interpreter, Pattern, Value, Zone};
use crate::{ErrorKind, Job, Result};

/// A line that is a pattern of dates or a zone, and then a time.
pub fn patterns(input: &[u8]) -> bool {
    let input = String::from_utf8_lossy(input);
    let Some((setting, text)) = input.split_once('\n') else { return false };
    let (zone, timestamp_format) = (Zone::parse(setting), Pattern::new(setting).ok());
    let timestamp_format = timestamp_format.filter(|_| zone.is_none());
    let conventions = Conventions { zone, timestamp_format, ..Conventions::default() };
    reads_back(text, conventions, &[Domain::Date, Domain::Timestamp])
}

/// A cell as every type: numbers, times, intervals, the nested values of PostgreSQL and DuckDB, and JSON documents.
pub fn values(input: &[u8]) -> bool {
    let domains = [
        Domain::Number,
        Domain::Float(FloatWidth::Single),
        Domain::Bool,
        Domain::Date,
        Domain::Timestamp,
        Domain::Time,
        Domain::Duration,
        Domain::Interval,
        Domain::Uuid,
        Domain::Json,
        Domain::List(Domain::Any.into()),
        Domain::Map(Domain::Any.into(), Domain::Any.into()),
    ];
    reads_back(&String::from_utf8_lossy(input), Conventions::default(), &domains)
}

/// Whatever is read reads back from the text that a report shows for it.
fn reads_back(text: &str, conventions: Conventions, domains: &[Domain]) -> bool {
    let (own, plain) = (Interpreter::plain(conventions.into()), Interpreter::plain(Default::default()));
    let check = |domain: &&Domain| {
        let Some(value) = own.parse(text, domain) else { return false };
        let shown = value.to_string();
        value.write_ordered(&mut Vec::new());
        match (&value, plain.parse(&shown, domain)) {
            (Value::Number(number), Some(Value::Number(again))) => assert!(number.equals(&again), "{shown}"),
            (_, Some(again)) => assert_eq!(again.to_string(), shown, "{domain:?}"),
            // Years, lengths and exponents can be shown that are too large to be read.
            (_, None) => assert!(shown.len() > 19 || shown.contains('e'), "{shown} as {domain:?}"),
        }
        true
    };
    domains.iter().filter(check).count() > 0
}

/// A job file, or else a filter.
pub fn jobs(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let result = if text.starts_with('{') { Job::from_json(&text).map(drop) } else { filter(&text) };
    result.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Usage, "{error}")).is_ok()
}

fn filter(text: &str) -> Result<()> {
    let expression = Expression::parse(text, true)?;
    let columns: Vec<_> =
        (0..).zip(&expression.names).map(|(index, name)| FilterColumn::assumed(index, name.clone())).collect();
    let mut filter = Filter::default();
    filter.add(&expression, &columns, Zone::UTC)?;
    filter.may_keep(&vec![ColumnStatistics::of_text(Some("1")); columns.len()]);
    Ok(())
}
