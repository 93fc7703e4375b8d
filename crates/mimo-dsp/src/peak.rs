//! Maxima of smooth functions of one variable, by parabolic interpolation.

/// The parabola through three values at −1, 0 and 1.
#[derive(Clone, Copy, Debug)]
pub struct Parabola {
    middle: f64,
    slope: f64,
    /// Minus the second derivative: positive at a maximum.
    curvature: f64,
}

impl Parabola {
    /// Fits the values at −1, 0 and 1.
    #[inline]
    pub fn new([left, middle, right]: [f64; 3]) -> Self {
        Self { middle, slope: (right - left) / 2.0, curvature: 2.0 * middle - left - right }
    }

    /// The position and the value of the maximum over −1 to 1.
    #[inline]
    pub fn maximum(self) -> (f64, f64) {
        let Self { middle, slope, curvature } = self;
        let offset = match slope.abs() < curvature {
            true => slope / curvature,
            false if slope > 0.0 => 1.0,
            false => -1.0,
        };
        (offset, middle + offset * (slope - offset * curvature / 2.0))
    }
}

/// The offset, within ±0.5, of a peak from the middle of three evenly spaced `values`; 0 unless
/// they are concave.
#[inline]
pub fn interpolate_parabolic_peak(values: [f64; 3]) -> f64 {
    let parabola = Parabola::new(values);
    if parabola.curvature > 0.0 { parabola.maximum().0.clamp(-0.5, 0.5) } else { 0.0 }
}

/// The local maximum of `objective` near `start`: up to three steps of hill climbing and a
/// parabolic interpolation, first at `step` and then at a quarter of it.
pub fn maximise_locally(start: f64, step: f64, mut objective: impl FnMut(f64) -> f64) -> f64 {
    [step, step / 4.0].into_iter().fold(start, |mut x, step| {
        let mut values = [objective(x - step), objective(x), objective(x + step)];
        for _ in 0..3 {
            let [left, middle, right] = values;
            if middle >= left.max(right) {
                break;
            }
            x += step.copysign(right - left);
            values = match right > left {
                true => [middle, right, objective(x + step)],
                false => [objective(x - step), left, middle],
            };
        }
        if values == [values[1]; 3] { x } else { x + step * Parabola::new(values).maximum().0 }
    })
}
