//! One stream's site update in expectation propagation: cavity, tilted moments and damped update.

use std::f32::consts::LN_2;

use mimo_core::simd::{ComplexBlock, ComplexLanes, LANES, Lanes, Simd};

use super::blocks::valid_lane_mask;
use super::coupling::{Message, Site};
use super::points::{BATCH_BLOCKS, OUTLIER_PROBABILITY, SymbolPosterior, compute_posteriors};
use crate::alphabet::Alphabet;

/// A chunk of one stream. Each slice has one entry per block, unless it may be empty.
pub(crate) struct SiteUpdate<'a> {
    pub symbols: usize,
    pub messages: &'a mut [Message],
    pub sites: &'a mut [Site],
    /// Empty for a constant phase.
    pub phasors: &'a [ComplexBlock],
    /// For the estimates u = x + CN(0, s), with the other streams cancelled; may be empty.
    pub estimates: &'a mut [ComplexBlock],
    /// For each block's Σ Im ρ x̂*, half the log density's derivative by phase; may be empty.
    pub phase_gradients: &'a mut [f64],
    pub totals: &'a mut StreamStatistics,
}

/// Sums over a stream's symbols, where x̂ is the posterior mean and ρ = (u − x̂)/s the score.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StreamStatistics {
    /// The log density of u under the constellation, less that under the site.
    pub log_ratio: f64,
    /// s.
    pub noise_var: f64,
    /// The Fisher information on u that a Gaussian stream would not give: |ρ − u/(1 + s)|².
    pub excess_information: f64,
    /// The Fisher information on the phase.
    pub phase_information: f64,
}

/// The weight of a new site against the old. Undamped parallel updates would oscillate.
pub(super) const DAMPING: f32 = 0.75;
/// The limit of the posterior's variance over the cavity's. Between two points the posterior is the
/// wider, which would need a negative site variance.
pub(super) const MAX_VARIANCE_RATIO: f32 = 0.9;
/// The limit of a site's variance, for symbols of unit power.
pub(super) const MAX_SITE_VARIANCE: f32 = 3.0;

impl StreamStatistics {
    /// The noise fraction of the estimate's power, once the sums have been divided by the symbol
    /// count.
    pub fn noise_fraction(&self) -> f64 {
        self.noise_var / (1.0 + self.noise_var)
    }
}

/// Updates the sites, and writes the return messages.
pub(crate) fn update_sites(alphabet: &Alphabet, update: SiteUpdate<'_>) {
    update.totals.log_ratio -=
        update.symbols as f64 * (alphabet.partition_sum.ln() + OUTLIER_PROBABILITY);
    match_tilted_moments(alphabet, update);
}

mimo_core::kernel! {
    fn match_tilted_moments(simd, alphabet: &Alphabet, update: SiteUpdate<'_>) {
        let mut posteriors = [SymbolPosterior::default(); BATCH_BLOCKS];
        let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
        let [mut log_ratio, mut noise_var, mut excess, mut squared_phase_score] = [zero; 4];
        let batches =
            update.messages.chunks_mut(BATCH_BLOCKS).zip(update.sites.chunks_mut(BATCH_BLOCKS));
        for (start, (messages, sites)) in (0..).step_by(BATCH_BLOCKS).zip(batches) {
            let posteriors = &mut posteriors[..messages.len()];
            for (i, posterior) in posteriors.iter_mut().enumerate() {
                compute_cavity(
                    simd,
                    &mut messages[i],
                    &sites[i],
                    update.phasors.get(start + i),
                    posterior,
                );
            }
            compute_posteriors(alphabet, OUTLIER_PROBABILITY, posteriors);

            for (i, posterior) in posteriors.iter().enumerate() {
                let (block_index, message, site) = (start + i, &mut messages[i], &mut sites[i]);
                let valid = valid_lane_mask(simd, update.symbols - block_index * LANES);
                let (r, marginal_variance) =
                    (message.score.lanes(simd), Lanes::new(simd, message.precision));
                let (s, precision) =
                    (Lanes::new(simd, posterior.noise_var), Lanes::new(simd, posterior.precision));
                let u = site.mean.lanes(simd) + r.scale(marginal_variance);
                let mut mean = posterior.mean.lanes(simd);
                // The posterior variance over the estimate's.
                let alpha = (Lanes::new(simd, posterior.power) - mean.norm_sqr()) * precision;
                if let Some(phasor) = update.phasors.get(block_index) {
                    mean = mean * phasor.lanes(simd);
                }
                let score = (u - mean).scale(precision);
                message.score = (score - r).scale(marginal_variance).to_block();
                let curvature = (one - alpha) * precision;
                message.precision =
                    (curvature.mul_add(-marginal_variance, one) * marginal_variance).to_array();
                update_site(simd, site, mean, score, alpha, s);

                let exponent = r
                    .norm_sqr()
                    .mul_add(marginal_variance, Lanes::new(simd, posterior.nearest) * -LN_2);
                let ratio = Lanes::new(simd, posterior.weight) * marginal_variance * precision;
                log_ratio = (ratio.ln() + exponent).mul_add(valid, log_ratio);
                noise_var = s.mul_add(valid, noise_var);
                excess = (score - u.scale(one / (s + 1.0))).norm_sqr().mul_add(valid, excess);
                let phase_gradient = (score * mean.conj()).im * valid;
                squared_phase_score = phase_gradient.mul_add(phase_gradient, squared_phase_score);
                if let Some(out) = update.phase_gradients.get_mut(block_index) {
                    *out = phase_gradient.sum().into();
                }
                if let Some(out) = update.estimates.get_mut(block_index) {
                    *out = posterior.estimate;
                }
            }
        }
        update.totals.log_ratio += f64::from(log_ratio.sum());
        update.totals.noise_var += f64::from(noise_var.sum());
        update.totals.excess_information += f64::from(excess.sum());
        update.totals.phase_information += 4.0 * f64::from(squared_phase_score.sum());
    }
}

/// Writes the cavity distribution, which excludes the stream's own site, to `posterior`, and
/// replaces the message's precision by its inverse.
#[inline(always)]
fn compute_cavity<S: Simd>(
    simd: S,
    message: &mut Message,
    site: &Site,
    phasor: Option<&ComplexBlock>,
    posterior: &mut SymbolPosterior,
) {
    let one = Lanes::splat(simd, 1.0);
    let marginal_variance = one / Lanes::new(simd, message.precision);
    let u = site.mean.lanes(simd) + message.score.lanes(simd).scale(marginal_variance);
    let s = (marginal_variance - Lanes::new(simd, site.variance)).max(marginal_variance * 1e-5);
    posterior.estimate = match phasor {
        Some(phasor) => (u * phasor.lanes(simd).conj()).to_block(),
        None => u.to_block(),
    };
    (posterior.noise_var, posterior.precision) = (s.to_array(), (one / s).to_array());
    message.precision = marginal_variance.to_array();
}

/// Moves the site towards the one that gives this posterior `mean`, and the variance α s.
#[inline(always)]
fn update_site<S: Simd>(
    simd: S,
    site: &mut Site,
    mean: ComplexLanes<S>,
    score: ComplexLanes<S>,
    alpha: Lanes<S>,
    s: Lanes<S>,
) {
    let (old_mean, old_variance) = (site.mean.lanes(simd), Lanes::new(simd, site.variance));
    let alpha = alpha.max(s.constant(0.0)).min(s.constant(MAX_VARIANCE_RATIO));
    let variance = (alpha * s / (s.constant(1.0) - alpha)).min(s.constant(MAX_SITE_VARIANCE));
    let (new_mean, damping) = (mean - score.scale(variance), s.constant(DAMPING));
    site.mean = (old_mean + (new_mean - old_mean).scale(damping)).to_block();
    site.variance = (variance - old_variance).mul_add(damping, old_variance).to_array();
}
