use crate::band::Band;
use crate::error::Error;

/// Prior knowledge of a capture, and how much of it to demodulate.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Samples per symbol, above 1. A measured symbol rate within 1% of it refines it.
    pub samples_per_symbol: Option<f64>,
    /// The roll-off of the root-raised-cosine pulse.
    pub rolloff: Option<f64>,
    /// The frequencies to search.
    pub band: Band,
    /// About the most symbols of one signal that [`analyse`](crate::analyse) keeps, at least 256. If
    /// it has more, they come from segments that are spread over its active time. An
    /// [`Analyser`](crate::Analyser) returns every symbol.
    pub max_symbols: usize,
    /// Whether an [`Analyser`](crate::Analyser) accumulates a
    /// [`SpectrumSummary`](crate::SpectrumSummary). If not, the summary is empty.
    pub summarises_spectrum: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            samples_per_symbol: None,
            rolloff: None,
            band: Band::COMPLEX,
            max_symbols: 1 << 15,
            summarises_spectrum: true,
        }
    }
}

/// The lowest accepted `max_symbols`.
const MIN_SYMBOL_LIMIT: usize = 256;

impl Settings {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let reject =
            |name, requirement, actual| Err(Error::BadSetting { name, requirement, actual });
        if let Some(sps) = self.samples_per_symbol
            && !(sps > 1.0 && sps.is_finite())
        {
            return reject("samples_per_symbol", "be finite and above 1", sps.to_string());
        }
        if let Some(rolloff) = self.rolloff
            && !(0.0..=1.0).contains(&rolloff)
        {
            return reject("rolloff", "be from 0 to 1", rolloff.to_string());
        }
        let Band { low, high } = self.band;
        if !(-0.5 <= low && low < high && high <= 0.5) {
            return reject("band", "satisfy -0.5 <= low < high <= 0.5", format!("{low} to {high}"));
        }
        if self.max_symbols < MIN_SYMBOL_LIMIT {
            return reject("max_symbols", "be at least 256", self.max_symbols.to_string());
        }
        Ok(())
    }
}
