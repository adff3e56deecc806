// Reductions along and across rows, for the layers that normalise and pool.
#pragma once

#include <bit>
#include <numbers>

#include "simd/element_chain.hpp"

namespace softneuro::simd {

template <class Isa>
struct RowMath {
  using Vec = typename Isa::Vec;
  static constexpr int64_t kLanes = Isa::kLanes;

  /// Combines term(index, lanes) over a row, in four independent chains. The result's lanes are still to combine.
  template <class Term, class Combine>
  [[gnu::always_inline]] static Vec fold(int64_t count, Vec identity, Term term, Combine combine) {
    Vec chains[4] = {identity, identity, identity, identity};
    int64_t first = 0;
    for (; first + (4 * kLanes) <= count; first += 4 * kLanes) {
      SN_UNROLL for (int i = 0; i < 4; ++i) chains[i] = combine(chains[i], term(first + (i * kLanes), AllLanes<Isa>()));
    }
    for_vectors<Isa>(count - first, [&](int64_t i, auto lanes) {
      chains[0] = combine(chains[0], lanes.keep(term(first + i, lanes), identity));
    });
    return combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
  }

  /// Long rows are summed in pieces, so that the error doesn't grow with their length.
  template <class Term>
  [[gnu::always_inline]] static float sum(int64_t count, Term term) {
    constexpr int64_t kPiece = 4096;
    double total = 0;
    for (int64_t first = 0; first < count; first += kPiece) {
      total += Isa::sum_of(fold(
          std::min(kPiece, count - first), Vec(0.0F), [&](int64_t i, auto lanes) { return term(first + i, lanes); },
          [](Vec a, Vec b) { return a + b; }));
    }
    return static_cast<float>(total);
  }

  static float sum_of(const float* row, int64_t count) {
    return sum(count, [&](int64_t i, auto lanes) { return lanes.load(row + i); });
  }

  /// Passes over NaN.
  static float max_of(const float* row, int64_t count) {
    return Isa::max_of(fold(
        count, Vec(-kInfinity), [&](int64_t i, auto lanes) { return lanes.load(row + i); },
        [](Vec a, Vec b) { return Isa::at_least(a, b); }));
  }

  /// Stores exp(scale * (x - peak)) and returns the sum.
  [[gnu::flatten]] static float exponentiate(const float* from, float* to, int64_t count, float peak, float scale = 1) {
    const float to_base_2 = scale * std::numbers::log2e_v<float>;
    return sum(count, [&](int64_t i, auto lanes) {
      const Vec power = Math<Isa>::exp2((lanes.load(from + i) - peak) * to_base_2);
      lanes.store(to + i, power);
      return power;
    });
  }

  static void scale(const float* from, float* to, int64_t count, float factor) {
    for_vectors<Isa>(count, [&](int64_t i, auto lanes) { lanes.store(to + i, lanes.load(from + i) * factor); });
  }

  /// sums[column] = factor * the sum over the rows of term(value, column, lanes). Rows go in pieces, both for accuracy
  /// and so that a piece stays in the cache while its columns are visited.
  template <class Term>
  [[gnu::flatten]] static void sum_columns(ConstMatrix matrix, int64_t rows, int64_t columns, float factor, float* sums,
                                           Term term) {
    constexpr int64_t kPiece = 64;
    for (int64_t first = 0; first < rows; first += kPiece) {
      const int64_t last = std::min(first + kPiece, rows);
      for_vectors<Isa>(columns, [&](int64_t column, auto lanes) {
        const auto at = [&](int64_t row) { return term(lanes.load(matrix.row(row) + column), column, lanes); };
        Vec even(0.0F);
        Vec odd = (last - first) % 2 == 0 ? Vec(0.0F) : at(last - 1);
        for (int64_t row = first; row + 1 < last; row += 2) {
          even += at(row);
          odd += at(row + 1);
        }
        const Vec total = first == 0 ? even + odd : (even + odd) + lanes.load(sums + column);
        lanes.store(sums + column, last == rows ? total * factor : total);
      });
    }
  }

  static void sum_columns(ConstMatrix matrix, int64_t rows, int64_t columns, float factor, float* sums) {
    sum_columns(matrix, rows, columns, factor, sums, [](Vec value, auto... /*place*/) { return value; });
  }
};

/// Sums of the columns of a matrix, on all threads. A tall one goes in strips of rows, because the threads wrote it so
/// and each finds its own rows in its cache. The strips don't depend on the thread count.
template <class Isa>
class ColumnSums {
 public:
  ColumnSums(int64_t rows, int64_t columns)
      : rows_(rows),
        columns_(columns),
        pitch_(round_up(columns, kLineFloats)),
        strips_(std::min<int64_t>(std::bit_floor<uint64_t>(divide_up(rows, kLeastRows)), kMostStrips)) {}

  int64_t scratch_floats() const { return strips_ * pitch_; }

  /// As RowMath::sum_columns.
  template <class... Term>
  void run(const Run& run, ConstMatrix matrix, float factor, float* sums, float* scratch, Term... term) const {
    const Matrix partial{scratch, pitch_};
    parallel_ranges(run, strips_, rows_ / strips_ * pitch_ / Isa::kLanes * 6, [&](Range strips, int /*worker*/) {
      for (int64_t strip = strips.begin; strip < strips.end; ++strip) {
        const Range rows = even_part(rows_, strips_, strip);
        RowMath<Isa>::sum_columns(matrix.at(rows.begin), rows.size(), columns_, 1, partial.row(strip), term...);
      }
    });
    RowMath<Isa>::sum_columns(partial, strips_, columns_, factor, sums);
  }

 private:
  static constexpr int64_t kLeastRows = 48;
  static constexpr int64_t kMostStrips = 16;

  int64_t rows_;
  int64_t columns_;
  int64_t pitch_;
  int64_t strips_;
};

}  // namespace softneuro::simd
