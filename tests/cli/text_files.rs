//! CSV and JSON as they are really saved.

use std::io::Write;

use crate::lab::Lab;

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
fn whatever_is_skipped_is_counted_in_a_note() {
    let lab = Lab::new();
    let dataset =
        lab.same(&lab.csv(CLEAN), &lab.csv(format!("March\n{CLEAN},,\n3\n4\n")), "-k id --option mode=DROPMALFORMED");
    for words in ["1 title line", "1 row of separators", "2 malformed rows dropped"] {
        dataset.assert_noted(words);
    }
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
    let cases: [(&str, Vec<u8>, &[&str]); 14] = [
        ("csv", with("3,Bo\n"), &["line 4", "2 fields", "PERMISSIVE"]),
        ("csv", with("3,Bo,Ulm,x\n"), &["line 4", "4 fields"]),
        ("csv", with("3,Bo,\"Ulm\n"), &["line 4", "not closed"]),
        ("csv", with("3,B\"o,Ulm\n"), &["line 4", "stray quote"]),
        ("csv", with("3,\"B\\\"o\",Ulm\n"), &["line 4", "escape"]),
        ("csv", encoding_rs::WINDOWS_1252.encode(CLEAN).0.into(), &["line 2", "encoding"]),
        ("csv", CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect(), &["UTF-16"]),
        ("csv", format!("9,Bo,Ulm\n{CLEAN}").into(), &["line 1", "skipRows"]),
        ("csv.gz", cut[..cut.len() - 6].into(), &["cut short"]),
        ("xlsx", b"PK\x03\x04 and so on".into(), &["Excel"]),
        ("jsonl", b"{\"id\":1}\n{\"id\":2,}\n".into(), &["line 2", "not valid JSON"]),
        ("jsonl", b"{\"id\":1,\"id\":2}\n".into(), &["line 1", "twice"]),
        ("json", b"[{\"id\":1},\n{\"id\":2}".into(), &["not closed"]),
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
fn a_null_value_with_a_quote_is_matched_against_the_unescaped_text() {
    let lab = Lab::new();
    let (quote, null) = (lab.csv("id,v\n1,\"\"\"\"\n"), lab.csv("id,v\n1,\n"));
    assert_eq!(lab.compare(&quote, &null, r#"-k id --option 'nullValue=""'"#).unmatched(), "v=1");
    lab.same(&quote, &null, r#"-k id --option 'nullValue="'"#);
}
