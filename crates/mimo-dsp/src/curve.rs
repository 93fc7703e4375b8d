//! Slowly varying quantities: carrier phase, timing phase, centre frequency and gain.

use crate::stats::{max_by_score, mean, quantile};

/// A function of time, sampled at evenly spaced points.
#[derive(Clone, Debug)]
pub struct Curve {
    first: f64,
    step: f64,
    values: Vec<f64>,
}

/// With fewer points than this, third differences give no usable noise variance.
const MIN_POINTS_FOR_MODEL_SELECTION: usize = 8;
/// Squared third differences are clipped at this multiple of their median.
const OUTLIER_RATIO: f64 = 20.0;

impl Curve {
    /// start + slope · t.
    pub fn line(start: f64, slope: f64) -> Self {
        Self { first: 0.0, step: 1.0, values: vec![start, start + slope] }
    }

    /// The curve with these `values` at the centres of successive blocks of `block_length` samples.
    pub fn from_blocks(block_length: usize, values: Vec<f64>) -> Self {
        Self { first: (block_length as f64 - 1.0) / 2.0, step: block_length as f64, values }
    }

    /// The value at `time`, by quadratic interpolation of the three nearest points.
    #[inline]
    pub fn at(&self, time: f64) -> f64 {
        let x = (time - self.first) / self.step;
        match self.values[..] {
            [] => 0.0,
            [only] => only,
            [a, b] => a + (b - a) * x,
            _ => {
                let i = ((x + 0.5) as usize).clamp(1, self.values.len() - 2);
                let (a, b, c) = (self.values[i - 1], self.values[i], self.values[i + 1]);
                let x = x - i as f64;
                b + 0.5 * x * (c - a + x * (a - 2.0 * b + c))
            }
        }
    }

    /// Whether it has too few points to have any curvature.
    pub fn is_linear(&self) -> bool {
        self.values.len() <= 2
    }

    /// The mean slope from time 0 to `end`.
    pub fn mean_slope(&self, end: f64) -> f64 {
        (self.at(end) - self.at(0.0)) / end
    }

    /// Replaces each point's value by `transform(time, value)`.
    pub fn map(mut self, transform: impl Fn(f64, f64) -> f64) -> Self {
        for (i, value) in self.values.iter_mut().enumerate() {
            *value = transform(self.first + i as f64 * self.step, *value);
        }
        self
    }

    /// The same values, on a time axis where t becomes start + scale · t.
    pub fn rescale_time(self, start: f64, scale: f64) -> Self {
        Self { first: start + scale * self.first, step: scale * self.step, ..self }
    }

    /// The running integral: the phase, if this curve is a frequency.
    pub fn integrate(&self) -> Self {
        let mut values = vec![0.0];
        for (i, frequency) in self.values.iter().enumerate() {
            values.push(values[i] + frequency * self.step);
        }
        Self { first: self.first - self.step / 2.0, step: self.step, values }
    }

    /// Penalised least-squares model selection (as by Mallows's Cp) between one polynomial of degree
    /// `min_degree` to 2 and local quadratic regressions. A stable oscillator so gets the precision
    /// of the whole record, and a drifting one is still tracked.
    pub fn smooth(mut self, min_degree: usize) -> Self {
        let (points, count, min_degree) = (&self.values, self.values.len(), min_degree.min(2));
        if count < MIN_POINTS_FOR_MODEL_SELECTION {
            self.values = fit_polynomial(points, min_degree).collect();
            return self;
        }
        // The noise variance is itself an estimate, so a short record has a higher penalty.
        let penalty = estimate_noise_variance(points) * (6.0 + 60.0 / count as f64);
        let global =
            (min_degree..=2).map(|degree| (degree + 1, fit_polynomial(points, degree).collect()));
        let span_counts = (1..).map(|power| 1 << power).take_while(|spans| 2 * spans <= count);
        let local = span_counts.map(|n| (3 * n / 2 + 2, fit_local_quadratics(points, n)));
        let score = |(parameter_count, fit): &(usize, Vec<f64>)| {
            let residual: f64 = fit.iter().zip(points).map(|(a, b)| (a - b).powi(2)).sum();
            -residual - penalty * *parameter_count as f64
        };
        self.values = max_by_score(global.chain(local), score).unwrap_or_default().1;
        self
    }
}

/// The variance of the points' white noise, from third differences, which cancel a quadratic.
fn estimate_noise_variance(points: &[f64]) -> f64 {
    let third = |p: &[f64]| (p[3] - p[0] + 3.0 * (p[1] - p[2])).powi(2) / 20.0;
    let squares: Vec<f64> = points.windows(4).map(third).collect();
    let limit = OUTLIER_RATIO * quantile(&squares, 0.5);
    mean(&squares.iter().map(|square| square.min(limit)).collect::<Vec<_>>())
}

/// The least-squares fit of a `degree` up to 2, by discrete orthogonal (Gram) polynomials.
fn fit_polynomial(points: &[f64], degree: usize) -> impl Iterator<Item = f64> {
    let count = points.len() as f64;
    let (centre, variance) = ((count - 1.0) / 2.0, (count * count - 1.0) / 12.0);
    let abscissas = (0..points.len() as i32).map(move |i| f64::from(i) - centre);
    let mut sums = [0.0; 3];
    for (point, x) in points.iter().zip(abscissas.clone()) {
        sums = [sums[0] + point, sums[1] + point * x, sums[2] + point * (x * x - variance)];
    }
    let norms = [1.0, variance, variance * (count * count - 4.0) / 15.0];
    let term_count = points.len().min(degree + 1);
    let [constant, slope, curvature] = [0, 1, 2]
        .map(|order| if order < term_count { sums[order] / (count * norms[order]) } else { 0.0 });
    abscissas.map(move |x| constant + slope * x + curvature * (x * x - variance))
}

/// Quadratics fitted around `span_count` + 1 evenly spaced knots, blended with triangular weights.
fn fit_local_quadratics(points: &[f64], span_count: usize) -> Vec<f64> {
    let (count, spacing) = (points.len(), (points.len() - 1) as f64 / span_count as f64);
    let window = (2 * spacing.ceil() as usize + 1).min(count);
    let mut fit = vec![0.0; count];
    for knot in (0..=span_count).map(|knot| knot as f64 * spacing) {
        let first = ((knot - spacing).ceil() as usize).min(count - window);
        let (values, slope) = (fit_polynomial(&points[first..first + window], 2), spacing.recip());
        for ((total, value), i) in fit[first..].iter_mut().zip(values).zip(first as i32..) {
            *total += value * (1.0 - (f64::from(i) - knot).abs() * slope).max(0.0);
        }
    }
    fit
}
