//! Refits a QAM with probabilistic shaping or amplifier compression, where the stream's fourth
//! moment points to one.

use mimo_core::C64;
use mimo_core::simd::ComplexBlock;

use super::{MIN_NOISE_VARIANCE, SingleStreamFit};
use crate::alphabet::{Alphabet, Compression};
use crate::carrier::estimate_carrier;
use crate::kernels::{Series, fourth_moment};
use crate::lattice::find_lattice;

/// In stronger noise (below 12 dB SNR), an amplifier's distortion does not change the answer.
const MAX_COMPRESSION_NOISE_VARIANCE: f64 = 0.06;
/// A denser QAM is not sent through a compressing amplifier, and would be slow to fit.
const MAX_COMPRESSED_POINTS: usize = 256;
/// The standard deviation of a QAM's sample kurtosis, times the root of the length.
const FOURTH_MOMENT_STD_DEV: f64 = 0.45;
/// The most that the search over amplifiers gains on its first estimate, in nats per symbol.
const MAX_SEARCH_GAIN: f64 = 0.15;
/// These many starts cover the gain and the phase of one stream.
const MAX_LATTICE_STARTS: usize = 512;
/// The limit on the moves of that search, which can then reach any amplifier of the grid.
const MAX_SEARCH_MOVES: usize = 16;

impl SingleStreamFit<'_> {
    /// Replaces each of the `fits` to a stream of unit power by a deformation with more evidence.
    /// Shaping is tried only with `search_lattice`, which also restarts the unshaped fits.
    pub(super) fn fit_deformations(
        fits: &mut [Self],
        stream: Series<'_>,
        is_excluded: &[bool],
        search_lattice: bool,
        means: &mut [ComplexBlock],
    ) {
        let best = fits[Self::find_best(fits)].clone();
        // Resolved points leave one candidate, which only compression can improve.
        let is_open = |fit: &Self| !best.is_resolved() || std::ptr::eq(fit.alphabet, best.alphabet);
        let search_lattice = search_lattice && !best.is_resolved();
        // The signal's own E|x|⁴, by the M2M4 relation.
        let moment = 2.0 + (fourth_moment(stream) - 2.0) * (1.0 + best.noise_var).powi(2);
        let fits = fits
            .iter_mut()
            .zip(is_excluded)
            .filter(|(fit, is_excluded)| !(fit.is_skipped && **is_excluded));
        for (fit, _) in fits.filter(|(fit, _)| fit.alphabet.is_qam() && is_open(fit)) {
            let on_lattice = search_lattice.then(|| fit.fit_on_lattice(stream, means)).flatten();
            let compressed = fit.fit_compression(stream, moment, &best, means);
            for refitted in on_lattice.into_iter().chain(compressed) {
                if refitted.evidence > fit.evidence {
                    *fit = refitted;
                }
            }
        }
    }

    /// The lattice spacing at unit power gives the maximum-likelihood shaping, since |x|² is the
    /// prior's sufficient statistic.
    fn fit_on_lattice(&self, stream: Series<'_>, means: &mut [ComplexBlock]) -> Option<Self> {
        let lattice = find_lattice(&[stream], self.alphabet, MAX_LATTICE_STARTS)?;
        let (weight, signal_fraction) = (lattice.weights[0], 1.0 - lattice.noise_fraction);
        let spacing_sqr = (weight.norm_sqr() * signal_fraction).recip();
        let shaped =
            self.alphabet.get_shaped((spacing_sqr / self.alphabet.min_distance_sqr).sqrt());
        let noise_var = (lattice.noise_fraction / signal_fraction).max(MIN_NOISE_VARIANCE);
        let fits = [self.alphabet, shaped].map(|alphabet: &Alphabet| {
            let gain = (weight * alphabet.min_distance_sqr.sqrt()).inv();
            let mut fit = Self {
                trajectory: lattice.trajectory.clone(),
                ..Self::with_constant_phase(alphabet, gain, noise_var)
            };
            fit.run_em_coarse(stream, f64::MIN, means);
            fit
        });
        fits.into_iter().max_by(|a, b| a.evidence.total_cmp(&b.evidence))
    }

    /// Coordinate ascent over the amplifiers, from the one that gives the signal's fourth `moment`.
    /// A maximum at their limit is another constellation, not a compressed one.
    fn fit_compression(
        &self,
        stream: Series<'_>,
        moment: f64,
        best: &Self,
        means: &mut [ComplexBlock],
    ) -> Option<Self> {
        let (alphabet, length) = (self.alphabet, stream.len as f64);
        let std_dev = FOURTH_MOMENT_STD_DEV / length.sqrt();
        if best.noise_var > MAX_COMPRESSION_NOISE_VARIANCE
            || alphabet.points.len() > MAX_COMPRESSED_POINTS
            || moment > alphabet.fourth_moment - std_dev
        {
            return None;
        }
        let mut compression = Compression::list_amplitude_only().find(|&compression| {
            alphabet.get_compressed(compression).fourth_moment < moment + std_dev
        })?;
        let (phase, trajectory) = match self.is_skipped {
            true => estimate_carrier(stream, alphabet, MAX_COMPRESSION_NOISE_VARIANCE),
            false => (self.gain.arg(), self.trajectory.clone()),
        };
        let (compressed, gain) =
            (alphabet.get_compressed(compression), C64::from_polar(best.gain.norm(), phase));
        let mut fit =
            Self { trajectory, ..Self::with_constant_phase(compressed, gain, best.noise_var) };
        let min_evidence = best.evidence - MAX_SEARCH_GAIN * length;
        fit.run_em_coarse(stream, min_evidence, means);
        if fit.evidence < min_evidence {
            return None;
        }
        let mut visited = vec![compression];
        for _ in 0..MAX_SEARCH_MOVES {
            fit.update(stream, means);
            let mut neighbours = compression.list_neighbours();
            let improved = neighbours.find_map(|neighbour| {
                (!visited.contains(&neighbour)).then(|| visited.push(neighbour))?;
                let mut trial =
                    Self { alphabet: alphabet.get_compressed(neighbour), ..fit.clone() };
                trial.e_step(stream, means);
                (trial.evidence > fit.evidence).then_some((neighbour, trial))
            });
            let Some(improved) = improved else { break };
            (compression, fit) = improved;
        }
        fit.run_em_coarse(stream, best.evidence, means);
        (!compression.is_at_limit()).then_some(fit)
    }
}
