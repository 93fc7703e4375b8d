//! A direct-mapped cache of the links of grid points. A large grid could not hold them all.

use std::sync::{Arc, Mutex, PoisonError};

use relay_sim::Link;

/// A grid point's index, and its link.
pub(crate) type PreparedLink = (usize, Arc<Link>);

/// Frames are simulated nearly in order, so a few slots suffice to prepare each link once.
#[derive(Clone, Debug, Default)]
pub(crate) struct LinkCache(Arc<[Mutex<Option<PreparedLink>>; SLOT_COUNT]>);

const SLOT_COUNT: usize = 32;

impl LinkCache {
    pub fn get(&self, point: usize, prepare: impl FnOnce() -> Link) -> PreparedLink {
        let mut slot = self.0[point % SLOT_COUNT].lock().unwrap_or_else(PoisonError::into_inner);
        slot.take_if(|(cached_point, _)| *cached_point != point);
        slot.get_or_insert_with(|| (point, Arc::new(prepare()))).clone()
    }
}
