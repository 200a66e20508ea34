//! Looks for a key, where whole rows were compared and differ.
//!
//! The sample of rows suggests some sets of columns. One read of both tables then keeps, for each set, the rows whose
//! values there hash below a threshold. So both sides keep the same keys, and a key that repeats is kept each time.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::baseline::{Baseline, is_whole};
use super::context::Context;
use crate::cell::Cell;
use crate::engine::sample_threshold;
use crate::error::Result;
use crate::input::{Scan, Table};
use crate::plan::{Plan, SIDES};
use crate::row::RowCoder;
use crate::runtime::Runtime;
use crate::value::{Decimal, Number, Value};

/// Past this, a key is only suggested.
pub(crate) const MOST_SEARCHED_ROWS: u64 = 10_000_000;
/// How many sets of one, two and three columns are tried.
const MOST_SETS: [usize; 3] = [12, 32, 20];
/// A row is remembered by one byte for each of so many columns.
const TRAITS: usize = 16;
const BYTES_PER_KEY: usize = 128;

const KEY_WORDS: [&str; 13] =
    ["id", "key", "pk", "code", "number", "no", "nr", "symbol", "sku", "uuid", "guid", "isbn", "ref"];
const MEASURE_WORDS: [&str; 26] = [
    "sum",
    "avg",
    "average",
    "mean",
    "median",
    "min",
    "max",
    "count",
    "cnt",
    "total",
    "qty",
    "quantity",
    "amount",
    "amt",
    "price",
    "cost",
    "revenue",
    "sales",
    "balance",
    "score",
    "value",
    "rate",
    "weight",
    "population",
    "volume",
    "salary",
];

/// The words of a name in lower case, such as `order` and `id` for `orderID`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (c, before) in name.chars().zip([' '].into_iter().chain(name.chars())) {
        spaced.extend((c.is_uppercase() && before.is_lowercase()).then_some(' '));
        spaced.extend(if c.is_alphanumeric() { c } else { ' ' }.to_lowercase());
    }
    spaced.split_whitespace().map(String::from).collect()
}

fn sounds_like_a_key(name: &str) -> bool {
    words(name).last().is_some_and(|last| {
        KEY_WORDS.contains(&&**last) || ["key", "number", "code"].iter().any(|end| last.ends_with(end))
    })
}

/// Whether a value could name a row. A number with a fraction measures something, and so does one under such a name.
fn is_label(value: &Value, name: &str) -> bool {
    let number = match value {
        Value::Number(Number::Float(..)) if !sounds_like_a_key(name) => return false,
        Value::Number(number) => number.spelled().map(|own| own.into_owned()),
        Value::Text(text) => match Decimal::parse(&text.replace([',', '$', '€', '£', '%', ' '], "")) {
            Some(_) if text.contains(['.', '$', '€', '£', '%']) => return false,
            None => return true,
            number => number,
        },
        value => return !matches!(value, Value::Null | Value::List(_) | Value::Struct(_) | Value::Map(_)),
    };
    let is_measure = || !sounds_like_a_key(name) && words(name).iter().any(|word| MEASURE_WORDS.contains(&&**word));
    number.is_some_and(|number| number.places() == 0) && !is_measure()
}

/// The sets of columns that tell all the sampled rows apart, smallest and likeliest first.
pub(super) fn candidates(baseline: &Baseline, context: &Context) -> Vec<Vec<usize>> {
    let plan = context.plan;
    let rows = SIDES.map(|side| baseline.rows(side).map(Iterator::collect).collect::<Vec<Vec<Cell>>>());
    if plan.is_keyed() || rows.iter().any(Vec::is_empty) {
        return Vec::new();
    }
    let is_eligible = |&position: &usize| {
        let pair = &plan.values[position];
        let fits = |side: usize, cell: Cell| is_whole(cell) && is_label(&cell.value(&pair.kinds[side]), &pair.name);
        pair.equality.fields.is_all()
            && SIDES.into_iter().all(|side| rows[side].iter().all(|row| fits(side, row[position])))
    };
    let mut eligible: Vec<usize> = (0..context.sketcher.paired).filter(is_eligible).collect();
    eligible.sort_by_key(|&position| !sounds_like_a_key(&plan.values[position].name));
    eligible.truncate(MOST_SETS[0]);
    let is_unique = |positions: &Vec<usize>| {
        rows.iter().all(|rows| {
            let mut seen = HashSet::new();
            rows.iter().all(|row| seen.insert(positions.iter().map(|&position| row[position].0).collect::<Vec<_>>()))
        })
    };
    let (mut sets, mut found) = (vec![Vec::new()], Vec::new());
    for most in MOST_SETS.into_iter().take(plan.values.len() - 1) {
        let longer = |last: usize| {
            sets.iter()
                .filter(move |set| set.iter().all(|&own| own < last))
                .map(move |set| [&set[..], &[last]].concat())
        };
        sets = (0..eligible.len()).flat_map(longer).collect();
        let positions = sets.iter().map(|set| set.iter().map(|&index| eligible[index]).collect::<Vec<_>>());
        found.extend(positions.filter(is_unique).take(most));
    }
    found.iter_mut().for_each(|set| set.sort_unstable());
    found
}

/// The rows that were kept for one hash of some columns.
#[derive(Default)]
struct Sample {
    /// Each side's traits of the row.
    rows: HashMap<u64, [Option<[u8; TRAITS]>; 2]>,
    repeated: HashSet<u64>,
}

impl Sample {
    fn pairs(&self) -> impl Iterator<Item = ([u8; TRAITS], [u8; TRAITS])> {
        self.rows
            .iter()
            .filter(|(hash, _)| !self.repeated.contains(hash))
            .filter_map(|(_, [source, target])| source.zip(*target))
    }

    fn sizes(&self) -> [usize; 2] {
        SIDES.map(|side| self.rows.values().filter(|rows| rows[side].is_some()).count())
    }
}

/// Those of the `candidates` that seem to be unique and to pair most of the `rows`, best first. Only a comparison by
/// one can prove it.
pub(crate) fn search_keys(
    candidates: &[Vec<usize>],
    plan: &Plan,
    tables: &[Table; 2],
    rows: [u64; 2],
    runtime: &Runtime,
) -> Result<Vec<Vec<String>>> {
    let mut positions: Vec<usize> = Vec::new();
    for position in candidates.iter().flatten().copied().chain(0..plan.values.len()) {
        positions.extend((positions.len() < TRAITS && !positions.contains(&position)).then_some(position));
    }
    let index_of = |position: &usize| positions.iter().position(|own| own == position).unwrap_or(0);
    let keys: Vec<Vec<usize>> = candidates.iter().map(|set| set.iter().map(index_of).collect()).collect();
    // A row number that has shifted is found by the rest of its row, which has moved to another number.
    let singles: Vec<usize> = keys.iter().filter(|key| key.len() == 1).map(|key| key[0]).collect();
    let rests = singles.iter().map(|&single| (0..positions.len()).filter(|&index| index != single).collect());
    let sets: Vec<Vec<usize>> = keys.iter().cloned().chain(rests).collect();
    let size = (runtime.budget.largest_permit() / 8 / BYTES_PER_KEY / sets.len()).min(2000);
    let (threshold, _memory) = (
        sample_threshold(size as u64, rows[0].max(rows[1])),
        runtime.scratch.charge(2 * size * BYTES_PER_KEY * sets.len()),
    );
    let of_columns = Plan::of_whole_rows(positions.iter().map(|&position| plan.values[position].clone()).collect());
    let samples: Vec<Mutex<Sample>> = sets.iter().map(|_| Mutex::default()).collect();
    for side in SIDES {
        let read: Vec<usize> = positions.iter().map(|&position| plan.sides[side].read[position]).collect();
        tables[side].prepare(&read, runtime)?;
        let scan = Scan::new(&tables[side], &read, None, runtime);
        runtime.on_each_thread(|| {
            let (mut coder, mut cell) = (RowCoder::new(&of_columns, side, runtime), Vec::new());
            scan.read(|batch, _| {
                coder.load(&batch)?;
                let mut hashes = [0u64; TRAITS];
                for row in 0..batch.rows {
                    for (index, hash) in hashes[..positions.len()].iter_mut().enumerate() {
                        cell.clear();
                        coder.canonical(index).push_cell(row, &mut cell);
                        *hash = xxh3_64_with_seed(&cell, index as u64);
                    }
                    for (set, sample) in sets.iter().zip(&samples) {
                        let hash = set.iter().fold(0u64, |sum, &index| sum.wrapping_add(hashes[index]));
                        if hash <= threshold {
                            let sample = &mut *sample.lock();
                            if sample.rows.entry(hash).or_default()[side].replace(hashes.map(|own| own as u8)).is_some()
                            {
                                sample.repeated.insert(hash);
                            }
                        }
                    }
                }
                coder.unload();
                Ok(())
            })
        })?;
    }
    let samples: Vec<Sample> = samples.into_iter().map(Mutex::into_inner).collect();
    let has_shifted = |(single, by_rest): (usize, &Sample)| {
        let moved =
            by_rest.pairs().filter(|(source, target)| source[singles[single]] != target[singles[single]]).count();
        let changed = samples[single].pairs().filter(|(source, target)| source != target).count();
        (moved > 2 || moved > 0 && rows[0] != rows[1]) && changed > 0 && 2 * moved > changed
    };

    let shifted =
        samples[keys.len()..].iter().enumerate().filter(|&own| has_shifted(own)).map(|(single, _)| singles[single]);
    let shifted: Vec<usize> = shifted.collect();
    let mut viable: Vec<(usize, f64)> = Vec::new();
    for (place, (key, sample)) in keys.iter().zip(&samples).enumerate() {
        let (sizes, has_all) = (sample.sizes(), |other: &Vec<usize>| other.iter().all(|own| key.contains(own)));
        let is_minimal =
            !viable.iter().any(|&(other, _)| has_all(&keys[other])) && !key.iter().any(|own| shifted.contains(own));
        if is_minimal && sample.repeated.is_empty() && 2 * sample.pairs().count() > sizes[0].min(sizes[1]) {
            let agreeing: usize = sample
                .pairs()
                .map(|(a, b)| a.iter().zip(b).take(positions.len()).filter(|(a, b)| *a == b).count())
                .sum();
            viable.push((place, agreeing as f64 / sizes[0].max(sizes[1]) as f64));
        }
    }
    // The best leaves the fewest cells to differ. Among those that are nearly as good, the likeliest name wins.
    let best = viable.iter().map(|own| own.1).fold(0.0, f64::max);
    viable.sort_by_key(|&(_, score)| score < 0.95 * best);
    Ok(viable
        .iter()
        .map(|&(place, _)| candidates[place].iter().map(|&position| plan.values[position].name.clone()).collect())
        .collect())
}
