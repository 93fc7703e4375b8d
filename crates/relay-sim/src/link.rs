use mimo_core::{Constellation, Frame, Stream};
use serde::{Deserialize, Serialize};

use crate::{
    DirectLink, DirectParams, Error, GroundTruth, NarrowbandLink, NarrowbandParams, RelayLink,
    RelayParams,
};

/// The parameters of a link, tagged by `kind`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum LinkParams {
    /// Source, relays and destination.
    Relay(RelayParams),
    /// One hop.
    Direct(DirectParams),
    /// One transmitter of a waveform that has no constellation, or an offset or rotated one.
    Narrowband(NarrowbandParams),
}

impl Default for LinkParams {
    fn default() -> Self {
        Self::Relay(RelayParams::default())
    }
}

/// A link, with validated parameters.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Link {
    /// Source, relays and destination.
    Relay(Box<RelayLink>),
    /// One hop.
    Direct(Box<DirectLink>),
    /// One transmitter of a waveform that has no constellation, or an offset or rotated one.
    Narrowband(Box<NarrowbandLink>),
}

impl Link {
    /// Validates the parameters; see [`RelayLink::new`], [`DirectLink::new`] and
    /// [`NarrowbandLink::new`].
    ///
    /// # Errors
    /// If a parameter is invalid.
    pub fn new(params: &LinkParams, snr_db: f64) -> Result<Self, Error> {
        Ok(match params {
            LinkParams::Relay(params) => Self::Relay(RelayLink::new(params, snr_db)?.into()),
            LinkParams::Direct(params) => Self::Direct(DirectLink::new(params, snr_db)?.into()),
            LinkParams::Narrowband(params) => {
                Self::Narrowband(NarrowbandLink::new(params, snr_db)?.into())
            }
        })
    }

    /// The number of antennas that transmit.
    pub fn tx_antennas(&self) -> usize {
        match self {
            Self::Relay(link) => link.tx_antennas(),
            Self::Direct(link) => link.tx_antennas(),
            Self::Narrowband(_) => 1,
        }
    }

    /// The numbers of antennas and samples of a frame with `symbols` payload symbols.
    ///
    /// # Errors
    /// If the frame is empty, or exceeds [`MAX_FRAME_SAMPLES`](crate::MAX_FRAME_SAMPLES).
    pub fn frame_shape(&self, symbols: usize) -> Result<(usize, usize), Error> {
        match self {
            Self::Relay(link) => link.frame_shape(symbols),
            Self::Direct(link) => link.frame_shape(symbols),
            Self::Narrowband(link) => link.frame_shape(symbols),
        }
    }

    /// Fills `frame` with the received samples for `symbols` random symbols per stream. The
    /// narrowband link does not use `constellation`.
    ///
    /// # Errors
    /// If the frame is empty or too large, or `constellation` cannot be shaped as requested.
    pub fn simulate(
        &self,
        constellation: &Constellation,
        symbols: usize,
        stream: &mut Stream,
        frame: &mut Frame,
    ) -> Result<GroundTruth, Error> {
        match self {
            Self::Relay(link) => link.simulate(constellation, symbols, stream, frame),
            Self::Direct(link) => link.simulate(constellation, symbols, stream, frame),
            Self::Narrowband(link) => link.simulate(symbols, stream, frame),
        }
    }
}
