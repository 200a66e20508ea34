//! Random filters against a naive model of SQL.

use std::cmp::Ordering;

use fastrand::Rng;

use super::tests::{Answer, Row, batch, input, random_tables, write_parquet};
use crate::{Comparison, Input, Output, OutputFormat, Resources, Rules};

/// A condition as SQL, and as a function in which `None` is NULL.
type Model = (String, Box<dyn Fn(&Row) -> Option<bool>>);

fn and(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    if a == Some(false) || b == Some(false) { Some(false) } else { a.and(b) }
}

fn or(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    if a == Some(true) || b == Some(true) { Some(true) } else { a.and(b) }
}

fn like(text: &[char], pattern: &[char]) -> bool {
    match pattern {
        [] => text.is_empty(),
        ['%', rest @ ..] => (0..=text.len()).any(|skipped| like(&text[skipped..], rest)),
        [first, rest @ ..] => text.first().is_some_and(|own| own == first || *first == '_') && like(&text[1..], rest),
    }
}

fn predicate(keys: &[i32], random: &mut Rng) -> Model {
    type Holds = fn(Ordering) -> bool;
    let operators: [(&str, Holds); 6] = [
        ("=", Ordering::is_eq),
        ("<>", Ordering::is_ne),
        ("<", Ordering::is_lt),
        ("<=", Ordering::is_le),
        (">", Ordering::is_gt),
        (">=", Ordering::is_ge),
    ];
    let ((sign, holds), is_key) = (operators[random.usize(..6)], random.bool());
    let (name, cell) = (if is_key { "id" } else { "Number" }, move |row: &Row| if is_key { row.0 } else { row.1.0 });
    let [a, b] = [(); 2].map(|()| {
        let value = random.choice(keys).copied().filter(|_| is_key).unwrap_or(random.i32(-1..5));
        (random.u8(..12) > 0).then_some(value)
    });
    let [first, second] = [a, b].map(|value| value.map_or("NULL".into(), |value| value.to_string()));
    let compare = |left: Option<i32>, holds: fn(Ordering) -> bool, right: Option<i32>| Some(holds(left?.cmp(&right?)));
    let (not, is_plain) = if random.bool() { ("NOT", false) } else { ("", true) };
    let signed = move |outcome: Option<bool>| outcome.map(|outcome| outcome == is_plain);
    match random.u8(..8) {
        0 => (format!("{name} {sign} {first}"), Box::new(move |row| compare(cell(row), holds, a))),
        1 => (format!("{first} {sign} {name}"), Box::new(move |row| compare(a, holds, cell(row)))),
        2 => (format!("{name} IS {not} NULL"), Box::new(move |row| signed(Some(cell(row).is_none())))),
        3 => {
            let model =
                move |row: &Row| or(compare(cell(row), Ordering::is_eq, a), compare(cell(row), Ordering::is_eq, b));
            (format!("{name} {not} IN ({first}, {second})"), Box::new(move |row| signed(model(row))))
        }
        4 => {
            let model =
                move |row: &Row| and(compare(cell(row), Ordering::is_ge, a), compare(cell(row), Ordering::is_le, b));
            (format!("{name} {not} BETWEEN {first} AND {second}"), Box::new(move |row| signed(model(row))))
        }
        5 => (format!("({name} IS {not} DISTINCT FROM {first})"), Box::new(move |row| signed(Some(cell(row) != a)))),
        6 => {
            let word = ["a", "b", "c", "a,"][random.usize(..4)];
            (format!("word {sign} '{word}'"), Box::new(move |row| Some(holds(row.1.1.as_deref()?.cmp(word)))))
        }
        _ => {
            let pattern: Vec<char> =
                (0..random.usize(..4)).map(|_| ['%', '%', '_', 'a', 'b', ' '][random.usize(..6)]).collect();
            let sql = format!("word {not} LIKE '{}'", String::from_iter(&pattern));
            (sql, Box::new(move |row| signed(Some(like(&row.1.1.as_ref()?.chars().collect::<Vec<_>>(), &pattern)))))
        }
    }
}

fn condition(depth: u8, keys: &[i32], random: &mut Rng) -> Model {
    if depth == 0 {
        return predicate(keys, random);
    }
    let [(left, a), (right, b)] = [(); 2].map(|()| condition(random.u8(..depth), keys, random));
    match random.u8(..6) {
        0 => (format!("NOT ({left})"), Box::new(move |row| a(row).map(|holds| !holds))),
        1 => (format!("({left}) IS NOT TRUE"), Box::new(move |row| Some(a(row) != Some(true)))),
        2 | 3 => (format!("({left}) AND ({right})"), Box::new(move |row| and(a(row), b(row)))),
        _ => (format!("({left}) OR ({right})"), Box::new(move |row| or(a(row), b(row)))),
    }
}

#[test]
fn a_filter_keeps_the_rows_that_the_model_keeps() {
    let (mut compared, mut pruned) = (0, 0);
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let mut tables = random_tables(&mut random);
        // Sorted tables are walked in step, and have row groups that can be skipped.
        if seed % 2 == 0 {
            tables.iter_mut().for_each(|rows| rows.sort());
        }
        let keys: Vec<i32> = tables[0].iter().filter_map(|row| row.0).collect();
        let (shared, own) = (condition(random.u8(..4), &keys, &mut random), predicate(&keys, &mut random));
        let (mut rules, mut kept) = (Rules::default().drop(["spare"]).filter(&shared.0), tables.clone());
        kept.iter_mut().for_each(|rows| rows.retain(|row| shared.1(row) == Some(true)));
        if seed % 5 == 0 {
            rules = rules.target_filter(&own.0);
            kept[1].retain(|row| own.1(row) == Some(true));
        }
        println!("seed {seed}: {:?}", rules.filters());

        let folder = tempfile::tempdir().unwrap();
        let [source, target] = [0, 1].map(|side| {
            let (rows, path) = (&tables[side], folder.path().join(side.to_string()));
            if seed % 3 != side as u64 {
                return input(rows, &path, true, &mut random);
            }
            write_parquet(&batch(rows, &mut random), std::fs::File::create(&path).unwrap(), rows.len() / 30 + 1);
            Input::path(path)
        });
        let (mut resources, out) =
            (Resources::default().threads(random.usize(1..4)).memory(128 << 20), folder.path().join("out"));
        resources.force_spill = random.bool();
        let comparison = Comparison::new(source, target).key(["id"]).name("t").rules(rules).resources(resources);
        match comparison.output(Output::new(&out).format(OutputFormat::Csv)).run() {
            Ok(report) => {
                assert_eq!(Answer::reported(&report.datasets[0], &out), Answer::by_model(&kept, true));
                assert!(kept.iter().any(|rows| !rows.is_empty()));
                compared += 1;
                pruned += usize::from(report.datasets[0].notes.iter().any(|note| note.contains("not read")));
            }
            Err(error) => {
                assert!(kept.iter().all(Vec::is_empty) && error.to_string().contains("leaves no row"), "{error}")
            }
        }
    }
    assert!(compared > 80 && pruned > 10, "{compared} compared, {pruned} of them with row groups skipped");
}
