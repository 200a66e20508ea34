//! `rowdiff capture`, and the commands that read or mend a store.

use std::path::PathBuf;

use clap::Args;

use super::flags::{CAPTURE, Declared, ResourceFlags, columns, settings, with_options};
use super::terminal::{Terminal, print, print_json, remark};
use crate::capture::{Capture, Load, Mending, Store, Version};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::rules::Rules;
use crate::wording::{counted, grouped, printable, quoted};

#[derive(Args)]
pub(super) struct CaptureCommand {
    /// The store's folder, which the first load makes
    store: PathBuf,
    /// The export: a file, folder, glob, pipe, URL or database, or - for standard input
    incoming: PathBuf,
    /// The key columns, needed on the first load only
    #[arg(short, long, value_name = "COLS")]
    key: Vec<String>,
    /// Store these columns, but never take a change in them for an update
    #[arg(long, value_name = "COLS")]
    ignore: Vec<String>,
    /// The load's date [default: today in UTC]
    #[arg(long, value_name = "YYYY-MM-DD")]
    date: Option<String>,
    /// The export has only some of the rows, so delete none
    #[arg(long)]
    partial: bool,
    /// The date may be before the store's latest; every other date still exports as before
    #[arg(long, requires = "date")]
    backfill: bool,
    /// The export no longer has these columns
    #[arg(long, value_name = "COLS")]
    retire: Vec<String>,
    /// Refuse a load that deletes more of the rows than this
    #[arg(long, value_name = "N%", default_value = "50%")]
    max_deleted: String,
    /// Refuse a load that updates more of the rows than this
    #[arg(long, value_name = "N%", default_value = "100%")]
    max_updated: String,
    /// Count and check, but write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the counts as one JSON object
    #[arg(long)]
    json: bool,
    /// On the first load, name the column of I, U, D and N [default: row_opern]
    #[arg(long, value_name = "NAME")]
    operation_column: Option<String>,
    /// On the first load, name the column of dates [default: rec_eff_dt]
    #[arg(long, value_name = "NAME")]
    date_column: Option<String>,
    #[command(flatten)]
    rules: Declared<Rules, CAPTURE>,
    /// Forget the remembered ignore list, rules and reading options
    #[arg(long, help_heading = "Rules")]
    reset_rules: bool,

    /// A reading option, such as sep=';' or inferSchema=true
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Reading")]
    option: Vec<String>,
    #[command(flatten)]
    resources: ResourceFlags,
}

impl CaptureCommand {
    pub fn execute(self, terminal: &Terminal) -> Result<u8> {
        let mut capture =
            Capture::new(&self.store, with_options(Input::path(&self.incoming), &self.option, "--option")?)
                .key(columns(&self.key, "--key")?)
                .partial(self.partial)
                .backfill(self.backfill)
                .retire(columns(&self.retire, "--retire")?)
                .max_deleted(percent(&self.max_deleted, "--max-deleted")?)
                .max_updated(percent(&self.max_updated, "--max-updated")?)
                .dry_run(self.dry_run)
                .rules(self.rules.options()?)
                .reset_rules(self.reset_rules)
                .resources(self.resources.resources(&terminal.progress)?);
        for list in self.ignore.chunks(1) {
            capture = capture.ignore(if list[0].is_empty() { Vec::new() } else { columns(list, "--ignore")? });
        }
        capture = self.date.iter().fold(capture, Capture::date);
        capture = self.operation_column.iter().fold(capture, Capture::operation_column);
        capture = self.date_column.iter().fold(capture, Capture::date_column);
        let load = terminal.showing_progress(|| capture.run())?;
        load.notes.iter().for_each(|note| remark("note", note));
        let [inserted, updated, deleted, unchanged] = counts(&load);
        let ending = ending(self.dry_run);
        let printed = match self.json {
            true => print_json(&load),
            false => print(&format!(
                "{}: {inserted} inserted, {updated} updated, {deleted} deleted, {unchanged} unchanged{ending}\n",
                load.date
            )),
        };
        status_of_change(printed, self.dry_run)
    }
}

/// A change that was made is no failure, or a retry would make another.
fn status_of_change(printed: Result<()>, dry_run: bool) -> Result<u8> {
    match printed {
        Err(error) if dry_run => return Err(error),
        Err(error) => remark("note", &format!("the store has been changed; {error}")),
        Ok(()) => {}
    }
    Ok(0)
}

fn percent(text: &str, flag: &str) -> Result<f64> {
    // Without its sign, 0.5 could mean a half, or half of a percent.
    let percent = text
        .trim()
        .strip_suffix('%')
        .map_or_else(|| text.parse::<u8>().ok().map(f64::from), |number| number.trim().parse().ok());
    percent.ok_or_else(|| Error::usage(format!("{flag} takes a percentage such as 80%, not {}", quoted(text))))
}

fn ending(dry_run: bool) -> &'static str {
    if dry_run { " (a dry run: nothing was written)" } else { "" }
}

fn counts(load: &Load) -> [String; 4] {
    [load.inserted, load.updated, load.deleted, load.unchanged].map(grouped)
}

#[derive(Args)]
pub(super) struct StoreFlags {
    /// The store's folder
    store: PathBuf,
    #[command(flatten)]
    resources: ResourceFlags,
}

impl StoreFlags {
    fn open(&self, terminal: &Terminal) -> Result<Store> {
        Ok(Store::at(&self.store).resources(self.resources.resources(&terminal.progress)?))
    }

    pub fn verify(self, terminal: &Terminal) -> Result<u8> {
        let store = self.open(terminal)?;
        let problems = terminal.showing_progress(|| store.verify())?;
        let lines: String = problems.iter().map(|problem| format!("  {}\n", printable(problem))).collect();
        match problems.is_empty() {
            true => print("OK  the files are whole, and the history replays to the snapshot\n").map(|()| 0),
            false => print(&format!("DAMAGED\n{lines}")).map(|()| 1),
        }
    }
}

#[derive(Args)]
pub(super) struct LogCommand {
    /// Show this key's versions instead; give it once for each key column
    #[arg(long, value_name = "COL=VALUE")]
    row: Vec<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlags,
}

#[derive(serde::Serialize)]
#[serde(untagged)]
enum Log {
    Loads { loads: Vec<Load>, mendings: Vec<Mending> },
    Versions { versions: Vec<Version> },
}

impl LogCommand {
    pub fn execute(self, terminal: &Terminal) -> Result<u8> {
        let (store, key) = (self.store.open(terminal)?, settings(&self.row, "--row")?);
        let log = if key.is_empty() {
            Log::Loads { loads: store.loads()?, mendings: store.mendings()? }
        } else {
            Log::Versions { versions: terminal.showing_progress(|| store.versions(&key))? }
        };
        match &log {
            _ if self.json => print_json(&log)?,
            Log::Loads { loads, mendings } => print(&(loads_table(loads) + &mending_lines(mendings)))?,
            Log::Versions { versions } if versions.is_empty() => print("The store has no version of this key.\n")?,
            Log::Versions { versions } => print(&version_lines(versions))?,
        }
        Ok(0)
    }
}

fn loads_table(loads: &[Load]) -> String {
    let width = loads.iter().flat_map(counts).map(|count| count.len()).fold(9, usize::max);
    let line = |date: &str, counts: [String; 4], input: &str| {
        format!("{date:10}{}  {input}\n", counts.map(|count| format!("  {count:>width$}")).concat())
    };
    let heading = line("date", ["inserted", "updated", "deleted", "unchanged"].map(String::from), "input");
    let input = |load: &Load| {
        let earlier = load.earlier_inputs.len() as u64;
        let earlier = if earlier > 0 { format!(", after {}", counted(earlier, "earlier load")) } else { String::new() };
        printable(&load.input) + &earlier + if load.partial { " (partial)" } else { "" }
    };
    std::iter::once(heading).chain(loads.iter().map(|load| line(&load.date, counts(load), &input(load)))).collect()
}

fn mending_lines(mendings: &[Mending]) -> String {
    let line = |Mending { action, detail, mended_at, .. }: &Mending| {
        printable(&format!("{mended_at}  {action:8}  {detail}")) + "\n"
    };
    mendings.first().map(|_| "\n".to_string()).into_iter().chain(mendings.iter().map(line)).collect()
}

/// One line for each version. An update shows only what it changed.
fn version_lines(versions: &[Version]) -> String {
    let shown = |value: &Option<String>| value.as_deref().map_or("NULL".into(), quoted);
    let line = |(index, version): (usize, &Version)| {
        let values = version.values.iter();
        let parts: Vec<String> = match index.checked_sub(1).filter(|_| version.operation == "U") {
            Some(before) => {
                let changed = values.zip(&versions[before].values).filter(|(new, old)| new != old);
                changed
                    .map(|((name, new), (_, old))| format!("{} {} -> {}", printable(name), shown(old), shown(new)))
                    .collect()
            }
            None => values.map(|(name, value)| format!("{} {}", printable(name), shown(value))).collect(),
        };
        format!("{}  {}  {}\n", version.date, printable(&version.operation), parts.join(", "))
    };
    versions.iter().enumerate().map(line).collect()
}

#[derive(Args)]
pub(super) struct ExportCommand {
    /// The file to write: .parquet, or .csv, .tsv or .jsonl with or without .gz or .zst
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The rows as they were at the end of this date [default: as they are now]
    #[arg(long, value_name = "YYYY-MM-DD")]
    as_of: Option<String>,
    /// Write each version of each key, with valid_from and valid_to
    #[arg(long)]
    scd2: bool,
    /// Check what would be read, but write nothing
    #[arg(long)]
    dry_run: bool,
    /// An option for the file, such as compression=zstd or escapeFormulas=true
    #[arg(long, value_name = "NAME=VALUE")]
    out_option: Vec<String>,
    #[command(flatten)]
    store: StoreFlags,
}

impl ExportCommand {
    pub fn execute(self, terminal: &Terminal) -> Result<u8> {
        let mut store = self.store.open(terminal)?.dry_run(self.dry_run);
        store.export_options = settings(&self.out_option, "--out-option")?
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let export = if self.scd2 { Store::export_scd2 } else { Store::export };
        terminal.showing_progress(|| export(&store, &self.out, self.as_of.as_deref())).map(|()| 0)
    }
}

#[derive(Args)]
pub(super) struct UndoCommand {
    /// Take back every date after this one [default: the latest date alone]
    #[arg(long, value_name = "YYYY-MM-DD")]
    to: Option<String>,
    #[command(flatten)]
    mend: MendFlags,
}

impl UndoCommand {
    pub fn execute(self, terminal: &Terminal) -> Result<u8> {
        self.mend.run(terminal, |store| store.undo(self.to.as_deref()))
    }
}

#[derive(Args)]
pub(super) struct ForgetCommand {
    /// The key to remove; give it once for each key column
    #[arg(long, value_name = "COL=VALUE", required = true)]
    row: Vec<String>,
    #[command(flatten)]
    mend: MendFlags,
}

impl ForgetCommand {
    pub fn execute(self, terminal: &Terminal) -> Result<u8> {
        self.mend.run(terminal, |store| store.forget(&settings(&self.row, "--row")?))
    }
}

#[derive(Args)]
struct MendFlags {
    /// Say what would be done, but write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlags,
}

impl MendFlags {
    fn run(&self, terminal: &Terminal, mend: impl FnOnce(&Store) -> Result<Mending>) -> Result<u8> {
        let store = self.store.open(terminal)?.dry_run(self.dry_run);
        let mending = terminal.showing_progress(|| mend(&store))?;
        mending.notes.iter().for_each(|note| remark("note", note));
        let printed = if self.json {
            print_json(&mending)
        } else {
            print(&format!("{}{}\n", mending.detail, ending(self.dry_run)))
        };
        status_of_change(printed, self.dry_run)
    }
}
