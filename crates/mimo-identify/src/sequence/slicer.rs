//! Minimum-distance decisions by table look-up.

use std::f32::consts::TAU;
use std::sync::OnceLock;

use mimo_core::simd::{ComplexLanes, LANES, Lanes, Simd};
use mimo_core::{C32, Constellation, kernel};

/// The table's cells are at most this fraction of the minimum distance wide, up to its size limit.
const CELL_WIDTH_FRACTION: f32 = 0.2;
/// The limits of the table's size along I and along Q.
const MIN_CELLS: usize = 32;
const MAX_CELLS: usize = 256;
/// The orders of rotational symmetry that are tested, highest first.
const SYMMETRY_ORDERS: [usize; 4] = [16, 8, 4, 2];
/// A rotated point within this fraction of the minimum distance of another coincides with it.
const SYMMETRY_TOLERANCE: f32 = 0.01;

/// Finds the point of a constellation that is nearest to a symbol. The result is arbitrary for a
/// symbol that is further than the minimum distance from every point.
pub(super) struct Slicer {
    pub points: Vec<C32>,
    pub min_distance_sqr: f32,
    /// The order of rotational symmetry.
    pub symmetry: usize,
    /// The index of the nearest point for each cell, row by row.
    table: Vec<u16>,
    cell_count: usize,
    cells_per_unit: f32,
}

/// The slicers of each candidate's variants, built on first use.
pub(crate) struct SlicerSet {
    candidates: Vec<(Constellation, OnceLock<Vec<Slicer>>)>,
}

impl Slicer {
    pub fn new(points: &[C32]) -> Self {
        let distances = (points.iter().enumerate())
            .flat_map(|(index, a)| points[..index].iter().map(move |b| (a - b).norm_sqr()));
        let min_distance_sqr = distances.fold(f32::MAX, f32::min);
        let min_distance = min_distance_sqr.sqrt();
        let peak = points.iter().map(|z| z.re.abs().max(z.im.abs())).fold(0.0, f32::max);
        let width = 2.0 * peak + min_distance;
        let cell_count =
            ((width / (CELL_WIDTH_FRACTION * min_distance)) as usize).clamp(MIN_CELLS, MAX_CELLS);
        let mut slicer = Self {
            points: points.to_vec(),
            min_distance_sqr,
            symmetry: 1,
            table: vec![0; cell_count * cell_count],
            cell_count,
            cells_per_unit: cell_count as f32 / width,
        };
        slicer.fill_table(min_distance);
        let is_symmetry = |&order: &usize| {
            let rotation = C32::cis(TAU / order as f32);
            let tolerance = SYMMETRY_TOLERANCE * min_distance;
            points.iter().all(|z| slicer.measure_error(z * rotation).sqrt() < tolerance)
        };
        slicer.symmetry = SYMMETRY_ORDERS.into_iter().find(is_symmetry).unwrap_or(1);
        slicer
    }

    #[inline]
    pub fn find_nearest(&self, symbol: C32) -> usize {
        let cell = self.locate_cell(symbol.im) * self.cell_count + self.locate_cell(symbol.re);
        self.table[cell].into()
    }

    /// The nearest points to `symbols`, whose indices are written to `indices`.
    #[inline(always)]
    pub fn decide_lanes<S: Simd>(
        &self,
        simd: S,
        symbols: ComplexLanes<S>,
        indices: &mut [u16; LANES],
    ) -> ComplexLanes<S> {
        /// Adding this leaves a small integer in the low bits.
        const TWO_23: f32 = (1 << 23) as f32;
        let (rows, columns) = (self.locate_cells(symbols.im), self.locate_cells(symbols.re));
        let cells = (rows * self.cell_count as f32 + columns + TWO_23).to_array();
        let mut points = [C32::ZERO; LANES];
        for ((cell, index), point) in cells.iter().zip(indices).zip(&mut points) {
            *index = self.table.get(usize::from(cell.to_bits() as u16)).copied().unwrap_or(0);
            *point = self.points[usize::from(*index)];
        }
        ComplexLanes::load(simd, &points)
    }

    #[inline(always)]
    fn locate_cells<S: Simd>(&self, coordinates: Lanes<S>) -> Lanes<S> {
        let last = (self.cell_count - 1) as f32;
        let cells = coordinates * self.cells_per_unit + 0.5 * last;
        cells.max(cells.constant(0.0)).min(cells.constant(last)).round()
    }

    /// The squared distance to the nearest point, limited to the squared minimum distance.
    #[inline]
    pub fn measure_error(&self, symbol: C32) -> f32 {
        (symbol - self.points[self.find_nearest(symbol)]).norm_sqr().min(self.min_distance_sqr)
    }

    #[inline]
    fn locate_cell(&self, coordinate: f32) -> usize {
        let last = (self.cell_count - 1) as f32;
        (coordinate * self.cells_per_unit + 0.5 * self.cell_count as f32).clamp(0.0, last) as u16
            as usize
    }

    /// Each point claims the cells within `radius` that no nearer point has.
    fn fill_table(&mut self, radius: f32) {
        let mut distances = vec![f32::MAX; self.table.len()];
        let (count, scale) = (self.cell_count, self.cells_per_unit);
        let centre = |cell: usize| (cell as f32 + 0.5 - 0.5 * count as f32) / scale;
        for (index, point) in self.points.iter().enumerate() {
            let around = |x: f32| self.locate_cell(x - radius)..=self.locate_cell(x + radius);
            let (rows, columns) = (around(point.im), around(point.re));
            for (row, column) in rows.flat_map(|row| columns.clone().map(move |c| (row, c))) {
                let distance = (C32::new(centre(column), centre(row)) - point).norm_sqr();
                let cell = row * count + column;
                if distance < distances[cell] {
                    (distances[cell], self.table[cell]) = (distance, index as u16);
                }
            }
        }
    }
}

kernel! {
    /// Adds the root of each symbol's [`Slicer::measure_error`] to its element of `totals`.
    pub(super) fn add_distances(simd, slicer: &Slicer, symbols: &[C32], totals: &mut [f32]) {
        for (symbols, totals) in symbols.chunks(LANES).zip(totals.chunks_mut(LANES)) {
            let symbols = ComplexLanes::load(simd, symbols);
            let errors = (symbols - slicer.decide_lanes(simd, symbols, &mut [0; LANES])).norm_sqr();
            let distances = errors.min(errors.constant(slicer.min_distance_sqr)).sqrt();
            (Lanes::load(simd, totals) + distances).store(totals);
        }
    }
}

impl SlicerSet {
    pub fn new(candidates: &[Constellation]) -> Self {
        Self { candidates: candidates.iter().map(|c| (c.clone(), OnceLock::new())).collect() }
    }

    /// The index of the candidate called `name`.
    pub(super) fn find_candidate(&self, name: &str) -> Option<usize> {
        self.candidates.iter().position(|(candidate, _)| candidate.name() == name)
    }

    /// The slicers of a candidate's variants, the default first.
    pub(super) fn variants(&self, candidate: usize) -> &[Slicer] {
        let (constellation, slicers) = &self.candidates[candidate];
        slicers.get_or_init(|| constellation.variants().map(Slicer::new).collect())
    }

    /// The default variant of each candidate that has at most `max_points`.
    pub(super) fn select_by_size(&self, max_points: usize) -> impl Iterator<Item = &Slicer> {
        (0..self.candidates.len())
            .filter(move |&index| self.candidates[index].0.points().len() <= max_points)
            .map(|index| &self.variants(index)[0])
    }
}

#[cfg(test)]
mod tests {
    use mimo_core::{Modulation, Stream};

    use super::*;

    #[test]
    fn find_nearest_within_a_third_of_the_minimum_distance_returns_the_sent_point() {
        let mut random = Stream::new(1, 0);
        for modulation in Modulation::ALL {
            let slicer = Slicer::new(modulation.constellation().points());
            let mut directions = vec![C32::ZERO; slicer.points.len()];
            random.fill_gaussian(1.0, &mut directions);
            for (index, (point, direction)) in slicer.points.iter().zip(directions).enumerate() {
                let error = direction / direction.norm() * slicer.min_distance_sqr.sqrt() / 3.0;
                assert_eq!(slicer.find_nearest(point + error), index, "{modulation}");
            }
        }
    }

    #[test]
    fn symmetry_is_that_of_the_constellation() {
        for (name, expected) in [("BPSK", 2), ("8PSK", 8), ("16PSK", 16), ("64QAM", 4)] {
            let constellation = name.parse::<Modulation>().unwrap().constellation();
            assert_eq!(Slicer::new(constellation.points()).symmetry, expected, "{name}");
        }
    }
}
