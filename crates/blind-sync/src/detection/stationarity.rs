//! Tests whether a short interval has the spectrum of the longer one that contains it.

/// The threshold in standard deviations. A band that the CFAR detector finds deviates by more than
/// seven, and noise passes all of the tests of one spectrum with a probability of about 80%.
const MAX_DEVIATIONS: f64 = 4.0;
/// The longer interval is this many times as long.
pub(super) const BRANCHING_FACTOR: usize = 4;

/// Whether `spectrum`, the mean of `row_count` periodograms, matches
/// `parent` in half-overlapping bands of 2, 4, 8 and more bins. Their length is a power of two.
pub(super) fn is_same_spectrum(spectrum: &[f32], row_count: usize, parent: &[f32]) -> bool {
    let ratios = spectrum.iter().zip(parent).map(|(a, b)| a / (b + f32::MIN_POSITIVE));
    let (mut sums, mut width) = (ratios.collect::<Vec<f32>>(), 2.0);
    // The interval is this part of its parent, which lowers the variance of their ratio.
    let share = (BRANCHING_FACTOR as f64).recip();
    while sums.len() > 1 {
        // The Hann window correlates about two adjacent bins. The cube root of a gamma variable is
        // nearly Gaussian (Wilson and Hilferty).
        let deviation = (2.0 * (1.0 - share) / (width * row_count as f64)).sqrt() / 3.0;
        let [low, high] = [-MAX_DEVIATIONS, MAX_DEVIATIONS].map(|count| {
            (width * (1.0 - deviation * deviation + count * deviation).powi(3)) as f32
        });
        // The fold has no early exit, so that it vectorises.
        let bands = sums.iter().zip(&sums[1..]).map(|(a, b)| a + b);
        let is_inside = |sum: f32| (low <= sum) & (sum <= high);
        if !bands.fold(is_inside(sums[0] + sums[sums.len() - 1]), |all, sum| all & is_inside(sum)) {
            return false;
        }
        sums = sums.as_chunks().0.iter().map(|[a, b]| a + b).collect();
        width *= 2.0;
    }
    true
}

#[cfg(test)]
mod tests {
    use mimo_core::{C32, Frame, Stream};

    use super::*;
    use crate::band::Band;
    use crate::detection::band_detector::LogSpectrum;
    use crate::detection::spectrogram::Spectrogram;

    #[test]
    fn noise_is_mostly_stationary_and_a_detectable_band_never_is() {
        const ROW_COUNT: usize = 8;
        let mut samples = vec![C32::ZERO; 1 << 16];
        Stream::new(1, 0).fill_gaussian(1.0, &mut samples);
        let spectrogram = Spectrogram::new(&Frame::new(samples, 1).unwrap());
        let (interval_count, mut stationary_count) = (spectrogram.row_count() / ROW_COUNT, 0);
        for index in 0..interval_count {
            let parent_start = index / 4 * 4 * ROW_COUNT;
            let parent = spectrogram.mean_spectrum(parent_start..parent_start + 4 * ROW_COUNT);
            let noise = spectrogram.mean_spectrum(index * ROW_COUNT..(index + 1) * ROW_COUNT);
            stationary_count += usize::from(is_same_spectrum(&noise, ROW_COUNT, &parent));
            for (width, gain) in
                [3, 20, 200].into_iter().flat_map(|w| [1.0, 2.0, 4.0, 8.0].map(|g| (w, g)))
            {
                let (mut spectrum, mut parent) = (noise.clone(), parent.clone());
                for bin in 301..301 + width {
                    spectrum[bin] += gain * noise[bin];
                    parent[bin] += gain * noise[bin] / 4.0;
                }
                let bands =
                    LogSpectrum::new(spectrum.clone(), ROW_COUNT).detect_bands(Band::COMPLEX);
                let is_skipped = is_same_spectrum(&spectrum, ROW_COUNT, &parent);
                assert!(bands.is_empty() || !is_skipped, "{index}: {width} bins, gain {gain}");
            }
        }
        assert!(2 * stationary_count > interval_count, "{stationary_count} of {interval_count}");
    }
}
