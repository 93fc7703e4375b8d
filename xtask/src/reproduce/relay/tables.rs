//! Tables 3 to 6: the committee's and AdaBoost's confusion matrices, and their metrics.

use anyhow::Result;
use mimo_core::Modulation;
use mimo_experiments::{Estimate, Proportion, build_default_learner};
use mimo_identify::{FeatureConfig, FeatureSet};
use modclass_ml::{Backends, Confusion, Dataset, Metrics, cross_validate};
use relay_sim::{Conventions, RelayParams};
use serde::Deserialize;

use super::{LEARNERS, TOLERANCE, build_tables_scenario, get_frame_count};
use crate::reproduce::Run;
use crate::reproduce::findings::{Claim, Section, Table, Verdict, format_signed};
use crate::reproduce::learning::extract_features;

const PUBLISHED: &str = include_str!("../../../../data/published/relay.toml");
const FOLDS: usize = 10;
const SOURCES: [&str; 2] = ["Tables 3, 5", "Tables 4, 6"];

#[derive(Deserialize)]
struct Published {
    committee: [[u64; 5]; 5],
    adaboost: [[u64; 5]; 5],
}

/// The committee's and AdaBoost's confusion matrices.
type Pair = [Confusion; 2];

/// The committee's matrix as published, and ours under each convention.
pub struct Committees {
    pub published: Confusion,
    pub paper: Confusion,
    pub physical: Confusion,
}

pub fn add_results(run: &Run, section: &mut Section) -> Result<Committees> {
    let measure = |conventions: Conventions| -> Result<Pair> {
        run.log_step(format!("relay paper: Tables 3 to 6, {} conventions", conventions.name()));
        let data = extract_features(
            &build_tables_scenario(run, conventions),
            &FeatureConfig::as_published(),
        )?;
        let cross_validate_backend =
            |learner| cross_validate_backend(&data, FeatureSet::Paper, learner);
        Ok([cross_validate_backend("committee")?, cross_validate_backend("adaboost")?])
    };
    let (published, paper) = (parse_published()?, measure(Conventions::Paper)?);
    let physical = measure(Conventions::Physical)?;

    section.add_heading("Tables 3 to 6: each modulation at −5 dB");
    section.add_text(format!(
        "{FOLDS}-fold cross-validation on {} frames of each modulation. Each antenna is a row, \
         and a frame's rows share a fold. Five columns count the answers; the others give the \
         recall (which is the true-positive rate), the false-positive rate, the precision and the \
         F-measure.",
        get_frame_count(run)
    ));
    for (id, title, pair) in [
        ("published", "as published", &published),
        ("paper", "paper conventions", &paper),
        ("physical", "physical conventions", &physical),
    ] {
        for (confusion, (backend, name)) in pair.iter().zip(LEARNERS) {
            let caption = format!("{name}, {title}: {}% correct.", format_accuracy(confusion));
            section.add_exhibit(&format!("{backend}-{id}"), caption, build_table(confusion));
        }
    }
    add_accuracy_claims(section, &published, &paper);
    section.add_claim(build_pattern_claim(&published[0], &paper[0]));
    let [[published, _], [paper, _], [physical, _]] = [published, paper, physical];
    Ok(Committees { published, paper, physical })
}

fn parse_published() -> Result<Pair> {
    let tables: Published = toml::from_str(PUBLISHED)?;
    Ok([tables.committee.into(), tables.adaboost.into()])
}

pub fn cross_validate_backend(
    data: &Dataset,
    features: FeatureSet,
    backend: &str,
) -> Result<Confusion> {
    let backends = Backends::default();
    Ok(cross_validate(&build_default_learner(backends.get(backend)?, features), data, FOLDS)?
        .confusion)
}

/// The fraction of correct predictions among these classes. A frame's rows count as one trial,
/// which can only widen the interval.
fn recall(confusion: &Confusion, classes: impl Iterator<Item = usize> + Clone) -> Estimate {
    let counts = confusion.counts();
    let hits: u64 = classes.clone().map(|class| counts[class][class]).sum();
    let rows: u64 = classes.flat_map(|class| &counts[class]).sum();
    let antennas = RelayParams::default().antennas as u64;
    let frames = Proportion { hits: (hits + antennas / 2) / antennas, trials: rows / antennas };
    Estimate { value: hits as f64 / rows as f64, ..frames.estimate() }
}

pub fn accuracy(confusion: &Confusion) -> Estimate {
    recall(confusion, 0..Modulation::PAPER.len())
}

pub fn compare_with_published(measured: Estimate, published: &Confusion) -> Verdict {
    Verdict::within(measured, published.accuracy() - TOLERANCE, published.accuracy() + TOLERANCE)
}

fn format_accuracy(confusion: &Confusion) -> String {
    format_signed(100.0 * confusion.accuracy(), 2)
}

fn build_table(confusion: &Confusion) -> Table {
    let classes = Modulation::PAPER.map(Modulation::name);
    let metrics = ["Recall", "FP", "Prec.", "F"];
    let mut table = Table::new([&["Sent"][..], &classes, &metrics].concat());
    let cells =
        |m: Metrics| [m.recall, m.fp_rate, m.precision, m.f_measure].map(|m| format_signed(m, 3));
    for ((class, counts), metrics) in
        classes.iter().zip(confusion.counts()).zip(confusion.per_class())
    {
        table.add_row(class, counts.iter().map(u64::to_string).chain(cells(metrics)));
        let sent: u64 = counts.iter().sum();
        table.shades.push(counts.iter().map(|&count| count as f64 / sent as f64).collect());
    }
    table.add_row(
        "Mean",
        classes.map(|_| String::new()).into_iter().chain(cells(confusion.average())),
    );
    table
}

fn add_accuracy_claims(section: &mut Section, published: &Pair, paper: &Pair) {
    for (learner, source) in SOURCES.into_iter().enumerate() {
        let (published, measured) = (&published[learner], accuracy(&paper[learner]));
        let name = ["The random committee", "AdaBoost"][learner];
        let statement = format!("{name} is {}% correct at −5 dB.", format_accuracy(published));
        let claim = Claim::new(source, statement, compare_with_published(measured, published));
        let note = format!("Holding means within {} points.", 100.0 * TOLERANCE);
        section.add_claim(claim.percent("paper conventions", measured).note(note));
    }
}

fn build_pattern_claim(published: &Confusion, paper: &Confusion) -> Claim {
    let (psk, qam) = (|c| recall(c, 1..3), |c| recall(c, 3..5));
    let [easy, hard] = [qam(published), psk(published)].map(|recall| 100.0 * recall.value);
    let statement = format!(
        "16QAM and 64QAM have a higher recall ({easy:.0}%) than QPSK and 8PSK ({hard:.0}%)."
    );
    Claim::new("Table 5", statement, Verdict::at_least(qam(paper), psk(paper).high))
        .percent("the two QAMs, paper conventions", qam(paper))
        .percent("the two PSKs", psk(paper))
        .note("At equal power the QAMs are the harder pair.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_matrices_give_the_published_metrics() {
        let printed: toml::Table = toml::from_str(PUBLISHED).unwrap();
        let keys = ["committee_metrics", "adaboost_metrics"];
        for (confusion, key) in parse_published().unwrap().iter().zip(keys) {
            let printed: [[f64; 4]; 6] = printed[key].clone().try_into().unwrap();
            for (row, metrics) in build_table(confusion).rows.iter().zip(printed) {
                assert_eq!(row[6..], metrics.map(|metric| format!("{metric:.3}")));
            }
        }
    }
}
