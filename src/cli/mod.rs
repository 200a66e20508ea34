//! The command line: flags become settings, and results become text and an exit status.

mod capture;
mod compare;
mod fingerprint;
mod flags;
mod git;
mod stale;
mod terminal;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::terminal::{Terminal, print, remark};
use crate::error::{Error, Result, catch_panic};
use crate::input::without_secrets;
use crate::value::Zone;

/// The flags that a newcomer needs, which are all that `-h` shows of these commands.
const FIRST_FLAGS: [(&str, &str); 4] = [
    ("run", "show json html markdown junit changed-rows patch suggest memory"),
    ("compare", "key tables select drop tolerance where option show json html changed-rows out memory"),
    ("fingerprint", "expect out key like secret-file json select drop where option memory"),
    ("capture", "key ignore date partial max-deleted dry-run json drop rename type option memory"),
];

/// The flags whose value is optional, and so must follow `=`.
const TAKE_EQUALS: [&str; 6] =
    ["--tables", "--ordered", "--trim", "--ignore-case", "--empty-is-null", "--ignore-order"];

static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{} (time zone rules {})", env!("CARGO_PKG_VERSION"), Zone::release()));

/// Compares two tables by key, however large, in a fixed amount of memory.
#[derive(Parser)]
#[command(name = "rowdiff", bin_name = "rowdiff", version = VERSION.as_str(), max_term_width = 120)]
#[command(after_help = "Exit status: 0 PASSED, 1 FAILED, 2 error.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Log the plan, the path taken, partitions and spills to standard error
    #[arg(short, long, global = true, display_order = 100)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Compare two tables, and say why they differ
    Compare(Box<compare::CompareCommand>),
    /// Run a job file of one or more comparisons
    Run(compare::RunCommand),
    /// Show what changed in a table, as git's diff command
    GitDiff(git::GitCommand),
    /// Hash a table's rows, or write a file that stands in for it
    Fingerprint(Box<fingerprint::FingerprintCommand>),
    /// Load an export into a store's snapshot and history tables
    Capture(Box<capture::CaptureCommand>),
    /// List a store's loads, or one key's versions
    Log(capture::LogCommand),
    /// Write a store's rows as they are now, or were on a date
    Export(capture::ExportCommand),
    /// Check that a store is whole; exit with 1 if it is not
    Verify(capture::StoreFlags),
    /// Take back a store's latest date, or all after a date
    Undo(capture::UndoCommand),
    /// Remove every version of a key from a store
    Forget(capture::ForgetCommand),
    /// Print a shell's completions for this command
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Man {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

/// Runs the `rowdiff` command with these arguments, the program's name first, and returns its exit status.
///
/// It takes over the process: its signals, its panic hook, its logger and the settings of its allocator.
pub fn run_command(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let Arguments { command, verbose } = match parse(&arguments) {
        Ok(arguments) => arguments,
        Err(error) => return refuse(&error, &arguments),
    };
    if verbose {
        // It fails only if the calling program has a logger already, which then gets the lines.
        let _ = env_logger::Builder::new().filter_module("rowdiff", log::LevelFilter::Debug).try_init();
    }
    // Decoders may panic on corrupt files. Every panic is caught, and reported as an error.
    std::panic::set_hook(Box::new(|_| {}));
    let terminal = Terminal::new();
    let retract = |error: &Error| stale::retract(&arguments, true, &error.to_string());
    let status = catch_panic(Error::internal, || match command {
        Command::Compare(command) => {
            command.job(&terminal).inspect_err(retract).and_then(|job| command.display.run(job, &terminal))
        }
        Command::Run(command) => {
            command.job(&terminal).inspect_err(retract).and_then(|job| command.display.run(job, &terminal))
        }
        Command::GitDiff(command) => command.execute(&terminal),
        Command::Fingerprint(command) => command.execute(&terminal),
        Command::Capture(command) => command.execute(&terminal),
        Command::Log(command) => command.execute(&terminal),
        Command::Export(command) => command.execute(&terminal),
        Command::Verify(command) => command.verify(&terminal),
        Command::Undo(command) => command.execute(&terminal),
        Command::Forget(command) => command.execute(&terminal),
        Command::Completions { shell } => print_completions(shell).map(|()| 0),
        Command::Man { folder } => write_man_pages(&folder).map(|()| 0).map_err(|cause| Error::output(&folder, cause)),
    });
    status.unwrap_or_else(|error| {
        remark("error", &error.to_string());
        2
    })
}

fn parse(arguments: &[OsString]) -> std::result::Result<Arguments, clap::Error> {
    let mut command = Arguments::command();
    if arguments.iter().any(|argument| argument == "-h") {
        for (name, flags) in FIRST_FLAGS {
            let is_first = |flag: &str| flags.split(' ').any(|own| own == flag);
            let brief = |argument: clap::Arg| {
                argument.clone().hide(!argument.get_long().is_none_or(is_first)).help_heading(None)
            };
            command = command.mut_subcommand(name, |own| own.mut_args(brief).after_help("--help lists every flag."));
        }
    }
    Arguments::from_arg_matches(&command.try_get_matches_from(arguments)?)
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "rowdiff", &mut script);
    print(&String::from_utf8_lossy(&script))
}

fn write_man_pages(folder: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    clap_mangen::generate_to(Arguments::command(), folder)
}

/// Prints the help, or what is wrong with the arguments. That may repeat a URL, and so its password.
fn refuse(error: &clap::Error, arguments: &[OsString]) -> u8 {
    let is_apart = |pair: &&[OsString]| {
        let takes_equals = TAKE_EQUALS.iter().any(|flag| pair[0] == *flag);
        takes_equals && !pair[1].to_string_lossy().starts_with('-')
    };
    let flag = arguments.windows(2).find(is_apart).filter(|_| error.kind() == clap::error::ErrorKind::UnknownArgument);
    let tip = flag.map(|pair| format!("\ntip: write a value of {0} as {0}=VALUE\n", pair[0].display()));
    let message = error.to_string();
    let shown =
        arguments.iter().fold(message.clone(), |text, argument| without_secrets(&text, &argument.to_string_lossy()))
            + &tip.unwrap_or_default();
    if error.exit_code() != 0 {
        stale::retract(arguments, false, shown.lines().next().unwrap_or_default());
    }
    let printed = if shown == message { error.print() } else { std::io::stderr().write_all(shown.as_bytes()) };
    if printed.is_ok() && error.exit_code() == 0 { 0 } else { 2 }
}
