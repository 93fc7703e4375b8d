//! What the LTE and NR receivers share: symbol timing from the cyclic prefix, the search for a
//! sequence over all subcarriers, the Gold sequence, and channel estimation from pilots.

mod capture;
mod coherence;
mod correlator;
mod gold;
mod kernels;
mod prefix;
mod references;
mod screen;
mod wiener;

use mimo_core::Modulation;

pub(crate) use capture::Capture;
pub(crate) use coherence::{Coherence, weight_by_channel};
pub(crate) use correlator::{Correlator, find_peaks};
pub(crate) use gold::{generate_gold_qpsk, generate_m_sequence};
pub(crate) use kernels::remove_magnitudes;
pub(crate) use prefix::{Prefix, SymbolTiming, select_strongest};
pub(crate) use references::build_references;
pub(crate) use screen::{Block, PrefixCorrelator, PrefixProfile};
pub(crate) use wiener::{ChannelModel, ModelBank, WINDOW_PILOTS, WienerFilter};

/// Subcarriers per resource block.
pub(crate) const BLOCK_SUBCARRIERS: usize = 12;
/// The antennas on which a PSS is searched for. Later stages use all of them.
pub(crate) const MAX_SEARCH_ANTENNAS: usize = 4;
/// A repetition of a cell with less of its power than this is a receiver's image or alias.
pub(crate) const MAX_IMAGE_POWER: f64 = 0.03;
/// The modulations of a shared channel.
pub(crate) const MODULATIONS: [Modulation; 4] =
    [Modulation::Qpsk, Modulation::Qam16, Modulation::Qam64, Modulation::Qam256];
