//! Presents the statistics of a track's segments to the families, and pools their choices.

use mimo_dsp::stats::{max_by_score, negative_excess_kurtosis, strongest_channel};

use super::measure::{measure_autocorrelation_peak, measure_sidebands, measure_squared_lines};
use super::segment::BurstSegment;
use super::tones::Tone;
use crate::families::statistics::{
    CarrierOrigin, CarrierStatistics, OnDemand, SampleStatistics, Statistics,
};
use crate::families::{Family, select_family};
use crate::parallel;
use crate::sort::sort_by_key;

/// The number of segments that vote on a family without a symbol rate.
const MAX_VOTING_SEGMENTS: usize = 5;

/// The family of a carrier that at least half of `segments` show; it is present in the others too.
pub(super) fn vote_on_carrier(segments: &[BurstSegment]) -> Option<&'static Family> {
    let families = parallel::map(segments, classify_carrier).into_iter().flatten();
    let votes: Vec<_> = families.map(|family| (family, 1.0)).collect();
    vote_by_weight(&votes).filter(|_| 2 * votes.len() >= segments.len())
}

/// The family of the longest of `segments`, assuming that they have no symbol rate.
pub(super) fn vote_without_symbol_rate(segments: &[&BurstSegment]) -> Option<&'static Family> {
    let mut longest = segments.to_vec();
    sort_by_key(&mut longest, |segment| -segment.baseband.time_bandwidth());
    longest.truncate(MAX_VOTING_SEGMENTS);
    let votes = parallel::map(longest, |segment| {
        Some((classify_samples(segment)?, segment.baseband.time_bandwidth()))
    });
    vote_by_weight(&votes.into_iter().flatten().collect::<Vec<_>>())
}

/// The family with the greatest total weight.
pub(super) fn vote_by_weight(votes: &[(&'static Family, f64)]) -> Option<&'static Family> {
    let sum_weights = |family: &&Family| {
        votes.iter().filter(|vote| vote.0.waveform == family.waveform).map(|vote| vote.1).sum()
    };
    max_by_score(votes.iter().map(|vote| vote.0), sum_weights)
}

/// Tries the strongest tone as the carrier, and then the DC offset, with which a carrier at zero
/// frequency was removed.
fn classify_carrier(segment: &BurstSegment) -> Option<&'static Family> {
    let (baseband, tones) = (&segment.baseband, segment.tones());
    let tone = tones.first().map(|tone| {
        let dominance_ratio = tone.power() / tones.get(1).map_or(0.0, Tone::power);
        (tone, CarrierOrigin::Tone { dominance_ratio })
    });
    let amplitudes = baseband.dc_offsets.clone();
    let power = baseband.frame.view().mean_power() * amplitudes.len() as f64;
    let dc = Tone { frequency: -baseband.centre / baseband.rate, amplitudes };
    let dc_origin = CarrierOrigin::DcOffset { power_ratio: dc.power() / power };
    tone.into_iter().chain([(&dc, dc_origin)]).find_map(|(tone, origin)| {
        select_family(Statistics::Carrier(&CarrierStatistics {
            origin,
            offset_fraction: tone.frequency.abs() / baseband.width,
            sidebands: OnDemand(&|| measure_sidebands(tone, &segment.filter_channel(false))),
        }))
    })
}

fn classify_samples(segment: &BurstSegment) -> Option<&'static Family> {
    let channel = segment.filter_channel(true);
    let power = channel.view().mean_power() * channel.view().antennas() as f64;
    let samples = strongest_channel(channel.view().rows());
    let width = segment.baseband.width / channel.rate();
    select_family(Statistics::Samples(&SampleStatistics {
        time_bandwidth: samples.len() as f64 * width,
        kurtosis: negative_excess_kurtosis(samples),
        tone_power_fraction: segment.tones().first().map_or(0.0, |tone| tone.power() / power),
        has_squared_carrier: segment.squaring_carrier.is_some(),
        squared_lines: measure_squared_lines(samples, width),
        autocorrelation_peak: OnDemand(&|| measure_autocorrelation_peak(samples, width)),
    }))
}
