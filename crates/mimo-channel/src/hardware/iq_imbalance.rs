use std::ops::RangeInclusive;

use mimo_core::{C32, C64, Frame, Stream, from_db, to_c32};
use rand_distr::{Distribution, StandardUniform};

use crate::error::{Error, check_range};

/// Frequency-independent I/Q imbalance, divided equally between the two branches.
///
/// I + iQ becomes (√g e^(iφ/2) I + i e^(−iφ/2) Q / √g) / √((g + 1/g) / 2), for an amplitude ratio g
/// and a phase error φ. The power of a circular signal is unchanged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IqImbalance {
    /// g.
    amplitude_ratio: f64,
    /// exp(iφ/2).
    half_phasor: C64,
}

impl IqImbalance {
    /// The valid values of `gain_db`.
    pub const GAIN_DB_RANGE: RangeInclusive<f64> = 0.0..=20.0;
    /// The valid values of `phase_deg`.
    pub const PHASE_DEG_RANGE: RangeInclusive<f64> = 0.0..=60.0;

    /// Branches that differ by `gain_db`, and are `phase_deg` out of quadrature.
    ///
    /// # Errors
    /// If a parameter is out of range.
    pub fn new(gain_db: f64, phase_deg: f64) -> Result<Self, Error> {
        let gain_db = check_range("gain_db", gain_db, Self::GAIN_DB_RANGE)?;
        let phase = check_range("phase_deg", phase_deg, Self::PHASE_DEG_RANGE)?.to_radians();
        let (sin, cos) = libm::sincos(phase / 2.0);
        Ok(Self { amplitude_ratio: from_db(gain_db / 2.0), half_phasor: C64::new(cos, sin) })
    }

    /// Applies the imbalance to each antenna, with random signs of the gain and phase errors.
    pub fn apply(&self, stream: &mut Stream, frame: &mut Frame) {
        let ratio = self.amplitude_ratio;
        let norm = ((ratio + ratio.recip()) / 2.0).sqrt();
        for row in frame.rows_mut() {
            let (invert_gain, invert_phase): (bool, bool) = StandardUniform.sample(stream);
            let amplitude = if invert_gain { ratio.recip() } else { ratio }.sqrt();
            let phasor = if invert_phase { self.half_phasor.conj() } else { self.half_phasor };
            let i_gain: C32 = to_c32(phasor * amplitude / norm);
            let q_gain: C32 = to_c32(C64::I * phasor.conj() / (amplitude * norm));
            row.iter_mut().for_each(|z| *z = i_gain * z.re + q_gain * z.im);
        }
    }
}
