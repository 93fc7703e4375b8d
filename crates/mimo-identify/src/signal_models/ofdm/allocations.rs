//! The modulation of equalised resource elements, by likelihood.

use mimo_core::{Constellation, Modulation, argmax, softmax, to_db};
use mimo_dsp::stats::quantile;
use ofdm_sync::{Allocation, ConstellationFit, Layer, Payload, Transmission};

use crate::hypothesis::{Candidate, CountEstimate, GoodnessOfFit, Hypothesis, StreamEstimate};
use crate::reason::Reason;

/// The allocations that are classified, evenly spread. A fraction is then accurate to 3%.
const MAX_ALLOCATIONS: usize = 256;
/// The log-likelihood ratio against Gaussian symbols, in nats, that a constellation needs.
const MIN_LOG_LIKELIHOOD_RATIO: f64 = 12.0;
/// The squared minimum distance over the noise variance from which points are distinct. Below it,
/// any dense constellation fits any other.
const RESOLVED_DISTANCE_SNR: f64 = 7.0;
/// Down to this ratio, the points still ripple the density by 4%, which a long allocation shows.
const MIN_DISTANCE_SNR: f64 = 2.5;
/// The log-likelihood ratio over every other candidate, in nats, that such an allocation needs.
const MIN_MARGIN: f64 = 7.0;
/// The elements on which a signalled modulation is tried first: one Wi-Fi symbol, which usually
/// confirms it.
const CONFIRMATION_ELEMENTS: usize = 48;
/// The symbols of a stream that are kept for output.
const MAX_STREAM_SYMBOLS: usize = 1 << 16;

/// An allocation whose points are distinct.
struct Resolved<'a> {
    allocation: &'a Allocation,
    /// The index of the best candidate.
    best: usize,
    fit: ConstellationFit,
    /// For each candidate.
    log_likelihood_ratios: Vec<f64>,
}

/// Sets the goodness of fit, the posterior and the streams of `hypothesis`, and returns the
/// fraction of the elements that has each modulation. Only a name in `selected` is given.
pub(super) fn name_modulation(
    transmission: &Transmission,
    selected: &[Constellation],
    hypothesis: &mut Hypothesis,
) -> Vec<(String, f64)> {
    let mut fractions = Vec::new();
    match (&transmission.payload, transmission.signalled.modulation) {
        (Payload::Equalised { candidates, allocations }, signalled) if !allocations.is_empty() => {
            hypothesis.weight = Some(count_elements(allocations.iter()));
            match signalled {
                Some(modulation) => {
                    confirm_signalled(modulation, candidates, allocations, hypothesis)
                }
                None => fractions = classify_allocations(candidates, allocations, hypothesis),
            }
        }
        (Payload::Inseparable, Some(modulation)) => {
            hypothesis.modulation.candidates = vec![create_candidate(modulation, 1.0)];
            hypothesis.goodness_of_fit = GoodnessOfFit::Accepted;
        }
        (Payload::Inseparable, None) => {
            hypothesis.goodness_of_fit = GoodnessOfFit::Rejected(Reason::InseparableLayers);
        }
        (Payload::Unresolved, _) => {
            hypothesis.goodness_of_fit = GoodnessOfFit::Rejected(Reason::UnresolvedSubcarriers);
        }
        _ => {
            hypothesis.goodness_of_fit = GoodnessOfFit::NoPayload;
            // Synchronisation signals alone, as in an idle NR cell, show at least one antenna.
            hypothesis.count.get_or_insert_with(|| CountEstimate {
                count: 1,
                probabilities: vec![0.0, 1.0],
                is_lower_bound: true,
            });
        }
    }
    let is_selected = |best: &Candidate| selected.iter().any(|other| other.name() == best.name);
    if hypothesis.goodness_of_fit == GoodnessOfFit::Accepted
        && !hypothesis.modulation.best().is_some_and(is_selected)
    {
        hypothesis.goodness_of_fit = GoodnessOfFit::Rejected(Reason::NoConstellationFits);
    }
    fractions
}

/// Accepts the `signalled` modulation unless the symbols clearly have another.
fn confirm_signalled(
    signalled: Modulation,
    candidates: &[Modulation],
    allocations: &[Allocation],
    hypothesis: &mut Hypothesis,
) {
    let is_contradicted = |allocation: &Allocation| {
        let Layer { symbols, noise_variances } = &allocation.layer;
        let head = Layer {
            symbols: symbols.iter().take(CONFIRMATION_ELEMENTS).copied().collect(),
            noise_variances: noise_variances.iter().take(CONFIRMATION_ELEMENTS).copied().collect(),
        };
        let is_decisive =
            |fit: ConstellationFit| fit.log_likelihood_ratio > MIN_LOG_LIKELIHOOD_RATIO;
        if head.fit_constellation(signalled).is_some_and(is_decisive) {
            return false;
        }
        let fit = allocation.layer.fit_constellation(signalled);
        let ratio = fit.map_or(0.0, |fit| fit.log_likelihood_ratio);
        ratio < MIN_LOG_LIKELIHOOD_RATIO
            && resolve(allocation, candidates).is_some_and(|other| {
                other.fit.log_likelihood_ratio > ratio + MIN_LOG_LIKELIHOOD_RATIO
            })
    };
    hypothesis.goodness_of_fit = match allocations.iter().all(is_contradicted) {
        true => GoodnessOfFit::Rejected(Reason::NoConstellationFits),
        false => GoodnessOfFit::Accepted,
    };
    hypothesis.modulation.candidates = vec![create_candidate(signalled, 1.0)];
    hypothesis.streams = collect_streams(allocations.iter().map(|a| (a, 1.0)), Some(signalled));
}

/// Names the modulation that most elements have, unless more are unresolved.
fn classify_allocations(
    candidates: &[Modulation],
    allocations: &[Allocation],
    hypothesis: &mut Hypothesis,
) -> Vec<(String, f64)> {
    // An odd step visits every layer.
    let examined = allocations.iter().step_by(allocations.len().div_ceil(MAX_ALLOCATIONS) | 1);
    let resolved: Vec<Resolved<'_>> =
        examined.clone().filter_map(|a| resolve(a, candidates)).collect();
    let total = count_elements(examined).max(1.0);
    let select = |index: usize| resolved.iter().filter(move |resolved| resolved.best == index);
    let fractions: Vec<f64> = (0..candidates.len())
        .map(|index| count_elements(select(index).map(|resolved| resolved.allocation)) / total)
        .collect();
    let (best, unresolved) = (argmax(&fractions), 1.0 - fractions.iter().sum::<f64>());
    if fractions.get(best).is_some_and(|&fraction| fraction >= unresolved) {
        let pool = |index: usize| select(best).map(|r| r.log_likelihood_ratios[index]).sum();
        let probabilities = softmax(&(0..candidates.len()).map(pool).collect::<Vec<f64>>());
        hypothesis.modulation.candidates =
            candidates.iter().zip(probabilities).map(|(&m, p)| create_candidate(m, p)).collect();
        hypothesis.goodness_of_fit = GoodnessOfFit::Accepted;
        let members = select(best).map(|resolved| (resolved.allocation, resolved.fit.gain));
        hypothesis.streams = collect_streams(members, Some(candidates[best]));
    } else {
        hypothesis.goodness_of_fit = GoodnessOfFit::Rejected(Reason::UnresolvedSubcarriers);
        hypothesis.streams = collect_streams(allocations.iter().map(|a| (a, 1.0)), None);
    }
    let named = candidates.iter().map(|modulation| modulation.name().to_owned()).zip(fractions);
    named.filter(|(_, fraction)| *fraction > 0.0).collect()
}

/// The most likely candidate, if it explains the allocation with distinct points.
fn resolve<'a>(allocation: &'a Allocation, candidates: &[Modulation]) -> Option<Resolved<'a>> {
    let layer = &allocation.layer;
    let fits = layer.fit_constellations(candidates);
    let log_likelihood_ratios: Vec<f64> = fits
        .iter()
        .map(|fit| fit.map_or(f64::NEG_INFINITY, |fit| fit.log_likelihood_ratio))
        .collect();
    let best = argmax(&log_likelihood_ratios);
    let fit = (*fits.get(best)?)?;
    let snr = f64::from(fit.gain.powi(2) / fit.noise_scale) / measure_noise_variance(layer);
    let distance_snr = snr * compute_min_distance_sqr(candidates[best]);
    let is_outscored = |(index, ratio): (usize, &f64)| {
        index == best || fit.log_likelihood_ratio > ratio + MIN_MARGIN
    };
    let is_distinct = distance_snr > RESOLVED_DISTANCE_SNR
        || distance_snr > MIN_DISTANCE_SNR
            && log_likelihood_ratios.iter().enumerate().all(is_outscored);
    let is_resolved = fit.log_likelihood_ratio > MIN_LOG_LIKELIHOOD_RATIO && is_distinct;
    is_resolved.then_some(Resolved { allocation, best, fit, log_likelihood_ratios })
}

/// One stream for each layer, from allocations with their gains.
fn collect_streams<'a>(
    allocations: impl Iterator<Item = (&'a Allocation, f32)>,
    modulation: Option<Modulation>,
) -> Vec<StreamEstimate> {
    let mut layers: Vec<Layer> = Vec::new();
    for (Allocation { layer_index, layer }, gain) in allocations {
        layers.resize(layers.len().max(layer_index + 1), Layer::default());
        let Layer { symbols, noise_variances } = &mut layers[*layer_index];
        let room = MAX_STREAM_SYMBOLS - symbols.len();
        symbols.extend(layer.symbols.iter().take(room).map(|z| z / gain));
        noise_variances.extend(layer.noise_variances.iter().take(room).map(|v| v / (gain * gain)));
    }
    let to_stream = |layer: Layer| StreamEstimate {
        modulation: modulation.map(|modulation| modulation.name().to_owned()),
        snr_db: -to_db(measure_noise_variance(&layer)),
        symbols: layer.symbols,
    };
    layers.into_iter().filter(|layer| !layer.symbols.is_empty()).map(to_stream).collect()
}

/// The median over a sample of the elements.
fn measure_noise_variance(layer: &Layer) -> f64 {
    const SAMPLE_SIZE: usize = 128;
    let variances = &layer.noise_variances;
    let sample: Vec<f32> =
        variances.iter().step_by((variances.len() / SAMPLE_SIZE) | 1).copied().collect();
    quantile(&sample, 0.5).max(f32::EPSILON.into())
}

fn count_elements<'a>(allocations: impl Iterator<Item = &'a Allocation>) -> f64 {
    allocations.map(|allocation| allocation.layer.symbols.len() as f64).sum()
}

fn create_candidate(modulation: Modulation, probability: f64) -> Candidate {
    let min_distance_sqr = compute_min_distance_sqr(modulation);
    Candidate { name: modulation.name().to_owned(), probability, min_distance_sqr }
}

/// For BPSK and square QAM, which are all that the standards use.
fn compute_min_distance_sqr(modulation: Modulation) -> f64 {
    ofdm_sync::compute_point_spacing(modulation).map_or(0.0, |spacing| f64::from(spacing).powi(2))
}
