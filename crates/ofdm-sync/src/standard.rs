use std::fmt;

use serde::Serialize;

/// A standard that uses OFDM. It displays and serialises as its usual name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub enum Standard {
    /// Non-HT Wi-Fi.
    #[serde(rename = "802.11a/g")]
    WifiLegacy,
    /// High-throughput Wi-Fi.
    #[serde(rename = "802.11n")]
    WifiHt,
    /// Very-high-throughput Wi-Fi.
    #[serde(rename = "802.11ac")]
    WifiVht,
    /// High-efficiency Wi-Fi.
    #[serde(rename = "802.11ax")]
    WifiHe,
    /// The LTE downlink.
    #[serde(rename = "LTE")]
    Lte,
    /// The 5G NR downlink.
    #[serde(rename = "NR")]
    Nr,
}

impl fmt::Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
