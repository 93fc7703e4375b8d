//! Blind identification, from one short stream to many antennas and long frames.

#[allow(dead_code)]
#[path = "../tests/classify/link.rs"]
mod link;

use criterion::{Criterion, Throughput};
use mimo_core::Modulation;
use modclass_likelihood::Classifier;

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let classifier = Classifier::new(&Modulation::ALL.map(Modulation::constellation)).unwrap();
    let mut group = criterion.benchmark_group("classify");
    let sizes =
        [(1, 1, 64), (1, 1, 4096), (4, 4, 512), (8, 16, 512), (16, 16, 4096), (4, 4, 1 << 20)];
    for (streams, antennas, symbols) in sizes {
        let mut link = link::SimulatedLink::new(1, &vec![Modulation::Qam16; streams], symbols);
        let frame = link.receive(antennas, 20.0).0;
        group.throughput(Throughput::Elements((antennas * symbols) as u64));
        group.bench_function(format!("{streams} streams on {antennas}x{symbols}"), |b| {
            b.iter(|| classifier.classify(frame.view()))
        });
    }
    group.finish();
    criterion.final_summary();
}
