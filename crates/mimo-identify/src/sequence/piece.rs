//! Consecutive symbols that are examined as one.

use std::borrow::Cow;
use std::ops::Range;

use blind_sync::{FormatKind, SymbolSegment};
use mimo_core::FrameView;

use crate::extent::Extent;

/// A burst, a frame, or a part of one.
#[derive(Clone)]
pub(crate) struct Piece<'a> {
    pub symbols: FrameView<'a>,
    /// The samples that the symbols came from.
    pub span: Range<u64>,
    /// The index of its frame in a pool.
    pub frame: Option<usize>,
    /// The recovered segment that it is a part of; `None` if the samples are the symbols.
    origin: Option<&'a SymbolSegment>,
    /// The index in `origin` of its first symbol.
    first_symbol: usize,
}

impl<'a> Piece<'a> {
    pub fn from_segment(segment: &'a SymbolSegment) -> Self {
        let (symbols, span) = (segment.symbols.view(), segment.span.clone());
        Self { symbols, span, frame: None, origin: Some(segment), first_symbol: 0 }
    }

    /// The samples of `frame`, taken as symbols.
    pub fn from_frame(frame: FrameView<'a>) -> Self {
        Self {
            symbols: frame,
            span: 0..frame.samples() as u64,
            frame: None,
            origin: None,
            first_symbol: 0,
        }
    }

    /// This piece as a part of a pool's `frame`.
    pub fn with_frame(self, frame: usize) -> Self {
        Self { frame: Some(frame), ..self }
    }

    pub fn symbol_count(&self) -> usize {
        self.symbols.samples()
    }

    /// Whether no rotation or I/Q offset was removed from its symbols.
    pub(super) fn has_fixed_format(&self) -> bool {
        self.origin.is_none_or(|segment| segment.format.kind() == FormatKind::Fixed)
    }

    /// Whether its recovery shows a fixed format conclusively, and removed no receiver offsets.
    pub(super) fn is_plain(&self) -> bool {
        /// The alternative has a probability of 10⁻³.
        const MIN_LOG_ODDS: f64 = 6.9;
        self.has_fixed_format()
            && self.origin.is_none_or(|segment| {
                segment.format.log_odds() > MIN_LOG_ODDS && segment.receiver_offsets.is_none()
            })
    }

    pub fn is_classifiable(&self) -> bool {
        self.symbol_count() >= modclass_likelihood::MIN_SYMBOLS
    }

    /// The symbols in `range`, with their share of the samples.
    pub fn select_symbols(&self, range: Range<usize>) -> Self {
        let (length, count) = (self.span.end - self.span.start, self.symbol_count().max(1) as u64);
        let to_sample = |symbol: usize| self.span.start + length * symbol as u64 / count;
        let span = to_sample(range.start)..to_sample(range.end);
        let first_symbol = self.first_symbol + range.start;
        Self { symbols: self.symbols.window(range), span, first_symbol, ..*self }
    }

    /// The fewest equal parts of at most `max_symbols`.
    pub fn split_evenly(self, max_symbols: usize) -> impl Iterator<Item = Self> {
        let length = self.symbol_count();
        let count = length.div_ceil(max_symbols.max(1)).max(1);
        (0..count).map(move |i| self.select_symbols(i * length / count..(i + 1) * length / count))
    }

    pub(super) fn to_extent(&self) -> Extent {
        let extent = Extent::from_spans(std::slice::from_ref(&self.span));
        match self.frame {
            Some(frame) => extent.into_pooled(frame),
            None => extent,
        }
    }

    pub(super) fn to_segment(&self) -> Option<Cow<'a, SymbolSegment>> {
        let origin = self.origin?;
        if origin.symbols.samples() == self.symbol_count() {
            return Some(Cow::Borrowed(origin));
        }
        Some(Cow::Owned(origin.window(self.first_symbol..self.first_symbol + self.symbol_count())))
    }
}
