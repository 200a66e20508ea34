//! Bytes and UUIDs as text spells them.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

/// How text spells bytes: the option `binaryFormat`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BinaryFormat {
    /// Bare, or after `\x` or `0x`.
    Hex,
    Base64,
    /// The text's own bytes.
    Raw,
}

impl BinaryFormat {
    /// Guesses the format when no option gives it. Hex needs its prefix here, since bare digits may be a word or a
    /// number.
    pub(super) fn likeliest(text: &str) -> Self {
        if after_prefix(text).is_some_and(is_hex) { Self::Hex } else { Self::Raw }
    }

    pub fn decode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Raw => Some(text.into()),
            Self::Hex => {
                let digits = Some(after_prefix(text).unwrap_or(text)).filter(|digits| is_hex(digits))?;
                (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).ok()).collect()
            }
            // PostgreSQL, MySQL and Spark break the lines of long values.
            Self::Base64 => {
                let text = text.replace(['\r', '\n'], "");
                STANDARD.decode(&text).or_else(|_| STANDARD_NO_PAD.decode(&text)).ok()
            }
        }
    }
}

fn after_prefix(text: &str) -> Option<&str> {
    ["\\x", "\\X", "0x", "0X"].iter().find_map(|prefix| text.strip_prefix(prefix))
}

fn is_hex(digits: &str) -> bool {
    digits.len().is_multiple_of(2) && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Reads 32 hex digits: bare, dashed, in braces, or after the prefix of hex.
pub(super) fn parse_uuid(text: &str) -> Option<[u8; 16]> {
    let text = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).or(after_prefix(text)).unwrap_or(text);
    let is_dashed = text.len() == 36 && [8, 13, 18, 23].iter().all(|&index| text.as_bytes()[index] == b'-');
    let mut digits = text.chars().filter(|&c| !is_dashed || c != '-');
    let number = (0..32).try_fold(0u128, |number, _| Some(number << 4 | u128::from(digits.next()?.to_digit(16)?)))?;
    digits.next().is_none().then(|| number.to_be_bytes())
}
