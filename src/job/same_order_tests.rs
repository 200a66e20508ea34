//! Tables in the same order, against the naive model and against the same tables shuffled.

use std::path::Path;

use fastrand::Rng;

use super::tests::{Answer, Row, input};
use crate::{Comparison, Input, Output, OutputFormat, Report, Resources, Rules};

/// Threads, memory, and whether to force spilling.
pub(super) const RESOURCES: [(usize, u64, bool); 4] =
    [(1, 1 << 30, false), (4, 256 << 20, false), (1, 64_000_000, true), (3, 128 << 20, true)];

pub(super) fn values(random: &mut Rng) -> (Option<i32>, Option<String>) {
    let word = ["a", "b", "a,\"b\"\n", "a word that needs a page"][random.usize(..4)].to_string();
    ((random.u8(..30) > 0).then(|| random.i32(0..4)), (random.u8(..5) > 0).then_some(word))
}

/// Distinct even keys, so that odd ones are new.
pub(super) fn table(rows: usize, is_sorted: bool, random: &mut Rng) -> Vec<Row> {
    let mut table: Vec<Row> = (0..rows as i32).map(|row| (Some(2 * row), values(random))).collect();
    if !is_sorted {
        random.shuffle(&mut table);
    }
    table
}

/// What happens to real copies.
fn edit(table: &mut Vec<Row>, random: &mut Rng) {
    let (at, other) = (random.usize(..table.len()), random.usize(..table.len()));
    let block = at..(at + random.usize(1..=table.len() / 4)).min(table.len());
    let new_key = |key: Option<i32>| key.map(|key| key + 1);
    match random.u8(..11) {
        0 => table.retain(|_| random.u8(..50) > 0),
        1 => table.iter_mut().for_each(|row| row.1 = if random.u8(..20) == 0 { values(random) } else { row.1.clone() }),
        2 => drop(table.drain(block)),
        3 => {
            let moved: Vec<Row> = table.drain(block).collect();
            let to = other.min(table.len());
            table.splice(to..to, moved);
        }
        4 => table.extend(table[block].iter().map(|row| (new_key(row.0), row.1.clone())).collect::<Vec<_>>()),
        5 => table.insert(at + 1, (new_key(table[at].0), values(random))),
        // A duplicate: next to its twin, far from it, or a whole block loaded twice.
        6 => table.insert(at, (table[at].0, if random.bool() { table[at].1.clone() } else { values(random) })),
        7 => table.insert(other, (table[at].0, if random.bool() { table[at].1.clone() } else { values(random) })),
        8 => table.extend_from_within(block),
        9 => table.insert(at, (None, values(random))),
        _ => random.shuffle(&mut table[block]),
    }
}

fn compare(tables: &[Vec<Row>; 2], resources: (usize, u64, bool), mut random: Rng) -> Report {
    compare_written(tables, resources, |side, path| input(&tables[side], path, false, &mut random))
}

/// Holds the result against the model. `write` saves a side at a path.
pub(super) fn compare_written(
    tables: &[Vec<Row>; 2],
    (threads, memory, force_spill): (usize, u64, bool),
    mut write: impl FnMut(usize, &Path) -> Input,
) -> Report {
    let folder = tempfile::tempdir().unwrap();
    let [source, target] = [0, 1].map(|side| write(side, &folder.path().join(side.to_string())));
    let (mut resources, out) = (Resources::default().threads(threads).memory(memory), folder.path().join("out"));
    resources.force_spill = force_spill;
    let comparison = Comparison::new(source, target).key(["id"]).name("t").resources(resources);
    let comparison = comparison.rules(Rules::default().drop(["spare"]));
    let mut report = comparison.output(Output::new(&out).format(OutputFormat::Csv)).run().unwrap();
    assert_eq!(Answer::reported(&report.datasets[0], &out), Answer::by_model(tables, true));
    (report.datasets[0].inputs, report.datasets[0].sides) = Default::default();
    report
}

/// Whether a walk began, and whether the tables were then read one at a time.
fn path(report: &Report) -> [bool; 2] {
    ["walk", "scan"].map(|phase| report.stats.phases.iter().any(|(name, seconds)| name == phase && *seconds > 0.0))
}

#[test]
fn a_walk_gives_what_the_model_and_the_shuffled_tables_give() {
    let (mut finished, mut abandoned) = (0, 0);
    for seed in 0..60 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let mut source = table([40, 700, 2500][random.usize(..3)], seed % 2 == 0, &mut random);
        // What both sides have, duplicates too, can be settled twice.
        (0..random.usize(..2)).for_each(|_| edit(&mut source, &mut random));
        let mut tables = [source.clone(), source];
        (0..random.usize(..4)).for_each(|_| edit(&mut tables[random.usize(..2)], &mut random));
        let mut shuffled = tables.clone();
        random.clone().shuffle(&mut shuffled[1]);
        let expected = compare(&shuffled, RESOURCES[0], random.clone());
        for resources in RESOURCES {
            let report = compare(&tables, resources, random.clone());
            assert_eq!(report.datasets, expected.datasets);
            finished += usize::from(path(&report) == [true, false]);
            abandoned += usize::from(path(&report) == [true, true]);
        }
    }
    assert!(finished > 100 && abandoned > 20, "{finished} walks finished, and {abandoned} were abandoned");
}

#[test]
fn a_duplicate_is_found_wherever_its_twin_is() {
    let mut random = Rng::with_seed(1);
    for (round, is_sorted) in (0..120).zip([true, false].into_iter().cycle()) {
        let source = table(120, is_sorted, &mut random);
        let mut tables = [source.clone(), source];
        // Every other pair of rounds, the twins are neighbours, which some border then parts.
        let (twin, at) = (round, if round % 4 < 2 { round } else { random.usize(..=120) });
        for side in [&[0][..], &[1], &[0, 1]][round % 3] {
            tables[*side].insert(at, tables[*side][twin].clone());
        }
        assert!(!compare(&tables, RESOURCES[3], random.fork()).passed(), "round {round}");
    }
}

#[test]
fn ordinary_drift_does_not_end_a_walk() {
    for (seed, resources) in (0..16).zip(RESOURCES.into_iter().cycle()) {
        let mut random = Rng::with_seed(seed);
        let source = table(3000, seed < 8, &mut random);
        let mut target = source.clone();
        target.drain(1500..1800);
        target.retain(|_| random.u8(..100) > 0);
        target[..2000].rotate_left(5);
        target.extend((0..30).map(|row| (Some(100 * row + 1), values(&mut random))));
        assert_eq!(path(&compare(&[source, target], resources, random)), [true, false], "seed {seed}");
    }
}
