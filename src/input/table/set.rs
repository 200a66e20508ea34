//! An input that holds many tables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::database;
use super::input::Input;
use crate::error::{Error, Result, catch_panic};
use crate::exception::Remarks;
use crate::input::format::{FINGERPRINT_EXTENSION, Format, sheets};
use crate::input::storage::{ListOptions, Location, damaged, entry_names, is_archive};
use crate::runtime::Runtime;
use crate::wording::listed;

/// These may stand before or after a format's suffix, as in `.snappy.parquet` and `.csv.gz`.
const CODECS: [&str; 10] = ["zip", "xz", "gz", "gzip", "zst", "zstd", "snappy", "lz4", "br", "bz2"];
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
    pub(crate) fn tables(&self, redact: bool, remarks: &mut Remarks, runtime: &Runtime) -> Result<Vec<NamedTable>> {
        let path = self.as_path().ok_or_else(|| Error::usage("--tables needs a folder of tables, not a stream"))?;
        let options = self.read_options(redact)?;
        let chosen = |name: String, option: &str, value: &str| NamedTable {
            name,
            input: self.at(path).option(option, value),
            fault: None,
        };
        let within = |error: Error| error.within(self.shown(redact));
        if options.query.is_some() || options.sheet.is_some() && path.is_file() {
            return Err(Error::usage("--tables reads every table, so it takes no option query or sheet"));
        }
        if let Some(vendor) = self.vendor() {
            let schema = options.table.as_deref().map(|schema| schema.trim_end_matches(".*"));
            let tables = database::connect(path, vendor, &options, runtime).and_then(|own| own.tables(schema));
            return Ok(tables
                .map_err(within)?
                .into_iter()
                .map(|table| chosen(table.name, "dbtable", &table.option))
                .collect());
        }
        let location = Location::new(path, &options.access, redact, runtime)?;
        let wanted =
            ListOptions { file_filter: options.file_filter.as_deref(), recursive: None, redact, has_table_suffix };
        if let Some(blob) = location.blob()?.filter(|_| is_archive(self.shown(false).as_ref())) {
            let mut by_name = BTreeMap::<String, Vec<String>>::new();
            for entry in catch_panic(damaged, || entry_names(&blob)).map_err(within)? {
                by_name.entry(table_name(entry.rsplit('/').next().unwrap_or_default())).or_default().push(entry);
            }
            let table = |(name, entries): (String, Vec<String>)| NamedTable {
                name,
                input: Self { is_one_of_many: true, ..self.at(path).option("entry", &entries[0]) },
                fault: (entries.len() > 1).then(|| {
                    Error::input(format!("{} have one table's name; unpack the archive", listed(&entries, 4)))
                }),
            };
            return Ok(by_name.into_iter().map(table).collect());
        }
        if let Some(blob) = location.blob()?
            && let Some(names) =
                catch_panic(damaged, || sheets(&blob, runtime)).map_err(|error| within(blob.explain(error)))?
        {
            return Ok(names.into_iter().map(|name| chosen(name.clone(), "sheet", &name)).collect());
        }
        if location.is_delta_table()? {
            return Err(within(Error::usage("it is one Delta Lake table; leave out --tables")));
        }
        self.in_folder(&location, wanted, remarks)
    }

    fn in_folder(&self, location: &Location, wanted: ListOptions, remarks: &mut Remarks) -> Result<Vec<NamedTable>> {
        let mut by_name = BTreeMap::<String, Vec<PathBuf>>::new();
        for entry in location.entries(wanted, remarks)? {
            let name = table_name(&entry.address.file_name().unwrap_or_default().to_string_lossy());
            if entry.is_folder && name.contains('=') {
                let advice = "it has k=v folders, so it is one table; leave out --tables";
                return Err(Error::usage(advice).within(self.shown(wanted.redact)));
            }
            by_name.entry(name).or_default().push(entry.address);
        }
        let table = |(name, paths): (String, Vec<PathBuf>)| NamedTable {
            name,
            input: Self { is_one_of_many: true, ..self.at(&paths[0]) },
            fault: fault(&paths),
        };
        Ok(by_name.into_iter().map(table).collect())
    }

    /// Where this set would hold a table that another set has.
    pub(crate) fn beside(&self, table: &NamedTable) -> Self {
        let [set, other] = [self, &table.input].map(|input| input.as_path().unwrap_or("".as_ref()));
        let last = set.file_name().unwrap_or_default().to_string_lossy();
        let is_glob = last.contains(['*', '?', '[', '{']) && !set.exists();
        if self.is_database() {
            let schema =
                self.given("dbtable").map_or(String::new(), |schema| format!("{}.", schema.trim_end_matches(".*")));
            return self.at(set).option("dbtable", &format!("{schema}{}", table.name));
        }
        if !is_glob && !set.is_dir() && table_name(&last) != last {
            return self.at(set).option("sheet", &table.name);
        }
        let is_file = !table.input.is_database() && table.input.given("sheet").is_none();
        let name = other.file_name().filter(|_| is_file).unwrap_or(table.name.as_ref());
        self.at(set.parent().filter(|_| is_glob).unwrap_or(set).join(name))
    }

    /// The format that its options or its name give, before anything is read.
    pub(crate) fn likely_format(&self) -> Option<&'static Format> {
        let by_name = || Format::named(self.as_path()?.extension()?.to_str()?);
        Format::asked_for(&self.read_options(false).ok()?)
            .ok()?
            .or_else(|| Format::by_extension(self.as_path()?).ok()?.or_else(by_name))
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

pub(crate) fn has_table_suffix(file: &str) -> bool {
    table_name(file) != file
}

/// `orders` for `orders.csv.gz`, `orders.snappy.parquet` or `orders.dat`.
fn table_name(entry: &str) -> String {
    fn without(name: &str, is_suffix: impl Fn(&str) -> bool) -> &str {
        let split = name.rsplit_once('.').filter(|(stem, last)| !stem.is_empty() && is_suffix(&last.to_lowercase()));
        split.map_or(name, |(stem, _)| stem)
    }
    let is_codec = |last: &str| CODECS.contains(&last);
    let is_format =
        |last: &str| Format::named(last).is_some() || EXPORTS.contains(&last) || last == FINGERPRINT_EXTENSION;
    let stem = without(without(entry, is_codec), is_format);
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
