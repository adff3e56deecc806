// Branch-free functions on vectors. NaN passes through all of them. The polynomials are weighted minimax fits.
#pragma once

#include <numbers>

#include "simd/kernel.hpp"

namespace softneuro::simd {

template <class Isa>
struct Math {
  using Vec = typename Isa::Vec;

  static Vec clamp(Vec x, float low, float high) { return Isa::at_most(Isa::at_least(x, Vec(low)), Vec(high)); }

  static Vec maximum(Vec x, Vec y) { return xsimd::select(xsimd::isnan(y), y, Isa::at_least(x, y)); }
  static Vec minimum(Vec x, Vec y) { return xsimd::select(xsimd::isnan(y), y, Isa::at_most(x, y)); }

  /// Relative error under 2e-7.
  static Vec exp2(Vec x) {
    return Isa::exp2(x, [](Vec fraction) {
      return polynomial(fraction, 1.0F, 0.693151313F, 0.240164438F, 0.0557999562F, 0.00901697028F, 0.00186715837F);
    });
  }

  /// Rounding x log2(e) adds a relative error of up to |x| 6e-8, which is what rounding x itself does.
  static Vec exp(Vec x) { return exp2(x * std::numbers::log2e_v<float>); }

  static Vec sigmoid(Vec x) { return Vec(1.0F) / one_plus_exp_minus(x); }
  static Vec silu(Vec x) { return x / one_plus_exp_minus(x); }

  static Vec tanh(Vec x) {
    const Vec series = x * polynomial(x * x, 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835);
    const Vec far = (Vec(2.0F) / one_plus_exp_minus(x + x)) - 1.0F;
    return xsimd::select(xsimd::abs(x) < Vec(0.3F), series, far);
  }

  /// Absolute error under 3e-7, and relative error under 1e-6.
  static Vec erf(Vec x) {
    const Vec series = x * (2 * std::numbers::inv_sqrtpi_v<float>)*polynomial(x * x, 1.0F, -1.0F / 3, 1.0F / 10,
                                                                              -1.0F / 42, 1.0F / 216);
    const Vec tail = normal_tail(Isa::at_most(xsimd::abs(x) * std::numbers::sqrt2_v<float>, Vec(kTailEnd)));
    return xsimd::select(xsimd::abs(x) < Vec(0.35F), series, xsimd::copysign(Vec(1.0F) - (tail + tail), x));
  }

  /// Absolute error under 3e-7.
  static Vec gelu(Vec x) {
    const Vec magnitude = Isa::at_most(xsimd::abs(x), Vec(kTailEnd));
    return xsimd::fnma(magnitude, normal_tail(magnitude), Isa::at_least(x, Vec(0.0F)));
  }

  /// (1 + tanh(u)) / 2 is sigmoid(2 u).
  static Vec tanh_gelu(Vec x) {
    constexpr float kScale = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
    return x / one_plus_exp_minus(x * polynomial(x * x, kScale, kScale * 0.044715F));
  }

 private:
  /// Beyond it, the normal distribution's tail is under 1e-9.
  static constexpr float kTailEnd = 6;

  /// Coefficients from the constant term up.
  template <class... Rest>
  [[gnu::always_inline]] static Vec polynomial(Vec x, float constant, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
      return Vec(constant);
    } else {
      return xsimd::fma(polynomial(x, rest...), x, Vec(constant));
    }
  }

  static Vec one_plus_exp_minus(Vec x) { return exp2(x * -std::numbers::log2e_v<float>) + 1.0F; }

  /// The probability that a standard normal variable exceeds x, for x from 0 to kTailEnd.
  static Vec normal_tail(Vec x) {
    return exp2(polynomial(x, -1.0F, -1.15112185F, -0.459041508F, -0.0530276881F, 0.00782352837F, -0.000689352035F,
                           2.38632507e-05F));
  }
};

}  // namespace softneuro::simd
