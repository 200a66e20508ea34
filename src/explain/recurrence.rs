//! Decides which of a column's patterns are too frequent for chance, and words them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::edit::{Edit, Edits};
use super::findings::{CauseKind, Sides};
use super::mapped::Mapping;
use super::signature::{Clues, Factor, Pattern, Shift, Signature, nearest_hour};
use super::spelling::{LOCALES, Spelling};
use crate::plan::{SIDE_NAMES, SIDES};
use crate::wording::{counted, grouped};

/// The signatures of one column's differing cells, and the patterns that recur among them.
pub(super) struct Recurring {
    pub signatures: Vec<(Signature, u64)>,
    pub total: u64,
    /// The time shifts that recur, in minutes.
    pub offsets: BTreeSet<i16>,
    /// By side: the decimal places that it is rounded to.
    places: [Option<u8>; 2],
    lengths: BTreeSet<(u8, u32)>,
    /// The edits that recur, by name, each with the cells that it has claimed.
    pub edits: BTreeMap<Vec<u8>, u64>,
    /// The same cells, by signature.
    claimed: BTreeMap<Signature, u64>,
    pub mapping: Mapping,
}

impl Recurring {
    pub fn new(signatures: Vec<(Signature, u64)>) -> Self {
        let total = signatures.iter().map(|(_, count)| count).sum();
        let (offsets, lengths, edits, claimed, mapping) = Default::default();
        let mut this = Self { signatures, total, offsets, places: [None; 2], lengths, edits, claimed, mapping };
        this.offsets = this.recurring_offsets();
        this.places = [0, 1].map(|side| this.recurring_places(side));
        this.settle_lengths();
        this
    }

    /// Finds the lengths at which cells are truncated, among those that no edit explains.
    pub fn settle_lengths(&mut self) {
        self.lengths.clear();
        self.lengths = self.recurring_lengths();
    }

    pub fn is_open_to_edits(&self, signature: &Signature) -> bool {
        signature.pattern.kind().is_err_and(|clues| clues.has_edits)
            && matches!(self.kind(signature), CauseKind::Truncated | CauseKind::Other)
    }

    /// Gives these cells to the first of their edits that recurs.
    pub fn claim(&mut self, signature: Signature, edits: Edits, cells: u64) {
        if let Some(count) =
            edits.names().find(|name| self.edits.contains_key(*name)).and_then(|name| self.edits.get_mut(name))
        {
            *count += cells;
            *self.claimed.entry(signature).or_default() += cells;
        }
    }

    fn unclaimed(&self) -> impl Iterator<Item = (&Signature, u64)> {
        let all = self.signatures.iter();
        all.map(|(own, count)| (own, count - self.claimed.get(own).unwrap_or(&0))).filter(|&(_, count)| count > 0)
    }

    /// Whether `count` cells are most of the column's differences. In a handful of cells, that is evidence enough.
    pub fn dominates(&self, count: u64) -> bool {
        count >= 2 && count * 2 > self.total
    }

    /// Counts the cells whose kind is still open, grouped by what `of` returns for their clues.
    fn tally<T: Ord>(&self, of: impl Fn(&Clues) -> Option<T>) -> BTreeMap<T, u64> {
        let mut counts = BTreeMap::new();
        for (signature, count) in self.unclaimed() {
            if let Some(key) = signature.pattern.kind().err().and_then(&of) {
                *counts.entry(key).or_default() += count;
            }
        }
        counts
    }

    fn recurring_offsets(&self) -> BTreeSet<i16> {
        let hits =
            self.tally(|clues| if let Shift::Offset { minutes, .. } = clues.shift? { Some(minutes) } else { None });
        let misses = self.tally(|clues| clues.shift.filter(|shift| matches!(shift, Shift::Near { .. })));
        // Random whole hours hit many offsets about equally; a zone or two make at most four stand out.
        let mut counts: Vec<u64> = hits.values().copied().collect();
        counts.sort_by_key(|&count| Reverse(count));
        let typical = counts.get(4).copied().unwrap_or(0) as f64;
        let chance = |minutes: i16| {
            let near = |whole_minutes| {
                *misses.get(&Shift::Near { hours: nearest_hour(minutes), whole_minutes }).unwrap_or(&0) as f64
            };
            typical + near(true) / 30.0 + near(false) / 1800.0
        };
        let stands_out = |minutes: i16, margin: f64| {
            hits.get(&minutes).is_some_and(|&count| count as f64 >= 5.0 * chance(minutes) + margin)
        };
        let both_seasons = |minutes: i16| {
            hits[&minutes] + [60, -60].iter().filter_map(|step| hits.get(&(minutes + step))).max().unwrap_or(&0)
        };
        let recurs = |&minutes: &i16| {
            stands_out(minutes, 4.0)
                || (hits[&minutes] >= 2 && self.dominates(both_seasons(minutes)) && stands_out(minutes, 1.0))
        };
        let main: BTreeSet<i16> = hits.keys().copied().filter(recurs).collect();
        let seasons =
            main.iter().flat_map(|minutes| [minutes - 60, minutes + 60]).filter(|&minutes| stands_out(minutes, 0.5));
        seasons.chain(main.iter().copied()).collect()
    }

    /// The decimal places that a side is rounded to. Most close pairs must fit, since about one random small change in
    /// five lands on a round number.
    fn recurring_places(&self, side: u8) -> Option<u8> {
        let ranges = self.tally(|clues| clues.rounding.filter(|rounding| rounding.side == side));
        let gaps = self.tally(|clues| clues.closeness);
        let candidates: BTreeSet<u8> = ranges.keys().map(|rounding| rounding.least).collect();
        let fitting = candidates.into_iter().filter_map(|places| {
            let fits: u64 = ranges
                .iter()
                .filter(|(range, _)| (range.least..=range.most).contains(&places))
                .map(|(_, count)| count)
                .sum();
            let as_close: u64 = gaps.range(places..).map(|(_, count)| count).sum();
            let is_frequent = fits >= 5 || (fits >= 3 && fits * 10 >= self.total) || self.dominates(fits);
            (is_frequent && fits * 10 >= as_close * 6).then_some((fits, Reverse(places)))
        });
        fitting.max().map(|(_, Reverse(places))| places)
    }

    fn recurring_lengths(&self) -> BTreeSet<(u8, u32)> {
        let lengths = self.tally(|clues| clues.prefix.filter(|_| self.open_kind(clues) == CauseKind::Other));
        let all: u64 = lengths.values().sum();
        let count_of = |side: u8, length: u32| lengths.get(&(side, length)).copied().unwrap_or(0);
        // Truncation leaves no cell just above its length, whereas lengths that come about by chance have neighbours.
        let recurs = |&(&(side, length), &count): &(&(u8, u32), &u64)| {
            let neighbours = count_of(side, length + 1) * 4 + count_of(side, length - 1) * 2;
            count > neighbours && ((count >= 3 && count * 10 >= all * 3) || self.dominates(count))
        };
        lengths.iter().filter(recurs).map(|(&cut, _)| cut).collect()
    }

    /// The kind of a cell with this signature and these edits. `Other` includes the cells that turn out to be a value
    /// mapping.
    pub fn kind_with(&self, signature: &Signature, edits: Edits) -> CauseKind {
        match edits.names().find(|name| self.edits.contains_key(*name)) {
            Some(name) if self.is_open_to_edits(signature) => kind_of_edit(name),
            _ => self.kind(signature),
        }
    }

    /// The kind of the cells that no edit claims.
    pub fn kind(&self, signature: &Signature) -> CauseKind {
        signature.pattern.kind().unwrap_or_else(|clues| self.open_kind(clues))
    }

    fn open_kind(&self, clues: &Clues) -> CauseKind {
        let is_rounded = clues.rounding.is_some_and(|rounding| {
            self.places[usize::from(rounding.side)]
                .is_some_and(|places| (rounding.least..=rounding.most).contains(&places))
        });
        match clues.shift {
            Some(Shift::Offset { minutes, .. }) if self.offsets.contains(&minutes) => CauseKind::TimeShift,
            _ if is_rounded => CauseKind::Rounded,
            _ if clues.factor.is_some() => CauseKind::Scaled,
            _ if clues.prefix.is_some_and(|cut| self.lengths.contains(&cut)) => CauseKind::Truncated,
            _ => CauseKind::Other,
        }
    }

    /// The patterns of one kind, with their counts.
    pub fn patterns(&self, kind: CauseKind) -> impl Iterator<Item = (Pattern, u64)> {
        let own = self.unclaimed().filter(move |(signature, _)| self.kind(signature) == kind);
        own.map(|(signature, count)| (signature.pattern, count))
    }

    /// The number of cells of each kind, largest first.
    pub fn counts(&self) -> Vec<(CauseKind, u64)> {
        let mut counts = BTreeMap::from([(CauseKind::ValueMapping, self.mapping.cells)]);
        self.unclaimed().for_each(|(signature, count)| *counts.entry(self.kind(signature)).or_default() += count);
        self.edits.iter().for_each(|(name, count)| *counts.entry(kind_of_edit(name)).or_default() += count);
        counts.entry(CauseKind::Other).and_modify(|count| *count -= self.mapping.cells);
        let mut counts: Vec<_> = counts.into_iter().filter(|&(_, count)| count > 0).collect();
        counts.sort_by_key(|&(_, count)| Reverse(count));
        counts
    }

    /// The signatures that the cells of a kind have, with the counts of all their cells.
    pub fn sources(&self, kind: CauseKind) -> impl Iterator<Item = &(Signature, u64)> {
        self.signatures.iter().filter(move |(signature, count)| {
            let claimed = self.claimed.get(signature).copied().unwrap_or(0);
            match kind {
                CauseKind::DateShift | CauseKind::Affix => claimed > 0,
                CauseKind::ValueMapping => claimed < *count && self.kind(signature) == CauseKind::Other,
                _ => claimed < *count && self.kind(signature) == kind,
            }
        })
    }

    /// The cells among which those of a kind were sampled.
    pub fn population(&self, kind: CauseKind) -> u64 {
        self.sources(kind).map(|(_, count)| count).sum()
    }

    /// By side: the cells that are NULL there and empty on the other.
    pub fn nulls_against_empty(&self) -> Sides<u64> {
        Sides::of(SIDES.map(|side| {
            let own = Pattern::NullVsEmpty { null_side: side as u8 };
            self.patterns(CauseKind::NullVsEmpty).filter(|(pattern, _)| *pattern == own).map(|(_, count)| count).sum()
        }))
    }

    pub fn unparsed(&self, side: usize) -> u64 {
        self.signatures
            .iter()
            .filter(|(signature, _)| signature.unparsed == Some(side as u8))
            .map(|(_, count)| count)
            .sum()
    }

    /// The coarsest unit that times were cut to, as a power of ten of nanoseconds.
    pub fn coarsest_cut(&self, kind: CauseKind) -> Option<u8> {
        let cut = |(pattern, _)| match pattern {
            Pattern::TimePrecision { digits } => Some(digits),
            Pattern::Open(Clues { shift: Some(Shift::Offset { cut, .. }), .. }) => cut,
            _ => None,
        };
        self.patterns(kind).filter_map(cut).max()
    }

    pub fn detail(&self, kind: CauseKind, zone: Option<&str>) -> Option<String> {
        let cut = self.coarsest_cut(kind).map(|digits| format!("cut to {}", time_unit(digits)));
        match kind {
            CauseKind::ValueMapping => Some(self.mapping.phrase()),
            CauseKind::TimePrecision => cut,
            CauseKind::TimeShift => {
                let offsets =
                    self.offsets.iter().map(|&minutes| offset_phrase(minutes)).collect::<Vec<_>>().join(" and ");
                Some(
                    [Some(offsets), zone.map(|zone| format!("as in {zone}")), cut]
                        .into_iter()
                        .flatten()
                        .collect::<Vec<_>>()
                        .join(", "),
                )
            }
            _ => {
                let mut phrases = BTreeMap::<String, u64>::new();
                for (pattern, count) in self.patterns(kind) {
                    *phrases.entry(self.phrase(kind, pattern)?).or_default() += count;
                }
                let edits = self.edits.iter().filter(|&(name, &count)| count > 0 && kind_of_edit(name) == kind);
                phrases.extend(edits.map(|(name, &count)| (Edit::named(name).phrase(), count)));
                let mut phrases: Vec<_> = phrases.into_iter().collect();
                phrases.sort_by_key(|&(_, count)| Reverse(count));
                let has_counts = kind == CauseKind::NullVsValue && phrases.len() > 1;
                let shown = |(phrase, count): &(String, u64)| {
                    if has_counts { format!("{} {phrase}", grouped(*count)) } else { phrase.clone() }
                };
                let shown: Vec<_> = phrases.iter().take(3).map(shown).collect();
                Some(shown.join(", ") + if phrases.len() > shown.len() { " and more" } else { "" })
            }
        }
    }

    fn phrase(&self, kind: CauseKind, pattern: Pattern) -> Option<String> {
        let name = |side: u8| SIDE_NAMES[usize::from(side)];
        Some(match (pattern, kind) {
            (Pattern::NullVsEmpty { null_side: side } | Pattern::NullVsValue { null_side: side }, _) => {
                format!("NULL in the {}", name(side))
            }
            (Pattern::Whitespace, _) => "equal once trimmed".into(),
            (Pattern::LetterCase, _) => "equal but for case".into(),
            (Pattern::LeadingZeros { padded_side }, _) => format!("padded in the {} only", name(padded_side)),
            (Pattern::Spelling(Spelling::Number), _) => "the same number".into(),
            (Pattern::Spelling(Spelling::Time), _) => "the same time".into(),
            (Pattern::Spelling(Spelling::Boolean), _) => "the same boolean".into(),
            (Pattern::Spelling(Spelling::Interval), _) => "the same interval".into(),
            (Pattern::Spelling(Spelling::Json), _) => "the same JSON".into(),
            (Pattern::Spelling(Spelling::Uuid), _) => "the same UUID".into(),
            (Pattern::Spelling(Spelling::Hex), _) => "the same bytes".into(),
            (Pattern::Spelling(Spelling::Base64 { side }), _) => format!("base64 in the {}", name(side)),
            (Pattern::Spelling(Spelling::Array), _) => "the same list".into(),
            (Pattern::Spelling(Spelling::Order), _) => "the same items in another order".into(),
            (Pattern::Spelling(Spelling::Local { side, locale }), _) => {
                let options = LOCALES[usize::from(locale)].iter().map(|(option, value)| format!("{option} '{value}'"));
                format!("the {} has {}", name(side), options.collect::<Vec<_>>().join(" and "))
            }
            (Pattern::Encoding(garbling), _) => garbling.to_string(),
            (Pattern::FloatNoise { .. }, _) => "in the last digits only".into(),
            (Pattern::Open(clues), CauseKind::Rounded) => {
                let side = clues.rounding?.side;
                format!("to {} in the {}", counted(self.places[usize::from(side)]?.into(), "decimal"), name(side))
            }
            (Pattern::Open(clues), CauseKind::Scaled) => factor_phrase(clues.factor?),
            (Pattern::Open(clues), CauseKind::Truncated) => {
                let (side, length) = clues.prefix?;
                format!("at {} in the {}", counted(length.into(), "character"), name(side))
            }
            _ => return None,
        })
    }
}

fn kind_of_edit(name: &[u8]) -> CauseKind {
    match Edit::named(name) {
        Edit::Days(_) => CauseKind::DateShift,
        Edit::Affix { .. } => CauseKind::Affix,
    }
}

/// 10^`digits` nanoseconds, as `--time-tolerance` takes it.
pub(super) fn time_unit(digits: u8) -> String {
    format!("{}{}", 10u32.pow(u32::from(digits % 3)), ["ns", "us", "ms", "s"][usize::from(digits / 3)])
}

fn offset_phrase(minutes: i16) -> String {
    let (sign, hours, rest) = (if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60);
    if rest == 0 { format!("{sign}{hours}h") } else { format!("{sign}{hours}h{rest}") }
}

fn factor_phrase(Factor { negative, power }: Factor) -> String {
    format!("x{}", crate::value::Decimal::new(if negative { -1 } else { 1 }, power.into()))
}
