//! What can be told from two differing cells alone.

use super::edit::push_edits;
use super::findings::CauseKind;
use super::spelling::{Garbling, Spelling, exported_side, garbling, reencoding, respelling, without_leading_zeros};
use crate::cell::Cell;
use crate::plan::{Pair, SIDES};
use crate::value::{Decimal, Domain, FloatWidth, NANOS_PER_SECOND, Number, Value, fold_case};

const MINUTE: i128 = 60 * NANOS_PER_SECOND;
const HOUR: i128 = 60 * MINUTE;
/// The offsets, in minutes, that zones have beside whole hours.
const ODD_OFFSETS: [i128; 11] = [150, 210, 270, 330, 345, 390, 525, 570, 630, 765, 825];

/// The class of a difference. Cells are counted by it, so it must hold nothing that varies from cell to cell without
/// bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Signature {
    pub pattern: Pattern,
    /// The side whose text does not parse as the column's type.
    pub unparsed: Option<u8>,
    /// The side that looks like a database's export, read without its dialect.
    pub exported: Option<u8>,
}

/// A signature's count in one column.
#[derive(Clone, Copy)]
pub(super) struct Seen {
    pub column: usize,
    pub signature: Signature,
    pub index: u32,
    pub count: u64,
}

/// How two cells differ. Most patterns name their cause outright.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Pattern {
    NullVsEmpty {
        null_side: u8,
    },
    NullVsValue {
        null_side: u8,
    },
    Whitespace,
    LetterCase,
    LeadingZeros {
        padded_side: u8,
    },
    Spelling(Spelling),
    Encoding(Garbling),
    /// Apart by at most 10^`exponent` of their size.
    FloatNoise {
        exponent: i8,
    },
    /// Cut to 10^`digits` nanoseconds.
    TimePrecision {
        digits: u8,
    },
    /// The kind depends on what else the column holds.
    Open(Clues),
}

/// Signs of the causes that count only if they recur in the column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Clues {
    pub shift: Option<Shift>,
    /// For numbers less than 1 apart: the most decimal places at which the gap is under one unit.
    pub closeness: Option<u8>,
    pub rounding: Option<Rounding>,
    pub factor: Option<Factor>,
    /// One side is the start of the other: which, and its length in characters.
    pub prefix: Option<(u8, u32)>,
    /// Adding days, a prefix or a suffix turns one value into the other.
    pub has_edits: bool,
}

/// Signatures that are likely to end up as one cause. There are few enough for each to have a minimum and a maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Family(CauseKind);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Shift {
    /// The target is ahead by a zone's offset, and perhaps one side is cut to 10^`cut` nanoseconds.
    Offset { minutes: i16, cut: Option<u8> },
    /// Near such an offset, which shows how often chance would hit it.
    Near { hours: i8, whole_minutes: bool },
}

/// One side is the other rounded or cut to any number of places from `least` to `most`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Rounding {
    pub side: u8,
    pub least: u8,
    pub most: u8,
}

/// The target divided by the source, as a sign and a power of ten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Factor {
    pub negative: bool,
    pub power: i8,
}

impl Pattern {
    pub fn family(&self) -> Family {
        Family(self.kind().unwrap_or_else(|clues| match clues {
            Clues { shift: Some(Shift::Offset { .. }), .. } => CauseKind::TimeShift,
            Clues { factor: Some(_), .. } => CauseKind::Scaled,
            Clues { rounding: Some(_), .. } => CauseKind::Rounded,
            Clues { has_edits: true, .. } => CauseKind::Affix,
            _ => CauseKind::Other,
        }))
    }

    /// The kind, unless that depends on what recurs.
    pub fn kind(&self) -> Result<CauseKind, &Clues> {
        Ok(match self {
            Self::NullVsEmpty { .. } => CauseKind::NullVsEmpty,
            Self::NullVsValue { .. } => CauseKind::NullVsValue,
            Self::Whitespace => CauseKind::Whitespace,
            Self::LetterCase => CauseKind::LetterCase,
            Self::LeadingZeros { .. } => CauseKind::LeadingZeros,
            Self::Spelling(_) => CauseKind::Spelling,
            Self::Encoding(_) => CauseKind::Encoding,
            Self::FloatNoise { .. } => CauseKind::FloatNoise,
            Self::TimePrecision { .. } => CauseKind::TimePrecision,
            Self::Open(clues) => return Err(clues),
        })
    }
}

/// The cells as the rules in force read them.
pub(super) fn interpreted<'a>(pair: &'a Pair, cells: [Cell<'a>; 2]) -> [Value<'a>; 2] {
    SIDES.map(|side| pair.equality.chosen(&pair.equality.interpreters[side], cells[side].value(&pair.kinds[side])))
}

pub(super) fn is_unparsed(pair: &Pair, value: &Value) -> bool {
    !matches!(pair.equality.domain, Domain::Text | Domain::Any) && value.as_text().is_some()
}

/// Finds the signature of two differing cells, and writes their [`Edits`](super::edit::Edits) to `edits`.
pub(super) fn classify(pair: &Pair, cells: [Cell; 2], edits: &mut Vec<u8>) -> Signature {
    edits.clear();
    let values = interpreted(pair, cells);
    let unparsed = values.iter().position(|value| is_unparsed(pair, value)).map(|side| side as u8);
    Signature { pattern: pattern(pair, cells, &values, edits), unparsed, exported: exported_side(pair, cells) }
}

fn pattern(pair: &Pair, cells: [Cell; 2], values: &[Value; 2], edits: &mut Vec<u8>) -> Pattern {
    if let Some(side) = values.iter().position(Value::is_null) {
        let null_side = side as u8;
        return match values[1 - side].as_text() {
            Some("") => Pattern::NullVsEmpty { null_side },
            _ => Pattern::NullVsValue { null_side },
        };
    }
    let mut clues = Clues::default();
    if let [Value::Text(a), Value::Text(b)] = values {
        if a.trim() == b.trim() {
            return Pattern::Whitespace;
        }
        let may_fold_alike = if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { true };
        if may_fold_alike && fold_case(a.as_ref().into()) == fold_case(b.as_ref().into()) {
            return Pattern::LetterCase;
        }
        let (side, short, long) = if a.len() < b.len() { (0, a, b) } else { (1, b, a) };
        clues.prefix = (!short.is_empty() && long.starts_with(&**short)).then(|| (side, short.chars().count() as u32));
    }
    if let Some(padded_side) = SIDES.into_iter().find(|&side| is_padded(&values[side], &values[1 - side])) {
        return Pattern::LeadingZeros { padded_side: padded_side as u8 };
    }
    let spelled = SIDES.map(|side| as_spelled(pair, side, &values[side]));
    let spelled = SIDES.map(|side| spelled[side].as_ref().unwrap_or(&values[side]));
    if let Some(spelling) = respelling(pair, values, spelled).or_else(|| reencoding(pair, cells, values)) {
        return Pattern::Spelling(spelling);
    }
    if let [Value::Text(a), Value::Text(b)] = values
        && let Some(garbling) = garbling(a, b)
    {
        return Pattern::Encoding(garbling);
    }
    push_edits(values, spelled, edits);
    clues.has_edits = !edits.is_empty();
    match spelled {
        [Value::Number(a), Value::Number(b)] => between_numbers([a, b], clues),
        [Value::Moment(a), Value::Moment(b)] => between_times([a.nanos(), b.nanos()], true, clues),
        [&Value::Time(a), &Value::Time(b)] | [&Value::Duration(a), &Value::Duration(b)] => {
            between_times([a, b], false, clues)
        }
        _ => Pattern::Open(clues),
    }
}

fn is_padded(padded: &Value, plain: &Value) -> bool {
    match (padded.as_text().and_then(without_leading_zeros), plain) {
        (Some(bare), Value::Text(text)) => {
            padded.as_text().is_some_and(|padded| padded.len() > text.len())
                && bare == without_leading_zeros(text).unwrap_or_else(|| text.to_string())
        }
        (Some(bare), Value::Number(number)) => Number::parse(&bare).is_some_and(|bare| bare.equals(number)),
        _ => false,
    }
}

/// The number or the time that a text spells.
pub(super) fn as_spelled(pair: &Pair, side: usize, value: &Value) -> Option<Value<'static>> {
    let text = value.as_text().filter(|text| text.len() <= 1000 && text.bytes().any(|byte| byte.is_ascii_digit()))?;
    let parse = |domain: Domain| pair.equality.interpreters[side].parse_freely(text, &domain);
    let may_be_a_time = || text.len() < 64 && text.contains(['-', '/', ':', '.', ' ']);
    parse(Domain::Number)
        .or_else(|| may_be_a_time().then(|| parse(Domain::Timestamp).or_else(|| parse(Domain::Time)))?)
}

fn between_numbers(numbers: [&Number; 2], mut clues: Clues) -> Pattern {
    let [Some(a), Some(b)] = numbers.map(Number::spelled) else { return Pattern::Open(clues) };
    let (gap, size) = (a.minus(&b).abs(), a.abs().max(b.abs()));
    let places = [a.places(), b.places()];
    let within = |exponent: i8| gap <= size.times(&Decimal::new(1, exponent.into()));
    if places != [0, 0] && within(-12) {
        return Pattern::FloatNoise { exponent: (-17..-12).find(|&exponent| within(exponent)).unwrap_or(-12) };
    }
    clues.closeness = u8::try_from(-gap.magnitude().max(-40)).ok();
    let side = usize::from(places[1] < places[0]);
    if let Some(closeness) =
        clues.closeness.filter(|&closeness| places[0] != places[1] && places[side] <= closeness.into())
    {
        let is_cut = [&a, &b][side].abs() < size;
        let is_nearest = |places: u8| gap <= Decimal::new(5, -i32::from(places) - 1);
        let most = closeness.min((places[1 - side] - 1).min(40) as u8);
        let most = (places[side] as u8..=most).rev().find(|&places| is_cut || is_nearest(places));
        clues.rounding = most.map(|most| Rounding { side: side as u8, least: places[side] as u8, most });
    }
    let narrow = numbers.iter().any(|number| matches!(number, Number::Float(_, FloatWidth::Single)));
    clues.factor = factor(
        &a,
        &b,
        if narrow {
            2e-7
        } else if places == [0, 0] {
            0.0
        } else {
            1e-15
        },
    );
    Pattern::Open(clues)
}

/// The factor that turns `a` into `b`, if it is -1 or a power of ten. A product of floats may be off by `noise` of its
/// size.
fn factor(a: &Decimal, b: &Decimal, noise: f64) -> Option<Factor> {
    let ratio = (b.to_f64() / a.to_f64()).abs();
    let power = Some(ratio.log10().round()).filter(|power| power.abs() <= 30.0)? as i8;
    let (error, negative) = ((ratio / 10f64.powi(power.into()) - 1.0).abs(), a.is_negative() != b.is_negative());
    let fits = error < noise || (error < 1e-14 && a.abs().times(&Decimal::new(1, power.into())) == b.abs());
    (fits && (negative || power != 0)).then_some(Factor { negative, power })
}

fn between_times([a, b]: [i128; 2], has_zones: bool, mut clues: Clues) -> Pattern {
    if let Some(digits) = cut_to(a, b) {
        return Pattern::TimePrecision { digits };
    }
    let gap = b - a;
    if has_zones && gap.abs() < 14 * HOUR + 30 * MINUTE {
        let minutes = (gap + MINUTE / 2).div_euclid(MINUTE);
        let is_offset = minutes != 0 && (minutes % 60 == 0 || ODD_OFFSETS.contains(&minutes.abs()));
        let cut = cut_to(a + minutes * MINUTE, b);
        clues.shift = Some(match is_offset && (gap == minutes * MINUTE || cut.is_some()) {
            true => Shift::Offset { minutes: minutes as i16, cut },
            false => Shift::Near { hours: nearest_hour(minutes as i16), whole_minutes: gap % MINUTE == 0 },
        });
    }
    Pattern::Open(clues)
}

pub(super) fn nearest_hour(minutes: i16) -> i8 {
    (minutes + 30).div_euclid(60) as i8
}

/// The finest unit, as a power of ten of nanoseconds, to which one time is the other cut or rounded.
fn cut_to(a: i128, b: i128) -> Option<u8> {
    if a == b || a.abs_diff(b) >= NANOS_PER_SECOND as u128 {
        return None;
    }
    (1..=9).find(|&digits| {
        let unit = 10i128.pow(digits.into());
        let is_cut = |coarse: i128, fine: i128| coarse % unit == 0 && (-unit / 2..unit).contains(&(fine - coarse));
        is_cut(a, b) || is_cut(b, a)
    })
}
