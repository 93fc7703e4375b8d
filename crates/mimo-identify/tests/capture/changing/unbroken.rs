//! Changes inside an unbroken signal, and in files of symbols.

use mimo_core::Modulation::{Bpsk, Psk8, Qam16, Qam64, Qpsk};

use super::*;

/// Where one constellation is a subset of the other, the fit's phase trajectory moves from one to
/// the other over some tens of symbols.
const CHANGE_TOLERANCE_SYMBOLS: u64 = 50;

type Part = (Modulation, usize, usize);

/// The symbols of parts of (modulation, streams, symbols).
fn draw_parts(parts: &[Part], antennas: usize, random: &mut Stream) -> Frame {
    let draw =
        |&(name, streams, length): &Part| draw_symbols(name, [streams, antennas, length], random);
    concatenate_frames(&parts.iter().map(draw).collect::<Vec<_>>())
}

fn list_labels(parts: &[Part], start: u64, sps: usize) -> Vec<(Range<u64>, Modulation, usize)> {
    let advance = |position: &mut u64, &(name, streams, length): &Part| {
        let start = std::mem::replace(position, *position + (length * sps) as u64);
        Some((start..*position, name, streams))
    };
    parts.iter().scan(start, advance).collect()
}

#[test]
fn a_carrier_is_split_where_its_modulation_changes() {
    for (seed, names) in (0..).zip([[Qpsk, Psk8, Qpsk], [Qam16, Qam64, Bpsk]]) {
        let (parts, random) = (names.map(|name| (name, 1, 1500)), &mut Stream::new(4, seed));
        let (capture, spans) = transmit_bursts(&[draw_parts(&parts, 1, random)], 0.05, random);
        let (answers, expected) =
            (identify(Options::default(), &capture), list_labels(&parts, spans[0].start, SPS));
        assert_labels(&answers, &expected, CHANGE_TOLERANCE_SYMBOLS * SPS as u64);
    }
}

#[test]
fn symbols_are_split_where_their_count_changes() {
    let (parts, random) =
        ([(Qpsk, 1, 700), (Qpsk, 2, 900), (Qam16, 2, 600)], &mut Stream::new(5, 0));
    let symbols = add_noise(draw_parts(&parts, 3, random), NOISE_VARIANCE, random);
    let expected = list_labels(&parts, 0, 1);
    assert_labels(&identify(Options::symbols(), &symbols), &expected, CHANGE_TOLERANCE_SYMBOLS);
}

#[test]
fn a_short_change_late_in_a_long_file_of_symbols_is_found() {
    let parts = [(Qpsk, 1, 70_000), (Bpsk, 1, 400), (Qpsk, 1, 10_000)];
    let random = &mut Stream::new(6, 0);
    let symbols = add_noise(draw_parts(&parts, 1, random), NOISE_VARIANCE, random);
    let expected = list_labels(&parts, 0, 1);
    for options in [Options::symbols(), Options::default()] {
        assert_labels(&identify(options, &symbols), &expected, CHANGE_TOLERANCE_SYMBOLS);
    }
}

#[test]
fn a_change_is_found_where_the_points_are_not_resolved() {
    let (parts, random) = ([(Qpsk, 1, 3000), (Qam16, 1, 3000)], &mut Stream::new(7, 0));
    let symbols = add_noise(draw_parts(&parts, 1, random), 0.06, random);
    let expected = list_labels(&parts, 0, 1);
    assert_labels(&identify(Options::symbols(), &symbols), &expected, 2 * CHANGE_TOLERANCE_SYMBOLS);
}

#[test]
fn unchanging_symbols_are_one_frame_with_all_its_symbols() {
    let random = &mut Stream::new(8, 0);
    for (modulation, noise_variance) in [(Qam16, NOISE_VARIANCE), (Qpsk, 0.5)] {
        let symbols =
            add_noise(draw_symbols(modulation, [1, 1, 9000], random), noise_variance, random);
        let options = Options { max_symbols: 2000, ..Options::symbols() };
        let [answer] = &identify(options, &symbols)[..] else { panic!("expected one answer") };
        assert_eq!(answer.modulation.as_deref(), Some(modulation.name()));
        assert_eq!((answer.length, answer.streams[0].symbols.len()), (9000, 9000));
        assert!(answer.bursts.is_empty());
    }
}

#[test]
fn a_change_to_a_subset_is_found_through_fading() {
    let (parts, random) = ([(Psk8, 1, 1200), (Qpsk, 1, 800)], &mut Stream::new(8, 0));
    let sent = draw_parts(&parts, 1, random);
    let faded = Frame::from_fn(3, sent.samples(), |antenna, time| {
        let echo = C32::from_polar(0.5, 1e-3 * time as f32 * (antenna as f32 - 1.5));
        sent.row(0)[time] * (1.0 + echo)
    });
    let answers = identify(Options::symbols(), &add_noise(faded, NOISE_VARIANCE, random));
    assert_labels(&answers, &list_labels(&parts, 0, 1), CHANGE_TOLERANCE_SYMBOLS);
}
