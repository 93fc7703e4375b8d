//! The Bayesian count: its integrals, its probabilities and its ambiguities.

use antenna_detect::Method;
use mimo_core::simd::{SimdLevel, with_simd_level};
use mimo_core::{C32, Frame, Stream, log_sum_exp, softmax};
use pilot_sync::{Assignment, Layout, PilotBook, Projector, Timing};
use puruspe::ln_gamma;
use relay_sim::{DirectLink, DirectParams};

use crate::{detector, fraction_true, generate_frames, layout, params, sampling_error};

/// The model's evidence for the sequences in the bit set `sent`, by direct sums over σ² and g.
fn evidence(energies: &[f64], sent: usize) -> f64 {
    let (m, nu, range) = (4.0, 12.0, 10.4);
    let min = (4.0 / f64::from(sent.count_ones().max(1))).max(1.0).ln();
    let step = (range - min) / 60.0;
    let normaliser = ln_gamma(m + nu) - ln_gamma(nu);
    let density = |cell: usize| {
        let noise_var = ((cell / 60) as f64 * 0.1 - 7.0).exp();
        let scale = nu * noise_var * (1.0 + (min + ((cell % 60) as f64 + 0.5) * step).exp());
        let each = energies.iter().enumerate().map(|(k, energy)| match sent >> k & 1 {
            1 => normaliser + nu * scale.ln() - (m + nu) * (energy + scale).ln(),
            _ => -m * noise_var.ln() - energy / noise_var,
        });
        each.sum()
    };
    log_sum_exp(&(0..60 * 110).map(density).collect::<Vec<f64>>())
        + if sent == 0 { -f64::ln(60.0) } else { (step / range).ln() }
}

#[test]
fn probabilities_match_direct_integration_over_every_subset() {
    let (layout, choices) = (layout(8, Assignment::Any, 3), [1.0, 8.0, 28.0, 56.0]);
    let projector = Projector::new(&layout, &Timing::Synchronous).unwrap();
    let detector = detector(layout, Method::Bayes, None);
    for (frame, _) in
        (1..=3).flat_map(|n| generate_frames(&params(n, 8, Assignment::Any), 0.0, 0).take(4))
    {
        let projection = projector.project(frame.view()).unwrap();
        let expected = softmax(&[0, 1, 2, 3].map(|count| {
            let subsets = (0..256usize).filter(|sent| sent.count_ones() as usize == count);
            let each: Vec<f64> =
                subsets.map(|sent| evidence(projection.energies(), sent)).collect();
            log_sum_exp(&each) - f64::ln(choices[count])
        }));
        for level in SimdLevel::ALL {
            let actual =
                with_simd_level(level, || detector.count(frame.view())).unwrap().probabilities();
            let close = actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 0.03);
            assert!(close, "{actual:.3?} for {expected:.3?}");
        }
    }
}

#[test]
fn probabilities_are_calibrated() {
    let detector = detector(layout(16, Assignment::Any, 4), Method::Bayes, None);
    let (mut stated, mut outcomes) = (0.0, Vec::new());
    for n in 1..=4 {
        for (frame, _) in generate_frames(&params(n, 16, Assignment::Any), 3.0, 0).take(2500) {
            let count = detector.count(frame.view()).unwrap();
            stated += count.probabilities()[count.antennas] / 10_000.0;
            outcomes.push(count.antennas == n);
        }
    }
    let correct = fraction_true(outcomes);
    assert!((stated - correct).abs() < 0.03, "{stated} stated, {correct} correct");
}

#[test]
fn noise_and_zeros_count_zero() {
    let detector = detector(layout(16, Assignment::Any, 8), Method::Bayes, None);
    let (mut frame, mut stream) = (Frame::zeros(4, 16), Stream::new(1, 0));
    assert_eq!(detector.count(frame.view()).unwrap().probabilities()[0], 1.0);
    let zero = fraction_true((0..5000).map(|_| {
        stream.fill_gaussian(3.0, frame.as_mut_slice());
        detector.count(frame.view()).unwrap().antennas == 0
    }));
    assert!(zero > 0.97, "{zero}");
}

#[test]
fn noiseless_pilots_are_counted() {
    let detector = detector(layout(16, Assignment::Any, 8), Method::Bayes, None);
    for n in 1..=8 {
        let all = generate_frames(&params(n, 16, Assignment::Any), 120.0, 0).take(200);
        assert_eq!(
            fraction_true(all.map(|(y, _)| detector.count(y.view()).unwrap().antennas == n)),
            1.0
        );
    }
}

#[test]
fn full_book_needs_the_noise_variance_to_count() {
    let layout = layout(2, Assignment::Any, 2);
    let (unaided, sent) =
        (detector(layout.clone(), Method::Bayes, None), params(2, 2, Assignment::Any));
    let wide = |tx_antennas| DirectParams { tx_antennas, rx_antennas: 16, ..sent.clone() };
    let is_ambiguous = |(y, _): (Frame, _)| unaided.count(y.view()).unwrap().needs_noise_var;
    assert!(generate_frames(&wide(2), 20.0, 0).take(200).all(is_ambiguous));
    // The stated level is 2 dB too low, then 2 dB too high.
    for (n, stated) in [(1, 0.0063), (2, 0.0063), (1, 0.016), (2, 0.016)] {
        let informed = detector(layout.clone(), Method::Bayes, Some(stated));
        for (frame, _) in generate_frames(&wide(n), 20.0, 0).take(200) {
            let count = informed.count(frame.view()).unwrap();
            assert_eq!((count.antennas, count.needs_noise_var), (n, false));
        }
    }
}

#[test]
fn non_orthogonal_book_with_few_rows_is_counted() {
    let mut rows = Frame::zeros(6, 24);
    Stream::new(2, 0).fill_gaussian(1.0, rows.as_mut_slice());
    rows.as_mut_slice().iter_mut().for_each(|z| *z += C32::new(0.7, 0.0));
    let (book, qpsk) = (PilotBook::new(rows.view()).unwrap(), mimo_core::Modulation::ALL[1]);
    for assignment in Assignment::ALL {
        let layout = Layout::new(book.clone(), assignment, None).unwrap();
        let (detector, mut frame) = (detector(layout, Method::Bayes, None), Frame::default());
        for tx_antennas in 1..=3 {
            let params = DirectParams { tx_antennas, assignment, ..DirectParams::default() };
            let link = DirectLink::with_book(&params, Some(book.clone()), 12.0).unwrap();
            let correct = fraction_true((0..500).map(|index| {
                let mut stream = Stream::new(3, index);
                let truth =
                    link.simulate(&qpsk.constellation(), 0, &mut stream, &mut frame).unwrap();
                let count = detector.count(frame.view()).unwrap().antennas;
                let actual = detector.sequences(frame.view(), count).unwrap();
                count == tx_antennas && actual.iter().all(|k| truth.sequences.contains(k))
            }));
            assert!(correct > 0.995 - sampling_error(0.995, 500), "{assignment}: {correct}");
        }
    }
}
