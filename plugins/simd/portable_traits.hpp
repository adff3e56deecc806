// ISA traits: what the kernels need beyond xsimd. These work on any architecture; an ISA's own traits derive from
// them and replace what it has instructions for.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <xsimd/xsimd.hpp>

namespace softneuro::simd {

template <class Self, class Architecture>
struct PortableTraits {  // NOLINT(bugprone-crtp-constructor-accessibility): never constructed
  using Vec = xsimd::batch<float, Architecture>;
  static constexpr int kLanes = Vec::size;

  /// A GEMM tile has up to this many vectors of sums, in rows of up to kTileVectors. That leaves registers for one
  /// row of weights and a broadcast.
  static constexpr int kAccumulators = 12;
  static constexpr int kTileVectors = 2;
  /// Paired sums need two rows of weights, two broadcasts and two temporaries.
  static constexpr int kPairedAccumulators = 8;
  /// Theirs over a plain tile's, given separate adders. With so few sums, the latency of a multiply-add limits it.
  static constexpr double kPairedSpeed = 1.14;
  /// Whether two vector additions can start beside two multiply-adds in each cycle.
  static bool has_separate_adders() { return false; }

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

  /// 2^x, from a function that gives it for x from 0 to 1. Gives 0 under the normal range, and infinity above it.
  template <class Fractional>
  static Vec exp2(Vec x, Fractional fractional) {
    x = Self::at_most(Self::at_least(x, Vec(-126.5F)), Vec(128.5F));
    const Vec biased = (x - 0.5F) + (kRounder + 127);  // its low bits are the exponent field of 2^floor(x)
    const auto power = std::bit_cast<Vec>(std::bit_cast<xsimd::batch<int32_t, Architecture>>(biased) << 23);
    return fractional(x - (biased - (kRounder + 127))) * power;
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
struct Baseline : PortableTraits<Baseline, xsimd::sse2> {};
#else
struct Baseline : PortableTraits<Baseline, xsimd::neon64> {};
#endif

}  // namespace softneuro::simd
