//! Fig. 9, and the false alarms of Proposition 1's threshold and of ours.

use antenna_detect::theory::{exceedance_probability, sequence_gain};
use antenna_detect::threshold::Test;
use antenna_detect::{Detector, Method, Settings};
use anyhow::Result;
use mimo_core::from_db;
use mimo_experiments::{Estimate, Plot, Series};

use super::setup::{RECEIVERS, Setup, count_rates};
use super::{DEFAULT, DEFAULT_COLOUR};
use crate::reproduce::Run;
use crate::reproduce::findings::{Claim, Section, Table, Verdict};

const FALSE_ALARMS: [f64; 3] = [1e-2, 1e-3, 1e-4];
const SNRS_DB: [f64; 9] = [-10.0, -7.5, -5.0, -2.5, 0.0, 2.5, 5.0, 7.5, 10.0];

pub fn add_results(run: &Run, section: &mut Section) -> Result<()> {
    section.add_heading("Thresholds");
    section.add_text(
        "Under SIMO the GLRT's statistic is exactly Gamma, and Proposition 1 approximates it as \
         Gaussian. Our thresholds use the exact distribution, and an F test where the noise level \
         is unknown.",
    );
    add_figure_9(run, section)?;
    add_false_alarms(run, section)
}

fn add_figure_9(run: &Run, section: &mut Section) -> Result<()> {
    let mut strictest = Vec::new();
    for tx in [2, 4] {
        let mut detected = Vec::new();
        for snr_db in SNRS_DB {
            let setup = Setup::new(tx, 8, snr_db);
            let mut detectors =
                build_detectors_per_rate(setup, Method::GlrtGaussian, Some(setup.noise_var()))?;
            detectors.push(setup.detector(Method::Bayes)?);
            detected.push(measure_mimo_rate(
                run,
                setup,
                tx,
                run.select_size(2000, 20_000, 200_000),
                &detectors,
            )?);
        }
        let curve = |i: usize| SNRS_DB.into_iter().zip(detected.iter().map(move |row| row[i]));
        let mut plot = Plot::new("SNR (dB)", "Detected (%)").y_range(0.0, 100.0);
        let test = Test::new(RECEIVERS, tx, 8)?;
        for (i, pfa) in FALSE_ALARMS.into_iter().enumerate() {
            let threshold = test.gaussian(pfa)?;
            let exact = (-20..=20).map(|half_db| f64::from(half_db) / 2.0).map(|snr_db| {
                let gain = sequence_gain(8, from_db(snr_db), tx);
                (snr_db, 100.0 * exceedance_probability(test, threshold, gain))
            });
            plot = plot
                .with(Series::measured(format!("α = {pfa}"), curve(i)).colour(i))
                .with(Series::theory(format!("α = {pfa}, exact"), exact).colour(i));
        }
        let plot = plot.with(Series::measured(DEFAULT, curve(3)).colour(DEFAULT_COLOUR));
        let caption = format!("Fig. 9. The GLRT at Proposition 1's threshold: 4×{tx}, 8 pilots");
        section.add_exhibit(&format!("fig9-4x{tx}"), caption, plot);
        strictest.push([detected[6][2], detected[7][2]]);
    }
    let verdict = Verdict::all(strictest.iter().map(|rates| Verdict::at_least(rates[1], 99.0)));
    section.add_claim(
        Claim::new("Fig. 9", "Detection is perfect above about 5 dB", verdict)
            .value("4×2 at α = 0.0001, 5 dB", strictest[0][0], "%", 1)
            .value("7.5 dB", strictest[0][1], "%", 1)
            .value("4×4, 5 dB", strictest[1][0], "%", 1)
            .note("We require 99% at 7.5 dB."),
    );
    Ok(())
}

fn add_false_alarms(run: &Run, section: &mut Section) -> Result<()> {
    let setup = Setup::new(2, 8, 10.0);
    let known = Some(setup.noise_var());
    let kinds = [
        ("Proposition 1", Method::GlrtGaussian, known),
        ("Exact, noise level known", Method::Glrt, known),
        ("Exact, noise level unknown", Method::Glrt, None),
    ];
    let frames = run.select_size(100_000, 1_000_000, 4_000_000);
    let mut table = Table::new(["Requested", "1%", "0.1%", "0.01%"]);
    let mut rates_at_one_per_mille = Vec::new();
    for (name, method, noise_var) in kinds {
        let alarms = measure_mimo_rate(
            run,
            setup,
            1,
            frames,
            &build_detectors_per_rate(setup, method, noise_var)?,
        )?;
        table.add_row(name, alarms.iter().map(|rate| format!("{:.3}%", rate.value)));
        rates_at_one_per_mille.push(alarms[1]);
    }
    section.add_exhibit(
        "false-alarms",
        format!("False alarms in {frames} SIMO frames: 4×2, 8 pilots"),
        table,
    );

    let gaussian = rates_at_one_per_mille[0];
    let statement = "The threshold of eq. 15 keeps the false alarms at the requested rate";
    section.add_claim(
        Claim::new("Proposition 1", statement, Verdict::at_most(gaussian, 0.12))
            .value("false alarms at a requested 0.1%", gaussian, "%", 3)
            .note("The statistic's tail is far heavier than a Gaussian's."),
    );
    Ok(())
}

fn build_detectors_per_rate(
    setup: Setup,
    method: Method,
    noise_var: Option<f64>,
) -> Result<Vec<Detector>> {
    let detector = |&pfa| setup.detector_with(Settings { method, noise_var, pfa });
    FALSE_ALARMS.iter().map(detector).collect()
}

/// The percentage of frames from `tx` antennas in which each detector counts more than one.
fn measure_mimo_rate(
    run: &Run,
    setup: Setup,
    tx: usize,
    frames: u64,
    detectors: &[Detector],
) -> Result<Vec<Estimate>> {
    let outcomes = setup.measure(run, 9, &[tx], frames, |received| {
        detectors.iter().map(|detector| Ok(detector.count(received.frame)?.antennas > 1)).collect()
    })?;
    Ok(count_rates(&outcomes).into_iter().map(|rate| rate.estimate().percent()).collect())
}
