// Sums and means over axes, global average pooling among them.
#pragma once

#include "simd/row_math.hpp"

namespace softneuro::simd {

/// The input is taken as [outer][reduced][inner], in its present order if that keeps the reduced axes together.
template <class Isa>
class Sum {
 public:
  static Refusal refusal(const Problem& problem) { return is_float(problem.tensor(0)) ? nullptr : kNotFloat; }

  Sum(const Problem& problem, const Needs& needs) : output_(problem.output()) {
    const LayerView layer = problem.layer();
    const sn_tensor& input = problem.tensor(0);
    const bool is_pool = layer.type() == "global_average_pool";
    const auto is_reduced = [&](int axis) {
      return is_pool ? axis >= 2 : std::ranges::count(layer.ints("axes"), axis) > 0;
    };
    use_float32(problem, needs);
    for (int other = 1; other < output_; ++other) needs[other].spacing = SN_UNREAD;

    needs.order_like(0, 0, SN_DENSE);
    const std::span order(needs[0].order, input.rank);
    const auto first = std::ranges::find_if(order, [&](int axis) { return is_reduced(axis) && input.dims[axis] > 1; });
    const auto kept = std::stable_partition(first, order.end(), is_reduced);
    for (const int axis : std::span(order.begin(), first)) outer_ *= input.dims[axis];
    for (const int axis : std::span(first, kept)) reduced_ *= input.dims[axis];
    for (const int axis : std::span(kept, order.end())) inner_ *= input.dims[axis];
    if (layer.type() != "reduce_sum") factor_ = 1 / static_cast<float>(reduced_);

    if (shares_rows()) needs->workspace_bytes = ColumnSums<Isa>(reduced_, inner_).scratch_floats() * sizeof(float);

    const bool keeps_axes = problem.tensor(output_).rank == input.rank;
    uint8_t* output_order = needs[output_].order;
    for (const int axis : order) {
      int dropped_before = 0;
      for (int earlier = 0; earlier < axis && !keeps_axes; ++earlier) dropped_before += is_reduced(earlier);
      if (keeps_axes || !is_reduced(axis)) *output_order++ = axis - dropped_before;
    }
  }

  void run(const Run& run) const {
    const float* in = run.data(0);
    float* out = run.data(output_);
    if (shares_rows()) return ColumnSums<Isa>(reduced_, inner_).run(run, {in, inner_}, factor_, out, run.workspace());
    parallel_ranges(run, outer_, (reduced_ * inner_ / Isa::kLanes * 2) + 16, [&](Range range, int /*worker*/) {
      for (int64_t outer = range.begin; outer < range.end; ++outer) {
        if (inner_ > 1) {
          RowMath<Isa>::sum_columns({in + (outer * reduced_ * inner_), inner_}, reduced_, inner_, factor_,
                                    out + (outer * inner_));
        } else {
          out[outer] = RowMath<Isa>::sum_of(in + (outer * reduced_), reduced_) * factor_;
        }
      }
    });
  }

 private:
  bool shares_rows() const { return outer_ == 1 && inner_ > 1; }

  int output_;
  int64_t outer_ = 1;
  int64_t reduced_ = 1;
  int64_t inner_ = 1;
  float factor_ = 1;
};

template <class Isa>
void add_reduce_routines(Table& table) {
  table.add<Sum<Isa>>({"global_average_pool", "reduce_mean", "reduce_sum"}, {});
}

}  // namespace softneuro::simd
