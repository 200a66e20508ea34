//! Users' names as the names of folders and of columns.

use std::collections::HashSet;

use percent_encoding::percent_encode_byte;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use crate::value::fold_case;
use crate::wording::is_invisible;

const MOST_BYTES: usize = 200;
const DEVICES: [&str; 6] = ["con", "prn", "aux", "nul", "conin$", "conout$"];

/// The entries of one folder, distinct also where the file system ignores letter case and Unicode form.
#[derive(Default)]
pub(crate) struct FolderNames(HashSet<String>);

impl FolderNames {
    pub fn claim(&mut self, name: &str) -> String {
        let mut escaped = escape(name, |_| false);
        if !self.0.insert(fold_case(escaped.nfc().collect()).into()) {
            escaped = escape(name, |_| true);
        }
        if escaped.len() > MOST_BYTES {
            escaped.truncate(escaped.floor_char_boundary(MOST_BYTES - 18));
            escaped += &format!("%~{:016x}", xxh3_64(name.as_bytes()));
        }
        escaped
    }
}

fn escape(name: &str, also: fn(char) -> bool) -> String {
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_ascii_lowercase();
    let is_device = DEVICES.contains(&stem.as_str())
        || matches!(stem.as_bytes(), [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']);
    // An empty name becomes `%`, which no other name is escaped to.
    let mut escaped = String::from(if name.is_empty() { "%" } else { "" });
    for (index, c) in name.char_indices() {
        let hides = index == 0 && (is_device || matches!(c, '.' | '_'));
        let is_dropped_by_windows = index + 1 == name.len() && matches!(c, '.' | ' ');
        if hides || is_dropped_by_windows || is_invisible(c) || r#"%/\:*?"<>|"#.contains(c) || also(c) {
            escaped.extend(c.encode_utf8(&mut [0; 4]).bytes().map(percent_encode_byte));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// `name`, with a suffix if it is `taken` in any letter case.
pub(crate) fn unique_name<'a>(name: &str, taken: impl Iterator<Item = &'a str> + Clone) -> String {
    let is_free =
        |name: &String| taken.clone().all(|other| unicase::UniCase::new(other) != unicase::UniCase::new(name));
    let suffixed = (1..).map(|number| format!("{name}_{number}"));
    std::iter::once(name.to_string()).chain(suffixed).find(is_free).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leaves_its_folder_hides_or_meets_another() {
        let mut names = FolderNames::default();
        let escaped = ["a b", "../x", "_x", "50%", "nul.txt", "x.", "", "A B"].map(|name| names.claim(name));
        assert_eq!(escaped, ["a b", "%2E.%2Fx", "%5Fx", "50%25", "%6Eul.txt", "x%2E", "%", "%41%20%42"]);
        let long = ["a", "b"].map(|end| names.claim(&("é".repeat(300) + end)));
        assert!(long[0] != long[1] && long[0].len() <= MOST_BYTES);
    }
}
