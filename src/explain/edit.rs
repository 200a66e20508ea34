//! What was added to one value to make the other: days, a prefix or a suffix.
//!
//! There can be as many edits as cells, so they are no part of a signature. They travel with the spilled pairs.

use crate::cell::{Cells, push_bytes, push_int, push_with};
use crate::plan::SIDE_NAMES;
use crate::value::{NANOS_PER_DAY, Value};
use crate::wording::{counted, literal, shortened};

pub(super) const LONGEST_AFFIX: usize = 120;
const DAYS: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Edit<'a> {
    /// The target is this many days later than the source.
    Days(i32),
    /// `side` has this text, and the other side lacks it.
    Affix { side: usize, is_prefix: bool, text: &'a str },
}

impl<'a> Edit<'a> {
    fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Days(days) => out.extend([DAYS].into_iter().chain(days.to_le_bytes())),
            Self::Affix { side, is_prefix, text } => {
                out.push(side as u8 * 2 + u8::from(is_prefix));
                out.extend_from_slice(text.as_bytes());
            }
        }
    }

    /// The edit's encoding, which is its key in maps of counts.
    pub fn name(self) -> Vec<u8> {
        let mut name = Vec::new();
        self.write(&mut name);
        name
    }

    pub fn named(name: &'a [u8]) -> Self {
        match (name[0], &name[1..]) {
            (DAYS, days) => Self::Days(i32::from_le_bytes(days.as_chunks().0[0])),
            (tag, text) => Self::Affix {
                side: usize::from(tag / 2),
                is_prefix: tag % 2 == 1,
                text: str::from_utf8(text).unwrap_or_default(),
            },
        }
    }

    pub fn phrase(self) -> String {
        match self {
            Self::Days(days) => {
                format!("{}{}", if days < 0 { '-' } else { '+' }, counted(days.unsigned_abs().into(), "day"))
            }
            Self::Affix { side, is_prefix, text } => {
                let what = if is_prefix { "prefix" } else { "suffix" };
                format!("{what} {} in the {} only", literal(&shortened(text, 40)), SIDE_NAMES[side])
            }
        }
    }
}

/// The edits that fit one pair of cells. There may be two: `11` becomes `111` at either end.
#[derive(Clone, Copy)]
pub(super) struct Edits<'a>(pub &'a [u8]);

impl<'a> Edits<'a> {
    /// The value that the edit applies to: the source's day, or the number of characters that both texts have.
    pub fn stem(self) -> i64 {
        Cells(self.0).cell().int()
    }

    pub fn names(self) -> impl Iterator<Item = &'a [u8]> {
        Cells(self.0).skip(1).map(|cell| cell.bytes())
    }
}

/// Writes the [`Edits`] of two values, or nothing. In `spelled`, text has become what it spells.
pub(super) fn push_edits(values: &[Value; 2], spelled: [&Value; 2], out: &mut Vec<u8>) {
    if let [Value::Moment(a), Value::Moment(b)] = spelled
        && let Some(gap) = b.nanos().checked_sub(a.nanos()).filter(|gap| *gap != 0 && gap % NANOS_PER_DAY == 0)
        && let Ok(days) = i32::try_from(gap / NANOS_PER_DAY)
    {
        push_int(a.nanos().div_euclid(NANOS_PER_DAY) as i64, out);
        return push_bytes(&Edit::Days(days).name(), out);
    }
    match values {
        [Value::Text(a), Value::Text(b)] => push_affixes([a, b], out),
        [Value::Text(text), Value::Number(number)] => push_affixes([text, &number.to_string()], out),
        [Value::Number(number), Value::Text(text)] => push_affixes([&number.to_string(), text], out),
        _ => {}
    }
}

fn push_affixes(texts: [&str; 2], out: &mut Vec<u8>) {
    let side = usize::from(texts[1].len() > texts[0].len());
    let (long, stem) = (texts[side], texts[1 - side]);
    for (is_prefix, text) in [(true, long.strip_suffix(stem)), (false, long.strip_prefix(stem))] {
        if let Some(text) = text.filter(|text| (1..=LONGEST_AFFIX).contains(&text.len())) {
            if out.is_empty() {
                push_int(stem.chars().count() as i64, out);
            }
            push_with(out, |out| Edit::Affix { side, is_prefix, text }.write(out));
        }
    }
}
