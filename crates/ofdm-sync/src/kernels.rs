//! The vector code that all receivers share.

use mimo_core::simd::{ComplexLanes, LANES, Lanes};
use mimo_core::{C32, kernel};

/// The map from x\[n\] to (x\[n\] − `offset`) · `gain` · exp(2πi (`phase` + n · `frequency`)).
#[derive(Clone, Copy)]
pub(crate) struct Mixer {
    pub offset: C32,
    pub gain: f32,
    /// In cycles.
    pub phase: f64,
    /// In cycles per element.
    pub frequency: f64,
}

kernel! {
    /// Applies `mixer` to the start of `input`, which is no shorter than `output`. The recursion's error stays below
    /// −70 dB over 2¹⁴ elements.
    pub(crate) fn mix(simd, input: &[C32], mixer: Mixer, output: &mut [C32]) {
        let ramp = Lanes::new(simd, std::array::from_fn(|lane| lane as f32));
        let cycles = ramp * mixer.frequency.fract() as f32 + mixer.phase.fract() as f32;
        let step = ramp.constant((LANES as f64 * mixer.frequency).fract() as f32).cis_cycles();
        let mut phasors = cycles.cis_cycles().scale(ramp.constant(mixer.gain));
        let offset = ComplexLanes::splat(simd, mixer.offset);
        for (input, output) in input.chunks(LANES).zip(output.chunks_mut(LANES)) {
            ((ComplexLanes::load(simd, input) - offset) * phasors).store(output);
            phasors = phasors * step;
        }
    }

    /// total += conj(a) b, over the shortest of the three.
    pub(crate) fn add_conjugate_products(simd, a: &[C32], b: &[C32], total: &mut [C32]) {
        for ((a, b), total) in a.chunks(LANES).zip(b.chunks(LANES)).zip(total.chunks_mut(LANES)) {
            let (a, b) = (ComplexLanes::load(simd, a), ComplexLanes::load(simd, b));
            a.conj().mul_add(b, ComplexLanes::load(simd, total)).store(total);
        }
    }
}
