//! What every stage of one identification shares.

use blind_sync::{Settings, Signal};
use mimo_core::FrameView;

use crate::priors::Priors;
use crate::receiver::Receiver;
use crate::sequence::{Sequence, SlicerSet};

/// The prepared models, and the user's knowledge of the signal.
pub(crate) struct Context<'a> {
    pub receiver: &'a Receiver,
    pub slicers: &'a SlicerSet,
    pub priors: Priors<'a>,
    pub settings: Settings,
}

impl Context<'_> {
    /// The examiner of the symbols of `origin`, whose decisions keep at most `max_symbols`.
    pub fn build_sequence<'a>(
        &'a self,
        origin: Option<(&'a Signal, &'a [FrameView<'a>])>,
        max_symbols: usize,
    ) -> Sequence<'a> {
        let Self { receiver, slicers, priors, .. } = self;
        Sequence { receiver, slicers, priors, origin, max_symbols }
    }
}
