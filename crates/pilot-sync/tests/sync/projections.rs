//! Energies and least-squares estimates against direct matrix algebra.

use mimo_core::simd::{SimdLevel, with_simd_level};
use mimo_core::{Frame, Matrix, Stream, to_c32};
use pilot_sync::{Assignment, ChannelEstimate, Layout, PilotBook, Projector, Timing};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{generate_noise, generate_rayleigh_channel};

proptest! {
    #[test]
    fn each_counts_energy_is_that_of_equation_11(
        assignment in select(&Assignment::ALL[..]), kind in 0..3, order in 0u32..8,
        antennas in 1usize..11, seed: u64,
    ) {
        let (mut stream, length) = (Stream::new(seed, 0), 1usize << order);
        let book = match kind {
            0 => PilotBook::hadamard(length),
            1 => PilotBook::dft(length + seed as usize % 9),
            _ => PilotBook::new(generate_noise(length.min(12), length + 5, 1.0, &mut stream).view()),
        }?;
        let frame = generate_noise(antennas, book.length() + 2, 1.0, &mut stream);
        let y = Matrix::from_frame(frame.view().window(0..book.length()));
        let layout = Layout::new(book.clone(), assignment, None)?;
        let projector = Projector::new(&layout, &Timing::Synchronous)?;
        for level in SimdLevel::ALL {
            let projection = with_simd_level(level, || projector.project(frame.view()))?;
            prop_assert!((projection.total / y.norm_sqr() - 1.0).abs() < 1e-5);
            for count in 1..=layout.max_tx() {
                let x = book.matrix(projection.sequences(count))?;
                let fitted = &(&y.mul_adjoint(&x) * &x.gram().inverse_hermitian().unwrap()) * &x;
                let by_fit = with_simd_level(level, || projector.fit(frame.view(), |fits| fits.peak(count).value))?;
                for energy in [projection.explained(count), by_fit] {
                    prop_assert!((energy - fitted.norm_sqr()).abs() < 1e-4 * projection.total);
                }
            }
        }
    }
}

#[test]
fn least_squares_has_the_variances_of_theory() {
    const TRIALS: usize = 4000;
    let mut stream = Stream::new(4, 0);
    let book = PilotBook::new(generate_noise(3, 8, 1.0, &mut stream).view()).unwrap();
    let (x, channel) =
        (book.matrix(&[2, 0]).unwrap(), generate_rayleigh_channel(4, 2, &mut stream));
    let (mut error, mut noise_var) = (0.0, 0.0);
    for _ in 0..TRIALS {
        let y =
            &(&channel * &x) + &Matrix::from_frame(generate_noise(4, 8, 0.5, &mut stream).view());
        let frame = Frame::from_fn(4, 8, |r, c| to_c32(y[(r, c)]));
        let estimate = ChannelEstimate::new(frame.view(), &book, &[2, 0]).unwrap();
        error += (&estimate.channel - &channel).norm_sqr() / TRIALS as f64;
        noise_var += estimate.noise_var().unwrap() / TRIALS as f64;
    }
    let expected = 4.0 * 0.5 * x.gram().inverse_hermitian().unwrap().trace().re;
    let tolerance = |dimensions: f64| 4.0 / (dimensions * TRIALS as f64).sqrt();
    assert!((error / expected - 1.0).abs() < tolerance(4.0), "{error} for {expected}");
    assert!((noise_var / 0.5 - 1.0).abs() < tolerance(24.0), "{noise_var}");
}
