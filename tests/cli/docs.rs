//! The manual's `console` blocks are run, and must print what they show.
#![cfg(unix)]

use std::path::Path;

use crate::lab::{Lab, PROJECT, files_below};

#[test]
fn the_examples_print_what_they_show() {
    let mut pages = files_below(&Path::new(PROJECT).join("docs"));
    pages.insert("README.md".into(), include_bytes!("../../README.md").into());
    let mut examples = 0;
    for (name, page) in pages.into_iter().filter(|(name, _)| name.ends_with(".md")) {
        let (lab, page) = (Lab::with_fixtures(), String::from_utf8(page).unwrap());
        let blocks = page.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
        for example in blocks.flat_map(|block| block.split("\n$ ").skip(1)) {
            let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
            assert_eq!(lab.shell(&format!("{command} 2>&1")).stdout.trim_end(), shown.trim_end(), "{name}: {command}");
            examples += 1;
        }
    }
    assert!(examples > 5);
}
