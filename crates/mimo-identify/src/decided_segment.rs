//! A segment with its decision, and the union of segments that agree.

use blind_sync::Band;

use crate::decision::{Decision, Verdict};
use crate::extent::Extent;
use crate::hypothesis::Hypothesis;
use crate::measurement::Measurement;
use crate::warning::Warning;

/// A decision with this probability stands whatever its neighbours are.
const MIN_CONCLUSIVE_PROBABILITY: f64 = 0.999;
/// The same for a count, which keeps odds of 1 to 6 for a weak stream wherever the noise is coloured.
const MIN_COUNT_PROBABILITY: f64 = 0.8;

/// A segment's decision, which is read-only from here on, and the hypothesis that it selected.
pub(crate) struct DecidedSegment {
    decision: Decision,
    hypothesis: Option<Hypothesis>,
    extent: Extent,
    warnings: Vec<Warning>,
    measurement: Measurement,
    /// The amount of evidence: the number of data symbols, or else of samples.
    weight: f64,
    /// The weight of the heaviest member, which supplies whatever cannot be averaged.
    lead_weight: f64,
}

impl DecidedSegment {
    /// `hypothesis` is the one that `decision` selected. Its own extent replaces `extent`.
    pub fn new(decision: Decision, mut hypothesis: Option<Hypothesis>, extent: &Extent) -> Self {
        let signal = hypothesis.as_mut().filter(|_| decision.verdict != Verdict::NoSignal);
        let extent =
            signal.and_then(|signal| signal.extent.take()).unwrap_or_else(|| extent.clone());
        let fit_warnings = hypothesis.iter().flat_map(|hypothesis| &hypothesis.warnings);
        let warnings = decision.warning.iter().chain(fit_warnings).copied().collect();
        let streams = hypothesis.iter().flat_map(|hypothesis| &hypothesis.streams);
        let symbol_count: usize = streams.map(|stream| stream.symbols.len()).sum();
        let counted = if symbol_count > 0 { symbol_count as f64 } else { extent.length as f64 };
        let weight = hypothesis.as_ref().and_then(|h| h.weight).unwrap_or(counted).max(1.0);
        let measurement = Measurement::default();
        Self { decision, hypothesis, extent, warnings, measurement, weight, lead_weight: weight }
    }

    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    pub fn hypothesis(&self) -> Option<&Hypothesis> {
        self.hypothesis.as_ref()
    }

    pub fn extent(&self) -> &Extent {
        &self.extent
    }

    pub fn is_identified(&self) -> bool {
        self.decision.verdict == Verdict::Identified
    }

    pub fn is_signal(&self) -> bool {
        self.decision.verdict != Verdict::NoSignal
    }

    /// Whether it is identified with a probability that other segments need not raise.
    pub fn is_conclusive(&self) -> bool {
        let modulation = self.decision.modulation.as_ref();
        self.is_identified() && modulation.is_none_or(|(_, p)| *p > MIN_CONCLUSIVE_PROBABILITY)
    }

    /// Whether no count is nearly as probable as its own.
    pub fn has_conclusive_count(&self) -> bool {
        let estimate = self.hypothesis.as_ref().and_then(|hypothesis| hypothesis.count.as_ref());
        estimate.is_none_or(|e| e.probabilities.iter().any(|&p| p > MIN_COUNT_PROBABILITY))
    }

    /// The frequencies that the selected hypothesis occupies.
    pub fn band(&self) -> Option<Band> {
        let parameters = &self.hypothesis.as_ref()?.parameters;
        let (centre, width) = parameters.carrier_offset.zip(parameters.bandwidth)?;
        Some(Band { low: centre - width / 2.0, high: centre + width / 2.0 })
    }

    pub fn cell_id(&self) -> Option<u16> {
        self.hypothesis.as_ref()?.ofdm.as_ref()?.cell_id
    }

    pub fn with_extent(self, extent: Extent) -> Self {
        Self { extent, ..self }
    }

    pub fn map_extent(self, change: impl FnOnce(Extent) -> Extent) -> Self {
        Self { extent: change(self.extent), ..self }
    }

    /// Counts the extent and the pilots' delay from `sample_count` samples earlier.
    pub fn shift_indices(mut self, sample_count: u64) -> Self {
        self.extent = self.extent.shift_indices(sample_count);
        if let Some(Hypothesis { parameters, .. }) = &mut self.hypothesis {
            let symbol_count = sample_count as f64 * parameters.symbol_rate.unwrap_or(1.0);
            parameters.delay_symbols = parameters.delay_symbols.map(|delay| delay + symbol_count);
        }
        self
    }

    pub fn with_measurement(self, measurement: Measurement) -> Self {
        Self { measurement, ..self }
    }

    pub fn add_warning(&mut self, warning: Warning) {
        let kind = std::mem::discriminant(&warning);
        if !self.warnings.iter().any(|known| std::mem::discriminant(known) == kind) {
            self.warnings.push(warning);
        }
    }

    /// Adds a later segment that agrees with this one. Estimates are averaged by weight, and each
    /// stream keeps at most `max_symbols`.
    pub fn merge(&mut self, mut other: Self, max_symbols: usize) {
        // A cell's data outranks its reference signals, whatever their weights.
        let rank = |each: &Self| (each.is_identified(), each.lead_weight);
        let other_leads = rank(&other) > rank(self);
        if other_leads {
            std::mem::swap(self, &mut other);
        }
        let has_same_verdict = self.decision.verdict == other.decision.verdict;
        let share =
            if has_same_verdict { other.weight / (self.weight + other.weight) } else { 0.0 };
        if let (Some(own), Some(added)) = (&mut self.hypothesis, &mut other.hypothesis) {
            own.average_estimates(added, share);
            own.append_symbols(added, other_leads, max_symbols);
        }
        let ofdm = self.hypothesis.as_ref().and_then(|hypothesis| hypothesis.ofdm.as_ref());
        let fractions =
            ofdm.filter(|ofdm| ofdm.cell_id.is_some()).map(|o| &o.modulation_fractions[..]);
        self.decision.pool(&other.decision, share, fractions);
        self.measurement.average(&other.measurement, share);
        self.weight += if has_same_verdict { other.weight } else { 0.0 };
        other.warnings.into_iter().for_each(|warning| self.add_warning(warning));
        self.extent.append(other.extent);
    }

    /// Adds a segment that was inconclusive alone, and is consistent with this decision. Its symbols
    /// are kept if they were fitted to the same constellations.
    pub fn absorb(&mut self, mut other: Self, max_symbols: usize) {
        if let (Some(own), Some(added)) = (&mut self.hypothesis, &mut other.hypothesis) {
            own.append_symbols(added, false, max_symbols);
        }
        self.extent.append(other.extent);
    }

    pub fn into_parts(self) -> (Decision, Option<Hypothesis>, Extent, Measurement, Vec<Warning>) {
        (self.decision, self.hypothesis, self.extent, self.measurement, self.warnings)
    }
}
