// Direct convolution, channels last, as a product whose rows are the windows of the output pixels.
#pragma once

#include <vector>

#include "simd/gemm.hpp"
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
    int64_t tops[kMaxTileRows];
    int64_t lefts[kMaxTileRows];
    int64_t corners[kMaxTileRows];  // in floats
    for (int64_t r = 0; r < rows.size(); ++r) {
      tops[r] = y_.origin(line);
      lefts[r] = x_.origin(column);
      corners[r] = (((((picture * y_.input) + tops[r]) * x_.input) + lefts[r]) * pixels_.pitch) + first_k;
      if (++column < x_.output) continue;
      column = 0;
      if (++line < y_.output) continue;
      line = 0;
      ++picture;
    }
    int64_t down = taps.begin / x_.kernel * y_.dilation;
    int64_t across = taps.begin % x_.kernel * x_.dilation;
    for (int64_t tap = taps.begin; tap < taps.end; ++tap, table += kMaxTileRows) {
      const int64_t offset = ((down * x_.input) + across) * pixels_.pitch;
      for (int64_t r = 0; r < rows.size(); ++r) {
        table[r] =
            y_.contains(tops[r] + down) && x_.contains(lefts[r] + across) ? pixels_.data + corners[r] + offset : zeros_;
      }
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
template <class Isa>
class ConvProduct {
 public:
  ConvProduct(const Problem& problem, const Needs& needs)
      : window_(problem),
        groups_(problem.layer().integer("group")),
        weights_(window_.taps() * window_.in_channels / groups_, window_.out_channels / groups_),
        epilogue_(problem, needs, 0, 1),
        tasks_(weights_.panels(), window_.out_pixels(), groups_, problem.threads(), problem.setting(0)),
        bias_(problem.layer().input(2)),
        output_(problem.output()) {
    use_float32(problem, needs);
    needs.channels_last(output_, SN_PITCHED);
    needs[output_].overwrites = epilogue_.overwritable();
    needs.add_pack("conv", groups_, groups_ * weights_.bytes(), {1, bias_});
    needs->cost = gemm_cycles<Isa>(window_.out_pixels(), groups_ * weights_.floats());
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
  /// rows_of_group(group) gives the left-hand side.
  template <class RowsOfGroup>
  void multiply(const Run& run, RowsOfGroup rows_of_group) const {
    const Matrix out = pixels_of(run.tensor(output_));
    const BoundEpilogue<Isa> epilogue = epilogue_.bind(run);
    tasks_.run(run, [&](int64_t group, Range rows, Range panels, int /*worker*/) {
      const int64_t first_column = group * weights_.panels().columns();
      weights_.multiply(rows_of_group(group), rows, run.pack(0) + (group * weights_.floats()), panels,
                        {out.at(rows.begin, first_column), &epilogue, rows.begin, first_column});
    });
  }

  Window window_;
  int64_t groups_;

 private:
  PackedWeights<Isa> weights_;
  Epilogue<Isa> epilogue_;
  GemmTasks<Isa> tasks_;
  int bias_;
  int output_;
};

/// Any convolution, reading its input in place.
template <class Isa>
class DirectConv : public ConvProduct<Isa> {
 public:
  static Refusal refusal(const Problem& problem) { return conv_refusal<Epilogue<Isa>>(problem); }

  DirectConv(const Problem& problem, const Needs& needs)
      : ConvProduct<Isa>(problem, needs), channels_(this->window_.in_channels / this->groups_) {
    needs.channels_last(0, SN_PITCHED);
    if (this->window_.is_pointwise()) return;
    zeros_.resize(channels_);
    needs->cost *= 1 + (kTapSteps / static_cast<double>(channels_));
  }

  void run(const Run& run) const {
    const ConstMatrix pixels = pixels_of(run.tensor(0));
    if (this->window_.is_pointwise()) {
      this->multiply(run, [&](int64_t group) { return MatrixRows(pixels.at(0, group * channels_), channels_); });
    } else {
      this->multiply(run, [&](int64_t group) {
        return WindowRows(this->window_, pixels.at(0, group * channels_), channels_, zeros_.data());
      });
    }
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
class FewChannelsConv : public ConvProduct<Isa> {
 public:
  static Refusal refusal(const Problem& problem) {
    if (const Refusal refusal = conv_refusal<Epilogue<Isa>>(problem)) return refusal;
    const Window window(problem);
    if (problem.layer().integer("group") != 1 || window.x.dilation != 1)
      return "it takes neither groups nor dilation across";
    const int64_t padded = window.y.reach(window.y.output) * window.x.reach(window.x.output);
    if (padded > (4 * window.y.input * window.x.input) + 1024) return "the padding is larger than the picture";
    return window.in_channels < kLineFloats && window.x.kernel > 1
               ? nullptr
               : "it is for under 16 channels and a kernel wider than 1";
  }

  FewChannelsConv(const Problem& problem, const Needs& needs)
      : ConvProduct<Isa>(problem, needs),
        lines_(this->window_.y.reach(this->window_.y.output)),
        line_floats_(this->window_.x.reach(this->window_.x.output) * this->window_.in_channels) {
    needs[0].spacing = SN_STRIDED;
    needs->workspace_bytes = this->window_.batch * lines_ * line_floats_ * sizeof(float);
  }

  void run(const Run& run) const {
    parallel_ranges(run, this->window_.batch * lines_, line_floats_ / 2, [&](Range range, int /*worker*/) {
      for (int64_t line = range.begin; line < range.end; ++line)
        copy_line(run.tensor(0), line, run.workspace() + (line * line_floats_));
    });
    this->multiply(run, [&](int64_t /*group*/) { return Rows{*this, run.workspace()}; });
  }

 private:
  struct Rows {
    const FewChannelsConv& conv;
    const float* padded;

    int64_t taps() const { return conv.window_.y.kernel; }
    int64_t depth() const { return conv.window_.x.kernel * conv.window_.in_channels; }

    void point(Range rows, Range taps, int64_t first_k, const float** table) const {
      const Window& window = conv.window_;
      const int64_t tap_stride = window.y.dilation * conv.line_floats_;
      int64_t column = rows.begin % window.x.output;
      int64_t line = rows.begin / window.x.output;
      const auto start_of = [&](int64_t index) {
        const int64_t top = (index / window.y.output * conv.lines_) + (index % window.y.output * window.y.stride);
        return padded + (top * conv.line_floats_) + (taps.begin * tap_stride) + first_k;
      };
      const float* start = start_of(line);
      for (int64_t r = 0; r < rows.size(); ++r, ++column) {
        if (column == window.x.output) std::tie(column, start) = std::pair(0, start_of(++line));
        const float* corner = start + (column * window.x.stride * window.in_channels);
        for (int64_t tap = 0; tap < taps.size(); ++tap) table[(tap * kMaxTileRows) + r] = corner + (tap * tap_stride);
      }
    }
  };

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
    if (channel_stride == 1 && pixel_stride == channels)
      return interleave(from, 1, 1, 1, count * channels, to + before);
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
  table.add<DirectConv<Isa>>({"conv2", "conv"}, {SN_CHANNELS_LAST, true, "direct", kGemmTunables});
  table.add<FewChannelsConv<Isa>>({"conv2", "conv"}, {SN_CHANNELS_LAST, true, "few_channels", kGemmTunables});
}

}  // namespace softneuro::simd
