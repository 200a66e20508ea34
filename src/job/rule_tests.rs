//! Tolerances without a key, the order of rows, and reading by key, against brute force.

use fastrand::Rng;

use super::tests::{Row, input, random_tables};
use crate::{Comparison, DatasetReport, Resources, Rules};

fn compare(tables: &[Vec<Row>; 2], key: Option<&str>, rules: Rules, random: &mut Rng) -> DatasetReport {
    let folder = tempfile::tempdir().unwrap();
    let [source, target] =
        [0, 1].map(|side| input(&tables[side], &folder.path().join(side.to_string()), rules.recheck.is_none(), random));
    let mut resources = Resources::default().threads(random.usize(1..4)).memory(128 << 20);
    resources.force_spill = random.bool();
    Comparison::new(source, target)
        .key(key)
        .rules(rules.min_rows(0))
        .resources(resources)
        .run()
        .unwrap()
        .datasets
        .remove(0)
}

fn is_near(a: &Row, b: &Row) -> bool {
    let near = |a: Option<i32>, b: Option<i32>| a.zip(b).map_or(a == b, |(a, b)| (a - b).abs() <= 2);
    near(a.0, b.0) && near(a.1.0, b.1.0) && a.1.1 == b.1.1
}

fn most_pairs(source: &[Row], target: &[Row]) -> usize {
    let Some((row, rest)) = source.split_first() else { return 0 };
    let paired = (0..target.len()).filter(|&partner| is_near(row, &target[partner]));
    let paired = paired.map(|partner| 1 + most_pairs(rest, &[&target[..partner], &target[partner + 1..]].concat()));
    paired.fold(most_pairs(rest, target), usize::max)
}

fn random_rows(random: &mut Rng) -> Vec<Row> {
    let number = |random: &mut Rng| (random.u8(..15) > 0).then(|| random.i32(-3..4));
    let word = |random: &mut Rng| Some(["a", "b"][usize::from(random.u8(..8) == 0)].into());
    (0..random.usize(..10)).map(|_| (number(random), (number(random), word(random)))).collect()
}

#[test]
fn as_many_rows_pair_off_as_can() {
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let tables = [random_rows(random), random_rows(random)];
        let [mut source, mut target] = tables.clone();
        source.retain(|row| target.iter().position(|other| other == row).map(|at| target.remove(at)).is_none());
        let pairs = most_pairs(&source, &target);
        let report = compare(&tables, None, Rules::default().tolerance(None, "2"), random);
        assert_eq!(
            report.only_in(),
            [source.len() - pairs, target.len() - pairs].map(|rows| rows as u64),
            "seed {seed}"
        );
        assert_eq!(report.matched_count, Some((tables[0].len() - source.len() + pairs) as u64), "seed {seed}");
    }
}

#[test]
fn a_group_of_many_windows_pairs_off() {
    let random = &mut Rng::with_seed(1);
    let rows = |first: i32, shift: i32| {
        (first..33_000).map(move |row| (Some(row / 3 * 10 + shift), (Some(row % 3 * 10), None)))
    };
    let tables = [rows(0, 0).collect(), rows(12_000, 1).chain([(Some(70_005), (Some(0), None))]).collect()];
    let report = compare(&tables, None, Rules::default().tolerance(None, "2"), random);
    assert_eq!((report.matched_count, report.only_in()), (Some(21_000), [12_000, 1]));
}

#[test]
fn the_positions_that_differ_are_counted() {
    for seed in 0..150 {
        let random = &mut Rng::with_seed(seed);
        let (tables, key, rules) = (random_tables(random), random.bool().then_some("id"), Rules::default());
        let (rules, is_same): (_, fn(&Row, &Row) -> bool) = match seed % 3 {
            0 => (rules.ordered(None).allow_duplicates(true), |a, b| a == b),
            1 => (rules.ordered(Some("id")), |a, b| a.0 == b.0),
            _ => (rules.ordered(Some("number")).ordered(Some("word")).tolerance(Some("number"), "2"), |a, b| {
                is_near(&(None, a.1.clone()), &(None, b.1.clone()))
            }),
        };
        let differing: Vec<u64> =
            tables[0].iter().zip(&tables[1]).zip(1..).filter(|((a, b), _)| !is_same(a, b)).map(|own| own.1).collect();
        let report = compare(&tables, key, rules, random);
        assert_eq!(report.out_of_order, Some(differing.len() as u64), "seed {seed}");
        assert_eq!(report.first_out_of_order.map(|first| first.row), differing.first().copied(), "seed {seed}");
    }
}

/// Keys that are spelled wrongly on their way back to a side would seem to be on neither, and so would pass.
#[test]
fn reading_by_key_finds_what_reading_everything_does() {
    for seed in 0..60 {
        let (random, folder) = (&mut Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (tables, list) = (random_tables(random), folder.path().join("keys.csv"));
        let is_listed = |row: &Row| row.0.is_none_or(|key| key % 3 > 0);
        let listed = tables
            .iter()
            .flatten()
            .filter(|row| is_listed(row))
            .map(|row| format!("{},x\n", row.0.map_or(String::new(), |key| key.to_string())));
        std::fs::write(&list, format!("id,why\n{}", listed.collect::<String>())).unwrap();
        let some = tables.each_ref().map(|rows| rows.iter().filter(|row| is_listed(row)).cloned().collect());
        let mut counts = |tables: &[Vec<Row>; 2], rules: Rules| {
            let report = compare(tables, Some("id"), rules, random);
            let cells: std::collections::BTreeSet<_> =
                report.differing().iter().map(|column| (column.name.clone(), column.unmatched_rows_count)).collect();
            (report.count, report.matched_count, report.changed_count, report.only_in(), report.duplicate_count, cells)
        };
        assert_eq!(counts(&tables, Rules::default().recheck("0")), counts(&tables, Rules::default()), "seed {seed}");
        assert_eq!(counts(&tables, Rules::default().only_keys(&list)), counts(&some, Rules::default()), "seed {seed}");
    }
}
