// Direct convolution, channels last, as a product whose rows are the windows of the output pixels.
#pragma once

#include <cstring>
#include <vector>

#include "simd/paired_weights.hpp"
#include "simd/window.hpp"

namespace softneuro::simd {

/// A tap is one pixel of the window. One in the padding reads `zeros`.
class WindowRows {
 public:
  WindowRows(const Window& window, ConstMatrix pixels, int64_t channels, const float* zeros)
      : y_(window.y), x_(window.x), pixels_(pixels), channels_(channels), zeros_(zeros) {}

  int64_t taps() const { return y_.kernel * x_.kernel; }
  int64_t depth() const { return channels_; }

  void point(Range rows, Range taps, int64_t first_k, const float** table) const {
    int64_t column = rows.begin % x_.output;
    int64_t line = rows.begin / x_.output % y_.output;
    int64_t picture = rows.begin / x_.output / y_.output;
    // Loops over all of kMaxTileRows vectorise. The tile ignores the spare pointers.
    int64_t tops[kMaxTileRows];
    int64_t lefts[kMaxTileRows];
    uintptr_t corners[kMaxTileRows];  // may lie outside the picture, so not pointers
    for (int64_t r = 0; r < kMaxTileRows; ++r) {
      tops[r] = y_.origin(line);
      lefts[r] = x_.origin(column);
      const int64_t pixel = (((picture * y_.input) + tops[r]) * x_.input) + lefts[r];
      corners[r] = reinterpret_cast<uintptr_t>(pixels_.data + first_k) + (pixel * pixels_.pitch * kFloatBytes);
      if (++column < x_.output) continue;
      column = 0;
      if (++line < y_.output) continue;
      line = 0;
      ++picture;
    }
    const auto zeros = reinterpret_cast<uintptr_t>(zeros_);
    int64_t down = taps.begin / x_.kernel * y_.dilation;
    int64_t across = taps.begin % x_.kernel * x_.dilation;
    for (int64_t tap = taps.begin; tap < taps.end; ++tap, table += kMaxTileRows) {
      const int64_t offset = ((down * x_.input) + across) * pixels_.pitch * kFloatBytes;
      uintptr_t addresses[kMaxTileRows];
      for (int64_t r = 0; r < kMaxTileRows; ++r) {
        const uintptr_t address = corners[r] + offset;
        addresses[r] = int{y_.contains(tops[r] + down)} + int{x_.contains(lefts[r] + across)} == 2 ? address : zeros;
      }
      std::memcpy(static_cast<void*>(table), addresses, sizeof(addresses));
      across += x_.dilation;
      if (across < x_.kernel * x_.dilation) continue;
      across = 0;
      down += y_.dilation;
    }
  }

 private:
  WindowAxis y_;
  WindowAxis x_;
  ConstMatrix pixels_;
  int64_t channels_;
  const float* zeros_;
};

/// What the direct routines share: the packed weights of each group, the epilogue and the tasks.
template <class Isa, class Weights>
class ConvProduct {
 public:
  ConvProduct(const Problem& problem, const Needs& needs)
      : window_(problem),
        groups_(problem.layer().integer("group")),
        weights_(window_.taps() * window_.in_channels / groups_, window_.out_channels / groups_),
        epilogue_(problem, needs, 0, 1),
        tasks_(weights_.tasks(window_.out_pixels(), groups_, problem.threads(), problem.setting(0))),
        bias_(problem.layer().input(2)),
        output_(problem.output()) {
    use_float32(problem, needs);
    needs.channels_last(output_, SN_PITCHED);
    needs[output_].overwrites = epilogue_.overwritable();
    needs.add_pack(Weights::kIsPaired ? "paired conv" : "conv", groups_, groups_ * weights_.bytes(), {1, bias_});
    needs->worker_bytes = weights_.scratch_bytes(tasks_.most_rows());
    needs->cost = static_cast<double>(groups_) * weights_.cycles(window_.out_pixels());
  }

  void pack(int /*index*/, const Run& run, void* packed) const {
    const int64_t columns = weights_.panels().columns();
    for (int64_t group = 0; group < groups_; ++group) {
      weights_.pack_transposed(run, run.data(1) + (group * columns * weights_.panels().depth()), window_.taps(),
                               bias_ < 0 ? nullptr : run.data(bias_) + (group * columns),
                               static_cast<float*>(packed) + (group * weights_.floats()));
    }
  }

 protected:
  /// Calls share(group, pixels, multiply) for each task. That calls multiply(left, rows, pixel), once or in pieces, to
  /// compute the outputs from `pixel` on.
  template <class Share>
  void run_tasks(const Run& run, Share share) const {
    const Matrix out = pixels_of(run.tensor(output_));
    const BoundEpilogue<Isa> epilogue = epilogue_.bind(run);
    tasks_.run(run, [&](int64_t group, Range pixels, Range panels, int worker) {
      const int64_t first_column = group * weights_.panels().columns();
      share(group, pixels, [&](const auto& left, Range rows, int64_t pixel) {
        weights_.multiply(left, rows, run.pack(0) + (group * weights_.floats()), panels,
                          {out.at(pixel, first_column), &epilogue, pixel, first_column, run.worker_space(worker)});
      });
    });
  }

  Window window_;
  int64_t groups_;

 private:
  Weights weights_;
  Epilogue<Isa> epilogue_;
  GemmTasks<Isa> tasks_;
  int bias_;
  int output_;
};

/// Any convolution, reading its input in place.
template <class Isa, class Weights>
class DirectConv : public ConvProduct<Isa, Weights> {
 public:
  static Refusal refusal(const Problem& problem) {
    if (const Refusal refusal = conv_refusal<Epilogue<Isa>>(problem)) return refusal;
    return Weights::kIsPaired ? pairing_refusal(problem.tensor(1), problem.tensor(1).dims[1]) : nullptr;
  }

  DirectConv(const Problem& problem, const Needs& needs)
      : ConvProduct<Isa, Weights>(problem, needs), channels_(this->window_.in_channels / this->groups_) {
    needs.channels_last(0, SN_PITCHED);
    if (this->window_.is_pointwise()) return;
    zeros_.resize(channels_);
    needs->cost *= 1 + (kTapSteps / static_cast<double>(channels_));
  }

  void run(const Run& run) const {
    const ConstMatrix pixels = pixels_of(run.tensor(0));
    this->run_tasks(run, [&](int64_t group, Range rows, auto multiply) {
      const ConstMatrix channels = pixels.at(0, group * channels_);
      if (this->window_.is_pointwise()) return multiply(MatrixRows(channels, channels_), rows, rows.begin);
      multiply(WindowRows(this->window_, channels, channels_, zeros_.data()), rows, rows.begin);
    });
  }

 private:
  /// Starting a tap takes about as long as this many steps of depth.
  static constexpr double kTapSteps = 2;

  int64_t channels_;
  std::vector<float> zeros_;
};

/// For few input channels, as in a first layer. It copies the input, from any layout, into a padded picture with
/// channels last. There each row of a window is one run of floats, so a tap is a whole row.
template <class Isa>
class FewChannelsConv : public ConvProduct<Isa, PackedWeights<Isa>> {
 public:
  static Refusal refusal(const Problem& problem) {
    if (const Refusal refusal = conv_refusal<Epilogue<Isa>>(problem)) return refusal;
    const Window window(problem);
    if (problem.layer().integer("group") != 1 || window.x.dilation != 1) {
      return "it takes neither groups nor dilation across";
    }
    const int64_t padded = window.y.reach(window.y.output) * window.x.reach(window.x.output);
    if (padded > (4 * window.y.input * window.x.input) + 1024) return "the padding is larger than the picture";
    return window.in_channels < kLineFloats && window.x.kernel > 1
               ? nullptr
               : "it is for under 16 channels and a kernel wider than 1";
  }

  FewChannelsConv(const Problem& problem, const Needs& needs)
      : ConvProduct<Isa, PackedWeights<Isa>>(problem, needs),
        lines_(this->window_.y.reach(this->window_.y.output)),
        line_floats_(this->window_.x.reach(this->window_.x.output) * this->window_.in_channels) {
    needs[0].spacing = SN_STRIDED;
    needs->workspace_bytes = this->window_.batch * lines_ * line_floats_ * sizeof(float);
  }

  void run(const Run& run) const {
    parallel_ranges(run, this->window_.batch * lines_, line_floats_ / 2, [&](Range range, int /*worker*/) {
      for (int64_t line = range.begin; line < range.end; ++line) {
        copy_line(run.tensor(0), line, run.workspace() + (line * line_floats_));
      }
    });
    const WindowAxis& y = this->window_.y;
    const WindowAxis& x = this->window_.x;
    const int64_t channels = this->window_.in_channels;
    this->run_tasks(run, [&](int64_t /*group*/, Range pixels, auto multiply) {
      // Within a line, the windows lie evenly apart.
      for (int64_t line = pixels.begin / x.output; line * x.output < pixels.end; ++line) {
        const int64_t start = line * x.output;
        const Range columns{std::max<int64_t>(pixels.begin - start, 0), std::min(pixels.end - start, x.output)};
        const float* top =
            run.workspace() + (((line / y.output * lines_) + (line % y.output * y.stride)) * line_floats_);
        multiply(MatrixRows({top, x.stride * channels}, x.kernel * channels, y.kernel, y.dilation * line_floats_),
                 columns, start + columns.begin);
      }
    });
  }

 private:
  void copy_line(const sn_tensor& input, int64_t line, float* to) const {
    const Window& window = this->window_;
    const int64_t channels = window.in_channels;
    const int64_t y = (line % lines_) - window.y.pad;
    const int64_t before = std::min(window.x.pad * channels, line_floats_);
    const int64_t count = window.y.contains(y) ? std::min(window.x.input, (line_floats_ - before) / channels) : 0;
    std::fill_n(to, before, 0.0F);
    std::fill(to + before + (count * channels), to + line_floats_, 0.0F);
    if (count == 0) return;
    const float* from =
        static_cast<const float*>(input.data) + (line / lines_ * input.strides[0]) + (y * input.strides[2]);
    const int64_t channel_stride = input.strides[1];
    const int64_t pixel_stride = input.strides[input.rank - 1];
    // With constants for the usual planar and interleaved colour pictures, the compiler vectorises the loop.
    if (channels == 3 && pixel_stride == 1) return interleave(from, channel_stride, 1, 3, count, to + before);
    if (channel_stride == 1 && pixel_stride == channels) {
      return interleave(from, 1, 1, 1, count * channels, to + before);
    }
    interleave(from, channel_stride, pixel_stride, channels, count, to + before);
  }

  [[gnu::always_inline]] static void interleave(const float* __restrict from, int64_t channel_stride,
                                                int64_t pixel_stride, int64_t channels, int64_t count,
                                                float* __restrict to) {
    for (int64_t pixel = 0; pixel < count; ++pixel) {
#pragma GCC unroll 3
      for (int64_t channel = 0; channel < channels; ++channel) {
        to[(pixel * channels) + channel] = from[(pixel * pixel_stride) + (channel * channel_stride)];
      }
    }
  }

  int64_t lines_;  ///< of one padded picture
  int64_t line_floats_;
};

template <class Isa>
void add_conv_routines(Table& table) {
  table.add<DirectConv<Isa, PackedWeights<Isa>>>({"conv2", "conv"}, {SN_CHANNELS_LAST, true, "direct", kGemmTunables});
  if constexpr (kOffersPairs<Isa>) {
    table.add<DirectConv<Isa, PairedWeights<Isa>>>({"conv2", "conv"},
                                                   {SN_CHANNELS_LAST, true, "paired", kGemmTunables});
  }
  table.add<FewChannelsConv<Isa>>({"conv2", "conv"}, {SN_CHANNELS_LAST, true, "few_channels", kGemmTunables});
}

}  // namespace softneuro::simd
