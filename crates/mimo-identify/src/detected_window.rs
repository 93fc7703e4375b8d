//! A window of a capture after detection, and what is measured in it.

use blind_sync::{Band, Signal, Window, WindowAnalysis};
use mimo_core::FrameView;

use crate::context::Context;
use crate::decided_segment::DecidedSegment;
use crate::error::Error;
use crate::extent::Extent;
use crate::measurement::{ExcerptCache, Measurement, NoisySamples, RankEstimate};
use crate::reason::Reason;
use crate::segment::{Detection, Samples, Segment};

/// A window, and what was detected in it. All indices count from its first sample.
pub(crate) struct DetectedWindow {
    pub window: Window,
    /// [`Band::REAL`] or [`Band::COMPLEX`].
    pub band: Band,
    /// The signals that the models found by their structure.
    pub found: Vec<DecidedSegment>,
    /// The other signals.
    pub analysis: WindowAnalysis,
}

impl DetectedWindow {
    pub fn frame(&self) -> FrameView<'_> {
        self.window.samples.view()
    }

    /// The decision on a `signal` that has no recovered symbols.
    pub fn examine_signal(
        &self,
        context: &Context,
        signal: &Signal,
    ) -> Result<DecidedSegment, Error> {
        let segment = Segment {
            samples: Samples::Spans { source: &self.frame(), spans: &signal.bursts },
            detection: Some(Detection { signal, symbol_segments: &[] }),
            extent: Extent::from_spans(&signal.bursts),
        };
        let decided = context.receiver.examine_segment(&segment, &context.priors)?;
        Ok(decided.map_extent(|extent| match extent.bursts.is_empty() {
            true => segment.extent,
            false => extent,
        }))
    }

    /// Measures the power, SNR and count of `decided` in `extent`. `signal` is its detection, if it
    /// has one, and `cache` is this window's.
    pub fn measure_signal(
        &self,
        decided: &DecidedSegment,
        extent: &Extent,
        signal: Option<&Signal>,
        cache: &mut ExcerptCache,
    ) -> Measurement {
        let decision = decided.decision();
        let is_complete = decided.hypothesis().is_some_and(|hypothesis| hypothesis.power.is_some())
            && decision.snr_db.is_some()
            && decision.count.value.is_some();
        let band = decided.band().or(signal.map(|signal| signal.band));
        let Some(band) = band.filter(|_| decided.is_signal() && !is_complete) else {
            return Measurement::default();
        };
        let samples = NoisySamples {
            frame: self.frame(),
            noise_density: signal.map_or(self.analysis.noise_density, |s| s.noise_density),
            is_real: self.band == Band::REAL,
        };
        let symbol_rate = decided.hypothesis().and_then(|h| h.parameters.symbol_rate);
        let mut measurement = Measurement::from_band(
            samples,
            cache,
            &extent.bursts,
            band,
            symbol_rate,
            decision.snr_db,
        );
        if decision.reason == Some(Reason::DependentStreams) {
            measurement.count = measurement.count.and(Some(RankEstimate::AT_LEAST_ONE));
        }
        measurement
    }

    /// `decided`, with what is measured in its own extent.
    pub fn attach_measurement(
        &self,
        decided: DecidedSegment,
        signal: Option<&Signal>,
        cache: &mut ExcerptCache,
    ) -> DecidedSegment {
        let measurement = self.measure_signal(&decided, decided.extent(), signal, cache);
        decided.with_measurement(measurement)
    }
}
