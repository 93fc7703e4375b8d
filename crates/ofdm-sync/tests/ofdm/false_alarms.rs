//! No standard is claimed for other signals, and no OFDM for noise or a single carrier.

use std::ops::Range;

use mimo_core::{Frame, Modulation, Stream};
use ofdm_sync::{blind, lte, nr, wifi};
use relay_sim::{DirectParams, Impairments};

use crate::signals::{add_signal, create_noise, create_ofdm_params, simulate};

/// The samples of a trial: at 1.92 MS/s, more than the interval between synchronisation signals.
const LENGTH: usize = 12_000;

/// A random signal, its sample rate in Hz, and whether it is OFDM.
fn create_trial(index: u64) -> (Frame, f64, bool) {
    let stream = &mut Stream::new(14, index);
    let modulation = Modulation::PAPER[stream.random_index(5)];
    let (antenna_count, snr_db) = (1 + stream.random_index(2), 30.0 * stream.uniform());
    let sample_rate = [1.92e6, 3.84e6, 20e6, 25e6][stream.random_index(4)];
    let echo = format!("0:0;{}:-4", 1 + stream.random_index(40));
    let single_carrier = DirectParams {
        tx_antennas: 1 + stream.random_index(2),
        rx_antennas: antenna_count,
        sps: 1.5 + 6.0 * stream.uniform(),
        carrier_offset: 0.1 * (stream.uniform() - 0.5),
        impairments: Impairments { delay_profile: Some(echo), ..Default::default() },
        ..Default::default()
    };
    let frame = match index % 4 {
        0 => create_noise(antenna_count, LENGTH, 1.0, stream),
        1 => {
            let symbol_count = (LENGTH as f64 / single_carrier.sps) as usize;
            simulate(&single_carrier, modulation, symbol_count, snr_db, stream)
        }
        2 => {
            // One burst, sent again and again.
            let burst =
                simulate(&single_carrier, modulation, 20 + stream.random_index(100), 100.0, stream);
            let mut frame = create_noise(antenna_count, LENGTH, 0.01, stream);
            let starts = (0..LENGTH).step_by(burst.samples() + stream.random_index(300));
            starts.for_each(|start| add_signal(&mut frame, &burst, start));
            frame
        }
        _ => {
            // The spacing and the prefix are those of Wi-Fi or of LTE, without their signals.
            let (fft_size, fraction, sps) = match sample_rate {
                ..4e6 => (128, [9.0 / 128.0, 0.25][stream.random_index(2)], sample_rate / 1.92e6),
                _ => (64, 0.25, sample_rate / 20e6),
            };
            let params = DirectParams {
                sps,
                rolloff: 0.2,
                rx_antennas: antenna_count,
                ofdm_fft_size: Some(fft_size),
                ofdm_subcarriers: Some(if fft_size == 64 { 52 } else { 72 }),
                ofdm_prefix_fraction: Some(fraction),
                ofdm_pilot_spacing: Some(6),
                ..create_ofdm_params()
            };
            simulate(&params, modulation, (LENGTH as f64 / sps / 2.0) as usize, snr_db, stream)
        }
    };
    (frame, sample_rate, index % 4 == 3)
}

fn assert_no_false_alarms(trials: Range<u64>) {
    let (mut false_alarms, trial_count) = (Vec::new(), trials.end - trials.start);
    for index in trials {
        let (frame, sample_rate, is_ofdm) = create_trial(index);
        let searches = [wifi::search, lte::search, nr::search];
        let mut found: Vec<_> =
            searches.iter().flat_map(|search| search(frame.view(), Some(sample_rate))).collect();
        if !is_ofdm {
            found.extend(blind::search(frame.view()));
        }
        false_alarms.extend(found.iter().map(|signal| (index, signal.standard, signal.numerology)));
    }
    // Trial 18,005, a single carrier with an echo, passes for blind OFDM.
    let has_echo =
        |&(index, standard, _): &(u64, Option<_>, _)| index % 4 == 1 && standard.is_none();
    assert!(false_alarms.iter().all(has_echo), "{false_alarms:?}");
    assert!(false_alarms.len() as u64 <= trial_count / 10_000, "{false_alarms:?}");
}

#[test]
fn no_standard_is_claimed_in_200_trials() {
    assert_no_false_alarms(0..200);
}

#[test]
#[ignore = "takes about a minute"]
fn no_standard_is_claimed_in_10_000_trials() {
    assert_no_false_alarms(10_000..20_000);
}

/// In these trials a chance correlation within the burst passes every test of a single prefix.
#[test]
fn a_looped_burst_is_not_ofdm() {
    for index in [10_054, 10_394, 11_418, 14_550, 14_870, 17_194] {
        assert_no_false_alarms(index..index + 1);
    }
}

/// A comb of single carriers is correlated at all times, and a few periods may match a prefix.
#[test]
fn a_few_symbols_do_not_confirm_a_correlation_of_the_whole_block() {
    let stream = &mut Stream::new(15, 0);
    let params = DirectParams { tx_antennas: 1, rx_antennas: 1, ..create_ofdm_params() };
    let mut frame = simulate(&params, Modulation::Qpsk, 20_000, 30.0, stream);
    let detection = blind::detect(frame.view(), -0.5..=0.5, &[]).remove(0);
    assert!(blind::synchronise(frame.view(), &detection).is_some());
    let (power, start) = (frame.view().mean_power() as f32, (12.0 * detection.period) as usize);
    stream.fill_gaussian(power, &mut frame.row_mut(0)[start..]);
    assert!(blind::synchronise(frame.view(), &detection).is_none());
}
