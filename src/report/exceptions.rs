//! How summaries show exceptions.

use std::collections::BTreeMap;

use crate::exception::Exception;
use crate::wording::{grouped, printable, shortened};

const MOST_DETAILS: usize = 3;

/// One exception for each kind and subject, with their counts added up and the first few of their details.
fn totals(exceptions: &[Exception]) -> Vec<Exception> {
    let mut groups = BTreeMap::<_, Vec<&Exception>>::new();
    exceptions
        .iter()
        .for_each(|own| groups.entry((own.kind, own.count.is_none(), &own.subject)).or_default().push(own));
    let total = |group: Vec<&Exception>| {
        let mut details: Vec<_> = group.iter().take(MOST_DETAILS).map(|own| shortened(&own.detail, 160)).collect();
        details.extend(
            (group.len() > MOST_DETAILS).then(|| format!("and {} more", grouped((group.len() - MOST_DETAILS) as u64))),
        );
        let count = group.iter().try_fold(0u64, |total, own| Some(total.saturating_add(own.count?)));
        Exception { count, detail: details.join("; "), ..group[0].clone() }
    };
    groups.into_values().map(total).collect()
}

/// The end of a verdict's line, such as `; 2 cells forgiven, 1 column left out`. It is never cut.
pub(super) fn ending(exceptions: &[Exception]) -> String {
    let phrases: Vec<_> = totals(exceptions).iter().map(|total| printable(&total.phrase())).collect();
    if phrases.is_empty() { String::new() } else { format!("; {}", phrases.join(", ")) }
}

/// A line for each part of that ending, which says where and why.
pub(super) fn briefly(exceptions: &[Exception]) -> Vec<String> {
    in_full(&totals(exceptions))
}

pub(super) fn in_full(exceptions: &[Exception]) -> Vec<String> {
    exceptions.iter().map(|exception| printable(&exception.to_string())).collect()
}
