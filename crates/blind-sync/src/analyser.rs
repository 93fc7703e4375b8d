//! The analysis of a stream, one window at a time.

use std::ops::Range;

use crate::band::Band;
use crate::detection::{PreparedWindow, SpectrumSummary, SummaryBuilder, detect_tracks};
use crate::error::Error;
use crate::search::WindowSearch;
use crate::settings::Settings;
use crate::signal::Signal;
use crate::sort::sort_by_key;
use crate::span::merge_spans;
use crate::spent::SpentEnergy;
use crate::transmitters::Transmitters;
use crate::window::Window;
use crate::{select, source};

/// A time-frequency rectangle of a stream.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// The indices of its samples in the stream.
    pub span: Range<u64>,
    /// Its frequencies.
    pub band: Band,
}

/// The result of [`Analyser::analyse_window`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WindowAnalysis {
    /// The signals, longest first. Their sample indices are those of the stream.
    pub signals: Vec<Signal>,
    /// The density of the window's noise floor, summed over the antennas.
    pub noise_density: f64,
    /// The number of weak tracks that were not analysed because the window has too many.
    pub skipped_track_count: usize,
}

/// Finds and demodulates the signals in consecutive windows of one stream, and remembers their
/// transmitters. Its memory is bounded, and its results do not depend on the number of threads.
#[derive(Clone, Debug)]
pub struct Analyser {
    settings: Settings,
    transmitters: Transmitters,
    summary: SummaryBuilder,
}

impl Analyser {
    /// An analyser that knows no transmitter yet.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        settings.validate()?;
        let (transmitters, summary) = Default::default();
        Ok(Self { settings: settings.clone(), transmitters, summary })
    }

    /// The signals of the stream's next `window`, other than those in the `explained` regions and
    /// their side lobes, harmonics and images.
    ///
    /// # Errors
    /// If the window is too short, has too many antennas or holds a NaN or an infinity.
    pub fn analyse_window(
        &mut self,
        window: &Window,
        explained: &[Region],
    ) -> Result<WindowAnalysis, Error> {
        source::validate(&window.samples.view())?;
        let (regions, window_band) = (group_by_band(explained, window.span()), window.band());
        let is_explained = regions.iter().any(|(band, spans)| {
            spans[0] == (0..window.samples.samples() as u64)
                && band.overlap(window_band) >= window_band.width()
        });
        source::check_finite(window.samples.view(), window.start)?;
        let prepared = match is_explained && !self.settings.summarises_spectrum {
            true => PreparedWindow::from_excerpts(window.samples.view()),
            false => PreparedWindow::new(window.samples.view()),
        };
        if self.settings.summarises_spectrum {
            self.summary.add_window(&prepared);
        }
        let noise_density = prepared.estimate_noise_density();
        if is_explained {
            return Ok(WindowAnalysis {
                signals: Vec::new(),
                noise_density,
                skipped_track_count: 0,
            });
        }
        let mut spent = SpentEnergy::new(&prepared);
        regions.into_iter().for_each(|(band, spans)| spent.spend_region(band, spans));
        let (tracks, skipped_track_count) = detect_tracks(&prepared, self.settings.band);
        let search = WindowSearch {
            window: &prepared,
            settings: &self.settings,
            transmitters: &self.transmitters,
            is_long_stream: window.start > 0,
        };
        let candidates = search.analyse_tracks(tracks, spent.clone());
        let mut selected = select::select_candidates(&prepared, candidates, spent);
        sort_by_key(&mut selected, |candidate| -(candidate.signal.duration() as f64));
        let mut signals = Vec::new();
        for mut candidate in selected {
            self.transmitters.register_candidate(&mut candidate);
            candidate.signal.shift_indices(window.start);
            signals.push(candidate.signal);
        }
        Ok(WindowAnalysis { signals, noise_density, skipped_track_count })
    }

    /// The spectrum and the spectrogram of the windows so far.
    pub fn summarise_spectrum(&self) -> SpectrumSummary {
        self.summary.build()
    }
}

/// Regions whose bands have this intersection over union are one transmitter's.
const SAME_BAND_IOU: f64 = 0.9;

/// The distinct bands of `regions`, each with its spans in `window`, from the window's start.
fn group_by_band(regions: &[Region], window: Range<u64>) -> Vec<(Band, Vec<Range<u64>>)> {
    let to_relative = |index: u64| index.clamp(window.start, window.end) - window.start;
    let mut groups: Vec<(Band, Vec<Range<u64>>)> = Vec::new();
    for Region { span, band } in regions {
        let span = to_relative(span.start)..to_relative(span.end);
        if span.is_empty() || !(0.0..=f64::MAX).contains(&band.width()) {
            continue;
        }
        let band = Band::around(band.centre(), band.width().clamp(f64::EPSILON, 1.0));
        match groups.iter_mut().find(|group| group.0.intersection_over_union(band) > SAME_BAND_IOU)
        {
            Some((_, spans)) => spans.push(span),
            None => groups.push((band, vec![span])),
        }
    }
    groups.into_iter().map(|(band, spans)| (band, merge_spans(spans))).collect()
}
