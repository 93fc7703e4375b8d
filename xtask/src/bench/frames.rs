//! The rows that time `identify` on frames of symbols.

use anyhow::Result;

use super::inputs::build_grid;
use super::row::Baseline::{Own, Release};
use super::row::{Agreement, Baseline, Row};
use super::{Bench, Timing};

/// Two standard errors of the difference between two receivers on the same 500 frames, of which
/// they answer about 5% differently.
const SAME_ACCURACY: Agreement = Agreement::NoLowerBy(0.02);
const RELAY: &str = "frames = 100\nsnr_db = 10";
const PAPER_CANDIDATES: &str = "--modulations BPSK,QPSK,8PSK,16QAM,64QAM";
const FLAT_FRAME: &[Baseline] =
    &[Own("The same frame without it", |bench| measure_direct(bench, ""))];

pub const ROWS: &[Row] = &[
    Row {
        name: "frames",
        work: "`identify`, a 4×512 relay frame at 10 dB, default candidates",
        measure: |bench| measure_frames(bench, RELAY, ""),
        baselines: &[Release],
        agreement: SAME_ACCURACY,
    },
    Row {
        name: "frames-five",
        work: "The same with the paper's five",
        measure: |bench| measure_frames(bench, RELAY, PAPER_CANDIDATES),
        baselines: &[Release],
        agreement: SAME_ACCURACY,
    },
    Row {
        name: "frames-multipath",
        work: "A 4×512 frame of two streams at 20 dB, with multipath",
        measure: |bench| {
            measure_direct(bench, "delay_profile = 'TDL-A'\nrms_delay_spread_symbols = 0.3")
        },
        baselines: FLAT_FRAME,
        agreement: Agreement::Unrelated,
    },
    Row {
        name: "frames-fading",
        work: "The same with a Doppler of 3 × 10⁻⁴",
        measure: |bench| measure_direct(bench, "doppler = 3e-4"),
        baselines: FLAT_FRAME,
        agreement: Agreement::Unrelated,
    },
    Row {
        name: "frames-iq",
        work: "The same with an I/Q imbalance of 1 dB and 5°",
        measure: |bench| measure_direct(bench, "rx_iq_gain_db = 1\nrx_iq_phase_deg = 5"),
        baselines: FLAT_FRAME,
        agreement: Agreement::Unrelated,
    },
];

/// Two streams over the direct link, with the keys of `impairment`.
fn measure_direct(bench: &Bench, impairment: &str) -> Result<Timing> {
    let link = format!("kind = 'direct'\ntx_antennas = 2\n{impairment}");
    measure_frames(bench, &format!("frames = 40\nsnr_db = 20\n[link]\n{link}"), "")
}

/// The check is the fraction of frames that get their modulation's name as a whole.
fn measure_frames(bench: &Bench, scenario: &str, options: &str) -> Result<Timing> {
    let grid = build_grid(scenario)?;
    bench.write_frames("frames.npy", &grid)?;
    let (seconds, answers) = bench.time_identify(format!("frames.npy --sps 1 {options}").trim())?;
    let constellations = grid.constellations();
    let correct = answers.iter().filter(|answer| {
        let index = answer["frame"].as_u64().unwrap_or(0) as usize % constellations.len();
        answer["modulation"] == constellations[index].name() && answer["length"] == 512
    });
    let frame_count = grid.frames() as f64;
    Ok(Timing { seconds: seconds / frame_count, check: correct.count() as f64 / frame_count })
}
