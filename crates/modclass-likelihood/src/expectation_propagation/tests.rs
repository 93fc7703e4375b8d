use mimo_core::simd::{SimdLevel, with_simd_level};
use mimo_core::{Frame, Modulation, Stream, log_sum_exp, to_c32, to_c64};

use super::*;

/// Streams in noise that neighbouring streams share.
struct CoupledStreams {
    alphabet: Alphabet,
    rows: Frame,
    noise: Matrix,
}

impl CoupledStreams {
    /// One whole chunk and a tail. The noise has the amplitude `own`, and `shared` of its neighbour's.
    fn new(modulation: Modulation, streams: usize, own: f64, shared: C64) -> Self {
        let alphabet = Alphabet::new(modulation.name(), modulation.constellation().points());
        let cholesky = Matrix::from_fn(streams, streams, |r, c| match r.checked_sub(c) {
            Some(0) => own.into(),
            Some(1) => shared,
            _ => C64::ZERO,
        });
        let symbols = CHUNK_BLOCKS * LANES + 21;
        let (mut random, mut sent) = (Stream::new(1, 0), Frame::zeros(streams, symbols));
        let mut white = sent.clone();
        random.fill_symbols(&alphabet.points, sent.as_mut_slice());
        random.fill_gaussian(1.0, white.as_mut_slice());
        let noise = &cholesky * &Matrix::from_frame(white.view());
        let rows = Frame::from_fn(streams, symbols, |k, t| sent.row(k)[t] + to_c32(noise[(k, t)]));
        Self { alphabet, rows, noise: cholesky.gram() }
    }

    fn build_state(&self) -> StreamState<'_> {
        StreamState::new(&self.alphabet, PhaseTrajectory::default())
    }

    fn run_to_convergence(&self, is_circular: bool) -> Expectation {
        let mut states = vec![self.build_state(); self.rows.antennas()];
        let mut scratch = Scratch::new(self.rows.antennas(), self.rows.samples());
        let mut sites = Sites::new(scratch.rows.blocks().len());
        if !is_circular {
            sites.make_non_circular();
        }
        let mut step = || {
            scratch.rows = Rows::scaled(self.rows.view(), 1.0);
            run_ep_iteration(&self.noise, &mut states, &mut sites, false, &mut scratch)
        };
        (0..10).for_each(|_| _ = step());
        step()
    }

    /// The mean log density, times π for each stream, summed over every vector of points.
    fn enumerate_log_likelihood(&self, noise: &Matrix) -> f64 {
        let (points, size) = (&self.alphabet.points, self.rows.antennas());
        let cholesky = noise.cholesky().unwrap();
        let log_density = |t: usize| {
            let exponent = |choice: usize| {
                let point = |k: usize| points[choice / points.len().pow(k as u32) % points.len()];
                let error = |k, _| to_c64(self.rows.row(k)[t] - point(k));
                -cholesky.solve_lower(Matrix::from_fn(size, 1, error)).norm_sqr()
            };
            log_sum_exp(&(0..points.len().pow(size as u32)).map(exponent).collect::<Vec<_>>())
        };
        let symbols = self.rows.samples();
        (0..symbols).map(log_density).sum::<f64>() / symbols as f64
            - noise.ln_det_hermitian().unwrap()
            - size as f64 * (points.len() as f64).ln()
    }

    /// The largest errors of the log likelihood and of a directional derivative, at any SIMD level.
    fn measure_errors(&self, e_step: impl Fn() -> Expectation) -> (f64, f64) {
        let (size, exact) = (self.rows.antennas(), self.enumerate_log_likelihood(&self.noise));
        let direction = Matrix::from_fn(size, size, |r, c| C64::cis(r as f64 - c as f64));
        // A central difference, since nearly collinear streams give a large curvature.
        let [above, below] = [1e-6, -1e-6].map(|step| {
            self.enumerate_log_likelihood(&(&self.noise + &direction.clone().scaled(step)))
        });
        let slope = (above - below) / 2e-6;
        SimdLevel::ALL.into_iter().fold((0.0, 0.0), |max: (f64, f64), level| {
            let actual = with_simd_level(level, &e_step);
            let slope_error = (&actual.gradient * &direction).trace().re - slope;
            assert!(actual.log_likelihood.is_finite() && slope_error.is_finite());
            (max.0.max((actual.log_likelihood - exact).abs()), max.1.max(slope_error.abs()))
        })
    }
}

#[test]
fn likelihood_and_gradient_at_every_simd_level_match_enumeration() {
    for (streams, is_circular) in (1..=5).flat_map(|streams| [(streams, true), (streams, false)]) {
        let link = CoupledStreams::new(Modulation::Qpsk, streams, 0.45, C64::new(0.2, 0.15));
        let errors = link.measure_errors(|| link.run_to_convergence(is_circular));
        // A stream alone is exact, and each neighbour adds an error of the approximation.
        assert!(errors.0 < 1e-4 + 0.01 * (streams - 1) as f64, "{streams}: {errors:?}");
        assert!(errors.1 < 0.04 * streams as f64, "{streams}: {errors:?}");
    }
}

#[test]
fn non_circular_sites_halve_the_error_for_real_streams() {
    let cases = [(Modulation::Bpsk, 0.7), (Modulation::Pam4, 0.4)];
    for (modulation, amplitude) in cases {
        let link = CoupledStreams::new(modulation, 3, amplitude, C64::from_polar(amplitude, 0.9));
        let [circular, non_circular] =
            [true, false].map(|flag| link.measure_errors(|| link.run_to_convergence(flag)).0);
        assert!(non_circular < 0.5 * circular, "{modulation}: {non_circular} {circular}");
    }
}

#[test]
fn pair_enumeration_is_exact_for_nearly_collinear_streams() {
    let link = CoupledStreams::new(Modulation::Qam16, 2, 0.15, C64::new(0.5, 0.6));
    let states = [link.build_state(), link.build_state()];
    let e_step = || enumerate_pair(&link.noise, &states, &mut Rows::scaled(link.rows.view(), 1.0));
    let errors = link.measure_errors(e_step);
    assert!(errors.0 < 1e-3 && errors.1 < 0.05, "{errors:?}");
}
