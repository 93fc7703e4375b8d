//! From demodulated runs of symbols to a transmission.

use mimo_core::to_db;

use super::converter::Converter;
use super::detection::MIN_SUBCARRIERS;
use super::prefixes::Prefixes;
use super::refinement::Refinement;
use super::rotation::{Rotation, estimate_rotation, list_consistent_symbols};
use super::subcarriers::{
    assign_roles, count_simultaneous_subcarriers, locate_data_symbols, measure_powers,
};
use crate::grid::Grid;
use crate::transmission::{ChannelResponse, Numerology, Payload, SubcarrierRole, Transmission};

/// The independent samples in the prefixes of the longest burst. Fewer can be coherent by chance,
/// and a looped signal repeats that chance.
const MIN_PREFIX_SAMPLES: f64 = 32.0;
/// The carrier errors, in subcarriers, that a fade at the band's edge may cause, likeliest first.
const CARRIER_OFFSETS: [isize; 9] = [0, 1, -1, 2, -2, 3, -3, 4, -4];
/// Beyond a sharp edge of the band, the power falls to this fraction (−6 dB) at once.
const MAX_EDGE_RATIO: f32 = 0.25;

/// A demodulated run of symbols.
pub(super) struct Run {
    pub grid: Grid,
    pub refinement: Refinement,
    /// Only for the longest run.
    pub prefixes: Option<Prefixes>,
}

/// The transmission, without its spans, whose symbols `runs` holds.
pub(super) fn describe_runs(runs: Vec<Run>, converter: &Converter) -> Option<Transmission> {
    let Run { grid: longest, refinement, prefixes } = runs.first()?;
    let Prefixes { distinct_count, own_subcarriers, noise_ratio } = prefixes.as_ref()?;
    let (ratio, fft_size) = (converter.ratio(), converter.fft_size);
    let subcarriers = converter.list_subcarriers();
    let select_data = |Run { grid, refinement, .. }: &Run| {
        grid.crop(locate_data_symbols(grid, &refinement.is_training), 0..subcarriers.len())
    };
    let grids: Vec<Grid> = runs.iter().map(select_data).collect();
    // Interpolation confines the noise to the input's bandwidth.
    let noise_variance = refinement.noise_variance * ratio.max(1.0) * noise_ratio;
    let mut powers = measure_powers(&grids);
    powers[..own_subcarriers.start].fill(0.0);
    powers[own_subcarriers.end..].fill(0.0);
    let roles = assign_roles(&grids[0], &powers, noise_variance);
    let is_occupied = |role: &SubcarrierRole| *role != SubcarrierRole::Null;
    let occupied = roles.iter().position(is_occupied)?..roles.iter().rposition(is_occupied)? + 1;
    let roles = roles[occupied.clone()].to_vec();
    let active_subcarriers = roles.iter().filter(|role| is_occupied(role)).count();
    let simultaneous_count = count_simultaneous_subcarriers(longest);
    tracing::debug!(
        active_subcarriers,
        simultaneous_count,
        distinct_count,
        ?own_subcarriers,
        ?occupied,
        "subcarriers"
    );
    let prefix_fraction = refinement.clock.period / converter.native_size as f64 - 1.0;
    let prefix_samples = prefix_fraction * (distinct_count * active_subcarriers) as f64;
    if active_subcarriers < MIN_SUBCARRIERS
        || simultaneous_count < MIN_SUBCARRIERS as f64 / 2.0
        || prefix_samples < MIN_PREFIX_SAMPLES
    {
        return None;
    }

    let mut grids: Vec<Grid> =
        grids.iter().map(|grid| grid.crop(0..grid.symbol_count(), occupied.clone())).collect();
    let mixer_index = -subcarriers[occupied.start] as isize;
    let centres: Vec<(usize, bool)> = (grids.iter_mut().zip(&runs))
        .map(|(grid, run)| {
            let prefix_fraction = run.refinement.clock.period / converter.native_size as f64 - 1.0;
            remove_rotation(grid, &roles, mixer_index, prefix_fraction)
        })
        .collect();
    let power = mimo_dsp::stats::mean(&powers[occupied.clone()]);
    // Only sharp edges make the band's middle a likelier carrier than the subcarrier beside it.
    let has_sharp_edges =
        [(occupied.start, occupied.start.wrapping_sub(1)), (occupied.end - 1, occupied.end)]
            .iter()
            .all(|&(edge, outside)| {
                own_subcarriers.contains(&outside)
                    && powers[outside] < MAX_EDGE_RATIO * powers[edge]
            });
    let offset = f64::from(subcarriers[occupied.start + centres[0].0]) / fft_size;
    Some(Transmission {
        carrier: converter.carrier + refinement.carrier * ratio + offset,
        bandwidth: roles.len() as f64 / fft_size,
        numerology: Numerology {
            fft_size,
            cyclic_prefix: refinement.clock.period / ratio - fft_size,
            active_subcarriers,
        },
        snr_db: Some(to_db(power / noise_variance - 1.0)).filter(|snr| snr.is_finite()),
        has_ambiguous_rotation: has_sharp_edges && centres.iter().any(|centre| centre.1),
        channel_responses: measure_magnitude_responses(&grids[0]),
        grid: longest.crop(0..longest.symbol_count(), occupied),
        payload: Payload::Unequalised { grids, roles },
        ..Transmission::default()
    })
}

/// Removes the rotation that the mixer at index `mixer_index` and the clock's error cause, and
/// then the symbols that disagree with the rest. Returns the index of the transmitter's carrier,
/// and whether a likelier carrier would leave a rotation of π/4 per symbol.
fn remove_rotation(
    grid: &mut Grid,
    roles: &[SubcarrierRole],
    mixer_index: isize,
    prefix_fraction: f64,
) -> (usize, bool) {
    let middle = roles.len() / 2;
    let shift = |offset: isize| middle.saturating_add_signed(offset).min(roles.len() - 1);
    let null = CARRIER_OFFSETS.map(shift).into_iter().find(|&k| roles[k] == SubcarrierRole::Null);
    let centre = null.unwrap_or(middle);
    let common = (centre as isize - mixer_index) as f64 * prefix_fraction;
    Rotation { common, slope: 0.0 }.remove(grid, centre);

    let data: Vec<usize> = (0..roles.len()).filter(|&k| roles[k] == SubcarrierRole::Data).collect();
    let Some(rotation) = estimate_rotation(grid, &data, centre) else { return (centre, false) };
    // A null subcarrier marks the carrier. A rotation that remains is the modulation's own.
    let offsets = if null.is_some() { &CARRIER_OFFSETS[..1] } else { &CARRIER_OFFSETS };
    let unresolved = (0, Rotation { common: 0.0, ..rotation });
    let rotated = Rotation { common: rotation.common + 0.125, ..rotation };
    let (offset, rotation) =
        rotation.resolve_carrier(offsets, prefix_fraction).unwrap_or(unresolved);
    rotation.remove(grid, centre);
    *grid = grid.crop(list_consistent_symbols(grid, &data).into_iter(), 0..roles.len());
    let likelier = &offsets[..offsets.iter().position(|&other| other == offset).unwrap_or(0)];
    (null.unwrap_or(shift(offset)), rotated.resolve_carrier(likelier, prefix_fraction).is_some())
}

/// The RMS amplitude of each subcarrier on each antenna. Without references it sums all streams.
fn measure_magnitude_responses(grid: &Grid) -> Vec<ChannelResponse> {
    let measure = |receiver: usize| {
        let mut powers = vec![0.0; grid.subcarrier_count()];
        (0..grid.symbol_count()).for_each(|symbol| {
            mimo_dsp::vector::add_power(grid.symbol(receiver, symbol), &mut powers)
        });
        let count = grid.symbol_count().max(1) as f32;
        let gains = powers.iter().map(|power| (power / count).sqrt().into()).collect();
        ChannelResponse { transmitter: 0, receiver, gains }
    };
    (0..grid.antenna_count()).map(measure).collect()
}
