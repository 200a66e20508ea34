//! Finds a largest matching between two lists, by the phases of depth-first searches of Pothen and Fan.

/// Gives each of the `rights` its partner, if any, among the `lefts`. `candidates` are the rights that a left may be
/// able to pair with, and `is_pair` is asked only of those that would be of use. `go_on` may stop a long search.
pub(super) fn largest_matching<E>(
    [lefts, rights]: [usize; 2],
    candidates: impl Fn(usize) -> std::ops::Range<usize>,
    is_pair: impl Fn(usize, usize) -> bool,
    go_on: impl Fn() -> Result<(), E>,
) -> Result<Vec<Option<usize>>, E> {
    let (mut partners, mut unpaired): (Vec<Option<usize>>, Vec<usize>) = (vec![None; rights], (0..lefts).collect());
    // A right never loses its partner, so a left need look for a free one only once at each.
    let mut unseen: Vec<_> = (0..lefts).map(&candidates).collect();
    loop {
        let (mut visited, mut left_over) = (vec![false; rights], Vec::new());
        for &root in &unpaired {
            // Each step has a left, its candidates still to try, and the right that it would give up.
            let mut path = vec![(root, candidates(root), None)];
            let free = loop {
                go_on()?;
                let Some((left, rest, _)) = path.last_mut() else { break None };
                if let Some(free) = unseen[*left].find(|&right| partners[right].is_none() && is_pair(*left, right)) {
                    break Some(free);
                }
                match rest.find_map(|right| {
                    Some((right, partners[right].filter(|_| !visited[right] && is_pair(*left, right))?))
                }) {
                    Some((right, holder)) => {
                        visited[right] = true;
                        path.push((holder, candidates(holder), Some(right)));
                    }
                    None => drop(path.pop()),
                }
            };
            left_over.extend(free.is_none().then_some(root));
            path.into_iter().rev().fold(free, |taken, (left, _, given_up)| {
                partners[taken?] = Some(left);
                given_up
            });
        }
        if left_over.len() == unpaired.len() {
            return Ok(partners);
        }
        unpaired = left_over;
    }
}
