//! A frame's matrices, compiled for each instruction set.

use mimo_channel::Rayleigh;

use super::nodes::Scratch;
use super::{Relay, RelayLink, Source};
use crate::GroundTruth;

mimo_core::kernel! {
    /// The equivalent channel of the result of [`RelayLink::draw`], without storing the relays.
    pub(super) fn draw_equivalent_channel(_simd, link: &RelayLink, rayleigh: &mut Rayleigh) -> GroundTruth {
        let (source, relay) = (&mut Source::default(), &mut Relay::default());
        let scratch = &mut Scratch::default();
        source.redraw(link, rayleigh, scratch);
        let mut truth = link.compute_direct_path(source);
        for _ in 0..link.relay_count {
            relay.redraw(link, source, rayleigh, scratch);
            link.add_relay(&mut truth, source, relay, scratch);
        }
        truth
    }
}
