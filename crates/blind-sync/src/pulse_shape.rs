//! The transmit pulse of a linear signal, estimated from its power spectral density (PSD).

use std::f64::consts::PI;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use mimo_core::simd::{LANES, Lanes};
use mimo_dsp::stats::{max_by_score, mean, quantile};
use mimo_dsp::{Pulse, Resampled, Spectrum};

/// The pulse that a transmitter sends for each symbol.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Shape {
    /// A root-raised cosine.
    RootRaisedCosine(Pulse),
    /// A full raised cosine, whose root is this pulse.
    RaisedCosine(Pulse),
    /// A level held for one symbol.
    Rectangular,
}

/// PSD cells per symbol rate.
const CELLS: usize = 64;
/// The cells in which every shape is nearly flat.
const PASSBAND_CELLS: RangeInclusive<usize> = 5 * CELLS / 8..=11 * CELLS / 8;
/// Samples per symbol of a matched filter's output, at which cubic interpolation errs by −55 dB.
const MIN_OVERSAMPLING: f64 = 4.75;
/// The fit error of a less common pulse is multiplied by this, as a prior.
const UNCOMMON_SHAPE_PENALTY: f64 = 1.2;
/// Just inside ±half the symbol rate, the two edges sum to more than this fraction of the passband
/// density (1 for a root-raised cosine); outside, the PSD falls below the second fraction.
const MIN_EDGE_DENSITY_RATIO: f64 = 0.25;
const MAX_STOPBAND_DENSITY_RATIO: f64 = 0.8;

impl Shape {
    /// The excess bandwidth as a fraction of the symbol rate; for rectangles, that of the main lobe.
    pub fn rolloff(self) -> f64 {
        match self {
            Self::RootRaisedCosine(pulse) | Self::RaisedCosine(pulse) => pulse.rolloff(),
            Self::Rectangular => 1.0,
        }
    }

    pub(crate) fn with_rolloff(rolloff: f64) -> Self {
        Pulse::with_rolloff(rolloff).map_or(Self::Rectangular, Self::RootRaisedCosine)
    }

    /// The shape that best fits a sum of results of [`estimate_psd`], by grid search.
    pub(crate) fn fit(psd: &[f64]) -> Self {
        static MODELS: LazyLock<Vec<PsdModel>> =
            LazyLock::new(|| Shape::list_with_penalties().map(PsdModel::new).collect());
        let observed: Vec<f32> = {
            let scale = mean(&psd[PASSBAND_CELLS]).recip();
            psd.iter().map(|density| (density * scale) as f32).collect()
        };
        let best = max_by_score(&*MODELS, |model| -model.penalty * model.fit_error(&observed));
        best.map_or(Self::Rectangular, |model| model.shape)
    }

    /// The shapes that are searched, each with the factor on its fit error.
    pub(crate) fn list_with_penalties() -> impl Iterator<Item = (Self, f64)> {
        let pulses = (2..=50).filter_map(|step| Pulse::with_rolloff(f64::from(step) / 50.0).ok());
        let common = pulses.clone().map(|pulse| (Self::RootRaisedCosine(pulse), 1.0));
        let uncommon = pulses.step_by(4).map(Self::RaisedCosine).chain([Self::Rectangular]);
        common.chain(uncommon.map(|shape| (shape, UNCOMMON_SHAPE_PENALTY)))
    }

    /// The matched filter, followed by a zero-forcing equaliser for its intersymbol interference.
    pub(crate) fn apply_matched_filter(self, spectrum: &Spectrum, rate: f64) -> Resampled {
        spectrum.filter(rate * (1.0 + self.rolloff()) / 2.0, MIN_OVERSAMPLING * rate, &|f| {
            let f = f.abs() / rate;
            let response = self.response(f);
            response / (response * response + self.response(1.0 - f).powi(2))
        })
    }

    /// The amplitude response at `f` cycles per symbol, 1 at zero frequency.
    pub(crate) fn response(self, f: f64) -> f64 {
        match self {
            Self::RootRaisedCosine(pulse) => pulse.response(f),
            Self::RaisedCosine(pulse) => pulse.response(f).powi(2),
            Self::Rectangular if f.abs() < 1e-9 => 1.0,
            Self::Rectangular => (PI * f).sin() / (PI * f),
        }
    }
}

/// The PSD of a shape in the cells of [`estimate_psd`], with a mean of 1 in [`PASSBAND_CELLS`].
struct PsdModel {
    shape: Shape,
    penalty: f64,
    densities: Vec<f32>,
}

impl PsdModel {
    fn new((shape, penalty): (Shape, f64)) -> Self {
        let compute = |cell: usize| shape.response(cell as f64 / CELLS as f64 - 1.0).powi(2);
        let densities: Vec<f64> = (0..=2 * CELLS).map(compute).collect();
        let scale = mean(&densities[PASSBAND_CELLS]).recip();
        let densities = densities.iter().map(|density| (density * scale) as f32).collect();
        Self { shape, penalty, densities }
    }

    /// The squared log-spectral error of `psd`, which has a mean of 1 in [`PASSBAND_CELLS`].
    fn fit_error(&self, psd: &[f32]) -> f64 {
        let half_width = (1.0 + self.shape.rolloff()) / 2.0;
        let edge = ((half_width * CELLS as f64).ceil() as usize).min(CELLS - 6);
        let stopbands = [CELLS - edge - 6, CELLS + edge].map(|first| mean(&psd[first..=first + 6]));
        // One side may hold an adjacent signal.
        let noise = mean(&stopbands).min(1.3 * stopbands[0].min(stopbands[1])).min(0.9);
        sum_log_errors(psd, &self.densities, noise as f32).into()
    }
}

mimo_core::kernel! {
    /// Each cell's error is clipped, so that a tone or an adjacent signal counts little.
    fn sum_log_errors(simd, psd: &[f32], model: &[f32], noise: f32) -> f32 {
        /// Practical pulses are truncated, so the PSD 20 dB below the passband carries no shape.
        const LEAKAGE: f32 = 0.01;
        let mut errors = [0.0; 2 * CELLS + LANES];
        for ((psd, model), errors) in psd.chunks(LANES).zip(model.chunks(LANES)).zip(errors.chunks_mut(LANES)) {
            let expected = Lanes::load(simd, model) * (1.0 - noise) + (noise + LEAKAGE);
            let error = ((Lanes::load(simd, psd) + LEAKAGE) / expected).ln();
            (error * error).min(error.constant(1.0)).store(errors);
        }
        mimo_dsp::vector::sum(&errors[..psd.len()])
    }
}

/// The PSD over ± one symbol `rate`, scaled by the symbol count so that segments can be summed.
pub(crate) fn estimate_psd(spectrum: &Spectrum, rate: f64) -> Vec<f64> {
    let cells = spectrum.cell_densities(rate / CELLS as f64, CELLS);
    let weight = spectrum.sample_count() as f64 * rate / mean(&cells).max(f64::MIN_POSITIVE);
    cells.iter().map(|cell| cell * weight).collect()
}

/// Whether `psd` is about one symbol rate wide, as that of a linear signal is. This rejects the
/// cyclic frequencies of frames and of harmonics.
pub(crate) fn is_compatible_with_rate(psd: &[f64]) -> bool {
    let smooth = |cell: usize| mean(&psd[cell - 4..=cell + 4]);
    let passband = mean(&psd[CELLS / 2..=3 * CELLS / 2]);
    let edges = smooth(CELLS / 2 + 4) + smooth(3 * CELLS / 2 - 4);
    let stopband: Vec<f64> = (4..CELLS / 2).flat_map(|i| [i, 2 * CELLS - i]).map(smooth).collect();
    edges > MIN_EDGE_DENSITY_RATIO * passband
        && quantile(&stopband, 0.25) < MAX_STOPBAND_DENSITY_RATIO * passband
}

/// Es/N0 from `psd`: the passband over the noise, less one. An adjacent signal may raise the noise
/// on one side, and the receiver's filter lower it far from the signal. So the range is from the
/// higher side's median beyond the band of `shape` to the minimum.
pub(crate) fn estimate_snr(psd: &[f64], shape: Shape) -> RangeInclusive<f64> {
    const WINDOW_CELLS: usize = 8;
    let passband = mean(&psd[3 * CELLS / 4..=5 * CELLS / 4]);
    let stopband_cells =
        (((1.0 - shape.rolloff()) / 2.0 * CELLS as f64) as usize).max(WINDOW_CELLS);
    let stopbands = [&psd[..stopband_cells], &psd[psd.len() - stopband_cells..]];
    let [lower, upper] = stopbands.map(|cells| quantile(cells, 0.5));
    let lowest = psd.windows(WINDOW_CELLS).map(mean).fold(f64::MAX, f64::min);
    let to_snr = |noise: f64| passband / noise.max(f64::MIN_POSITIVE) - 1.0;
    to_snr(lower.max(upper).max(lowest))..=to_snr(lowest)
}
