//! Pulses and filters against the textbook formula and scalar loops.

use std::f64::consts::PI;

use mimo_core::simd::{SimdLevel, with_simd_level};
use mimo_core::{C32, Modulation, Stream};
use mimo_dsp::{MatchedFilter, Pulse, PulseShaper};
use proptest::prelude::*;

#[test]
fn the_pulse_is_the_textbook_quotient() {
    for (beta, t) in [(0.3, 0.4), (0.15, 2.2), (1.0, 0.1), (0.5, -1.7)] {
        let x = 4.0 * beta * t;
        let numerator = ((1.0 + beta) * PI * t).cos() + ((1.0 - beta) * PI * t).sin() / x;
        let expected = 4.0 * beta / PI * numerator / (1.0 - x * x);
        assert!((Pulse::new(beta, 8).unwrap().value(t) - expected).abs() < 1e-12);
    }
}

#[test]
fn taps_on_the_quotients_poles_are_finite_of_unit_energy_and_continuous() {
    for (rolloff, sps) in [(0.15, 3.0), (0.3, 6.0), (0.0, 4.0), (1.0, 4.0)] {
        let pulse = Pulse::new(rolloff, 6).unwrap();
        let (taps, delayed) = (pulse.taps(sps, 0.0).unwrap(), pulse.taps(sps, 1e-9).unwrap());
        assert!((taps.iter().map(|tap| tap * tap).sum::<f32>() - 1.0).abs() < 1e-6);
        assert!(taps.iter().zip(&delayed).all(|(a, b)| (a - b).abs() < 1e-7));
    }
}

#[test]
fn invalid_parameters_are_errors() {
    assert!(Pulse::new(1.1, 6).is_err() && Pulse::new(0.3, 0).is_err());
    assert!(Pulse::with_rolloff(f64::NAN).is_err() && Pulse::with_rolloff(-0.1).is_err());
    assert!(MatchedFilter::new(Pulse::PAPER, 0.5).is_err());
    assert!(PulseShaper::new(Pulse::PAPER, f64::INFINITY).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn shaping_then_filtering_recovers_the_symbols(
        rolloff in 0.05..1.0, sps in 2.0..9.0, delay in 32.0..34.0,
    ) {
        let pulse = Pulse::with_rolloff(rolloff).unwrap();
        let (mut sent, mut received) = ([C32::ZERO; 200], [C32::ZERO; 200]);
        Stream::new(1, 0).fill_symbols(Modulation::ALL[1].constellation().points(), &mut sent);
        let mut samples = vec![C32::ZERO; (270.0 * sps) as usize];
        PulseShaper::new(pulse, sps).unwrap().shape(&sent, delay, &mut samples);
        MatchedFilter::new(pulse, sps).unwrap().sample_evenly(&samples, delay * sps, sps, &mut received);
        let error: f32 = sent.iter().zip(&received).map(|(a, b)| (a - b).norm_sqr()).sum();
        prop_assert!(error / 200.0 < 1.5e-4, "{}", error / 200.0);
    }

    #[test]
    fn every_simd_level_matches_a_scalar_loop(length in 0usize..90, eighths in -200i32..900) {
        let mut samples = vec![C32::ZERO; length];
        Stream::new(2, 0).fill_gaussian(1.0, &mut samples);
        let instant = f64::from(eighths) / 8.0;
        let tap = |n: usize| Pulse::PAPER.value((n as f64 - instant) / 4.0) as f32 / 2.0;
        let expected: C32 = samples.iter().enumerate().map(|(n, y)| y * tap(n)).sum();
        let filter = MatchedFilter::new(Pulse::PAPER, 4.0).unwrap();
        let outputs = SimdLevel::ALL.map(|level| with_simd_level(level, || filter.at(&samples, instant)));
        prop_assert!((outputs[0] - expected).norm() < 3e-3);
        prop_assert_eq!(outputs, [outputs[0]; 3]);
    }
}
