//! Shaping and filtering 4,096 symbols, and finding a burst.
#![allow(missing_docs)]

use criterion::{Criterion, criterion_group, criterion_main};
use mimo_core::{C32, Frame, Stream};
use pilot_sync::{Assignment, BurstFinder, Layout, MatchedFilter, PilotBook, Pulse, PulseShaper};

fn filters(criterion: &mut Criterion) {
    let pulse = Pulse::with_rolloff(0.3).unwrap();
    for sps in [4.0, 3.1] {
        let (mut symbols, mut samples) =
            (vec![C32::ONE; 4096], vec![C32::ONE; (4096.0 * sps) as usize]);
        let (shaper, filter) =
            (PulseShaper::new(pulse, sps).unwrap(), MatchedFilter::new(pulse, sps).unwrap());
        criterion.bench_function(&format!("shape at {sps}"), |b| {
            b.iter(|| shaper.shape(&[C32::ONE; 4096], 0.3, &mut samples))
        });
        criterion.bench_function(&format!("filter at {sps}"), |b| {
            b.iter(|| filter.sample_evenly(&samples, 0.3, sps, &mut symbols))
        });
    }
}

fn burst(criterion: &mut Criterion) {
    let book = PilotBook::hadamard(16).unwrap();
    let (mut frame, mut waveform) = (Frame::zeros(4, 160), [C32::ZERO; 160]);
    PulseShaper::new(Pulse::PAPER, 4.0).unwrap().shape(book.sequence(5), 11.4, &mut waveform);
    Stream::new(1, 0).fill_gaussian(0.1, frame.as_mut_slice());
    frame.rows_mut().flat_map(|row| row.iter_mut().zip(waveform)).for_each(|(y, x)| *y += x);
    let finder =
        BurstFinder::new(&Layout::new(book, Assignment::Any, None).unwrap(), 4.0, Some(0.3))
            .unwrap();
    criterion.bench_function("find a burst in 4 × 160", |b| b.iter(|| finder.find(frame.view())));
}

criterion_group!(benches, filters, burst);
criterion_main!(benches);
