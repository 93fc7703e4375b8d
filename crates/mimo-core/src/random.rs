use std::convert::Infallible;

use rand::{Rng, RngExt, SeedableRng, TryRng};
use rand_chacha::ChaCha8Rng;

use crate::C32;
use crate::simd::{self, LANES};

/// The random numbers of one frame: a ChaCha stream keyed by seed and frame index, so that no
/// result depends on threads, shards or order. It is also a [`rand::Rng`].
#[derive(Clone, Debug)]
pub struct Stream(ChaCha8Rng);

/// Samples drawn per call of the generator, whose words are buffered on the stack.
const BATCH_SAMPLES: usize = 256;

impl Stream {
    /// Stream number `index` of `seed`. Distinct pairs are independent.
    pub fn new(seed: u64, index: u64) -> Self {
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator.set_stream(index);
        Self(generator)
    }

    /// Uniform on [0, 1).
    pub fn uniform(&mut self) -> f64 {
        self.0.random()
    }

    /// Uniform on `0..bound`; 0 when `bound` is 0.
    pub fn random_index(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound.max(1) as u64) as usize
    }

    /// Fills `out` with circular complex Gaussians of the given variance.
    pub fn fill_gaussian(&mut self, variance: f32, out: &mut [C32]) {
        let mut words = [[[0u32; LANES]; 2]; BATCH_SAMPLES / LANES];
        for batch in out.chunks_mut(BATCH_SAMPLES) {
            let words = &mut words[..batch.len().div_ceil(LANES)];
            self.fill_words(words.as_flattened_mut().as_flattened_mut());
            simd::box_muller(words, variance, batch);
        }
    }

    /// Fills `out` with equally likely `points`; with zeros if there are none.
    pub fn fill_symbols(&mut self, points: &[C32], out: &mut [C32]) {
        if points.is_empty() {
            return out.fill(C32::ZERO);
        }
        if !points.len().is_power_of_two() || points.len() > 256 {
            return out.fill_with(|| points[self.random_index(points.len())]);
        }
        let mut bytes = [0u8; BATCH_SAMPLES];
        for batch in out.chunks_mut(BATCH_SAMPLES) {
            self.0.fill_bytes(&mut bytes[..batch.len()]);
            for (symbol, &byte) in batch.iter_mut().zip(&bytes) {
                *symbol = points[usize::from(byte) & (points.len() - 1)];
            }
        }
    }

    /// Fills `words` with raw random bits, for kernels that transform them in registers.
    pub fn fill_words(&mut self, words: &mut [u32]) {
        self.0.fill(words);
    }
}

impl TryRng for Stream {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.0.try_next_u32()
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.0.try_next_u64()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0.try_fill_bytes(bytes)
    }
}
