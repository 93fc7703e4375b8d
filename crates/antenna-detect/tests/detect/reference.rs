//! Percent correct with 4 receivers, 16 pilots and 1 to 4 antennas, against a NumPy model whose own
//! values are good to 1.5 points.

use antenna_detect::{Method, theory};
use mimo_core::{Frame, from_db};
use pilot_sync::{Assignment, Projector, Timing};

use crate::{detector, fraction_true, generate_frames, layout, params};

const SNRS_DB: [f64; 5] = [-10.0, -5.0, 0.0, 5.0, 10.0];
const FRAMES: usize = 10_000;

fn accuracy(assignment: Assignment, snr_db: f64, count: impl Fn(&mut Frame) -> usize) -> f64 {
    let all =
        (1..=4).flat_map(|n| generate_frames(&params(n, 16, assignment), snr_db, 0).take(FRAMES));
    100.0 * fraction_true(all.map(|(mut frame, truth)| count(&mut frame) == truth.tx_antennas()))
}

#[track_caller]
fn assert_row(expected: [f64; 5], measure: impl Fn(f64) -> f64) {
    let measured = SNRS_DB.map(measure);
    assert!(measured.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1.5), "{measured:?}");
}

fn by_method(method: Method, assignment: Assignment) -> impl Fn(f64) -> f64 {
    move |snr_db| {
        let detector = detector(layout(16, assignment, 4), method, Some(from_db(-snr_db)));
        accuracy(assignment, snr_db, |frame| detector.count(frame.view()).unwrap().antennas)
    }
}

#[test]
fn equation_12_counts_only_with_separate_sequences() {
    assert_row([25.0; 5], by_method(Method::Ml, Assignment::First));
    assert_row([52.0, 88.0, 99.4, 100.0, 100.0], by_method(Method::Ml, Assignment::Separate));
}

#[test]
fn mdl_counts_nested_pilots() {
    assert_row([29.0, 50.0, 91.0, 99.2, 99.6], by_method(Method::Mdl, Assignment::First));
}

#[test]
fn equation_18_accuracy_saturates_near_one_half() {
    let accuracy = by_method(Method::Correlation, Assignment::First)(30.0);
    assert!((accuracy - 52.0).abs() < 1.5, "{accuracy}");
}

#[test]
fn a_batch_gets_the_counts_of_its_frames() {
    for (length, assignment) in
        [(16, Assignment::First), (12, Assignment::First), (64, Assignment::Any)]
    {
        let all =
            (1..=4).flat_map(|n| generate_frames(&params(n, length, assignment), 0.0, n).take(11));
        let mut all: Vec<Frame> = all.map(|(frame, _)| frame).collect();
        all[20].as_mut_slice().iter_mut().for_each(|z| *z *= 1e25);
        let views: Vec<_> = all.iter().map(Frame::view).collect();
        for method in [Method::Mdl, Method::Correlation, Method::Glrt, Method::Bayes] {
            let detector = detector(layout(length, assignment, 4), method, Some(1.0));
            let each = views.iter().map(|&frame| detector.count(frame).unwrap().antennas);
            assert_eq!(detector.count_each(&views).unwrap(), Vec::from_iter(each));
            assert!(detector.count_each(&[views[0], views[1].window(0..3)]).is_err());
        }
    }
}

#[test]
fn ideal_count_matches_the_reference_upper_bound() {
    for (assignment, row) in [
        (Assignment::First, [51.0, 76.0, 94.6, 99.4, 100.0]),
        (Assignment::Any, [32.0, 49.0, 79.0, 97.4, 99.9]),
    ] {
        let layout = layout(16, assignment, 4);
        let projector = Projector::new(&layout, &Timing::Synchronous).unwrap();
        assert_row(row, |snr_db| {
            accuracy(assignment, snr_db, |frame| {
                let projection = projector.project(frame.view()).unwrap();
                theory::ideal_count(&layout, &projection, from_db(-snr_db), from_db(snr_db))
            })
        });
    }
}

#[test]
fn the_default_matches_the_reference_at_any_scale() {
    for (assignment, snr_db, expected, scale) in [
        (Assignment::First, 0.0, 94.0, 1.0),
        (Assignment::First, 5.0, 99.3, 1e-20),
        (Assignment::Any, 0.0, 76.0, 1e9),
        (Assignment::Any, 5.0, 97.0, 1e-9),
        (Assignment::Any, 10.0, 99.8, 1e20),
    ] {
        for max_tx in [4, 8] {
            let detector = detector(layout(16, assignment, max_tx), Method::default(), None);
            let accuracy = accuracy(assignment, snr_db, |frame| {
                frame.as_mut_slice().iter_mut().for_each(|z| *z *= scale);
                detector.count(frame.view()).unwrap().antennas
            });
            println!("{assignment}, {snr_db} dB, up to {max_tx}: {accuracy:.2}%");
            assert!(accuracy > expected - 1.5, "{assignment}, {snr_db} dB, {max_tx}: {accuracy}");
        }
    }
}
