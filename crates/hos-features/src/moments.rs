use std::ops::RangeInclusive;

use mimo_core::{C32, C64};

use crate::Error;
use crate::kernel::add_power_sums;
use crate::table::{Table, get_checked_entry, get_entry, scale_power};

/// The sample moments M_mk = mean of y^(m − k) ȳ^k, for m = 2, 4, 6 and 8 (the paper's eq. 18).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moments(pub(crate) Table);

/// Samples summed in single precision before the sums move to double.
const BATCH_SAMPLES: usize = 2048;
/// The mean powers whose eighth-order statistics fit an `f64`.
const POWER_RANGE: RangeInclusive<f64> = 1e-70..=1e70;

impl Moments {
    /// The moments of one antenna's samples, or of a constellation's points.
    ///
    /// # Errors
    ///
    /// [`Error::Empty`] if there are no `samples`, [`Error::NotFinite`] for a NaN or an infinity,
    /// and [`Error::Power`] if their mean power is outside 1e-70 to 1e70 and not zero.
    #[inline]
    pub fn of(samples: &[C32]) -> Result<Self, Error> {
        if samples.is_empty() {
            return Err(Error::Empty);
        }
        let weight = (samples.len() as f64).recip();
        let mut means = Table::default();
        samples.chunks(BATCH_SAMPLES).for_each(|batch| add_power_sums(batch, &mut means));
        means.iter_mut().for_each(|sum| *sum *= weight);
        let power = get_entry(&means, 2, 1).re;
        if power == 0.0 || POWER_RANGE.contains(&power) {
            return Ok(Self(means));
        }
        let non_finite_index = samples.iter().position(|z| !z.is_finite());
        Err(non_finite_index.map_or(Error::Power(power), Error::NotFinite))
    }

    /// M_mk; `None` unless m is 2, 4, 6 or 8 and k ≤ m.
    pub fn get(&self, m: usize, k: usize) -> Option<C64> {
        get_checked_entry(&self.0, m, k)
    }

    /// The mean power, M_21.
    pub fn power(&self) -> f64 {
        get_entry(&self.0, 2, 1).re
    }

    /// The moments of the same signal at unit power. Those of an all-zero signal stay zero.
    #[inline]
    pub fn normalised(&self) -> Self {
        if self.power() == 0.0 { *self } else { Self(scale_power(self.0, self.power().recip())) }
    }
}
