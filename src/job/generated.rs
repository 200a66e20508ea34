//! Checks the files that are generated from the declarations of the options. `ROWDIFF_GENERATE=1` writes them.

use crate::options::{Command, Declaration, Form, Options};
use crate::report::{DatasetFiles, Output, Renderings};
use crate::rules::Rules;

const WARNING: &str = "Generated from the declarations of the options; CONTRIBUTING.md says how.";

/// Each option, with its flag as the help shows it, the words for its field, and its type in Python.
fn declared<T: Options>() -> Vec<(Declaration, String, &'static str, &'static str)> {
    let mut options = T::default();
    let each = options.each().into_iter().map(|(own, kind)| {
        let gap = if matches!(kind.form(own.value), Form::Scope | Form::Switch) { "" } else { " " };
        (own, format!("{}{gap}{}", own.flag, own.value), kind.words().0, kind.words().1)
    });
    each.collect()
}

fn manual() -> String {
    let mut text = format!("# Options\n\n<!-- {WARNING} -->\n\n");
    text += "Most of these are at once a flag of `compare`, a field of a [job](jobs.md) and a keyword in [Python](python.md). ";
    text += "The keyword has the field's name\nunless the table gives another. `COLS` is a list of columns with commas between them. ";
    text += "Where a value is optional, as in `--trim[=COLS]`,\nit must follow `=`. `rowdiff compare --help` also lists the flags for the key, the tables and the resources.\n";
    let sections = [
        ("Fields of `params`", [declared::<Rules>(), declared::<DatasetFiles>()].concat()),
        ("Fields of `output_config`", declared::<Renderings>()),
        (
            "Fields of `output_config` for the report tables\n\nIn Python, only `out` is available.",
            declared::<Output>(),
        ),
    ];
    for (title, options) in sections {
        text += &format!("\n## {title}\n\n| flag | field | meaning | also works in |\n|---|---|---|---|\n");
        for (own, typed, words, _) in options {
            let flag = if own.commands.is_empty() { String::new() } else { format!("`{typed}`") };
            let has_keyword = own.keyword() != own.field() && !title.contains("In Python");
            let keyword = if has_keyword { format!(", or `{}` in Python", own.keyword()) } else { String::new() };
            let others = own.commands.iter().skip(1).map(|command| format!("`{command:?}`").to_lowercase());
            let others: Vec<_> = others.chain(own.is_on_spark.then(|| "Spark".into())).collect();
            text +=
                &format!("| {flag} | `{}`{keyword}: {words} | {} | {} |\n", own.field(), own.help, others.join(", "));
        }
    }
    text
}

fn python() -> String {
    let params = [declared::<Rules>(), declared::<DatasetFiles>()].concat();
    let all = [params.clone(), declared::<Renderings>()].concat();
    let mut text = format!(
        "\"\"\"{WARNING}\"\"\"\n\nfrom collections.abc import Mapping\nfrom dataclasses import dataclass\nfrom typing import Any\n\n"
    );
    text += "from rowdiff._types import Amounts, FilePath, Names, Reading, Switch\n";
    for command in [Command::Compare, Command::Fingerprint, Command::Capture] {
        text += &format!("\n\nclass {command:?}Settings(Reading, total=False):\n");
        for (own, .., kind) in
            all.iter().filter(|(own, ..)| command == Command::Compare || own.commands.contains(&command))
        {
            text += &format!("    {}: {kind}\n", own.keyword());
        }
    }
    for (class, options) in [("OwnParams", &params), ("Renderings", &declared::<Renderings>())] {
        text += &format!("\n\n@dataclass(kw_only=True)\nclass {class}:\n");
        for (own, .., kind) in options.iter().filter(|(own, ..)| own.keyword() == own.field()) {
            let rest = if ["bool", "Switch"].contains(kind) { "= False" } else { "| None = None" };
            text += &format!("    {}: {kind} {rest}\n", own.field());
        }
    }
    text += "\n\n# The keywords whose fields have other names.\nFIELDS = {\n";
    for (own, ..) in params.iter().filter(|(own, ..)| own.keyword() != own.field()) {
        text += &format!("    \"{}\": \"{}\",\n", own.keyword(), own.field());
    }
    text += "}\n# The fields of `params` that Spark refuses, since they are not declared to work there.\nNOT_ON_SPARK = [\n";
    params
        .iter()
        .filter(|(own, ..)| !own.is_on_spark)
        .for_each(|(own, ..)| text += &format!("    \"{}\",\n", own.field()));
    text + "]\n"
}

#[test]
fn the_generated_files_are_fresh() {
    for (name, text) in [("docs/options.md", manual()), ("python/rowdiff/_options.py", python())] {
        let path = format!("{}/{name}", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("ROWDIFF_GENERATE").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        let is_fresh = std::fs::read_to_string(path).is_ok_and(|own| own.lines().eq(text.lines()));
        assert!(is_fresh, "{name} is stale; run `ROWDIFF_GENERATE=1 cargo test --lib generated`");
    }
}
