//! Links the regions of one band over time.

use std::ops::Range;

use mimo_dsp::phase::wrap_cycles;
use mimo_dsp::stats::{max_by_score, quantile};

use super::band_set::SAME_BAND_IOU;
use super::regions::TimeFrequencyRegion;
use crate::band::Band;
use crate::sort::sort_by_key;
use crate::span::{length, merge_spans};

/// The regions of one band, in order of time. The band may drift from one to the next.
#[derive(Clone, Debug)]
pub(crate) struct Track {
    pub(crate) regions: Vec<TimeFrequencyRegion>,
}

/// The maximum numbers of tracks that are linked, and of the strongest that are analysed.
const MAX_LINKED_TRACKS: usize = 4096;
const MAX_ANALYSED_TRACKS: usize = 1024;
/// A region continues a track without a gap if its density is within 3 dB, and its band has this
/// intersection over union.
const CONTIGUOUS_DENSITY_RATIOS: Range<f64> = 0.5..2.0;
const CONTIGUOUS_MIN_IOU: f64 = 0.4;
/// The tones of FSK are within this ratio (7 dB) of each other, and each has this prominence.
const MAX_TONE_DENSITY_RATIO: f64 = 5.0;
const MIN_TONE_PROMINENCE_DB: f64 = 6.0;
/// Their spread is at least this many widths of a tone, and at most this many cycles per sample.
const MIN_TONE_SPREAD_WIDTHS: f64 = 3.0;
const MAX_TONE_SPREAD: f64 = 0.5;

impl Track {
    /// The mean of `value` over the active time.
    pub(crate) fn time_average(&self, value: impl Fn(&TimeFrequencyRegion) -> f64) -> f64 {
        let weighted =
            self.regions.iter().map(|region| value(region) * length(&region.span) as f64);
        weighted.sum::<f64>() / self.duration() as f64
    }

    pub(crate) fn duration(&self) -> u64 {
        self.regions.iter().map(|region| length(&region.span)).sum()
    }

    /// The active time, sorted.
    pub(crate) fn spans(&self) -> Vec<Range<u64>> {
        merge_spans(self.regions.iter().map(|region| region.span.clone()).collect())
    }

    /// The region at the midpoint of `span`, or else the next or the last one.
    pub(crate) fn find_region(&self, span: &Range<u64>) -> &TimeFrequencyRegion {
        let midpoint = span.start.midpoint(span.end);
        let index = self.regions.partition_point(|region| region.span.end <= midpoint);
        &self.regions[index.min(self.regions.len() - 1)]
    }

    pub(crate) fn band(&self) -> Band {
        let first = self.regions[0].band.centre();
        let shift = self.time_average(|region| wrap_cycles(region.band.centre() - first));
        Band::around(first + shift, self.time_average(|region| region.band.width()))
    }

    pub(crate) fn power_density(&self) -> f64 {
        self.time_average(|region| region.power_density)
    }

    pub(crate) fn energy(&self) -> f64 {
        self.power_density() * self.band().width() * self.duration() as f64
    }

    /// How well `region` continues the track; 0 where it cannot.
    fn association_score(&self, region: &TimeFrequencyRegion) -> f64 {
        let Some(last) = self.regions.last() else { return 0.0 };
        // A fading signal crosses the level at which it counts as continuous, so that links too.
        let is_contiguous = last.span.end == region.span.start
            && CONTIGUOUS_DENSITY_RATIOS.contains(&(last.power_density / region.power_density));
        let is_same_kind = self.regions[0].is_continuous == region.is_continuous
            && last.span.end <= region.span.start;
        let iou = last.band.intersection_over_union(region.band);
        match (is_contiguous, is_same_kind) {
            (true, _) if iou > CONTIGUOUS_MIN_IOU => 1.0 + iou,
            (_, true) if iou > SAME_BAND_IOU => iou,
            _ => 0.0,
        }
    }
}

/// The densest of `tracks` as one, if they are narrow, separate and of similar density, as the
/// tones of FSK with a wide deviation are.
pub(crate) fn merge_fsk_tones(tracks: &[Track]) -> Option<Track> {
    let densest = tracks.first()?;
    let min_density = densest.power_density() / MAX_TONE_DENSITY_RATIO;
    let mut tones: Vec<&Track> = Vec::new();
    for track in tracks.iter().take_while(|track| track.power_density() > min_density) {
        let is_separate = tones.iter().all(|tone| tone.band().overlap(track.band()) == 0.0);
        if is_separate && track.time_average(|r| r.prominence_db) > MIN_TONE_PROMINENCE_DB {
            tones.push(track);
        }
    }
    let centres: Vec<f64> = tones.iter().map(|tone| tone.band().centre()).collect();
    let (low, high) = (quantile(&centres, 0.0), quantile(&centres, 1.0));
    if high - low > MAX_TONE_SPREAD
        || tones.is_empty()
        || tones.iter().any(|tone| MIN_TONE_SPREAD_WIDTHS * tone.band().width() > high - low)
    {
        return None;
    }
    let band = Band::around(low.midpoint(high), 1.6 * (high - low));
    let spans = tones.iter().flat_map(|tone| &tone.regions).map(|region| region.span.clone());
    let spans = merge_spans(spans.collect());
    let duration: u64 = spans.iter().map(length).sum();
    let energy: f64 = tones.iter().map(|tone| tone.energy()).sum();
    let power_density = energy / (band.width() * duration as f64);
    let region =
        |span| TimeFrequencyRegion { span, band, power_density, ..densest.regions[0].clone() };
    Some(Track { regions: spans.into_iter().map(region).collect() })
}

/// Greedy nearest-neighbour association. Returns the tracks with the most energy, by descending
/// power density, and the number of others.
pub(super) fn link_regions(mut regions: Vec<TimeFrequencyRegion>) -> (Vec<Track>, usize) {
    sort_by_key(&mut regions, |region| region.span.start as f64);
    let (mut tracks, mut unlinked_count) = (Vec::<Track>::new(), 0);
    for region in regions {
        let has_capacity = tracks.len() < MAX_LINKED_TRACKS;
        match max_by_score(&mut tracks, |track| track.association_score(&region)) {
            Some(track) if track.association_score(&region) > 0.0 => track.regions.push(region),
            _ if has_capacity => tracks.push(Track { regions: vec![region] }),
            _ => unlinked_count += 1,
        }
    }
    sort_by_key(&mut tracks, |track| -track.energy());
    let skipped_count = unlinked_count + tracks.len().saturating_sub(MAX_ANALYSED_TRACKS);
    tracks.truncate(MAX_ANALYSED_TRACKS);
    sort_by_key(&mut tracks, |track| -track.power_density());
    (tracks, skipped_count)
}
