//! The relay paper's experiments, under both conventions.

mod curves;
mod power_leakage;
mod tables;
mod timing;

use anyhow::Result;
use mimo_experiments::Scenario;
use relay_sim::Conventions;

use super::Run;
use super::findings::Section;
use super::learning::build_relay_scenario;

/// The tolerance on a published accuracy: the paper gives neither code nor intervals.
const TOLERANCE: f64 = 0.03;
/// The SNR of the paper's tables.
const LOW_SNR_DB: f64 = -5.0;
/// Each learner's backend, and its name in the report.
const LEARNERS: [(&str, &str); 4] =
    [("committee", "Committee"), ("adaboost", "AdaBoost"), ("c45", "J48 (C4.5)"), ("mlp", "MLP")];

pub fn build_section(run: &Run) -> Result<Section> {
    let mut section = Section::new("relay", "The relay paper");
    section.preface = "Under physical conventions, our default, every modulation is sent at the \
                       same power. Paper conventions are the reading that gives the published \
                       tables: QAM has more power than PSK.";
    section.add_text(
        "“Machine Learning for 5G MIMO Modulation Detection” (Sensors 21:1556) names the \
         modulation from 28 moments and cumulants of one antenna, reduced to ten principal \
         components. The link has four antennas at each node, three relays at 20 dB, correlation \
         0.5, a channel-estimate error of 0.1 and 512 symbols per frame.",
    );
    section.add_text(
        "Each experiment runs twice. Under physical conventions every modulation has the same \
         power. Under paper conventions QAM stays on its integer grid, 10 and 42 times as strong \
         as PSK, and the noise is 6 dB weaker. The paper does not say which it used: we infer the \
         second, because it gives the published tables.",
    );
    let committees = tables::add_results(run, &mut section)?;
    power_leakage::add_results(run, &mut section, &committees)?;
    curves::add_results(run, &mut section)?;
    timing::add_results(run, &mut section)?;
    Ok(section)
}

/// Frames of each modulation in a training or test set; the paper's tables hold 1,000.
fn get_frame_count(run: &Run) -> u64 {
    run.select_size(200, 1000, 4000)
}

/// The frames of Tables 3 to 6.
fn build_tables_scenario(run: &Run, conventions: Conventions) -> Scenario {
    build_relay_scenario(run.derive_seed(1), conventions, &[LOW_SNR_DB], get_frame_count(run))
}

#[cfg(test)]
mod tests {
    use mimo_identify::{FeatureConfig, FeatureSet};
    use modclass_ml::Confusion;

    use super::*;
    use crate::reproduce::learning::{extract_features, fit_model};

    fn evaluate_committee(conventions: Conventions, snr_db: f64) -> Confusion {
        let [training, test] = [1, 2].map(|seed| {
            let scenario = build_relay_scenario(seed, conventions, &[snr_db], 1000);
            extract_features(&scenario, &FeatureConfig::as_published()).unwrap()
        });
        fit_model("committee", FeatureSet::Paper, &training)
            .unwrap()
            .evaluate(&test)
            .unwrap()
            .confusion
    }

    #[test]
    fn paper_conventions_give_the_published_accuracy_and_pattern() {
        let confusion = evaluate_committee(Conventions::Paper, LOW_SNR_DB);
        assert!((confusion.accuracy() - 0.8486).abs() < TOLERANCE, "{confusion:?}");
        let easy: Vec<_> = confusion.per_class().iter().map(|class| class.recall > 0.85).collect();
        assert_eq!(easy, [true, false, false, true, true]);
    }

    /// The expected values are those of a separate model in NumPy and scikit-learn.
    #[test]
    fn physical_conventions_agree_with_an_independent_model() {
        for (snr_db, expected) in [(-5, 0.50), (0, 0.62), (5, 0.70), (10, 0.73), (20, 0.63)] {
            let accuracy = evaluate_committee(Conventions::Physical, snr_db.into()).accuracy();
            assert!((accuracy - expected).abs() < TOLERANCE, "{snr_db} dB: {accuracy}");
        }
    }
}
