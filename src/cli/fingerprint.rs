//! `rowdiff fingerprint`.

use std::path::PathBuf;

use clap::Args;

use super::flags::{Declared, FINGERPRINT, ResourceFlags, columns, with_options};
use super::terminal::{Terminal, print, print_json, remark};
use crate::error::Result;
use crate::fingerprint::Fingerprinter;
use crate::input::Input;
use crate::rules::Rules;
use crate::wording::quoted;

#[derive(Args)]
pub(super) struct FingerprintCommand {
    /// A file, folder, glob, pipe, URL or database URI, or - for standard input
    table: PathBuf,
    /// Exit with 1 unless the fingerprint is this one
    #[arg(long, value_name = "HEX")]
    expect: Option<String>,
    /// Write each row's key and digest, as a file that `compare` takes in place of the table
    #[arg(long, value_name = "FILE.rowdiff")]
    out: Option<PathBuf>,
    /// The key by which that file's rows are paired [default: a database's primary key, or whole rows]
    #[arg(short, long, value_name = "COLS")]
    key: Vec<String>,
    /// Add two bytes a cell to that file, which tell the columns that differ
    #[arg(long, requires = "out")]
    cells: bool,
    /// Take the key, the columns, their types and the rules from such a file
    #[arg(long, value_name = "FILE.rowdiff")]
    like: Option<PathBuf>,
    /// Key every hash with the secret in this file, so that no value shows
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    rules: Declared<Rules, FINGERPRINT>,
    /// A reading option, such as sep=';' or inferSchema=true
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Reading")]
    option: Vec<String>,
    #[command(flatten)]
    resources: ResourceFlags,
}

impl FingerprintCommand {
    pub fn execute(self, terminal: &Terminal) -> Result<u8> {
        let mut table = with_options(Input::path(&self.table), &self.option, "--option")?;
        crate::capture::recognise_store(&mut table);
        let mut request = Fingerprinter::new(table)
            .key(columns(&self.key, "--key")?)
            .rules(self.rules.options()?)
            .cells(self.cells)
            .resources(self.resources.resources(&terminal.progress)?);
        request = self.out.iter().fold(request, Fingerprinter::out);
        request = self.like.iter().fold(request, Fingerprinter::like);
        request = self.secret_file.iter().fold(request, Fingerprinter::secret_file);
        let found = terminal.showing_progress(|| request.run())?;
        found.exceptions.iter().for_each(|exception| remark("exception", &exception.to_string()));
        found.notes.iter().for_each(|note| remark("note", note));
        match self.json {
            true => print_json(&found)?,
            false => print(&format!("{}\n", found.fingerprint))?,
        }
        let unmet = self.expect.filter(|expected| !found.matches(expected));
        unmet.iter().for_each(|expected| remark("FAILED", &format!("the fingerprint is not {}", quoted(expected))));
        Ok(unmet.is_some().into())
    }
}
