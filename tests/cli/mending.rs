use serde_json::{Value, json};

use crate::capture::load;
use crate::lab::{Lab, column};

#[track_caller]
fn mend(lab: &Lab, command: &str) -> String {
    let done = lab.run(command);
    assert_eq!([done.status, lab.run("verify store").status], [0, 0], "{}", done.stderr);
    done.stderr
}

#[track_caller]
fn exported(lab: &Lab, flags: &str) -> Vec<String> {
    mend(lab, &format!("export store --out out/rows.parquet {flags}"));
    lab.table("out")
}

/// A field of each entry of a list in the log.
fn logged(lab: &Lab, list: &str, field: &str) -> String {
    let log = lab.run("log store --json").json();
    let values = log[list].as_array().unwrap().iter().map(|entry| entry[field].to_string().replace('"', ""));
    values.collect::<Vec<_>>().join(" ")
}

#[test]
fn undo_brings_back_the_rows_columns_types_and_rules() {
    let lab = Lab::new();
    load(&lab, &lab.values(column("Int8", "1|2")), 1, "");
    let tables = || ["store/snapshot", "store/history/rec_eff_dt=2026-01-01"].map(|folder| lab.table(folder));
    let before = tables();
    load(&lab, &lab.values(column("Float64", "1.5|2")), 2, "--tolerance v=0.1");
    load(&lab, &lab.csv("id,v,stray\n1,1.5,x\n2,2,y\n"), 3, "--ignore v");
    mend(&lab, "undo store --to 2026-01-01");
    assert_eq!(tables(), before);
    assert!(!["double", "stray", "tolerance"].iter().any(|word| lab.read("store/rowdiff-store.json").contains(word)));
    assert_eq!(load(&lab, &lab.values(column("Float64", "1.05|2")), 2, ""), [0, 1, 0, 1]);
}

#[test]
fn a_backfill_does_not_keep_the_rules_of_a_load_that_is_taken_back() {
    let lab = Lab::new();
    for (day, flags) in [(1, ""), (4, "--ignore v"), (2, "--backfill")] {
        load(&lab, &lab.texts(["a"]), day, flags);
    }
    mend(&lab, "undo store");
    assert_eq!(load(&lab, &lab.texts(["b"]), 3, ""), [0, 1, 0, 0]);
}

#[test]
fn a_key_that_could_be_hex_or_text_is_not_forgotten() {
    let lab = Lab::new();
    let keys = arrow::array::BinaryArray::from_vec(vec![b"\xbe\xef", b"beef"]);
    load(&lab, &lab.parquet(&[("id", std::sync::Arc::new(keys) as _)]), 1, "");
    lab.refused("forget store --row id=beef", &["as hex"]);
    mend(&lab, r"forget store --row 'id=\xbeef'");
    assert_eq!(exported(&lab, ""), ["id", "62656566"]);
}

#[test]
fn verify_checks_what_the_manifest_says_of_each_date() {
    for (from, to) in [("\"inserted\": 1", "\"inserted\": 9"), ("\"arrow_schema\": \"", "\"arrow_schema\": \"AA")] {
        let lab = Lab::new();
        load(&lab, &lab.texts(["a"]), 1, "");
        lab.file("store/rowdiff-store.json", lab.read("store/rowdiff-store.json").replace(from, to));
        assert_eq!(lab.run("verify store").status, 1, "{to}");
    }
}

#[test]
fn a_mistyped_date_gets_a_note_and_a_cure() {
    let lab = Lab::new();
    let rows = lab.texts(["a"]);
    assert!(mend(&lab, &format!("capture store {rows} -k v --date 2962-03-02")).contains("in the future"));
    lab.refused(&format!("capture store {rows} --date 2026-03-02"), &["rowdiff undo store", "--backfill"]);
    assert!(mend(&lab, "undo store").contains("no loads now"));
    lab.refused("undo store", &["no loads"]);
    assert_eq!(load(&lab, &rows, 1, ""), [1, 0, 0, 0]);
    assert_eq!(logged(&lab, "mendings", "detail"), "took back 2962-03-02");
}

#[test]
fn dry_runs_and_refusals_change_nothing() {
    let lab = Lab::new();
    let (rows, narrow) = (lab.csv("id,v,w\na,1,x\n"), lab.csv("id,v\na,2\n"));
    [(1, ""), (3, ""), (5, "--partial")].into_iter().for_each(|(day, flags)| _ = load(&lab, &rows, day, flags));
    let before = lab.files("store");
    let late = format!("capture store {narrow} --backfill --retire w --date");
    for command in
        ["undo store", "forget store --row id=a", "export store --scd2 --out x.csv", &format!("{late} 2026-01-02")]
    {
        mend(&lab, &format!("{command} --dry-run"));
    }
    lab.refused(&format!("{late} 2026-01-04"), &["partial", "rowdiff undo store --to 2026-01-04"]);
    lab.refused(&format!("capture store {narrow} --date 2026-01-06"), &["--retire w"]);
    lab.refused(&format!("capture store {narrow} --date 2026-01-06 --retire w --max-updated 99%"), &["--max-updated"]);
    for (name, why) in [("id", "is a key"), ("v", "still in the input"), ("x", "not one of")] {
        lab.refused(&format!("capture store {rows} --date 2026-01-06 --retire {name}"), &[why]);
    }
    lab.refused("undo store --to 2026-01-05", &["nothing to take back"]);
    lab.refused("undo store --to 2025-01-03", &["first load is of 2026-01-01"]);
    let empty = lab.csv("id,v,w\n");
    lab.refused(&format!("capture store {empty} --backfill --date 2026-01-01"), &["--max-deleted"]);
    lab.refused("forget store --row id=b", &["nothing was removed"]);
    lab.refused("undo nowhere", &["no store"]);
    assert!(lab.files("store") == before && !lab.path("x.csv").exists() && !lab.path("nowhere").exists());
}

#[test]
fn a_retired_column_updates_no_row_and_may_return() {
    let lab = Lab::new();
    let (wide, narrow) = (lab.csv("id,v,fax\na,1,555\nb,2,556\n"), lab.csv("id,v\na,1\nb,3\n"));
    load(&lab, &wide, 1, "");
    assert_eq!(
        [load(&lab, &narrow, 2, "--retire fax"), load(&lab, &narrow, 3, "--select v")],
        [[0, 1, 0, 1], [0, 0, 0, 2]]
    );
    assert_eq!(load(&lab, &lab.csv("id,fax,v\na,7,1\nb,7,3\n"), 3, "--drop fax"), [0, 0, 0, 2]);
    assert_eq!(exported(&lab, ""), ["id|v", "a|1", "b|3"]);
    assert_eq!(exported(&lab, "--as-of 2026-01-01"), ["id|v|fax", "a|1|555", "b|2|556"]);
    assert_eq!(load(&lab, &wide, 4, "--reset-rules"), [0, 1, 0, 1]);
    assert_eq!([exported(&lab, "")[0].as_str(), &exported(&lab, "--as-of 2026-01-03")[0]], ["id|v|fax", "id|v"]);
}

#[test]
fn a_forgotten_key_is_in_no_file_however_it_was_spelled() {
    let lab = Lab::new();
    load(&lab, &lab.csv("id,v\nzq7x,secret1\nb,1\n"), 1, "--ignore-case=id");
    load(&lab, &lab.csv("id,v\nb,1\n"), 2, "");
    load(&lab, &lab.csv("id,v\nZQ7X,secret2\nb,1\n"), 3, "");
    load(&lab, &lab.csv("id,v\nZQ7X,secret3\nb,1\n"), 4, "");
    mend(&lab, "forget store --row id=Zq7x");
    let is_clean = |text: &str| !text.to_lowercase().contains("zq7x") && !text.contains("secret");
    for (path, bytes) in lab.files("store") {
        assert!(is_clean(&String::from_utf8_lossy(&bytes)), "{path:?}");
    }
    assert_eq!(exported(&lab, "--scd2")[1..], ["b|1|2026-01-01|~"]);
    assert_eq!([logged(&lab, "loads", "inserted"), logged(&lab, "mendings", "action")], ["1 0 0 0", "forget"]);
}

#[test]
fn scd2_gives_each_version_its_dates_under_names_of_their_own() {
    let lab = Lab::new();
    for (day, rows) in [(1, "a,1\nb,2"), (2, "a,5"), (3, "a,5\nb,2")] {
        load(&lab, &lab.csv(format!("id,valid_to\n{rows}\n")), day, "");
    }
    let (header, first) = ("id|valid_to|valid_from|valid_to_1", "a|1|2026-01-01|2026-01-02");
    let all = [header, first, "a|5|2026-01-02|~", "b|2|2026-01-01|2026-01-02", "b|2|2026-01-03|~"];
    assert_eq!(exported(&lab, "--scd2"), all);
    assert_eq!(exported(&lab, "--scd2 --as-of 2026-01-02"), all[..4]);
}

#[test]
fn the_log_has_the_net_change_of_a_date() {
    let lab = Lab::new();
    load(&lab, &lab.texts(["a", "b"]), 1, "");
    load(&lab, &lab.texts(["x", "y"]), 2, "");
    assert_eq!(load(&lab, &lab.texts(["a", "y", "z"]), 2, ""), [1, 1, 0, 1]);
    assert_eq!(["inserted", "updated", "unchanged"].map(|field| logged(&lab, "loads", field)), ["2 1", "0 1", "0 1"]);
}

#[test]
fn a_load_writes_only_the_files_that_it_changes() {
    let lab = Lab::new();
    let rows = lab.csv((0..70_000).fold("id,v\n".to_string(), |text, id| text + &format!("{id},{}\n", id * 7919)));
    [1, 2].into_iter().for_each(|day| _ = load(&lab, &rows, day, ""));
    let snapshot: usize = lab.files("store/snapshot").values().map(Vec::len).sum();
    for (day, input, flags) in [(3, &rows, ""), (4, &lab.csv("id,v\n7,x\n"), "--partial")] {
        let before = lab.files("store");
        load(&lab, input, day, flags);
        let new = lab.files("store").into_iter().filter(|(path, bytes)| before.get(path) != Some(bytes));
        assert!(new.map(|(_, bytes)| bytes.len()).sum::<usize>() < snapshot / 10, "day {day}");
    }
}

#[test]
fn a_wide_store_keeps_repeated_values_small() {
    let (lab, mut random) = (Lab::new(), fastrand::Rng::with_seed(1));
    let (rows, columns) = (2000, 150);
    let mut text = (0..columns).fold("id".to_string(), |text, column| format!("{text},c{column}"));
    for row in 0..rows {
        text += &format!("\n{row}");
        text.extend((0..columns).map(|_| format!(",{}", random.u8(..16))));
    }
    load(&lab, &lab.csv(text), 1, "--option inferSchema=true");
    // A cell has four bits of information.
    assert!(lab.files("store/snapshot").values().map(Vec::len).sum::<usize>() < rows * columns);
}

#[test]
fn a_store_of_format_1_takes_every_mending() {
    let first = "fixtures/every-type.parquet";
    let commands = [
        ("undo store", "format 1 did not record"),
        (&format!("capture store {first} --backfill --date 2025-12-31"), ""),
        ("forget store --row id=3", ""),
        ("export store --scd2 --out versions.parquet", ""),
    ];
    for (command, note) in commands {
        let lab = Lab::with_fixtures();
        std::fs::rename(lab.path("fixtures/store-v1"), lab.path("store")).unwrap();
        assert!(mend(&lab, command).contains(note), "{command}");
        mend(&lab, "export store --as-of 2026-01-01 --out then.parquet");
        assert_eq!(lab.same(first, "then.parquet", "-k id").tally()[0], 2);
    }
}

/// The first release made this store from `a,1 b,2` and then, on one date, from `a,5 b,2` and from `a,1 c,3`.
#[test]
fn loads_of_one_date_in_format_1_are_one_in_the_log() {
    let lab = Lab::with_fixtures();
    std::fs::rename(lab.path("fixtures/store-v1-twice"), lab.path("store")).unwrap();
    let counts = || ["inserted", "updated", "deleted", "unchanged"].map(|field| logged(&lab, "loads", field));
    assert_eq!(counts(), ["2 1", "0 0", "0 1", "0 1"]);
    assert_eq!(load(&lab, &lab.csv("id\na\nc\n"), 3, "--retire v"), [0, 0, 0, 2]);
    assert_eq!(counts(), ["2 1 0", "0 0 0", "0 1 0", "0 1 2"]);
    // The first date's own columns were not recorded, so any may have come later.
    assert_eq!(load(&lab, &lab.csv("id\na\nb\n"), 1, "--backfill"), [0, 0, 0, 2]);
}

/// The fixtures are never made again: every release must open them as they are. Each was made from `fixtures/customers`, with the
/// second day late, `plan` retired on a fourth day, and customer 4 forgotten.
#[test]
fn a_store_of_format_2_or_3_opens_whole_and_goes_back() {
    opens_whole_and_goes_back("fixtures/store-v2", json!([]));
    opens_whole_and_goes_back("fixtures/store-v3", json!([["nullValue", "NA"]]));
}

fn opens_whole_and_goes_back(fixture: &str, options: Value) {
    let lab = Lab::with_fixtures();
    std::fs::rename(lab.path(fixture), lab.path("store")).unwrap();
    assert_eq!(logged(&lab, "mendings", "action"), "backfill retire forget");
    assert_eq!(exported(&lab, "")[0], "id|company|city|exported_at");
    for day in (1..=3).rev() {
        mend(&lab, "undo store");
        mend(&lab, "export store --out then.parquet");
        lab.same(
            &format!("fixtures/customers/2026-03-0{day}.csv"),
            "then.parquet",
            "-k id --drop exported_at --where id<>'4'",
        );
    }
    let again = lab.run("capture store fixtures/customers/2026-03-02.csv --date 2026-03-02 --json").json();
    assert_eq!([&again["inserted"], &again["updated"], &again["unchanged"]], [2, 1, 1]);
    let manifest: Value = serde_json::from_str(&lab.read("store/rowdiff-store.json")).unwrap();
    assert_eq!([&manifest["format_version"], &manifest["options"]], [&json!(3), &options]);
}

#[test]
fn a_manifest_cannot_lead_out_of_its_store() {
    let lab = Lab::with_fixtures();
    let manifest = "fixtures/store-v2/rowdiff-store.json";
    lab.file(manifest, lab.read(manifest).replace(r#""rec_eff_dt""#, r#""../../../x""#));
    lab.refused("capture fixtures/store-v2 fixtures/customers/2026-03-01.csv", &["rowdiff-store.json is damaged"]);
}
