//! Successive detection: the strongest band is classified and spent, until only noise is left.

use std::ops::Range;

use mimo_core::C32;
use mimo_dsp::fft::next_fast_length;
use mimo_dsp::vector::{mean_power, mean_square};

use crate::band::{Band, Region, merge_spans};
use crate::classify::Scope;
use crate::detection::preprocess::{Normalised, normalise};
use crate::detection::profile::Profile;
use crate::detection::spectrogram::Spectrogram;
use crate::detection::spurious::{find_explained_bands, predict_skirt};
use crate::merge::insert_signal;
use crate::modulation::Modulation;
use crate::peak::{Recording, find_outer_band};
use crate::signal::Signal;

/// The fewest samples that are searched.
const MIN_SAMPLES: usize = 256;
/// The most peaks that are examined, and the most of those without a fit.
const MAX_PEAKS: usize = 32;
const MAX_UNEXPLAINED_PEAKS: usize = 4;
/// An offset with this fraction of the remaining power may be the carrier of a signal.
const MIN_DC_CARRIER_RATIO: f64 = 0.2;
/// Its sidebands then give |E z²| this fraction of that power; a gain error of 2% does so too.
const MIN_SIDEBAND_NONCIRCULARITY: f64 = 0.02;
/// Most recordings have an offset, so it is the carrier of AM only with this probability.
const MIN_DC_AM_PROBABILITY: f64 = 0.95;
/// A peak with less than this fraction (−18 dB) of an identified signal's power is negligible
const NEGLIGIBLE_POWER_RATIO: f64 = 0.016;
/// if it is a line, as a receiver's spurs are, or within this ratio (10 dB) of the noise.
const MIN_CLEAR_SNR: f32 = 10.0;
/// A line within this ratio (13 dB) of the noise is a spur beside any identified signal.
const MAX_SPUR_SNR: f32 = 20.0;
/// Any peak within this ratio (3 dB) of the noise is negligible beside an identified signal.
const MIN_SIGNIFICANT_SNR: f32 = 2.0;
/// A longer recording is filtered only for a peak that is identified in an excerpt,
const MAX_UNPROBED_SAMPLES: usize = 1 << 18;
/// which has this many samples per reciprocal bandwidth.
const PROBE_TIME_BANDWIDTH: f64 = 4096.0;
/// A band is screened in excerpts of this many samples per reciprocal bandwidth,
const EXCERPT_TIME_BANDWIDTH: f64 = 320.0;
/// of which there is one for each this many lengths of the recording, and at most this many.
const EXCERPT_SPACING: usize = 3;
const MAX_EXCERPTS: usize = 8;

/// What is known before a search.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The frequencies to search. For real samples they must be the positive ones.
    pub band: Band,
    /// The regions that other signals occupy.
    pub explained: Vec<Region>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { band: Band::FULL, explained: Vec::new() }
    }
}

/// The signals of a recording that a model explains.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SearchResult {
    /// The transmitters, strongest band first.
    pub signals: Vec<Signal>,
    /// The regions that hold only these signals, with their skirts, images and harmonics.
    pub explained: Vec<Region>,
    /// Whether nothing but noise and a receiver's spurs is left.
    pub is_complete: bool,
}

/// Finds and names the signals in `samples`. A signal that no model explains is left out, and so is
/// everything if a sample is not finite.
pub fn search(samples: &[C32], settings: &Settings) -> SearchResult {
    let Some(normalised) = normalise(samples).filter(|_| samples.len() >= MIN_SAMPLES) else {
        return SearchResult::default();
    };
    let Normalised { mut samples, dc_offset, scale } = normalised;
    let mut result = Search::new(&samples, settings).run();
    // A carrier at exactly zero frequency was removed with the receiver's offset.
    if result.signals.is_empty() && may_be_carrier(dc_offset, &samples) {
        samples.to_mut().iter_mut().for_each(|z| *z += dc_offset);
        result = Search::new(&samples, settings).run();
        let is_offset = |signal: &Signal| match signal.modulation {
            Modulation::Am => signal.confidence() < MIN_DC_AM_PROBABILITY,
            other => matches!(other, Modulation::Cw | Modulation::Fm),
        };
        if result.signals.iter().any(is_offset) {
            return SearchResult::default();
        }
    }
    result.signals.iter_mut().for_each(|signal| signal.power *= scale * scale);
    result
}

/// Whether `dc_offset` may be the carrier of the `sidebands` that remain without it. Those of a
/// carrier at zero frequency have a fixed phase, so they are not circular.
fn may_be_carrier(dc_offset: C32, sidebands: &[C32]) -> bool {
    let power = mean_power(sidebands);
    f64::from(dc_offset.norm_sqr()) > MIN_DC_CARRIER_RATIO * power
        && mean_square(sidebands).norm() > MIN_SIDEBAND_NONCIRCULARITY * power
}

struct Search<'a> {
    recording: Recording<'a>,
    spectrogram: Spectrogram,
    signals: Vec<Signal>,
    /// The regions of the settings, and then those of the signals found.
    explained: Vec<Region>,
    /// The band and the level of each peak that no model explains.
    rejected: Vec<(Band, f32)>,
    settings: &'a Settings,
}

impl<'a> Search<'a> {
    fn new(samples: &'a [C32], settings: &'a Settings) -> Self {
        let mut spectrogram = Spectrogram::new(samples, settings.band);
        settings.explained.iter().for_each(|region| spectrogram.spend_region(region));
        let recording = Recording::new(samples, &spectrogram, settings.band);
        let explained = settings.explained.clone();
        Self {
            recording,
            spectrogram,
            signals: Vec::new(),
            explained,
            rejected: Vec::new(),
            settings,
        }
    }

    fn run(mut self) -> SearchResult {
        let is_exhausted = (0..MAX_PEAKS).any(|index| !self.examine_peak(index == 0));
        // A carrier is no reason to take a flat spectrum for noise.
        let is_complete =
            is_exhausted && self.rejected.is_empty() && self.measure_identified_power() > 0.0;
        let explained = self.explained.split_off(self.settings.explained.len());
        SearchResult { signals: self.signals, explained, is_complete }
    }

    /// The power of the strongest modulated signal.
    fn measure_identified_power(&self) -> f64 {
        let modulated = self.signals.iter().filter(|signal| signal.modulation != Modulation::Cw);
        modulated.map(|signal| signal.power).fold(0.0, f64::max)
    }

    /// Identifies or rejects the strongest peak, and spends it. Returns whether there was one.
    fn examine_peak(&mut self, is_first: bool) -> bool {
        let profile = self.spectrogram.compute_profile();
        let (level, lobe) = (profile.peak_level(), profile.find_band(1.0, profile.median));
        let is_weak =
            profile.measure_power(lobe) < NEGLIGIBLE_POWER_RATIO * self.measure_identified_power();
        let is_clear = level > MIN_CLEAR_SNR * profile.median;
        tracing::trace!(level, profile.floor, profile.median, ?lobe, is_weak, "peak");
        // A flat spectrum may be one signal that fills the band.
        let is_flat = !(profile.has_signal() || is_first && self.explained.is_empty());
        let is_insignificant =
            !self.signals.is_empty() && level < MIN_SIGNIFICANT_SNR * profile.floor;
        let is_beside_other_family = !self.rejected.is_empty()
            || (!self.settings.explained.is_empty() && self.signals.is_empty());
        let is_exhausted =
            is_flat || is_insignificant || (!is_clear && (is_weak || is_beside_other_family));
        if is_exhausted || self.rejected.len() == MAX_UNEXPLAINED_PEAKS {
            return false;
        }
        let is_skirt = |&(band, peak): &(Band, f32)| {
            f64::from(level / peak) < predict_skirt(band, lobe.centre)
        };
        let all_samples = 0..self.recording.samples.len();
        let is_faint = !self.signals.is_empty() && level < MAX_SPUR_SNR * profile.median;
        let is_negligible = || {
            (is_weak || is_faint)
                && (profile.has_line() || self.recording.is_noise(&profile, lobe, &self.explained))
        };
        if self.rejected.iter().any(is_skirt) || is_negligible() {
            self.spectrogram.spend_region(&Region { span: all_samples, band: lobe });
            return true;
        }
        let found = self.identify_peak(&profile, lobe);
        if found.is_empty() {
            let band = find_outer_band(&profile);
            self.spectrogram.spend_region(&Region { span: all_samples, band });
            self.rejected.push((band, level));
        }
        for signal in found {
            self.spend_signal(&signal, lobe);
            if !(is_weak && signal.modulation == Modulation::Cw) {
                insert_signal(&mut self.signals, signal);
            }
        }
        true
    }

    fn identify_peak(&self, profile: &Profile, lobe: Band) -> Vec<Signal> {
        let rejected: Vec<Band> = self.rejected.iter().map(|&(band, _)| band).collect();
        let samples = self.recording.samples;
        let length = (PROBE_TIME_BANDWIDTH / lobe.width) as usize;
        if samples.len() > MAX_UNPROBED_SAMPLES.max(2 * length) && self.explained.is_empty() {
            let centre = self.spectrogram.select_active_times(lobe, 1)[0];
            let excerpt = self.select_excerpt(centre, length);
            if excerpt.is_other_signal(profile, &rejected) {
                return Vec::new();
            }
        }
        let is_excluded = |band, scope| self.is_band_excluded(band, scope, profile);
        self.recording.identify_peak(profile, &self.explained, &rejected, &is_excluded)
    }

    /// The `length` samples around `centre`.
    fn select_excerpt(&self, centre: usize, length: usize) -> Recording<'a> {
        let samples = self.recording.samples;
        let start = centre.saturating_sub(length / 2).min(samples.len() - length);
        Recording::new(&samples[start..start + length], &self.spectrogram, self.settings.band)
    }

    /// Whether excerpts of `band` exclude every model, so that the recording need not be filtered.
    fn is_band_excluded(&self, band: Band, scope: Scope, profile: &Profile) -> bool {
        let length = next_fast_length((EXCERPT_TIME_BANDWIDTH / band.width) as usize);
        let length = length.max(self.spectrogram.bin_count());
        let count = (self.recording.samples.len() / (EXCERPT_SPACING * length)).min(MAX_EXCERPTS);
        let is_excluded =
            |centre| self.select_excerpt(centre, length).excludes_all_models(band, scope, profile);
        count > 0 && self.spectrogram.select_active_times(band, count).into_iter().all(is_excluded)
    }

    fn spend_signal(&mut self, signal: &Signal, lobe: Band) {
        let (samples, margin) = (self.recording.samples, self.spectrogram.bin_count() / 4);
        let widen = |burst: &Range<usize>| {
            burst.start.saturating_sub(margin)..(burst.end + margin).min(samples.len())
        };
        let spans = merge_spans(signal.bursts.iter().map(widen), 0);
        let rejected: Vec<Band> = self.rejected.iter().map(|&(band, _)| band).collect();
        for band in find_explained_bands(&self.spectrogram, samples, signal, lobe, &rejected) {
            for span in &spans {
                let region = Region { span: span.clone(), band };
                self.spectrogram.spend_region(&region);
                self.explained.push(region);
            }
        }
    }
}
