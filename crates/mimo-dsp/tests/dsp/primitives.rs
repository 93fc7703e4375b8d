//! Transforms, kernels and statistics, against their definitions.

use std::f64::consts::TAU;

use mimo_core::simd::{SimdLevel, with_simd_level};
use mimo_core::{C32, C64, Frame, FrameView, Modulation, Stream, to_c64};
use mimo_dsp::peak::{Parabola, interpolate_parabolic_peak, maximise_locally};
use mimo_dsp::phase::wrap_cycles;
use mimo_dsp::stats::{autocorrelation, negative_excess_kurtosis, quantile};
use mimo_dsp::{Curve, Spectrum, derotate, fft, shift_carrier, taper, vector};
use proptest::prelude::*;

use crate::{generate_noise, generate_symbols, rms};

#[test]
fn fft_matches_the_dft_and_its_inverse_restores_the_input() {
    for size in [1, 5, 48, 64, 97, 2048] {
        let input = generate_noise(1, 1.0, size);
        let mut data = fft::transform_padded(input.iter().copied(), size);
        for (k, &bin) in data.iter().enumerate().step_by(size / 50 + 1) {
            let term = |n: usize| to_c64(input[n]) * C64::cis(-TAU * (k * n) as f64 / size as f64);
            assert!((to_c64(bin) - (0..size).map(term).sum::<C64>()).norm() < 1e-4);
        }
        fft::inverse(&mut data, size);
        assert!(data.iter().zip(&input).all(|(a, b)| (a / size as f32 - b).norm() < 1e-5));
    }
}

#[test]
fn kernels_match_scalar_loops_at_every_length() {
    for (level, length) in SimdLevel::ALL.into_iter().flat_map(|p| (1..50).map(move |n| (p, n))) {
        let samples = generate_noise(length as u64, 1.0, 2 * length);
        let (a, b) = samples.split_at(length);
        with_simd_level(level, || {
            let expected: C32 = a.iter().zip(b).map(|(a, b)| a.conj() * b).sum();
            assert!((vector::dot(a, b) - to_c64(expected)).norm() < 1e-4);
            assert!((vector::sum_and_peaks(a).0 - to_c64(a.iter().sum())).norm() < 1e-4);
            let energy: f32 = samples.iter().map(C32::norm_sqr).sum();
            assert!((vector::sum(&vector::total_power([a, b].into_iter())) - energy).abs() < 1e-3);

            assert!(
                (vector::mean_power(&samples) * 2.0 * length as f64 - f64::from(energy)).abs()
                    < 1e-3
            );
            let parts: Vec<f32> = a.iter().map(|z| z.re).collect();
            let (index, maximum) = vector::find_maximum(&parts);
            assert!(parts[index] == maximum && parts.iter().all(|&part| part <= maximum));
            let peak = parts.iter().fold(0.0, |peak: f32, part| peak.max(part.abs()));
            assert_eq!(vector::sum_and_peaks(a).1[0], peak);
            let mut blocks = [(C32::ZERO, 0.0); 2];
            vector::sum_blocks(&samples, length, &mut blocks);
            assert!((blocks[1].0 - b.iter().sum::<C32>()).norm() < 1e-4);
            assert!((blocks[0].1 + blocks[1].1 - energy).abs() < 1e-3);

            let mut out = vec![C32::ZERO; length];
            vector::combine(&[a, b], &[C32::I, C32::ONE], &mut out);
            derotate(&mut out, &Curve::line(0.1, 0.37));
            shift_carrier(&mut out, 0.12);
            for (n, z) in out.iter().enumerate() {
                let rotation = C32::cis(-std::f32::consts::TAU * (0.1 + 0.25 * n as f32));
                assert!((z - (C32::I * a[n] + b[n]) * rotation).norm() < 1e-3);
            }
        });
    }
}

#[test]
fn kurtosis_and_autocorrelation_match_their_population_values() {
    let count = 40_000;
    // Four standard errors of a Gaussian's kurtosis, which has the largest variance here.
    let tolerance = 8.0 / (count as f64).sqrt();
    for (modulation, expected) in [(Modulation::Qpsk, 1.0), (Modulation::Qam16, 0.68)] {
        let symbols = generate_symbols(1, modulation, count);
        assert!((negative_excess_kurtosis(&symbols) - expected).abs() < tolerance);
    }
    let noise = generate_noise(1, 3.0, count);
    assert!(negative_excess_kurtosis(&noise).abs() < tolerance);
    let moving_sum: Vec<C32> = noise.windows(2).map(|pair| pair[0] + pair[1]).collect();
    assert!((autocorrelation(&moving_sum, 1) - 0.5).abs() < tolerance);
    assert_eq!([0.0, 0.5, 1.0].map(|p| quantile(&[3.0, 9.0, 1.0, 7.0, 5.0], p)), [1.0, 5.0, 9.0]);
}

#[test]
fn smoothing_error_is_that_of_the_required_parameter_count() {
    let measure_error = |truth: fn(f64) -> f64| {
        let mut random = Stream::new(2, 0);
        let noisy = (0..400).map(|i| truth(f64::from(i)) + random.uniform() - 0.5).collect();
        let curve = Curve::from_blocks(1, noisy).smooth(0);
        rms((0..400).map(f64::from).map(|t| curve.at(t) - truth(t)))
    };
    // The noise has an RMS of 0.29, and p parameters leave 0.29 √(p/400).
    assert!(measure_error(|t| 3.0 + 0.5 * t) < 0.05);
    assert!(measure_error(|t| 1e-3 * t * t) < 0.06);
    assert!(measure_error(|t| 5.0 * (t / 15.0).sin()) < 0.15);
}

#[test]
fn downconversion_keeps_the_in_band_tone_and_rejects_the_other() {
    let tone = |bin: f64, n: f64| C64::cis(TAU * bin * n / 1024.0);
    let sample = |n: i32| tone(203.0, n.into()) + tone(-100.0, n.into());
    let samples: Vec<C32> = (0..1024).map(|n| mimo_core::to_c32(sample(n))).collect();
    let spectrum = Spectrum::new(FrameView::single(&samples));
    let output = spectrum.downconvert(200, 0.05, 0.25, &|f| taper(f, 0.03, 0.05));
    assert_eq!((output.rate(), output.view().samples()), (0.25, 256));
    let times = [17.3, 500.5, 901.9];
    for (&z, time) in output.interpolate(&times).row(0).iter().zip(times) {
        assert!((to_c64(z) - tone(3.0, time)).norm() < 1e-4);
    }
    // Parseval's theorem.
    assert!((spectrum.density(0.0, 1.0) / 1024.0 - 2.0).abs() < 1e-4);
}

#[test]
fn select_strongest_keeps_the_antennas_with_the_most_power() {
    let frame = Frame::from_fn(4, 64, |antenna, _| C32::from([1.0, 4.0, 0.0, 2.0][antenna]));
    for (count, expected) in [(0, 16.0), (1, 16.0), (2, 20.0), (9, 21.0)] {
        let power = Spectrum::new(frame.view()).select_strongest(count).density(0.0, 1.0) / 64.0;
        assert!((power - expected).abs() < 1e-4, "{count} antennas have {power}");
    }
}

proptest! {
    #[test]
    fn recentring_a_spectrum_equals_mixing_its_samples(bin in -300..300isize, centre in -0.4..0.4) {
        let samples = generate_noise(3, 1.0, 250);
        let recentred = Spectrum::new(FrameView::single(&samples)).recentre(bin);
        let mixed = Spectrum::with_preparation(FrameView::single(&samples), &|row| {
            shift_carrier(row, -bin as f64 / recentred.size() as f64);
        });
        prop_assert!((recentred.density(centre, 0.2) / mixed.density(centre, 0.2) - 1.0).abs() < 1e-3);
        let [actual, expected] = [recentred, mixed].map(|s| s.filter(0.2, 0.5, &|f| taper(f, 0.1, 0.2)));
        let mut pairs = actual.view().row(0).iter().zip(expected.view().row(0));
        prop_assert!(pairs.all(|(a, b)| (a - b).norm() < 1e-3));
    }

    #[test]
    fn wrap_cycles_leaves_the_distance_to_the_nearest_integer(cycles in prop_oneof![-9.0..9.0f64, -1e17..1e17]) {
        prop_assert_eq!(wrap_cycles(cycles).abs(), (cycles - cycles.round()).abs());
        prop_assert_eq!((cycles - wrap_cycles(cycles)).fract(), 0.0);
    }

    #[test]
    fn parabolic_interpolation_is_exact_for_a_parabola(peak in -0.5..0.5f64, curvature in 0.1..9.0) {
        let parabola = |x: f64| 2.0 - curvature * (x - peak).powi(2);
        let values = [-1.0, 0.0, 1.0].map(parabola);
        prop_assert!((interpolate_parabolic_peak(values) - peak).abs() < 1e-9);
        prop_assert!((Parabola::new(values).maximum().1 - 2.0).abs() < 1e-9);
        prop_assert!((maximise_locally(1.0, 0.5, parabola) - peak).abs() < 1e-9);
    }

    #[test]
    fn fast_length_wastes_at_most_a_third(length in 8usize..1 << 24) {
        prop_assert!((length..=length * 4 / 3).contains(&fft::next_fast_length(length)));
    }
}
