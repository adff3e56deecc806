// Products of many rows with packed panels: the loops around the tile.
//
// The left-hand side is any class with taps(), depth() and point(rows, taps, first_k, table), which fills the tile's
// table of row pointers. So a matrix and a convolution's windows are both read in place.
#pragma once

#include "simd/epilogue.hpp"
#include "simd/gemm_tile.hpp"
#include "simd/panels.hpp"

namespace softneuro::simd {

/// Rows that lie evenly apart, as do their taps.
class MatrixRows {
 public:
  MatrixRows(ConstMatrix matrix, int64_t depth, int64_t taps = 1, int64_t tap_stride = 0)
      : matrix_(matrix), depth_(depth), taps_(taps), tap_stride_(tap_stride) {}

  int64_t taps() const { return taps_; }
  int64_t depth() const { return depth_; }
  void point(Range rows, Range taps, int64_t first_k, const float** __restrict table) const {
    for (int64_t tap = taps.begin; tap < taps.end; ++tap, table += kMaxTileRows) {
      const float* row = matrix_.row(rows.begin) + (tap * tap_stride_) + first_k;
      SN_UNROLL for (int r = 0; r < kMaxTileRows; ++r) table[r] = row + (r * matrix_.pitch);
    }
  }

 private:
  ConstMatrix matrix_;
  int64_t depth_;
  int64_t taps_;
  int64_t tap_stride_;
};

/// One panel of the right-hand side, and where its product goes.
template <class Isa>
struct PanelProduct {
  const float* weights;
  const float* bias;  ///< of the panel's first column; may be null
  Matrix out;         ///< at the first row and the panel's first column
  Range rows;         ///< of the left-hand side
  Range columns;      ///< of the result
  const BoundEpilogue<Isa>* epilogue = nullptr;
  int64_t result_row = 0;  ///< what the epilogue calls the first row
  bool prefetches = true;  ///< the memory after the panel is needed next, and may not be in the cache
};

/// Long sums go in blocks of this depth, so that a block and the next stay in the level-2 cache.
inline constexpr int64_t kDepthBlock = 768;
inline constexpr int64_t kMaxBlockTaps = 32;

template <class Isa, class Rows, class Method = PlainSums<Isa>>
class PanelMultiplier {
 public:
  PanelMultiplier(const Rows& left, const PanelProduct<Isa>& product)
      : left_(left), product_(product), vectors_(divide_up(product.columns.size(), Isa::kLanes)) {
    const int64_t rows = product.rows.size();
    tiles_ = divide_up(rows, tile_rows<Method>(static_cast<int>(vectors_)));
    short_rows_ = rows / tiles_;
    tall_tiles_ = rows % tiles_;
    tile_.rows = table_;
    tile_.weights = product.weights;
    tile_.last_lanes = static_cast<int>(product.columns.size() - ((vectors_ - 1) * Isa::kLanes));
  }

  void run() {
    const int64_t taps = left_.taps();
    const int64_t depth = left_.depth();
    if (taps <= kMaxBlockTaps && taps * depth <= kDepthBlock) return run_block({0, taps}, {0, depth}, true, true);
    const int64_t tap_blocks = divide_up(taps, std::clamp<int64_t>(kDepthBlock / depth, 1, kMaxBlockTaps));
    const int64_t depth_blocks = divide_up(depth, kDepthBlock);
    for (int64_t t = 0; t < tap_blocks; ++t) {
      for (int64_t d = 0; d < depth_blocks; ++d) {
        run_block(even_part(taps, tap_blocks, t), even_part(depth, depth_blocks, d), t == 0 && d == 0,
                  t == tap_blocks - 1 && d == depth_blocks - 1);
      }
    }
  }

  /// The first block adds the bias and the addend. Later ones add what is stored so far.
  void run_block(Range taps, Range depth, bool is_first, bool is_last) {
    const BoundEpilogue<Isa>* epilogue = product_.epilogue;
    const int64_t row_bytes = vectors_ * Isa::kLanes * kFloatBytes;
    const int64_t steps = taps.size() * depth.size();
    const float* next_weights = tile_.weights + (steps * vectors_ * Isa::kLanes);
    tile_.taps = taps.size();
    tile_.depth = depth.size();
    tile_.bias = is_first ? product_.bias : nullptr;
    tile_.out = product_.out;
    tile_.addend = is_first ? ConstMatrix() : ConstMatrix(product_.out);
    if (is_first && epilogue != nullptr && epilogue->addend.data != nullptr) {
      tile_.addend = epilogue->addend.at(product_.result_row, product_.columns.begin);
    }
    tile_.clamps = is_last && epilogue != nullptr && (epilogue->low != -kInfinity || epilogue->high != kInfinity);
    if (tile_.clamps) std::tie(tile_.low, tile_.high) = std::pair(epilogue->low, epilogue->high);
    // The tiles share out the fetching of the next block, so that it goes on evenly.
    const bool prefetches = product_.prefetches || !is_last;
    const auto* next_block = reinterpret_cast<const char*>(next_weights);
    tile_.prefetcher = {reinterpret_cast<const char*>(tile_.weights), 0, 0};
    if (prefetches) {
      tile_.prefetcher = {
          next_block, steps * row_bytes / 2,
          std::min(divide_up(Method::kStepsPerPrefetch * row_bytes / 2, tiles_), kLineFloats * kFloatBytes)};
    }
    const bool finishes = is_last && epilogue != nullptr && !epilogue->rest.empty();

    int64_t row = 0;
    int64_t finished = 0;
    for (int64_t index = 0; index < tiles_; ++index) {
      const int64_t rows = short_rows_ + (index < tall_tiles_ ? 1 : 0);
      left_.point({product_.rows.begin + row, product_.rows.begin + row + rows}, taps, depth.begin, table_);
      tile_function<Isa, Method>(rows, vectors_)(tile_);
      row += rows;
      if (finishes && ((row - finished) * vectors_ >= kFinishVectors || index == tiles_ - 1)) {
        epilogue->finish(product_.out.at(finished), {product_.result_row + finished, product_.result_row + row},
                         product_.columns);
        finished = row;
      }
      tile_.out = tile_.out.at(rows);
      if (tile_.addend.data != nullptr) tile_.addend = tile_.addend.at(rows);
      if (tile_.prefetcher.first < next_block + tile_.prefetcher.second) {
        tile_.prefetcher.first += steps / Method::kStepsPerPrefetch * tile_.prefetcher.step;
      }
    }
    tile_.weights = next_weights;
  }

 private:
  /// The rest of an epilogue waits for this many results: enough to pay for its calls, and still in the level-1 cache.
  static constexpr int64_t kFinishVectors = 96;

  const Rows& left_;
  const PanelProduct<Isa>& product_;
  int64_t vectors_;
  int64_t tiles_;
  int64_t short_rows_;
  int64_t tall_tiles_;  ///< the first tiles, which have one more row
  Tile tile_{};
  const float* table_[kMaxBlockTaps * kMaxTileRows];
};

template <class Isa, class Rows>
void multiply_panel(const Rows& left, const PanelProduct<Isa>& product) {
  PanelMultiplier<Isa, Rows>(left, product).run();
}

}  // namespace softneuro::simd
