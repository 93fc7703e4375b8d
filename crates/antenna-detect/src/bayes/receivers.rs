//! Receivers whose noise is not spatially white: dead, of unequal power, or correlated.

use mimo_core::{C64, Frame, FrameView, Matrix};
use pilot_sync::{ChannelEstimate, PilotBook};

use crate::Error;

/// The pilots after correction for non-white noise.
pub(super) struct Receivers {
    /// The live antennas, scaled to one noise level.
    pub balanced: Frame,
    /// The effective number of antennas with independent noise.
    pub effective_antennas: f64,
}

/// The minimum residual degrees of freedom per antenna from which its noise is tested.
const MIN_DEGREES_OF_FREEDOM: f64 = 4.0;
/// Below this fraction of the pilots' energy, the residual no longer affects a count.
const MIN_RESIDUAL_FRACTION: f64 = 1e-4;
/// The standard deviations by which noise must depart from white.
const THRESHOLD_DEVIATIONS: f64 = 4.0;

impl Receivers {
    /// Tests the residual of the `sent` sequences; `None` if it is consistent with white noise.
    pub fn detect_nonwhite_noise(
        frame: FrameView<'_>,
        book: &PilotBook,
        sent: &[usize],
    ) -> Result<Option<Self>, Error> {
        let pilots = frame.window(0..book.length());
        let live: Vec<usize> = (0..pilots.antennas())
            .filter(|&q| pilots.row(q).iter().any(|z| z.re != 0.0 || z.im != 0.0))
            .collect();
        if live.is_empty() || pilots.antennas() == 1 {
            return Ok(None);
        }
        let estimate = ChannelEstimate::new(pilots, book, sent)?;
        let (degrees_of_freedom, residual) =
            (estimate.residual_degrees_of_freedom() as f64, &estimate.residual);
        let fitted = estimate.channel.norm_sqr() * book.length() as f64;
        let is_testable = degrees_of_freedom >= MIN_DEGREES_OF_FREEDOM
            && residual.norm_sqr() > MIN_RESIDUAL_FRACTION * fitted;
        let levels: Vec<f64> =
            live.iter().map(|&q| residual.row(q).iter().map(C64::norm_sqr).sum()).collect();
        let gains = balancing_gains(&levels, degrees_of_freedom).filter(|_| is_testable);
        let gain = |i: usize| gains.as_ref().map_or(1.0, |gains| gains[i]);
        let noise =
            Matrix::from_fn(live.len(), book.length(), |i, l| residual[(live[i], l)] * gain(i));
        let effective_count =
            is_testable.then(|| estimate_effective_antennas(&noise, degrees_of_freedom)).flatten();
        if live.len() == pilots.antennas() && gains.is_none() && effective_count.is_none() {
            return Ok(None);
        }
        let balanced = Frame::from_fn(live.len(), book.length(), |i, l| {
            pilots.row(live[i])[l] * gain(i) as f32
        });
        Ok(Some(Self {
            balanced,
            effective_antennas: effective_count.unwrap_or(live.len() as f64),
        }))
    }
}

/// Amplitudes that bring each antenna's noise to the mean level, if Bartlett's test finds the
/// levels unequal.
fn balancing_gains(levels: &[f64], degrees_of_freedom: f64) -> Option<Vec<f64>> {
    let mean = levels.iter().sum::<f64>() / levels.len() as f64;
    let ratios = levels.iter().map(|level| (mean / level).min(1e12));
    let (chi_squared, degrees) = (
        2.0 * degrees_of_freedom * ratios.clone().map(f64::ln).sum::<f64>(),
        (levels.len() - 1) as f64,
    );
    (chi_squared > degrees + THRESHOLD_DEVIATIONS * ((2.0 * degrees).sqrt() + 1.0))
        .then(|| ratios.map(f64::sqrt).collect())
}

/// (tr R)²/tr R² of the noise covariance R, from unbiased estimates of both, if clearly below the
/// number of antennas.
fn estimate_effective_antennas(noise: &Matrix, degrees_of_freedom: f64) -> Option<f64> {
    let scatter = if noise.rows() <= noise.cols() { noise.gram() } else { noise.adjoint().gram() };
    let sphericity = scatter.norm_sqr() / scatter.trace().re.powi(2);
    let inverse_count =
        (sphericity - 1.0 / degrees_of_freedom) / (1.0 - sphericity / degrees_of_freedom);
    (inverse_count * noise.rows() as f64 > 1.0 + THRESHOLD_DEVIATIONS * 1.2 / degrees_of_freedom)
        .then(|| inverse_count.recip().max(1.0))
}
