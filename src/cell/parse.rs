//! Whole columns of plainly spelled text, read as integers, decimals or dates without leaving 64 bits.

use super::{Layout, Vector};
use crate::value::{Conventions, Type, iso_date};

const POWERS_OF_TEN: [i64; 19] = {
    let mut powers = [1; 19];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

impl Vector {
    /// Parses this column of text as `kind`, without checking that type's range. Returns `None` if any cell is not
    /// plainly spelled, which leaves the column to the general interpreter.
    pub fn parse_plain(&self, kind: &Type, conventions: &Conventions) -> Option<Self> {
        let values = match (kind, kind.places()) {
            (Type::Date, _) if !conventions.has_patterns() => {
                self.parse_each(|_| None, |text| iso_date(text).map(i64::from))?
            }
            (_, Some((_, scale @ 0..=18))) if conventions.has_plain_numbers() => {
                self.parse_each(|view| scaled_view(view, scale as u32), |text| scaled(text, scale as usize))?
            }
            _ => return None,
        };
        Some(Self { layout: Layout::Wide(values.into()), nulls: self.nulls.clone() })
    }

    /// `parse` takes the cells that `parse_view` leaves.
    #[inline]
    fn parse_each(
        &self,
        parse_view: impl Fn(u128) -> Option<i64>,
        parse: impl Fn(&[u8]) -> Option<i64>,
    ) -> Option<Vec<i64>> {
        let mut values = vec![0; self.len()];
        for (row, value) in values.iter_mut().enumerate() {
            let parsed = match &self.layout {
                Layout::Views(texts) => parse_view(texts.views()[row]).or_else(|| parse(texts.value(row))),
                Layout::Offsets(texts) => parse(texts.value(row)),
                _ => return None,
            };
            *value = parsed.or_else(|| self.is_null(row).then_some(0))?;
        }
        Some(values)
    }
}

/// Like `scaled`, for a view of up to eight bytes with no sign and exactly `scale` places.
/// It takes all the digits at once, since a loop would mispredict their number.
#[inline(always)]
fn scaled_view(view: u128, scale: u32) -> Option<i64> {
    const ONES: u64 = u64::MAX / 255;
    let (length, text, shortest) = (view as u32, (view >> 32) as u64, if scale == 0 { 1 } else { scale + 2 });
    if !(shortest..=8).contains(&length) || (text as u8 == b'0') & (length > shortest) {
        return None;
    }
    // A digit to a byte, with the last in the highest.
    let mut digits = (text ^ (ONES * u64::from(b'0'))) << (64 - 8 * length);
    if scale > 0 {
        let point = 56 - 8 * scale;
        if (digits >> point) as u8 != b'.' ^ b'0' {
            return None;
        }
        digits = digits & u64::MAX << (point + 8) | (digits & ((1 << point) - 1)) << 8;
    }
    if (digits.wrapping_add(ONES * (0x80 - 10)) | digits) & (ONES * 0x80) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some(i64::from(fours as u32) * 10_000 + (fours >> 32) as i64)
}

/// `-12.5` as a count of 10^-`scale`.
#[inline]
fn scaled(text: &[u8], scale: usize) -> Option<i64> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if unsigned.len() > 18 || !matches!(unsigned, [b'1'..=b'9', ..] | [b'0'] | [b'0', b'.', ..]) {
        return None;
    }
    let (mut digits, mut places) = (0, None);
    for (index, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if places.is_none() => places = Some(unsigned.len() - index - 1),
            _ => return None,
        }
    }
    let units = match scale.checked_sub(places.unwrap_or(0)) {
        Some(missing) => digits.checked_mul(POWERS_OF_TEN[missing])?,
        None => {
            let surplus = POWERS_OF_TEN[places? - scale];
            (digits % surplus == 0).then(|| digits / surplus)?
        }
    };
    Some(if unsigned.len() < text.len() { -units } else { units })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_reading_agrees_with_the_general_one() {
        let mut random = fastrand::Rng::with_seed(6);
        let mut read = 0;
        for _ in 0..100_000 {
            let text: String =
                (0..random.usize(..21)).map(|_| char::from(*random.choice(b"0000012345678999.-").unwrap())).collect();
            let scale = random.usize(..5);
            if let Some(units) = scaled(text.as_bytes(), scale) {
                let number = Conventions::default().number(&text, false).unwrap();
                assert_eq!(number.spelled().unwrap().in_units(-(scale as i32)), Some(units.into()), "{text}");
                read += 1;
            }
        }
        assert!(read > 10_000);
    }

    #[test]
    fn a_view_is_read_as_its_text_is() {
        let (mut random, mut read) = (fastrand::Rng::with_seed(7), [0; 8]);
        for _ in 0..200_000 {
            let mut text: Vec<u8> =
                (0..random.usize(..11)).map(|_| *random.choice(b"0001234567899").unwrap()).collect();
            for byte in [b'.', random.u8(..)] {
                let place = random.usize(..14);
                text.get_mut(place).into_iter().for_each(|own| *own = byte);
            }
            for (scale, read) in read.iter_mut().enumerate() {
                if let Some(units) = scaled_view(arrow::array::builder::make_view(&text, 0, 0), scale as u32) {
                    assert_eq!(scaled(&text, scale), Some(units), "{text:?}");
                    *read += 1;
                }
            }
        }
        assert!(read[..7].iter().all(|&count| count > 100));
    }
}
