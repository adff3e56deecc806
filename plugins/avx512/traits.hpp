#pragma once

#include <immintrin.h>

#include "simd/portable_traits.hpp"

namespace softneuro::simd {

struct Avx512 : PortableTraits<Avx512, xsimd::avx512bw> {
  static constexpr int kAccumulators = 24;
  static constexpr int kTileVectors = 4;
  static constexpr int kPairedAccumulators = 21;
  static constexpr double kPairedSpeed = 1.38;
  static bool has_separate_adders() { return __builtin_cpu_is("amd") != 0; }

  using Mask = __mmask16;
  static Mask first_lanes(int count) { return static_cast<Mask>((1U << count) - 1); }
  static Vec load(const float* from, Mask mask) { return _mm512_maskz_loadu_ps(mask, from); }
  static void store(float* to, Vec value, Mask mask) { _mm512_mask_storeu_ps(to, mask, value); }

  static Vec at_least(Vec value, Vec low) { return _mm512_max_ps(low, value); }
  static Vec at_most(Vec value, Vec high) { return _mm512_min_ps(high, value); }
  static Vec round(Vec value) { return _mm512_roundscale_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }

  template <class Fractional>
  static Vec exp2(Vec x, Fractional fractional) {
    return _mm512_scalef_ps(fractional(Vec(_mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC))), x);
  }

  static float sum_of(Vec value) { return _mm512_reduce_add_ps(value); }
  static float max_of(Vec value) { return _mm512_reduce_max_ps(value); }

  [[gnu::always_inline]] static void transpose(Vec (&rows)[kLanes]) {
    Vec quads[kLanes];  // each quarter holds four rows of one column
#pragma GCC unroll 4
    for (int row = 0; row < kLanes; row += 4) {
      const __m512 low01 = _mm512_unpacklo_ps(rows[row], rows[row + 1]);
      const __m512 high01 = _mm512_unpackhi_ps(rows[row], rows[row + 1]);
      const __m512 low23 = _mm512_unpacklo_ps(rows[row + 2], rows[row + 3]);
      const __m512 high23 = _mm512_unpackhi_ps(rows[row + 2], rows[row + 3]);
      quads[row] = _mm512_shuffle_ps(low01, low23, 0x44);
      quads[row + 1] = _mm512_shuffle_ps(low01, low23, 0xee);
      quads[row + 2] = _mm512_shuffle_ps(high01, high23, 0x44);
      quads[row + 3] = _mm512_shuffle_ps(high01, high23, 0xee);
    }
#pragma GCC unroll 4
    for (int column = 0; column < 4; ++column) {
      const __m512 top_even = _mm512_shuffle_f32x4(quads[column], quads[column + 4], 0x88);
      const __m512 top_odd = _mm512_shuffle_f32x4(quads[column], quads[column + 4], 0xdd);
      const __m512 bottom_even = _mm512_shuffle_f32x4(quads[column + 8], quads[column + 12], 0x88);
      const __m512 bottom_odd = _mm512_shuffle_f32x4(quads[column + 8], quads[column + 12], 0xdd);
      rows[column] = _mm512_shuffle_f32x4(top_even, bottom_even, 0x88);
      rows[column + 4] = _mm512_shuffle_f32x4(top_odd, bottom_odd, 0x88);
      rows[column + 8] = _mm512_shuffle_f32x4(top_even, bottom_even, 0xdd);
      rows[column + 12] = _mm512_shuffle_f32x4(top_odd, bottom_odd, 0xdd);
    }
  }
};

}  // namespace softneuro::simd
