//! A flag that a message advises is run through a shell as it is printed, and must help.

use crate::lab::{Lab, column};

/// The text from `start` to the end of its shell word.
fn advised<'a>(printed: &'a str, start: &str) -> &'a str {
    let from = &printed[printed.find(start).unwrap_or_else(|| panic!("{start} is not in {printed}"))..];
    let (mut quote, skipped) = (None, start.len());
    let mut is_escaped = false;
    let mut ends_word = |c: char| {
        if std::mem::replace(&mut is_escaped, false) {
            return false;
        }
        is_escaped = c == '\\' && quote.is_none();
        quote = if quote == Some(c) { None } else { quote.or(['\'', '"'].contains(&c).then_some(c)) };
        quote.is_none() && (c.is_whitespace() || ",;)".contains(c))
    };
    &from[..from[skipped..].find(&mut ends_word).map_or(from.len(), |end| skipped + end)]
}

#[test]
fn advice_works_as_it_is_printed() {
    let lab = Lab::new();
    let times = lab.values(column("Timestamp(ms)", "2026-01-02T03:04:05|2026-02-03T04:05:06"));
    let named = |name: &str, cell: &str| lab.csv(format!("id,{name}\n1,a{cell}\n2,b{cell}\n3,c{cell}\n"));
    let cases = [
        (times.clone(), lab.texts(["1767323045000", "1770091506000"]), "--target-option "),
        (
            times,
            lab.file("in#.jsonl", "{\"id\":1,\"v\":1767323045}\n{\"id\":2,\"v\":1770091506}\n"),
            "--target-option ",
        ),
        (lab.texts(["a"]), lab.file("in#.json", r#"{"my rows": {"all": [{"id": 1, "v": "a"}]}}"#), "--target-option "),
        (
            lab.parquet(&[("id", column("Int64", "1|~")), ("v", column("Utf8", "a|~"))]),
            lab.csv("id,v\n1,a\n,\n"),
            "--target-option ",
        ),
        (named("unit price", ""), named("unit price", " "), "--trim="),
        (named("-v", ""), named("it's $w", ""), "--rename="),
        (named("v\u{200b}w", ""), named("x", ""), "--rename "),
    ];
    for (source, target, start) in cases {
        let command = format!("rowdiff compare {source} {target} -k id");
        let before = lab.shell(&command);
        assert_ne!(before.status, 0, "{before:?}");
        let printed = before.stdout + &before.stderr;

        let flag = advised(&printed, start);
        let after = lab.shell(&format!("{command} {flag}"));
        assert_eq!(after.status, 0, "{flag} of {printed}: {after:?}");
    }
}
