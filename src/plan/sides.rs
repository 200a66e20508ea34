//! Opens the tables, telling each reader what the keys, the rules and the other table say of its columns.

use crate::error::Result;
use crate::input::{Input, Table};
use crate::rules::{Rules, Scope};
use crate::runtime::Runtime;

/// Opens one side, telling its reader what the keys and the rules say of its columns.
pub(crate) fn open_side(
    mut input: Input,
    side: usize,
    keys: &[String],
    rules: &Rules,
    runtime: &Runtime,
) -> Result<Table> {
    let typed: Vec<String> = rules.types.iter().map(|(name, _)| name.clone()).collect();
    input.declared = own_names(&typed, rules, side);
    input.discreet = rules.mask != Scope::default();
    Table::open(input, &own_names(keys, rules, side), runtime)
}

/// The names by which a side knows these columns, which may be given as the other side's.
fn own_names(keys: &[String], rules: &Rules, side: usize) -> Vec<String> {
    let renamed = |key: &String| {
        let is_key = |name: &String| crate::value::loose_name(name) == crate::value::loose_name(key);
        let rename = rules.renames.iter().find(|(source, target)| is_key(source) || is_key(target));
        rename.map_or(key, |(source, target)| [source, target][side]).clone()
    };
    keys.iter().map(renamed).collect()
}
