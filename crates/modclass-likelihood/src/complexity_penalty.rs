//! Complexity penalties (Occam factors) in nats, by Laplace's approximation: each real parameter
//! contributes ½ ln(1 + Fisher information × prior variance).

use std::f64::consts::TAU;

use crate::kernels::StreamStatistics;

/// A phase that is uniform over one of `symmetry` sectors.
pub(crate) fn phase_penalty(information: f64, symmetry: usize) -> f64 {
    0.5 * (information * TAU / (symmetry * symmetry) as f64).ln_1p()
}

/// The BIC penalty of an arbitrary covariance minus that of white noise, in `dimensions`
/// dimensions.
pub(crate) fn bic_penalty_difference(dimensions: usize, symbols: f64) -> f64 {
    (dimensions * dimensions).saturating_sub(1) as f64 * 0.5 * (symbols / 2.0).ln()
}

/// The frame's Fisher information on one stream's parameters.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StreamInformation {
    /// The symbol power that the constellation explains beyond a Gaussian prior, from 0 to 1.
    pub explained_power: f64,
    /// The precision with which leakage of other streams into its direction is estimated.
    pub precision: f64,
    /// Its noise over its total power.
    pub noise_fraction: f64,
}

impl StreamInformation {
    /// For a stream of this `power` in the whitened rows.
    pub fn new(means: &StreamStatistics, power: f64) -> Self {
        let total = 1.0 + means.noise_var;
        let information = means.excess_information + total.recip();
        Self {
            explained_power: (total - information.recip()).min(1.0),
            precision: information / power.max(1e-9),
            noise_fraction: means.noise_fraction(),
        }
    }

    /// The information on the noise, as a fraction of a data-aided receiver's.
    pub fn efficiency(&self) -> f64 {
        (self.explained_power * self.precision * self.noise_fraction).min(1.0)
    }
}

/// The unitary mixing of the streams, which their covariance does not determine, up to permutation.
pub(crate) fn rotation_penalty(streams: &[StreamInformation], symbols: f64) -> f64 {
    let variance = 1.0 / streams.len() as f64;
    let pairwise_penalty = |(index, a): (usize, &StreamInformation)| {
        let information = |b: &StreamInformation| {
            symbols * (a.explained_power * b.precision + b.explained_power * a.precision)
        };
        let penalty: f64 =
            streams[..index].iter().map(|b| (information(b) * variance).ln_1p()).sum();
        (penalty - ((index + 1) as f64).ln()).max(0.0)
    };
    streams.iter().enumerate().map(pairwise_penalty).sum()
}

/// The amount by which these penalties are too high for streams with little Fisher information.
pub(crate) fn laplace_bias_correction(streams: usize) -> f64 {
    1.5 * (streams - 1) as f64
}

/// The covariance within the noise subspace.
pub(crate) fn noise_subspace_penalty(noise_dimensions: usize, weight: f64, symbols: f64) -> f64 {
    (noise_dimensions * noise_dimensions).saturating_sub(1) as f64
        * 0.5
        * (symbols / weight).ln_1p()
}

/// The entries of the noise covariance that involve the streams' directions.
pub(crate) fn signal_subspace_penalty(
    streams: &[StreamInformation],
    antennas: usize,
    weight: f64,
    symbols: f64,
) -> f64 {
    let noise_dimensions = (antennas - streams.len()) as f64;
    let entry_penalty = |efficiency: f64| 0.5 * (symbols * efficiency / weight).ln_1p();
    let penalty = |(index, a): (usize, &StreamInformation)| {
        let with_streams: f64 = streams[..index]
            .iter()
            .map(|b| entry_penalty((a.efficiency() * b.efficiency()).sqrt()))
            .sum();
        (1.0 + 2.0 * noise_dimensions) * entry_penalty(a.efficiency()) + 2.0 * with_streams
    };
    let colour: f64 = streams.iter().enumerate().map(penalty).sum();
    if noise_dimensions > 0.0 {
        return colour;
    }
    // Without a noise subspace the noise level is estimated too, under a broad prior.
    let total: f64 = streams.iter().map(StreamInformation::efficiency).sum();
    colour - entry_penalty(total / streams.len() as f64) + 0.5 * (symbols * total).ln_1p()
}
