//! The confusion matrix, the accuracy against SNR and the calibration, on generated signals.
//!
//! The arguments are the trials per waveform and SNR, and the seed.

use mimo_core::{Frame, Stream};
use modclass_narrowband::{Modulation, Settings, search};
use rayon::prelude::*;
use relay_sim::{LineCode, NarrowbandLink, NarrowbandParams, WaveformKind};

const SNRS_DB: [f64; 5] = [6.0, 9.0, 12.0, 18.0, 30.0];
/// The confusion matrix covers this SNR and above.
const MIN_MATRIX_SNR_DB: f64 = 12.0;
/// An answer with more than this probability is confident.
const CONFIDENT: f64 = 0.9;

struct Trial {
    sent: WaveformKind,
    snr_db: f64,
    /// The first signal's modulation and its probability.
    answer: Option<(Modulation, f64)>,
    /// Whether the symbol rate is within 1%.
    has_rate: bool,
}

impl Trial {
    fn is_right(&self) -> bool {
        self.answer.is_some_and(|(modulation, _)| modulation.name() == self.sent.name())
    }
}

/// Log-uniform parameters. The signal's nominal bandwidth is 1/16 to 1/3 of the sample rate.
fn draw_params(waveform: WaveformKind, stream: &mut Stream) -> NarrowbandParams {
    let line_code =
        [LineCode::Nrz, LineCode::Nrz, LineCode::Manchester, LineCode::Pwm][stream.random_index(4)];
    let (is_gaussian, carrier_offset) = (stream.random_index(2) == 0, 0.2 * stream.uniform() - 0.1);
    let mut draw = |low: f64, high: f64| low * (high / low).powf(stream.uniform());
    let index = draw(0.25, if waveform == WaveformKind::Fsk4 { 4.0 } else { 16.0 });
    // Binary FSK with an index near 0.5 is MSK.
    let is_near_msk = waveform == WaveformKind::Fsk2 && (index - 0.5).abs() < 0.1;
    let params = NarrowbandParams {
        waveform,
        sps: 1.0,
        modulation_index: if is_near_msk { index + 0.2 } else { index },
        gaussian_bt: is_gaussian.then_some(draw(0.3, 1.0)),
        line_code,
        am_depth: draw(0.15, 0.5),
        fm_deviation: draw(0.15, 3.0),
        pm_deviation: draw(0.4, 1.1),
        spreading_factor: draw(6.0, 11.0) as usize,
        rolloff: draw(0.15, 1.0),
        carrier_offset,
        carrier_drift: draw(1e-6, 1e-3),
        rx_antennas: 1,
    };
    NarrowbandParams { sps: params.nominal_bandwidth() * draw(3.0, 16.0), ..params }
}

fn run_trial(
    sent: WaveformKind,
    snr_db: f64,
    stream: &mut Stream,
) -> Result<Trial, relay_sim::Error> {
    let params = draw_params(sent, stream);
    let min_symbols = if sent == WaveformKind::Css { 8 << params.spreading_factor } else { 200 };
    let (symbols, mut frame) =
        (((16_384.0 / params.sps) as usize).max(min_symbols), Frame::default());
    NarrowbandLink::new(&params, snr_db)?.simulate(symbols, stream, &mut frame)?;
    let signal = search(frame.row(0), &Settings::default()).signals.into_iter().next();
    let rate = signal.as_ref().and_then(|signal| signal.symbol_rate);
    let has_rate = rate.is_some_and(|rate| (rate * params.sps - 1.0).abs() < 0.01);
    Ok(Trial { sent, snr_db, answer: signal.map(|s| (s.modulation, s.confidence())), has_rate })
}

/// The percentage of the `selected` trials that are `counted`.
fn measure_percentage(
    trials: &[Trial],
    selected: impl Fn(&Trial) -> bool,
    counted: impl Fn(&Trial) -> bool,
) -> f64 {
    let trials: Vec<&Trial> = trials.iter().filter(|trial| selected(trial)).collect();
    100.0 * trials.iter().filter(|trial| counted(trial)).count() as f64 / trials.len() as f64
}

fn print_confusion_matrix(trials: &[Trial]) {
    println!("| Sent | {} | None |", Modulation::ALL.map(Modulation::name).join(" | "));
    println!("|---|{}", "--:|".repeat(Modulation::ALL.len() + 1));
    for sent in WaveformKind::ALL {
        let row = || trials.iter().filter(|t| t.sent == sent && t.snr_db >= MIN_MATRIX_SNR_DB);
        let count = |answer| row().filter(|t| t.answer.map(|a| a.0) == answer).count().to_string();
        let cells: Vec<String> =
            Modulation::ALL.map(Some).into_iter().chain([None]).map(count).collect();
        println!("| {sent} | {} |", cells.join(" | "));
    }
}

fn print_accuracy(trials: &[Trial]) {
    println!("\n| Right, % | {} |", SNRS_DB.map(|snr_db| format!("{snr_db} dB")).join(" | "));
    println!("|---|{}", "--:|".repeat(SNRS_DB.len()));
    let print_row =
        |label: &str, selected: &dyn Fn(&Trial) -> bool, counted: &dyn Fn(&Trial) -> bool| {
            let at =
                |snr_db| measure_percentage(trials, |t| t.snr_db == snr_db && selected(t), counted);
            println!(
                "| {label} | {} |",
                SNRS_DB.map(|snr_db| format!("{:.1}", at(snr_db))).join(" | ")
            );
        };
    for name in Modulation::ALL.map(Modulation::name) {
        print_row(name, &|t| t.sent.name() == name, &Trial::is_right);
    }
    let is_modelled = |t: &Trial| Modulation::ALL.iter().any(|m| m.name() == t.sent.name());
    print_row("All nine", &is_modelled, &Trial::is_right);
    print_row("Symbol rate within 1%", &|t| WaveformKind::ALL[..4].contains(&t.sent), &|t| {
        t.has_rate
    });
    let is_confident = |t: &Trial| t.answer.is_some_and(|(_, probability)| probability > CONFIDENT);
    print_row("Confidently wrong, of all twelve", &|_| true, &|t| is_confident(t) && !t.is_right());
}

fn print_calibration(trials: &[Trial]) {
    println!("\n| Stated probability | Answers | Right, % |\n|---|--:|--:|");
    for [low, high] in [0.5, 0.9, 0.99, 1.0].array_windows() {
        let is_selected = |t: &Trial| t.answer.is_some_and(|(_, p)| (*low..*high).contains(&p));
        let count = trials.iter().filter(|trial| is_selected(trial)).count();
        let right = measure_percentage(trials, is_selected, Trial::is_right);
        println!("| {low} to {high} | {count} | {right:.1} |");
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1).map(|arg| arg.parse::<u64>());
    let (count, seed) = (args.next().unwrap_or(Ok(20))?, args.next().unwrap_or(Ok(1))?);
    let kinds =
        WaveformKind::ALL.into_iter().cycle().take(WaveformKind::ALL.len() * count as usize);
    let cases: Vec<_> = kinds.flat_map(|sent| SNRS_DB.map(|snr_db| (sent, snr_db))).collect();
    let run =
        |(index, &(sent, snr_db))| run_trial(sent, snr_db, &mut Stream::new(seed, index as u64));
    let trials = cases.par_iter().enumerate().map(run).collect::<Result<Vec<_>, _>>()?;
    print_confusion_matrix(&trials);
    print_accuracy(&trials);
    print_calibration(&trials);
    Ok(())
}
