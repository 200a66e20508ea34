//! Markdown, JUnit, and the record of what was compared.

use serde_json::json;

use crate::lab::{Lab, column};

const MARKUP: &str = "]]>\u{1}<img src=x>|`*a*` @ann \u{ffff}";

#[test]
fn text_stays_text_in_markdown_and_xml() {
    let lab = Lab::new();
    let [source, target] = ["a", MARKUP].map(|cell| lab.csv(format!("id,<b>|v\n1,{cell}\n")));
    let flags = "-k id --name '<u>\"t' --markdown s.md --junit j.xml";
    assert_eq!(lab.run(&format!("compare {source} {target} {flags}")).status, 1);
    let (markdown, xml) = (lab.read("s.md"), lab.read("j.xml"));
    assert!(markdown.starts_with("## FAILED: &lt;u&#62;\"t\n\n1 key changed\n"), "{markdown}");
    assert!(!markdown.contains(['<', '`', '[', ']', '\u{1}']) && !markdown.contains("@ann"), "{markdown}");
    let example = markdown.lines().find(|line| line.contains("img src=x")).unwrap();
    assert_eq!(example.matches('|').count(), 5, "{example}");

    let tags: Vec<_> = xml.split('<').skip(2).map(|tag| tag.split([' ', '>']).next().unwrap()).collect();
    assert_eq!(tags.join(" "), "testsuites testsuite testcase failure /failure /testcase /testsuite /testsuites");
    assert!(xml.contains(r#"<testcase name="&lt;u&gt;&quot;t""#) && xml.contains("]]&gt;"), "{xml}");
    assert!(!xml.contains(['\u{1}', '\u{ffff}']), "{xml}");
}

#[test]
fn a_mask_reaches_markdown_and_xml() {
    let lab = Lab::new();
    let (source, target) = (lab.texts(["secret1", "secret2"]), lab.texts(["secret3"]));
    lab.run(&format!("compare {source} {target} -k id --mask v --markdown s.md --junit j.xml"));
    assert!(
        ["s.md", "j.xml"]
            .map(|file| lab.read(file))
            .iter()
            .all(|text| text.contains("FAILED") && !text.contains("secret"))
    );
}

#[test]
fn a_job_names_its_files_and_markdown_fits_a_comment() {
    let lab = Lab::new();
    let header: String = (0..30).map(|column| format!(",{}{column}", "*".repeat(60))).collect();
    let [same, other] = [",<", ",>"].map(|cell| lab.csv(format!("id{header}\n1{}\n", cell.repeat(30))));
    let dataset = |number: usize| {
        let side = |path: &str| json!({"path": path, "file_format": "csv", "spark_options": {"header": true}});
        let params = json!({"dataset_name": format!("t{number}"), "primary_keys": ["id"]});
        let target = [&same, "absent.csv"].get(number).copied().unwrap_or(&other);
        json!({"params": params, "source_config": side(&same), "target_config": side(target)})
    };
    let (datasets, output): (Vec<_>, _) =
        ((0..20).map(dataset).collect(), json!({"markdown": "s.md", "junit": "j.xml"}));
    lab.file("job.json", json!({"job_name": "j", "dataset_configs": datasets, "output_config": output}).to_string());
    assert_eq!(lab.run("run job.json").status, 2);
    let (markdown, xml) = (lab.read("s.md"), lab.read("j.xml"));
    assert!((50_000..65_536).contains(&markdown.len()) && markdown.contains("does not fit here"));
    assert!(markdown.find("| ERROR | t1 |").unwrap() < markdown.find("| PASSED | t0 |").unwrap());
    assert_eq!(["<testcase ", "<failure ", "<error "].map(|tag| xml.matches(tag).count()), [20, 18, 1]);
    assert!(xml.contains(r#"tests="20" failures="18" errors="1""#));
    lab.refused("run job.json --html s.md", &["--markdown and --html name the same file"]);
    lab.refused("run job.json --junit job.json", &["one of the inputs"]);
}

#[test]
fn the_record_says_what_was_read_and_how() {
    let lab = Lab::new();
    let source = lab.values(column(r#"Timestamp(ms, "UTC")"#, "2026-01-01T00:00:00Z|~"));
    let texts = ["id,v\n1,2026-01-01 09:00:00\n", "id,v\n2,-\n"];
    let files = texts.map(|text| lab.file("new/#.csv", text).replace('/', std::path::MAIN_SEPARATOR_STR));
    let flags = "-k id --target-option timezone=Asia/Tokyo --option nullValue=- --checksums --html p.html --json";
    let done = lab.run(&format!("compare {source} new {flags}"));
    let checksum = |file: usize| json!({"path": files[file], "bytes": texts[file].len(), "blake3": blake3::hash(texts[file].as_bytes()).to_string()});
    let expected = json!({
        "path": "new", "format": "csv", "files": 2, "bytes": texts.concat().len(),
        "options": {"nullValue": "-", "timeZone": "Asia/Tokyo"}, "filter": null, "checksums": [checksum(0), checksum(1)],
    });
    assert_eq!((done.status, &done.dataset().0["sides"]["target"]), (0, &expected));

    let (page, result) = (lab.read("p.html"), done.json());
    let recorded = [&result["version"], &result["stats"]["started_at"], &expected["checksums"][1]["blake3"]];
    assert!(recorded.iter().all(|value| value.as_str().is_some_and(|text| text.len() > 4 && page.contains(text))));
    assert!(page.contains("--target-option timeZone=Asia/Tokyo") && !page.contains("compared exactly"), "{page}");
}

#[test]
fn a_pipe_has_no_checksum_and_an_unknown_option_is_not_recorded() {
    let lab = Lab::new();
    let file = lab.texts(["a"]);
    let piped =
        lab.pipe(&format!("compare {file} - --checksums --option inferSchema=true --json"), b"id,v\n1,a\n").dataset();
    piped.assert_noted("target: it is a stream, so it has no checksum");
    let side = json!({"path": file, "file_format": "csv", "spark_options": {"password": "hunter2"}});
    let dataset =
        json!({"params": {"dataset_name": "t", "primary_keys": []}, "source_config": side, "target_config": side});
    lab.file("job.json", json!({"job_name": "j", "dataset_configs": [dataset]}).to_string());
    let done = lab.run("run job.json --json --html p.html");
    assert!(done.status == 2 && !(done.stdout + &done.stderr + &lab.read("p.html")).contains("hunter2"));
}

#[test]
fn markdown_gives_a_table_that_passed_one_line() {
    let lab = Lab::new();
    for (name, target) in [("same", "a"), ("other", "b")] {
        lab.file(&format!("old/{name}.csv"), "id,v\n1,a\n");
        lab.file(&format!("new/{name}.csv"), format!("id,v\n1,{target}\n"));
    }
    lab.run("compare old new --tables -k id --min-rows 1 --markdown r.md");
    let text = lab.read("r.md");
    assert!(text.matches("same").count() == 1 && text.contains("### FAILED: other"), "{text}");
}
