//! The rows that time the learners.

use std::fs;

use anyhow::{Context, Result};
use mimo_core::{C32, Stream};
use modclass_ml::{Backends, Dataset, Learner};
use serde_json::Value;

use super::peers::Peer::{LightGbm, ScikitLearn, Weka};
use super::row::Baseline::Script;
use super::row::{Agreement, Row, SAME_DISTRIBUTION};
use super::timer::measure_min_time;
use super::{Bench, Timing};

const NO_LESS_ACCURATE: Agreement = Agreement::NoLowerBy(0.0);

pub const ROWS: &[Row] = &[
    Row {
        name: "committee",
        work: "Fit the committee, 20,000 × 10",
        measure: |bench| measure_fit(bench, "committee"),
        baselines: &[Script(ScikitLearn, "committee"), Script(Weka, "committee")],
        agreement: SAME_DISTRIBUTION,
    },
    Row {
        name: "adaboost",
        work: "Fit AdaBoost, 20,000 × 10",
        measure: |bench| measure_fit(bench, "adaboost"),
        baselines: &[Script(ScikitLearn, "adaboost"), Script(Weka, "adaboost")],
        agreement: SAME_DISTRIBUTION,
    },
    Row {
        name: "boosted",
        work: "Fit `boosted`, 20,000 × 10",
        measure: |bench| measure_fit(bench, "boosted"),
        baselines: &[Script(LightGbm, "boosted")],
        agreement: NO_LESS_ACCURATE,
    },
    Row {
        name: "boosted-100",
        work: "The same with 100 classes",
        measure: |bench| measure_fit_on(&write_mixture_tables(bench)?, "boosted"),
        baselines: &[Script(LightGbm, "boosted-100")],
        agreement: NO_LESS_ACCURATE,
    },
    Row {
        name: "train-committee",
        work: "`train` the committee, from a table to a model file",
        measure: |bench| measure_train(bench, "committee"),
        baselines: &[Script(ScikitLearn, "train-committee"), Script(Weka, "train-committee")],
        agreement: SAME_DISTRIBUTION,
    },
    Row {
        name: "train-adaboost",
        work: "`train` AdaBoost, likewise",
        measure: |bench| measure_train(bench, "adaboost"),
        baselines: &[Script(ScikitLearn, "train-adaboost"), Script(Weka, "train-adaboost")],
        agreement: SAME_DISTRIBUTION,
    },
    Row {
        name: "pipeline",
        work: "`simulate`, `features` and ten-fold `evaluate`, 5,000 frames",
        measure: measure_pipeline,
        baselines: &[Script(ScikitLearn, "pipeline")],
        agreement: SAME_DISTRIBUTION,
    },
];

fn measure_fit(bench: &Bench, backend: &str) -> Result<Timing> {
    measure_fit_on(&bench.write_tables()?, backend)
}

/// The check is the accuracy on the test rows.
fn measure_fit_on([train, test]: &[Dataset; 2], backend: &str) -> Result<Timing> {
    let backends = Backends::default();
    let learner = Learner::new(backends.get(backend)?);
    let (seconds, model) = measure_min_time(|| Ok(learner.fit(train)?))?;
    Ok(Timing { seconds, check: model.evaluate(test)?.confusion.accuracy() })
}

/// 20,000 rows to learn from, and as many to test on. Each of 100 classes is a mixture of two white
/// Gaussians in ten dimensions, so that no linear rule separates them.
fn write_mixture_tables(bench: &Bench) -> Result<[Dataset; 2]> {
    const ROW_COUNT: usize = 20_000;
    const CLASS_COUNT: usize = 100;
    const FEATURE_COUNT: usize = 10;
    let draw_normals = |stream_index, variance: f32, row_count| {
        let mut pairs = vec![C32::ZERO; row_count * FEATURE_COUNT / 2];
        Stream::new(1, stream_index).fill_gaussian(2.0 * variance, &mut pairs);
        pairs.into_iter().flat_map(|z| [z.re, z.im]).collect::<Vec<f32>>()
    };
    let means = draw_normals(0, 4.0, 2 * CLASS_COUNT);
    let list_names = |prefix, count| (0..count).map(|i| format!("{prefix}{i}")).collect();
    let write = |name, stream_index| {
        let mut values = draw_normals(stream_index, 1.0, ROW_COUNT);
        values.iter_mut().zip(means.iter().cycle()).for_each(|(value, mean)| *value += mean);
        let labels = (0..ROW_COUNT).map(|row| row % CLASS_COUNT).collect();
        let data = Dataset::new(
            list_names("x", FEATURE_COUNT),
            list_names("c", CLASS_COUNT),
            values,
            labels,
        )?;
        bench.write_table(name, &data).map(|()| data)
    };
    Ok([write("train", 1)?, write("test", 2)?])
}

/// The check is the saved model's accuracy on the test rows.
fn measure_train(bench: &Bench, backend: &str) -> Result<Timing> {
    bench.write_tables()?;
    let train = format!("train train.csv --backend {backend} --out out/model.json");
    let (seconds, _) = bench.time_commands(&[&train], 1)?;
    let check =
        parse_accuracy(&bench.run_command("evaluate test.csv --model out/model.json --json", 1)?)?;
    Ok(Timing { seconds, check })
}

/// The check is the cross-validated accuracy.
fn measure_pipeline(bench: &Bench) -> Result<Timing> {
    fs::write(bench.path("s.toml"), "frames = 1000\nsnr_db = 10")?;
    let lines = [
        "simulate s.toml --out out",
        "features out --features paper --out out/table.csv",
        "evaluate out/table.csv --backend committee --pca 10 --folds 10 --json",
    ];
    let (seconds, report) = bench.time_commands(&lines, 1)?;
    Ok(Timing { seconds, check: parse_accuracy(&report)? })
}

fn parse_accuracy(report: &[u8]) -> Result<f64> {
    serde_json::from_slice::<Value>(report)?["accuracy"].as_f64().context("no accuracy")
}
