#pragma once

#include <immintrin.h>

#include "simd/portable_traits.hpp"

namespace softneuro::simd {

struct Avx2 : PortableTraits<Avx2, xsimd::fma3<xsimd::avx2>> {
  static bool has_separate_adders() { return __builtin_cpu_is("amd") != 0 && __builtin_cpu_is("amdfam15h") == 0; }

  struct Mask {
    __m256i bits;
  };
  static Mask first_lanes(int count) {
    return {_mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))};
  }
  static Vec load(const float* from, Mask mask) { return _mm256_maskload_ps(from, mask.bits); }
  static void store(float* to, Vec value, Mask mask) { _mm256_maskstore_ps(to, mask.bits, value); }

  static Vec at_least(Vec value, Vec low) { return _mm256_max_ps(low, value); }
  static Vec at_most(Vec value, Vec high) { return _mm256_min_ps(high, value); }
  static Vec round(Vec value) { return _mm256_round_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }

  [[gnu::always_inline]] static void transpose(Vec (&rows)[kLanes]) {
    Vec quads[kLanes];  // each half holds four rows of one column
#pragma GCC unroll 2
    for (int row = 0; row < kLanes; row += 4) {
      const __m256 low01 = _mm256_unpacklo_ps(rows[row], rows[row + 1]);
      const __m256 high01 = _mm256_unpackhi_ps(rows[row], rows[row + 1]);
      const __m256 low23 = _mm256_unpacklo_ps(rows[row + 2], rows[row + 3]);
      const __m256 high23 = _mm256_unpackhi_ps(rows[row + 2], rows[row + 3]);
      quads[row] = _mm256_shuffle_ps(low01, low23, 0x44);
      quads[row + 1] = _mm256_shuffle_ps(low01, low23, 0xee);
      quads[row + 2] = _mm256_shuffle_ps(high01, high23, 0x44);
      quads[row + 3] = _mm256_shuffle_ps(high01, high23, 0xee);
    }
#pragma GCC unroll 4
    for (int column = 0; column < 4; ++column) {
      rows[column] = _mm256_permute2f128_ps(quads[column], quads[column + 4], 0x20);
      rows[column + 4] = _mm256_permute2f128_ps(quads[column], quads[column + 4], 0x31);
    }
  }
};

}  // namespace softneuro::simd
