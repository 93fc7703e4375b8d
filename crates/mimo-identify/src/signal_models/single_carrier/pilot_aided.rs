//! Frames that open with pilots. The pilots count the antennas and initialise the classifier, and
//! two hypotheses compete for what follows them: a payload, or noise. A payload that contradicts
//! the pilots is classified blindly.

use mimo_core::FrameView;
use modclass_likelihood::{MAX_ANTENNAS, MAX_SYMBOLS, MIN_SYMBOLS, Observation};
use pilot_sync::Burst;

use super::classifier::SymbolClassifier;
use super::recovered;
use crate::correlation::MAX_SYMBOL_AUTOCORRELATION;
use crate::error::Error;
use crate::extent::Extent;
use crate::hypothesis::{GoodnessOfFit, Hypothesis, Score, SymbolTiming, Waveform};
use crate::pilots::{ConsistencyTest, PilotAnalysis, PilotReceiver};
use crate::priors::Priors;
use crate::segment::Detection;
use crate::warning::Warning;

/// The maximum number of symbols to classify of a payload at the noise level, to bound its cost.
const MAX_NOISE_LEVEL_SYMBOLS: usize = 4096;

pub(super) fn fit(
    classifier: &SymbolClassifier,
    receiver: &PilotReceiver,
    frames: &[FrameView<'_>],
    priors: &Priors<'_>,
) -> Result<Vec<Hypothesis>, Error> {
    let timing = match priors.samples_per_symbol {
        Some(_) => SymbolTiming::Known,
        None => match receiver.measure_payload_autocorrelation(frames) {
            autocorrelation if autocorrelation > MAX_SYMBOL_AUTOCORRELATION => return Ok(vec![]),
            autocorrelation => SymbolTiming::Assumed { autocorrelation },
        },
    };
    let (pilots, warning) = receiver.analyse(frames)?;
    let mut hypotheses = fit_payload_and_noise(classifier, &pilots, frames, priors)?;
    let mut blind = fit_without_pilots(classifier, &pilots, &hypotheses, frames, priors)?;
    if let Some(blind) = blind.as_mut().filter(|_| pilots.samples_per_symbol() == 1.0) {
        blind.evidence.timing = timing.clone();
    }
    if !pilots.are_absent()
        && let Some(blind) = blind
    {
        return Ok(vec![blind]);
    }
    let count_model = priors.trained_model.filter(|model| model.counts_by_pilots());
    let predicted = count_model.map(|model| model.predict(&pilots.observe_all()?, None));
    let count_prediction = predicted.transpose()?.and_then(|evidence| evidence.count_prediction);
    for hypothesis in &mut hypotheses {
        let evidence = &mut hypothesis.evidence;
        evidence.timing = timing.clone();
        evidence.count_prediction = count_prediction.clone().or(evidence.count_prediction.take());
        hypothesis.warnings.extend(warning);
    }
    hypotheses.extend(blind);
    Ok(hypotheses)
}

/// An accepted blind fit of the payload, if it contradicts the pilots, or if the `aided` hypotheses
/// were synchronised to pilots that are absent.
fn fit_without_pilots(
    classifier: &SymbolClassifier,
    pilots: &PilotAnalysis<'_>,
    aided: &[Hypothesis],
    frames: &[FrameView<'_>],
    priors: &Priors<'_>,
) -> Result<Option<Hypothesis>, Error> {
    let payloads = pilots.observe_classifiable()?;
    if payloads.is_empty() || (pilots.is_payload_at_noise_level() && pilots.is_payload_weak()) {
        return Ok(None);
    }
    let is_accepted = |fit: &Hypothesis| fit.goodness_of_fit == GoodnessOfFit::Accepted;
    let fit_blindly = |warning| -> Result<_, Error> {
        let mut blind = classify_blindly(classifier, pilots, frames, priors)?.filter(is_accepted);
        blind.iter_mut().for_each(|blind| blind.warnings.push(warning));
        Ok(blind)
    };
    if pilots.are_absent() {
        let is_needed = pilots.evidence().synchronised_payload
            && priors.samples_per_symbol.is_some()
            && aided.iter().any(|fit| fit.goodness_of_fit != GoodnessOfFit::NoPayload);
        return if is_needed { fit_blindly(Warning::PilotsNotFound) } else { Ok(None) };
    }
    // The other methods are published detectors, whose decisions are reported as they are.
    if !pilots.has_posterior() {
        return Ok(None);
    }
    let test = ConsistencyTest::new(pilots, &payloads);
    if aided.iter().any(|fit| is_accepted(fit) && !test.needs_blind_fit(fit)) {
        return Ok(None);
    }
    Ok(fit_blindly(Warning::PilotMismatch)?.filter(|blind| test.is_contradicted_by(blind)))
}

/// Classifies what follows the pilot interval, with no timing, offset or channel from the pilots.
/// `None` if no linear modulation is detected there.
fn classify_blindly(
    classifier: &SymbolClassifier,
    pilots: &PilotAnalysis<'_>,
    frames: &[FrameView<'_>],
    priors: &Priors<'_>,
) -> Result<Option<Hypothesis>, Error> {
    let (sps, max_symbols) = (pilots.samples_per_symbol(), select_max_symbols(pilots));
    let payloads = pilots.bursts().iter().zip(frames).filter_map(|(burst, frame)| {
        let start = burst.delay_symbols + burst.pilots.samples() as f64;
        let symbol_count = burst.payload.samples().min(max_symbols);
        let end = start + symbol_count as f64;
        (symbol_count >= MIN_SYMBOLS)
            .then(|| frame.window((start * sps) as usize..(end * sps) as usize))
    });
    if sps == 1.0 {
        let payloads: Vec<_> = payloads.map(Observation::blind).collect();
        let mut hypothesis = classifier.classify(&payloads, 1.0, priors.trained_model)?;
        hypothesis.parameters.symbol_rate = Some(1.0);
        return Ok(Some(hypothesis));
    }
    let settings = blind_sync::Settings {
        samples_per_symbol: Some(sps),
        rolloff: priors.rolloff,
        ..Default::default()
    };
    let mut signals = Vec::new();
    for payload in payloads {
        let detected = blind_sync::analyse(&payload, &settings, &|_| ())?.signals;
        signals.extend(
            detected.into_iter().find(|each| each.waveform == blind_sync::Waveform::Linear),
        );
    }
    let symbol_segments: Vec<_> =
        signals.iter().flat_map(|signal| &signal.symbol_segments).collect();
    let Some(signal) = signals.first().filter(|_| !symbol_segments.is_empty()) else {
        return Ok(None);
    };
    recovered::fit(classifier, Detection { signal, symbol_segments: &symbol_segments }, priors)
        .map(Some)
}

fn select_max_symbols(pilots: &PilotAnalysis<'_>) -> usize {
    if pilots.is_payload_at_noise_level() { MAX_NOISE_LEVEL_SYMBOLS } else { MAX_SYMBOLS }
}

/// The hypotheses about what follows the pilots that its power and its fit leave open.
fn fit_payload_and_noise(
    classifier: &SymbolClassifier,
    pilots: &PilotAnalysis<'_>,
    frames: &[FrameView<'_>],
    priors: &Priors<'_>,
) -> Result<Vec<Hypothesis>, Error> {
    let is_at_noise_level = pilots.is_payload_at_noise_level();
    let max_symbols = select_max_symbols(pilots);
    let mut payloads = pilots.observe_classifiable()?;
    payloads.iter_mut().for_each(|each| each.payload = each.payload.window(0..max_symbols));
    if payloads.is_empty() {
        return Ok(vec![build_pilots_only(pilots, frames, None)]);
    }
    let symbol_rate = pilots.samples_per_symbol().recip();
    let fit = classifier.classify(&payloads, symbol_rate, priors.trained_model)?;

    let is_noise_only = fit.goodness_of_fit == GoodnessOfFit::NoiseOnly;
    let may_be_named = fit.goodness_of_fit == GoodnessOfFit::Accepted
        || (fit.evidence.modulation_prediction.is_some() && !is_noise_only);
    let excludes_payload = if may_be_named && is_at_noise_level && !pilots.are_absent() {
        // Given the pilots' channel, the classifier may fit a weak stream to noise.
        let blind: Vec<_> = payloads.iter().map(|each| Observation::blind(each.payload)).collect();
        classifier.classify(&blind, symbol_rate, None)?.goodness_of_fit == GoodnessOfFit::NoiseOnly
    } else {
        is_noise_only && pilots.antenna_count() == 0
    };

    let mut hypotheses = Vec::new();
    if excludes_payload || (is_at_noise_level && pilots.antenna_count() > 0) {
        let recounted = pilots.recount_with_trailing_noise()?;
        hypotheses.push(build_pilots_only(
            recounted.as_ref().unwrap_or(pilots),
            frames,
            Some(&fit),
        ));
    }
    if !excludes_payload {
        // At the noise level, only a fit that is accepted shows that there is a payload.
        let score = if is_at_noise_level { Score::ASSUMED } else { Score::SUPPORTED };
        hypotheses.push(build_with_payload(pilots, frames, Hypothesis { score, ..fit }));
    }
    Ok(hypotheses)
}

fn build_with_payload(
    pilots: &PilotAnalysis<'_>,
    frames: &[FrameView<'_>],
    mut hypothesis: Hypothesis,
) -> Hypothesis {
    let evidence = pilots.evidence();
    if evidence.are_absent {
        hypothesis
            .warnings
            .extend((!evidence.synchronised_payload).then_some(Warning::PilotsNotFound));
    } else {
        // The fit refines a posterior over the count, but not a hard decision.
        if hypothesis.goodness_of_fit == GoodnessOfFit::NoiseOnly || !pilots.has_posterior() {
            hypothesis.count = Some(evidence.count.clone());
        }
        if let Some(estimate) = &mut hypothesis.count {
            estimate.is_lower_bound = estimate.count == pilots.max_antenna_count();
        }
        set_burst_parameters(&mut hypothesis, pilots, frames);
    }
    hypothesis.evidence.pilots = Some(evidence);
    hypothesis
}

/// The hypothesis that no payload follows the pilots. It keeps the candidates' probabilities from
/// `payload_fit`, which are reported whatever the verdict.
fn build_pilots_only(
    pilots: &PilotAnalysis<'_>,
    frames: &[FrameView<'_>],
    payload_fit: Option<&Hypothesis>,
) -> Hypothesis {
    let (evidence, waveform) = (pilots.evidence(), Some(Waveform::SingleCarrier));
    let mut hypothesis = Hypothesis::new(waveform, Score::SUPPORTED, GoodnessOfFit::NoPayload);
    if let Some(fit) = payload_fit {
        hypothesis.modulation = fit.modulation.clone();
        hypothesis.evidence.modulation_prediction = fit.evidence.modulation_prediction.clone();
    }
    if pilots.antenna_count() > 0 {
        hypothesis.snr_db = pilots.estimate_snr_db();
        let exceeds_limit = |burst: &Burst| {
            burst.payload.antennas() > MAX_ANTENNAS && burst.payload.samples() >= MIN_SYMBOLS
        };
        if pilots.bursts().iter().any(exceeds_limit) {
            hypothesis.warnings.push(Warning::PayloadAntennaLimit);
        }
    }
    if !evidence.are_absent {
        set_burst_parameters(&mut hypothesis, pilots, frames);
    }
    hypothesis.count = Some(evidence.count.clone());
    hypothesis.evidence.pilots = Some(evidence);
    hypothesis
}

/// Sets the bursts' location in time and frequency.
fn set_burst_parameters(
    hypothesis: &mut Hypothesis,
    pilots: &PilotAnalysis<'_>,
    frames: &[FrameView<'_>],
) {
    let (bursts, sps) = (pilots.bursts(), pilots.samples_per_symbol());
    let is_oversampled = sps > 1.0;
    let mean_offset =
        bursts.iter().map(|burst| burst.carrier_offset).sum::<f64>() / bursts.len() as f64;
    let parameters = &mut hypothesis.parameters;
    parameters.carrier_offset = (is_oversampled || mean_offset != 0.0).then_some(mean_offset / sps);
    parameters.symbol_rate = Some(sps.recip());
    parameters.bandwidth = bursts[0].rolloff.map(|rolloff| (1.0 + rolloff) / sps);
    parameters.delay_symbols =
        (bursts.len() == 1 || !is_oversampled).then_some(bursts[0].delay_symbols);
    // A pulse begins half a symbol before its centre.
    let lead_symbols = if is_oversampled { 0.5 } else { 0.0 };
    let has_payload = hypothesis.goodness_of_fit != GoodnessOfFit::NoPayload;
    let to_span = |(burst, frame): (&Burst, &FrameView<'_>)| {
        let payload_length = if has_payload { burst.payload.samples() } else { 0 };
        let to_sample = |symbols: f64| {
            (((burst.delay_symbols + symbols - lead_symbols) * sps) as u64)
                .min(frame.samples() as u64)
        };
        to_sample(0.0)..to_sample((burst.pilots.samples() + payload_length) as f64)
    };
    let spans: Vec<_> = bursts.iter().zip(frames).map(to_span).collect();
    // Each span is in a frame of its own, so they are not listed as bursts of one capture.
    hypothesis.extent = Some(Extent { bursts: Vec::new(), ..Extent::from_spans(&spans) });
}
