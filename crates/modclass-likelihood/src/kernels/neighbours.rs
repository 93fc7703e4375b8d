//! Nearest neighbours in the plane, searched in the strips around each point.

use mimo_core::C32;
use mimo_core::simd::{ComplexLanes, LANES, Lanes};

const STRIP_COUNT: usize = 128;

/// The mean log of each point's squared distance from its second nearest neighbour.
pub(crate) fn mean_log_neighbour_distance(points: &[C32]) -> f64 {
    let (points, starts) = sort_into_strips(points);
    let mut total = 0.0;
    for (start, queries) in (0..).step_by(LANES).zip(points.chunks(LANES)) {
        let near = start - start.min(2 * LANES)..points.len().min(start + 3 * LANES);
        // The nearest of all is the point itself.
        let mut nearest = [[f32::MAX; LANES]; 3];
        update_nearest(queries, &points[near.clone()], &mut nearest);
        // Distances are not negative, so their bits sort as they do, and integers compare faster.
        let max_distance_bits =
            nearest[2][..queries.len()].iter().map(|d| d.to_bits()).fold(0, u32::max);
        let radius = f32::from_bits(max_distance_bits).sqrt();
        // A point lies anywhere in its strip, so the search goes one further.
        let first = starts[strip_index(queries[0].re - radius).saturating_sub(1)];
        let last =
            starts[(strip_index(queries[queries.len() - 1].re + radius) + 2).min(STRIP_COUNT)];
        update_nearest(queries, &points[first.min(near.start)..near.start], &mut nearest);
        update_nearest(queries, &points[near.end..last.max(near.end)], &mut nearest);
        total +=
            nearest[2][..queries.len()].iter().map(|&d| f64::from(d) + 1e-18).product::<f64>().ln();
    }
    total / points.len() as f64
}

/// The strips divide the real axis from −2 to 2, and the outer two extend to infinity.
fn strip_index(re: f32) -> usize {
    usize::from(((re + 2.0) * (STRIP_COUNT / 4) as f32) as u8).min(STRIP_COUNT - 1)
}

/// Counting sort: the `points` ordered by strip, and the start index of each strip.
fn sort_into_strips(points: &[C32]) -> (Vec<C32>, [usize; STRIP_COUNT + 1]) {
    let (mut sorted, mut starts) = (points.to_vec(), [0; STRIP_COUNT + 1]);
    points.iter().for_each(|z| starts[strip_index(z.re)] += 1);
    (0..STRIP_COUNT).for_each(|i| starts[i + 1] += starts[i]);
    for &z in points {
        let start = &mut starts[strip_index(z.re)];
        *start -= 1;
        sorted[*start] = z;
    }
    (sorted, starts)
}

mimo_core::kernel! {
    /// Keeps the three `nearest` squared distances of each of `queries` from the `others`, in
    /// order. Inlined beside code that reads single lanes, the loop would be compiled with
    /// shuffles.
    #[inline(never)]
    fn update_nearest(simd, queries: &[C32], others: &[C32], nearest: &mut [[f32; LANES]; 3]) {
        let queries = ComplexLanes::load(simd, queries);
        let mut first = Lanes::new(simd, nearest[0]);
        let (mut second, mut third) = (Lanes::new(simd, nearest[1]), Lanes::new(simd, nearest[2]));
        for &other in others {
            let distance = (queries - ComplexLanes::splat(simd, other)).norm_sqr();
            third = third.min(second.max(distance));
            second = second.min(first.max(distance));
            first = first.min(distance);
        }
        *nearest = [first.to_array(), second.to_array(), third.to_array()];
    }
}

#[cfg(test)]
mod tests {
    use mimo_core::Stream;
    use mimo_core::simd::{SimdLevel, with_simd_level};

    use super::*;

    #[test]
    fn strip_search_at_every_tail_matches_exhaustive_search() {
        for len in (3..35).chain([500]) {
            let mut points = vec![C32::ZERO; len];
            Stream::new(1, len as u64).fill_gaussian(1.0, &mut points);
            let second = |queries: &C32| {
                let mut distances: Vec<f32> =
                    points.iter().map(|z| (z - queries).norm_sqr()).collect();
                distances.sort_by(f32::total_cmp);
                f64::from(distances[2]).ln()
            };
            let expected = points.iter().map(second).sum::<f64>() / len as f64;
            for level in SimdLevel::ALL {
                let actual = with_simd_level(level, || mean_log_neighbour_distance(&points));
                assert!((actual - expected).abs() < 1e-5, "{len}: {actual} {expected}");
            }
        }
    }
}
