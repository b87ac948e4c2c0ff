//! Sixteen 3D vectors, or sixteen colours, stored by component.

use std::ops::{Add, AddAssign, Div, Mul, MulAssign, Neg, Sub, SubAssign};

use glam::{Affine3A, Mat3A, Vec3};

use super::*;

/// Rec. 709 weights of red, green and blue in luminance.
pub const LUMINANCE: Vec3 = Vec3::new(0.2126, 0.7152, 0.0722);

/// Sixteen 3D vectors.
#[derive(Clone, Copy)]
pub struct Vw<S: Simd> {
    /// The first components, or red.
    pub x: Fw<S>,
    /// The second components, or green.
    pub y: Fw<S>,
    /// The third components, or blue.
    pub z: Fw<S>,
}

impl<S: Simd> Vw<S> {
    /// From components.
    #[inline(always)]
    pub fn new(x: Fw<S>, y: Fw<S>, z: Fw<S>) -> Self {
        Self { x, y, z }
    }

    /// The same vector in every lane.
    #[inline(always)]
    pub fn splat(simd: S, v: Vec3) -> Self {
        Self::new(splat(simd, v.x), splat(simd, v.y), splat(simd, v.z))
    }

    /// Zero in every lane.
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, Vec3::ZERO)
    }

    /// Vectors whose three components are equal.
    #[inline(always)]
    pub fn uniform(value: Fw<S>) -> Self {
        Self::new(value, value, value)
    }

    /// The vector in one lane.
    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Vec3 {
        Vec3::new(self.x[lane], self.y[lane], self.z[lane])
    }

    /// Overwrites one lane.
    #[inline(always)]
    pub fn set_lane(&mut self, lane: usize, v: Vec3) {
        (self.x[lane], self.y[lane], self.z[lane]) = (v.x, v.y, v.z);
    }

    /// The components, in order.
    #[inline(always)]
    pub fn to_array(self) -> [Fw<S>; 3] {
        [self.x, self.y, self.z]
    }

    /// `yes` where the mask is set, and `no` elsewhere.
    #[inline(always)]
    pub fn select(mask: Mw<S>, yes: Self, no: Self) -> Self {
        Self::new(mask.select(yes.x, no.x), mask.select(yes.y, no.y), mask.select(yes.z, no.z))
    }

    /// Itself where the mask is set, and zero elsewhere, even in place of a NaN.
    #[inline(always)]
    pub fn masked(self, mask: Mw<S>) -> Self {
        Self::select(mask, self, Self::zero(self.x.simd))
    }

    /// The dot product.
    #[inline(always)]
    pub fn dot(self, other: Self) -> Fw<S> {
        self.x.mul_add(other.x, self.y.mul_add(other.y, self.z * other.z))
    }

    /// The cross product.
    #[inline(always)]
    pub fn cross(self, other: Self) -> Self {
        Self::new(
            self.y.mul_sub(other.z, self.z * other.y),
            self.z.mul_sub(other.x, self.x * other.z),
            self.x.mul_sub(other.y, self.y * other.x),
        )
    }

    /// The length.
    #[inline(always)]
    pub fn length(self) -> Fw<S> {
        self.dot(self).sqrt()
    }

    /// The unit vector in this direction. Zero stays zero.
    #[inline(always)]
    pub fn normalize(self) -> Self {
        self / self.length().max(1e-30)
    }

    /// `self * factor + offset`.
    #[inline(always)]
    pub fn mul_add(self, factor: Fw<S>, offset: Self) -> Self {
        Self::new(self.x.mul_add(factor, offset.x), self.y.mul_add(factor, offset.y), self.z.mul_add(factor, offset.z))
    }

    /// Itself where `t` is 0, and `other` where it is 1.
    #[inline(always)]
    pub fn lerp(self, other: Self, t: Fw<S>) -> Self {
        (other - self).mul_add(t, self)
    }

    /// The absolute value of each component.
    #[inline(always)]
    pub fn abs(self) -> Self {
        Self::new(self.x.abs(), self.y.abs(), self.z.abs())
    }

    /// The smaller of each pair of components.
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self::new(self.x.min(other.x), self.y.min(other.y), self.z.min(other.z))
    }

    /// The larger of each pair of components.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self::new(self.x.max(other.x), self.y.max(other.y), self.z.max(other.z))
    }

    /// The smallest component.
    #[inline(always)]
    pub fn min_element(self) -> Fw<S> {
        self.x.min(self.y).min(self.z)
    }

    /// The largest component.
    #[inline(always)]
    pub fn max_element(self) -> Fw<S> {
        self.x.max(self.y).max(self.z)
    }

    /// The sum of the components.
    #[inline(always)]
    pub fn element_sum(self) -> Fw<S> {
        self.x + self.y + self.z
    }

    /// The sum of the sixteen vectors.
    #[inline(always)]
    pub fn reduce_sum(self) -> Vec3 {
        Vec3::new(self.x.reduce_sum(), self.y.reduce_sum(), self.z.reduce_sum())
    }

    /// The luminance of a linear colour.
    #[inline(always)]
    pub fn luminance(self) -> Fw<S> {
        self.dot(Self::splat(self.x.simd, LUMINANCE))
    }

    /// Vectors that are stored by component.
    #[inline(always)]
    pub fn unpack(simd: S, [x, y, z]: &[[f32; LANES]; 3]) -> Self {
        Self::new(Fw::load_array_ref(simd, x), Fw::load_array_ref(simd, y), Fw::load_array_ref(simd, z))
    }

    /// The form that [`unpack`](Self::unpack) reads.
    #[inline(always)]
    pub fn pack(self) -> [[f32; LANES]; 3] {
        [self.x.to_array(), self.y.to_array(), self.z.to_array()]
    }

    /// [`safe_reciprocal`] of each component.
    #[inline(always)]
    pub fn reciprocal(self) -> Self {
        Self::new(safe_reciprocal(self.x), safe_reciprocal(self.y), safe_reciprocal(self.z))
    }

    /// e to the power of each component.
    #[inline(always)]
    pub fn exp(self) -> Self {
        Self::new(exp(self.x), exp(self.y), exp(self.z))
    }

    /// These vectors under a linear map.
    #[inline(always)]
    pub fn mapped(self, matrix: &Mat3A) -> Self {
        let simd = self.x.simd;
        let z = Self::splat(simd, matrix.z_axis.into()) * self.z;
        let yz = Self::splat(simd, matrix.y_axis.into()).mul_add(self.y, z);
        Self::splat(simd, matrix.x_axis.into()).mul_add(self.x, yz)
    }

    /// These points under an affine map.
    #[inline(always)]
    pub fn transformed(self, transform: &Affine3A) -> Self {
        self.mapped(&transform.matrix3) + Self::splat(self.x.simd, transform.translation.into())
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $(, $assign:ident $assign_method:ident)?;)*) => {$(
        impl<S: Simd> $name for Vw<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::new(self.x.$method(other.x), self.y.$method(other.y), self.z.$method(other.z))
            }
        }
        impl<S: Simd> $name<f32> for Vw<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(Self::uniform(splat(self.x.simd, other)))
            }
        }
        impl<S: Simd> $name<Vec3> for Vw<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Vec3) -> Self {
                self.$method(Self::splat(self.x.simd, other))
            }
        }
        $(impl<S: Simd, T> $assign<T> for Vw<S> where Self: $name<T, Output = Self> {
            #[inline(always)]
            fn $assign_method(&mut self, other: T) {
                *self = (*self).$method(other);
            }
        })?
    )*};
}

operators! {
    Add add, AddAssign add_assign;
    Sub sub, SubAssign sub_assign;
    Mul mul, MulAssign mul_assign;
    Div div;
}

impl<S: Simd> Mul<Fw<S>> for Vw<S> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: Fw<S>) -> Self {
        self * Self::uniform(factor)
    }
}

impl<S: Simd> Div<Fw<S>> for Vw<S> {
    type Output = Self;
    #[inline(always)]
    #[expect(clippy::suspicious_arithmetic_impl, reason = "one division serves three components")]
    fn div(self, divisor: Fw<S>) -> Self {
        self * Self::uniform(divisor.recip())
    }
}

impl<S: Simd> Neg for Vw<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self::new(-self.x, -self.y, -self.z)
    }
}
