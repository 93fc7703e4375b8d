//! Cyclostationary symbol-rate estimation: the spectrum of the squared envelope, whose lines are
//! cyclic frequencies.

use std::ops::{Range, RangeInclusive};

use mimo_core::C32;
use mimo_dsp::peak::interpolate_parabolic_peak;
use mimo_dsp::stats::{max_by_score, mean, quantile};
use mimo_dsp::vector::total_power;
use mimo_dsp::{Spectrum, fft, taper};

use crate::span::split_span;

/// The envelope's periodogram over the possible rates, normalised so that its mean is at most 1
/// where there is no line. Rates are in cycles per sample of the capture.
pub(super) struct EnvelopeSpectrum {
    first_rate: f64,
    step: f64,
    powers: Vec<f64>,
}

/// A peak of an [`EnvelopeSpectrum`].
#[derive(Clone, Copy)]
pub(super) struct CyclicLine {
    pub(super) rate: f64,
    pub(super) normalised_power: f64,
}

/// The prefilter has this many cells on each side of zero, which span this fraction of the bandwidth.
const HALF_CELLS: usize = 32;
const HALF_WIDTH: f64 = 0.8;
/// Distinct lines are further apart than this fraction of their rate, plus this many bins.
const MIN_RELATIVE_SEPARATION: f64 = 0.004;
const MIN_SEPARATION_BINS: f64 = 4.0;
/// A real-valued signal is weak under this ratio (10 dB) of in-phase to quadrature density.
const WEAK_SIGNAL_RATIO: f64 = 10.0;

impl EnvelopeSpectrum {
    /// `width` is in the frequency units of `spectrum`; multiplying by `scale` converts those to the
    /// capture's. For a real-valued signal on a known carrier, `spectrum` is that of the in-phase
    /// component, and `quadrature` that of the other.
    pub(super) fn new(
        spectrum: &Spectrum,
        quadrature: Option<&Spectrum>,
        width: f64,
        scale: f64,
        rates: &RangeInclusive<f64>,
    ) -> Self {
        let cell = HALF_WIDTH * width / HALF_CELLS as f64;
        let (gains, whitened) = design_prefilter(spectrum, quadrature, cell);
        let response = |f: f64| interpolate(&gains, f / cell + HALF_CELLS as f64);
        let filtered = spectrum.filter(HALF_WIDTH * width, 1.0, &response);
        let envelope = total_power(filtered.view().rows());
        let mean_power = mean(&envelope) as f32;
        let size = fft::next_fast_length(2 * envelope.len());
        let bins = fft::transform_padded(envelope.iter().map(|p| C32::from(p - mean_power)), size);

        let step = scale / size as f64;
        let last = ((rates.end() / step).ceil() as usize).min(size / 2);
        let first = ((rates.start() / step) as usize).min(last);

        // The PSD of a Gaussian signal's squared envelope is the autocorrelation of its own PSD, and
        // twice that for a real signal.
        let factor =
            if quadrature.is_some() { 2.0 } else { 1.0 } * cell / spectrum.sample_count() as f64;
        let correlate =
            |lag| whitened.iter().zip(&whitened[lag..]).map(|(a, b)| a * b).sum::<f64>();
        let expected: Vec<f64> = (0..whitened.len()).map(|lag| factor * correlate(lag)).collect();
        let normalise = |(bin, z): (usize, &C32)| {
            let density = interpolate(&expected, bin as f64 / size as f64 / cell);
            f64::from(z.norm_sqr()) / density.max(1e-3 * expected[0]).max(f64::MIN_POSITIVE)
        };
        let mut powers: Vec<f64> = (first..).zip(&bins[first..=last]).map(normalise).collect();
        // An impulsive signal exceeds that prediction, so local medians normalise it again.
        let count = powers.len() as u64;
        for range in split_span(0..count, (count / 6).clamp(48, 512)) {
            let block = &mut powers[range.start as usize..range.end as usize];
            let excess = quantile(block, 0.5).max(1.0);
            block.iter_mut().for_each(|power| *power /= excess);
        }
        Self { first_rate: first as f64 * step, step, powers }
    }

    /// The strongest line within one bin, or 0.02%, of `rate`.
    pub(super) fn find_line_near(&self, rate: f64) -> CyclicLine {
        let bin = (rate - self.first_rate) / self.step;
        let radius = (2e-4 * rate / self.step).max(1.0);
        self.find_peak((bin - radius).round() as usize..(bin + radius + 1.0).round() as usize)
    }

    /// The non-coherent sum of `spectra`, on the finest of their grids.
    pub(super) fn sum(spectra: &[&Self]) -> Option<Self> {
        let finest = max_by_score(spectra, |spectrum| -spectrum.step)?;
        let total = |bin: usize| -> f64 {
            let rate = finest.first_rate + bin as f64 * finest.step;
            spectra.iter().map(|s| interpolate(&s.powers, (rate - s.first_rate) / s.step)).sum()
        };
        Some(Self { powers: (0..finest.powers.len()).map(total).collect(), ..**finest })
    }

    pub(super) fn strongest_line(&self) -> CyclicLine {
        self.find_peak(0..self.powers.len())
    }

    /// Up to `max_count` distinct lines of at least `min_power`, strongest first.
    pub(super) fn find_lines(&self, min_power: f64, max_count: usize) -> Vec<CyclicLine> {
        let mut bins: Vec<usize> =
            (0..self.powers.len()).filter(|&bin| self.powers[bin] >= min_power).collect();
        let mut lines = Vec::new();
        while let Some(bin) = max_by_score(bins.iter().copied(), |&bin| self.powers[bin])
            && lines.len() < max_count
        {
            let line = self.find_peak(bin..bin + 1);
            let separation = MIN_RELATIVE_SEPARATION * line.rate / self.step + MIN_SEPARATION_BINS;
            bins.retain(|other| other.abs_diff(bin) as f64 > separation);
            lines.push(line);
        }
        lines
    }

    fn find_peak(&self, bins: Range<usize>) -> CyclicLine {
        let power = |bin: usize| self.powers.get(bin).copied().unwrap_or(0.0);
        let bin = max_by_score(bins, |&bin| power(bin)).unwrap_or(0);
        let magnitudes = [bin.wrapping_sub(1), bin, bin + 1].map(|bin| power(bin).sqrt());
        let rate =
            self.first_rate + (bin as f64 + interpolate_parabolic_peak(magnitudes)) * self.step;
        CyclicLine { rate, normalised_power: power(bin) }
    }

    /// −ln of the probability that some bin reaches `normalised_power`, where each is the sum of
    /// `count` unit exponentials, by the Chernoff and union bounds.
    pub(super) fn evidence(&self, normalised_power: f64, count: usize) -> f64 {
        let mean = (normalised_power / count as f64).max(1.0);
        count as f64 * (mean - 1.0 - mean.ln()) - (self.powers.len() as f64).ln()
    }
}

/// The frequency response that amplifies the edges of a band of this `width`.
pub(super) fn design_edge_emphasis(spectrum: &Spectrum, width: f64) -> impl Fn(f64) -> f64 {
    let cell = HALF_WIDTH * width / HALF_CELLS as f64;
    let (gains, _) = design_prefilter(spectrum, None, cell);
    move |f| interpolate(&gains, f / cell + HALF_CELLS as f64)
}

/// The gains of the filter √S/(S + N), and the densities after it. It amplifies the band edges, which
/// produce the symbol-rate line, as far as the noise allows; a small roll-off needs that.
fn design_prefilter(
    spectrum: &Spectrum,
    quadrature: Option<&Spectrum>,
    cell: f64,
) -> (Vec<f64>, Vec<f64>) {
    // The gain must be smooth over many bins, or it would cancel the periodogram's own variation.
    // A weak signal is the small difference of two densities, and needs more smoothing.
    let sample_count = spectrum.sample_count() as f64;
    let central = |spectrum: &Spectrum| spectrum.density(0.0, cell * HALF_CELLS as f64);
    let is_weak = quadrature.is_some_and(|q| central(spectrum) < WEAK_SIGNAL_RATIO * central(q));
    let smoothing = cell.max(if is_weak { 60.0 } else { 8.0 } / sample_count);
    let offsets = (0..=2 * HALF_CELLS).map(|i| i as f64 - HALF_CELLS as f64);
    let densities: Vec<f64> =
        offsets.clone().map(|i| spectrum.density(i * cell, smoothing)).collect();
    let passband =
        quantile(&densities[HALF_CELLS / 2..=3 * HALF_CELLS / 2], 0.6).max(f64::MIN_POSITIVE);
    let floor = quantile(&densities, 0.15).min(passband / 2.0);
    let gain = |(offset, density): (f64, &f64)| {
        let noise = quadrature.map_or(floor, |q| q.density(offset * cell, smoothing));
        let signal = (density - noise).max(if quadrature.is_some() { 0.01 } else { 0.1 } * noise);
        let gain = (signal * sample_count).sqrt() / (signal + noise.max(passband / 50.0));
        let gain = gain * taper(offset / HALF_CELLS as f64, 0.7, 1.0);
        (gain, gain * gain * density)
    };
    offsets.zip(&densities).map(gain).unzip()
}

/// Linear interpolation at a fractional `index`; 0 outside.
fn interpolate(values: &[f64], index: f64) -> f64 {
    match values.get(index as usize..).filter(|_| index >= 0.0) {
        Some([a, b, ..]) => a + (b - a) * (index - (index as usize) as f64),
        _ => 0.0,
    }
}
