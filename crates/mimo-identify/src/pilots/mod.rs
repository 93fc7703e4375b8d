//! Finds the pilots that open each frame, and estimates the antenna count and the channel from them.

mod analysis;
mod bursts;
mod consistency;
mod noise;
mod options;

use antenna_detect::{Detector, Method};
use mimo_core::FrameView;
use modclass_likelihood::Observation;
use pilot_sync::{Assignment, BurstFinder};

use crate::correlation::measure_autocorrelation;
use crate::error::Error;
use crate::warning::Warning;
pub(crate) use analysis::PilotAnalysis;
pub(crate) use consistency::ConsistencyTest;
pub use options::PilotOptions;

/// The log Bayes factor, in nats, at which another assignment overrides the user's.
const ASSIGNMENT_OVERRIDE_NATS: f64 = 20.0;
/// The minimum number of payload samples whose autocorrelation can show oversampling.
const MIN_CORRELATION_SAMPLES: usize = 16;

/// How the pilots are sampled and shaped.
#[derive(Clone, Copy)]
pub(crate) struct PulseConfig {
    pub samples_per_symbol: f64,
    /// Estimated if `None`.
    pub rolloff: Option<f64>,
}

/// The pilot search and the antenna counter, prepared once.
pub(crate) struct PilotReceiver {
    counter: AntennaCounter,
    /// For any assignment, where the user has restricted that of the Bayesian count.
    unrestricted_counter: Option<AntennaCounter>,
    options: PilotOptions,
    pulse: PulseConfig,
}

/// Finds and counts the pilots of one assignment.
struct AntennaCounter {
    finder: BurstFinder,
    detector: Detector,
    samples_per_symbol: f64,
}

impl PilotReceiver {
    pub fn new(options: &PilotOptions, pulse: impl Into<PulseConfig>) -> Result<Self, Error> {
        let pulse @ PulseConfig { samples_per_symbol, rolloff } = pulse.into();
        let build_counter = |assignment| -> Result<AntennaCounter, Error> {
            let detector = PilotOptions { assignment, ..options.clone() }.build_detector()?;
            let finder = BurstFinder::new(detector.layout(), samples_per_symbol, rolloff)?;
            Ok(AntennaCounter { finder, detector, samples_per_symbol })
        };
        let is_restricted =
            options.method == Method::Bayes && options.assignment != Assignment::Any;
        Ok(Self {
            counter: build_counter(options.assignment)?,
            unrestricted_counter: is_restricted
                .then(|| build_counter(Assignment::Any))
                .transpose()?,
            options: options.clone(),
            pulse,
        })
    }

    /// A receiver for the same pilots at another oversampling factor.
    pub fn with_samples_per_symbol(&self, samples_per_symbol: f64) -> Result<Self, Error> {
        Self::new(&self.options, PulseConfig { samples_per_symbol, ..self.pulse })
    }

    /// Analyses the pilots of `frames`, with a warning if the count may be biased or the
    /// assignment was overridden.
    pub fn analyse(
        &self,
        frames: &[FrameView<'_>],
    ) -> Result<(PilotAnalysis<'_>, Option<Warning>), Error> {
        let analysis = self.counter.analyse(frames)?;
        let Some(unrestricted) = &self.unrestricted_counter else {
            return Ok((analysis, self.check_method_bias()));
        };
        let (count, max_count) = (analysis.antenna_count(), analysis.max_antenna_count());
        if (1..max_count).contains(&count)
            && analysis.recount(&unrestricted.detector)?.antennas == count
        {
            return Ok((analysis, None));
        }
        let alternative = unrestricted.analyse(frames)?;
        // With more antennas than allowed, the strongest always fit better than the first.
        let is_comparable = alternative.antenna_count().min(count) < max_count;
        let is_overridden = is_comparable
            && alternative.compute_log_odds()?
                > analysis.compute_log_odds()? + ASSIGNMENT_OVERRIDE_NATS;
        Ok(if is_overridden {
            (alternative, Some(Warning::AssignmentOverridden))
        } else {
            (analysis, None)
        })
    }

    /// Calls `process` with each frame's payload and the estimates from its pilots.
    pub fn observe<T>(
        &self,
        frames: &[FrameView<'_>],
        process: impl FnOnce(&[Observation<'_>]) -> Result<T, Error>,
    ) -> Result<T, Error> {
        process(&self.analyse(frames)?.0.observe_all()?)
    }

    /// The autocorrelation after the pilot interval; the pilots themselves may be correlated.
    pub fn measure_payload_autocorrelation(&self, frames: &[FrameView<'_>]) -> f64 {
        let pilot_length = self.options.book.length();
        let payloads: Vec<_> = (frames.iter())
            .map(|frame| frame.window(pilot_length..usize::MAX))
            .filter(|each| each.samples() >= MIN_CORRELATION_SAMPLES && each.mean_power() > 0.0)
            .collect();
        if payloads.is_empty() { 0.0 } else { measure_autocorrelation(&payloads) }
    }

    /// The warning for the antenna paper's biased estimators.
    fn check_method_bias(&self) -> Option<Warning> {
        match self.options.method {
            Method::Ml if self.options.assignment != Assignment::Separate => {
                Some(Warning::MlCountBias)
            }
            Method::Hml => Some(Warning::HmlCountBias),
            _ => None,
        }
    }
}

impl AntennaCounter {
    fn analyse(&self, frames: &[FrameView<'_>]) -> Result<PilotAnalysis<'_>, Error> {
        let find_burst = |&frame| {
            let mut burst = self.finder.find(frame)?;
            if self.detector.settings().method == Method::CorrelationNoDelay {
                burst.pilots = self.finder.pilots_at(frame, burst.delay_symbols.floor());
            }
            Ok(burst)
        };
        let bursts = frames.iter().map(find_burst).collect::<Result<_, Error>>()?;
        PilotAnalysis::new(&self.detector, bursts, self.samples_per_symbol)
    }
}
