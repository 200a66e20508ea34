//! `--memory` caps resident memory.
#![cfg(target_os = "linux")]

use crate::lab::{Done, Lab};

const LEAST: u64 = 64_000_000;

#[track_caller]
fn capped(lab: &Lab, before: &str, arguments: &str) -> Done {
    // The kernel keeps the highest mark, so only the last moments go unseen.
    let watch = "while grep VmHWM /proc/$!/status; do sleep 0.01; done >peak 2>/dev/null; wait $!";
    let done = lab.shell(&format!("{before} rowdiff {arguments} --memory {LEAST} & {watch}"));
    let peak: u64 = lab.read("peak").split_whitespace().nth_back(1).unwrap().parse().unwrap();
    assert!((4 << 20..=LEAST).contains(&(peak * 1024)), "{arguments} took {peak} KiB");
    done
}

fn table(lab: &Lab, rows: u64, width: usize, key: fn(u64) -> u64, mark: &str) -> String {
    let line = |row: u64| {
        format!("{},{mark}{}\n", key(row), format!("{:016x}", row.wrapping_mul(0x9e37_79b9_7f4a_7c15)).repeat(width))
    };
    lab.csv(format!("id,v\n{}", (0..rows).map(line).collect::<String>()))
}

#[test]
fn the_cap_holds_when_every_row_differs_whatever_the_shape() {
    let unique: fn(u64) -> u64 = |row| row;
    for (rows, width, key, keys) in [(200_000, 12, unique, 200_000), (200_000, 12, |_| 0, 1), (400, 8000, unique, 400)]
    {
        let lab = Lab::new();
        let (source, target) = (table(&lab, rows, width, key, "a"), table(&lab, rows, width, key, "b"));
        let done = capped(&lab, &format!("cat {target} |"), &format!("compare {source} - -k id --json --out out"));
        assert_eq!((done.dataset().tally(), done.dataset().unmatched()), ([0, keys, 0, 0], format!("v={rows}")));
        assert!(done.json()["stats"]["spilled_bytes"] != 0);
    }
}

#[test]
fn the_cap_holds_for_a_store() {
    let lab = Lab::new();
    let [first, second] = ["a", "b"].map(|mark| table(&lab, 200_000, 12, |row| row, mark));
    for arguments in [
        &*format!("capture store {first} -k id --date 2026-01-01"),
        &format!("capture store {second} --date 2026-01-02"),
        "export store --as-of 2026-01-01 --out then.jsonl",
        "log store --row id=7",
        "verify store",
        &format!("compare {first} then.jsonl -k id"),
    ] {
        assert_eq!(capped(&lab, "", arguments).status, 0, "{arguments}");
    }
}

#[test]
fn small_inputs_never_touch_the_disk() {
    let done = Lab::with_fixtures().run("run fixtures/job.json --json --memory 64MB");
    assert_eq!(done.json()["stats"]["spilled_bytes"], 0);
}

#[test]
fn the_cap_holds_when_short_rows_are_padded() {
    let lab = Lab::new();
    let header: String = (1..1000).map(|column| format!(",c{column}")).collect();
    let [source, target] = [",a", ",b"].map(|last| {
        lab.csv(format!("id{header}{}{last}\n", (0..20_000).map(|row| format!("\n{row}")).collect::<String>()))
    });
    let done = capped(&lab, "", &format!("compare {source} {target} -k id --option mode=PERMISSIVE --json"));
    assert_eq!((done.dataset().tally(), done.dataset().unmatched()), ([19_999, 1, 0, 0], "c1=1".into()));
}
