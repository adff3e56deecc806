// ISA traits: what the kernels need beyond xsimd. These work on any architecture; an ISA's own traits derive from
// them and replace what it has instructions for.
#pragma once

#include <algorithm>
#include <cstdint>
#include <xsimd/xsimd.hpp>

namespace softneuro::simd {

template <class Architecture>
struct PortableTraits {
  using Vec = xsimd::batch<float, Architecture>;
  static constexpr int kLanes = Vec::size;

  /// A GEMM tile has up to this many vectors of sums, in rows of up to kTileVectors. That leaves registers for one
  /// row of weights and a broadcast.
  static constexpr int kAccumulators = 12;
  static constexpr int kTileVectors = 2;

  /// Selects the first lanes. Memory under the others isn't touched, and they load as 0.
  using Mask = int;
  static Mask first_lanes(int count) { return count; }
  static Vec load(const float* from, Mask mask) {
    float lanes[kLanes] = {};
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = lane < mask ? from[lane] : 0;
    return Vec::load_unaligned(lanes);
  }
  static void store(float* to, Vec value, Mask mask) {
    float lanes[kLanes];
    value.store_unaligned(lanes);
    for (int lane = 0; lane < kLanes; ++lane) {
      if (lane < mask) to[lane] = lanes[lane];
    }
  }

  /// Both give `value` where either argument is NaN.
  static Vec at_least(Vec value, Vec low) { return xsimd::select(value < low, low, value); }
  static Vec at_most(Vec value, Vec high) { return xsimd::select(value > high, high, value); }

  /// Keeps the compiler from loading a value again for each of its uses.
  static Vec in_register(Vec value) {
#if defined(__x86_64__)
    asm("" : "+v"(value.data));
#endif
    return value;
  }

  /// To the nearest integer, for magnitudes under 2^22.
  static Vec round(Vec value) { return (value + kRounder) - kRounder; }

  /// value * 2^exponent for a whole exponent from -126 to 128. At -126 it may give 0.
  static Vec scale(Vec value, Vec exponent) {
    const Vec biased = exponent + (kRounder + 126);  // its low bits are the exponent field of 2^(exponent - 1)
    xsimd::batch<int32_t, Architecture> bits;
    __builtin_memcpy(static_cast<void*>(&bits), &biased, sizeof(bits));
    bits = bits << 23;
    Vec power;
    __builtin_memcpy(static_cast<void*>(&power), &bits, sizeof(bits));
    return (value + value) * power;
  }

  static float sum_of(Vec value) {
    return fold(value, [](float a, float b) { return a + b; });
  }
  static float max_of(Vec value) {
    return fold(value, [](float a, float b) { return std::max(a, b); });
  }

  static void transpose(Vec (&rows)[kLanes]) {
    float elements[kLanes][kLanes];
    for (int row = 0; row < kLanes; ++row) rows[row].store_unaligned(elements[row]);
    for (int column = 0; column < kLanes; ++column) {
      float lanes[kLanes];
      for (int row = 0; row < kLanes; ++row) lanes[row] = elements[row][column];
      rows[column] = Vec::load_unaligned(lanes);
    }
  }

 private:
  /// Adding it leaves no bits for a fraction.
  static constexpr float kRounder = 0x1.8p23F;

  template <class Combine>
  static float fold(Vec value, Combine combine) {
    float lanes[kLanes];
    value.store_unaligned(lanes);
#pragma GCC unroll 4
    for (int half = kLanes / 2; half > 0; half /= 2) {
      for (int lane = 0; lane < half; ++lane) lanes[lane] = combine(lanes[lane], lanes[lane + half]);
    }
    return lanes[0];
  }
};

#if defined(__x86_64__)
struct Baseline : PortableTraits<xsimd::sse2> {};
#else
struct Baseline : PortableTraits<xsimd::neon64> {};
#endif

}  // namespace softneuro::simd
