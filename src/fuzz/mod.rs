//! What must hold for any input of our own parsers. `fuzz/` runs each check under libFuzzer, and the tests run it on the
//! seeds and past findings in `fixtures/fuzz/`.
//!
//! A check returns whether its input was accepted, and panics if it finds a fault.

mod stored;
mod tables;
mod text;

use std::path::Path;

pub use stored::{fingerprint, manifest};
pub use tables::{csv, json, pages};
pub use text::{jobs, patterns, values};

use crate::{Error, ErrorKind, Resources};

/// Makes every panic of our own code fatal, even one that is caught. A library's decoder may panic on a damaged file.
pub fn abort_on_our_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let ours = Path::new(file!()).ancestors().nth(2);
        if panic.location().zip(ours).is_some_and(|(place, ours)| Path::new(place.file()).starts_with(ours)) {
            eprintln!("{panic}");
            std::process::abort();
        }
    }));
}

fn resources() -> Resources {
    Resources::default().threads(1).memory(128 << 20)
}

/// Any error will do, unless it admits a bug.
#[track_caller]
fn accepted<T>(result: Result<T, Error>) -> Option<T> {
    result.inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Internal, "{error}")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Seeds must be accepted, or the fuzzer would start outside the parser. A finding need only break no rule.
    fn replay(target: &str, check: fn(&[u8]) -> bool) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/fuzz").join(target);
        let mut seeds = 0;
        for entry in folder.read_dir().unwrap().map(Result::unwrap) {
            println!("{}", entry.path().display());
            let is_seed = entry.file_name().to_string_lossy().starts_with("seed-");
            assert!(check(&std::fs::read(entry.path()).unwrap()) || !is_seed);
            seeds += usize::from(is_seed);
        }
        assert!(seeds > 0);
    }

    macro_rules! replayed {
        ($($target:ident),*) => {$(
            #[test]
            fn $target() {
                replay(stringify!($target), super::$target);
            }
        )*};
    }

    replayed!(csv, fingerprint, jobs, json, manifest, pages, patterns, values);
}
