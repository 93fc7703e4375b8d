use std::f64::consts::FRAC_1_SQRT_2;

use mimo_core::{C64, Constellation};
use serde::{Deserialize, Deserializer, Serialize};

use crate::Impairments;

/// The relay link's parameters. The defaults are the paper's, with physical conventions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RelayParams {
    /// The source's antennas, each with an independent stream. Default 4.
    pub antennas: usize,
    /// Each relay's antennas: as many as the source's, the default, or more (eq. 1).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relay_antennas: Option<usize>,
    /// The destination's antennas: as many as the source's, the default, or more (eq. 1).
    /// Stream k is precoded for antenna k; the precoders ignore the additional antennas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination_antennas: Option<usize>,
    /// L, which may be 0. Default 3.
    pub relays: usize,
    /// ρ between neighbouring antennas, at every node. Default 0.5.
    pub correlation: f64,
    /// The phase of a complex ρ, in degrees.
    pub correlation_phase_deg: f64,
    /// e², the error in each estimate of a channel to the destination. Default 0.1.
    pub csi_error_var: f64,
    /// The SNR from the source to each relay. Default 20.
    pub relay_snr_db: f64,
    /// The interpretation of the paper.
    pub conventions: Conventions,
    /// Multipath, Doppler, hardware impairments and coding. A scenario lists their keys with the
    /// other keys of the link. Default none.
    #[serde(flatten, deserialize_with = "deserialize_impairments")]
    pub impairments: Impairments,
}

fn deserialize_impairments<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Impairments, D::Error> {
    const LINK_KEYS: &str = "antennas, relay_antennas, destination_antennas, relays, correlation, \
        correlation_phase_deg, csi_error_var, relay_snr_db, conventions";
    Impairments::deserialize_remaining_keys(deserializer, LINK_KEYS)
}

impl Default for RelayParams {
    fn default() -> Self {
        Self {
            antennas: 4,
            relay_antennas: None,
            destination_antennas: None,
            relays: 3,
            correlation: 0.5,
            correlation_phase_deg: 0.0,
            csi_error_var: 0.1,
            relay_snr_db: 20.0,
            conventions: Conventions::Physical,
            impairments: Impairments::default(),
        }
    }
}

/// Two interpretations of what the paper leaves unspecified.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Conventions {
    /// Every node sends a power of 1 whatever the modulation, and each hop's noise is 1 / SNR.
    #[default]
    Physical,
    /// The interpretation that gives the published accuracy. QAM stays on the odd integers, so received
    /// power reveals the modulation; noise is 1 / (antennas · SNR); eq. 12 is as printed.
    Paper,
}

impl Conventions {
    /// The name that scenarios use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Physical => "physical",
            Self::Paper => "paper",
        }
    }

    /// The factor from a unit-power constellation to the points that are sent.
    pub fn symbol_gain(self, constellation: &Constellation) -> C64 {
        let grid_power: f64 = match (self, constellation.name()) {
            (Self::Paper, "QPSK") => return C64::new(FRAC_1_SQRT_2, -FRAC_1_SQRT_2),
            (Self::Paper, "4PAM") => 5.0,
            (Self::Paper, "8PAM") => 21.0,
            (Self::Paper, "8QAM") => 6.0,
            (Self::Paper, "16QAM") => 10.0,
            (Self::Paper, "32QAM") => 20.0,
            (Self::Paper, "64QAM") => 42.0,
            (Self::Paper, "128QAM") => 82.0,
            (Self::Paper, "256QAM") => 170.0,
            (Self::Paper, "1024QAM") => 682.0,
            _ => 1.0,
        };
        grid_power.sqrt().into()
    }
}
