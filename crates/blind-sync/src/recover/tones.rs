//! Successive cancellation of stationary tones: spurs, oscillator leakage and carriers.

use mimo_core::{C32, C64, Frame, to_c32, to_c64};
use mimo_dsp::spectral_line::{SpectralPeak, find_strongest_line};
use mimo_dsp::stats::quantile;
use mimo_dsp::vector::total_power;
use mimo_dsp::{Curve, derotate, fft};

/// A stationary spectral line.
#[derive(Clone, Debug)]
pub(super) struct Tone {
    pub(super) frequency: f64,
    /// Each antenna's amplitude at sample 0.
    pub(super) amplitudes: Vec<C64>,
}

impl Tone {
    pub(super) fn power(&self) -> f64 {
        self.amplitudes.iter().map(C64::norm_sqr).sum()
    }
}

const MAX_TONES: usize = 3;
/// Noise exceeds this multiple of the median bin with a probability of 2⁻³⁰.
const MIN_PROMINENCE: f64 = 30.0;
/// A tone exceeds every line that remains by this power ratio (9 dB).
const MIN_TONE_TO_COMB_RATIO: f64 = 8.0;
/// Its weakest quarter has at least this fraction of the power of its strongest.
const MIN_STATIONARITY: f64 = 0.15;

/// The samples without the few tones within `half_width` of zero, and those tones; `None` for no tones.
///
/// Repeated data make a comb of lines that are the signal itself, so tones are removed only when
/// they are well above every line that remains.
pub(super) fn remove_tones(frame: &Frame, half_width: f64) -> Option<(Frame, Vec<Tone>)> {
    let mut stages: Vec<(Frame, Tone)> = Vec::new();
    let mut remaining = 0.0;
    while let Some((residual, tone)) =
        remove_strongest_tone(stages.last().map_or(frame, |s| &s.0), half_width)
    {
        if stages.len() == MAX_TONES {
            remaining = tone.power();
            break;
        }
        stages.push((residual, tone));
    }
    stages.truncate(
        stages
            .iter()
            .take_while(|(_, tone)| tone.power() > MIN_TONE_TO_COMB_RATIO * remaining)
            .count(),
    );
    let (mut frames, tones): (Vec<Frame>, Vec<Tone>) = stages.into_iter().unzip();
    frames.pop().map(|frame| (frame, tones))
}

fn remove_strongest_tone(frame: &Frame, half_width: f64) -> Option<(Frame, Tone)> {
    let size = fft::next_fast_length(3 * frame.samples() / 2);
    let spectra: Vec<_> =
        frame.rows().map(|row| fft::transform_padded(row.iter().copied(), size)).collect();
    let powers = total_power(spectra.iter().map(Vec::as_slice));
    let SpectralPeak { frequency, prominence, .. } = find_strongest_line(&powers, 0.0, half_width);
    if prominence < MIN_PROMINENCE {
        return None;
    }

    let mut residual = frame.clone();
    residual.rows_mut().for_each(|row| derotate(row, &Curve::line(0.0, frequency)));
    // A preamble's lines are intermittent, and belong to the signal.
    let quarters: Vec<Vec<C64>> = residual.rows().map(|row| block_means(row, 4)).collect();
    let quarter_powers: Vec<f64> =
        (0..4).map(|i| quarters.iter().map(|means| means[i].norm_sqr()).sum()).collect();
    if quantile(&quarter_powers, 0.0) < MIN_STATIONARITY * quantile(&quarter_powers, 1.0) {
        return None;
    }

    // Tracking a tone's drift also removes some of the signal, so only a strong tone is tracked.
    let block_count =
        ((prominence / 200.0).sqrt() as usize).clamp(1, 32).min(frame.samples() / 16).max(1);
    for row in residual.rows_mut() {
        let means = block_means(row, block_count);
        let fit_component = |component: fn(&C64) -> f64| {
            Curve::from_blocks(row.len() / block_count, means.iter().map(component).collect())
        };
        let (re, im) = (fit_component(|z| z.re), fit_component(|z| z.im));
        for (n, z) in row.iter_mut().enumerate() {
            *z -= to_c32(C64::new(re.at(n as f64), im.at(n as f64)));
        }
        derotate(row, &Curve::line(0.0, -frequency));
    }
    let amplitudes = quarters.iter().map(|means| means.iter().sum::<C64>() / 4.0).collect();
    Some((residual, Tone { frequency, amplitudes }))
}

fn block_means(samples: &[C32], block_count: usize) -> Vec<C64> {
    let block = samples.len() / block_count;
    let sums = samples
        .chunks_exact(block)
        .take(block_count)
        .map(|z| z.iter().copied().map(to_c64).sum::<C64>());
    sums.map(|sum| sum / block as f64).collect()
}
