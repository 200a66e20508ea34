//! The time zones that might account for a shift, likeliest first.

use std::collections::{BTreeMap, BTreeSet};

use super::signature::{as_spelled, interpreted};
use crate::cell::Cell;
use crate::plan::{Pair, SIDES};
use crate::value::{NANOS_PER_SECOND, Value, Zone};

/// Many zones have the same clocks. These are named in preference to the others.
const WELL_KNOWN: [&str; 14] = [
    "America/New_York",
    "America/Chicago",
    "America/Denver",
    "America/Los_Angeles",
    "America/Anchorage",
    "America/Halifax",
    "America/Sao_Paulo",
    "America/Santiago",
    "Europe/London",
    "Europe/Berlin",
    "Europe/Athens",
    "Australia/Sydney",
    "Australia/Adelaide",
    "Pacific/Auckland",
];

fn regions() -> impl Iterator<Item = &'static str> {
    let all = Zone::names();
    WELL_KNOWN.into_iter().chain(all.filter(|name| name.contains('/') && !name.starts_with("Etc/")))
}

/// The zones to try. Fixed offsets come before regions, since they assume less.
pub(super) fn candidates(offsets: &BTreeSet<i16>) -> impl Iterator<Item = String> {
    let signed =
        |minutes: &i16| ['+', '-'].map(|sign| format!("{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60));
    offsets.iter().flat_map(signed).chain(["UTC".to_string()]).chain(regions().map(String::from))
}

/// A region whose offsets from UTC are the gaps between these cells.
pub(super) fn region_of(pair: &Pair, cells: &BTreeMap<u64, [Vec<u8>; 2]>) -> Option<&'static str> {
    let times = |cells: &[Vec<u8>; 2]| {
        let values = interpreted(pair, cells.each_ref().map(|cell| Cell(cell)));
        match SIDES.map(|side| as_spelled(pair, side, &values[side]).unwrap_or_else(|| values[side].clone())) {
            [Value::Moment(source), Value::Moment(target)] => Some([source.nanos(), target.nanos()]),
            _ => None,
        }
    };
    let times: Vec<[i128; 2]> = cells.values().filter_map(times).collect();
    let fits = |zone: Zone, utc: usize| {
        let gap =
            |times: &[i128; 2]| times[1 - utc] - times[utc] - i128::from(zone.offset_at(times[utc])) * NANOS_PER_SECOND;
        times.iter().all(|times| gap(times).abs() <= NANOS_PER_SECOND)
    };
    regions().find(|name| {
        Zone::parse(name).is_some_and(|zone| !times.is_empty() && SIDES.into_iter().any(|utc| fits(zone, utc)))
    })
}
