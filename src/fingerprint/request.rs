//! The public way to fingerprint a table.

use std::path::PathBuf;

use serde::Serialize;

use super::digests::{EntrySink, Wanted};
use super::file::{Block, Entry, FileReader, FileWriter, Trailer};
use super::secret::Secret;
use super::table::{OpenTable, Request};
use crate::error::{Error, Result, catch_panic};
use crate::exception::{Exception, Remarks};
use crate::input::Input;
use crate::options::{Command, Options};
use crate::output::Guard;
use crate::plan::SOURCE;
use crate::rules::Rules;
use crate::runtime::{Resources, Runtime};
use crate::wording::listed;

/// What a table's rows come to. See `docs/fingerprints.md`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Fingerprint {
    /// In hex. It is the same for tables that hold the same rows, on any machine and in any release.
    pub fingerprint: String,
    /// The rows that went into it.
    pub rows: u64,
    /// Whatever of the table it does not stand for, or stands for only under a rule.
    pub exceptions: Vec<Exception>,
    /// Advice.
    pub notes: Vec<String>,
}

impl Fingerprint {
    fn new(Trailer { fingerprint, rows, malformed_rows, .. }: Trailer, mut remarks: Remarks) -> Self {
        remarks.except(Exception::malformed_rows(malformed_rows));
        Self { fingerprint, rows, exceptions: remarks.exceptions().collect(), notes: remarks.advice }
    }
    /// Whether it is this one, in either letter case.
    pub fn matches(&self, expected: &str) -> bool {
        self.fingerprint.eq_ignore_ascii_case(expected.trim())
    }
}

/// Works out a table's [`Fingerprint`], and may write a file that stands in for the table in a
/// [`Comparison`](crate::Comparison).
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "nothing is read until `run`"]
pub struct Fingerprinter {
    input: Input,
    key: Vec<String>,
    rules: Rules,
    out: Option<PathBuf>,
    like: Option<PathBuf>,
    cells: bool,
    secret_file: Option<PathBuf>,
    resources: Resources,
}

impl Fingerprinter {
    /// Of a table, or of the table that a `.rowdiff` file was made from.
    pub fn new(table: Input) -> Self {
        let (key, rules, out, like, cells, secret_file, resources) = Default::default();
        Self { input: table, key, rules, out, like, cells, secret_file, resources }
    }

    /// The columns by which the file's rows are paired. The fingerprint does not depend on them.
    pub fn key(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.key.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Which columns and rows count, and how their values are read. Tolerances are refused.
    pub fn rules(mut self, rules: Rules) -> Self {
        self.rules = rules;
        self
    }

    /// Writes each row's key and digest to this file, whose name ends in `.rowdiff`.
    pub fn out(mut self, file: impl Into<PathBuf>) -> Self {
        self.out = Some(file.into());
        self
    }

    /// Takes the key, the choice of columns, their types and the rules from such a file.
    pub fn like(mut self, file: impl Into<PathBuf>) -> Self {
        self.like = Some(file.into());
        self
    }

    /// Adds two bytes a cell to the file, by which a comparison can tell which columns differ.
    pub fn cells(mut self, cells: bool) -> Self {
        self.cells = cells;
        self
    }

    /// Keys every hash with the secret in this file, so that neither the fingerprint nor the file shows a value.
    pub fn secret_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.secret_file = Some(file.into());
        self
    }

    /// The memory and threads to use.
    pub fn resources(mut self, resources: Resources) -> Self {
        self.resources = resources;
        self
    }

    /// Reads the table, once.
    pub fn run(self) -> Result<Fingerprint> {
        catch_panic(Error::internal, || self.make())
    }

    fn check(&self) -> Result<()> {
        self.rules
            .check_for(Command::Fingerprint, "a fingerprint is of one table's exact values, which a secret can hide")?;
        self.rules.check()?;

        let Some(out) = &self.out else {
            return if self.cells { Err(Error::usage("--cells needs --out")) } else { Ok(()) };
        };
        if !Input::path(out).is_fingerprint() {
            return Err(Error::usage("--out: the name of a fingerprint file ends in .rowdiff"));
        }
        let mut guard = Guard::default();
        guard.protect_input(&self.input);
        self.secret_file.iter().for_each(|file| guard.protect(file));
        guard.check(out)
    }

    fn make(self) -> Result<Fingerprint> {
        self.check()?;
        let (runtime, secret) = (&Runtime::new(&self.resources)?, &Secret::read(self.secret_file.as_deref())?);
        if self.input.is_fingerprint() {
            return self.recorded(secret, runtime);
        }
        let Self { input, mut key, rules, out, like, cells, .. } = self;
        let like = like.map(|path| read_whole(&Input::path(path), runtime).map(|(file, _)| file)).transpose()?;
        like.iter().try_for_each(|like| like.header.check_secret(secret).map_err(|error| error.within(&like.name)))?;
        let (like, mut notes) = (like.as_ref().map(|like| &like.header), Vec::new());
        if key.is_empty() && like.is_none() && out.is_some() {
            key = input.primary_key(false, runtime)?;
            notes.extend((!key.is_empty()).then(|| format!("the key is the table's primary key, {}", listed(&key, 8))));
        }
        if cells && like.map_or(key.is_empty(), |like| like.key.is_empty()) {
            return Err(Error::usage("--cells needs a key to pair the rows by; give one with --key"));
        }
        let has_cells = cells || out.is_some() && like.is_some_and(|like| like.has_cells);
        let file = out.as_deref().map(|path| FileWriter::create(path, secret.is_given())).transpose()?;
        runtime.progress.begin("reading the table", 1.0);
        let table =
            OpenTable::new(input, Request { key: &key, rules: &rules, like, side: None, has_cells, secret }, runtime)?;
        if let Some(like) = like {
            let lacking: Vec<_> = table.plan.only_in(SOURCE).iter().map(|column| &column.name).collect();
            let added: Vec<_> = table.header.columns.iter().map(|own| &own.name).filter(|own| !like.has(own)).collect();
            for (names, side) in [(lacking, "--like file"), (added, "table")].iter().filter(|own| !own.0.is_empty()) {
                notes.push(format!("only the {side} has {}, so their fingerprints differ", listed(names, 5)));
            }
        }
        file.iter().try_for_each(|file| file.begin(&table.header))?;
        let wanted = if file.is_some() { Wanted::Entries } else { Wanted::Nothing };
        let digested = table.digest(wanted, secret, runtime, || BlockWriter(file.as_ref(), Block::default()))?;
        file.map(|file| file.commit(&digested.trailer)).transpose()?;
        let mut remarks = digested.remarks;
        remarks.advice.extend(notes);
        Ok(Fingerprint::new(digested.trailer, remarks))
    }

    /// What a fingerprint file says, if it is whole.
    fn recorded(self, secret: &Secret, runtime: &Runtime) -> Result<Fingerprint> {
        if self.out.is_some() || self.like.is_some() || !self.key.is_empty() || self.rules != Rules::default() {
            return Err(Error::usage("a fingerprint file has no values, so it takes no key, rules, --like or --out"));
        }
        let (file, trailer) = read_whole(&self.input, runtime)?;
        if secret.is_given() {
            file.header.check_secret(secret).map_err(|error| error.within(&file.name))?;
        }
        let remarks = file.header.exceptions(&trailer);
        Ok(Fingerprint::new(trailer, remarks))
    }
}

fn read_whole(input: &Input, runtime: &Runtime) -> Result<(FileReader, Trailer)> {
    let file = FileReader::open(input, false, runtime)?;
    let (trailer, _) = file.finish(file.read(runtime, |_| Ok(()))?)?;
    Ok((file, trailer))
}

struct BlockWriter<'a>(Option<&'a FileWriter>, Block);

impl EntrySink for BlockWriter<'_> {
    type Output = ();

    fn take(&mut self, entry: Entry, _: &[u8]) -> Result<()> {
        self.0.map_or(Ok(()), |file| file.push(entry, &mut self.1))
    }

    fn finish(mut self) -> Result<()> {
        self.0.map_or(Ok(()), |file| file.flush(&mut self.1))
    }
}
