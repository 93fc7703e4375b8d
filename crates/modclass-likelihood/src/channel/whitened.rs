//! A frame in the eigenvectors of its covariance, as every channel model reads it.

use mimo_core::{C32, FrameView};

use crate::kernels::{Rows, dot_per_block, to_samples};
use crate::subspace::Subspace;

/// Rows of unit power, strongest direction first, without a DC offset.
pub(super) struct WhitenedFrame {
    pub rows: Vec<Vec<C32>>,
    /// The power of each direction at the antennas.
    pub powers: Vec<f64>,
    /// The number of leading rows that may hold more than noise.
    pub signal_dimension: usize,
    /// Whether most of the power is in real-valued symbols, such as BPSK's.
    pub is_improper: bool,
    /// The log evidence of Gaussian samples with this covariance: the reference of every score.
    pub gaussian_log_evidence: f64,
}

/// ‖E y yᵀ‖² / ‖E y yᴴ‖² above which symbols are real-valued. They give at least ½ and an I/Q image
/// of −15 dB, the strongest that is modelled, gives ⅛.
const MIN_IMPROPER_RATIO: f64 = 0.125;

impl WhitenedFrame {
    /// `stream_count` is that of the flat fit. `None` for a constant frame.
    pub fn new(frame: FrameView<'_>, stream_count: usize) -> Option<Self> {
        let subspace = Subspace::for_mean_hypotheses(frame).into_iter().next()?;
        let (rank, length) = (subspace.powers.len(), frame.samples() as f64);
        let rows: Vec<_> = (0..rank).map(|row| to_samples(subspace.rows.series(row))).collect();
        let count = subspace.estimate_count_from_eigenvalues().max(stream_count).max(1);
        // One eigenvalue alone cannot show that it is noise.
        let signal_dimension = if count + 1 >= rank { rank } else { count };
        let powers = subspace.powers;
        let log_determinant: f64 = powers.iter().map(|power| power.ln()).sum();
        Some(Self {
            is_improper: measure_impropriety(&rows[..signal_dimension], &powers)
                > MIN_IMPROPER_RATIO,
            gaussian_log_evidence: -length * log_determinant
                - 0.5 * (rank * rank) as f64 * length.ln(),
            rows,
            powers,
            signal_dimension,
        })
    }

    pub fn len(&self) -> usize {
        self.rows[0].len()
    }

    pub fn signal_rows(&self) -> &[Vec<C32>] {
        &self.rows[..self.signal_dimension]
    }

    pub fn total_power(&self) -> f64 {
        self.powers.iter().sum()
    }
}

/// ‖E y yᵀ‖² / ‖E y yᴴ‖², from products of adjacent blocks: unbiased, and tolerant of phase drift.
fn measure_impropriety(rows: &[Vec<C32>], powers: &[f64]) -> f64 {
    /// Weaker directions add little to either norm.
    const MAX_ROWS: usize = 4;
    let (size, mut pseudo_norm) = (rows.len().min(MAX_ROWS), 0.0);
    let plain = Rows::from_windows(&rows[..size], 0..rows[0].len());
    let conjugate = plain.clone().into_conjugate();
    for (a, b) in (0..size).flat_map(|a| (0..=a).map(move |b| (a, b))) {
        let sums = dot_per_block(plain.row(a), conjugate.row(b));
        let block_length = rows[a].len() as f64 / sums.len() as f64;
        let product: f64 = sums.windows(2).map(|pair| (pair[0] * pair[1].conj()).re).sum();
        let entry_count = if a == b { 1.0 } else { 2.0 };
        pseudo_norm += entry_count * powers[a] * powers[b] * product
            / ((sums.len() - 1) as f64 * block_length.powi(2));
    }
    pseudo_norm / powers[..size].iter().map(|power| power * power).sum::<f64>()
}
