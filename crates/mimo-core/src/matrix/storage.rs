//! The entries of a matrix: inline up to 4 × 4, and beyond that in buffers from a thread-local
//! pool, so that a loop over frames allocates only in its first iterations.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use crate::C64;

const INLINE_CAPACITY: usize = 4 * 4;
/// The limits of a thread's pool, which together bound it at 4 MiB.
const MAX_POOLED_BUFFERS: usize = 64;
const MAX_POOLED_CAPACITY: usize = 64 * 64;

thread_local! {
    static BUFFER_POOL: RefCell<Vec<Vec<C64>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Entries(SmallVec<C64, INLINE_CAPACITY>);

impl Entries {
    #[inline(always)]
    pub fn zeros(len: usize) -> Self {
        match len {
            ..=INLINE_CAPACITY => {
                // A fill of constant size is a few stores, and no call.
                let mut entries = SmallVec::inline([C64::ZERO; INLINE_CAPACITY]);
                entries.truncate(len);
                Self(entries)
            }
            _ => Self::from_pool(|buffer| buffer.resize(len, C64::ZERO)),
        }
    }

    #[inline(never)]
    fn from_pool(fill: impl FnOnce(&mut Vec<C64>)) -> Self {
        let pooled = BUFFER_POOL.try_with(|pool| pool.borrow_mut().pop());
        let mut buffer = pooled.ok().flatten().unwrap_or_default();
        buffer.clear();
        fill(&mut buffer);
        Self(buffer.into())
    }

    #[inline(never)]
    fn return_to_pool(&mut self) {
        let buffer = std::mem::take(&mut self.0).into_vec();
        // This fails only in a thread that is ending, which then frees the buffer.
        let _ = BUFFER_POOL.try_with(|pool| {
            let mut pool = pool.borrow_mut();
            if pool.len() < MAX_POOLED_BUFFERS && buffer.capacity() <= MAX_POOLED_CAPACITY {
                pool.push(buffer);
            }
        });
    }
}

impl Clone for Entries {
    #[inline(always)]
    fn clone(&self) -> Self {
        match self.len() {
            ..=INLINE_CAPACITY => Self(SmallVec::from(&self[..])),
            _ => Self::from_pool(|buffer| buffer.extend_from_slice(self)),
        }
    }
}

impl Drop for Entries {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0.spilled() {
            self.return_to_pool();
        }
    }
}

impl Deref for Entries {
    type Target = [C64];

    #[inline(always)]
    fn deref(&self) -> &[C64] {
        &self.0
    }
}

impl DerefMut for Entries {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [C64] {
        &mut self.0
    }
}
