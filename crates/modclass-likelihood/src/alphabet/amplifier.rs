//! A grid of memoryless amplifiers.

use mimo_core::{C32, C64, to_c32, to_c64};

/// A memoryless amplifier: Rapp's AM/AM curve of smoothness 2, and Saleh's AM/PM curve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Compression {
    /// The mean input power over the saturation power, in units of [`DRIVE_STEP`].
    drive: i32,
    /// The phase shift at the mean input power, in units of [`PHASE_STEP_RADIANS`].
    phase: i32,
}

/// The steps of the amplifier's grid each move a QAM's points by about −38 dB.
const DRIVE_STEP: f64 = 0.11;
const PHASE_STEP_RADIANS: f64 = 0.035;
/// The grid ends at an input back-off of 0 dB, and at a phase shift of ±16°.
const MAX_DRIVE: i32 = 9;
const MAX_PHASE: i32 = 8;
/// The denominator's coefficient in Saleh's AM/PM curve, for an input of unit mean power.
const PHASE_SATURATION: f64 = 0.5;

impl Compression {
    /// The number of amplifiers on the grid.
    pub(super) const COUNT: usize = ((MAX_DRIVE + 1) * (2 * MAX_PHASE + 1)) as usize;

    /// Its index on the grid.
    pub(super) fn index(self) -> usize {
        (self.drive * (2 * MAX_PHASE + 1) + self.phase + MAX_PHASE) as usize
    }

    /// The amplifiers without AM/PM, from the least compression to the most.
    pub fn list_amplitude_only() -> impl Iterator<Item = Self> {
        (1..MAX_DRIVE).map(|drive| Self { drive, phase: 0 })
    }

    /// The adjacent amplifiers on the grid.
    pub fn list_neighbours(self) -> impl Iterator<Item = Self> {
        let Self { drive, phase } = self;
        [(drive, phase + 1), (drive, phase - 1), (drive + 1, phase), (drive - 1, phase)]
            .into_iter()
            .filter(|(drive, phase)| (0..=MAX_DRIVE).contains(drive) && phase.abs() <= MAX_PHASE)
            .map(|(drive, phase)| Self { drive, phase })
    }

    /// Whether it is at the grid's limit, beyond which no amplifier would be operated.
    pub fn is_at_limit(self) -> bool {
        self.drive == MAX_DRIVE || self.phase.abs() == MAX_PHASE
    }

    /// The outputs for `points`, at unit mean power and without a mean rotation.
    pub(super) fn amplify(self, points: &[C32]) -> Vec<C32> {
        let compute_gain = |power: f64| {
            let amplitude =
                (1.0 + (DRIVE_STEP * f64::from(self.drive) * power).powi(2)).powf(-0.25);
            let curve = (1.0 + PHASE_SATURATION) * power / (1.0 + PHASE_SATURATION * power);
            C64::from_polar(amplitude, PHASE_STEP_RADIANS * f64::from(self.phase) * curve)
        };
        let inputs = || points.iter().copied().map(to_c64);
        let outputs: Vec<C64> = inputs().map(|x| x * compute_gain(x.norm_sqr())).collect();
        let power = outputs.iter().map(C64::norm_sqr).sum::<f64>() / points.len() as f64;
        let rotation = inputs().zip(&outputs).map(|(x, y)| x * y.conj()).sum::<C64>().arg();
        let scale = C64::from_polar(power.sqrt().recip(), rotation);
        outputs.iter().map(|y| to_c32(y * scale)).collect()
    }
}
