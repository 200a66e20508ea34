//! Random changes to a store, and to a model that keeps every date's rows whole.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use fastrand::Rng;

use crate::{Capture, Comparison, Input, Resources, Rules, Store};

const WIDTH: usize = 4;
type Row = [Option<u8>; WIDTH];
type Rows = BTreeMap<u32, Row>;
type Columns = BTreeSet<usize>;

#[derive(Clone, Default)]
struct Day {
    rows: Rows,
    is_partial: bool,
    /// The columns that its last input had, and those that it retired.
    given: Columns,
    retired: Columns,
}

struct Trial {
    random: Rng,
    root: PathBuf,
    file: PathBuf,
    resources: Resources,
    keys: u32,
    /// Keys are given in either case, which the store ignores.
    varies_case: bool,
    days: BTreeMap<String, Day>,
}

/// Inserted, updated and deleted.
fn changes(old: &Rows, new: &Rows) -> [u64; 3] {
    let inserted = new.keys().filter(|key| !old.contains_key(key)).count();
    let updated = new.iter().filter(|(key, values)| old.get(key).is_some_and(|known| known != *values)).count();
    [inserted, updated, old.len() + inserted - new.len()].map(|count| count as u64)
}

fn only(row: &Row, columns: &Columns) -> Row {
    std::array::from_fn(|column| row[column].filter(|_| columns.contains(&column)))
}

impl Trial {
    fn store(&self) -> Store {
        Store::at(&self.root).resources(self.resources.clone())
    }

    /// The file's data columns, and each line's key, row and further fields.
    fn read(&self) -> (Columns, Vec<(u32, Row, Vec<String>)>) {
        let text = std::fs::read_to_string(&self.file).unwrap();
        let mut lines = text.lines().map(|line| line.split(',').collect::<Vec<_>>());
        let header = lines.next().unwrap();
        let columns: Vec<usize> = header.iter().filter_map(|name| name.strip_prefix('c')?.parse().ok()).collect();
        let parse = |fields: Vec<&str>| {
            let mut row = Row::default();
            columns.iter().zip(&fields[1..]).for_each(|(&column, field)| row[column] = field.parse().ok());
            (fields[0][1..].parse().unwrap(), row, fields[1 + columns.len()..].iter().map(|&own| own.into()).collect())
        };
        (columns.iter().copied().collect(), lines.map(parse).collect())
    }

    fn columns_on(&self, date: Option<&str>) -> Columns {
        self.store().export(&self.file, date).map_or([0].into(), |()| self.read().0)
    }

    fn write_input(&mut self, old: &Rows, given: &Columns, is_partial: bool) -> Rows {
        let (random, mut incoming) = (&mut self.random, Rows::new());
        for key in 0..self.keys {
            let row = match (random.u8(..8), old.get(&key)) {
                _ if is_partial && random.u32(..self.keys) > 2 => continue,
                (0, _) => continue,
                (3.., Some(row)) => *row,
                _ => std::array::from_fn(|_| random.u8(..3).checked_sub(1)),
            };
            incoming.insert(key, only(&row, given));
        }
        let mut text = format!("id{}", given.iter().map(|column| format!(",c{column}")).collect::<String>());
        for (key, row) in &incoming {
            text += &format!("\n{}{key}", if self.varies_case && random.bool() { 'K' } else { 'k' });
            text.extend(given.iter().map(|&column| row[column].map_or(",".into(), |value| format!(",{value}"))));
        }
        std::fs::write(&self.file, text).unwrap();
        incoming
    }

    fn load(&mut self, date: String) {
        let is_partial = self.random.u8(..4) == 0;
        let next = self.days.iter().find(|(own, _)| **own > date).map(|(_, day)| day.is_partial);
        let mut earlier = self.days.range(..=date.clone()).rev();
        let replaces = next.is_some() && !is_partial && self.days.contains_key(&date);
        let old = earlier.nth(replaces.into()).map(|(_, day)| day.rows.clone()).unwrap_or_default();

        let (mut given, mut retired) = (self.columns_on(Some(&date)), Columns::new());
        let column = self.random.usize(1..WIDTH);
        match self.random.u8(..4) {
            0 => drop(given.insert(column)),
            1 => retired.extend(given.take(&column)),
            _ => {}
        }
        println!("load {date}, partial {is_partial}, with {given:?}, retiring {retired:?}");
        let incoming = self.write_input(&old, &given, is_partial);
        let rules = if self.varies_case { Rules::default().ignore_case(Some("id")) } else { Rules::default() };
        let capture = Capture::new(&self.root, Input::path(&self.file)).key(["id"]).date(&date).rules(rules);
        let capture = capture.partial(is_partial).backfill(true).retire(retired.iter().map(|own| format!("c{own}")));
        let load = capture.max_deleted(100.0).resources(self.resources.clone()).run();
        if next == Some(true) {
            return assert!(load.unwrap_err().to_string().contains("was partial"));
        }

        let mut rows = if is_partial { old.clone() } else { Rows::new() };
        let kept = |key, row: Row| old.get(&key).filter(|known| only(known, &given) == row).map_or(row, |known| *known);
        rows.extend(incoming.into_iter().map(|(key, row)| (key, kept(key, row))));
        let (load, found) = (load.unwrap(), self.days.get(&date).map_or(&old, |day| &day.rows));
        let visible = |rows: &Rows| rows.iter().map(|(&key, row)| (key, only(row, &given))).collect::<Rows>();
        assert_eq!([load.inserted, load.updated, load.deleted], changes(&visible(found), &visible(&rows)));
        // A row that returns to what it was before the latest date has not changed, whatever its retired columns hold.
        if let Some((_, before)) = self.days.range(..date.clone()).next_back().filter(|_| next.is_none()) {
            for (key, row) in rows.iter_mut().filter(|(key, row)| old.get(key) != Some(row)) {
                *row = before.rows.get(key).filter(|known| only(known, &given) == *row).map_or(*row, |known| *known);
            }
        }
        let is_partial = is_partial && self.days.get(&date).is_none_or(|day| day.is_partial);
        self.days.insert(date, Day { rows, is_partial, given, retired });
    }

    fn change(&mut self) {
        let latest = self.days.keys().last().map_or(5, |date| date[8..].parse::<u8>().unwrap());
        let date = |day: u8| format!("2026-01-{day:02}");
        let (earlier, later) = (self.random.u8(1..=latest), latest + self.random.u8(..3));
        match self.random.u8(..10) {
            0 if !self.days.is_empty() => {
                self.store().undo(None).unwrap();
                self.days.pop_last();
            }
            1 if earlier < latest && self.days.range(..=date(earlier)).next().is_some() => {
                self.store().undo(Some(&date(earlier))).unwrap();
                self.days.retain(|own, _| *own <= date(earlier));
            }
            2 if !self.days.is_empty() => {
                let key = self.random.u32(..self.keys);
                let removed = self.days.values_mut().filter_map(|day| day.rows.remove(&key)).count();
                assert_eq!(self.store().forget(&[("id", &format!("k{key}"))]).is_ok(), removed > 0);
            }
            3..=5 => self.load(date(earlier)),
            _ => self.load(date(later)),
        }
    }

    fn check(&self) {
        let (store, mut before) = (self.store(), &Rows::new());
        assert_eq!(store.verify().unwrap(), [""; 0]);
        let loads = store.loads().unwrap();
        assert!(loads.iter().map(|load| &load.date).eq(self.days.keys()));
        let versions = self.days.first_key_value().map_or(Vec::new(), |_| {
            store.export_scd2(&self.file, None).unwrap();
            self.read().1
        });
        for ((date, day), load) in self.days.iter().zip(loads) {
            store.export(&self.file, Some(date)).unwrap();
            let (columns, mut found) = self.read();
            assert!(columns.is_superset(&day.given) && columns.is_disjoint(&day.retired), "{date}: {columns:?}");
            found.sort();
            let expected = day.rows.iter().map(|(&key, row)| (key, only(row, &columns), Vec::new()));
            let first_difference = found.iter().zip(expected).find(|(found, expected)| *found != expected);
            assert_eq!((first_difference, found.len()), (None, day.rows.len()), "{date}");

            let holds = |dates: &[String]| dates[0] <= *date && (dates[1].is_empty() || *date < dates[1]);
            let mut valid: Vec<_> = versions.iter().filter(|own| holds(&own.2)).map(|own| (own.0, own.1)).collect();
            valid.sort();
            assert_eq!(valid, day.rows.clone().into_iter().collect::<Vec<_>>(), "{date}");

            let history = || Input::path(self.root.join(format!("history/rec_eff_dt={date}")));
            let recorded = Comparison::new(history(), history()).run().unwrap().datasets[0].matched_count;
            let counts = [load.inserted, load.updated, load.deleted];
            assert_eq!(recorded, Some(counts.iter().sum()), "{date}");
            assert_eq!(load.inserted + load.updated + load.unchanged, day.rows.len() as u64, "{date}");
            assert!(self.varies_case || counts == changes(before, &day.rows), "{date}");
            before = &day.rows;
        }
    }
}

#[test]
fn after_random_loads_and_mendings_every_date_exports_what_the_model_holds() {
    for seed in 0..24 {
        println!("seed {seed}");
        let (mut random, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let mut resources = Resources::default().threads(1 + seed as usize % 3).memory(128 << 20);
        resources.force_spill = seed % 2 == 0;
        // The most keys make several files of a snapshot.
        let (keys, varies_case) = ([6, 6, 100, 4000][random.usize(..4)], random.u8(..3) == 0);
        let (root, file) = (folder.path().join("store"), folder.path().join("rows.csv"));
        let mut trial = Trial { random, root, file, resources, keys, varies_case, days: BTreeMap::new() };
        for step in 1..=12 {
            trial.change();
            if step % 4 == 0 {
                trial.check();
            }
        }
    }
}
