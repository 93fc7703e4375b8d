//! Independent components: the separated rows, each with its single-stream fits.

use mimo_core::{C64, Matrix};

use crate::alphabet::Alphabet;
use crate::ica::JacobiIca;
use crate::kernels::{Rows, mix_rows};
use crate::lattice::separate_on_lattices;
use crate::observation::PilotEstimate;
use crate::screening::StreamProfile;
use crate::single_stream::{Exclusions, SingleStreamFit};
use crate::subspace::Subspace;

/// A separated row with every candidate's fit.
pub(crate) struct Component<'a> {
    /// Its unit weights on the whitened rows.
    pub row: Vec<C64>,
    pub fits: Vec<SingleStreamFit<'a>>,
    /// The index of the best fit.
    pub best: usize,
    /// The log evidence that it is a stream.
    pub stream_log_evidence: f64,
}

/// A stream below this fraction of the total power (−27 dB) is attributed to distortion.
pub(crate) const MIN_RELATIVE_STREAM_POWER: f64 = 2e-3;
/// More symbols would not improve the joint fit's initial estimate.
const MAX_ICA_SYMBOLS: usize = 1 << 15;
/// The chi-squared threshold on the noise subspace's kurtoses, before the per-dimension term.
const KURTOSIS_TEST_MARGIN: f64 = 8.0;
/// The per-dimension term of that threshold: twice the statistic's mean.
const KURTOSIS_TEST_PER_DIMENSION: f64 = 2.0;
/// ICA overfits with fewer symbols per dimension.
const MIN_SYMBOLS_PER_DIMENSION: usize = 10;
/// The frame length from which ICA may also rotate a single noise-subspace row freely.
const MIN_UNCONSTRAINED_SYMBOLS: usize = 128;
/// Below this eigenvalue ratio, the pilots' channel is rank-deficient.
const MIN_PILOT_EIGENVALUE_RATIO: f64 = 1e-9;

/// Drops the directions that hold only noise, and finds the rotation that separates the rest.
pub(crate) fn find_separating_rotation(
    subspace: &mut Subspace,
    pilots: Option<&PilotEstimate>,
) -> Matrix {
    let (antennas, symbols) = (subspace.powers.len(), subspace.rows.len());
    let pilot_count = pilots.map_or(0, PilotEstimate::most_likely_count);
    let signal_subspace_dimension =
        subspace.estimate_count_from_eigenvalues().max(pilot_count).clamp(1, antennas);
    // Streams of equal power differ from white noise only in their kurtosis.
    let kurtosis_statistic: f64 =
        (signal_subspace_dimension..antennas).map(|row| subspace.kurtosis_score(row).powi(2)).sum();
    let has_hidden_streams = kurtosis_statistic
        > KURTOSIS_TEST_MARGIN
            + KURTOSIS_TEST_PER_DIMENSION * (antennas - signal_subspace_dimension) as f64;
    let dimension_count =
        if has_hidden_streams { antennas } else { (signal_subspace_dimension + 2).max(4) };
    subspace.truncate(
        dimension_count
            .min(symbols / MIN_SYMBOLS_PER_DIMENSION)
            .clamp(signal_subspace_dimension, antennas),
    );

    let (size, rows) = (subspace.rows.row_count(), subspace.rows.central_window(MAX_ICA_SYMBOLS));
    if let Some(rotation) = pilots.and_then(|pilots| pilot_rotation(subspace, pilots)) {
        return JacobiIca::new(&rows, rotation, signal_subspace_dimension).rotation;
    }
    // A single remaining eigenvalue cannot be tested for sphericity.
    let unconstrained_count =
        if signal_subspace_dimension + 1 == size && symbols >= MIN_UNCONSTRAINED_SYMBOLS {
            size
        } else {
            signal_subspace_dimension
        };
    JacobiIca::new(&rows, Matrix::identity(size), unconstrained_count).rotation
}

/// Fits every candidate, each with its `variants`, to every separated row. Strongest first.
pub(crate) fn fit_components<'a>(
    subspace: &Subspace,
    rotation: &Matrix,
    variants: &[&'a [Alphabet]],
) -> Vec<Component<'a>> {
    let mut components = fit_rows(subspace, rotation, variants, &[]);
    let best_fits: Vec<_> = components.iter().map(|c| &c.fits[c.best]).collect();
    let qams: Vec<&Alphabet> = variants.iter().map(|own| &own[0]).filter(|x| x.is_qam()).collect();
    let sum_evidence = |components: &[Component<'_>]| -> f64 {
        components.iter().map(|component| component.stream_log_evidence.max(0.0)).sum()
    };
    if let Some((rotation, lattice_rows)) =
        separate_on_lattices(subspace, rotation, &best_fits, &qams)
    {
        let refitted = fit_rows(subspace, &rotation, variants, &lattice_rows);
        if sum_evidence(&refitted) > sum_evidence(&components) {
            components = refitted;
        }
    }
    components.sort_by(|a, b| b.stream_log_evidence.total_cmp(&a.stream_log_evidence));
    components
}

/// Fits the rows in order of decreasing SNR, so that a candidate which the stronger rows exclude can
/// be skipped on the weaker. The lattices of `lattice_rows` are searched too.
fn fit_rows<'a>(
    subspace: &Subspace,
    rotation: &Matrix,
    variants: &[&'a [Alphabet]],
    lattice_rows: &[usize],
) -> Vec<Component<'a>> {
    let (rows, total) = (mix_rows(rotation, &subspace.rows), subspace.powers.iter().sum::<f64>());
    let mut means = Rows::allocate(1, rows.len());
    let mut profiles: Vec<_> = (0..rows.row_count())
        .map(|index| (index, StreamProfile::new(rows.series(index))))
        .collect();
    profiles.sort_by(|a, b| a.1.compute_cumulant().total_cmp(&b.1.compute_cumulant()));
    let mut exclusions = Exclusions::default();
    let fit_row = |(index, profile): (usize, StreamProfile)| {
        let (stream, row, means) = (rows.series(index), rotation.row(index), means.row_mut(0));
        let search_lattice = |_: &SingleStreamFit<'_>| lattice_rows.contains(&index);
        let fits = SingleStreamFit::fit_candidates(
            stream,
            &profile,
            variants,
            &exclusions,
            &search_lattice,
            means,
        );
        exclusions.add_stream(&fits);
        let best = SingleStreamFit::find_best(&fits);
        let power: f64 =
            row.iter().zip(&subspace.powers).map(|(w, power)| w.norm_sqr() * power).sum();
        let stream_log_evidence =
            if power < MIN_RELATIVE_STREAM_POWER * total { f64::MIN } else { fits[best].evidence };
        (index, Component { row: row.to_vec(), fits, best, stream_log_evidence })
    };
    let mut components: Vec<_> = profiles.into_iter().map(fit_row).collect();
    components.sort_by_key(|(index, _)| *index);
    components.into_iter().map(|(_, component)| component).collect()
}

/// The unitary matrix whose first rows are nearest to the directions of the pilots' antennas.
fn pilot_rotation(subspace: &Subspace, pilots: &PilotEstimate) -> Option<Matrix> {
    let whitened = &subspace.whitener * &pilots.channel;
    let size = whitened.rows();
    let count = pilots.most_likely_count().min(size);
    let weakest = count.checked_sub(1)?;
    let channel = Matrix::from_fn(size, count, |r, c| whitened[(r, c)]);
    // For A = U S Vᴴ, the rows are V Uᴴ and then the rest of Uᴴ.
    let (values, left) = channel.gram().eigen_hermitian()?;
    let projected = &left.adjoint() * &channel;
    let polar_factor = Matrix::from_fn(size, size, |r, c| match r < count && c < count {
        true => projected[(c, r)].conj() / values[c].sqrt(),
        false => f64::from(r == c).into(),
    });
    (values[weakest] > MIN_PILOT_EIGENVALUE_RATIO * values[0])
        .then(|| polar_factor.mul_adjoint(&left))
}
