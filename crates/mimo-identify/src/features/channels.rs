//! Higher-order statistics of all antennas, pooled into a row of fixed length.

use hos_features::Moments;
use mimo_core::{C32, C64, FrameView, Matrix, to_c32, to_db};

use super::kernel::odd_moments;
use super::{FeatureConfig, Row};
use crate::Error;

/// The cumulants C_mk that discriminate between constellations.
const CUMULANTS: [(usize, usize); 5] = [(2, 0), (4, 0), (4, 2), (6, 1), (6, 3)];

/// What the [`odd_moments`] are for Gaussian samples: Γ(3/2), Γ(5/2), 0 and 0.
const GAUSSIAN_ODD_MOMENTS: [f64; 4] = [0.886_226_925, 1.329_340_388, 0.0, 0.0];

/// A number that is 0 for Gaussian samples.
struct Statistic {
    name: &'static str,
    /// In noise, it shrinks as the signal's fraction of the amplitude to this power.
    order: i32,
    /// Whether it rotates with the signal's phase.
    rotates: bool,
}

/// [`CUMULANTS`], then the [`odd_moments`], which noise disturbs less.
const STATISTICS: [Statistic; 9] = [
    Statistic { name: "C20", order: 2, rotates: true },
    Statistic { name: "C40", order: 4, rotates: true },
    Statistic { name: "C42", order: 4, rotates: false },
    Statistic { name: "C61", order: 6, rotates: true },
    Statistic { name: "C63", order: 6, rotates: false },
    Statistic { name: "R1", order: 4, rotates: false },
    Statistic { name: "R3", order: 4, rotates: false },
    Statistic { name: "R3H4", order: 4, rotates: true },
    Statistic { name: "R3H8", order: 8, rotates: true },
];

/// Eigenvalues are floored at this fraction of the power, so that no filter amplifies a dead antenna.
const MIN_EIGENVALUE_FRACTION: f64 = 1e-3;

/// The fraction of the smallest eigenvalue that is attributed to noise.
const NOISE_EIGENVALUE_FRACTION: f64 = 0.97;

/// Floors that keep the features of an all-zero frame finite.
const MIN_POWER: f64 = 1e-70;
const MIN_PRECISION: f64 = 1e-30;

/// One antenna, combination of antennas, or separated stream.
pub(super) struct Channel {
    power: f64,
    /// [`STATISTICS`], at unit power.
    statistics: [C64; STATISTICS.len()],
}

/// Describes the antennas as they are, whitened, and after an estimate of the Wiener filter.
pub(super) fn push_statistics(
    feature_config: &FeatureConfig,
    frame: FrameView<'_>,
    row: &mut Row,
) -> Result<(), Error> {
    let antennas = frame.rows().map(Channel::from_samples).collect::<Result<Vec<_>, _>>()?;
    let space = Eigenspace::from_frame(frame);
    let whitened = space.filter(|eigenvalue| eigenvalue.sqrt().recip())?;
    // If the channel is Hermitian, as precoding makes it, then G = (R − σ²)^½ and this is G R⁻¹.
    let noise = NOISE_EIGENVALUE_FRACTION * space.eigenvalues[frame.antennas() - 1];
    let filtered = space.filter(|eigenvalue| (eigenvalue - noise).sqrt() / eigenvalue)?;
    for (name, channels) in
        [("antenna", &antennas), ("whitened", &whitened), ("filtered", &filtered)]
    {
        push_means(name, channels, row);
        push_coherent(name, channels, feature_config.phase_dependent, row);
    }
    push_source(&filtered, feature_config.phase_dependent, row);
    push_powers("filtered_share", filtered.iter().map(|channel| channel.power), row);
    let mean_power = frame.mean_power().max(f64::MIN_POSITIVE);
    push_powers("antenna_share", antennas.iter().map(|channel| channel.power / mean_power), row);
    push_powers("eigenvalue", space.eigenvalues.iter().copied(), row);
    if feature_config.scale_dependent {
        push_powers("antenna_power", antennas.iter().map(|channel| channel.power), row);
        push_powers(
            "eigenvalue_power",
            space.eigenvalues.iter().map(|eigenvalue| eigenvalue * mean_power),
            row,
        );
    }
    row.push("antennas", frame.antennas() as f64);
    Ok(())
}

impl Channel {
    pub fn from_samples(samples: &[C32]) -> Result<Self, Error> {
        let moments = Moments::of(samples)?;
        let (power, cumulants) = (moments.power(), moments.normalised().cumulants());
        let mut statistics = [C64::ZERO; STATISTICS.len()];
        let (even, odd) = statistics.split_at_mut(CUMULANTS.len());
        even.copy_from_slice(&CUMULANTS.map(|(m, k)| cumulants.get(m, k).unwrap_or_default()));
        odd.copy_from_slice(&odd_moments(samples, power.max(MIN_POWER).sqrt().recip() as f32));
        odd.iter_mut().zip(GAUSSIAN_ODD_MOMENTS).for_each(|(moment, gaussian)| *moment -= gaussian);
        Ok(Self { power, statistics })
    }
}

/// Each statistic's magnitude, averaged over the channels.
pub(super) fn push_means(set: &str, channels: &[Channel], row: &mut Row) {
    for (index, Statistic { name, rotates, .. }) in STATISTICS.into_iter().enumerate() {
        let magnitude = |value: C64| if rotates { value.norm() } else { value.re };
        row.push(format_args!("{set}_{name}"), compute_weighted_mean(channels, index, magnitude));
    }
}

/// The statistics that rotate with the phase, averaged before their magnitude is taken. They add up
/// where all channels share a phase.
fn push_coherent(set: &str, channels: &[Channel], phase_dependent: bool, row: &mut Row) {
    for (index, Statistic { name, .. }) in STATISTICS.iter().enumerate().filter(|(_, s)| s.rotates)
    {
        let mean = compute_weighted_mean(channels, index, |value| value);
        row.push(format_args!("{set}_{name}_coherent"), mean.norm());
        if phase_dependent {
            row.push(format_args!("{set}_{name}_real"), mean.re);
        }
    }
}

/// The statistics of the constellation itself, by least squares, and how precise those of fourth
/// order are. After a Wiener filter, a channel's power g is also its signal's fraction of that power.
fn push_source(filtered: &[Channel], phase_dependent: bool, row: &mut Row) {
    let precision =
        |order: i32| filtered.iter().map(|c| c.power.powi(order)).sum::<f64>().max(MIN_PRECISION);
    for (index, Statistic { name, order, rotates }) in STATISTICS.into_iter().enumerate() {
        let terms = filtered.iter().map(|c| c.statistics[index] * c.power.powi(order / 2));
        let estimate = terms.sum::<C64>() / precision(order);
        let value = if rotates && !phase_dependent { estimate.norm() } else { estimate.re };
        row.push(format_args!("source_{name}"), value);
    }
    row.push("source_precision", to_db(precision(4)));
}

/// A fourth-order statistic's signal grows as the square of the power, so that is its weight.
fn compute_weighted_mean<T>(channels: &[Channel], index: usize, project: impl Fn(C64) -> T) -> T
where
    T: std::ops::Mul<f64, Output = T> + std::iter::Sum,
{
    let weights = channels.iter().map(|channel| channel.power * channel.power);
    let total = weights.clone().sum::<f64>().max(f64::MIN_POSITIVE);
    channels.iter().zip(weights).map(|(c, w)| project(c.statistics[index]) * (w / total)).sum()
}

/// The minimum, the maximum, and the arithmetic and geometric means, in decibels.
fn push_powers(name: &str, powers: impl ExactSizeIterator<Item = f64> + Clone, row: &mut Row) {
    let (count, decibels) = (powers.len() as f64, |power: f64| to_db(power.max(MIN_POWER)));
    let levels = powers.clone().map(decibels);
    row.push(format_args!("{name}_least"), levels.clone().fold(f64::MAX, f64::min));
    row.push(format_args!("{name}_most"), levels.clone().fold(f64::MIN, f64::max));
    row.push(format_args!("{name}_geometric"), levels.sum::<f64>() / count);
    row.push(format_args!("{name}_mean"), decibels(powers.sum::<f64>() / count));
}

/// A frame with the eigendecomposition of its covariance R.
struct Eigenspace {
    /// Scaled to a total power of 1.
    samples: Matrix,
    /// The eigenvalues, largest first.
    eigenvalues: Vec<f64>,
    vectors: Matrix,
}

impl Eigenspace {
    fn from_frame(frame: FrameView<'_>) -> Self {
        let size = frame.antennas();
        let power = (frame.mean_power() * size as f64).max(f64::MIN_POSITIVE);
        let samples = Matrix::from_frame(frame).scaled(power.sqrt().recip());
        let covariance = samples.gram().scaled((frame.samples() as f64).recip());
        let (eigenvalues, vectors) = covariance
            .eigen_hermitian()
            .unwrap_or_else(|| (vec![0.0; size], Matrix::identity(size)));
        Self {
            samples,
            eigenvalues: eigenvalues
                .iter()
                .map(|eigenvalue| eigenvalue.max(MIN_EIGENVALUE_FRACTION))
                .collect(),
            vectors,
        }
    }

    /// The channels of f(R) y, each of which stays nearest to its own antenna.
    fn filter(&self, f: impl Fn(f64) -> f64) -> Result<Vec<Channel>, Error> {
        let size = self.eigenvalues.len();
        let scaled =
            Matrix::from_fn(size, size, |r, k| self.vectors[(r, k)] * f(self.eigenvalues[k]));
        let mixed = &scaled.mul_adjoint(&self.vectors) * &self.samples;
        let samples: Vec<C32> = mixed.as_slice().iter().copied().map(to_c32).collect();
        samples.chunks(mixed.cols()).map(Channel::from_samples).collect()
    }
}
