//! False alarms and detections against the exact distributions.

use antenna_detect::threshold::Test;
use antenna_detect::{Detector, Method, Settings, theory};
use mimo_core::from_db;
use pilot_sync::{Assignment, Pulse, Timing};
use relay_sim::DirectParams;

use crate::{detector, fraction_true, generate_frames, layout, params, sampling_error};

#[test]
fn glrt_has_the_requested_false_alarm_rate_over_a_million_frames() {
    const FRAMES: usize = 1_000_000;
    let (pfa, snr_db) = (0.001, 15.0);
    for (assignment, max_tx) in
        [(Assignment::First, 2), (Assignment::First, 8), (Assignment::Any, 8)]
    {
        let detectors = [Some(from_db(-snr_db)), None].map(|noise_var| {
            let settings = Settings { method: Method::Glrt, noise_var, pfa };
            Detector::new(layout(8, assignment, max_tx), &Timing::Synchronous, settings).unwrap()
        });
        let mut alarms = [0.0; 2];
        for (frame, _) in generate_frames(&params(1, 8, assignment), snr_db, 0).take(FRAMES) {
            for (alarms, detector) in alarms.iter_mut().zip(&detectors) {
                *alarms += f64::from(detector.count(frame.view()).unwrap().antennas > 1);
            }
        }
        println!("{assignment}, up to {max_tx}: {alarms:?} alarms");
        let off = |alarms: f64| (alarms / FRAMES as f64 - pfa).abs();
        assert!(alarms.map(off).iter().all(|&off| off < sampling_error(pfa, FRAMES)), "{alarms:?}");
    }
}

#[test]
fn proposition_1_gives_too_many_false_alarms() {
    let test = Test::new(4, 2, 8).unwrap();
    for (requested, given) in [(1e-2, 0.027), (1e-3, 0.009), (1e-4, 0.0035)] {
        let rate = theory::exceedance_probability(test, test.gaussian(requested).unwrap(), 0.0);
        assert!((rate / given - 1.0).abs() < 0.03, "{rate}");
    }
    let settings = Settings { method: Method::GlrtGaussian, noise_var: Some(1.0), pfa: 1e-3 };
    let layout = layout(8, Assignment::First, 2);
    let detector = Detector::new(layout, &Timing::Synchronous, settings).unwrap();
    let simo = generate_frames(&params(1, 8, Assignment::First), 0.0, 0).take(100_000);
    let rate =
        fraction_true(simo.map(|(frame, _)| detector.count(frame.view()).unwrap().antennas == 2));
    assert!((rate - 0.009).abs() < sampling_error(0.009, 100_000), "{rate}");
}

#[test]
fn proposition_1_has_the_moments_of_the_statistic_with_separate_sequences() {
    const FRAMES: usize = 20_000;
    let detector = detector(layout(8, Assignment::Separate, 3), Method::Ml, None);
    let (test, mut moments) = (Test::new(4, 3, 8).unwrap(), [0.0; 2]);
    for (frame, truth) in generate_frames(&params(1, 8, Assignment::Separate), 0.0, 0).take(FRAMES)
    {
        // A Gaussian exceeds its mean, and one deviation more, with these probabilities.
        let energy = 8.0 * truth.channel.norm_sqr();
        let [mean, above] =
            [0.5, 0.158_655].map(|pfa| test.gaussian_separate(pfa, energy).unwrap());
        let z = (detector.mimo_statistic(frame.view()).unwrap() - mean) / (above - mean);
        moments = [moments[0] + z / FRAMES as f64, moments[1] + z * z / FRAMES as f64];
    }
    let error = 4.0 / (FRAMES as f64).sqrt();
    assert!(moments[0].abs() < error && (moments[1] - 1.0).abs() < 1.5 * error, "{moments:?}");
}

#[test]
fn detection_follows_the_closed_forms() {
    const FRAMES: usize = 20_000;
    for (tx, reference) in [(2, [0.073, 0.353, 0.856, 0.993]), (4, [0.057, 0.337, 0.939, 0.9999])] {
        let test = Test::new(4, tx, 8).unwrap();
        for (snr_db, reference) in [-10.0, -5.0, 0.0, 5.0].into_iter().zip(reference) {
            let gain = theory::sequence_gain(8, from_db(snr_db), tx);
            let known = theory::exceedance_probability(test, test.exact(0.01).unwrap(), gain);
            assert!((known - reference).abs() < 6e-4, "{known}");
            let threshold = test.unknown_noise(0.01).unwrap();
            let unknown = theory::exceedance_probability_unknown_noise(test, threshold, gain);
            for (noise_var, expected) in [(Some(from_db(-snr_db)), known), (None, unknown)] {
                let detector = detector(layout(8, Assignment::First, tx), Method::Glrt, noise_var);
                let mimo =
                    generate_frames(&params(tx, 8, Assignment::First), snr_db, 0).take(FRAMES);
                let rate = fraction_true(
                    mimo.map(|(y, _)| detector.count(y.view()).unwrap().antennas > 1),
                );
                assert!((rate - expected).abs() < sampling_error(expected, FRAMES), "{rate}");
            }
        }
    }
}

#[test]
fn thresholds_match_scipys_quantiles_far_into_the_tails() {
    for (rx, tx, length, pfa, gamma, beta) in [
        (1, 2, 3, 0.5, std::f64::consts::LN_2, 0.5),
        (4, 2, 8, 0.001, 13.0622408, 0.401919786),
        (16, 8, 64, 1e-09, 187.546148, 0.179145312),
        (104, 2, 4, 0.01, 129.183517, 0.39676397),
        (2000, 4, 16, 1e-06, 6375.42325, 0.211119881),
    ] {
        let test = Test::new(rx, tx, length).unwrap();
        assert!((test.exact(pfa).unwrap() / gamma - 1.0).abs() < 1e-7);
        assert!((test.unknown_noise(pfa).unwrap() / beta - 1.0).abs() < 1e-7);
    }
}

#[test]
fn every_method_finds_the_delay_of_an_asynchronous_frame() {
    let (pulse, delays) = (Pulse::PAPER, 3.0..=3.5);
    let timing = Timing::Asynchronous { pulse, samples_per_symbol: 4.0, delays };
    for method in [Method::Bayes, Method::Glrt, Method::Ml, Method::Correlation, Method::Hml] {
        let (by_search, noise_var) = (matches!(method, Method::Ml | Method::Correlation), 0.01);
        let assignment = if by_search { Assignment::Separate } else { Assignment::First };
        let settings = Settings { method, noise_var: Some(noise_var), ..Settings::default() };
        let detector = Detector::new(layout(8, assignment, 3), &timing, settings).unwrap();
        let sent = DirectParams {
            sps: 4.0,
            pulse_span: Some(pulse.span()),
            delay_spread_symbols: 0.5,
            ..params(2, 8, assignment)
        };
        let correct =
            fraction_true(generate_frames(&sent, 20.0, 0).take(300).map(|(frame, truth)| {
                let count = detector.count(frame.view()).unwrap();
                let counted = count.antennas == 2 || method == Method::Hml;
                counted && (count.delay_symbols - truth.delay_symbols).abs() < 0.05
            }));
        assert!(correct > 0.95, "{method}: {correct}");
    }
}
