//! HML against enumeration of the assignments.

use antenna_detect::{Hml, assignment_posterior};
use mimo_core::{Matrix, Stream, log_sum_exp};
use pilot_sync::{Assignment, PilotBook, Timing};
use proptest::prelude::*;

use crate::{generate_frames, params};

/// Every way to give `antennas` distinct sequences.
fn assignments(antennas: usize, sequences: usize) -> Vec<Vec<usize>> {
    (0..antennas).fold(vec![vec![]], |partial, _| {
        let grow = |taken: Vec<usize>| -> Vec<Vec<usize>> {
            let free = (0..sequences).filter(|k| !taken.contains(k));
            free.map(|k| [&taken[..], &[k]].concat()).collect()
        };
        partial.into_iter().flat_map(grow).collect()
    })
}

proptest! {
    #[test]
    fn the_fast_e_step_equals_enumeration(
        antennas in 1usize..=4, unused_count in 0usize..4, spread in 0.0..9.0, seed: u64,
    ) {
        // The widest spreads underflow a float.
        let (sequences, spread, mut stream) = (antennas + unused_count, f64::exp(spread), Stream::new(seed, 0));
        let weights: Vec<f64> = (0..antennas * sequences).map(|_| spread * stream.uniform()).collect();
        let all = assignments(antennas, sequences);
        let product = |assigned: &Vec<usize>| (0..antennas).map(|i| weights[i * sequences + assigned[i]]).sum();
        let products: Vec<f64> = all.iter().map(product).collect();
        let total = log_sum_exp(&products);

        let (log_mean, posterior) = assignment_posterior(&weights, antennas).unwrap();
        prop_assert!((log_mean - total + (all.len() as f64).ln()).abs() < 1e-9);
        for (index, probability) in posterior.iter().enumerate() {
            let with = all.iter().zip(&products).filter(|(assigned, _)| assigned[index / sequences] == index % sequences);
            let expected: f64 = with.map(|(_, product)| (product - total).exp()).sum();
            prop_assert!((probability - expected).abs() < 1e-9);
        }
    }
}

#[test]
fn the_likelihood_is_that_of_equation_24() {
    let book = PilotBook::hadamard(4).unwrap();
    let hml = Hml::new(&book, &Timing::Synchronous).unwrap();
    for (frame, _) in generate_frames(&params(3, 4, Assignment::Any), 0.0, 0).take(20) {
        let y = Matrix::from_frame(frame.view());
        let random = hml.fit_from_random(frame.view(), 3, 1.0, &mut Stream::new(1, 0));
        for fit in [hml.fit(frame.view(), 3, 1.0).unwrap(), random.unwrap()] {
            let gain = |assigned: &Vec<usize>| {
                y.norm_sqr() - (&y - &(&fit.channel * &book.matrix(assigned).unwrap())).norm_sqr()
            };
            let gains: Vec<f64> = assignments(3, 4).iter().map(gain).collect();
            assert!((fit.log_likelihood - log_sum_exp(&gains) + 24f64.ln()).abs() < 1e-4);
        }
    }
}

#[test]
fn eight_antennas_on_64_pilots_are_fitted() {
    let hml = Hml::new(&PilotBook::hadamard(64).unwrap(), &Timing::Synchronous).unwrap();
    for (frame, truth) in generate_frames(&params(8, 64, Assignment::Any), 20.0, 0).take(5) {
        // H Hᴴ does not depend on the order of the antennas.
        let fitted = hml.fit(frame.view(), 8, 0.01).unwrap().channel.gram();
        let error = (&fitted - &truth.channel.gram()).norm_sqr();
        assert!(error < 0.005 * fitted.norm_sqr(), "{error}");
    }
}
