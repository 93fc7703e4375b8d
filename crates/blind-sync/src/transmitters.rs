//! The transmitters that a stream has shown so far.

use crate::band::Band;
use crate::candidate::SignalCandidate;
use crate::signal::{Signal, TransmitterId};

/// The most transmitters that are remembered. Beyond it, the one heard least recently is forgotten.
const MAX_TRANSMITTERS: usize = 1024;
/// Testing a burst against more transmitters than this would cost as much as the full search.
const MAX_TESTED_TRANSMITTERS: usize = 4;
/// The minimum intersection over union of two bands of one transmitter, allowing for drift.
const MIN_TRANSMITTER_IOU: f64 = 0.4;

/// Each transmitter's latest parameters, the most recent last.
#[derive(Clone, Debug, Default)]
pub(crate) struct Transmitters {
    known: Vec<SignalCandidate>,
    next_id: u64,
}

impl Transmitters {
    /// Sets the transmitter of `candidate`, which is a new one unless a known one agrees with it.
    pub(crate) fn register_candidate(&mut self, candidate: &mut SignalCandidate) {
        let signal = &mut candidate.signal;
        signal.transmitter =
            match self.known.iter().rposition(|known| is_same_transmitter(&known.signal, signal)) {
                Some(index) => self.known.remove(index).signal.transmitter,
                None => {
                    self.next_id += 1;
                    TransmitterId(self.next_id - 1)
                }
            };
        if self.known.len() == MAX_TRANSMITTERS {
            self.known.remove(0);
        }
        let mut parameters = candidate.copy_parameters();
        // A drifting carrier continues from its last value.
        if let Some(last) = candidate.signal.symbol_segments.last() {
            parameters.signal.band = Band::around(last.carrier, parameters.signal.band.width());
        }
        self.known.push(parameters);
    }

    /// The transmitters that a burst in `band` is tested against, the most recent first.
    pub(crate) fn find_reproducible(&self, band: Band) -> Vec<&SignalCandidate> {
        let is_match = |known: &&SignalCandidate| {
            known.is_reproducible
                && known.signal.band.intersection_over_union(band) > MIN_TRANSMITTER_IOU
        };
        self.known.iter().rev().filter(is_match).take(MAX_TESTED_TRANSMITTERS).collect()
    }
}

pub(crate) fn is_same_transmitter(a: &Signal, b: &Signal) -> bool {
    a.waveform == b.waveform
        && a.has_same_rate(b)
        && a.band.intersection_over_union(b.band) > MIN_TRANSMITTER_IOU
}
