//! Training and testing on the relay link, as the relay and joint parts both do it.

use anyhow::Result;
use mimo_experiments::{Estimate, Frames, Grid, Proportion, Scenario, build_default_learner};
use mimo_identify::{FeatureConfig, FeatureSet};
use modclass_ml::{Backends, Dataset, Model, most_probable};
use relay_sim::{Conventions, LinkParams, RelayParams};

use super::findings::format_signed;

/// The paper's link and candidates, with this number of `frames` of each modulation at each SNR.
pub fn build_relay_scenario(
    seed: u64,
    conventions: Conventions,
    snr_db: &[f64],
    frames: u64,
) -> Scenario {
    let link = LinkParams::Relay(RelayParams { conventions, ..RelayParams::default() });
    Scenario { seed, frames, snr_db: snr_db.to_vec(), ..Scenario::default() }.with_link(&link)
}

/// The header of a table with a column for each SNR.
pub fn build_snr_header(snr_db: impl Iterator<Item = f64>) -> impl Iterator<Item = String> {
    ["SNR (dB)".to_owned()].into_iter().chain(snr_db.map(|snr_db| format_signed(snr_db, 0)))
}

pub fn extract_features(scenario: &Scenario, feature_config: &FeatureConfig) -> Result<Dataset> {
    Ok(Frames::Simulated(&Grid::new(scenario)?).table(feature_config, || ())?.data)
}

/// Fits `backend` as `mimoscope train` would.
pub fn fit_model(backend: &str, features: FeatureSet, data: &Dataset) -> Result<Model> {
    Ok(build_default_learner(Backends::default().get(backend)?, features).fit(data)?)
}

/// A model's results on held-out frames.
pub struct Score {
    /// The fraction of each frame's rows that were classified correctly.
    frames: Vec<f64>,
    /// One prediction per frame, with its rows' probabilities summed.
    pub voted: Proportion,
}

impl Score {
    pub fn new(model: &Model, test: &Dataset) -> Result<Self> {
        let probabilities = model.predict(test.values())?;
        let predictions = probabilities.chunks(model.classes().len()).map(most_probable);
        let mut is_correct = predictions
            .zip(test.labels())
            .map(|(prediction, &label)| f64::from(prediction == label));
        let frames = test.groups().chunk_by(PartialEq::eq).map(<[_]>::len);
        let voted = model.evaluate(test)?.voted;
        Ok(Self {
            frames: frames.map(|n| is_correct.by_ref().take(n).sum::<f64>() / n as f64).collect(),
            voted: Proportion { hits: voted.correct(), trials: voted.total() },
        })
    }

    /// The accuracy of single rows. Frames, not rows, are the independent trials.
    pub fn row_accuracy(&self) -> Estimate {
        let mean = Estimate::mean(&self.frames);
        Estimate { high: mean.high.min(1.0), ..mean }
    }

    /// This accuracy minus another's on the same frames.
    pub fn compute_paired_difference(&self, other: &Self) -> Estimate {
        let differences = self.frames.iter().zip(&other.frames).map(|(ours, theirs)| ours - theirs);
        Estimate::mean(&differences.collect::<Vec<_>>())
    }
}
