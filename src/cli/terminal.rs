//! Standard output and error, the progress bar, and signals.

use std::io::{IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::error::{Error, ErrorKind, Result};
use crate::report::{Report, Screen};
use crate::runtime::Progress;
use crate::wording::printable;

const STEPS: u64 = 1000;

pub(super) struct Terminal {
    pub progress: Progress,
}

impl Terminal {
    /// The first signal stops the run cleanly, and a second one at once. SIGHUP stays as inherited, for `nohup`.
    pub fn new() -> Self {
        let progress = Progress::default();
        for signal in [SIGINT, SIGTERM] {
            let _ = flag::register_conditional_shutdown(signal, 2, progress.cancellation());
            let _ = flag::register(signal, progress.cancellation());
        }
        // With a handler, a write past `ulimit -f` fails with an error instead of killing the process.
        #[cfg(unix)]
        let _ = flag::register(signal_hook::consts::SIGXFSZ, Progress::default().cancellation());
        Self { progress }
    }

    pub fn showing_progress<T>(&self, work: impl FnOnce() -> T) -> T {
        if !std::io::stderr().is_terminal() {
            return work();
        }
        let (running, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let style = ProgressStyle::with_template("{msg:26} [{bar:30}] {percent:>3}%  about {eta} left");
                let bar = ProgressBar::new(STEPS)
                    .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> "));
                while ended.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                    bar.set_position((self.progress.fraction() * STEPS as f64) as u64);
                    bar.set_message(self.progress.step());
                }
                bar.finish_and_clear();
            });
            let _running = running;
            work()
        })
    }
}

/// Prints a result. A failure is an error, since exit status 0 would claim that the tables are equal.
pub(super) fn print(text: &str) -> Result<()> {
    write_out(|out| out.write_all(text.as_bytes()))
}

fn write_out(write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    let written = write(&mut out).and_then(|()| out.flush());
    written.map_err(|cause| {
        Error::new(ErrorKind::Output, format!("cannot write to standard output: {cause}")).caused_by(cause)
    })
}

/// Prints the summary, and the rows that are to be shown. Whoever reads those may stop early, as `head` does.
pub(super) fn print_with_rows(report: &Report) -> Result<()> {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let own_width = terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into());
    let width = own_width.or_else(|| std::env::var("COLUMNS").ok()?.parse().ok()).unwrap_or(Screen::default().width);
    let has_colour = (std::io::stdout().is_terminal() || is_set("GIT_PAGER_IN_USE")) && !is_set("NO_COLOR");
    let mut listed = Ok(());
    write_out(|out| {
        let mut written = out.write_all(report.summary().as_bytes());
        listed = report.write_rows(Screen { width, has_colour }, &mut |text| {
            written = std::mem::replace(&mut written, Ok(())).and_then(|()| out.write_all(text.as_bytes()));
            written.as_ref().map(drop).map_err(|_| Error::usage("nobody reads on"))
        });
        written
    })
    .and(listed)
    .or_else(unless_closed)
}

/// Takes the end of a pipe for no error.
pub(super) fn unless_closed(error: Error) -> Result<()> {
    let cause = std::error::Error::source(&error).and_then(|cause| cause.downcast_ref::<std::io::Error>());
    if cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe) { Ok(()) } else { Err(error) }
}

pub(super) fn print_json(value: &impl serde::Serialize) -> Result<()> {
    write_out(|out| serde_json::to_writer_pretty(&mut *out, value).map_err(Into::into).and_then(|()| writeln!(out)))
}

pub(super) fn remark(label: &str, text: &str) {
    let _ = writeln!(std::io::stderr(), "{label}: {}", printable(text));
}
