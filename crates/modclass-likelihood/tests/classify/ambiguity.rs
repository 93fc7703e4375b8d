//! Streams that the antennas separate poorly, or not at all.

use mimo_core::Modulation::{self, Bpsk, Pam4, Psk8, Qam16, Qam256, Qpsk};
use mimo_core::{C32, Frame, Stream, from_db};
use modclass_likelihood::{Analysis, Verdict};

use crate::link::SimulatedLink;
use crate::{assert_rate, classify_frame, identify};

const TRIALS: u64 = 12;

/// 512 symbols of two streams through `channel`, which has a row per antenna.
fn mix_pair(seed: u64, modulation: Modulation, channel: &[[C32; 2]], snr_db: f64) -> Frame {
    let sent = SimulatedLink::new(seed, &[modulation; 2], 512).sent;
    let mut noise = Frame::zeros(channel.len(), 512);
    Stream::new(seed, 1).fill_gaussian(from_db(-snr_db) as f32, noise.as_mut_slice());
    Frame::from_fn(channel.len(), 512, |antenna, time| {
        let [a, b] = channel[antenna];
        a * sent.row(0)[time] + b * sent.row(1)[time] + noise.row(antenna)[time]
    })
}

fn is_confidently_misnamed(analysis: &Analysis, modulation: Modulation) -> bool {
    analysis.verdict == Verdict::Identified
        && Modulation::ALL[analysis.best] != modulation
        && analysis.probabilities[analysis.best] > 0.9
}

#[test]
fn a_sum_near_a_denser_constellation_is_not_confidently_named_as_it() {
    // Near 4PAM, QPSK, 16QAM, 32APSK and 256QAM.
    let sums = [
        (Bpsk, 0.55, 0.1),
        (Bpsk, 0.85, 1.45),
        (Qpsk, 0.54, 0.08),
        (Psk8, 0.6, 0.2),
        (Qam16, 0.3, 0.1),
    ];
    for (modulation, gain, phase) in sums {
        let is_safe = |&seed: &u64| {
            let channel =
                [C32::ONE, C32::from_polar(gain, phase)].map(|h| h * C32::cis(seed as f32));
            let analysis = classify_frame(&mix_pair(seed, modulation, &[channel], 20.0));
            !is_confidently_misnamed(&analysis, modulation)
        };
        assert_rate((0..6).filter(is_safe).count(), 6, 0.95);
    }
}

#[test]
fn a_constellation_that_equals_a_sum_keeps_its_probability() {
    for modulation in [Qpsk, Pam4, Qam16, Qam256] {
        let is_confident = |&seed: &u64| {
            let frame = SimulatedLink::new(seed, &[modulation], 512).receive(1, 28.0).0;
            let analysis = classify_frame(&frame);
            Modulation::ALL[analysis.best] == modulation
                && analysis.probabilities[analysis.best] > 0.9
        };
        assert_rate((0..6).filter(is_confident).count(), 6, 0.98);
    }
}

#[test]
fn two_streams_with_nearly_collinear_channels_are_counted_as_two() {
    let is_right = |&seed: &u64| {
        let modulation = [Qpsk, Qam16][seed as usize % 2];
        let phases = [0.0, 0.2, 0.4, 0.6].map(|phase| phase + 0.3 + 0.1 * seed as f32);
        let channel = phases.map(|phase| [C32::ONE, C32::cis(phase)]);
        identify(&mix_pair(seed, modulation, &channel, 18.0)) == Some((modulation, 2))
    };
    assert_rate((0..TRIALS).filter(is_right).count(), TRIALS, 0.9);
}

#[test]
fn weak_real_streams_are_named_without_a_bias_to_dense_pam() {
    for (modulation, snr_db) in [(Bpsk, 4.0), (Pam4, 8.0)] {
        let is_right = |&seed: &u64| {
            let frame = SimulatedLink::new(seed, &[modulation; 4], 512).receive(4, snr_db).0;
            identify(&frame).is_some_and(|answer| answer.0 == modulation)
        };
        assert_rate((0..TRIALS).filter(is_right).count(), TRIALS, 0.9);
    }
}

#[test]
fn one_more_stream_stays_plausible_at_low_snr_only() {
    let compute_odds = |snr_db| {
        let frame = SimulatedLink::new(1, &[Qpsk; 3], 512).receive(4, snr_db).0;
        let probabilities = classify_frame(&frame).count_probabilities;
        probabilities[4] / probabilities[3]
    };
    assert!(compute_odds(5.0) > 0.1 && compute_odds(30.0) < 0.01);
}
