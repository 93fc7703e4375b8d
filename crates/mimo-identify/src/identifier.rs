//! The entry point: options in, answers out.

use std::fmt;
use std::sync::Arc;

use blind_sync::{Source, SpectrumSummary};
use mimo_core::FrameView;

use crate::answer::Answer;
use crate::capture::examine_capture;
use crate::clipping::ClippingMonitor;
use crate::context::Context;
use crate::decided_segment::DecidedSegment;
use crate::error::Error;
use crate::frames::examine_frame;
use crate::options::Options;
use crate::pilots::PilotReceiver;
use crate::pool::{examine_pooled_captures, examine_pooled_frames};
use crate::priors::Priors;
use crate::receiver::Receiver;
use crate::rows::answer_rows_apart;
use crate::sequence::{SlicerSet, TemplateCache};
use crate::windows::read_long_windows;

/// Identifies signals. Prepare it once, and share it between threads.
#[derive(Clone)]
pub struct Identifier {
    options: Options,
    receiver: Arc<Receiver>,
    slicers: Arc<SlicerSet>,
    pilots: Option<Arc<PilotReceiver>>,
}

/// The result for a capture.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Capture {
    /// One answer for each signal, longest first; a single `no-signal` where there is none.
    pub answers: Vec<Answer>,
    /// The capture's spectrum and spectrogram.
    pub overview: SpectrumSummary,
}

impl Identifier {
    /// Validates the options and prepares the signal models.
    ///
    /// # Errors
    ///
    /// If an option is out of range, the candidates are empty or repeated, the pilots conflict with
    /// the counting method, or the trained model cannot read samples.
    pub fn new(mut options: Options) -> Result<Self, Error> {
        options.validate()?;
        options.apply_model_defaults()?;
        let pilots = options.pilots.as_ref().map(|pilots| PilotReceiver::new(pilots, &options));
        let pilots = pilots.transpose()?.map(Arc::new);
        let receiver = Arc::new(Receiver::new(&options.candidates)?);
        Ok(Self {
            receiver,
            slicers: Arc::new(SlicerSet::new(&options.candidates)),
            pilots,
            options,
        })
    }

    /// This identifier with other values for these three [`Options`]. It shares all that has been
    /// prepared, so it is the fast way to process many short recordings.
    ///
    /// # Errors
    ///
    /// [`Error::BadOption`] if a value is out of range.
    pub fn with_tuning(
        &self,
        sample_rate: Option<f64>,
        centre_frequency: Option<f64>,
        band: Option<(f64, f64)>,
    ) -> Result<Self, Error> {
        let mut identifier = self.clone();
        identifier.options = Options { sample_rate, centre_frequency, band, ..identifier.options };
        identifier.options.validate()?;
        Ok(identifier)
    }

    /// The options in use.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// One answer for each signal of `frame`, longest first. A signal that changes its modulation or
    /// its count has one for each.
    ///
    /// # Errors
    ///
    /// If a sample is not finite, or the frame has too few samples or too many antennas.
    pub fn identify(&self, frame: FrameView<'_>) -> Result<Vec<Answer>, Error> {
        self.identify_pooled(&[frame])
    }

    /// As [`identify`](Self::identify), for frames that share a transmitter but not a channel.
    /// Frames that agree share an answer.
    ///
    /// # Errors
    ///
    /// As [`identify`](Self::identify), for any of the frames.
    pub fn identify_pooled(&self, frames: &[FrameView<'_>]) -> Result<Vec<Answer>, Error> {
        frames.iter().try_for_each(|frame| frame.check_finite())?;
        let context = self.build_context();
        let decided = match frames {
            [frame] if self.options.is_capture() => {
                return self.identify_source(frame, &|_| ());
            }
            [frame] => examine_frame(&context, *frame, &mut TemplateCache::default())?,
            _ if self.options.is_capture() => examine_pooled_captures(&context, frames)?,
            _ => examine_pooled_frames(&context, frames)?,
        };
        let mut monitor = ClippingMonitor::default();
        frames.iter().for_each(|&frame| monitor.observe(frame));
        Ok(self.build_answers(decided, monitor))
    }

    /// The answers for a matrix that does not state what its rows are, given the `joint` answers
    /// that take them as antennas. If the rows share no signal, each is answered as a frame of its
    /// own, with a warning; otherwise the result is `joint`.
    ///
    /// # Errors
    ///
    /// As [`identify`](Self::identify).
    pub fn separate_unrelated_rows(
        &self,
        matrix: FrameView<'_>,
        joint: Vec<Answer>,
    ) -> Result<Vec<Answer>, Error> {
        if self.pilots.is_some() {
            return Ok(joint);
        }
        Ok(answer_rows_apart(matrix, &joint, |row| self.identify(row))?.unwrap_or(joint))
    }

    /// Identifies the signals of a capture of any length, without pilots, in bounded memory.
    /// Samples that prove to be symbols already are answered as such.
    ///
    /// `progress` receives the fraction of the capture that has been read, from 0 to 1.
    ///
    /// # Errors
    ///
    /// [`Error::Capture`] if `source` fails, has a sample that is not finite, or has too few
    /// samples or too many antennas.
    pub fn identify_capture(
        &self,
        source: &dyn Source,
        progress: &(dyn Fn(f64) + Sync),
    ) -> Result<Capture, Error> {
        self.examine_source(source, progress, true)
    }

    /// The answers of [`identify_capture`](Self::identify_capture), without the cost of its spectrum.
    ///
    /// # Errors
    ///
    /// As [`identify_capture`](Self::identify_capture).
    pub fn identify_source(
        &self,
        source: &dyn Source,
        progress: &(dyn Fn(f64) + Sync),
    ) -> Result<Vec<Answer>, Error> {
        Ok(self.examine_source(source, progress, false)?.answers)
    }

    fn examine_source(
        &self,
        source: &dyn Source,
        progress: &(dyn Fn(f64) + Sync),
        summarises_spectrum: bool,
    ) -> Result<Capture, Error> {
        let mut context = self.build_context();
        context.settings.summarises_spectrum = summarises_spectrum;
        context.priors.pilots = None;
        let mut monitor = ClippingMonitor::default();
        let windows = read_long_windows(source, self.options.sample_rate).inspect(|window| {
            if let Ok(window) = window {
                monitor.observe(window.samples.view());
                progress(window.span().end as f64 / source.samples() as f64);
            }
        });
        let (decided, overview) = examine_capture(&context, windows)?;
        Ok(Capture { answers: self.build_answers(decided, monitor), overview })
    }

    pub(crate) fn build_context(&self) -> Context<'_> {
        let (receiver, slicers) = (&*self.receiver, &*self.slicers);
        Context {
            receiver,
            slicers,
            priors: self.priors(),
            settings: self.options.capture_settings(),
        }
    }

    fn priors(&self) -> Priors<'_> {
        Priors {
            sample_rate: self.options.sample_rate,
            excluded_modulations: &self.options.excluded_modulations,
            samples_per_symbol: self.options.sps,
            rolloff: self.options.rolloff,
            is_band_restricted: self.options.band.is_some(),
            max_symbols: self.options.max_symbols,
            pilots: self.pilots.as_deref(),
            trained_model: self.options.model.as_deref(),
        }
    }

    pub(crate) fn build_answers(
        &self,
        decided: Vec<DecidedSegment>,
        monitor: ClippingMonitor,
    ) -> Vec<Answer> {
        let clipping = monitor.into_warning();
        let build_answer = |mut segment: DecidedSegment| {
            if let Some(warning) = clipping {
                segment.add_warning(warning);
            }
            Answer::new(segment, self.options.sample_rate, self.options.centre_frequency)
        };
        decided.into_iter().map(build_answer).collect()
    }
}

impl fmt::Debug for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identifier").field("options", &self.options).finish_non_exhaustive()
    }
}
