/// The longest pulse, in symbols.
pub(crate) const MAX_SPAN: usize = 256;
/// The highest oversampling factor of a filter.
pub(crate) const MAX_SAMPLES_PER_SYMBOL: f64 = 4096.0;

/// An invalid parameter of a pulse or a filter.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The roll-off is outside 0 to 1.
    #[error("`rolloff` must be from 0 to 1, got {0}")]
    Rolloff(f64),
    /// The pulse is too short or too long.
    #[error("`span` must be from 2 to {MAX_SPAN} symbols, got {0}")]
    Span(usize),
    /// The samples per symbol are out of range.
    #[error("`samples_per_symbol` must be from 1 to {MAX_SAMPLES_PER_SYMBOL}, got {0}")]
    SamplesPerSymbol(f64),
    /// Taps were requested with a delay of more than one sample.
    #[error("`delay` must be from -1 to 1 sample, got {0}")]
    TapDelay(f64),
}
