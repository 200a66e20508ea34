//! Decides which of a job's datasets are compared at the same time.

use std::collections::VecDeque;

use super::dataset::{Compared, Context, Dataset};
use crate::Error;
use crate::engine::Timings;
use crate::error::{Result, catch_panic};
use crate::input::Input;
use crate::runtime::Queue;

/// A smaller file is one piece or two, which cannot keep several threads busy.
const SMALL_BYTES: u64 = 1 << 20;
/// So many results wait at most, before they are charged to the budget.
const AT_ONCE: usize = 64;

/// A workbook or a database is not small in this sense, since its tables share what has been opened of it.
fn is_small(input: &Input) -> bool {
    input.local_path().is_some_and(|path| {
        path.extension().is_some_and(|own| ["csv", "tsv", "parquet", "json", "jsonl"].iter().any(|known| own == *known))
            && path.metadata().is_ok_and(|file| file.is_file() && file.len() < SMALL_BYTES)
    })
}

/// Takes the next dataset, which all threads will share, or a run of small ones for a thread each.
pub(super) fn next_round(datasets: &mut VecDeque<Dataset>, may_be_several: bool) -> Vec<Dataset> {
    let small = datasets.iter().take(AT_ONCE).take_while(|dataset| {
        may_be_several && dataset.rules.reads_by_key().is_none() && dataset.inputs.iter().all(is_small)
    });
    datasets.drain(..small.count().max(1).min(datasets.len())).collect()
}

/// The results, in order.
pub(super) fn compare_round(
    round: Vec<Dataset>,
    context: Context,
    timings: &mut Timings,
) -> Result<Vec<Result<Compared>>> {
    if round.len() == 1 {
        return Ok(round.into_iter().map(|dataset| dataset.compare(context, timings)).collect());
    }
    let queue = Queue::new(round.into_iter().enumerate());
    let shares = context.runtime.on_each_thread(|| {
        let (mut results, mut timings) = (Vec::new(), Timings::default());
        while let Some((index, dataset)) = queue.take(context.runtime)? {
            results.push((index, catch_panic(Error::internal, || dataset.compare(context, &mut timings))));
        }
        Ok((results, timings))
    })?;
    let (threads, mut all) = (shares.len() as f64, Vec::new());
    for (results, own) in shares {
        own.0.into_iter().for_each(|(phase, seconds)| timings.add(phase, seconds / threads));
        all.extend(results);
    }
    all.sort_by_key(|&(index, _)| index);
    Ok(all.into_iter().map(|(_, result)| result).collect())
}
