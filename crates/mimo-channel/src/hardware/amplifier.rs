use std::ops::{Range, RangeInclusive};

use mimo_core::{Frame, FrameView, from_db};

use super::kernel::compress_samples;
use crate::error::{Error, check_range};

/// A memoryless power amplifier on each antenna, with Rapp's AM/AM and Saleh's AM/PM conversion.
///
/// For d = |x|² / P_sat, the output is proportional to x (1 + dᵖ)^(−1/2p) exp(i φ 2d / (1 + d)),
/// where p is the smoothness and φ the rotation at saturation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RappAmplifier {
    /// P_sat over the mean input power.
    backoff: f64,
    smoothness: f32,
    am_pm_cycles: f32,
}

impl RappAmplifier {
    /// The valid values of `backoff_db`.
    pub const BACKOFF_DB_RANGE: RangeInclusive<f64> = -20.0..=100.0;
    /// The valid values of `smoothness`.
    pub const SMOOTHNESS_RANGE: RangeInclusive<f64> = 0.5..=100.0;
    /// The valid values of `am_pm_deg`.
    pub const AM_PM_DEG_RANGE: RangeInclusive<f64> = -90.0..=90.0;

    /// An amplifier whose saturation power is `backoff_db` above the mean input power, and which
    /// rotates an input of that power by `am_pm_deg`.
    ///
    /// # Errors
    /// If a parameter is out of range.
    pub fn new(backoff_db: f64, smoothness: f64, am_pm_deg: f64) -> Result<Self, Error> {
        Ok(Self {
            backoff: from_db(check_range("backoff_db", backoff_db, Self::BACKOFF_DB_RANGE)?),
            smoothness: check_range("smoothness", smoothness, Self::SMOOTHNESS_RANGE)? as f32,
            am_pm_cycles: (check_range("am_pm_deg", am_pm_deg, Self::AM_PM_DEG_RANGE)? / 360.0)
                as f32,
        })
    }

    /// Compresses `frame`, and then scales it to restore its power.
    ///
    /// The mean input power and the restored power are those of the samples in `reference`, over
    /// all antennas, so the antennas have identical amplifiers. If that power is zero, the frame is
    /// not changed.
    pub fn apply(&self, reference: Range<usize>, frame: &mut Frame) {
        let measure_power = |view: FrameView<'_>| view.window(reference.clone()).mean_power();
        let input_power = measure_power(frame.view());
        let saturation_power = (self.backoff * input_power) as f32;
        if !saturation_power.is_normal() {
            return;
        }
        compress_samples(
            saturation_power,
            self.smoothness,
            self.am_pm_cycles,
            frame.as_mut_slice(),
        );
        let gain = (input_power / measure_power(frame.view())).sqrt() as f32;
        frame.as_mut_slice().iter_mut().for_each(|sample| *sample *= gain);
    }
}
