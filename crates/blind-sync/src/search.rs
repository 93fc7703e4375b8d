//! Analyses a window's tracks, densest first, and skips those that confirmed signals explain.

use crate::candidate::{MAX_RIPPLE_DB, SignalCandidate};
use crate::detection::{PreparedWindow, TimeFrequencyRegion, Track, merge_fsk_tones};
use crate::parallel;
use crate::recover::{self, TrackContext};
use crate::settings::Settings;
use crate::signal::Waveform;
use crate::spent::{Emission, SpentEnergy};
use crate::transmitters::Transmitters;

pub(crate) struct WindowSearch<'a> {
    pub(crate) window: &'a PreparedWindow,
    pub(crate) settings: &'a Settings,
    pub(crate) transmitters: &'a Transmitters,
    /// Whether the stream has more than one window, as far as is known.
    pub(crate) is_long_stream: bool,
}

/// Up to this many tracks are analysed in parallel, if they have separate bands and are within this
/// ratio (3 dB) of each other's density, so that none can explain another.
const MAX_CONCURRENT_TRACKS: usize = 8;
const MAX_CONCURRENT_DENSITY_RATIO: f64 = 2.0;
/// Ripple under this fraction (−40 dB) of a simultaneous signal's density is not analysed.
const MAX_RIPPLE_DENSITY_RATIO: f64 = 1e-4;

impl WindowSearch<'_> {
    /// The candidates of `tracks`, which are in descending order of density, other than those that
    /// `spent` explains.
    pub(crate) fn analyse_tracks(
        &self,
        mut tracks: Vec<Track>,
        mut spent: SpentEnergy<'_>,
    ) -> Vec<SignalCandidate> {
        tracks.retain_mut(|track| remove_spent_regions(track, &spent));
        let mut candidates =
            merge_fsk_tones(&tracks).map_or_default(|tones| self.analyse_tones(&tones));
        candidates.iter().for_each(|fsk| spent.spend(Emission::from_signal(&fsk.signal)));

        // Any modulated signal can be the source of a copy, but only a confirmed one fills its band.
        let mut sources = spent.clone();
        let mut tracks = tracks.into_iter().peekable();
        while tracks.peek().is_some() {
            let mut group: Vec<Track> = Vec::new();
            while let Some(mut track) = tracks.next_if(|track| is_concurrent(&group, track)) {
                if !remove_spent_regions(&mut track, &spent) {
                    continue;
                }
                let emission = Emission::new(track.spans(), track.band(), track.power_density());
                if !sources.is_copy(&emission) {
                    group.push(track);
                }
            }
            for candidate in
                parallel::map(&group, |track| self.analyse_track(track)).into_iter().flatten()
            {
                let emission = Emission::from_signal(&candidate.signal);
                if candidate.is_confirmed() && !sources.is_copy(&emission) {
                    spent.spend(emission.clone());
                }
                if !candidate.is_unmodulated() {
                    sources.spend(emission);
                }
                candidates.push(candidate);
            }
        }
        candidates
    }

    fn analyse_track(&self, track: &Track) -> Vec<SignalCandidate> {
        let context = TrackContext::new(self.window, track, self.settings);
        let known = self.transmitters.find_reproducible(track.band());
        recover::analyse_track(&context, &known, self.is_long_stream)
    }

    /// Separate tones are one signal only if together they have a constant envelope.
    fn analyse_tones(&self, tones: &Track) -> Vec<SignalCandidate> {
        let mut context = TrackContext::new(self.window, tones, self.settings);
        context.is_tone_group = true;
        let mut candidates = recover::analyse_track(&context, &[], false);
        candidates.retain(|candidate| candidate.signal.waveform == Waveform::ConstantEnvelope);
        candidates
    }
}

fn is_concurrent(group: &[Track], track: &Track) -> bool {
    let is_independent = |other: &Track| {
        other.band().overlap(track.band()) == 0.0
            && other.power_density() < MAX_CONCURRENT_DENSITY_RATIO * track.power_density()
    };
    group.len() < MAX_CONCURRENT_TRACKS && group.iter().all(is_independent)
}

/// Removes the regions of `track` that `spent` accounts for, and returns whether any remain.
fn remove_spent_regions(track: &mut Track, spent: &SpentEnergy<'_>) -> bool {
    let is_spent = |region: &TimeFrequencyRegion| {
        let emission = Emission::new(vec![region.span.clone()], region.band, region.power_density);
        let masks = |source: &Emission| {
            let density =
                source.power / source.band.width() * source.measure_activity(&emission.spans);
            region.power_density < MAX_RIPPLE_DENSITY_RATIO * density
        };
        spent.predict_in_band_power(&emission) > emission.power
            || (region.prominence_db < MAX_RIPPLE_DB && spent.emissions().iter().any(masks))
    };
    track.regions.retain(|region| !is_spent(region));
    !track.regions.is_empty()
}
