//! The first stage of each window of a stream: the models' own searches, then blind detection of
//! what they leave unexplained.

use std::ops::Range;

use blind_sync::{
    Analyser, Band, Region, Settings, Signal, SpectrumSummary, TransmitterId, Waveform as Family,
    Window, WindowAnalysis,
};

use crate::context::Context;
use crate::decided_segment::DecidedSegment;
use crate::detected_window::DetectedWindow;
use crate::error::Error;
use crate::extent::Extent;
use crate::hypothesis::Waveform;

/// The deferrable searches run at least once in this many windows, for a continuous signal that
/// begins below the noise.
const SEARCH_INTERVAL_WINDOWS: usize = 16;
/// A noise floor that rises by this factor (1 dB) may be a signal that fills the band.
const MAX_NOISE_RISE: f64 = 1.26;

/// Detects the signals in the consecutive windows of one stream.
pub(crate) struct Detector {
    analyser: Analyser,
    /// `None` if the next window needs every search.
    baseline: Option<Baseline>,
}

/// What the stream held when the deferrable searches last ran, and found nothing.
struct Baseline {
    /// Transmitters are numbered as they appear.
    last_transmitter: Option<TransmitterId>,
    noise_density: f64,
    remaining_windows: usize,
}

/// The signals that the searches found, and the others.
type Detections = (Vec<DecidedSegment>, WindowAnalysis);

impl Detector {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        Ok(Self { analyser: Analyser::new(settings)?, baseline: None })
    }

    pub fn detect_signals(
        &mut self,
        context: &Context,
        window: Window,
    ) -> Result<DetectedWindow, Error> {
        let band = window.band();
        let (found, mut analysis) = match self.detect_briefly(context, &window, band)? {
            Some(detections) => detections,
            None => {
                let detections = run_detection(context, &mut self.analyser, &window, band, false)?;
                self.update_baseline(&detections);
                detections
            }
        };
        for signal in &mut analysis.signals {
            let segments = signal.symbol_segments.iter_mut().map(|segment| &mut segment.span);
            for span in signal.bursts.iter_mut().chain(segments) {
                *span =
                    span.start.saturating_sub(window.start)..span.end.saturating_sub(window.start);
            }
        }
        Ok(DetectedWindow { window, band, found, analysis })
    }

    /// The spectrum and the spectrogram of the windows so far.
    pub fn summarise_spectrum(&self) -> SpectrumSummary {
        self.analyser.summarise_spectrum()
    }

    /// The detections without the deferrable searches, if they show that `window` needs none.
    fn detect_briefly(
        &mut self,
        context: &Context,
        window: &Window,
        band: Band,
    ) -> Result<Option<Detections>, Error> {
        let Some(baseline) = self.baseline.as_mut().filter(|b| b.remaining_windows > 0) else {
            return Ok(None);
        };
        let mut analyser = self.analyser.clone();
        let (found, analysis) = run_detection(context, &mut analyser, window, band, true)?;
        let is_known = |signal: &Signal| {
            is_explained(signal) && Some(signal.transmitter) <= baseline.last_transmitter
        };
        if !found.iter().all(DecidedSegment::is_identified)
            || !analysis.signals.iter().all(is_known)
            || analysis.noise_density > MAX_NOISE_RISE * baseline.noise_density
        {
            return Ok(None);
        }
        baseline.remaining_windows -= 1;
        self.analyser = analyser;
        Ok(Some((found, analysis)))
    }

    fn update_baseline(&mut self, (found, analysis): &Detections) {
        let is_other_family = |decided: &DecidedSegment| {
            decided.is_identified() && decided.decision().waveform != Some(Waveform::Ofdm)
        };
        let is_steady =
            found.iter().all(is_other_family) && analysis.signals.iter().all(is_explained);
        let earlier = self.baseline.take().and_then(|baseline| baseline.last_transmitter);
        self.baseline = is_steady.then(|| Baseline {
            last_transmitter: analysis.signals.iter().map(|s| s.transmitter).max().max(earlier),
            noise_density: analysis.noise_density,
            remaining_windows: SEARCH_INTERVAL_WINDOWS - 1,
        });
    }
}

/// Whether `signal` shows a structure that a multicarrier signal does not have.
fn is_explained(signal: &Signal) -> bool {
    matches!(signal.waveform, Family::Linear | Family::Tone | Family::ConstantEnvelope)
}

/// The searches' extents count from the start of `window`, and the analysis's from the stream's.
fn run_detection(
    context: &Context,
    analyser: &mut Analyser,
    window: &Window,
    band: Band,
    is_brief: bool,
) -> Result<Detections, Error> {
    let Context { receiver, priors, settings, .. } = context;
    let searched =
        Band { low: settings.band.low.max(band.low), high: settings.band.high.min(band.high) };
    let mut found = Vec::new();
    if searched.width() > 0.0 {
        found = receiver.search_window(window.samples.view(), searched, is_brief, priors)?;
    }
    let found: Vec<_> = found.into_iter().map(|d| d.map_extent(Extent::into_located)).collect();
    let to_region = |(span, band): (Range<u64>, Band)| Region {
        span: span.start + window.start..span.end + window.start,
        band,
    };
    let mut explained: Vec<Region> = found.iter().flat_map(list_regions).map(to_region).collect();
    // Alone, this region cannot be merged into a signal's similar band.
    let whole = Region { span: window.span(), band: Band::COMPLEX };
    if explained.contains(&whole) {
        explained = vec![whole];
    }
    Ok((found, analyser.analyse_window(window, &explained)?))
}

/// The samples and frequencies that `decided` explains.
fn list_regions(decided: &DecidedSegment) -> impl Iterator<Item = (Range<u64>, Band)> {
    let bursts = decided.extent().bursts.iter();
    let own = bursts.filter_map(|burst| Some((burst.to_span(), decided.band()?)));
    own.chain(decided.hypothesis().into_iter().flat_map(|h| h.spent_regions.iter().cloned()))
}
