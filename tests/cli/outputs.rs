//! Where results go, and how they are spelled there.

use crate::lab::{Lab, column};

#[test]
fn quote_and_escape_are_written_as_spark_writes_them_and_read_back() {
    let lab = Lab::new();
    let (source, none) = (lab.values(column("Utf8", r#"a"b|c\d|e,\|\"|it's| ||~|NA"#)), lab.csv("id\n"));
    for (options, expected) in [
        ("escape=", r#""a""b"|c\d|"e,\"|"\"""|it's|" "|""||NA"#),
        (r"escape=\\ nullValue=NA", r#""a\"b"|c\d|"e,\\"|"\\\""|it's|" "|""|NA|"NA""#),
        (r"quote=\'", r#"'a"b'|c\d|'e,\'|'\"'|'it''s'|' '|''||NA"#),
        (r#"quote=\' escape=\""#, r#"'a""b'|c\d|'e,\'|'\""'|'it"'s'|' '|''||NA"#),
    ] {
        let flags = |flag: &str| options.split(' ').map(|option| format!(" {flag} {option}")).collect::<String>();
        lab.compare(&source, &none, &format!("-k id --name t --out out --out-format csv{}", flags("--out-option")));
        let text = lab.read("out/only_in_source/t/part-00000.csv");
        let mut lines: Vec<_> = text.lines().skip(1).collect();
        lines.sort();
        assert_eq!(lines.iter().map(|line| &line[2..]).collect::<Vec<_>>().join("|"), expected);
        lab.same(&source, "out/only_in_source/t", &format!("-k id{}", flags("--target-option")));
    }
    for (option, named) in [("quote=", "quote"), ("escape=ab", "escape"), ("quote=,", "quote"), ("nullValue=,", "nullValue")] {
        lab.refused(&format!("compare {source} {none} --out out --out-format csv --out-option {option}"), &[named]);
    }
}
