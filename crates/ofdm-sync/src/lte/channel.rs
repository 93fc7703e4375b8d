//! Channel estimation from the reference signals: a Wiener filter across subcarriers, then a
//! straight line through the pilot symbols of a subframe.

use std::collections::HashMap;
use std::sync::LazyLock;

use mimo_core::{C32, Frame};

use super::cell::list_subcarriers;
use super::crs::{PILOT_SPACING, PilotRow, SubframeGrid};
use crate::cellular::{BLOCK_SUBCARRIERS, ChannelModel, ModelBank, WINDOW_PILOTS, WienerFilter};

/// The error of the channel estimates adds about this fraction to the noise variance.
const ESTIMATION_LOSS: f32 = 0.25;

/// The models of the window of pilots around DC.
static CENTRAL_MODELS: LazyLock<ModelBank> = LazyLock::new(|| {
    let subcarriers = list_subcarriers(WINDOW_PILOTS * PILOT_SPACING);
    ModelBank::new(&std::array::from_fn(|m| subcarriers[m * PILOT_SPACING]), false)
});

/// A window's pilot subcarriers and its output subcarriers, relative to the first pilot.
type Pattern = ([i32; WINDOW_PILOTS], [i32; BLOCK_SUBCARRIERS]);

/// The estimator for grids of one width.
pub struct ChannelEstimator {
    model: ChannelModel,
    /// The variance of the noise and interference on the pilots.
    pub noise_variance: f32,
    subcarriers: Vec<i32>,
    filters: HashMap<Pattern, WienerFilter>,
}

/// Resource elements with each port's channel.
pub struct Elements {
    /// One row per receive antenna.
    pub received: Frame,
    /// For each port, in the shape of `received`.
    pub channels: Vec<Frame>,
    /// With the error of `channels`.
    pub noise_variance: f32,
}

impl ChannelEstimator {
    /// Fits the model to the central pilots of the first `port_count` ports. `None` without any.
    pub fn fit(subframes: &[SubframeGrid], port_count: usize) -> Option<Self> {
        let subcarriers = list_subcarriers(subframes.first()?.grid.subcarrier_count());
        let first = (subcarriers.len() / PILOT_SPACING - WINDOW_PILOTS) / 2;
        let rows = subframes.iter().flat_map(|grid| grid.pilots[..port_count].iter().flatten());
        let windows =
            rows.flat_map(|row| row.gains.rows()).map(|row| &row[first..][..WINDOW_PILOTS]);
        let (model, noise_variance) = CENTRAL_MODELS.fit(windows)?;
        Some(Self { model, noise_variance, subcarriers, filters: HashMap::new() })
    }

    /// The elements at `positions`, each a symbol and a subcarrier, with their channels.
    pub fn gather(
        &mut self,
        grid: &SubframeGrid,
        positions: &[(usize, usize)],
        port_count: usize,
    ) -> Elements {
        let blocks = positions.iter().map(|position| position.1 / BLOCK_SUBCARRIERS);
        let blocks = blocks.clone().min().unwrap_or(0)..=blocks.max().unwrap_or(0);
        let first_subcarrier = blocks.start() * BLOCK_SUBCARRIERS;
        let estimate_port = |rows: &Vec<PilotRow>| {
            let mean_time =
                rows.iter().map(|row| row.symbol as f32).sum::<f32>() / rows.len() as f32;
            let spread: f32 = rows.iter().map(|row| (row.symbol as f32 - mean_time).powi(2)).sum();
            let mut channel = Frame::zeros(grid.grid.antenna_count(), positions.len());
            for row in rows {
                let slope = (row.symbol as f32 - mean_time) / spread;
                let intercept = (rows.len() as f32).recip() - slope * mean_time;
                let mut responses = vec![Vec::new(); channel.antennas()];
                blocks.clone().for_each(|block| self.interpolate_block(row, block, &mut responses));
                for (output, response) in channel.rows_mut().zip(&responses) {
                    for (gain, &(symbol, k)) in output.iter_mut().zip(positions) {
                        *gain +=
                            response[k - first_subcarrier] * (intercept + slope * symbol as f32);
                    }
                }
            }
            channel
        };
        Elements {
            received: grid.grid.gather(positions),
            channels: grid.pilots[..port_count].iter().map(estimate_port).collect(),
            noise_variance: self.noise_variance * (1.0 + ESTIMATION_LOSS),
        }
    }

    /// Appends the channel over one resource block to each antenna's response.
    fn interpolate_block(&mut self, row: &PilotRow, block: usize, responses: &mut [Vec<C32>]) {
        let centre = (2 * block + 1) * BLOCK_SUBCARRIERS / PILOT_SPACING / 2;
        let first =
            centre.saturating_sub(WINDOW_PILOTS / 2).min(row.gains.samples() - WINDOW_PILOTS);
        let locate_pilot =
            |m: usize| self.subcarriers[row.first_subcarrier + (first + m) * PILOT_SPACING];
        let pattern: Pattern = (
            std::array::from_fn(|m| locate_pilot(m) - locate_pilot(0)),
            std::array::from_fn(|k| {
                self.subcarriers[block * BLOCK_SUBCARRIERS + k] - locate_pilot(0)
            }),
        );
        let filter = (self.filters.entry(pattern))
            .or_insert_with(|| WienerFilter::new(&self.model, &pattern.0, &pattern.1));
        for (response, gains) in responses.iter_mut().zip(row.gains.rows()) {
            response.extend(filter.interpolate(&gains[first..]));
        }
    }
}
