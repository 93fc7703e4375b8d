//! Tests for a known sequence behind an unknown, smooth channel.

use std::f64::consts::TAU;
use std::ops::AddAssign;

use mimo_core::{C32, C64, FrameView, to_c64};

/// The subcarriers on each side over which a channel estimate from a PSS is averaged.
const SMOOTHING_RADIUS: usize = 3;

/// A self-normalised sum of products of descrambled pilots. Where the pilots are absent, the
/// scrambling gives every product a random phase, whatever else the elements hold.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coherence {
    sum: C64,
    /// Σ |product|²: the variance of `sum` under random phases.
    variance: f64,
    count: usize,
}

impl Coherence {
    /// The products conj(`early`) `late` of each column. The rows share their scrambling, so they
    /// are summed into one product.
    pub fn from_pairs(early: FrameView<'_>, late: FrameView<'_>) -> Self {
        const CHUNK_LENGTH: usize = 16;
        let (mut total, length) = (Self::default(), early.samples().min(late.samples()));
        for first in (0..length).step_by(CHUNK_LENGTH) {
            let products = &mut [C32::ZERO; CHUNK_LENGTH][..CHUNK_LENGTH.min(length - first)];
            for (early, late) in early.rows().zip(late.rows()) {
                let pairs = early[first..].iter().zip(&late[first..]);
                products.iter_mut().zip(pairs).for_each(|(sum, (a, b))| *sum += a.conj() * b);
            }
            total += products.iter().copied().map(to_c64).collect();
        }
        total
    }

    /// The products of the columns that are `lag` apart.
    pub fn from_lag(pilots: FrameView<'_>, lag: usize) -> Self {
        Self::from_pairs(pilots, pilots.window(lag..pilots.samples()))
    }

    /// |Σ|² over its variance. Under random phases it exceeds t with probability about exp(−t).
    pub fn score(&self) -> f64 {
        self.sum.norm_sqr() / (self.variance + f64::MIN_POSITIVE)
    }

    /// The part of [`score`](Self::score) that has a phase of zero.
    pub fn in_phase_score(&self) -> f64 {
        self.sum.re.max(0.0).powi(2) / (self.variance + f64::MIN_POSITIVE)
    }

    /// The mean product: the pilots' power without the noise, summed over the rows.
    pub fn mean(&self) -> C64 {
        self.sum / self.count.max(1) as f64
    }

    /// The phase of the sum, in cycles.
    pub fn cycles(&self) -> f64 {
        self.sum.arg() / TAU
    }
}

impl FromIterator<C64> for Coherence {
    fn from_iter<I: IntoIterator<Item = C64>>(products: I) -> Self {
        products.into_iter().map(|sum| Self { sum, variance: sum.norm_sqr(), count: 1 }).sum()
    }
}

impl AddAssign for Coherence {
    fn add_assign(&mut self, other: Self) {
        self.sum += other.sum;
        self.variance += other.variance;
        self.count += other.count;
    }
}

impl std::iter::Sum for Coherence {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}

/// Adds conj(ĥ) `sss` to `total`, where ĥ is the moving average of `received_pss` over `sent_pss`:
/// the matched filter for coherent detection of the SSS.
pub fn weight_by_channel(sss: &[C32], received_pss: &[C32], sent_pss: &[C32], total: &mut [C32]) {
    let gains: Vec<C32> = received_pss.iter().zip(sent_pss).map(|(y, x)| y * x.conj()).collect();
    for (k, (total, sss)) in total.iter_mut().zip(sss).enumerate() {
        let window = k.saturating_sub(SMOOTHING_RADIUS)..gains.len().min(k + SMOOTHING_RADIUS + 1);
        *total += gains[window].iter().sum::<C32>().conj() * sss;
    }
}
