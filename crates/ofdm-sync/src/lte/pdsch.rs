//! The shared channel: its occupied resource blocks, and the scheme that equalises each.

use mimo_core::{C32, Modulation};
use mimo_dsp::stats::{max_by_score, mean};
use mimo_dsp::vector::total_power;

use super::cell::{CENTRAL_BLOCKS, Cell, Duplex, FRAME_SUBFRAMES};
use super::channel::{ChannelEstimator, Elements};
use super::crs::{SubframeGrid, list_pilot_symbols};
use super::pbch::Mib;
use super::precoding::Scheme;
use crate::cellular::{BLOCK_SUBCARRIERS, MODULATIONS};
use crate::{Allocation, ConstellationFit, Layer, Payload};

/// Up to this bandwidth, in resource blocks, the control region may have 4 symbols instead of 3.
const MAX_NARROW_BLOCKS: usize = 10;
/// The least power of data relative to the pilots: half of the lowest P_A, −6 dB.
const MIN_DATA_POWER: f64 = 0.125;
/// The occupied resource blocks that are equalised, evenly spread.
const MAX_BLOCKS: usize = 96;
/// The most resource blocks on which every scheme is tried. Others use the schemes found so far.
const MAX_SEARCHES: usize = 16;
/// The schemes of least kurtosis, whose likelihood a search compares.
const SHORTLIST_LENGTH: usize = 3;
/// The schemes, with their modulations, that are remembered for later resource blocks.
const HISTORY_LENGTH: usize = 3;
/// The log-likelihood ratio against Gaussian symbols that confirms a scheme, in nats per element.
/// A square of unresolved points reaches 0.35.
const MIN_LOG_LIKELIHOOD_RATIO: f64 = 0.2;

/// Symbols of a higher kurtosis do not reach that ratio, so their likelihood is not evaluated.
const MAX_KURTOSIS: f32 = 2.25;

/// The equalised shared channel.
pub struct SharedChannel {
    pub payload: Payload,
    /// Whether most resource blocks with a confirmed scheme use transmit diversity.
    pub has_diversity: bool,
}

/// Whether `subframes` have as many occupied resource blocks as are equalised.
pub fn has_enough_data(
    cell: &Cell,
    mib: Mib,
    subframes: &[SubframeGrid],
    noise_variance: f32,
) -> bool {
    let symbols = list_data_symbols(cell, mib);
    let count = |grid| {
        find_occupied_blocks(cell, grid, &symbols, mib.port_count, noise_variance.into()).len()
    };
    subframes.iter().map(count).sum::<usize>() >= MAX_BLOCKS
}

/// Equalises the occupied resource blocks of `subframes`, which hold downlink pilots throughout.
pub fn equalise_shared_channel(
    cell: &Cell,
    mib: Mib,
    subframes: &[SubframeGrid],
    estimator: &mut ChannelEstimator,
) -> SharedChannel {
    let symbols = list_data_symbols(cell, mib);
    let noise_variance = f64::from(estimator.noise_variance);
    let occupied: Vec<Vec<usize>> = (subframes.iter())
        .map(|grid| find_occupied_blocks(cell, grid, &symbols, mib.port_count, noise_variance))
        .collect();
    let blocks: Vec<(usize, usize)> = (occupied.iter().enumerate())
        .flat_map(|(subframe, blocks)| (0..blocks.len()).map(move |rank| (subframe, rank)))
        .collect();
    let Some(first) = subframes.first().filter(|_| !blocks.is_empty()) else {
        return SharedChannel { payload: Payload::Absent, has_diversity: false };
    };
    let antenna_count = first.grid.antenna_count();
    let mut selector = SchemeSelector::new(Scheme::list_all(mib.port_count, antenna_count));
    let (mut allocations, count) = (Vec::new(), blocks.len().min(MAX_BLOCKS));
    for (subframe, rank) in (0..count).map(|i| blocks[i * blocks.len() / count]) {
        let (blocks, grid) = (&occupied[subframe], &subframes[subframe]);
        let first = blocks[rank] * BLOCK_SUBCARRIERS;
        let positions: Vec<(usize, usize)> = (symbols.iter())
            .flat_map(|&symbol| (first..first + BLOCK_SUBCARRIERS).map(move |k| (symbol, k)))
            .collect();
        let indices = index_elements(cell, mib, &symbols, rank, blocks.len());
        let layers =
            selector.equalise(&estimator.gather(grid, &positions, mib.port_count), &indices);
        allocations.extend(
            layers
                .into_iter()
                .enumerate()
                .map(|(layer_index, layer)| Allocation { layer_index, layer }),
        );
    }
    let confirmed_count: usize = selector.confirmed_counts.iter().sum();
    let payload = Payload::Equalised { candidates: MODULATIONS.to_vec(), allocations };
    SharedChannel { payload, has_diversity: 2 * selector.confirmed_counts[0] > confirmed_count }
}

/// The symbols after the longest control region that hold no pilots. Data beside pilots has
/// another power.
fn list_data_symbols(cell: &Cell, mib: Mib) -> Vec<usize> {
    let pilot_symbols = list_occupied_pilot_symbols(cell, mib);
    let first = if mib.block_count <= MAX_NARROW_BLOCKS { 4 } else { 3 };
    (first..cell.symbol_count()).filter(|symbol| !pilot_symbols.contains(symbol)).collect()
}

fn list_occupied_pilot_symbols(cell: &Cell, mib: Mib) -> Vec<usize> {
    (0..mib.port_count).flat_map(|port| list_pilot_symbols(cell.prefix, port)).collect()
}

/// The index of each element of the occupied block `rank`, of `block_count`, if all of them are one
/// allocation that starts after a control region of 2 symbols. Only cyclic delay diversity on four
/// ports depends on that assumption.
fn index_elements(
    cell: &Cell,
    mib: Mib,
    symbols: &[usize],
    rank: usize,
    block_count: usize,
) -> Vec<usize> {
    let pilot_symbols = list_occupied_pilot_symbols(cell, mib);
    let count_elements =
        |symbol| BLOCK_SUBCARRIERS - if pilot_symbols.contains(&symbol) { 4 } else { 0 };
    let index_symbol = |&symbol: &usize| {
        let first =
            block_count * (2..symbol).map(count_elements).sum::<usize>() + rank * BLOCK_SUBCARRIERS;
        first..first + BLOCK_SUBCARRIERS
    };
    symbols.iter().flat_map(index_symbol).collect()
}

/// The resource blocks whose `symbols` hold more than noise, apart from those with a
/// synchronisation signal or the PBCH.
fn find_occupied_blocks(
    cell: &Cell,
    grid: &SubframeGrid,
    symbols: &[usize],
    port_count: usize,
    noise_variance: f64,
) -> Vec<usize> {
    let block_count = grid.grid.subcarrier_count() / BLOCK_SUBCARRIERS;
    let half_frame_number = grid.subframe.number % (FRAME_SUBFRAMES / 2);
    let has_synchronisation =
        half_frame_number == 0 || half_frame_number == 1 && cell.duplex == Duplex::Tdd;
    let data = (0..grid.grid.antenna_count())
        .flat_map(|antenna| symbols.iter().map(move |&symbol| grid.grid.symbol(antenna, symbol)));
    let pilots = grid.pilots[..port_count].iter().flatten().flat_map(|row| row.gains.rows());
    let [data_powers, pilot_powers] =
        [data.collect(), pilots.collect()].map(|rows: Vec<&[C32]>| {
            let powers = total_power(rows.iter().copied());
            let blocks = powers.chunks(powers.len() / block_count);
            blocks.map(|block| mean(block) / rows.len() as f64 - noise_variance).collect::<Vec<_>>()
        });
    let is_occupied = |&block: &usize| {
        !(has_synchronisation && (2 * block + 1).abs_diff(block_count) <= CENTRAL_BLOCKS)
            && data_powers[block] > noise_variance.max(MIN_DATA_POWER * pilot_powers[block])
    };
    (0..block_count).filter(is_occupied).collect()
}

/// Chooses each resource block's scheme by the likelihood of its equalised symbols.
struct SchemeSelector {
    schemes: Vec<Scheme>,
    /// The latest confirmed schemes, by index, with each layer's modulation.
    history: Vec<(usize, Vec<Modulation>)>,
    search_count: usize,
    /// The number of resource blocks that confirmed each scheme.
    confirmed_counts: Vec<usize>,
}

impl SchemeSelector {
    fn new(schemes: Vec<Scheme>) -> Self {
        Self {
            confirmed_counts: vec![0; schemes.len()],
            schemes,
            history: Vec::new(),
            search_count: 0,
        }
    }

    /// The layers under the confirmed scheme, or else under the latest or the first.
    fn equalise(&mut self, elements: &Elements, indices: &[usize]) -> Vec<Layer> {
        let equalise = |scheme: usize| self.schemes[scheme].equalise(elements, indices);
        if self.schemes.len() == 1 {
            return equalise(0);
        }
        for (scheme, modulations) in &self.history {
            let layers = equalise(*scheme);
            let ratios = layers
                .iter()
                .zip(modulations)
                .map(|(layer, &name)| get_ratio(layer.fit_constellation(name)));
            if measure_kurtosis(&layers) < MAX_KURTOSIS && is_confirmed(&layers, ratios.sum()) {
                self.confirmed_counts[*scheme] += 1;
                return layers;
            }
        }
        if self.search_count < MAX_SEARCHES {
            self.search_count += 1;
            if let Some((scheme, modulations, layers)) =
                select_scheme((0..self.schemes.len()).map(equalise))
            {
                self.confirmed_counts[scheme] += 1;
                self.history.insert(0, (scheme, modulations));
                self.history.truncate(HISTORY_LENGTH);
                return layers;
            }
        }
        equalise(self.history.first().map_or(0, |latest| latest.0))
    }
}

/// The index, modulations and layers of the most likely of `candidates`, if it is confirmed.
fn select_scheme(
    candidates: impl Iterator<Item = Vec<Layer>>,
) -> Option<(usize, Vec<Modulation>, Vec<Layer>)> {
    let mut ranked: Vec<_> = candidates
        .enumerate()
        .map(|(index, layers)| (measure_kurtosis(&layers), index, layers))
        .collect();
    ranked.retain(|candidate| candidate.0 < MAX_KURTOSIS);
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let fits = ranked.into_iter().take(SHORTLIST_LENGTH).map(|(_, index, layers)| {
        let fit_best = |layer| {
            let ratios = Layer::fit_constellations(layer, &MODULATIONS).into_iter().map(get_ratio);
            max_by_score(MODULATIONS.into_iter().zip(ratios), |fit| fit.1)
        };
        let (modulations, ratios): (Vec<_>, Vec<f64>) = layers.iter().filter_map(fit_best).unzip();
        (ratios.iter().sum::<f64>(), index, modulations, layers)
    });
    let (ratio, index, modulations, layers) = max_by_score(fits, |fit| fit.0)?;
    is_confirmed(&layers, ratio).then_some((index, modulations, layers))
}

/// The log-likelihood ratio against Gaussian symbols; 0 for a layer below the noise.
fn get_ratio(fit: Option<ConstellationFit>) -> f64 {
    fit.map_or(0.0, |fit| fit.log_likelihood_ratio)
}

fn is_confirmed(layers: &[Layer], log_likelihood_ratio: f64) -> bool {
    let element_count: usize = layers.iter().map(|layer| layer.symbols.len()).sum();
    log_likelihood_ratio > MIN_LOG_LIKELIHOOD_RATIO * element_count as f64
}

/// The mean kurtosis of the layers' axes: at most 1.8 for upright square QAM, and nearer to 3 for
/// a rotation or a mixture of layers.
fn measure_kurtosis(layers: &[Layer]) -> f32 {
    let measure_layer = |layer: &Layer| {
        let (mut total, mut second, mut fourth) = (0.0, f32::MIN_POSITIVE, 0.0);
        for (z, variance) in layer.symbols.iter().zip(&layer.noise_variances) {
            let weight = (1.0 + variance).powi(-4);
            total += 2.0 * weight;
            second += weight * z.norm_sqr();
            fourth += weight * (z.re.powi(4) + z.im.powi(4));
        }
        fourth / second * total / second
    };
    layers.iter().map(measure_layer).sum::<f32>() / layers.len() as f32
}
