//! The channel of each space-time stream, from the long training symbols before the data.

use std::f32::consts::{PI, TAU};

use mimo_core::{C32, Frame};

use super::header::Layout;
use super::tones::{LEGACY_FFT_SIZE, TonePlan, get_mapping_entry, get_training_value};
use crate::grid::Grid;
use crate::standard::Standard;
use crate::transmission::References;

/// The middle of the streams' apparent delays, in samples at 20 MS/s. Their cyclic shifts are 0 to
/// −15 samples.
const TYPICAL_DELAY: f32 = -5.0;
/// The subcarriers that are passed on for counting at most. The count is decided long before.
const MAX_REFERENCE_TONES: usize = 16;

/// The demodulated training symbols of a packet.
pub(super) struct Training<'a> {
    pub standard: Standard,
    pub stream_count: usize,
    pub plan: &'a TonePlan,
    /// The indices into the plan's subcarriers of the columns of `grid`.
    pub indices: Vec<usize>,
    pub grid: Grid,
}

/// The indices of the subcarriers on which the training symbols separate the streams.
///
/// A shortened HE-LTF has every second or fourth subcarrier. After HT, all streams send the same
/// values on the pilot subcarriers.
pub(super) fn list_trained_indices(
    standard: Standard,
    stream_count: usize,
    plan: &TonePlan,
    decimation: i32,
) -> Vec<usize> {
    let mut indices = plan.data_indices.clone();
    if stream_count == 1 || standard == Standard::WifiHt {
        indices.extend(&plan.pilot_indices);
        indices.sort_unstable();
    }
    indices.retain(|&index| plan.subcarriers[index] % decimation == 0);
    indices
}

impl Training<'_> {
    /// The least-squares channel of each stream, with one row per antenna and one column per
    /// subcarrier of the plan. Subcarriers without training are interpolated.
    pub fn estimate_channels(&self, layout: &Layout) -> Vec<Frame> {
        let tones: Vec<i32> = self.indices.iter().map(|&i| self.plan.subcarriers[i]).collect();
        let mut paths = self.separate_paths(layout.training_gain);
        let channel_fft_size = self.plan.fft_size / self.plan.channel_count;
        let typical_slope = -TAU * TYPICAL_DELAY / channel_fft_size as f32;
        let slopes: Vec<f32> =
            paths.rows().map(|path| estimate_slope(path, &tones, typical_slope)).collect();
        let signs = match self.plan.fft_size {
            LEGACY_FFT_SIZE => tones.iter().map(|&tone| get_training_value(tone)).collect(),
            _ => infer_signs(&paths, &tones, &slopes),
        };
        let antenna_count = self.grid.antenna_count();
        let mut channels =
            vec![Frame::zeros(antenna_count, self.plan.subcarriers.len()); self.stream_count];
        let outputs = channels.iter_mut().flat_map(Frame::rows_mut);
        for ((path, slope), output) in paths.rows_mut().zip(slopes).zip(outputs) {
            path.iter_mut().zip(&signs).for_each(|(gain, sign)| *gain *= sign);
            interpolate_path(path, &self.indices, slope, output);
        }
        channels
    }

    /// The training symbols as a pilot block, in which each antenna and subcarrier is one row.
    /// `None` for a format that trains one stream only.
    pub fn to_references(&self, noise_variance: f32) -> Option<References> {
        let (symbol_count, antenna_count) = (self.grid.symbol_count(), self.grid.antenna_count());
        let step = self.indices.len().div_ceil(MAX_REFERENCE_TONES);
        let row_count = antenna_count * self.indices.len().div_ceil(step);
        (self.stream_count > 1).then(|| References {
            observations: Frame::from_fn(row_count, symbol_count, |row, symbol| {
                self.grid.symbol(row % antenna_count, symbol)[row / antenna_count * step]
            }),
            sequences: Frame::from_fn(symbol_count, symbol_count, |stream, symbol| {
                get_mapping_entry(symbol_count, stream, symbol)
            }),
            noise_variance: Some(noise_variance.into()),
            allowed_counts: (1..=symbol_count).collect(),
        })
    }

    /// Y Pᴴ / N, with one row for each stream and antenna. The training values remain in it.
    fn separate_paths(&self, training_gain: f32) -> Frame {
        let (symbol_count, antenna_count) = (self.grid.symbol_count(), self.grid.antenna_count());
        let mut paths = Frame::zeros(self.stream_count * antenna_count, self.indices.len());
        for (row, path) in paths.rows_mut().enumerate() {
            for symbol in 0..symbol_count {
                let entry = match self.standard {
                    Standard::WifiLegacy => C32::ONE,
                    _ => get_mapping_entry(symbol_count, row / antenna_count, symbol),
                };
                let weight = entry.conj() / (symbol_count as f32 * training_gain);
                let received = self.grid.symbol(row % antenna_count, symbol);
                path.iter_mut().zip(received).for_each(|(sum, y)| *sum += y * weight);
            }
        }
        paths
    }
}

/// The phase step per subcarrier of a path's mean delay, in radians. Squaring removes the training
/// values, and `typical_slope` resolves the ambiguity that this leaves.
fn estimate_slope(path: &[C32], tones: &[i32], typical_slope: f32) -> f32 {
    let spacing = tones.array_windows().map(|[a, b]| b - a).min().unwrap_or(1);
    let sum: mimo_core::C64 = (path.array_windows().zip(tones.array_windows()))
        .filter(|(_, [a, b])| b - a == spacing)
        .map(|([a, b], _)| mimo_core::to_c64(a.conj() * b).powu(2))
        .sum();
    let (angle, typical_angle) = (sum.arg() as f32 / 2.0, typical_slope * spacing as f32);
    (angle + PI * ((typical_angle - angle) / PI).round()) / spacing as f32
}

/// The training values, ±1, that make the paths continuous in frequency. A wrong one only negates
/// the symbols of some subcarriers, which maps every constellation of Wi-Fi to itself.
fn infer_signs(paths: &Frame, tones: &[i32], slopes: &[f32]) -> Vec<f32> {
    let mut signs = vec![1.0; tones.len()];
    for index in 1..tones.len() {
        let gap = (tones[index] - tones[index - 1]) as f32;
        let correlation: f32 = (paths.rows().zip(slopes))
            .map(|(path, slope)| {
                ((path[index - 1] * C32::cis(slope * gap)).conj() * path[index]).re
            })
            .sum();
        signs[index] = signs[index - 1] * 1f32.copysign(correlation);
    }
    signs
}

/// Fills `output` from the `gains` at two or more ascending `indices`, by linear interpolation and
/// extrapolation after the removal of the phase `slope`.
fn interpolate_path(gains: &[C32], indices: &[usize], slope: f32, output: &mut [C32]) {
    let mut upper = 1;
    for (index, output) in output.iter_mut().enumerate() {
        upper += usize::from(indices[upper] < index && upper + 1 < indices.len());
        let [below, above] = [upper - 1, upper].map(|at| index as f32 - indices[at] as f32);
        *output = if below == 0.0 || above == 0.0 {
            gains[upper - usize::from(below == 0.0)]
        } else {
            let lower_term = gains[upper - 1] * C32::from_polar(-above, slope * below);
            (lower_term + gains[upper] * C32::from_polar(below, slope * above)) / (below - above)
        };
    }
}
