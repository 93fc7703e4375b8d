//! Cheap necessary conditions of the models. A burst that meets none of them is a linear
//! modulation, a multicarrier signal or noise, and is not fitted.

use std::ops::Range;

use mimo_core::C32;
use mimo_dsp::stats::{autocorrelation, mean, quantile};
use mimo_dsp::vector::mean_power;

use crate::channel::Channel;
use crate::kernels::fill_magnitudes;
use crate::keying::pulses::measure_best_separability;
use crate::series::{compute_magnitudes, compute_mean, compute_variance};

/// The excess envelope variance up to which a frequency is examined. It admits fast fading, and
/// excludes QAM and OFDM.
pub const MAX_EXCESS_VARIANCE: f64 = 0.06;
/// The envelope variance of a typical block of a chirp at an SNR of 2 dB; that of noise is 0.22.
const MAX_NOISY_VARIANCE: f64 = 0.17;
/// The envelope variance is measured in at most this many blocks of this many channel samples.
const MAX_BLOCKS: usize = 24;
const BLOCK_LENGTH: usize = 48;
/// The quantile of those blocks that is tested. It is below the mean of any envelope.
const TYPICAL_QUANTILE: f64 = 0.4;
/// A block has a dropout if the mean of this many samples falls to this fraction of the highest.
const DROPOUT_LENGTH: usize = 12;
const DROPOUT_RATIO: f32 = 0.45;
/// The lags, in channel samples, at which only a carrier is still correlated.
const CARRIER_LAGS: [usize; 3] = [12, 18, 31];
/// The smallest fraction of the power in the carrier of an envelope that is not constant. On-off
/// keying has its duty cycle, and 192 samples of noise exceed it with a probability of 1%.
const MIN_CARRIER_FRACTION: f64 = 0.2;
/// The smallest separability of an excerpt of on-off keying; noise has 0.66.
const MIN_SEPARABILITY: f64 = 0.76;
/// Fewer channel samples exclude no model, so shorter bursts are tested together.
const MIN_BURST_SAMPLES: usize = 4 * BLOCK_LENGTH;

/// Whether a typical block of `samples` has no more envelope variance than angle modulation has with
/// `noise_power`. Blocks with a ramp or a dropout do not count.
pub fn may_have_constant_envelope(samples: &[C32], noise_power: f64) -> bool {
    let blocks = samples.as_chunks::<BLOCK_LENGTH>().0;
    let measure_excess = |block: &[C32; BLOCK_LENGTH]| {
        let mut magnitudes = [0.0; BLOCK_LENGTH];
        fill_magnitudes(block, &mut magnitudes);
        let sums = magnitudes.chunks(DROPOUT_LENGTH).map(|chunk| chunk.iter().sum::<f32>());
        let (min, max) =
            sums.fold((f32::MAX, 0f32), |(min, max), sum| (min.min(sum), max.max(sum)));
        (min > DROPOUT_RATIO * max).then(|| {
            let variance = compute_variance(&magnitudes) / compute_mean(&magnitudes).powi(2);
            let noise_variance = noise_power / (2.0 * mean_power(block));
            variance - (MAX_EXCESS_VARIANCE + noise_variance).min(MAX_NOISY_VARIANCE)
        })
    };
    let selected = blocks.iter().step_by(blocks.len().div_ceil(MAX_BLOCKS).max(1));
    quantile(&selected.filter_map(measure_excess).collect::<Vec<_>>(), TYPICAL_QUANTILE) <= 0.0
}

/// Whether a carrier has enough of the power of `samples` for AM or CW.
pub fn has_strong_carrier(samples: &[C32]) -> bool {
    mean(&CARRIER_LAGS.map(|lag| autocorrelation(samples, lag))) > MIN_CARRIER_FRACTION
}

/// Whether the `bursts` of `channel` exclude every model.
pub fn excludes_all_models(channel: &Channel<'_>, bursts: &[Range<usize>]) -> bool {
    let may_fit = |samples: &[C32]| {
        let model = if may_have_constant_envelope(samples, channel.noise_power) {
            Some("constant envelope")
        } else if has_strong_carrier(samples) {
            Some("carrier")
        } else {
            let separability = measure_best_separability(&compute_magnitudes(samples));
            (separability > MIN_SEPARABILITY).then_some("two levels")
        };
        tracing::trace!(sample_count = samples.len(), model, "screened burst");
        model.is_some()
    };
    let bursts = bursts.iter().map(|burst| &channel.samples[burst.clone()]);
    let (long, short): (Vec<_>, Vec<_>) = bursts.partition(|b| b.len() >= MIN_BURST_SAMPLES);
    if long.is_empty() {
        let joined = short.concat();
        return joined.len() >= MIN_BURST_SAMPLES && !may_fit(&joined);
    }
    !long.into_iter().any(may_fit)
}
