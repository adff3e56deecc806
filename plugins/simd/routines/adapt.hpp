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
    if (dtype != problem.tensor(1).dtype || (dtype != SN_FLOAT32 && dtype != SN_INT32))
      return "it only moves float32 and int32";
    const RowWalk<2> walk = walk_of(problem);
    if (walk.row_strides()[0] != 1) return "the target has no dense axis";
    return walk.row_strides()[1] == 1 || dense_source_axis(walk) > 0 ? nullptr : "the source has no dense axis";
  }

  Adapt(const Problem& problem, const Needs& /*needs*/)
      : walk_(walk_of(problem)), transposes_(walk_.row_strides()[1] != 1) {
    if (transposes_) across_ = walk_.extract(dense_source_axis(walk_));
  }

  void run(const Run& run) const { transposes_ ? transpose(run) : copy_rows(run); }

 private:
  static constexpr int64_t kLanes = Isa::kLanes;

  static RowWalk<2> walk_of(const Problem& problem) {
    return {dims_of(problem.tensor(1)), {problem.tensor(1).strides, problem.tensor(0).strides}};
  }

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
  bool transposes_;
  RowWalk<2>::Axis across_;  ///< where the source is dense
};

template <class Isa>
void add_adapt_routines(Table& table) {
  table.add<Adapt<Isa>>({"adapt"}, {});
}

}  // namespace softneuro::simd
