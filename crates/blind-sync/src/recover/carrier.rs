//! Carrier recovery from symbols: the M-th power line of the data, and the alias that the band
//! edges select.

use mimo_core::{C32, FrameView};
use mimo_dsp::band_edge::{MAX_ROTATING_ORDER, resolve_carrier};
use mimo_dsp::carrier::{CarrierEstimate, estimate_carrier, estimate_carrier_by_squaring};
use mimo_dsp::clusters::UnequalClusters;
use mimo_dsp::repetition::Repetitions;
use mimo_dsp::spectral_line::find_strongest_line;
use mimo_dsp::vector::{mean_power, total_power};
use mimo_dsp::{Curve, Spectrum, derotate, fft};

use crate::families::statistics::PowerLine;
use crate::format::{FormatKind, SymbolFormat};

/// A carrier that a significant M-th power line shows.
pub(super) struct Carrier {
    /// The phase in cycles against the symbol index, without the constellation's own rotation.
    pub(super) phase: Curve,
    pub(super) line_power_fraction: f64,
    order: u32,
    rotation_log_odds: f64,
}

/// A pattern with a longer period holds a fair sample of the constellation.
const MAX_BIASED_PERIOD: usize = 48;
/// The line of the symbols' mean is within this many cycles per symbol of the spectrum's centre.
const MAX_MEAN_OFFSET: f64 = 0.1;

/// The patterns of `symbols`, and on one antenna their headers too.
pub(super) fn find_patterns(symbols: FrameView<'_>) -> Repetitions {
    let repeats = Repetitions::find(symbols);
    if symbols.antennas() == 1 { repeats.mark_headers(symbols.row(0)) } else { repeats }
}

/// The M-th power line of `symbols`. A short pattern or a header holds few of a constellation's points, whose
/// line may have another order or phase, so it is left out. The points of a real constellation all
/// have one squared phase, so its carrier is tracked through the pattern too.
pub(super) fn find_power_line(symbols: &[C32], repeats: &Repetitions) -> Option<CarrierEstimate> {
    if repeats.is_empty() || repeats.period().is_some_and(|period| period > MAX_BIASED_PERIOD) {
        return estimate_carrier(symbols);
    }
    let line = estimate_carrier(&repeats.blank_repeated(symbols).collect::<Vec<_>>())?;
    (line.order == 2).then(|| estimate_carrier_by_squaring(symbols, 1.0)).flatten().or(Some(line))
}

impl Carrier {
    /// The carrier of `line`, which was found in symbols at `times` in samples of `spectrum`.
    pub(super) fn resolve(
        line: &CarrierEstimate,
        spectrum: &Spectrum,
        rate: f64,
        times: &[f64],
    ) -> Self {
        let resolved = resolve_carrier(spectrum, rate, times, line);
        Self {
            phase: resolved.phase,
            line_power_fraction: line.line_power_fraction,
            order: line.order,
            rotation_log_odds: resolved.rotation_log_odds,
        }
    }

    /// The carrier of unequally likely `symbols`. Their M-th power may have no line, but their mean
    /// is one. `None` unless those that are not `repeats` are resolved without it.
    pub(super) fn from_mean(symbols: &[C32], repeats: &Repetitions) -> Option<Self> {
        let size = fft::next_fast_length(2 * symbols.len());
        let powers =
            total_power([&fft::transform_padded(symbols.iter().copied(), size)[..]].into_iter());
        let peak = find_strongest_line(&powers, 0.0, MAX_MEAN_OFFSET);
        let (phase, mut derotated) = (Curve::line(0.0, peak.frequency), symbols.to_vec());
        derotate(&mut derotated, &phase);
        UnequalClusters::find(&repeats.select_novel(&derotated))?;
        let line_power_fraction =
            peak.power / (mean_power(symbols) * (symbols.len() as f64).powi(2));
        Some(Self { phase, line_power_fraction, order: 1, rotation_log_odds: f64::NEG_INFINITY })
    }

    pub(super) fn line(&self) -> PowerLine {
        let (order, log_odds) = (self.order, self.rotation_log_odds);
        PowerLine {
            order,
            is_rotating: order <= MAX_ROTATING_ORDER && log_odds > 0.0,
            fixed_log_odds: -log_odds,
            power_fraction: self.line_power_fraction,
        }
    }

    /// The constellation's own rotation, in cycles per symbol.
    pub(super) fn rotation(&self) -> f64 {
        if self.line().is_rotating { 0.5 / f64::from(self.order) } else { 0.0 }
    }

    /// A rotating real constellation has no format here: only its pulse tells it from MSK.
    pub(super) fn format(&self) -> SymbolFormat {
        let log_odds = self.rotation_log_odds;
        match self.order {
            4 if log_odds > 0.0 => SymbolFormat::new(FormatKind::QuarterPiRotation, log_odds),
            4 => SymbolFormat::new(FormatKind::Fixed, -log_odds),
            _ => SymbolFormat::default(),
        }
    }
}
