//! The power, SNR and antenna count of a signal of any family, from its samples alone. They fill in
//! what its model does not give.

use std::ops::Range;

use blind_sync::Band;
use mimo_core::{C32, Frame, FrameView, Matrix, from_db, to_c32, to_db};
use mimo_dsp::fft;
use mimo_dsp::vector::{dot, sum_and_peaks};

use crate::averaging::average_values;
use crate::extent::Burst;

/// A signal is measured on at most this many excerpts, of at most this many samples each.
const MAX_EXCERPTS: usize = 4;
const MAX_EXCERPT_SAMPLES: u64 = 1 << 14;
/// A band covers at least this many bins on each side of its centre, for the leakage of a tone.
const MIN_HALF_WIDTH_BINS: f64 = 4.0;
/// The measurable SNR in the band lies between these fractions of its power: −20 and 90 dB.
const MIN_SIGNAL_FRACTION: f64 = 1e-2;
const MIN_NOISE_FRACTION: f64 = 1e-9;
/// The rank is measured in a sub-band of this width, in cycles per sample. An echo within 10
/// samples then adds no eigenvalue above [`MIN_EIGENVALUE_RATIO`].
const RANK_BANDWIDTH: f64 = 0.01;
/// That sub-band has at least this many bins for each antenna, if the signal's band has.
const MIN_BINS_PER_ANTENNA: usize = 16;
/// An eigenvalue below this fraction (−13 dB) of the largest may be an echo or distortion.
const MIN_EIGENVALUE_RATIO: f64 = 0.05;
/// A stream exceeds the Marchenko–Pastur edge of the noise's eigenvalues by this factor (3 dB),
/// which allows for receivers of unequal noise.
const NOISE_MARGIN: f64 = 2.0;

/// What was measured without a model.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Measurement {
    /// The mean power on one antenna while the signal is on, without the noise.
    pub power: Option<f64>,
    pub snr_db: Option<f64>,
    /// Only on several antennas.
    pub count: Option<RankEstimate>,
}

/// The number of independent signals in a spatial covariance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RankEstimate {
    pub rank: usize,
    pub is_lower_bound: bool,
}

/// Samples, and their noise floor.
#[derive(Clone, Copy)]
pub(crate) struct NoisySamples<'a> {
    pub frame: FrameView<'a>,
    /// Summed over the antennas; white noise of variance 1 on one antenna has 1.
    pub noise_density: f64,
    /// Whether the spectrum has a mirror image at negative frequencies.
    pub is_real: bool,
}

/// The DFTs of the excerpts of one frame that were measured last. Simultaneous signals share them.
#[derive(Default)]
pub(crate) struct ExcerptCache(Vec<(Range<usize>, Frame)>);

impl RankEstimate {
    /// What any signal shows.
    pub const AT_LEAST_ONE: Self = Self { rank: 1, is_lower_bound: true };
}

impl Measurement {
    /// The signal in `bursts` and `band`. Its SNR is per symbol, or else in its band. A
    /// `fitted_snr_db` limits the noise, since the floor of a busy capture is mostly signal.
    pub fn from_band(
        samples: NoisySamples<'_>,
        cache: &mut ExcerptCache,
        bursts: &[Burst],
        band: Band,
        symbol_rate: Option<f64>,
        fitted_snr_db: Option<f64>,
    ) -> Self {
        let antennas = samples.frame.antennas();
        let (mut energy, mut noise_energy, mut sample_count) = (0.0, 0.0, 0.0);
        let mut ranks = Vec::new();
        for range in select_excerpts(bursts) {
            let length = samples.frame.window(range.clone()).samples() as f64;
            let spectrum = cache.transform_excerpt(samples.frame, range);
            let (bins, size) = (select_band(spectrum, band), spectrum.samples());
            energy += bins.view().mean_power() * bins.as_slice().len() as f64 / size as f64;
            noise_energy += samples.noise_density * length * bins.samples() as f64 / size as f64;
            sample_count += length;
            if antennas > 1 {
                let noise_variance = samples.noise_density * length / antennas as f64;
                ranks.extend(estimate_rank(select_subband(bins.view(), size), noise_variance));
            }
        }
        if !(energy > 0.0 && energy.is_finite()) {
            return Self::default();
        }
        let noise_energy =
            f64::min(noise_energy, energy / (1.0 + fitted_snr_db.map_or(0.0, from_db)));
        let power = (energy - noise_energy).max(MIN_SIGNAL_FRACTION * energy) / sample_count;
        let noise_power = samples.noise_density * symbol_rate.unwrap_or(band.width());
        ranks.sort_unstable();
        Self {
            power: Some(power * if samples.is_real { 2.0 } else { 1.0 } / antennas as f64),
            snr_db: Some(to_db(power / noise_power.max(MIN_NOISE_FRACTION * power))),
            count: ranks.get(ranks.len().saturating_sub(1) / 2).copied(),
        }
    }

    /// The signal in `frames`, which it fills, given a fit's `snr_db` per symbol.
    pub fn from_frames<'a>(
        frames: impl Iterator<Item = FrameView<'a>>,
        snr_db: Option<f64>,
        symbol_rate: f64,
    ) -> Self {
        let (mut energy, mut sample_count, mut antennas) = (0.0, 0.0, 0);
        for frame in frames {
            energy += frame.mean_power() * frame.samples() as f64;
            sample_count += frame.samples() as f64;
            antennas = frame.antennas();
        }
        let signal_fraction =
            snr_db.map_or(1.0, |snr_db| 1.0 / (1.0 + from_db(-snr_db) / symbol_rate));
        Self {
            power: Some(signal_fraction * energy / sample_count).filter(|&power| power > 0.0),
            snr_db,
            count: (antennas > 1).then_some(RankEstimate::AT_LEAST_ONE),
        }
    }

    /// Adds `other`, which has the fraction `share` of their weight.
    pub fn average(&mut self, other: &Self, share: f64) {
        average_values(&mut self.power, other.power, share);
        average_values(&mut self.snr_db, other.snr_db, share);
        self.count = self.count.or(other.count);
    }
}

/// The mean of a bᴴ over the samples of two frames.
pub(crate) fn correlate_rows(a: FrameView<'_>, b: FrameView<'_>) -> Matrix {
    let scale = (a.samples().max(1) as f64).recip();
    Matrix::from_fn(a.antennas(), b.antennas(), |i, j| dot(b.row(j), a.row(i)) * scale)
}

/// Ranges of samples that are spread evenly over the active time of `bursts`.
fn select_excerpts(bursts: &[Burst]) -> Vec<Range<usize>> {
    let total: u64 = bursts.iter().map(|burst| burst.length).sum();
    let mut excerpts: Vec<Range<usize>> = Vec::new();
    let (mut remaining, mut elapsed) = (bursts.iter().peekable(), 0);
    for index in 0..MAX_EXCERPTS as u64 {
        let target = total * (2 * index + 1) / (2 * MAX_EXCERPTS as u64);
        while let Some(burst) = remaining.next_if(|burst| elapsed + burst.length <= target) {
            elapsed += burst.length;
        }
        let Some(burst) = remaining.peek() else { break };
        let length = burst.length.div_ceil(burst.length.div_ceil(MAX_EXCERPT_SAMPLES));
        let start = burst.start + (target - elapsed) / length * length;
        excerpts.push(start as usize..(start + length).min(burst.start + burst.length) as usize);
    }
    excerpts.dedup();
    excerpts
}

impl ExcerptCache {
    /// The DFT of `range` of `frame`, without its DC offset.
    fn transform_excerpt(&mut self, frame: FrameView<'_>, range: Range<usize>) -> &Frame {
        if let Some(index) = self.0.iter().position(|(known, _)| *known == range) {
            return &self.0[index].1;
        }
        let excerpt = frame.window(range.clone());
        let size = fft::next_fast_length(excerpt.samples().max(1));
        let mut bins = Frame::zeros(excerpt.antennas(), size);
        for (padded, row) in bins.rows_mut().zip(excerpt.rows()) {
            let mean: C32 = to_c32(sum_and_peaks(row).0 / row.len().max(1) as f64);
            padded.iter_mut().zip(row).for_each(|(to, from)| *to = from - mean);
            fft::forward(padded, size);
        }
        self.0.truncate(MAX_EXCERPTS - 1);
        self.0.insert(0, (range, bins));
        &self.0[0].1
    }
}

/// The bins of `spectrum` within `band`.
fn select_band(spectrum: &Frame, band: Band) -> Frame {
    let size = spectrum.samples();
    let half_width = (band.width() * size as f64 / 2.0).max(MIN_HALF_WIDTH_BINS);
    let first = (band.centre() * size as f64 - half_width).round() as isize;
    let (start, count) =
        (fft::wrap_bin_index(first, size), ((2.0 * half_width) as usize + 1).min(size));
    let wrapped_count = (start + count).saturating_sub(size);
    let runs = spectrum
        .rows()
        .flat_map(|row| [&row[start..start + count - wrapped_count], &row[..wrapped_count]]);
    Frame::new(runs.collect::<Vec<_>>().concat(), spectrum.antennas()).unwrap_or_default()
}

/// The strongest run of `bins` over which a channel is flat.
fn select_subband(bins: FrameView<'_>, size: usize) -> FrameView<'_> {
    let width =
        ((RANK_BANDWIDTH * size as f64) as usize).max(MIN_BINS_PER_ANTENNA * bins.antennas());
    let starts = (0..=bins.samples().saturating_sub(width)).step_by(width / 2);
    let subbands = starts.map(|start| bins.window(start..start + width));
    mimo_dsp::stats::max_by_score(subbands, |subband| subband.mean_power()).unwrap_or(bins)
}

/// The number of eigenvalues that stand out from noise of this variance on each antenna.
fn estimate_rank(snapshots: FrameView<'_>, noise_variance: f64) -> Option<RankEstimate> {
    let (eigenvalues, _) = correlate_rows(snapshots, snapshots).eigen_hermitian()?;
    let aspect_ratio = snapshots.antennas() as f64 / snapshots.samples() as f64;
    let noise_edge = NOISE_MARGIN * noise_variance * (1.0 + aspect_ratio.sqrt()).powi(2);
    let relative_limit = MIN_EIGENVALUE_RATIO * eigenvalues[0];
    let count_above = |limit: f64| eigenvalues.iter().filter(|&&value| value > limit).count();
    let rank = count_above(noise_edge.max(relative_limit)).max(1);
    // A weaker stream would be lost in the noise, or taken for an echo.
    let is_lower_bound =
        rank == eigenvalues.len() || noise_edge > relative_limit || count_above(noise_edge) > rank;
    Some(RankEstimate { rank, is_lower_bound })
}
