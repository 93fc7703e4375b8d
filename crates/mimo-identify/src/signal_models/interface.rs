//! The interface between a waveform family and the rest of the receiver.

use mimo_core::FrameView;

use crate::error::Error;
use crate::hypothesis::{Hypothesis, Score};
use crate::priors::Priors;
use crate::segment::{Segment, SegmentStatistics, Window};

/// A waveform family. It estimates and tests, but makes no verdict and knows no other family.
pub(crate) trait SignalModel: Send + Sync {
    /// A cheap score from the statistics that all models share. It only prunes: `None` skips
    /// [`fit`](Self::fit).
    fn screen(&self, statistics: &SegmentStatistics) -> Option<Score>;

    /// The family's explanations of `segment`; there may be none.
    fn fit(&self, segment: &Segment<'_>, priors: &Priors<'_>) -> Result<Vec<Hypothesis>, Error>;

    /// The signals that the family detects by its own structure in a window of a capture, where
    /// energy detection would divide or miss them. Each hypothesis is a separate signal, with an
    /// `extent` counted from the window's first sample, a carrier offset and a bandwidth. That
    /// region is explained, and is not examined again.
    fn search(&self, _window: &Window<'_>, _: &Priors<'_>) -> Result<Vec<Hypothesis>, Error> {
        Ok(Vec::new())
    }

    /// Whether [`search`](Self::search) costs more than blind detection, and finds only signals that
    /// are continuous or that detection sees too. It is then skipped in most windows that hold
    /// nothing new.
    fn is_search_deferrable(&self) -> bool {
        false
    }

    /// Whether [`search`](Self::search) is likely to explain all of this window, and so should
    /// precede the others. It changes the time, not the result.
    fn is_searched_first(&self, _frame: FrameView<'_>) -> bool {
        false
    }
}
