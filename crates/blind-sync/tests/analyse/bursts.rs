//! Every burst and every sample is examined.

use blind_sync::{Signal, Waveform};
use mimo_core::Modulation;

use crate::measure_snr_db;
use crate::scene::{Kind, QPSK, Scene, Transmitter};

const RADIO: Transmitter = Transmitter { kind: QPSK, sps: 4.0, carrier: 0.05, snr_db: 22.0 };

/// Asserts that `signal` has one burst and one segment of symbols for each of `starts`.
#[track_caller]
fn assert_bursts(signal: &Signal, starts: &[usize], length: usize) {
    assert_eq!((signal.bursts.len(), signal.symbol_segments.len()), (starts.len(), starts.len()));
    for (burst, &start) in signal.bursts.iter().zip(starts) {
        // The power is measured in cells of under two symbols, and the pulses have tails.
        let error =
            burst.start.abs_diff(start as u64).max(burst.end.abs_diff((start + length) as u64));
        assert!(error <= 16, "{burst:?} for {start}");
    }
}

#[test]
fn pauses_that_a_tone_in_the_band_hides_are_no_part_of_the_symbols() {
    const SPS: f64 = 8.0;
    let (mut scene, span) = (Scene::new(30_000, 9), 10_000..20_000);
    scene.add_burst(Transmitter { kind: QPSK, sps: SPS, carrier: 0.1, snr_db: 25.0 }, span.clone());
    scene.add_continuous(Kind::Tone, SPS, 0.13, 25.0);
    let signals = scene.find_signals(&[]);
    let segments: Vec<_> = signals.iter().flat_map(|signal| &signal.symbol_segments).collect();
    let [segment] = segments[..] else { panic!("{} segments", segments.len()) };
    let errors = [
        segment.span.start.abs_diff(span.start as u64),
        segment.span.end.abs_diff(span.end as u64),
    ];
    // The matched filter spreads each edge over the pulse's main lobe and first side lobes.
    assert!(errors.iter().all(|&error| (error as f64) < 4.0 * SPS), "{:?}", segment.span);
}

#[test]
fn every_burst_is_demodulated_and_other_transmitters_among_them_are_found() {
    let (mut scene, length) = (Scene::new(600_000, 1), 1600);
    let mut starts: Vec<usize> = (0..220).map(|i| 500 + 2711 * i).collect();
    let (other_rate, other_family) = (starts.remove(150), starts.remove(41));
    scene.add_burst(Transmitter { sps: 4.3, ..RADIO }, other_rate..other_rate + length);
    let fsk = Transmitter { kind: Kind::Fsk(0.7, usize::MAX), ..RADIO };
    scene.add_burst(fsk, other_family..other_family + length);
    for (i, &start) in starts.iter().enumerate() {
        let kind = if i % 3 == 0 { Kind::Shaped(Modulation::Qam16, 0.35) } else { QPSK };
        scene.add_burst(Transmitter { kind, ..RADIO }, start..start + length);
    }
    let mut signals = scene.find_signals(&[]);
    signals.sort_by_key(|signal| signal.bursts[0].start);
    let summary: Vec<_> =
        signals.iter().map(|s| (s.waveform, s.symbol_rate, s.bursts.len())).collect();
    let [common, fsk, slower] = &signals[..] else { panic!("{summary:?}") };
    assert_bursts(common, &starts, length);
    assert_bursts(slower, &[other_rate], length);
    assert!((slower.symbol_rate.unwrap() * 4.3 - 1.0).abs() < 1e-3);
    assert_ne!(fsk.waveform, Waveform::Linear);
    assert!(fsk.bursts[0].start.abs_diff(other_family as u64) <= 16);
}

#[test]
fn weak_bursts_between_strong_ones_are_found() {
    let mut scene = Scene::new(300_000, 2);
    let starts: Vec<usize> = (0..12).map(|i| 100_000 + 2300 * i).collect();
    for (i, &start) in starts.iter().enumerate() {
        scene.add_burst(Transmitter { snr_db: [30.0, 18.0][i % 2], ..RADIO }, start..start + 2000);
    }
    let signals = scene.find_signals(&[]);
    assert_eq!(signals.len(), 1);
    assert_bursts(&signals[0], &starts, 2000);
}

#[test]
fn unbroken_signal_is_demodulated_whole_with_and_without_an_echo() {
    for (echo, min_snr_db) in [(0.0, 24.0), (0.3, 22.0)] {
        let mut scene = Scene::new(320_000, 3);
        let sent = scene.add_continuous(Kind::Shaped(Modulation::Qam16, 0.35), 4.0, -0.13, 25.0);
        for n in (5..scene.samples.len()).rev() {
            let delayed = scene.samples[n - 5];
            scene.samples[n] += echo * delayed;
        }
        let signals = scene.find_signals(&[]);
        assert_eq!(signals.len(), 1);
        let mut end = 0;
        for segment in &signals[0].symbol_segments {
            assert_eq!(segment.span.start, end);
            let snr_db = measure_snr_db(&sent[end as usize / 4..], segment.symbols.row(0));
            assert!(snr_db > min_snr_db, "{snr_db} dB in {:?}, with echo {echo}", segment.span);
            end = segment.span.end;
        }
        assert_eq!(end, 320_000);
    }
}
