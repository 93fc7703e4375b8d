//! The classifier as its users call it.

mod ambiguity;
mod blind;
mod channels;
mod constellations;
mod link;
mod rejection;
mod side_information;

use mimo_core::Frame;
use mimo_core::Modulation::{self, Bpsk, Psk8, Qam16, Qam64, Qpsk};
use modclass_likelihood::{Analysis, Classifier, Verdict};

const CANDIDATES: [Modulation; 5] = [Bpsk, Qpsk, Psk8, Qam16, Qam64];

fn build_classifier(candidates: &[Modulation]) -> Classifier {
    Classifier::new(&candidates.iter().map(|m| m.constellation()).collect::<Vec<_>>()).unwrap()
}

/// The analysis among all built-in constellations.
fn classify_frame(frame: &Frame) -> Analysis {
    static CLASSIFIER: std::sync::LazyLock<Classifier> =
        std::sync::LazyLock::new(|| build_classifier(&Modulation::ALL));
    CLASSIFIER.classify(frame.view()).unwrap()
}

/// The modulation and the count, if identified among all built-in constellations.
fn identify(frame: &Frame) -> Option<(Modulation, usize)> {
    let analysis = classify_frame(frame);
    (analysis.verdict == Verdict::Identified)
        .then(|| (Modulation::ALL[analysis.best], analysis.count))
}

/// Asserts that `hits` of `trials` are no more than three standard deviations short of `rate`.
#[track_caller]
fn assert_rate(hits: usize, trials: u64, rate: f64) {
    let expected = rate * trials as f64;
    assert!(hits as f64 >= expected - 3.0 * (expected * (1.0 - rate)).sqrt(), "{hits} of {trials}");
}
