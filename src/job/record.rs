//! The record of what each side was, and of how it was read.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::input::{Input, ReadOptions, Table};
use crate::report::{Checksum, SideReport};
use crate::rules::Rules;
use crate::runtime::Runtime;
use crate::wording::column_list;

/// What is known of a side before it is opened. Unknown options are left out: they have no effect, and may be secrets.
pub(super) fn outline(input: &Input, rules: &Rules, side: usize) -> SideReport {
    let mut values = BTreeMap::<&str, Vec<&str>>::new();
    for (name, value) in input.options.iter().filter_map(|(name, value)| Some((ReadOptions::known_name(name)?, value)))
    {
        let earlier = values.entry(name).or_default();
        earlier.retain(|_| name == "nullValue");
        // A query may spell a masked value.
        earlier.push(if is_sql(name, value) && rules.redacts() || name == "endpoint" && value.contains(['@', '?']) {
            "…"
        } else {
            value
        });
    }
    let joined = |values: Vec<&str>| if let [only] = values[..] { only.into() } else { column_list(values) };
    SideReport {
        path: rules.masked_path(&input.shown(false)),
        format: values.remove("format").map(joined),
        options: values.into_iter().map(|(name, values)| (name.into(), joined(values))).collect(),
        filter: rules.shown_filter(side),
        ..SideReport::default()
    }
}

pub(super) fn is_sql(option: &str, value: &str) -> bool {
    let name = ReadOptions::known_name(option);
    name == Some("query") || name == Some("dbtable") && value.contains('(')
}

/// Adds what reading the side has shown.
pub(super) fn complete(side: &mut SideReport, table: &Table, with_checksums: bool, runtime: &Runtime) -> Result<()> {
    side.format = table.format.map(|format| format.name.into());
    side.files = Some(table.file_sizes().count() as u64).filter(|&files| files > 0);
    side.bytes = side.files.map(|_| table.file_sizes().map(|(_, bytes)| bytes).sum());
    if with_checksums {
        let checksum = |((path, bytes), blake3): ((&str, u64), String)| Checksum { path: path.into(), bytes, blake3 };
        side.checksums = table.file_sizes().zip(table.checksums(runtime)?).map(checksum).collect();
    }
    Ok(())
}
