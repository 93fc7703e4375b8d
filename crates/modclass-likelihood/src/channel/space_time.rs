//! Recognises and decodes orthogonal space-time block codes.
//!
//! The matched-filter decoder is linear in the real and imaginary parts of the channel, so the
//! channel that captures most energy is a principal eigenvector (Shahbazpanahi, Gershman and
//! Manton 2005). The fourth-order cumulant resolves what that leaves ambiguous.

use mimo_core::simd::LANES;
use mimo_core::{C32, C64, Frame, FrameView, Matrix, SpaceTimeCode, argmax, to_c32};
use mimo_dsp::peak::maximise_locally;
use mimo_dsp::spectral_line::interpolate_frequency;
use mimo_dsp::vector::{mean_power, mean_square, total_power};
use mimo_dsp::{fft, shift_carrier};
use tracing::debug;

use super::basis::{add_rows, normalise};
use super::dependence::compute_excess_log_ratio;
use super::score::{Score, damp};
use super::whitened::WhitenedFrame;
use crate::autoregressive;
use crate::frame_evidence::{FrameEvidence, LOG_SCORE_FLOOR};
use crate::ica::optimal_givens_rotation;
use crate::kernels::{Rows, dot_per_block, mix_rows, pair_moments, to_samples};
use crate::limits::MIN_SYMBOLS;

/// One code, alignment and carrier offset, with its second-order fit.
struct Decoder {
    code: SpaceTimeCode,
    /// The index of the first symbol of a block.
    offset: usize,
    /// The decoded symbols, block position after block position, for an orthonormal basis of the
    /// channels that fit equally well.
    outputs: Rows,
    /// The log evidence for Gaussian symbols, over that of uncoded Gaussian samples.
    log_evidence: f64,
}

/// The largest number of antennas of a code, and so of signal dimensions.
pub(super) const MAX_DIMENSION: usize = 4;
/// The lags at which the codes repeat a symbol with and without conjugation.
const CONJUGATE_LAGS: [usize; 2] = [1, 4];
/// The threshold on the pseudo-correlation's log likelihood ratio, at a false-alarm probability
/// below e⁻¹⁰ per frequency.
const MIN_LOG_RATIO_NATS: f64 = 10.0;
/// The threshold on the kurtosis that a Givens rotation removes, times the number of blocks.
const MIN_KURTOSIS_GAIN: f64 = 4.0;
/// The rotated pairs must be this many standard deviations from Gaussian.
const MIN_CUMULANT_STD_DEVS: f64 = 4.0;
/// The evidence that the search over alignments and channels finds in Gaussian samples, in nats.
const SELECTION_BIAS_NATS: f64 = 10.0;
/// The prior odds against a code, in nats.
const CODE_PENALTY_NATS: f64 = 5.0;
/// Decoders this far behind the best by second-order evidence, in nats, are not run.
const PRUNING_MARGIN_NATS: f64 = 15.0;
/// Channels that capture this fraction of the best one's energy fit equally well.
const MIN_AMBIGUOUS_ENERGY: f64 = 0.95;
/// Limits the SNR that a noiseless frame can show to 60 dB.
const MIN_NOISE_FRACTION: f64 = 1e-6;
/// The first step of the carrier search, in cycles per frame.
const CARRIER_STEP_CYCLES: f64 = 0.02;
/// Divides the candidates' scores, since the channel was not fitted to any of them.
const TEMPERATURE: f64 = 3.0;
const CUMULANT_STEPS: usize = 16;

/// The carrier offset, in cycles per symbol, at which E y[n] y[n + lag]ᵀ is significant: the
/// signature of a code on several receivers.
pub(super) fn detect_conjugate_repetition(frame: &WhitenedFrame) -> Option<f64> {
    let rows = &frame.rows[..frame.signal_dimension.min(MAX_DIMENSION)];
    let size = fft::next_fast_length(4 * frame.len().div_ceil(LANES));
    let detect = |lag: usize| {
        let early = Rows::from_windows(rows, 0..frame.len() - lag);
        let late = Rows::from_windows(rows, lag..frame.len()).into_conjugate();
        let mut spectra = vec![C32::ZERO; rows.len().pow(2) * size];
        for (pair, spectrum) in spectra.chunks_mut(size).enumerate() {
            let sums = dot_per_block(early.row(pair / rows.len()), late.row(pair % rows.len()));
            spectrum.iter_mut().zip(sums).for_each(|(out, sum)| *out = to_c32(sum));
        }
        fft::forward(&mut spectra, size);
        let powers = total_power(spectra.chunks(size)).into_iter();
        let periodogram: Vec<f64> =
            powers.map(|power| f64::from(power) / frame.len() as f64).collect();
        let peak = argmax(&periodogram);
        let line = interpolate_frequency(peak as isize, size, |bin| periodogram[bin].sqrt());
        let log_ratio = compute_excess_log_ratio(periodogram[peak], rows.len().pow(2) as f64);
        (log_ratio, (line - line.round()) / (2 * LANES) as f64)
    };
    let best = CONJUGATE_LAGS.map(detect).into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|best| best.0 > MIN_LOG_RATIO_NATS).map(|best| best.1)
}

/// Whether rotating the pairs (y[n], y*[n + 1]) makes them less Gaussian: the signature of
/// Alamouti's code on one receiver, where it has no second-order one.
pub(super) fn has_mixed_pairs(frame: &WhitenedFrame, carrier_offset: f64) -> bool {
    let mut row = frame.rows[0].clone();
    shift_carrier(&mut row, -carrier_offset);
    (0..2).any(|offset| {
        let (pairs, _) = row[offset..].as_chunks::<2>();
        let a = Rows::from_samples(&pairs.iter().map(|pair| pair[0]).collect::<Vec<_>>());
        let b = Rows::from_samples(&pairs.iter().map(|pair| pair[1].conj()).collect::<Vec<_>>());
        let (gain, _) = optimal_givens_rotation(&pair_moments(a.row(0), b.row(0), pairs.len()));
        let cumulants = [a, b].map(|row| Score::from_cumulant(&normalise(&row), true).curvature);
        // The sum of two Gaussian rows' cumulants has the variance 8 / n.
        let z_score = (gain + cumulants[0] + cumulants[1]) * (pairs.len() as f64 / 8.0).sqrt();
        gain * pairs.len() as f64 > MIN_KURTOSIS_GAIN && z_score > MIN_CUMULANT_STD_DEVS
    })
}

/// The evidence under the best code, whose decoded symbols `evaluate` classifies, and the log
/// evidence of the whole model. `None` if no code fits the second-order statistics.
pub(super) fn fit_space_time_code(
    frame: &WhitenedFrame,
    carrier_offset: f64,
    flat: &FrameEvidence,
    evaluate: &dyn Fn(FrameView<'_>) -> FrameEvidence,
) -> Option<(FrameEvidence, f64)> {
    let rows = prepare_rows(frame, carrier_offset);
    let alignments = SpaceTimeCode::CODES
        .into_iter()
        .flat_map(|code| (0..code.block_length()).map(move |offset| (code, offset)));
    let mut decoders: Vec<Decoder> =
        alignments.filter_map(|(code, offset)| Decoder::new(frame, &rows, code, offset)).collect();
    decoders.sort_by(|a, b| b.log_evidence.total_cmp(&a.log_evidence));
    let is_plausible = |decoder: &&Decoder| {
        // Alamouti's code fills one receiver's dimensions, and so has no second-order evidence.
        if decoder.code == SpaceTimeCode::Alamouti && frame.rows.len() == 1 {
            return true;
        }
        // Real-valued symbols fill half of a code's dimensions, so second-order evidence can favour
        // a code of lower rate. Each code then competes only with its own alignments.
        let best = decoders.iter().find(|other| !frame.is_improper || other.code == decoder.code);
        let threshold = best.map_or(0.0, |best| best.log_evidence - PRUNING_MARGIN_NATS);
        decoder.log_evidence > threshold.max(0.0)
    };
    let refine = |decoder: &Decoder| {
        let fit_at = |carrier| {
            Decoder::new(frame, &prepare_rows(frame, carrier), decoder.code, decoder.offset)
        };
        let objective = |carrier| fit_at(carrier).map_or(0.0, |decoder| decoder.log_evidence);
        let carrier = match decoder.log_evidence > 0.0 {
            true => maximise_locally(
                carrier_offset,
                CARRIER_STEP_CYCLES / frame.len() as f64,
                objective,
            ),
            false => carrier_offset,
        };
        Some((fit_at(carrier)?, carrier))
    };

    let coloured_log_evidence: f64 =
        frame.signal_rows().iter().map(|row| autoregressive::log_evidence(row)).sum();
    let mut fits = Vec::new();
    for (decoder, carrier) in decoders.iter().filter(is_plausible).filter_map(refine) {
        for symbols in decoder.decode(frame.is_improper || frame.rows.len() == 1) {
            let mut evidence = evaluate(symbols.view());
            evidence.streams.iter_mut().for_each(|stream| stream.fit.carrier_offset = carrier);
            let log_evidence = decoder.log_evidence + evidence.non_gaussian_log_evidence;
            debug!(code = %decoder.code, decoder.offset, log_evidence, "space-time code");
            // A decoder turns coloured Gaussian noise into improper noise, which resembles PAM.
            let improper: f64 = symbols.rows().map(compute_improper_log_evidence).sum();
            let has_one_modulation =
                evidence.mixed < evidence.candidates[argmax(&evidence.candidates)];
            if evidence.streams.len() == symbols.antennas()
                && has_one_modulation
                && evidence.non_gaussian_log_evidence > improper + SELECTION_BIAS_NATS
                && log_evidence > coloured_log_evidence
            {
                fits.push((decoder.code, evidence, log_evidence));
            }
        }
    }
    let mut counts = vec![LOG_SCORE_FLOOR; flat.counts.len().max(MAX_DIMENSION + 1)];
    for (code, _, log_evidence) in &fits {
        counts[code.antenna_count()] = log_evidence.max(counts[code.antenna_count()]);
    }
    let (code, decoded, log_evidence) = fits.into_iter().max_by(|a, b| a.2.total_cmp(&b.2))?;
    let evidence = FrameEvidence {
        candidates: decoded.candidates.iter().map(|score| score / TEMPERATURE).collect(),
        mixed: LOG_SCORE_FLOOR,
        log_likelihoods: decoded.log_likelihoods,
        non_gaussian_log_evidence: decoded.non_gaussian_log_evidence,
        streams: decoded.streams,
        counts,
        // The decoder gathers the energy of all receivers, and of every slot that holds a symbol.
        snr: decoded.snr * compute_rate(code) / frame.rows.len() as f64,
        space_time_code: Some(code),
        ..flat.copy_frame_statistics()
    };
    Some((evidence, log_evidence))
}

impl Decoder {
    /// `None` if the frame holds too few blocks.
    fn new(
        frame: &WhitenedFrame,
        rows: &[Vec<C32>],
        code: SpaceTimeCode,
        offset: usize,
    ) -> Option<Self> {
        let block_count = (frame.len() - offset) / code.block_length();
        if block_count * code.symbols_per_block() < MIN_SYMBOLS {
            return None;
        }
        let responses = compute_unit_responses(rows, code, offset, block_count);
        let mut gram = responses.covariance();
        gram.as_mut_slice().iter_mut().for_each(|entry| entry.im = 0.0);
        let (energies, vectors) = gram.eigen_hermitian()?;
        let dimension =
            energies.iter().filter(|&&e| e > MIN_AMBIGUOUS_ENERGY * energies[0]).count();
        let weights = Matrix::from_fn(dimension, vectors.rows(), |r, c| {
            (vectors[(c, r)].re / energies[r].sqrt()).into()
        });

        // Per symbol period, the signal occupies `rate` of the `rank` dimensions.
        let (rank, rate, total) =
            (frame.rows.len() as f64, compute_rate(code), frame.total_power());
        let used = offset..offset + block_count * code.block_length();
        let unused_power = frame.powers[rows.len()..].iter().sum::<f64>() / total;
        let used_power: f64 = rows.iter().map(|row| mean_power(&row[used.clone()])).sum();
        let scale = (used_power + unused_power).recip();
        let signal = energies[0] * scale;
        let noise = ((1.0 - rate * signal) / (rank - rate).max(f64::MIN_POSITIVE))
            .clamp(MIN_NOISE_FRACTION, 1.0);
        let uncoded: f64 = frame.powers.iter().map(|power| (power / total).ln()).sum();
        let length = frame.len() as f64;
        // BIC, for the channel's parameters beyond those of one transmit antenna.
        let penalty = CODE_PENALTY_NATS + rank * (code.antenna_count() - 1) as f64 * length.ln();
        let log_evidence =
            length * (uncoded - rate * signal.ln() - (rank - rate) * noise.ln()) - penalty;
        Some(Self { code, offset, outputs: mix_rows(&weights, &responses), log_evidence })
    }

    /// The symbols as one row. Where the channel is ambiguous, each position in a block may keep a
    /// phase of its own, so they are also given as a row per position.
    fn decode(&self, may_be_real: bool) -> Vec<Frame> {
        let dimension = self.outputs.row_count();
        let minimise = |start: usize| {
            let mut output = Rows::from_samples(&to_samples(self.outputs.series(start)));
            let mut score = Score::from_cumulant(&output, may_be_real);
            for _ in 0..CUMULANT_STEPS {
                let target = damp(&output, &score.compute_target(&output).0);
                let correlation = target.correlation(&self.outputs);
                let weights: Vec<C64> = correlation.row(0).iter().map(|c| c.re.into()).collect();
                output =
                    normalise(&add_rows(Rows::zeros(1, output.len()), &weights, &self.outputs));
                score = Score::from_cumulant(&output, may_be_real);
            }
            (score.curvature, to_samples(output.series(0)))
        };
        let best = (0..dimension).map(minimise).max_by(|a, b| a.0.total_cmp(&b.0));
        let symbols = best.map(|best| best.1).unwrap_or_default();
        let row_counts = [1, self.code.symbols_per_block()].into_iter().take(dimension);
        let frames = row_counts.filter_map(|row_count| Frame::new(symbols.clone(), row_count).ok());
        frames.filter(|frame| frame.samples() >= MIN_SYMBOLS).collect()
    }
}

/// The log likelihood ratio of an improper Gaussian over a circular one, which is −½ ln(1 − ρ²)
/// per sample for the circularity coefficient ρ.
fn compute_improper_log_evidence(row: &[C32]) -> f64 {
    let circularity = mean_square(row).norm() / mean_power(row);
    -0.5 * row.len() as f64 * (1.0 - circularity.powi(2)).max(MIN_NOISE_FRACTION).ln()
}

/// Symbols per time slot.
fn compute_rate(code: SpaceTimeCode) -> f64 {
    code.symbols_per_block() as f64 / code.block_length() as f64
}

/// The strongest directions, in which noise is white again, as fractions of the frame's amplitude
/// and without the carrier.
fn prepare_rows(frame: &WhitenedFrame, carrier_offset: f64) -> Vec<Vec<C32>> {
    let prepare = |(row, power): (&Vec<C32>, &f64)| {
        let amplitude = (power / frame.total_power()).sqrt() as f32;
        let mut row: Vec<C32> = row.iter().map(|z| z * amplitude).collect();
        shift_carrier(&mut row, -carrier_offset);
        row
    };
    frame.rows.iter().zip(&frame.powers).take(MAX_DIMENSION).map(prepare).collect()
}

/// The decoder's output for a channel of 1 or j from one transmit antenna to one row, for each.
fn compute_unit_responses(
    rows: &[Vec<C32>],
    code: SpaceTimeCode,
    offset: usize,
    block_count: usize,
) -> Rows {
    let scale = (code.repetition_count() as f32).sqrt().recip();
    let row_count = 2 * rows.len() * code.antenna_count();
    let mut responses = Frame::zeros(row_count, code.symbols_per_block() * block_count);
    for (index, response) in responses.rows_mut().enumerate() {
        let gain = [C32::ONE, C32::I][index % 2];
        let (row, antenna) = (&rows[index / 2 % rows.len()], index / 2 / rows.len());
        for (slot, entries) in code.matrix().iter().enumerate() {
            let Some(entry) = entries[antenna] else { continue };
            let weight = gain.conj() * f32::from(entry.sign) * scale;
            let outputs = &mut response[entry.symbol_index * block_count..][..block_count];
            let samples = row[offset + slot..].iter().step_by(code.block_length());
            for (output, sample) in outputs.iter_mut().zip(samples) {
                *output += if entry.conjugate { (weight * sample).conj() } else { weight * sample };
            }
        }
    }
    Rows::scaled(responses.view(), 1.0)
}
