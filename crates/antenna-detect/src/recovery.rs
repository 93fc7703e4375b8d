use mimo_core::{C64, Constellation, Frame, FrameView, Matrix, to_c64};

use crate::Error;

/// The maximum number of combinations of symbols that [`recover`] searches.
const MAX_COMBINATIONS: f64 = (1 << 24) as f64;

/// The ML estimate of the data, one stream per row: for each y, the symbols x that minimise
/// ‖y − H x‖². The `channel` has a column for each antenna that was counted.
///
/// Sphere decoding gives the result of an exhaustive search, without visiting most combinations.
///
/// # Errors
/// If there are more than 2²⁴ combinations, the payload is not finite, or the channel is zero or
/// does not match the payload.
pub fn recover(
    payload: FrameView<'_>,
    channel: &Matrix,
    constellation: &Constellation,
) -> Result<Frame, Error> {
    let (streams, points) = (channel.cols(), constellation.points());
    if (points.len() as f64).powf(streams as f64) > MAX_COMBINATIONS {
        return Err(Error::SearchTooLarge { streams, points: points.len() });
    }
    payload.check_finite().map_err(pilot_sync::Error::from)?;
    let adjoint = channel.adjoint();
    // Diagonal loading keeps the factorisation defined with more streams than receivers.
    let factor = adjoint.gram().plus_diagonal(1e-12 * channel.norm_sqr()).cholesky();
    let factor = factor.filter(|_| streams > 0 && channel.rows() == payload.antennas());
    let factor = factor.ok_or(Error::Channel(payload.antennas()))?;
    let equaliser = factor.solve_lower(adjoint);
    let mut decoder = SphereDecoder {
        upper: factor.adjoint(),
        points: points.iter().copied().map(to_c64).collect(),
        target: vec![C64::ZERO; streams],
        trial: vec![0; streams],
        best: vec![0; streams],
        radius: 0.0,
    };
    let mut symbols = Frame::zeros(streams, payload.samples());
    for time in 0..payload.samples() {
        for (stream, target) in decoder.target.iter_mut().enumerate() {
            *target = equaliser
                .row(stream)
                .iter()
                .zip(payload.rows())
                .map(|(w, y)| w * to_c64(y[time]))
                .sum();
        }
        decoder.radius = f64::INFINITY;
        decoder.search_level(streams - 1, 0.0);
        symbols.rows_mut().zip(&decoder.best).for_each(|(row, &point)| row[time] = points[point]);
    }
    Ok(symbols)
}

/// Minimises ‖target − upper · x‖² from the last stream to the first.
struct SphereDecoder {
    upper: Matrix,
    points: Vec<C64>,
    target: Vec<C64>,
    trial: Vec<usize>,
    best: Vec<usize>,
    /// The minimum squared distance so far.
    radius: f64,
}

impl SphereDecoder {
    fn search_level(&mut self, stream: usize, partial_distance: f64) {
        let decided = (stream + 1..self.trial.len())
            .map(|k| self.upper[(stream, k)] * self.points[self.trial[k]]);
        let (residual, gain) =
            (self.target[stream] - decided.sum::<C64>(), self.upper[(stream, stream)].re);
        let cost = |point: C64| partial_distance + (residual - point * gain).norm_sqr();
        let all = 0..self.points.len();
        let nearest =
            all.clone().min_by(|&a, &b| cost(self.points[a]).total_cmp(&cost(self.points[b])));
        for point in
            nearest.into_iter().chain(all.filter(|&point| stream > 0 && Some(point) != nearest))
        {
            let cost = cost(self.points[point]);
            if cost < self.radius {
                self.trial[stream] = point;
                if stream > 0 {
                    self.search_level(stream - 1, cost);
                } else {
                    self.radius = cost;
                    self.best.copy_from_slice(&self.trial);
                }
            }
        }
    }
}
