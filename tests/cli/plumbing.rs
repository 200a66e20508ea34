//! What developers expect of any tool: a log, completions, man pages, and errors that keep their source.

use std::error::Error as _;
use std::io;

use rowdiff::{Comparison, Input, Job};

use crate::lab::Lab;

#[test]
fn the_log_has_the_plan_the_path_and_the_spills_but_no_value() {
    let lab = Lab::new();
    let [source, in_order, scattered] = [("a", 1), ("b", 1), ("b", 7)].map(|(mark, step)| {
        let row = |row: usize| format!("SECRET{},SECRET{mark}{:5000}.\n", row * step % 3000, "");
        lab.csv(format!("id,v\n{}", (0..3000).map(row).collect::<String>()))
    });
    for (target, path) in [
        (in_order, &["walking both tables in step", "keys settled in step"][..]),
        (scattered, &["holding 3000 keys in memory", "partitions", "spilling to a new file"]),
    ] {
        let log = lab.run(&format!("compare {source} {target} -k id --memory 64MB -v")).stderr;
        for words in path.iter().chain(&["key 'id': text against text"]) {
            assert!(log.contains(words), "{words:?} is not in {log}");
        }
        assert!(!log.contains("SECRET"));
    }
    let (few, other) = (lab.texts(["a"]), lab.texts(["b"]));
    assert_eq!(lab.run(&format!("compare {few} {other} -k id")).stderr, "");
}

#[test]
fn no_walk_starts_where_a_filter_drops_the_start_of_one_table() {
    let lab = Lab::new();
    let rows = |first: usize| (first..6000).map(|row| format!("{row},{:500}\n", "")).collect::<String>();
    let [all, recent] = [0, 4000].map(|first| lab.csv(format!("id,v\n{}", rows(first))));
    let log = |least| lab.run(&format!("compare {all} {recent} -k id --memory 64MB -v --where 'id >= {least}'"));
    assert!(log(4000).status == 0 && !log(4000).stderr.contains("in step") && log(0).stderr.contains("in step"));
}

#[test]
fn errors_keep_their_source() {
    let lab = Lab::new();
    let compare =
        |path| Comparison::new(Input::path(path), Input::path(lab.path(&lab.texts(["a"])))).run().unwrap_err();
    let kind = |error: &rowdiff::Error| error.source()?.downcast_ref::<io::Error>().map(io::Error::kind);
    assert_eq!(kind(&Job::from_file(lab.path("absent.json")).unwrap_err()), Some(io::ErrorKind::NotFound));
    assert_eq!(kind(&compare(lab.path("absent.csv"))), Some(io::ErrorKind::NotFound));
    let damaged = compare(lab.path(&lab.file("a.parquet", b"PAR1\0\0\xff\xff\x04\0\0\0PAR1")));
    assert!(damaged.source().unwrap().is::<parquet::errors::ParquetError>(), "{damaged}");
    assert!(Job::from_json("{").unwrap_err().source().unwrap().is::<serde_json::Error>());
}

#[test]
fn completions_and_man_pages_have_the_flags() {
    let lab = Lab::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(lab.run(&format!("completions {shell}")).stdout.contains("max-different"), "{shell}");
    }
    assert_eq!(lab.run("man pages/man1").status, 0);
    assert!(lab.read("pages/man1/rowdiff.1").contains(r"rowdiff\-compare(1)"));
    assert!(lab.read("pages/man1/rowdiff-compare.1").contains(r"\-\-max\-different"));
    lab.refused(&format!("man {}", lab.csv("")), &["cannot write"]);
}

#[test]
fn the_short_help_fits_a_screen_and_an_idle_flag_is_refused() {
    let lab = Lab::new();
    for command in ["compare", "run", "fingerprint", "capture"] {
        let [short, long] = ["-h", "--help"].map(|flag| lab.run(&format!("{command} {flag}")).stdout);
        assert!(short.lines().count() <= 30 && short.contains("--memory") && long.contains("--threads"), "{short}");
        assert_eq!(long.contains("--tolerance"), ["compare", "capture"].contains(&command));
    }
    let table = lab.texts(["a"]);
    for flag in ["--only-differences", "--out-format csv", "--out-option sep=;", "--checksums", "--secret-file s"] {
        lab.refused(&format!("compare {table} {table} {flag}"), &[flag.split(' ').next().unwrap(), "needs"]);
    }
}
