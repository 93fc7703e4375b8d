use mimo_core::{C32, FrameView};
use mimo_dsp::phase::wrap_cycles;

/// A range of frequencies, in cycles per sample. It extends beyond ±0.5 where a signal wraps around.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Band {
    /// The lower edge.
    pub low: f64,
    /// The upper edge.
    pub high: f64,
}

impl Band {
    /// The Nyquist band of complex samples.
    pub const COMPLEX: Self = Self { low: -0.5, high: 0.5 };
    /// The Nyquist band of real samples.
    pub const REAL: Self = Self { low: 0.0, high: 0.5 };

    /// The band of this `width` around `centre`.
    pub fn around(centre: f64, width: f64) -> Self {
        let centre = wrap_cycles(centre);
        Self { low: centre - width / 2.0, high: centre + width / 2.0 }
    }

    /// [`Self::REAL`] if I or Q is zero throughout, or both are equal; else [`Self::COMPLEX`].
    pub(crate) fn from_samples(samples: FrameView<'_>) -> Self {
        let is_real = |row: &[C32]| {
            row.iter().all(|z| z.im == 0.0)
                || row.iter().all(|z| z.re == 0.0)
                || row.iter().all(|z| z.re == z.im)
        };
        if samples.rows().all(is_real) { Self::REAL } else { Self::COMPLEX }
    }

    /// The centre frequency.
    pub fn centre(self) -> f64 {
        (self.low + self.high) / 2.0
    }

    /// The distance between the edges.
    pub fn width(self) -> f64 {
        self.high - self.low
    }

    /// The intersection with `limits`, if any.
    pub(crate) fn within(self, limits: Self) -> Option<Self> {
        let intersection = Self { low: self.low.max(limits.low), high: self.high.min(limits.high) };
        if limits == Self::COMPLEX {
            Some(self)
        } else {
            (intersection.width() > 0.0).then_some(intersection)
        }
    }

    /// The band that is the fraction `weight` of the way to `other`.
    pub(crate) fn interpolate(self, other: Self, weight: f64) -> Self {
        let centre = self.centre() + weight * wrap_cycles(other.centre() - self.centre());
        Self::around(centre, self.width() + weight * (other.width() - self.width()))
    }

    /// The distance between the centres, modulo the sample rate.
    pub fn distance(self, other: Self) -> f64 {
        // This is the inner loop of non-maximum suppression, and rounding is a library call.
        let distance = (self.centre() - other.centre()).abs();
        if distance <= 1.0 { distance.min(1.0 - distance) } else { wrap_cycles(distance).abs() }
    }

    /// The width of the intersection.
    pub fn overlap(self, other: Self) -> f64 {
        let width = (self.width() + other.width()) / 2.0 - self.distance(other);
        width.min(self.width()).min(other.width()).max(0.0)
    }

    /// Whether the intersection exceeds `min_fraction` of the narrower band.
    pub(crate) fn overlaps(self, other: Self, min_fraction: f64) -> bool {
        self.overlap(other) > min_fraction * self.width().min(other.width())
    }

    /// The Jaccard index: 1 for equal bands, 0 for separate ones.
    pub fn intersection_over_union(self, other: Self) -> f64 {
        let intersection = self.overlap(other);
        intersection / (self.width() + other.width() - intersection)
    }
}
