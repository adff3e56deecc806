// Walks several strided tensors of one shape together, a row at a time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>

namespace softneuro::simd {

/// Visits elements in the memory order of operand 0. Axes that lie end to end in every operand are merged, so that
/// rows are as long as they can be. Strides are in elements; 0 broadcasts.
template <size_t kOperands>
class RowWalk {
 public:
  using Offsets = std::array<int64_t, kOperands>;
  struct Axis {
    int64_t size = 1;
    Offsets strides{};
  };
  static constexpr size_t kMaxAxes = 16;

  RowWalk(std::span<const int64_t> shape, const std::array<const int64_t*, kOperands>& strides) {
    for (size_t index = shape.size(); index-- > 0;) {
      if (shape[index] == 1) continue;
      Axis axis{.size = shape[index]};
      for (size_t operand = 0; operand < kOperands; ++operand) axis.strides[operand] = strides[operand][index];
      size_t place = rank_++;
      for (; place > 0 && std::abs(axes_[place - 1].strides[0]) > std::abs(axis.strides[0]); --place) {
        axes_[place] = axes_[place - 1];
      }
      axes_[place] = axis;
    }
    merge_axes();
  }

  /// Innermost first. Axis 0 is the row.
  std::span<const Axis> axes() const { return {axes_.data(), rank_}; }
  int64_t row_length() const { return axes_[0].size; }
  const Offsets& row_strides() const { return axes_[0].strides; }
  int64_t row_count() const {
    int64_t count = row_length() == 0 ? 0 : 1;
    for (size_t axis = 1; axis < rank_; ++axis) count *= axes_[axis].size;
    return count;
  }

  /// Takes an outer axis out of the walk, for a caller that loops over it itself.
  Axis extract(size_t axis) {
    const Axis taken = axes_[axis];
    std::copy(axes_.begin() + axis + 1, axes_.begin() + rank_, axes_.begin() + axis);
    --rank_;
    return taken;
  }

  /// Calls visit(offsets) with each operand's offset of the first element of rows [first, last).
  template <class Visit>
  void for_rows(int64_t first, int64_t last, Visit&& visit) const {
    if (first >= last) return;
    std::array<int64_t, kMaxAxes> index{};
    Offsets offsets{};
    int64_t rest = first;
    for (size_t axis = 1; rest > 0; ++axis) {
      index[axis] = rest % axes_[axis].size;
      rest /= axes_[axis].size;
      advance(offsets, axis, index[axis]);
    }
    for (int64_t row = first; row < last; ++row) {
      visit(offsets);
      for (size_t axis = 1; axis < rank_; ++axis) {
        advance(offsets, axis, 1);
        if (++index[axis] < axes_[axis].size) break;
        advance(offsets, axis, -index[axis]);
        index[axis] = 0;
      }
    }
  }

  template <class Visit>
  void for_rows(Visit&& visit) const {
    for_rows(0, row_count(), visit);
  }

 private:
  void advance(Offsets& offsets, size_t axis, int64_t steps) const {
    for (size_t operand = 0; operand < kOperands; ++operand) offsets[operand] += steps * axes_[axis].strides[operand];
  }

  void merge_axes() {
    size_t last = 0;
    for (size_t axis = 1; axis < rank_; ++axis) {
      bool continues = true;
      for (size_t operand = 0; operand < kOperands; ++operand) {
        continues &= axes_[axis].strides[operand] == axes_[last].strides[operand] * axes_[last].size;
      }
      if (continues) {
        axes_[last].size *= axes_[axis].size;
      } else {
        axes_[++last] = axes_[axis];
      }
    }
    if (rank_ == 0) axes_[0].strides.fill(1);
    rank_ = last + 1;
  }

  std::array<Axis, kMaxAxes> axes_;
  size_t rank_ = 0;
};

}  // namespace softneuro::simd
