//! Writes two values for people so that they never look alike.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::decompose_canonical;
use unicode_width::UnicodeWidthChar;

use super::findings::{Example, Form};
use crate::plan::SIDES;
use crate::wording::{escaped, printable, shortened};

impl Example {
    /// Each value as what comes before the difference, the difference, and what follows it. About `most` characters
    /// of a value are kept. `usual` are the forms of the two columns.
    pub(crate) fn contrast(&self, usual: [Form; 2], most: usize) -> [[String; 3]; 2] {
        let values = [self.source.as_deref(), self.target.as_deref()];
        let texts = values.map(Option::unwrap_or_default);
        let excerpts = excerpts(texts, most, most / 3);
        let parts = split_at_difference(excerpts.each_ref().map(String::as_str));
        let spells_out = may_look_alike(parts.map(|[_, middle, end]| [middle, end].concat()));
        SIDES.map(|side| {
            let Some([start, middle, end]) = values[side].map(|_| parts[side]) else {
                return [String::new(), "NULL".into(), String::new()];
            };
            let form = self.forms.map_or(usual[side], |forms| *forms.both()[side]);
            let (open, close) = match form {
                Form::Text => ("'", "'"),
                Form::Binary => ("0x", ""),
                Form::Bare => ("", ""),
            };
            let escape = |text: &str, spells_out: bool| {
                escaped(text, |c| (c == '\'' && form == Form::Text) || (spells_out && !c.is_ascii() && c != '…'))
            };
            let remark =
                self.read_as.as_ref().map(|both| format!(" ({})", printable(&shortened(both.both()[side], 60))));
            [
                format!("{open}{}", escape(start, false)),
                escape(middle, spells_out),
                format!("{}{close}{}", escape(end, false), remark.unwrap_or_default()),
            ]
        })
    }
}

/// At most `most` characters of each text. Where the first difference would be lost, they start `lead` before it.
pub(super) fn excerpts(texts: [&str; 2], most: usize, lead: usize) -> [String; 2] {
    let alike = texts[0].chars().zip(texts[1].chars()).take_while(|(a, b)| a == b).count();
    let is_long = texts.iter().any(|text| text.chars().nth(most).is_some());
    let skipped = if is_long && alike > most / 2 && texts[0] != texts[1] { alike - lead } else { 0 };
    texts.map(|text| {
        let rest: String = text.chars().skip(skipped).take(most + 1).collect();
        format!("{}{}", if skipped > 0 { "…" } else { "" }, shortened(&rest, most))
    })
}

/// Splits both texts into what they start with, where they differ, and what they end with.
fn split_at_difference(texts: [&str; 2]) -> [[&str; 3]; 2] {
    let alike = |pairs: &mut dyn Iterator<Item = (char, char)>| {
        pairs.take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum::<usize>()
    };
    let start = alike(&mut texts[0].chars().zip(texts[1].chars()));
    let end = alike(&mut texts[0][start..].chars().rev().zip(texts[1][start..].chars().rev()));
    texts.map(|text| [&text[..start], &text[start..text.len() - end], &text[text.len() - end..]])
}

/// Whether the eye may miss that these texts start differently. It errs towards yes.
fn may_look_alike(texts: [String; 2]) -> bool {
    let firsts = texts.each_ref().map(|text| text.chars().next());
    if firsts.iter().flatten().any(|c| c.width() == Some(0)) {
        return true;
    }
    let [Some(a), Some(b)] = firsts else { return false };
    let is_one_script = a.is_alphanumeric() && b.is_alphanumeric() && script(a) == script(b);
    texts[0].nfkc().next() == texts[1].nfkc().next()
        || !((a.is_ascii() && b.is_ascii()) || is_one_script || a.width() != b.width())
}

/// A rough number for a letter's script. Two letters of one script are taken to look different.
fn script(c: char) -> u32 {
    let mut base = None;
    decompose_canonical(c, |part| base = base.or(Some(part)));
    match u32::from(base.unwrap_or(c)) {
        // Latin has letters that look alike, such as Eth and D with a stroke, so each rarer one counts as its own
        // script.
        latin @ 0x80..0x370 => latin << 16,
        0x4e00..0xa000 => 0x4e00 >> 7,
        other => other >> 7,
    }
}
