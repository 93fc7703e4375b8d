//! The evidence for an autoregressive (AR) Gaussian model. Temporally correlated noise has few
//! independent samples, and so can resemble a constellation by chance; the AR model fits it better.

use mimo_core::{C32, C64, Matrix};

use crate::kernels::{Rows, dot};

/// The order of the linear predictor.
const AR_ORDER: usize = 4;
/// The length of the analysis window; a longer one does not change the estimate.
const MAX_SAMPLED_SYMBOLS: usize = 8192;

/// The log evidence of the AR model over white Gaussian `symbols`: the prediction gain from the
/// Yule–Walker equations, minus a BIC penalty.
pub(crate) fn log_evidence(symbols: &[C32]) -> f64 {
    let window_len = symbols.len().min(MAX_SAMPLED_SYMBOLS);
    let window = &symbols[(symbols.len() - window_len) / 2..][..window_len];
    let mean = window.iter().sum::<C32>() / window_len as f32;
    let padded: Vec<C32> = window.iter().map(|z| z - mean).chain([C32::ZERO; AR_ORDER]).collect();
    let delayed = |lag: usize| Rows::from_samples(&padded[lag..][..window_len]);
    let first = delayed(0);
    let autocorrelation: [C64; AR_ORDER + 1] =
        std::array::from_fn(|lag| dot(delayed(lag).row(0), first.row(0)));
    let toeplitz =
        Matrix::from_fn(AR_ORDER + 1, AR_ORDER + 1, |r, c| autocorrelation[r.abs_diff(c)]);
    // The last Cholesky pivot is the prediction error power.
    let Some(cholesky) = toeplitz.cholesky() else { return 0.0 };
    let (gain, count) = (
        (autocorrelation[0].re / cholesky[(AR_ORDER, AR_ORDER)].re.powi(2)).ln(),
        window_len as f64,
    );
    (count * gain - AR_ORDER as f64 * (count / 4.0).ln()).max(0.0) * symbols.len() as f64 / count
}
