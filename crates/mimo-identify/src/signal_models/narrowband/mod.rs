//! FSK, on-off keying, chirps, analogue signals and tones: the models of `modclass_narrowband`.

mod hypothesis;

use blind_sync::{Waveform as Family, read_window};
use mimo_core::{Frame, FrameView};
use mimo_dsp::stats::strongest_channel;
use modclass_narrowband::{Band, Modulation, Region, SearchResult, Settings};

use super::interface::SignalModel;
use crate::error::Error;
use crate::hypothesis::{GoodnessOfFit, Hypothesis, Score, Waveform};
use crate::priors::Priors;
use crate::reason::Reason;
use crate::segment::{Samples, Segment, SegmentStatistics, Window};
use hypothesis::build_hypothesis;

/// A detected band is searched with this multiple of its width, for skirts below the noise.
const BAND_MARGIN: f64 = 1.5;
/// The narrowest band that is searched, in cycles per sample: a line in the coarsest spectrogram.
const MIN_BAND_WIDTH: f64 = 0.01;
/// The most samples of a segment that are read.
const MAX_SEGMENT_SAMPLES: u64 = 1 << 21;

pub(super) struct NarrowbandModel;

impl SignalModel for NarrowbandModel {
    fn screen(&self, statistics: &SegmentStatistics) -> Option<Score> {
        let is_other = matches!(statistics.family?, Family::Linear | Family::Multicarrier);
        (!is_other).then_some(Score::SUPPORTED)
    }

    fn fit(&self, segment: &Segment<'_>, _: &Priors<'_>) -> Result<Vec<Hypothesis>, Error> {
        let Some(detection) = segment.detection else { return Ok(Vec::new()) };
        let detected = detection.signal.band;
        let width = (BAND_MARGIN * detected.width()).clamp(MIN_BAND_WIDTH, 1.0);
        let settings =
            Settings { band: Band { centre: detected.centre(), width }, explained: Vec::new() };
        let (start, result) = match segment.samples {
            Samples::Frames(frames) => {
                (0, frames.first().map(|&frame| search_frame(frame, &settings)))
            }
            Samples::Spans { source, spans } => {
                let start = spans.first().map_or(0, |span| span.start);
                let end = spans.last().map_or(0, |span| span.end).min(start + MAX_SEGMENT_SAMPLES);
                let mut frame = Frame::default();
                read_window(source, start..end, &mut frame)?;
                (start, Some(search_frame(frame.view(), &settings)))
            }
        };
        let is_located = matches!(segment.samples, Samples::Spans { .. });
        let signals = result.into_iter().flat_map(|result| result.signals);
        // A line or a sliver within the detected band does not explain it.
        let mut signals = signals.filter(|signal| {
            signal.band.contains(detected.centre())
                && signal.band.width * MAX_WIDTH_RATIO > detected.width()
        });
        let hypothesis = match signals.next() {
            Some(signal) => {
                let mut hypothesis = build_hypothesis(signal, start);
                hypothesis.extent = hypothesis.extent.filter(|_| is_located);
                Some(hypothesis)
            }
            None => select_waveform(detection.signal.waveform).map(|waveform| {
                let goodness_of_fit = GoodnessOfFit::Rejected(Reason::NoWaveformFits);
                let hypothesis = Hypothesis::new(Some(waveform), Score::SUPPORTED, goodness_of_fit);
                Hypothesis { parameters: detection.parameters(), ..hypothesis }
            }),
        };
        Ok(Vec::from_iter(hypothesis))
    }

    fn search(&self, window: &Window<'_>, _: &Priors<'_>) -> Result<Vec<Hypothesis>, Error> {
        let explained = window.explained.iter().flat_map(list_regions).collect();
        let settings = Settings { band: convert_band(window.band), explained };
        let result = search_frame(window.frame, &settings);
        if has_ook(&result) && !confirm_ook(window.frame, &settings) {
            return Ok(Vec::new());
        }
        let mut hypotheses: Vec<Hypothesis> =
            result.signals.into_iter().map(|signal| build_hypothesis(signal, 0)).collect();
        if let Some(first) = hypotheses.first_mut() {
            let convert = |Region { span, band }| {
                (
                    span.start as u64..span.end as u64,
                    blind_sync::Band::around(band.centre, band.width),
                )
            };
            // A signal on one antenna says nothing about the spectrum of the others.
            first.spent_regions = match result.is_complete && window.frame.antennas() == 1 {
                true => vec![(0..window.frame.samples() as u64, blind_sync::Band::COMPLEX)],
                false => result.explained.into_iter().map(convert).collect(),
            };
        }
        Ok(hypotheses)
    }
}

/// A detected band is at most this multiple of the signal that explains it.
const MAX_WIDTH_RATIO: f64 = 4.0;

fn search_frame(frame: FrameView<'_>, settings: &Settings) -> SearchResult {
    modclass_narrowband::search(strongest_channel(frame.rows()), settings)
}

fn has_ook(result: &SearchResult) -> bool {
    result.signals.iter().any(|signal| signal.modulation == Modulation::Ook)
}

/// Whether the second strongest antenna, if there is one, shows on-off keying too. Two binary
/// streams can cancel on one antenna, but a transmitter that is off is off on all.
fn confirm_ook(frame: FrameView<'_>, settings: &Settings) -> bool {
    let strongest = strongest_channel(frame.rows());
    let others = frame.rows().filter(|row| !std::ptr::eq(*row, strongest));
    frame.antennas() == 1
        || has_ook(&modclass_narrowband::search(strongest_channel(others), settings))
}

/// The family that blind statistics suggest, for a signal that no model fits.
fn select_waveform(family: Family) -> Option<Waveform> {
    match family {
        Family::ConstantEnvelope => Some(Waveform::Fsk),
        Family::Amplitude => Some(Waveform::Ook),
        Family::Tone => Some(Waveform::Tone),
        _ => None,
    }
}

fn convert_band(band: blind_sync::Band) -> Band {
    Band { centre: band.centre(), width: band.width() }
}

/// The samples and frequencies that another model's `hypothesis` explains.
fn list_regions(hypothesis: &Hypothesis) -> impl Iterator<Item = Region> {
    let parameters = &hypothesis.parameters;
    let band = parameters.carrier_offset.zip(parameters.bandwidth);
    let spans =
        hypothesis.extent.clone().into_iter().flat_map(|extent| extent.into_located().bursts);
    let own = spans
        .filter_map(move |burst| Some((burst.to_span(), Band { centre: band?.0, width: band?.1 })));
    let spent =
        hypothesis.spent_regions.iter().map(|(span, band)| (span.clone(), convert_band(*band)));
    own.chain(spent)
        .map(|(span, band)| Region { span: span.start as usize..span.end as usize, band })
}
