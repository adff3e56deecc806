// Max and average pooling, channels last.
#pragma once

#include "simd/element_chain.hpp"
#include "simd/window.hpp"

namespace softneuro::simd {

template <class Isa, bool kIsMax>
class Pool {
 public:
  static Refusal refusal(const Problem& problem) {
    if (problem.output_count() > 1) return "it gives no indices";
    const Refusal refusal = Window::refusal(problem);
    // float32 holds 8-bit integers exactly.
    const bool has_bytes = problem.tensor(0).dtype == SN_INT8 || problem.tensor(0).dtype == SN_UINT8;
    return kIsMax && has_bytes && refusal == kNotFloat ? nullptr : refusal;
  }

  Pool(const Problem& problem, const Needs& needs)
      : window_(problem), counts_padding_(problem.layer().integer("count_include_pad") != 0) {
    needs[0].dtype = needs[1].dtype = SN_FLOAT32;
    if (!is_float(problem.tensor(0))) lowest_ = problem.tensor(0).dtype == SN_INT8 ? INT8_MIN : 0;
    needs.channels_last(0, SN_PITCHED);
    needs.channels_last(1, SN_PITCHED);
  }

  void run(const Run& run) const {
    const ConstMatrix in = pixels_of(run.tensor(0));
    const Matrix out = pixels_of(run.tensor(1));
    const int64_t work = window_.x.output * window_.taps() * divide_up(window_.in_channels, Isa::kLanes) * 2;
    parallel_ranges(run, window_.batch * window_.y.output, work, [&](Range range, int /*worker*/) {
      for (int64_t line = range.begin; line < range.end; ++line) {
        pool_line(in.at(line / window_.y.output * window_.y.input * window_.x.input), line % window_.y.output,
                  out.at(line * window_.x.output));
      }
    });
  }

 private:
  using Vec = typename Isa::Vec;

  int64_t divisor(const WindowAxis& axis, int64_t index) const {
    return (counts_padding_ ? axis.taps_within(index, -axis.pad, axis.input + axis.pad_after) : axis.taps_inside(index))
        .size();
  }

  [[gnu::flatten]] void pool_line(ConstMatrix picture, int64_t line, Matrix out) const {
    const WindowAxis y = window_.y;
    const WindowAxis x = window_.x;
    const Range rows = y.taps_inside(line);
    const int64_t down = y.dilation * x.input * picture.pitch;
    const int64_t across = x.dilation * picture.pitch;
    for (int64_t column = 0; column < x.output; ++column) {
      const Range columns = x.taps_inside(column);
      const int64_t corner = (((y.origin(line) * x.input) + x.origin(column)) * picture.pitch) + (rows.begin * down) +
                             (columns.begin * across);
      const float scale =
          kIsMax ? 1 : 1 / static_cast<float>(std::max<int64_t>(divisor(y, line) * divisor(x, column), 1));
      for_vectors<Isa>(window_.in_channels, [&](int64_t channel, auto lanes) {
        Vec result(kIsMax ? lowest_ : 0.0F);
        for (int64_t row = 0; row < rows.size(); ++row) {
          const float* pixel = picture.data + corner + (row * down) + channel;
          for (int64_t tap = 0; tap < columns.size(); ++tap, pixel += across) {
            result = kIsMax ? Math<Isa>::maximum(result, lanes.load(pixel)) : result + lanes.load(pixel);
          }
        }
        lanes.store(out.row(column) + channel, kIsMax ? result : result * scale);
      });
    }
  }

  Window window_;
  bool counts_padding_;
  float lowest_ = -kInfinity;
};

template <class Isa>
void add_pool_routines(Table& table) {
  table.add<Pool<Isa, true>>({"max_pool"}, {SN_CHANNELS_LAST});
  table.add<Pool<Isa, false>>({"average_pool"}, {SN_CHANNELS_LAST});
}

}  // namespace softneuro::simd
