//! Bursts that must be found before they are counted: 4 receivers, 16 pilots, 4 samples per symbol.

use antenna_detect::Method;
use mimo_core::{C32, Frame, Stream};
use pilot_sync::{Assignment, BurstFinder};
use relay_sim::DirectParams;

use crate::{detector, fraction_true, generate_frames, layout, params};

fn oversampled(tx_antennas: usize) -> DirectParams {
    let params = params(tx_antennas, 16, Assignment::First);
    DirectParams { sps: 4.0, delay_symbols: Some(5.0), delay_spread_symbols: 6.0, ..params }
}

/// The fractions of correct counts, and of delays within 0.1 symbol, over 1 to 4 antennas.
fn score(
    sent: impl Fn(usize) -> DirectParams,
    snr_db: f64,
    symbols: usize,
    impair: impl Fn(&mut Frame),
) -> (f64, f64) {
    let layout = layout(16, Assignment::First, 8);
    let finder = BurstFinder::new(&layout, sent(1).sps, None).unwrap();
    let detector = detector(layout, Method::Bayes, None);
    let all = (1..=4).flat_map(|n| generate_frames(&sent(n), snr_db, symbols).take(250));
    let outcomes = all.map(|(mut frame, truth)| {
        impair(&mut frame);
        let count = detector.count_bursts(&[finder.find(frame.view()).unwrap()]).unwrap();
        let error = count.delay_symbols - truth.delay_symbols;
        (count.antennas == truth.tx_antennas(), error.abs() < 0.1)
    });
    let (counted, timed): (Vec<bool>, Vec<bool>) = outcomes.unzip();
    (fraction_true(counted), fraction_true(timed))
}

#[test]
fn bursts_at_10_db_are_counted_and_timed() {
    for symbols in [0, 128] {
        let (counted, timed) = score(oversampled, 10.0, symbols, |_| {});
        assert!(counted >= 0.98 && timed >= 0.9, "{symbols} symbols: {counted}, {timed}");
    }
}

#[test]
fn carrier_offset_does_not_reduce_accuracy() {
    let offset = |n| DirectParams { carrier_offset: 0.005, ..oversampled(n) };
    let (counted, timed) = score(offset, 10.0, 128, |_| {});
    assert!(counted >= 0.98 && timed >= 0.9, "{counted}, {timed}");
}

#[test]
fn burst_search_on_noise_has_few_false_alarms() {
    let layout = layout(16, Assignment::Any, 8);
    let finder = BurstFinder::new(&layout, 4.0, None).unwrap();
    let (detector, mut noise) = (detector(layout, Method::Bayes, None), Frame::zeros(4, 160));
    let counted = fraction_true((0..1000).map(|index| {
        Stream::new(9, index).fill_gaussian(1.0, noise.as_mut_slice());
        detector.count_bursts(&[finder.find(noise.view()).unwrap()]).unwrap().antennas > 0
    }));
    assert!(counted < 0.02, "{counted}");
}

#[test]
fn strong_and_long_echoes_are_not_counted() {
    let layout = layout(16, Assignment::Any, 8);
    let finder = BurstFinder::new(&layout, 1.0, None).unwrap();
    let detector = detector(layout, Method::Bayes, None);
    for (delay, gain) in [(1, 0.7), (6, 0.4)] {
        let all = (1..=2)
            .flat_map(|n| generate_frames(&params(n, 16, Assignment::Any), 20.0, 0).take(100));
        let counted = fraction_true(all.map(|(mut frame, truth)| {
            // Another receiver's channel is independent, as an echo's is.
            let direct = frame.clone();
            for (antenna, row) in frame.rows_mut().enumerate() {
                let echo = direct.view().row((antenna + 1) % 4);
                row[delay..].iter_mut().zip(echo).for_each(|(z, echo)| *z += gain * echo);
            }
            detector.count_bursts(&[finder.find(frame.view()).unwrap()]).unwrap().antennas
                == truth.tx_antennas()
        }));
        assert!(counted >= 0.85, "delay {delay}: {counted}");
    }
}

#[test]
fn dead_high_gain_and_duplicated_receivers_do_not_bias_the_count() {
    let impairments: [fn(&mut Frame); 3] = [
        |frame| frame.row_mut(2).fill(C32::ZERO),
        |frame| frame.row_mut(1).iter_mut().for_each(|z| *z *= 10.0),
        |frame| frame.as_mut_slice().copy_within(0..16, 16),
    ];
    for (case, impair) in impairments.into_iter().enumerate() {
        let (counted, _) = score(|n| params(n, 16, Assignment::First), 15.0, 0, impair);
        assert!(counted >= 0.98, "case {case}: {counted}");
    }
}
