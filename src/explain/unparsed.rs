//! Advice on text that does not parse.

use std::collections::BTreeMap;

use super::recurrence::Recurring;
use super::samples::{Evidence, MOST_UNPARSED_NOTES};
use super::spelling::without_leading_zeros;
use crate::plan::{Pair, Plan, SIDE_NAMES, SIDES};
use crate::value::Domain;
use crate::wording::{counted, quoted};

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

/// `example` is masked already, if its column is.
pub(super) fn unparsed_note(what: &str, pair: &Pair, side: usize, example: Option<&str>) -> String {
    let (text, domain) = (example.unwrap_or("?").trim(), &pair.equality.domain);
    let has_digits = pair.masked || text.contains(|c: char| c.is_ascii_digit());
    let advice = match domain {
        _ if text.is_empty() => "--trim with --empty-is-null reads it as NULL".into(),
        _ if !has_digits && text.len() <= 6 => "if that means NULL, set the option nullValue".into(),
        Domain::Number if without_leading_zeros(text).is_some() => {
            format!(
                "digits with a leading zero are an identifier, unless --type {} is given",
                quoted(&format!("{}=number", pair.name))
            )
        }
        Domain::Number => "the options decimalSeparator, thousandsSeparator, nanValue and nullValue may help".into(),
        Domain::Date => "set the option dateFormat, such as dd/MM/yyyy".into(),
        Domain::Timestamp => "set the option timestampFormat, such as 'dd/MM/yyyy HH:mm:ss'".into(),
        _ => "the option nullValue, or --type, may help".to_string(),
    };
    let example = example.map_or(String::new(), |text| format!(", such as {}", quoted(text)));
    format!("{}: {what} cannot be read as {}{example}; {advice}", SIDE_NAMES[side], domain.noun())
}
