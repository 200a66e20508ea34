//! Full disks, signals, closed pipes and inputs that change.

use std::io::Write;
use std::process::{Child, Stdio};

use crate::lab::{Done, Lab};

/// A limit on the size of files fails a write as a full disk does, and needs no privileges.
#[cfg(unix)]
const FULL_DISK: &str = "ulimit -f 64;";

fn many_rows(lab: &Lab, rows: u64, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    lab.texts((0..rows).map(|_| format!("{:0100x}", random.u128(..))))
}

/// A run that has read a good deal of its standard input, and waits for more.
fn waiting(lab: &Lab, arguments: &str) -> Child {
    let mut child = lab.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
    let rows: String = (0..300_000).map(|key| format!("{key},some text\n")).collect();
    write!(child.stdin.as_ref().unwrap(), "id,v\n{rows}").unwrap();
    assert!(child.try_wait().unwrap().is_none());
    child
}

#[test]
#[cfg(unix)]
fn a_full_disk_loses_nothing() {
    let lab = Lab::new();
    let (small, source, target) = (lab.texts(["a"]), many_rows(&lab, 150_000, 1), many_rows(&lab, 150_000, 2));
    lab.same(&small, &small, "-k id --out kept/out");
    assert_eq!(lab.run(&format!("capture kept/store {small} -k id")).status, 0);
    assert_eq!(lab.run(&format!("capture large {source} -k id")).status, 0);
    let before = lab.files("kept");
    for (command, words) in [
        (format!("compare {source} {target} -k id --out kept/out --threads 4"), "cannot write kept/out"),
        (format!("compare {source} {small} -k id --out kept/out --out-format csv"), "cannot write kept/out"),
        ("export large --out kept/export.parquet --threads 4".into(), "cannot write kept/export.parquet"),
        (format!("compare {source} {target} -k id --memory 64MB"), "--temp-dir"),
        (format!("capture kept/store {source} --date 9999-01-01"), "cannot write"),
    ] {
        lab.shell(&format!("{FULL_DISK} rowdiff {command}")).assert_refused(&[words, "File too large"]);
        assert!(lab.files("kept") == before, "{command}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_device_is_named_by_every_output() {
    let lab = Lab::new();
    let table = lab.texts(["a"]);
    lab.run(&format!("capture store {table} -k id"));
    let compare = format!("compare {table} {table} -k id");
    for command in [
        format!("{compare} --html"),
        format!("{compare} --suggest"),
        format!("{compare} >"),
        "export store --out".into(),
        "export store --out-option format=parquet --out".into(),
    ] {
        lab.shell(&format!("rowdiff {command} /dev/full")).assert_refused(&["No space left"]);
    }
}

#[test]
#[cfg(unix)]
fn a_run_survives_nohup() {
    let lab = Lab::new();
    let table = lab.texts(["a"]);
    // Opening the pipe waits for its reader, which by then has set up its signals.
    let run = format!("nohup rowdiff compare {table} pipe -k id");
    let done = lab.shell(&format!("mkfifo pipe; {run} & {{ kill -HUP $!; cat {table}; }} > pipe; wait $!"));
    assert!(done.status == 0 && done.stdout.contains("PASSED"), "{done:?}");
}

#[test]
fn a_signal_leaves_the_earlier_reports_and_no_spill_file() {
    let lab = Lab::new();
    let (small, large) = (lab.texts(["a"]), many_rows(&lab, 150_000, 1));
    lab.same(&small, &small, "-k id --out out");
    std::fs::create_dir(lab.path("tmp")).unwrap();
    let before = lab.table("out/overall_test_report");
    // On Windows, only a console sends Ctrl-C.
    for signal in ["INT", "TERM", "KILL"].into_iter().filter(|signal| cfg!(unix) || *signal == "KILL") {
        let mut child = waiting(
            &lab,
            &format!("compare {large} - -k id --out out --html pages/a.html --memory 64MB --temp-dir tmp"),
        );
        let _still_open = child.stdin.take();
        // Another run leaves a live draft alone.
        lab.same(&small, &small, "-k id --html pages/b.html");
        assert_eq!(lab.path("pages").read_dir().unwrap().count(), 3);
        match signal {
            "KILL" => child.kill().unwrap(),
            _ => drop(lab.shell(&format!("kill -{signal} {}", child.id()))),
        }
        let output = child.wait_with_output().unwrap();
        assert!(output.stdout.is_empty() && (output.status.code() == Some(2)) == (signal != "KILL"));
        assert!(lab.table("out/overall_test_report") == before && lab.files("tmp").is_empty());
        assert!(lab.read("pages/a.html").contains("ERROR"));
    }
    lab.same(&small, &small, "-k id --out out --html pages/b.html");
    assert!(!lab.path("out/.rowdiff-staging").exists() && lab.files("pages").into_keys().eq(["a.html", "b.html"]));
}

#[test]
fn a_verdict_that_cannot_be_printed_is_an_error() {
    let lab = Lab::new();
    let table = lab.texts(["a"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Done::of(lab.command(&format!("compare {table} {table}")).stdout(writer).output().unwrap())
        .assert_refused(&["standard output"]);
}

#[test]
fn an_input_that_changes_is_refused() {
    let lab = Lab::new();
    let source = many_rows(&lab, 10, 1);
    let child = waiting(&lab, &format!("compare {source} - -k id"));
    lab.file(&source, "id,v\n");
    Done::of(child.wait_with_output().unwrap()).assert_refused(&["changed while"]);
}

#[test]
fn a_store_has_one_writer_and_outlives_a_killed_one() {
    let lab = Lab::new();
    let table = lab.texts(["a"]);
    lab.run(&format!("capture store {table} -k id --date 2026-01-01"));
    let mut child = waiting(&lab, "capture store -");
    lab.refused(&format!("capture store {table}"), &["another load"]);
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(lab.run("verify store").status, 0);
    assert_eq!(lab.run(&format!("capture store {table} --json")).json()["unchanged"], 1);
}

/// macOS allows a process 256.
#[test]
#[cfg(unix)]
fn few_files_are_open_at_once() {
    let lab = Lab::new();
    let line = |start: String, cell: fn(usize) -> String| start + &(0..300).map(cell).collect::<String>() + "\n";
    for (side, part) in ["a", "b"].into_iter().flat_map(|side| (0..300).map(move |part| (side, part))) {
        let row = line(part.to_string(), if side == "a" { |_| ",x".into() } else { |_| ",y".into() });
        lab.file(&format!("{side}/{part}.csv"), line("id".into(), |column| format!(",c{column}")) + &row);
    }
    for (command, status) in [
        ("compare a b -k id --out out --threads 16", 1),
        ("compare a b -k id --tables --select c1 --out out --patch 'patches/{table}.csv'", 1),
        ("capture store a -k id --select c1", 0),
    ] {
        let done = lab.shell(&format!("ulimit -n 128; rowdiff {command}"));
        assert_eq!(done.status, status, "{done:?}");
    }
}

/// Excel holds a file so.
#[test]
#[cfg(windows)]
fn an_output_that_another_program_has_open_is_named_and_kept() {
    use std::os::windows::fs::OpenOptionsExt;

    const FILE_SHARE_READ: u32 = 1;
    let lab = Lab::new();
    let (table, held) = (lab.texts(["a"]), lab.file("rows.csv", "earlier"));
    let _open = std::fs::File::options().read(true).share_mode(FILE_SHARE_READ).open(lab.path(&held)).unwrap();
    lab.refused(&format!("compare {table} {table} -k id --changed-rows {held}"), &[&held, "has it open"]);
    assert!(lab.read(&held) == "earlier" && lab.files("").len() == 2);
}
