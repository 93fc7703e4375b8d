//! The count and the modulation of a grid with no reference signals. A tile of it is a flat MIMO
//! channel, so the likelihood classifier pools tiles as frames.

use mimo_core::{Frame, Matrix, Modulation, from_db, to_c32};
use mimo_dsp::stats::{max_by_score, mean, quantile};
use modclass_likelihood::{Impairments, MAX_ANTENNAS, MIN_SYMBOLS, Observation};
use ofdm_sync::{Grid, SubcarrierRole, Transmission};

use crate::error::Error;
use crate::hypothesis::{GoodnessOfFit, Hypothesis, Score};
use crate::reason::Reason;
use crate::signal_models::classifier::SymbolClassifier;

/// The resource elements per antenna that are classified, which bounds the time.
const MAX_ELEMENTS: usize = 2000;
/// The tiles of a group of neighbours whose capacities are compared, evenly spread.
const MAX_COMPARED_TILES: usize = 12;
/// A tile's width in subcarriers, times the prefix over the FFT size. An RMS delay spread of a
/// tenth of the prefix then changes the channel over the tile by −21 dB.
const MAX_TILE_BANDWIDTH: f64 = 0.55;
/// Inter-carrier interference and the I/Q image of the mirror subcarrier are streams of their own
/// in a tile. They lie below this level, relative to the strongest principal component.
const DISTORTION_LEVEL_DB: f64 = -23.0;
/// Noise exceeds the Marchenko–Pastur edge of its eigenvalues by less than this factor (2 dB).
const NOISE_MARGIN: f64 = 1.6;

/// The hypothesis for the data subcarriers of `grids`, which are in order of length.
pub(super) fn classify_subcarriers(
    classifier: &SymbolClassifier,
    grids: &[Grid],
    roles: &[SubcarrierRole],
    transmission: &Transmission,
) -> Result<Hypothesis, Error> {
    let numerology = &transmission.numerology;
    let reject = |reason| Hypothesis::new(None, Score::CONFIRMED, GoodnessOfFit::Rejected(reason));
    let max_width = (MAX_TILE_BANDWIDTH * numerology.fft_size / numerology.cyclic_prefix) as usize;
    let mut tiles = Vec::new();
    for grid in grids {
        let element_count: usize = tiles.iter().map(Frame::samples).sum();
        let width = MIN_SYMBOLS.div_ceil(grid.symbol_count().max(1));
        if width <= max_width.max(1) && 2 * element_count < MAX_ELEMENTS {
            tiles.extend(select_tiles(grid, roles, width, MAX_ELEMENTS - element_count));
        }
    }
    if tiles.is_empty() {
        return Ok(reject(Reason::TooFewSymbols));
    }
    let has_noise_subspace = remove_distortion_subspace(&mut tiles, transmission.snr_db);
    let observations: Vec<_> = tiles.iter().map(|tile| Observation::blind(tile.view())).collect();
    let mut hypothesis = classifier.classify(&observations, 0.0, None)?;
    if let Some(count) = &mut hypothesis.count {
        count.is_lower_bound &= !has_noise_subspace;
    }
    let is_qpsk =
        hypothesis.modulation.best().is_some_and(|best| best.name == Modulation::Qpsk.name());
    Ok(match hypothesis.goodness_of_fit {
        GoodnessOfFit::NoiseOnly | GoodnessOfFit::Rejected(Reason::GaussianSymbols) => {
            reject(Reason::GaussianSubcarriers)
        }
        GoodnessOfFit::Accepted if is_qpsk && transmission.has_ambiguous_rotation => Hypothesis {
            count: hypothesis.count,
            ..reject(Reason::RotatedConstellation { order: 4 })
        },
        // Their units are those of one subcarrier, not of the signal.
        _ => Hypothesis { impairments: Impairments::default(), ..hypothesis },
    })
}

/// Projects each tile on its principal components, if the others are so weak in most tiles that
/// they may be distortion. Returns whether it did, and the noise of `snr_db` explains them. If it
/// does not, they may as well be a weak stream.
fn remove_distortion_subspace(tiles: &mut [Frame], snr_db: Option<f64>) -> bool {
    let decompose = |tile: &Frame| Matrix::from_frame(tile.view()).gram().eigen_hermitian();
    let Some(decompositions) = tiles.iter().map(decompose).collect::<Option<Vec<_>>>() else {
        return false;
    };
    let is_distortion = |&index: &usize| {
        let ratios: Vec<f64> =
            decompositions.iter().map(|(values, _)| values[index] / values[0]).collect();
        quantile(&ratios, 0.5) < from_db(DISTORTION_LEVEL_DB)
    };
    let Some(rank) = (1..tiles.first().map_or(0, Frame::antennas)).find(is_distortion) else {
        return false;
    };
    let measure_excess = |(tile, (values, _)): (&Frame, &(Vec<f64>, Matrix))| {
        let noise = mean(values) / (1.0 + from_db(snr_db.unwrap_or(f64::INFINITY)));
        let aspect_ratio = tile.antennas() as f64 / tile.samples() as f64;
        values[rank] / (noise * (1.0 + aspect_ratio.sqrt()).powi(2))
    };
    let excesses: Vec<f64> = tiles.iter().zip(&decompositions).map(measure_excess).collect();
    for (tile, (_, vectors)) in tiles.iter_mut().zip(&decompositions) {
        let components = &vectors.adjoint() * &Matrix::from_frame(tile.view());
        *tile = Frame::from_fn(rank, tile.samples(), |row, n| to_c32(components[(row, n)]));
    }
    quantile(&excesses, 0.5) < NOISE_MARGIN
}

/// Tiles of `width` adjacent data subcarriers, with about `element_count` elements in all. Of each
/// group of neighbours, which share their channel, it takes the one with the highest capacity.
fn select_tiles(
    grid: &Grid,
    roles: &[SubcarrierRole],
    width: usize,
    element_count: usize,
) -> Vec<Frame> {
    let is_data = |&first: &usize| {
        roles
            .get(first..first + width)
            .is_some_and(|r| r.iter().all(|&r| r == SubcarrierRole::Data))
    };
    let firsts: Vec<usize> = (0..roles.len()).step_by(width).filter(is_data).collect();
    let (antenna_count, symbol_count) =
        (grid.antenna_count().min(MAX_ANTENNAS), grid.symbol_count());
    if symbol_count == 0 {
        return Vec::new();
    }
    let extract = |&first: &usize| {
        Frame::from_fn(antenna_count, width * symbol_count, |antenna, n| {
            let (symbol, offset) =
                if width == 1 { (n, 0) } else { (n % symbol_count, n / symbol_count) };
            grid.symbol(antenna, symbol)[first + offset]
        })
    };
    let measure_capacity = |tile: &Frame| {
        Matrix::from_frame(tile.view()).gram().ln_det_hermitian().unwrap_or(f64::NEG_INFINITY)
    };
    let group_count = element_count.div_ceil(width * symbol_count);
    let groups = firsts.chunks(firsts.len().div_ceil(group_count).max(1));
    let select = |group: &[usize]| {
        let compared = group.iter().step_by(group.len().div_ceil(MAX_COMPARED_TILES));
        max_by_score(compared.map(extract), measure_capacity)
    };
    groups.filter_map(select).collect()
}
