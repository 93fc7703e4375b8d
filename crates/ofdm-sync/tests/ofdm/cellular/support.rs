//! Alterations of a capture, and checks of a payload.

use mimo_core::{C32, Frame, Modulation};
use ofdm_sync::{Payload, Resampler, Transmission};

/// `frame` at `ratio` times its sample rate.
pub fn resample(frame: &Frame, ratio: f64) -> Frame {
    Resampler::new(ratio, 0.7 / ratio).unwrap().downconvert(frame.view(), 0.0)
}

/// The sum of two frames, over the length of the first.
pub fn add_frames(first: &Frame, second: &Frame, gain: f32) -> Frame {
    Frame::from_fn(first.antennas(), first.samples(), |antenna, n| {
        first.row(antenna)[n] + second.row(antenna).get(n).map_or(C32::ZERO, |z| z * gain)
    })
}

/// Asserts that there are `layer_count` layers, and that `expected` is the most likely modulation
/// of 90% of the allocations, by 0.3 nats per element over Gaussian symbols.
#[track_caller]
pub fn assert_payload(cell: &Transmission, layer_count: usize, expected: Modulation) {
    let Payload::Equalised { candidates, allocations } = &cell.payload else {
        panic!("expected {expected}, got {:?}", cell.payload);
    };
    let sample: Vec<_> = allocations.iter().step_by((allocations.len() / 24) | 1).collect();
    let matches = sample.iter().filter(|allocation| {
        let fit = |modulation| {
            let fit = allocation.layer.fit_constellation(modulation);
            fit.map_or(0.0, |fit| fit.log_likelihood_ratio / fit.element_count as f64)
        };
        let ratio = fit(expected);
        ratio > 0.3 && candidates.iter().all(|&other| fit(other) <= ratio)
    });
    let match_count = matches.count();
    assert!(
        10 * match_count >= 9 * sample.len(),
        "{match_count} of {} are {expected}",
        sample.len()
    );
    assert_eq!(allocations.iter().map(|a| a.layer_index + 1).max(), Some(layer_count));
}

/// The number of ports whose pilots, projected on their sequence, have over twice the noise power.
pub fn count_reference_ports(cell: &Transmission) -> usize {
    let references = cell.references.as_ref().expect("references");
    let is_present = |sequence: &&[C32]| {
        let project = |row| mimo_dsp::vector::dot(sequence, row).norm_sqr() / sequence.len() as f64;
        let powers: Vec<f64> = references.observations.rows().map(project).collect();
        mimo_dsp::stats::mean(&powers) > 2.0 * references.noise_variance.unwrap()
    };
    references.sequences.rows().filter(is_present).count()
}
