//! Bursts anywhere in a capture are converted to their symbols.

use mimo_core::{Matrix, Stream};
use pilot_sync::{Assignment, BurstFinder, Error, Layout, PilotBook, Pulse};

use crate::{Transmission, generate_rayleigh_channel};

/// Two antennas with a payload, at 20 dB.
fn default_transmission() -> Transmission {
    let sent = PilotBook::hadamard(16).unwrap().first(2).unwrap();
    Transmission { payload: 300, delay: 20.4, tail: 30.0, ..Transmission::new(sent) }
}

fn finder(samples_per_symbol: f64) -> BurstFinder {
    let layout = Layout::new(PilotBook::hadamard(16).unwrap(), Assignment::First, None).unwrap();
    BurstFinder::new(&layout, samples_per_symbol, None).unwrap()
}

#[track_caller]
fn assert_found(sent: &Transmission) {
    let finder = finder(sent.samples_per_symbol);
    for trial in 0..10 {
        let mut stream = Stream::new(6, trial);
        let (frame, symbols) =
            sent.transmit(&generate_rayleigh_channel(4, 2, &mut stream), &mut stream);
        let burst = finder.find(frame.view()).unwrap();
        assert!((burst.delay_symbols - sent.delay).abs() < 0.05, "{}", burst.delay_symbols);
        assert!((burst.carrier_offset - sent.offset).abs() < 2e-3, "{}", burst.carrier_offset);
        assert!(burst.payload.samples().abs_diff(sent.payload) <= 3, "{}", burst.payload.samples());
        // The carrier's phase is unknown, so each symbol is compared by its direction alone.
        for time in (0..sent.payload.saturating_sub(3)).step_by(7) {
            let actual = Matrix::from_frame(burst.payload.view().window(time..time + 1));
            let expected = Matrix::from_frame(symbols.view().window(16 + time..17 + time));
            let projected = (&actual.adjoint() * &expected).norm_sqr() / expected.norm_sqr();
            assert!(actual.norm_sqr() - projected < 0.3, "symbol {time}");
        }
    }
}

#[test]
fn burst_late_in_a_capture_is_found() {
    assert_found(&Transmission { delay: 20_000.7, tail: 5000.0, ..default_transmission() });
}

#[test]
fn burst_at_the_start_of_a_capture_is_found() {
    assert_found(&Transmission { delay: 0.3, ..default_transmission() });
}

#[test]
fn small_and_large_carrier_offsets_are_removed() {
    for offset in [0.01, -0.04, 0.4] {
        assert_found(&Transmission { offset, ..default_transmission() });
    }
}

#[test]
fn fractional_rate_with_unknown_rolloff_is_found() {
    for (samples_per_symbol, rolloff) in [(2.0, 0.5), (3.1, 0.15), (12.5, 0.9)] {
        let pulse = Pulse::with_rolloff(rolloff).unwrap();
        assert_found(&Transmission { samples_per_symbol, pulse, ..default_transmission() });
    }
}

#[test]
fn long_payload_with_a_clock_offset_is_tracked() {
    let sent =
        Transmission { payload: 20_000, samples_per_symbol: 4.0002, ..default_transmission() };
    let mut stream = Stream::new(7, 0);
    let (frame, symbols) =
        sent.transmit(&generate_rayleigh_channel(4, 2, &mut stream), &mut stream);
    let payload = finder(4.0).find(frame.view()).unwrap().payload;
    let late = |first: usize| first + 19_000..first + 19_900;
    let (actual, expected) = (payload.view().window(late(0)), symbols.view().window(late(16)));
    let error = (&Matrix::from_frame(actual) - &Matrix::from_frame(expected)).norm_sqr() / 3600.0;
    assert!(error < 0.015, "{error}");
}

#[test]
fn a_receivers_dc_is_removed_and_the_constant_sequence_kept() {
    let (sent, mut stream) =
        (Transmission { delay: 90.4, ..default_transmission() }, Stream::new(8, 0));
    let (mut frame, symbols) =
        sent.transmit(&generate_rayleigh_channel(4, 2, &mut stream), &mut stream);
    frame.as_mut_slice().iter_mut().for_each(|z| z.re += 0.4);
    let pilots = Matrix::from_frame(finder(4.0).find(frame.view()).unwrap().pilots.view());
    let error = (&pilots - &Matrix::from_frame(symbols.view().window(0..16))).norm_sqr() / 64.0;
    assert!(error < 0.016, "{error}");
}

#[test]
fn truncated_payload_does_not_bias_the_delay() {
    let (sent, finder) = (Transmission { noise_var: 1e-3, ..default_transmission() }, finder(4.0));
    for kept in 0..40 {
        let mut stream = Stream::new(9, kept as u64);
        let (frame, _) = sent.transmit(&generate_rayleigh_channel(4, 2, &mut stream), &mut stream);
        let delay = finder.find(frame.view().window(0..160 + 3 * kept)).unwrap().delay_symbols;
        assert!((delay - sent.delay).abs() < 0.02, "{delay}");
    }
}

#[test]
fn capture_shorter_than_the_pilots_is_an_error() {
    let actual = finder(4.0).find(mimo_core::Frame::zeros(2, 60).view());
    assert_eq!(actual, Err(Error::TooShort { samples: 60, required: 61 }));
}
