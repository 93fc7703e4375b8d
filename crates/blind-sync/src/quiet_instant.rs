//! Chooses where to cut a stream: the instant at which the fewest transmitters are on.

use mimo_core::C32;
use mimo_dsp::stats::{max_by_score, mean, quantile};
use mimo_dsp::{fft, vector};

/// The power is measured in this many subbands, so that a strong continuous signal does not hide
/// the bursts beside it.
const SUBBAND_COUNT: usize = 32;
/// A probe is this many consecutive samples.
const PROBE_LENGTH: usize = 8 * SUBBAND_COUNT;
const MAX_PROBE_COUNT: usize = 1024;
/// A subband's idle level is this quantile of its probes.
const IDLE_QUANTILE: f64 = 0.1;
/// The activity is averaged over these numbers of probes to each side, which favours the middle
/// of a long pause, and still finds a short one.
const SMOOTHING_RADII: [usize; 3] = [0, 2, 8];
/// A cut at the start of the buffer costs this much more than one at its end, in nats of activity:
/// about three standard deviations of noise, so that a stationary stream gives long windows.
const EARLY_CUT_PENALTY: f64 = 0.15;
/// The cut leaves at least one part in this many on each side.
const MARGIN_DIVISOR: usize = 8;

/// The index at which to cut `rows`, which have at least 4,096 samples each.
pub(crate) fn find_quiet_instant(rows: &[&[C32]]) -> usize {
    let length = rows[0].len();
    let stride = (length / MAX_PROBE_COUNT).max(PROBE_LENGTH);
    let count = length / stride;
    let activity = measure_activity(rows, stride, count);
    let cost = |&probe: &usize| {
        let smooth = |radius: usize| {
            mean(&activity[probe.saturating_sub(radius)..(probe + radius + 1).min(count)])
        };
        mean(&SMOOTHING_RADII.map(smooth)) - EARLY_CUT_PENALTY * probe as f64 / count as f64
    };
    let margin = count.div_ceil(MARGIN_DIVISOR);
    let probe = max_by_score(margin..count - margin, |probe| -cost(probe)).unwrap_or(count / 2);
    probe * stride + PROBE_LENGTH / 2
}

/// For each probe, the logarithm of the mean over the subbands of the power over the idle level.
fn measure_activity(rows: &[&[C32]], stride: usize, count: usize) -> Vec<f64> {
    let measure_probe = |probe: usize| {
        let mut powers = [0.0; SUBBAND_COUNT];
        for row in rows {
            let mut bins = row[probe * stride..][..PROBE_LENGTH].to_vec();
            fft::forward(&mut bins, SUBBAND_COUNT);
            bins.chunks(SUBBAND_COUNT).for_each(|bins| vector::add_power(bins, &mut powers));
        }
        powers.map(|power| f64::from(power.clamp(f32::MIN_POSITIVE, f32::MAX)))
    };
    let probes: Vec<[f64; SUBBAND_COUNT]> = (0..count).map(measure_probe).collect();
    let idle_levels: [f64; SUBBAND_COUNT] = std::array::from_fn(|subband| {
        quantile(&probes.iter().map(|powers| powers[subband]).collect::<Vec<_>>(), IDLE_QUANTILE)
    });
    let to_activity = |powers: &[f64; SUBBAND_COUNT]| {
        let total: f64 = powers.iter().zip(&idle_levels).map(|(power, idle)| power / idle).sum();
        (total / SUBBAND_COUNT as f64).ln()
    };
    probes.iter().map(to_activity).collect()
}
