//! Helpers for the text that people read.

use std::fmt::Write;

use unicode_normalization::char::is_combining_mark;
use unicode_normalization::is_nfc;

/// `1234567` as `1,234,567`.
pub(crate) fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 row`, `2,000 rows`.
pub(crate) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// Whole mebibytes, rounded up, in the spelling that `--memory` takes.
pub(crate) fn mebibytes(bytes: usize) -> String {
    format!("{}MiB", bytes.div_ceil(1 << 20))
}

/// Whether a character would drive a terminal, reorder a line or not show at all.
pub(crate) fn is_invisible(c: char) -> bool {
    c.is_control()
        || (c.is_whitespace() && c != ' ')
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// The text with its invisible characters written as escapes.
pub(crate) fn printable(text: &str) -> String {
    with_escapes(text, is_invisible)
}

/// Like [`printable`], but no two texts give the same result: backslashes are escaped, and so are the `others`.
pub(crate) fn escaped(text: &str, others: impl Fn(char) -> bool) -> String {
    with_escapes(text, |c| c == '\\' || is_invisible(c) || others(c))
}

/// A value in quotes. A loose accent is escaped, since it would look like part of its letter.
pub(crate) fn literal(text: &str) -> String {
    let is_composed = is_nfc(text);
    format!("'{}'", escaped(text, |c| c == '\'' || (!is_composed && is_combining_mark(c))))
}

fn with_escapes(text: &str, needs_one: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_one(c) {
            let _ = write!(shown, "{}", c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// At most `most` characters, the last of them `…` if some were cut.
pub(crate) fn shortened(text: &str, most: usize) -> String {
    match text.chars().nth(most) {
        None => text.to_string(),
        Some(_) => text.chars().take(most.saturating_sub(1)).chain(['…']).collect(),
    }
}

/// A name or a value, as a message shows it.
pub(crate) fn quoted(text: &str) -> String {
    format!("'{}'", printable(&shortened(text, 80)))
}

/// `'a', 'b', 'c' and 4 more`.
pub(crate) fn listed<S: AsRef<str>>(names: &[S], most: usize) -> String {
    let shown: Vec<_> = names.iter().take(most).map(|name| quoted(name.as_ref())).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), grouped(more as u64)),
    }
}

/// Names as a flag takes them: joined by commas, and quoted as in CSV where that is needed.
pub(crate) fn column_list<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let field =
        |name: &str| if name.contains([',', '"']) { format!("\"{}\"", name.replace('"', "\"\"")) } else { name.into() };
    names.into_iter().map(|name| field(name.as_ref())).collect::<Vec<_>>().join(",")
}

/// The names in such a list. Text that is not one record of CSV is one name.
pub(crate) fn column_names(list: &str) -> Vec<String> {
    let record = csv::ReaderBuilder::new().has_headers(false).from_reader(list.as_bytes()).into_records().next();
    let record = record.and_then(|record| record.ok()).filter(|_| !list.contains('\n'));
    record.map_or_else(|| vec![list.into()], |record| record.iter().map(String::from).collect())
}

/// A flag with its value, as they are typed.
pub(crate) fn with_value(flag: &str, value: &str) -> String {
    format!("{flag}{}{}", if value.starts_with('-') { '=' } else { ' ' }, shell_word(value))
}

/// Text that a POSIX shell takes as one word, and runs nothing of. All its characters can be seen, so it can be copied.
pub(crate) fn shell_word(text: &str) -> String {
    match !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-+=.,:/@%".contains(c)) {
        true => text.into(),
        false if text.contains(is_invisible) => {
            let typed = |c: char| match is_invisible(c) || ['\\', '\''].contains(&c) {
                true => c.to_string().bytes().map(|byte| format!("\\{byte:03o}")).collect(),
                false => c.to_string(),
            };
            format!("$'{}'", text.chars().map(typed).collect::<String>())
        }
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

/// The candidate that is fewest edits from `name`, ignoring case, and that number of edits.
pub(crate) fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<(&'a str, usize)> {
    let comparable = |text: &str| shortened(text, 100).to_lowercase();
    let name = comparable(name);
    let distances = candidates.into_iter().map(|other| (other, strsim::osa_distance(&name, &comparable(other))));
    distances.min_by_key(|&(_, distance)| distance)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_by_thousands() {
        assert_eq!([0, 999, 1000, 1234567].map(grouped), ["0", "999", "1,000", "1,234,567"]);
    }

    #[test]
    fn text_cannot_drive_a_terminal() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}é\u{a0}"), r"a\u{1b}[2J\n\u{202e}é\u{a0}");
    }
}
