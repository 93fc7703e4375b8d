//! Modulation and count on the direct link, with and without pilots.

use anyhow::{Context, Result};
use mimo_core::FrameView;
use mimo_experiments::{Estimate, Grid, Label, Proportion, Sample, Scenario};
use mimo_identify::{Identifier, Options, PilotOptions};

use super::get_frame_count;
use crate::reproduce::Run;
use crate::reproduce::findings::{Section, Table, format_signed};

const TX_ANTENNAS: [usize; 4] = [1, 2, 3, 4];
const PILOTS: usize = 16;
const SNR_DB: [f64; 2] = [10.0, 20.0];
const METRICS: [&str; 3] = ["modulation correct", "count correct", "identified"];

/// Whether a frame counts towards each of [`METRICS`].
type Hits = [bool; 3];

/// Both receivers' results on one frame.
struct Outcome {
    tx_antennas: usize,
    blind: Hits,
    pilot_aided: Hits,
}

pub fn add_results(run: &Run, section: &mut Section) -> Result<()> {
    let mut overall = Table::new(["Receiver"].into_iter().chain(METRICS));
    let counts = TX_ANTENNAS.map(|count| format!("{count} transmitting"));
    let mut by_count = Table::new(["Blind".to_owned()].into_iter().chain(counts));
    for (experiment, snr_db) in (700..).zip(SNR_DB) {
        run.log_step(format!("joint: direct link, {snr_db} dB"));
        let outcomes = measure(run, experiment, snr_db)?;
        let blind = estimate_rates(outcomes.iter().map(|outcome| outcome.blind));
        let pilot_aided = estimate_rates(outcomes.iter().map(|outcome| outcome.pilot_aided));
        let cell = |rate: Estimate| format_signed(rate.percent().value, 1);
        overall.add_row(format!("Blind, {snr_db} dB"), blind.map(cell));
        overall.add_row(format!("{PILOTS} pilots, {snr_db} dB"), pilot_aided.map(cell));
        let each = TX_ANTENNAS.map(|count| {
            estimate_rates(
                outcomes.iter().filter(|o| o.tx_antennas == count).map(|outcome| outcome.blind),
            )
        });
        for (metric, name) in METRICS.into_iter().enumerate() {
            by_count.add_row(format!("{snr_db} dB, {name}"), each.map(|rates| cell(rates[metric])));
        }
    }
    section.add_heading("The direct link");
    section.add_text(format!(
        "One to four transmit antennas, equally often, reach four receive antennas through \
         Rayleigh fading. Both receivers see the same payload; the second also sees the {PILOTS} \
         Hadamard pilots before it, and does not know which sequences were sent."
    ));
    section.add_exhibit(
        "direct",
        "Percent of frames. “Identified” is the verdict, correct or not.",
        overall,
    );
    section.add_exhibit("direct-counts", "The blind receiver, by transmit antennas.", by_count);
    Ok(())
}

fn measure(run: &Run, experiment: u32, snr_db: f64) -> Result<Vec<Outcome>> {
    let (seed, frames) =
        (run.derive_seed(experiment), get_frame_count(run) / TX_ANTENNAS.len() as u64);
    let book = format!("hadamard:{PILOTS}");
    let scenario = Scenario { seed, frames, snr_db: vec![snr_db], ..Scenario::default() }
        .with("kind", "direct")
        .with("tx_antennas", TX_ANTENNAS)
        .with("pilots", book.as_str());
    let grid = Grid::new(&scenario)?;
    let options = Options { candidates: grid.constellations().to_vec(), ..Options::symbols() };
    let pilots = Some(PilotOptions::new(book.parse()?));
    let blind = Identifier::new(options.clone())?;
    let pilot_aided = Identifier::new(Options { pilots, ..options })?;
    let mut outcomes = Vec::new();
    grid.run(
        |Sample { frame, label, .. }| {
            anyhow::Ok(Outcome {
                tx_antennas: label.tx_antennas,
                blind: score_frame(&blind, frame.window(PILOTS..frame.samples()), label)?,
                pilot_aided: score_frame(&pilot_aided, frame, label)?,
            })
        },
        |_, outcome| outcomes.push(outcome),
    )?;
    Ok(outcomes)
}

fn score_frame(identifier: &Identifier, frame: FrameView<'_>, sent: Label) -> Result<Hits> {
    let answer = identifier.identify(frame)?.pop().context("a frame of symbols has one answer")?;
    Ok([
        answer.best_candidate().is_some_and(|(name, _)| name == sent.modulation.name()),
        answer.tx_antennas == Some(sent.tx_antennas),
        answer.verdict == mimo_identify::Verdict::Identified,
    ])
}

fn estimate_rates(frames: impl Iterator<Item = Hits> + Clone) -> [Estimate; 3] {
    let rate = |metric| frames.clone().map(|hits: Hits| hits[metric]).collect::<Proportion>();
    std::array::from_fn(|metric| rate(metric).estimate())
}
