//! Equalises the shared channel with its demodulation reference signals.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::LazyLock;

use mimo_core::{C32, C64, Frame, FrameView, to_c32, to_c64};
use mimo_dsp::peak::maximise_locally;
use mimo_dsp::stats::{max_by_score, mean};
use mimo_dsp::vector::mean_power;

use super::dmrs::{BUNDLE_SUBCARRIERS, Bundle, Run};
use super::frame::SLOT_SYMBOLS;
use super::slots::Slot;
use crate::cellular::{ModelBank, WINDOW_PILOTS, WienerFilter};
use crate::{Allocation, Grid, Layer, MmseFilter};

/// The most bundles in one allocation. A wider run may serve several users.
const MAX_ALLOCATION_BUNDLES: usize = 16;
/// The powers of a data symbol relative to its pilots, which are within 3 dB of it, with a margin
/// of 2 dB.
const DATA_POWER_RANGE: Range<f64> = 0.3..3.2;
/// The phase steps per symbol that are tried, before the best is refined.
const PHASE_STEP_COUNT: usize = 64;

/// The channel of each layer over a run.
pub struct RunChannel {
    /// For each layer, one row per receive antenna.
    pub layers: Vec<Frame>,
    pub noise_variance: f32,
    /// The variance that the error of `layers` adds to an element, over `noise_variance`.
    error_gain: f32,
}

/// The models of a CDM group with one port and with two.
static MODEL_BANKS: [LazyLock<ModelBank>; 2] = [
    LazyLock::new(|| ModelBank::new(&list_pilot_subcarriers(0), false)),
    LazyLock::new(|| ModelBank::new(&list_pilot_subcarriers(0), true)),
];

/// A bundle's subcarriers with the pilots of CDM group `group`.
fn list_pilot_subcarriers(group: usize) -> [i32; WINDOW_PILOTS] {
    std::array::from_fn(|m| (2 * m + group) as i32)
}

/// Wiener estimates within each bundle. `None` if the pilots are zero.
pub fn estimate_channel(run: &Run) -> Option<RunChannel> {
    let outputs: Vec<i32> = (0..BUNDLE_SUBCARRIERS as i32).collect();
    let mut channel = RunChannel { layers: Vec::new(), noise_variance: 0.0, error_gain: 0.0 };
    for ports in run.ports.chunk_by(|a, b| a / 2 == b / 2) {
        let uncover = |port: usize| -> Vec<Frame> {
            run.bundles.iter().map(|bundle| bundle.remove_cover(port)).collect()
        };
        let (model, noise_variance) =
            MODEL_BANKS[ports.len() - 1].fit(uncover(ports[0]).iter().flat_map(Frame::rows))?;
        let filter = WienerFilter::new(&model, &list_pilot_subcarriers(ports[0] / 2), &outputs);
        for bundles in ports.iter().map(|&port| uncover(port)) {
            let antenna_count = bundles.first()?.antennas();
            let rows = (0..antenna_count)
                .flat_map(|antenna| bundles.iter().map(move |bundle| bundle.row(antenna)));
            channel.layers.push(
                Frame::new(rows.flat_map(|row| filter.interpolate(row)).collect(), antenna_count)
                    .ok()?,
            );
            channel.noise_variance += noise_variance / run.ports.len() as f32;
            channel.error_gain += filter.noise_gain();
        }
    }
    Some(channel)
}

/// The allocations of `slot` whose layers the receive antennas can separate. Each data symbol
/// uses the nearest pilot symbol.
pub fn equalise_slot(slot: &Slot) -> Vec<Allocation> {
    let mut allocations = Vec::new();
    for (index, (symbol, runs)) in slot.pilots.iter().enumerate() {
        // Symbols before the first pilots may hold the control channel.
        let start = index.checked_sub(1).map_or(*symbol, |i| (slot.pilots[i].0 + symbol) / 2 + 1);
        let end = slot.pilots.get(index + 1).map_or(SLOT_SYMBOLS, |next| (symbol + next.0) / 2 + 1);
        for run in runs.iter().filter(|run| run.ports.len() <= slot.grid.antenna_count()) {
            let Some(channel) = estimate_channel(run) else { continue };
            let part_count = run.bundles.len().div_ceil(MAX_ALLOCATION_BUNDLES);
            for part in 0..part_count {
                let bundles = part * run.bundles.len() / part_count
                    ..(part + 1) * run.bundles.len() / part_count;
                let symbols = (start..end).filter(|data_symbol| data_symbol != symbol);
                let layers = equalise_part(slot, &run.bundles, bundles, symbols, &channel);
                allocations.extend(
                    layers
                        .into_iter()
                        .enumerate()
                        .map(|(layer_index, layer)| Allocation { layer_index, layer }),
                );
            }
        }
    }
    allocations
}

/// The layers of the bundles `part` of a run, in those of `symbols` that hold data.
fn equalise_part(
    slot: &Slot,
    bundles: &[Bundle],
    part: Range<usize>,
    symbols: impl Iterator<Item = usize>,
    channel: &RunChannel,
) -> Vec<Layer> {
    let columns = part.start * BUNDLE_SUBCARRIERS..part.end * BUNDLE_SUBCARRIERS;
    let subcarriers =
        bundles[part.start].first_subcarrier..bundles[part.start].first_subcarrier + columns.len();
    let mut channels: Vec<Frame> = channel
        .layers
        .iter()
        .map(|layer| layer.view().window(columns.clone()).to_frame())
        .collect();
    let pilot_power: f64 = channels.iter().map(|layer| mean_power(layer.as_slice())).sum();
    let measure = |symbol| {
        (
            symbol,
            (get_elements(&slot.grid, symbol, &subcarriers).mean_power()
                - f64::from(channel.noise_variance))
                / pilot_power,
        )
    };
    let (symbols, powers): (Vec<usize>, Vec<f64>) =
        symbols.map(measure).filter(|(_, power)| DATA_POWER_RANGE.contains(power)).unzip();
    let power = mean(&powers) as f32;
    channels.iter_mut().flat_map(Frame::as_mut_slice).for_each(|gain| *gain *= power.sqrt());
    let noise_variance = channel.noise_variance * (1.0 + channel.error_gain * power);
    let filter = MmseFilter::new(&channels, noise_variance);
    let equalise_symbol = |&symbol: &usize| {
        let mut layers = Vec::new();
        filter.apply(get_elements(&slot.grid, symbol, &subcarriers), &mut layers);
        (symbol, layers)
    };
    let mut equalised: Vec<(usize, Vec<Layer>)> = symbols.iter().map(equalise_symbol).collect();
    remove_common_phase(&mut equalised, &slot.half_subframes);
    let merge = |mut all: Vec<Layer>, next: Vec<Layer>| {
        all.iter_mut().zip(&next).for_each(|(all, next)| all.append(next));
        all
    };
    equalised.into_iter().map(|symbol| symbol.1).reduce(merge).unwrap_or_default()
}

fn get_elements<'a>(grid: &'a Grid, symbol: usize, subcarriers: &Range<usize>) -> FrameView<'a> {
    let first = symbol * grid.subcarrier_count();
    grid.view().window(first + subcarriers.start..first + subcarriers.end)
}

/// Turns the constellations of `symbols` upright, by the fourth-power estimator.
///
/// The transmitter rotates each symbol by its radio frequency times its start (38.211 5.4). That
/// frequency is unknown, so the phase has a free step per symbol, and a free offset in each
/// half-subframe.
fn remove_common_phase(
    symbols: &mut [(usize, Vec<Layer>)],
    half_subframes: &[isize; SLOT_SYMBOLS],
) {
    let sum_fourth_powers = |(symbol, layers): &(usize, Vec<Layer>)| {
        let elements =
            layers.iter().flat_map(|layer| layer.symbols.iter().zip(&layer.noise_variances));
        let sum: C32 = elements.map(|(z, variance)| (z * z / (1.0 + 4.0 * variance)).powu(2)).sum();
        (*symbol, -to_c64(sum))
    };
    let moments: Vec<(usize, C64)> = symbols.iter().map(sum_fourth_powers).collect();
    let halves = || moments.chunk_by(|a, b| half_subframes[a.0] == half_subframes[b.0]);
    let align = |half: &[(usize, C64)], step: f64| -> C64 {
        half.iter().map(|&(symbol, moment)| moment * C64::cis(-step * symbol as f64)).sum()
    };
    let score = |step: f64| halves().map(|half| align(half, step).norm()).sum::<f64>();
    let resolution = TAU / PHASE_STEP_COUNT as f64;
    let coarse =
        max_by_score((0..PHASE_STEP_COUNT).map(|i| i as f64 * resolution), |&step| score(step));
    let step = maximise_locally(coarse.unwrap_or(0.0), resolution, score);
    let offsets =
        halves().flat_map(|half| std::iter::repeat_n(align(half, step).arg(), half.len()));
    for ((symbol, layers), offset) in symbols.iter_mut().zip(offsets) {
        let rotation = to_c32(C64::cis(-(offset + step * *symbol as f64) / 4.0));
        layers.iter_mut().flat_map(|layer| &mut layer.symbols).for_each(|z| *z *= rotation);
    }
}
