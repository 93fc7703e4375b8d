//! Weighted means of the estimates of segments that agree. `share` is the added segment's fraction
//! of the total weight.

use crate::hypothesis::{Hypothesis, StreamEstimate};

/// Moves `value` to the weighted mean with `other`; either stands in for a missing one.
pub(crate) fn average_values(value: &mut Option<f64>, other: Option<f64>, share: f64) {
    *value = match (*value, other) {
        (Some(own), Some(other)) => Some(own + share * (other - own)),
        (own, other) => own.or(other),
    };
}

/// The weighted mean of two lists of named fractions, in which a missing name has 0.
pub(crate) fn average_fractions(own: &mut Vec<(String, f64)>, other: &[(String, f64)], share: f64) {
    if other.is_empty() {
        return;
    }
    let share = if own.is_empty() { 1.0 } else { share };
    own.iter_mut().for_each(|(_, fraction)| *fraction *= 1.0 - share);
    for (name, fraction) in other {
        match own.iter_mut().find(|(known, _)| known == name) {
            Some((_, sum)) => *sum += share * fraction,
            None if share > 0.0 => own.push((name.clone(), share * fraction)),
            None => {}
        }
    }
}

impl Hypothesis {
    pub(crate) fn average_estimates(&mut self, other: &Self, share: f64) {
        let (own, added) = (&mut self.parameters, &other.parameters);
        // A carrier at the edge of the sampled band may appear at either end.
        let carrier = added.carrier_offset.map(|carrier| {
            mimo_dsp::phase::unwrap_cycles(own.carrier_offset.unwrap_or(carrier), carrier)
        });
        average_values(&mut own.carrier_offset, carrier, share);
        average_values(&mut own.residual_carrier_offset, added.residual_carrier_offset, share);
        average_values(&mut own.symbol_rate, added.symbol_rate, share);
        average_values(&mut own.bandwidth, added.bandwidth, share);
        average_values(&mut own.frequency_deviation, added.frequency_deviation, share);
        own.delay_symbols =
            own.delay_symbols.into_iter().chain(added.delay_symbols).reduce(f64::min);
        average_values(&mut self.power, other.power, share);
        self.impairments = std::mem::take(&mut self.impairments).merge(other.impairments.clone());
        for (own, added) in self.streams.iter_mut().zip(&other.streams) {
            own.snr_db += share * (added.snr_db - own.snr_db);
        }
        if let (Some(own), Some(added)) = (&mut self.ofdm, &other.ofdm) {
            average_fractions(&mut own.modulation_fractions, &added.modulation_fractions, share);
        }
    }

    /// Takes the symbols of each stream of `other` that has the same constellation, up to
    /// `max_symbols`. They go first if `other` `is_earlier`.
    pub(crate) fn append_symbols(
        &mut self,
        other: &mut Self,
        is_earlier: bool,
        max_symbols: usize,
    ) {
        let mut unmatched: Vec<&mut StreamEstimate> = other.streams.iter_mut().collect();
        for own in &mut self.streams {
            let is_match = |added: &&mut StreamEstimate| added.modulation == own.modulation;
            let Some(index) = unmatched.iter().position(is_match) else { continue };
            let mut added = std::mem::take(&mut unmatched.remove(index).symbols);
            if is_earlier {
                std::mem::swap(&mut own.symbols, &mut added);
            }
            added.truncate(max_symbols.saturating_sub(own.symbols.len()));
            own.symbols.append(&mut added);
        }
    }
}
