//! The blind synchroniser against the simulator's parameters.

use mimo_core::{C32, Frame, Modulation, Stream};
use ofdm_sync::{Payload, SubcarrierRole, Transmission, blind};
use proptest::prelude::*;
use relay_sim::DirectParams;

use crate::signals::{add_signal, create_noise, create_ofdm_params, simulate};

fn find_only_signal(frame: &Frame) -> Transmission {
    let mut found = blind::search(frame.view());
    assert_eq!(found.len(), 1);
    found.remove(0)
}

#[test]
fn numerology_and_carrier_are_estimated_at_any_sample_rate() {
    let cases =
        [(64, 0.25, 1.7, 1), (128, 0.125, 1.31, 2), (512, 0.0625, 2.45, 4), (32, 0.25, 3.0, 16)];
    for (index, (fft_size, fraction, sps, rx_antennas)) in (0..).zip(cases) {
        let params = DirectParams {
            sps,
            rx_antennas,
            ofdm_fft_size: Some(fft_size),
            ofdm_prefix_fraction: Some(fraction),
            ..create_ofdm_params()
        };
        let subcarrier_count = fft_size * 11 / 16;
        let stream = &mut Stream::new(1, index);
        let frame = simulate(&params, Modulation::Qpsk, 80 * subcarrier_count, 25.0, stream);
        let Transmission { numerology, carrier, standard, .. } = find_only_signal(&frame);
        let expected_size = fft_size as f64 * sps;
        assert_eq!(standard, None);
        assert!((numerology.fft_size - expected_size).abs() < 0.05 * sps, "{numerology:?}");
        assert!(
            (numerology.cyclic_prefix - fraction * expected_size).abs() < 0.1 * sps,
            "{numerology:?}"
        );
        assert!(numerology.active_subcarriers.abs_diff(subcarrier_count) <= 2, "{numerology:?}");
        assert!((carrier - params.carrier_offset).abs() * expected_size < 0.01, "{carrier}");
    }
}

#[test]
fn pilot_and_null_subcarriers_are_found() {
    let params =
        DirectParams { tx_antennas: 1, ofdm_pilot_spacing: Some(11), ..create_ofdm_params() };
    let frame = simulate(&params, Modulation::Qam16, 6000, 25.0, &mut Stream::new(2, 0));
    let Payload::Unequalised { roles, .. } = find_only_signal(&frame).payload else { panic!() };
    let find = |role| (0..roles.len()).filter(|&k| roles[k] == role).collect::<Vec<_>>();
    assert_eq!(find(SubcarrierRole::Null), [22]);
    assert_eq!(find(SubcarrierRole::Pilot), [5, 16, 28, 39]);
}

#[test]
fn subcarriers_keep_their_phase_from_symbol_to_symbol() {
    let params = DirectParams { tx_antennas: 1, sps: 1.700_05, ..create_ofdm_params() };
    let frame = simulate(&params, Modulation::Qpsk, 8000, 30.0, &mut Stream::new(3, 0));
    let Payload::Unequalised { grids, roles } = find_only_signal(&frame).payload else { panic!() };
    for k in [0, roles.len() / 3, roles.len() - 1] {
        let powers =
            (0..grids[0].symbol_count()).map(|symbol| grids[0].symbol(0, symbol)[k].powi(4));
        let coherence = powers.clone().sum::<C32>().norm() / powers.map(|z| z.norm()).sum::<f32>();
        assert!(coherence > 0.85, "subcarrier {k}: {coherence}");
    }
}

#[test]
fn bursts_are_located_off_centre_beside_a_stronger_carrier() {
    let stream = &mut Stream::new(4, 0);
    let params = DirectParams { sps: 8.0, carrier_offset: 0.27, ..create_ofdm_params() };
    let neighbour =
        DirectParams { carrier_offset: -0.1, ofdm_fft_size: None, sps: 4.0, ..params.clone() };
    let mut frame = create_noise(2, 60_000, 0.01, stream);
    add_signal(&mut frame, &simulate(&neighbour, Modulation::Qpsk, 15_000, 100.0, stream), 0);
    let (starts, period) = ([3000, 21_111, 40_500], 640);
    for start in starts {
        add_signal(&mut frame, &simulate(&params, Modulation::Qpsk, 20 * 44, 100.0, stream), start);
    }
    let signal = find_only_signal(&frame);
    assert!((signal.carrier - 0.27).abs() < 1e-3 && (signal.bandwidth * 512.0 - 45.0).abs() < 3.0);
    assert_eq!(signal.spans.len(), 3, "{:?}", signal.spans);
    for (span, start) in signal.spans.iter().zip(starts) {
        assert!(
            span.start.abs_diff(start) < period && span.len().abs_diff(20 * period) < 2 * period
        );
    }
}

#[test]
fn a_signal_at_the_noise_level_is_detected() {
    let frame =
        simulate(&create_ofdm_params(), Modulation::Qpsk, 400 * 44, 0.0, &mut Stream::new(5, 0));
    let fft_size = find_only_signal(&frame).numerology.fft_size;
    assert!((fft_size / (64.0 * 1.7) - 1.0).abs() < 0.003, "{fft_size}");
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn truncated_and_scaled_signals_give_finite_estimates(
        seed in 0u64..1000,
        length in 0usize..6000,
        exponent in -38i32..38,
    ) {
        let mut frame = simulate(&create_ofdm_params(), Modulation::Qpsk, 2000, 20.0, &mut Stream::new(seed, 0));
        frame.as_mut_slice().iter_mut().for_each(|z| *z *= 10f32.powi(exponent));
        for signal in blind::search(frame.view().window(0..length)) {
            prop_assert!(signal.carrier.is_finite() && signal.numerology.cyclic_prefix > 0.0);
            prop_assert!(signal.spans.iter().all(|span| span.start < span.end && span.end <= length));
        }
    }
}

#[test]
fn an_echo_as_strong_as_the_prefix_is_not_taken_for_it() {
    let mut params =
        DirectParams { ofdm_fft_size: Some(512), tx_antennas: 1, ..create_ofdm_params() };
    params.impairments.delay_profile = Some("0:0;45:0".into());
    for index in 0..4 {
        let frame = simulate(&params, Modulation::Qpsk, 40 * 352, 25.0, &mut Stream::new(6, index));
        let fft_size = find_only_signal(&frame).numerology.fft_size;
        assert!((fft_size - 512.0 * 1.7).abs() < 0.5, "{fft_size}");
    }
}

#[test]
fn an_adjacent_single_carrier_is_not_taken_for_subcarriers() {
    let stream = &mut Stream::new(7, 0);
    let params = DirectParams { sps: 10.0, carrier_offset: -0.055, ..create_ofdm_params() };
    let neighbour =
        DirectParams { carrier_offset: -0.24, ofdm_fft_size: None, sps: 5.0, ..params.clone() };
    let mut frame = create_noise(2, 40_000, 0.005, stream);
    add_signal(&mut frame, &simulate(&neighbour, Modulation::Qam16, 8000, 100.0, stream), 0);
    add_signal(&mut frame, &simulate(&params, Modulation::Qpsk, 50 * 44, 100.0, stream), 0);
    let numerology = find_only_signal(&frame).numerology;
    assert!(numerology.active_subcarriers.abs_diff(44) <= 2, "{numerology:?}");
}

#[test]
fn a_neighbour_with_no_valley_between_is_not_taken_for_subcarriers() {
    for index in 0..3 {
        let stream = &mut Stream::new(8, index);
        let flat = DirectParams { tx_antennas: 1, rx_antennas: 1, ..Default::default() };
        let params = DirectParams { sps: 3.0, ofdm_fft_size: Some(256), ..flat.clone() };
        // The OFDM band ends at 0.115, where the neighbour's density is half of its peak.
        let neighbour = DirectParams { carrier_offset: 0.165, sps: 10.0, rolloff: 0.2, ..flat };
        let mut frame = create_noise(1, 60_000, 0.001, stream);
        for (params, symbol_count, power) in [(&params, 60 * 176, 1.0), (&neighbour, 6000, 0.4)] {
            let mut signal = simulate(params, Modulation::Qpsk, symbol_count, 100.0, stream);
            let gain = (power / signal.view().mean_power()).sqrt() as f32;
            signal.as_mut_slice().iter_mut().for_each(|z| *z *= gain);
            add_signal(&mut frame, &signal, 0);
        }
        // The prefix of 64 samples resolves four subcarriers.
        let numerology = find_only_signal(&frame).numerology;
        assert!(numerology.active_subcarriers.abs_diff(176) <= 8, "{numerology:?}");
    }
}

#[test]
fn padding_between_frames_of_a_single_carrier_is_no_prefix() {
    for index in 0..3 {
        let (stream, mut symbols) = (&mut Stream::new(9, index), vec![C32::ZERO; 20_000]);
        stream.fill_symbols(Modulation::Qam16.constellation().points(), &mut symbols);
        // Each frame starts and ends with the same 60 symbols, as a prefix and its copy do.
        let padding = symbols[..60].to_vec();
        for frame in symbols.chunks_mut(200) {
            frame[..60].copy_from_slice(&padding);
            frame[140..].copy_from_slice(&padding);
        }
        let mut frame = create_noise(1, symbols.len(), 0.01, stream);
        add_signal(&mut frame, &Frame::new(symbols, 1).unwrap(), 0);
        assert!(blind::search(frame.view()).is_empty(), "trial {index}");
    }
}
