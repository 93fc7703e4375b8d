//! The link hop by hop, as the paper writes it.

use mimo_channel::{Noise, propagate};
use mimo_core::{Frame, FrameView, Matrix, Stream};

use super::nodes::Scratch;
use super::{Relay, RelayLink, Source};
use crate::{Error, GroundTruth};

/// The channels and node matrices of one frame of a [`RelayLink`].
#[derive(Clone, Debug)]
pub struct RelayChannels<'a> {
    pub(super) link: &'a RelayLink,
    /// The source.
    pub source: Source,
    /// Each relay.
    pub relays: Vec<Relay>,
}

/// The signal at each point of the link.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hops {
    /// The signal that the source transmits.
    pub from_source: Frame,
    /// y_SD of eq. 6.
    pub first_phase: Frame,
    /// y_SR of eq. 8, for each relay.
    pub at_relays: Vec<Frame>,
    /// The signal that each relay transmits.
    pub from_relays: Vec<Frame>,
    /// y_RD of eq. 11.
    pub second_phase: Frame,
    /// y_D of eq. 16.
    pub received: Frame,
}

impl RelayChannels<'_> {
    /// The equivalent channel of the whole link: y_D = G x + n, for the symbols x as they are sent.
    pub fn short_form(&self) -> GroundTruth {
        let mut truth = self.link.compute_direct_path(&self.source);
        let scratch = &mut Scratch::default();
        for relay in &self.relays {
            self.link.add_relay(&mut truth, &self.source, relay, scratch);
        }
        truth
    }

    /// Sends `symbols`, one stream per row, and returns every intermediate signal. They are not
    /// scaled: [`Conventions::symbol_gain`](super::Conventions::symbol_gain) gives the paper's points.
    ///
    /// # Errors
    /// If `symbols` does not have one row per stream, or the link has impairments.
    pub fn hop_by_hop(&self, symbols: FrameView<'_>, stream: &mut Stream) -> Result<Hops, Error> {
        if let Some(chain) = &self.link.impairments {
            return Err(Error::UnsupportedImpairment {
                method: "hop_by_hop",
                key: chain.first_key,
            });
        }
        let mut apply_hop = |input: FrameView<'_>, matrix: &Matrix, noise_var| {
            let mut frame = input.to_frame();
            propagate(matrix, &Noise::white(noise_var)?, stream, &mut frame).map(|()| frame)
        };
        let (link, source) = (self.link, &self.source);
        let from_source = apply_hop(symbols, &source.precoder.clone().scaled(source.gain), 0.0)?;
        let first_phase = apply_hop(from_source.view(), &source.to_destination, link.noise_var)?;
        let zero_channel = Matrix::zeros(link.rx_antennas, link.stream_count);
        let mut second_phase = apply_hop(symbols, &zero_channel, link.noise_var)?;
        let (mut at_relays, mut from_relays) = (Vec::new(), Vec::new());
        for relay in &self.relays {
            let relay_input =
                apply_hop(from_source.view(), &relay.from_source, link.relay_noise_var)?;
            let relay_output =
                apply_hop(relay_input.view(), &relay.beamformer.clone().scaled(relay.gain), 0.0)?;
            add_frame(
                &mut second_phase,
                &apply_hop(relay_output.view(), &relay.to_destination, 0.0)?,
            );
            at_relays.push(relay_input);
            from_relays.push(relay_output);
        }
        let mut received = first_phase.clone();
        add_frame(&mut received, &second_phase);
        Ok(Hops { from_source, first_phase, at_relays, from_relays, second_phase, received })
    }
}

pub(super) fn add_frame(sum: &mut Frame, term: &Frame) {
    sum.as_mut_slice().iter_mut().zip(term.as_slice()).for_each(|(sum, term)| *sum += term);
}
