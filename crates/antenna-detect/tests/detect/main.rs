//! The detectors against theory, enumeration and an independent model's reference values.

mod bayes;
mod bursts;
mod errors;
mod hml;
mod recovery;
mod reference;
mod thresholds;

use antenna_detect::{Detector, Method, Settings};
use mimo_core::{Frame, Modulation, Stream};
use pilot_sync::{Assignment, Layout, PilotBook, Timing};
use relay_sim::{DirectLink, DirectParams, GroundTruth};

/// Four receivers, and Hadamard pilots of this `length`.
fn params(tx_antennas: usize, length: usize, assignment: Assignment) -> DirectParams {
    let pilots = Some(format!("hadamard:{length}"));
    DirectParams { tx_antennas, pilots, assignment, ..DirectParams::default() }
}

/// An infinite sequence of frames with `symbols` of QPSK after the pilots.
fn generate_frames(
    params: &DirectParams,
    snr_db: f64,
    symbols: usize,
) -> impl Iterator<Item = (Frame, GroundTruth)> + use<> {
    let link = DirectLink::new(params, snr_db).unwrap();
    let qpsk = "QPSK".parse::<Modulation>().unwrap().constellation();
    let mut stream = Stream::new(snr_db.to_bits(), params.tx_antennas as u64);
    std::iter::repeat_with(move || {
        let mut frame = Frame::default();
        let truth = link.simulate(&qpsk, symbols, &mut stream, &mut frame).unwrap();
        (frame, truth)
    })
}

fn layout(length: usize, assignment: Assignment, max_tx: usize) -> Layout {
    Layout::new(PilotBook::hadamard(length).unwrap(), assignment, Some(max_tx)).unwrap()
}

fn detector(layout: Layout, method: Method, noise_var: Option<f64>) -> Detector {
    let settings = Settings { method, noise_var, ..Settings::default() };
    Detector::new(layout, &Timing::Synchronous, settings).unwrap()
}

fn fraction_true(outcomes: impl IntoIterator<Item = bool>) -> f64 {
    let (hits, trials) =
        outcomes.into_iter().fold((0, 0), |(h, t), hit| (h + u32::from(hit), t + 1));
    f64::from(hits) / f64::from(trials)
}

/// Four standard errors of a proportion over this many `trials`.
fn sampling_error(proportion: f64, trials: usize) -> f64 {
    4.0 * (proportion * (1.0 - proportion) / trials as f64).sqrt()
}
