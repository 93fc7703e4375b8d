//! The subcarriers that a cell occupies, which its SS/PBCH block does not state.

use std::ops::Range;

use mimo_dsp::fft;

use crate::cellular::{Capture, Prefix};
use crate::lag_spectrum::WindowPairs;

/// The least coherence score of an occupied frequency. Others reach it with probability 1e-6.
const MIN_SCORE: f64 = 14.0;
/// The least ratio of the correlation in the prefixes to that in the middle of the symbols. A spur
/// has the same in both.
const MIN_CONTRAST: f64 = 2.0;
/// Frequencies with less of the highest correlation than this hold only the window's leakage.
const MIN_RELATIVE_POWER: f64 = 3e-3;

/// The grid's subcarriers between the outermost frequencies at which the prefixes that end at
/// `starts` are coherent with the ends of their symbols. Signals of other timings do not count.
pub fn measure_occupied_subcarriers(capture: &Capture, starts: &[f64]) -> Option<Range<usize>> {
    let size = capture.fft_size() as usize;
    let length = (Prefix::Normal.length() * capture.fft_size()) as usize;
    let bin_count = fft::next_fast_length(length);
    let pairs = WindowPairs { frame: capture.view(), scale: capture.scale(), length, lag: size };
    let [prefixes, middles] = [0, size / 2].map(|offset| {
        let firsts: Vec<f64> =
            starts.iter().map(|start| start + offset as f64 - length as f64).collect();
        pairs.measure_spectrum(&firsts, bin_count)
    });
    let get_power = |bin: usize| {
        let [power, background] =
            [&prefixes, &middles].map(|sums| f64::from(sums.products[bin].norm()));
        let is_coherent = power * power > MIN_SCORE * f64::from(prefixes.variances[bin]);
        if is_coherent && power > MIN_CONTRAST * background { power } else { 0.0 }
    };
    let powers: Vec<f64> = (0..bin_count).map(get_power).collect();
    let min_power = MIN_RELATIVE_POWER * powers.iter().copied().fold(0.0, f64::max);
    let is_occupied = |&power: &f64| power > min_power;
    let (first, last) =
        (powers.iter().position(is_occupied)?, powers.iter().rposition(is_occupied)?);
    Some(first * size / bin_count..(last * size / bin_count + 1).min(size))
}
