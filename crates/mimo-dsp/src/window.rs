/// A smoothstep window: 1 where |x| ≤ `pass`, 0 where |x| ≥ `stop`, and 3r² − 2r³ in between.
#[inline]
pub fn taper(x: f64, pass: f64, stop: f64) -> f64 {
    let ramp = ((stop - x.abs()) / (stop - pass)).clamp(0.0, 1.0);
    ramp * ramp * (3.0 - 2.0 * ramp)
}
