//! The tapped delay line: FIR delays, then one matrix product per Doppler sinusoid.

use std::ops::Range;

use bytemuck::{cast, cast_slice};
use mimo_core::C32;
use mimo_core::simd::{ComplexBlock, ComplexLanes, LANES, Lanes, Simd};

/// One transmit antenna's signal at one delay: Σᵢ cᵢ x\[n + `offset` + i\].
pub(super) struct Branch {
    pub antenna: usize,
    pub offset: i64,
    /// The indices of c in [`DelayLine::coefficients`]. A single coefficient is 1.
    pub coefficients: Range<usize>,
}

pub(super) struct DelayLine<'a> {
    /// Each input row, with `margin` samples of its extension on each side.
    pub extended_input: &'a [C32],
    pub sample_count: usize,
    /// At least [`LANES`] plus the length of the longest filter.
    pub margin: usize,
    pub is_periodic: bool,
    pub branches: &'a [Branch],
    pub coefficients: &'a [f32],
    /// In cycles per sample.
    pub frequencies: &'a [f64],
    /// Indexed by output row, sinusoid and branch.
    pub gains: &'a [C32],
}

mimo_core::kernel! {
    /// Works on one vector of samples at a time, so that all branches stay in the L1 cache.
    pub(super) fn apply_delay_line(simd, line: &DelayLine<'_>, output: &mut [C32]) {
        let mut delayed = vec![ComplexBlock::default(); line.branches.len()];
        let mut phasors = vec![ComplexBlock::default(); line.frequencies.len()];
        let mut sums = vec![ComplexBlock::default(); line.gains.len() / line.branches.len()];
        for start in (0..line.sample_count).step_by(LANES) {
            for (block, branch) in delayed.iter_mut().zip(line.branches) {
                *block = line.filter_branch(simd, branch, start);
            }
            for (block, &frequency) in phasors.iter_mut().zip(line.frequencies) {
                *block = compute_phasors(simd, frequency, start);
            }
            multiply_by_gains(simd, line.gains, &delayed, &mut sums);
            for (row, sums) in output.chunks_exact_mut(line.sample_count).zip(sums.chunks_exact(phasors.len())) {
                let mut total = ComplexLanes::splat(simd, C32::ZERO);
                for (phasor, sum) in phasors.iter().zip(sums) {
                    total = phasor.lanes(simd).mul_add(sum.lanes(simd), total);
                }
                total.store(&mut row[start..]);
            }
        }
    }
}

impl DelayLine<'_> {
    /// The coefficients are real, so the filter runs on interleaved samples.
    #[inline(always)]
    fn filter_branch<S: Simd>(&self, simd: S, branch: &Branch, start: usize) -> ComplexBlock {
        let (length, margin) = (self.sample_count as i64, self.margin as i64);
        let first = match start as i64 + branch.offset {
            index if (-margin..=length).contains(&index) => index,
            index if self.is_periodic => index.rem_euclid(length),
            _ => length,
        };
        let row_start = branch.antenna * (self.sample_count + 2 * self.margin);
        let samples = &self.extended_input[row_start + (first + margin) as usize..];
        if branch.coefficients.len() == 1 {
            return ComplexLanes::load(simd, &samples[..LANES]).to_block();
        }
        let input: &[f32] = cast_slice(samples);
        let (mut low, mut high) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 0.0));
        for (lag, &coefficient) in self.coefficients[branch.coefficients.clone()].iter().enumerate()
        {
            let (window, _) = input[2 * lag..][..2 * LANES].as_chunks();
            low = Lanes::new(simd, window[0]).mul_add(low.constant(coefficient), low);
            high = Lanes::new(simd, window[1]).mul_add(high.constant(coefficient), high);
        }
        let samples: [C32; LANES] = cast([low.to_array(), high.to_array()]);
        ComplexLanes::load(simd, &samples).to_block()
    }
}

/// exp(2πi `frequency` n) for the vector that begins at n = `start`.
#[inline(always)]
fn compute_phasors<S: Simd>(simd: S, frequency: f64, start: usize) -> ComplexBlock {
    let ramp = Lanes::new(simd, std::array::from_fn(|lane| lane as f32)) * frequency as f32;
    (ramp + (start as f64 * frequency).fract() as f32).cis_cycles().to_block()
}

/// Writes Σ_b gain_b · delayed_b for each row of `gains`.
#[inline(always)]
fn multiply_by_gains<S: Simd>(
    simd: S,
    gains: &[C32],
    delayed: &[ComplexBlock],
    sums: &mut [ComplexBlock],
) {
    // Eight registers of independent sums hide the latency of a multiply-add: one row's with
    // narrow registers, and two rows' with the widest. A last, odd row is then its own partner.
    let group_size = if const { S::F32_LANES == LANES } { 2 } else { 1 };
    for (gains, sums) in gains.chunks(group_size * delayed.len()).zip(sums.chunks_mut(group_size)) {
        let (mut first, mut second) = (PartialSums::new(simd), PartialSums::new(simd));
        for ((block, &gain), &other_gain) in
            delayed.iter().zip(gains).zip(&gains[gains.len() - delayed.len()..])
        {
            first.add(ComplexLanes::splat(simd, gain), block.lanes(simd));
            if const { S::F32_LANES == LANES } {
                second.add(ComplexLanes::splat(simd, other_gain), block.lanes(simd));
            }
        }
        sums[sums.len() - 1] = second.to_block();
        sums[0] = first.to_block();
    }
}

/// A sum of complex products, apart for the real and the imaginary parts of the gains.
struct PartialSums<S>([ComplexLanes<S>; 2]);

impl<S: Simd> PartialSums<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self([ComplexLanes::splat(simd, C32::ZERO); 2])
    }

    #[inline(always)]
    fn add(&mut self, gain: ComplexLanes<S>, x: ComplexLanes<S>) {
        let [real, imaginary] = self.0;
        self.0 = [
            ComplexLanes { re: x.re.mul_add(gain.re, real.re), im: x.im.mul_add(gain.re, real.im) },
            ComplexLanes {
                re: x.re.mul_add(gain.im, imaginary.re),
                im: x.im.mul_add(gain.im, imaginary.im),
            },
        ];
    }

    #[inline(always)]
    fn to_block(&self) -> ComplexBlock {
        let [real, imaginary] = self.0;
        ComplexLanes { re: real.re - imaginary.im, im: real.im + imaginary.re }.to_block()
    }
}
