//! The resampler, the demodulator, the equalisers and the constellation fit, against theory.

use std::f64::consts::TAU;

use mimo_core::{C32, C64, Frame, FrameView, Modulation, Stream, to_c32};
use ofdm_sync::{Demodulator, Layer, Received, Resampler};

use crate::signals::{add_signal, create_noise};

const SQUARE: [Modulation; 5] =
    [Modulation::Bpsk, Modulation::Qpsk, Modulation::Qam16, Modulation::Qam64, Modulation::Qam256];

fn create_tone(frequency: f64, delay: f64, length: usize) -> Frame {
    Frame::from_fn(1, length, |_, n| to_c32(C64::cis(TAU * frequency * (n as f64 - delay))))
}

fn draw_symbols(modulation: Modulation, rows: usize, length: usize, stream: &mut Stream) -> Frame {
    let mut symbols = Frame::zeros(rows, length);
    stream.fill_symbols(modulation.constellation().points(), symbols.as_mut_slice());
    symbols
}

/// Σₜ hₜ xₜ + n.
fn propagate(sent: &Frame, channels: &[Frame], variance: f32, stream: &mut Stream) -> Frame {
    let mut received = Frame::from_fn(channels[0].antennas(), sent.samples(), |antenna, n| {
        channels.iter().zip(sent.rows()).map(|(h, x)| h.row(antenna)[n] * x[n]).sum()
    });
    let noise = create_noise(received.antennas(), received.samples(), variance, stream);
    add_signal(&mut received, &noise, 0);
    received
}

/// Asserts that the errors, divided by their stated variances, have a mean power of 1.
fn assert_calibrated(layer: &Layer, sent: &[C32]) {
    assert_eq!(layer.symbols.len(), sent.len());
    let errors = layer.symbols.iter().zip(sent).zip(&layer.noise_variances);
    let mean = errors.map(|((z, x), v)| (z - x).norm_sqr() / v).sum::<f32>() / sent.len() as f32;
    assert!((mean - 1.0).abs() < 4.0 / (sent.len() as f32).sqrt(), "{mean}");
}

#[test]
fn resampling_keeps_a_tone_and_its_phase() {
    for ratio in [0.13, 0.64, 1.0, 1.5] {
        let frequency = 0.37 * f64::min(ratio, 1.0);
        let resampler = Resampler::new(ratio, 0.8 / f64::max(ratio, 1.0)).unwrap();
        let output = resampler.downconvert(create_tone(0.1 + frequency, 0.0, 4000).view(), 0.1);
        let expected = create_tone(frequency / ratio, 0.0, output.samples());
        let gain = f64::min(ratio, 1.0).sqrt() as f32;
        for n in 100..output.samples() - 100 {
            assert!((output.row(0)[n] * gain - expected.row(0)[n]).norm() < 0.015, "{ratio}, {n}");
        }
    }
}

#[test]
fn demodulation_compensates_the_carrier_and_a_fractional_start() {
    let (carrier, start) = (0.0123, 40.37);
    let mut samples = create_tone(-5.0 / 64.0, start, 200).into_vec();
    mimo_dsp::shift_carrier(&mut samples, carrier);
    let demodulator =
        Demodulator { fft_size: 64, subcarriers: &[-6, -5, 9], carrier, window_advance: 7.5 };
    let grid = demodulator.demodulate(FrameView::single(&samples), &[start, -1e9, 1e9]);
    for (actual, expected) in grid.symbol(0, 0).iter().zip([0.0, 8.0, 0.0]) {
        assert!((actual - expected).norm() < 1e-3, "{actual}");
    }
    assert_eq!([grid.symbol(0, 1), grid.symbol(0, 2)], [[C32::ZERO; 3]; 2]);
}

#[test]
fn mmse_estimates_have_their_stated_variances() {
    let stream = &mut Stream::new(1, 0);
    for (layer_count, antenna_count) in [(1, 1), (1, 3), (2, 2), (3, 4)] {
        let sent = draw_symbols(Modulation::Qam16, layer_count, 2000, stream);
        let channels: Vec<_> =
            (0..layer_count).map(|_| create_noise(antenna_count, 2000, 1.0, stream)).collect();
        let elements = propagate(&sent, &channels, 0.1, stream);
        let received =
            Received { elements: elements.view(), channels: &channels, noise_variance: 0.1 };
        let layers = received.equalise_mmse();
        assert_eq!(layers.len(), layer_count);
        layers.iter().zip(sent.rows()).for_each(|(layer, sent)| assert_calibrated(layer, sent));
    }
}

#[test]
fn alamouti_combining_recovers_the_symbols_on_one_antenna() {
    let stream = &mut Stream::new(2, 0);
    let symbols = draw_symbols(Modulation::Qam16, 1, 2000, stream).into_vec();
    let sent = Frame::from_fn(2, 2000, |antenna, n| match (antenna, n % 2) {
        (0, _) => symbols[n],
        (_, 0) => -symbols[n + 1].conj(),
        _ => symbols[n - 1].conj(),
    });
    let gains = create_noise(2, 1000, 1.0, stream);
    let channels = [0, 1].map(|port| Frame::from_fn(1, 2000, |_, n| gains.row(port)[n / 2]));
    let elements = propagate(&sent, &channels, 0.05, stream);
    let received =
        Received { elements: elements.view(), channels: &channels, noise_variance: 0.05 };
    assert_calibrated(&received.combine_alamouti()[0], &symbols);
}

#[test]
fn the_sent_constellation_is_the_most_likely_at_an_unknown_gain() {
    let stream = &mut Stream::new(3, 0);
    for sent in SQUARE {
        let mut symbols = create_noise(1, 1000, 0.0005, stream).into_vec();
        let points = draw_symbols(sent, 1, 1000, stream);
        symbols.iter_mut().zip(points.row(0)).for_each(|(z, x)| *z += x * 0.7);
        let layer = Layer { symbols, noise_variances: vec![0.0005; 1000] };
        let fits = SQUARE.map(|modulation| layer.fit_constellation(modulation).unwrap());
        let best = mimo_core::argmax(&fits.map(|fit| fit.log_likelihood_ratio));
        assert_eq!(SQUARE[best], sent);
        assert!(
            (fits[best].gain - 0.7).abs() < 0.01 && (fits[best].noise_scale - 1.0).abs() < 0.25,
            "{fits:?}"
        );
    }
}

#[test]
fn gaussian_symbols_fit_no_constellation() {
    let symbols = create_noise(1, 1000, 1.0, &mut Stream::new(4, 0)).into_vec();
    let layer = Layer { symbols, noise_variances: vec![0.01; 1000] };
    for modulation in SQUARE {
        assert!(layer.fit_constellation(modulation).unwrap().log_likelihood_ratio < 0.0);
    }
}
