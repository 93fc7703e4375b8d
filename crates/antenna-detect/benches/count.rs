//! Counts of 256 frames, by method and by size, and one frame's asynchronous statistic.
#![allow(missing_docs)]

use antenna_detect::{Detector, Method, Settings};
use criterion::{Criterion, criterion_group, criterion_main};
use mimo_core::{Frame, Modulation, Stream};
use pilot_sync::{Assignment, Layout, Pulse, Timing};
use relay_sim::{DirectLink, DirectParams};

const NOISE_VAR: f64 = 0.1;

/// A detector, and enough frames for it that no branch is learnt.
fn prepare(params: &DirectParams, timing: &Timing, method: Method) -> (Detector, Vec<Frame>) {
    let link = DirectLink::new(params, -mimo_core::to_db(NOISE_VAR)).unwrap();
    let frame = |index| {
        let (mut frame, unused) = (Frame::default(), Modulation::ALL[0].constellation());
        link.simulate(&unused, 0, &mut Stream::new(1, index), &mut frame).unwrap();
        frame
    };
    let book = link.book().unwrap().clone();
    let layout = Layout::new(book, params.assignment, Some(params.tx_antennas)).unwrap();
    let noise_var = (method != Method::Bayes).then_some(NOISE_VAR);
    let settings = Settings { method, noise_var, ..Settings::default() };
    (Detector::new(layout, timing, settings).unwrap(), (0..256).map(frame).collect())
}

fn synchronous(criterion: &mut Criterion) {
    for (method, assignment, rx_antennas, tx_antennas, length) in [
        (Method::Ml, Assignment::Separate, 4, 4, 16),
        (Method::Glrt, Assignment::First, 4, 4, 16),
        (Method::Bayes, Assignment::First, 4, 4, 16),
        (Method::Bayes, Assignment::Any, 4, 4, 16),
        (Method::Bayes, Assignment::Any, 16, 8, 64),
        (Method::Bayes, Assignment::Any, 16, 8, 512),
        (Method::Hml, Assignment::Any, 4, 4, 16),
    ] {
        let pilots = Some(format!("hadamard:{length}"));
        let params =
            DirectParams { tx_antennas, rx_antennas, pilots, assignment, ..Default::default() };
        let (detector, frames) = prepare(&params, &Timing::Synchronous, method);
        let frames: Vec<_> = frames.iter().map(Frame::view).collect();
        let name = format!("{method}, {assignment}, {rx_antennas} × {length}");
        criterion.bench_function(&name, |b| b.iter(|| detector.count_each(&frames)));
    }
}

fn asynchronous(criterion: &mut Criterion) {
    let params = DirectParams {
        tx_antennas: 2,
        pilots: Some("hadamard:16".to_owned()),
        assignment: Assignment::First,
        sps: 4.0,
        pulse_span: Some(Pulse::PAPER.span()),
        delay_spread_symbols: 1.0,
        ..DirectParams::default()
    };
    let timing =
        Timing::Asynchronous { pulse: Pulse::PAPER, samples_per_symbol: 4.0, delays: 3.0..=4.0 };
    let (detector, frames) = prepare(&params, &timing, Method::Glrt);
    let mut frames = frames.iter().cycle();
    criterion.bench_function("asynchronous glrt", |b| {
        b.iter(|| detector.mimo_statistic(frames.next().unwrap().view()))
    });
}

criterion_group!(benches, synchronous, asynchronous);
criterion_main!(benches);
