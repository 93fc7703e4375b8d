//! Frames, names, matrices, streams and kernels, against theory and scalar reference loops.

use mimo_core::simd::{ComplexLanes, LANES, Lanes, SimdLevel, with_simd_level};
use mimo_core::{C32, C64, Constellation, Error, Frame, Matrix, Modulation, Stream, to_c64};
use proptest::prelude::*;
use rand_distr::{Distribution, StandardNormal};

fn draw_gaussians(seed: u64, index: u64, count: usize) -> Vec<C32> {
    let mut samples = vec![C32::ZERO; count];
    Stream::new(seed, index).fill_gaussian(2.0, &mut samples);
    samples
}

mimo_core::kernel! {
    fn elementary(simd, x: &[f32], exp: &mut [f32], ln: &mut [f32], cis: &mut [C32]) {
        for start in (0..x.len()).step_by(LANES) {
            let x = Lanes::load(simd, &x[start..]);
            x.exp().store(&mut exp[start..]);
            (x.abs() + 1e-9).ln().store(&mut ln[start..]);
            x.cis_cycles().store(&mut cis[start..]);
        }
    }

    fn dot(simd, a: &[C32], b: &[C32]) -> C32 {
        let mut sum = ComplexLanes::splat(simd, C32::ZERO);
        for (a, b) in a.chunks(LANES).zip(b.chunks(LANES)) {
            sum = ComplexLanes::load(simd, a).mul_add(ComplexLanes::load(simd, b).conj(), sum);
        }
        sum.sum()
    }
}

#[test]
fn names_parse_in_every_supported_spelling() {
    for name in ["16QAM", "qam16", "16-qam", "QAM_16", " 16 QAM "] {
        assert_eq!(name.parse(), Ok(Modulation::Qam16));
    }
    for modulation in Modulation::ALL {
        assert_eq!(modulation.name().to_lowercase().parse(), Ok(modulation));
    }
    assert!("17QAM".parse::<Modulation>().unwrap_err().to_string().contains("17QAM"));
}

#[test]
fn constellations_have_their_order_zero_mean_and_unit_power() {
    let orders: [usize; Modulation::ALL.len()] =
        [2, 4, 8, 16, 4, 16, 32, 64, 256, 16, 32, 8, 8, 128, 1024];
    for (modulation, order) in Modulation::ALL.into_iter().zip(orders) {
        for points in modulation.constellation().variants() {
            assert_eq!(points.len(), order);
            assert!(points.iter().sum::<C32>().norm() < 1e-4);
            assert!(
                (points.iter().map(C32::norm_sqr).sum::<f32>() / order as f32 - 1.0).abs() < 1e-5
            );
        }
    }
}

#[test]
fn grid_constellations_have_their_textbook_energy() {
    // The mean energy at a minimum distance of 2: (M² − 1)/3 for PAM, 2(M − 1)/3 for a square and
    // 2(31M/32 − 1)/3 for a cross.
    let energies =
        [("8PAM", 21.0), ("8QAM", 6.0), ("32QAM", 20.0), ("128QAM", 82.0), ("1024QAM", 682.0)];
    for (name, expected) in energies {
        let constellation = name.parse::<Modulation>().unwrap().constellation();
        let half_step = constellation.points().iter().map(|z| z.re.abs()).fold(f32::MAX, f32::min);
        assert!((half_step.powi(-2) / expected - 1.0).abs() < 1e-5, "{name}");
    }
}

#[test]
fn invalid_points_give_errors_with_the_value() {
    let message = |points| Constellation::new("custom", points).unwrap_err().to_string();
    assert!(message(&[C32::ONE]).ends_with("needs 2 to 4096 points, got 1"));
    assert!(message(&[C32::ONE, C32::I, C32::ONE]).ends_with("got 1+0i at index 2"));
}

#[test]
fn windows_cover_every_antenna_and_name_a_bad_sample() {
    let mut frame = Frame::from_fn(2, 5, |antenna, time| C32::new(antenna as f32, time as f32));
    assert_eq!(frame.view().window(3..9).row(1), [C32::new(1.0, 3.0), C32::new(1.0, 4.0)]);
    assert_eq!(frame.view().window(7..9).to_frame().samples(), 0);
    frame.row_mut(1)[2].im = f32::NAN;
    assert_eq!(frame.view().check_finite(), Err(Error::NotFinite { antenna: 1, sample: 2 }));
    assert!(Frame::new(vec![C32::ZERO; 5], 2).is_err());
}

#[test]
fn vector_noise_is_distributed_as_rand_distr_is() {
    const COUNT: usize = 200_000;
    let mut actual: Vec<f32> =
        draw_gaussians(1, 0, COUNT / 2).iter().flat_map(|z| [z.re, z.im]).collect();
    let mut reference: Vec<f32> =
        StandardNormal.sample_iter(Stream::new(2, 0)).take(COUNT).collect();
    actual.sort_by(f32::total_cmp);
    reference.sort_by(f32::total_cmp);
    let gap = |(rank, x): (usize, &f32)| rank.abs_diff(reference.partition_point(|y| y < x));
    let distance = actual.iter().enumerate().map(gap).max().unwrap() as f64 / COUNT as f64;
    // The two-sample Kolmogorov–Smirnov bound at 0.1%.
    assert!(distance < 1.95 * (2.0 / COUNT as f64).sqrt(), "{distance}");
}

#[test]
fn noise_power_has_an_exponential_tail() {
    let samples = draw_gaussians(3, 0, 1_000_000);
    for level in [1.0, 5.0, 9.0] {
        let expected = samples.len() as f64 * f64::exp(-level);
        let exceedances = samples.iter().filter(|&&z| to_c64(z).norm_sqr() > 2.0 * level).count();
        assert!((exceedances as f64 - expected).abs() < 4.0 * expected.sqrt());
    }
}

#[test]
fn distinct_seeds_and_indices_give_distinct_samples() {
    let streams =
        [(1, 1), (1, 2), (2, 1), (2, 0)].map(|(seed, index)| draw_gaussians(seed, index, 500));
    for (i, a) in streams.iter().enumerate() {
        assert!(streams[..i].iter().all(|b| a.iter().all(|z| !b.contains(z))));
    }
}

#[test]
fn kernels_at_every_simd_level_and_tail_give_identical_bits() {
    for length in 0..70 {
        let results = SimdLevel::ALL.map(|level| {
            with_simd_level(level, || {
                let (a, b) = (draw_gaussians(4, 0, length), draw_gaussians(4, 1, length));
                (dot(&a, &b), a, b)
            })
        });
        let (product, a, b) = &results[0];
        assert!((product - a.iter().zip(b).map(|(a, b)| a * b.conj()).sum::<C32>()).norm() < 1e-4);
        assert!(results.iter().all(|result| result == &results[0]));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn elementary_functions_match_the_standard_library(x in prop::collection::vec(-40f32..40.0, 0..50)) {
        let (mut exp, mut ln, mut cis) = (x.clone(), x.clone(), vec![C32::ZERO; x.len()]);
        elementary(&x, &mut exp, &mut ln, &mut cis);
        for (i, &x) in x.iter().enumerate() {
            prop_assert!((exp[i] / x.exp() - 1.0).abs() < 5e-6);
            prop_assert!((ln[i] - (x.abs() + 1e-9).ln()).abs() < 2e-6);
            prop_assert!((to_c64(cis[i]) - C64::cis(std::f64::consts::TAU * f64::from(x))).norm() < 1e-6);
        }
    }

    #[test]
    fn decompositions_rebuild_the_matrix(size in 1usize..9, seed: u64) {
        let draw = |index| Matrix::from_frame(Frame::new(draw_gaussians(seed, index, size * 10), size).unwrap().view());
        let (a, b) = (draw(0).gram().plus_diagonal(0.1), draw(1));
        prop_assert!((&a.cholesky().unwrap().gram() - &a).norm_sqr() < 1e-18);
        prop_assert!((&(&a * &a.solve_hermitian(&b).unwrap()) - &b).norm_sqr() < 1e-18);
        prop_assert!(a.clone().scaled(-1.0).cholesky().is_none());
        #[cfg(feature = "eigen")]
        {
            let (values, vectors) = a.eigen_hermitian().unwrap();
            let scaled_vectors = Matrix::from_fn(size, size, |r, c| vectors[(r, c)] * values[c]);
            prop_assert!((&scaled_vectors.mul_adjoint(&vectors) - &a).norm_sqr() < 1e-16);
            prop_assert!(values.is_sorted_by(|a, b| a >= b));
        }
    }
}
