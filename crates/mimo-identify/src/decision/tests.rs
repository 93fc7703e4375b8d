use mimo_core::{Modulation, from_db};

use super::*;
use crate::hypothesis::{
    Candidate, CountEstimate, CountPrediction, ModulationPosterior, ModulationPrediction, Score,
    StreamEstimate, Waveform,
};

/// One accepted QPSK stream, for which d²min = 2.
fn build_qpsk(snr_db: f64, timing: SymbolTiming) -> Hypothesis {
    let candidate = Candidate { name: "QPSK".into(), probability: 1.0, min_distance_sqr: 2.0 };
    let waveform = Some(Waveform::SingleCarrier);
    let mut hypothesis = Hypothesis {
        modulation: ModulationPosterior { candidates: vec![candidate], is_mixed: false },
        count: Some(build_count(vec![0.0, 1.0])),
        streams: vec![StreamEstimate { modulation: Some("QPSK".into()), snr_db, symbols: vec![] }],
        snr_db: Some(snr_db),
        ..Hypothesis::new(waveform, Score::ASSUMED, GoodnessOfFit::Accepted)
    };
    hypothesis.evidence.timing = timing;
    hypothesis
}

fn build_count(probabilities: Vec<f64>) -> CountEstimate {
    CountEstimate { count: mimo_core::argmax(&probabilities), probabilities, is_lower_bound: false }
}

fn build_rejected(score: Score, reason: Reason) -> Hypothesis {
    Hypothesis::new(None, score, GoodnessOfFit::Rejected(reason))
}

fn decide_by_default(hypotheses: &[Hypothesis]) -> Decision {
    decide(hypotheses, &DecisionPolicy::default())
}

#[test]
fn decide_without_hypotheses_returns_no_signal() {
    let decision = decide_by_default(&[]);
    assert_eq!((decision.verdict, decision.hypothesis_index), (Verdict::NoSignal, None));
}

#[test]
fn decide_in_any_order_prefers_identified_then_score() {
    let mut hypotheses = vec![
        build_rejected(Score::ASSUMED, Reason::NoiseLike),
        build_rejected(Score::SUPPORTED, Reason::NoWaveformFits),
    ];
    for _ in 0..2 {
        assert_eq!(decide_by_default(&hypotheses).reason, Some(Reason::NoWaveformFits));
        hypotheses.rotate_left(1);
    }
    hypotheses.push(build_qpsk(20.0, SymbolTiming::Known));
    for _ in 0..3 {
        assert_eq!(decide_by_default(&hypotheses).modulation, Some(("QPSK".into(), 1.0)));
        hypotheses.rotate_left(1);
    }
}

#[test]
fn resolvability_test_with_overlapping_points_requires_matching_spectral_snr() {
    // d²min/N0 is 2.5 at 1 dB, 8 at 6 dB and 200 at 20 dB.
    for (snr_db, spectral_snr_db, expected) in [
        (20.0, None, None),
        (6.0, None, Some(Reason::UnresolvedConstellation)),
        (6.0, Some(20.0), Some(Reason::UnresolvedConstellation)),
        (6.0, Some(6.0), None),
        (1.0, Some(1.0), Some(Reason::LowSnr)),
    ] {
        let spectral_snr = spectral_snr_db.map(|db| from_db(db)..=from_db(db));
        let hypothesis = build_qpsk(snr_db, SymbolTiming::Recovered { spectral_snr });
        let decision = decide_by_default(&[hypothesis]);
        assert_eq!(decision.count.value, expected.is_none().then_some(1));
        assert_eq!(decision.reason, expected, "{snr_db} dB");
    }
}

#[test]
fn assumed_symbols_that_are_correlated_or_weak_do_not_compete() {
    for (snr_db, autocorrelation, expected) in
        [(20.0, 0.2, Some(0)), (3.0, 0.2, None), (3.0, 0.0, Some(0)), (1.0, 0.0, None)]
    {
        let hypothesis = build_qpsk(snr_db, SymbolTiming::Assumed { autocorrelation });
        assert_eq!(decide_by_default(&[hypothesis]).hypothesis_index, expected, "{snr_db} dB");
    }
}

#[test]
fn pilots_without_payload_require_noise_variance_only_for_an_uncertain_count() {
    for (probabilities, needs_noise_variance, expected) in [
        (vec![0.0, 0.4, 0.6], false, (Verdict::PilotsOnly, Some(2))),
        (vec![0.0, 0.4, 0.6], true, (Verdict::Unknown, None)),
        (vec![0.0, 0.05, 0.95], true, (Verdict::PilotsOnly, Some(2))),
        (vec![1.0, 0.0, 0.0], false, (Verdict::NoSignal, Some(0))),
    ] {
        let count = build_count(probabilities.clone());
        let mut hypothesis = Hypothesis::new(None, Score::SUPPORTED, GoodnessOfFit::NoPayload);
        hypothesis.count = Some(count.clone());
        hypothesis.evidence.pilots = Some(PilotEvidence {
            are_absent: count.count == 0,
            count,
            needs_noise_variance,
            exceeds_noise_power: false,
            synchronised_payload: false,
        });
        let decision = decide_by_default(&[hypothesis]);
        assert_eq!((decision.verdict, decision.count.value), expected);
        assert_eq!(decision.count.probabilities, probabilities);
    }
}

#[test]
fn predictions_that_contradict_a_certain_fit_are_rejected() {
    let mut hypothesis = build_qpsk(20.0, SymbolTiming::Known);
    hypothesis.evidence.modulation_prediction = Some(ModulationPrediction {
        classes: vec!["BPSK".into(), "QPSK".into()],
        probabilities: vec![0.8, 0.2],
        built_in_class: Some(Modulation::Bpsk),
        min_training_snr_db: None,
        novelty: None,
    });
    let decision = decide_by_default(&[hypothesis]);
    assert_eq!(decision.reason.map(|reason| reason.code()), Some("model-disagrees"));

    let mut hypothesis = build_qpsk(20.0, SymbolTiming::Known);
    let classes = vec![(2, 0.7), (4, 0.3)];
    hypothesis.evidence.count_prediction = Some(CountPrediction { classes, novelty: None });
    let decision = decide_by_default(&[hypothesis]);
    assert_eq!(decision.reason, Some(Reason::CountOutOfDistribution { count: 1 }));
    assert_eq!((decision.count.value, decision.modulation), (None, None));
}
