//! Elementary functions, good to a few parts in a million.

use std::f32::consts::{LN_2, LOG2_E, TAU};

use super::*;

/// One over a number, and a huge number of the same sign for one near zero.
#[inline(always)]
pub fn safe_reciprocal<S: Simd>(value: Fw<S>) -> Fw<S> {
    1.0 / value.abs().max(1e-20).copysign(value)
}

/// One over a positive number, within 5%. It takes one step, where a division takes ten.
#[inline(always)]
pub fn rough_reciprocal<S: Simd>(value: Fw<S>) -> Fw<S> {
    (Uw::splat(value.simd, 0x7ef3_11c7) - value.to_bits()).bitcast()
}

/// `a` where `t` is 0, and `b` where it is 1.
#[inline(always)]
pub fn lerp<S: Simd>(a: Fw<S>, b: Fw<S>, t: Fw<S>) -> Fw<S> {
    (b - a).mul_add(t, a)
}

/// The polynomial with these coefficients, from the constant term up.
#[inline(always)]
pub fn polynomial<S: Simd, const N: usize>(x: Fw<S>, coefficients: [f32; N]) -> Fw<S> {
    let mut sum = splat(x.simd, coefficients[N - 1]);
    for index in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[index]);
    }
    sum
}

/// 2 to the power `x`. Exponents are held within ±126, so the result is a normal number.
#[inline(always)]
pub fn exp2<S: Simd>(x: Fw<S>) -> Fw<S> {
    let x = x.max(-126.0).min(126.0);
    let whole = x.round_ties_even();
    let series = [1.0, 1.0, 0.5, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0];
    let scale: Fw<S> = ((whole.to_int::<Iw<S>>() + 127) << 23).bitcast();
    polynomial((x - whole) * LN_2, series) * scale
}

/// e to the power `x`.
#[inline(always)]
pub fn exp<S: Simd>(x: Fw<S>) -> Fw<S> {
    exp2(x * LOG2_E)
}

/// The base-2 logarithm of a positive number. Zero gives about −127.
#[inline(always)]
pub fn log2<S: Simd>(x: Fw<S>) -> Fw<S> {
    // Split into a power of two and a factor between √½ and √2, then sum the series of 2 artanh.
    let bits: Iw<S> = x.bitcast();
    let exponent = (bits - 0x3f35_04f3) >> 23;
    let factor: Fw<S> = (bits - (exponent << 23)).bitcast();
    let s = (factor - 1.0) / (factor + 1.0);
    let series = polynomial(s * s, [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0]) * s;
    series.mul_add(LOG2_E, exponent.to_float::<Fw<S>>())
}

/// The sine and cosine of an angle given in whole turns.
#[inline(always)]
pub fn sin_cos_turns<S: Simd>(turns: Fw<S>) -> (Fw<S>, Fw<S>) {
    let halves = (turns * 2.0).round_ties_even();
    let x = halves.mul_add(-0.5, turns) * TAU;
    let sign = halves.to_int::<Iw<S>>() << 31;
    let square = x * x;
    let sin =
        polynomial(square, [1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0, -1.0 / 39_916_800.0]) * x;
    let cos = polynomial(square, [1.0, -0.5, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0, -1.0 / 3_628_800.0]);
    ((sin.bitcast::<Iw<S>>() ^ sign).bitcast(), (cos.bitcast::<Iw<S>>() ^ sign).bitcast())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::dispatch;

    proptest! {
        #[test]
        fn functions_match_the_standard_library(x in -20.0f32..20.0) {
            let (power, logarithm, sin, cos) = dispatch!(simd => {
                let wide = splat(simd, x);
                let (sin, cos) = sin_cos_turns(wide);
                (exp(wide)[0], log2(splat(simd, x.exp2()))[0], sin[0], cos[0])
            });
            let angle = f64::from(x) * std::f64::consts::TAU;
            prop_assert!((power / x.exp() - 1.0).abs() < 3e-6);
            prop_assert!((dispatch!(simd => rough_reciprocal(splat(simd, power))[0]) * power - 1.0).abs() < 0.051);
            prop_assert!((logarithm - x).abs() < 3e-6);
            prop_assert!((sin - angle.sin() as f32).abs() < 3e-6);
            prop_assert!((cos - angle.cos() as f32).abs() < 3e-6);
        }
    }
}
