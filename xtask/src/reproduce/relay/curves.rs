//! Fig. 4: each learner's accuracy against SNR.

use anyhow::Result;
use mimo_experiments::{Plot, Series};
use mimo_identify::{FeatureConfig, FeatureSet};
use relay_sim::Conventions;

use super::{LEARNERS, LOW_SNR_DB, TOLERANCE, get_frame_count};
use crate::reproduce::Run;
use crate::reproduce::findings::{Claim, Section, Table, Verdict, format_signed};
use crate::reproduce::learning::{
    Score, build_relay_scenario, build_snr_header, extract_features, fit_model,
};

/// The scores of the [`LEARNERS`], trained and tested at one SNR.
struct Point {
    snr_db: f64,
    scores: Vec<Score>,
}

struct Curves(Vec<Point>);

pub fn add_results(run: &Run, section: &mut Section) -> Result<()> {
    let paper = Curves::measure(run, Conventions::Paper)?;
    let physical = Curves::measure(run, Conventions::Physical)?;
    section.add_heading("Fig. 4: accuracy against SNR");
    section.add_text(format!(
        "Each learner is trained at each SNR on {} frames of each modulation, and tested on as \
         many new ones. Accuracy falls again at high SNR because the precoders are then barely \
         regularised, and errors in the channel estimates leave the streams mixed.",
        get_frame_count(run)
    ));
    section.add_exhibit("fig4-paper", "Paper conventions.", paper.plot());
    section.add_exhibit("fig4-physical", "Physical conventions.", physical.plot());
    section.add_exhibit("fig4-paper-table", "The same in percent.", paper.table());
    section.add_exhibit("fig4-physical-table", "The same in percent.", physical.table());
    add_high_snr_claims(section, paper.at(5.0), physical.at(5.0));
    add_ranking_claims(section, paper.at(LOW_SNR_DB));
    Ok(())
}

fn add_high_snr_claims(section: &mut Section, paper: &[Score], physical: &[Score]) {
    let (committee, adaboost, equal) =
        (paper[0].row_accuracy(), paper[1].row_accuracy(), physical[0].row_accuracy());
    let min_accuracy = 1.0 - TOLERANCE;
    let statement = "The committee is about 100% correct at 5 dB.";
    let claim = Claim::new("Fig. 4", statement, Verdict::at_least(committee, min_accuracy))
        .note(format!("Holding means at least {}%.", 100.0 * min_accuracy));
    section.add_claim(claim.percent("paper conventions", committee));
    let statement = "It is so at equal power too.";
    let claim = Claim::new("Fig. 4, implied", statement, Verdict::at_least(equal, min_accuracy));
    section.add_claim(claim.percent("physical conventions", equal));
    let statement = "AdaBoost is not yet about 100% correct at 5 dB.";
    let claim = Claim::new("Fig. 4", statement, Verdict::at_most(adaboost, min_accuracy));
    section.add_claim(claim.percent("at 5 dB, paper conventions", adaboost));
}

fn add_ranking_claims(section: &mut Section, scores: &[Score]) {
    let difference = |(minuend, subtrahend): (usize, usize)| {
        let label = format!("{} − {}", LEARNERS[minuend].1, LEARNERS[subtrahend].1);
        (label, scores[minuend].compute_paired_difference(&scores[subtrahend]).percent())
    };
    for (statement, pairs) in [
        ("The committee is more accurate than AdaBoost and J48.", &[(0, 1), (0, 2)][..]),
        ("The MLP is the least accurate.", &[(0, 3), (1, 3), (2, 3)]),
    ] {
        let differences: Vec<_> = pairs.iter().copied().map(difference).collect();
        let verdict = Verdict::all(
            differences.iter().map(|(_, difference)| Verdict::at_least(*difference, 0.0)),
        );
        let claim = Claim::new("Fig. 4", statement, verdict)
            .note("Differences on the same frames, at −5 dB under paper conventions.");
        let add = |claim: Claim, (label, difference)| claim.value(label, difference, " points", 1);
        section.add_claim(differences.into_iter().fold(claim, add));
    }
}

impl Curves {
    fn measure(run: &Run, conventions: Conventions) -> Result<Self> {
        let all = [-10.0, -5.0, 0.0, 5.0, 10.0, 15.0, 20.0];
        let point = |(snr_index, &snr_db): (u32, &f64)| {
            run.log_step(format!(
                "relay paper: Fig. 4, {} conventions, {snr_db} dB",
                conventions.name()
            ));
            let table = |experiment| {
                let scenario = build_relay_scenario(
                    run.derive_seed(experiment),
                    conventions,
                    &[snr_db],
                    get_frame_count(run),
                );
                extract_features(&scenario, &FeatureConfig::as_published())
            };
            let (training, test) = (table(100 + snr_index)?, table(200 + snr_index)?);
            let score =
                |backend| Score::new(&fit_model(backend, FeatureSet::Paper, &training)?, &test);
            let scores = LEARNERS.iter().map(|(backend, _)| score(backend));
            Ok(Point { snr_db, scores: scores.collect::<Result<_>>()? })
        };
        let snr_db = run.select_size(&[-5.0, 5.0, 20.0][..], &all, &all);
        Ok(Self((0..).zip(snr_db).map(point).collect::<Result<_>>()?))
    }

    fn at(&self, snr_db: f64) -> &[Score] {
        &self.0.iter().find(|point| point.snr_db == snr_db).expect("every grid has this SNR").scores
    }

    fn table(&self) -> Table {
        let mut table = Table::new(build_snr_header(self.0.iter().map(|point| point.snr_db)));
        for (learner, (_, name)) in LEARNERS.iter().enumerate() {
            let accuracy = |point: &Point| point.scores[learner].row_accuracy().percent().value;
            table.add_row(name, self.0.iter().map(|point| format_signed(accuracy(point), 1)));
        }
        table
    }

    fn plot(&self) -> Plot {
        let series = LEARNERS.iter().enumerate().map(|(learner, (_, name))| {
            let accuracy =
                |point: &Point| (point.snr_db, point.scores[learner].row_accuracy().percent());
            Series::measured(*name, self.0.iter().map(accuracy))
        });
        Plot::new("SNR (dB)", "Correct (%)").y_range(20.0, 100.0).with_all(series)
    }
}
