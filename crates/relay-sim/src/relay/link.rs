//! The validated parameters that the nodes and the hops share.

use mimo_channel::{CsiErrorModel, Kronecker};

use super::params::Conventions;
use crate::impairments::ImpairmentChain;

/// A source that precodes its streams, relays that amplify and forward them, and a destination
/// that adds the signals of the two phases. Without [`Impairments`](crate::Impairments), each
/// channel is flat and constant over a frame.
#[derive(Clone, Debug)]
pub struct RelayLink {
    pub(super) stream_count: usize,
    pub(super) rx_antennas: usize,
    pub(super) relay_count: usize,
    pub(super) conventions: Conventions,
    pub(super) source_to_destination: Kronecker,
    pub(super) source_to_relay: Kronecker,
    pub(super) relay_to_destination: Kronecker,
    pub(super) csi_error: CsiErrorModel,
    /// σ²_SD = σ²_RD.
    pub(super) noise_var: f64,
    /// σ²_SR.
    pub(super) relay_noise_var: f64,
    pub(super) impairments: Option<ImpairmentChain>,
}
