//! What every stage of a track's analysis knows, and the signals built from it.

use std::ops::RangeInclusive;

use super::segment::BurstSegment;
use crate::band::Band;
use crate::candidate::{SignalCandidate, SymbolMetrics};
use crate::detection::{PreparedWindow, Surroundings, Track};
use crate::families::statistics::{Statistics, TrackStatistics, TrackSymbols};
use crate::families::{CarrierLine, Family, select_family};
use crate::settings::Settings;
use crate::signal::{Signal, Waveform};

/// The width of a tone's main lobe, in spectrogram bins.
const TONE_WIDTH_BINS: f64 = 3.0;
/// A given symbol rate is refined within these factors.
const GIVEN_RATE_FACTORS: RangeInclusive<f64> = 0.99..=1.01;
/// The symbol rate lies within these multiples of the detected bandwidth. Drift, side lobes and the
/// receiver's passband widen a detected band; noise narrows it.
const RATE_TO_BANDWIDTH_RATIOS: RangeInclusive<f64> = 0.08..=1.35;
/// Above this many symbols per sample, the band edges that carry the timing are aliased.
const MAX_SYMBOL_RATE: f64 = 0.85;

pub(crate) struct TrackContext<'a> {
    pub(super) window: &'a PreparedWindow,
    pub(super) surroundings: Surroundings,
    pub(crate) track: &'a Track,
    pub(crate) settings: &'a Settings,
    /// The detector's FFT size.
    pub(crate) fft_size: usize,
    /// Whether the track joins several narrow tracks of similar density.
    pub(crate) is_tone_group: bool,
}

impl<'a> TrackContext<'a> {
    pub(crate) fn new(
        window: &'a PreparedWindow,
        track: &'a Track,
        settings: &'a Settings,
    ) -> Self {
        let surroundings = Surroundings::measure(window, track.band(), &track.spans());
        let fft_size = window.fft_size();
        Self { window, surroundings, track, settings, fft_size, is_tone_group: false }
    }

    /// The symbol rates to search.
    pub(super) fn symbol_rate_range(&self) -> RangeInclusive<f64> {
        let (width, ratios) = (self.track.band().width(), RATE_TO_BANDWIDTH_RATIOS);
        match self.settings.samples_per_symbol {
            Some(sps) => GIVEN_RATE_FACTORS.start() / sps..=GIVEN_RATE_FACTORS.end() / sps,
            None => ratios.start() * width..=(ratios.end() * width).min(MAX_SYMBOL_RATE),
        }
    }

    /// The track's family, given the `vote` of its segments.
    pub(super) fn classify_track(
        &self,
        vote: Option<&Family>,
        symbols: TrackSymbols,
    ) -> Option<&'static Family> {
        select_family(Statistics::Track(&TrackStatistics {
            vote: vote.map(|family| family.waveform),
            symbols,
            width_bins: self.track.band().width() * self.fft_size as f64,
            width: self.track.band().width(),
            time_bandwidth: self.track.band().width() * self.track.duration() as f64,
            is_tone_group: self.is_tone_group,
        }))
    }

    pub(super) fn build_candidate_without_rate(
        &self,
        vote: Option<&Family>,
        segments: &[&BurstSegment],
    ) -> Option<SignalCandidate> {
        let family = self.classify_track(vote, TrackSymbols::Absent)?;
        let mut signal = self.build_signal(family.waveform, segments);
        let track_width = signal.band.width();
        let width = match family.carrier_line {
            CarrierLine::Absent => None,
            CarrierLine::WithSidebands => Some(track_width),
            CarrierLine::Alone => Some(TONE_WIDTH_BINS / self.fft_size as f64),
        };
        let carrier = segments.iter().find_map(|segment| segment.tone_frequency());
        if let Some((carrier, width)) = carrier.zip(width) {
            signal.band = Band::around(carrier, width);
            signal.power_density *= track_width / signal.band.width();
        }
        Some(SignalCandidate::new(signal, family, SymbolMetrics::default(), self.track))
    }

    pub(super) fn build_signal(&self, waveform: Waveform, segments: &[&BurstSegment]) -> Signal {
        Signal {
            bursts: segments.iter().map(|segment| segment.baseband.span.clone()).collect(),
            band: self.track.band(),
            power_density: self.track.power_density(),
            noise_density: self.surroundings.noise_density,
            transmitter: Default::default(),
            waveform,
            symbol_rate: None,
            shape: None,
            spectral_snr: None,
            symbol_segments: Vec::new(),
        }
    }
}
