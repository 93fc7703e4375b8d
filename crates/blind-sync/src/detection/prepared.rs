//! A window after preprocessing, with the transforms that all of its tracks share.

use std::ops::Range;
use std::sync::OnceLock;

use mimo_core::{Frame, FrameView};
use mimo_dsp::Spectrum;
use mimo_dsp::stats::quantile;

use super::spectrogram::{Spectrogram, mean_in_band};
use crate::band::Band;
use crate::preprocess::{FrontEnd, preprocess};

/// Sample indices count from the window's start.
pub(crate) struct PreparedWindow {
    /// The samples without DC offsets and impulses, in units of the front end's amplitude scale.
    pub(crate) frame: Frame,
    pub(crate) front_end: FrontEnd,
    pub(super) spectrogram: Spectrogram,
    spectrum: OnceLock<Spectrum>,
}

/// The noise floor of a window is this quantile of its mean spectrum.
const NOISE_QUANTILE: f64 = 0.2;
/// These excerpts give 64 rows, whose quantile is 0.5 dB below their mean.
const EXCERPT_COUNT: usize = 4;
const EXCERPT_LENGTH: usize = 4096;

impl PreparedWindow {
    pub(crate) fn new(samples: FrameView<'_>) -> Self {
        let (frame, front_end) = preprocess(samples);
        let spectrogram = Spectrogram::new(&frame);
        Self { frame, front_end, spectrogram, spectrum: OnceLock::new() }
    }

    /// A few evenly spaced excerpts of `samples`, joined: enough to estimate the noise density.
    pub(crate) fn from_excerpts(samples: FrameView<'_>) -> Self {
        let stride = samples.samples() / EXCERPT_COUNT;
        if stride <= EXCERPT_LENGTH {
            return Self::new(samples);
        }
        let excerpts =
            Frame::from_fn(samples.antennas(), EXCERPT_COUNT * EXCERPT_LENGTH, |i, n| {
                samples.row(i)[n / EXCERPT_LENGTH * stride + n % EXCERPT_LENGTH]
            });
        Self::new(excerpts.view())
    }

    pub(crate) fn sample_count(&self) -> u64 {
        self.frame.samples() as u64
    }

    /// The spectrogram's FFT size: its time resolution, and the inverse of its frequency resolution.
    pub(crate) fn fft_size(&self) -> usize {
        self.spectrogram.fft_size
    }

    pub(crate) fn band(&self) -> Band {
        if self.front_end.is_real { Band::REAL } else { Band::COMPLEX }
    }

    /// Converts a power of `frame` to the capture's units.
    pub(crate) fn power_scale(&self) -> f64 {
        self.front_end.amplitude_scale.powi(2)
    }

    /// The transform of the whole window, computed on first use.
    pub(crate) fn spectrum(&self) -> &Spectrum {
        self.spectrum.get_or_init(|| Spectrum::new(self.frame.view()))
    }

    /// In the capture's units.
    pub(crate) fn estimate_noise_density(&self) -> f64 {
        let spectrum = self.spectrogram.mean_spectrum(0..self.spectrogram.row_count());
        quantile(&spectrum, NOISE_QUANTILE) * self.power_scale()
    }

    /// The mean density of `band` during `spans`, in the capture's units.
    pub(crate) fn measure_density(&self, band: Band, spans: &[Range<u64>]) -> f64 {
        let (spectrum, _) = self.spectrogram.mean_spectrum_during(spans);
        f64::from(mean_in_band(&spectrum, band)) * self.power_scale()
    }
}
