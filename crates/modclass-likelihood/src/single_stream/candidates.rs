//! Fits a list of alphabets to one stream, in the order of their screening scores, and skips those
//! that cannot compete.

use mimo_core::simd::ComplexBlock;
use mimo_core::{C64, argmax};

use super::{Exclusions, SingleStreamFit};
use crate::alphabet::Alphabet;
use crate::carrier::estimate_carrier;
use crate::kernels::Series;
use crate::screening::{Screening, StreamProfile};

/// In stronger noise (below 7 dB SNR), a candidate's variants are indistinguishable.
const MAX_VARIANT_NOISE_VARIANCE: f64 = 0.2;
/// An alphabet that trails a fit by more than this is skipped, before the relative term.
const SKIP_MARGIN_NATS: f64 = 7.0;
/// The relative term: the fraction of that fit's evidence that model error may account for.
const SKIP_MARGIN_FRACTION: f64 = 0.05;
/// An alphabet that other streams exclude is fitted if it leads by this, which is below the prior
/// odds against mixed modulations.
const EXCLUDED_MARGIN_NATS: f64 = 6.0;
/// A skipped alphabet trails the fit that it copies by at least this.
const TIE_BREAK_NATS: f64 = 0.01;
/// The factor on EM's tolerance for an alternative, which matters only if it wins by several nats.
const ALTERNATIVE_TOLERANCE_FACTOR: f64 = 3.0;

impl<'a> SingleStreamFit<'a> {
    /// Each candidate's best variant or deformation on a stream of unit power. `search_lattice` tells
    /// from the best undeformed fit whether the stream's lattice is searched for.
    pub fn fit_candidates(
        stream: Series<'_>,
        profile: &StreamProfile,
        variants: &[&'a [Alphabet]],
        exclusions: &Exclusions,
        search_lattice: &dyn Fn(&Self) -> bool,
        means: &mut [ComplexBlock],
    ) -> Vec<Self> {
        let is_excluded: Vec<bool> = (0..variants.len()).map(|c| exclusions.contains(c)).collect();
        let mut fits =
            Self::fit_undeformed_candidates(stream, profile, variants, &is_excluded, means);
        let search_lattice = search_lattice(&fits[Self::find_best(&fits)]);
        Self::fit_deformations(&mut fits, stream, &is_excluded, search_lattice, means);
        fits
    }

    fn fit_undeformed_candidates(
        stream: Series<'_>,
        profile: &StreamProfile,
        variants: &[&'a [Alphabet]],
        is_excluded: &[bool],
        means: &mut [ComplexBlock],
    ) -> Vec<Self> {
        let mut queue: Vec<(usize, &Alphabet, Screening)> = (variants.iter().enumerate())
            .flat_map(|(candidate, own)| own.iter().map(move |alphabet| (candidate, alphabet)))
            .map(|(candidate, alphabet)| {
                (candidate, alphabet, profile.screen(alphabet.get_signature()))
            })
            .collect();
        // Sparse alphabets are cheap, and may stand in for dense ones, so they go first on a tie.
        let priority = |(_, alphabet, screening): &(usize, &Alphabet, Screening)| {
            screening.score - 2.0 * f64::from(alphabet.points.len().ilog2())
        };
        queue.sort_by(|a, b| {
            is_excluded[a.0].cmp(&is_excluded[b.0]).then(priority(b).total_cmp(&priority(a)))
        });

        let mut fits: Vec<Option<Self>> = vec![None; variants.len()];
        let mut leader: Option<(usize, Screening)> = None;
        for (candidate, alphabet, screening) in queue {
            let is_settled =
                |own: &Self| own.is_skipped || own.noise_var > MAX_VARIANT_NOISE_VARIANCE;
            if fits[candidate].as_ref().is_some_and(is_settled) {
                continue;
            }
            let best =
                leader.and_then(|(index, screening)| Some((fits[index].as_ref()?, screening)));
            let fit = best
                .and_then(|(best, own)| {
                    best.try_skip(alphabet, &screening, own.score, is_excluded[candidate])
                })
                .or_else(|| {
                    fits.iter().flatten().find_map(|fit| fit.try_refine_grid(alphabet, &screening))
                })
                .unwrap_or_else(|| {
                    let competitor = best.map(|best| best.0);
                    Self::fit(stream, profile, alphabet, &screening, competitor, means)
                });
            if best.is_none_or(|(best, _)| fit.evidence > best.evidence) {
                leader = Some((candidate, screening));
            }
            if fits[candidate].as_ref().is_none_or(|own| fit.evidence > own.evidence) {
                fits[candidate] = Some(fit);
            }
        }
        fits.into_iter().flatten().collect()
    }

    /// The index of the fit with the greatest evidence.
    pub fn find_best(fits: &[Self]) -> usize {
        argmax(&fits.iter().map(|fit| fit.evidence).collect::<Vec<_>>())
    }

    /// Whether `finer` subdivides this fit's points by less than the noise, and fits no better.
    pub fn may_stand_in_for(&self, finer: &Self) -> bool {
        self.is_blurred()
            && self.alphabet.compute_subdivision_power(finer.alphabet).is_some()
            && finer.evidence < self.evidence + SKIP_MARGIN_NATS
    }

    /// A stand-in for the fit of `alphabet`, if its `screening` shows that it cannot reach this fit,
    /// whose own screening score is `own_score`. One that other streams exclude is fitted only if
    /// this stream clearly favours it.
    fn try_skip(
        &self,
        alphabet: &'a Alphabet,
        screening: &Screening,
        own_score: f64,
        is_excluded: bool,
    ) -> Option<Self> {
        let margin = SKIP_MARGIN_NATS + SKIP_MARGIN_FRACTION * self.evidence.max(0.0);
        let is_sparser = alphabet.points.len() < self.alphabet.points.len();
        // The screening cannot tell dense PSKs apart.
        let may_be_subset = is_sparser && self.alphabet.is_dense_psk() && self.evidence > margin;
        let margin = if is_excluded && !may_be_subset { -EXCLUDED_MARGIN_NATS } else { margin };
        // The lines count only as far as this fit explains them: unequal symbol frequencies make
        // lines too.
        let is_too_dense = self.is_resolved() && self.alphabet.points.len() < alphabet.points.len();
        let is_screened_out = is_too_dense || own_score - screening.score > margin;
        let evidence = screening.amplitude_log_likelihood;
        (is_screened_out && self.evidence - evidence > margin).then(|| Self {
            evidence: evidence.min(self.evidence - TIE_BREAK_NATS),
            is_skipped: true,
            ..self.substitute(alphabet, screening.noise_fraction)
        })
    }

    /// The fit of `alphabet`, if it subdivides the points of this one by less than the noise.
    fn try_refine_grid(&self, alphabet: &'a Alphabet, screening: &Screening) -> Option<Self> {
        let subdivision_power = self.alphabet.compute_subdivision_power(alphabet)?;
        let is_blurred = !self.is_skipped
            && self.is_blurred()
            && screening.min_noise_fraction > 0.25 * alphabet.min_distance_sqr;
        is_blurred.then(|| self.substitute(alphabet, self.noise_fraction() - subdivision_power))
    }

    /// This fit's carrier and evidence, with another `alphabet` and `noise_fraction`.
    fn substitute(&self, alphabet: &'a Alphabet, noise_fraction: f64) -> Self {
        let signal_fraction = (1.0 - noise_fraction).max(0.01);
        Self {
            alphabet,
            gain: self.gain * (signal_fraction / self.gain.norm_sqr()).sqrt(),
            noise_var: noise_fraction / signal_fraction,
            ..self.clone()
        }
    }

    /// The log evidence of this fit, which has converged, over that of the best of the `alphabets`.
    /// Each that passes the screening gets one E-step, and only the best few get more.
    pub fn compare_with_alternatives<'b>(
        &self,
        stream: Series<'_>,
        profile: &StreamProfile,
        alphabets: impl Iterator<Item = &'b Alphabet>,
        means: &mut [ComplexBlock],
    ) -> f64 {
        const REFINED_COUNT: usize = 2;
        let own = profile.screen(self.alphabet.get_signature());
        let start = |alphabet: &'b Alphabet| {
            let screening = profile.screen(alphabet.get_signature());
            // Without visible points, only the outline differs, and the screening has scored that.
            let may_be_resolved = alphabet.min_distance_sqr > 2.0 * screening.min_noise_fraction;
            let threshold = if may_be_resolved { -SKIP_MARGIN_NATS } else { 0.0 };
            (screening.score - own.score > threshold).then_some(())?;
            let fraction = screening.noise_fraction.max(0.3 * self.noise_fraction());
            let (phase, trajectory) = estimate_carrier(stream, alphabet, fraction);
            let gain = C64::from_polar((1.0 - fraction).sqrt(), phase);
            let initial =
                SingleStreamFit::with_constant_phase(alphabet, gain, fraction / (1.0 - fraction));
            let mut fit = SingleStreamFit { trajectory, ..initial };
            fit.e_step(stream, means);
            Some(fit)
        };
        let mut fits: Vec<SingleStreamFit<'b>> = alphabets.filter_map(start).collect();
        fits.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
        let refine = |mut fit: SingleStreamFit<'b>| {
            fit.evidence = f64::MIN;
            fit.run_em(stream, ALTERNATIVE_TOLERANCE_FACTOR, self.evidence, means);
            fit.evidence
        };
        let best = fits.into_iter().take(REFINED_COUNT).map(refine).fold(f64::MIN, f64::max);
        self.evidence + self.alphabet.penalty - best
    }
}
