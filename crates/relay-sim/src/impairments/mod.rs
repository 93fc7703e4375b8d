//! The impairment keys of both links, and the stages that they configure.

mod front_end;
mod keys;
mod params;
mod profile;
mod propagation;
mod symbols;

use mimo_channel::StreamPowers;
use mimo_core::Frame;

use self::front_end::{Receiver, Transmitter};
use self::keys::KeyReader;
pub use self::params::{Impairments, Oscillators};
use self::propagation::Propagation;
pub(crate) use self::propagation::Sampling;
pub(crate) use self::symbols::SymbolSource;
use crate::{Error, GroundTruth};

/// The direct link's default roll-off, and that of the relay link's pulses.
pub(crate) const DEFAULT_ROLLOFF: f64 = 0.3;

/// Validated [`Impairments`].
#[derive(Clone, Debug)]
pub(crate) struct ImpairmentChain {
    /// `None` for uncoded, equally likely symbols.
    pub symbol_source: Option<SymbolSource>,
    pub stream_powers: StreamPowers,
    pub transmitter: Transmitter,
    pub propagation: Propagation,
    pub receiver: Receiver,
    /// The first key that has an effect.
    pub first_key: &'static str,
    /// The first key that invalidates y = G x + n.
    non_flat_key: Option<&'static str>,
}

impl ImpairmentChain {
    /// `None` if no key has an effect.
    pub fn new(
        params: &Impairments,
        tx_count: usize,
        sampling: Sampling,
    ) -> Result<Option<Self>, Error> {
        if *params == Impairments::default() {
            return Ok(None);
        }
        let keys = &mut KeyReader::default();
        let transmitter = Transmitter::new(params, sampling.sps, keys)?;
        let propagation = Propagation::new(params, sampling, keys)?;
        let receiver = Receiver::new(params, sampling.sps, keys)?;
        let symbol_source = SymbolSource::new(params, keys)?;
        let range_db = keys.read_flat(
            "stream_power_range_db",
            params.stream_power_range_db,
            StreamPowers::RANGE_DB_RANGE,
        )?;
        let stream_powers = StreamPowers::new(tx_count, range_db.unwrap_or(0.0))?;
        Ok(keys.first_key.map(|first_key| Self {
            symbol_source,
            stream_powers,
            transmitter,
            propagation,
            receiver,
            first_key,
            non_flat_key: keys.non_flat_key,
        }))
    }

    /// Records in `truth` the code, and the `measured_snr` if its channel matrix is not exact.
    pub fn annotate_truth(&self, truth: GroundTruth, measured_snr: f64) -> GroundTruth {
        GroundTruth {
            space_time_code: self
                .symbol_source
                .as_ref()
                .map(SymbolSource::code)
                .unwrap_or_default(),
            non_flat_key: self.non_flat_key,
            // A payload of zeros gives no measurement.
            measured_snr: (self.non_flat_key.is_some() && measured_snr.is_finite())
                .then_some(measured_snr),
            ..truth
        }
    }
}

/// The mean power per sample, summed over the antennas.
pub(crate) fn measure_total_power(frame: &Frame) -> f64 {
    frame.view().mean_power() * frame.antennas() as f64
}
