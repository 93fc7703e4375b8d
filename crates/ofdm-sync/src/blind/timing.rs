//! Symbol timing: the Viterbi path through the prefix correlation, which may start and end bursts.

use mimo_core::FrameView;

use super::lag_product::{LagProduct, PrefixSums, compute_moving_average};

/// The cells in a prefix, which set the resolution of the timing.
const CELLS_PER_PREFIX: f64 = 8.0;
/// The cost of starting a burst, in nats: the choice of its timing, and a false-alarm probability.
const BURST_COST: f32 = 12.0;
/// The cost of a symbol that is one cell early or late, in nats.
const SLIP_COST: f32 = 2.0;
/// The evidence of one prefix is limited to this many nats, so that a single one starts no burst,
/// and a fade or a null symbol ends none.
const MAX_SYMBOL_EVIDENCE: f32 = 8.0;
/// Samples below this fraction of the peak power count as uncorrelated, whatever tone they hold.
const POWER_FLOOR: f32 = 0.003;

/// What the timing metric expects, at a rate with an integer FFT size.
#[derive(Clone, Copy, Debug)]
pub(super) struct PrefixModel {
    pub fft_size: usize,
    /// The length of a symbol with its prefix, in samples.
    pub period: f64,
    /// The occupied fraction of the sample rate.
    pub bandwidth: f64,
    /// The correlation coefficient between a prefix and its copy.
    pub coherence: f64,
}

impl PrefixModel {
    pub fn prefix_length(&self) -> f64 {
        self.period - self.fft_size as f64
    }
}

/// For each burst, the first sample of each prefix. The carrier must lie on a subcarrier.
pub(super) fn find_bursts(frame: FrameView<'_>, model: &PrefixModel) -> Vec<Vec<f64>> {
    // A whole number of cells in a period would be ideal; the path's slips absorb the remainder.
    let cell_length = (model.prefix_length() / CELLS_PER_PREFIX).max(1.0) as usize;
    let evidence = compute_evidence(frame, model, cell_length);
    let paths = trace_paths(&evidence, model.period / cell_length as f64);
    let to_samples =
        |path: Vec<usize>| path.iter().map(|cell| (cell * cell_length) as f64).collect();
    paths.into_iter().map(to_samples).collect()
}

/// The log-likelihood ratio of a prefix that starts at each cell, against none. It is the metric
/// of van de Beek, Sandell and Börjesson (1997), divided by the local power.
fn compute_evidence(frame: FrameView<'_>, model: &PrefixModel, cell_length: usize) -> Vec<f32> {
    let product = LagProduct::new(frame, model.fft_size, cell_length);
    let width = (model.prefix_length() / cell_length as f64).round().max(1.0) as usize;
    let powers = compute_moving_average(&product.energies, model.fft_size / cell_length);
    let floor = POWER_FLOOR * powers.into_iter().fold(f32::MIN_POSITIVE, f32::max);
    let correlations = PrefixSums::new(&product.project(0.0));
    let energies = PrefixSums::new(&product.energies);
    // Without a prefix, the coefficient's variance is 1 / (2 B) for B independent samples.
    let slope = (2.0 * model.prefix_length() * model.bandwidth * model.coherence) as f32;
    let weigh = |start: usize| {
        let cells = start..start + width;
        let coefficient = correlations.mean(cells.clone()) / (energies.mean(cells) + floor);
        slope * (coefficient - model.coherence as f32 / 2.0)
    };
    let scale = (MAX_SYMBOL_EVIDENCE / (slope * model.coherence as f32 / 2.0)).min(1.0);
    (0..product.energies.len().saturating_sub(width)).map(|start| scale * weigh(start)).collect()
}

/// The cells of each burst on the path with the most evidence.
fn trace_paths(evidence: &[f32], period: f64) -> Vec<Vec<usize>> {
    #[derive(Clone, Copy)]
    struct Node {
        /// Of the best path whose last prefix starts at this cell.
        score: f64,
        /// The cell of that path's previous prefix, and whether it belongs to the same burst.
        previous: Option<(u32, bool)>,
    }
    let nearest = period.round() as usize;
    let steps = [nearest - 1, nearest, nearest + 1]
        .map(|step| (step, f64::from(SLIP_COST) * ((step as f64 - period).abs() - 0.5).max(0.0)));
    let mut nodes: Vec<Node> = Vec::with_capacity(evidence.len());
    // The best path that has ended at least a symbol before the current cell.
    let mut ended: (f64, Option<u32>) = (0.0, None);
    let consider = |ended: &mut (f64, Option<u32>), nodes: &[Node], cell: usize| {
        if nodes[cell].score > ended.0 {
            *ended = (nodes[cell].score, Some(cell as u32));
        }
    };
    for (cell, &evidence) in evidence.iter().enumerate() {
        if let Some(earlier) = cell.checked_sub(nearest * 3 / 4 + 1) {
            consider(&mut ended, &nodes, earlier);
        }
        let previous = ended.1.map(|cell| (cell, false));
        let mut node = Node { score: ended.0 - f64::from(BURST_COST), previous };
        for &(step, cost) in steps.iter().filter(|(step, _)| (1..=cell).contains(step)) {
            let score = nodes[cell - step].score - cost;
            if score > node.score {
                node = Node { score, previous: Some(((cell - step) as u32, true)) };
            }
        }
        nodes.push(Node { score: node.score + f64::from(evidence), ..node });
    }
    (nodes.len().saturating_sub(nearest)..nodes.len())
        .for_each(|cell| consider(&mut ended, &nodes, cell));

    let mut paths: Vec<Vec<usize>> = Vec::new();
    let mut next = ended.1.map(|cell| (cell, false));
    while let Some((cell, is_same_burst)) = next {
        match paths.last_mut().filter(|_| is_same_burst) {
            Some(path) => path.push(cell as usize),
            None => paths.push(vec![cell as usize]),
        }
        next = nodes[cell as usize].previous;
    }
    paths.iter_mut().for_each(|path| path.reverse());
    paths.reverse();
    paths
}

/// The least-squares line through `(x, y)`, as its value at 0 and its slope. `prior_weight`
/// shrinks the slope to 0, in units of Σ x².
pub(super) fn fit_line(points: &[(f64, f64)], prior_weight: f64) -> (f64, f64) {
    let count = points.len().max(1) as f64;
    let (mean_x, mean_y) =
        points.iter().fold((0.0, 0.0), |m, p| (m.0 + p.0 / count, m.1 + p.1 / count));
    let (variance, covariance) = points.iter().fold((prior_weight, 0.0), |sums, (x, y)| {
        (sums.0 + (x - mean_x).powi(2), sums.1 + (x - mean_x) * (y - mean_y))
    });
    let slope = if variance > 0.0 { covariance / variance } else { 0.0 };
    (mean_y - slope * mean_x, slope)
}
