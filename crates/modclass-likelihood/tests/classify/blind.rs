//! Frames with no pilots.

use mimo_core::Modulation::{self, Bpsk, Psk8, Qam16, Qam64, Qam256, Qpsk};
use mimo_core::{C32, Frame, to_db};
use modclass_likelihood::Verdict;
use proptest::prelude::*;

use crate::link::SimulatedLink;
use crate::{CANDIDATES, assert_rate, build_classifier, classify_frame, identify};

#[test]
fn every_constellation_is_named_with_little_noise_or_none() {
    for (seed, modulation) in (0..60).zip(Modulation::ALL.into_iter().cycle()) {
        let mut link = SimulatedLink::new(seed, &[modulation], 600);
        assert_eq!(identify(&link.sent), Some((modulation, 1)));
        let snr_db = if modulation == Modulation::Qam1024 { 38.0 } else { 30.0 };
        assert_eq!(identify(&link.receive(1, snr_db).0), Some((modulation, 1)));
    }
}

#[test]
fn streams_are_counted_and_named_with_calibrated_probabilities() {
    let (classifier, trials) = (build_classifier(&CANDIDATES), 600);
    let (mut named, mut counted, mut identified) = (0, 0, 0);
    let (mut expected_correct, mut variance) = (0.0, 0.0);
    for seed in 0..trials {
        let (candidate, count) = (seed as usize % 5, 1 + seed as usize % 4);
        let frame =
            SimulatedLink::new(seed, &vec![CANDIDATES[candidate]; count], 512).receive(4, 10.0).0;
        let analysis = classifier.classify(frame.view()).unwrap();
        named += usize::from(analysis.best == candidate);
        counted += usize::from(analysis.count == count);
        identified += usize::from(analysis.verdict == Verdict::Identified);
        let confidence = analysis.probabilities[analysis.best];
        (expected_correct, variance) =
            (expected_correct + confidence, variance + confidence * (1.0 - confidence));
    }
    assert_rate(named, trials, 0.96);
    assert_rate(counted, trials, 0.94);
    assert_rate(identified, trials, 0.97);
    assert!(
        (named as f64 - expected_correct).abs() < 4.0 * f64::sqrt(variance),
        "{named}, expected {expected_correct}"
    );
}

#[test]
fn the_separated_symbols_are_those_sent_at_the_snr_of_zero_forcing() {
    let symbols = 4000;
    let mut link = SimulatedLink::new(1, &[Qam16; 2], symbols);
    let (frame, channel) = link.receive(4, 22.0);
    let analysis = classify_frame(&frame);
    // Five standard deviations of a power estimate at this sample size.
    let tolerance = to_db(1.0 + 5.0 / (symbols as f64).sqrt());
    assert!((analysis.snr_db.unwrap() - 22.0).abs() < tolerance);
    for stream in &analysis.streams {
        let error = |(k, rotation): (usize, C32)| {
            let errors = stream.symbols.iter().zip(link.sent.row(k)).map(|(u, x)| u * rotation - x);
            (errors.map(|error| f64::from(error.norm_sqr())).sum::<f64>() / symbols as f64, k)
        };
        let assignments =
            (0..2).flat_map(|k| [0, 1, 2, 3].map(|quadrant| (k, C32::I.powi(quadrant))));
        let (noise, k) = assignments.map(error).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        // With the other stream cancelled, the antennas add up as for one stream alone.
        let gain: f64 = (0..4).map(|antenna| channel[(antenna, k)].norm_sqr()).sum();
        assert!((to_db(noise) + 22.0 + to_db(gain)).abs() < tolerance);
        assert!((to_db(noise) + stream.snr_db).abs() < tolerance);
    }
}

#[test]
fn full_rank_streams_at_high_snr_are_identified() {
    let is_identified = |&seed: &u64| {
        let modulation = CANDIDATES[2 + seed as usize % 3];
        identify(&SimulatedLink::new(seed, &[modulation; 4], 2048).receive(4, 30.0).0)
            == Some((modulation, 4))
    };
    assert_rate((0..150).filter(is_identified).count(), 150, 0.99);
}

#[test]
fn carrier_offset_with_phase_noise_is_tracked() {
    let is_tracked = |&seed: &u64| {
        let (modulation, mut walk) = (CANDIDATES[seed as usize % 5], 0.0);
        let mut link =
            SimulatedLink::new(seed, &[modulation; 2], 1024).map(|random, time, symbol| {
                walk += 0.02 * (random.uniform() as f32 - 0.5);
                symbol * C32::cis(0.01 * time + walk)
            });
        let frame = link.receive(4, 22.0).0;
        let offset = classify_frame(&frame).streams[0].carrier_offset * std::f64::consts::TAU;
        identify(&frame) == Some((modulation, 2)) && (offset - 0.01).abs() < 1e-3
    };
    assert_rate((0..40).filter(is_tracked).count(), 40, 0.97);
}

#[test]
fn streams_may_differ_in_modulation() {
    let analysis = classify_frame(&SimulatedLink::new(1, &[Qam16, Bpsk], 512).receive(4, 20.0).0);
    let mut named: Vec<_> = analysis.streams.iter().map(|stream| stream.candidate).collect();
    named.sort_unstable();
    assert!(analysis.has_mixed_modulations && analysis.verdict == Verdict::Identified);
    assert_eq!(named.iter().map(|&c| Modulation::ALL[c]).collect::<Vec<_>>(), [Bpsk, Qam16]);
}

#[test]
fn frames_of_every_size_are_identified() {
    let cases = [
        (Qpsk, 1, 1, 32, 20.0),
        (Qam256, 1, 1, 128, 38.0),
        (Qpsk, 1, 16, 32, 15.0),
        (Qam16, 6, 16, 512, 20.0),
        (Qpsk, 16, 16, 2048, 25.0),
        (Qam64, 2, 2, 100_000, 20.0),
        (Psk8, 1, 1, 1_000_000, 5.0),
    ];
    for (modulation, count, antennas, symbols, snr_db) in cases {
        let frame =
            SimulatedLink::new(1, &vec![modulation; count], symbols).receive(antennas, snr_db).0;
        assert_eq!(identify(&frame), Some((modulation, count)), "{antennas} × {symbols}");
    }
}

#[test]
fn a_dead_or_repeated_antenna_changes_nothing() {
    let frame = SimulatedLink::new(1, &[Qam16; 2], 512).receive(3, 20.0).0;
    for gain in [0.0, 1.0] {
        let extra = |k: usize, t: usize| frame.row(k % 3)[t] * if k == 3 { gain } else { 1.0 };
        assert_eq!(identify(&Frame::from_fn(4, 512, extra)), Some((Qam16, 2)));
    }
}

#[test]
fn receiver_impairments_and_unequal_symbol_frequencies_are_tolerated() {
    let offset = |_, z: C32| z + C32::new(3.0, -2.0);
    let coarse = |_, z: C32| C32::new((3.0 * z.re).round(), (3.0 * z.im).round());
    let gaps = |t: usize, z: C32| if t % 100 == 7 { C32::ZERO } else { z };
    let impulses = |t: usize, z: C32| if t % 200 == 7 { z * 100.0 } else { z };
    let impairments: [&dyn Fn(usize, C32) -> C32; 4] = [&offset, &coarse, &gaps, &impulses];
    for (seed, impairment) in (0..20).zip(impairments.iter().cycle()) {
        let frame = SimulatedLink::new(seed, &[Qpsk], 1000).receive(1, 20.0).0;
        assert_eq!(
            identify(&Frame::from_fn(1, 1000, |_, t| impairment(t, frame.row(0)[t]))),
            Some((Qpsk, 1))
        );
    }
    let preamble = |_: &mut _, time, symbol| if time < 450.0 { C32::ONE } else { symbol };
    assert_eq!(
        identify(&SimulatedLink::new(1, &[Bpsk], 1000).map(preamble).receive(1, 16.0).0),
        Some((Bpsk, 1))
    );
}

#[test]
fn similar_constellations_at_low_snr_are_not_confidently_misclassified() {
    use Modulation::{Bpsk, Pam4, Psk16};
    for (sent, snr_db) in [(Bpsk, 0.0), (Pam4, 0.0), (Pam4, 3.0), (Psk16, 10.0)] {
        let is_acceptable = |&seed: &u64| {
            let analysis =
                classify_frame(&SimulatedLink::new(seed, &[sent; 4], 512).receive(4, snr_db).0);
            let is_confident =
                analysis.has_mixed_modulations || analysis.probabilities[analysis.best] > 0.99;
            let is_correct =
                !analysis.has_mixed_modulations && Modulation::ALL[analysis.best] == sent;
            analysis.verdict != Verdict::Identified || is_correct || !is_confident
        };
        assert_rate((0..100).filter(is_acceptable).count(), 100, 0.97);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::with_cases(48)
    })]

    #[test]
    fn scale_phase_conjugation_and_antenna_order_do_not_matter(
        seed in 0..1000u64,
        count in 1..=4usize,
        decades in -9.0..9.0f32,
        phase in 0.0..6.3f32,
        conjugate: bool,
        order in Just(vec![0, 1, 2, 3]).prop_shuffle(),
    ) {
        let modulations = vec![CANDIDATES[seed as usize % 5]; count];
        let frame = SimulatedLink::new(seed, &modulations, 512).receive(4, 12.0).0;
        let changed = Frame::from_fn(4, 512, |antenna, time| {
            let z = frame.row(order[antenna])[time] * C32::from_polar(10f32.powf(decades), phase);
            if conjugate { z.conj() } else { z }
        });
        let classifier = build_classifier(&CANDIDATES);
        let [a, b] = [frame, changed].map(|frame| classifier.classify(frame.view()).unwrap());
        prop_assert_eq!((a.verdict, a.best, a.count), (b.verdict, b.best, b.count));
        prop_assert!((a.probabilities[a.best] - b.probabilities[a.best]).abs() < 0.02);
    }

    #[test]
    fn any_finite_frame_gets_probabilities(
        antennas in 1..=5usize,
        values in prop::collection::vec(prop::num::f32::NORMAL | prop::num::f32::ZERO, 1..40),
        symbols in 32..100usize,
    ) {
        let value = |index: usize| values[index % values.len()];
        let sample = |k: usize, t: usize| C32::new(value(k + t), value(k * t + 1));
        let analysis = classify_frame(&Frame::from_fn(antennas, symbols, sample));
        for probabilities in [&analysis.probabilities, &analysis.count_probabilities] {
            prop_assert!((probabilities.iter().sum::<f64>() - 1.0).abs() < 1e-9);
        }
    }
}
