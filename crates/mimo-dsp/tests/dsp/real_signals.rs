//! The estimators for patterned data and impaired front ends, on inputs with known structure.

use std::f64::consts::PI;

use mimo_core::{C32, C64, FrameView, Modulation, Stream, to_c32, to_db};
use mimo_dsp::band_edge::resolve_carrier;
use mimo_dsp::carrier::estimate_carrier;
use mimo_dsp::clusters::UnequalClusters;
use mimo_dsp::iq_imbalance::IqCompensator;
use mimo_dsp::repetition::Repetitions;
use mimo_dsp::spectral_line::track_line;
use mimo_dsp::{Curve, Pulse, PulseShaper, Spectrum, derotate, shift_carrier};

use crate::{add_noise, generate_noise, generate_symbols};

const SPS: f64 = 4.0;
/// A run's edge is uncertain by its alignment of 8 symbols, and by chance matches.
const EDGE_TOLERANCE: usize = 20;

fn shape_pulses(symbols: &[C32]) -> Vec<C32> {
    let mut samples = vec![C32::ZERO; symbols.len() * SPS as usize];
    let shaper = PulseShaper::new(Pulse::with_rolloff(0.35).unwrap(), SPS).unwrap();
    shaper.shape(symbols, 0.0, &mut samples);
    samples
}

fn count_errors(repeats: &Repetitions, expected: std::ops::Range<usize>) -> usize {
    let flags = repeats.mask().iter().enumerate();
    flags.filter(|(n, is_marked)| expected.contains(n) != **is_marked).count()
}

#[test]
fn a_periodic_run_is_found_at_any_period_and_carrier_offset() {
    for (seed, period) in (0..).zip([1, 2, 8, 13, 127]) {
        let mut symbols = generate_symbols(seed, Modulation::Qam16, 1500);
        (300 + period..900).for_each(|n| symbols[n] = symbols[n - period]);
        shift_carrier(&mut symbols, 0.037 * seed as f64);
        add_noise(seed, 0.01, &mut symbols);
        let repeats = Repetitions::find(FrameView::single(&symbols));
        let error_count = count_errors(&repeats, 300 + period..900);
        assert!(error_count <= EDGE_TOLERANCE, "period {period}: {error_count}");
        assert_eq!(repeats.select_novel(&symbols).len(), repeats.novel_count());
    }
}

#[test]
fn a_real_header_is_found_before_any_complex_payload() {
    for (seed, payload) in (0..).zip([Modulation::Qpsk, Modulation::Psk8, Modulation::Qam64]) {
        let mut symbols = generate_symbols(seed, payload, 600);
        symbols[..150].copy_from_slice(&generate_symbols(9, Modulation::Bpsk, 150));
        shift_carrier(&mut symbols, 0.11);
        add_noise(seed, 0.01, &mut symbols);
        let repeats = Repetitions::none(600).mark_headers(&symbols);
        assert!(count_errors(&repeats, 0..150) <= EDGE_TOLERANCE, "{payload}");
    }
}

#[test]
fn random_symbols_have_no_pattern_header_or_unequal_prior() {
    for (seed, modulation) in (0..60).zip(Modulation::ALL.into_iter().cycle()) {
        let mut symbols = generate_symbols(seed, modulation, 1000);
        add_noise(seed, [0.001, 0.03, 0.2, 0.5][seed as usize % 4], &mut symbols);
        let repeats = Repetitions::find(FrameView::single(&symbols)).mark_headers(&symbols);
        assert!(repeats.is_empty(), "{modulation}, seed {seed}");
        assert!(UnequalClusters::find(&symbols).is_none(), "{modulation}, seed {seed}");
    }
}

#[test]
fn degenerate_inputs_give_no_estimate() {
    for count in [0, 1, 2, 40, 4096] {
        for value in [0.0, 1.0, 1e30] {
            let samples = vec![C32::new(value, 0.0); count];
            let repeats = Repetitions::find(FrameView::single(&samples)).mark_headers(&samples);
            assert_eq!(repeats.mask().len(), count);
            assert!(UnequalClusters::find(&samples).is_none());
            assert!(IqCompensator::estimate(&samples).is_none());
        }
    }
}

#[test]
fn balancing_thins_a_frequent_point_but_not_keyed_amplitudes() {
    let (point, mut random) = (Modulation::Qam16.constellation().points()[5], Stream::new(1, 2));
    let mut sent = generate_symbols(1, Modulation::Qam16, 3000);
    sent.iter_mut().filter(|_| random.uniform() < 0.3).for_each(|symbol| *symbol = point);
    let mut symbols = sent.clone();
    add_noise(1, 0.01, &mut symbols);
    let is_kept = UnequalClusters::find(&symbols).unwrap().select_balanced(&symbols);
    let count_kept =
        |is_point| (0..3000).filter(|&n| is_kept[n] && (sent[n] == point) == is_point).count();
    // Each other point occurs 131 ± 11 times.
    assert!((120..200).contains(&count_kept(true)) && count_kept(false) > 1850);

    let mut keyed: Vec<C32> = (0..1000).map(|_| f32::from(random.uniform() < 0.8).into()).collect();
    add_noise(2, 0.001, &mut keyed);
    assert!(UnequalClusters::find(&keyed).is_none());
}

#[test]
fn band_edges_tell_a_carrier_error_from_a_rotation() {
    // Each pair gives the same symbols, to within the symmetry of QPSK.
    for (carrier, rotation) in [(0.125, 0.0), (0.0, 0.125), (-0.16, 0.0), (0.09, 0.125)] {
        let mut symbols = generate_symbols(3, Modulation::Qpsk, 2000);
        shift_carrier(&mut symbols, rotation);
        let mut samples = shape_pulses(&symbols);
        shift_carrier(&mut samples, carrier / SPS);
        add_noise(3, 0.03, &mut samples);
        shift_carrier(&mut symbols, carrier);
        let times: Vec<f64> = (0..2000).map(|k| f64::from(k) * SPS).collect();
        let (spectrum, line) =
            (Spectrum::new(FrameView::single(&samples)), estimate_carrier(&symbols));
        let resolved = resolve_carrier(&spectrum, SPS.recip(), &times, &line.unwrap());
        assert_eq!(resolved.rotation_log_odds > 0.0, rotation > 0.0, "carrier {carrier}");
        assert!((resolved.phase.mean_slope(2000.0) - carrier).abs() < 1e-4, "carrier {carrier}");
    }
}

#[test]
fn a_fast_sweep_is_tracked() {
    let sweep = |n: usize| to_c32(C64::cis(PI * 1e-3 * (n * n) as f64));
    let mut samples: Vec<C32> = (0..1000).map(sweep).collect();
    add_noise(4, 0.2, &mut samples);
    let phase: Curve = track_line(&samples, 1.0).unwrap().phase;
    derotate(&mut samples, &phase);
    let steps: C32 = samples.iter().zip(&samples[8..]).map(|(a, b)| b * a.conj()).sum();
    assert!(steps.re > 0.9 * 992.0, "{steps}");
}

#[test]
fn iq_compensation_removes_the_image_of_gain_phase_and_skew() {
    // The power in the mirror of the signal's band, over that in the band.
    let measure_image_db = |samples: &[C32]| {
        let spectrum = Spectrum::new(FrameView::single(samples));
        to_db(spectrum.density(-0.18, 0.2) / spectrum.density(0.18, 0.2))
    };
    for (gain, phase, skew) in [(1.2, 0.0, 0.0), (1.0, 0.15, 0.0), (0.9, -0.1, 0.3)] {
        let mut ideal = shape_pulses(&generate_symbols(5, Modulation::Qam16, 4000));
        shift_carrier(&mut ideal, 0.18);
        add_noise(5, 1e-4, &mut ideal);
        let impair = |pair: &[C32]| {
            let quadrature = pair[1].im + skew * (pair[0].im - pair[1].im);
            C32::new(pair[1].re, gain * quadrature + phase * pair[1].re)
        };
        let mut samples: Vec<C32> = ideal.windows(2).map(impair).collect();
        assert!(measure_image_db(&samples) > -24.0);
        IqCompensator::estimate(&samples).unwrap().apply(&mut samples);
        assert!(measure_image_db(&samples) < -36.0, "{}", measure_image_db(&samples));
    }
}

#[test]
fn side_lobes_that_correlate_with_their_mirror_are_no_iq_image_but_a_true_one_is() {
    const SAMPLES_PER_SYMBOL: usize = 40;
    let symbols = generate_symbols(7, Modulation::Bpsk, 1000);
    for half_rate_count in [3.0, -8.0, 12.0] {
        let mut samples: Vec<C32> = symbols.iter().flat_map(|&z| [z; SAMPLES_PER_SYMBOL]).collect();
        shift_carrier(&mut samples, half_rate_count / (2 * SAMPLES_PER_SYMBOL) as f64);
        add_noise(7, 4e-3, &mut samples);
        assert!(IqCompensator::estimate(&samples).is_none(), "{half_rate_count}");
    }
    for carrier in [0.16, 0.28] {
        let mut samples = shape_pulses(&generate_symbols(7, Modulation::Bpsk, 4000));
        shift_carrier(&mut samples, carrier);
        add_noise(7, 1e-3, &mut samples);
        samples.iter_mut().for_each(|z| *z += 0.15 * z.conj());
        assert!(IqCompensator::estimate(&samples).is_some(), "{carrier}");
    }
}

#[test]
fn circular_and_centred_real_signals_get_no_iq_compensation() {
    assert!(IqCompensator::estimate(&generate_noise(6, 1.0, 20_000)).is_none());
    for (modulation, carrier) in
        [(Modulation::Bpsk, 0.0), (Modulation::Bpsk, 0.02), (Modulation::Qpsk, 0.2)]
    {
        let mut samples = shape_pulses(&generate_symbols(6, modulation, 4000));
        shift_carrier(&mut samples, carrier);
        add_noise(6, 0.1, &mut samples);
        assert!(IqCompensator::estimate(&samples).is_none(), "{modulation} at {carrier}");
    }
}

#[test]
fn the_carrier_of_qpsk_then_8psk_comes_from_the_line_that_both_have() {
    for seed in 0..4 {
        let mut symbols = generate_symbols(seed, Modulation::Psk8, 6000);
        symbols[..3000].iter_mut().for_each(|symbol| *symbol = *symbol * *symbol);
        shift_carrier(&mut symbols, 0.004);
        add_noise(seed, 0.003, &mut symbols);
        let carrier = estimate_carrier(&symbols).unwrap();
        assert!((carrier.phase.mean_slope(6000.0) - 0.004).abs() < 1e-5, "seed {seed}");
    }
}
