//! ChaCha8 with one block in each lane, for the bulk of the noise.
//!
//! The words are those of `rand_chacha`, which works on four blocks at a time and would take more
//! than half of a frame's time. Here each word stays in the lane that computed it.

use mimo_core::Stream;
use mimo_core::simd::LANES;

/// The words in a ChaCha block.
pub(crate) const WORDS_PER_BLOCK: usize = 16;

/// Word w of sixteen consecutive blocks, for each w.
type Batch = [[u32; LANES]; WORDS_PER_BLOCK];

#[derive(Clone, Debug)]
pub(crate) struct Keystream {
    key: [u32; 8],
    next_block: u64,
}

impl Keystream {
    /// A generator whose key is the next 256 bits of `stream`.
    #[inline(always)]
    pub fn new(stream: &mut Stream) -> Self {
        let mut key = [0; 8];
        stream.fill_words(&mut key);
        Self { key, next_block: 0 }
    }

    #[inline(always)]
    pub fn next_batch(&mut self) -> Batch {
        let mut batch = [[0; LANES]; WORDS_PER_BLOCK];
        let (low, high) = (self.next_block as u32, (self.next_block >> 32) as u32);
        for lane in 0..LANES {
            let block = compute_block(&self.key, low + lane as u32, high);
            for (lanes, word) in batch.iter_mut().zip(block) {
                lanes[lane] = word;
            }
        }
        self.next_block += LANES as u64;
        batch
    }
}

#[inline(always)]
fn compute_block(key: &[u32; 8], counter_low: u32, counter_high: u32) -> [u32; WORDS_PER_BLOCK] {
    let mut initial_state = [0; WORDS_PER_BLOCK];
    initial_state[..4].copy_from_slice(&[0x6170_7865, 0x3320_646e, 0x7962_2d32, 0x6b20_6574]);
    initial_state[4..12].copy_from_slice(key);
    (initial_state[12], initial_state[13]) = (counter_low, counter_high);
    // Unrolled, since the loop over lanes vectorises only with no loop inside it.
    let mut state = apply_double_round(apply_double_round(apply_double_round(apply_double_round(
        initial_state,
    ))));
    for word in 0..WORDS_PER_BLOCK {
        state[word] = state[word].wrapping_add(initial_state[word]);
    }
    state
}

#[inline(always)]
fn apply_double_round(mut state: [u32; WORDS_PER_BLOCK]) -> [u32; WORDS_PER_BLOCK] {
    apply_quarter_round(&mut state, [0, 4, 8, 12]);
    apply_quarter_round(&mut state, [1, 5, 9, 13]);
    apply_quarter_round(&mut state, [2, 6, 10, 14]);
    apply_quarter_round(&mut state, [3, 7, 11, 15]);
    apply_quarter_round(&mut state, [0, 5, 10, 15]);
    apply_quarter_round(&mut state, [1, 6, 11, 12]);
    apply_quarter_round(&mut state, [2, 7, 8, 13]);
    apply_quarter_round(&mut state, [3, 4, 9, 14]);
    state
}

#[inline(always)]
fn apply_quarter_round(state: &mut [u32; WORDS_PER_BLOCK], [a, b, c, d]: [usize; 4]) {
    for (sum, term, mixed, bits) in [(a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)] {
        state[sum] = state[sum].wrapping_add(state[term]);
        state[mixed] = (state[mixed] ^ state[sum]).rotate_left(bits);
    }
}

#[cfg(test)]
mod tests {
    use rand_chacha::ChaCha8Rng;
    use rand_chacha::rand_core::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn keystream_matches_rand_chacha() {
        let mut keystream = Keystream::new(&mut Stream::new(1, 2));
        let seed = keystream.key.map(u32::to_le_bytes).concat().try_into().unwrap();
        let mut reference = ChaCha8Rng::from_seed(seed);
        // The second batch carries into the counter's high word.
        keystream.next_block = (1 << 32) - LANES as u64;
        reference.set_word_pos(u128::from(keystream.next_block) * WORDS_PER_BLOCK as u128);
        for batch in [keystream.next_batch(), keystream.next_batch()] {
            for lane in 0..LANES {
                assert!(batch.iter().all(|word| word[lane] == reference.next_u32()));
            }
        }
    }
}
