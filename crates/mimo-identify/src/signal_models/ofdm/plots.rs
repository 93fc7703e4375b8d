//! The resource grid and the channel responses, for a report.

use mimo_core::to_db;
use ofdm_sync::{ChannelResponse, Grid, Payload, Transmission};

use crate::plot::{Plot, PlotData};

/// The symbols of the grid that are shown.
const MAX_SYMBOLS: usize = 56;
/// The values along frequency; more subcarriers are averaged.
const MAX_COLUMNS: usize = 320;
/// The channel responses that are shown.
const MAX_CURVES: usize = 8;
/// Levels are limited to this ratio to the mean power (−60 dB).
const MIN_POWER_RATIO: f64 = 1e-6;

pub(super) fn create_plots(transmission: &Transmission) -> Vec<Plot> {
    let half_width = transmission.bandwidth * transmission.numerology.fft_size / 2.0;
    let create_plot = |title, half_width: f64, data| Plot {
        title,
        x_label: "Subcarrier",
        x_range: (-half_width, half_width),
        data,
    };
    let (grid, responses) = (&transmission.grid, &transmission.channel_responses);
    let mut plots = Vec::new();
    if grid.symbol_count() > 0 {
        let half_width = grid.subcarrier_count() as f64 / 2.0;
        plots.push(create_plot("Resource grid (dB)", half_width, draw_grid(grid)));
    }
    if !responses.is_empty() {
        let has_transmitters = !matches!(transmission.payload, Payload::Unequalised { .. });
        let curves = draw_responses(responses, has_transmitters);
        plots.push(create_plot("Channel response (dB)", half_width, curves));
    }
    plots
}

fn draw_grid(grid: &Grid) -> PlotData {
    let measure = |symbol: usize| {
        let rows = (0..grid.antenna_count()).map(|antenna| grid.symbol(antenna, symbol));
        mimo_dsp::vector::total_power(rows)
    };
    let rows = (0..grid.symbol_count().min(MAX_SYMBOLS)).map(measure).collect();
    PlotData::Image { y_label: "OFDM symbol", rows: convert_to_levels(rows) }
}

fn draw_responses(responses: &[ChannelResponse], has_transmitters: bool) -> PlotData {
    let responses = &responses[..responses.len().min(MAX_CURVES)];
    let format_label = |response: &ChannelResponse| match has_transmitters {
        true => format!("TX {} to RX {}", response.transmitter + 1, response.receiver + 1),
        false => format!("RX {}", response.receiver + 1),
    };
    let powers = responses.iter().map(|r| r.gains.iter().map(|gain| gain.norm_sqr()).collect());
    let levels = convert_to_levels(powers.collect());
    PlotData::Curves(responses.iter().map(format_label).zip(levels).collect())
}

/// Averages each row of powers down to [`MAX_COLUMNS`], in dB relative to the mean of all.
/// NaN marks a gap, and is kept.
fn convert_to_levels(rows: Vec<Vec<f32>>) -> Vec<Vec<f32>> {
    let known: Vec<f32> = rows.iter().flatten().copied().filter(|power| !power.is_nan()).collect();
    let mean = mimo_dsp::stats::mean(&known);
    let convert = |row: &Vec<f32>| {
        let columns = row.chunks(row.len().div_ceil(MAX_COLUMNS).max(1));
        let ratios = columns.map(|column| mimo_dsp::stats::mean(column) / mean);
        ratios.map(|ratio| to_db(ratio.clamp(MIN_POWER_RATIO, f64::INFINITY)) as f32).collect()
    };
    rows.iter().map(convert).collect()
}
