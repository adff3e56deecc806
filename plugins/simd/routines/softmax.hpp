#pragma once

#include <cmath>

#include "simd/row_math.hpp"

namespace softneuro::simd {

/// The tensor is taken as [outer][axis][inner], in its present order. But vectors need a long dense run, so a short
/// axis that lies innermost goes outermost, and one with little inside it goes innermost.
template <class Isa, bool kIsLog>
class Softmax {
 public:
  static Refusal refusal(const Problem& problem) {
    if (problem.layer().integer("flatten") != 0) return "it takes one axis";
    return all_float(problem) ? nullptr : kNotFloat;
  }

  Softmax(const Problem& problem, const Needs& needs) {
    const sn_tensor& input = problem.tensor(0);
    const int64_t axis = problem.layer().integer("axis");
    const auto is_axis = [&](int other) { return other == axis; };
    length_ = input.dims[axis];
    use_float32(problem, needs);
    needs.order_like(0, 0, SN_DENSE);
    const std::span order(needs[0].order, input.rank);
    for (const int inside : std::span(std::ranges::find_if(order, is_axis) + 1, order.end())) {
      inner_ *= input.dims[inside];
    }
    if (inner_ < kShort) {
      const bool goes_outermost = length_ < kShort && count_of(input) / length_ >= kShort;
      std::ranges::stable_partition(order, [&](int other) { return is_axis(other) == goes_outermost; });
      inner_ = goes_outermost ? count_of(input) / length_ : 1;
    }
    outer_ = count_of(input) / length_ / inner_;
    std::ranges::copy(order, needs[1].order);
    if (!kIsLog) needs[1].overwrites = 0;
  }

  void run(const Run& run) const {
    const int64_t strips = divide_up(inner_, kStrip);
    const int64_t vectors =
        inner_ == 1 ? divide_up(length_, Isa::kLanes) : length_ * divide_up(std::min(inner_, kStrip), Isa::kLanes);
    parallel_ranges(run, outer_ * strips, (vectors * 20) + 60, [&](Range range, int /*worker*/) {
      for (int64_t index = range.begin; index < range.end; ++index) {
        if (inner_ == 1) {
          run_row(run.data(0) + (index * length_), run.data(1) + (index * length_));
          continue;
        }
        const int64_t first = index % strips * kStrip;
        const int64_t offset = (index / strips * length_ * inner_) + first;
        run_columns({run.data(0) + offset, inner_}, {run.data(1) + offset, inner_}, std::min(kStrip, inner_ - first));
      }
    });
  }

 private:
  using Vec = typename Isa::Vec;
  static constexpr int64_t kShort = Isa::kLanes;
  static constexpr int64_t kStrip = 256;

  void run_row(const float* in, float* out) const {
    const float peak = RowMath<Isa>::max_of(in, length_);
    const float sum = RowMath<Isa>::exponentiate(in, out, length_, peak);
    if constexpr (kIsLog) {
      const float log_sum = std::log(sum);
      for_vectors<Isa>(length_,
                       [&](int64_t i, auto lanes) { lanes.store(out + i, (lanes.load(in + i) - peak) - log_sum); });
    } else {
      RowMath<Isa>::scale(out, out, length_, 1 / sum);
    }
  }

  static Vec log(Vec value) {
    float lanes[Isa::kLanes];
    value.store_unaligned(lanes);
    for (float& lane : lanes) lane = std::log(lane);
    return Vec::load_unaligned(lanes);
  }

  [[gnu::flatten]] void run_columns(ConstMatrix in, Matrix out, int64_t columns) const {
    const int64_t rows = length_;
    for_vectors<Isa>(columns, [&](int64_t i, auto lanes) {
      Vec peak(-kInfinity);
      Vec sum(0.0F);
      for (int64_t row = 0; row < rows; ++row) peak = Isa::at_least(peak, lanes.load(in.row(row) + i));
      for (int64_t row = 0; row < rows; ++row) {
        const Vec power = Math<Isa>::exp(lanes.load(in.row(row) + i) - peak);
        lanes.store(out.row(row) + i, power);
        sum += power;
      }
      const Vec norm = kIsLog ? log(sum) : Vec(1.0F) / sum;
      for (int64_t row = 0; row < rows; ++row) {
        lanes.store(out.row(row) + i,
                    kIsLog ? (lanes.load(in.row(row) + i) - peak) - norm : lanes.load(out.row(row) + i) * norm);
      }
    });
  }

  int64_t outer_;
  int64_t length_;
  int64_t inner_ = 1;
};

template <class Isa>
void add_softmax_routines(Table& table) {
  table.add<Softmax<Isa, false>>({"softmax"}, {});
  table.add<Softmax<Isa, true>>({"log_softmax"}, {});
}

}  // namespace softneuro::simd
