//! Wideband energy detection on the spectrogram of one window.

mod band_detector;
mod band_set;
mod kernels;
mod prepared;
mod regions;
mod spectrogram;
mod stationarity;
mod summary;
mod surroundings;
mod tracks;

pub(crate) use prepared::PreparedWindow;
pub(crate) use regions::TimeFrequencyRegion;
pub use summary::SpectrumSummary;
pub(crate) use summary::SummaryBuilder;
pub(crate) use surroundings::Surroundings;
pub(crate) use tracks::{Track, merge_fsk_tones};

use crate::band::Band;
use regions::RegionDetector;

/// The tracks of `window` within `band`, by descending power density, and the number of others
/// that exceed the limits on time and memory.
pub(crate) fn detect_tracks(window: &PreparedWindow, band: Band) -> (Vec<Track>, usize) {
    let limits = if window.front_end.is_real { band.within(Band::REAL) } else { Some(band) };
    let Some(limits) = limits else { return (Vec::new(), 0) };
    let (regions, skipped_band_count) = RegionDetector { window, limits }.detect_regions();
    let (tracks, skipped_track_count) = tracks::link_regions(regions);
    (tracks, skipped_band_count + skipped_track_count)
}
