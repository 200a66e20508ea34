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
        ["<img", "<script>document", "<i>v", "<u>", "http:", "https:"].iter().all(|markup| !page.contains(markup)),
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
fn a_browser_shows_it_and_runs_nothing_of_the_users() {
    let lab = Lab::new();
    page_of_markup(&lab);
    let page = in_a_browser(&lab);
    assert_inert(&page);
    assert!(page.contains("2 of 2 rows"), "{page}");
}

#[test]
#[ignore = "needs chromium"]
fn its_rows_can_be_searched_and_filtered() {
    let lab = Lab::new();
    let (source, target) = (
        lab.csv("id,a,b\n1,red fox,x\n2,Owl,y\n3,cat,z\n4,dog,w\n"),
        lab.csv("id,a,b\n1,red fox ,x\n2,owl,q\n3,cat,\n"),
    );
    lab.run(&format!("compare {source} {target} -k id --html page.html"));
    let cases = r#"[["RED F", "", ""], ["", "3", ""], ["", "", "letter case"], ["", "3", "letter case"], ["", "", "only in source"], ["cat", "3", ""]]"#;
    let driver = format!(
        r#"<script>document.title = {cases}.map((values) => {{
            document.querySelectorAll("input, select").forEach((own, index) => own.value = values[index]);
            document.querySelector("input").dispatchEvent(new Event("input", {{ bubbles: true }}));
            return [...document.querySelectorAll(".rows tbody tr")].filter((row) => row.offsetHeight).map((row) => row.cells[1].textContent).join("");
        }}).join("|")</script>"#
    );
    // The page's policy would not let the driver run.
    lab.file("page.html", lab.read("page.html").replace("Content-Security-Policy", "none") + &driver);
    assert!(in_a_browser(&lab).contains("<title>1|23|2||4|3</title>"));
}

#[test]
fn a_thousand_rows_of_twenty_columns_take_under_2_mb() {
    let lab = Lab::new();
    let table = |text: &str| {
        let names: String = (1..20).map(|column| format!(",c{column}")).collect();
        lab.csv((0..1200).fold(format!("id{names}\n"), |all, row| {
            all + &format!("{row}{}\n", format!(",{}", text.repeat(9)).repeat(19))
        }))
    };
    lab.run(&format!("compare {} {} -k id --html page.html", table("old words "), table("new text ")));
    let page = lab.read("page.html");
    assert!(page.len() < 2_000_000 && page.contains("the first 1,000 of 1,200 rows"), "{}", page.len());
}

fn in_a_browser(lab: &Lab) -> String {
    let mut browser = Command::new(std::env::var("CHROMIUM").unwrap_or("chromium".into()));
    browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom"]);
    browser.args(["--disable-background-networking", "--disable-component-update"]);
    // As root it starts no other way.
    browser.args((lab.shell("id -u").stdout == "0\n").then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", lab.path("profile").display())).arg(lab.path("page.html"));
    String::from_utf8(browser.output().unwrap().stdout).unwrap()
}
