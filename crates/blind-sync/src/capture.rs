//! The analysis of a whole capture: a stream that ends.

use crate::analyser::Analyser;
use crate::detection::{PreparedWindow, SpectrumSummary, SummaryBuilder, detect_tracks};
use crate::error::Error;
use crate::recover::{self, TrackContext};
use crate::settings::Settings;
use crate::signal::{Signal, SymbolSegment};
use crate::sort::sort_by_key;
use crate::source::Source;
use crate::window::read_windows;

/// The result of [`analyse`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CaptureAnalysis {
    /// The signals, longest first.
    pub signals: Vec<Signal>,
    /// The spectrum and the spectrogram of the whole capture.
    pub overview: SpectrumSummary,
    /// The number of weak tracks that were not analysed because the capture has too many.
    pub skipped_track_count: usize,
}

/// Detects the signals of a capture, and recovers the symbols of the linearly modulated ones.
///
/// Every burst is demodulated, but each signal keeps only about [`Settings::max_symbols`], spread
/// over its active time; an [`Analyser`] returns them all. `progress` receives the fraction of the
/// capture that is done, 0 to 1.
///
/// # Errors
/// If a setting is out of range; if the capture is too short, has too many antennas or holds a NaN
/// or an infinity; or if `source` fails.
pub fn analyse(
    source: &dyn Source,
    settings: &Settings,
    progress: &(dyn Fn(f64) + Sync),
) -> Result<CaptureAnalysis, Error> {
    let mut analyser = Analyser::new(settings)?;
    let (mut signals, mut skipped_track_count) = (Vec::<Signal>::new(), 0);
    for window in read_windows(source) {
        let window = window?;
        let analysis = analyser.analyse_window(&window, &[])?;
        skipped_track_count += analysis.skipped_track_count;
        for signal in analysis.signals {
            match signals.iter_mut().find(|known| known.transmitter == signal.transmitter) {
                Some(known) => known.merge(signal),
                None => signals.push(signal),
            }
        }
        signals.iter_mut().for_each(|signal| subsample_symbols(signal, settings.max_symbols));
        progress(window.span().end as f64 / source.samples() as f64);
    }
    sort_by_key(&mut signals, |signal| -(signal.duration() as f64));
    Ok(CaptureAnalysis { signals, overview: analyser.summarise_spectrum(), skipped_track_count })
}

/// Keeps about `max_symbols` of `signal`, in the segments nearest to equally spaced instants.
fn subsample_symbols(signal: &mut Signal, max_symbols: usize) {
    let segments = &mut signal.symbol_segments;
    let total: usize = segments.iter().map(|segment| segment.symbols.samples()).sum();
    if total <= max_symbols {
        return;
    }
    let count = (segments.len() as f64 * max_symbols as f64 / total as f64).round().max(1.0);
    let (first, last) = (segments[0].span.start, segments[segments.len() - 1].span.start);
    let mut kept: Vec<SymbolSegment> = Vec::new();
    for i in 0..count as usize {
        let instant = first + ((last - first) as f64 * (i as f64 + 0.5) / count) as u64;
        let nearest = (0..segments.len()).min_by_key(|&i| segments[i].span.start.abs_diff(instant));
        kept.extend(nearest.map(|index| segments.remove(index)));
    }
    kept.iter_mut().for_each(|segment| *segment = segment.window(0..max_symbols));
    sort_by_key(&mut kept, |segment| segment.span.start as f64);
    *segments = kept;
}

/// Estimates the symbol rate, in cycles per sample, of the signal with the most energy that has
/// one, in the first window that has such a signal.
///
/// It finds the cyclic frequency of the squared envelope and refines it by timing recovery, without
/// the pulse fit, the equaliser and the waveform tests of [`analyse`].
///
/// # Errors
/// As [`analyse`].
pub fn estimate_symbol_rate(
    source: &dyn Source,
    settings: &Settings,
) -> Result<Option<f64>, Error> {
    settings.validate()?;
    for window in read_windows(source) {
        let window = PreparedWindow::new(window?.samples.view());
        let (mut tracks, _) = detect_tracks(&window, settings.band);
        sort_by_key(&mut tracks, |track| -track.energy());
        for track in &tracks {
            let rate =
                recover::estimate_track_symbol_rate(&TrackContext::new(&window, track, settings));
            if rate.is_some() {
                return Ok(rate);
            }
        }
    }
    Ok(None)
}

impl SpectrumSummary {
    /// Reads the whole of `source`.
    ///
    /// # Errors
    /// If the capture is too short, has too many antennas or holds a NaN or an infinity, or if
    /// `source` fails.
    pub fn from_source(source: &dyn Source) -> Result<Self, Error> {
        let mut builder = SummaryBuilder::default();
        for window in read_windows(source) {
            builder.add_window(&PreparedWindow::new(window?.samples.view()));
        }
        Ok(builder.build())
    }
}
