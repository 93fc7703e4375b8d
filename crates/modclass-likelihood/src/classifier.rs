use mimo_core::{Constellation, FrameView, Matrix, softmax};
use rayon::prelude::*;

use crate::alphabet::Alphabet;
use crate::analysis::Analysis;
use crate::channel::ChannelSelector;
use crate::error::Error;
use crate::kernels::{Rows, mix_rows};
use crate::observation::Observation;
use crate::observation::validate_channel;
use crate::pooling::combine_frames;
use crate::single_stream::{MIN_NOISE_VARIANCE, SingleStreamFit};

/// Counts, separates and names the streams in frames of symbols. Prepare it once, and share it
/// among threads.
#[derive(Clone, Debug)]
pub struct Classifier {
    /// Each candidate's variants.
    candidates: Vec<Vec<Alphabet>>,
}

impl Classifier {
    /// A classifier among `candidates`, which have equal prior probabilities.
    ///
    /// # Errors
    ///
    /// `candidates` is empty, or repeats a name.
    pub fn new(candidates: &[Constellation]) -> Result<Self, Error> {
        if candidates.is_empty() {
            return Err(Error::NoCandidates);
        }
        for (index, candidate) in candidates.iter().enumerate() {
            if candidates[..index].iter().any(|earlier| earlier.name() == candidate.name()) {
                return Err(Error::RepeatedCandidate(candidate.name().to_owned()));
            }
        }
        let variants = |candidate: &Constellation| {
            candidate.variants().map(|points| Alphabet::new(candidate.name(), points)).collect()
        };
        Ok(Self { candidates: candidates.iter().map(variants).collect() })
    }

    /// The squared distance between the closest points of each candidate, at unit power.
    pub fn min_distances_sqr(&self) -> impl Iterator<Item = f64> {
        self.candidates.iter().map(|variants| variants[0].min_distance_sqr)
    }

    /// Classifies antennas × symbols, with no knowledge of the channel or the noise.
    ///
    /// # Errors
    ///
    /// `symbols` is outside the size limits, or holds a sample that is not finite.
    pub fn classify(&self, symbols: FrameView<'_>) -> Result<Analysis, Error> {
        self.classify_pooled(&[Observation::blind(symbols)])
    }

    /// One result from frames that share a transmitter but not a channel, with or without pilots.
    ///
    /// # Errors
    ///
    /// `observations` is empty, a payload fails as in [`Self::classify`], or a pilot estimate is
    /// invalid.
    pub fn classify_pooled(&self, observations: &[Observation<'_>]) -> Result<Analysis, Error> {
        observations.iter().try_for_each(Observation::validate)?;
        let variants: Vec<&[Alphabet]> = self.candidates.iter().map(Vec::as_slice).collect();
        let selector = ChannelSelector { variants: &variants };
        let evaluate = |observation| selector.evaluate(observation);
        let frames = match observations {
            [] => return Err(Error::NoFrames),
            [only] => evaluate(only),
            many => many.par_iter().flat_map_iter(evaluate).collect(),
        };
        Ok(combine_frames(frames))
    }

    /// The candidates' probabilities for a receiver that knows y = `channel` · x + noise and the
    /// noise covariance, from each stream's likelihood after an LMMSE equaliser. It is the
    /// reference for blind results.
    ///
    /// # Errors
    ///
    /// `symbols` fails as in [`Self::classify`], `channel` lacks a finite row per antenna, or
    /// `noise_covariance` is not a positive definite matrix of that size.
    pub fn classify_with_known_channel(
        &self,
        symbols: FrameView<'_>,
        channel: &Matrix,
        noise_covariance: &Matrix,
    ) -> Result<Vec<f64>, Error> {
        Observation::blind(symbols).validate()?;
        validate_channel(channel, symbols)?;
        let (antennas, rows, cols) =
            (channel.rows(), noise_covariance.rows(), noise_covariance.cols());
        if (rows, cols) != (antennas, antennas) {
            return Err(Error::InvalidEstimate(format!(
                "`noise_covariance` must be {antennas} × {antennas}, got {rows} × {cols}"
            )));
        }
        let lmmse_filter = (&channel.gram() + noise_covariance)
            .solve_hermitian(channel)
            .ok_or_else(|| {
                Error::InvalidEstimate("`noise_covariance` must be positive definite".into())
            })?
            .adjoint();
        let raw = Rows::scaled(symbols, 1.0);
        let (streams, gains) = (mix_rows(&lmmse_filter, &raw), &lmmse_filter * channel);
        let mut means = Rows::zeros(1, raw.len());
        let mut log_likelihood = |alphabet: &Alphabet| -> f64 {
            let stream_log_likelihood = |k: usize| {
                let gain = gains[(k, k)].re.max(1e-9);
                let noise_var = (gain.recip() - 1.0).max(MIN_NOISE_VARIANCE);
                let known = SingleStreamFit::with_constant_phase(alphabet, gain.into(), noise_var);
                let sums = known.compute_posterior(streams.series(k), 0.0, means.row_mut(0));
                raw.len() as f64 * sums.log_density
            };
            (0..channel.cols()).map(stream_log_likelihood).sum()
        };
        Ok(softmax(
            &self
                .candidates
                .iter()
                .map(|variants| log_likelihood(&variants[0]))
                .collect::<Vec<_>>(),
        ))
    }
}
