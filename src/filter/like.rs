//! The patterns of `LIKE`.

use crate::value::fold_case;

#[derive(Clone, Debug)]
pub(super) struct Like {
    /// The stretches between the `%`s. `None` is a `_`.
    stretches: Vec<Vec<Option<char>>>,
    ignores_case: bool,
}

impl Like {
    /// `None` if the pattern ends in its escape.
    pub fn new(pattern: &str, escape: Option<char>) -> Option<Self> {
        let (mut stretches, mut stretch, mut characters) = (Vec::new(), Vec::new(), pattern.chars());
        while let Some(c) = characters.next() {
            match c {
                _ if Some(c) == escape => stretch.push(Some(characters.next()?)),
                '%' => stretches.push(std::mem::take(&mut stretch)),
                _ => stretch.push(Some(c).filter(|&c| c != '_')),
            }
        }
        stretches.push(stretch);
        Some(Self { stretches, ignores_case: false })
    }

    pub fn ignoring_case_if(self, ignores_case: bool) -> Self {
        let fold = |own: &Option<char>| match own {
            Some(c) => fold_case(c.to_string().into()).chars().map(Some).collect(),
            None => vec![None],
        };
        let folded = self.stretches.iter().map(|stretch| stretch.iter().flat_map(fold).collect());
        if ignores_case { Self { stretches: folded.collect(), ignores_case } } else { self }
    }

    pub fn matches(&self, text: &str) -> bool {
        let text = if self.ignores_case { fold_case(text.into()) } else { text.into() };
        let [first, middle @ .., last] = &self.stretches[..] else {
            return after(&self.stretches[0], &text) == Some("");
        };
        // Each stretch in the middle takes the first place that fits, which leaves the most room for the others.
        let rest = after(first, &text).and_then(|rest| {
            middle.iter().try_fold(rest, |rest, stretch| suffixes(rest).find_map(|own| after(stretch, own)))
        });
        rest.and_then(|rest| suffixes(rest).nth_back(last.len())).is_some_and(|end| after(last, end).is_some())
    }
}

/// What follows `stretch`, if `text` starts with it.
fn after<'a>(stretch: &[Option<char>], text: &'a str) -> Option<&'a str> {
    let mut characters = text.chars();
    let fits = stretch.iter().all(|wanted| characters.next().is_some_and(|c| wanted.is_none_or(|wanted| wanted == c)));
    fits.then_some(characters.as_str())
}

/// The longest first, and the empty one last.
fn suffixes(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.char_indices().map(|(at, _)| &text[at..]).chain([""])
}
