// Copies between layouts, for elements of four bytes.
#pragma once

#include "simd/panels.hpp"
#include "simd/row_walk.hpp"

namespace softneuro::simd {

template <class Isa>
class Adapt {
 public:
  static Refusal refusal(const Problem& problem) {
    const sn_dtype dtype = problem.tensor(0).dtype;
    const bool moves_words = dtype == problem.tensor(1).dtype && (dtype == SN_FLOAT32 || dtype == SN_INT32);
    return moves_words ? nullptr : "it only moves float32 and int32";
  }

  Adapt(const Problem& problem, const Needs& /*needs*/)
      : walk_(dims_of(problem.tensor(1)), {problem.tensor(1).strides, problem.tensor(0).strides}) {
    const auto axes = walk_.axes();
    const size_t source_axis = dense_source_axis(walk_);
    const auto lanes_used = [](const Axis& axis) { return std::min(axis.size, kLanes); };
    if (axes[0].strides[0] == 1 && axes[0].strides[1] == 1) {
      method_ = &Adapt::copy_rows;
    } else if (axes[0].strides[0] == 1 && source_axis > 0 &&
               lanes_used(axes[0]) * lanes_used(axes[source_axis]) > 2 * kLanes) {
      method_ = &Adapt::transpose;
      across_ = walk_.extract(source_axis);
    } else if (axes.size() > 1) {
      across_ = walk_.extract(1);
    }
  }

  void run(const Run& run) const { (this->*method_)(run); }

 private:
  using Axis = RowWalk<2>::Axis;
  static constexpr int64_t kLanes = Isa::kLanes;

  /// 0 if there is none outside the row.
  static size_t dense_source_axis(const RowWalk<2>& walk) {
    for (size_t axis = 1; axis < walk.axes().size(); ++axis) {
      if (walk.axes()[axis].strides[1] == 1) return axis;
    }
    return 0;
  }

  /// Calls body(target, source, part) for each of the `parts` of each row.
  template <class Body>
  void for_parts(const Run& run, int64_t parts, int64_t part_work, Body body) const {
    parallel_ranges(run, walk_.row_count() * parts, part_work, [&](Range range, int /*worker*/) {
      int64_t part = range.begin % parts;
      int64_t left = range.size();
      walk_.for_rows(range.begin / parts, divide_up(range.end, parts), [&](const auto& offsets) {
        for (; part < parts && left > 0; ++part, --left) body(run.data(1) + offsets[0], run.data(0) + offsets[1], part);
        part = 0;
      });
    });
  }

  void copy_rows(const Run& run) const {
    constexpr int64_t kPart = 16384;
    const int64_t length = walk_.row_length();
    for_parts(run, divide_up(length, kPart), divide_up(std::min(length, kPart), kLanes) * 4,
              [&](float* to, const float* from, int64_t part) {
                const int64_t first = part * kPart;
                for_vectors<Isa>(std::min(kPart, length - first), [&](int64_t i, auto lanes) {
                  lanes.store(to + first + i, lanes.load(from + first + i));
                });
              });
  }

  /// For strides that leave vectors nothing to gain. The longer of the two innermost axes is the inner loop.
  void copy_elements(const Run& run) const {
    constexpr int64_t kPart = 512;
    const auto [outer, inner] =
        std::minmax({walk_.axes()[0], across_}, [](const Axis& a, const Axis& b) { return a.size < b.size; });
    for_parts(run, divide_up(inner.size, kPart), std::min(inner.size, kPart) * outer.size * 2,
              [outer, inner](float* to, const float* from, int64_t part) {
                const int64_t end = std::min((part + 1) * kPart, inner.size);
                for (int64_t j = 0; j < outer.size; ++j, to += outer.strides[0], from += outer.strides[1]) {
                  for (int64_t i = part * kPart; i < end; ++i) to[i * inner.strides[0]] = from[i * inner.strides[1]];
                }
              });
  }

  /// In squares of a few cache lines a side.
  void transpose(const Run& run) const {
    constexpr int64_t kSide = 64;
    const int64_t length = walk_.row_length();
    const int64_t squares_along = divide_up(length, kSide);
    const int64_t work = std::min(length, kSide) * std::min(across_.size, kSide) / kLanes * 8;
    for_parts(run, squares_along * divide_up(across_.size, kSide), work + 1,
              [&](float* to, const float* from, int64_t square) {
                const int64_t along = square % squares_along * kSide;
                const int64_t across = square / squares_along * kSide;
                transpose_square(ConstMatrix{from, walk_.row_strides()[1]}.at(along, across),
                                 Matrix{to, across_.strides[0]}.at(across, along), std::min(kSide, length - along),
                                 std::min(kSide, across_.size - across));
              });
  }

  [[gnu::flatten]] static void transpose_square(ConstMatrix from, Matrix to, int64_t rows, int64_t columns) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      for_vectors<Isa>(rows, [&](int64_t row, auto lanes) {
        transpose_block<Isa>(from.at(row, column), std::min(kLanes, rows - row), std::min(kLanes, columns - column),
                             [&](int index, auto vector) { lanes.store(to.row(column + index) + row, vector); });
      });
    }
  }

  RowWalk<2> walk_;  ///< target, source
  void (Adapt::*method_)(const Run&) const = &Adapt::copy_elements;
  Axis across_;  ///< a second axis that the method loops over itself; to transpose, the source's dense one
};

template <class Isa>
void add_adapt_routines(Table& table) {
  table.add<Adapt<Isa>>({"adapt"}, {});
}

}  // namespace softneuro::simd
