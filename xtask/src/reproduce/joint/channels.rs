//! Count and modulation accuracy against delay spread and Doppler, for the papers' methods and ours.

use antenna_detect::{Detector, Method, Settings};
use anyhow::{Context, Result};
use mimo_core::{Frame, FrameView, from_db};
use mimo_experiments::{Grid, Plot, Proportion, Sample, Scenario, Series};
use mimo_identify::{Extractor, FeatureConfig, FeatureSet, Identifier, Options, PilotOptions};
use modclass_ml::{Model, most_probable};
use pilot_sync::{Assignment, Layout, PilotBook, Timing};

use crate::reproduce::Run;
use crate::reproduce::findings::Section;
use crate::reproduce::learning::{extract_features, fit_model};

const SNR_DB: f64 = 20.0;
const TX_ANTENNAS: [usize; 2] = [1, 2];
const PILOTS: usize = 16;
const MAX_TX: usize = 4;
const FIRST_EXPERIMENT: u32 = 800;

/// One scenario key to sweep.
struct Axis {
    name: &'static str,
    label: &'static str,
    key: &'static str,
    delay_profile: &'static str,
    values: [f64; 5],
}

const AXES: [Axis; 2] = [
    Axis {
        name: "delay-spread",
        label: "RMS delay spread of TDL-A (symbols)",
        key: "rms_delay_spread_symbols",
        delay_profile: "TDL-A",
        values: [0.01, 0.03, 0.1, 0.3, 1.0],
    },
    Axis {
        name: "doppler",
        label: "Maximum Doppler shift (cycles per symbol)",
        key: "doppler",
        delay_profile: "flat",
        values: [3e-5, 1e-4, 3e-4, 1e-3, 3e-3],
    },
];

/// The curves of the modulation's plot, and then of the count's, with their colours.
const CURVES: [(&str, usize); 6] = [
    ("The relay paper's committee", 1),
    ("Ours, blind", 0),
    ("Ours, with pilots", 2),
    ("The antenna paper's MDL", 1),
    ("Ours, blind", 0),
    ("Ours, with pilots", 2),
];

struct Receivers {
    extractor: Extractor,
    committee: Model,
    mdl: Detector,
    blind: Identifier,
    pilot_aided: Identifier,
}

pub fn add_results(run: &Run, section: &mut Section) -> Result<()> {
    let frames = run.select_size(2, 10, 100);
    let receivers = Receivers::new(run)?;
    section.add_heading("Multipath and Doppler");
    section.add_text(format!(
        "One or two transmit antennas reach four receive antennas at {SNR_DB} dB, and send \
         {PILOTS} Hadamard pilots before the payload. The committee is trained on the flat, static \
         link, and its antennas vote. MDL is given the noise variance and the sequences."
    ));
    for (experiment, axis) in (FIRST_EXPERIMENT + 1..).zip(&AXES) {
        run.log_step(format!("joint: {}", axis.name));
        let measure = |&value: &f64| {
            let scenario = build_scenario(run.derive_seed(experiment), frames)
                .with("pilots", format!("hadamard:{PILOTS}").as_str())
                .with("assignment", "first")
                .with("delay_profile", axis.delay_profile)
                .with(axis.key, value);
            receivers.measure(&Grid::new(&scenario)?)
        };
        let points = axis.values.iter().map(measure).collect::<Result<Vec<_>>>()?;
        for (quantity, curves) in [("modulation", 0..3), ("count", 3..6)] {
            let build_series = |curve: usize| {
                let accuracies = points.iter().map(|point| point[curve].estimate().percent());
                let (name, colour) = CURVES[curve];
                Series::measured(name, axis.values.into_iter().zip(accuracies)).colour(colour)
            };
            let plot = Plot::new(axis.label, "Correct (%)").log_x().y_range(0.0, 100.0);
            let caption = format!("The {quantity}, on {} frames per point.", points[0][0].trials);
            let name = format!("{quantity}-{}", axis.name);
            section.add_exhibit(&name, caption, plot.with_all(curves.map(build_series)));
        }
    }
    Ok(())
}

fn build_scenario(seed: u64, frames: u64) -> Scenario {
    Scenario { seed, frames, snr_db: vec![SNR_DB], ..Scenario::default() }
        .with("kind", "direct")
        .with("tx_antennas", TX_ANTENNAS)
}

impl Receivers {
    fn new(run: &Run) -> Result<Self> {
        let training =
            build_scenario(run.derive_seed(FIRST_EXPERIMENT), run.select_size(100, 500, 2000));
        let feature_config = FeatureConfig::as_published();
        let table = extract_features(&training, &feature_config)?;
        let book = PilotBook::hadamard(PILOTS)?;
        let layout = Layout::new(book.clone(), Assignment::First, Some(MAX_TX))?;
        let noise_var = Some(from_db(-SNR_DB));
        let settings = Settings { method: Method::Mdl, noise_var, ..Settings::default() };
        let candidates = Grid::new(&training)?.constellations().to_vec();
        let options = Options { candidates, ..Options::symbols() };
        let pilots = Some(PilotOptions::new(book));
        Ok(Self {
            extractor: Extractor::new(&feature_config)?,
            committee: fit_model("committee", FeatureSet::Paper, &table)?,
            mdl: Detector::new(layout, &Timing::Synchronous, settings)?,
            blind: Identifier::new(options.clone())?,
            pilot_aided: Identifier::new(Options { pilots, ..options })?,
        })
    }

    /// The accuracy of each of [`CURVES`].
    fn measure(&self, grid: &Grid) -> Result<[Proportion; CURVES.len()]> {
        let mut proportions = [Proportion::default(); CURVES.len()];
        grid.run(
            |Sample { frame, label, .. }| {
                let (sent, count) = (label.modulation.name(), label.tx_antennas);
                let score = |identifier: &Identifier, frame: FrameView<'_>| {
                    let answer = identifier.identify(frame)?.pop().context("no answer")?;
                    let is_named = answer.best_candidate().is_some_and(|(name, _)| name == sent);
                    anyhow::Ok((is_named, answer.tx_antennas == Some(count)))
                };
                let payload = frame.window(PILOTS..frame.samples());
                let rows = self.extractor.extract_features(payload)?;
                let class = most_probable(&self.committee.predict_mean_probabilities(&rows)?);
                let pilots: Frame = frame.window(0..PILOTS).to_frame();
                let (blind, aided) =
                    (score(&self.blind, payload)?, score(&self.pilot_aided, frame)?);
                let committee = self.committee.classes()[class] == sent;
                let mdl = self.mdl.count(pilots.view())?.antennas == count;
                anyhow::Ok([committee, blind.0, aided.0, mdl, blind.1, aided.1])
            },
            |_, hits| proportions.iter_mut().zip(hits).for_each(|(p, hit)| p.record(hit)),
        )?;
        Ok(proportions)
    }
}
