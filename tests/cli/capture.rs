use crate::lab::{Lab, column};

/// Inserted, updated, deleted and unchanged.
#[track_caller]
pub fn load(lab: &Lab, incoming: &str, day: u32, flags: &str) -> [u64; 4] {
    let counts = lab.run(&format!("capture store {incoming} -k id --date 2026-01-{day:02} --json {flags}")).json();
    assert_eq!(lab.run("verify store").status, 0);
    ["inserted", "updated", "deleted", "unchanged"].map(|field| counts[field].as_u64().unwrap())
}

#[test]
fn the_tables_hold_the_data_and_the_audit_columns() {
    let lab = Lab::new();
    load(&lab, &lab.csv("id,v\na,1\nb,2\n,3\nc,4\n"), 1, "--operation-column op --date-column day");
    assert_eq!(load(&lab, &lab.csv("id,v\na,1\nb,9\n,3\nd,5\n"), 2, ""), [1, 1, 1, 2]);
    let snapshot = ["id|v|op|day", "a|1|N|2026-01-01", "b|9|U|2026-01-02", "d|5|I|2026-01-02", "~|3|N|2026-01-01"];
    assert_eq!(lab.table("store/snapshot"), snapshot);
    assert_eq!(lab.table("store/history/day=2026-01-02"), ["id|v|op", "b|9|U", "c|4|D", "d|5|I"]);
    assert_eq!(lab.run("log store --json").json()["loads"][1]["deleted"], 1);
    assert_eq!(lab.run("log store --row id=b --json").json()["versions"][1]["row"]["v"], "9");
}

#[test]
fn rules_are_remembered_replaced_and_reset_without_false_updates() {
    let lab = Lab::new();
    let day = |v: &str, stamp: u32| lab.csv(format!("id,v,stamp\na,{v},{stamp}\n"));
    load(&lab, &day("1.0", 1), 1, "");
    assert_eq!(load(&lab, &day("1.06", 20), 2, "--ignore stamp --tolerance v=0.1"), [0, 0, 0, 1]);
    assert_eq!(lab.table("store/snapshot")[1], "a|1.0|1|N|2026-01-01");
    // Drift is measured from the stored value, so it cannot add up unseen.
    assert_eq!(load(&lab, &day("1.12", 30), 3, ""), [0, 1, 0, 0]);
    let replaced = lab.run(&format!("capture store {} --date 2026-01-04 --tolerance v=0.2", day("1.3", 40)));
    assert!(replaced.stdout.contains("0 updated") && replaced.stderr.contains("remembered rule tolerance"));
    assert_eq!(load(&lab, &day("1.12", 30), 5, "--reset-rules"), [0, 0, 0, 1]);
    assert_eq!(load(&lab, &day("1.12", 60), 6, ""), [0, 1, 0, 0]);
}

#[test]
fn new_rules_do_not_undo_an_update_of_the_same_date() {
    let lab = Lab::new();
    load(&lab, &lab.texts(["a", "b"]), 1, "");
    load(&lab, &lab.texts(["A", "b"]), 2, "");
    assert_eq!(load(&lab, &lab.texts(["A", "c"]), 2, "--ignore-case=v"), [0, 1, 0, 1]);
    assert_eq!(lab.table("store/history/rec_eff_dt=2026-01-02")[1..], ["1|A|U", "2|c|U"]);
    let before = lab.files("store");
    assert_eq!(load(&lab, &lab.texts(["A", "c"]), 2, ""), [0, 0, 0, 2]);
    assert!(lab.files("store") == before);
}

#[test]
fn types_widen_and_text_is_read_as_the_stored_type() {
    let lab = Lab::new();
    load(&lab, &lab.values(column("Int8", "1|2")), 1, "");
    assert_eq!(load(&lab, &lab.values(column("Decimal128(38, 30)", "1|2.5")), 2, ""), [0, 1, 0, 1]);
    assert_eq!(load(&lab, &lab.texts(["1.0", "3"]), 3, ""), [0, 1, 0, 1]);
    assert!(lab.read("store/rowdiff-store.json").contains("decimal(38,30)"));
    assert_eq!(load(&lab, &lab.values(column("Int64", "1|3")), 4, ""), [0, 0, 0, 2]);
    assert!(lab.read("store/rowdiff-store.json").contains("decimal(38,30)"));
    lab.refused(&format!("capture store {} --date 2026-01-05", lab.texts(["1", "n/a"])), &["'v'", "'n/a'"]);
}

#[test]
fn other_types_are_stored_in_text_so_that_they_match_again() {
    for incoming in [column("Binary", "é"), column("Float64", "0.1"), column("Date32", "2026-01-01")] {
        let lab = Lab::new();
        let incoming = lab.values(incoming);
        load(&lab, &lab.texts(["a"]), 1, "");
        assert_eq!([2, 3].map(|day| load(&lab, &incoming, day, "")), [[0, 1, 0, 0], [0, 0, 0, 1]]);
    }
}

#[test]
fn refusals_and_dry_runs_leave_the_store_untouched() {
    let lab = Lab::new();
    load(&lab, &lab.texts(["a", "b", "c"]), 5, "");
    let (before, changed) = (lab.files("store"), lab.texts(["a", "b", "x"]));
    for (incoming, flags, words) in [
        (&*lab.texts(["a"]), "", "--max-deleted"),
        (&lab.csv("id,v\n1,a\n2,b\n77,c\n77,d\n"), "", "'77'"),
        (&lab.csv("id\n1\n2\n3\n"), "", "'v'"),
        (&lab.csv("id,v\n1,a\n2,b\n3,\"c"), "", "cut short"),
        (&lab.csv("id,v,row_opern\n1,a,\n2,b,\n3,c,\n"), "", "audit column"),
        (&lab.csv("id,v,w\n1,a,\n2,b,\n3,c,\n"), "--rename v=w", "stored as 'v'"),
        (&changed, "--date 2026-01-04", "2026-01-05"),
        (&changed, "--date 6.1.2026", "YYYY-MM-DD"),
        (&changed, "--key v", "cannot change"),
        (&changed, "--trim", "cannot change"),
        (&changed, "--ignore id", "is a key"),
    ] {
        lab.refused(&format!("capture store {incoming} {flags}"), &[words]);
    }
    assert_eq!(load(&lab, &changed, 6, "--dry-run"), [0, 1, 0, 2]);
    lab.refused("export store --as-of 2026-01-04 --out then.csv", &["2026-01-05"]);
    assert!(lab.files("store") == before);
    assert_eq!(load(&lab, &lab.texts(["a"]), 6, "--max-deleted 100%"), [0, 0, 2, 1]);

    lab.file("other/notes.txt", "mine");
    lab.refused(&format!("capture other {changed} -k id"), &["not a store"]);
    assert_eq!(lab.files("other").len(), 1);
    lab.file("store/rowdiff-store.json", r#"{"format_version": 99}"#);
    lab.refused(&format!("capture store {changed}"), &["newer"]);
}

#[test]
fn a_refused_first_load_leaves_no_folder() {
    let lab = Lab::new();
    lab.refused(&format!("capture new/store {} -k id", lab.csv("id,v\n1,a\n1,b\n")), &["duplicate key"]);
    assert!(!lab.path("new").exists());
}

#[test]
fn verify_sees_any_file_that_is_lost_changed_or_added() {
    let lab = Lab::new();
    load(&lab, &lab.texts(["a"]), 1, "");
    load(&lab, &lab.texts(["b"]), 2, "");
    for (name, bytes) in lab.files("store").into_iter().filter(|(name, _)| name.contains("part-")) {
        let (name, mut changed) = (format!("store/{name}"), bytes.clone());
        changed[bytes.len() / 2] ^= 1;
        lab.file(&name, changed);
        assert_eq!(lab.run("verify store").status, 1, "{name}");
        std::fs::remove_file(lab.path(&name)).unwrap();
        assert_eq!(lab.run("verify store").status, 1, "{name}");
        lab.file(&name, bytes);
    }
    assert_eq!(lab.run("verify store").status, 0);
    lab.file("store/snapshot/extra.parquet", "");
    assert_eq!(lab.run("verify store").status, 1);
}

#[test]
fn damaged_digests_are_computed_again() {
    let lab = Lab::new();
    load(&lab, &lab.texts(["a"]), 1, "");
    let digests = std::fs::read_dir(lab.path("store/_digests")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(digests, [0; 16]).unwrap();
    assert_eq!(lab.run("verify store").status, 1);
    assert_eq!(load(&lab, &lab.texts(["a"]), 2, ""), [0, 0, 0, 1]);
}

/// The fixture is never made again: every release must open it as it is.
#[test]
fn a_store_of_format_1_opens_whole_and_takes_more_loads() {
    let lab = Lab::with_fixtures();
    std::fs::rename(lab.path("fixtures/store-v1"), lab.path("store")).unwrap();
    let first = "fixtures/every-type.parquet";
    let assert_history = || {
        assert_eq!(lab.run("export store --as-of 2026-01-01 --out then.parquet").status, 0);
        assert_eq!(lab.same(first, "then.parquet", "-k id").tally()[0], 2);
        let versions = lab.run("log store --row id=2 --json").json()["versions"].take();
        assert!(versions[1]["operation"] == "D" && versions[1]["date"] == "2026-01-02");
    };
    assert_history();
    assert_eq!(lab.run("verify store").status, 0);
    assert_eq!(load(&lab, first, 3, ""), [1, 1, 1, 0]);
    assert_history();
}

/// The counts of a load of `input` on a later date than the one before.
fn updates(lab: &Lab, store: &str, input: &str, day: u8, flags: &str) -> serde_json::Value {
    lab.run(&format!("capture {store} {input} -k id --date 2026-01-0{day} {flags} --json")).json()["updated"].take()
}

#[test]
fn a_quoted_empty_field_is_null_only_to_a_store_that_was_made_so() {
    let lab = Lab::new();
    let (null, empty) = (lab.texts([""]), lab.texts(["\"\""]));
    for (store, expected) in [("new", 1), ("old", 0)] {
        updates(&lab, store, &null, 1, "");
        let manifest = format!("{store}/rowdiff-store.json");
        if store == "old" {
            make_old(&lab, &manifest);
        }
        assert_eq!([updates(&lab, store, &empty, 2, ""), updates(&lab, store, &null, 3, "")], [expected; 2], "{store}");
    }
}

#[test]
fn a_store_takes_raw_bytes_only_in_a_binary_column() {
    let lab = Lab::new();
    let (dump, reading) =
        (lab.file("dump.txt", b"1\t\xff\x01\n2\tab\n"), "--option dialect=mysql-outfile --option columns=id,v");
    lab.refused(&format!("capture store {dump} -k id {reading}"), &["--type v=binary"]);
    updates(&lab, "store", &dump, 1, &format!("{reading} --type v=binary"));
    assert_eq!(updates(&lab, "store", &lab.texts(["FF01", "\\x6162"]), 2, "--reset-rules --type v=binary"), 0);
    assert_eq!(lab.table("store/snapshot")[1..], ["1|ff01|N|2026-01-01", "2|6162|N|2026-01-01"]);
}

#[test]
fn a_quoted_null_value_in_a_file_that_quotes_everything_is_stored_as_null_and_updates_neither() {
    let lab = Lab::new();
    let quoted = lab.csv("\"id\",\"v\"\n\"1\",\"NA\"\n\"2\",\"NA\"\n\"3\",\"NA\"\n");
    updates(&lab, "store", &lab.texts(["NA", ""]), 1, "");
    assert_eq!(updates(&lab, "store", &quoted, 2, "--option nullValue=NA"), 0);
    assert_eq!(lab.table("store/snapshot")[1..], ["1|NA|N|2026-01-01", "2|~|N|2026-01-01", "3|~|I|2026-01-02"]);
}

#[test]
fn bare_hex_is_stored_as_bytes_only_once_an_option_says_which() {
    let lab = Lab::new();
    load(&lab, &lab.values(column("Binary", "a|b|c")), 1, "");
    assert_eq!(load(&lab, &lab.texts(["61", "xy", "0x64"]), 2, ""), [0, 2, 0, 1]);
    let bare = lab.texts(["beef", "7879", "64"]);
    lab.refused(&format!("capture store {bare} --date 2026-01-03"), &["'beef'", "binaryFormat"]);
    assert_eq!(load(&lab, &bare, 3, "--option binaryFormat=hex"), [0, 1, 0, 2]);
    assert_eq!(lab.table("store/snapshot")[1], "1|beef|U|2026-01-03");
    load(&lab, &lab.texts(["beef", "xy", "d"]), 4, "--option binaryFormat=raw");
    assert_eq!(lab.table("store/snapshot")[1], "1|62656566|U|2026-01-04");
}

#[test]
fn a_quoted_null_value_is_null_only_to_a_store_that_was_made_so() {
    // The first file takes the SIMD tokenizer, and the second the careful one.
    for quoted in ["id,v\n1,\"NA\"\n2,\"\"\n", "id,v,\n1,\"NA\",\n2,\"\",\n"] {
        let lab = Lab::new();
        let (bare, quoted) = (lab.texts(["NA", "\"\""]), lab.csv(quoted));
        for (store, expected) in [("new", 1), ("old", 0)] {
            updates(&lab, store, &bare, 1, "--option nullValue=NA");
            let manifest = format!("{store}/rowdiff-store.json");
            if store == "old" {
                make_old(&lab, &manifest);
            }
            assert_eq!(updates(&lab, store, &quoted, 2, "--option nullValue=NA"), expected, "{store}");
        }
    }
}

#[test]
fn a_load_counts_the_empty_strings_of_a_file_that_quotes_everything() {
    let lab = Lab::new();
    let quoted = lab.csv("\"id\",\"v\"\n\"1\",\"\"\n\"2\",\"a\"\n");
    for (store, flags, note, row) in [
        ("text", "", "1 quoted cell stored as the empty string", "1||I|2026-01-01"),
        ("null", "--option nullValue=", "1 cell ambiguous", "1|~|I|2026-01-01"),
    ] {
        let done = lab.run(&format!("capture {store} {quoted} -k id --date 2026-01-01 {flags}"));
        assert!(done.stderr.contains(note) && done.stderr.lines().count() == 1, "{done:?}");
        assert_eq!(lab.table(&format!("{store}/snapshot"))[1], row);
    }
}

#[test]
fn nan_survives_a_store_and_its_json_export() {
    let lab = Lab::new();
    let floats = lab.values(column("Float64", "NaN|-inf|1.5"));
    load(&lab, &floats, 1, "");
    assert_eq!(lab.run("export store --out now.jsonl").status, 0);
    assert!(lab.read("now.jsonl").contains(r#"{"id":1,"v":"NaN"}"#));
    lab.same(&floats, "now.jsonl", "-k id");
    assert_eq!(load(&lab, "now.jsonl", 2, ""), [0, 0, 0, 3]);

    let bare = lab.file("bare.jsonl", "{\"id\":1,\"v\":[NaN]}\n");
    updates(&lab, "documents", &lab.texts(["[1]"]), 1, "--type v=json");
    assert_eq!([2, 3].map(|day| updates(&lab, "documents", &bare, day, "")), [1, 0]);
}

#[test]
fn text_that_mysql_dumped_stays_its_own_bytes_in_a_store() {
    let lab = Lab::new();
    let dump = lab.file("dump.txt", "1\t6162\n2\t0x41\n");
    let (same, decoded) = (lab.values(column("Binary", "6162|0x41")), lab.values(column("Binary", "ab|A")));
    for key in ["id", "v"] {
        let capture = format!("capture {key} -k {key} --json --max-deleted 100% --date");
        lab.run(&format!("{capture} 2026-01-01 {dump} --option dialect=mysql-outfile --option columns=id,v"));
        let unchanged =
            |input: &str, day: u8| lab.run(&format!("{capture} 2026-01-0{day} {input}")).json()["unchanged"].take();
        assert_eq!([unchanged(&same, 2), unchanged(&decoded, 3), unchanged(&decoded, 4)], [2, 0, 2], "{key}");
    }
}

/// Makes a store one that began in format 1, which format 2 knew by the lack of a field.
pub fn make_old(lab: &Lab, manifest: &str) {
    lab.file(manifest, lab.read(manifest).replace("\"format_version\": 3,", "\"format_version\": 2,"));
}
