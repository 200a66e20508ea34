//! JUnit XML for CI, with a test case for each table.

use maud::{PreEscaped, html};

use super::exceptions;
use super::model::{Report, Status};
use super::phrases::name;
use super::summary::one_dataset;
use crate::wording::printable;

const MOST_NOTES: usize = 40;

/// One test case. Its texts have no control characters, but for the line ends in `details`.
struct Case {
    name: String,
    status: Status,
    message: String,
    details: String,
}

impl Report {
    /// JUnit XML, with a test case for each table.
    pub fn junit(&self) -> String {
        let cases: Vec<Case> = self.for_people().test_cases().collect();
        let count = |status: Status| cases.iter().filter(|case| case.status == status).count();
        let (title, failures, errors) = (self.title(), count(Status::Failed), count(Status::Error));
        let (seconds, line_end) = (format!("{:.3}", self.stats.seconds), "\n");
        // Maud escapes text and attributes as XML needs them, and closes every element.
        let xml = html! {
            (PreEscaped(r#"<?xml version="1.0" encoding="UTF-8"?>"#)) (line_end)
            testsuites name="rowdiff" tests=(cases.len()) failures=(failures) errors=(errors) time=(seconds) {
                testsuite name=(title) tests=(cases.len()) failures=(failures) errors=(errors) skipped="0" time=(seconds)
                    timestamp=(self.stats.started_at.trim_end_matches('Z')) {
                    @for case in &cases {
                        (line_end)
                        testcase name=(case.name) classname=(title) {
                            @match case.status {
                                Status::Passed => system-out { (case.details) },
                                Status::Failed => failure message=(case.message) { (case.details) },
                                Status::Error => error message=(case.message) { (case.details) },
                            }
                        }
                    }
                    (line_end)
                    @if !self.exceptions.is_empty() {
                        system-out { (exceptions::briefly(&self.exceptions).join(line_end)) } (line_end)
                    }
                }
            }
            (line_end)
        };
        // XML cannot hold these two, even as references.
        xml.into_string().replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}")
    }

    fn test_cases(&self) -> impl Iterator<Item = Case> {
        self.datasets.iter().map(|dataset| {
            let notes = dataset.notes.iter().take(MOST_NOTES).map(|note| format!("note: {}", name(note, 400)));
            let lines: Vec<_> = one_dataset(dataset).into_iter().chain(notes).map(|line| printable(&line)).collect();
            let (name, message) = (printable(&dataset.dataset_name), printable(&dataset.headline(600)));
            Case { name, status: dataset.test_status, message, details: lines.join("\n") }
        })
    }
}
