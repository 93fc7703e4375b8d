//! Frames that are pooled, or whose channel is partly or wholly known.

use mimo_core::Modulation::{Bpsk, Qam16, Qam64, Qpsk};
use mimo_core::{Frame, Matrix, argmax, from_db, log_sum_exp, to_c64};
use modclass_likelihood::{Observation, PilotEstimate, Verdict};

use crate::link::SimulatedLink;
use crate::{CANDIDATES, assert_rate, build_classifier};

#[test]
fn pooling_short_frames_with_different_channels_identifies_modulation() {
    let frame = |seed| SimulatedLink::new(seed, &[Qam16; 2], 40).receive(4, 18.0).0;
    let frames: Vec<Frame> = (0..48).map(frame).collect();
    let observations: Vec<_> =
        frames.iter().map(|frame| Observation::blind(frame.view())).collect();
    let analysis = build_classifier(&CANDIDATES).classify_pooled(&observations).unwrap();
    assert_eq!(
        (analysis.verdict, CANDIDATES[analysis.best], analysis.count),
        (Verdict::Identified, Qam16, 2)
    );
    assert_eq!(analysis.streams[1].symbols.len(), 48 * 40);
}

#[test]
fn pilots_at_another_power_initialise_a_short_fit() {
    let is_correct = |&seed: &u64| {
        let (frame, channel) = SimulatedLink::new(seed, &[Qam64; 3], 64).receive(4, 30.0);
        let pilots = PilotEstimate {
            channel: channel.scaled(3.0),
            noise_var: Some(from_db(-30.0)),
            count_log_evidence: vec![-90.0, -60.0, -30.0, 0.0, -10.0],
        };
        let observation = Observation { payload: frame.view(), pilots: Some(pilots) };
        let analysis = build_classifier(&CANDIDATES).classify_pooled(&[observation]).unwrap();
        (CANDIDATES[analysis.best], analysis.count) == (Qam64, 3) && analysis.snr_db > Some(25.0)
    };
    assert_rate((0..40).filter(is_correct).count(), 40, 0.9);
}

#[test]
fn pilot_count_above_covariance_rank_is_reported() {
    let (frame, channel) = SimulatedLink::new(1, &[Qpsk; 3], 512).receive(2, 20.0);
    let count_log_evidence = vec![-90.0, -60.0, -30.0, 0.0, -10.0];
    let pilots = Some(PilotEstimate { channel, noise_var: Some(0.01), count_log_evidence });
    let analysis = build_classifier(&CANDIDATES)
        .classify_pooled(&[Observation { payload: frame.view(), pilots }]);
    assert_eq!(analysis.unwrap().count, 3);
}

#[test]
fn the_known_channel_reference_is_bayes_rule_for_one_stream() {
    let (frame, channel) = SimulatedLink::new(1, &[Bpsk], 40).receive(1, -5.0);
    let noise_var = from_db(5.0);
    let log_likelihood = CANDIDATES.map(|modulation| {
        let constellation = modulation.constellation();
        let symbol_log_likelihood = |y| {
            let exponent = |&x| -(to_c64(y) - channel[(0, 0)] * to_c64(x)).norm_sqr() / noise_var;
            let exponents: Vec<f64> = constellation.points().iter().map(exponent).collect();
            log_sum_exp(&exponents) - (exponents.len() as f64).ln()
        };
        frame.row(0).iter().copied().map(symbol_log_likelihood).sum::<f64>()
    });
    let noise = Matrix::identity(1).scaled(noise_var);
    let actual = build_classifier(&CANDIDATES)
        .classify_with_known_channel(frame.view(), &channel, &noise)
        .unwrap();
    assert_eq!(argmax(&actual), argmax(&log_likelihood));
    for (actual, expected) in actual.iter().zip(mimo_core::softmax(&log_likelihood)) {
        assert!((actual - expected).abs() < 5e-3, "{actual}, expected {expected}");
    }
}
