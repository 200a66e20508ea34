//! What databases export.

use std::sync::Arc;

use arrow::array::{BinaryArray, StringArray};

use crate::lab::{Lab, column};

const DUMPS: &str = "fixtures/database-written";
const MYSQL: &str = "--drop tags --target-option columns=id,name,amount,ratio,active,born,seen,token,raw,doc";
const OUTFILE: &str = "--by-position --target-option dialect=mysql-outfile";
const COPY: &str = "--by-position --target-option dialect=postgres-text";

fn strings(lab: &Lab, cells: &[Option<&str>]) -> String {
    lab.values(Arc::new(StringArray::from(cells.to_vec())))
}

#[test]
fn a_saved_dump_equals_its_table_and_shows_damage() {
    let (lab, truth) = (Lab::with_fixtures(), format!("{DUMPS}/truth.parquet"));
    let enclosed = "--target-option sep=, --target-option 'quote=\"' --target-option dialect=mysql-outfile";
    for (name, flags) in [
        ("postgres.csv", "--target-option dialect=postgres-csv".into()),
        ("postgres.txt", COPY.into()),
        ("mysql.txt", format!("--option dialect=mysql-outfile {MYSQL}")),
        ("mysql.csv", format!("{enclosed} {MYSQL}")),
    ] {
        let (dump, flags) = (format!("{DUMPS}/{name}"), format!("-k id --type doc=json {flags}"));
        assert_eq!(lab.same(&truth, &dump, &flags).tally()[0], 12);
        let mut bytes = std::fs::read(lab.path(&dump)).unwrap();
        let at = memchr::memmem::find(&bytes, b"slash").unwrap();
        bytes[at] = b'f';
        let piped = lab.pipe(&format!("compare {truth} - {flags} --json"), &bytes);
        assert_eq!(piped.dataset().unmatched(), "name=1");
    }
    let flags = "-k id --drop tags --target-option dialect=mysql-batch";
    let batch = lab.compare(&truth, &format!("{DUMPS}/mysql-batch.tsv"), flags);
    assert_eq!(batch.unmatched(), "name=1");
    batch.assert_noted("the text 'NULL'");
}

#[test]
fn a_dump_without_its_dialect_is_told_of_it() {
    let lab = Lab::with_fixtures();
    for name in ["postgres.txt", "mysql.txt", "mysql.csv", "mysql-batch.tsv"] {
        lab.refused(&format!("compare {DUMPS}/truth.parquet {DUMPS}/{name} -k id"), &["dialect"]);
    }
    lab.refused(&format!("compare {0} {0} -k id", lab.csv("1\t\\N\t\\N\n")), &["dialect"]);
    lab.compare(&lab.texts(["\\N"]), &lab.texts([""]), "-k id").assert_noted("dialect");
}

#[test]
fn each_writers_escapes_are_undone() {
    let lab = Lab::new();
    let table =
        strings(&lab, &[Some("\x08\x0c\x0b\n\r\t"), Some("A\x018é"), Some("xzN\t"), Some("\\N"), None, Some("")]);
    let copy = "1\t\\b\\f\\v\\n\\r\\t\n2\t\\101\\18\\xc3\\251\n3\t\\xz\\N\\\t\n4\t\\\\N\n5\t\\N\n6\t\n";
    for text in [copy.into(), copy.replace('\n', "\r\n"), format!("{copy}\\.\n\n\n")] {
        lab.same(&table, &lab.csv(text), COPY);
    }
    lab.refused(&format!("compare {table} {} {COPY}", lab.csv(format!("{copy}\\.\n\n7\tx\n"))), &["line 9", "follows"]);
    lab.refused(&format!("compare {table} {} {COPY}", lab.csv("1\ta\\")), &["cut short"]);

    let table = strings(&lab, &[Some("\0\x1af1"), Some("a||b\r\n"), None, Some("\r")]);
    for (text, options) in [
        ("1\t\\0\\Z\\f\\1\n2\ta||b\r\\\n\n3\t\\N\n4\t\r\n", ""),
        ("1||\\0\\Zf1\n2||a\\|\\|b\r\\\n\n3||\\N\n4||\r\n", "--option 'sep=||'"),
        ("1\t^0^Zf1\n2\ta||b\r^\n\n3\t^N\n4\t\r\n", "--option escape=^"),
        ("1\t\\0\\Zf1\r\n2\ta||b\\\r\n\r\n3\t\\N\r\n4\t\\\r\r\n", r"--option 'lineSep=\r\n'"),
        ("1\t'\0\x1af1'\n2\t'a||b\r\n'\n3\tNULL\n4\t'\r'\n", "--option escape= --option \"quote='\""),
    ] {
        lab.same(&table, &lab.csv(text), &format!("{options} {OUTFILE}"));
    }
    let windows = lab.compare(&lab.texts(["a"]), &lab.csv("1\ta\r\n"), OUTFILE);
    assert!(!windows.passed());
    windows.assert_noted("lineSep");
}

#[test]
fn only_the_marker_is_null_and_no_line_is_skipped() {
    let lab = Lab::new();
    let table = strings(&lab, &[Some(""), None, Some("N")]);
    lab.same(&table, &lab.csv("1\t\n2\tnil\n3\t\\N\n"), &format!("{COPY} --option nullValue=nil"));
    lab.same(&table, &lab.csv("id,v\n1,\n2,N\n3,\"N\"\n"), "--option nullValue=N --option dialect=postgres-csv");
    assert!(!lab.compare(&lab.values(column("Int32", "~")), &lab.csv("1\t\n"), COPY).passed());

    let pairs = lab.parquet(&[("a", column("Utf8", "sep=;|~|x")), ("b", column("Utf8", "~|~|y"))]);
    lab.same(&pairs, &lab.csv("a,b\nsep=;,\n,\nx,y\n"), "--option dialect=postgres-csv");
    lab.same(&lab.parquet(&[("a", column("Utf8", "|sep=;| "))]), &lab.csv("\nsep=;\n \n"), COPY);
    lab.same(&lab.parquet(&[("a", column("Utf8", "sep=;|x"))]), &lab.csv("sep=;\nx\n"), COPY);
    lab.refused(&format!("compare {table} {} {COPY}", lab.csv("1\ta\n\n2\tb\n")), &["line 2", "1 field"]);
}

#[test]
fn mysql_writes_bytes_as_they_are() {
    let lab = Lab::new();
    let bytes = |cells: &[&[u8]]| lab.parquet(&[("v", Arc::new(BinaryArray::from(cells.to_vec())))]);
    let dump = lab.csv(b"\xff\xfea\n\xfe\ndead\n");
    lab.same(&bytes(&[b"\xff\xfea", b"\xfe", b"dead"]), &dump, &format!("-k v {OUTFILE} --option inferSchema=true"));
    assert_eq!(lab.compare(&bytes(&[b"\xff\xfea", b"", b"\xde\xad"]), &dump, OUTFILE).tally(), [1, 0, 2, 2]);
    lab.same(&bytes(&[b"\xde\xad"]), &lab.csv("DEAD\n"), &format!("--option binaryFormat=hex {OUTFILE}"));
    lab.same(&lab.texts(["é"]), &lab.csv(b"1\t\xe9\n"), &format!("{OUTFILE} --target-option encoding=latin1"));
}

#[test]
fn a_byte_order_mark_in_a_dump_is_data_or_ambiguous() {
    let lab = Lab::new();
    let table = |kind, cell| lab.parquet(&[("a", column(kind, cell))]);
    let (marked, plain, dump) = (table("Utf8", "\u{feff}1"), table("Utf8", "1"), lab.csv("\u{feff}1\n"));
    for options in ["", "--option encoding=utf-8"] {
        let flags = format!("{OUTFILE} {options}");
        lab.same(&marked, &dump, &flags).assert_noted("encoding=utf-8-sig");
        assert!(!lab.compare(&plain, &dump, &flags).passed());
        assert_eq!(lab.same(&plain, &dump, &format!("{COPY} {options}")).exceptions(), "ambiguous=1");
    }
    let command = format!("compare {plain} - {OUTFILE} --option inferSchema=true --json");
    assert!(!lab.pipe(&command, "\u{feff}1\n".as_bytes()).dataset().passed());
    for dialect in [COPY, OUTFILE] {
        assert_eq!(lab.same(&plain, &dump, &format!("{dialect} --option encoding=utf-8-sig")).exceptions(), "");
        lab.same(&table("Int32", "1"), &dump, dialect);
    }
    lab.refused(&format!(r"compare {plain} {dump} --option 'sep=\q'"), &["sep", "escapes"]);
    lab.same(&plain, &lab.csv(b"\xff\xfe1\0\n\0"), COPY);
    lab.same(&plain, &lab.csv("\u{feff}a\n1\n"), "--option dialect=postgres-csv");
}

#[test]
fn raw_bytes_are_not_their_hex_under_any_rule() {
    let lab = Lab::new();
    let (raw, hex) = (lab.csv(b"1\t\xff\n"), lab.csv("1\tff\n"));
    for rules in ["", "--type v=text", "--type v=text --trim", "--type v=text --ignore-case", "--trim"] {
        for usage in ["-k id", "-k v", ""] {
            let flags = format!("{usage} {rules} --option dialect=mysql-outfile --option columns=id,v");
            assert!(!lab.compare(&raw, &hex, &flags).passed(), "{flags}");
            lab.same(&raw, &raw, &flags);
        }
    }
}

#[test]
fn a_file_without_a_header_takes_names_from_an_option_or_the_other_side() {
    let lab = Lab::new();
    let (named, bare) = (lab.csv("id,\"v,w\"\n1,007\n"), lab.csv("1;007\n"));
    lab.same(&named, &bare, "-k id --target-option 'columns=id,\"v,w\"'");
    lab.same(&named, &lab.csv("a,b\n1,007\n"), "-k id --option header=true --option 'columns=id,v'");
    lab.same(&bare, &named, "-k id --by-position --source-option header=false");
    let inferred = "-k id --by-position --target-option header=false --option inferSchema=true --type v=text";
    assert_eq!(lab.compare(&lab.texts(["1.0"]), &lab.csv("1,1.00\n"), inferred).unmatched(), "v=1");
    lab.file("parts/k=a/1.csv", "1,x\n");
    lab.file("parts/k=b/1.csv", "");
    lab.same(&lab.csv("id,k,v\n1,a,x\n"), "parts", "-k id --by-position --target-option header=false");

    lab.refused(&format!("compare {named} {bare} --target-option columns=a,b,c"), &["3 names", "2 fields"]);
    lab.refused(&format!("compare {named} {bare} --target-option columns=a,a"), &["different names"]);

    lab.refused(&format!("compare {named} {} {COPY}", lab.csv("1\t2\t3\n")), &["3 columns", "has 2"]);
}

#[test]
fn an_empty_dump_is_a_table_without_rows() {
    let lab = Lab::new();
    for (text, flags) in [("", COPY), ("\\.\n\n", COPY), ("", "--target-option columns=id,v")] {
        let (empty, flags) = (lab.csv(text), format!("-k id {flags}"));
        let dataset = lab.compare(&lab.csv("id,v\n"), &empty, &format!("{flags} --min-rows 0"));
        assert!(dataset.passed() && dataset.exceptions() == "empty=1");
        assert_eq!(lab.compare(&lab.texts(["a"]), &empty, &flags).tally(), [0, 0, 1, 0]);
    }
    lab.refused(&format!("compare {} {} {COPY}", lab.csv("id,v\n"), lab.csv("\\.\n1\ta\n")), &["follows"]);
    lab.refused(&format!("compare {0} {0} --option dialect=postgres-text", lab.csv("")), &["empty", "columns"]);
}

#[test]
fn a_suggested_job_reads_a_dump_as_the_command_did() {
    let lab = Lab::new();
    let table = strings(&lab, &[None, None, Some("a\tb")]);
    for (text, flags) in [("1\tx\n2\ty\n3\ta\\tb\n", COPY), ("1,x\n2,y\n3,a\tb\n", "--target-option columns=id,v")] {
        let flags = format!("-k id {flags} --option nullValue=x --option nullValue=y --suggest job.json");
        lab.same(&table, &lab.csv(text), &flags);
        assert_eq!(lab.run("run job.json --json").dataset().tally(), [3, 0, 0, 0]);
    }
    let config = serde_json::json!({
        "params": {"dataset_name": "t", "primary_keys": ["id"]},
        "source_config": {"path": table},
        "target_config": {
            "path": lab.csv("1\t\\N\n2\t\\N\n3\ta\\tb\n"),
            "spark_options": {"columns": ["id", "v"], "dialect": "postgres-text"},
        },
    });
    lab.file("job.json", serde_json::json!({"job_name": "j", "dataset_configs": [config]}).to_string());
    assert_eq!(lab.run("run job.json --json").dataset().tally(), [3, 0, 0, 0]);
}
