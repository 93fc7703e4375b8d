//! Demodulates segments with a known transmitter's symbol rate, pulse and carrier, and tests that
//! they are its own. This costs a fraction of the full search.

use std::ops::Range;

use mimo_core::Frame;
use mimo_dsp::phase::wrap_cycles;
use mimo_dsp::repetition::Repetitions;
use mimo_dsp::stats::{max_by_score, negative_excess_kurtosis, strongest_channel};
use mimo_dsp::timing::estimate_symbol_times;
use mimo_dsp::{Curve, Spectrum, vector};

use super::baseband::Baseband;
use super::channel::Channel;
use super::conditioning::{ActiveSymbols, MIN_SYMBOLS, normalise_gain};
use super::demodulate::{centre_spectrum, mean_period, measure_power_density};
use super::known_channel::remove_carrier_and_multipath;
use super::plan::PlannedSegment;
use crate::band::Band;
use crate::candidate::SignalCandidate;
use crate::format::SymbolFormat;
use crate::parallel;
use crate::pulse_shape::{self, Shape};
use crate::signal::{Signal, SymbolSegment};
use crate::span::{length, merge_spans};

/// What a segment must show to be a known transmitter's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strictness {
    /// Significant evidence of its symbol clock.
    Significant,
    /// No evidence against it.
    Compatible,
}

/// A segment's symbols, with its symbol rate, its density over one symbol rate, and its PSD.
struct Reception {
    segment: SymbolSegment,
    rate: f64,
    density: f64,
    psd: Vec<f64>,
}

/// A carrier may be this many symbol rates from the known one: well under the eighth by which
/// π/4-QPSK appears offset. Above the second value, the matched filter is centred again.
const MAX_CARRIER_OFFSET: f64 = 0.05;
const MAX_FILTER_OFFSET: f64 = 0.005;
/// The measured symbol rate is within this fraction of the known one, plus this many symbols.
const RATE_TOLERANCE: f64 = 1e-3;
const RATE_TOLERANCE_SYMBOLS: f64 = 0.5;
/// The SNR of the symbol-rate line, per symbol and per unit of roll-off and of kurtosis.
const LINE_SNR_PER_SYMBOL: f64 = 0.2;
/// The clock is tested in blocks of at least this many symbols.
const CLOCK_TEST_SYMBOLS: usize = 1024;
/// Midway between symbols, intersymbol interference lowers the negative excess kurtosis of any
/// linear signal by at least this fraction, and to below this value.
const MIN_KURTOSIS_CONTRAST: f64 = 0.12;
const MAX_MIDPOINT_KURTOSIS: f64 = 0.85;
/// The margin of the clock test, times √count: about two standard errors of that difference.
const CLOCK_TEST_MARGIN: f64 = 2.0;
/// The densities at the two band edges, over this many symbol rates, differ by at most this many
/// nepers (3 dB) plus this many standard errors.
const EDGE_WIDTH: f64 = 0.3;
const MAX_EDGE_IMBALANCE: f64 = 0.7;
const EDGE_DEVIATIONS: f64 = 3.0;
/// The full search's kurtosis is reproduced within this, plus this over the symbol count.
const KURTOSIS_TOLERANCE: f64 = 0.003;
const KURTOSIS_TOLERANCE_SYMBOLS: f64 = 5.0;
/// The two may differ by this many symbols at the edges of a burst.
const MAX_EDGE_SYMBOLS: f64 = 8.0;

/// Whether testing a segment against `b` would add nothing to testing it against `a`.
pub(super) fn is_equivalent(a: &SignalCandidate, b: &SignalCandidate) -> bool {
    let max_distance = 0.5 * MAX_CARRIER_OFFSET * a.signal.symbol_rate.unwrap_or(0.0);
    a.signal.has_same_rate(&b.signal) && a.signal.band.distance(b.signal.band) < max_distance
}

/// Whether the parameters of `candidate` alone give as good symbols as the full search did on its
/// longest segment of `batch`. They do not where the search corrected more, such as a spur.
pub(super) fn is_reproducible(
    channel: &Channel<'_>,
    candidate: &SignalCandidate,
    batch: &[PlannedSegment],
) -> bool {
    let segments = &candidate.signal.symbol_segments;
    let compare = || {
        let searched = max_by_score(segments, |segment| segment.symbols.samples() as f64)?;
        let planned = batch.iter().find(|planned| planned.span.contains(&searched.span.start))?;
        let baseband = channel.read_for_matched_filter(&planned.span);
        let known =
            receive(&baseband, candidate, searched.carrier, Strictness::Compatible)?.segment;
        let [expected, actual] = [searched, &known]
            .map(|s| negative_excess_kurtosis(strongest_channel(s.symbols.rows())));
        let count = known.symbols.samples() as f64;
        // The search leaves out preambles and idle patterns.
        let is_whole = count - searched.symbols.samples() as f64 <= MAX_EDGE_SYMBOLS;
        Some(
            is_whole && expected - actual < KURTOSIS_TOLERANCE + KURTOSIS_TOLERANCE_SYMBOLS / count,
        )
    };
    !candidate.metrics.underfills_band
        && segments.iter().all(|segment| {
            segment.receiver_offsets.is_none()
                && segment.format.kind() == SymbolFormat::default().kind()
        })
        && compare() == Some(true)
}

/// Removes from `pending` the segments of `transmitter`, and returns them as a candidate.
pub(super) fn take_segments(
    channel: &Channel<'_>,
    transmitter: &SignalCandidate,
    pending: &mut Vec<PlannedSegment>,
    strictness: Strictness,
) -> Option<SignalCandidate> {
    let Signal { band, shape, .. } = transmitter.signal;
    let results = parallel::map(&*pending, |segment| {
        let baseband = channel.read_for_matched_filter(&segment.span);
        receive(&baseband, transmitter, band.centre(), strictness)
    });
    let mut is_received = results.iter().map(Option::is_some);
    pending.retain(|_| is_received.next() == Some(false));
    let receptions: Vec<Reception> = results.into_iter().flatten().collect();
    tracing::debug!(
        received = receptions.len(),
        rejected = pending.len(),
        "tested a known transmitter"
    );

    let add = |a: Vec<f64>, b: Vec<f64>| a.iter().zip(b).map(|(a, b)| a + b).collect();
    let psd = receptions.iter().map(|reception| reception.psd.clone()).reduce(add)?;
    let average = |value: &dyn Fn(&Reception) -> f64| {
        let weight = |reception: &Reception| length(&reception.segment.span) as f64;
        receptions.iter().map(|reception| weight(reception) * value(reception)).sum::<f64>()
            / receptions.iter().map(weight).sum::<f64>()
    };
    let mut candidate = transmitter.copy_parameters();
    let signal = &mut candidate.signal;
    let offset = average(&|reception| wrap_cycles(reception.segment.carrier - band.centre()));
    signal.band = Band::around(band.centre() + offset, band.width());
    signal.symbol_rate = Some(average(&|reception| reception.rate));
    signal.power_density = average(&|reception| reception.density) / (1.0 + shape?.rolloff());
    signal.noise_density = channel.context.surroundings.noise_density;
    signal.spectral_snr =
        signal.spectral_snr.take().and(shape).map(|shape| pulse_shape::estimate_snr(&psd, shape));
    signal.symbol_segments = receptions.into_iter().map(|reception| reception.segment).collect();
    signal.bursts = merge_spans(signal.symbol_segments.iter().map(|s| s.span.clone()).collect());
    Some(candidate)
}

/// The symbols of `baseband` near `carrier`, if they are those of `transmitter`.
fn receive(
    baseband: &Baseband,
    transmitter: &SignalCandidate,
    carrier: f64,
    strictness: Strictness,
) -> Option<Reception> {
    let spectrum = Spectrum::new(baseband.frame.view());
    let receive_at =
        |carrier: f64| receive_at_carrier(baseband, &spectrum, transmitter, carrier, strictness);
    let first = receive_at(carrier)?;
    match wrap_cycles(first.segment.carrier - carrier).abs() / first.rate {
        offset if offset > MAX_CARRIER_OFFSET => None,
        offset if offset > MAX_FILTER_OFFSET => receive_at(first.segment.carrier),
        _ => Some(first),
    }
}

fn receive_at_carrier(
    baseband: &Baseband,
    spectrum: &Spectrum,
    transmitter: &SignalCandidate,
    carrier: f64,
    strictness: Strictness,
) -> Option<Reception> {
    let (rate, shape) =
        (transmitter.signal.symbol_rate? / baseband.rate, transmitter.signal.shape?);
    let mixer = Curve::line(0.0, wrap_cycles(carrier - baseband.centre) / baseband.rate);
    let (spectrum, mixer) = centre_spectrum(baseband.frame.view(), spectrum, mixer, rate);
    let carrier =
        carrier + wrap_cycles(baseband.centre + mixer.mean_slope(1.0) * baseband.rate - carrier);
    let psd = pulse_shape::estimate_psd(&spectrum, rate);
    if !pulse_shape::is_compatible_with_rate(&psd) || !is_centred(&spectrum, rate) {
        return None;
    }
    let kurtosis = transmitter.metrics.negative_excess_kurtosis;
    let snr = *pulse_shape::estimate_snr(&psd, shape).end();
    let SampledSymbols { symbols, midpoints, period, span } =
        sample_symbols(baseband, &spectrum, rate, shape, kurtosis, snr)?;
    let count = symbols.samples() as f64;
    if (period * rate - 1.0).abs() > RATE_TOLERANCE + RATE_TOLERANCE_SYMBOLS / count
        || !has_symbol_clock(&symbols, &midpoints, strictness)
    {
        return None;
    }
    let density = measure_power_density(baseband, &spectrum, 0.0, rate);
    let (symbols, offset) = remove_carrier_and_multipath(symbols, midpoints)?;
    let segment = SymbolSegment {
        span,
        carrier: carrier + offset.unwrap_or(0.0) / period * baseband.rate,
        has_carrier_estimate: offset.is_some(),
        receiver_offsets: None,
        format: SymbolFormat::default(),
        symbols,
    };
    Some(Reception { segment, rate: baseband.rate / period, density, psd })
}

/// Whether the two band edges are equally strong, which excludes the aliases of the carrier.
fn is_centred(spectrum: &Spectrum, rate: f64) -> bool {
    let [low, high] = [-0.5, 0.5].map(|edge| spectrum.density(edge * rate, EDGE_WIDTH * rate));
    let deviation = (2.0 / (EDGE_WIDTH * rate * spectrum.sample_count() as f64)).sqrt();
    (high / low).ln().abs() < MAX_EDGE_IMBALANCE + EDGE_DEVIATIONS * deviation
}

/// The matched filter's output at the symbols and midway between them.
struct SampledSymbols {
    symbols: Frame,
    midpoints: Frame,
    /// In samples of the baseband.
    period: f64,
    /// The samples of the capture that they came from.
    span: Range<u64>,
}

/// `None` if there are too few symbols, or a pause among them.
fn sample_symbols(
    baseband: &Baseband,
    spectrum: &Spectrum,
    rate: f64,
    shape: Shape,
    kurtosis: f64,
    snr: f64,
) -> Option<SampledSymbols> {
    let count = spectrum.sample_count() as f64 * rate;
    let line_snr = LINE_SNR_PER_SYMBOL * count * shape.rolloff() * kurtosis;
    let times = estimate_symbol_times(spectrum, rate, shape.rolloff(), line_snr);
    if times.len() < MIN_SYMBOLS {
        return None;
    }
    let filtered = shape.apply_matched_filter(spectrum, rate);
    let symbols = filtered.interpolate(&times);
    let active = ActiveSymbols::detect(&symbols, snr).filter(ActiveSymbols::is_unbroken)?;
    let (times, period) = (&times[active.extent.clone()], mean_period(&times));
    let mid_times: Vec<f64> = times.iter().map(|time| time + period / 2.0).collect();
    let mut midpoints = filtered.interpolate(&mid_times);
    let mut symbols = symbols.view().window(active.extent.clone()).to_frame();
    normalise_gain(&mut symbols, &mut midpoints, &Repetitions::none(times.len()));
    Some(SampledSymbols { symbols, midpoints, period, span: active.locate_extent(baseband, times) })
}

/// Whether the eye is open at the symbols and closed between them, throughout the segment. At
/// another symbol rate, or in an offset or constant-envelope modulation, the two are alike.
fn has_symbol_clock(symbols: &Frame, midpoints: &Frame, strictness: Strictness) -> bool {
    let antenna = max_by_score(0..symbols.antennas(), |&i| vector::mean_power(symbols.row(i)));
    let [symbols, midpoints] = [symbols, midpoints].map(|frame| frame.row(antenna.unwrap_or(0)));
    let block_length = symbols.len().div_ceil((symbols.len() / CLOCK_TEST_SYMBOLS).max(1));
    let sign = if strictness == Strictness::Significant { 1.0 } else { -0.5 };
    let margin = sign * CLOCK_TEST_MARGIN / (block_length as f64).sqrt();
    symbols.chunks(block_length).zip(midpoints.chunks(block_length)).all(|(symbols, midpoints)| {
        let [open, closed] = [symbols, midpoints].map(negative_excess_kurtosis);
        open > 0.0
            && open - closed > MIN_KURTOSIS_CONTRAST * open + margin
            && closed < MAX_MIDPOINT_KURTOSIS
    })
}
