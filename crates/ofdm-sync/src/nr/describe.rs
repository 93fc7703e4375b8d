//! From a cell's SS/PBCH blocks to its band, layers and payload.

use std::ops::Range;

use mimo_core::{C32, Frame, to_db};
use mimo_dsp::stats::max_by_score;
use mimo_dsp::vector::mean_power;

use super::band::measure_occupied_subcarriers;
use super::dmrs::{BUNDLE_SUBCARRIERS, MAX_LEAKAGE, PORT_COUNT, Run};
use super::frame::{FrameTiming, SLOT_SYMBOLS};
use super::pdsch::{equalise_slot, estimate_channel};
use super::slots::{Slot, SlotReceiver};
use super::ssb::PILOT_SPACING;
use crate::cellular::{MODULATIONS, Prefix, WINDOW_PILOTS, build_references};
use crate::{ChannelResponse, Payload, References, Standard, Transmission};

/// The default period of the blocks, in subframes. A cell's span reaches this far beyond them.
const SSB_PERIOD_SUBFRAMES: usize = 20;
/// The slots of the grid for display.
const DISPLAY_SLOTS: usize = 5;

/// Everything that the slots around a cell's blocks show about it.
pub fn describe_cell(receiver: &SlotReceiver<'_>) -> Transmission {
    let (capture, ssb) = (receiver.capture, &receiver.blocks[0]);
    let timing = FrameTiming::list_hypotheses(capture, ssb, receiver.subframe_slots)[0];
    let period_slots = (SSB_PERIOD_SUBFRAMES * receiver.subframe_slots) as isize;
    let list_starts = |slots: Range<isize>| -> Vec<f64> {
        let locate_slot = |slot| {
            (0..SLOT_SYMBOLS)
                .map(move |symbol| timing.locate_symbol(timing.ssb_slot() + slot, symbol))
        };
        slots
            .flat_map(locate_slot)
            .filter(|start| (0.0..capture.duration()).contains(start))
            .collect()
    };
    let mut other_starts = list_starts(-period_slots..period_slots);
    other_starts.retain(|&start| !receiver.is_in_block(start));
    let occupied = measure_occupied_subcarriers(capture, &other_starts);
    let slots = receiver.find_slots();
    let runs: Vec<&Run> =
        slots.iter().flat_map(|slot| &slot.pilots).flat_map(|pilots| &pilots.1).collect();
    let bundles = runs.iter().flat_map(|run| &run.bundles);
    let band = (bundles
        .map(|bundle| bundle.first_subcarrier..bundle.first_subcarrier + BUNDLE_SUBCARRIERS))
    .chain(occupied.clone())
    .fold(receiver.locate_block_subcarriers(), |a, b| a.start.min(b.start)..a.end.max(b.end));
    let subcarriers = &capture.list_subcarriers()[band.clone()];
    let grid_carrier = receiver.split_carrier().0;
    let centre = (band.start + band.end - 1) as f64 / 2.0 - (capture.fft_size() / 2.0).floor();
    let period = timing.locate_symbol(period_slots, 0) - timing.locate_symbol(0, 0);
    let span = ssb.start - period..receiver.blocks[receiver.blocks.len() - 1].start + period;
    tracing::debug!(
        cell_id = ssb.cell_id,
        block_count = receiver.blocks.len(),
        slot_count = slots.len(),
        "found an NR cell"
    );
    let mut transmission = Transmission {
        standard: Some(Standard::Nr),
        cell_id: Some(ssb.cell_id as u16),
        snr_db: Some(to_db(ssb.measure_snr())),
        // Other signals without pilots that are found may be data of another configuration.
        payload: if occupied.is_some() { Payload::Unresolved } else { Payload::Absent },
        grid: capture.demodulate(
            &list_starts(0..DISPLAY_SLOTS as isize),
            subcarriers,
            grid_carrier,
            Prefix::Normal,
        ),
        channel_responses: list_responses(
            std::slice::from_ref(&ssb.channel),
            receiver.locate_block_subcarriers().start,
            PILOT_SPACING,
            &band,
        ),
        ..capture.describe_cell(
            span,
            grid_carrier + centre / capture.fft_size(),
            band.len(),
            Prefix::Normal,
        )
    };
    add_shared_channel(&mut transmission, &slots, &runs, &band);
    transmission.snr_db = transmission.snr_db.filter(|db| db.is_finite());
    transmission
}

/// Adds the layers and the payload of `slots`, whose runs are `runs`, within the subcarriers `band`.
fn add_shared_channel(
    transmission: &mut Transmission,
    slots: &[Slot],
    runs: &[&Run],
    band: &Range<usize>,
) {
    let Some(layer_count) = runs.iter().map(|run| run.ports.len()).max() else { return };
    let highest_rank: Vec<&Run> =
        runs.iter().copied().filter(|run| run.ports.len() == layer_count).collect();
    // Each port has passed a test that allows for leakage, which a pilot block cannot express.
    transmission.signalled.antenna_count = Some(layer_count);
    transmission.signalled.has_further_ports = slots.iter().any(|slot| slot.pilots.is_empty());
    transmission.references = collect_references(&highest_rank);
    let widest = max_by_score(highest_rank, |run| run.bundles.len() as f64);
    if let Some(run) = widest
        && let Some(first) = run.bundles.first()
        && let Some(channel) = estimate_channel(run)
    {
        let power: f64 = channel.layers.iter().map(|layer| mean_power(layer.as_slice())).sum();
        transmission.snr_db = Some(to_db(power / f64::from(channel.noise_variance)));
        transmission.channel_responses =
            list_responses(&channel.layers, first.first_subcarrier, 1, band);
    }
    let allocations: Vec<_> = slots.iter().flat_map(equalise_slot).collect();
    transmission.payload = match allocations.is_empty() {
        true if slots.iter().all(|slot| layer_count > slot.grid.antenna_count()) => {
            Payload::Inseparable
        }
        true => Payload::Unresolved,
        false => Payload::Equalised { candidates: MODULATIONS.to_vec(), allocations },
    };
}

/// The pilot block in which a patch is one bundle. A user's ports need not be the first ones, so
/// those that were detected come first.
fn collect_references(runs: &[&Run]) -> Option<References> {
    let mut ports = vec![Vec::new(); PORT_COUNT];
    for run in runs {
        let others = (0..PORT_COUNT).filter(|port| !run.ports.contains(port));
        for (patches, port) in ports.iter_mut().zip(run.ports.iter().copied().chain(others)) {
            for gains in run.bundles.iter().map(|bundle| bundle.despread_without_slope(port)) {
                patches.extend(gains.rows().flat_map(|row| row.iter().step_by(3)));
            }
        }
    }
    build_references(&ports, WINDOW_PILOTS / 3, MAX_LEAKAGE, &[1, 2, 3, 4])
}

/// The responses over `band` of `layers`, whose gains are `step` subcarriers apart from subcarrier
/// `first`. They are NaN elsewhere.
fn list_responses(
    layers: &[Frame],
    first: usize,
    step: usize,
    band: &Range<usize>,
) -> Vec<ChannelResponse> {
    let pad = |gains: &[C32]| {
        let get_gain = |k: usize| gains.get(k.checked_sub(first)? / step).copied();
        band.clone().step_by(step).map(|k| get_gain(k).unwrap_or(f32::NAN.into())).collect()
    };
    let responses = layers.iter().enumerate().flat_map(|(transmitter, layer)| {
        layer.rows().enumerate().map(move |(receiver, gains)| ChannelResponse {
            transmitter,
            receiver,
            gains: pad(gains),
        })
    });
    responses.collect()
}
