//! The delay's error against the Cramér–Rao bound.

use mimo_core::{Frame, Stream};
use pilot_sync::{
    Assignment, BurstFinder, DelayEstimator, Layout, PilotBook, Pulse, Timing, delay_variance_bound,
};

use crate::{Transmission, generate_rayleigh_channel};

const TRIALS: u64 = 1000;

/// The mean squared error over the bound, at 15 dB on 4 receivers.
fn inefficiency(sent: &PilotBook, estimate: impl Fn(&Frame) -> f64) -> f64 {
    let ratio = |trial| {
        let mut stream = Stream::new(5, trial);
        let (channel, delay) = (
            generate_rayleigh_channel(4, sent.sequences(), &mut stream),
            6.25 + stream.uniform() / 2.0,
        );
        let burst = Transmission { delay, noise_var: 0.03, ..Transmission::new(sent.clone()) };
        let error = estimate(&burst.transmit(&channel, &mut stream).0) - delay;
        error * error / delay_variance_bound(sent, Pulse::PAPER, &channel, 0.03).unwrap()
    };
    (0..TRIALS).map(ratio).sum::<f64>() / TRIALS as f64
}

#[test]
fn the_delay_estimates_reach_the_cramer_rao_bound() {
    let book = PilotBook::hadamard(16).unwrap();
    let timing =
        Timing::Asynchronous { pulse: Pulse::PAPER, samples_per_symbol: 4.0, delays: 6.0..=7.0 };
    let layout = Layout::new(book.clone(), Assignment::First, None).unwrap();
    let finder = BurstFinder::new(&layout, 4.0, Some(0.3)).unwrap();
    for antennas in [1, 2, 4] {
        let sent = book.first(antennas).unwrap();
        let ml = DelayEstimator::maximum_likelihood(&sent, &timing).unwrap();
        let correlation = DelayEstimator::correlation(&sent, &timing).unwrap();
        let ratios = [
            inefficiency(&sent, |frame| ml.estimate(frame.view()).unwrap()),
            inefficiency(&sent, |frame| correlation.estimate(frame.view()).unwrap()),
            inefficiency(&sent, |frame| finder.find(frame.view()).unwrap().delay_symbols),
        ];
        println!("{antennas} antennas: {ratios:.2?}");
        // A squared error has a variance of 2; the rest allows for the truncated pulse's interference.
        let tolerance = 4.0 * (2.0 / TRIALS as f64).sqrt() + 0.05;
        assert!(
            ratios.iter().all(|ratio| (ratio - 1.0).abs() < tolerance),
            "{antennas}: {ratios:?}"
        );
    }
}
