//! What a transmitter has sent before, as a hypothesis that is cheap to test on further symbols.

use blind_sync::TransmitterId;
use mimo_core::{C32, FrameView, Matrix, SpaceTimeCode, from_db, to_c32, to_db};
use mimo_dsp::stats::max_by_score;
use mimo_dsp::vector::{combine, dot};
use modclass_likelihood::Impairments;

use super::slicer::{Slicer, SlicerSet};
use super::tracking::track_stream;
use crate::hypothesis::{Hypothesis, StreamEstimate, SymbolTiming};
use crate::measurement::correlate_rows;

/// The test is decisive from this d²min/σ². The closest pair of built-in constellations, 16APSK
/// sliced as 16QAM, has an error of d²min/19 without any noise.
pub(super) const MIN_DISTANCE_SNR: f32 = 24.0;
/// An error below d²min over this ratio is always accepted.
const MAX_DISTANCE_SNR: f32 = 200.0;
/// The error may be this multiple (3 dB) of the template's noise variance...
const MAX_NOISE_RATIO: f32 = 2.0;
/// ...and must be allowed to be this multiple, or sampling error would fail the test.
const MIN_NOISE_RATIO: f32 = 1.1;
/// An eigenvalue beyond the streams' is noise up to this multiple of the variance that they show.
const MAX_NOISE_EIGENVALUE_RATIO: f64 = 2.5;
/// Independent streams correlate less than this: five standard deviations at 100 symbols.
const MAX_CORRELATION: f64 = 0.5;
/// The symbols from which a template's variant and separating matrix are estimated.
const TRAINING_SYMBOLS: usize = 256;
/// The diagonal loading of that least-squares estimate, as a fraction of the total power.
const DIAGONAL_LOADING: f64 = 1e-5;
/// The classifier reports no SNR above this (45 dB).
const MIN_NOISE_VARIANCE: f64 = 3e-5;
/// The most templates that are remembered; the oldest is dropped first.
const MAX_TEMPLATES: usize = 512;
/// A new transmitter is tested against this many templates of others, since the channels of one
/// band usually share a constellation.
const MAX_SHARED_TEMPLATES: usize = 4;

/// An accepted hypothesis of one constellation, with resolved points.
pub(super) struct Template {
    /// Its streams have no symbols.
    hypothesis: Hypothesis,
    candidate: usize,
    variant: usize,
    antenna_count: usize,
    /// Streams × antennas. One stream needs none: it follows the principal eigenvector.
    separating_matrix: Option<Matrix>,
    /// In cycles per symbol.
    carrier_offset: f64,
    symbol_rate: f64,
}

/// The recent templates of a stream's transmitters. Symbols that were not detected have no identity.
#[derive(Default)]
pub(crate) struct TemplateCache {
    templates: Vec<(Option<TransmitterId>, Template)>,
}

impl Template {
    /// The template of `hypothesis`, which was fitted to `symbols`, if its test would be decisive.
    pub fn new(hypothesis: &Hypothesis, symbols: FrameView, slicers: &SlicerSet) -> Option<Self> {
        let streams = &hypothesis.streams;
        let is_plain = !hypothesis.modulation.is_mixed
            && hypothesis.space_time_code.is_none_or(|code| code == SpaceTimeCode::None)
            && hypothesis.count.as_ref()?.count == streams.len()
            && (1..=symbols.antennas()).contains(&streams.len());
        let candidate = slicers.find_candidate(&hypothesis.modulation.best()?.name)?;
        let head = || streams.first().into_iter().flat_map(|s| &s.symbols).take(TRAINING_SYMBOLS);
        let variants = slicers.variants(candidate).iter().enumerate();
        let (variant, slicer) = max_by_score(variants, |(_, slicer)| {
            -f64::from(head().map(|&symbol| slicer.measure_error(symbol)).sum::<f32>())
        })?;
        let is_resolved = |stream: &StreamEstimate| {
            compute_error_limit(slicer, stream) >= MIN_NOISE_RATIO * from_db(-stream.snr_db) as f32
        };
        if !is_plain || !streams.iter().all(is_resolved) {
            return None;
        }
        let separating_matrix = match streams.len() {
            1 => None,
            _ => Some(estimate_separating_matrix(symbols, streams)?),
        };
        let symbol_rate = hypothesis.parameters.symbol_rate?;
        let carrier_offset =
            hypothesis.parameters.residual_carrier_offset.unwrap_or(0.0) / symbol_rate;
        let mut hypothesis = hypothesis.clone();
        hypothesis.streams.iter_mut().for_each(|stream| stream.symbols = Vec::new());
        // The test shows separate points, which is all that recovered or assumed timing must prove.
        hypothesis.evidence.timing = SymbolTiming::Known;
        (hypothesis.extent, hypothesis.power, hypothesis.weight) = (None, None, None);
        Some(Self {
            hypothesis,
            candidate,
            variant,
            antenna_count: symbols.antennas(),
            separating_matrix,
            carrier_offset,
            symbol_rate,
        })
    }

    /// Whether it states nothing about its transmitter but the constellation.
    fn is_transferable(&self) -> bool {
        self.separating_matrix.is_none()
            && self.hypothesis.impairments == Impairments::default()
            && self.hypothesis.warnings.is_empty()
    }

    /// The hypothesis for `symbols`, if all of them fit the template.
    pub fn fit_symbols(&self, symbols: FrameView<'_>, slicers: &SlicerSet) -> Option<Hypothesis> {
        let slicer = &slicers.variants(self.candidate)[self.variant];
        let known = &self.hypothesis.streams;
        let (eigenvalues, principal) = match symbols.antennas() {
            1 => (vec![1.0], Matrix::identity(1)),
            _ => correlate_rows(symbols, symbols).eigen_hermitian()?,
        };
        let weights = self.separating_matrix.clone().unwrap_or_else(|| principal.adjoint());
        let rows: Vec<&[C32]> = symbols.rows().collect();
        let mut separated = vec![C32::ZERO; symbols.samples()];
        let mut hypothesis = self.hypothesis.clone();
        let (mut snr_change_db, mut noise_eigenvalue) = (0.0, 0.0);
        for (index, stream) in hypothesis.streams.iter_mut().enumerate() {
            let weights: Vec<C32> = weights.row(index).iter().copied().map(to_c32).collect();
            combine(&rows, &weights, &mut separated);
            let limit = compute_error_limit(slicer, stream);
            let tracked = track_stream(&separated, slicer, self.carrier_offset, limit)?;
            let noise_variance = tracked.noise_variance.max(MIN_NOISE_VARIANCE);
            snr_change_db += (-to_db(noise_variance) - stream.snr_db) / known.len() as f64;
            noise_eigenvalue = f64::max(noise_eigenvalue, noise_variance * eigenvalues[index]);
            (stream.snr_db, stream.symbols) = (-to_db(noise_variance), tracked.symbols);
            hypothesis.parameters.residual_carrier_offset =
                Some(tracked.carrier_offset * self.symbol_rate);
        }
        hypothesis.snr_db = hypothesis.snr_db.map(|snr_db| snr_db + snr_change_db);
        let has_further_stream = (eigenvalues.get(known.len()))
            .is_some_and(|&next| next > MAX_NOISE_EIGENVALUE_RATIO * noise_eigenvalue);
        (!has_further_stream && are_distinct(&hypothesis.streams)).then_some(hypothesis)
    }
}

impl TemplateCache {
    /// Remembers `template`, in place of the transmitter's last of that constellation and count.
    pub(super) fn insert(&mut self, transmitter: Option<TransmitterId>, template: Template) {
        let key = |template: &Template| (template.candidate, template.hypothesis.streams.len());
        self.templates.retain(|(id, known)| *id != transmitter || key(known) != key(&template));
        if self.templates.len() == MAX_TEMPLATES {
            self.templates.remove(0);
        }
        self.templates.push((transmitter, template));
    }

    /// The hypothesis of the transmitter's most recent template that `symbols` fit. If it has none,
    /// and `may_share`, the latest transferable templates of other transmitters are tried.
    pub(super) fn fit_symbols(
        &self,
        transmitter: Option<TransmitterId>,
        symbols: FrameView<'_>,
        slicers: &SlicerSet,
        may_share: bool,
    ) -> Option<Hypothesis> {
        let usable = self.templates.iter().rev();
        let usable = usable.filter(|(_, template)| template.antenna_count == symbols.antennas());
        let own = usable.clone().filter(|(id, _)| *id == transmitter);
        let may_share = may_share && own.clone().next().is_none();
        let shared = usable.filter(|(id, t)| may_share && id.is_some() && t.is_transferable());
        own.chain(shared.take(MAX_SHARED_TEMPLATES))
            .find_map(|(_, template)| template.fit_symbols(symbols, slicers))
    }
}

/// Whether no two of `streams` are one: a single stream reaches every output of another
/// transmitter's separating matrix.
fn are_distinct(streams: &[StreamEstimate]) -> bool {
    let is_correlated = |a: &[C32], b: &[C32]| dot(a, b).norm() > MAX_CORRELATION * a.len() as f64;
    !(streams.iter().enumerate())
        .any(|(i, a)| streams[..i].iter().any(|b| is_correlated(&a.symbols, &b.symbols)))
}

/// The highest mean squared error with which a stream is still the `known` one.
fn compute_error_limit(slicer: &Slicer, known: &StreamEstimate) -> f32 {
    let distance_sqr = slicer.min_distance_sqr;
    (MAX_NOISE_RATIO * from_db(-known.snr_db) as f32)
        .clamp(distance_sqr / MAX_DISTANCE_SNR, distance_sqr / MIN_DISTANCE_SNR)
}

/// The least-squares matrix from the antennas' first `symbols` to those of `streams`.
fn estimate_separating_matrix(symbols: FrameView, streams: &[StreamEstimate]) -> Option<Matrix> {
    if streams.iter().any(|stream| stream.symbols.len() != symbols.samples()) {
        return None;
    }
    let received = symbols.window(0..TRAINING_SYMBOLS);
    let separated = mimo_core::Frame::from_fn(streams.len(), received.samples(), |stream, t| {
        streams[stream].symbols[t]
    });
    let covariance = correlate_rows(received, received);
    let loading = DIAGONAL_LOADING * covariance.trace().re;
    let cross_covariance = correlate_rows(received, separated.view());
    Some(covariance.plus_diagonal(loading).solve_hermitian(&cross_covariance)?.adjoint())
}
