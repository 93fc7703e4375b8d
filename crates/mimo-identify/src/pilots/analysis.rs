//! What the pilots of one transmitter's bursts show: the count, the channel and the noise.

use antenna_detect::{Count, Detector};
use mimo_core::{Frame, log_sum_exp, to_db};
use modclass_likelihood::{MAX_ANTENNAS, MIN_SYMBOLS, Observation, PilotEstimate};
use pilot_sync::{Assignment, Burst, ChannelEstimate};

use super::noise::VarianceEstimate;
use crate::error::Error;
use crate::hypothesis::{CountEstimate, PilotEvidence};

/// With this probability of no antenna, the pilots are absent, and give no channel estimate.
const MIN_ABSENCE_PROBABILITY: f64 = 0.9;
/// A real transmitter leaks up to this fraction of the pilots' power into what follows them.
const MAX_LEAKAGE_FRACTION: f64 = 1e-3;
/// With no noise estimate, a payload below this fraction of the pilots' power (−6 dB) is noise.
const MIN_PAYLOAD_POWER_FRACTION: f64 = 0.25;
/// A signal exceeds the upper bound of the leading noise by this factor (3 dB).
const MIN_SIGNAL_POWER_RATIO: f64 = 2.0;
/// A stated noise variance is right to about 1 dB, as an estimate from this many samples is.
const STATED_VARIANCE_SAMPLE_COUNT: f64 = 32.0;
/// A count is certain if all others add less than this to the log posterior, in nats.
const MAX_CERTAIN_COUNT_NATS: f64 = 1e-3;

/// Bursts of one transmitter, with the estimates from their pilots.
pub(crate) struct PilotAnalysis<'a> {
    detector: &'a Detector,
    bursts: Vec<Burst>,
    samples_per_symbol: f64,
    /// Every burst's pilots, stacked along the antenna axis.
    pilots: Frame,
    count: Count,
    /// The residual of the least-squares fit of the counted antennas.
    residual_noise: VarianceEstimate,
}

impl<'a> PilotAnalysis<'a> {
    pub(super) fn new(
        detector: &'a Detector,
        bursts: Vec<Burst>,
        samples_per_symbol: f64,
    ) -> Result<Self, Error> {
        let (count, pilots) = (detector.count_bursts(&bursts)?, Burst::stacked_pilots(&bursts)?);
        let sequences = detector.sequences(pilots.view(), count.antennas)?;
        let estimate = ChannelEstimate::new(pilots.view(), detector.layout().book(), &sequences)?;
        let residual_noise = VarianceEstimate {
            variance: estimate.noise_var().unwrap_or(0.0),
            sample_count: (pilots.antennas() * estimate.residual_degrees_of_freedom()) as f64,
        };
        Ok(Self { detector, bursts, samples_per_symbol, pilots, count, residual_noise })
    }

    pub fn bursts(&self) -> &[Burst] {
        &self.bursts
    }

    pub fn samples_per_symbol(&self) -> f64 {
        self.samples_per_symbol
    }

    pub fn antenna_count(&self) -> usize {
        self.count.antennas
    }

    pub fn max_antenna_count(&self) -> usize {
        self.detector.layout().max_tx()
    }

    pub(super) fn mean_power(&self) -> f64 {
        self.pilots.view().mean_power()
    }

    /// The power of the pilot interval that the counted sequences account for.
    pub(super) fn measure_explained_power(&self) -> f64 {
        self.mean_power() - self.residual_noise.variance
    }

    pub(super) fn residual_noise(&self) -> VarianceEstimate {
        self.residual_noise
    }

    pub(super) fn measure_payload_power(&self) -> VarianceEstimate {
        VarianceEstimate::from_frames(self.bursts.iter().map(|burst| &burst.payload))
    }

    /// Whether the counting method gives probabilities, and not only a hard decision.
    pub fn has_posterior(&self) -> bool {
        !self.count.log_posterior().is_empty()
    }

    pub fn are_absent(&self) -> bool {
        let probabilities = self.count.probabilities();
        let is_certain = probabilities.first().is_none_or(|&none| none > MIN_ABSENCE_PROBABILITY);
        self.count.antennas == 0 && is_certain && !self.count.needs_noise_var
    }

    pub fn evidence(&self) -> PilotEvidence {
        let leading_noise = self.estimate_leading_noise();
        let noise_bound = leading_noise.upper_bound(self.pilots.as_slice().len() as f64);
        let is_synchronised =
            |burst: &Burst| burst.rolloff.is_some() || burst.carrier_offset != 0.0;
        PilotEvidence {
            count: CountEstimate {
                count: self.count.antennas,
                probabilities: self.count.probabilities(),
                is_lower_bound: self.count.antennas == self.max_antenna_count(),
            },
            needs_noise_variance: self.count.needs_noise_var,
            are_absent: self.are_absent(),
            exceeds_noise_power: leading_noise.sample_count > 0.0
                && self.pilots.view().mean_power() > MIN_SIGNAL_POWER_RATIO * noise_bound,
            synchronised_payload: self.bursts.iter().any(is_synchronised),
        }
    }

    /// Another detector's count from the same pilots.
    pub(super) fn recount(&self, detector: &Detector) -> Result<Count, Error> {
        Ok(detector.count(self.pilots.view())?)
    }

    /// The analysis with the payload interval as its noise reference, if the count needs one.
    pub fn recount_with_trailing_noise(&self) -> Result<Option<Self>, Error> {
        if !self.count.needs_noise_var {
            return Ok(None);
        }
        let mut bursts = self.bursts.clone();
        bursts
            .iter_mut()
            .for_each(|burst| std::mem::swap(&mut burst.leading_noise, &mut burst.payload));
        Self::new(self.detector, bursts, self.samples_per_symbol).map(Some)
    }

    /// The log odds of pilots against white noise, by which Bayesian detectors are compared.
    pub(super) fn compute_log_odds(&self) -> Result<f64, Error> {
        let count = self.recount(self.detector)?;
        Ok(log_sum_exp(count.log_posterior()) - count.log_posterior().first().unwrap_or(&0.0))
    }

    /// The pilots' SNR, if their power exceeds the noise.
    pub fn estimate_snr_db(&self) -> Option<f64> {
        let power = self.pilots.view().mean_power();
        let noise = self.estimate_noise().unwrap_or(self.residual_noise).variance;
        (0.0 < noise && noise < power).then(|| to_db(power / noise - 1.0))
    }

    /// An energy detector: whether the payload interval has no more power than noise would.
    pub fn is_payload_at_noise_level(&self) -> bool {
        let (payload, pilot_power) = (self.measure_payload_power(), self.mean_power());
        let threshold =
            self.estimate_noise().map_or(MIN_PAYLOAD_POWER_FRACTION * pilot_power, |noise| {
                noise.upper_bound(payload.sample_count) + MAX_LEAKAGE_FRACTION * pilot_power
            });
        payload.sample_count > 0.0 && payload.variance <= threshold
    }

    /// Whether the payload interval has much less power than the pilots.
    pub fn is_payload_weak(&self) -> bool {
        self.measure_payload_power().variance <= MIN_PAYLOAD_POWER_FRACTION * self.mean_power()
    }

    /// The payloads within the classifier's limits, each with its channel unless the pilots are
    /// absent.
    pub fn observe_classifiable(&self) -> Result<Vec<Observation<'_>>, Error> {
        let is_classifiable = |burst: &&Burst| {
            burst.payload.samples() >= MIN_SYMBOLS && burst.payload.antennas() <= MAX_ANTENNAS
        };
        let bursts: Vec<&Burst> = self.bursts.iter().filter(is_classifiable).collect();
        if bursts.is_empty() || self.are_absent() {
            return Ok(bursts
                .iter()
                .map(|burst| Observation::blind(burst.payload.view()))
                .collect());
        }
        self.attach_estimates(bursts)
    }

    /// Every payload, however short, with its channel.
    pub fn observe_all(&self) -> Result<Vec<Observation<'_>>, Error> {
        self.attach_estimates(self.bursts.iter().collect())
    }

    fn attach_estimates<'b>(&self, bursts: Vec<&'b Burst>) -> Result<Vec<Observation<'b>>, Error> {
        let (layout, log_evidence) =
            (self.detector.layout(), self.split_log_evidence(bursts.len()));
        // Unused sequences would disturb the fit of the others, unless they are orthogonal.
        let fits_all = layout.book().is_orthogonal() && layout.assignment() != Assignment::Separate;
        let column_count = if fits_all { layout.max_tx() } else { self.count.antennas.max(1) };
        let sequences = self.detector.sequences(self.pilots.view(), column_count)?;
        let noise_var = self.estimate_noise().map(|noise| noise.variance);
        let observe = |burst: &'b Burst| {
            let channel =
                ChannelEstimate::new(burst.pilots.view(), layout.book(), &sequences)?.channel;
            let pilots =
                PilotEstimate { channel, noise_var, count_log_evidence: log_evidence.clone() };
            Ok(Observation { payload: burst.payload.view(), pilots: Some(pilots) })
        };
        bursts.into_iter().map(observe).collect()
    }

    /// Each observation's log evidence for the counts. The classifier sums it over `frame_count`
    /// frames, so it is divided among them, unless the count is certain: then every frame's fit
    /// should follow it.
    fn split_log_evidence(&self, frame_count: usize) -> Vec<f64> {
        let posterior = self.count.log_posterior();
        let Some(best) = posterior.get(self.count.antennas) else {
            let log_indicator =
                |count| if count == self.count.antennas { 0.0 } else { f64::NEG_INFINITY };
            return (0..=self.max_antenna_count()).map(log_indicator).collect();
        };
        let is_certain = log_sum_exp(posterior) - best < MAX_CERTAIN_COUNT_NATS;
        let divisor = if is_certain { 1.0 } else { frame_count as f64 };
        posterior.iter().map(|value| (value - best) / divisor).collect()
    }

    fn estimate_leading_noise(&self) -> VarianceEstimate {
        VarianceEstimate::from_frames(self.bursts.iter().map(|burst| &burst.leading_noise))
    }

    /// Pools the noise before the pilots, in the unused sequences, and as stated.
    fn estimate_noise(&self) -> Option<VarianceEstimate> {
        let leading = self.estimate_leading_noise();
        let measured =
            if self.count.needs_noise_var { leading } else { leading.pool(self.residual_noise) };
        let stated = (self.detector.settings().noise_var).map(|variance| VarianceEstimate {
            variance,
            sample_count: STATED_VARIANCE_SAMPLE_COUNT,
        });
        Some(stated.map_or(measured, |stated| stated.pool(measured)))
            .filter(|noise| noise.sample_count > 0.0)
    }
}
