use std::f64::consts::{FRAC_PI_4, PI};
use std::ops::RangeInclusive;

use mimo_core::{C32, Stream};
use rand_distr::{Distribution, Uniform};

use crate::error::{Error, check_range};

/// Tabulated delays per sample. Linear interpolation between them errs by less than −65 dB.
const PHASE_COUNT: usize = 64;
/// The product of roll-off and half-width at which the raised cosine's tail is near −60 dB.
const ROLLOFF_HALF_WIDTH_PRODUCT: f64 = 3.0;
/// The limits of a filter's half-width, in samples.
const HALF_WIDTH_LIMITS: (f64, f64) = (6.0, 32.0);
/// The limits of an interpolator's roll-off: below them the filter is too long, and above them it
/// would attenuate an amplifier's spectral regrowth.
const INTERPOLATOR_ROLLOFF_LIMITS: (f64, f64) = (0.1, 0.5);

/// The raised-cosine filter that delays a signal by a fraction of a sample.
#[derive(Clone, Debug, PartialEq)]
pub struct DelayFilter {
    /// The coefficients for each of the delays 0, 1/`PHASE_COUNT`, …, 1.
    table: Vec<f32>,
    half_width: usize,
    is_periodic: bool,
    has_unit_energy: bool,
}

impl DelayFilter {
    /// For one sample per symbol: the cascade of the root-raised-cosine pulse and its matched
    /// filter, sampled off its peak.
    ///
    /// Each delay's coefficients have unit energy and the frame is extended periodically, so every
    /// sample of independent symbols keeps its mean power.
    ///
    /// # Errors
    /// If `rolloff` is not from 0 to 1.
    pub fn for_symbols(rolloff: f64) -> Result<Self, Error> {
        let filter = Self::new(check_range("rolloff", rolloff, 0.0..=1.0)?);
        Ok(Self { is_periodic: true, has_unit_energy: true, ..filter })
    }

    /// For an oversampled burst whose two-sided `bandwidth` is this fraction of the sample rate: an
    /// interpolator that is flat over that band, up to 0.9. Samples outside the frame are zero.
    ///
    /// # Errors
    /// If `bandwidth` is not from 0 to 1.
    pub fn for_waveform(bandwidth: f64) -> Result<Self, Error> {
        let (min, max) = INTERPOLATOR_ROLLOFF_LIMITS;
        Ok(Self::new((1.0 - check_range("bandwidth", bandwidth, 0.0..=1.0)?).clamp(min, max)))
    }

    /// For OFDM at one sample per bin, whose subcarriers occupy this fraction of the band: the
    /// interpolator of [`Self::for_waveform`], on a frame that is extended periodically.
    ///
    /// # Errors
    /// If `bandwidth` is not from 0 to 1.
    pub fn for_subcarriers(bandwidth: f64) -> Result<Self, Error> {
        Ok(Self { is_periodic: true, ..Self::for_waveform(bandwidth)? })
    }

    fn new(rolloff: f64) -> Self {
        let (min, max) = HALF_WIDTH_LIMITS;
        let half_width =
            (ROLLOFF_HALF_WIDTH_PRODUCT / rolloff.abs()).ceil().clamp(min, max) as usize;
        let table = (0..=PHASE_COUNT).flat_map(|phase| {
            let centre = half_width as f64 - phase as f64 / PHASE_COUNT as f64;
            (0..2 * half_width)
                .map(move |i| evaluate_raised_cosine(rolloff, i as f64 - centre) as f32)
        });
        Self { table: table.collect(), half_width, is_periodic: false, has_unit_energy: false }
    }

    /// The maximum number of coefficients.
    pub(super) fn length(&self) -> usize {
        2 * self.half_width
    }

    /// Whether a frame is extended periodically, rather than with zeros.
    pub(super) fn is_periodic(&self) -> bool {
        self.is_periodic
    }

    /// Appends the coefficients c, and returns the offset k, of x(n − `delay`) = Σᵢ cᵢ x\[n + k + i\].
    pub(super) fn append_coefficients(&self, delay: f64, coefficients: &mut Vec<f32>) -> i64 {
        let integer_delay = delay.floor();
        if integer_delay == delay {
            coefficients.push(1.0);
            return -(integer_delay as i64);
        }
        let position = (delay - integer_delay) * PHASE_COUNT as f64;
        let phase = (position as usize).min(PHASE_COUNT - 1);
        let weight = (position - phase as f64) as f32;
        let (before, after) = self.table[phase * self.length()..].split_at(self.length());
        let start = coefficients.len();
        coefficients.extend(before.iter().zip(after).map(|(a, b)| a + weight * (b - a)));
        if self.has_unit_energy {
            let norm = coefficients[start..].iter().map(|c| c * c).sum::<f32>().sqrt();
            coefficients[start..].iter_mut().for_each(|c| *c /= norm);
        }
        -(integer_delay as i64) - self.half_width as i64
    }

    /// Appends `row` with `margin` samples of its extension on each side.
    pub(super) fn append_extended_row(&self, row: &[C32], margin: usize, output: &mut Vec<C32>) {
        if !self.is_periodic() {
            output.resize(output.len() + margin, C32::ZERO);
            output.extend_from_slice(row);
            return output.resize(output.len() + margin, C32::ZERO);
        }
        let end = output.len() + row.len() + 2 * margin;
        output.extend_from_slice(&row[row.len() - margin % row.len()..]);
        while output.len() < end {
            output.extend_from_slice(&row[..row.len().min(end - output.len())]);
        }
    }
}

/// sinc(t) cos(πβt) / (1 − 4β²t²), written as sincs to avoid the 0/0 at t = ±1/(2β).
fn evaluate_raised_cosine(rolloff: f64, time: f64) -> f64 {
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { libm::sin(PI * x) / (PI * x) };
    sinc(time) * FRAC_PI_4 * (sinc(rolloff * time + 0.5) + sinc(rolloff * time - 0.5))
}

/// An independent delay on each antenna, uniform within ± a maximum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimingOffsets {
    distribution: Uniform<f64>,
}

impl TimingOffsets {
    /// The valid values of `max_offset`.
    pub const MAX_OFFSET_RANGE: RangeInclusive<f64> = 0.0..=1e9;

    /// Delays of up to `max_offset` samples.
    ///
    /// # Errors
    /// If `max_offset` is out of range.
    pub fn new(max_offset: f64) -> Result<Self, Error> {
        let max = check_range("max_offset", max_offset, Self::MAX_OFFSET_RANGE)?;
        Ok(Self { distribution: Uniform::new_inclusive(-max, max).expect("the range is finite") })
    }

    /// Draws each antenna's delay, for [`MultipathChannel`](crate::MultipathChannel).
    pub fn draw(&self, antenna_count: usize, stream: &mut Stream) -> Vec<f64> {
        self.distribution.sample_iter(stream).take(antenna_count).collect()
    }
}
