//! Figs. 3, 4, 6 and 7: the GLRT and the correlation detector, with known sequences.

use antenna_detect::Method::{Bayes, Correlation, CorrelationNoDelay, Glrt};
use antenna_detect::theory::{exceedance_probability, sequence_gain};
use antenna_detect::threshold::Test;
use anyhow::Result;
use mimo_core::from_db;
use mimo_experiments::Series;

use super::roc::{Area, Roc, create_axes};
use super::setup::{RECEIVERS, Setup};
use super::{DEFAULT, DEFAULT_COLOUR, format_db};
use crate::reproduce::Run;
use crate::reproduce::findings::{Claim, Section, Verdict};

/// Areas that differ by at most this many points count as equal.
const AREA_EQUIVALENCE_MARGIN: f64 = 3.0;
const CORRELATION_ADVANTAGE_NOTE: &str = "MIMO takes power from the first sequence. The \
    correlation sees that and the GLRT does not, which decides at −10 dB.";

pub fn add_figure_3(run: &Run, section: &mut Section) -> Result<()> {
    let mut panels = Vec::new();
    for (letter, tx, snr_db) in [('a', 2, 0.0), ('b', 4, 0.0), ('c', 2, -10.0), ('d', 4, -10.0)] {
        let setup = Setup::new(tx, 8, snr_db).asynchronous();
        let rocs =
            Roc::measure_methods(run, 3, setup, [Glrt, Correlation, CorrelationNoDelay, Bayes])?;
        let names = ["GLRT", "correlation", "correlation, delay ignored", DEFAULT];
        let curves = rocs.iter().zip(names).enumerate().map(|(i, (roc, name))| roc.series(name, i));
        let name = format!("4×{tx}, {}", format_db(snr_db));
        let caption = format!("Fig. 3{letter}. Asynchronous, 8 pilots, {name}");
        section.add_exhibit(&format!("fig3{letter}"), caption, create_axes().with_all(curves));
        panels.push((name, rocs.map(|roc| roc.area)));
    }
    let difference =
        |a: (usize, usize), b: (usize, usize)| panels[a.0].1[a.1].minus(&panels[b.0].1[b.1]);
    section.add_claim(
        build_positive_difference_claim(
            "Fig. 3",
            "The asynchronous GLRT beats the correlation detector",
            (0..4).map(|i| (format!("area gained, {}", panels[i].0), difference((i, 0), (i, 1)))),
        )
        .note(CORRELATION_ADVANTAGE_NOTE),
    );
    let cases = [
        (0, 0, "GLRT, 0 dB"),
        (0, 1, "correlation, 0 dB"),
        (2, 0, "GLRT, −10 dB"),
        (2, 1, "correlation, −10 dB"),
    ];
    let gains = cases.map(|(i, method, name)| {
        (format!("area gained, {name}"), difference((i + 1, method), (i, method)))
    });
    let statement =
        "Four antennas are distinguished from one better than two are, by both detectors";
    section.add_claim(build_positive_difference_claim("Fig. 3", statement, gains));
    let losses = [0, 1].map(|i| difference((i, 0), (i + 2, 0)).percent());
    let verdict = Verdict::all(losses.map(|loss| Verdict::at_most(loss, AREA_EQUIVALENCE_MARGIN)));
    section.add_claim(
        Claim::new("Fig. 3", "Little is lost from 0 dB down to −10 dB", verdict)
            .value("the GLRT's area lost, 4×2", losses[0], " points", 1)
            .value("4×4", losses[1], " points", 1)
            .note("The exact synchronous curves are as far apart."),
    );
    Ok(())
}

pub fn add_figure_4(run: &Run, section: &mut Section) -> Result<()> {
    let (mut plot, mut losses) = (create_axes(), Vec::new());
    for (colour, tx) in (2..=4).enumerate() {
        let setup = Setup::new(tx, 8, -10.0).asynchronous();
        let [timed, untimed] =
            Roc::measure_methods(run, 4, setup, [Correlation, CorrelationNoDelay])?;
        plot = plot
            .with(timed.series(format!("4×{tx}, delay estimated"), colour))
            .with(untimed.series(format!("4×{tx}, ignored"), colour).dashed());
        losses.push(timed.area.minus(&untimed.area));
    }
    section.add_exhibit("fig4", "Fig. 4. The correlation detector, 8 pilots, −10 dB", plot);
    let statement = "Ignoring the delay costs the correlation detector less with more antennas";
    let saved = [(
        "area lost with two antennas, minus that with four".to_owned(),
        losses[0].minus(&losses[2]),
    )];
    section.add_claim(
        build_positive_difference_claim("Fig. 4", statement, saved)
            .value("lost with two", losses[0].percent(), " points", 1)
            .value("lost with four", losses[2].percent(), " points", 1),
    );
    Ok(())
}

pub fn add_figure_6(run: &Run, section: &mut Section) -> Result<()> {
    let mut gains = Vec::new();
    for (letter, length, tx) in [('a', 8, 2), ('a', 8, 4), ('b', 4, 2), ('b', 4, 4)] {
        let setup = Setup::new(tx, length, -10.0);
        let [glrt, correlation, default] =
            Roc::measure_methods(run, 6, setup, [Glrt, Correlation, Bayes])?;
        let plot = create_axes().with_all([
            glrt.series("GLRT", 0),
            compute_exact_curve(setup)?,
            correlation.series("correlation", 1),
            default.series(DEFAULT, DEFAULT_COLOUR),
        ]);
        let name = format!("4×{tx}, {length} pilots");
        let caption = format!("Fig. 6{letter}. Synchronous, −10 dB, {name}");
        section.add_exhibit(&format!("fig6{letter}-4x{tx}"), caption, plot);
        gains.push((format!("area gained, {name}"), glrt.area.minus(&correlation.area)));
    }
    let growth = [(0, 8), (2, 4)].map(|(i, length)| {
        (
            format!("its gain with two minus that with four, {length} pilots"),
            gains[i].1.minus(&gains[i + 1].1),
        )
    });
    let statement = "The synchronous GLRT beats the correlation detector";
    section.add_claim(
        build_positive_difference_claim("Fig. 6", statement, gains)
            .note(CORRELATION_ADVANTAGE_NOTE),
    );
    section.add_claim(build_positive_difference_claim(
        "Fig. 6",
        "Fewer antennas favour the GLRT",
        growth,
    ));
    Ok(())
}

pub fn add_figure_7(run: &Run, section: &mut Section) -> Result<()> {
    let setup = Setup::new(2, 8, -10.0);
    let [glrt, correlation] = Roc::measure_methods(run, 7, setup, [Glrt, Correlation])?;
    let methods = [Glrt, Correlation, CorrelationNoDelay];
    let [delayed_glrt, timed, untimed] =
        Roc::measure_methods(run, 7, setup.asynchronous(), methods)?;
    let plot = create_axes().with_all([
        glrt.series("GLRT, synchronous", 0),
        delayed_glrt.series("GLRT, asynchronous", 4),
        correlation.series("correlation, synchronous", 1),
        timed.series("correlation, asynchronous", 5),
        untimed.series("correlation, delay ignored", 2),
        compute_exact_curve(setup)?,
    ]);
    section.add_exhibit("fig7", "Fig. 7. With and without a delay: 4×2, 8 pilots, −10 dB", plot);

    let lost = glrt.area.minus(&delayed_glrt.area).percent();
    let statement = "The GLRT does about as well asynchronously";
    let claim = Claim::new(
        "Fig. 7",
        statement,
        Verdict::within(lost, -AREA_EQUIVALENCE_MARGIN, AREA_EQUIVALENCE_MARGIN),
    );
    section.add_claim(claim.value("area lost", lost, " points", 1));
    let losses = [timed, untimed].map(|roc| correlation.area.minus(&roc.area).percent());
    let verdict = Verdict::all(losses.map(|loss| Verdict::at_least(loss, AREA_EQUIVALENCE_MARGIN)));
    section.add_claim(
        Claim::new("Fig. 7", "A delay costs the correlation detector considerably", verdict)
            .value("area lost, delay estimated", losses[0], " points", 1)
            .value("delay ignored", losses[1], " points", 1)
            .note(format!("We take {AREA_EQUIVALENCE_MARGIN} points of area as considerable.")),
    );
    Ok(())
}

/// The claim that each of these differences of area is above zero.
fn build_positive_difference_claim(
    source: &str,
    statement: &str,
    differences: impl IntoIterator<Item = (String, Area)>,
) -> Claim {
    let differences = Vec::from_iter(
        differences.into_iter().map(|(label, difference)| (label, difference.percent())),
    );
    let verdict =
        Verdict::all(differences.iter().map(|(_, difference)| Verdict::at_least(*difference, 0.0)));
    let claim = Claim::new(source, statement, verdict);
    differences
        .into_iter()
        .fold(claim, |claim, (label, difference)| claim.value(label, difference, " points", 1))
}

/// The synchronous GLRT's curve in closed form.
fn compute_exact_curve(setup: Setup) -> Result<Series> {
    let test = Test::new(RECEIVERS, setup.max_tx, setup.length)?;
    let gain = sequence_gain(setup.length, from_db(setup.snr_db), setup.max_tx);
    let step = test.exact(1e-4)? / 60.0;
    let point =
        |i: u32| [0.0, gain].map(|gain| exceedance_probability(test, f64::from(i) * step, gain));
    let points = (0..=60).rev().map(|i| point(i).into());
    Ok(Series::theory("synchronous GLRT, exact", points).colour(0))
}
