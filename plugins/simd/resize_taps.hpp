// Resizing is separable. Along one axis, each output element is a weighted sum of a run of input elements: its taps.
// This works them out by the rules of ONNX's Resize, for every routine, so that all agree on where they sample.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

namespace softneuro::simd {

/// Each list of names is in the order of its enumeration.
enum class ResizeMode : uint8_t { kNearest, kLinear, kCubic };
inline constexpr std::array<std::string_view, 3> kResizeModes{"nearest", "linear", "cubic"};

enum class CoordinateMode : uint8_t {
  kHalfPixel,
  kHalfPixelSymmetric,
  kPytorchHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kTfHalfPixelForNn,
  kTfCropAndResize,
};
inline constexpr std::array<std::string_view, 7> kCoordinateModes{
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"};

/// kLegacy is the rule of opset 10: floor when enlarging, ceil when shrinking.
enum class NearestMode : uint8_t { kRoundPreferFloor, kRoundPreferCeil, kFloor, kCeil, kLegacy };
inline constexpr std::array<std::string_view, 5> kNearestModes{"round_prefer_floor", "round_prefer_ceil", "floor",
                                                               "ceil", "legacy"};

struct ResizeOptions {
  ResizeMode mode = ResizeMode::kNearest;
  CoordinateMode coordinates = CoordinateMode::kHalfPixel;
  NearestMode nearest = NearestMode::kRoundPreferFloor;
  double cubic_coeff_a = -0.75;
  bool exclude_outside = false;
  bool antialias = false;
};

/// Neither size is 0. `scale` is output / input unless the output size was rounded.
struct ResizeAxis {
  int64_t input;
  int64_t output;
  double scale;
  double roi_start = 0;
  double roi_end = 1;
};

/// Output element i is the sum over k < count[i] of weights[i * width + k] * input[first[i] + k], all within the
/// input. The rest of its row of weights is 0. A count of 0 means that it takes the extrapolation value.
struct ResizeTaps {
  int64_t width = 1;
  std::vector<int64_t> first;
  std::vector<int64_t> count;
  std::vector<double> weights;
};

/// Keys' cubic convolution kernel.
inline double cubic_weight(double distance, double a) {
  const double d = std::abs(distance);
  if (d < 1) return ((((a + 2) * d) - (a + 3)) * d * d) + 1;
  return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

/// Where output element `index` lies in the input.
inline double source_coordinate(const ResizeOptions& options, const ResizeAxis& axis, int64_t index) {
  const auto x = static_cast<double>(index);
  const auto input = static_cast<double>(axis.input);
  const auto output = static_cast<double>(axis.output);
  // A scale such as 1/3 is rounded, which must not push a coordinate off a pixel or off a tie between two. So take
  // the ratio of the sizes if the scale stands for that, and otherwise round as the scale was rounded.
  const bool exact = static_cast<float>(axis.scale) == static_cast<float>(output / input);
  const double length = exact ? output : axis.scale * input;
  const auto unscale = [&](double value) -> double {
    if (exact) return value * input / output;
    return options.mode == ResizeMode::kNearest ? static_cast<float>(value / axis.scale) : value / axis.scale;
  };
  switch (options.coordinates) {
    case CoordinateMode::kHalfPixel:
      return unscale(x + 0.5) - 0.5;
    case CoordinateMode::kHalfPixelSymmetric:
      return unscale(x + 0.5 - (output / 2)) + (input / 2) - 0.5;
    case CoordinateMode::kPytorchHalfPixel:
      return output > 1 ? unscale(x + 0.5) - 0.5 : 0;
    case CoordinateMode::kAlignCorners:
      return output > 1 ? x * (input - 1) / (length - 1) : 0;
    case CoordinateMode::kAsymmetric:
      return unscale(x);
    case CoordinateMode::kTfHalfPixelForNn:
      return unscale(x + 0.5);
    case CoordinateMode::kTfCropAndResize:
      break;
  }
  return std::lerp(axis.roi_start, axis.roi_end, output > 1 ? x / (length - 1) : 0.5) * (input - 1);
}

inline double round_to_pixel(NearestMode mode, double scale, double x) {
  if (mode == NearestMode::kRoundPreferFloor) return std::ceil(x - 0.5);
  if (mode == NearestMode::kRoundPreferCeil) return std::floor(x + 0.5);
  return mode == NearestMode::kCeil || (mode == NearestMode::kLegacy && scale < 1) ? std::ceil(x) : std::floor(x);
}

/// How far the filter reaches to either side, in input elements. Antialiasing stretches it when shrinking.
inline double filter_radius(const ResizeOptions& options, const ResizeAxis& axis) {
  return (options.mode == ResizeMode::kCubic ? 2 : 1) / (options.antialias ? std::min(axis.scale, 1.0) : 1);
}

/// Sets row `index` to the filter centred on `x`. What falls outside the input goes to its edge, or is excluded.
inline void place_filter(const ResizeOptions& options, const ResizeAxis& axis, double x, int64_t index,
                         ResizeTaps& taps) {
  const double radius = filter_radius(options, axis);
  const auto inside = [&](int64_t pixel) { return std::clamp<int64_t>(pixel, 0, axis.input - 1); };
  const auto low = static_cast<int64_t>(std::floor(x - radius)) + 1;
  const auto high = static_cast<int64_t>(std::ceil(x + radius)) - 1;
  double* const weights = &taps.weights[index * taps.width];
  int64_t first = inside(low);
  int64_t count = inside(high) - first + 1;
  double sum = 0;
  for (int64_t pixel = low; pixel <= high; ++pixel) {
    if (options.exclude_outside && pixel != inside(pixel)) continue;
    const double fraction = std::abs(static_cast<double>(pixel) - x) / radius;
    const double weight =
        options.mode == ResizeMode::kCubic ? cubic_weight(2 * fraction, options.cubic_coeff_a) : 1 - fraction;
    weights[inside(pixel) - first] += weight;
    sum += weight;
  }
  if (sum == 0) weights[0] = sum = 1;  // all was excluded, so the edge is the nearest there is
  for (int64_t k = 0; k < count; ++k) weights[k] /= sum;
  // On a pixel, the neighbours weigh nothing. Drop them, or an infinite one would make the sum NaN.
  while (count > 1 && weights[count - 1] == 0) --count;
  for (; count > 1 && weights[0] == 0; ++first, --count) std::rotate(weights, weights + 1, weights + count);
  taps.first[index] = first;
  taps.count[index] = count;
}

inline ResizeTaps resize_taps(const ResizeOptions& options, const ResizeAxis& axis) {
  const bool nearest = options.mode == ResizeMode::kNearest;
  const auto last = static_cast<double>(axis.input - 1);
  // One more than the filter's diameter covers, in case its ends round outwards.
  const auto width =
      nearest ? 1 : static_cast<int64_t>(std::min(std::ceil(2 * filter_radius(options, axis)), last) + 1);
  ResizeTaps taps{width, std::vector<int64_t>(axis.output), std::vector<int64_t>(axis.output),
                  std::vector<double>(axis.output * width)};
  for (int64_t index = 0; index < axis.output; ++index) {
    const double x = source_coordinate(options, axis, index);
    if (options.coordinates == CoordinateMode::kTfCropAndResize && !(x >= 0 && x <= last)) continue;
    if (nearest) {
      taps.first[index] = static_cast<int64_t>(std::clamp(round_to_pixel(options.nearest, axis.scale, x), 0.0, last));
      taps.count[index] = 1;
      taps.weights[index] = 1;
    } else {
      place_filter(options, axis, x, index, taps);
    }
  }
  return taps;
}

}  // namespace softneuro::simd
