// Winograd's inner product of 1968, for processors whose adders are separate from their multiply-add units:
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms belong to a row alone and to a column alone, so they are summed in advance. A pair of terms then
// takes one multiply-add and two additions. Of each three terms, two go that way and one plainly, which keeps two
// adders and two multiply-add units all busy, at up to 1.5 times the usual rate.
//
// Adding a to b loses the smaller one's digits, so both sides are first balanced, by powers of two. Each step of depth
// gets a factor that brings its weights to a mean magnitude near 1, and the rows take the inverse; then each row and
// each column is scaled likewise. The error of a result is then about three times that of a plain sum, relative to the
// typical result of its row. That fails for sparse weights, whose columns may each see values of quite another size,
// so those are refused. An infinity in a row makes its results NaN.
//
// A balanced row, and likewise each column of a balanced panel, is: the scaled values, zeros up to a multiple of three,
// the sum of the pairs' products, and the factor that undoes the scaling.
#pragma once

#include "simd/gemm.hpp"
#include "simd/gemm_tasks.hpp"

namespace softneuro::simd {

/// The narrow ISAs gain nothing for the code that it would take.
template <class Isa>
inline constexpr bool kOffersPairs = Isa::kLanes >= 8;

constexpr int64_t balanced_depth(int64_t depth) { return round_up(depth, 3) + 2; }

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
  const int64_t balancing = rows * ((kBalanceCycles * blocks) + (4 * depth / Isa::kLanes));
  return gemm_cycles<Isa>(rows, panels.floats(), speed) + static_cast<double>(balancing);
}

}  // namespace softneuro::simd
