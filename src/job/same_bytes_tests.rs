//! Tables from one writer that share most of their bytes, against the naive model and against one of them shuffled.

use std::fs::File;
use std::path::Path;

use fastrand::Rng;

use super::same_order_tests::{RESOURCES, compare_written, table, values};
use super::tests::{Row, batch, input, write_parquet};
use crate::Input;

const GROUP: usize = 50;

/// An edit that leaves the other groups as they are.
fn edit(groups: &mut Vec<Vec<Row>>, random: &mut Rng) {
    let [at, other] = [(); 2].map(|()| random.usize(..groups.len()));
    // Half of the edits are at a border.
    let mut row_of = |group: &Vec<Row>| {
        [0, group.len() - 1, random.usize(..group.len()), random.usize(..group.len())][random.usize(..4)]
    };
    let (row, other_row) = (row_of(&groups[at]), row_of(&groups[other]));
    match random.u8(..9) {
        0 => groups[at][row].1.0 = Some(9),
        1 => groups[at][row].1 = values(random),
        2 => drop(groups[at].remove(row)),
        3 => groups[at][row].0 = groups[other][other_row].0,
        4 => groups[at][0] = groups[at.saturating_sub(1)].last().unwrap().clone(),
        5 => groups[at][row] = groups[at][row.saturating_sub(1)].clone(),
        6 => groups.insert(other, groups[at].clone()),
        7 => groups.swap(at, other),
        _ => drop(groups.remove(at)),
    }
}

/// As a folder of Parquet files, as one of them, or in any format.
fn write(groups: &[Vec<Row>], way: u64, path: &Path, random: &Rng) -> Input {
    let save = |rows: &[Row], path: &Path| {
        write_parquet(&batch(rows, &mut random.clone()), File::create(path).unwrap(), GROUP)
    };
    match way {
        0 => {
            std::fs::create_dir(path).unwrap();
            groups.iter().enumerate().for_each(|(index, rows)| save(rows, &path.join(format!("{index:03}.parquet"))));
        }
        1 => save(&groups.concat(), path),
        _ => return input(&groups.concat(), path, false, &mut random.clone()),
    }
    Input::path(path)
}

#[test]
fn skipping_the_same_bytes_gives_what_the_model_and_the_shuffled_tables_give() {
    let (seeds, mut walked) = (std::env::var("ROWDIFF_SEEDS").map_or(90, |count| count.parse().unwrap()), 0);
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let mut source: Vec<Vec<Row>> =
            table(10 * GROUP, seed % 2 == 0, &mut random).chunks(GROUP).map(Vec::from).collect();
        // What both sides have, duplicates too, lies in the bytes that they share.
        (0..random.usize(..2)).for_each(|_| edit(&mut source, &mut random));
        let mut groups = [source.clone(), source];
        (0..random.usize(..3)).for_each(|_| edit(&mut groups[random.usize(..2)], &mut random));
        let (tables, mut shuffled) = (groups.each_ref().map(|groups| groups.concat()), groups[1].concat());
        random.clone().shuffle(&mut shuffled);
        let plain = [groups[0].clone(), vec![shuffled]];
        let expected =
            compare_written(&tables, RESOURCES[0], |side, path| write(&plain[side], seed % 3, path, &random));
        for resources in &RESOURCES[2..] {
            let report =
                compare_written(&tables, *resources, |side, path| write(&groups[side], seed % 3, path, &random));
            assert_eq!(report.datasets, expected.datasets);
            walked += u64::from(report.stats.phases.iter().all(|(phase, _)| phase != "scan"));
        }
    }
    assert!(walked > seeds, "{walked}");
}
