//! Turns a reader that pushes its items into one that is asked for them.
//!
//! Every format hands its batches to a callback. To read two tables by turns, each runs as a coroutine on the
//! thread that asks, so its batches are still in that core's cache and no format needs a second interface.

use std::cell::RefCell;

use corosensei::stack::DefaultStack;
use corosensei::{CoroutineResult, ScopedCoroutine};

use crate::error::{Error, Result};

/// As large as a worker's own. Only the part that is used is resident.
const STACK_BYTES: usize = 2 << 20;

thread_local! {
    /// Mapping a stack for each stretch of text would take a fiftieth of a walk's time.
    static IDLE_STACKS: RefCell<Vec<DefaultStack>> = RefCell::default();
}

/// Gives the next item, or `None` once there are no more.
pub(crate) type Next<'a, T> = &'a mut dyn FnMut() -> Result<Option<T>>;

/// Runs `consume`, which drives `produce` one item at a time. If `consume` ends first, the callback of `produce`
/// fails, and that failure is dropped.
pub(crate) fn pull<T, R>(
    produce: impl FnOnce(&mut dyn FnMut(T) -> Result<()>) -> Result<()>,
    consume: impl FnOnce(Next<T>) -> Result<R>,
) -> Result<R> {
    let idle = IDLE_STACKS.with_borrow_mut(Vec::pop);
    let mut stack = idle.map_or_else(|| DefaultStack::new(STACK_BYTES), Ok).map_err(Error::resource)?;
    let producer = ScopedCoroutine::with_stack(&mut stack, |yielder, _is_wanted: bool| {
        produce(&mut |item| yielder.suspend(item).then_some(()).ok_or_else(|| Error::internal("no more is wanted")))
    });
    let result = producer.scope(|mut producer| {
        let result = consume(&mut || match (!producer.done()).then(|| producer.resume(true)) {
            Some(CoroutineResult::Yield(item)) => Ok(Some(item)),
            Some(CoroutineResult::Return(end)) => end.map(|()| None),
            None => Ok(None),
        });
        while producer.started() && !producer.done() {
            producer.resume(false);
        }
        result
    });
    IDLE_STACKS.with_borrow_mut(|idle| idle.push(stack));
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_as_they_are_asked_for_and_then_the_failure() {
        let produce = |each: &mut dyn FnMut(u8) -> Result<()>| (1..=2).try_for_each(each).and(Err(Error::input("cut")));
        let all = pull(produce, |next| Ok([next()?, next()?, next().err().map(|_| 0), next()?]));
        assert_eq!(all.unwrap(), [Some(1), Some(2), Some(0), None]);
        assert_eq!(pull(produce, |next| next()).unwrap(), Some(1));
    }
}
