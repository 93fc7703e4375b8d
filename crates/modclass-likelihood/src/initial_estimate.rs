//! Initial estimates for the joint EM fit.

use mimo_core::{C64, Matrix};

use crate::alphabet::Alphabet;
use crate::component::Component;
use crate::expectation_propagation::StreamState;
use crate::observation::PilotEstimate;
use crate::phase_trajectory::PhaseTrajectory;
use crate::single_stream::SingleStreamFit;
use crate::subspace::Subspace;

/// Initial parameters of y = A x + CN(0, Σ) on the whitened rows.
pub(crate) struct InitialEstimate<'a> {
    pub channel: Matrix,
    pub covariance: Matrix,
    pub states: Vec<StreamState<'a>>,
}

impl<'a> InitialEstimate<'a> {
    /// Each stream lies along the row that separated it, with the noise that its own fit found.
    pub fn from_components(components: &[&Component<'a>], candidates: &[usize]) -> Self {
        let fit = |stream: usize| &components[stream].fits[candidates[stream]];
        let scale_directions = |amplitude_of: fn(&SingleStreamFit<'_>) -> C64| {
            Matrix::from_fn(components[0].row.len(), components.len(), |r, c| {
                components[c].row[r].conj() * amplitude_of(fit(c))
            })
        };
        let signal =
            scale_directions(|fit| (1.0 - fit.noise_fraction()).max(0.0).sqrt().into()).gram();
        let state = |stream| StreamState::new(fit(stream).alphabet, fit(stream).trajectory.clone());
        Self {
            channel: scale_directions(|fit| fit.gain),
            covariance: signal.scaled(-1.0).plus_diagonal(1.0),
            states: (0..components.len()).map(state).collect(),
        }
    }

    /// The pilots' channel and noise, at the power that the payload has.
    pub fn from_pilots(
        subspace: &Subspace,
        pilots: &PilotEstimate,
        alphabet: &'a Alphabet,
    ) -> Option<Self> {
        let (size, count, noise_var) =
            (subspace.rows.row_count(), pilots.most_likely_count(), pilots.noise_var?);
        let pilot_channel =
            Matrix::from_fn(pilots.channel.rows(), count, |r, c| pilots.channel[(r, c)]);
        let signal: f64 = subspace.powers.iter().map(|power| power - noise_var).sum();
        // Allows for the estimation error, and for impairments that affect only the payload.
        let noise = |row: usize| (1.2 * noise_var / subspace.powers[row] + 0.003).min(1.0);
        (signal > 0.0).then(|| Self {
            channel: (&subspace.whitener * &pilot_channel)
                .scaled((signal / pilot_channel.norm_sqr()).sqrt()),
            covariance: Matrix::from_fn(size, size, |r, c| (f64::from(r == c) * noise(r)).into()),
            states: vec![StreamState::new(alphabet, PhaseTrajectory::default()); count],
        })
    }

    /// Counts the stream at `index` as noise.
    pub fn without_stream(mut self, index: usize) -> Self {
        let (size, count) = (self.channel.rows(), self.channel.cols());
        self.covariance
            .add_scaled(&Matrix::from_fn(size, 1, |r, _| self.channel[(r, index)]).gram(), 1.0);
        self.channel =
            Matrix::from_fn(size, count - 1, |r, c| self.channel[(r, c + usize::from(c >= index))]);
        self.states.remove(index);
        self
    }

    /// Adds a stream with the last one's alphabet, along the principal eigenvector of the noise.
    pub fn with_extra_stream(mut self, subspace: &Subspace) -> Option<Self> {
        let (size, count) = (self.channel.rows(), self.channel.cols());
        if count == size {
            return None;
        }
        let amplitude = |row: usize| subspace.powers[row].sqrt();
        let antenna_covariance = Matrix::from_fn(size, size, |r, c| {
            self.covariance[(r, c)] * amplitude(r) * amplitude(c)
        });
        let (powers, directions) = antenna_covariance.eigen_hermitian()?;
        let norm = (0.7 * (powers[0] - powers[1])).sqrt();
        let column = Matrix::from_fn(size, 1, |r, _| directions[(r, 0)] * norm / amplitude(r));
        self.covariance.add_scaled(&column.gram(), -1.0);
        self.channel = Matrix::from_fn(size, count + 1, |r, c| {
            *self.channel.row(r).get(c).unwrap_or(&column[(r, 0)])
        });
        self.states
            .push(StreamState::new(self.states.last()?.alphabet, PhaseTrajectory::default()));
        Some(self)
    }
}
