//! Real symmetric 2 × 2 matrices, one per lane: the covariances of non-circular complex variables.
//! Each is scaled so that a circular variable of variance v has v I.

use std::ops::{Add, Sub};

use mimo_core::simd::{ComplexLanes, Lanes, Simd};

#[derive(Clone, Copy)]
pub(super) struct Symmetric<S> {
    pub xx: Lanes<S>,
    pub xy: Lanes<S>,
    pub yy: Lanes<S>,
}

impl<S: Simd> Symmetric<S> {
    /// From E|z|² and E z².
    #[inline(always)]
    pub fn from_variances(variance: Lanes<S>, pseudo_variance: ComplexLanes<S>) -> Self {
        let ComplexLanes { re, im } = pseudo_variance;
        Self { xx: variance + re, xy: im, yy: variance - re }
    }

    /// The inverse of [`Self::from_variances`].
    #[inline(always)]
    pub fn to_variances(self) -> (Lanes<S>, ComplexLanes<S>) {
        (self.trace() * 0.5, ComplexLanes { re: (self.xx - self.yy) * 0.5, im: self.xy })
    }

    #[inline(always)]
    pub fn trace(self) -> Lanes<S> {
        self.xx + self.yy
    }

    #[inline(always)]
    pub fn determinant(self) -> Lanes<S> {
        self.xx * self.yy - self.xy * self.xy
    }

    #[inline(always)]
    pub fn scale(self, factor: Lanes<S>) -> Self {
        Self { xx: self.xx * factor, xy: self.xy * factor, yy: self.yy * factor }
    }

    #[inline(always)]
    pub fn inverse(self) -> Self {
        let adjugate = Self { xx: self.yy, xy: -self.xy, yy: self.xx };
        adjugate.scale(self.xx.constant(1.0) / self.determinant())
    }

    /// The nearest matrix whose diagonal is at least `floor`, and that is safely positive definite.
    #[inline(always)]
    pub fn regularise(self, floor: Lanes<S>) -> Self {
        let (xx, yy) = (self.xx.max(floor), self.yy.max(floor));
        let limit = (xx * yy).sqrt() * 0.9999;
        Self { xx, xy: self.xy.min(limit).max(-limit), yy }
    }

    /// A z.
    #[inline(always)]
    pub fn apply(self, z: ComplexLanes<S>) -> ComplexLanes<S> {
        ComplexLanes {
            re: self.xx.mul_add(z.re, self.xy * z.im),
            im: self.xy.mul_add(z.re, self.yy * z.im),
        }
    }

    /// zᵀ A z.
    #[inline(always)]
    pub fn quadratic_form(self, z: ComplexLanes<S>) -> Lanes<S> {
        let product = self.apply(z);
        product.re.mul_add(z.re, product.im * z.im)
    }

    /// A B A.
    #[inline(always)]
    pub fn congruence(self, inner: Self) -> Self {
        let first = ComplexLanes { re: self.xx, im: self.xy };
        let second = ComplexLanes { re: self.xy, im: self.yy };
        let column = self.apply(inner.apply(first));
        Self { xx: column.re, xy: column.im, yy: inner.quadratic_form(second) }
    }

    /// The greater eigenvalue of A B.
    #[inline(always)]
    pub fn max_product_eigenvalue(self, other: Self) -> Lanes<S> {
        let mean = (self.xx * other.xx + self.yy * other.yy) * 0.5 + self.xy * other.xy;
        let discriminant = mean * mean - self.determinant() * other.determinant();
        mean + discriminant.max(mean.constant(0.0)).sqrt()
    }
}

impl<S: Simd> Add for Symmetric<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { xx: self.xx + other.xx, xy: self.xy + other.xy, yy: self.yy + other.yy }
    }
}

impl<S: Simd> Sub for Symmetric<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { xx: self.xx - other.xx, xy: self.xy - other.xy, yy: self.yy - other.yy }
    }
}
