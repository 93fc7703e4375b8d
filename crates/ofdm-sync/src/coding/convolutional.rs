//! Convolutional codes of constraint length 7, and their soft-decision Viterbi decoder.

const MEMORY: usize = 6;
const STATE_COUNT: usize = 1 << MEMORY;
const BUTTERFLY_COUNT: usize = STATE_COUNT / 2;
/// The trellis steps that a tail-biting decoder runs before and after the block: six constraint
/// lengths, over which the survivor paths merge.
const WRAP_STEP_COUNT: usize = 42;

/// The state in which an encoder starts and ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Termination {
    /// It starts in state 0, and the block ends in six zeros. The decoder estimates these like the
    /// other bits, so that the caller can use them as a check.
    ZeroTail,
    /// It starts in the state in which it ends.
    TailBiting,
}

/// A code of rate 1/`N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvolutionalCode<const N: usize> {
    /// Bit 6 taps the newest input bit. Every generator has bits 6 and 0 set.
    generators: [u8; N],
    termination: Termination,
}

impl ConvolutionalCode<2> {
    /// The code of the SIG fields (IEEE 802.11, 17.3.5.6).
    pub const WIFI: Self = Self { generators: [0o133, 0o171], termination: Termination::ZeroTail };
}

impl ConvolutionalCode<3> {
    /// The code of the PBCH (3GPP TS 36.212, 5.1.3.1).
    pub const LTE: Self =
        Self { generators: [0o133, 0o171, 0o165], termination: Termination::TailBiting };
}

impl<const N: usize> ConvolutionalCode<N> {
    /// The `N` code bits of each input bit. It appends no tail.
    pub fn encode(&self, bits: &[u8]) -> Vec<[u8; N]> {
        let shift_in = |register: u8, bit: u8| (register >> 1) | ((bit & 1) << MEMORY);
        let mut register = match self.termination {
            Termination::ZeroTail => 0,
            Termination::TailBiting => bits.iter().copied().fold(0, shift_in),
        };
        let encode_bit = |&bit: &u8| {
            register = shift_in(register, bit);
            self.generators.map(|generator| compute_parity(register & generator))
        };
        bits.iter().map(encode_bit).collect()
    }

    /// The most likely input bits, by the Viterbi algorithm; wrap-around for a tail-biting code.
    ///
    /// `soft_bits` has the `N` soft code bits of each input bit, with 0 for an erasure.
    pub fn decode(&self, soft_bits: &[[f32; N]]) -> Vec<u8> {
        let bit_count = soft_bits.len();
        if bit_count == 0 {
            return Vec::new();
        }
        let mut metrics = [0.0; STATE_COUNT];
        let wrap_count = match self.termination {
            Termination::ZeroTail => {
                metrics[1..].fill(f32::NEG_INFINITY);
                0
            }
            Termination::TailBiting => WRAP_STEP_COUNT,
        };
        let signs = self.tabulate_branch_signs();
        let steps = soft_bits.iter().cycle().skip(bit_count - wrap_count % bit_count);
        let decisions: Vec<_> = (steps.take(bit_count + 2 * wrap_count))
            .map(|soft| add_compare_select(&mut metrics, &signs, soft))
            .collect();

        let best_state = (0..STATE_COUNT).max_by(|&a, &b| metrics[a].total_cmp(&metrics[b]));
        let mut state = best_state.unwrap_or(0);
        let mut bits = vec![0; decisions.len()];
        for (bit, decision) in bits.iter_mut().zip(&decisions).rev() {
            *bit = (state / BUTTERFLY_COUNT) as u8;
            state = 2 * (state % BUTTERFLY_COUNT) + usize::from(decision[state]);
        }
        bits[wrap_count..wrap_count + bit_count].to_vec()
    }

    /// Each code bit, as ±1, on the branch from state 2j to state j.
    fn tabulate_branch_signs(&self) -> [[f32; BUTTERFLY_COUNT]; N] {
        self.generators.map(|generator| {
            std::array::from_fn(|j| {
                2.0 * f32::from(compute_parity((2 * j as u8) & generator)) - 1.0
            })
        })
    }
}

fn compute_parity(value: u8) -> u8 {
    (value.count_ones() & 1) as u8
}

/// One trellis step. Returns for each state whether its survivor comes from the odd predecessor.
///
/// The four branches of a butterfly have one metric up to its sign, as each generator taps both ends.
fn add_compare_select<const N: usize>(
    metrics: &mut [f32; STATE_COUNT],
    signs: &[[f32; BUTTERFLY_COUNT]; N],
    soft_bits: &[f32; N],
) -> [bool; STATE_COUNT] {
    let mut branches = [0.0; BUTTERFLY_COUNT];
    for i in 0..N {
        for j in 0..BUTTERFLY_COUNT {
            branches[j] += signs[i][j] * soft_bits[i];
        }
    }
    // Each loop reads and writes consecutive entries, so that it is vectorised.
    let (mut from_even, mut from_odd) = ([0.0; STATE_COUNT], [0.0; STATE_COUNT]);
    for j in 0..BUTTERFLY_COUNT {
        let (even, odd, upper) = (metrics[2 * j], metrics[2 * j + 1], j + BUTTERFLY_COUNT);
        (from_even[j], from_odd[j]) = (even + branches[j], odd - branches[j]);
        (from_even[upper], from_odd[upper]) = (even - branches[j], odd + branches[j]);
    }
    let mut decisions = [false; STATE_COUNT];
    for state in 0..STATE_COUNT {
        decisions[state] = from_odd[state] > from_even[state];
        metrics[state] = if decisions[state] { from_odd[state] } else { from_even[state] };
    }
    decisions
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    /// Soft bits in which those at `error_indices` have the wrong sign.
    fn corrupt_codeword<const N: usize>(
        codeword: &[[u8; N]],
        error_indices: &[usize],
    ) -> Vec<[f32; N]> {
        let mut soft_bits: Vec<_> =
            codeword.iter().map(|bits| bits.map(|bit| 2.0 * f32::from(bit) - 1.0)).collect();
        error_indices.iter().for_each(|&index| soft_bits.as_flattened_mut()[index] *= -1.0);
        soft_bits
    }

    #[test]
    fn impulse_response_equals_the_generators() {
        let codeword = ConvolutionalCode::WIFI.encode(&[1, 0, 0, 0, 0, 0, 0]);
        assert_eq!(codeword, [[1, 1], [0, 1], [1, 1], [1, 1], [0, 0], [1, 0], [1, 1]]);
    }

    proptest! {
        #[test]
        fn zero_tail_code_corrects_two_errors(
            mut bits in vec(0..2u8, 42),
            error_indices in vec(0..72usize, 2),
        ) {
            bits.extend([0; MEMORY]);
            let code = ConvolutionalCode::WIFI;
            prop_assert_eq!(code.decode(&corrupt_codeword(&code.encode(&bits), &error_indices)), bits);
        }

        /// The free distance is 15.
        #[test]
        fn tail_biting_code_corrects_six_errors(
            bits in vec(0..2u8, 40),
            error_indices in vec(0..120usize, 6),
        ) {
            let code = ConvolutionalCode::LTE;
            prop_assert_eq!(code.decode(&corrupt_codeword(&code.encode(&bits), &error_indices)), bits);
        }

        #[test]
        fn decoder_returns_one_bit_per_step_for_any_input(soft_bits in vec(any::<[f32; 3]>(), 0..9)) {
            prop_assert_eq!(ConvolutionalCode::LTE.decode(&soft_bits).len(), soft_bits.len());
        }
    }
}
