//! Fig. 5: the time to fit each learner.

use std::time::Instant;

use anyhow::Result;
use mimo_experiments::{Bars, Estimate};
use mimo_identify::{FeatureConfig, FeatureSet};
use relay_sim::Conventions;

use super::{LEARNERS, build_tables_scenario};
use crate::reproduce::Run;
use crate::reproduce::findings::{Claim, Section, Verdict};
use crate::reproduce::learning::{extract_features, fit_model};

pub fn add_results(run: &Run, section: &mut Section) -> Result<()> {
    run.log_step("relay paper: Fig. 5");
    section.add_heading("Fig. 5: the time to fit a model");
    let statement = "The committee is fitted more than 7 times as fast as AdaBoost.";
    let mut ratios = Vec::new();
    for conventions in [Conventions::Paper, Conventions::Physical] {
        let (seconds, name) = (measure_fit_times(run, conventions)?, conventions.name());
        let bar = |((_, name), seconds): (&(_, &str), &Vec<f64>)| {
            (name.to_string(), estimate_geometric_mean(seconds))
        };
        let bars = LEARNERS.iter().zip(&seconds).map(bar).collect();
        let caption = format!("At −5 dB under {name} conventions, on one thread, with the PCA.");
        section.add_exhibit(
            &format!("fig5-{name}"),
            caption,
            Bars { label: "Seconds".into(), bars },
        );
        let each = seconds[1].iter().zip(&seconds[0]).map(|(slow, fast)| slow / fast);
        ratios.push(estimate_geometric_mean(&each.collect::<Vec<_>>()));
    }
    let claim = Claim::new("Fig. 5", statement, Verdict::at_least(ratios[0], 7.0))
        .value("paper conventions", ratios[0], "×", 1)
        .value("physical conventions", ratios[1], "×", 1);
    section.add_claim(
        claim.note("The ratio belongs to an implementation, and these learners are ours."),
    );
    Ok(())
}

/// Each learner's seconds, on one thread: a committee's trees can grow at once, and AdaBoost's not.
fn measure_fit_times(run: &Run, conventions: Conventions) -> Result<Vec<Vec<f64>>> {
    let data =
        extract_features(&build_tables_scenario(run, conventions), &FeatureConfig::as_published())?;
    let thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let mut seconds = vec![Vec::new(); LEARNERS.len()];
    for _ in 0..run.select_size(3, 5, 30) {
        for ((backend, _), seconds) in LEARNERS.iter().zip(&mut seconds) {
            let start = Instant::now();
            thread.install(|| fit_model(backend, FeatureSet::Paper, &data))?;
            seconds.push(start.elapsed().as_secs_f64());
        }
    }
    Ok(seconds)
}

/// The geometric mean, whose interval stays positive.
fn estimate_geometric_mean(samples: &[f64]) -> Estimate {
    let logs = Estimate::mean(&samples.iter().map(|sample| sample.ln()).collect::<Vec<_>>());
    Estimate { value: logs.value.exp(), low: logs.low.exp(), high: logs.high.exp() }
}
