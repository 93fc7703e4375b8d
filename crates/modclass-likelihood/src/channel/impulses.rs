//! Replaces impulses that hit single antennas by what the other antennas predict.

use std::collections::BTreeMap;

use mimo_core::simd::LANES;
use mimo_core::{C32, Frame, FrameView, Matrix};

use crate::kernels::{Rows, mix_rows};

/// The innovation's power over its variance that Gaussian samples exceed with probability e⁻¹⁰.
const MIN_IMPULSE_POWER: f32 = 10.0;
/// Fewer impulses than this, per symbol period and in all, do not disturb a fit.
const MIN_IMPULSES: (f64, usize) = (0.005, 3);
/// Each pass removes impulses from the covariance, and so reveals weaker ones.
const MAX_PASSES: usize = 5;
/// Diagonal loading, as a fraction of the mean power: keeps dead antennas from dominating.
const LOADING: f64 = 1e-4;

/// The frame without its impulses, and the fraction of samples replaced. `None` if there are few.
pub(super) fn replace_impulses(frame: FrameView<'_>) -> Option<(Frame, f64)> {
    let (antenna_count, length) = (frame.antennas(), frame.samples());
    let (mut rows, scale) = Rows::normalised(frame);
    let scale = scale as f32;
    let mut cleaned: Option<Frame> = None;
    let mut impulse_count = 0;
    for _ in 0..MAX_PASSES {
        // Row r of the precision matrix gives antenna r's error of prediction from the others.
        let precision = rows.covariance().plus_diagonal(LOADING).inverse_hermitian()?;
        let deviation = |r: usize| precision[(r, r)].re.sqrt().recip();
        let weights =
            Matrix::from_fn(antenna_count, antenna_count, |r, c| precision[(r, c)] * deviation(r));
        let innovations = mix_rows(&weights, &rows);
        let mut largest = BTreeMap::new();
        for (index, block) in innovations.blocks().iter().enumerate() {
            let get = |lane: usize| C32::new(block.re[lane], block.im[lane]);
            // A fold has no early exit, so that it vectorises.
            if (0..LANES).fold(false, |any, lane| any | (get(lane).norm_sqr() > MIN_IMPULSE_POWER))
            {
                let (antenna, start) =
                    (index / rows.block_count(), index % rows.block_count() * LANES);
                for lane in (0..LANES).filter(|&lane| get(lane).norm_sqr() > MIN_IMPULSE_POWER) {
                    let entry = largest.entry(start + lane).or_insert((antenna, get(lane)));
                    if get(lane).norm_sqr() > entry.1.norm_sqr() {
                        *entry = (antenna, get(lane));
                    }
                }
            }
        }
        if largest.len() < MIN_IMPULSES.1.max((MIN_IMPULSES.0 * length as f64) as usize) {
            break;
        }
        impulse_count += largest.len();
        let cleaned = cleaned.get_or_insert_with(|| frame.to_frame());
        for (time, (antenna, innovation)) in largest {
            cleaned.row_mut(antenna)[time] -= innovation * deviation(antenna) as f32 / scale;
        }
        rows = Rows::scaled(cleaned.view(), scale);
    }
    Some((cleaned?, impulse_count as f64 / (antenna_count * length) as f64))
}
