//! The symmetries and product structure of a set of points.

use std::f64::consts::TAU;

use mimo_core::{C32, C64, to_c32};

/// The structure that the E-step can exploit.
#[derive(Clone, Debug)]
pub(crate) enum Geometry {
    /// A point and its negative.
    Antipodal(C32),
    /// The same levels ±a, ±3a, … on both axes; these are the positive ones.
    Square(Vec<f32>),
    /// The points of such a square that have one of the first `inner_count` levels on some axis.
    Cross {
        levels: Vec<f32>,
        inner_count: usize,
    },
    /// These points and their negatives.
    Centrosymmetric(Vec<C32>),
    Arbitrary(Vec<C32>),
    /// So many points on the unit circle that their sum is an integral.
    Ring,
}

/// Points closer than this are the same.
const POINT_TOLERANCE: f32 = 1e-4;

impl Geometry {
    /// The most specific structure of distinct `points` that form no grid, with this order of `symmetry`.
    pub(super) fn detect(points: &[C32], symmetry: usize) -> Self {
        let is_in_upper_half_plane =
            |x: &C32| x.im > POINT_TOLERANCE || (x.im >= -POINT_TOLERANCE && x.re > 0.0);
        let half: Vec<C32> = points.iter().copied().filter(is_in_upper_half_plane).collect();
        if symmetry == 2 && points.len() == 2 {
            Self::Antipodal(points[0])
        } else if symmetry.is_multiple_of(2) && 2 * half.len() == points.len() {
            Self::Centrosymmetric(half)
        } else {
            Self::Arbitrary(points.to_vec())
        }
    }

    pub(super) fn from_grid(levels: Vec<f32>, inner_count: usize) -> Self {
        match inner_count == levels.len() {
            true => Self::Square(levels),
            false => Self::Cross { levels, inner_count },
        }
    }

    pub(super) fn scaled(mut self, factor: f32) -> Self {
        match &mut self {
            Self::Ring => {}
            Self::Antipodal(point) => *point *= factor,
            Self::Square(levels) | Self::Cross { levels, .. } => {
                levels.iter_mut().for_each(|level| *level *= factor);
            }
            Self::Centrosymmetric(points) | Self::Arbitrary(points) => {
                points.iter_mut().for_each(|point| *point *= factor);
            }
        }
        self
    }
}

/// The greatest M for which a rotation by 2π/M maps the `points` onto themselves.
pub(super) fn find_symmetry_order(points: &[C32]) -> usize {
    // Every orbit but the origin's has M points.
    let is_symmetry_order = |&order: &usize| {
        let rotation = to_c32(C64::cis(TAU / order as f64));
        points.len() % order <= 1 && points.iter().all(|x| contains_point(points, x * rotation))
    };
    (2..=points.len()).rev().find(is_symmetry_order).unwrap_or(1)
}

/// The points of [`Geometry::from_grid`].
pub(super) fn list_grid_points(levels: &[f32], inner_count: usize) -> Vec<C32> {
    let indices = (0..levels.len()).flat_map(|i| (0..levels.len()).map(move |q| (i, q)));
    let quadrant = indices.filter(|&(i, q)| i.min(q) < inner_count);
    let points = quadrant.map(|(i, q)| C32::new(levels[i], levels[q]));
    points.flat_map(|x| [x, -x, x.conj(), -x.conj()]).collect()
}

/// The grid that distinct `points` form, and its step.
pub(super) fn detect_grid(points: &[C32]) -> Option<(Geometry, f32)> {
    let magnitudes = || points.iter().map(|x| x.re.abs());
    let (half_step, max) = (magnitudes().reduce(f32::min)?, magnitudes().reduce(f32::max)?);
    let level_count = (0.5 * (max / half_step + 1.0)).round() as usize;
    let is_plausible = (1..=points.len() / 4).contains(&level_count);
    let full_count = is_plausible.then(|| 4 * level_count.pow(2))?;
    let corner_side = (full_count.checked_sub(points.len())? / 4).isqrt();
    let half_step = max / (2 * level_count - 1) as f32;
    let levels: Vec<f32> = (0..level_count).map(|i| (2 * i + 1) as f32 * half_step).collect();
    let inner_count = level_count - corner_side;
    let is_on_grid = |x: &C32| {
        let [i, q] = [x.re, x.im]
            .map(|level| ((0.5 * level.abs() / half_step) as usize).min(level_count - 1));
        let error = C32::new(x.re.abs() - levels[i], x.im.abs() - levels[q]);
        i.min(q) < inner_count && error.norm_sqr() < POINT_TOLERANCE * POINT_TOLERANCE
    };
    (full_count - 4 * corner_side.pow(2) == points.len() && points.iter().all(is_on_grid))
        .then(|| (Geometry::from_grid(levels, inner_count), 2.0 * half_step))
}

fn contains_point(points: &[C32], z: C32) -> bool {
    points.iter().any(|x| (x - z).norm_sqr() < POINT_TOLERANCE * POINT_TOLERANCE)
}

#[cfg(test)]
mod tests {
    use mimo_core::Modulation;

    use super::*;

    #[test]
    fn grid_has_the_minimum_distance_of_its_points_and_tolerates_no_moved_point() {
        for modulation in
            [Modulation::Qpsk, Modulation::Qam32, Modulation::Qam128, Modulation::Qam256]
        {
            let mut points = modulation.constellation().points().to_vec();
            let distances = points[1..].iter().map(|x| (x - points[0]).norm());
            let (_, step) = detect_grid(&points).unwrap();
            assert!((step - distances.fold(f32::MAX, f32::min)).abs() < 1e-5, "{modulation}");
            points[1].im *= 0.9;
            assert!(detect_grid(&points).is_none(), "{modulation}");
        }
    }
}
