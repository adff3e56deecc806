// The register tile that every product runs on: a few rows of activations, read in place, times a packed panel.
#pragma once

#include <array>
#include <utility>

#include "simd/kernel.hpp"

namespace softneuro::simd {

/// Each row needs a pointer in a general register.
inline constexpr int kMaxTileRows = 8;

/// Fetches into the level-2 cache, a little on each turn of a tile's loop. Memory serves two streams faster than one.
struct Prefetcher {
  const char* first;
  int64_t second;  ///< bytes from the first stream
  int64_t step;

  void advance() {
    __builtin_prefetch(first, 0, 2);
    __builtin_prefetch(first + second, 0, 2);
    first += step;
  }
};

/// out = clamp(bias + sum over taps and depth of rows * weights + addend). A tap is one place in a convolution's
/// window.
struct Tile {
  const float* const* rows;  ///< [taps][kMaxTileRows], each to `depth` floats
  int64_t taps;
  int64_t depth;
  const float* weights;  ///< [taps][depth][vectors * kLanes]
  const float* bias;     ///< whole vectors; may be null
  ConstMatrix addend;    ///< may be null, or the same as `out`
  Matrix out;
  int last_lanes;  ///< of the last vector of each row
  bool clamps;
  float low;
  float high;
  Prefetcher prefetcher;  ///< of weights that a later tile needs
};

/// How a tile computes its sums: here, with one multiply-add for each term.
template <class Isa>
struct PlainSums {
  using Vec = typename Isa::Vec;
  static constexpr int kAccumulators = Isa::kAccumulators;
  static constexpr int kStepsPerPrefetch = 1;

  template <int kRows, int kVectors>
  static void compute(const Tile& tile, Vec (&sums)[kRows][kVectors]) {
    SN_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vec bias = bias_of(tile, v);
      SN_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = bias;
    }
    const float* weights = tile.weights;
    Prefetcher prefetcher = tile.prefetcher;
    for (int64_t tap = 0; tap < tile.taps; ++tap) {
      const float* rows[kRows];
      SN_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = tile.rows[(tap * kMaxTileRows) + r];
      for (int64_t k = 0; k < tile.depth; ++k, weights += kVectors * Isa::kLanes) {
        if (kVectors > 1) prefetcher.advance();  // a one-vector tile has no load to spare, and little to fetch
        step(rows, k, weights, sums);
      }
    }
  }

  static Vec bias_of(const Tile& tile, int vector) {
    return tile.bias == nullptr ? Vec(0.0F) : Vec::load_unaligned(tile.bias + (vector * Isa::kLanes));
  }

  /// Adds the terms of depth `k`.
  template <int kRows, int kVectors>
  static void step(const float* const (&rows)[kRows], int64_t k, const float* weights, Vec (&sums)[kRows][kVectors]) {
    Vec panel_row[kVectors];
    SN_UNROLL for (int v = 0; v < kVectors; ++v) panel_row[v] = Vec::load_unaligned(weights + (v * Isa::kLanes));
    SN_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vec element(rows[r][k]);
      SN_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = xsimd::fma(element, panel_row[v], sums[r][v]);
    }
  }
};

template <class Method>
constexpr int tile_rows(int vectors) {
  return std::min(kMaxTileRows, Method::kAccumulators / vectors);
}

template <class Isa, class Method, int kRows, int kVectors>
class TileKernel {
 public:
  [[gnu::flatten]] static void run(const Tile& tile) {
    Sums sums;
    Method::compute(tile, sums);
    if (tile.last_lanes == kLanes) {
      store(tile, sums, AllLanes<Isa>());
    } else {
      store(tile, sums, FirstLanes<Isa>(tile.last_lanes));
    }
  }

 private:
  using Vec = typename Isa::Vec;
  using Sums = Vec[kRows][kVectors];
  static constexpr int64_t kLanes = Isa::kLanes;

  /// Calls body(sum, row, column, lanes).
  template <class LastLanes, class Body>
  static void each(Sums& sums, LastLanes last, Body body) {
    SN_UNROLL for (int r = 0; r < kRows; ++r) {
      SN_UNROLL for (int v = 0; v < kVectors - 1; ++v) body(sums[r][v], r, v * kLanes, AllLanes<Isa>());
      body(sums[r][kVectors - 1], r, (kVectors - 1) * kLanes, last);
    }
  }

  template <class LastLanes>
  static void store(const Tile& tile, Sums& sums, LastLanes last) {
    if (const ConstMatrix addend = tile.addend; addend.data != nullptr) {
      each(sums, last, [&](Vec& sum, int r, int64_t column, auto lanes) { sum += lanes.load(addend.row(r) + column); });
    }
    if (tile.clamps) {
      const Vec low(tile.low);
      const Vec high(tile.high);
      each(sums, last, [&](Vec& sum, auto... /*place*/) { sum = Isa::at_most(Isa::at_least(sum, low), high); });
    }
    const Matrix out = tile.out;
    each(sums, last, [&](Vec& sum, int r, int64_t column, auto lanes) { lanes.store(out.row(r) + column, sum); });
  }
};

using TileFunction = void (*)(const Tile&);

/// For up to tile_rows(vectors) rows and Isa::kTileVectors vectors.
template <class Isa, class Method>
TileFunction tile_function(int64_t rows, int64_t vectors) {
  static constexpr auto kFunctions = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{
        &TileKernel<Isa, Method, std::min((kIndex % kMaxTileRows) + 1, tile_rows<Method>((kIndex / kMaxTileRows) + 1)),
                    (kIndex / kMaxTileRows) + 1>::run...};
  }(std::make_integer_sequence<int, kMaxTileRows * Isa::kTileVectors>());
  return kFunctions[((vectors - 1) * kMaxTileRows) + rows - 1];
}

}  // namespace softneuro::simd
