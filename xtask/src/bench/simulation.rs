//! The rows that time the simulator.

use std::fs;
use std::hint::black_box;

use anyhow::Result;
use mimo_core::{Frame, Modulation, Stream};
use mimo_experiments::{Dataset, Error};

use super::commands::OUTPUT_DIRECTORY;
use super::inputs::build_grid;
use super::peers::Peer::{NumPy, Sionna};
use super::row::Baseline::Script;
use super::row::{Agreement, Row, SAME_DISTRIBUTION};
use super::timer::measure_min_time;
use super::{Bench, Timing};

/// At 1 MHz: a delay spread of 1 µs, and a Doppler shift of 100 Hz.
const MULTIPATH_LINK: &str = "kind = 'direct'\ncorrelation = 0\nofdm_fft_size = 64\n\
    delay_profile = 'TDL-A'\nrms_delay_spread_symbols = 1\ndoppler = 1e-4";

pub const ROWS: &[Row] = &[
    Row {
        name: "relay",
        work: "A relay frame: 4 antennas, 3 relays, 512 symbols",
        measure: |_| measure_link("kind = 'relay'"),
        baselines: &[Script(NumPy, "relay")],
        agreement: SAME_DISTRIBUTION,
    },
    Row {
        name: "kronecker",
        work: "A 4×4 Kronecker frame with noise",
        measure: |_| measure_link("kind = 'direct'\ncorrelation = 0.5"),
        baselines: &[Script(Sionna, "kronecker"), Script(NumPy, "kronecker")],
        agreement: SAME_DISTRIBUTION,
    },
    Row {
        name: "multipath",
        work: "A 4×4 OFDM frame of 960 samples through TDL-A with Doppler",
        measure: |_| measure_link(MULTIPATH_LINK),
        baselines: &[Script(Sionna, "multipath")],
        // The peer has time for only 60 frames, whose mean power has a deviation of 2%.
        agreement: Agreement::Within(0.08),
    },
    Row {
        name: "multipath-per-symbol",
        work: "The same, where the peer takes one frequency response per OFDM symbol",
        measure: |_| measure_link(MULTIPATH_LINK),
        baselines: &[Script(Sionna, "multipath-per-symbol")],
        agreement: SAME_DISTRIBUTION,
    },
    Row {
        name: "simulate",
        work: "`simulate`, 10,000 relay frames to a file",
        measure: measure_simulate,
        baselines: &[Script(NumPy, "simulate")],
        agreement: SAME_DISTRIBUTION,
    },
];

/// One frame of 16QAM at 10 dB over the `link` of a scenario. The check is the mean power.
fn measure_link(link: &str) -> Result<Timing> {
    const FRAMES: u64 = 4000;
    let grid = build_grid(&format!("snr_db = 10\n[link]\n{link}"))?;
    let (point, qam) = (&grid.points()[0], Modulation::Qam16.constellation());
    let (link, mut frame) = (point.link()?, Frame::default());
    let simulate = |index, frame: &mut Frame| {
        link.simulate(&qam, point.symbols, &mut Stream::new(1, index), frame).map(black_box)
    };
    let batch = || Ok((0..100).try_for_each(|index| simulate(index, &mut frame).map(drop))?);
    let (seconds, ()) = measure_min_time(batch)?;
    let powers = (0..FRAMES).map(|i| simulate(i, &mut frame).map(|_| frame.view().mean_power()));
    Ok(Timing { seconds: seconds / 100.0, check: powers.sum::<Result<f64, _>>()? / FRAMES as f64 })
}

/// 10,000 relay frames. The check is their mean power.
fn measure_simulate(bench: &Bench) -> Result<Timing> {
    fs::write(bench.path("s.toml"), "frames = 2000\nsnr_db = 10")?;
    let (seconds, _) = bench.time_commands(&["simulate s.toml --out out"], 1)?;
    let (dataset, mut total) = (Dataset::open(&bench.path(OUTPUT_DIRECTORY))?, 0.0);
    dataset.run(|frame| Ok::<_, Error>(frame.mean_power()), |_, power| total += power)?;
    Ok(Timing { seconds, check: total / dataset.labels().len() as f64 })
}
