use std::collections::BTreeMap;

use mimo_core::SpaceTimeCode;
use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Error, validation};

/// The departures of either link from flat, static Rayleigh fading with ideal hardware and
/// independent, equally likely symbols. The default has none.
///
/// Each field is a scenario key with a scalar value, so each can be an axis of a grid. A field that
/// is `None` is not serialised.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Impairments {
    /// The power delay profile: `flat`, `EPA`, `EVA`, `ETU`, `TDL-A`, `TDL-B`, `TDL-C`, or taps as
    /// `delay:power_db` pairs separated by semicolons, such as `0:0;1.5:-6`. Those delays are in
    /// symbols, or in nanoseconds if `symbol_rate_hz` is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay_profile: Option<String>,
    /// Scales the profile to this RMS delay spread. The TDL profiles need it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rms_delay_spread_symbols: Option<f64>,
    /// Converts a profile's delays from nanoseconds to symbols.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol_rate_hz: Option<f64>,
    /// The maximum Doppler shift of Jakes fading, in cycles per symbol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doppler: Option<f64>,
    /// The ratio of line-of-sight power to scattered power.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rician_k_db: Option<f64>,
    /// Each transmit antenna's delay is uniform within ± this many symbols.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tx_timing_offset: Option<f64>,
    /// Each receive antenna's delay is uniform within ± this many symbols.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_rx_timing_offset: Option<f64>,
    /// Each transmit antenna's carrier offset is uniform within ± this many cycles per symbol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tx_carrier_offset: Option<f64>,
    /// Each receive antenna's carrier offset is uniform within ± this many cycles per symbol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_rx_carrier_offset: Option<f64>,
    /// The RMS step per symbol of the transmitter's Wiener phase noise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tx_phase_noise_deg: Option<f64>,
    /// The RMS step per symbol of the receiver's Wiener phase noise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rx_phase_noise_deg: Option<f64>,
    /// Whether the antennas of one end share their phase noise. Default `common`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase_noise_oscillators: Option<Oscillators>,
    /// The transmitter's I/Q gain error, with a random sign on each antenna.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tx_iq_gain_db: Option<f64>,
    /// The transmitter's I/Q phase error, with a random sign on each antenna.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tx_iq_phase_deg: Option<f64>,
    /// The receiver's I/Q gain error, with a random sign on each antenna.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rx_iq_gain_db: Option<f64>,
    /// The receiver's I/Q phase error, with a random sign on each antenna.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rx_iq_phase_deg: Option<f64>,
    /// The input back-off of a Rapp amplifier on each transmit antenna.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amplifier_backoff_db: Option<f64>,
    /// The amplifier's smoothness factor. Default 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amplifier_smoothness: Option<f64>,
    /// The amplifier's phase rotation at saturation. Default 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amplifier_am_pm_deg: Option<f64>,
    /// The probability of a noise impulse, per sample and receive antenna.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub impulse_probability: Option<f64>,
    /// The ratio of an impulse's power to the background noise power. Default 20.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub impulse_power_db: Option<f64>,
    /// The ratio of the first stream's power to the last stream's, in equal steps of decibels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream_power_range_db: Option<f64>,
    /// The payload's space-time block code. Only the code's number of antennas transmit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub space_time_code: Option<SpaceTimeCode>,
    /// The entropy that Maxwell–Boltzmann shaping removes, in bits per symbol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shaping_loss_bits: Option<f64>,
}

/// The oscillators of the antennas at one end of a link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Oscillators {
    /// One oscillator for all antennas.
    #[default]
    Common,
    /// An independent oscillator for each antenna.
    PerAntenna,
}

const KEYS: &str = "delay_profile, rms_delay_spread_symbols, symbol_rate_hz, doppler, rician_k_db, \
    max_tx_timing_offset, max_rx_timing_offset, max_tx_carrier_offset, \
    max_rx_carrier_offset, tx_phase_noise_deg, rx_phase_noise_deg, \
    phase_noise_oscillators, tx_iq_gain_db, tx_iq_phase_deg, rx_iq_gain_db, \
    rx_iq_phase_deg, amplifier_backoff_db, amplifier_smoothness, \
    amplifier_am_pm_deg, impulse_probability, impulse_power_db, \
    stream_power_range_db, space_time_code, shaping_loss_bits";

impl Impairments {
    /// Deserialises the keys that a link has not consumed, and rejects an unknown one: serde's
    /// `deny_unknown_fields` does not support flattened fields.
    pub(crate) fn deserialize_remaining_keys<'de, D: Deserializer<'de>>(
        deserializer: D,
        link_keys: &str,
    ) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct RemainingKeys {
            #[serde(flatten)]
            impairments: Impairments,
            #[serde(flatten)]
            unknown: BTreeMap<String, IgnoredAny>,
        }
        let RemainingKeys { impairments, unknown } = RemainingKeys::deserialize(deserializer)?;
        match unknown.keys().next() {
            None => Ok(impairments),
            Some(key) => Err(D::Error::custom(format_args!(
                "unknown field `{key}`, expected one of {link_keys}, {KEYS}"
            ))),
        }
    }

    /// The number of antennas that transmit, of the `available` ones that `key` sets.
    pub(crate) fn count_active_antennas(
        &self,
        key: &'static str,
        available: usize,
    ) -> Result<usize, Error> {
        validation::check_antenna_count(key, available, 1)?;
        match self.space_time_code.unwrap_or_default() {
            SpaceTimeCode::None => Ok(available),
            code if code.antenna_count() <= available => Ok(code.antenna_count()),
            code => Err(Error::TooFewAntennas { code, key, actual: available }),
        }
    }
}
