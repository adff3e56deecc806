#pragma once

#include <cmath>

#include "simd/row_math.hpp"

namespace softneuro::simd {

/// With the axis innermost, and the others in their present order.
template <class Isa, bool kIsLog>
class Softmax {
 public:
  static Refusal refusal(const Problem& problem) {
    if (problem.layer().integer("flatten") != 0) return "it takes one axis";
    return all_float(problem) ? nullptr : kNotFloat;
  }

  Softmax(const Problem& problem, const Needs& needs) {
    const int64_t axis = problem.layer().integer("axis");
    columns_ = problem.tensor(0).dims[axis];
    rows_ = count_of(problem.tensor(0)) / columns_;
    use_float32(problem, needs);
    for (const int tensor : {0, 1}) {
      needs.order_like(tensor, 0, SN_DENSE);
      std::ranges::stable_partition(std::span(needs[tensor].order, problem.tensor(0).rank),
                                    [&](int other) { return other != axis; });
    }
    if (!kIsLog) needs[1].overwrites = 0;
  }

  void run(const Run& run) const {
    parallel_ranges(run, rows_, (divide_up(columns_, Isa::kLanes) * 20) + 60, [&](Range range, int /*worker*/) {
      for (int64_t row = range.begin; row < range.end; ++row)
        run_row(run.data(0) + (row * columns_), run.data(1) + (row * columns_));
    });
  }

 private:
  void run_row(const float* in, float* out) const {
    const float peak = RowMath<Isa>::max_of(in, columns_);
    const float sum = RowMath<Isa>::exponentiate(in, out, columns_, peak);
    if constexpr (kIsLog) {
      const float log_sum = std::log(sum);
      for_vectors<Isa>(columns_,
                       [&](int64_t i, auto lanes) { lanes.store(out + i, (lanes.load(in + i) - peak) - log_sum); });
    } else {
      RowMath<Isa>::scale(out, out, columns_, 1 / sum);
    }
  }

  int64_t rows_;
  int64_t columns_;
};

template <class Isa>
void add_softmax_routines(Table& table) {
  table.add<Softmax<Isa, false>>({"softmax"}, {});
  table.add<Softmax<Isa, true>>({"log_softmax"}, {});
}

}  // namespace softneuro::simd
