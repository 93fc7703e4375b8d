//! Five methods on the same frames of the relay link.

use anyhow::Result;
use mimo_experiments::{
    Calibration, Estimate, Frames, Grid, Plot, Proportion, Sample, Scenario, Series,
};
use mimo_identify::{Extractor, FeatureConfig, FeatureSet, Target};
use modclass_likelihood::{Classifier, Observation};
use modclass_ml::{Model, most_probable};
use relay_sim::Conventions;

use super::get_frame_count;
use crate::reproduce::findings::{Claim, Section, Table, Verdict, format_signed};
use crate::reproduce::learning::{
    Score, build_relay_scenario, build_snr_header, extract_features, fit_model,
};
use crate::reproduce::{OWN_CLAIM_SOURCE, Run};

const SNR_DB: [f64; 5] = [-5.0, 0.0, 5.0, 10.0, 20.0];

/// Every method's accuracy at one SNR.
struct Point {
    snr_db: f64,
    paper: Score,
    blind: Proportion,
    calibration: Calibration,
    trained: Proportion,
    known: Proportion,
}

struct Method {
    name: &'static str,
    accuracy: fn(&Point) -> Estimate,
    colour: usize,
}

const PAPER: Method =
    Method { name: "The paper's method", accuracy: |point| point.paper.row_accuracy(), colour: 1 };
const VOTING: Method = Method {
    name: "The paper's, antennas voting",
    accuracy: |point| point.paper.voted.estimate(),
    colour: 4,
};
const BLIND: Method =
    Method { name: "Ours, blind", accuracy: |point| point.blind.estimate(), colour: 0 };
const TRAINED: Method =
    Method { name: "Ours, trained", accuracy: |point| point.trained.estimate(), colour: 2 };
const KNOWN: Method =
    Method { name: "Channel known", accuracy: |point| point.known.estimate(), colour: 6 };

pub fn add_results(run: &Run, section: &mut Section) -> Result<()> {
    let trained = Trained::new(run, Conventions::Physical, &SNR_DB, get_training_frame_count(run))?;
    let point = |(snr_index, snr_db)| Point::measure(run, &trained, snr_db, snr_index);
    let points: Vec<Point> = (0..).zip(SNR_DB).map(point).collect::<Result<_>>()?;

    section.add_heading("The relay link");
    section.add_text(format!(
        "All methods see the same {} frames at each SNR, under physical conventions. The paper's \
         method is its committee, trained anew at each SNR. Ours, trained, is one model of \
         boosted trees for all SNRs, fitted to the joint features of {} other frames. The \
         reference is given the channel and the noise covariance, and takes each stream's \
         likelihood after an MMSE filter.",
        points[0].known.trials, trained.frames,
    ));
    add_accuracy_exhibits(section, &points);
    section.add_claim(build_comparison(
        "With no training, mimoscope is correct more often than the paper's method from 0 dB up.",
        &BLIND,
        &points[1..],
    ));
    section.add_claim(build_comparison(
        "Trained, it is correct more often than the paper's method at every SNR.",
        &TRAINED,
        &points,
    ));
    section.add_claim(build_paper_conventions_claim(run)?);
    Ok(())
}

/// Boosted trees on joint features, as `mimoscope train` fits them by default.
struct Trained {
    conventions: Conventions,
    extractor: Extractor,
    model: Model,
    frames: u64,
}

impl Trained {
    fn new(run: &Run, conventions: Conventions, snr_db: &[f64], frames: u64) -> Result<Self> {
        run.log_step(format!("joint: training, {} conventions", conventions.name()));
        let grid =
            Grid::new(&build_relay_scenario(run.derive_seed(300), conventions, snr_db, frames))?;
        let feature_config =
            Frames::Simulated(&grid).feature_config(FeatureSet::Joint, Target::Modulation)?;
        let model = fit_model(
            "boosted",
            FeatureSet::Joint,
            &extract_features(grid.scenario(), &feature_config)?,
        )?;
        Ok(Self {
            conventions,
            extractor: Extractor::new(&feature_config)?,
            model,
            frames: grid.frames(),
        })
    }
}

impl Point {
    /// Tests every method on the link of `trained`. Each `snr_index` has frames of its own.
    fn measure(run: &Run, trained: &Trained, snr_db: f64, snr_index: u32) -> Result<Self> {
        let conventions = trained.conventions;
        run.log_step(format!("joint: relay link, {} conventions, {snr_db} dB", conventions.name()));
        let test = build_relay_scenario(
            run.derive_seed(400 + snr_index),
            conventions,
            &[snr_db],
            get_frame_count(run),
        );
        let grid = Grid::new(&test)?;
        let classifier = Classifier::new(grid.constellations())?;
        let (mut proportions, mut calibration) =
            ([Proportion::default(); 3], Calibration::default());
        grid.run(
            |Sample { frame, truth, .. }| {
                let blind = classifier.classify(frame)?;
                let row = trained
                    .extractor
                    .extract_from_observation(&Observation::blind(frame), Some(&blind))?;
                let learnt = trained.model.predict(&row)?;
                let known = classifier.classify_with_known_channel(
                    frame,
                    truth.flat_channel()?,
                    &truth.noise_covariance,
                )?;
                let answers = [blind.best, most_probable(&learnt), most_probable(&known)];
                anyhow::Ok((answers, blind.probabilities[blind.best]))
            },
            |sent, (answers, confidence)| {
                let pairs = proportions.iter_mut().zip(answers);
                pairs.for_each(|(proportion, answer)| proportion.record(answer == sent.class));
                calibration.record(confidence, answers[0] == sent.class);
            },
        )?;
        let ([blind, trained, known], paper) =
            (proportions, score_paper_method(run, 500 + snr_index, &test)?);
        Ok(Self { snr_db, paper, blind, calibration, trained, known })
    }
}

/// The committee, trained on other frames of the test's own link and SNR.
fn score_paper_method(run: &Run, experiment: u32, test: &Scenario) -> Result<Score> {
    let (seed, frames) = (run.derive_seed(experiment), run.select_size(200, 1000, 4000));
    let training = extract_features(
        &Scenario { seed, frames, ..test.clone() },
        &FeatureConfig::as_published(),
    )?;
    let model = fit_model("committee", FeatureSet::Paper, &training)?;
    Score::new(&model, &extract_features(test, &FeatureConfig::as_published())?)
}

fn add_accuracy_exhibits(section: &mut Section, points: &[Point]) {
    let mut plot = Plot::new("SNR (dB)", "Correct (%)").y_range(30.0, 100.0);
    let mut table = Table::new(build_snr_header(points.iter().map(|point| point.snr_db)));
    for Method { name, accuracy, colour } in [PAPER, VOTING, BLIND, TRAINED, KNOWN] {
        let curve = points.iter().map(|point| (point.snr_db, accuracy(point).percent()));
        table.add_row(name, curve.clone().map(|(_, accuracy)| format_signed(accuracy.value, 1)));
        let series = Series::measured(name, curve).colour(colour);
        plot = plot.with(if name == KNOWN.name { series.dashed() } else { series });
    }
    let errors = points.iter().map(|point| format_signed(point.calibration.error().value, 3));
    table.add_row("Calibration error, blind", errors);
    section.add_exhibit("relay", "Accuracy against SNR on the relay link.", plot);
    section.add_exhibit(
        "relay-table",
        "The same in percent. The calibration error is the mean distance between confidence and \
         accuracy, over ten bins of confidence; sampling noise adds about 1 / √frames to it.",
        table,
    );
}

/// That `method` is above the upper confidence limit of the paper's method at each of `points`.
fn build_comparison(statement: &str, method: &Method, points: &[Point]) -> Claim {
    let compare = |point| Verdict::at_least((method.accuracy)(point), (PAPER.accuracy)(point).high);
    let claim = Claim::new(OWN_CLAIM_SOURCE, statement, Verdict::all(points.iter().map(compare)));
    points.iter().fold(claim, |claim, point| {
        let label = format!("{} dB: ours", format_signed(point.snr_db, 0));
        claim
            .percent(label, (method.accuracy)(point))
            .percent("the paper's", (PAPER.accuracy)(point))
    })
}

fn build_paper_conventions_claim(run: &Run) -> Result<Claim> {
    let trained = Trained::new(run, Conventions::Paper, &[-5.0], get_training_frame_count(run))?;
    let point = Point::measure(run, &trained, -5.0, SNR_DB.len() as u32)?;
    let statement = "Trained, it is also correct more often under the paper's own conventions.";
    let claim = build_comparison(statement, &TRAINED, std::slice::from_ref(&point));
    Ok(claim.percent(VOTING.name.to_lowercase(), (VOTING.accuracy)(&point)))
}

/// Training frames of each modulation at each SNR.
fn get_training_frame_count(run: &Run) -> u64 {
    run.select_size(30, 800, 3000)
}
