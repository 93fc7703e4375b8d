//! The preambles in one 20 MHz channel, and the detection of their format.

use mimo_core::FrameView;

use super::header::{Header, LegacySignal};
use super::long_training::{Synchronisation, synchronise};
use super::short_training::{PERIOD, ShortTraining, detect_short_training};
use super::signal_field::Axis::{InPhase, Quadrature};
use super::signal_field::SignalSymbols;
use super::tones::{EXTENDED_EDGE, LEGACY_EDGE};

/// A preamble whose SIG fields decode. Its units are those of a frame at 20 MS/s.
#[derive(Clone, Debug)]
pub(super) struct Preamble {
    pub synchronisation: Synchronisation,
    pub header: Header,
    /// The noise variance per subcarrier and antenna.
    pub noise_variance: f32,
    /// The linear SNR per subcarrier and antenna.
    pub snr: f32,
}

/// The preambles in `frame`, in order. It is at 20 MS/s, within 625 kHz of the channel's centre.
pub(super) fn find_preambles(frame: FrameView<'_>) -> Vec<Preamble> {
    decode_preambles(frame, &detect_short_training(frame, PERIOD))
}

/// As [`find_preambles`], given the `detections` in `frame`.
pub(super) fn decode_preambles(
    frame: FrameView<'_>,
    detections: &[ShortTraining],
) -> Vec<Preamble> {
    let mut preambles: Vec<Preamble> = (detections.iter())
        .filter_map(|detection| {
            let synchronisation = synchronise(frame, detection)?;
            let symbols = SignalSymbols::demodulate(frame, synchronisation);
            Some(Preamble {
                synchronisation,
                header: decode_header(&symbols)?,
                noise_variance: symbols.noise_variance,
                snr: symbols.snr,
            })
        })
        .collect();
    preambles.dedup_by(|b, a| b.synchronisation.start < a.synchronisation.start + PERIOD as f64);
    preambles
}

/// Distinguishes the formats by the rotation or repetition of the two symbols after L-SIG
/// (IEEE 802.11, 19.3.21, 21.3.20 and 27.3.22).
fn decode_header(symbols: &SignalSymbols) -> Option<Header> {
    if symbols.is_rotated(0) {
        let bits = symbols.decode(&[(0, Quadrature), (1, Quadrature)], LEGACY_EDGE)?;
        return Header::parse_ht(&bits, None);
    }
    let legacy_bits = symbols.decode(&[(0, InPhase)], LEGACY_EDGE)?;
    let legacy = LegacySignal::parse(&legacy_bits)?;
    let decode = |first, second| symbols.decode(&[(1, first), (2, second)], LEGACY_EDGE);
    let header = if !legacy.has_base_rate() {
        Some(Header::from_legacy(legacy))
    } else if symbols.is_rotated(1) {
        decode(Quadrature, Quadrature).and_then(|bits| Header::parse_ht(&bits, Some(legacy)))
    } else if symbols.carries_bits(1, &legacy_bits) {
        decode_he_header(symbols, legacy)
    } else if symbols.is_rotated(2) {
        decode(InPhase, Quadrature).and_then(|bits| Header::parse_vht(&bits, legacy))
    } else {
        // Data at 6 Mb/s has the code of the SIG fields, which a damaged field does not fit.
        decode(InPhase, InPhase).map(|_| Header::from_legacy(legacy))
    };
    Some(header.unwrap_or_else(|| Header::from_duration(legacy, None)))
}

/// The header of a packet that repeats L-SIG. A length that 3 divides marks a format after HE.
fn decode_he_header(symbols: &SignalSymbols, legacy: LegacySignal) -> Option<Header> {
    if legacy.byte_count.is_multiple_of(3) {
        return None;
    }
    // An extended-range packet repeats each symbol of HE-SIG-A, and rotates the first repetition.
    let is_extended_range = symbols.is_rotated(3);
    let second_symbol = if is_extended_range { 4 } else { 3 };
    let bits = symbols.decode(&[(2, InPhase), (second_symbol, InPhase)], EXTENDED_EDGE)?;
    Header::parse_he(&bits, legacy, is_extended_range)
}
