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
    for (option, named) in
        [("quote=", "quote"), ("escape=ab", "escape"), ("quote=,", "quote"), ("nullValue=,", "nullValue")]
    {
        lab.refused(&format!("compare {source} {none} --out out --out-format csv --out-option {option}"), &[named]);
    }
}

#[test]
#[cfg(unix)]
fn streams_are_added_to() {
    let lab = Lab::new();
    let table = lab.texts(["a"]);
    lab.run(&format!("capture store {table} -k id"));
    std::os::unix::fs::symlink("/dev/stdout", lab.path("link")).unwrap();
    let commands = [
        (format!("compare {table} {table} --html"), "</html>"),
        (format!("compare {table} {table} -k id --suggest"), "dataset_configs"),
        ("export store --out".into(), "id,v\n1,a\n"),
        ("export store --out-option format=json --out".into(), r#""v":"a""#),
    ];
    for (command, content) in commands {
        for script in [
            "echo before > log; RUN /dev/stdout >> log; echo after >> log",
            "{ echo before; RUN /dev/stdout; echo after; } > log",
            "{ echo before; RUN /dev/fd/3 3>&1; echo after; } > log",
            "{ echo before; RUN link; echo after; } | cat > log",
            "{ echo before; RUN link; echo after; } > log",
            "{ echo before >&2; RUN /dev/stderr; echo after >&2; } 2> log",
            "echo before > log; RUN /dev/fd/7 7>> log; echo after >> log",
            "mkfifo pipe; RUN pipe & { echo before; cat pipe; echo after; } > log; wait; rm pipe",
        ] {
            let done = lab.shell(&script.replace("RUN", &format!("rowdiff {command}")));
            let log = lab.read("log");
            let is_whole = log.starts_with("before\n") && log.contains(content) && log.ends_with("after\n");
            assert!(is_whole, "{command}: {script}: {log} {done:?}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_descriptor_that_is_not_open_for_writing_is_refused() {
    let lab = Lab::new();
    let (table, other) = (lab.texts(["a"]), lab.file("other", "kept"));
    for redirection in [format!("7< {other}"), "7>&-".into()] {
        lab.shell(&format!("rowdiff compare {table} {table} --html /dev/fd/7 {redirection}"))
            .assert_refused(&["/dev/fd/7"]);
    }
    assert_eq!(lab.read(&other), "kept");
}

#[test]
#[cfg(unix)]
fn a_file_is_replaced_behind_its_link_and_stays_private() {
    let lab = Lab::new();
    let table = lab.texts(["a"]);
    let page = format!("rowdiff compare {table} {table} --html link > /dev/null");
    let done = lab.shell(&format!("ln -s page link; {page}; chmod 600 page; {page}; ls -l page"));
    assert!(done.stdout.starts_with("-rw-------") && lab.path("link").is_symlink(), "{done:?}");
    assert_eq!(lab.read("page").matches("</html>").count(), 1);
}
