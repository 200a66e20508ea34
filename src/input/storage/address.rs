//! What a table's path names, and how it is shown without its secrets.

use std::path::{Path, PathBuf, is_separator};

use percent_encoding::percent_decode_str;

pub(super) const OBJECT_STORES: [&str; 6] = ["s3", "s3a", "gs", "az", "abfs", "abfss"];
pub(super) const WEB: [&str; 2] = ["http", "https"];
/// The parameters of a database's URI that are shown. Any other may be a secret.
const HARMLESS: [&str; 13] = [
    "socket",
    "ssl-mode",
    "ssl-ca",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "service",
    "sslmode",
    "options",
    "connect_timeout",
    "mode",
];
const SECRET_WORDS: [&str; 7] = ["pass", "pwd", "secret", "token", "key", "sig", "credential"];

pub(in crate::input) fn is_object_store(scheme: &str) -> bool {
    OBJECT_STORES.contains(&scheme)
}

/// The scheme of a URL, in lower case, and what follows its `://`. A file of that very name is no URL.
pub(in crate::input) fn split_url(path: &Path) -> Option<(String, &str)> {
    let (scheme, rest) = path.to_str()?.split_once("://")?;
    let is_scheme = scheme.len() > 1 && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.:".contains(c));
    (is_scheme && !path.exists()).then(|| (scheme.to_ascii_lowercase(), rest))
}

/// The path itself, or what it names if it is a `file:` URL, as in many of Spark's jobs.
pub(crate) fn local_path(path: impl AsRef<Path>) -> PathBuf {
    let Some(literal) = path.as_ref().to_str().and_then(|text| file_url_path(text, cfg!(windows))) else {
        return path.as_ref().into();
    };
    // Hadoop takes a `%` as it stands, while browsers and Python escape with it.
    let decoded = PathBuf::from(&*percent_decode_str(&literal).decode_utf8_lossy());
    if !Path::new(&literal).exists() && decoded.exists() { decoded } else { literal.into() }
}

fn file_url_path(url: &str, on_windows: bool) -> Option<String> {
    let rest = url.strip_prefix("file:").filter(|rest| rest.starts_with('/'))?;
    let has_drive = |path: &str| matches!(path.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    let path = match rest.strip_prefix("//") {
        Some(local) if local.starts_with("localhost/") => &local["localhost".len()..],
        // With its two slashes, a host names a network share.
        Some(host) if on_windows && !host.starts_with('/') && !has_drive(host) => rest,
        other => other.unwrap_or(rest),
    };
    Some(path.strip_prefix('/').filter(|path| on_windows && has_drive(path)).unwrap_or(path).into())
}

/// Whether the name of an option or a parameter suggests that its value is a secret.
pub(crate) fn names_a_secret(name: &str) -> bool {
    SECRET_WORDS.iter().any(|word| name.to_ascii_lowercase().contains(word))
}

/// A path or a URL as an output names it. Under a mask, the values of its `k=v` folders are left out.
pub(crate) fn shown_path(path: &Path, redact: bool) -> String {
    let text = path.to_string_lossy();
    // Python's `Path` leaves one of a URL's two slashes.
    let is_url = text.split_once(":/").is_some_and(|(scheme, _)| scheme.len() > 1 && !scheme.contains(is_separator));
    let has_login = text.split_once('@').is_some_and(|(login, _)| {
        login.split(is_separator).next().is_some_and(|user| user.len() > 2 && user.contains(':'))
    });
    let packed = text.to_ascii_lowercase().replace(char::is_whitespace, "");
    let has_password = ["password=", "pwd="].iter().any(|word| packed.contains(word));
    let shown = match text.rsplit_once('@').and_then(|(login, host)| Some((login.split_once('/')?, host))) {
        _ if is_url || (has_login || has_password) && !path.exists() => Address::new(&text).shown,
        // Oracle's tools take `user/password@database`.
        Some(((user, password), host)) if !user.is_empty() && !password.contains('/') && !Path::new(user).exists() => {
            format!("{user}/…@{host}")
        }
        _ => text.into(),
    };
    let hide = |part: &str| match part.split_once('=') {
        Some((name, value)) if redact => format!("{name}=…{}", &value[value.trim_end_matches(is_separator).len()..]),
        _ => part.into(),
    };
    shown.split_inclusive(is_separator).map(hide).collect()
}

/// A message without the secrets of an argument that it may repeat.
pub(crate) fn without_secrets(message: &str, argument: &str) -> String {
    let url = argument.split_once('=').filter(|(flag, _)| flag.starts_with("--")).map_or(argument, |(_, value)| value);
    if url.is_empty() { message.into() } else { message.replace(url, &shown_path(url.as_ref(), false)) }
}

/// A URL or a connection string, with its passwords and tokens set apart.
#[derive(Clone, Default)]
pub(in crate::input) struct Address {
    pub shown: String,
    /// The password has a character that a URL's parser would take for its end.
    pub is_ambiguous: bool,
    secrets: Vec<String>,
}

impl Address {
    pub fn new(text: &str) -> Self {
        // A connection string may have spaces around its signs.
        let packed = text.split('=').map(str::trim).collect::<Vec<_>>().join("=");
        let text = if text.contains(":/") { text } else { &packed };
        let start = text.find(":/").map_or(0, |at| at + if text[at..].starts_with("://") { 3 } else { 2 });
        let start = if text[..start].contains(['@', '=']) { 0 } else { start };
        let (prefix, mut rest) = text.split_at(start);
        let scheme = prefix.trim_end_matches([':', '/']).to_ascii_lowercase();
        let (is_store, is_web) = (is_object_store(&scheme), WEB.contains(&&*scheme));
        let mut address = Self { shown: prefix.into(), ..Self::default() };

        let authority = rest.split(['/', '?', '#']).next().unwrap_or("");
        let host = authority.rsplit([']', '@']).next().unwrap_or("");
        let has_odd_port = host.split([':', ',']).skip(1).step_by(2).any(|port| port.parse::<u16>().is_err());
        // An `@` may be in a file's name or a parameter. In a database's name it more likely ends a password.
        let end = match () {
            () if has_odd_port => rest.len(),
            () if is_store || is_web => authority.len(),
            () if authority.contains(':') && rest.rsplit_once('@').is_some_and(|(_, end)| end.contains('/')) => {
                rest.len()
            }
            () => rest.find('?').filter(|&at| rest[at..].contains('=')).unwrap_or(rest.len()),
        };
        if let Some(at) = rest[..end].rfind('@').filter(|_| !prefix.is_empty() || !rest.contains([' ', ';'])) {
            let (user, password) = rest[..at].split_once(':').unwrap_or((&rest[..at], ""));
            address.is_ambiguous = password.contains(['@', '/', '?', '#']);
            address.secrets.push(password.into());
            // On the web, a token may stand in the user's place.
            match is_web {
                true => address.secrets.push(user.into()),
                false => address.shown += &format!("{user}@"),
            }
            rest = &rest[at + 1..];
        }

        let marks = [
            '?',
            '&',
            ';',
            if prefix.is_empty() {
                ' '
            } else if is_web {
                '#'
            } else {
                '?'
            },
        ];
        let first = match rest.find(marks) {
            _ if prefix.is_empty() && rest.split(marks).next().is_some_and(|first| first.contains('=')) => 0,
            Some(at) if rest[at..].contains('=') || is_web => at,
            _ => rest.len(),
        };
        let parameters = rest[first..].split(marks).map(|pair| pair.split_once('=').unwrap_or(("", pair)));
        let hidden: Vec<_> = match is_store {
            // There, `?` is a wildcard and `=` is in the names of folders.
            true => parameters.filter(|(name, _)| name.eq_ignore_ascii_case("sig") || name.starts_with("X-")).collect(),
            false => {
                parameters.filter(|&(name, value)| !value.is_empty() && (is_web || !HARMLESS.contains(&name))).collect()
            }
        };
        let is_harmless =
            |pair: &&str| !is_web && pair.split_once('=').is_some_and(|(name, _)| HARMLESS.contains(&name));
        let kept: Vec<_> = rest[first..].split(marks).filter(is_harmless).collect();
        address.shown += &match (hidden.is_empty(), first) {
            (true, _) => rest.into(),
            (false, 0) if prefix.is_empty() => kept.join(" "),
            _ if kept.is_empty() => rest[..first].into(),
            _ => format!("{}?{}", &rest[..first], kept.join("&")),
        };
        // What follows a password may be the rest of it, cut off by a mark that was not encoded.
        let pieces = rest[first..]
            .split(marks)
            .skip_while(|pair| !pair.split_once('=').is_some_and(|(name, _)| names_a_secret(name)));
        let pieces = pieces.skip(1).filter(|pair| !is_web && !is_store && !is_harmless(pair));
        address.secrets.extend(pieces.flat_map(|pair| pair.split('=')).map(String::from));
        // A short value, such as `1`, would blot out too much of a message.
        let hidden = hidden.into_iter().filter(|(name, value)| names_a_secret(name) || value.len() >= 8);
        address.secrets.extend(hidden.map(|(_, value)| value.into()));
        let decoded: Vec<String> =
            address.secrets.iter().map(|text| percent_decode_str(text).decode_utf8_lossy().into()).collect();
        address.secrets.extend(decoded);
        address.secrets.retain(|secret| !secret.is_empty());
        address.secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        address
    }

    pub fn has_secrets(&self) -> bool {
        !self.secrets.is_empty()
    }

    /// Another program's message, without the secrets that it may repeat.
    pub fn scrub(&self, message: &str) -> String {
        self.secrets.iter().fold(message.into(), |message, secret| message.replace(secret, "…"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_url_names_a_drive_or_a_share_only_on_windows() {
        for (url, on_unix, on_windows) in [
            ("file:///data/x", "/data/x", "/data/x"),
            ("file:/data/x", "/data/x", "/data/x"),
            ("file://localhost/data/x", "/data/x", "/data/x"),
            ("file:///C:/x", "/C:/x", "C:/x"),
            ("file:/C:/x", "/C:/x", "C:/x"),
            (r"file://C:\x", r"C:\x", r"C:\x"),
            ("file://localhost/c:/x", "/c:/x", "c:/x"),
            ("file://server/share/x", "server/share/x", "//server/share/x"),
            ("file:////server/share/x", "//server/share/x", "//server/share/x"),
        ] {
            assert_eq!([false, true].map(|windows| file_url_path(url, windows).unwrap()), [on_unix, on_windows]);
        }
        assert_eq!(file_url_path("file:x", true), None);
    }

    #[test]
    fn no_secret_is_shown() {
        for (given, shown) in [
            ("postgresql://ann:hush@db:5432/shop", "postgresql://ann@db:5432/shop"),
            ("postgresql://ann:hush@hush/hush@db/shop", "postgresql://ann@db/shop"),
            ("postgresql://ann:hush?hush=hush@db/shop", "postgresql://ann@db/shop"),
            ("postgresql://ann:12/hush@db/shop", "postgresql://ann@db/shop"),
            ("postgresql:/ann:hush@db/shop", "postgresql:/ann@db/shop"),
            ("postgres://db/shop?password=hush@hush&user=a@b", "postgres://db/shop?user=a@b"),
            ("postgres://a:1,b:2/shop?sslpassword=hush", "postgres://a:1,b:2/shop"),
            ("jdbc:sqlserver://db:1433;Pwd=hush", "jdbc:sqlserver://db:1433"),
            ("host=db password='hush hush' user=ann", "host=db user=ann"),
            ("Server=db;Pwd=hush@hush", ""),
            ("ann:hush@tcp(db)/shop", "ann@tcp(db)/shop"),
            ("https://hush@example.org/a@1/t.csv?hush", "https://example.org/a@1/t.csv"),
            ("http://[::1]:80/t.csv?X-Amz-Signature=hush&user=hush", "http://[::1]:80/t.csv"),
            ("https://example.org/t.csv#access_token=hush", "https://example.org/t.csv"),
            ("mysql://ann:12?a=hush@db/shop", "mysql://ann@db/shop"),
            ("s3a://id:hush/hush@lake/t", "s3a://id@lake/t"),
            ("az://lake/t?sv=1&sig=hush", "az://lake/t"),
        ] {
            assert_eq!(Address::new(given).shown, shown, "{given}");
        }
        for plain in
            ["abfss://lake@me.dfs.core.windows.net/t", "s3://lake/t?/key=a@b/x", "postgresql:///a?host=/run", "a.db"]
        {
            assert_eq!(Address::new(plain).shown, plain);
        }
        assert_eq!(Address::new("postgresql://a:p%40ss@db").scrub("p%40ss or p@ss"), "… or …");
        assert_eq!(Address::new("postgresql://db?password=ab&hush&user=u").scrub("no hush, u"), "no …, u");
        for (without_driver, shown) in [("host=db password=hush", "host=db"), ("ann:hush@db/shop", "ann@db/shop")] {
            assert_eq!(shown_path(without_driver.as_ref(), false), shown);
        }
        assert_eq!(shown_path("s3://lake/id=7/x".as_ref(), true), "s3://lake/id=…/x");
    }
}
