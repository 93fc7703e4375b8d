//! Tests whether a band holds a copy of another signal: a side lobe, an I/Q image or a harmonic.

use std::ops::Range;

use mimo_core::{C32, FrameView};
use mimo_dsp::stats::max_by_score;
use mimo_dsp::{Spectrum, fft, taper, vector};

use crate::band::Band;

/// The test takes this time-bandwidth product of the narrower band, within this many samples.
const TIME_BANDWIDTH: f64 = 1024.0;
const MAX_SAMPLES: f64 = (1 << 17) as f64;
/// The sample rate over the wider band, at which the product of the two does not alias.
const OVERSAMPLING: f64 = 3.0;
/// A copy has at least this magnitude-squared coherence with its source. A side lobe of rectangular
/// pulses has 0.28, since it repeats only half of the main lobe.
const MIN_COHERENCE: f64 = 0.08;
/// Independent signals exceed this multiple of the reciprocal time-bandwidth product, at any of the
/// tested frequencies, with a probability under 10⁻⁵.
const DETECTION_THRESHOLD: f64 = 25.0;

/// Whether, during `span`, `band` is coherent with the signal in `source` whose phase is multiplied
/// by `order`: −1 is the I/Q image, and −3, 5, −7 and so on are the harmonics of clipping. Order 1
/// is tested at every frequency shift, since side lobes repeat the spectrum at each multiple of
/// the symbol rate (Gardner's spectral correlation).
pub(crate) fn is_coherent(
    frame: FrameView<'_>,
    span: Range<u64>,
    [source, band]: [Band; 2],
    order: i32,
) -> bool {
    let (narrower, wider) = (source.width().min(band.width()), source.width().max(band.width()));
    let end = span.end.min(span.start + (TIME_BANDWIDTH / narrower).min(MAX_SAMPLES) as u64);
    let excerpt = frame.window(span.start as usize..end as usize);
    let spectrum = Spectrum::new(excerpt);
    let size = spectrum.size() as isize;
    let [(source_bin, originals), (bin, copies)] = [source, band].map(|band| {
        let bin = (band.centre() * size as f64).round() as isize;
        let response = |f: f64| taper(f / band.width(), 0.45, 0.55);
        (bin, spectrum.downconvert(bin, 0.55 * band.width(), OVERSAMPLING * wider, &response))
    });
    let (originals, copies, rate) = (originals.view(), copies.view(), copies.rate());
    let antenna = max_by_score(0..copies.antennas(), |&i| vector::mean_power(copies.row(i)));
    let [original, copy] = [originals, copies].map(|view| view.row(antenna.unwrap_or(0)));

    let [original_scale, copy_scale] =
        [original, copy].map(|row| vector::mean_power(row).sqrt().recip() as f32);
    let products = original.iter().zip(copy).map(|(original, copy)| {
        let magnitude = original.norm_sqr().sqrt().max(f32::MIN_POSITIVE);
        let model: C32 = (original / magnitude).powi(order) * (magnitude * original_scale);
        copy * copy_scale * model.conj()
    });
    // Padding to twice the length puts each bin of `spectrum` on an even bin.
    let bins = fft::transform_padded(products, 2 * (rate * size as f64).round() as usize);
    let offset = (order as isize * source_bin - bin + size / 2).rem_euclid(size) - size / 2;
    let line = match order {
        1 => bins.iter().map(C32::norm_sqr).fold(0.0, f32::max),
        _ => bins[fft::wrap_bin_index(2 * offset, bins.len())].norm_sqr(),
    };
    let coherence = f64::from(line) / (copy.len() as f64).powi(2);
    tracing::debug!(?source, ?band, order, coherence, "tested for a copy");
    coherence > MIN_COHERENCE.max(DETECTION_THRESHOLD / (excerpt.samples() as f64 * wider))
}
