//! Parallel loops over type-erased tasks.
//!
//! Each rayon call site instantiates the whole scheduler, about 3,000 lines of LLVM IR. Boxing the
//! tasks instantiates it once, for one allocation per task, so a task should take microseconds.

use rayon::prelude::*;

type Task<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Calls `operation` on each of `items`, on rayon's threads.
pub fn for_each<T: Send>(items: impl Iterator<Item = T>, operation: impl Fn(T) + Sync) {
    let (operation, mut tasks) = (&operation, Vec::<Task<'_>>::with_capacity(items.size_hint().0));
    for item in items {
        tasks.push(Box::new(move || operation(item)));
    }
    run_tasks(tasks);
}

/// The result of `operation` for each of `items`, in their order, computed on rayon's threads.
pub fn map<T: Send, R: Send>(
    items: impl ExactSizeIterator<Item = T>,
    operation: impl Fn(T) -> R + Sync,
) -> impl Iterator<Item = R> {
    let mut results = Vec::new();
    results.resize_with(items.len(), || None);
    for_each(items.zip(&mut results), |(item, result)| *result = Some(operation(item)));
    results.into_iter().flatten()
}

/// [`rayon::join`]: runs two closures, potentially in parallel, and returns their results.
pub fn join<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let (mut first_result, mut second_result) = (None, None);
    join_tasks(
        Box::new(|| first_result = Some(first())),
        Box::new(|| second_result = Some(second())),
    );
    first_result.zip(second_result).expect("rayon::join runs both closures")
}

fn join_tasks(first: Task<'_>, second: Task<'_>) {
    rayon::join(first, second);
}

/// A single task runs on this thread, which need not be one of rayon's.
fn run_tasks(mut tasks: Vec<Task<'_>>) {
    match tasks.len() {
        0 | 1 => tasks.drain(..).for_each(|task| task()),
        _ => tasks.into_par_iter().with_max_len(1).for_each(|task| task()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn map_keeps_the_order_of_its_items() {
        for item_count in [0usize, 1, 1000] {
            assert!(super::map(0..item_count, |i| i * i).eq((0..item_count).map(|i| i * i)));
        }
    }
}
