//! Whole captures: short and long, empty and full, on one antenna and on four.
#![allow(missing_docs)]

use blind_sync::{Settings, analyse};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use mimo_core::{C32, Frame, Modulation, Stream};
use mimo_dsp::{Pulse, PulseShaper};

const SPS: f64 = 5.3;

/// Noise, and QPSK of this amplitude.
fn generate_capture(antennas: usize, samples: usize, amplitude: f32) -> Frame {
    let mut random = Stream::new(1, 0);
    let mut symbols = vec![C32::ZERO; (samples as f64 / SPS) as usize];
    random.fill_symbols(Modulation::Qpsk.constellation().points(), &mut symbols);
    let (mut frame, mut sent) = (Frame::zeros(antennas, samples), vec![C32::ZERO; samples]);
    let shaper = PulseShaper::new(Pulse::with_rolloff(0.35).unwrap(), SPS).unwrap();
    shaper.shape(&symbols, 0.3, &mut sent);
    random.fill_gaussian(0.01, frame.as_mut_slice());
    for row in frame.rows_mut() {
        row.iter_mut().zip(&sent).for_each(|(z, sent)| *z += sent * amplitude);
    }
    frame
}

fn bench_captures(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("analyse");
    group.sample_size(10);
    let cases = [
        ("short QPSK", generate_capture(1, 1 << 14, 1.0)),
        ("short QPSK on 4 antennas", generate_capture(4, 1 << 14, 1.0)),
        ("long QPSK", generate_capture(1, 1 << 23, 1.0)),
        ("long noise", generate_capture(1, 1 << 23, 0.0)),
    ];
    for (name, frame) in cases {
        group.throughput(Throughput::Elements((frame.antennas() * frame.samples()) as u64));
        group.bench_function(name, |b| {
            b.iter(|| analyse(&frame.view(), &Settings::default(), &|_| ()).unwrap())
        });
    }
    group.finish();
}

criterion_group!(benches, bench_captures);
criterion_main!(benches);
