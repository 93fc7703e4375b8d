//! The OFDM modulator's FFT. Unlike a library's, it gives the same bytes on every processor.

use mimo_core::C32;
use mimo_core::simd::{ComplexBlock, ComplexLanes};

mimo_core::kernel! {
    /// The radix-2 inverse FFT of each lane of `values`, which are in bit-reversed order.
    /// `twiddles` holds exp(2πi k / N) for each bin k.
    pub(super) fn transform_inverse(simd, twiddles: &[C32], values: &mut [ComplexBlock]) {
        for stage in 0..values.len().ilog2() {
            let (half_length, stride) = (1 << stage, values.len() >> (stage + 1));
            for block in values.chunks_mut(2 * half_length) {
                let (even, odd) = block.split_at_mut(half_length);
                for (index, (even, odd)) in even.iter_mut().zip(odd).enumerate() {
                    let twiddle = ComplexLanes::splat(simd, twiddles[index * stride]);
                    let (first, rotated) = (even.lanes(simd), odd.lanes(simd) * twiddle);
                    (*even, *odd) = ((first + rotated).to_block(), (first - rotated).to_block());
                }
            }
        }
    }
}
