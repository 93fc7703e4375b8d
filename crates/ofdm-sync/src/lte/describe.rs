//! From a tracked cell to its ports, bandwidth and payload.

use mimo_core::{SpaceTimeCode, to_db};

use super::cell::{BANDWIDTHS, CENTRAL_BLOCKS, Duplex, FRAME_SUBFRAMES, Subframe};
use super::channel::ChannelEstimator;
use super::crs::{PILOT_SPACING, SubframeGrid, collect_references, count_ports};
use super::pbch::{Mib, decode_mib};
use super::pdsch::{equalise_shared_channel, has_enough_data};
use super::track::Track;
use crate::cellular::{BLOCK_SUBCARRIERS, Capture, Coherence};
use crate::{ChannelResponse, Payload, Signalled, Standard, Transmission};

/// A subframe with less of itself inside the capture lacks a part of a symbol's FFT window.
const MIN_OVERLAP: f64 = 0.997;
/// The most subframes that are examined, and the most resource elements on all antennas.
const MAX_SUBFRAMES: usize = 40;
const MAX_ELEMENTS: usize = 1 << 20;
/// The subframes that are examined first. They suffice for a busy cell.
const FIRST_SUBFRAMES: usize = 14;
/// The most frames whose PBCH is decoded.
const MAX_PBCH_FRAMES: usize = 4;
/// The least coherence score of the pilots that a bandwidth adds to the next narrower one. Absent
/// pilots reach it with probability 6e-6.
const MIN_BANDWIDTH_SCORE: f64 = 12.0;
/// A subframe is a whole downlink one if its second slot's pilots have this fraction of the power
/// of those in subframes 0 and 5, which always are.
const MIN_DOWNLINK_POWER: f64 = 0.3;
/// Below this ratio of pilot power to noise, data can be neither found nor excluded.
const MIN_PAYLOAD_SNR: f64 = 2.0;
/// The subframes of the grid for display.
const DISPLAY_SUBFRAMES: usize = 5;

/// Everything that `track` shows about its cell.
pub fn describe_cell(capture: &Capture, track: &Track) -> Transmission {
    let central = demodulate_downlink(capture, track, CENTRAL_BLOCKS, FRAME_SUBFRAMES);
    let decoded = decode_broadcast(capture, track, &central);
    let block_count =
        decoded.map_or_else(|| measure_bandwidth(capture, track), |mib| mib.block_count);
    let visible_count = count_visible_blocks(capture, track, block_count);
    let subframes = select_subframes(capture, track, visible_count, decoded);
    let mib = decoded.unwrap_or_else(|| Mib { port_count: count_ports(&subframes), block_count });
    tracing::debug!(cell = ?track.cell, ?mib, is_decoded = decoded.is_some(), "found an LTE cell");
    let (cell, subcarrier_count) = (&track.cell, block_count * BLOCK_SUBCARRIERS);
    let first = subframes.first().map_or(track.subframes[0], |grid| grid.subframe);
    let mut transmission = Transmission {
        standard: Some(Standard::Lte),
        cell_id: Some(cell.id as u16),
        signalled: Signalled {
            antenna_count: decoded.map(|mib| mib.port_count),
            ..Signalled::default()
        },
        references: collect_references(&subframes),
        payload: Payload::Unresolved,
        grid: cell.demodulate_symbols(
            capture,
            first,
            0..DISPLAY_SUBFRAMES * cell.symbol_count(),
            visible_count,
        ),
        channel_responses: subframes
            .first()
            .map_or_default(|grid| list_responses(grid, mib.port_count)),
        ..capture.describe_cell(track.span.clone(), track.carrier(), subcarrier_count, cell.prefix)
    };
    if let Some(mut estimator) = ChannelEstimator::fit(&subframes, mib.port_count) {
        let pilots: Coherence = (subframes.iter())
            .flat_map(|grid| (0..mib.port_count).map(|port| grid.measure_coherence(port)))
            .sum();
        let snr = pilots.mean().norm()
            / capture.view().antennas() as f64
            / f64::from(estimator.noise_variance);
        transmission.snr_db = Some(to_db(snr)).filter(|db| db.is_finite());
        if snr > MIN_PAYLOAD_SNR {
            let shared = equalise_shared_channel(cell, mib, &subframes, &mut estimator);
            transmission.payload = shared.payload;
            transmission.signalled.space_time_code =
                shared.has_diversity.then_some(SpaceTimeCode::Alamouti);
        }
    }
    transmission
}

/// The subframes that are examined: a few if their data is enough and `mib` has decoded.
fn select_subframes(
    capture: &Capture,
    track: &Track,
    block_count: usize,
    mib: Option<Mib>,
) -> Vec<SubframeGrid> {
    let select_few = |mib: Mib| {
        let subframes = demodulate_downlink(capture, track, block_count, FIRST_SUBFRAMES);
        let noise_variance = ChannelEstimator::fit(&subframes, mib.port_count)?.noise_variance;
        has_enough_data(&track.cell, mib, &subframes, noise_variance).then_some(subframes)
    };
    let is_long = track.subframes.len() >= 2 * FIRST_SUBFRAMES;
    let few = mib.filter(|_| is_long).and_then(select_few);
    few.unwrap_or_else(|| demodulate_downlink(capture, track, block_count, MAX_SUBFRAMES))
}

/// The whole downlink subframes among up to `max_count` evenly spread ones.
fn demodulate_downlink(
    capture: &Capture,
    track: &Track,
    block_count: usize,
    max_count: usize,
) -> Vec<SubframeGrid> {
    let element_count =
        capture.view().antennas() * track.cell.symbol_count() * block_count * BLOCK_SUBCARRIERS;
    let max_count = max_count.min(MAX_ELEMENTS / element_count).max(FRAME_SUBFRAMES / 2);
    // A step that is coprime to 10 visits every subframe number.
    let step =
        (track.subframes.len().div_ceil(max_count)..).find(|step| step % 2 != 0 && step % 5 != 0);
    let step = if track.subframes.len() < 2 * max_count { 1 } else { step.unwrap_or(1) };
    let is_special = |subframe: &Subframe| track.cell.duplex == Duplex::Tdd && subframe.number == 1;
    let mut grids: Vec<SubframeGrid> = (track.subframes.iter().step_by(step))
        .filter(|subframe| subframe.measure_overlap(capture) > MIN_OVERLAP && !is_special(subframe))
        .map(|&subframe| SubframeGrid::new(capture, &track.cell, subframe, block_count))
        .collect();
    let measure_last_symbol = |grid: &SubframeGrid| -> Coherence {
        let rows = grid.pilots[..2].iter().filter_map(|rows| rows.last());
        rows.map(|row| Coherence::from_lag(row.gains.view(), 1)).sum()
    };
    let is_synchronising =
        |grid: &SubframeGrid| grid.subframe.number.is_multiple_of(FRAME_SUBFRAMES / 2);
    let reference: Coherence =
        grids.iter().filter(|grid| is_synchronising(grid)).map(measure_last_symbol).sum();
    let min_power = MIN_DOWNLINK_POWER * reference.mean().re;
    grids.retain(|grid| is_synchronising(grid) || measure_last_symbol(grid).mean().re > min_power);
    grids
}

/// The first master information block that decodes. `central` holds the central resource blocks.
fn decode_broadcast(capture: &Capture, track: &Track, central: &[SubframeGrid]) -> Option<Mib> {
    let port_count = count_ports(central);
    let mut estimator = ChannelEstimator::fit(central, port_count)?;
    let first_subframes = track.subframes.iter().filter(|subframe| subframe.number == 0);
    first_subframes.take(MAX_PBCH_FRAMES).find_map(|&subframe| {
        let grid = SubframeGrid::new(capture, &track.cell, subframe, CENTRAL_BLOCKS);
        decode_mib(&track.cell, &grid, &mut estimator, port_count)
    })
}

/// The widest bandwidth, in resource blocks, that has pilots outside the next narrower one.
fn measure_bandwidth(capture: &Capture, track: &Track) -> usize {
    let visible_count = count_visible_blocks(capture, track, BANDWIDTHS[BANDWIDTHS.len() - 1]);
    let subframes = demodulate_downlink(capture, track, visible_count, FRAME_SUBFRAMES / 2);
    let per_block = BLOCK_SUBCARRIERS / PILOT_SPACING;
    let has_pilots = |pair: &&[usize]| {
        let [inner, outer] =
            [pair[0], pair[1]].map(|count| count.min(visible_count) * per_block / 2);
        let centre = visible_count * per_block / 2;
        let rows = subframes.iter().flat_map(|grid| &grid.pilots[0]);
        let sides = rows.flat_map(|row| {
            [centre - outer..centre - inner, centre + inner..centre + outer]
                .map(|side| row.gains.view().window(side))
        });
        sides.map(|side| Coherence::from_lag(side, 1)).sum::<Coherence>().in_phase_score()
            > MIN_BANDWIDTH_SCORE
    };
    BANDWIDTHS.windows(2).rfind(has_pilots).map_or(CENTRAL_BLOCKS, |pair| pair[1])
}

/// The central resource blocks of a cell of `block_count` that lie inside the capture's band.
fn count_visible_blocks(capture: &Capture, track: &Track, block_count: usize) -> usize {
    let fitting = (2.0 * capture.measure_band_margin(track.carrier())) as usize / BLOCK_SUBCARRIERS;
    // Whole blocks are dropped from both sides.
    let dropped = block_count.saturating_sub(fitting.max(CENTRAL_BLOCKS + 1)).next_multiple_of(2);
    block_count - dropped
}

/// The least-squares estimates in each port's first pilot symbol.
fn list_responses(grid: &SubframeGrid, port_count: usize) -> Vec<ChannelResponse> {
    let describe_port = |transmitter: usize| {
        let rows = grid.pilots[transmitter][0].gains.rows().enumerate();
        rows.map(move |(receiver, gains)| ChannelResponse {
            transmitter,
            receiver,
            gains: gains.to_vec(),
        })
    };
    (0..port_count).flat_map(describe_port).collect()
}
