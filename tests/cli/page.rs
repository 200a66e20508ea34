use std::process::Command;

use crate::lab::Lab;

const MARKUP: [&str; 2] = ["<img src=x onerror=document.title='ran'>", "</style><script>document.title='ran'</script>"];

fn page_of_markup(lab: &Lab) {
    let [source, target] =
        MARKUP.map(|markup| lab.csv(format!("id,<i>v\n1,{markup}\n2,a{}\n", " ".repeat(markup.len() % 7))));
    assert_eq!(lab.run(&format!("compare {source} {target} -k id --name '<u>t' --html page.html")).status, 1);
}

fn assert_inert(page: &str) {
    assert!(
        ["<img", "<script", "<i>v", "<u>", "http:", "https:"].iter().all(|markup| !page.contains(markup)),
        "{page}"
    );
    assert!(page.contains("<title>FAILED") && page.contains("onerror") && page.contains('␣'), "{page}");
}

#[test]
fn text_stays_text_and_nothing_is_loaded() {
    let lab = Lab::new();
    page_of_markup(&lab);
    assert_inert(&lab.read("page.html"));
}

#[test]
fn a_job_has_one_page() {
    let lab = Lab::with_fixtures();
    lab.run("run fixtures/job.json --html page.html");
    let page = lab.read("page.html");
    assert!(["orders", "partitioned", "x100", "--tolerance 0.01"].iter().all(|words| page.contains(words)));
}

#[test]
#[ignore = "needs chromium"]
fn a_browser_shows_it_and_runs_nothing() {
    let lab = Lab::new();
    page_of_markup(&lab);
    let mut browser = Command::new(std::env::var("CHROMIUM").unwrap_or("chromium".into()));
    browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom"]);
    browser.args(["--disable-background-networking", "--disable-component-update"]);
    // As root it starts no other way.
    browser.args((lab.shell("id -u").stdout == "0\n").then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", lab.path("profile").display())).arg(lab.path("page.html"));
    assert_inert(&String::from_utf8(browser.output().unwrap().stdout).unwrap());
}
