use pilot_sync::Assignment;
use serde::{Deserialize, Deserializer, Serialize};

use crate::Impairments;
use crate::impairments::DEFAULT_ROLLOFF;

/// The direct link's parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DirectParams {
    /// Transmit antennas, each with an independent stream. Default 4.
    pub tx_antennas: usize,
    /// Receive antennas. Default 4.
    pub rx_antennas: usize,
    /// ρ between neighbouring antennas, at both ends. Default 0.
    pub correlation: f64,
    /// The phase of a complex ρ, in degrees.
    pub correlation_phase_deg: f64,
    /// The pilots that come before the payload: `hadamard:L` or `dft:L`. Default none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pilots: Option<String>,
    /// The ratio of pilot power to payload power. Default 0.
    pub pilot_power_db: f64,
    /// Which sequences the antennas send. Default `any`.
    pub assignment: Assignment,
    /// Samples per symbol: 1, the default, for symbol-rate frames, or at least 1 + `rolloff` for
    /// root-raised-cosine pulses. It need not be an integer.
    pub sps: f64,
    /// The pulse's roll-off. Default 0.3.
    pub rolloff: f64,
    /// The pulse's length in symbols. By default truncation leaves about −40 dB of interference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pulse_span: Option<usize>,
    /// With pulses, the time from the frame's first sample to the centre of the first pulse.
    /// By default half the pulse's span, so that all of it is in the frame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay_symbols: Option<f64>,
    /// Each frame's delay is longer by a uniform draw from 0 to this. It is not multipath. Default 0.
    pub delay_spread_symbols: f64,
    /// The carrier offset in cycles per sample. Default 0.
    pub carrier_offset: f64,
    /// Sends the payload as OFDM with this FFT size, a power of two. Default none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ofdm_fft_size: Option<usize>,
    /// The occupied subcarriers, around a null one at the carrier. Default 11/16 of the FFT size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ofdm_subcarriers: Option<usize>,
    /// The cyclic prefix as a fraction of the FFT size. Default 0.25.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ofdm_prefix_fraction: Option<f64>,
    /// One in this many occupied subcarriers carries random BPSK pilots. Default 0, for none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ofdm_pilot_spacing: Option<usize>,
    /// Multipath, Doppler, hardware impairments and coding. A scenario lists their keys with the
    /// other keys of the link. Default none.
    #[serde(flatten, deserialize_with = "deserialize_impairments")]
    pub impairments: Impairments,
}

fn deserialize_impairments<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Impairments, D::Error> {
    const LINK_KEYS: &str = "tx_antennas, rx_antennas, correlation, correlation_phase_deg, pilots, \
        pilot_power_db, assignment, sps, rolloff, pulse_span, delay_symbols, \
        delay_spread_symbols, carrier_offset, ofdm_fft_size, ofdm_subcarriers, \
        ofdm_prefix_fraction, ofdm_pilot_spacing";
    Impairments::deserialize_remaining_keys(deserializer, LINK_KEYS)
}

impl Default for DirectParams {
    fn default() -> Self {
        Self {
            tx_antennas: 4,
            rx_antennas: 4,
            correlation: 0.0,
            correlation_phase_deg: 0.0,
            pilots: None,
            pilot_power_db: 0.0,
            assignment: Assignment::Any,
            sps: 1.0,
            rolloff: DEFAULT_ROLLOFF,
            pulse_span: None,
            delay_symbols: None,
            delay_spread_symbols: 0.0,
            carrier_offset: 0.0,
            ofdm_fft_size: None,
            ofdm_subcarriers: None,
            ofdm_prefix_fraction: None,
            ofdm_pilot_spacing: None,
            impairments: Impairments::default(),
        }
    }
}
