//! CSV and JSON as they are really saved.

use std::io::Write;

use crate::lab::{Lab, batch, column, parquet_bytes};

const CLEAN: &str = "id,name,city\n1,Zoë,Köln\n2,Ana,\n";

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn one_table_saved_in_many_ways_is_the_same() {
    let lab = Lab::new();
    let texts = [
        ("csv", format!("\u{feff}{CLEAN}"), ""),
        ("csv", CLEAN.replace('\n', "\r\n"), ""),
        ("csv", CLEAN.replace('\n', "\r"), ""),
        ("csv", CLEAN.replace('\n', "\n\n"), ""),
        ("csv", CLEAN.replace('\n', ",\n"), ""),
        ("csv", CLEAN.trim_end().into(), ""),
        ("csv", CLEAN.replace(',', ";"), ""),
        ("tsv", CLEAN.replace(',', "\t"), ""),
        ("txt", CLEAN.replace(',', "|"), ""),
        ("csv", format!("sep=:\n{}", CLEAN.replace(',', ":")), ""),
        ("csv", format!("Customers,,\n,,\n{CLEAN},,\n"), ""),
        ("csv", "\"id\",\"name\",\"city\"\n\"1\",\"Zoë\",\"Köln\"\n\"2\",\"Ana\",\"\"\n".into(), ""),
        ("csv", CLEAN.replace(',', "::"), "sep=::"),
        ("csv", CLEAN.replace("Ana", "'Ana'"), "\"quote='\""),
        ("csv", CLEAN.replace("2,", "#,\"\n2,"), "comment=#"),
        ("csv", CLEAN.replace(',', ", "), "ignoreLeadingWhiteSpace=true"),
        ("csv", CLEAN.replace(',', " ,"), "IGNORETRAILINGWHITESPACE=true"),
        ("csv", CLEAN.replace("Ana,", "Ana,NULL"), "nullValue=NULL"),
        ("csv", CLEAN.replace("Ana,", "Ana"), "mode=PERMISSIVE"),
        ("csv", format!("{CLEAN}3\n"), "mode=DROPMALFORMED"),
        ("csv", format!("a,b,c\n{CLEAN}"), "skipRows=1"),
        ("json", CLEAN.into(), "format=csv"),
        ("jsonl", "{\"id\":1,\"name\":\"Zo\\u00eb\",\"city\":\"Köln\"}\r\n\n{\"name\":\"Ana\",\"id\":2}".into(), ""),
        (
            "dat",
            "[\n {\"id\": 2, \"name\": \"Ana\"},\n {\"id\": 1,\n \"name\": \"Zoë\", \"city\": \"Köln\"}\n]".into(),
            "",
        ),
    ];
    let bytes = [
        ("csv", format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect(), ""),
        ("csv", encoding_rs::WINDOWS_1252.encode(CLEAN).0.into(), "encoding=latin-1"),
        ("csv.gz", [gzip(&CLEAN[..15]), gzip(&CLEAN[15..])].concat(), ""),
        ("csv.zst", zstd::encode_all(CLEAN.as_bytes(), 1).unwrap(), ""),
    ];
    let texts = texts.into_iter().map(|(ending, text, option)| (ending, text.into_bytes(), option));
    for (ending, bytes, option) in texts.chain(bytes) {
        let flags = if option.is_empty() { "-k id".into() } else { format!("-k id --target-option {option}") };
        assert_eq!(lab.same(&lab.csv(CLEAN), &lab.file(&format!("in#.{ending}"), &bytes), &flags).tally()[0], 2);
        if !option.starts_with("format") && ending != "txt" {
            let piped = lab.pipe(&format!("compare {} - {flags} --json", lab.csv(CLEAN.replace("Ana", "Eva"))), &bytes);
            assert_eq!(piped.dataset().unmatched(), "name=1");
        }
    }
}

#[test]
fn whatever_is_skipped_is_counted() {
    let lab = Lab::new();
    let dataset =
        lab.same(&lab.csv(CLEAN), &lab.csv(format!("March\n{CLEAN},,\n3\n4\n")), "-k id --option mode=DROPMALFORMED");
    assert_eq!(dataset.exceptions(), "skipped_lines=1 skipped_lines=1 skipped_lines=2");
}

#[test]
fn no_header_and_one_column() {
    let lab = Lab::new();
    assert_eq!(lab.compare(&lab.csv("1,a\n"), &lab.csv("1,b\n"), "-k _c0 --option header=false").unmatched(), "_c1=1");
    assert_eq!(lab.compare(&lab.csv("a\nx\ny\n"), &lab.csv("a\nx\n\ny\n"), "").tally(), [2, 0, 0, 1]);
}

#[test]
fn bad_text_names_the_file_the_line_and_the_remedy() {
    let lab = Lab::new();
    let with = |line: &str| format!("{CLEAN}{line}").into_bytes();
    let cut = gzip(CLEAN);
    let cases: [(&str, Vec<u8>, &[&str]); 15] = [
        ("csv", with("3,Bo\n"), &["line 4", "2 fields", "PERMISSIVE"]),
        ("csv", with("3,Bo,Ulm,x\n"), &["line 4", "4 fields"]),
        ("csv", with("3,Bo,\"Ulm\n"), &["line 4", "not closed"]),
        ("csv", with("3, \"Bo\",Ulm\n"), &["line 4", "stray quote"]),
        ("csv", with("3,\"B\\\"o\",Ulm\n"), &["line 4", "escape"]),
        ("csv", encoding_rs::WINDOWS_1252.encode(CLEAN).0.into(), &["line 2", "encoding"]),
        ("csv", CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect(), &["UTF-16"]),
        ("csv", format!("9,Bo,Ulm\n{CLEAN}").into(), &["line 1", "skipRows"]),
        ("csv.gz", cut[..cut.len() - 6].into(), &["cut short"]),
        ("xlsx", b"PK\x03\x04 and so on".into(), &["Excel"]),
        ("jsonl", b"{\"id\":1}\n{\"id\":2,}\n".into(), &["line 2", "not valid JSON"]),
        ("jsonl", b"{\"id\":1,\"id\":2}\n".into(), &["line 1", "twice"]),
        ("json", b"[{\"id\":1},\n{\"id\":2}".into(), &["not closed"]),
        ("json", b"[{\"id\":1},]".into(), &["unless the file is one array"]),
        ("json", b"[1,2]".into(), &["object"]),
    ];
    for (ending, bytes, words) in cases {
        let bad = lab.file(&format!("bad#.{ending}"), bytes);
        lab.refused(&format!("compare {} {bad} -k id", lab.csv(CLEAN)), &[words, &["target", &bad]].concat());
    }
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    let lab = Lab::new();
    let wide = lab.csv((0..=20_000).map(|column| format!("c{column}")).collect::<Vec<_>>().join(","));
    lab.refused(&format!("compare {wide} {wide}"), &["20,000"]);
    let deep = lab.file("deep.jsonl", format!("{{\"v\":{}{}}}", "[".repeat(70), "]".repeat(70)));
    lab.refused(&format!("compare {deep} {deep}"), &["nesting", "64"]);
    let long = lab.texts(["x".repeat(65 << 20)]);
    lab.refused(&format!("compare {long} {long} --memory 2GiB"), &["line 2", "64 MiB"]);
    lab.refused(&format!("compare {long} {long} --memory 64MB"), &["line 2", "--memory"]);
}

#[test]
fn a_quoted_cell_is_text() {
    let lab = Lab::new();
    for (quoted, bare, flags) in [("\"\"", "", ""), ("\"NA\"", "NA", "--option nullValue=NA")] {
        let [quoted, bare] = [quoted, bare].map(|cell| lab.csv(format!("id,v,w\n1,{cell},x\n")));
        assert_eq!(lab.compare(&quoted, &bare, &format!("-k id {flags}")).unmatched(), "v=1");
        assert!(!lab.compare(&quoted, &bare, flags).passed());
    }
    lab.same(&lab.values(column("Utf8", "NA|~")), &lab.texts(["\"NA\"", "NA"]), "--option nullValue=NA");
    let [quoted, bare] = ["\"\"", ""].map(|cell| lab.csv(format!("id,v,w\n1,{cell},x\n")));
    lab.same(&quoted, &bare, "--empty-is-null");

    let nulls = lab.file("nulls.jsonl", "{\"id\":1,\"v\":null}\n");
    lab.same(&nulls, &lab.texts(["\"\""]), "-k id --type v=number");
    for usage in ["-k id", "-k v", ""] {
        assert!(!lab.compare(&lab.texts(["\"\""]), &nulls, usage).passed(), "{usage}");
        lab.same(&lab.texts([""]), &nulls, usage);
    }
}

#[test]
fn where_everything_is_quoted_a_spelling_of_null_equals_both() {
    let lab = Lab::new();
    let everything = lab.csv("\"id\",\"v\"\n\"1\",\"\"\n\"2\",\"NA\"\n");
    for other in [lab.texts(["", ""]), lab.texts(["\"\"", "NA"])] {
        assert_eq!(lab.same(&everything, &other, "-k id --source-option nullValue=NA").exceptions(), "ambiguous=2");
    }
    for (dump, dialect) in [("1\t\\N\n2\tNA\n", "postgres-text"), ("1\t\n2\tNA\n", "mysql-outfile")] {
        let flags = format!("-k id --target-option columns=id,v --target-option dialect={dialect}");
        assert_eq!(lab.same(&everything, &lab.csv(dump), &flags).exceptions(), "ambiguous=1");
    }
    lab.same(&everything, &lab.texts(["", "NA"]), "").assert_excepted("quotes everything");
    let unpaired = lab.compare(&everything, &lab.texts(["\"\"", "NA"]), "").0["rows_only_in"].take();
    assert!(unpaired["source"]["examples"][0][1].is_null() && unpaired["target"]["examples"][0][1] == "");
    let nulls = lab.values(column("Utf8", "~|~"));
    assert_eq!(lab.compare(&everything, &nulls, "-k id --option nullValue=NA").tally(), [1, 1, 0, 0]);
    assert_eq!(lab.compare(&everything, &lab.csv("\"id\",\"v\"\n\"1\",\n\"2\",\"NA\"\n"), "-k id").unmatched(), "v=1");
    assert_eq!(lab.compare(&lab.csv("\"id\",\"v\"\n1,\"\"\n"), &lab.texts([""]), "-k id").unmatched(), "v=1");

    let numbers = lab.csv("\"id\",\"v\"\n\"1\",\"\"\n\"2\",\"NA\"\n\"3\",\"1.50\"\n");
    lab.same(&numbers, &lab.texts(["", "", "1.5"]), "-k id --option nullValue=NA --option inferSchema=true");
}

#[test]
fn a_sides_own_null_values_replace_the_shared_ones() {
    let lab = Lab::new();
    let (spelled, nulls) = (lab.texts(["a", "b", "c"]), lab.texts(["", "", ""]));
    let shared = "-k id --option nullValue=a --option nullValue=b";
    assert_eq!(lab.compare(&spelled, &nulls, shared).unmatched(), "v=1");
    assert_eq!(lab.compare(&spelled, &nulls, &format!("{shared} --source-option NULLVALUE=c")).unmatched(), "v=2");
}

#[test]
fn lenient_modes_read_odd_quotes_as_text_and_count_what_they_change() {
    let lab = Lab::new();
    for mode in ["DROPMALFORMED", "PERMISSIVE"] {
        let (odd, flags) = (lab.texts(["5\" pipe", "\"a,\"b"]), format!("-k id --option mode={mode}"));
        let dataset = lab.same(&odd, &lab.values(column("Utf8", "5\" pipe|\"a,\"b")), &flags);
        assert_eq!((dataset.tally()[0], dataset.0["malformed_rows"]["source"].as_u64().unwrap_or(0)), (2, 0));
        assert_eq!(lab.compare(&odd, &lab.texts(["a", "b,c"]), &flags).0["malformed_rows"]["target"], 1);
        let nameless = lab.csv(format!("id,v,\n{}2,b,c\n", "1,a,\n".repeat(20_000)));
        lab.refused(&format!("compare {nameless} {nameless} {flags}"), &["no name"]);
    }
    for bad in [lab.texts(["a,b"]), lab.file("bad.jsonl", "{\"id\":1,}\n")] {
        lab.refused(&format!("compare {bad} {bad} -k id --option mode=DROPMALFORMED"), &["source", "every row"]);
        lab.refused(&format!("capture store {bad} -k id --option mode=DROPMALFORMED"), &["every row"]);
    }
}

#[test]
fn lenient_json_loses_only_its_malformed_rows() {
    let lab = Lab::new();
    let good = "{\"id\":1,\"v\":NaN}\n{\n \"id\":2,\n \"v\":-Infinity\n}\n{\"id\":3} {\"id\":4,\n\"v\":1.5}\n";
    let bad = "{\"id\":8,\"v\":\n{\"id\":5}\nnonsense\n{\n \"id\":9,,\n \"v\":[\n  {\"id\":7}\n ]\n}\n";
    let (table, mixed) =
        (lab.values(column("Float64", "NaN|-inf|~|1.5|~")), lab.file("a.jsonl", format!("{bad}{good}")));
    assert_eq!(lab.same(&table, &mixed, "-k id --option mode=DROPMALFORMED").0["malformed_rows"]["target"], 3);
    assert_eq!(lab.compare(&table, &mixed, "-k id --option mode=PERMISSIVE").0["count"]["target"], 8);
    assert_eq!(lab.compare(&table, &lab.file("b.jsonl", good), "-k id").tally(), [4, 0, 1, 0]);
    let foreign = lab.file("c.jsonl", "{\"id\":1}\n{'id':2}\n");
    lab.refused(&format!("compare {foreign} {foreign} --option mode=DROPMALFORMED"), &["line 2"]);
}

#[test]
fn inference_reads_a_date_by_the_date_format() {
    let lab = Lab::new();
    let flags =
        "--option inferSchema=true --option dateFormat=dd/MM/yyyy --option 'timestampFormat=MM/dd/yyyy[ HH:mm]'";
    lab.same(&lab.values(column("Date32", "2024-04-03")), &lab.texts(["03/04/2024"]), flags);
}

#[test]
fn a_type_clash_among_files_is_no_obstacle_when_its_column_is_dropped() {
    let lab = Lab::new();
    for (id, kind) in [("1", "Boolean"), ("2", "Date32"), ("3", "Boolean")] {
        let rows = batch(&[("id", column("Int64", id)), ("v", column(kind, "~"))]);
        lab.file("parts/#.parquet", parquet_bytes(&rows, None));
    }
    lab.refused("compare parts parts -k id", &["'v'", "earlier file"]);
    lab.same("parts", &lab.csv("id\n1\n2\n3\n"), "-k id --drop v");
}

#[test]
fn under_a_mask_errors_show_nothing_of_a_header_or_a_partition() {
    let lab = Lab::new();
    let plain = lab.csv("id,s,u\n1,a,b\n");
    lab.file("parts/z=SECRET/1.csv", "id\n1,2\n");
    for (target, flags) in [
        (lab.csv("1,SECRET,SECRET\n"), "-k id"),
        (lab.csv("1,SECRET,x\n"), "-k id"),
        (lab.csv("id,SECRET,x\n"), "-k id --rename s=ZECRET"),
        (lab.csv("id,SECRET,SECRET \n"), "-k id --rename s=secret"),
        (lab.file("twice.jsonl", "{\"SECRET\":1,\"SECRET\":2}"), "-k id"),
        ("parts".into(), "-k id --rename s=z"),
    ] {
        let done = lab.run(&format!("compare {plain} {target} {flags} --mask s"));
        assert!(done.status == 2 && !done.stderr.contains("SECRET") && !done.stdout.contains("SECRET"), "{done:?}");
    }
}

#[test]
fn under_a_mask_no_output_shows_a_row_that_was_taken_for_a_header() {
    let lab = Lab::new();
    let plain = lab.csv("id,s,u\n1,a,b\n2,c,d\n3,e,f\n");
    let headless = lab.csv("id,SECRET,u\n1,a,b\n2,c,d\n4,g,h\n");
    lab.file("parts/1.csv", lab.read(&plain));
    lab.file("parts/2.csv", "9,SECRET,u\n8,a,b\n");
    for (source, target, key) in
        [(&*plain, &*headless, "-k id"), (&headless, &plain, ""), (&plain, "parts", "--option header=true")]
    {
        let command = format!(
            "compare {source} {target} {key} --mask s -v --out out --out-format csv --html out/r.html --suggest out/job.json"
        );
        let runs = [lab.run(&command), lab.run(&format!("{command} --json"))];
        assert!(runs[0].status == 1 && runs[0].stderr.contains("are hidden"), "{runs:?}");
        let written = lab.files("out").into_iter().map(|(name, bytes)| name + &String::from_utf8(bytes).unwrap());
        let all = format!("{runs:?}{}", written.collect::<String>());
        assert!(!all.contains("SECRET"), "{all}");
    }
    assert_eq!(lab.compare(&plain, &headless, "-k id --mask s").0["suggested_flags"][0], "--rename s=column_2");
    for name in ["column_2", "SECRET"] {
        assert_eq!(lab.compare(&plain, &headless, &format!("-k id --mask s --rename s={name}")).tally(), [2, 0, 1, 1]);
    }
    assert_eq!(lab.compare(&plain, &headless, "-k id --mask u").0["columns_only_in"]["target"][0], "SECRET");
}

#[test]
fn an_unnamed_pandas_index_is_left_out_unless_it_is_asked_for() {
    let lab = Lab::new();
    let indexed = |index| lab.parquet(&[("__index_level_0__", column("Int64", index)), ("id", column("Int64", "1"))]);
    let plain = lab.csv("id\n1\n");
    lab.same(&indexed("7"), &plain, "-k id").assert_excepted("pandas index");
    lab.same(&indexed("7"), &lab.csv("1\n"), "--by-position --option header=false");
    assert!(!lab.compare(&indexed("7"), &indexed("8"), "-k id").passed());
    assert!(!lab.compare(&indexed("7"), &plain, "-k id --select __index_level_0__").passed());
}

#[test]
fn a_zstd_window_past_the_cap_names_the_memory_flag() {
    let (lab, mut encoder) = (Lab::new(), zstd::Encoder::new(Vec::new(), 1).unwrap());
    encoder.window_log(27).and_then(|()| encoder.write_all(CLEAN.as_bytes())).unwrap();
    let packed = lab.file("wide.csv.zst", encoder.finish().unwrap());
    lab.refused(&format!("compare {packed} {packed} --memory 64MB"), &["window", "--memory"]);
    lab.same(&packed, &lab.csv(CLEAN), "--memory 4GiB");
}
