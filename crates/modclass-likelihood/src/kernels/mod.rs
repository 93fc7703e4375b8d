//! The SIMD kernels: every loop over individual symbols.

mod amplitude;
mod bessel;
mod blocks;
mod coupling;
mod linear;
mod neighbours;
mod non_circular;
mod pair;
mod points;
mod posterior;
mod regression;
mod rows;
mod site_update;
mod statistics;
mod symmetric;

pub(crate) use amplitude::{
    AmplitudeStatistics, COHERENT_BLOCKS, measure_amplitudes, score_histogram,
};
pub(crate) use coupling::{CHUNK_BLOCKS, Coupling, Site};
pub(crate) use linear::{dot, dot_per_block, dot_rows, mix_row, multiply_rows};
pub(crate) use neighbours::mean_log_neighbour_distance;
pub(crate) use non_circular::{
    MAX_NON_CIRCULAR_POINTS, NonCircularStream, update_non_circular_sites,
};
pub(crate) use pair::{PairModel, compute_pair_posterior};
pub(crate) use points::OUTLIER_PROBABILITY;
pub(crate) use posterior::{PosteriorInput, PosteriorStatistics, compute_posterior};
pub(crate) use regression::{accumulate_rows, add_leverages, remove_own_samples};
pub(crate) use rows::{Rows, Series, mix_rows, to_samples};
pub(crate) use site_update::{SiteUpdate, StreamStatistics, update_sites};
pub(crate) use statistics::{
    PairMoments, apply_lattice_harmonic, fourth_moment, interpolate_phasors, limit_impulses,
    pair_moments, peak_power, raise_to_mth_power, sum_lattice_harmonics,
};
