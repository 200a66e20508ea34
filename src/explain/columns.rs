//! Guesses which columns were renamed.

use xxhash_rust::xxh3::xxh3_64;

use super::baseline::{Baseline, is_whole};
use super::context::Context;
use super::findings::Rename;
use super::likeness::{BLANK, likeness};
use crate::cell::Cell;
use crate::plan::SIDES;
use crate::value::{Conventions, NANOS_PER_DAY, NANOS_PER_SECOND, Type, Value, loose_name};

/// Like `likeness`, but a time of day also survives a change of zone or of unit.
fn column_likeness(cell: Cell, kind: &Type) -> u64 {
    if !is_whole(cell) {
        return xxh3_64(cell.0);
    }
    let value = cell.value(kind);
    let moment = match &value {
        Value::Moment(moment) => Some(*moment),
        value => value
            .as_text()
            .filter(|text| text.contains(':'))
            .and_then(|text| Conventions::default().moment(text.trim())),
    };
    match moment.map(|moment| moment.nanos()).filter(|nanos| nanos % NANOS_PER_DAY != 0) {
        Some(nanos) => 1 + nanos.div_euclid(NANOS_PER_SECOND).rem_euclid(15 * 60) as u64,
        None => likeness(&value),
    }
}

pub(super) fn likely_renames(baseline: &Baseline, context: &Context) -> Vec<Rename> {
    let sketcher = &context.sketcher;
    let columns = SIDES.map(|side| &context.plan.only_in(side)[..sketcher.one_sided[side]]);
    if columns.iter().any(|columns| columns.is_empty()) {
        return Vec::new();
    }
    let hashes = |rows: [crate::cell::Cells; 2]| {
        SIDES.map(|side| {
            rows[side]
                .skip(sketcher.paired)
                .zip(columns[side])
                .map(|(cell, column)| column_likeness(cell, &column.kind))
                .collect()
        })
    };
    let rows: Vec<[Vec<u64>; 2]> = baseline.pairs().map(hashes).collect();
    let letters = |name: &str| loose_name(name).replace(|c: char| !c.is_alphanumeric(), "");
    let mut candidates = Vec::new();
    for (source, target) in
        (0..columns[0].len()).flat_map(|source| (0..columns[1].len()).map(move |target| (source, target)))
    {
        let cells = || rows.iter().map(|[a, b]| (a[source], b[target]));
        let (filled, agreeing) = (
            cells().filter(|&cells| cells != (BLANK, BLANK)).count(),
            cells().filter(|&(a, b)| a == b && a != BLANK).count(),
        );
        // Agreement by chance is measured against the next row. Two flags that are mostly false agree there too.
        let by_chance = cells().zip(cells().cycle().skip(1)).filter(|&((a, _), (_, b))| a == b && a != BLANK).count();
        let names = [letters(&columns[0][source].name), letters(&columns[1][target].name)];
        let similarity = strsim::jaro_winkler(&names[0], &names[1]);
        let beats_chance = agreeing > by_chance && (agreeing - by_chance) * 2 > filled - by_chance;
        let is_constant = filled > 0
            && agreeing == filled
            && (similarity > 0.7 || filled == 1 || columns.iter().all(|side| side.len() == 1));
        if beats_chance || is_constant || (names[0] == names[1] && !names[0].is_empty()) {
            candidates.push((agreeing as f64 / filled.max(1) as f64 + similarity / 10.0, source, target));
        }
    }
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut chosen: Vec<(usize, usize)> = Vec::new();
    for (_, source, target) in candidates {
        if chosen.iter().all(|taken| taken.0 != source && taken.1 != target) {
            chosen.push((source, target));
        }
    }
    chosen.sort_unstable();
    chosen
        .into_iter()
        .map(|(source, target)| Rename {
            source: columns[0][source].name.clone(),
            target: columns[1][target].name.clone(),
        })
        .collect()
}
