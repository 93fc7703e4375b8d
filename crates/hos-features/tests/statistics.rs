//! Moments, cumulants and features against theory and scalar reference loops.

use std::assert_matches;

use hos_features::{Error, Moments, NAMES, Part};
use mimo_core::simd::{SimdLevel, with_simd_level};
use mimo_core::{C32, C64, Modulation, Stream, to_c64};
use proptest::prelude::*;

fn list_orders() -> impl Iterator<Item = (usize, usize)> {
    [2, 4, 6, 8].into_iter().flat_map(|m| (0..=m).map(move |k| (m, k)))
}

/// Noise made improper, so that no moment vanishes.
fn generate_signal(seed: u64, length: usize) -> Vec<C32> {
    let mut samples = vec![C32::ZERO; length];
    Stream::new(seed, 0).fill_gaussian(1.0, &mut samples);
    samples.iter().map(|z| z + C32::new(0.3, 0.4) * z.conj()).collect()
}

fn compute_reference_moment(samples: &[C32], m: usize, k: usize) -> C64 {
    let term = |&z| to_c64(z).powu((m - k) as u32) * to_c64(z).conj().powu(k as u32);
    samples.iter().map(term).sum::<C64>() / samples.len() as f64
}

/// Eq. 20 by brute force: each factor joins an existing block, given as (size, conjugates), or
/// starts a new one.
fn sum_over_partitions(
    moments: &Moments,
    conjugates: &[usize],
    blocks: Vec<(usize, usize)>,
) -> C64 {
    let Some((&conjugate, rest)) = conjugates.split_first() else {
        let weight: f64 = (1..blocks.len()).map(|i| -(i as f64)).product();
        let moment = |&(m, k)| moments.get(m, k).unwrap_or_default();
        return weight * blocks.iter().map(moment).product::<C64>();
    };
    let add_to_block = |block: usize| {
        let mut blocks = blocks.clone();
        blocks.resize(blocks.len().max(block + 1), (0, 0));
        blocks[block] = (blocks[block].0 + 1, blocks[block].1 + conjugate);
        sum_over_partitions(moments, rest, blocks)
    };
    (0..=blocks.len()).map(add_to_block).sum()
}

#[test]
fn constellations_have_their_textbook_cumulants() {
    let columns = [(2, 0), (4, 0), (4, 2), (6, 1), (6, 3), (8, 0), (8, 4)];
    let table = [
        [1.0, -2.0, -2.0, 16.0, 16.0, -272.0, -272.0],
        [0.0, -1.0, -1.0, 4.0, 4.0, -34.0, -34.0],
        [0.0, 0.0, -1.0, 0.0, 4.0, 1.0, -33.0],
        [0.0, -0.68, -0.68, 2.08, 2.08, -13.9808, -13.9808],
        [0.0, -0.6190, -0.6190, 1.7972, 1.7972, -11.5022, -11.5022],
    ];
    for (modulation, row) in Modulation::PAPER.into_iter().zip(table) {
        let cumulants = Moments::of(modulation.constellation().points()).unwrap().cumulants();
        for ((m, k), expected) in columns.into_iter().zip(row) {
            let actual = cumulants.get(m, k).unwrap();
            assert!((actual - expected).norm() < 2e-4, "{modulation} C{m}{k} = {actual}");
        }
    }
}

#[test]
fn cumulants_equal_the_sum_over_partitions() {
    let moments = Moments::of(&generate_signal(1, 40)).unwrap();
    for (m, k) in list_orders() {
        let conjugates: Vec<usize> = (0..m).map(|i| usize::from(i < k)).collect();
        let expected = sum_over_partitions(&moments, &conjugates, Vec::new());
        assert!((moments.cumulants().get(m, k).unwrap() - expected).norm() < 1e-8, "C{m}{k}");
    }
}

#[test]
fn every_simd_level_matches_the_scalar_loop_at_every_length() {
    for length in (1..70).chain([2047, 2048, 2049, 100_000]) {
        let samples = generate_signal(2, length);
        let actual =
            SimdLevel::ALL.map(|level| with_simd_level(level, || Moments::of(&samples).unwrap()));
        assert!(actual.iter().all(|moments| moments == &actual[0]));
        for (m, k) in list_orders() {
            let error = actual[0].get(m, k).unwrap() - compute_reference_moment(&samples, m, k);
            assert!(
                error.norm() < 3e-6 * compute_reference_moment(&samples, m, m / 2).re,
                "M{m}{k}"
            );
        }
    }
}

#[test]
fn features_are_named_moments_and_signed_roots_of_cumulants() {
    let moments = Moments::of(&generate_signal(3, 100)).unwrap();
    for (name, actual) in NAMES.into_iter().zip(moments.features(Part::Real)) {
        let [m, k] = [1, 2].map(|index| name[index..=index].parse().unwrap());
        let c = moments.cumulants().get(m, k).unwrap().re;
        let expected = match &name[..1] {
            "M" => moments.get(m, k).unwrap().re,
            _ => c.signum() * c.abs().powf(2.0 / m as f64),
        };
        assert!((actual - expected).abs() < 1e-9, "{name}");
    }
}

#[test]
fn invalid_signals_give_their_errors_and_zeros_give_zeros() {
    assert_eq!(Moments::of(&[]), Err(Error::Empty));
    for (index, non_finite) in [(3, f32::NAN), (37, f32::INFINITY), (2500, f32::NEG_INFINITY)] {
        let mut samples = generate_signal(4, 2501);
        samples[index].im = non_finite;
        assert_eq!(Moments::of(&samples), Err(Error::NotFinite(index)));
    }
    assert_matches!(Moments::of(&[C32::new(f32::MAX, 0.0)]), Err(Error::Power(_)));
    let zeros = Moments::of(&[C32::ZERO; 40]).unwrap();
    assert_eq!(zeros.normalised().features(Part::Magnitude), [0.0; 28]);
    assert_eq!((zeros.get(3, 1), zeros.get(4, 5), zeros.get(10, 0)), (None, None, None));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn normalised_magnitudes_ignore_gain_and_phase(seed: u64, decades in -30f32..30.0, phase in 0f32..7.0) {
        let samples = generate_signal(seed, 200);
        let gain = C32::from_polar(10f32.powf(decades), phase);
        let scaled: Vec<C32> = samples.iter().map(|z| z * gain).collect();
        let [before, after] = [samples, scaled].map(|y| Moments::of(&y).unwrap());
        prop_assert!(after.features(Part::Magnitude).iter().all(|feature| feature.is_finite()));
        let [before, after] = [before, after].map(|y| y.normalised().features(Part::Magnitude));
        for (before, after) in before.into_iter().zip(after) {
            // A root magnifies rounding near zero, so compare the radicands.
            let (before, after) = (before.powi(4), after.powi(4));
            prop_assert!((before - after).abs() < 1e-2 * before.max(1.0), "{before} {after}");
        }
    }
}
