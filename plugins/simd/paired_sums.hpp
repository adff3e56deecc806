// Winograd's inner product of 1968, for processors whose adders are separate from their multiply-add units:
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms belong to a row alone and to a column alone, so they are summed in advance. A pair of terms then
// takes one multiply-add and two additions. Of each three terms, two go that way and one plainly, which keeps two
// adders and two multiply-add units all busy, at up to 1.5 times the usual rate.
//
// Adding a to b loses the smaller one's digits, so each row and each column is first scaled by a power of two to a
// mean magnitude near 1. The error is then about three times that of a plain sum, relative to the row's and the
// column's norms. An infinity in a row or a column makes its results NaN.
//
// A balanced row, and likewise each column of a balanced panel, is: the scaled values, zeros up to a multiple of three,
// the sum of the pairs' products, and the factor that undoes the scaling.
#pragma once

#include <bit>

#include "simd/gemm.hpp"
#include "simd/gemm_tasks.hpp"
#include "simd/row_math.hpp"

namespace softneuro::simd {

/// The narrow ISAs gain nothing for the code that it would take.
template <class Isa>
inline constexpr bool kOffersPairs = Isa::kLanes >= 8;

constexpr int64_t balanced_depth(int64_t depth) { return round_up(depth, 3) + 2; }
/// With room for balance_row to work on whole vectors, three at a time.
template <class Isa>
constexpr int64_t balanced_pitch(int64_t depth) {
  return round_up(std::max(round_up(depth, 3 * Isa::kLanes) + 1, balanced_depth(depth)), kLineFloats);
}

/// The tile's `depth` is the balanced one, and it has one tap.
template <class Isa>
struct PairedSums {
  using Vec = typename Isa::Vec;
  static constexpr int kAccumulators = Isa::kPairedAccumulators;
  static constexpr int kStepsPerPrefetch = 3;
  static constexpr int64_t kLanes = Isa::kLanes;

  template <int kRows, int kVectors>
  static void compute(const Tile& tile, Vec (&sums)[kRows][kVectors]) {
    constexpr int64_t kWidth = kVectors * kLanes;
    const int64_t depth = tile.depth - 2;
    const float* rows[kRows];
    SN_UNROLL for (int r = 0; r < kRows; ++r) {
      rows[r] = tile.rows[r];
      SN_UNROLL for (Vec& sum : sums[r]) sum = Vec(-rows[r][depth]);
    }
    const float* weights = tile.weights;
    Prefetcher prefetcher = tile.prefetcher;
    for (int64_t k = 0; k < depth; k += 3, weights += 3 * kWidth) {
      prefetcher.advance();
      add_pair(rows, k, weights, sums);
      PlainSums<Isa>::step(rows, k + 2, weights + (2 * kWidth), sums);
    }
    SN_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vec pairs = Vec::load_unaligned(weights + (v * kLanes));
      const Vec factor = Vec::load_unaligned(weights + kWidth + (v * kLanes));
      const Vec bias = PlainSums<Isa>::bias_of(tile, v);
      SN_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] =
          xsimd::fma((sums[r][v] - pairs) * factor, Vec(rows[r][depth + 1]), bias);
    }
  }

 private:
  template <int kRows, int kVectors>
  static void add_pair(const float* const (&rows)[kRows], int64_t k, const float* weights,
                       Vec (&sums)[kRows][kVectors]) {
    Vec b0[kVectors];
    Vec b1[kVectors];
    SN_UNROLL for (int v = 0; v < kVectors; ++v) {
      b0[v] = Isa::in_register(Vec::load_unaligned(weights + (v * kLanes)));
      b1[v] = Isa::in_register(Vec::load_unaligned(weights + ((kVectors + v) * kLanes)));
    }
    SN_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vec a0(rows[r][k]);
      const Vec a1(rows[r][k + 1]);
      SN_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = xsimd::fma(a0 + b1[v], a1 + b0[v], sums[r][v]);
    }
  }
};

template <class Isa>
struct Balance {
  using Vec = typename Isa::Vec;
  static constexpr int64_t kLanes = Isa::kLanes;

  /// In place, on up to kMaxTileRows rows of balanced_pitch(depth) floats. Their long chains of operations overlap.
  [[gnu::flatten, gnu::noinline]] static void rows(Matrix matrix, int64_t count, int64_t depth) {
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
        SN_UNROLL for (int j = 0; j < 3; ++j) sums[j] += xsimd::abs(Vec::load_unaligned(row + i + (j * kLanes)));
      }
      factors[r] = power_of_two(Isa::sum_of(sums[0] + sums[1] + sums[2]) * share);
    }
    for (int64_t r = 0; r < count; ++r) {
      float* row = matrix.row(r);
      const Vec scale(factors[r] == 0 ? 0 : 1 / factors[r]);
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
  static void panel(const float* from, int64_t depth, int64_t width, float* to) {
    const int64_t padded = round_up(depth, 3);
    for (int64_t column = 0; column < width; column += kLanes) {
      const auto load = [&](int64_t k) {
        return k < depth ? Vec::load_unaligned(from + (k * width) + column) : Vec(0.0F);
      };
      const auto store = [&](int64_t k, Vec value) { value.store_unaligned(to + (k * width) + column); };
      Vec sum(0.0F);
      for (int64_t k = 0; k < padded; k += 3)
        sum += xsimd::abs(load(k)) + xsimd::abs(load(k + 1)) + xsimd::abs(load(k + 2));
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

  /// Infinity's bits are the exponent's.
  static float power_of_two(float value) {
    return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & std::bit_cast<uint32_t>(kInfinity));
  }
};

/// The rows and the panel are balanced. The flags say which block of depth they are.
template <class Isa>
void multiply_balanced_panel(const MatrixRows& left, const PanelProduct<Isa>& product, bool is_first = true,
                             bool is_last = true) {
  PanelMultiplier<Isa, MatrixRows, PairedSums<Isa>>(left, product)
      .run_block({0, 1}, {0, left.depth()}, is_first, is_last);
}

/// As gemm_cycles, with the balancing of the rows, for a depth that is cut into `blocks`.
template <class Isa>
double paired_cycles(const Panels<Isa>& panels, int64_t rows, int64_t blocks) {
  constexpr int64_t kTermSteps = 8;       // starting and finishing a tile, in steps of depth
  constexpr int64_t kBalanceCycles = 40;  // for a row, and about 4 more for each of its vectors
  const int64_t depth = panels.depth();
  const double useful = static_cast<double>(depth) / static_cast<double>(depth + (kTermSteps * blocks));
  const double speed = (Isa::has_separate_adders() ? Isa::kPairedSpeed : 0.7) * useful;
  return gemm_cycles<Isa>(rows, panels.floats(), speed) +
         static_cast<double>(rows * ((kBalanceCycles * blocks) + (4 * depth / Isa::kLanes)));
}

}  // namespace softneuro::simd
