//! Mixing and noise in one pass over the samples.

use mimo_core::simd::{ComplexBlock, ComplexLanes, LANES, Lanes, Simd};
use mimo_core::{C32, Stream};

use crate::MAX_ANTENNAS;
use crate::keystream::{Keystream, WORDS_PER_BLOCK};

/// The vectors of noise that one batch of words gives.
const VECTORS_PER_BATCH: usize = WORDS_PER_BLOCK / 2;
/// The samples in those vectors.
pub(crate) const BATCH_SIZE: usize = VECTORS_PER_BATCH * LANES;

/// y = H x + L w, for white w of the given variance. Matrices are row-major.
#[derive(Clone, Copy)]
pub(crate) struct Mixer<'a> {
    pub input_count: usize,
    pub output_count: usize,
    pub sample_count: usize,
    pub gains: &'a [C32],
    pub variance: f32,
    /// L, or `None` for the identity.
    pub colouring: Option<&'a [C32]>,
}

mimo_core::kernel! {
    pub(crate) fn draw_gaussians(simd, keystream: &mut Keystream, out: &mut [C32; BATCH_SIZE]) {
        let mut noise = [ComplexBlock::default(); VECTORS_PER_BATCH];
        draw_noise(simd, keystream, 1.0, &mut noise);
        for (noise, out) in noise.iter().zip(out.chunks_mut(LANES)) {
            noise.lanes(simd).store(out);
        }
    }

    /// Works in place: `rows` holds max(`input_count`, `output_count`) rows.
    pub(crate) fn mix_rows(simd, mixer: Mixer<'_>, stream: &mut Stream, rows: &mut [C32]) {
        // Constant sizes unroll the most common case.
        match (mixer.input_count, mixer.output_count) {
            (4, 4) => Mixer { input_count: 4, output_count: 4, ..mixer }
                .mix_tiles::<_, VECTORS_PER_BATCH>(simd, stream, rows),
            (..=VECTORS_PER_BATCH, ..=VECTORS_PER_BATCH) => {
                mixer.mix_tiles::<_, VECTORS_PER_BATCH>(simd, stream, rows)
            }
            _ => mixer.mix_tiles::<_, MAX_ANTENNAS>(simd, stream, rows),
        }
    }
}

impl Mixer<'_> {
    /// Draws up to `CAPACITY` vectors of noise at a time; it must be at least the antenna count.
    #[inline(always)]
    fn mix_tiles<S: Simd, const CAPACITY: usize>(
        self,
        simd: S,
        stream: &mut Stream,
        rows: &mut [C32],
    ) {
        let Self { input_count, output_count, sample_count, variance, .. } = self;
        let mut keystream = Keystream::new(stream);
        let mut input = [ComplexBlock::default(); CAPACITY];
        let mut noise = [ComplexBlock::default(); CAPACITY];
        let tile_length = CAPACITY / output_count * LANES;
        for start in (0..sample_count).step_by(tile_length) {
            let block_count = tile_length.min(sample_count - start).div_ceil(LANES);
            for noise in noise[..block_count * output_count].chunks_mut(VECTORS_PER_BATCH) {
                draw_noise(simd, &mut keystream, variance, noise);
            }
            for (block, noise) in noise.chunks_exact(output_count).take(block_count).enumerate() {
                let offset = start + block * LANES;
                let span =
                    |antenna: usize| antenna * sample_count + offset..(antenna + 1) * sample_count;
                for (antenna, input) in input[..input_count].iter_mut().enumerate() {
                    *input = ComplexLanes::load(simd, &rows[span(antenna)]).to_block();
                }
                for antenna in 0..output_count {
                    self.compute_output(simd, antenna, &input, noise)
                        .store(&mut rows[span(antenna)]);
                }
            }
        }
    }

    #[inline(always)]
    fn compute_output<S: Simd>(
        self,
        simd: S,
        antenna: usize,
        input: &[ComplexBlock],
        white: &[ComplexBlock],
    ) -> ComplexLanes<S> {
        let noise = match self.colouring {
            Some(factor) => {
                compute_dot_product(simd, &factor[antenna * self.output_count..][..=antenna], white)
            }
            None => white[antenna].lanes(simd),
        };
        let gains = &self.gains[antenna * self.input_count..][..self.input_count];
        noise + compute_dot_product(simd, gains, input)
    }
}

/// The Box–Muller transform in two passes, whose shorter dependency chains the processor can overlap.
#[inline(always)]
fn draw_noise<S: Simd>(
    simd: S,
    keystream: &mut Keystream,
    variance: f32,
    noise: &mut [ComplexBlock],
) {
    let batch = keystream.next_batch();
    let pairs = batch.as_chunks().0;
    for (noise, &[power, _]) in noise.iter_mut().zip(pairs) {
        noise.re = Lanes::exponential(simd, power, variance).to_array();
    }
    for (noise, &[_, phase]) in noise.iter_mut().zip(pairs) {
        *noise = Lanes::new(simd, noise.re).with_random_phase(phase).to_block();
    }
}

#[inline(always)]
fn compute_dot_product<S: Simd>(
    simd: S,
    weights: &[C32],
    blocks: &[ComplexBlock],
) -> ComplexLanes<S> {
    let mut sum = ComplexLanes::splat(simd, C32::ZERO);
    for (&weight, block) in weights.iter().zip(blocks) {
        sum = ComplexLanes::splat(simd, weight).mul_add(block.lanes(simd), sum);
    }
    sum
}
