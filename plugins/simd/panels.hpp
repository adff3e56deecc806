// The packed form of a product's right-hand matrix.
#pragma once

#include "simd/kernel.hpp"

namespace softneuro::simd {

/// Transposes a block of up to kLanes by kLanes floats, filled up with zeros, and calls store(column, vector).
template <class Isa, class Store>
[[gnu::always_inline]] inline void transpose_block(ConstMatrix from, int64_t rows, int64_t columns, Store store) {
  using Vec = typename Isa::Vec;
  Vec block[Isa::kLanes];
  if (rows == Isa::kLanes && columns == Isa::kLanes) {
    SN_UNROLL for (int row = 0; row < Isa::kLanes; ++row) block[row] = Vec::load_unaligned(from.row(row));
  } else {
    const FirstLanes<Isa> lanes(columns);
    SN_UNROLL for (int row = 0; row < Isa::kLanes; ++row) block[row] =
        row < rows ? lanes.load(from.row(row)) : Vec(0.0F);
  }
  Isa::transpose(block);
  SN_UNROLL for (int column = 0; column < Isa::kLanes; ++column) {
    if (column < columns) store(column, block[column]);
  }
}

/// A [depth][columns] matrix, cut into panels as wide as a tile. Each panel is [depth][its width], padded with zeros to
/// whole vectors, and they lie one after another. Widths differ by at most a vector, so that none is needlessly narrow.
template <class Isa>
class Panels {
 public:
  static constexpr int64_t kLanes = Isa::kLanes;
  static constexpr int64_t kMaxWidth = Isa::kTileVectors * kLanes;

  Panels(int64_t depth, int64_t columns)
      : depth_(depth),
        columns_(columns),
        vectors_(divide_up(columns, kLanes)),
        count_(divide_up(vectors_, Isa::kTileVectors)) {}

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  int64_t padded_columns() const { return vectors_ * kLanes; }
  int64_t floats() const { return padded_columns() * depth_; }
  int64_t count() const { return count_; }

  Range columns_of(int64_t panel) const {
    const Range vectors = even_part(vectors_, count_, panel);
    return {vectors.begin * kLanes, std::min(vectors.end * kLanes, columns_)};
  }
  int64_t offset_of(int64_t panel) const { return columns_of(panel).begin * depth_; }

  /// Packs one panel from a [depth][columns] matrix.
  void pack(int64_t panel, ConstMatrix from, float* to) const {
    const Range columns = columns_of(panel);
    const int64_t width = round_up(columns.size(), kLanes);
    for (int64_t k = 0, depth = depth_; k < depth; ++k, to += width) {
      const float* row = from.row(k) + columns.begin;
      for_vectors<Isa>(columns.size(), [&](int64_t i, auto lanes) { lanes.load(row + i).store_unaligned(to + i); });
    }
  }

  /// Packs one panel from a [columns][depth / taps][taps] tensor, such as a convolution's weight, tap by tap.
  [[gnu::noinline]] void pack_transposed(int64_t panel, ConstMatrix from, int64_t taps, float* to) const {
    const Range columns = columns_of(panel);
    const int64_t width = round_up(columns.size(), kLanes);
    const int64_t depth = depth_;
    const int64_t tap_floats = depth / taps * width;
    for (int64_t column = 0; column < columns.size(); column += kLanes) {
      float* first_tap = to + column;
      int64_t tap = 0;
      for (int64_t k = 0; k < depth; k += kLanes) {
        transpose_block<Isa>(from.at(columns.begin + column, k), std::min(kLanes, columns.size() - column),
                             std::min(kLanes, depth - k), [&](int /*index*/, auto vector) {
                               vector.store_unaligned(first_tap + (tap * tap_floats));
                               if (++tap < taps) return;
                               tap = 0;
                               first_tap += width;
                             });
      }
    }
  }

  /// Writes padded_columns() floats. `bias` may be null.
  void pack_bias(const float* bias, float* to) const {
    std::fill_n(to, padded_columns(), 0.0F);
    if (bias != nullptr) std::copy_n(bias, columns_, to);
  }

 private:
  int64_t depth_;
  int64_t columns_;
  int64_t vectors_;
  int64_t count_;
};

}  // namespace softneuro::simd
