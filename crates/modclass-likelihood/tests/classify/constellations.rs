//! Dense, shaped, compressed and absent constellations, and frames that cannot decide.

use mimo_core::Modulation::{
    self, Apsk16, Pam8, Psk8, Qam8, Qam16, Qam32, Qam64, Qam128, Qam256, Qam1024, Qpsk,
};
use mimo_core::{C32, Frame, Stream};
use modclass_likelihood::{Analysis, Verdict};

use crate::link::SimulatedLink;
use crate::{assert_rate, build_classifier, classify_frame, identify};

const TRIALS: u64 = 30;
/// The probability above which a wrong answer is a fault.
const CONFIDENT: f64 = 0.9;

/// Asserts that `is_success` holds at this `rate` over the seeds.
#[track_caller]
fn assert_success_rate(rate: f64, is_success: impl Fn(u64) -> bool) {
    assert_rate((0..TRIALS).filter(|&seed| is_success(seed)).count(), TRIALS, rate);
}

/// Streams whose points have probabilities in proportion to exp(−1.2 |x|²), by rejection sampling.
/// That gives up about half a bit.
fn generate_shaped(
    seed: u64,
    modulation: Modulation,
    count: usize,
    length: usize,
) -> SimulatedLink {
    let constellation = modulation.constellation();
    let draw = |random: &mut Stream, _, _| loop {
        let point = constellation.points()[random.random_index(constellation.points().len())];
        if random.uniform() < f64::from(-1.2 * point.norm_sqr()).exp() {
            return point;
        }
    };
    SimulatedLink::new(seed, &vec![modulation; count], length).map(draw)
}

fn is_confidently_wrong(analysis: &Analysis, modulation: Modulation, count: usize) -> bool {
    let has_wrong_name = !analysis.has_mixed_modulations
        && Modulation::ALL[analysis.best] != modulation
        && analysis.probabilities[analysis.best] > CONFIDENT;
    let has_wrong_count = analysis.count != count
        && !(analysis.count_is_lower_bound && analysis.count < count)
        && analysis.count_probabilities[analysis.count] > CONFIDENT;
    analysis.verdict == Verdict::Identified && (has_wrong_name || has_wrong_count)
}

#[test]
fn two_streams_of_rectangular_or_dense_qam_are_identified() {
    for (modulation, length, snr_db) in
        [(Pam8, 512, 20.0), (Qam8, 512, 20.0), (Qam128, 512, 22.0), (Qam1024, 2048, 36.0)]
    {
        assert_success_rate(0.97, |seed| {
            let frame = SimulatedLink::new(seed, &[modulation; 2], length).receive(4, snr_db).0;
            identify(&frame) == Some((modulation, 2))
        });
    }
}

#[test]
fn shaped_qam_is_identified_with_and_without_noise_subspace() {
    for (count, antennas) in [(1, 1), (2, 4)] {
        assert_success_rate(0.9, |seed| {
            let modulation = [Qam16, Qam64, Qam256][seed as usize % 3];
            let frame = generate_shaped(seed, modulation, count, 512).receive(antennas, 30.0).0;
            identify(&frame) == Some((modulation, count))
        });
    }
}

#[test]
fn shaped_symbols_lie_on_the_candidates_points() {
    let analysis = classify_frame(&generate_shaped(1, Qam64, 1, 2000).receive(1, 40.0).0);
    let constellation = Qam64.constellation();
    for symbol in &analysis.streams[0].symbols {
        // Six standard deviations of the noise.
        assert!(constellation.points().iter().any(|x| (x - symbol).norm() < 0.06), "{symbol}");
    }
}

#[test]
fn compressed_qam_keeps_its_name() {
    assert_success_rate(0.95, |seed| {
        let modulation = [Qam16, Qam32, Qam64][seed as usize % 3];
        // A tanh limiter with quadratic AM/PM, which is outside the fitted family.
        let amplify = |_: &mut _, _, x: C32| {
            let gain = (0.6 * x.norm()).tanh() / (0.6 * x.norm());
            x * C32::from_polar(gain, [0.1, -0.1][seed as usize % 2] * x.norm_sqr())
        };
        let frame = SimulatedLink::new(seed, &[modulation; 2], 512).map(amplify).receive(4, 24.0).0;
        identify(&frame) == Some((modulation, 2))
    });
}

#[test]
fn absent_constellation_is_unknown_rather_than_its_relative() {
    for (absent, snr_db) in [(Qam128, 20.0), (Qam32, 16.0), (Apsk16, 16.0), (Apsk16, 24.0)] {
        let others: Vec<Modulation> =
            Modulation::ALL.into_iter().filter(|&m| m != absent).collect();
        let classifier = build_classifier(&others);
        assert_success_rate(0.95, |seed| {
            let frame = SimulatedLink::new(seed, &[absent; 2], 512).receive(4, snr_db).0;
            matches!(classifier.classify(frame.view()).unwrap().verdict, Verdict::Unknown(_))
        });
    }
}

#[test]
fn short_frames_of_dense_qam_are_not_confidently_wrong() {
    assert_success_rate(0.98, |seed| {
        let modulation = [Qam64, Qam256][seed as usize % 2];
        let frame = SimulatedLink::new(seed, &[modulation; 2], 48).receive(4, 30.0).0;
        !is_confidently_wrong(&classify_frame(&frame), modulation, 2)
    });
}

#[test]
fn stream_at_the_distortion_level_leaves_the_count_uncertain() {
    assert_success_rate(0.98, |seed| {
        let mut link = SimulatedLink::new(seed, &[Psk8; 2], 512);
        link.sent.row_mut(1).iter_mut().for_each(|symbol| *symbol *= 0.04);
        !is_confidently_wrong(&classify_frame(&link.receive(4, 32.0).0), Psk8, 2)
    });
}

#[test]
fn two_qpsk_streams_on_one_receiver_are_not_16qam() {
    assert_success_rate(0.95, |seed| {
        let mut link = SimulatedLink::new(seed, &[Qpsk; 2], 512);
        // A gain of exactly ½ would give 16QAM.
        let (sent, gain) = (&link.sent, C32::from_polar(0.5, 0.4));
        link.sent = Frame::from_fn(1, 512, |_, time| sent.row(0)[time] + gain * sent.row(1)[time]);
        identify(&link.receive(1, 18.0).0).is_none()
    });
}
