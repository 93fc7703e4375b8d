//! The channels of the source and the relays, and the matrices that they derive from them.

use mimo_channel::Rayleigh;
use mimo_core::Matrix;

use super::{Conventions, RelayLink};

/// The source during one frame. It sends `gain` · `precoder` · x.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Source {
    /// H_SD.
    pub to_destination: Matrix,
    /// P_M of eq. 4.
    pub precoder: Matrix,
    /// ρ_s of eq. 7.
    pub gain: f64,
}

/// One relay during one frame. It sends `gain` · `beamformer` · y_SR.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Relay {
    /// H_SR.
    pub from_source: Matrix,
    /// H_RD.
    pub to_destination: Matrix,
    /// F of eq. 9.
    pub beamformer: Matrix,
    /// ρ_r of eq. 12.
    pub gain: f64,
    /// H_SR P_M.
    pub(super) precoded_channel: Matrix,
}

/// Buffers for intermediate results.
pub(super) type Scratch = [Matrix; 5];

impl Source {
    #[inline(always)]
    pub(super) fn redraw(
        &mut self,
        link: &RelayLink,
        rayleigh: &mut Rayleigh,
        scratch: &mut Scratch,
    ) {
        link.source_to_destination.draw_into(rayleigh, &mut self.to_destination, &mut scratch[2]);
        self.update_precoder(link, rayleigh, scratch);
    }

    /// Derives the precoder and the gain from the channel.
    #[inline(always)]
    pub(super) fn update_precoder(
        &mut self,
        link: &RelayLink,
        rayleigh: &mut Rayleigh,
        [_, _, scratch @ ..]: &mut Scratch,
    ) {
        compute_rzf_precoder(link, &self.to_destination, rayleigh, &mut self.precoder, scratch);
        self.gain = compute_control_factor(self.precoder.norm_sqr());
    }
}

impl Relay {
    #[inline(always)]
    pub(super) fn redraw(
        &mut self,
        link: &RelayLink,
        source: &Source,
        rayleigh: &mut Rayleigh,
        scratch: &mut Scratch,
    ) {
        link.source_to_relay.draw_into(rayleigh, &mut self.from_source, &mut scratch[2]);
        link.relay_to_destination.draw_into(rayleigh, &mut self.to_destination, &mut scratch[2]);
        self.update_beamformer(link, source, rayleigh, scratch);
    }

    /// Derives the beamformer and the gain from the channels.
    #[inline(always)]
    pub(super) fn update_beamformer(
        &mut self,
        link: &RelayLink,
        source: &Source,
        rayleigh: &mut Rayleigh,
        [precoder, combiner, scratch @ ..]: &mut Scratch,
    ) {
        self.precoded_channel.set_product(&self.from_source, &source.precoder);
        // Eq. 9.
        compute_rzf_precoder(link, &self.to_destination, rayleigh, precoder, scratch);
        compute_zf_combiner(&self.precoded_channel, combiner, scratch);
        self.beamformer.set_product(precoder, combiner);
        // Eq. 12, in which F H_SR P_M is the precoder, since zero forcing inverts the first hop.
        let amplified_noise_var = match link.conventions {
            Conventions::Physical => link.relay_noise_var,
            Conventions::Paper => link.noise_var,
        };
        let signal_power = source.gain * source.gain * precoder.norm_sqr();
        self.gain =
            compute_control_factor(signal_power + amplified_noise_var * self.beamformer.norm_sqr());
    }
}

/// Eqs. 7 and 12: the gain that brings a node to unit power. It is 0 for a zero input.
pub(super) fn compute_control_factor(power: f64) -> f64 {
    if power > 0.0 { power.sqrt().recip() } else { 0.0 }
}

/// Regularised zero forcing, eqs. 4 and 5, or 9 and 10: Ĥᴴ (Ĥ Ĥᴴ + α I)⁻¹ with α = N_A σ², for an
/// estimate Ĥ of the channel to the destination's first N_A antennas.
#[inline(always)]
fn compute_rzf_precoder(
    link: &RelayLink,
    channel: &Matrix,
    rayleigh: &mut Rayleigh,
    precoder: &mut Matrix,
    [estimate, gram, factor]: &mut [Matrix; 3],
) {
    link.csi_error.estimate_into(channel, rayleigh, estimate);
    if estimate.rows() > link.stream_count {
        *estimate = Matrix::from_fn(link.stream_count, estimate.cols(), |r, c| estimate[(r, c)]);
    }
    precoder.set_adjoint(estimate);
    gram.set_product(estimate, precoder);
    gram.add_diagonal(link.stream_count as f64 * link.noise_var);
    solve_gram_system(gram, estimate, factor);
    precoder.set_adjoint(estimate);
}

/// Zero forcing, the second line of eq. 9: (Aᴴ A)⁻¹ Aᴴ.
#[inline(always)]
fn compute_zf_combiner(
    precoded_channel: &Matrix,
    combiner: &mut Matrix,
    [_, gram, factor]: &mut [Matrix; 3],
) {
    combiner.set_adjoint(precoded_channel);
    gram.set_product(combiner, precoded_channel);
    solve_gram_system(gram, combiner, factor);
}

/// A ← `gram`⁻¹ A. The factorisation fails only for A = 0, which is then the solution.
#[inline(always)]
fn solve_gram_system(gram: &mut Matrix, a: &mut Matrix, factor: &mut Matrix) {
    load_diagonal(gram);
    if factor.set_cholesky(gram) {
        factor.solve_factored(a);
    }
}

/// Diagonal loading just above the rounding error, so that any Gram matrix factorises.
#[inline(always)]
pub(super) fn load_diagonal(gram: &mut Matrix) {
    gram.add_diagonal(1e-14 * gram.trace().re);
}
