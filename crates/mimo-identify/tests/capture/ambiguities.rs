//! Spectral components that resemble separate signals, and data that mask the symbol rate or the
//! carrier.

use mimo_core::{C64, Stream};

use crate::cases::{build_config, identify, list_names};
use crate::waveforms::{BPSK, Kind, QPSK, SignalConfig};

/// The BPSK waveform of bits that `bit` makes from their index, at an Es/N0 of 20 dB.
fn check_bpsk(rolloff: Option<f64>, bit: impl Fn(usize, &mut Stream) -> bool) {
    for seed in 0..3 {
        let mut random = Stream::new(20, seed);
        let config = SignalConfig {
            rolloff,
            snr_db: 20.0,
            samples: 30_000,
            ..build_config(BPSK, 9.7, 0.08)
        };
        let bits = (0..3200).map(|k| C64::from(if bit(k, &mut random) { 1.0 } else { -1.0 }));
        let sent = config.modulate(&bits.collect::<Vec<_>>());
        let answers = identify(&config.add_noise(&[sent], &mut random));
        assert_eq!(list_names(&answers), ["BPSK"], "{answers:?}");
        assert!((answers[0].symbol_rate.unwrap() * 9.7 - 1.0).abs() < 1e-3);
    }
}

#[test]
fn an_alternating_preamble_is_neither_fsk_nor_oqpsk() {
    for rolloff in [Some(0.35), None] {
        check_bpsk(
            rolloff,
            |k, random| if k < 1200 { k % 2 == 0 } else { random.random_index(2) == 0 },
        );
    }
}

#[test]
fn a_repeated_message_does_not_change_the_symbol_rate() {
    check_bpsk(Some(0.5), |k, _| Stream::new(21, k as u64 % 200).random_index(2) == 0);
}

#[test]
fn spectral_peaks_of_unscrambled_data_are_not_separate_signals() {
    // Two bytes in five are idle, which the line code turns into alternating bits.
    let idle = |k: usize| Stream::new(22, k as u64 / 8).random_index(5) < 2;
    check_bpsk(
        Some(0.5),
        |k, random| if idle(k) { k % 2 == 0 } else { random.random_index(2) == 0 },
    );
}

#[test]
fn the_side_lobes_of_keying_are_not_bpsk() {
    for seed in 0..4 {
        let config =
            SignalConfig { rolloff: None, snr_db: 33.0, ..build_config(Kind::Ask(2), 16.8, 0.03) };
        assert_eq!(list_names(&identify(&config.receive(&mut Stream::new(23, seed)))), ["OOK"]);
    }
}

#[test]
fn the_far_lobes_of_manchester_keying_are_not_bpsk() {
    for seed in 0..8 {
        let (mut random, sps) = (Stream::new(25, seed), 70.0 + 16.3 * seed as f64);
        let config = SignalConfig {
            rolloff: None,
            snr_db: 48.0,
            samples: 65_536,
            ..build_config(BPSK, sps, 0.03)
        };
        let bits: Vec<bool> = (0..500).map(|_| random.random_index(2) == 0).collect();
        let chips = bits.iter().flat_map(|&bit| [bit, !bit]).map(|on| C64::from(f64::from(on)));
        let sent = config.modulate(&chips.collect::<Vec<_>>());
        let answers = identify(&config.add_noise(&[sent], &mut random));
        assert_eq!(list_names(&answers), ["OOK"]);
    }
}

#[test]
fn gmsk_with_an_adjacent_signal_is_not_identified_as_linear() {
    for seed in 0..4 {
        let mut random = Stream::new(24, seed);
        let psk = SignalConfig { snr_db: 22.0, ..build_config(QPSK, 9.5, -0.11) };
        let gmsk = build_config(Kind::Fsk(2, 0.5, Some(0.4)), 9.2, 0.11).transmit(&mut random);
        let sum =
            psk.transmit(&mut random).into_iter().zip(gmsk).map(|(a, b)| a + 2.0 * b).collect();
        assert_eq!(list_names(&identify(&psk.add_noise(&[sum], &mut random))), ["MSK", "QPSK"]);
    }
}
