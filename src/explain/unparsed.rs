//! Advice on text that does not parse.

use std::collections::BTreeMap;

use super::recurrence::Recurring;
use super::samples::{Evidence, MOST_UNPARSED_NOTES};
use super::spelling::{NULL_MARKER, without_leading_zeros};
use crate::plan::{Pair, Plan, SIDE_NAMES, SIDES};
use crate::value::Domain;
use crate::wording::{counted, listed, quoted, shell_word};

pub(super) fn unparsed_notes(columns: &BTreeMap<usize, Recurring>, evidence: &Evidence, plan: &Plan) -> Vec<String> {
    let counts =
        columns.iter().flat_map(|(&column, recurring)| SIDES.map(|side| (column, side, recurring.unparsed(side))));
    let all: Vec<_> = counts.filter(|&(.., count)| count > 0).collect();
    let note = |&(column, side, count): &(usize, usize, u64)| {
        let what = format!("{} of {}", counted(count, "differing cell"), quoted(&plan.values[column].name));
        unparsed_note(
            &what,
            &plan.values[column],
            side,
            evidence.unparsed.get(&(column, side)).map(|(_, text)| text.as_str()),
        )
    };
    let mut notes: Vec<String> = all.iter().take(MOST_UNPARSED_NOTES).map(note).collect();
    if all.len() > notes.len() {
        notes.push(format!("text does not parse in {} too", counted((all.len() - notes.len()) as u64, "more column")));
    }
    notes
}

/// Suggests a dialect for a side that looks like a database's export. `in_lone_rows` tells, by side, whether an
/// unpaired row has a NULL marker in its key.
pub(super) fn dialect_notes(columns: &BTreeMap<usize, Recurring>, in_lone_rows: [bool; 2], plan: &Plan) -> Vec<String> {
    let note = |side: usize| {
        let is_exported = |own: &Recurring| own.signatures.iter().any(|(own, _)| own.exported == Some(side as u8));
        let names = columns.iter().filter(|(_, own)| is_exported(own)).map(|(&column, _)| &plan.values[column].name);
        let place = match &names.collect::<Vec<_>>()[..] {
            [] => in_lone_rows[side].then(|| "one-sided rows".to_string())?,
            names => format!("differing cells of {}", listed(names, 3)),
        };
        Some(format!(
            "{}: {place} have a database's NULL marker or escapes; if it is an export that was read as plain text, \
             set the option dialect to postgres-text or mysql-outfile",
            SIDE_NAMES[side]
        ))
    };
    SIDES.into_iter().filter(|&side| !plan.sides[side].has_dialect).filter_map(note).collect()
}

/// Words the advice for one column. `example` must be masked already, if its column is.
pub(super) fn unparsed_note(what: &str, pair: &Pair, side: usize, example: Option<&str>) -> String {
    let (text, domain) = (example.unwrap_or("?").trim(), &pair.equality.domain);
    let has_digits = pair.masked || text.contains(|c: char| c.is_ascii_digit());
    let advice = match domain {
        _ if text.is_empty() => "--trim with --empty-is-null reads it as NULL".into(),
        _ if text == NULL_MARKER => "if a database wrote the file, set the option dialect".into(),
        Domain::Number | Domain::Float(_) | Domain::Bool
            if pair.equality.interpreters[side].parse_freely(text, domain).is_some() =>
        {
            "a string is one only as a cast would spell it, unless --type is given".into()
        }
        _ if !has_digits && text.len() <= 6 => "if that means NULL, set the option nullValue".into(),
        Domain::Number | Domain::Float(_) if without_leading_zeros(text).is_some() => {
            format!(
                "digits with a leading zero are an identifier, unless --type {} is given",
                shell_word(&format!("{}=number", pair.name))
            )
        }
        Domain::Number | Domain::Float(_) => {
            "the options decimalSeparator, thousandsSeparator, nanValue and nullValue may help".into()
        }
        Domain::Date | Domain::Timestamp if text.len() > 8 && text.bytes().all(|byte| byte.is_ascii_digit()) => {
            "if it counts from 1970, set the option timestampFormat to epoch_s, epoch_ms, epoch_us or epoch_ns".into()
        }
        Domain::Date => "set the option dateFormat, such as dd/MM/yyyy".into(),
        Domain::Timestamp => "set the option timestampFormat, such as 'dd/MM/yyyy HH:mm:ss'".into(),
        Domain::Binary => "the option binaryFormat says whether it is hex, base64 or raw".into(),
        Domain::Uuid => {
            "a UUID is 32 hex digits, dashed, bare or in braces; for base64, set the option binaryFormat".into()
        }
        Domain::Bool => "a boolean is true/false, t/f, yes/no, y/n, on/off or 1/0".into(),
        Domain::Interval | Domain::Duration => "it may be written as P1DT2H or as '1 day 02:00:00'".into(),
        Domain::Json | Domain::List(_) | Domain::Struct { .. } | Domain::Map(..) if text.contains('\\') => {
            "if a database escaped it, set the option dialect".into()
        }
        Domain::Json => "--type with text compares it as it is written".into(),
        Domain::List(_) => "a list is written in JSON, as [1,2], or as DuckDB or PostgreSQL writes it".into(),
        _ => "the option nullValue, or --type, may help".to_string(),
    };
    let example = example.map_or(String::new(), |text| format!(", such as {}", quoted(text)));
    format!("{}: {what} cannot be read as {}{example}; {advice}", SIDE_NAMES[side], domain.noun())
}
