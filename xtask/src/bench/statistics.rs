//! The rows that time the features and the pilot detectors.

use antenna_detect::{Detector, Method, Settings};
use anyhow::Result;
use hos_features::{FEATURE_COUNT, Moments, Part};
use mimo_core::FrameView;
use pilot_sync::{Assignment, Layout, PilotBook, Pulse};

use super::inputs::build_grid;
use super::peers::Peer::{NumPy, Numba};
use super::row::Baseline::Script;
use super::row::{Agreement, Row, SAME_DISTRIBUTION, SAME_INPUT};
use super::timer::measure_min_time;
use super::{Bench, Timing};

pub const ROWS: &[Row] = &[
    Row {
        name: "features",
        work: "The 28 features of a 4×512 frame",
        measure: measure_features,
        baselines: &[Script(NumPy, "features")],
        agreement: SAME_INPUT,
    },
    Row {
        name: "moments",
        work: "Its moments alone",
        measure: measure_moments,
        baselines: &[Script(Numba, "moments")],
        agreement: SAME_INPUT,
    },
    Row {
        name: "count",
        work: "The synchronous ML count, 4×16 pilots",
        measure: measure_ml_count,
        baselines: &[Script(NumPy, "count")],
        agreement: SAME_INPUT,
    },
    Row {
        name: "bayes",
        work: "The synchronous Bayesian count, any assignment",
        measure: measure_bayes_count,
        baselines: &[Script(NumPy, "bayes")],
        agreement: Agreement::Within(0.1),
    },
    Row {
        name: "glrt",
        work: "The asynchronous GLRT, 15 delays",
        measure: measure_asynchronous_glrt,
        baselines: &[Script(NumPy, "glrt")],
        agreement: SAME_DISTRIBUTION,
    },
];

/// Enough frames for NumPy to amortise its call overhead.
const RELAY_FRAMES: &str = "frames = 200\nsnr_db = 10";
/// Few enough to stay in the cache, so that two kernels are compared and not the memory.
const FEW_RELAY_FRAMES: &str = "frames = 8\nsnr_db = 10";
const PILOTS: &str = "frames = 1000\nsymbols = 0\nmodulations = 'QPSK'\nsnr_db = 0\n\
    [link]\nkind = 'direct'\npilots = 'hadamard:16'";

fn measure_features(bench: &Bench) -> Result<Timing> {
    measure_statistics(
        bench,
        RELAY_FRAMES,
        |moments| moments.features(Part::Real),
        |features| *features,
    )
}

fn measure_moments(bench: &Bench) -> Result<Timing> {
    let real_parts = |moments: &Moments| {
        let mut features = moments.features(Part::Real);
        features[FEATURE_COUNT / 2..].fill(0.0);
        features
    };
    measure_statistics(bench, FEW_RELAY_FRAMES, |moments| moments, real_parts)
}

/// Eq. 12 where each count has sequences of its own. The check is the mean count.
fn measure_ml_count(bench: &Bench) -> Result<Timing> {
    measure_count(bench, Method::Ml, Assignment::Separate)
}

fn measure_bayes_count(bench: &Bench) -> Result<Timing> {
    measure_count(bench, Method::Bayes, Assignment::Any)
}

/// Two antennas against one, with a delay unknown to within a symbol. The check is the mean of Λ.
fn measure_asynchronous_glrt(bench: &Bench) -> Result<Timing> {
    let link = "tx_antennas = [1, 2]\nassignment = 'first'\nsps = 4\npulse_span = 6\n\
        delay_spread_symbols = 1";
    let frames = bench.write_frames("delayed.npy", &build_grid(&format!("{PILOTS}\n{link}"))?)?;
    let timing = pilot_sync::Timing::Asynchronous {
        pulse: Pulse::PAPER,
        samples_per_symbol: 4.0,
        delays: 3.0..=4.0,
    };
    let layout = Layout::new(PilotBook::hadamard(16)?, Assignment::First, Some(2))?;
    let settings = Settings { method: Method::Glrt, ..Settings::default() };
    let detector = Detector::new(layout, &timing, settings)?;
    measure_mean_over(&frames.views()?, |frame| Ok(detector.mimo_statistic(frame)?))
}

/// Times `finish` on each antenna's moments. The check is the sum of its `values`' mean magnitudes.
fn measure_statistics<T>(
    bench: &Bench,
    scenario: &str,
    finish: impl Fn(Moments) -> T,
    values: impl Fn(&T) -> [f64; FEATURE_COUNT],
) -> Result<Timing> {
    let buffer = bench.write_frames("frames.npy", &build_grid(scenario)?)?;
    let frames = buffer.views()?;
    let mut results = Vec::new();
    let (seconds, ()) = measure_min_time(|| {
        results.clear();
        for row in frames.iter().flat_map(|frame| frame.rows()) {
            results.push(finish(Moments::of(row)?));
        }
        Ok(())
    })?;
    let total: f64 = results.iter().flat_map(values).map(f64::abs).sum();
    Ok(Timing { seconds: seconds / frames.len() as f64, check: total / results.len() as f64 })
}

fn measure_count(bench: &Bench, method: Method, assignment: Assignment) -> Result<Timing> {
    let scenario = format!("{PILOTS}\ntx_antennas = [1, 2, 3, 4]\nassignment = '{assignment}'");
    let frames = bench.write_frames(&format!("{assignment}.npy"), &build_grid(&scenario)?)?;
    let layout = Layout::new(PilotBook::hadamard(16)?, assignment, Some(4))?;
    let settings = Settings { method, ..Settings::default() };
    let detector = Detector::new(layout, &pilot_sync::Timing::Synchronous, settings)?;
    let frames = frames.views()?;
    let (seconds, counts) = measure_min_time(|| Ok(detector.count_each(&frames)?))?;
    let total = counts.len() as f64;
    Ok(Timing { seconds: seconds / total, check: counts.iter().sum::<usize>() as f64 / total })
}

fn measure_mean_over(
    frames: &[FrameView<'_>],
    measure: impl Fn(FrameView<'_>) -> Result<f64>,
) -> Result<Timing> {
    let all = || frames.iter().map(|&frame| measure(frame)).sum();
    let ((seconds, total), count): ((f64, f64), _) = (measure_min_time(all)?, frames.len() as f64);
    Ok(Timing { seconds: seconds / count, check: total / count })
}
