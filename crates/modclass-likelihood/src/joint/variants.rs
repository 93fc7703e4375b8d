//! Variants of a joint fit: a dearer E-step, a white-noise prior, and one stream more or fewer.

use mimo_core::argmax;

use super::{JointFit, Parameters, SIGNIFICANT_COLOUR_PENALTY, ZeroForcingFilter};
use crate::expectation_propagation::StreamState;
use crate::initial_estimate::InitialEstimate;
use crate::kernels::MAX_NON_CIRCULAR_POINTS;

/// The squared correlation of two streams' zero-forcing noise from which EP may not converge.
const MIN_EXACT_COUPLING: f64 = 0.8;
/// The d²min/σ² after zero forcing from which symbol errors are too rare to couple the streams.
const MAX_EXACT_DISTANCE_SNR: f64 = 25.0;
/// The exact E-step takes the time of as many single streams as the constellation has points.
const MAX_ENUMERATED_POINTS: usize = 64;
/// A stream is lost in noise of this variance (3 dB SNR), if the others have this factor less.
const MIN_WEAK_STREAM_NOISE_VARIANCE: f64 = 0.5;
const WEAK_STREAM_NOISE_RATIO: f64 = 2.5;

impl<'a> JointFit<'a> {
    /// Continues with non-circular sites, and returns whether that is a change.
    pub fn use_non_circular_sites(&mut self) -> bool {
        let is_small = |state: &StreamState<'_>| {
            state.alphabet.points.len() <= MAX_NON_CIRCULAR_POINTS && state.alphabet.shaping == 0.0
        };
        let is_changed = self.states.len() > 1
            && self.states.iter().all(is_small)
            && self.sites.is_circular()
            && !self.is_exact;
        if is_changed {
            self.sites.make_non_circular();
            self.restart();
        }
        is_changed
    }

    /// Continues with the exact E-step if this is a pair of streams that is too strongly coupled for
    /// EP, whose cavities are unimodal. Returns whether that is a change.
    pub fn use_exact_pair(&mut self) -> bool {
        let is_coupled = |ZeroForcingFilter { noise, .. }| {
            let (first, second) = (noise[(0, 0)].re, noise[(1, 1)].re);
            let distance_sqr = self.states[0].alphabet.min_distance_sqr;
            // Where zero forcing resolves the points, EP is exact already.
            noise[(0, 1)].norm_sqr() > MIN_EXACT_COUPLING * first * second
                && distance_sqr < MAX_EXACT_DISTANCE_SNR * first
        };
        let is_changed = !self.is_exact
            && self.states.len() == 2
            && self.states[1].alphabet.points.len() <= MAX_ENUMERATED_POINTS
            && self.design_filter().is_some_and(is_coupled);
        if is_changed {
            self.is_exact = true;
            self.restart();
        }
        is_changed
    }

    /// The fit with one more stream, if the noise has a colour that a stream could explain.
    pub fn with_extra_stream(&self) -> Option<Self> {
        if self.noise.penalty < SIGNIFICANT_COLOUR_PENALTY {
            return None;
        }
        let initial = self.to_initial_estimate().with_extra_stream(self.subspace)?;
        let mut extended = self.start_variant(initial)?;
        extended.sites.circular[..self.sites.circular.len()].copy_from_slice(&self.sites.circular);
        Some(extended)
    }

    /// The index of a lost stream, and the fit that counts it as noise.
    pub fn without_weakest_stream(&self) -> Option<(usize, Self)> {
        let index = self.find_lost_stream()?;
        let initial = self.to_initial_estimate().without_stream(index);
        Some((index, self.start_variant(initial)?))
    }

    /// Whether one of three streams is lost, and the eigenvalues do not show it either.
    pub fn has_unsupported_third_stream(&self) -> bool {
        self.states.len() == 3
            && self.subspace.powers.len() > 3
            && self.find_lost_stream().is_some()
            && self.subspace.estimate_count_from_eigenvalues() < 3
    }

    /// A stream that is lost in the noise while the others are not.
    fn find_lost_stream(&self) -> Option<usize> {
        let noise_vars: Vec<f64> = self.states.iter().map(|state| state.means.noise_var).collect();
        let weakest = argmax(&noise_vars);
        let is_weak =
            |&&noise_var: &&f64| WEAK_STREAM_NOISE_RATIO * noise_var > noise_vars[weakest];
        let is_alone = noise_vars.iter().filter(is_weak).count() == 1;
        (is_alone && noise_vars[weakest] > MIN_WEAK_STREAM_NOISE_VARIANCE).then_some(weakest)
    }

    /// A fit from `initial` whose score is comparable with this one's.
    fn start_variant(&self, initial: InitialEstimate<'a>) -> Option<Self> {
        let mut variant = Self::new(self.subspace, initial, self.noise.pilot_noise_var)?;
        if !self.sites.is_circular() {
            variant.use_non_circular_sites();
        }
        Some(variant)
    }

    fn to_initial_estimate(&self) -> InitialEstimate<'a> {
        let Parameters { channel, noise_cholesky, .. } = &self.previous;
        InitialEstimate {
            channel: channel.clone(),
            covariance: noise_cholesky.gram(),
            states: self.states.clone(),
        }
    }

    /// Continues under a white-noise prior.
    pub fn assume_white_noise(&mut self) {
        self.noise.assume_white();
    }
}
