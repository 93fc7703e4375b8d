//! Feed-forward carrier estimation from the weighted M-th power of a stream's symbols (Viterbi and
//! Viterbi).

use std::f64::consts::TAU;

use mimo_core::simd::LANES;
use mimo_core::{C32, C64};
use mimo_dsp::fft;

use crate::alphabet::Alphabet;
use crate::kernels::{
    Rows, Series, dot, dot_per_block, peak_power, raise_to_mth_power, to_samples,
};
use crate::phase_trajectory::PhaseTrajectory;

/// Below this weighted energy, the expected line has an SNR under 0 dB and is not searched for.
const MIN_LINE_ENERGY: f64 = 1.0;
/// A line at zero frequency with this fraction of the expected magnitude is the true one.
const DC_LINE_FRACTION: f64 = 0.6;
/// The power SNR that this line also needs: a false-alarm probability of e⁻¹².
const DC_LINE_MIN_SNR: f64 = 12.0;
/// The margin over the expected maximum of the noise bins: a false-alarm probability of about e⁻³.
const PEAK_MARGIN_NATS: f64 = 3.0;
/// The margin by which a smoothed phase must beat a constant, in units of the root energy.
const PHASE_NOISE_STD_DEVS: f64 = 2.5;

/// Returns the constant phase and the trajectory.
pub(crate) fn estimate_carrier(
    stream: Series<'_>,
    alphabet: &Alphabet,
    noise_fraction: f64,
) -> (f64, PhaseTrajectory) {
    let order = alphabet.symmetry as f64;
    let mut rows = Rows::allocate(1, stream.len);
    raise_to_mth_power(
        stream.blocks,
        alphabet.symmetry,
        alphabet.mth_power_weights(noise_fraction),
        rows.row_mut(0),
    );
    let energy = dot(rows.row(0), rows.row(0)).re;
    let mut sums = dot_per_block(rows.row(0), &[]);
    if energy < MIN_LINE_ENERGY {
        return (sums.iter().sum::<C64>().arg() / order, PhaseTrajectory::default());
    }

    let slope = find_spectral_line(rows.series(0), sums.iter().sum::<C64>().norm_sqr(), energy);
    let line = |block_index: usize| slope.unwrap_or(0.0) * (block_index * LANES) as f64;
    if slope.is_some() {
        sums = dot_per_block(
            rows.row(0),
            &PhaseTrajectory::new((0..sums.len()).map(line).collect(), 0.0).phasors,
        );
    }
    let phases = match (estimate_phase_noise(&sums, energy), slope) {
        (Some(phase_noise), _) => phase_noise,
        (None, Some(_)) => vec![sums.iter().sum::<C64>().arg(); sums.len()],
        (None, None) => {
            return (sums.iter().sum::<C64>().arg() / order, PhaseTrajectory::default());
        }
    };
    // A BIC penalty, which the first refinement replaces.
    let penalty = (stream.len as f64).ln();
    (
        0.0,
        PhaseTrajectory::new(
            phases
                .iter()
                .enumerate()
                .map(|(block_index, phase)| (phase + line(block_index)) / order)
                .collect(),
            penalty,
        ),
    )
}

/// The frequency of the periodogram's peak, in radians per symbol, by parabolic interpolation;
/// `None` unless it exceeds `dc_power` by more than the maximum over noise bins would.
fn find_spectral_line(series: Series<'_>, dc_power: f64, energy: f64) -> Option<f64> {
    // With these weights, the expected magnitude of the true line is `energy`.
    if dc_power > (DC_LINE_FRACTION * energy).powi(2) && dc_power > DC_LINE_MIN_SNR * energy {
        return None;
    }
    let size = (2 * series.len).next_power_of_two();
    let mut spectrum = to_samples(series);
    spectrum.resize(size, C32::ZERO);
    fft::forward(&mut spectrum, size);
    let max_power = peak_power(&spectrum);
    if f64::from(max_power) - dc_power < ((series.len as f64).ln() + PEAK_MARGIN_NATS) * energy {
        return None;
    }
    let peak = spectrum.iter().position(|z| z.norm_sqr() == max_power)?;
    let [before, centre, after] =
        [size - 1, 0, 1].map(|step| f64::from(spectrum[(peak + step) % size].norm()));
    let cycles = (peak as f64
        + 0.5 * (after - before) / (2.0 * centre - before - after).max(1e-30))
        / size as f64;
    Some(TAU * (cycles - cycles.round()))
}

/// The unwrapped phase of the blocks' `sums`, smoothed over the span that leave-one-out
/// cross-validation selects; `None` unless that is significantly better than a constant.
fn estimate_phase_noise(sums: &[C64], energy: f64) -> Option<Vec<f64>> {
    let cross_validation_score = |predictions: &[C64]| -> f64 {
        sums.iter()
            .zip(predictions)
            .map(|(sum, predictions)| {
                (sum * predictions.conj()).re / (predictions.norm_sqr() + 1e-30).sqrt()
            })
            .sum()
    };
    let total: C64 = sums.iter().sum();
    let mut predictions: Vec<C64> = sums.iter().map(|sum| total - sum).collect();
    let mut best =
        (cross_validation_score(&predictions) + PHASE_NOISE_STD_DEVS * energy.sqrt(), None);
    let spans = std::iter::successors(Some(1), |span| Some(span * 3))
        .take_while(|span| 3 * span < sums.len());
    for span in spans {
        smooth_leave_one_out(sums, span, &mut predictions);
        let score = cross_validation_score(&predictions);
        if score > best.0 {
            best = (score, Some(span));
        }
    }
    smooth_leave_one_out(sums, best.1?, &mut predictions);
    let unwrap = |phase: &mut f64, (sum, predictions): (&C64, &C64)| {
        let step = (sum + predictions).arg() - *phase;
        *phase += step - TAU * (step / TAU).round();
        Some(*phase)
    };
    Some(sums.iter().zip(&predictions).scan(0.0, unwrap).collect())
}

/// Two-sided exponential smoothing over `span` blocks, without each block's own term.
fn smooth_leave_one_out(sums: &[C64], span: usize, out: &mut [C64]) {
    let decay = (-1.0 / span as f64).exp();
    let (mut before, mut after) = (C64::ZERO, C64::ZERO);
    for (out, sum) in out.iter_mut().zip(sums) {
        (*out, before) = (before, before * decay + sum);
    }
    for (out, sum) in out.iter_mut().zip(sums).rev() {
        (*out, after) = (*out + after, after * decay + sum);
    }
}
