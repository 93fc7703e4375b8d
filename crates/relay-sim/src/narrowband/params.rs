use std::fmt;

use serde::{Deserialize, Serialize};

use crate::impairments::DEFAULT_ROLLOFF;

/// A modulation that a constellation alone does not describe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum WaveformKind {
    /// Binary continuous-phase FSK.
    #[default]
    #[serde(rename = "2FSK")]
    Fsk2,
    /// Quaternary continuous-phase FSK.
    #[serde(rename = "4FSK")]
    Fsk4,
    /// Binary continuous-phase FSK with an index of 0.5.
    #[serde(rename = "MSK")]
    Msk,
    /// On-off keying with rectangular pulses.
    #[serde(rename = "OOK")]
    Ook,
    /// An unmodulated carrier.
    #[serde(rename = "CW")]
    Cw,
    /// Double-sideband amplitude modulation with a carrier.
    #[serde(rename = "AM")]
    Am,
    /// Frequency modulation.
    #[serde(rename = "FM")]
    Fm,
    /// Phase modulation with a residual carrier.
    #[serde(rename = "PM")]
    Pm,
    /// Chirp spread spectrum: cyclically shifted up-chirps.
    #[serde(rename = "CSS")]
    Css,
    /// QPSK whose Q arm is delayed by half a symbol.
    #[serde(rename = "OQPSK")]
    Oqpsk,
    /// QPSK that rotates by π/4 per symbol.
    #[serde(rename = "pi/4-QPSK")]
    Pi4Qpsk,
    /// BPSK that rotates by π/2 per symbol.
    #[serde(rename = "pi/2-BPSK")]
    Pi2Bpsk,
}

impl WaveformKind {
    /// Every kind.
    pub const ALL: [Self; 12] = [
        Self::Fsk2,
        Self::Fsk4,
        Self::Msk,
        Self::Ook,
        Self::Cw,
        Self::Am,
        Self::Fm,
        Self::Pm,
        Self::Css,
        Self::Oqpsk,
        Self::Pi4Qpsk,
        Self::Pi2Bpsk,
    ];

    /// The name that answers, labels and scenarios use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fsk2 => "2FSK",
            Self::Fsk4 => "4FSK",
            Self::Msk => "MSK",
            Self::Ook => "OOK",
            Self::Cw => "CW",
            Self::Am => "AM",
            Self::Fm => "FM",
            Self::Pm => "PM",
            Self::Css => "CSS",
            Self::Oqpsk => "OQPSK",
            Self::Pi4Qpsk => "pi/4-QPSK",
            Self::Pi2Bpsk => "pi/2-BPSK",
        }
    }
}

impl fmt::Display for WaveformKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The mapping from bits to the chips of a binary waveform.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LineCode {
    /// One chip per bit.
    #[default]
    Nrz,
    /// 01 or 10.
    Manchester,
    /// 100 or 110.
    Pwm,
}

/// The narrowband link's parameters. A waveform ignores the keys of the others, so `waveform` can
/// be an axis of a grid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NarrowbandParams {
    /// The modulation. Default `2FSK`.
    pub waveform: WaveformKind,
    /// Samples per symbol or chip; it need not be an integer. The message of AM, FM and PM is
    /// Gaussian noise up to half the symbol rate. Default 8.
    pub sps: f64,
    /// The spacing of adjacent FSK tones, in symbol rates. Default 1.
    pub modulation_index: f64,
    /// The bandwidth-time product of the Gaussian filter of FSK and MSK. Default none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gaussian_bt: Option<f64>,
    /// The line code of 2FSK, MSK and OOK. Default `nrz`.
    pub line_code: LineCode,
    /// The RMS amplitude variation of AM, relative to the carrier. Default 0.3.
    pub am_depth: f64,
    /// The RMS frequency deviation of FM, in symbol rates. Default 0.5.
    pub fm_deviation: f64,
    /// The RMS phase deviation of PM, in radians. Default 0.7.
    pub pm_deviation: f64,
    /// The base-2 logarithm of the chips per chirp of CSS. Default 7.
    pub spreading_factor: usize,
    /// The root-raised-cosine roll-off of OQPSK, π/4-QPSK and π/2-BPSK. Default 0.3.
    pub rolloff: f64,
    /// The carrier offset at the middle of a frame, in cycles per sample. Default 0.
    pub carrier_offset: f64,
    /// The carrier's change from the start of a frame to its end, in cycles per sample. Default 0.
    pub carrier_drift: f64,
    /// Receive antennas, each with unit gain and a random phase. Default 1.
    pub rx_antennas: usize,
}

impl Default for NarrowbandParams {
    fn default() -> Self {
        Self {
            waveform: WaveformKind::default(),
            sps: 8.0,
            modulation_index: 1.0,
            gaussian_bt: None,
            line_code: LineCode::default(),
            am_depth: 0.3,
            fm_deviation: 0.5,
            pm_deviation: 0.7,
            spreading_factor: 7,
            rolloff: DEFAULT_ROLLOFF,
            carrier_offset: 0.0,
            carrier_drift: 0.0,
            rx_antennas: 1,
        }
    }
}

impl NarrowbandParams {
    /// The noise bandwidth that `snr_db` refers to, in cycles per sample: Carson's rule for angle
    /// modulation, the main lobe for OOK, and otherwise the symbol rate.
    pub fn nominal_bandwidth(&self) -> f64 {
        let symbol_rates = match self.waveform {
            WaveformKind::Fsk2 => 1.0 + self.modulation_index,
            WaveformKind::Fsk4 => 1.0 + 3.0 * self.modulation_index,
            WaveformKind::Msk => 1.5,
            WaveformKind::Ook => 2.0,
            WaveformKind::Fm => 1.0 + 2.0 * self.fm_deviation,
            WaveformKind::Pm => 1.0 + self.pm_deviation,
            _ => 1.0,
        };
        symbol_rates / self.sps
    }
}
