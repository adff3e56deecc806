#pragma once

#include "simd/depthwise_lines.hpp"

namespace softneuro::simd {

template <class Isa>
class DepthwiseConv {
 public:
  static Refusal refusal(const Problem& problem) {
    if (const Refusal refusal = conv_refusal<Epilogue<Isa>>(problem)) return refusal;
    const Window window(problem);
    const int64_t groups = problem.layer().integer("group");
    return groups == window.in_channels && groups == window.out_channels ? nullptr
                                                                         : "it takes one group for each channel";
  }

  DepthwiseConv(const Problem& problem, const Needs& needs)
      : window_(problem),
        lines_(window_),
        epilogue_(problem, needs, 0, 1),
        bias_(problem.layer().input(2)),
        output_(problem.output()) {
    use_float32(problem, needs);
    needs.channels_last(0, SN_PITCHED);
    needs.channels_last(output_, SN_PITCHED);
    needs.add_pack("depthwise", 0, lines_.packed_bytes(), {1, bias_});
    needs->worker_bytes = lines_.table_bytes();
  }

  void pack(int /*index*/, const Run& run, void* packed) const {
    lines_.pack(run.data(1), run.data(bias_), static_cast<float*>(packed));
  }

  void run(const Run& run) const {
    const ConstMatrix in = pixels_of(run.tensor(0));
    const Matrix out = pixels_of(run.tensor(output_));
    const BoundEpilogue<Isa> epilogue = epilogue_.bind(run);
    parallel_ranges(run, window_.batch * window_.y.output, lines_.line_work(), [&](Range range, int worker) {
      for (int64_t line = range.begin; line < range.end; ++line) {
        const int64_t top = line / window_.y.output * window_.y.input;
        const int64_t first_pixel = line * window_.x.output;
        lines_.run(
            line % window_.y.output, [&](int64_t y) { return in.at((top + y) * window_.x.input); }, run.pack(0),
            out.at(first_pixel), epilogue, first_pixel, run.worker_space(worker));
      }
    });
  }

 private:
  Window window_;
  DepthwiseLines<Isa> lines_;
  Epilogue<Isa> epilogue_;
  int bias_;
  int output_;
};

template <class Isa>
void add_depthwise_routines(Table& table) {
  table.add<DepthwiseConv<Isa>>({"depthwise_conv2", "conv2", "conv"}, {SN_CHANNELS_LAST, true, "depthwise"});
}

}  // namespace softneuro::simd
