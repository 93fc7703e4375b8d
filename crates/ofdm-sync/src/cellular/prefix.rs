//! The cyclic prefix, and the symbol timing that it gives.

use std::ops::Range;

/// The length of the cyclic prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    Normal,
    Extended,
}

impl Prefix {
    /// The usual length, in FFT lengths.
    pub fn length(self) -> f64 {
        match self {
            Self::Normal => 144.0 / 2048.0,
            Self::Extended => 0.25,
        }
    }

    /// The symbols in 7.5 FFT lengths, which is an LTE slot.
    pub fn slot_symbols(self) -> usize {
        match self {
            Self::Normal => 7,
            Self::Extended => 6,
        }
    }

    /// The mean duration of a symbol with its prefix, in FFT lengths.
    pub fn symbol_period(self) -> f64 {
        7.5 / self.slot_symbols() as f64
    }
}

/// A run of symbols whose prefixes correlate.
#[derive(Clone, Debug)]
pub struct SymbolTiming {
    pub prefix: Prefix,
    /// The carrier modulo the subcarrier spacing, in cycles per sample.
    pub carrier: f64,
    /// The squared correlation over its variance.
    pub score: f32,
    /// The end of the prefix of symbol 0, as a fraction of `period`.
    pub phase: f64,
    /// The mean symbol period, in samples.
    pub period: f64,
    pub symbols: Range<usize>,
}

impl SymbolTiming {
    /// The sample at which each symbol's prefix ends.
    pub fn list_symbol_starts(&self) -> Vec<f64> {
        self.symbols.clone().map(|symbol| (symbol as f64 + self.phase) * self.period).collect()
    }

    /// Whether this has every symbol of `other`, within half a prefix.
    pub fn includes(&self, other: &Self) -> bool {
        let difference = self.phase - other.phase;
        self.prefix == other.prefix
            && (difference - difference.round()).abs() < self.prefix.length() / 2.0
            && self.symbols.start <= other.symbols.start
            && other.symbols.end <= self.symbols.end
    }
}

/// The `count` highest-scoring `timings`, without those that a higher one includes.
pub fn select_strongest(mut timings: Vec<SymbolTiming>, count: usize) -> Vec<SymbolTiming> {
    timings.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut selected: Vec<SymbolTiming> = Vec::new();
    for timing in timings {
        if selected.len() < count && !selected.iter().any(|other| other.includes(&timing)) {
            selected.push(timing);
        }
    }
    selected
}
