//! Bursts, several transmitters, and the faults of a cheap receiver.

use mimo_core::{C32, Stream};
use modclass_narrowband::{Band, Modulation, Region, Settings, search};
use proptest::prelude::*;
use relay_sim::{LineCode, NarrowbandParams, WaveformKind};

use crate::{
    add_noise, assert_relative_error, build_params, find_only_signal, list_names, transmit,
};

const PAUSE_SAMPLES: usize = 9000;

/// The `packets`, each after a pause, and a last pause.
fn join_packets(packets: impl IntoIterator<Item = Vec<C32>>) -> Vec<C32> {
    let pause = || vec![C32::ZERO; PAUSE_SAMPLES];
    packets.into_iter().flat_map(|packet| [pause(), packet]).chain([pause()]).flatten().collect()
}

#[test]
fn clipped_packets_with_dc_and_drift_are_one_signal() {
    for (index, kind) in (0..).zip([WaveformKind::Ook, WaveformKind::Fsk2]) {
        let params = NarrowbandParams {
            modulation_index: 6.0,
            line_code: LineCode::Manchester,
            carrier_drift: 0.004,
            ..build_params(kind, 50.0)
        };
        let stream = &mut Stream::new(10, index);
        let sent = join_packets((0..3).map(|_| transmit(&params, 120, stream)));
        let quantise = |value: f32| (400.0 * value + 9.0).round().clamp(-128.0, 127.0);
        let received = add_noise(sent, 1e-3, stream).into_iter();
        let samples: Vec<C32> =
            received.map(|z| C32::new(quantise(z.re), quantise(z.im))).collect();
        let signal = find_only_signal(&samples);
        assert_eq!((signal.modulation.name(), signal.bursts.len()), (kind.name(), 3));
        assert!(signal.bursts[0].start.abs_diff(PAUSE_SAMPLES) < 150, "{:?}", signal.bursts);
        assert_relative_error(signal.symbol_rate, 0.02, 0.01);
        assert!(search(&samples, &Settings::default()).is_complete);
    }
}

#[test]
fn msk_bursts_are_told_from_psk_bursts_of_the_same_rate() {
    let stream = &mut Stream::new(11, 0);
    let kinds =
        [WaveformKind::Pi4Qpsk, WaveformKind::Msk, WaveformKind::Oqpsk, WaveformKind::Pi2Bpsk];
    let sent = join_packets(kinds.map(|kind| transmit(&build_params(kind, 8.0), 500, stream)));
    let samples = add_noise(sent, 0.03, stream);
    let signal = find_only_signal(&samples);
    assert_eq!((signal.modulation, signal.bursts.len()), (Modulation::Msk, 1));
    assert!(signal.bursts[0].start.abs_diff(2 * PAUSE_SAMPLES + 4000) < 100);
    assert!(!search(&samples, &Settings::default()).is_complete);
}

#[test]
fn separate_transmitters_are_named_unless_explained_or_out_of_band() {
    let stream = &mut Stream::new(12, 0);
    let [fsk, am] =
        [(WaveformKind::Fsk4, -0.25), (WaveformKind::Am, 0.2)].map(|(kind, carrier_offset)| {
            transmit(&NarrowbandParams { carrier_offset, ..build_params(kind, 32.0) }, 600, stream)
        });
    let samples = add_noise(fsk.iter().zip(am).map(|(a, b)| a + 0.5 * b).collect(), 0.02, stream);
    assert_eq!(list_names(&samples), ["4FSK", "AM"]);
    let [lower, upper] = [-0.25, 0.25].map(|centre| Band { centre, width: 0.5 });
    let explained = vec![Region { span: 0..samples.len(), band: lower }];
    for settings in [
        Settings { explained, ..Settings::default() },
        Settings { band: upper, ..Settings::default() },
    ] {
        let found: Vec<_> =
            search(&samples, &settings).signals.iter().map(|s| s.modulation).collect();
        assert_eq!(found, [Modulation::Am]);
    }
}

#[test]
fn a_carrier_at_zero_frequency_is_not_removed_as_dc() {
    let params = NarrowbandParams { carrier_offset: 0.0, ..build_params(WaveformKind::Am, 8.0) };
    let stream = &mut Stream::new(13, 0);
    assert_eq!(list_names(&add_noise(transmit(&params, 2000, stream), 0.01, stream)), ["AM"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn names_are_invariant_to_scale_phase_and_conjugation(
        kind in 0..9usize, exponent in -25..25, phase in 0.0..6.0f32, is_conjugated: bool,
    ) {
        let (kind, stream) = (WaveformKind::ALL[kind], &mut Stream::new(14, 0));
        let samples = add_noise(transmit(&build_params(kind, 12.0), 800, stream), 0.05, stream);
        let gain = C32::from_polar(10f32.powi(exponent), phase);
        let change = |z: &C32| gain * if is_conjugated { z.conj() } else { *z };
        prop_assert_eq!(list_names(&samples.iter().map(change).collect::<Vec<_>>()), [kind.name()]);
    }

    #[test]
    fn any_piecewise_tones_give_finite_results_within_the_input(
        pieces in prop::collection::vec((1..300usize, prop_oneof![Just(0f32), Just(1f32), 0.0..1e3f32], -3.2..3.2f32), 0..40),
    ) {
        let to_tone = |&(length, amplitude, step): &(usize, f32, f32)| {
            (0..length).map(move |n| C32::from_polar(amplitude, step * n as f32))
        };
        let samples: Vec<C32> = pieces.iter().flat_map(to_tone).collect();
        for signal in search(&samples, &Settings::default()).signals {
            prop_assert!(signal.snr_db.is_finite() && signal.confidence() >= 0.5);
            prop_assert!(signal.bursts.iter().all(|burst| burst.end <= samples.len()));
        }
    }
}

#[test]
fn weak_fsk_with_distant_tones_is_not_keyed_carriers() {
    let params =
        NarrowbandParams { modulation_index: 24.0, ..build_params(WaveformKind::Fsk2, 60.0) };
    let stream = &mut Stream::new(15, 0);
    let signal = find_only_signal(&add_noise(transmit(&params, 300, stream), 1.0, stream));
    assert_eq!(signal.modulation, Modulation::Fsk2);
    assert_relative_error(signal.symbol_rate, 60f64.recip(), 0.01);
}

#[test]
fn wide_fsk_with_unequal_tones_is_one_signal() {
    for (index, (modulation_index, sps, weak_gain)) in
        (0..).zip([(40.0, 160.0, 0.32), (60.0, 200.0, 0.5), (90.0, 300.0, 0.32)])
    {
        let params = NarrowbandParams { modulation_index, ..build_params(WaveformKind::Fsk2, sps) };
        let stream = &mut Stream::new(16, index);
        let sent = transmit(&params, 200, stream);
        let is_upper = |[a, b]: &[C32; 2]| (b * a.conj()).arg() > std::f32::consts::TAU * 0.07;
        let tilt = |pair: &[C32; 2]| pair[0] * if is_upper(pair) { 1.0 } else { weak_gain };
        // The stronger tone has an Es/N0 of 20 dB.
        let samples =
            add_noise(sent.array_windows().map(tilt).collect(), sps as f32 / 100.0, stream);
        let signal = find_only_signal(&samples);
        assert_eq!(signal.modulation, Modulation::Fsk2, "index {modulation_index}");
        assert_relative_error(signal.symbol_rate, sps.recip(), 0.01);
        assert_relative_error(signal.frequency_deviation, modulation_index / (2.0 * sps), 0.05);
        assert!((signal.band.centre - 0.07).abs() < 0.5 / sps, "{:?}", signal.band);
    }
}

#[test]
fn noisy_fsk_with_a_pulse_width_code_is_not_fm() {
    let params = NarrowbandParams {
        modulation_index: 0.33,
        gaussian_bt: Some(0.5),
        line_code: LineCode::Pwm,
        ..build_params(WaveformKind::Fsk2, 10.0)
    };
    for index in 0..6 {
        let stream = &mut Stream::new(17, index);
        // 12 dB in Carson's bandwidth.
        let samples = add_noise(transmit(&params, 1600, stream), 0.47, stream);
        assert_eq!(list_names(&samples), ["2FSK"], "capture {index}");
    }
}
