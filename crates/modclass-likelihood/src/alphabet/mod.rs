//! A constellation's points, with the derived properties that the fits use.

mod amplifier;
mod amplitude;
mod geometry;
mod rings;
mod shaping;

use std::f64::consts::TAU;
use std::sync::OnceLock;

use mimo_core::{C32, C64, to_c32, to_c64};

pub(crate) use amplifier::Compression;
pub(crate) use amplitude::{
    AMPLITUDE_BINS, AmplitudeTable, BINS_PER_UNIT, Signature, compute_tabulated_noise_fraction,
};
pub(crate) use geometry::Geometry;
use geometry::{detect_grid, find_symmetry_order};

pub(crate) use rings::{MthPowerWeights, RADIUS_BINS};
pub(crate) use shaping::{MAX_EXPANSION, MIN_EXPANSION};

#[derive(Clone, Debug)]
pub(crate) struct Alphabet {
    /// The constellation's name, for logs.
    pub name: String,
    pub points: Vec<C32>,
    pub geometry: Geometry,
    /// The greatest M for which a rotation by 2π/M maps the points onto themselves.
    pub symmetry: usize,
    /// E|x|⁴.
    pub fourth_moment: f64,

    /// Whether the points lie on one line, as those of BPSK and PAM do.
    pub is_real: bool,
    /// The squared distance between the closest points.
    pub min_distance_sqr: f64,
    /// ν of the Maxwell–Boltzmann prior exp(−ν|x|²); 0 for equally likely points.
    pub shaping: f64,
    /// Σ exp(−ν|x|²): the number of points, if they are equally likely.
    pub partition_sum: f64,
    /// The scale of the points over that of the constellation's own, which shaping increases.
    pub expansion: f64,
    /// The prior log odds against this deformation of the constellation, in nats.
    pub penalty: f64,
    weight_tables: [OnceLock<MthPowerWeights>; NOISE_LEVEL_COUNT],
    signature: OnceLock<Signature>,
    shaped: LazyGrid,
    compressed: LazyGrid,
}

/// Deformations of an alphabet, on a grid with a uniform prior. Each is built on first use.
#[derive(Clone, Debug, Default)]
struct LazyGrid(OnceLock<Vec<OnceLock<Box<Alphabet>>>>);

/// Weight tables exist for the noise fractions ½, ¼, ⅛, ….
const NOISE_LEVEL_COUNT: usize = 9;
/// The |E x²| above which the points are collinear; it is exactly 1 for those, but for rounding.
const MIN_REAL_IMPROPRIETY: f64 = 0.99;
/// The E|x|⁴ below which the envelope is constant; it is exactly 1 then, but for rounding.
const MAX_CONSTANT_ENVELOPE_MOMENT: f64 = 1.01;
/// The prior log odds against each kind of deformation, before those of its parameters.
const DEFORMATION_PENALTY_NATS: f64 = 1.0;
/// A grid with fewer points differs from its subdivisions in kurtosis, whatever the noise.
const MIN_SUBDIVIDED_POINTS: usize = 32;

impl Alphabet {
    /// `points` are distinct, and of unit mean power.
    pub fn new(name: &str, points: &[C32]) -> Self {
        // The general search is quadratic in the number of points.
        if let Some((geometry, step)) = detect_grid(points) {
            return Self::with_structure(name, points.to_vec(), geometry, 4, (step * step).into());
        }
        let distances_sqr = (0..points.len())
            .flat_map(|i| points[..i].iter().map(move |x| (x - points[i]).norm_sqr()));
        let min_distance_sqr = distances_sqr.fold(f32::MAX, f32::min);
        let symmetry = find_symmetry_order(points);
        let geometry = Geometry::detect(points, symmetry);
        Self::with_structure(name, points.to_vec(), geometry, symmetry, min_distance_sqr.into())
    }

    fn with_structure(
        name: &str,
        points: Vec<C32>,
        geometry: Geometry,
        symmetry: usize,
        min_distance_sqr: f64,
    ) -> Self {
        let count = points.len() as f64;
        Self {
            name: name.to_owned(),
            geometry,
            symmetry,
            fourth_moment: points.iter().map(|&x| to_c64(x).norm_sqr().powi(2)).sum::<f64>()
                / count,
            is_real: points.iter().map(|&x| to_c64(x * x)).sum::<C64>().norm()
                > MIN_REAL_IMPROPRIETY * count,
            min_distance_sqr,
            shaping: 0.0,
            partition_sum: count,
            expansion: 1.0,
            penalty: 0.0,
            points,
            weight_tables: Default::default(),
            signature: OnceLock::new(),
            shaped: LazyGrid::default(),
            compressed: LazyGrid::default(),
        }
    }

    /// The uniform distribution on the unit circle.
    pub fn ring() -> Self {
        const POINT_COUNT: usize = 256;
        let step = TAU / POINT_COUNT as f64;
        let points = (0..POINT_COUNT).map(|i| to_c32(C64::cis(step * i as f64))).collect();
        Self::with_structure("ring", points, Geometry::Ring, POINT_COUNT, step * step)
    }

    /// A PAM dense enough to approximate a uniform line segment.
    pub fn filled_line() -> Self {
        const LEVEL_COUNT: i32 = 48;
        let half_step = (3.0 / (LEVEL_COUNT.pow(2) - 1) as f32).sqrt();
        let level = |i: i32| C32::from((2 * i + 1 - LEVEL_COUNT) as f32 * half_step);
        Self::new("line", &(0..LEVEL_COUNT).map(level).collect::<Vec<_>>())
    }

    /// A square grid of `side` levels per axis without `corner_side` levels squared in each corner.
    /// A dense one approximates a uniform square or cross.
    pub fn filled_grid(side: usize, corner_side: usize) -> Self {
        let odd_levels: Vec<f32> = (0..side / 2).map(|i| (2 * i + 1) as f32).collect();
        let inner_count = side / 2 - corner_side;
        let points = geometry::list_grid_points(&odd_levels, inner_count);
        let power = points.iter().map(|&x| to_c64(x).norm_sqr()).sum::<f64>() / points.len() as f64;
        let scale = power.sqrt().recip() as f32;
        let geometry = Geometry::from_grid(odd_levels, inner_count).scaled(scale);
        let points = points.iter().map(|x| x * scale).collect();
        Self::with_structure("grid", points, geometry, 4, 4.0 / power)
    }

    /// Whether the points are a square or cross QAM of several amplitudes.
    pub fn is_qam(&self) -> bool {
        matches!(self.geometry, Geometry::Square(_) | Geometry::Cross { .. })
            && !self.has_constant_envelope()
    }

    /// The index of the point nearest to `symbol`.
    pub fn nearest_point_index(&self, symbol: C32) -> usize {
        let distance = |&index: &usize| (self.points[index] - symbol).norm_sqr().to_bits();
        (0..self.points.len()).min_by_key(distance).unwrap_or(0)
    }

    pub fn has_constant_envelope(&self) -> bool {
        self.fourth_moment < MAX_CONSTANT_ENVELOPE_MOMENT
    }

    /// Whether the points lie on a circle so densely that a symbol's posterior is an arc.
    pub fn is_dense_psk(&self) -> bool {
        self.has_constant_envelope() && self.points.len() > 4
    }

    /// Whether the points lie on one line at several distances, as 4PAM's do.
    pub fn is_pam(&self) -> bool {
        self.is_real && !self.has_constant_envelope()
    }

    /// The conjugate of E[exp(iMθ) | r] for a symbol r exp(iθ) of unit power, of which about
    /// `noise_fraction` is noise: the optimal nonlinearity of the Viterbi and Viterbi phase
    /// estimator.
    pub fn mth_power_weights(&self, noise_fraction: f64) -> &MthPowerWeights {
        let level = ((-noise_fraction.log2()).round() as usize).clamp(1, NOISE_LEVEL_COUNT);
        self.weight_tables[level - 1].get_or_init(|| {
            let noise_var = 0.5f64.powi(level as i32);
            let rings = rings::list_rings(&self.points, self.shaping, self.symmetry);
            MthPowerWeights::new(&rings, self.partition_sum, self.symmetry, noise_var)
        })
    }

    pub fn get_signature(&self) -> &Signature {
        self.signature.get_or_init(|| Signature::new(&self.points, self.shaping))
    }

    /// If `finer` is this grid with each point subdivided, the fraction of its power that lies
    /// within the subdivisions.
    pub fn compute_subdivision_power(&self, finer: &Self) -> Option<f64> {
        let ratio = finer.points.len() / self.points.len();
        let is_subdivision = [self, finer].iter().all(|x| x.is_qam() && x.shaping == 0.0)
            && std::mem::discriminant(&self.geometry) == std::mem::discriminant(&finer.geometry)
            && self.points.len() >= MIN_SUBDIVIDED_POINTS
            && [4, 16].contains(&ratio)
            && ratio * self.points.len() == finer.points.len();
        is_subdivision.then(|| finer.min_distance_sqr * (ratio - 1) as f64 / 6.0)
    }

    /// This alphabet with the Maxwell–Boltzmann prior whose expansion is nearest to `expansion`.
    pub fn get_shaped(&self, expansion: f64) -> &Self {
        let (level, expansion) = shaping::quantise_expansion(expansion);
        self.shaped
            .get_or_build(level, shaping::SHAPING_LEVEL_COUNT, || self.build_shaped(expansion))
    }

    /// This alphabet at the output of an amplifier.
    pub fn get_compressed(&self, compression: Compression) -> &Self {
        self.compressed.get_or_build(compression.index(), Compression::COUNT, || {
            Self::new(&self.name, &compression.amplify(&self.points))
        })
    }

    /// Scales the points by `expansion`, under the prior that restores unit power.
    fn build_shaped(&self, expansion: f64) -> Self {
        let points: Vec<C32> = self.points.iter().map(|x| x * expansion as f32).collect();
        let shaping = shaping::solve_for_unit_power(&points);
        let [partition_sum, fourth_sum] = [0, 2].map(|n| shaping::sum_powers(&points, shaping, n));
        let geometry = self.geometry.clone().scaled(expansion as f32);
        let min_distance_sqr = self.min_distance_sqr * expansion * expansion;
        Self {
            shaping,
            partition_sum,
            fourth_moment: fourth_sum / partition_sum,
            expansion,
            ..Self::with_structure(&self.name, points, geometry, self.symmetry, min_distance_sqr)
        }
    }
}

impl LazyGrid {
    /// The alphabet at `index` of `count`, with its penalty.
    fn get_or_build(&self, index: usize, count: usize, build: impl Fn() -> Alphabet) -> &Alphabet {
        let cells = self.0.get_or_init(|| vec![OnceLock::new(); count]);
        cells[index].get_or_init(|| {
            let penalty = DEFORMATION_PENALTY_NATS + (count as f64).ln();
            Box::new(Alphabet { penalty, ..build() })
        })
    }
}
