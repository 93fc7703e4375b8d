//! The multi-relay link. Equation numbers are the relay paper's; every node's power P is 1.

mod hops;
mod impaired;
mod kernel;
mod link;
mod nodes;
mod params;

use mimo_channel::{Correlation, CsiErrorModel, Kronecker, Noise, Rayleigh, propagate};
use mimo_core::{Constellation, Frame, Matrix, Stream};

pub use hops::{Hops, RelayChannels};
pub use nodes::{Relay, Source};
pub use params::{Conventions, RelayParams};

pub use self::link::RelayLink;
use self::nodes::Scratch;
use crate::impairments::{DEFAULT_ROLLOFF, ImpairmentChain, Sampling};
use crate::{Error, GroundTruth, validation};

impl RelayLink {
    /// The maximum number of relays.
    pub const MAX_RELAYS: usize = 1024;

    /// Validates the parameters. `snr_db` is the SNR of each hop into the destination: a node's
    /// power over the noise of one phase, as [`Conventions`] defines it.
    ///
    /// # Errors
    /// If a parameter is invalid.
    pub fn new(params: &RelayParams, snr_db: f64) -> Result<Self, Error> {
        let stream_count = params.impairments.count_active_antennas("antennas", params.antennas)?;
        let check_node = |name, count: Option<_>| {
            validation::check_antenna_count(name, count.unwrap_or(params.antennas), stream_count)
        };
        let relay_antennas = check_node("relay_antennas", params.relay_antennas)?;
        let rx_antennas = check_node("destination_antennas", params.destination_antennas)?;
        let rho = validation::to_correlation_coefficient(
            params.correlation,
            params.correlation_phase_deg,
        )?;
        let correlate = |antennas| Correlation::exponential(antennas, rho);
        let (source, relay, destination) =
            (correlate(stream_count)?, correlate(relay_antennas)?, correlate(rx_antennas)?);
        let reference_power = match params.conventions {
            Conventions::Physical => 1.0,
            Conventions::Paper => 1.0 / stream_count as f64,
        };
        let csi_error_var =
            validation::check_range("csi_error_var", params.csi_error_var, 0.0..=1e6)?;
        Ok(Self {
            stream_count,
            rx_antennas,
            relay_count: validation::check_count("relays", params.relays, 0..=Self::MAX_RELAYS)?,
            conventions: params.conventions,
            source_to_destination: Kronecker::new(&destination, &source),
            source_to_relay: Kronecker::new(&relay, &source),
            relay_to_destination: Kronecker::new(&destination, &relay),
            csi_error: CsiErrorModel::new(csi_error_var)?,
            noise_var: reference_power / validation::to_power_ratio("snr_db", snr_db)?,
            relay_noise_var: reference_power
                / validation::to_power_ratio("relay_snr_db", params.relay_snr_db)?,
            impairments: ImpairmentChain::new(
                &params.impairments,
                stream_count,
                Sampling { sps: 1.0, rolloff: DEFAULT_ROLLOFF, ofdm_bandwidth: None },
            )?,
        })
    }

    /// The number of antennas that transmit.
    pub fn tx_antennas(&self) -> usize {
        self.stream_count
    }

    /// The numbers of antennas and samples of a frame with `symbols` payload symbols.
    ///
    /// # Errors
    /// If the frame is empty, or exceeds [`MAX_FRAME_SAMPLES`](crate::MAX_FRAME_SAMPLES).
    pub fn frame_shape(&self, symbols: usize) -> Result<(usize, usize), Error> {
        validation::check_frame_size(symbols, self.rx_antennas, symbols)?;
        Ok((self.rx_antennas, symbols))
    }

    /// Fills `frame` with y_D for `symbols` random symbols per stream.
    ///
    /// Without impairments it uses the equivalent channel: one matrix product and one draw of
    /// coloured noise. [`Self::draw`] gives each hop instead.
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
        self.frame_shape(symbols)?;
        frame.resize(self.stream_count, symbols);
        if let Some(chain) = &self.impairments {
            return self.simulate_impaired(chain, constellation, stream, frame);
        }
        stream.fill_symbols(constellation.points(), frame.as_mut_slice());
        let mut truth = kernel::draw_equivalent_channel(self, &mut Rayleigh::new(stream));
        let gain = self.conventions.symbol_gain(constellation);
        truth.channel.as_mut_slice().iter_mut().for_each(|entry| *entry *= gain);
        nodes::load_diagonal(&mut truth.noise_covariance);
        propagate(&truth.channel, &Noise::coloured(&truth.noise_covariance)?, stream, frame)?;
        Ok(truth)
    }

    /// Draws one frame's flat Rayleigh channels, precoder and relay matrices, without impairments.
    pub fn draw(&self, stream: &mut Stream) -> RelayChannels<'_> {
        let (rayleigh, scratch) = (&mut Rayleigh::new(stream), &mut Scratch::default());
        let (mut source, mut relays) =
            (Source::default(), vec![Relay::default(); self.relay_count]);
        source.redraw(self, rayleigh, scratch);
        relays.iter_mut().for_each(|relay| relay.redraw(self, &source, rayleigh, scratch));
        RelayChannels { link: self, source, relays }
    }

    /// Eq. 6, and the destination's own noise in both phases of eq. 16.
    #[inline(always)]
    fn compute_direct_path(&self, source: &Source) -> GroundTruth {
        GroundTruth::new(
            (&source.to_destination * &source.precoder).scaled(source.gain),
            Matrix::identity(self.rx_antennas).scaled(2.0 * self.noise_var),
        )
    }

    /// One relay's two terms of eq. 11: the signal and the noise that it forwards.
    #[inline(always)]
    fn add_relay(
        &self,
        truth: &mut GroundTruth,
        source: &Source,
        relay: &Relay,
        scratch: &mut Scratch,
    ) {
        let [forward, adjoint, term, ..] = scratch;
        forward.set_product(&relay.to_destination, &relay.beamformer);
        term.set_product(forward, &relay.precoded_channel);
        truth.channel.add_scaled(term, relay.gain * source.gain);
        adjoint.set_adjoint(forward);
        term.set_product(forward, adjoint);
        truth.noise_covariance.add_scaled(term, relay.gain * relay.gain * self.relay_noise_var);
    }
}
