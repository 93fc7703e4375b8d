//! The stage between the antennas: multipath, Doppler, line of sight and timing offsets.

use std::ops::RangeInclusive;

use mimo_channel::{
    DelayFilter, DelayProfile, Jakes, Kronecker, MultipathChannel, MultipathFading, Rician,
    TimingOffsets,
};
use mimo_core::Stream;

use super::keys::{KeyReader, check_optional};
use super::params::Impairments;
use super::profile::create_profile;
use crate::Error;

/// The valid maximum timing offsets, in symbols.
const TIMING_OFFSET_RANGE: RangeInclusive<f64> = 0.0..=1e5;

/// How a link samples its root-raised-cosine pulses.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sampling {
    /// Samples per symbol; 1 means after the matched filter.
    pub sps: f64,
    pub rolloff: f64,
    /// With OFDM, the fraction of the symbol rate between the outermost subcarriers.
    pub ofdm_bandwidth: Option<f64>,
}

/// All delays and frequencies are per sample.
#[derive(Clone, Debug)]
pub(crate) struct Propagation {
    pub filter: DelayFilter,
    profile: DelayProfile,
    doppler: Jakes,
    line_of_sight: Option<Rician>,
    tx_timing: TimingOffsets,
    rx_timing: TimingOffsets,
}

/// The delay of each antenna in one frame, in samples.
pub(crate) struct AntennaDelays {
    pub tx: Vec<f64>,
    pub rx: Vec<f64>,
}

impl Propagation {
    pub(super) fn new(
        params: &Impairments,
        Sampling { sps, rolloff, ofdm_bandwidth }: Sampling,
        keys: &mut KeyReader,
    ) -> Result<Self, Error> {
        let profile = create_profile(params, sps)?;
        if profile.rms_delay_spread() > 0.0 {
            keys.record_non_flat("delay_profile");
        }
        let doppler = keys.read_non_flat("doppler", params.doppler, Jakes::MAX_DOPPLER_RANGE)?;
        let k_factor_db =
            check_optional("rician_k_db", params.rician_k_db, Rician::K_FACTOR_DB_RANGE)?;
        if k_factor_db.is_some() {
            keys.record_flat("rician_k_db");
        }
        let mut read_timing = |key, value| -> Result<_, Error> {
            let max_offset = keys.read_non_flat(key, value, TIMING_OFFSET_RANGE)?;
            Ok(TimingOffsets::new(max_offset.unwrap_or(0.0) * sps)?)
        };
        let bandwidth = (1.0 + rolloff + 2.0 * params.max_tx_carrier_offset.unwrap_or(0.0)) / sps;
        Ok(Self {
            filter: match ofdm_bandwidth {
                _ if sps != 1.0 => DelayFilter::for_waveform(bandwidth.min(1.0))?,
                Some(bandwidth) => DelayFilter::for_subcarriers(bandwidth)?,
                None => DelayFilter::for_symbols(rolloff)?,
            },
            profile,
            doppler: Jakes::new(doppler.unwrap_or(0.0) / sps)?,
            line_of_sight: k_factor_db.map(Rician::new).transpose()?,
            tx_timing: read_timing("max_tx_timing_offset", params.max_tx_timing_offset)?,
            rx_timing: read_timing("max_rx_timing_offset", params.max_rx_timing_offset)?,
        })
    }

    /// Draws the channel of one hop, whose antennas have the correlation of `spatial`.
    pub fn draw_channel(
        &self,
        spatial: &Kronecker,
        sample_count: usize,
        stream: &mut Stream,
    ) -> MultipathChannel {
        let fading = MultipathFading {
            spatial: spatial.clone(),
            profile: self.profile.clone(),
            doppler: self.doppler,
            line_of_sight: self.line_of_sight,
        };
        fading.draw(sample_count, stream)
    }

    pub fn draw_antenna_delays(
        &self,
        rx_count: usize,
        tx_count: usize,
        stream: &mut Stream,
    ) -> AntennaDelays {
        AntennaDelays {
            tx: self.tx_timing.draw(tx_count, stream),
            rx: self.rx_timing.draw(rx_count, stream),
        }
    }
}
