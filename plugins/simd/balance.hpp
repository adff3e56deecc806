// Brings rows and weights into the balanced form that paired_sums.hpp describes.
#pragma once

#include <bit>
#include <vector>

#include "simd/paired_sums.hpp"
#include "simd/row_math.hpp"

namespace softneuro::simd {

/// Of rows and of the depth's factors, with room to work on whole vectors, three at a time.
template <class Isa>
constexpr int64_t balanced_pitch(int64_t depth) {
  return round_up(std::max(round_up(depth, 3 * Isa::kLanes) + 1, balanced_depth(depth)), kLineFloats);
}

/// Why a constant weight is not for paired sums, or null. A few runs of it stand for the whole.
inline Refusal pairing_refusal(const sn_tensor& weight, int64_t channels) {
  constexpr int64_t kRuns = 3;
  constexpr int64_t kRunLength = 512;
  if (channels < 32) return "it takes at least 32 input channels";
  if (weight.dtype != SN_FLOAT32) return "it takes float32 weights";
  int64_t zeros = 0;
  int64_t seen = 0;
  for (int64_t run = 0; run < kRuns; ++run) {
    const Range part = even_part(count_of(weight), kRuns, run);
    const std::span values(static_cast<const float*>(weight.data) + part.begin, std::min(part.size(), kRunLength));
    zeros += std::ranges::count(values, 0.0F);
    seen += std::ssize(values);
  }
  return 4 * zeros > seen ? "the weights are sparse" : nullptr;
}

template <class Isa>
struct Balance {
  using Vec = typename Isa::Vec;
  static constexpr int64_t kLanes = Isa::kLanes;

  /// Writes the depth's factors, tap by tap, for a [columns][depth / taps][taps] weight.
  static void factors_of_transposed(const Run& run, const float* weight, int64_t columns, int64_t depth, int64_t taps,
                                    float* to) {
    const ColumnSums<Isa> sums(columns, depth);
    std::vector<float> means(depth + sums.scratch_floats());
    sums.run(run, {weight, depth}, kRoundUp / static_cast<float>(columns), means.data(), &means[depth],
             [](Vec value, auto... /*place*/) { return xsimd::abs(value); });
    for (int64_t k = 0; k < depth; ++k) to[(k % taps * (depth / taps)) + (k / taps)] = power_of_two(means[k]);
    std::fill(to + depth, to + balanced_pitch<Isa>(depth), 0.0F);
  }

  /// For a [depth][columns] weight.
  static void factors_of(ConstMatrix weight, int64_t depth, int64_t columns, float* to) {
    for (int64_t k = 0; k < depth; ++k) {
      const float sum =
          RowMath<Isa>::sum(columns, [&](int64_t i, auto lanes) { return xsimd::abs(lanes.load(weight.row(k) + i)); });
      to[k] = power_of_two(sum * kRoundUp / static_cast<float>(columns));
    }
    std::fill(to + depth, to + balanced_pitch<Isa>(depth), 0.0F);
  }

  /// In place, on up to kMaxTileRows rows of balanced_pitch(depth) floats. Their long chains of operations overlap.
  [[gnu::flatten, gnu::noinline]] static void rows(Matrix matrix, int64_t count, int64_t depth,
                                                   const float* depth_factors) {
    const int64_t padded = round_up(depth, 3 * kLanes);
    const int64_t whole = depth / kLanes * kLanes;
    const FirstLanes<Isa> tail(depth - whole);
    const float share = kRoundUp / static_cast<float>(depth);
    float factors[kMaxTileRows];
    for (int64_t r = 0; r < count; ++r) {
      float* row = matrix.row(r);
      if (whole < depth) tail.load(row + whole).store_unaligned(row + whole);
      for (int64_t i = round_up(depth, kLanes); i <= padded; i += kLanes) Vec(0.0F).store_unaligned(row + i);
      Vec sums[3] = {Vec(0.0F), Vec(0.0F), Vec(0.0F)};
      for (int64_t i = 0; i < padded; i += 3 * kLanes) {
        SN_UNROLL for (int j = 0; j < 3; ++j) {
          const int64_t k = i + (j * kLanes);
          const Vec value = Vec::load_unaligned(row + k) * Vec::load_unaligned(depth_factors + k);
          value.store_unaligned(row + k);
          sums[j] += xsimd::abs(value);
        }
      }
      factors[r] = power_of_two(Isa::sum_of(sums[0] + sums[1] + sums[2]) * share);
    }
    for (int64_t r = 0; r < count; ++r) {
      float* row = matrix.row(r);
      const Vec scale(inverse(factors[r]));
      Vec products[3] = {Vec(0.0F), Vec(0.0F), Vec(0.0F)};  // of each element with the next
      for (int64_t i = 0; i < padded; i += 3 * kLanes) {
        SN_UNROLL for (int j = 0; j < 3; ++j) {
          float* at = row + i + (j * kLanes);
          const Vec value = Vec::load_unaligned(at) * scale;
          products[j] = xsimd::fma(value, Vec::load_unaligned(at + 1) * scale, products[j]);
          value.store_unaligned(at);
        }
      }
      const auto pairs_in = [&](int j) { return products[j] * Vec::load_unaligned(kStartsPair + (j * kLanes % 3)); };
      row[balanced_depth(depth) - 2] = Isa::sum_of(pairs_in(0) + pairs_in(1) + pairs_in(2));
      row[balanced_depth(depth) - 1] = factors[r];
    }
  }

  /// From [depth][width] to [balanced_depth(depth)][width]. They may start at the same place.
  static void panel(const float* from, int64_t depth, int64_t width, const float* depth_factors, float* to) {
    const int64_t padded = round_up(depth, 3);
    for (int64_t k = 0; k < depth; ++k) {
      RowMath<Isa>::scale(from + (k * width), to + (k * width), width, inverse(depth_factors[k]));
    }
    for (int64_t column = 0; column < width; column += kLanes) {
      const auto load = [&](int64_t k) {
        return k < depth ? Vec::load_unaligned(to + (k * width) + column) : Vec(0.0F);
      };
      const auto store = [&](int64_t k, Vec value) { value.store_unaligned(to + (k * width) + column); };
      Vec sum(0.0F);
      for (int64_t k = 0; k < padded; k += 3) {
        sum += xsimd::abs(load(k)) + xsimd::abs(load(k + 1)) + xsimd::abs(load(k + 2));
      }
      const Vec factor = (sum * (kRoundUp / static_cast<float>(depth))) & Vec(kInfinity);
      const Vec scale = xsimd::select(factor == Vec(0.0F), factor, Vec(1.0F) / factor);
      Vec pairs(0.0F);
      for (int64_t k = 0; k < padded; k += 3) {
        const Vec values[3] = {load(k) * scale, load(k + 1) * scale, load(k + 2) * scale};
        SN_UNROLL for (int i = 0; i < 3; ++i) store(k + i, values[i]);
        pairs = xsimd::fma(values[0], values[1], pairs);
      }
      store(padded, pairs);
      store(padded + 1, factor);
    }
  }

 private:
  /// Dropping a mantissa rounds down. This makes it round to the nearest power of two.
  static constexpr float kRoundUp = 1.41F;
  static constexpr float kStartsPair[] = {1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0};

  static float inverse(float factor) { return factor == 0 ? 0 : 1 / factor; }

  /// Infinity's bits are the exponent's.
  static float power_of_two(float value) {
    return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & std::bit_cast<uint32_t>(kInfinity));
  }
};

}  // namespace softneuro::simd
