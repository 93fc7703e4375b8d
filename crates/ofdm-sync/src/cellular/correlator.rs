//! The search for a known sequence at every subcarrier offset of a symbol.

use mimo_core::C32;
use mimo_dsp::fft;
use mimo_dsp::vector::add_power;

use super::kernels::multiply_conjugate;

/// Circular cross-correlation with several templates, by FFT.
pub struct Correlator {
    size: usize,
    /// Each template's transform, scaled so that a correlation has the variance of its input.
    spectra: Vec<C32>,
    input: Vec<C32>,
    buffer: Vec<C32>,
}

impl Correlator {
    /// A correlator with at least `min_size` offsets.
    pub fn new(templates: impl IntoIterator<Item = Vec<C32>>, min_size: usize) -> Self {
        let size = fft::next_fast_length(min_size);
        let transform = |template: Vec<C32>| {
            let norm = template.iter().map(C32::norm_sqr).sum::<f32>().sqrt() * size as f32;
            fft::transform_padded(template.into_iter().map(|z| z / norm), size)
        };
        let spectra: Vec<C32> = templates.into_iter().flat_map(transform).collect();
        Self { size, input: Vec::new(), buffer: spectra.clone(), spectra }
    }

    /// The number of offsets.
    pub fn size(&self) -> usize {
        self.size
    }

    /// One zero for each template and offset.
    pub fn allocate_powers(&self) -> Vec<f32> {
        vec![0.0; self.spectra.len()]
    }

    /// Σₖ conj(templateₖ) values[offset + k] / ‖template‖, with the offsets of each template
    /// adjacent.
    pub fn correlate(&mut self, values: &[C32]) -> &[C32] {
        self.input.clear();
        self.input.extend_from_slice(values);
        self.input.resize(self.size, C32::ZERO);
        fft::forward(&mut self.input, self.size);
        multiply_conjugate(&self.spectra, &self.input, &mut self.buffer);
        fft::inverse(&mut self.buffer, self.size);
        &self.buffer
    }

    /// Adds the squared magnitudes of [`correlate`](Self::correlate) to `powers`.
    pub fn add_powers(&mut self, values: &[C32], powers: &mut [f32]) {
        add_power(self.correlate(values), powers);
    }
}

/// The indices and values of the `count` largest `powers` above `min_power`, largest first.
pub fn find_peaks(powers: &[f32], min_power: f32, count: usize) -> Vec<(usize, f32)> {
    const CHUNK_LENGTH: usize = 64;
    let mut peaks = Vec::new();
    for (index, chunk) in powers.chunks(CHUNK_LENGTH).enumerate() {
        // Unlike `any`, this is vectorised.
        if chunk.iter().fold(false, |found, &power| found | (power > min_power)) {
            let indexed = (index * CHUNK_LENGTH..).zip(chunk.iter().copied());
            peaks.extend(indexed.filter(|peak| peak.1 > min_power));
        }
    }
    peaks.sort_by(|a, b| b.1.total_cmp(&a.1));
    peaks.truncate(count);
    peaks
}
