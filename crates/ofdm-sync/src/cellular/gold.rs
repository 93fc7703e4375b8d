//! The binary sequences of 3GPP TS 36.211 and 38.211.

use std::f32::consts::FRAC_1_SQRT_2;
use std::ops::Range;

use mimo_core::C32;

/// N_C: the bits that the Gold generator discards.
const DISCARDED_BITS: usize = 1600;
/// The feedback taps reach 3 bits into the 31-bit registers, so 28 new bits are known at once.
const STEP_BITS: usize = 28;

/// The values ((1 − 2c(2m)) + i(1 − 2c(2m + 1))) / √2 for m in `indices`, where c is the length-31
/// Gold sequence with c_init = `seed` mod 2³¹ (36.211 7.2, 38.211 5.2.1).
pub fn generate_gold_qpsk(seed: usize, indices: Range<usize>) -> Vec<C32> {
    let (mut x1, mut x2) = (1u32, seed as u32 & 0x7fff_ffff);
    let mut next_word = || {
        let word = x1 ^ x2;
        let shift_in = |x: u32, feedback: u32| x >> STEP_BITS | (feedback & 0xfff_ffff) << 3;
        x1 = shift_in(x1, x1 ^ x1 >> 3);
        x2 = shift_in(x2, x2 ^ x2 >> 1 ^ x2 >> 2 ^ x2 >> 3);
        word
    };
    let first_bit = DISCARDED_BITS + 2 * indices.start;
    let mut word = (0..=first_bit / STEP_BITS).fold(0, |_, _| next_word());
    let mut bit = first_bit % STEP_BITS;
    let to_level = |bits: u32| [FRAC_1_SQRT_2, -FRAC_1_SQRT_2][bits as usize & 1];
    let next_value = |_| {
        if bit == STEP_BITS {
            (word, bit) = (next_word(), 0);
        }
        bit += 2;
        C32::new(to_level(word >> (bit - 2)), to_level(word >> (bit - 1)))
    };
    indices.map(next_value).collect()
}

/// One period of 1 − 2x(i), where x starts with `initial_bits` and its next bit is the sum of the
/// bits at the offsets `taps`.
pub fn generate_m_sequence(initial_bits: &[u8], taps: &[usize]) -> Vec<f32> {
    let mut bits = initial_bits.to_vec();
    for i in 0..(1 << initial_bits.len()) - 1 - initial_bits.len() {
        bits.push(taps.iter().fold(0, |sum, tap| sum ^ bits[i + tap]));
    }
    bits.into_iter().map(|bit| 1.0 - 2.0 * f32::from(bit)).collect()
}
