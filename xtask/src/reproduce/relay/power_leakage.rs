//! Whether received power leaks the class label.

use anyhow::Result;
use mimo_core::{Modulation, to_db};
use mimo_experiments::{Bars, Estimate, Scenario};
use mimo_identify::{FeatureConfig, FeatureSet};
use modclass_ml::Dataset;
use relay_sim::{Conventions, RelayParams};

use super::tables::{Committees, accuracy, compare_with_published, cross_validate_backend};
use super::{LOW_SNR_DB, build_tables_scenario};
use crate::reproduce::Run;
use crate::reproduce::findings::{Claim, Section, Table, format_signed};
use crate::reproduce::learning::extract_features;

pub fn add_results(run: &Run, section: &mut Section, committees: &Committees) -> Result<()> {
    run.log_step("relay paper: received power as the only feature");
    let classes = Modulation::PAPER.map(Modulation::name);
    let mut powers = Table::new(["Conventions"].into_iter().chain(classes));
    let mut power_alone = |conventions: Conventions| -> Result<Estimate> {
        let feature_config = FeatureConfig::new(FeatureSet::Power, &Modulation::PAPER);
        let data = extract_features(&build_tables_scenario(run, conventions), &feature_config)?;
        let mean_db = |class| format_signed(to_db(compute_class_mean(&data, class)), 1);
        powers.add_row(conventions.name(), (0..classes.len()).map(mean_db));
        Ok(accuracy(&cross_validate_backend(&data, FeatureSet::Power, "committee")?))
    };
    let (paper_power_only, physical_power_only) =
        (power_alone(Conventions::Paper)?, power_alone(Conventions::Physical)?);
    let low_noise = with_paper_noise(build_tables_scenario(run, Conventions::Physical));
    let low_noise = extract_features(&low_noise, &FeatureConfig::as_published())?;
    let low_noise = accuracy(&cross_validate_backend(&low_noise, FeatureSet::Paper, "committee")?);
    let (paper, physical) = (accuracy(&committees.paper), accuracy(&committees.physical));

    let statement =
        "That accuracy comes from the constellations' shapes, so it holds at equal power.";
    let claim = Claim::new(
        "Table 5, implied",
        statement,
        compare_with_published(physical, &committees.published),
    )
    .percent("physical conventions", physical)
    .percent("the same with 6 dB less noise", low_noise)
    .percent("power as the only feature, paper", paper_power_only)
    .percent("power as the only feature, physical", physical_power_only);
    section.add_claim(claim.note("Chance is 20%. Under paper conventions power leaks the label."));

    let bars = [
        ("28 features, paper", paper),
        ("28 features, physical, 6 dB less noise", low_noise),
        ("28 features, physical", physical),
        ("Power alone, paper", paper_power_only),
        ("Power alone, physical", physical_power_only),
    ];
    let bars = bars.map(|(name, accuracy)| (name.to_owned(), accuracy.percent())).into();
    section.add_heading("Label leakage through received power");
    section.add_text(
        "A receiver that does not know its distance from the source learns nothing from power. \
         Under paper conventions power alone tells PSK, 16QAM and 64QAM apart.",
    );
    let caption = "The committee at −5 dB. With five classes, chance is 20%.";
    section.add_exhibit("power", caption, Bars { label: "Correct (%)".into(), bars });
    section.add_exhibit("mean-power", "Mean received power at −5 dB, in dB.", powers);
    Ok(())
}

/// The mean of the first feature.
fn compute_class_mean(data: &Dataset, class: usize) -> f64 {
    let rows = data.rows().zip(data.labels()).filter(|&(_, &label)| label == class);
    Estimate::mean(&rows.map(|(row, _)| row[0].into()).collect::<Vec<_>>()).value
}

/// Lowers the noise of every hop to that of the paper conventions.
fn with_paper_noise(physical: Scenario) -> Scenario {
    let link = RelayParams::default();
    let gain_db = to_db(link.antennas as f64);
    Scenario { snr_db: vec![LOW_SNR_DB + gain_db], ..physical }
        .with("relay_snr_db", link.relay_snr_db + gain_db)
}
