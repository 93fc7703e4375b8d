//! The output of an identification.

use mimo_core::{C32, SpaceTimeCode};
use modclass_likelihood::Impairments;
use serde::{Serialize, Serializer};

use crate::decided_segment::DecidedSegment;
use crate::decision::Verdict;
use crate::extent::Burst;
use crate::hypothesis::{SignalParameters, StreamEstimate, Waveform};
use crate::ofdm_estimate::{OfdmParameters, Standard};
use crate::plot::Plot;
use crate::reason::Reason;

/// What was found in one frame, or about one signal of a capture.
///
/// It serialises to the JSON that `mimoscope identify --json` prints, where a field that does not
/// apply is `null`. Rates and frequencies are in Hz, or per sample when `sample_rate` is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Answer {
    /// The file that held the samples, for a caller that read one.
    pub file: Option<String>,
    /// The frame's index from 0, for a caller that has several.
    pub frame: Option<usize>,
    /// For a pool: the indices of the frames that this answer covers.
    #[serde(serialize_with = "serialize_list_or_null")]
    pub frames: Vec<usize>,
    /// The signal's first sample.
    pub start: u64,
    /// The number of samples; the sum over pooled bursts or frames.
    pub length: u64,
    /// The outcome.
    pub verdict: Verdict,
    /// Why the verdict is [`Verdict::Unknown`].
    pub reason: Option<String>,
    /// `reason` as a value. JSON gives its [`code`](Reason::code).
    #[serde(serialize_with = "serialize_code")]
    pub reason_code: Option<Reason>,
    /// What may have degraded the answer, such as clipping.
    pub warnings: Vec<String>,
    /// The waveform family, whatever the verdict, where the signal shows one.
    pub waveform: Option<Waveform>,
    /// The standard of an OFDM signal.
    pub standard: Option<Standard>,
    /// The physical cell identity, for LTE and NR.
    pub cell_id: Option<u16>,
    /// The best candidate, when identified and every stream uses it.
    pub modulation: Option<String>,
    /// The probability of `modulation`.
    pub confidence: Option<f64>,
    /// Each candidate's probability, whatever the verdict; empty with no payload.
    #[serde(serialize_with = "serialize_map_or_null")]
    pub probabilities: Vec<(String, f64)>,
    /// For a cell: each modulation's fraction of the shared channel's occupied resource elements.
    #[serde(serialize_with = "serialize_map_or_null")]
    pub modulation_fractions: Vec<(String, f64)>,
    /// The number of transmit antennas; without pilots or a space-time code, of independent streams.
    pub tx_antennas: Option<usize>,
    /// The probability of each count, from 0 up.
    #[serde(serialize_with = "serialize_list_or_null")]
    pub tx_probabilities: Vec<f64>,
    /// Whether the receiver could not have resolved more than `tx_antennas`.
    pub tx_at_least: Option<bool>,
    /// The space-time block code, when identified and the samples can show whether there is one.
    pub space_time_code: Option<SpaceTimeCode>,
    /// What the fit had to model beyond a flat, static channel. Its units are symbols.
    pub impairments: Option<Impairments>,
    /// The separated streams.
    #[serde(serialize_with = "serialize_list_or_null")]
    pub streams: Vec<StreamAnswer>,
    /// The SNR per symbol, after matched filtering; in the signal's band if it has no symbol rate.
    pub snr_db: Option<f64>,
    /// The signal's mean power on one antenna while it is on, relative to samples of magnitude 1.
    pub power_db: Option<f64>,
    /// The sample rate in Hz.
    pub sample_rate: Option<f64>,
    /// The symbol rate.
    pub symbol_rate: Option<f64>,
    /// The carrier, from the centre of the recording.
    pub carrier_offset: Option<f64>,
    /// The occupied bandwidth.
    pub bandwidth: Option<f64>,
    /// For FSK and FM: from the carrier to the outermost tone.
    pub frequency_deviation: Option<f64>,
    /// The numerology of an OFDM signal.
    pub ofdm: Option<OfdmParameters>,
    /// The RF carrier frequency, where the recording's centre is known.
    pub frequency: Option<f64>,
    /// With pilots: from the frame's first sample to the centre of the first pilot pulse.
    pub delay_symbols: Option<f64>,
    /// Where each burst of a capture's signal lies.
    #[serde(serialize_with = "serialize_list_or_null")]
    pub bursts: Vec<Burst>,
    /// Views of the signal other than its constellations. They are not serialised.
    #[serde(skip)]
    pub plots: Vec<Plot>,
}

/// One separated stream.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StreamAnswer {
    /// The stream's constellation, when identified.
    pub modulation: Option<String>,
    /// The SNR after separation.
    pub snr_db: Option<f64>,
    /// The recovered symbols, on the constellation's scale and up to its rotational symmetry.
    /// JSON gives only their number.
    #[serde(serialize_with = "serialize_length")]
    pub symbols: Vec<C32>,
}

impl Answer {
    /// Presents a decision, with rates and frequencies in Hz if there is a `sample_rate`.
    pub(crate) fn new(
        segment: DecidedSegment,
        sample_rate: Option<f64>,
        centre_frequency: Option<f64>,
    ) -> Self {
        let (decision, hypothesis, extent, measurement, warnings) = segment.into_parts();
        let extent = extent.normalise();
        let mut signal = hypothesis.filter(|_| decision.verdict != Verdict::NoSignal);
        let power = signal.as_ref().and_then(|signal| signal.power).or(measurement.power);
        // A posterior with no count is one that the decision found too broad or rejected.
        let rank = (measurement.count)
            .filter(|_| decision.count.value.is_none() && decision.count.probabilities.is_empty());
        let (ofdm, plots) = (signal.as_mut())
            .map(|signal| (signal.ofdm.take(), std::mem::take(&mut signal.plots)))
            .unwrap_or_default();
        let (parameters, streams, impairments): (SignalParameters, _, Impairments) = signal
            .map(|signal| (signal.parameters, signal.streams, signal.impairments))
            .unwrap_or_default();
        let to_hertz = |per_sample: f64| per_sample * sample_rate.unwrap_or(1.0);
        let residual_offset =
            parameters.residual_carrier_offset.filter(|_| decision.verdict == Verdict::Identified);
        let offsets = parameters.carrier_offset.into_iter().chain(residual_offset);
        let carrier_offset = offsets.reduce(|coarse, residual| coarse + residual).map(to_hertz);
        let to_stream = |(stream, modulation): (StreamEstimate, _)| StreamAnswer {
            modulation,
            snr_db: Some(stream.snr_db),
            symbols: stream.symbols,
        };
        let (modulation, confidence) = decision.modulation.unzip();
        Self {
            file: None,
            frame: None,
            frames: extent.frames,
            start: extent.start,
            length: extent.length,
            verdict: decision.verdict,
            reason: decision.reason.as_ref().map(Reason::to_string),
            reason_code: decision.reason,
            warnings: warnings.iter().map(ToString::to_string).collect(),
            waveform: decision.waveform,
            standard: ofdm.as_ref().and_then(|ofdm| ofdm.standard),
            cell_id: ofdm.as_ref().and_then(|ofdm| ofdm.cell_id),
            ofdm: ofdm.as_ref().map(|ofdm| ofdm.parameters.with_sample_rate(sample_rate)),
            modulation_fractions: ofdm.map(|ofdm| ofdm.modulation_fractions).unwrap_or_default(),
            modulation,
            confidence,
            probabilities: decision.modulation_probabilities,
            tx_antennas: decision.count.value.or(rank.map(|estimate| estimate.rank)),
            tx_probabilities: decision.count.probabilities,
            tx_at_least: rank
                .map(|estimate| estimate.is_lower_bound)
                .or(decision.count.is_lower_bound),
            space_time_code: decision.space_time_code,
            impairments: (!impairments.is_empty()).then_some(impairments),
            streams: streams.into_iter().zip(decision.stream_modulations).map(to_stream).collect(),
            snr_db: decision.snr_db.or(measurement.snr_db),
            power_db: power.map(mimo_core::to_db),
            sample_rate,
            symbol_rate: parameters.symbol_rate.map(to_hertz),
            carrier_offset,
            bandwidth: parameters.bandwidth.map(to_hertz),
            frequency_deviation: parameters.frequency_deviation.map(to_hertz),
            frequency: (sample_rate.and(centre_frequency).zip(carrier_offset))
                .map(|(centre, offset)| centre + offset),
            delay_symbols: parameters.delay_symbols,
            bursts: extent.bursts,
            plots,
        }
    }

    /// The most probable candidate, whatever the verdict.
    pub fn best_candidate(&self) -> Option<&(String, f64)> {
        self.probabilities.iter().rev().max_by(|a, b| a.1.total_cmp(&b.1))
    }
}

fn serialize_list_or_null<T: Serialize, S: Serializer>(
    list: &[T],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    if list.is_empty() { serializer.serialize_none() } else { serializer.collect_seq(list) }
}

fn serialize_map_or_null<S: Serializer>(
    pairs: &[(String, f64)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let entries = pairs.iter().map(|(name, value)| (name, value));
    if pairs.is_empty() { serializer.serialize_none() } else { serializer.collect_map(entries) }
}

fn serialize_length<S: Serializer>(symbols: &[C32], serializer: S) -> Result<S::Ok, S::Error> {
    symbols.len().serialize(serializer)
}

fn serialize_code<S: Serializer>(
    reason: &Option<Reason>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    reason.as_ref().map(Reason::code).serialize(serializer)
}
