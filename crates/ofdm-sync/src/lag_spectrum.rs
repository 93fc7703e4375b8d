//! The correlation between cyclic prefixes and their copies, resolved in frequency.

use mimo_core::{C32, FrameView};
use mimo_dsp::vector::add_power;
use mimo_dsp::{fft, taper};

use crate::kernels::add_conjugate_products;

/// Tapered windows of `length` samples, each paired with the one `lag` samples later.
pub(crate) struct WindowPairs<'a> {
    pub frame: FrameView<'a>,
    /// What is subtracted from each antenna, and the gain that follows.
    pub scale: (&'a [C32], f32),
    pub length: usize,
    pub lag: usize,
}

/// Sums over window pairs, for each frequency from the lowest. Zero frequency is in the middle.
pub(crate) struct LagSpectrum {
    /// Σ conj(early) late.
    pub products: Vec<C32>,
    /// The variance of that sum under random phases.
    pub variances: Vec<f32>,
    /// Σ |early|² + |late|².
    pub energies: Vec<f32>,
}

impl WindowPairs<'_> {
    /// The spectrum in `bin_count` bins, at least `length`, of the pairs from each of `firsts` that
    /// lie inside the frame.
    pub fn measure_spectrum(&self, firsts: &[f64], bin_count: usize) -> LagSpectrum {
        let Self { frame, scale: (offsets, gain), length, lag } = *self;
        let get_weight = |i: usize| taper((2 * i + 1) as f64 / length as f64 - 1.0, 0.0, 1.0);
        let window: Vec<f32> = (0..length).map(|i| gain * get_weight(i) as f32).collect();
        let (mut totals, mut products) = (vec![C32::ZERO; bin_count], vec![C32::ZERO; bin_count]);
        let (mut variances, mut energies) = (vec![0.0; bin_count], vec![0.0; bin_count]);
        let mut spectra = vec![C32::ZERO; 2 * frame.antennas() * bin_count];
        let firsts =
            firsts.iter().filter(|&&first| first >= 0.0).map(|first| (first + 0.5) as usize);
        for first in firsts.filter(|first| first + lag + length <= frame.samples()) {
            for (index, padded) in spectra.chunks_mut(bin_count).enumerate() {
                let samples = &frame.row(index / 2)[first + index % 2 * lag..];
                let offset = offsets.get(index / 2).copied().unwrap_or_default();
                for ((z, sample), weight) in padded.iter_mut().zip(samples).zip(&window) {
                    *z = (sample - offset) * weight;
                }
                padded[length..].fill(C32::ZERO);
            }
            fft::forward(&mut spectra, bin_count);
            products.fill(C32::ZERO);
            for (early, late) in spectra.chunks(2 * bin_count).map(|pair| pair.split_at(bin_count))
            {
                add_conjugate_products(early, late, &mut products);
                [early, late].into_iter().for_each(|bins| add_power(bins, &mut energies));
            }
            add_power(&products, &mut variances);
            totals.iter_mut().zip(&products).for_each(|(total, product)| *total += product);
        }
        totals.rotate_right(bin_count / 2);
        variances.rotate_right(bin_count / 2);
        energies.rotate_right(bin_count / 2);
        LagSpectrum { products: totals, variances, energies }
    }
}
