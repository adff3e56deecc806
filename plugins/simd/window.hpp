// The geometry of a sliding window over a picture. A one-dimensional layer is a picture of one row.
#pragma once

#include "simd/kernel.hpp"

namespace softneuro::simd {

struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;  ///< before the input
  int64_t pad_after = 0;

  /// Where tap 0 of an output falls; it may be in the padding.
  int64_t origin(int64_t index) const { return (index * stride) - pad; }
  /// How much input, padding included, `count` outputs in a row cover.
  int64_t reach(int64_t count = 1) const { return ((count - 1) * stride) + ((kernel - 1) * dilation) + 1; }
  bool contains(int64_t position) const { return static_cast<uint64_t>(position) < static_cast<uint64_t>(input); }
  bool is_identity() const { return kernel == 1 && stride == 1 && pad == 0 && input == output; }

  /// The taps of an output that fall in [low, high).
  Range taps_within(int64_t index, int64_t low, int64_t high) const {
    const int64_t start = origin(index);
    if (start >= low && start + reach() <= high) return {0, kernel};
    const int64_t first = std::min(divide_up(std::max<int64_t>(low - start, 0), dilation), kernel);
    return {first, std::clamp(divide_up(std::max<int64_t>(high - start, 0), dilation), first, kernel)};
  }
  Range taps_inside(int64_t index) const { return taps_within(index, 0, input); }
};

struct Window {
  int64_t batch;
  int64_t in_channels;
  int64_t out_channels;
  WindowAxis y;
  WindowAxis x;

  static Refusal refusal(const Problem& problem, int index = 0) {
    const int rank = problem.tensor(problem.layer(index).input(0)).rank;
    if (rank != 3 && rank != 4) return "it takes one or two spatial axes";
    return all_float(problem) ? nullptr : kNotFloat;
  }

  /// Of a convolution or a pool.
  explicit Window(const Problem& problem, int index = 0) {
    const LayerView layer = problem.layer(index);
    const sn_tensor& input = problem.tensor(layer.input(0));
    const sn_tensor& output = problem.tensor(layer.output());
    batch = input.dims[0];
    in_channels = input.dims[1];
    out_channels = output.dims[1];
    const int axes = input.rank - 2;
    const auto kernel =
        layer.input_count() > 1 ? dims_of(problem.tensor(layer.input(1))).subspan(2) : layer.ints("kernel");
    for (int axis = 0; axis < axes; ++axis) {
      WindowAxis& target = axis == axes - 1 ? x : y;
      target = {input.dims[2 + axis],           output.dims[2 + axis],         kernel[axis],
                layer.ints("strides")[axis],    layer.ints("dilations")[axis], layer.ints("pads")[axis],
                layer.ints("pads")[axes + axis]};
    }
  }

  int64_t taps() const { return y.kernel * x.kernel; }
  int64_t in_pixels() const { return batch * y.input * x.input; }
  int64_t out_pixels() const { return batch * y.output * x.output; }
  bool is_pointwise() const { return y.is_identity() && x.is_identity(); }
};

inline constexpr Refusal kWeightsVary = "its weights are not constant";

/// What every convolution routine asks of layer `index`: constant weights and an epilogue that it can apply.
template <class Epilogue>
Refusal conv_refusal(const Problem& problem, int index = 0) {
  if (const Refusal refusal = Window::refusal(problem, index)) return refusal;
  if (!has_constant_inputs(problem, problem.layer(index), 1)) return kWeightsVary;
  return Epilogue::refusal(problem, index, 1);
}

}  // namespace softneuro::simd
