use std::process::ExitCode;

fn main() -> ExitCode {
    rowdiff::run_command(std::env::args_os()).into()
}
