//! A parallel map that instantiates rayon once.
//!
//! Each parallel iterator compiles its own copy of rayon's splitting and job machinery. The tasks
//! here take a millisecond or more, so a lock and a dynamic call for each cost nothing.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

/// Applies `task` to each of `items` on rayon's pool, and returns the results in order.
pub(crate) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    task: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    for_each_index(slots.len(), &|index| {
        let (item, result) = &mut *slots[index].lock().unwrap_or_else(PoisonError::into_inner);
        *result = item.take().map(&task);
    });
    let mut results = Vec::with_capacity(slots.len());
    for slot in slots {
        results.extend(slot.into_inner().unwrap_or_else(PoisonError::into_inner).1);
    }
    results
}

#[inline(never)]
fn for_each_index(count: usize, task: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().for_each(task);
}
