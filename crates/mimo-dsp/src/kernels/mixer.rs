//! Complex mixers.

use mimo_core::simd::{ComplexLanes, LANES, Lanes};
use mimo_core::{C32, Frame, FrameView, kernel};

use crate::curve::Curve;
use crate::phase::wrap_cycles;

kernel! {
    /// Multiplies sample t by exp(2πi · `cycles_per_sample` · t). The result is the same to the bit
    /// at every vector width.
    pub fn shift_carrier(simd, samples: &mut [C32], cycles_per_sample: f64) {
        let ramp = std::array::from_fn(|lane| (lane as f64 * cycles_per_sample).fract() as f32);
        for (block, samples) in samples.chunks_mut(LANES).enumerate() {
            let start = ((block * LANES) as f64 * cycles_per_sample).fract() as f32;
            let phasors = (Lanes::new(simd, ramp) + start).cis_cycles();
            (ComplexLanes::load(simd, samples) * phasors).store(samples);
        }
    }

    /// Multiplies sample n by exp(−2πi `phase`(n)).
    pub fn derotate(simd, samples: &mut [C32], phase: &Curve) {
        let ramp = Lanes::new(simd, std::array::from_fn(|lane| lane as f32));
        let mut current = phase.at(0.0);
        for (i, chunk) in samples.chunks_mut(LANES).enumerate() {
            let next = phase.at(((i + 1) * LANES) as f64);
            let cycles = ramp * ((next - current) / LANES as f64) as f32 + wrap_cycles(current) as f32;
            (ComplexLanes::load(simd, chunk) * cycles.cis_cycles().conj()).store(chunk);
            current = next;
        }
    }
}

/// A copy of `frame` with [`shift_carrier`] applied to each antenna.
pub fn shift_frame(frame: FrameView<'_>, cycles_per_sample: f64) -> Frame {
    let mut shifted = frame.to_frame();
    shifted.rows_mut().for_each(|row| shift_carrier(row, cycles_per_sample));
    shifted
}
