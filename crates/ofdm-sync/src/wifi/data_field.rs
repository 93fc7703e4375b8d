//! Demodulation and equalisation of a packet's data symbols.

use std::f64::consts::TAU;

use mimo_core::{C64, Frame, FrameView, to_c32};

use super::header::Layout;
use super::long_training::Synchronisation;
use super::signal_field::WINDOW_ADVANCE;
use super::tones::TonePlan;
use super::tracking::Pilots;
use super::training::{Training, list_trained_indices};
use crate::equalise::{Layer, MmseFilter, Received};
use crate::grid::{Demodulator, Grid};
use crate::standard::Standard;
use crate::transmission::References;

/// The data symbols whose guard intervals place the FFT window.
const TIMING_SYMBOL_COUNT: usize = 12;
/// How far the true symbol boundary may lie from the strongest path's, in samples at 20 MS/s.
const MAX_TIMING_ERROR: usize = 5;
/// The drift, in samples at 20 MS/s, above which the FFT windows must follow the sample clock.
const MAX_WINDOW_DRIFT: f32 = 0.5;

/// A packet's samples and format. `frame` has 20 MS/s for each channel that `plan` covers.
#[derive(Clone, Copy)]
pub(super) struct DataField<'a> {
    pub frame: FrameView<'a>,
    /// In the units of `frame`.
    pub synchronisation: Synchronisation,
    pub noise_variance: f32,
    pub standard: Standard,
    /// The number of space-time streams.
    pub stream_count: usize,
    pub layout: &'a Layout,
    pub plan: &'a TonePlan,
}

/// A packet's data symbols, with the phase and timing of its training symbols.
pub(super) struct DataSymbols {
    pub grid: Grid,
    /// For each space-time stream, one row per antenna and one column per subcarrier.
    pub channels: Vec<Frame>,
    pub references: Option<References>,
    /// The variance of the pilots' residual, which is large if the plan is wrong.
    pub pilot_residual: f32,
    /// The variance of the noise, the distortion and the channel estimate's error.
    noise_variance: f32,
}

impl DataField<'_> {
    /// Estimates the channel, demodulates the data symbols, and removes their tracked rotation.
    pub fn demodulate(&self) -> DataSymbols {
        let Self { layout, plan, standard, stream_count, .. } = *self;
        let symbol_length = plan.fft_size / plan.channel_count + layout.guard;
        let mut starts: Vec<f64> = (0..layout.symbol_count)
            .map(|index| self.locate(layout.data_start + layout.guard + index * symbol_length))
            .collect();
        let demodulator = Demodulator {
            fft_size: plan.fft_size,
            subcarriers: &plan.subcarriers,
            carrier: self.synchronisation.carrier,
            window_advance: self.select_window_advance(&starts),
        };
        let training_starts: Vec<f64> =
            layout.training_starts.iter().map(|&start| self.locate(start)).collect();
        let training = self.demodulate_training(demodulator, &training_starts);
        let channels = training.estimate_channels(layout);

        let training_count = training_starts.len();
        let training_time = training_starts.iter().sum::<f64>() / training_count as f64;
        let times: Vec<f32> = starts.iter().map(|start| (start - training_time) as f32).collect();
        let pilots = Pilots::new(plan, &channels, standard == Standard::WifiHt);
        let mut grid = demodulator.demodulate(self.frame, &starts);
        let mut track = pilots.track(&grid, &times, self.noise_variance);
        let drift = track.clock_offset * times.last().unwrap_or(&0.0);
        if drift.abs() > MAX_WINDOW_DRIFT * plan.channel_count as f32 {
            let delays = times.iter().map(|time| f64::from(track.clock_offset * time));
            starts.iter_mut().zip(delays).for_each(|(start, delay)| *start += delay);
            grid = demodulator.demodulate(self.frame, &starts);
            track = pilots.track(&grid, &times, self.noise_variance);
        }
        pilots.derotate(&mut grid, &times, &track);
        let estimation_loss = 1.0 + stream_count as f32 / training_count as f32;
        DataSymbols {
            grid,
            references: training.to_references(self.noise_variance),
            channels,
            pilot_residual: track.residual_variance,
            noise_variance: track.residual_variance.max(self.noise_variance * estimation_loss),
        }
    }

    /// The position in the frame of `time`, which counts from the packet's start at 20 MS/s.
    fn locate(&self, time: usize) -> f64 {
        self.synchronisation.start + (time * self.plan.channel_count) as f64
    }

    fn demodulate_training(&self, demodulator: Demodulator<'_>, starts: &[f64]) -> Training<'_> {
        let Self { plan, standard, stream_count, .. } = *self;
        let fft_size = self.layout.training_fft_size * plan.channel_count;
        let decimation = (plan.fft_size / fft_size) as i32;
        let indices = list_trained_indices(standard, stream_count, plan, decimation);
        let bins: Vec<i32> = indices.iter().map(|&i| plan.subcarriers[i] / decimation).collect();
        let grid = Demodulator { fft_size, subcarriers: &bins, ..demodulator }
            .demodulate(self.frame, starts);
        Training { standard, stream_count, plan, indices, grid }
    }

    /// The centre of the half guard interval that best repeats one symbol later, which has the least
    /// intersymbol interference. Unlike the channel's delay, this does not depend on cyclic shifts.
    fn select_window_advance(&self, starts: &[f64]) -> f64 {
        let (scale, fft_size) = (self.plan.channel_count, self.plan.fft_size);
        if starts.is_empty() {
            return (WINDOW_ADVANCE * scale) as f64;
        }
        let (guard, margin) = (self.layout.guard * scale, MAX_TIMING_ERROR * scale);
        let rotation = to_c32(C64::cis(TAU * self.synchronisation.carrier * fft_size as f64));
        let mut mismatches = vec![0.0; guard + margin];
        for start in starts.iter().take(TIMING_SYMBOL_COUNT) {
            let first = (start.round() as usize).saturating_sub(guard);
            for row in self.frame.window(first..first + guard + margin + fft_size).rows() {
                let pairs = row.iter().zip(row.iter().skip(fft_size));
                for (mismatch, (early, late)) in mismatches.iter_mut().zip(pairs) {
                    *mismatch += (late - early * rotation).norm_sqr();
                }
            }
        }
        let width = guard / 2;
        let sums = mismatches.windows(width).map(|window| window.iter().sum::<f32>());
        let best = sums.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0);
        guard as f64 - (best + width / 2) as f64
    }
}

impl DataSymbols {
    /// The symbols of each spatial stream, by OFDM symbol and then by subcarrier.
    pub fn equalise(&self, plan: &TonePlan, has_stbc: bool) -> Vec<Layer> {
        let (tones, mut layers) = (&plan.data_indices, Vec::new());
        if has_stbc {
            return self.combine_alamouti(tones);
        }
        let channels: Vec<Frame> =
            self.channels.iter().map(|h| select_tones(h, tones.iter())).collect();
        let filter = MmseFilter::new(&channels, self.noise_variance);
        let mut elements = Frame::zeros(self.grid.antenna_count(), tones.len());
        for symbol in 0..self.grid.symbol_count() {
            for (antenna, row) in elements.rows_mut().enumerate() {
                let all = self.grid.symbol(antenna, symbol);
                row.iter_mut().zip(tones).for_each(|(z, &tone)| *z = all[tone]);
            }
            filter.apply(elements.view(), &mut layers);
        }
        layers
    }

    /// Combines each pair of symbols on the subcarriers at the indices `tones`.
    fn combine_alamouti(&self, tones: &[usize]) -> Vec<Layer> {
        // The two elements of a pair are adjacent for the combiner.
        let repeated = tones.iter().flat_map(|tone| [tone; 2]);
        let channels: Vec<Frame> =
            self.channels.iter().map(|h| select_tones(h, repeated.clone())).collect();
        let mut layers = Vec::new();
        for pair in 0..self.grid.symbol_count() / 2 {
            let positions = tones.iter().flat_map(|&tone| [(2 * pair, tone), (2 * pair + 1, tone)]);
            let elements = self.grid.gather(&positions.collect::<Vec<_>>());
            let noise_variance = self.noise_variance;
            let received =
                Received { elements: elements.view(), channels: &channels, noise_variance };
            let combined = received.combine_alamouti();
            layers.resize_with(combined.len(), Layer::default);
            for (layer, combined) in layers.iter_mut().zip(&combined) {
                for slot in 0..2 {
                    layer.symbols.extend(combined.symbols[slot..].iter().step_by(2));
                    layer
                        .noise_variances
                        .extend(combined.noise_variances[slot..].iter().step_by(2));
                }
            }
        }
        layers
    }
}

/// The columns `tones` of `channel`.
fn select_tones<'a>(channel: &Frame, tones: impl Iterator<Item = &'a usize>) -> Frame {
    let tones: Vec<usize> = tones.copied().collect();
    Frame::from_fn(channel.antennas(), tones.len(), |antenna, n| channel.row(antenna)[tones[n]])
}
