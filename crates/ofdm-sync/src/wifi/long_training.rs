//! Symbol timing and the fine carrier offset, from the two symbols of the L-LTF.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use mimo_core::{C32, C64, FrameView};
use mimo_dsp::phase::wrap_cycles;
use mimo_dsp::vector::dot;
use mimo_dsp::{fft, shift_carrier};

use super::short_training::ShortTraining;
use super::tones::{LEGACY_EDGE, LEGACY_FFT_SIZE, get_training_value};

/// From a packet's first sample to each symbol of its L-LTF, in samples at 20 MS/s.
pub(super) const LONG_TRAINING_STARTS: [usize; 2] = [192, 256];
/// From the detected window to the earliest start of the first symbol that is examined.
const SEARCH_OFFSET: usize = 112;
/// The samples that are examined, which give 129 starts.
const SEARCH_LENGTH: usize = 256;
/// The smallest fraction of the L-LTF's energy in its strongest path. White noise exceeds it with a
/// probability of 129 · exp(−128 · 0.06) = 6%; it only saves the decoding of L-SIG.
const MIN_PATH_FRACTION: f64 = 0.06;
/// The part of the L-LTF's 32-sample prefix that no delay spread of the standard disturbs.
const CLEAN_PREFIX_LENGTH: usize = 16;

/// The conjugate spectrum of one L-LTF symbol of unit energy, with the inverse FFT's scale.
static MATCHED_SPECTRUM: LazyLock<Vec<C32>> = LazyLock::new(|| {
    let mut symbol = vec![C32::ZERO; LEGACY_FFT_SIZE];
    for subcarrier in -LEGACY_EDGE..=LEGACY_EDGE {
        let bin = fft::wrap_bin_index(subcarrier as isize, LEGACY_FFT_SIZE);
        symbol[bin] = get_training_value(subcarrier).into();
    }
    fft::inverse(&mut symbol, LEGACY_FFT_SIZE);
    let scale = (dot(&symbol, &symbol).re.sqrt() as f32 * SEARCH_LENGTH as f32).recip();
    fft::transform_padded(symbol, SEARCH_LENGTH).iter().map(|z| z.conj() * scale).collect()
});

/// A packet's position in time and frequency, at 20 MS/s.
#[derive(Clone, Copy, Debug)]
pub(super) struct Synchronisation {
    /// Its first sample, by the strongest path. It is negative if the frame begins inside the L-STF.
    pub start: f64,
    /// Its carrier, in cycles per sample.
    pub carrier: f64,
}

/// Locates the L-LTF after `detection` by matched filtering. `None` if there is none.
pub(super) fn synchronise(
    frame: FrameView<'_>,
    detection: &ShortTraining,
) -> Option<Synchronisation> {
    let first = detection.start + SEARCH_OFFSET;
    let mut energies = [0.0; SEARCH_LENGTH - 2 * LEGACY_FFT_SIZE + 1];
    let mut filtered = Vec::with_capacity(SEARCH_LENGTH);
    for row in frame.window(first..first + SEARCH_LENGTH).rows() {
        row.clone_into(&mut filtered);
        filtered.resize(SEARCH_LENGTH, C32::ZERO);
        shift_carrier(&mut filtered, -detection.frequency);
        fft::forward(&mut filtered, SEARCH_LENGTH);
        filtered.iter_mut().zip(&*MATCHED_SPECTRUM).for_each(|(z, weight)| *z *= weight);
        fft::inverse(&mut filtered, SEARCH_LENGTH);
        let pairs = filtered.iter().zip(&filtered[LEGACY_FFT_SIZE..]);
        for (energy, (a, b)) in energies.iter_mut().zip(pairs) {
            *energy += f64::from((a + b).norm_sqr()) / 2.0;
        }
    }
    let peak = mimo_core::argmax(&energies);
    let (start, end) = (first + peak, first + peak + 2 * LEGACY_FFT_SIZE);
    let total_energy: f64 = frame.window(start..end).rows().map(|row| dot(row, row).re).sum();
    (end <= frame.samples() && energies[peak] > MIN_PATH_FRACTION * total_energy).then(|| {
        let periodic_part = frame.window(start - CLEAN_PREFIX_LENGTH..end);
        Synchronisation {
            start: start as f64 - LONG_TRAINING_STARTS[0] as f64,
            carrier: refine_carrier(periodic_part, detection.frequency),
        }
    })
}

/// The carrier nearest to `coarse_carrier` that explains the rotation over one symbol (Moose, 1994).
fn refine_carrier(periodic_part: FrameView<'_>, coarse_carrier: f64) -> f64 {
    let correlate = |row: &[C32]| dot(&row[..row.len() - LEGACY_FFT_SIZE], &row[LEGACY_FFT_SIZE..]);
    let cycles = periodic_part.rows().map(correlate).sum::<C64>().arg() / TAU;
    let lag = LEGACY_FFT_SIZE as f64;
    coarse_carrier + wrap_cycles(cycles - coarse_carrier * lag) / lag
}
