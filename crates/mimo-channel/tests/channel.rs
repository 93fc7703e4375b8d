//! Fading, estimates and noise against their statistics, and the kernel against a scalar reference.

use mimo_channel::{Correlation, CsiErrorModel, Error, Kronecker, Noise, Rayleigh, propagate};
use mimo_core::simd::{SimdLevel, with_simd_level};
use mimo_core::{C32, C64, Frame, Matrix, Stream};
use proptest::prelude::*;

const DRAW_COUNT: usize = 40_000;

/// Checks the covariance of the columns of `draws`. An entry's standard error is √(R_rr R_cc / N).
fn assert_covariance(draws: &Matrix, expected: &Matrix) {
    let count = draws.cols() as f64;
    let error = &draws.gram().scaled(count.recip()) - expected;
    for r in 0..error.rows() {
        for c in 0..error.cols() {
            let tolerance = 4.0 * (expected[(r, r)].re * expected[(c, c)].re / count).sqrt();
            assert!(error[(r, c)].norm() < tolerance, "({r}, {c}): {}", error[(r, c)]);
        }
    }
}

/// Each draw's entries as one column.
fn stack_draws(draw: impl Fn(&mut Stream) -> Matrix) -> Matrix {
    let draws: Vec<_> =
        (0..DRAW_COUNT).map(|index| draw(&mut Stream::new(1, index as u64))).collect();
    Matrix::from_fn(draws[0].as_slice().len(), DRAW_COUNT, |r, c| draws[c].as_slice()[r])
}

#[test]
fn fading_has_the_kronecker_covariance() {
    let (rho_rx, rho_tx) = (C64::new(0.3, 0.6), C64::new(-0.5, 0.2));
    let receive = Correlation::exponential(3, rho_rx).unwrap();
    let transmit = Correlation::exponential(2, rho_tx).unwrap();
    assert_eq!(receive.matrix()[(0, 2)], rho_rx * rho_rx);
    assert_eq!(transmit.matrix()[(1, 0)], rho_tx.conj());
    let fading = Kronecker::new(&receive, &transmit);
    let expected = Matrix::from_fn(6, 6, |a, b| {
        receive.matrix()[(a / 2, b / 2)] * transmit.matrix()[(b % 2, a % 2)]
    });
    assert_covariance(&stack_draws(|stream| fading.draw(stream)), &expected);
}

#[test]
fn csi_error_is_independent_with_the_requested_variance() {
    let error = CsiErrorModel::new(0.1).unwrap();
    let draws = stack_draws(|stream| {
        let channel = Rayleigh::new(stream).draw_matrix(1, 2);
        let difference = &error.estimate(&channel, stream) - &channel;
        Matrix::from_fn(2, 2, |r, c| [&channel, &difference][r][(0, c)])
    });
    let variances = [1.0, 1.0, 0.1, 0.1];
    let expected = Matrix::from_fn(4, 4, |r, c| (f64::from(r == c) * variances[r]).into());
    assert_covariance(&draws, &expected);
}

#[test]
fn noise_is_circular_with_the_requested_covariance() {
    let coloured = Rayleigh::new(&mut Stream::new(2, 0)).draw_matrix(5, 5).gram();
    let white = Matrix::identity(5).scaled(0.3);
    for (noise, expected) in [(Noise::coloured(&coloured), coloured), (Noise::white(0.3), white)] {
        let mut frame = Frame::zeros(1, DRAW_COUNT);
        propagate(&Matrix::zeros(5, 1), &noise.unwrap(), &mut Stream::new(3, 0), &mut frame)
            .unwrap();
        let draws = Matrix::from_frame(frame.view());
        assert_covariance(&draws, &expected);
        let pseudo = draws.row(4).iter().map(|z| z * z).sum::<C64>() / DRAW_COUNT as f64;
        assert!(pseudo.norm() < 4.0 * expected[(4, 4)].re * (2.0 / DRAW_COUNT as f64).sqrt());
    }
}

#[test]
fn propagate_at_every_simd_level_and_length_matches_the_matrix_product() {
    for (outputs, inputs) in [(1, 1), (4, 4), (2, 5), (7, 3), (64, 64)] {
        let channel = Rayleigh::new(&mut Stream::new(4, 0)).draw_matrix(outputs, inputs);
        let noise = Noise::coloured(&channel.gram().plus_diagonal(1.0)).unwrap();
        for samples in (0..35).chain([257, 1030]) {
            let mut transmitted = Frame::zeros(inputs, samples);
            Stream::new(5, 0).fill_gaussian(1.0, transmitted.as_mut_slice());
            let received = |noise: &Noise| {
                let mut frame = transmitted.clone();
                propagate(&channel, noise, &mut Stream::new(6, 0), &mut frame).unwrap();
                frame
            };
            let expected = &channel * &Matrix::from_frame(transmitted.view());
            let error = &Matrix::from_frame(received(&Noise::NONE).view()) - &expected;
            assert!(error.norm_sqr() <= 1e-12 * expected.norm_sqr());
            let noisy = SimdLevel::ALL.map(|level| with_simd_level(level, || received(&noise)));
            assert!(noisy.iter().all(|frame| frame == &noisy[0]));
        }
    }
}

#[test]
fn invalid_parameters_return_errors() {
    assert_eq!(Correlation::exponential(0, C64::ZERO), Err(Error::Antennas(0)));
    assert_eq!(Correlation::exponential(2, C64::I), Err(Error::Correlation(1.0)));
    assert!(Correlation::exponential(2, f64::NAN.into()).is_err());
    assert_eq!(Noise::white(-1.0), Err(Error::Variance(-1.0)));
    assert_eq!(Noise::coloured(&Matrix::zeros(2, 2)), Err(Error::Covariance));
    let mut frame = Frame::new(vec![C32::ONE; 6], 3).unwrap();
    let result = propagate(&Matrix::identity(2), &Noise::NONE, &mut Stream::new(1, 0), &mut frame);
    assert_eq!(result, Err(Error::Shape { operand: "signal", expected: 2, actual: 3 }));
}

fn assert_hermitian_root(antennas: usize, rho: C64) {
    let correlation = Correlation::exponential(antennas, rho).unwrap();
    let root = correlation.root();
    assert!((&(root * root) - correlation.matrix()).norm_sqr() < 1e-14);
    assert!((root - &root.adjoint()).norm_sqr() < 1e-14);
}

#[test]
fn maximum_correlation_has_a_hermitian_root() {
    assert_hermitian_root(64, Correlation::MAX.into());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn roots_are_hermitian_and_square_to_the_correlation(
        antennas in 1usize..10, magnitude in 0f64..0.9999, phase in 0f64..7.0,
    ) {
        assert_hermitian_root(antennas, C64::from_polar(magnitude, phase));
    }
}
