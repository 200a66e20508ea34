//! An input that holds many tables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::input::Input;
use crate::error::{Error, Result};
use crate::input::format::{Format, ReadOptions};
use crate::input::storage::{self, ListOptions};
use crate::wording::listed;

/// These may stand before or after a format's suffix, as in `.snappy.parquet` and `.csv.gz`.
const CODECS: [&str; 8] = ["gz", "gzip", "zst", "zstd", "snappy", "lz4", "br", "bz2"];
/// The suffixes of exports, beside those of formats. Any other is part of the name, as in `dbo.user`.
const EXPORTS: [&str; 8] = ["txt", "text", "dat", "data", "tab", "psv", "out", "dump"];

/// One table of a set.
pub(crate) struct NamedTable {
    pub name: String,
    pub input: Input,
    /// Why it cannot be compared, if the list alone shows that.
    pub fault: Option<Error>,
}

impl Input {
    /// The tables that it holds, in the order of their names. Each has this input's options.
    pub(crate) fn tables(&self, discreet: bool, notes: &mut Vec<String>) -> Result<Vec<NamedTable>> {
        let path = self.as_path().ok_or_else(|| Error::usage("--tables needs a folder of tables, not a stream"))?;
        let options = ReadOptions::parse(&self.options, self.in_job, &mut Vec::new())?;
        let wanted = ListOptions { file_filter: options.file_filter.as_deref(), recursive: None, discreet };
        let mut by_name = BTreeMap::<String, Vec<PathBuf>>::new();
        for entry in storage::entries(path, wanted, notes)? {
            let name = table_name(&entry.file_name().unwrap_or_default().to_string_lossy());
            if entry.is_dir() && name.contains('=') {
                let advice = "it has k=v folders, so it is one table; leave out --tables";
                return Err(Error::usage(advice).within(storage::shown_path(path, discreet)));
            }
            by_name.entry(name).or_default().push(entry);
        }
        let table = |(name, paths): (String, Vec<PathBuf>)| NamedTable {
            name,
            input: self.at(&paths[0]),
            fault: fault(&paths),
        };
        Ok(by_name.into_iter().map(table).collect())
    }

    /// Where this set would hold a table that another set has.
    pub(crate) fn beside(&self, table: &Self) -> Self {
        let [set, table] = [self, table].map(|input| input.as_path().unwrap_or("".as_ref()));
        let folder = set.parent().filter(|_| !set.is_dir()).unwrap_or(set);
        self.at(folder.join(table.file_name().unwrap_or_default()))
    }

    /// The format that its options or its name give, before anything is read.
    pub(crate) fn likely_format(&self) -> Option<&'static Format> {
        let options = ReadOptions::parse(&self.options, self.in_job, &mut Vec::new()).ok()?;
        Format::asked_for(&options).ok()?.or_else(|| Format::by_extension(self.as_path()?).ok()?)
    }
}

fn fault(paths: &[PathBuf]) -> Option<Error> {
    let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    let is_pipe = |path: &Path| path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir());
    match paths {
        [only] if is_pipe(only) => {
            Some(Error::input("under --tables, it must be a file or a folder").within(&names[0]))
        }
        [_] => None,
        _ => Some(Error::input(format!("{} have one table's name; choose with a glob", listed(&names, 4)))),
    }
}

/// `orders` for `orders.csv.gz`, `orders.snappy.parquet` or `orders.dat`.
fn table_name(entry: &str) -> String {
    fn without(name: &str, is_suffix: impl Fn(&str) -> bool) -> &str {
        let split = name.rsplit_once('.').filter(|(stem, last)| !stem.is_empty() && is_suffix(&last.to_lowercase()));
        split.map_or(name, |(stem, _)| stem)
    }
    let is_codec = |last: &str| CODECS.contains(&last);
    let stem = without(without(entry, is_codec), |last| Format::named(last).is_some() || EXPORTS.contains(&last));
    without(stem, is_codec).into()
}

#[cfg(test)]
mod tests {
    use super::table_name;

    #[test]
    fn a_table_is_named_without_its_suffixes() {
        for file in ["a", "a.csv", "a.CSV.gz", "a.snappy.parquet", "a.dat", "a.jsonl.zst"] {
            assert_eq!(table_name(file), "a");
        }
        assert_eq!(["dbo.user", "dbo.user.csv", "sales.2024"].map(table_name), ["dbo.user", "dbo.user", "sales.2024"]);
    }
}
