//! Fig. 5: HML, when the receiver does not know which sequences were sent.

use antenna_detect::{Hml, Method};
use anyhow::Result;
use pilot_sync::Assignment;

use super::roc::{Roc, create_axes};
use super::setup::{Received, Setup};
use super::{DEFAULT, DEFAULT_COLOUR, format_db};
use crate::reproduce::Run;
use crate::reproduce::findings::{Claim, Section, Verdict};

const SNRS_DB: [f64; 3] = [-10.0, 0.0, 10.0];
const METHODS: [(&str, usize); 3] =
    [("HML, random start", 0), ("HML, our start", 2), (DEFAULT, DEFAULT_COLOUR)];

pub fn add_figure_5(run: &Run, section: &mut Section) -> Result<()> {
    let mut areas = Vec::new();
    for (letter, length, tx) in [('a', 8, 2), ('a', 8, 4), ('b', 4, 2), ('b', 4, 4)] {
        let (mut plot, mut by_snr) = (create_axes(), Vec::new());
        for snr_db in SNRS_DB {
            let setup = Setup { assignment: Assignment::Any, ..Setup::new(tx, length, snr_db) };
            let rocs = measure_curves(run, setup.asynchronous())?;
            for (roc, (name, colour)) in rocs.iter().zip(METHODS).filter(|_| snr_db >= 0.0) {
                let series = roc.series(format!("{name}, {}", format_db(snr_db)), colour);
                plot = plot.with(if snr_db == 0.0 { series.dashed() } else { series });
            }
            by_snr.push(rocs.map(|roc| roc.area));
        }
        let name = format!("4×{tx}, {length} pilots");
        let caption = format!("Fig. 5{letter}. Asynchronous, with unknown sequences: {name}");
        section.add_exhibit(&format!("fig5{letter}-4x{tx}"), caption, plot);
        areas.push((name, by_snr));
    }

    let highest =
        |start: usize| areas.iter().map(move |(name, by_snr)| (name, by_snr[2][start].percent()));
    let verdict = Verdict::all(highest(0).map(|(_, area)| Verdict::at_least(area, 95.0)));
    let mut claim = Claim::new("Fig. 5", "HML is almost perfect at high SNR", verdict).note(
        "We require an area of 95% at 10 dB. From the paper's random start, EM often converges to \
         a sequence that was not sent. Ours starts from the strongest sequences.",
    );
    for ((name, random), (_, ours)) in highest(0).zip(highest(1)).take(2) {
        claim = claim.value(name, random, "%", 1).value("from our start", ours, "%", 1);
    }
    section.add_claim(claim);

    let differences = [0, 1, 2].map(|snr| areas[2].1[snr][0].minus(&areas[3].1[snr][0]).percent());
    let verdict =
        differences.map(|difference| Verdict::at_least(difference, 0.0)).into_iter().max();
    let statement = "With four pilots, HML finds two antennas better than four at some SNRs";
    let claim = Claim::new("Fig. 5", statement, verdict.unwrap_or(Verdict::Unsettled));
    section.add_claim(differences.into_iter().zip(SNRS_DB).fold(
        claim,
        |claim, (difference, snr_db)| {
            claim.value(format!("area gained at {}", format_db(snr_db)), difference, " points", 1)
        },
    ));
    Ok(())
}

/// The curves of [`METHODS`].
fn measure_curves(run: &Run, setup: Setup) -> Result<[Roc; 3]> {
    let hml = Hml::new(setup.layout()?.book(), &setup.timing())?;
    let (ours, default) = (setup.detector(Method::Hml)?, setup.detector(Method::Bayes)?);
    Roc::measure(
        run,
        5,
        setup,
        run.select_size(200, 4000, 40_000),
        |Received { frame, stream, .. }| {
            let mut fit = |count| hml.fit_from_random(frame, count, setup.noise_var(), stream);
            let random = fit(setup.max_tx)?.log_likelihood - fit(1)?.log_likelihood;
            Ok([random, ours.mimo_statistic(frame)?, default.mimo_statistic(frame)?])
        },
    )
}
