// The geometry that convolutions and pools share: a kernel slides over an image and stops at a grid of positions.
// A convolution reads the image and writes a value for each position. A transposed one does the reverse.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "layers/layer_type.hpp"

namespace softneuro {

/// The specs of strides, dilations, pads and auto_pad, and then `others`.
std::vector<ParamSpec> window_params(std::initializer_list<ParamSpec> others);

/// The sizes that follow N and C. Throws if there are none.
Dims spatial_shape(const TensorView& tensor);
/// The same, and throws if any is 0.
Dims nonempty_image(const TensorView& tensor);
/// [batch, channels, spatial...]
Shape image_shape(int64_t batch, int64_t channels, Dims spatial);

/// These check the parameters and leave kernel, strides, dilations and pads explicit and at full length. The pads of
/// a transposed window also follow from `output_shape`, and are negative where the image extends past the kernels.
void resolve_window(Dims image, Dims kernel, Params& params);
void resolve_transposed_window(Dims positions, Dims kernel, Params& params);

/// An element of the kernel that lies on the image, not on the padding. Both indices are flat and row-major.
struct Tap {
  int64_t kernel;
  int64_t pixel;
};

class SlidingWindow {
 public:
  struct Axis {
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    int64_t pad_begin;
    int64_t pad_end;
    int64_t image = 0;
    int64_t positions = 0;

    int64_t extent() const { return ((kernel - 1) * dilation) + 1; }
    /// The coordinate of the kernel's first element.
    int64_t start(int64_t position) const { return (position * stride) - pad_begin; }
    /// How many of the kernel's elements lie before `coordinate`.
    int64_t elements_before(int64_t position, int64_t coordinate) const;
  };

  /// Both take resolved parameters, and throw if the kernel doesn't fit.
  static SlidingWindow over_image(Dims image, const Params& params);
  static SlidingWindow from_positions(Dims positions, const Params& params);

  const std::vector<Axis>& axes() const { return axes_; }
  Shape image() const { return sizes(&Axis::image); }
  Shape positions() const { return sizes(&Axis::positions); }
  int64_t pixel_count() const { return element_count(image()); }
  int64_t position_count() const { return element_count(positions()); }
  int64_t kernel_count() const { return element_count(sizes(&Axis::kernel)); }

  /// The taps at a flat, row-major position, in row-major order.
  std::vector<Tap> taps(int64_t position) const;
  /// How many of the kernel's elements lie on the image or its padding. Only `ceil_mode` puts any beyond.
  int64_t padded_tap_count(int64_t position) const;

 private:
  explicit SlidingWindow(const Params& params);
  Shape sizes(int64_t Axis::* member) const;

  std::vector<Axis> axes_;
};

}  // namespace softneuro
