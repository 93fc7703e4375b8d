//! Frequency-shift keying: a constant envelope, and a frequency with two or four levels.

use std::f64::consts::PI;
use std::ops::Range;

use mimo_dsp::stats::{mean, quantile};

use super::fit::{Fit, weigh_pair};
use crate::envelope::Discriminated;
use crate::keying::eye::Eye;
use crate::keying::levels::slice;
use crate::keying::pulses::{PulseTrain, SHORTEST_QUANTILE};
use crate::modulation::Modulation;
use crate::series::{Integral, compute_variance};

/// The phase steps of π/2-BPSK are those of 2FSK with an index of 0.5. Up to this index only the
/// envelope tells them apart,
const MAX_AMBIGUOUS_INDEX: f64 = 0.65;
/// whose excess variance is at least twice this for π/2-BPSK,
const MAX_BINARY_EXCESS_VARIANCE: f64 = 0.008;
/// and at least twice this for π/4-QPSK, whose steps are those of 4FSK with an index of 0.25.
const MAX_QUATERNARY_EXCESS_VARIANCE: f64 = 0.022;
/// Noise makes that variance uncertain, so half of it suffices with this relative amplitude of the
/// envelope at the symbol rate. A roll-off of β gives about β/2π.
const MAX_ENVELOPE_LINE: f64 = 0.03;
/// Beyond this index no linear modulation has two levels, so the envelope may fade quickly.
const MIN_DISTINCT_BINARY_INDEX: f64 = 1.3;
/// Below this index four levels may be phase steps,
const MAX_PHASE_STEP_INDEX: f64 = 0.55;
/// if one has more than this fraction of the symbols,
const MAX_LEVEL_FRACTION: f64 = 0.5;
/// if the outer ones have less than this fraction (sums of three binary steps have 1/4),
const MIN_OUTER_FRACTION: f64 = 0.33;
/// or this fraction lies a level beyond them; QPSK has 1/8 there.
const MAX_FIFTH_LEVEL_FRACTION: f64 = 0.04;
/// At an ambiguous index, a frequency that is on one side for this fraction of the symbols is a constant
/// with impulses: PSK with rectangular pulses, at a multiple of its rate.
const MAX_IMPULSE_BASELINE_FRACTION: f64 = 0.8;
/// The smallest modulation index. Phase noise and ripple give smaller ones.
const MIN_INDEX: f64 = 0.12;
/// An eye has this fraction of the opening that the noise allows, since tones in an analogue message
/// also give half-open eyes. These openings suffice at any noise level.
const MIN_OPENING_FRACTION: f64 = 0.35;
const CLEAR_BINARY_OPENING: f64 = 3.0;
const CLEAR_QUATERNARY_OPENING: f64 = 2.2;
/// Beyond this index, and below this envelope variance (an SNR of 20 dB), four tones have this
/// opening. A hopping tone has less.
const MIN_RESOLVED_INDEX: f64 = 2.0;
const MAX_CLEAN_VARIANCE: f64 = 0.005;
const CLEAR_RESOLVED_OPENING: f64 = 4.0;
/// Two levels without a clock explain at least this fraction of the frequency's variance.
const MIN_SEPARABILITY: f64 = 0.88;
/// And they alternate at least this many times.
const MIN_UNCLOCKED_PULSES: usize = 10;
/// And their distance, in cycles per shortest run, is at least this.
const MIN_UNCLOCKED_INDEX: f64 = 0.9;
/// The RMS error of the index of real MSK transmitters; Bluetooth LE allows 0.45 to 0.55.
const MSK_INDEX_SIGMA: f64 = 0.022;
/// The prior odds, in nats, of MSK against other 2FSK at an index of exactly 0.5.
const MSK_LOG_ODDS: f64 = 4.0;
/// Bursts of one transmitter agree in symbol rate within this fraction,
const RATE_TOLERANCE: f64 = 0.03;
/// and in deviation and carrier within this fraction of the deviation.
const DEVIATION_TOLERANCE: f64 = 0.35;
/// The fraction of the evidence that counts as log odds: the errors of a real signal are dependent.
const EVIDENCE_WEIGHT: f64 = 0.2;
/// The evidence, in nats, that the search over rates and equalisers finds without four levels,
const SEARCH_EVIDENCE: f64 = 12.0;
/// and the log odds of any open eye.
const MIN_LOG_ODDS: f64 = 1.0;

/// The estimates from one burst.
#[derive(Clone, Debug)]
pub struct FskBurst {
    pub span: Range<usize>,
    order: usize,
    symbol_rate: Option<f64>,
    carrier: f64,
    deviation: f64,
    /// The variance of the estimate of `deviation`.
    deviation_variance: f64,
    /// The log-likelihood ratio against a frequency without levels, in nats.
    evidence: f64,
    symbols: Vec<f32>,
}

impl FskBurst {
    /// Tests the `eye` of the burst's frequency, and then two tones that alternate without a clock.
    pub fn fit(burst: &Discriminated, eye: Option<Eye>) -> Option<Self> {
        let clocked = eye.and_then(|eye| Self::from_eye(burst, eye));
        clocked.or_else(|| Self::fit_unclocked(burst))
    }

    /// Tests whether `burst` has the rate and the tones of this one.
    pub fn confirm(&self, burst: &Discriminated, min_opening_ratio: f64) -> Option<Self> {
        let integral = Integral::new(&burst.frequency);
        let eye = Eye::fit(&integral, &burst.is_on, self.symbol_rate?, &[2, 4])?;
        let is_confirmed =
            eye.opening_ratio() > min_opening_ratio && (eye.order <= self.order || eye.is_open());
        Self::from_eye(burst, eye).filter(|other| is_confirmed && self.is_same_transmitter(other))
    }

    fn from_eye(burst: &Discriminated, eye: Eye) -> Option<Self> {
        let (carrier, deviation, deviation_variance) = estimate_tones(&eye);
        let index = 2.0 * deviation / eye.rate / (eye.order - 1) as f64;
        let max_excess_variance = match eye.order {
            2 if index > MIN_DISTINCT_BINARY_INDEX => f64::INFINITY,
            4 if index > MAX_PHASE_STEP_INDEX => f64::INFINITY,
            2 if index < MAX_AMBIGUOUS_INDEX => MAX_BINARY_EXCESS_VARIANCE,
            2 | 4 => MAX_QUATERNARY_EXCESS_VARIANCE,
            _ => return None,
        };
        let upper_fraction = eye.decisions().iter().filter(|&&level| level > 0.0).count() as f64
            / eye.symbols.len() as f64;
        if index < MAX_AMBIGUOUS_INDEX
            && upper_fraction.max(1.0 - upper_fraction) > MAX_IMPULSE_BASELINE_FRACTION
        {
            return None;
        }
        if eye.order == 2 && index < MAX_AMBIGUOUS_INDEX && has_pulse_shaping(burst, eye.rate) {
            return None;
        }
        if eye.order == 4 && index < MAX_PHASE_STEP_INDEX && has_phase_steps(&eye, burst) {
            return None;
        }
        tracing::trace!(eye.order, eye.rate, eye.opening, index, burst.excess_variance, "FSK");
        // Additive noise perturbs the phase, in radians, as much as the relative envelope.
        let noise_limited_opening = PI * index / (2.0 * burst.envelope_variance).sqrt();
        let is_resolved =
            index > MIN_RESOLVED_INDEX && burst.envelope_variance < MAX_CLEAN_VARIANCE;
        let clear_opening = match eye.order {
            2 => CLEAR_BINARY_OPENING,
            _ if is_resolved => CLEAR_RESOLVED_OPENING,
            _ => CLEAR_QUATERNARY_OPENING,
        };
        let is_explained =
            eye.opening > clear_opening.min(MIN_OPENING_FRACTION * noise_limited_opening);
        (index > MIN_INDEX && is_explained && burst.excess_variance < max_excess_variance).then(
            || Self {
                span: burst.span.clone(),
                order: eye.order,
                symbol_rate: Some(eye.rate),
                carrier,
                deviation,
                deviation_variance,
                evidence: eye.evidence(),
                symbols: eye.symbols,
            },
        )
    }

    /// Asynchronous and pulse-width codes: two tones, each held for longer than their distance needs.
    fn fit_unclocked(burst: &Discriminated) -> Option<Self> {
        let train = PulseTrain::fit(&burst.frequency, MIN_SEPARABILITY)?;
        let deviation = f64::from(train.high - train.low) / 2.0;
        let [width, gap] =
            [train.list_widths(), train.list_gaps()].map(|d| quantile(&d, SHORTEST_QUANTILE));
        let tone_distance = 2.0 * deviation * width.min(gap);
        tracing::trace!(train.separability, tone_distance, "unclocked FSK");
        let is_accepted = train.is_significant()
            && train.pulses.len() >= MIN_UNCLOCKED_PULSES
            && tone_distance > MIN_UNCLOCKED_INDEX;
        is_accepted.then(|| Self {
            span: burst.span.clone(),
            order: 2,
            symbol_rate: train.estimate_chip_period().map(f64::recip),
            carrier: train.low.midpoint(train.high).into(),
            deviation,
            deviation_variance: 0.0,
            evidence: 2.0 * train.pulses.len() as f64,
            symbols: Vec::new(),
        })
    }

    pub fn is_same_transmitter(&self, other: &Self) -> bool {
        let rates = self.symbol_rate.zip(other.symbol_rate);
        rates.is_none_or(|(a, b)| (a / b - 1.0).abs() < RATE_TOLERANCE)
            && self.has_same_tones(other)
    }

    pub fn has_same_tones(&self, other: &Self) -> bool {
        let tolerance = DEVIATION_TOLERANCE * self.deviation.max(other.deviation);
        (self.deviation - other.deviation).abs() < tolerance
            && (self.carrier - other.carrier).abs() < 2.0 * tolerance
    }

    pub fn evidence(&self) -> f64 {
        self.evidence
    }
}

/// Whether the envelope varies with the symbol clock at `rate`, as that of π/2-BPSK does.
fn has_pulse_shaping(burst: &Discriminated, rate: f64) -> bool {
    burst.excess_variance > MAX_BINARY_EXCESS_VARIANCE / 2.0
        && burst.envelope_variance > 2.0 * MAX_QUATERNARY_EXCESS_VARIANCE
        && burst.measure_envelope_line(rate) > MAX_ENVELOPE_LINE
}

/// Whether the four levels of `eye` are better explained as the phase steps of PSK. Those of QPSK
/// have a fifth level, and rectangular pulses give a few impulses on one constant frequency.
/// Clipped PSK has a half-open eye and an envelope that still varies.
fn has_phase_steps(eye: &Eye, burst: &Discriminated) -> bool {
    let measure_fraction = |is_counted: &dyn Fn(f32) -> bool| {
        eye.symbols.iter().filter(|&&symbol| is_counted(symbol)).count() as f64
            / eye.symbols.len() as f64
    };
    let is_dominant = |level: f32| {
        measure_fraction(&|symbol| (slice(symbol, 4) - level).abs() < 0.1) > MAX_LEVEL_FRACTION
    };
    let is_binomial = measure_fraction(&|symbol| symbol.abs() > 2.0 / 3.0) < MIN_OUTER_FRACTION;
    let is_linear = burst.excess_variance > MAX_BINARY_EXCESS_VARIANCE / 2.0
        && (is_binomial
            || eye.opening < CLEAR_BINARY_OPENING
            || [-1.0, -1.0 / 3.0, 1.0 / 3.0, 1.0].into_iter().any(is_dominant));
    is_linear || measure_fraction(&|symbol| symbol.abs() > 1.5) > MAX_FIFTH_LEVEL_FRACTION
}

/// The carrier, the outer tones' deviation and its variance, by least squares. The deviation is the
/// sum of the pulse over a symbol and its neighbours, so a Gaussian filter does not reduce it.
fn estimate_tones(eye: &Eye) -> (f64, f64, f64) {
    let decisions = eye.decisions();
    let inner = 1..decisions.len() - 1;
    let own = &decisions[inner.clone()];
    let curvature: Vec<f32> = decisions.array_windows().map(|[a, b, c]| a + c - 2.0 * b).collect();
    let observed = &eye.raw_symbols[inner];
    let covariance = |a: &[f32], b: &[f32]| {
        let products = a.iter().zip(b).map(|(a, b)| f64::from(a * b));
        products.sum::<f64>() / a.len() as f64 - mean(a) * mean(b)
    };
    // The ridge term keeps an alternating preamble, whose regressors are collinear, solvable.
    let (aa, ab, bb) =
        (compute_variance(own), covariance(own, &curvature), compute_variance(&curvature) + 1e-3);
    let (ay, by) = (covariance(own, observed), covariance(&curvature, observed));
    let determinant = (aa * bb - ab * ab).max(f64::MIN_POSITIVE);
    let (deviation, leakage) =
        ((ay * bb - by * ab) / determinant, (by * aa - ay * ab) / determinant);
    let residual = (compute_variance(observed) - deviation * ay - leakage * by).max(0.0);
    let variance = residual * bb / determinant / own.len() as f64;
    (mean(observed) - deviation * mean(own), deviation, variance)
}

/// Pools the `bursts` of one transmitter, of which the first has the most evidence.
pub fn pool_bursts(mut bursts: Vec<FskBurst>) -> Fit {
    let reference = bursts[0].clone();
    bursts.sort_by_key(|burst| burst.span.start);
    let sum_evidence = |order: usize| {
        bursts.iter().filter(|b| b.order == order).map(|b| b.evidence.max(0.0)).sum::<f64>()
    };
    // The preamble and the synchronisation words of 4FSK use only its outer tones.
    let is_quaternary = sum_evidence(4) > EVIDENCE_WEIGHT * sum_evidence(2);
    let order = if is_quaternary { 4 } else { 2 };
    let members =
        || bursts.iter().filter(|b| b.order == order && b.is_same_transmitter(&reference));
    let members: Vec<&FskBurst> =
        members().chain(members().next().is_none().then_some(&reference)).collect();
    let median = |value: &dyn Fn(&FskBurst) -> Option<f64>| {
        let values: Vec<f64> = members.iter().filter_map(|burst| value(burst)).collect();
        (!values.is_empty()).then(|| quantile(&values, 0.5))
    };
    let symbol_rate = median(&|burst| burst.symbol_rate);
    let deviation = median(&|burst| Some(burst.deviation)).unwrap_or(reference.deviation);
    let log_odds = EVIDENCE_WEIGHT * sum_evidence(order);
    let probabilities = match symbol_rate {
        _ if is_quaternary => {
            let log_odds = (log_odds - EVIDENCE_WEIGHT * SEARCH_EVIDENCE).max(MIN_LOG_ODDS);
            weigh_pair(Modulation::Fsk4, Modulation::Fsk2, log_odds)
        }
        None => weigh_pair(Modulation::Fsk2, Modulation::Fm, log_odds),
        Some(rate) => {
            let variance =
                reference.deviation_variance * (2.0 / rate).powi(2) / members.len() as f64;
            let error = 2.0 * deviation / rate - 0.5;
            let spread = MSK_INDEX_SIGMA.powi(2) + variance;
            let dilution = (spread / MSK_INDEX_SIGMA.powi(2)).ln();
            let log_odds = MSK_LOG_ODDS - (error * error / spread + dilution) / 2.0;
            weigh_pair(Modulation::Msk, Modulation::Fsk2, log_odds)
        }
    };
    Fit {
        probabilities,
        carrier: median(&|burst| Some(burst.carrier)).unwrap_or(reference.carrier),
        // Carson's rule.
        bandwidth: symbol_rate.map(|rate| 2.0 * deviation + rate),
        symbol_rate,
        deviation: Some(deviation),
        spans: bursts.iter().map(|burst| burst.span.clone()).collect(),
        symbols: bursts.iter().flat_map(|burst| &burst.symbols).copied().collect(),
        second_tone: None,
    }
}
