//! How a linear modulation moves its constellation from one symbol to the next.

/// The rotation or the offset that was removed from a signal's symbols, with its evidence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SymbolFormat {
    kind: FormatKind,
    log_odds: f64,
}

/// What a transmitter does to alternate symbols, or half symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FormatKind {
    /// Nothing: every symbol has the same constellation.
    Fixed,
    /// It rotates a constellation of fourfold symmetry by π/4, as in π/4-QPSK.
    QuarterPiRotation,
    /// It rotates a real constellation by π/2, as in π/2-BPSK.
    HalfPiRotation,
    /// It delays Q by half a symbol, as in OQPSK.
    Offset,
}

impl SymbolFormat {
    pub(crate) fn new(kind: FormatKind, log_odds: f64) -> Self {
        Self { kind, log_odds }
    }

    /// The most probable format.
    pub fn kind(self) -> FormatKind {
        self.kind
    }

    /// Its log odds, in nats, against the nearest alternative. `Fixed` and `QuarterPiRotation` are
    /// each other's; that of the other two is MSK, which lies between them.
    pub fn log_odds(self) -> f64 {
        self.log_odds
    }
}

impl Default for SymbolFormat {
    fn default() -> Self {
        Self::new(FormatKind::Fixed, f64::INFINITY)
    }
}
