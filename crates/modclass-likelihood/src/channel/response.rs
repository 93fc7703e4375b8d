//! The channel from known streams to the antennas, by least squares: what it leaves unexplained,
//! how likely it makes the frame, and which impairments it has.

use std::f64::consts::PI;

use mimo_core::simd::LANES;
use mimo_core::{C32, C64, Matrix, to_db};
use mimo_dsp::stats::quantile;

use super::basis::{Basis, add_rows};
use super::equaliser::EqualisedStream;
use super::term::{Function, Term, TermSet, tabulate_legendre};
use super::whitened::WhitenedFrame;
use crate::impairments::Impairments;
use crate::kernels::{OUTLIER_PROBABILITY, Rows, to_samples};

/// A regression of the whitened rows on every term of every stream's posterior mean.
pub(super) struct ChannelResponse<'a> {
    frame: &'a WhitenedFrame,
    /// One group for each term and stream, term by term.
    pub basis: Basis,
    stream_count: usize,
    /// Whitened rows × regressors.
    coefficients: Matrix,
    residuals: Rows,
    /// The noise covariance, with the symbols' posterior variance included as EM does.
    noise_covariance: Matrix,
    /// The Kullback–Leibler divergence of the symbols' posterior from their prior, per symbol period.
    divergence: f64,
}

/// A term below this fraction of the signal's power (−40 dB) is not reported.
const MIN_REPORTED_POWER: f64 = 1e-4;
/// Nor is one that has less than this multiple of the power that noise alone gives it.
const MIN_POWER_OVER_NOISE: f64 = 5.0;

impl<'a> ChannelResponse<'a> {
    pub fn new(frame: &'a WhitenedFrame, terms: &TermSet, streams: &[EqualisedStream<'_>]) -> Self {
        let range = terms.output_range();
        // The first and last outputs depend on symbols that were not recovered.
        let mask = |mut row: Rows| {
            for time in (0..terms.margin).chain(range.len() - terms.margin..range.len()) {
                let block = &mut row.row_mut(0)[time / LANES];
                (block.re[time % LANES], block.im[time % LANES]) = (0.0, 0.0);
            }
            row
        };
        let (mut symbols, mut reliabilities, mut divergence) = (Vec::new(), Vec::new(), 0.0);
        for stream in streams {
            let (fit, mut means) = (stream.best_fit(), Rows::zeros(1, range.len()));
            let posterior = fit.compute_posterior(
                stream.output.series(0),
                OUTLIER_PROBABILITY,
                means.row_mut(0),
            );
            let padding = vec![C32::ZERO; terms.margin];
            symbols.push([&padding[..], &to_samples(means.series(0)), &padding].concat());
            reliabilities.push(posterior.energy / (posterior.energy + posterior.variance));
            divergence -= posterior.log_density
                + (posterior.residual + posterior.variance) / fit.noise_var
                + fit.noise_var.ln();
        }
        let mut basis = Basis::new(range.len(), terms.terms.len() * streams.len());
        for &term in &terms.terms {
            for row in &symbols {
                basis.push_group(term, std::iter::once(mask(terms.apply(term, row))));
            }
        }

        let rank = frame.rows.len();
        let mut coefficients = Matrix::zeros(rank, basis.row_count());
        let mut residuals = Rows::zeros(rank, range.len());
        for (index, row) in frame.rows.iter().enumerate() {
            let row = mask(Rows::from_samples(&row[range.clone()]));
            coefficients.row_mut(index).copy_from_slice(&basis.compute_coefficients(&row));
            residuals.row_mut(index).copy_from_slice(basis.remove_projection(&row).row(0));
        }
        let mut uncertain = coefficients.clone();
        for (index, group) in basis.groups.iter().enumerate() {
            let scale = (1.0 - reliabilities[index % streams.len()]).sqrt();
            for row in 0..rank {
                uncertain.row_mut(row)[group.rows.clone()].iter_mut().for_each(|c| *c *= scale);
            }
        }
        let degrees_of_freedom = (range.len() - 2 * terms.margin).saturating_sub(basis.row_count());
        let mut noise_covariance =
            residuals.covariance().scaled(range.len() as f64 / degrees_of_freedom.max(1) as f64);
        if !streams.is_empty() {
            noise_covariance.add_scaled(&uncertain.gram(), 1.0);
        }
        let stream_count = streams.len();
        Self { frame, basis, stream_count, coefficients, residuals, noise_covariance, divergence }
    }

    /// The evidence lower bound, over the log likelihood of white Gaussian samples, in nats.
    pub fn compute_log_evidence(&self) -> f64 {
        let log_determinant = self.noise_covariance.ln_det_hermitian().unwrap_or(f64::MAX);
        -(log_determinant + self.divergence) * self.frame.len() as f64
    }

    /// The residual's principal components at the antennas, strongest first, with their powers.
    pub fn compute_residual_components(&self) -> Option<Vec<(f64, Rows)>> {
        let (powers, vectors) =
            self.to_antenna_units(&self.residuals.covariance()).eigen_hermitian()?;
        let component = |(index, power): (usize, f64)| {
            let weight = |row: usize| vectors[(row, index)].conj() * self.frame.powers[row].sqrt();
            let scale = power.max(f64::MIN_POSITIVE).sqrt().recip();
            let weights: Vec<C64> = (0..vectors.rows()).map(|row| weight(row) * scale).collect();
            (power, add_rows(Rows::zeros(1, self.residuals.len()), &weights, &self.residuals))
        };
        Some(powers.into_iter().enumerate().map(component).collect())
    }

    /// The noise power in the quietest direction, in the antennas' units.
    pub fn compute_noise_floor(&self) -> f64 {
        let eigen = self.to_antenna_units(&self.noise_covariance).eigen_hermitian();
        eigen.and_then(|(powers, _)| powers.last().copied()).unwrap_or(0.0)
    }

    /// The signal's power over the noise's, each summed over the antennas.
    pub fn compute_snr(&self) -> f64 {
        let noise = self.compute_noise_power();
        (self.frame.total_power() - noise).max(0.0) / noise
    }

    /// The moments of the delay and Doppler power spectra, and the power of the I/Q image.
    pub fn measure_impairments(&self) -> Impairments {
        let length = self.residuals.len() as f64;
        // Each regressor also correlates by chance with the terms that were orthogonalised after it.
        let later_columns = self.stream_count..self.basis.row_count();
        let interference: f64 = later_columns.map(|c| self.compute_column_power(c)).sum();
        let threshold = (MIN_REPORTED_POWER * self.frame.total_power())
            .max(MIN_POWER_OVER_NOISE * (self.compute_noise_power() + interference) / length);
        let (mut total, mut delay_variance, mut slope_power, mut image) = (0.0, 0.0, 0.0, 0.0);
        for stream in 0..self.stream_count {
            let groups = self.basis.groups.iter().skip(stream).step_by(self.stream_count);
            let taps: Vec<(Term, usize)> = (groups.filter(|group| !group.rows.is_empty()))
                .map(|group| (group.term, group.rows.start))
                .filter(|&(_, column)| self.compute_column_power(column) > threshold)
                .collect();
            let moment = |weight: fn(Term) -> f64| -> f64 {
                taps.iter().map(|&(term, c)| weight(term) * self.compute_column_power(c)).sum()
            };
            let power = moment(|_| 1.0).max(f64::MIN_POSITIVE);
            total += power;
            image += moment(|term| (term == Term::CONJUGATE).into());
            delay_variance += moment(|term| term.lag.pow(2) as f64)
                - moment(|term| term.lag as f64).powi(2) / power;
            slope_power += self.measure_slope_power(&taps);
        }
        let fraction = |power: f64| Some(power / total).filter(|&f| f > 0.1 * MIN_REPORTED_POWER);
        Impairments {
            delay_spread_symbols: fraction(delay_variance).map(f64::sqrt),
            doppler_spread: fraction(slope_power).map(|slope| slope.sqrt() / (PI * length)),
            iq_image_db: fraction(image).map(|image| to_db(image / (1.0 - image))),
            ..Impairments::default()
        }
    }

    /// The typical ‖h′‖² over times from −1 to 1, for one stream's `taps` and their columns. A blind
    /// equaliser leaves the common phase of h arbitrary at each time, so that one of its 2M real
    /// dimensions is left out, and the others stand for it.
    fn measure_slope_power(&self, taps: &[(Term, usize)]) -> f64 {
        const TIME_COUNT: usize = 32;
        let linear = || taps.iter().filter(|(term, _)| term.function == Function::Identity);
        let max_degree = linear().map(|(term, _)| term.degree).max().unwrap_or(0);
        let polynomials = tabulate_legendre(max_degree, TIME_COUNT);
        let products: Vec<_> = (linear().flat_map(|a| linear().map(move |b| (a, b))))
            .filter(|(a, b)| a.0.lag == b.0.lag)
            .map(|(a, b)| (a.0.degree, b.0.degree, self.multiply_columns(a.1, b.1)))
            .collect();
        let correlate = |first: usize, second: usize| {
            let term = |&(a, b, product): &(usize, usize, C64)| {
                product * f64::from(polynomials[a][first]) * f64::from(polynomials[b][second])
            };
            products.iter().map(term).sum::<C64>().norm()
        };
        let distance_sqr =
            |n| correlate(n - 1, n - 1) + correlate(n, n) - 2.0 * correlate(n - 1, n);
        // The median ignores the ends, where the errors of high degrees are steepest.
        let median = quantile(&Vec::from_iter((1..TIME_COUNT).map(distance_sqr)), 0.5);
        let dimension_count = 2.0 * self.frame.rows.len() as f64;
        median * (0.5 * TIME_COUNT as f64).powi(2) * dimension_count / (dimension_count - 1.0)
    }

    fn compute_noise_power(&self) -> f64 {
        self.to_antenna_units(&self.noise_covariance).trace().re
    }

    fn compute_column_power(&self, column: usize) -> f64 {
        self.multiply_columns(column, column).re
    }

    /// aᴴ b for two regressors' responses at the antennas.
    fn multiply_columns(&self, a: usize, b: usize) -> C64 {
        let product = |(row, power): (usize, &f64)| {
            self.coefficients[(row, a)].conj() * self.coefficients[(row, b)] * *power
        };
        self.frame.powers.iter().enumerate().map(product).sum()
    }

    fn to_antenna_units(&self, covariance: &Matrix) -> Matrix {
        let powers = &self.frame.powers;
        Matrix::from_fn(powers.len(), powers.len(), |r, c| {
            covariance[(r, c)] * (powers[r] * powers[c]).sqrt()
        })
    }
}
