//! The E-step for coupled streams, by expectation propagation (EP).
//!
//! Each symbol's discrete prior is approximated by a Gaussian site. A stream's cavity distribution
//! is its estimate with the other streams' sites cancelled, and moment matching against its
//! constellation gives its next site. The cost is cubic in the stream count, not exponential.

use std::ops::Range;

use mimo_core::simd::{ComplexBlock, LANES};
use mimo_core::{C64, Matrix};

use crate::alphabet::Alphabet;
use crate::kernels::{
    CHUNK_BLOCKS, Coupling, NonCircularStream, PairModel, Rows, Site, SiteUpdate, StreamStatistics,
    compute_pair_posterior, mix_rows, update_non_circular_sites, update_sites,
};
use crate::phase_trajectory::PhaseTrajectory;
use crate::single_stream::MIN_NOISE_VARIANCE;

/// One stream of a joint fit.
#[derive(Clone, Debug)]
pub(crate) struct StreamState<'a> {
    pub alphabet: &'a Alphabet,
    pub trajectory: PhaseTrajectory,
    /// Means over the symbols, at the last step.
    pub means: StreamStatistics,
}

/// Buffers that fits borrow for a step.
pub(crate) struct Scratch {
    /// The unmixed rows z on the way in, and their scores on the way out.
    pub rows: Rows,
    /// Each stream's cavity mean with its phase trajectory removed; skipped if it has no rows.
    pub estimates: Rows,
    /// Each stream's phase gradient in each block.
    pub phase_gradients: Vec<f64>,
    coupling: Coupling,
}

/// The E-step's result for z = x + CN(0, C), as means over the symbol periods.
pub(crate) struct Expectation {
    pub log_likelihood: f64,
    /// The magnitude of the cross terms, which vanish at EP's fixed point.
    pub ep_residual: f64,
    /// The log likelihood's gradient by C.
    pub gradient: Matrix,
}

impl<'a> StreamState<'a> {
    pub fn new(alphabet: &'a Alphabet, trajectory: PhaseTrajectory) -> Self {
        Self { alphabet, trajectory, means: StreamStatistics::default() }
    }
}

impl Scratch {
    pub fn new(streams: usize, symbols: usize) -> Self {
        let rows = Rows::zeros(streams, symbols);
        let phase_gradients = vec![0.0; streams * rows.block_count()];
        Self {
            rows,
            estimates: Rows::zeros(0, symbols),
            phase_gradients,
            coupling: Coupling::new(streams),
        }
    }
}

/// The sites of all streams, laid out as their rows are.
#[derive(Clone)]
pub(crate) struct Sites {
    pub circular: Vec<Site>,
    /// Empty while the sites are circular.
    pub pseudo_variances: Vec<ComplexBlock>,
}

impl Sites {
    pub fn new(block_count: usize) -> Self {
        Self { circular: vec![Site::default(); block_count], pseudo_variances: Vec::new() }
    }

    pub fn is_circular(&self) -> bool {
        self.pseudo_variances.is_empty()
    }

    pub fn make_non_circular(&mut self) {
        self.pseudo_variances.resize(self.circular.len(), ComplexBlock::default());
    }

    pub fn reset(&mut self, blocks: Range<usize>) {
        self.circular[blocks.clone()].fill(Site::default());
        self.pseudo_variances.get_mut(blocks).unwrap_or_default().fill(ComplexBlock::default());
    }
}

/// One parallel EP update of all `sites`. Phase gradients are computed for streams that drift, and
/// with `test_drift` for all.
pub(crate) fn run_ep_iteration(
    noise: &Matrix,
    states: &mut [StreamState<'_>],
    sites: &mut Sites,
    test_drift: bool,
    scratch: &mut Scratch,
) -> Expectation {
    let (size, len) = (states.len(), scratch.rows.len());
    let mut gradient = Matrix::zeros(size, size);
    let (mut log_likelihood, ep_residual) = match sites.is_circular() {
        true => {
            update_circular(noise, states, &mut sites.circular, test_drift, scratch, &mut gradient)
        }
        false => update_non_circular(noise, states, sites, scratch, &mut gradient),
    };
    let inverse_len = (len as f64).recip();
    for StreamState { means, .. } in states {
        log_likelihood += means.log_ratio;
        *means = StreamStatistics {
            log_ratio: means.log_ratio * inverse_len,
            noise_var: means.noise_var * inverse_len,
            excess_information: means.excess_information * inverse_len,
            // The squared scores overestimate it while there is a phase error.
            phase_information: (means.phase_information * inverse_len)
                .min(3.0 / (means.noise_var * inverse_len)),
        };
    }
    let entry =
        |r, c| if c <= r { gradient[(r, c)] } else { gradient[(c, r)].conj() } * inverse_len;
    Expectation {
        log_likelihood: (log_likelihood - ep_residual) * inverse_len,
        ep_residual: ep_residual * inverse_len,
        gradient: Matrix::from_fn(size, size, entry),
    }
}

/// The exact E-step for two streams. It replaces the `rows` z by their scores.
pub(crate) fn enumerate_pair(
    noise: &Matrix,
    states: &[StreamState<'_>; 2],
    rows: &mut Rows,
) -> Expectation {
    let second_precision = noise[(1, 1)].re.recip();
    let coupling = noise[(0, 1)] * second_precision;
    let noise_var = (noise[(0, 0)] - coupling * noise[(1, 0)]).re.max(MIN_NOISE_VARIANCE);
    let model = PairModel {
        alphabets: states.each_ref().map(|state| state.alphabet),
        phasors: states.each_ref().map(|state| &state.trajectory.phasors[..]),
        coupling,
        noise_var,
        second_precision,
    };
    let statistics = compute_pair_posterior(model, rows);
    // The score C⁻¹(z − x) is linear in the model's independent errors.
    let [first, second] = [noise_var.recip(), second_precision].map(C64::from);
    let weights = [[first, C64::ZERO], [-coupling.conj() * first, second]];
    let excess = [
        [(statistics.powers[0] - noise_var).into(), statistics.cross],
        [statistics.cross.conj(), statistics.powers[1] - noise[(1, 1)]],
    ];
    let [weights, excess] = [weights, excess].map(|m| Matrix::from_fn(2, 2, |r, c| m[r][c]));
    *rows = mix_rows(&weights, rows);
    Expectation {
        log_likelihood: statistics.log_density + second_precision.ln(),
        ep_residual: 0.0,
        gradient: (&weights * &excess).mul_adjoint(&weights),
    }
}

fn update_non_circular(
    noise: &Matrix,
    states: &mut [StreamState<'_>],
    sites: &mut Sites,
    scratch: &mut Scratch,
    gradient: &mut Matrix,
) -> (f64, f64) {
    let block_count = scratch.rows.block_count();
    let buffers = (sites.circular.chunks_mut(block_count))
        .zip(sites.pseudo_variances.chunks_mut(block_count))
        .zip(scratch.phase_gradients.chunks_mut(block_count));
    let mut streams: Vec<_> = (states.iter_mut().zip(buffers))
        .map(|(state, ((sites, pseudo_variances), phase_gradients))| NonCircularStream {
            points: &state.alphabet.points,
            phasors: &state.trajectory.phasors,
            sites,
            pseudo_variances,
            phase_gradients,
            totals: &mut state.means,
        })
        .collect();
    update_non_circular_sites(noise, &mut streams, &mut scratch.rows, gradient)
}

/// Returns the Gaussian part of the log likelihood, and the magnitude of the cross terms.
fn update_circular(
    noise: &Matrix,
    states: &mut [StreamState<'_>],
    sites: &mut [Site],
    test_drift: bool,
    scratch: &mut Scratch,
    gradient: &mut Matrix,
) -> (f64, f64) {
    let (block_count, len) = (scratch.rows.block_count(), scratch.rows.len());
    let (mut log_likelihood, mut ep_residual) = (0.0, 0.0);
    states.iter_mut().for_each(|state| state.means = StreamStatistics::default());
    for start in (0..block_count).step_by(CHUNK_BLOCKS) {
        let blocks = start..(start + CHUNK_BLOCKS).min(block_count);
        log_likelihood +=
            scratch.coupling.compute_messages(noise, sites, &mut scratch.rows, blocks.clone());
        for (k, state) in states.iter_mut().enumerate() {
            let stream_blocks = k * block_count + blocks.start..k * block_count + blocks.end;
            let needs_phase_gradients = test_drift || !state.trajectory.is_constant();
            let task = SiteUpdate {
                symbols: len.min(blocks.end * LANES) - start * LANES,
                messages: scratch.coupling.messages(k, blocks.len()),
                sites: &mut sites[stream_blocks.clone()],
                phasors: state.trajectory.phasors.get(blocks.clone()).unwrap_or_default(),
                estimates: scratch
                    .estimates
                    .blocks_mut()
                    .get_mut(stream_blocks.clone())
                    .unwrap_or_default(),
                phase_gradients: if needs_phase_gradients {
                    &mut scratch.phase_gradients[stream_blocks]
                } else {
                    &mut []
                },
                totals: &mut state.means,
            };
            update_sites(state.alphabet, task);
        }
        let cross_terms = scratch.coupling.apply_corrections(&mut scratch.rows, blocks, gradient);
        // The cross terms bound the error of the log likelihood until the sites converge.
        ep_residual += cross_terms.abs();
    }

    (log_likelihood, ep_residual)
}

#[cfg(test)]
mod tests;
