//! Moments and features of four antennas, from 64 samples to a million.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use hos_features::{Moments, Part};
use mimo_core::{Frame, Stream};

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    for samples in [64, 512, 1_000_000] {
        let mut frame = Frame::zeros(4, samples);
        Stream::new(1, 0).fill_gaussian(1.0, frame.as_mut_slice());
        let moments = || frame.rows().flat_map(Moments::of);
        let features = || moments().map(|moments| moments.features(Part::Real));
        criterion
            .benchmark_group(format!("4x{samples}"))
            .throughput(Throughput::Elements(4 * samples as u64))
            .bench_function("moments", |b| b.iter(|| moments().for_each(|m| _ = black_box(m))))
            .bench_function("features", |b| b.iter(|| features().for_each(|f| _ = black_box(f))));
    }
    criterion.final_summary();
}
