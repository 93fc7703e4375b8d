//! Signals that must be rejected, and invalid input.

use std::assert_matches;
use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, TAU};

use mimo_core::Modulation::{Apsk16, Bpsk, Qpsk};
use mimo_core::{C32, Frame, Matrix, Stream};
use modclass_likelihood::{Classifier, Error, Observation, PilotEstimate, Reason, Verdict};

use crate::link::SimulatedLink;
use crate::{CANDIDATES, assert_rate, build_classifier, classify_frame};

/// The verdict on QPSK, each of whose symbols is changed.
fn classify_transformed_qpsk(
    seed: u64,
    snr_db: f64,
    transform: impl FnMut(&mut Stream, f32, C32) -> C32,
) -> Verdict {
    classify_frame(&SimulatedLink::new(seed, &[Qpsk], 4000).map(transform).receive(1, snr_db).0)
        .verdict
}

#[test]
fn white_noise_is_no_signal_and_spatially_coloured_noise_is_rejected() {
    let (classifier, trials) = (build_classifier(&CANDIDATES), 200);
    let classify_gaussian = |seed, snr_db| {
        let mut link = SimulatedLink::new(seed, &[Qpsk; 4], 512);
        link.random.fill_gaussian(1.0, link.sent.as_mut_slice());
        classifier.classify(link.receive(4, snr_db).0.view()).unwrap().verdict
    };
    let no_signal =
        (0..trials).filter(|&seed| classify_gaussian(seed, -100.0) == Verdict::NoSignal);
    assert_rate(no_signal.count(), trials, 0.99);
    let rejected = (0..trials).filter(|&seed| classify_gaussian(seed, 20.0) != Verdict::Identified);
    assert_rate(rejected.count(), trials, 0.99);
}

#[test]
fn temporally_coloured_noise_is_rejected() {
    let is_rejected = |&seed: &u64| {
        let (pole, antennas) = ([0.5, 0.8, 0.95][seed as usize % 3], 1 + seed as usize % 4);
        let (mut link, mut state) =
            (SimulatedLink::new(seed, &vec![Qpsk; antennas], 512), C32::ZERO);
        link.random.fill_gaussian(1.0, link.sent.as_mut_slice());
        let mut filtered = link.map(|_, _, z| {
            state = state * pole + z;
            state
        });
        classify_frame(&filtered.receive(antennas, 30.0).0).verdict != Verdict::Identified
    };
    assert_rate((0..120).filter(is_rejected).count(), 120, 0.99);
}

#[test]
fn many_antennas_find_no_stream_in_short_coloured_noise() {
    let is_rejected = |&seed: &u64| {
        let mut link = SimulatedLink::new(seed, &[Qpsk; 8], 128);
        link.random.fill_gaussian(1.0, link.sent.as_mut_slice());
        classify_frame(&link.receive(8, 30.0).0).verdict != Verdict::Identified
    };
    assert_rate((0..100).filter(is_rejected).count(), 100, 0.99);
}

#[test]
fn long_noise_frame_is_no_signal() {
    for (seed, symbols) in (0..).zip([16_384, 16_384, 16_384, 300_000]) {
        let frame = SimulatedLink::new(seed, &[Qpsk], symbols).receive(1, -100.0).0;
        assert_eq!(classify_frame(&frame).verdict, Verdict::NoSignal);
    }
}

#[test]
fn constant_frame_is_no_signal() {
    for value in [C32::ZERO, C32::new(1.0, -2.0)] {
        assert_eq!(
            classify_frame(&Frame::from_fn(2, 100, |_, _| value)).verdict,
            Verdict::NoSignal
        );
    }
}

#[test]
fn constellation_outside_candidates_is_unknown() {
    let classifier = build_classifier(&CANDIDATES);
    let is_unknown = |&seed: &u64| {
        let frame =
            SimulatedLink::new(seed, &vec![Apsk16; 1 + seed as usize % 4], 512).receive(4, 25.0).0;
        matches!(classifier.classify(frame.view()).unwrap().verdict, Verdict::Unknown(_))
    };
    assert_rate((0..80).filter(is_unknown).count(), 80, 0.95);
}

#[test]
fn continuous_distributions_are_unknown() {
    for seed in 0..5 {
        let ring = classify_transformed_qpsk(seed, 18.0, |random, _, _| {
            C32::cis(TAU * random.uniform() as f32)
        });
        assert_eq!(ring, Verdict::Unknown(Reason::ConstantModulus));
        let level = |random: &mut Stream| random.uniform() as f32 - 0.5;
        let square = classify_transformed_qpsk(seed, 60.0, |random, _, _| {
            C32::new(level(random), level(random))
        });
        assert_eq!(square, Verdict::Unknown(Reason::GoodnessOfFitRejected));
    }
}

#[test]
fn rotating_constellations_are_reported_as_rotating() {
    let alternating = |order| Verdict::Unknown(Reason::RotatedConstellation { order });
    assert_eq!(
        classify_transformed_qpsk(1, 18.0, |_, time, z| z * C32::cis(FRAC_PI_4 * time)),
        alternating(4)
    );
    let mut link =
        SimulatedLink::new(1, &[Bpsk], 500).map(|_, time, z| z * C32::cis(FRAC_PI_2 * time));
    assert_eq!(classify_frame(&link.receive(1, 18.0).0).verdict, alternating(2));
}

#[test]
fn bad_input_names_its_cause() {
    let classifier = build_classifier(&CANDIDATES);
    let expect_error = |frame: Frame| classifier.classify(frame.view()).unwrap_err();
    assert_eq!(expect_error(Frame::zeros(1, 31)), Error::TooFewSymbols(31));
    assert_eq!(expect_error(Frame::zeros(17, 64)), Error::TooManyAntennas(17));
    let non_finite =
        Frame::from_fn(1, 64, |_, time| C32::from(if time == 9 { f32::NAN } else { 1.0 }));
    assert!(expect_error(non_finite).to_string().contains("sample 9"));
    assert_eq!(classifier.classify_pooled(&[]), Err(Error::NoFrames));
    assert_eq!(Classifier::new(&[]).unwrap_err(), Error::NoCandidates);
    let twice = Classifier::new(&[Qpsk.constellation(), Qpsk.constellation()]);
    assert_eq!(twice.unwrap_err(), Error::RepeatedCandidate("QPSK".into()));

    let frame = Frame::zeros(2, 64);
    let channel = Matrix::identity(3);
    let pilots = Some(PilotEstimate { channel, noise_var: None, count_log_evidence: vec![0.0; 3] });
    let mismatched = classifier.classify_pooled(&[Observation { payload: frame.view(), pilots }]);
    let expected = "`channel` must have 2 rows, one per antenna, got 3";
    assert_matches!(mismatched, Err(Error::InvalidEstimate(message)) if message == expected);
}
