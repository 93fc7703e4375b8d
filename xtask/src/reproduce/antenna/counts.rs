//! Fig. 10, and every count under each layout of the pilots.

use antenna_detect::Method;
use antenna_detect::theory::ideal_count;
use anyhow::Result;
use mimo_core::from_db;
use mimo_experiments::{Estimate, Plot, Series};
use pilot_sync::{Assignment, Projector, Timing};

use super::setup::{Setup, count_rates};
use super::{DEFAULT, DEFAULT_COLOUR, format_db};
use crate::reproduce::findings::{Claim, Section, Table, Verdict};
use crate::reproduce::{OWN_CLAIM_SOURCE, Run};

const SNRS_DB: [f64; 9] = [-10.0, -7.5, -5.0, -2.5, 0.0, 2.5, 5.0, 7.5, 10.0];
const IDEAL: &str = "the limit: noise and gain known";

/// Percent correct at each of [`SNRS_DB`].
struct Curve(Vec<Estimate>);

pub fn add_results(run: &Run, section: &mut Section) -> Result<()> {
    section.add_heading("The count");
    section.add_text(
        "The paper gives n antennas the first n sequences. Each hypothesis then contains the one \
         before, so eq. 12 always answers the maximum. Fig. 10 comes out when each count has \
         sequences of its own. The number of antennas is uniform from 1 up.",
    );
    add_figure_10(run, section)?;

    let mut table = Table::new(
        ["".to_owned()].into_iter().chain(SNRS_DB.into_iter().step_by(2).map(format_db)),
    );
    let mut compare = |assignment, layout: &str, methods: &[(Method, &str, usize)]| {
        let setup = Setup { assignment, ..Setup::new(4, 16, 0.0) };
        let curves =
            measure_accuracies(run, setup, &Vec::from_iter(methods.iter().map(|method| method.0)))?;
        let names = methods.iter().map(|&(_, name, colour)| (name, colour)).chain([(IDEAL, 5)]);
        let mut plot = create_axes();
        for (curve, (name, colour)) in curves.iter().zip(names) {
            plot = plot.with(curve.series(name).colour(colour));
            let cells = curve.0.iter().step_by(2).map(|rate| format!("{:.1}", rate.value));
            table.add_row(format!("{layout}: {name}"), cells);
        }
        section.add_exhibit(
            &format!("count-{assignment}"),
            format!("{layout}, 16 pilots, up to 4 antennas"),
            plot,
        );
        anyhow::Ok(curves)
    };
    let (default, glrt) =
        ((Method::Bayes, DEFAULT, DEFAULT_COLOUR), (Method::Glrt, "GLRTs at 1%", 4));
    let penalised = (Method::Mdl, "eq. 12 minus m·j·ln L", 2);
    let papers = [(Method::Ml, "eq. 12", 0), (Method::Correlation, "eq. 18", 1)];
    let methods = [default, papers[0], papers[1], penalised, glrt];
    let nested = compare(Assignment::First, "The first sequences", &methods)?;
    let any = compare(
        Assignment::Any,
        "Any sequences",
        &[default, (Method::Hml, "eq. 26 (HML)", 0), glrt],
    )?;
    let caption =
        "Percent correct. Only the default and the GLRTs can answer zero, as they do at low SNR";
    section.add_exhibit("counts", caption, table);

    let printed = [&nested[1], &nested[2], &any[1]].map(|curve| curve.at(10.0));
    let verdict = Verdict::all(printed.map(|rate| Verdict::at_least(rate, 95.0)));
    section.add_claim(
        Claim::new("Eqs. 12, 18, 26", "The largest score counts the antennas", verdict)
            .value("eq. 12 at 10 dB", printed[0], "%", 1)
            .value("eq. 18", printed[1], "%", 1)
            .value("eq. 26", printed[2], "%", 1)
            .note("With the pilots that the paper describes. A guess is correct 25% of the time."),
    );
    let defaults = [&nested[0], &any[0]].map(|curve| curve.at(10.0));
    let best_printed = printed.iter().map(|rate| rate.high).fold(0.0, f64::max);
    let verdict = Verdict::all(defaults.map(|rate| Verdict::at_least(rate, best_printed)));
    let statement = "The default count is correct more often than each of those, at 10 dB";
    section.add_claim(
        Claim::new(OWN_CLAIM_SOURCE, statement, verdict)
            .value("the first sequences", defaults[0], "%", 1)
            .value("any sequences", defaults[1], "%", 1),
    );
    Ok(())
}

fn add_figure_10(run: &Run, section: &mut Section) -> Result<()> {
    let (mut plot, mut curves) = (create_axes(), Vec::new());
    for (colour, length, max_tx) in [(0, 12, 3), (1, 12, 4), (2, 16, 3), (4, 16, 4)] {
        let setup = Setup { assignment: Assignment::Separate, ..Setup::new(max_tx, length, 0.0) };
        let measured = measure_accuracies(run, setup, &[Method::Ml, Method::Bayes])?;
        let name = format!("{length} pilots, up to {max_tx}");
        plot = plot.with(measured[0].series(&name).colour(colour));
        if (length, max_tx) == (16, 4) {
            plot =
                plot.with(measured[1].series(&format!("{DEFAULT}, {name}")).colour(DEFAULT_COLOUR));
        }
        curves.extend(measured.into_iter().take(1));
    }
    section.add_exhibit(
        "fig10",
        "Fig. 10. Eq. 12, where each count has sequences of its own",
        plot,
    );

    let fewer = [0, 2].map(|i| Verdict::at_least(curves[i].at(-5.0), curves[i + 1].at(-5.0).high));
    section.add_claim(
        Claim::new(
            "Fig. 10",
            "Up to three antennas are counted better than up to four",
            Verdict::all(fewer),
        )
        .value("up to three, 16 pilots, −5 dB", curves[2].at(-5.0), "%", 1)
        .value("up to four", curves[3].at(-5.0), "%", 1),
    );
    let verdict = Verdict::all(curves.iter().map(|curve| Verdict::at_least(curve.at(2.5), 99.0)));
    section.add_claim(
        Claim::new("Fig. 10", "The ML count is perfect above about 0 dB", verdict)
            .value("up to four, 12 pilots, 0 dB", curves[1].at(0.0), "%", 1)
            .value("2.5 dB", curves[1].at(2.5), "%", 1)
            .note("Only where each count has sequences of its own. We require 99% at 2.5 dB."),
    );
    Ok(())
}

/// The curve of each of `methods`, and last that of the ideal count, on the same frames.
fn measure_accuracies(run: &Run, setup: Setup, methods: &[Method]) -> Result<Vec<Curve>> {
    let (layout, antennas) = (setup.layout()?, Vec::from_iter(1..=setup.max_tx));
    let projector = Projector::new(&layout, &Timing::Synchronous)?;
    let mut curves = Vec::from_iter((0..=methods.len()).map(|_| Curve(Vec::new())));
    for snr_db in SNRS_DB {
        let setup = Setup { snr_db, ..setup };
        let detectors = methods.iter().map(|&method| setup.detector(method));
        let detectors = detectors.collect::<Result<Vec<_>>>()?;
        let outcomes =
            setup.measure(run, 10, &antennas, run.select_size(200, 5000, 50_000), |received| {
                let projection = projector.project(received.frame)?;
                let ideal = ideal_count(&layout, &projection, setup.noise_var(), from_db(snr_db));
                let counts =
                    detectors.iter().map(|method| Ok(method.count(received.frame)?.antennas));
                let is_correct = |count: Result<usize>| Ok(count? == received.truth.tx_antennas());
                counts.chain([Ok(ideal)]).map(is_correct).collect()
            })?;
        for (curve, rate) in curves.iter_mut().zip(count_rates(&outcomes)) {
            curve.0.push(rate.estimate().percent());
        }
    }
    Ok(curves)
}

fn create_axes() -> Plot {
    Plot::new("SNR (dB)", "Correct (%)").y_range(0.0, 100.0)
}

impl Curve {
    fn at(&self, snr_db: f64) -> Estimate {
        self.0[SNRS_DB.partition_point(|&level| level < snr_db)]
    }

    fn series(&self, name: &str) -> Series {
        Series::measured(name, SNRS_DB.into_iter().zip(self.0.iter().copied()))
    }
}
