//! Wiener interpolation of a channel across subcarriers, for a uniform power-delay profile (Edfors
//! et al., "OFDM channel estimation by singular value decomposition", 1998). The profile's width
//! and the noise are those of greatest likelihood.

use std::f64::consts::PI;

use mimo_core::{C32, C64, Matrix, from_db};
use mimo_dsp::stats::max_by_score;

/// The pilots from which one estimate is made.
pub const WINDOW_PILOTS: usize = 12;
/// The candidate widths of the delay profile, in FFT lengths: up to twice the normal prefix.
const DELAY_WIDTHS: [f64; 5] = [0.008, 0.02, 0.045, 0.09, 0.14];
/// The candidate ratios of noise to channel power, in decibels.
const NOISE_RATIOS_DB: [f64; 12] =
    [8.0, 4.0, 0.0, -4.0, -8.0, -12.0, -16.0, -20.0, -25.0, -30.0, -35.0, -42.0];

/// The second-order statistics of a window of least-squares channel estimates.
#[derive(Clone, Copy, Debug)]
pub struct ChannelModel {
    /// The width of the delay profile, which is centred on zero, in FFT lengths.
    delay_width: f64,
    /// The noise variance over one port's channel power.
    noise_ratio: f64,
    /// Whether a second port shares the pilots, with alternating signs.
    has_cover_code: bool,
}

impl ChannelModel {
    /// The channel's correlation between subcarriers that are `distance` apart.
    fn correlate(&self, distance: i32) -> f64 {
        let angle = PI * self.delay_width * f64::from(distance);
        if distance == 0 { 1.0 } else { angle.sin() / angle }
    }

    fn build_covariance(&self, pilots: &[i32; WINDOW_PILOTS]) -> Matrix {
        let entry = |i: usize, j: usize| {
            let cover = if self.has_cover_code { [2.0, 0.0][(i + j) % 2] } else { 1.0 };
            C64::from(cover * self.correlate(pilots[i] - pilots[j]))
        };
        Matrix::from_fn(WINDOW_PILOTS, WINDOW_PILOTS, entry).plus_diagonal(self.noise_ratio)
    }
}

/// The candidate models for one pattern of pilots, with their inverse covariances and the
/// logarithms of their determinants.
pub struct ModelBank(Vec<(ChannelModel, Matrix, f64)>);

impl ModelBank {
    /// The models for pilots on the subcarriers `pilots`.
    pub fn new(pilots: &[i32; WINDOW_PILOTS], has_cover_code: bool) -> Self {
        let models = DELAY_WIDTHS.into_iter().flat_map(|delay_width| {
            NOISE_RATIOS_DB.map(|db| ChannelModel {
                delay_width,
                noise_ratio: from_db(db),
                has_cover_code,
            })
        });
        let invert = |model: ChannelModel| {
            let covariance = model.build_covariance(pilots);
            Some((model, covariance.inverse_hermitian()?, covariance.ln_det_hermitian()?))
        };
        Self(models.filter_map(invert).collect())
    }

    /// The model of greatest Gaussian likelihood for `windows` of least-squares estimates, and
    /// their noise variance. `None` if they are all zero.
    pub fn fit<'a>(&self, windows: impl Iterator<Item = &'a [C32]>) -> Option<(ChannelModel, f32)> {
        let (mut scatter, mut count) = ([[0.0; WINDOW_PILOTS]; WINDOW_PILOTS], 0);
        for window in windows {
            let re: [f32; WINDOW_PILOTS] = std::array::from_fn(|i| window[i].re);
            let im: [f32; WINDOW_PILOTS] = std::array::from_fn(|i| window[i].im);
            for (row, a) in scatter.iter_mut().zip(window) {
                for (i, sum) in row.iter_mut().enumerate() {
                    *sum += f64::from(a.re * re[i] + a.im * im[i]);
                }
            }
            count += WINDOW_PILOTS;
        }
        let fits = self.0.iter().map(|(model, inverse, ln_determinant)| {
            let terms = inverse.as_slice().iter().zip(scatter.as_flattened());
            let power = terms.map(|(weight, sum)| weight.re * sum).sum::<f64>() / count as f64;
            (*model, power, -(WINDOW_PILOTS as f64 * power.ln() + ln_determinant))
        });
        let (model, power, _) = max_by_score(fits.filter(|fit| fit.1 > 0.0), |fit| fit.2)?;
        Some((model, (power * model.noise_ratio) as f32))
    }
}

/// The weights of a window's pilots for each output subcarrier.
pub struct WienerFilter(Vec<[f32; WINDOW_PILOTS]>);

impl WienerFilter {
    /// The filter from the subcarriers `pilots` to the subcarriers `outputs`.
    pub fn new(model: &ChannelModel, pilots: &[i32; WINDOW_PILOTS], outputs: &[i32]) -> Self {
        let cross = Matrix::from_fn(WINDOW_PILOTS, outputs.len(), |i, k| {
            model.correlate(pilots[i] - outputs[k]).into()
        });
        let weights = (model.build_covariance(pilots).solve_hermitian(&cross))
            .unwrap_or_else(|| Matrix::zeros(WINDOW_PILOTS, outputs.len()));
        let get_column = |k: usize| std::array::from_fn(|i| weights.row(i)[k].re as f32);
        Self((0..outputs.len()).map(get_column).collect())
    }

    /// The channel at each output subcarrier.
    pub fn interpolate(&self, window: &[C32]) -> impl Iterator<Item = C32> {
        self.0.iter().map(move |weights| weights.iter().zip(window).map(|(w, z)| z * w).sum())
    }

    /// The mean power gain for white noise: the estimate's error over the pilots' noise variance.
    pub fn noise_gain(&self) -> f32 {
        self.0.as_flattened().iter().map(|w| w * w).sum::<f32>() / self.0.len().max(1) as f32
    }
}
