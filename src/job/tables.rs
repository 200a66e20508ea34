//! Turns a dataset whose sides hold many tables into a dataset for each pair of them.

use std::collections::{HashMap, HashSet};

use super::dataset::Dataset;
use super::picks::Picks;
use crate::error::{Error, ErrorKind, Result};
use crate::exception::{Exception, Remarks};
use crate::fingerprint;
use crate::input::{Input, NamedTable};
use crate::options::ByTable;
use crate::plan::{Mention, Names, SIDE_NAMES, SIDES, has_key, mentions, narrowed, near_miss, primary_key, shapes_of};
use crate::rules::{FILTER_FLAGS, Rules};
use crate::runtime::Runtime;
use crate::value::loose_name;
use crate::wording::{column_names, listed, quoted};

/// What a set of tables comes to.
pub(super) struct Expansion {
    pub pairs: Vec<Dataset>,
    /// The tables that only one side has, each with that side. Their other input is where the table was expected.
    pub unpaired: Vec<(usize, Dataset)>,
}

/// Lists both sides, and gives each pair the key and the rules that its columns allow. Each name gets the `prefix`.
/// It passes over the tables that other datasets are `listed` for, by name and by either path.
pub(super) fn expand(
    set: &Dataset,
    prefix: &str,
    listed: &HashSet<(String, String)>,
    runtime: &Runtime,
    remarks: &mut Remarks,
) -> Result<Expansion> {
    set.rules.check()?;
    runtime.progress.begin("listing the tables", 0.0);
    let [source, target] = SIDES.map(|side| list(set, side, remarks, runtime));
    let tables = [source?, target?];
    if tables.iter().all(Vec::is_empty) {
        return Err(Error::input("--tables: neither side has a table"));
    }
    let names = tables.each_ref().map(|own| own.iter().map(|table| &*table.name).collect());
    let picks = Picks::new(&set.picks, &names)?;
    let names = Names::of_tables(names, &picks.renames)?;
    let (keys, orders) =
        (Columns::parse(&set.keys, &names, "--key")?, Columns::parse(&set.rules.ordered.0, &names, "--ordered")?);
    let (entries, rules) = (names.entries, Rules { ordered: ByTable(orders.bare.clone()), ..set.rules.clone() });

    let mut tables = tables.map(|own| own.into_iter().map(Some).collect::<Vec<_>>());
    let mut fitter = Fitter { bare_key: &keys.bare, runtime, used: HashSet::new(), misspelt: HashMap::new() };
    let (mut pairs, mut unpaired, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
    for (entry, places) in entries.into_iter().enumerate() {
        let dataset = |name: &str, inputs: [Input; 2]| Dataset {
            files: set.files.clone(),
            ..Dataset::new(format!("{prefix}{name}"), inputs, keys.own_of(entry), rules.clone())
        };
        let found = SIDES.map(|side| places[side].and_then(|place| tables[side][place].take()));
        let is_listed = |table: &NamedTable| {
            let names = [table.name.clone(), format!("{prefix}{}", table.name)];
            names.into_iter().any(|name| listed.contains(&(name, table.input.shown(false))))
        };
        if found.iter().flatten().any(is_listed) {
            continue;
        }
        let own_names = found.each_ref().map(|table| table.as_ref().map(|table| &*table.name));
        if !picks.has(own_names) {
            left_out.extend(own_names[0].or(own_names[1]).map(String::from));
            continue;
        }
        match found {
            [Some(source), Some(target)] => {
                let mut faults = [source.fault, target.fault].into_iter().zip(SIDE_NAMES);
                let fault = faults.find_map(|(fault, side)| Some(fault?.within(side)));
                let inputs = [source.input, target.input];
                let mut pair = Dataset { fault, ..dataset(&source.name, inputs.each_ref().map(again)) };
                fitter.fit(&mut pair, inputs.each_ref())?;
                orders.own.get(&entry).inspect(|own| pair.rules.ordered.0.clone_from(own));
                pairs.push(pair);
            }
            own => {
                for (side, table) in own.into_iter().enumerate().filter_map(|(side, table)| Some((side, table?))) {
                    let inputs =
                        SIDES.map(|own| if own == side { again(&table.input) } else { set.inputs[own].beside(&table) });
                    // A suggested job lists it, with the key and the rules that it will need.
                    let mut lone = Dataset { fault: table.fault, ..dataset(&table.name, inputs) };
                    fitter.fit(&mut lone, [&table.input; 2])?;
                    unpaired.push((side, lone));
                }
            }
        }
    }
    if pairs.is_empty() && unpaired.is_empty() && listed.is_empty() {
        return Err(Error::usage("--tables: the list leaves no table to compare"));
    }
    remarks.except(Exception::left_out(
        left_out.len(),
        "table",
        format!("by --tables: {}", crate::wording::listed(&left_out, 20)),
    ));
    let is_complete = unpaired.is_empty() && pairs.iter().all(|pair| pair.fault.is_none());
    let given = fitter.bare_key_mention().into_iter().chain(mentions(&rules));
    for mention in given.filter(|mention| !fitter.used.contains(mention) && listed.is_empty()) {
        if let Some(error) = fitter.misspelt.remove(&mention.columns[0]).filter(|_| mention.flag == "--drop") {
            return Err(error);
        }
        let message = unused(&mention, is_complete, set.rules.redacts());
        // The column may be in a table that could not be looked at, and then the run fails anyway. A misspelt mask
        // would show what it was to hide.
        match mention.flag == "--mask" || is_complete && mention.flag != "--drop" {
            true => return Err(Error::usage(message)),
            false => remarks.advise(message),
        }
    }
    Ok(Expansion { pairs, unpaired })
}

fn again(table: &Input) -> Input {
    table.at(table.as_path().unwrap_or("".as_ref()))
}

fn list(set: &Dataset, side: usize, remarks: &mut Remarks, runtime: &Runtime) -> Result<Vec<NamedTable>> {
    let mut own = Remarks::default();
    let tables = set.inputs[side].tables(set.rules.redacts(), &mut own, runtime);
    remarks.add(own.within(SIDE_NAMES[side]));
    let mut tables = tables.map_err(|error| error.within(SIDE_NAMES[side]))?;
    tables.iter_mut().for_each(|table| crate::capture::recognise_store(&mut table.input));
    Ok(tables)
}

fn unused(Mention { flag, columns }: &Mention, is_complete: bool, redact: bool) -> String {
    let table = if is_complete { "table" } else { "table that can be read" };
    match (*flag, &columns[..]) {
        ("--rename", [source, target]) => {
            format!("{flag}: no {table} has {} in the source and {} in the target", quoted(source), quoted(target))
        }
        ("--key", _) => {
            format!("{flag}: no {table} has {} on both sides; TABLE:COLS keys one table", listed(columns, 8))
        }
        // A name may be a value in the wrong quotes.
        _ if redact && FILTER_FLAGS.contains(flag) => format!("{flag}: no {table} has all of its columns"),
        (_, [column]) => format!("{flag}: no {table} has a column {}", quoted(column)),
        _ => format!("{flag}: no {table} has all of the columns {}", listed(columns, 8)),
    }
}

/// The columns that a flag gives for a set, such as those of the keys.
#[derive(Default)]
struct Columns {
    /// For every table that has them, and none of its own.
    bare: Vec<String>,
    /// By the entry of the table among the names.
    own: HashMap<usize, Vec<String>>,
}

impl Columns {
    /// Each of `given` is a column or `TABLE:COLS`. Either name may hold a colon, so the tables' names decide.
    fn parse(given: &[String], tables: &Names, flag: &str) -> Result<Self> {
        let mut all = Self::default();
        for text in given {
            let mut splits = text.rmatch_indices(':').map(|(at, _)| (&text[..at], &text[at + 1..]));
            let named = splits.find_map(|(table, columns)| Some((tables.lookup(table, flag).transpose()?, columns)));
            match named {
                Some((_, "")) => return Err(Error::usage(format!("{flag}: {} names no column", quoted(text)))),
                Some((entry, columns)) => all.own.entry(entry?).or_default().extend(column_names(columns)),
                None if text.contains(':') => all.bare.extend(column_names(text)),
                None => all.bare.push(text.clone()),
            }
        }
        Ok(all)
    }

    fn own_of(&self, entry: usize) -> Vec<String> {
        self.own.get(&entry).cloned().unwrap_or_default()
    }
}

/// Fits the set's key and rules to each pair, and remembers which of them were of use.
struct Fitter<'a> {
    bare_key: &'a [String],
    runtime: &'a Runtime,
    used: HashSet<Mention>,
    /// The errors for the names in `--drop` that look misspelt, should no table have them.
    misspelt: HashMap<String, Error>,
}

impl Fitter<'_> {
    fn bare_key_mention(&self) -> Option<Mention> {
        (!self.bare_key.is_empty()).then(|| Mention { flag: "--key", columns: self.bare_key.to_vec() })
    }

    /// Goes by the columns of `inputs`. If they cannot be read, that becomes the pair's fault.
    fn fit(&mut self, pair: &mut Dataset, inputs: [&Input; 2]) -> Result<()> {
        // A fingerprint brings its own key, and checks the given one and the rules against its own.
        if let Some(file) = inputs.iter().find(|input| input.is_fingerprint()) {
            self.used.extend(mentions(&pair.rules));
            // If it cannot be read, the comparison will say so.
            let names = fingerprint::column_names(file, pair.rules.redacts(), self.runtime).unwrap_or_default();
            if self.bare_key.iter().all(|key| names.iter().any(|name| loose_name(name) == loose_name(key))) {
                self.apply_bare_key(pair);
            }
            return Ok(());
        }
        if pair.fault.is_none() && (!self.bare_key.is_empty() || !mentions(&pair.rules).is_empty()) {
            pair.fault = self.narrow(pair, inputs).err();
        }
        let mut has_primary_key = false;
        if pair.fault.is_none() && pair.keys.is_empty() {
            match primary_key(inputs, &pair.rules, self.runtime) {
                Ok(key) => has_primary_key = key.is_some(),
                Err(error) => pair.fault = Some(error),
            }
        }
        if let Some(error) = pair.fault.take_if(|error| error.kind() == ErrorKind::Interrupted) {
            return Err(error);
        }
        if pair.keys.is_empty() && pair.fault.is_some() {
            pair.keys = self.bare_key.to_vec();
        }
        if pair.keys.is_empty() && !has_primary_key {
            pair.notes.push("no key, so whole rows are compared; --key TABLE:COLS gives one".into());
        }
        Ok(())
    }

    fn apply_bare_key(&mut self, pair: &mut Dataset) {
        self.used.extend(self.bare_key_mention());
        if pair.keys.is_empty() {
            pair.keys = self.bare_key.to_vec();
        }
    }

    fn narrow(&mut self, pair: &mut Dataset, inputs: [&Input; 2]) -> Result<()> {
        // The bare key must not help to find a header: in a table that lacks it, a row might hold its name.
        let shapes = shapes_of(inputs, &pair.keys, &pair.rules, self.runtime)?;
        let selected = pair.rules.select.len();
        let names = || shapes.iter().flat_map(|shape| &shape.columns).map(|column| &*column.name);
        let misspelt =
            pair.rules.drop.iter().filter_map(|name| Some((name.clone(), near_miss(name, names(), &pair.rules)?)));
        self.misspelt.extend(misspelt);
        pair.rules = narrowed(&pair.rules, &shapes, &mut pair.notes);
        self.used.extend(mentions(&pair.rules));
        if has_key(&shapes, self.bare_key, &pair.rules)? {
            self.apply_bare_key(pair);
        }
        let is_key = |name: &String| pair.keys.iter().any(|key| loose_name(key) == loose_name(name));
        if pair.rules.select.len() < selected && pair.rules.select.iter().all(is_key) {
            pair.rules.select.clear();
            pair.notes.push("--select names none of its columns beside the key, so all of them are compared".into());
        }
        Ok(())
    }
}
