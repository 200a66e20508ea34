// With that feature, the library brings it.
#[cfg(not(feature = "python"))]
mod allocator;

use std::process::ExitCode;

fn main() -> ExitCode {
    rowdiff::run_command(std::env::args_os()).into()
}
