//! Estimates the prior of unequally likely symbols, as in plain text or padding, by k-means
//! clustering. It needs resolved points, but no constellation.

use mimo_core::C32;

use crate::kernels::vector::mean_power;
use crate::stats::{max_by_score, quantile};

/// The resolved points of a constellation around the origin, whose frequencies differ.
#[derive(Clone, Debug)]
pub struct UnequalClusters {
    centres: Vec<C32>,
}

/// The power SNR of the mean that starts the search: a false-alarm probability of e⁻⁹.
const MIN_MEAN_SNR: f64 = 9.0;
/// The number of symbols that are clustered.
const MAX_SAMPLE_COUNT: usize = 1024;
/// The radii, relative to the RMS, of the leader clustering that starts k-means: BPSK to 64QAM.
const RADII: [f32; 6] = [0.9, 0.62, 0.44, 0.31, 0.22, 0.15];
const MAX_CLUSTER_COUNT: usize = 96;
const ITERATION_COUNT: usize = 4;
/// A cluster with fewer members holds outliers.
const MIN_MEMBER_COUNT: usize = 3;
/// With fewer members on average, chance alone makes clusters.
const MIN_MEAN_MEMBER_COUNT: usize = 8;
/// The least d²min over the variance within clusters. A partition of a continuous density reaches
/// 7.2 in a plane and 12 on a line.
const MIN_SEPARATION: f32 = 15.0;
/// The centres' mean has at most this fraction of their power. Keyed amplitudes have 0.5 or more.
const MAX_CENTROID_POWER_FRACTION: f32 = 0.08;
/// The threshold of Pearson's χ² test for equal frequencies, in standard deviations.
const CHI_SQUARED_DEVIATIONS: f64 = 6.0;
/// No cluster keeps more than this multiple of the lower median of the member counts.
const MAX_COUNT_RATIO: f64 = 1.25;

impl UnequalClusters {
    /// `None` if the `symbols` have no significant mean, are not resolved, or are equally likely.
    pub fn find(symbols: &[C32]) -> Option<Self> {
        let (count, power) = (symbols.len(), mean_power(symbols));
        let sum_power = f64::from(symbols.iter().sum::<C32>().norm_sqr());
        if !(power.is_normal() && sum_power > MIN_MEAN_SNR * power * count as f64) {
            return None;
        }
        // Multiples of the golden ratio share no period with the data.
        let draw = |i: usize| {
            symbols[((i as f64 * std::f64::consts::GOLDEN_RATIO).fract() * count as f64) as usize]
        };
        let sample: Vec<C32> = match count > MAX_SAMPLE_COUNT {
            true => (0..MAX_SAMPLE_COUNT).map(draw).collect(),
            false => symbols.to_vec(),
        };
        let fits =
            RADII.iter().filter_map(|radius| fit_k_means(&sample, radius * power.sqrt() as f32));
        let (centres, separation) = max_by_score(fits, |fit| fit.1.into())?;
        let centroid = centres.iter().sum::<C32>() / centres.len() as f32;
        let is_centred =
            centroid.norm_sqr() < MAX_CENTROID_POWER_FRACTION * mean_power(&centres) as f32;
        let clusters = Self { centres };
        (separation > MIN_SEPARATION && is_centred && clusters.are_unequal(symbols))
            .then_some(clusters)
    }

    /// For each of `symbols`, whether to keep it so that no point is much more frequent than the
    /// median one. Those that are kept are evenly spread over time.
    pub fn select_balanced(&self, symbols: &[C32]) -> Vec<bool> {
        let counts = self.count_members(symbols);
        let limit = MAX_COUNT_RATIO * quantile(&counts, 0.49);
        let mut credits = vec![0.5; counts.len()];
        let keep = |&symbol: &C32| {
            let cluster = find_nearest(&self.centres, symbol).0;
            credits[cluster] += (limit / counts[cluster]).min(1.0);
            let is_kept = credits[cluster] >= 1.0;
            credits[cluster] -= f64::from(is_kept);
            is_kept
        };
        symbols.iter().map(keep).collect()
    }

    fn count_members(&self, symbols: &[C32]) -> Vec<f64> {
        let mut counts = vec![0.0; self.centres.len()];
        symbols.iter().for_each(|&symbol| counts[find_nearest(&self.centres, symbol).0] += 1.0);
        counts
    }

    fn are_unequal(&self, symbols: &[C32]) -> bool {
        let counts = self.count_members(symbols);
        let (expected, freedom) =
            (symbols.len() as f64 / counts.len() as f64, counts.len() as f64 - 1.0);
        let statistic: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
        statistic > freedom + CHI_SQUARED_DEVIATIONS * (2.0 * freedom).sqrt()
    }
}

/// Lloyd's algorithm from a leader clustering, merging centres that come within `radius`. Returns
/// the centres, and d²min over the variance within clusters.
fn fit_k_means(symbols: &[C32], radius: f32) -> Option<(Vec<C32>, f32)> {
    let is_apart = |centres: &[C32], z: C32| find_nearest(centres, z).1 > radius * radius;
    let mut centres = Vec::new();
    for &symbol in symbols {
        if is_apart(&centres, symbol) {
            if centres.len() == MAX_CLUSTER_COUNT {
                return None;
            }
            centres.push(symbol);
        }
    }
    for _ in 0..ITERATION_COUNT {
        let mut sums = vec![(C32::ZERO, 0); centres.len()];
        for &symbol in symbols {
            let (sum, count) = sums.get_mut(find_nearest(&centres, symbol).0)?;
            (*sum, *count) = (*sum + symbol, *count + 1);
        }
        sums.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        centres.clear();
        for (sum, count) in sums.into_iter().filter(|&(_, count)| count >= MIN_MEMBER_COUNT) {
            if is_apart(&centres, sum / count as f32) {
                centres.push(sum / count as f32);
            }
        }
    }
    if !(2..=symbols.len() / MIN_MEAN_MEMBER_COUNT).contains(&centres.len()) {
        return None;
    }
    let distances = (1..centres.len()).map(|i| find_nearest(&centres[..i], centres[i]).1);
    let min_distance_sqr = distances.fold(f32::MAX, f32::min);
    // An outlier counts as if it were midway between two points.
    let errors = symbols.iter().map(|&z| find_nearest(&centres, z).1.min(min_distance_sqr / 2.0));
    let variance = errors.sum::<f32>() / symbols.len() as f32;
    Some((centres, min_distance_sqr / variance.max(f32::MIN_POSITIVE)))
}

/// The index of the centre nearest to `symbol`, and its squared distance.
fn find_nearest(centres: &[C32], symbol: C32) -> (usize, f32) {
    let distances = centres.iter().map(|centre| (centre - symbol).norm_sqr()).enumerate();
    distances.fold((0, f32::MAX), |best, next| if next.1 < best.1 { next } else { best })
}
