//! Times each of this crate's own learners on 20,000 rows of ten features and five classes.

use criterion::Criterion;
use modclass_ml::{Backends, Learner};

#[path = "../tests/blobs/mod.rs"]
mod blobs;

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let (data, backends) = (blobs::generate_blobs(20_000, 10, 5, 2.5, 1), Backends::default());
    for backend in backends.iter().take(5) {
        let learner = Learner::new(backend);
        criterion.bench_function(backend.name(), |timer| timer.iter(|| learner.fit(&data)));
    }
    criterion.final_summary();
}
