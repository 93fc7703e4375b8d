//! The parts of a spectrum that an identified signal accounts for: its skirts, its I/Q image, and
//! the harmonics of a clipped receiver.

use mimo_core::{C32, C64, to_c64};
use mimo_dsp::phase::wrap_cycles;

use super::spectrogram::Spectrogram;
use crate::band::{Band, count_samples, find_runs};
use crate::modulation::Modulation;
use crate::signal::Signal;

/// The density of the skirts at the band's edge, relative to the peak (−7 dB). They fall with the
/// square of the distance, as those of rectangular pulses do.
const SKIRT_RATIO: f64 = 0.2;
/// The products of a linear receiver are below this fraction of the peak density (−23 dB).
const LINEAR_SPUR_RATIO: f64 = 0.005;
/// Those of a clipped one are below this fraction (−6 dB): a square's third harmonic is at −9.5 dB.
const CLIPPED_SPUR_RATIO: f64 = 0.25;
/// A product's density rises by at least this ratio when the signal is on.
const MIN_ON_OFF_RATIO: f32 = 2.0;
/// Pauses of this fraction of the recording show which bins follow the signal.
const MIN_PAUSE_FRACTION: f64 = 0.05;
/// −E z⁴ / E|z|⁴ is 0 for a rotating phasor, and 0.43 for one that is clipped to a square's sides.
const MIN_CLIPPED_MOMENT: f64 = 0.05;
/// The most samples of a burst from which that moment is estimated.
const MAX_MOMENT_SAMPLES: usize = 2048;

/// Whether I and Q are limited separately during the signal's longest burst.
fn is_clipped(samples: &[C32], signal: &Signal) -> bool {
    let Some(burst) = signal.bursts.iter().max_by_key(|burst| burst.len()) else { return false };
    let step = (burst.len() / MAX_MOMENT_SAMPLES) | 1;
    let powers = samples[burst.clone()].iter().step_by(step).map(|&z| to_c64(z).powu(4));
    let (sum, total) = powers.fold((C64::ZERO, 0.0), |(s, t), z| (s + z, t + z.norm_sqr().sqrt()));
    -sum.re > MIN_CLIPPED_MOMENT * total
}

/// An upper bound on the density at `frequency` of a signal in `band`, relative to its peak.
pub fn predict_skirt(band: Band, frequency: f64) -> f64 {
    SKIRT_RATIO * (band.width / 2.0 / wrap_cycles(frequency - band.centre)).powi(2)
}

/// The bands that hold nothing but `signal` and its products while it is on. It was found in
/// the spectrum's `lobe`. The `rejected` bands hold other signals, although they are spent.
pub fn find_explained_bands(
    spectrogram: &Spectrogram,
    samples: &[C32],
    signal: &Signal,
    lobe: Band,
    rejected: &[Band],
) -> Vec<Band> {
    let on = spectrogram.average_rows(&signal.bursts);
    let guard = spectrogram.bin_count();
    let starts = [0].into_iter().chain(signal.bursts.iter().map(|burst| burst.end + guard));
    let ends = signal.bursts.iter().map(|burst| burst.start.saturating_sub(guard));
    let pauses = starts.zip(ends.chain([samples.len()])).map(|(start, end)| start..end);
    let pauses: Vec<_> = pauses.filter(|pause| !pause.is_empty()).collect();
    let has_pauses = count_samples(&pauses) as f64 > MIN_PAUSE_FRACTION * samples.len() as f64;
    let off = spectrogram.average_rows(&pauses);

    let resolution = (spectrogram.bin_count() as f64).recip();
    // A keyed oscillator's chirp may be wider than its pulses need.
    let band = if lobe.width > signal.band.width && signal.modulation == Modulation::Ook {
        lobe
    } else {
        signal.band
    };
    let band = Band { width: band.width + 2.0 * resolution, ..band };
    let in_band = (0..on.len()).filter(|&bin| band.contains(spectrogram.to_frequency(bin)));
    let peak = f64::from(in_band.map(|bin| on[bin]).fold(0.0, f32::max));
    let is_clipped = is_clipped(samples, signal);
    let is_explained = |bin: usize| {
        let frequency = spectrogram.to_frequency(bin);
        let spur_ratio = match has_pauses {
            // A bin that does not follow the signal is seen in the pauses.
            true if on[bin] < MIN_ON_OFF_RATIO * off[bin] && is_clipped => 1.0,
            true if on[bin] < MIN_ON_OFF_RATIO * off[bin] => 0.0,
            _ if is_clipped => CLIPPED_SPUR_RATIO,
            true => LINEAR_SPUR_RATIO,
            false if band.contains(-frequency) => LINEAR_SPUR_RATIO,
            false => 0.0,
        };
        let ratio = spur_ratio.max(predict_skirt(band, frequency));
        band.contains(frequency)
            || lobe.contains(frequency)
            || (f64::from(on[bin]) < ratio * peak
                && !rejected.iter().any(|other| other.contains(frequency)))
    };
    let to_band = |run: std::ops::Range<usize>| Band {
        centre: spectrogram.to_frequency(run.start) + (run.len() - 1) as f64 * resolution / 2.0,
        width: run.len() as f64 * resolution,
    };
    find_runs((0..on.len()).map(is_explained)).into_iter().map(to_band).collect()
}
