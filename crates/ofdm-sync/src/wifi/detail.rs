//! How much of each packet is demodulated, where a caller keeps only some symbols of each format.

use super::header::Header;
use super::tones::{LEGACY_FFT_SIZE, get_fft_size};

/// The data subcarriers that every format has in 64 bins.
const MIN_DATA_TONES: usize = 48;
/// The resource elements that confirm or contradict a modulation: eight legacy symbols.
const CONFIRMATION_ELEMENTS: usize = 8 * MIN_DATA_TONES;

/// The work on one packet.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    /// The data symbols that are demodulated. It is even or all of them, for STBC.
    pub symbol_count: usize,
    /// Whether the grid and the channel responses are kept.
    pub has_display: bool,
}

/// What the packets of each format in one channel have given so far.
pub(super) struct DetailBudget {
    /// For each stream of a format; `None` for no limit.
    max_symbols: Option<usize>,
    formats: Vec<FormatTotals>,
}

struct FormatTotals {
    header: Header,
    element_count: usize,
    max_duration: usize,
}

impl DetailBudget {
    pub fn new(max_symbols: Option<usize>) -> Self {
        Self { max_symbols, formats: Vec::new() }
    }

    /// The detail of the next packet, which lasts `duration` samples and has `symbol_count` symbols.
    pub fn allocate_detail(
        &mut self,
        header: &Header,
        duration: usize,
        symbol_count: usize,
    ) -> Detail {
        let (Some(max_symbols), Some(standard)) = (self.max_symbols, header.standard) else {
            return Detail { symbol_count, has_display: true };
        };
        let get_format = |h: &Header| {
            let streams = (h.space_time_stream_count, h.spatial_stream_count);
            let guard = h.layout.as_ref().map(|layout| layout.guard);
            (h.standard, h.channel_count, streams, h.modulation, guard)
        };
        let known = self.formats.iter().position(|f| get_format(&f.header) == get_format(header));
        let index = known.unwrap_or_else(|| {
            self.formats.push(FormatTotals {
                header: header.clone(),
                element_count: 0,
                max_duration: 0,
            });
            self.formats.len() - 1
        });
        let totals = &mut self.formats[index];
        let tone_count = MIN_DATA_TONES * (get_fft_size(standard) / LEGACY_FFT_SIZE);
        let has_display = duration > totals.max_duration;
        let is_whole = has_display || totals.element_count < max_symbols;
        totals.element_count += symbol_count * tone_count;
        totals.max_duration = totals.max_duration.max(duration);
        let limit = if is_whole { symbol_count } else { CONFIRMATION_ELEMENTS / tone_count };
        Detail { symbol_count: symbol_count.min(limit), has_display }
    }
}
