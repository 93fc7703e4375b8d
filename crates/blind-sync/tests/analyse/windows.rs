//! Streams: how they are cut, and what carries over from one window to the next.

use std::assert_matches;
use std::ops::Range;

use blind_sync::{Analyser, Error, Settings, Signal, Window, WindowSplitter};
use mimo_core::{C32, Frame, FrameView};
use proptest::prelude::*;

use crate::scene::{QPSK, Scene, Transmitter};

/// Cuts `samples`, pushed in these sizes, and asserts that none is held for over a second.
fn split_stream(samples: &[C32], sample_rate: usize, push_sizes: &[usize]) -> Vec<Window> {
    let mut splitter = WindowSplitter::new(1, Some(sample_rate as f64)).unwrap();
    let (mut windows, mut pushed, mut sizes) = (Vec::new(), 0, push_sizes.iter().cycle());
    while pushed < samples.len() {
        let end = samples.len().min(pushed + sizes.next().unwrap());
        windows.extend(splitter.push(FrameView::single(&samples[pushed..end])).unwrap());
        pushed = end;
        assert!(
            pushed - windows.last().map_or(0, |last: &Window| last.span().end as usize)
                <= sample_rate
        );
    }
    windows.push(splitter.finish().unwrap());
    windows
}

/// Bursts of one transmitter, beside a continuous one that is 20 dB stronger.
fn generate_stream() -> (Vec<C32>, Vec<Range<usize>>) {
    let mut scene = Scene::new(200_000, 1);
    scene.add_continuous(QPSK, 10.0, -0.2, 40.0);
    let bursts: Vec<_> = (0..22).map(|i| 1000 + 9000 * i..8000 + 9000 * i).collect();
    for burst in &bursts {
        scene.add_burst(
            Transmitter { kind: QPSK, sps: 8.0, carrier: 0.3, snr_db: 20.0 },
            burst.clone(),
        );
    }
    (scene.samples, bursts)
}

#[test]
fn transmitters_keep_their_identity_and_bursts_stay_whole_on_any_thread_count() {
    let (samples, bursts) = generate_stream();
    let windows = split_stream(&samples, 50_000, &[4096]);
    let analyse_on = |thread_count| -> Vec<Signal> {
        let mut analyser = Analyser::new(&Settings::default()).unwrap();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        let analyse = |window| analyser.analyse_window(window, &[]).unwrap().signals;
        let signals = pool.install(|| windows.iter().flat_map(analyse).collect());
        assert_eq!(analyser.summarise_spectrum().samples, samples.len() as u64);
        signals
    };
    let signals = analyse_on(1);
    assert!(format!("{signals:?}") == format!("{:?}", analyse_on(3)));

    let (continuous, bursty): (Vec<_>, Vec<_>) =
        signals.iter().partition(|s| s.band.centre() < 0.0);
    assert_ne!(continuous[0].transmitter, bursty[0].transmitter);
    for group in [&continuous, &bursty] {
        assert!(group.iter().all(|signal| signal.transmitter == group[0].transmitter));
    }
    let covered: Vec<_> = continuous.iter().flat_map(|signal| signal.bursts.clone()).collect();
    assert_eq!(covered, windows.iter().map(Window::span).collect::<Vec<_>>());
    let found: Vec<_> = bursty.iter().flat_map(|signal| &signal.symbol_segments).collect();
    assert_eq!(found.len(), bursts.len());
    for (segment, burst) in found.iter().zip(bursts) {
        assert!(segment.span.start.abs_diff(burst.start as u64) <= 32, "{:?}", segment.span);
        assert!(segment.span.end.abs_diff(burst.end as u64) <= 32, "{:?}", segment.span);
    }
}

#[test]
fn invalid_push_is_rejected_with_its_position() {
    let mut splitter = WindowSplitter::new(1, None).unwrap();
    splitter.push(Frame::zeros(1, 20).view()).unwrap();
    let error = splitter.push(FrameView::single(&[C32::ZERO, f32::NAN.into()])).unwrap_err();
    assert!(error.to_string().contains("21"), "{error}");
    let mismatch = splitter.push(Frame::zeros(2, 20).view());
    assert_matches!(mismatch, Err(Error::AntennaMismatch { expected: 1, actual: 2 }));
    assert_matches!(splitter.finish(), Err(Error::TooShort(20)));
    assert_matches!(WindowSplitter::new(1, Some(f64::NAN)), Err(Error::BadSetting { .. }));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]
    #[test]
    fn windows_cover_the_stream_whatever_the_push_sizes(
        length in 32..40_000usize,
        sample_rate in 4096..12_000usize,
        push_sizes in prop::collection::vec(1..20_000usize, 1..5),
        gain in prop_oneof![Just(0.0f32), Just(1.0), Just(1e30)],
    ) {
        let samples: Vec<C32> = Scene::new(length, 2).samples.iter().map(|z| z * gain).collect();
        let windows = split_stream(&samples, sample_rate, &push_sizes);
        let spans = |windows: &[Window]| windows.iter().map(Window::span).collect::<Vec<_>>();
        prop_assert_eq!(spans(&windows), spans(&split_stream(&samples, sample_rate, &[length])));
        let mut end = 0;
        for window in &windows {
            let Range { start, end: next } = window.span();
            prop_assert!(start == end && next >= start + 32);
            prop_assert!(window.samples.row(0) == &samples[start as usize..next as usize]);
            end = next;
        }
        prop_assert_eq!(end, length as u64);
    }
}
