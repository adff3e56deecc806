// Depthwise convolution, channels last, one output line at a time.
#pragma once

#include <vector>

#include "simd/epilogue.hpp"
#include "simd/window.hpp"

namespace softneuro::simd {

/// A few neighbouring output pixels, through all channels.
struct DepthwiseBlock {
  /// [rows][span] input pixels. One in the padding points to zeros.
  const float* const* pixels;
  int64_t rows;
  int64_t shift;  ///< floats to add to each pixel, so that the blocks within a line share one table
  int64_t channels;
  const float* biases;   ///< of the first vector of channels
  const float* weights;  ///< likewise, from the first of `rows` on
  int64_t vector_stride;
  Matrix out;
  int64_t count;  ///< of the outputs that exist
  float low;
  float high;
};

/// Each input vector is loaded once for each row, and serves all the outputs whose windows hold it.
template <class Isa, int kWidth, int kStride, int kOutputs>
[[gnu::flatten]] void depthwise_block(const DepthwiseBlock& arguments) {
  using Vec = typename Isa::Vec;
  constexpr int kSpan = ((kOutputs - 1) * kStride) + kWidth;
  const DepthwiseBlock block = arguments;
  int64_t packed = 0;
  for_vectors<Isa>(block.channels, [&](int64_t channel, auto lanes) {
    Vec sums[kOutputs];
    SN_UNROLL for (Vec& sum : sums) sum = Vec::load_unaligned(block.biases + packed);
    const float* weights = block.weights + packed;
    const float* const* pixels = block.pixels;
    const int64_t offset = block.shift + channel;
    for (int64_t row = 0; row < block.rows; ++row, weights += kWidth * Isa::kLanes, pixels += kSpan) {
      Vec taps[kWidth];
      SN_UNROLL for (int k = 0; k < kWidth; ++k) taps[k] = Vec::load_unaligned(weights + (k * Isa::kLanes));
      SN_UNROLL for (int x = 0; x < kSpan; ++x) {
        const Vec value = Isa::in_register(lanes.load(pixels[x] + offset));
        SN_UNROLL for (int k = 0; k < kWidth; ++k) {
          if (x < k || (x - k) % kStride != 0 || (x - k) / kStride >= kOutputs) continue;
          sums[(x - k) / kStride] = xsimd::fma(value, taps[k], sums[(x - k) / kStride]);
        }
      }
    }
    SN_UNROLL for (int x = 0; x < kOutputs; ++x) {
      if (x >= block.count) break;
      lanes.store(block.out.row(x) + channel, Isa::at_most(Isa::at_least(sums[x], Vec(block.low)), Vec(block.high)));
    }
    packed += block.vector_stride;
  });
}

/// Weights are packed for each vector of channels as [bias, then each tap][kLanes].
template <class Isa>
class DepthwiseLines {
 public:
  explicit DepthwiseLines(const Window& window) : window_(window), zeros_(window.in_channels) {
    const int64_t width = window.x.output;
    outputs_ = round_up(width, 7) < round_up(width, 8) ? 7 : 8;
    block_ = outputs_ == 7 ? sliding_block<7>() : sliding_block<8>();
    slides_ = block_ != nullptr;
    if (!slides_) block_ = outputs_ == 7 ? depthwise_block<Isa, 1, 1, 7> : depthwise_block<Isa, 1, 1, 8>;
  }

  size_t packed_bytes() const { return divide_up(window_.in_channels, kLanes) * vector_stride() * sizeof(float); }
  /// Of the scratch that `run` needs.
  size_t table_bytes() const { return round_up(window_.y.kernel * row_entries() * sizeof(float*), 64); }
  int64_t line_work() const { return window_.x.output * window_.taps() * divide_up(window_.in_channels, kLanes); }

  void pack(const float* weight, const float* bias, float* packed) const {
    std::fill_n(packed, packed_bytes() / sizeof(float), 0.0F);
    for (int64_t channel = 0; channel < window_.in_channels; ++channel) {
      float* to = packed + (channel / kLanes * vector_stride()) + (channel % kLanes);
      if (bias != nullptr) *to = bias[channel];
      for (int64_t tap = 0; tap < window_.taps(); ++tap) {
        to[(1 + tap) * kLanes] = weight[(channel * window_.taps()) + tap];
      }
    }
  }

  /// Computes output line `line` of a picture. input_line(y) gives the pixels of an input line, all at one pitch, and
  /// the epilogue calls the line's first pixel `result_row`.
  template <class InputLine>
  void run(int64_t line, InputLine input_line, const float* packed, Matrix out, const BoundEpilogue<Isa>& epilogue,
           int64_t result_row, void* scratch) const {
    const WindowAxis& x = window_.x;
    const Range rows = window_.y.taps_inside(line);
    const auto** table = static_cast<const float**>(scratch);
    const bool clamps_early = epilogue.addend.data == nullptr;
    DepthwiseBlock block{table,
                         slides_ ? rows.size() : rows.size() * x.kernel,
                         0,
                         window_.in_channels,
                         packed,
                         packed + ((1 + (rows.begin * x.kernel)) * kLanes),
                         vector_stride(),
                         out,
                         0,
                         clamps_early ? epilogue.low : -kInfinity,
                         clamps_early ? epilogue.high : kInfinity};
    int64_t step = 0;  // from one block to the next, while the table holds no padding
    for (int64_t first = 0; first < x.output; first += outputs_) {
      const bool is_inside = x.origin(first) >= 0 && x.origin(first) + x.reach(outputs_) <= x.input;
      if (is_inside && step != 0) {
        block.shift += step;
      } else {
        block.shift = step = 0;
        for (int64_t row = rows.begin; row < rows.end; ++row) {
          const ConstMatrix pixels = input_line(window_.y.origin(line) + (row * window_.y.dilation));
          point(pixels, x.origin(first), table + ((row - rows.begin) * row_entries()));
          if (is_inside) step = outputs_ * x.stride * pixels.pitch;
        }
      }
      block.out = out.at(first);
      block.count = std::min(outputs_, x.output - first);
      block_(block);
      const Range results{result_row + first, result_row + first + block.count};
      clamps_early ? epilogue.finish(block.out, results, {0, block.channels})
                   : epilogue.apply(block.out, results, {0, block.channels});
    }
  }

 private:
  using BlockFunction = void (*)(const DepthwiseBlock&);
  static constexpr int64_t kLanes = Isa::kLanes;

  /// Null if the window's width and stride have no kernel of their own. Then each tap is a row of width 1.
  template <int kOutputs>
  BlockFunction sliding_block() const {
    const WindowAxis& x = window_.x;
    if (x.dilation != 1 || x.stride > 2) return nullptr;
    if (x.kernel == 3) {
      return x.stride == 1 ? depthwise_block<Isa, 3, 1, kOutputs> : depthwise_block<Isa, 3, 2, kOutputs>;
    }
    if (x.kernel == 5) {
      return x.stride == 1 ? depthwise_block<Isa, 5, 1, kOutputs> : depthwise_block<Isa, 5, 2, kOutputs>;
    }
    return x.kernel == 7 && x.stride == 1 ? depthwise_block<Isa, 7, 1, kOutputs> : nullptr;
  }

  int64_t vector_stride() const { return (1 + window_.taps()) * kLanes; }
  int64_t row_entries() const { return slides_ ? window_.x.reach(outputs_) : window_.x.kernel * outputs_; }

  /// Fills the table for one row of the window.
  void point(ConstMatrix pixels, int64_t origin, const float** table) const {
    const WindowAxis x = window_.x;
    const float* zeros = zeros_.data();
    const auto pixel = [&](int64_t column) { return x.contains(column) ? pixels.row(column) : zeros; };
    if (slides_) {
      for (int64_t i = 0, span = x.reach(outputs_); i < span; ++i) table[i] = pixel(origin + i);
      return;
    }
    for (int64_t tap = 0; tap < x.kernel; ++tap) {
      for (int64_t i = 0; i < outputs_; ++i) *table++ = pixel(origin + (tap * x.dilation) + (i * x.stride));
    }
  }

  Window window_;
  std::vector<float> zeros_;
  int64_t outputs_;  ///< in a block: whichever of 7 and 8 wastes less at the line's end
  BlockFunction block_;
  bool slides_;
};

}  // namespace softneuro::simd
