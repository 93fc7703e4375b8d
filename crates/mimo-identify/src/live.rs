//! Identification of samples as they arrive.

use blind_sync::{Window, WindowSplitter};
use mimo_core::FrameView;

use crate::answer::Answer;
use crate::capture::CaptureState;
use crate::clipping::ClippingMonitor;
use crate::decided_segment::DecidedSegment;
use crate::detector::Detector;
use crate::error::Error;
use crate::extent::Extent;
use crate::frames::examine_frame;
use crate::grouping::Groups;
use crate::identifier::Identifier;
use crate::sequence::TemplateCache;
use crate::windows::MIN_WINDOW_SECONDS;

/// Without a sample rate, times are those of a stream at this rate, in Hz: about the lowest at
/// which common receivers deliver samples.
const DEFAULT_SAMPLE_RATE: f64 = 250e3;
/// Longer windows cost memory and gain nothing, unless a search needs them.
const MAX_WINDOW_SAMPLES: f64 = (1 << 20) as f64;
/// An unbroken signal is reported once it has lasted this many seconds.
const REPORT_INTERVAL_SECONDS: f64 = 5.0;
/// A burst that ends within this fraction of a window from its end may continue in the next.
const OPEN_END_FRACTION: f64 = 0.01;

/// Identifies the signals of a stream of any length as its samples arrive, in constant memory.
///
/// A burst is answered within two seconds of signal after it ends, together with the bursts near it
/// that agree. An unbroken signal is answered about every five seconds. Sample indices count from
/// the stream's start, and the answers do not depend on the sizes of the pushes.
///
/// ```
/// use mimo_identify::{Frame, Identifier, LiveIdentifier, Options, Verdict};
///
/// let identifier = Identifier::new(Options { sample_rate: Some(48e3), ..Options::default() })?;
/// let mut live = LiveIdentifier::new(&identifier, 1)?;
/// for _ in 0..10 {
///     for answer in live.push_samples(Frame::zeros(1, 1000).view())? {
///         println!("{:?} from sample {}", answer.modulation, answer.start);
///     }
/// }
/// assert_eq!(live.finish()?[0].verdict, Verdict::NoSignal);
/// # Ok::<(), mimo_identify::Error>(())
/// ```
pub struct LiveIdentifier {
    splitter: WindowSplitter,
    state: StreamState,
}

struct StreamState {
    identifier: Identifier,
    detector: Detector,
    capture: CaptureState,
    /// For a stream of symbols.
    templates: TemplateCache,
    /// The signals that are still on.
    groups: Groups,
    report_interval: u64,
    has_answers: bool,
}

impl LiveIdentifier {
    /// An empty stream on `antennas` antennas, with the options of `identifier`.
    ///
    /// # Errors
    ///
    /// [`Error::Capture`] if `antennas` is 0 or above [`MAX_ANTENNAS`](crate::MAX_ANTENNAS).
    pub fn new(identifier: &Identifier, antennas: usize) -> Result<Self, Error> {
        let options = identifier.options();
        let sample_rate = options.sample_rate.unwrap_or(DEFAULT_SAMPLE_RATE);
        let mut settings = options.capture_settings();
        settings.samples_per_symbol.take_if(|_| !options.is_capture());
        let state = StreamState {
            identifier: identifier.clone(),
            detector: Detector::new(&settings)?,
            capture: CaptureState::default(),
            templates: TemplateCache::default(),
            groups: Groups::new(options.max_symbols),
            report_interval: (REPORT_INTERVAL_SECONDS * sample_rate) as u64,
            has_answers: false,
        };
        // The splitter holds one second at the rate that it is given.
        let max_length = MAX_WINDOW_SAMPLES.max(2.0 * MIN_WINDOW_SECONDS * sample_rate);
        Ok(Self {
            splitter: WindowSplitter::new(antennas, Some(sample_rate.min(max_length)))?,
            state,
        })
    }

    /// Appends `samples` to the stream, and returns the answers that are now final, in the order of
    /// their starts within each second.
    ///
    /// # Errors
    ///
    /// [`Error::Capture`] if `samples` has another number of antennas than the stream, or a sample
    /// that is not finite. Nothing is appended then.
    pub fn push_samples(&mut self, samples: FrameView<'_>) -> Result<Vec<Answer>, Error> {
        let mut answers = Vec::new();
        for window in self.splitter.push(samples)? {
            answers.extend(self.state.examine_window(window, false)?);
        }
        Ok(answers)
    }

    /// Ends the stream, and returns the answers that were pending. A stream that held nothing gets
    /// one `no-signal`.
    ///
    /// # Errors
    ///
    /// [`Error::Capture`] if the stream has fewer than [`MIN_SAMPLES`](crate::MIN_SAMPLES).
    pub fn finish(mut self) -> Result<Vec<Answer>, Error> {
        self.state.examine_window(self.splitter.finish()?, true)
    }
}

impl std::fmt::Debug for LiveIdentifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let identifier = &self.state.identifier;
        f.debug_struct("LiveIdentifier").field("identifier", identifier).finish_non_exhaustive()
    }
}

impl StreamState {
    fn examine_window(&mut self, window: Window, is_last: bool) -> Result<Vec<Answer>, Error> {
        let (context, span) = (self.identifier.build_context(), window.span());
        let mut monitor = ClippingMonitor::default();
        monitor.observe(window.samples.view());
        if self.identifier.options().is_capture() {
            let detected = self.detector.detect_signals(&context, window)?;
            self.groups.add_segments(self.capture.examine_window(&context, detected)?);
        } else {
            let decided = examine_frame(&context, window.samples.view(), &mut self.templates)?;
            let signals = decided.into_iter().filter(DecidedSegment::is_signal);
            let located = signals.map(|each| each.map_extent(Extent::into_located));
            self.groups.add_segments(located.map(|each| each.shift_indices(span.start)));
        }
        let open_end = span.end - (OPEN_END_FRACTION * (span.end - span.start) as f64) as u64;
        let mut finished = self.groups.take_final(|group| {
            // Only one unbroken burst may wait: earlier bursts of its group would wait with it.
            let extent = group.extent().clone().normalise();
            let is_open = matches!(extent.bursts[..], [only] if only.to_span().end >= open_end);
            is_last || !is_open || extent.length >= self.report_interval
        });
        self.has_answers |= !finished.is_empty();
        if is_last && !self.has_answers {
            finished.push(self.capture.take_noise(&context, span.end));
        }
        Ok(self.identifier.build_answers(finished, monitor))
    }
}
