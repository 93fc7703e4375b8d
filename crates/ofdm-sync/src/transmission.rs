//! What a receiver reports about one packet, one cell or one signal of no standard.

use std::ops::Range;

use mimo_core::{C32, Frame, Modulation, SpaceTimeCode};

use crate::equalise::Layer;
use crate::grid::Grid;
use crate::standard::Standard;

/// One OFDM signal. Times and frequencies refer to the samples of the frame that was searched.
#[derive(Clone, Debug, Default)]
pub struct Transmission {
    /// The samples in which it is on, in order.
    pub spans: Vec<Range<usize>>,
    /// The centre frequency, in cycles per sample.
    pub carrier: f64,
    /// The occupied bandwidth, in cycles per sample.
    pub bandwidth: f64,
    /// The numerology of its data symbols.
    pub numerology: Numerology,
    /// `None` for a signal that was synchronised blindly.
    pub standard: Option<Standard>,
    /// The physical cell identity.
    pub cell_id: Option<u16>,
    /// The SNR per occupied resource element at the antennas.
    pub snr_db: Option<f64>,
    /// The mean power on one antenna while it is on, without the noise, if the receiver measures it.
    pub power: Option<f64>,
    /// What its control fields state.
    pub signalled: Signalled,
    /// The observations from which the transmit antennas can be counted.
    pub references: Option<References>,
    /// Its data resource elements.
    pub payload: Payload,
    /// Whether a blind payload is π/4-QPSK if it appears to be QPSK, unless its carrier is off the
    /// middle of its band. The two are the same waveform.
    pub has_ambiguous_rotation: bool,
    /// A part of the resource grid for display, with the subcarriers in order of frequency.
    pub grid: Grid,
    /// The frequency responses for display, each over the occupied band in order of frequency.
    pub channel_responses: Vec<ChannelResponse>,
}

/// The dimensions of an OFDM symbol.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Numerology {
    /// The length of a symbol without its prefix, in samples: the inverse of the spacing.
    pub fft_size: f64,
    /// The length of the usual prefix, in samples.
    pub cyclic_prefix: f64,
    /// The number of subcarriers that carry data or pilots.
    pub active_subcarriers: usize,
}

/// What a control field states under a CRC, or the format itself implies. It overrules estimates.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Signalled {
    /// Space-time streams, or reference-signal ports.
    pub antenna_count: Option<usize>,
    /// Whether further ports are in use that the receiver cannot separate.
    pub has_further_ports: bool,
    /// The space-time or space-frequency code of the data.
    pub space_time_code: Option<SpaceTimeCode>,
    /// The modulation of the data. Separable symbols that contradict it withhold the name.
    pub modulation: Option<Modulation>,
}

/// Reference signals as a pilot block Y = H X + N, in which n antennas send the first n rows of X.
#[derive(Clone, Debug, Default)]
pub struct References {
    /// Y: one row for each receive antenna and each patch of the grid over which the channel is
    /// constant, with the scrambling removed.
    pub observations: Frame,
    /// X: one linearly independent row for each antenna port, as long as a row of Y.
    pub sequences: Frame,
    /// The variance of N, if it is known. It is needed where X is square.
    pub noise_variance: Option<f64>,
    /// The counts that the standard allows.
    pub allowed_counts: Vec<usize>,
}

/// The data resource elements of a transmission.
#[derive(Clone, Debug, Default)]
pub enum Payload {
    /// There are none: an idle cell, or a sounding packet.
    #[default]
    Absent,
    /// There are some, but the receiver cannot separate their layers.
    Inseparable,
    /// There may be some, but they are too weak, or their reference signals were not found.
    Unresolved,
    /// Equalised with the channel that the reference signals give.
    Equalised {
        /// The modulations that the standard allows.
        candidates: Vec<Modulation>,
        /// The occupied elements.
        allocations: Vec<Allocation>,
    },
    /// Synchronised blindly, so the channel is unknown.
    Unequalised {
        /// The data symbols of each of some bursts, longest first, over the occupied band.
        grids: Vec<Grid>,
        /// The role of each subcarrier of the grids.
        roles: Vec<SubcarrierRole>,
    },
}

/// What a subcarrier carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubcarrierRole {
    /// Nothing above the noise.
    Null,
    /// Constant or BPSK symbols, among subcarriers with complex data.
    Pilot,
    /// Any other symbols.
    Data,
}

/// Elements of one layer that share a modulation and a power.
#[derive(Clone, Debug, Default)]
pub struct Allocation {
    /// The index of the layer or spatial stream.
    pub layer_index: usize,
    /// The elements. Their phase must be right; their scale is estimated again.
    pub layer: Layer,
}

/// The channel from one transmit antenna to one receive antenna.
#[derive(Clone, Debug, Default)]
pub struct ChannelResponse {
    /// The index of the port, space-time stream or layer.
    pub transmitter: usize,
    /// The index of the receive antenna.
    pub receiver: usize,
    /// The gains at evenly spaced frequencies; NaN where they were not measured.
    pub gains: Vec<C32>,
}
