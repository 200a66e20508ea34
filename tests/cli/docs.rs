//! The manual's `console` blocks are run, and must print what they show. Its links must lead somewhere.
#![cfg(unix)]

use std::path::{Path, PathBuf};

use crate::lab::{Lab, PROJECT, files_below};

fn pages() -> Vec<(PathBuf, String)> {
    let project = Path::new(PROJECT);
    let docs = files_below(&project.join("docs")).into_keys().map(|name| format!("docs/{name}"));
    let names = docs.chain(["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(String::from));
    let paths = names.filter(|name| name.ends_with(".md")).map(|name| project.join(name));
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn the_examples_print_what_they_show() {
    let mut examples = 0;
    for (path, page) in pages() {
        // As in a reader's shell, a `cd` holds for the rest of its page.
        let (lab, mut moves) = (Lab::with_fixtures(), String::new());
        let blocks = page.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
        for example in blocks.flat_map(|block| block.split("\n$ ").skip(1)) {
            let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
            let printed = lab.shell(&format!("{moves}({command}) 2>&1")).stdout;
            assert_eq!(printed.trim_end(), shown.trim_end(), "{}: {command}", path.display());
            if command.starts_with("cd ") {
                moves += &format!("{command}; ");
            }
            examples += 1;
        }
    }
    assert!(examples > 30);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|own: char| !own.is_alphanumeric() && own != '-', "")
    };
    for (path, page) in pages() {
        let links = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https:")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let text = std::fs::read(target).unwrap_or_else(|_| panic!("{}: {link}", path.display()));
            let is_heading = |line: &str| line.starts_with('#') && anchor(line) == heading;
            let has_heading = heading.is_empty() || String::from_utf8_lossy(&text).lines().any(is_heading);
            assert!(has_heading, "{}: {link}", path.display());
        }
    }
}
