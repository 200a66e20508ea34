//! Chooses the narrowest rules that forgive the forgivable causes, and tries them before suggesting them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::baseline::Baseline;
use super::context::Context;
use super::findings::CauseKind;
use super::pairs::for_each_pair;
use super::recurrence::{Recurring, time_unit};
use super::remedy::{Remedy, Rule};
use super::samples::{Evidence, Subject};
use super::signature::{Pattern, Seen};
use super::zones;
use crate::cell::Cell;
use crate::error::Result;
use crate::plan::{Pair, SOURCE, TARGET};
use crate::rules::ColumnType;
use crate::spill::Partition;
use crate::value::{CellMatch, Domain, Equality};
use crate::wording::quoted;

const MOST_NOTES: usize = 5;

#[derive(Default)]
pub(super) struct Advice {
    pub remedies: Vec<Remedy>,
    /// By column: the region that its shift looks like.
    pub zones: BTreeMap<usize, String>,
    pub notes: Vec<String>,
}

/// The rules that together forgive one cause.
struct Proposal {
    column: usize,
    kind: CauseKind,
    rules: Vec<Rule>,
}

struct Adviser<'a> {
    columns: &'a BTreeMap<usize, Recurring>,
    evidence: &'a Evidence,
    baseline: &'a Baseline,
    context: &'a Context<'a>,
    proposals: Vec<Proposal>,
    /// The reading options among the proposals.
    readings: Vec<Rule>,
    advice: Advice,
}

pub(super) fn advise(
    columns: &BTreeMap<usize, Recurring>,
    evidence: &Evidence,
    pairs: &[Partition],
    signatures: &[Seen],
    baseline: &Baseline,
    context: &Context,
) -> Result<Advice> {
    let (proposals, readings, advice) = Default::default();
    let mut adviser = Adviser { columns, evidence, baseline, context, proposals, readings, advice };
    let zone = adviser.best_zone();
    for (&column, recurring) in columns {
        for (kind, _) in recurring.counts().into_iter().filter(|(kind, _)| kind.is_forgivable()) {
            let choices = match kind {
                CauseKind::TimeShift => Vec::from_iter(adviser.for_shift(column, zone.as_ref())),
                CauseKind::Spelling => adviser.for_spellings(column),
                _ => vec![adviser.rules_for(column, kind)],
            };
            choices.into_iter().for_each(|rules| adviser.propose(Proposal { column, kind, rules }));
        }
    }
    while adviser.drop_hiding(pairs, signatures)? {}
    let Adviser { proposals, mut advice, .. } = adviser;
    for Proposal { column, rules, .. } in proposals {
        for rule in rules {
            let column =
                if let Rule::Reading { .. } = rule { String::new() } else { context.plan.values[column].name.clone() };
            let remedy = Remedy { column, rule };
            if !advice.remedies.iter().rev().take(64).any(|known| *known == remedy) {
                advice.remedies.push(remedy);
            }
        }
    }
    advice.notes.truncate(MOST_NOTES);
    Ok(advice)
}

fn differs(pair: &Pair, equality: &Equality, cells: [Cell; 2]) -> bool {
    equality.match_cells(cells[SOURCE].value(&pair.kinds[SOURCE]), cells[TARGET].value(&pair.kinds[TARGET]))
        == CellMatch::Different
}

impl Adviser<'_> {
    fn pair(&self, column: usize) -> &Pair {
        &self.context.plan.values[column]
    }

    fn rules_for(&self, column: usize, kind: CauseKind) -> Vec<Rule> {
        let (pair, recurring) = (self.pair(column), &self.columns[&column]);
        let is_text = pair.equality.domain == Domain::Text;
        let typed = |kind: ColumnType, needed: bool| (is_text && needed).then_some(Rule::Type(kind)).into_iter();
        let strings = !pair.equality.both_untyped;
        match kind {
            CauseKind::NullVsEmpty => vec![Rule::EmptyIsNull],
            CauseKind::Whitespace => vec![Rule::Trim],
            CauseKind::LetterCase => vec![Rule::IgnoreCase],
            CauseKind::FloatNoise => match recurring.patterns(kind).map(|(pattern, _)| pattern).max() {
                Some(Pattern::FloatNoise { exponent }) => {
                    typed(ColumnType::Number, strings).chain([Rule::RelTolerance(format!("1e{exponent}"))]).collect()
                }
                _ => Vec::new(),
            },
            _ => {
                typed(ColumnType::Timestamp, strings || kind == CauseKind::TimeShift).chain(self.cut(column)).collect()
            }
        }
    }

    /// The time tolerance that forgives the coarsest loss of precision in a column. A column can have only one.
    fn cut(&self, column: usize) -> Option<Rule> {
        let cuts =
            [CauseKind::TimePrecision, CauseKind::TimeShift].map(|kind| self.columns[&column].coarsest_cut(kind));
        cuts.into_iter().flatten().max().map(|digits| Rule::TimeTolerance(time_unit(digits)))
    }

    /// The rules for each way in which the column is respelled, commonest first.
    fn for_spellings(&self, column: usize) -> Vec<Vec<Rule>> {
        let mut patterns: Vec<_> = self.columns[&column].patterns(CauseKind::Spelling).collect();
        patterns.sort_by_key(|&(pattern, count)| std::cmp::Reverse((count, pattern)));
        let widen = |rule: Rule| self.cut(column).filter(|_| matches!(rule, Rule::TimeTolerance(_))).unwrap_or(rule);
        let rules = |(pattern, _)| match pattern {
            Pattern::Spelling(spelling) => {
                Some(Rule::for_spelling(spelling, self.pair(column)).into_iter().map(widen).collect())
            }
            _ => None,
        };
        patterns.into_iter().filter_map(rules).collect()
    }

    fn shifted_cells(&self, column: usize) -> Option<&BTreeMap<u64, [Vec<u8>; 2]>> {
        self.evidence
            .subjects
            .get(&Subject::Cause(column, CauseKind::TimeShift))
            .map(|found| &found.cells)
            .filter(|cells| !cells.is_empty())
    }

    fn undoes_shift(&self, column: usize, zone: &Rule) -> bool {
        let (pair, rules) = (self.pair(column), self.rules_for(column, CauseKind::TimeShift));
        let trial = Rule::trial(pair, rules.iter().chain([zone]));
        let is_undone = |cells: &[Vec<u8>; 2]| !differs(pair, &trial, cells.each_ref().map(|cell| Cell(cell)));
        self.shifted_cells(column).is_some_and(|cells| cells.values().all(is_undone))
            && !self.breaks(self.context.plan.keys.len() + column, pair, &trial)
    }

    /// The `timeZone` option that undoes the shift in the most columns. Only one can be suggested.
    fn best_zone(&self) -> Option<Rule> {
        let shifted: Vec<usize> =
            self.columns.keys().copied().filter(|&column| self.shifted_cells(column).is_some()).collect();
        let offsets: BTreeSet<i16> = shifted.iter().flat_map(|column| &self.columns[column].offsets).copied().collect();
        let mut best = (0, None);
        for value in zones::candidates(&offsets) {
            for side in [TARGET, SOURCE] {
                let zone = Rule::Reading { side, name: "timeZone", value: value.clone() };
                let undone = shifted.iter().filter(|&&column| self.undoes_shift(column, &zone)).count();
                if undone > best.0 && !self.breaks_any(&zone) {
                    best = (undone, Some(zone));
                }
                if best.0 == shifted.len() {
                    return best.1;
                }
            }
        }
        best.1
    }

    /// Only a zone that explains the whole column forgives a shift. A tolerance would forgive any fault of that size.
    fn for_shift(&mut self, column: usize, zone: Option<&Rule>) -> Option<Vec<Rule>> {
        let (mut rules, offsets) = (self.rules_for(column, CauseKind::TimeShift), &self.columns[&column].offsets);
        let zone = zone.filter(|zone| self.undoes_shift(column, zone));
        let region = match zone {
            Some(Rule::Reading { value, .. }) if value.contains('/') => Some(value.as_str()),
            _ => self
                .shifted_cells(column)
                .filter(|_| offsets.len() > 1)
                .and_then(|cells| zones::region_of(self.pair(column), cells)),
        };
        self.advice.zones.extend(region.map(|region| (column, region.to_string())));
        if let Some(zone) = zone {
            rules.push(zone.clone());
            return Some(rules);
        }
        let name = quoted(&self.pair(column).name);
        self.advice.notes.push(format!(
            "no rule is suggested for the time shift in {name}, since no timeZone option explains the whole column"
        ));
        None
    }

    /// Whether sampled cells that are equal would differ under `trial`.
    fn breaks(&self, position: usize, pair: &Pair, trial: &Equality) -> bool {
        position < self.context.sketcher.paired
            && self
                .baseline
                .paired_cells(position)
                .any(|cells| differs(pair, trial, cells) && !differs(pair, &pair.equality, cells))
    }

    fn breaks_any(&self, reading: &Rule) -> bool {
        let mut pairs = self.context.plan.pairs().enumerate();
        pairs.any(|(position, pair)| {
            self.breaks(position, pair, &Rule::trial(pair, self.readings.iter().chain([reading])))
        })
    }

    fn propose(&mut self, proposal: Proposal) {
        let earlier = || {
            self.proposals
                .iter()
                .rev()
                .take_while(|known| known.column == proposal.column)
                .flat_map(|known| &known.rules)
        };
        let clashes = |rule: &Rule| match rule {
            Rule::Reading { side, name, .. } if !self.readings.contains(rule) => {
                self.readings
                    .iter()
                    .any(|known| matches!(known, Rule::Reading { side: s, name: n, .. } if (s, n) == (side, name)))
                    || self.breaks_any(rule)
            }
            Rule::Type(_) => earlier().any(|known| matches!(known, Rule::Type(_)) && known != rule),
            _ => false,
        };
        if proposal.rules.is_empty() {
            return self.leave_out(&proposal, "is between two texts, of a type that --type cannot name");
        }
        let (pair, position) = (self.pair(proposal.column), self.context.plan.keys.len() + proposal.column);
        let is_unsafe = proposal.kind == CauseKind::Spelling
            && self.breaks(position, pair, &Rule::trial(pair, self.readings.iter().chain(&proposal.rules)));
        if is_unsafe || proposal.rules.iter().any(clashes) {
            return self.leave_out(&proposal, "would make other cells differ");
        }
        for rule in &proposal.rules {
            if matches!(rule, Rule::Reading { .. }) && !self.readings.contains(rule) {
                self.readings.push(rule.clone());
            }
        }
        self.proposals.push(proposal);
    }

    fn leave_out(&mut self, proposal: &Proposal, why: &str) {
        let (kind, name) = (proposal.kind.words(), quoted(&self.pair(proposal.column).name));
        self.advice.notes.push(format!("no rule is suggested for the {kind} in {name}, since it {why}"));
    }

    /// Drops the proposals that would also hide a real fault, by trying them on every such cell. Returns whether any
    /// was dropped.
    fn drop_hiding(&mut self, pairs: &[Partition], signatures: &[Seen]) -> Result<bool> {
        if self.proposals.is_empty() {
            return Ok(false);
        }
        let is_reading = |rule: &&Rule| matches!(rule, Rule::Reading { .. });
        let with_readings: Vec<usize> = (0..self.proposals.len())
            .filter(|&index| self.proposals[index].rules.iter().any(|rule| is_reading(&rule)))
            .collect();
        // For one column: each proposal that bears on it, with the comparison under it and those before it.
        let stages_of = |column: usize| {
            let own = self.proposals.partition_point(|known| known.column < column)
                ..self.proposals.partition_point(|known| known.column <= column);
            let mut rules: Vec<&Rule> = Vec::new();
            let mut stages = Vec::new();
            for index in with_readings.iter().copied().filter(|index| !own.contains(index)).chain(own.clone()) {
                rules
                    .extend(self.proposals[index].rules.iter().filter(|rule| own.contains(&index) || is_reading(rule)));
                stages.push((index, Rule::trial(self.pair(column), rules.iter().copied())));
            }
            stages
        };
        let must_differ: Vec<bool> =
            signatures.iter().map(|seen| !self.columns[&seen.column].kind(&seen.signature).is_forgivable()).collect();
        let (mut stages, mut hiding) = (HashMap::new(), BTreeSet::new());
        for_each_pair(pairs, self.context, |record| {
            if let Some(cells) = record.cells().filter(|_| must_differ[record.index]) {
                let stages = stages.entry(record.column).or_insert_with(|| stages_of(record.column));
                let hides = |(_, trial): &&(usize, Equality)| !differs(self.pair(record.column), trial, cells);
                hiding.extend(stages.last().filter(hides).and_then(|_| stages.iter().find(hides)).map(|stage| stage.0));
            }
        })?;
        for &index in hiding.iter().rev() {
            let proposal = self.proposals.remove(index);
            self.leave_out(&proposal, "would also hide a difference of another kind");
        }
        Ok(!hiding.is_empty())
    }
}
