//! Globs as Hadoop reads them, and `**` for any number of folders.

use std::path::is_separator;

/// How much text the braces of one glob may expand to.
const MOST_EXPANDED_BYTES: usize = 4 << 20;
/// On Windows a backslash separates the names of a path, and escapes nothing.
const HAS_ESCAPES: bool = !cfg!(windows);

type Parsed<T> = Result<T, &'static str>;

pub(super) fn is_glob(text: &str) -> bool {
    has_wildcard(text) || (HAS_ESCAPES && text.contains('\\'))
}

/// Whether the text has an unescaped `*`, `?`, `[` or `{`, even one that is never closed.
pub(super) fn has_wildcard(mut text: &str) -> bool {
    while !text.is_empty() && !text.starts_with(['*', '?', '[', '{']) {
        literal(&mut text);
    }
    !text.is_empty()
}

pub(super) struct Glob {
    /// One for each way to choose among the braces.
    pub alternatives: Vec<Vec<Segment>>,
}

/// The pattern for one name of a path. Before a leading separator it is empty.
#[derive(Clone)]
pub(super) struct Segment(Vec<Token>);

#[derive(Clone, PartialEq)]
enum Token {
    Literal(char),
    AnyOne,
    AnyRun,
    Class { negated: bool, ranges: Vec<(char, char)> },
}

impl Glob {
    pub fn parse(text: &str) -> Parsed<Self> {
        let alternatives = expand_braces(text)?.iter().map(|text| segments(text)).collect::<Parsed<_>>()?;
        Ok(Self { alternatives })
    }

    pub fn matches_name(&self, name: &str) -> bool {
        self.alternatives.iter().any(|segments| matches!(&segments[..], [only] if only.matches(name)))
    }
}

impl Segment {
    /// The name, if it has no wildcard.
    pub fn literal(&self) -> Option<String> {
        self.0.iter().map(|token| if let Token::Literal(letter) = token { Some(*letter) } else { None }).collect()
    }

    /// Whether it spells out the first letter of a hidden name, as `_*.csv` does.
    pub fn starts_hidden(&self) -> bool {
        matches!(self.0[..], [Token::Literal('_' | '.'), ..])
    }

    pub fn is_any_depth(&self) -> bool {
        self.0 == [Token::AnyRun, Token::AnyRun]
    }

    pub fn matches(&self, name: &str) -> bool {
        let name: Vec<char> = name.chars().collect();
        // Only the latest star ever needs to take more of the name.
        let (mut token, mut at, mut last_star) = (0, 0, None);
        while at < name.len() {
            match (self.0.get(token), last_star) {
                (Some(Token::AnyRun), _) => (token, last_star) = (token + 1, Some((token + 1, at))),
                (Some(single), _) if single.accepts(name[at]) => (token, at) = (token + 1, at + 1),
                (_, Some((after, taken))) => (token, at, last_star) = (after, taken + 1, Some((after, taken + 1))),
                (_, None) => return false,
            }
        }
        self.0[token..].iter().all(|token| *token == Token::AnyRun)
    }
}

impl Token {
    fn accepts(&self, letter: char) -> bool {
        match self {
            Self::Literal(own) => *own == letter,
            Self::AnyOne | Self::AnyRun => true,
            Self::Class { negated, ranges } => {
                ranges.iter().any(|&(low, high)| (low..=high).contains(&letter)) != *negated
            }
        }
    }
}

fn expand_braces(text: &str) -> Parsed<Vec<String>> {
    let (mut pending, mut done, mut bytes) = (vec![text.to_string()], Vec::new(), 0);
    while let Some(text) = pending.pop() {
        let marks = first_braces(&text)?;
        let (Some(&open), Some(&close)) = (marks.first(), marks.last()) else {
            done.push(text);
            continue;
        };
        for choice in marks.windows(2) {
            let chosen = [&text[..open], &text[choice[0] + 1..choice[1]], &text[close + 1..]].concat();
            bytes += chosen.len() + size_of::<String>();
            if bytes > MOST_EXPANDED_BYTES {
                return Err("its braces stand for too many paths");
            }
            pending.push(chosen);
        }
    }
    Ok(done)
}

/// Where the first braces open, have their own commas, and close.
fn first_braces(text: &str) -> Parsed<Vec<usize>> {
    let (mut marks, mut depth, mut rest) = (Vec::new(), 0, text);
    while let Some(letter) = rest.chars().next() {
        let at = text.len() - rest.len();
        next_token(&mut rest)?;
        if matches!((letter, depth), ('{', 0) | (',' | '}', 1)) {
            marks.push(at);
        }
        match (letter, depth) {
            ('{', _) => depth += 1,
            ('}', 1) => return Ok(marks),
            ('}', 2..) => depth -= 1,
            _ => {}
        }
    }
    if depth == 0 { Ok(marks) } else { Err("a { is not closed") }
}

fn segments(mut text: &str) -> Parsed<Vec<Segment>> {
    let (mut segments, mut tokens) = (Vec::new(), Vec::new());
    while let Some(token) = next_token(&mut text)? {
        match token {
            Token::Literal(letter) if is_separator(letter) => segments.push(Segment(std::mem::take(&mut tokens))),
            token => tokens.push(token),
        }
    }
    segments.push(Segment(tokens));
    Ok(segments)
}

fn next_token(text: &mut &str) -> Parsed<Option<Token>> {
    Ok(Some(match () {
        () if text.is_empty() => return Ok(None),
        () if take(text, '*') => Token::AnyRun,
        () if take(text, '?') => Token::AnyOne,
        () if take(text, '[') => class(text)?,
        () => Token::Literal(literal(text).ok_or("it ends in a backslash")?),
    }))
}

/// Parses a class, after its `[`. A `]` that comes first is a member, and so is a `-` that comes first or last.
fn class(text: &mut &str) -> Parsed<Token> {
    const UNCLOSED: &str = "a [ is not closed";
    let (negated, mut ranges) = (take(text, '^') || take(text, '!'), Vec::new());
    while ranges.is_empty() || !take(text, ']') {
        let low = literal(text).ok_or(UNCLOSED)?;
        let high = if !text.starts_with("-]") && take(text, '-') { literal(text).ok_or(UNCLOSED)? } else { low };
        if high < low {
            return Err("a range runs backwards");
        }
        ranges.push((low, high));
    }
    Ok(Token::Class { negated, ranges })
}

fn literal(text: &mut &str) -> Option<char> {
    if HAS_ESCAPES {
        take(text, '\\');
    }
    text.chars().next().inspect(|letter| *text = &text[letter.len_utf8()..])
}

fn take(text: &mut &str, letter: char) -> bool {
    text.strip_prefix(letter).inspect(|rest| *text = rest).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_as_in_hadoop() {
        let names = ["a", "b", "ab", "aéb", "^", "]", "-", "a,b", "}", "*"];
        let mut cases = vec![
            ("[^a]", "b ^ ] - } *"),
            ("[!a^*]", "b ] - }"),
            ("[a^]", "a ^"),
            ("[]-]", "] -"),
            ("[a-b]?", "ab"),
            ("a**b", "ab aéb a,b"),
            ("a?b", "aéb a,b"),
            ("{b,a{,?b}}", "a b aéb a,b"),
            ("{a[,]b,[}]}", "a,b }"),
            ("a,b", "a,b"),
            ("}", "}"),
        ];
        if HAS_ESCAPES {
            cases.extend([(r"\*", "*"), (r"{a\,b,\}}", "a,b }"), (r"[a\-z]", "a -")]);
        }
        for (pattern, expected) in cases {
            let glob = Glob::parse(pattern).unwrap();
            let found: Vec<_> = names.into_iter().filter(|name| glob.matches_name(name)).collect();
            assert_eq!(found.join(" "), expected, "{pattern}");
        }
    }

    #[test]
    fn broken_and_endless_globs_are_refused() {
        for pattern in ["[a", "[]", "[a-", "[b-a]", "{a,{b}", &"{a,b}".repeat(40)] {
            assert!(Glob::parse(pattern).is_err(), "{pattern}");
        }
    }
}
