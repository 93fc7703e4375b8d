//! Beyond the paper: bursts that must be found first, and the delay against its bound.

use antenna_detect::Method;
use anyhow::Result;
use mimo_experiments::{Estimate, Plot, Series};
use pilot_sync::{BurstFinder, DelayEstimator, Pulse, delay_variance_bound};

use super::setup::{SAMPLES_PER_SYMBOL, Setup, count_rates};
use crate::reproduce::Run;
use crate::reproduce::findings::Section;

const SNRS_DB: [f64; 5] = [0.0, 5.0, 10.0, 15.0, 20.0];

pub fn add_results(run: &Run, section: &mut Section) -> Result<()> {
    section.add_heading("Finding and timing a burst");
    section.add_text(
        "Sixteen nested pilots with no payload, at four samples per symbol. The search is given \
         neither the delay, which is 5 to 12 symbols, nor the carrier offset, the roll-off, the \
         noise level or the count. Eq. 10 is given all but the delay, which it knows to a symbol.",
    );
    add_search_results(run, section)?;
    add_delay_bound(run, section)
}

fn add_search_results(run: &Run, section: &mut Section) -> Result<()> {
    let mut results = Vec::new();
    for snr_db in SNRS_DB {
        let setup = Setup::new(8, 16, snr_db);
        let finder = BurstFinder::new(&setup.layout()?, SAMPLES_PER_SYMBOL, None)?;
        let detector = setup.detector(Method::Bayes)?;
        let (setup, frames) =
            (Setup { delay: Some((5.0, 7.0)), ..setup }, run.select_size(30, 750, 7500));
        let outcomes = setup.measure(run, 11, &[1, 2, 3, 4], frames, |received| {
            let count = detector.count_bursts(&[finder.find(received.frame)?])?;
            let error = count.delay_symbols - received.truth.delay_symbols;
            Ok(vec![count.antennas == received.truth.tx_antennas(), error.abs() < 0.1])
        })?;
        results.push(Vec::from_iter(
            count_rates(&outcomes).iter().map(|rate| rate.estimate().percent()),
        ));
    }
    let curve = |i: usize| SNRS_DB.into_iter().zip(results.iter().map(move |rates| rates[i]));
    let plot = Plot::new("SNR (dB)", "Bursts (%)")
        .with(Series::measured("count correct", curve(0)))
        .with(Series::measured("delay within 0.1 symbol", curve(1)));
    section.add_exhibit("bursts", "The default on bursts of 1 to 4 antennas", plot);
    Ok(())
}

fn add_delay_bound(run: &Run, section: &mut Section) -> Result<()> {
    let mut plot = Plot::new("SNR (dB)", "RMS error (symbols)").log_y();
    for (colour, tx) in [1, 2, 4].into_iter().enumerate() {
        let (mut errors, mut bounds) = (Vec::new(), Vec::new());
        for snr_db in SNRS_DB {
            let setup = Setup::new(tx, 16, snr_db);
            let sent = setup.layout()?.book().first(tx)?;
            let window = Setup { delay: Some((3.0, 1.0)), ..setup }.timing();
            let estimator = DelayEstimator::maximum_likelihood(&sent, &window)?;
            let (setup, frames) =
                (Setup { delay: Some((3.4, 0.2)), ..setup }, run.select_size(100, 2000, 20_000));
            let results = setup.measure(run, 12, &[tx], frames, |received| {
                let (truth, noise_var) = (&received.truth, setup.noise_var());
                let error = estimator.estimate(received.frame)? - truth.delay_symbols;
                Ok([
                    error * error,
                    delay_variance_bound(&sent, Pulse::PAPER, &truth.channel, noise_var)?,
                ])
            })?;
            let [error, bound] = [0, 1]
                .map(|i| Estimate::mean(&Vec::from_iter(results[0].iter().map(|row| row[i]))));
            let [value, low, high] = [error.value, error.low.max(0.0), error.high].map(f64::sqrt);
            errors.push((snr_db, Estimate { value, low, high }));
            bounds.push((snr_db, bound.value.sqrt()));
        }
        plot = plot
            .with(Series::measured(format!("4×{tx}"), errors).colour(colour))
            .with(Series::theory(format!("4×{tx}, bound"), bounds).colour(colour));
    }
    section.add_exhibit("delay", "The delay of eq. 10 against the Cramér–Rao bound", plot);
    Ok(())
}
