//! A blind equaliser for one stream: Newton's method on the fourth-order cumulant, and then on each
//! plausible constellation's likelihood. Its outputs are leave-one-out predictions, so that fitting
//! many coefficients to a constellation is no evidence for that constellation.

use super::basis::{Basis, normalise};
use super::score::{Score, damp};
use super::term::{Function, Term, TermSet};
use super::whitened::WhitenedFrame;
use crate::alphabet::Alphabet;
use crate::kernels::Rows;
use crate::lattice::may_be_shaped;
use crate::screening::StreamProfile;
use crate::single_stream::{Exclusions, SingleStreamFit};

pub(super) struct Equaliser<'a> {
    basis: Basis,
    variants: &'a [&'a [Alphabet]],
    is_improper: bool,
}

/// One stream, with every candidate's fit to it.
pub(super) struct EqualisedStream<'a> {
    /// Of unit power.
    pub output: Rows,
    pub fits: Vec<SingleStreamFit<'a>>,
    /// The effective number of filter coefficients.
    pub coefficient_count: f64,
}

const MAX_CUMULANT_STEPS: usize = 40;
const MAX_LIKELIHOOD_STEPS: usize = 40;
/// The number of steps without a gain after which an iteration has converged.
const EARLY_STOPPING_STEPS: usize = 7;
/// The smallest change of the cumulant that counts as a gain.
const CUMULANT_TOLERANCE: f64 = 2e-3;
/// The smallest change of the evidence that counts as a gain, in nats per symbol.
const EVIDENCE_TOLERANCE: f64 = 2e-3;
/// A candidate this far behind the best, in nats per symbol, may still win with its own filter.
const REFINEMENT_MARGIN: f64 = 0.05;

impl<'a> EqualisedStream<'a> {
    pub fn best_candidate(&self) -> usize {
        SingleStreamFit::find_best(&self.fits)
    }

    /// The divisor of differences in evidence. The filter's own error moves the scores by an
    /// amount that grows with its number of coefficients.
    pub fn compute_temperature(&self) -> f64 {
        const COEFFICIENTS_PER_UNIT: f64 = 12.0;
        1.0 + self.coefficient_count / COEFFICIENTS_PER_UNIT
    }

    pub fn best_fit(&self) -> &SingleStreamFit<'a> {
        &self.fits[self.best_candidate()]
    }
}

impl<'a> Equaliser<'a> {
    pub fn new(frame: &WhitenedFrame, terms: &TermSet, variants: &'a [&'a [Alphabet]]) -> Self {
        let mut basis = Basis::new(
            terms.output_range().len(),
            frame.rows.len() + terms.terms.len() * frame.signal_dimension,
        );
        for &term in &terms.terms {
            let rows = if term == Term::default() { &frame.rows } else { frame.signal_rows() };
            basis.push_group(term, rows.iter().map(|row| terms.apply(term, row)));
        }
        Self { basis, variants, is_improper: frame.is_improper }
    }

    /// The least Gaussian output near `start` that is uncorrelated with `excluded`, and its
    /// negative cumulant.
    pub fn minimise_cumulant(&self, start: &Rows, excluded: &Basis) -> (Rows, f64) {
        let mut output = normalise(start);
        let (mut target, mut best, mut best_step) = (output.clone(), (output.clone(), f64::MIN), 0);
        for step in 0..MAX_CUMULANT_STEPS {
            let score = Score::from_cumulant(&output, self.is_improper);
            // The start may lie outside the span of the filter.
            if step > 0 && score.curvature > best.1 + CUMULANT_TOLERANCE {
                (best, best_step) = ((output.clone(), score.curvature), step);
            } else if step >= best_step + EARLY_STOPPING_STEPS {
                break;
            }
            let (next, error_variance) = score.compute_target(&output);
            target = damp(&target, &excluded.remove_projection(&next));
            output = normalise(
                &self.basis.predict_leave_one_out(&target, error_variance, Function::Identity).0,
            );
        }
        best
    }

    /// Adapts the filter that gave `output` to each candidate that may win, the `likely` one first.
    pub fn fit_candidates(
        &self,
        output: Rows,
        likely: Option<usize>,
        exclusions: &Exclusions,
    ) -> EqualisedStream<'a> {
        let fits = self.screen_candidates(&output, exclusions);
        let mut best = EqualisedStream { output, fits, coefficient_count: 0.0 };
        let margin = REFINEMENT_MARGIN * best.output.len() as f64;
        let mut is_refined = vec![false; self.variants.len()];
        loop {
            let evidence = |candidate: &usize| best.fits[*candidate].evidence;
            let max_evidence = best.best_fit().evidence;
            let pending = (0..is_refined.len())
                .filter(|c| !is_refined[*c] && evidence(c) > max_evidence - margin)
                .filter(|&c| !(best.fits[c].is_skipped && exclusions.contains(c)));
            let next = (pending.clone().find(|&candidate| Some(candidate) == likely))
                .or_else(|| pending.max_by(|a, b| evidence(a).total_cmp(&evidence(b))));
            let Some(candidate) = next else { return best };
            is_refined[candidate] = true;
            let (output, fit, coefficient_count) =
                self.maximise_likelihood(best.output.clone(), best.fits[candidate].clone());
            if fit.evidence > max_evidence {
                let mut fits = self.screen_candidates(&output, exclusions);
                if fit.evidence > fits[candidate].evidence {
                    fits[candidate] = fit;
                }
                best = EqualisedStream { output, fits, coefficient_count };
            }
        }
    }

    /// Each candidate's best variant on a fixed `output`.
    fn screen_candidates(
        &self,
        output: &Rows,
        exclusions: &Exclusions,
    ) -> Vec<SingleStreamFit<'a>> {
        let (stream, mut means) = (output.series(0), Rows::allocate(1, output.len()));
        let search_lattice =
            |best: &SingleStreamFit<'_>| best.evidence > 0.0 && may_be_shaped(stream);
        let (profile, means) = (StreamProfile::new(stream), means.row_mut(0));
        let mut fits = SingleStreamFit::fit_candidates(
            stream,
            &profile,
            self.variants,
            exclusions,
            &search_lattice,
            means,
        );
        fits.iter_mut().for_each(|fit| discount_outlier_power(fit, output.len()));
        fits
    }

    /// Alternates EM on the stream's own parameters with Newton steps on the filter.
    fn maximise_likelihood(
        &self,
        mut output: Rows,
        mut fit: SingleStreamFit<'a>,
    ) -> (Rows, SingleStreamFit<'a>, f64) {
        // The conjugate would change the shape of an improper constellation, and so its Jacobian.
        let last_function =
            if fit.alphabet.symmetry > 2 { Function::Conjugate } else { Function::Constant };
        let tolerance = EVIDENCE_TOLERANCE * output.len() as f64;
        let (mut target, mut means) = (output.clone(), Rows::allocate(1, output.len()));
        let (mut best, mut best_step) = ((output.clone(), fit.clone(), 0.0), 0);
        fit.update(output.series(0), means.row_mut(0));
        for step in 0..MAX_LIKELIHOOD_STEPS {
            let (next, error_variance) =
                Score::from_posterior(&output, &fit, &means).compute_target(&output);
            target = damp(&target, &next);
            let (prediction, coefficient_count) =
                self.basis.predict_leave_one_out(&target, error_variance, last_function);
            output = normalise(&prediction);
            fit.update(output.series(0), means.row_mut(0));
            discount_outlier_power(&mut fit, output.len());
            if fit.evidence > best.1.evidence + tolerance {
                best_step = step;
            }
            if fit.evidence > best.1.evidence {
                best = (output.clone(), fit.clone(), coefficient_count);
            }
            if step >= best_step + EARLY_STOPPING_STEPS {
                break;
            }
        }
        best
    }
}

/// The evidence is over Gaussian samples of unit power. A filter can inflate it by spending that
/// power on a few outliers, so the reference is lowered to the power that the fit explains.
fn discount_outlier_power(fit: &mut SingleStreamFit<'_>, length: usize) {
    /// The sample power of a constellation stays within this ratio of its mean.
    const MAX_POWER_RATIO: f64 = 1.1;
    let explained_power = fit.gain.norm_sqr() * (1.0 + fit.noise_var);
    fit.evidence += length as f64 * (MAX_POWER_RATIO * explained_power).ln().min(0.0);
}
