#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "graph/dispatch.hpp"
#include "layers/broadcast.hpp"
#include "layers/in_double.hpp"
#include "simd/resize_taps.hpp"
#include "simd/row_walk.hpp"

namespace softneuro {
namespace {

enum Input : uint8_t { kX, kRoi, kScales, kSizes };
enum class AspectPolicy : uint8_t { kStretch, kNotLarger, kNotSmaller };

simd::ResizeOptions options_of(const Params& params) {
  return {
      .mode = choice_of<simd::ResizeMode>(params, "mode", simd::kResizeModes),
      .coordinates = choice_of<simd::CoordinateMode>(params, "coordinate_transformation_mode", simd::kCoordinateModes),
      .nearest = choice_of<simd::NearestMode>(params, "nearest_mode", simd::kNearestModes),
      .cubic_coeff_a = params.real("cubic_coeff_a"),
      .exclude_outside = params.flag("exclude_outside"),
      .antialias = params.flag("antialias")};
}

/// Before opset 13, an empty tensor stands for an input that is left out.
bool is_given(const Operands& operands, Input input) { return operands.has(input) && operands[input].count() > 0; }

Ints resized_axes(const Operands& operands) {
  const int rank = operands[kX].rank();
  Ints axes = operands.params.ints("axes");
  if (axes.empty()) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  for (const int64_t axis : axes) SN_CHECK(std::ranges::count(axes, axis) == 1, "'axes' names axis {} twice", axis);
  return axes;
}

/// The input holds a value for each of `axes`, once for each of `parts`. Writes them there, at those axes.
void spread(const TensorView& input, std::string_view name, Dims axes, std::span<Reals* const> parts) {
  const size_t count = parts.size() * axes.size();
  const Reals given = input.to_reals();
  SN_CHECK(given.size() == count, "'{}' has {} values, but needs {}", name, given.size(), count);
  for (size_t i = 0; i < count; ++i) (*parts[i / axes.size()])[axes[i % axes.size()]] = given[i];
}

/// The product is rounded to float, as the scale was, so that 10 * 0.7 is 7 and not just under.
double scaled_size(double size, double scale) {
  SN_CHECK(scale > 0, "a scale must be positive, not {}", scale);
  const double product = size * scale;
  return std::floor(product < 0x1p24 ? static_cast<float>(product) : product);
}

/// Derives the scales from the sizes, and adjusts both if the aspect ratio is to be kept.
void fit_sizes(const Operands& operands, Dims axes, Reals& scales, Reals& sizes) {
  const auto policy = choice_of<AspectPolicy>(operands.params, "keep_aspect_ratio_policy",
                                              Choices{"stretch", "not_larger", "not_smaller"});
  const Reals input(operands[kX].shape.begin(), operands[kX].shape.end());
  Reals ratios;
  for (const int64_t axis : axes) {
    SN_CHECK(sizes[axis] >= 0 && (input[axis] > 0 || sizes[axis] == 0), "axis {} can't go from size {} to {}", axis,
             input[axis], sizes[axis]);
    if (input[axis] > 0) ratios.push_back(scales[axis] = sizes[axis] / input[axis]);
  }
  if (policy == AspectPolicy::kStretch || ratios.empty()) return;
  const double common = policy == AspectPolicy::kNotLarger ? std::ranges::min(ratios) : std::ranges::max(ratios);
  for (const int64_t axis : axes) {
    scales[axis] = common;
    sizes[axis] = std::round(common * input[axis]);
  }
}

/// Adds `scales`, `sizes`, `roi_starts` and `roi_ends`, each with a value for every axis of the input.
void resolve(const Operands& operands, Params& resolved) {
  SN_CHECK(is_given(operands, kScales) != is_given(operands, kSizes), "it needs either 'scales' or 'sizes'");
  const Dims shape = operands[kX].shape;
  const Ints axes = resized_axes(operands);
  Reals scales(shape.size(), 1);
  Reals sizes(shape.begin(), shape.end());
  if (is_given(operands, kScales)) {
    spread(operands[kScales], "scales", axes, std::array{&scales});
    std::ranges::transform(sizes, scales, sizes.begin(), scaled_size);
  } else {
    spread(operands[kSizes], "sizes", axes, std::array{&sizes});
    fit_sizes(operands, axes, scales, sizes);
  }
  for (const double size : sizes) SN_CHECK(size < 0x1p53, "an output size of {} is not possible", size);
  Reals starts(shape.size(), 0);
  Reals ends(shape.size(), 1);
  if (options_of(operands.params).coordinates == simd::CoordinateMode::kTfCropAndResize) {
    SN_CHECK(operands.has(kRoi), "tf_crop_and_resize needs 'roi'");
    spread(operands[kRoi], "roi", axes, std::array{&starts, &ends});
  }
  resolved.set("scales", scales);
  resolved.set("sizes", Ints(sizes.begin(), sizes.end()));
  resolved.set("roi_starts", starts);
  resolved.set("roi_ends", ends);
}

TensorTypes infer(const Operands& operands) {
  SN_CHECK(operands[kX].dtype != DType::kBool || operands.params.text("mode") == "nearest",
           "bool can't be interpolated");
  return {{operands[kX].dtype, operands.params.ints("sizes")}};
}

struct Pass {
  size_t axis;
  simd::ResizeTaps taps;
};

/// A pass for each axis that changes. Those that shrink come first, which keeps the tensors between them small.
std::vector<Pass> plan_passes(const Operands& operands, const simd::ResizeOptions& options) {
  const Params& params = operands.params;
  std::vector<Pass> passes;
  for (size_t i = 0; i < operands[kX].shape.size(); ++i) {
    const simd::ResizeAxis axis{operands[kX].shape[i], params.ints("sizes")[i], params.reals("scales")[i],
                                params.reals("roi_starts")[i], params.reals("roi_ends")[i]};
    const bool crops = axis.roi_start != 0 || axis.roi_end != 1;
    if (axis.scale == 1 && !crops) continue;
    passes.insert(axis.scale < 1 ? passes.begin() : passes.end(), {i, simd::resize_taps(options, axis)});
  }
  return passes;
}

/// Sets each element of `to` to combine(its first tap, the step between taps, its index along the pass's axis).
template <class From, class To, class Combine>
void apply_pass(const Pass& pass, const TensorView& from, const TensorView& to, const Combine& combine) {
  Shape others = to.to_shape();
  others[pass.axis] = 1;
  const int64_t step = from.strides[pass.axis];
  const simd::RowWalk<2> walk(others, {to.strides.data(), from.strides.data()});
  const auto [to_stride, from_stride] = walk.row_strides();
  walk.for_rows([&](const auto& offsets) {
    for (int64_t index = 0; index < to.shape[pass.axis]; ++index) {
      To* target = to.as<To>() + offsets[0] + (index * to.strides[pass.axis]);
      const From* source = from.as<From>() + offsets[1] + (pass.taps.first[index] * step);
      for (int64_t i = 0; i < walk.row_length(); ++i) {
        target[i * to_stride] = combine(source + (i * from_stride), step, index);
      }
    }
  });
}

void pick(const Pass& pass, const TensorView& from, const TensorView& to) {
  dispatch_size(from.dtype, [&]<class T>() {
    apply_pass<T, T>(pass, from, to, [](const T* tap, int64_t /*step*/, int64_t /*index*/) { return *tap; });
  });
}

void interpolate(const Pass& pass, const TensorView& from, const TensorView& to) {
  dispatch(Numbers{}, from.dtype, [&]<class T>() {
    apply_pass<T, double>(pass, from, to, [&](const T* tap, int64_t step, int64_t index) {
      const double* weights = &pass.taps.weights[index * pass.taps.width];
      double sum = 0;
      for (int64_t k = 0; k < pass.taps.count[index]; ++k) sum += weights[k] * static_cast<double>(tap[k * step]);
      return sum;
    });
  });
}

/// Cubic filters overshoot, so integers saturate.
void round_to_range(std::span<double> values, DType dtype) {
  const auto [lowest, highest] = range_of(dtype);
  for (double& value : values) value = std::clamp(std::nearbyint(value), lowest, highest);
}

void extrapolate(const Pass& pass, double value, const TensorView& output) {
  Shape slice = output.to_shape();
  slice[pass.axis] = 1;

  for (int64_t index = 0; index < output.shape[pass.axis]; ++index) {
    if (pass.taps.count[index] > 0) continue;
    fill(output.restrided(slice, output.strides, index * output.strides[pass.axis]), value);
  }
}

void run(const Operands& operands, Outputs outputs) {
  const simd::ResizeOptions options = options_of(operands.params);
  const bool nearest = options.mode == simd::ResizeMode::kNearest;
  const std::vector<Pass> passes = plan_passes(operands, options);
  TensorView current = operands[kX];
  ViewedTensor held{Tensor()};
  for (const Pass& pass : passes) {
    Shape shape = current.to_shape();
    shape[pass.axis] = outputs[0].shape[pass.axis];
    ViewedTensor next(Tensor(nearest ? current.dtype : DType::kFloat64, shape));
    (nearest ? pick : interpolate)(pass, current, next.view());
    held = std::move(next);
    current = held.view();
  }
  if (current.dtype != outputs[0].dtype && !is_floating(outputs[0].dtype)) {
    round_to_range(held.tensor().values<double>(), outputs[0].dtype);
  }
  copy_elements(current, outputs[0]);
  for (const Pass& pass : passes) extrapolate(pass, operands.params.real("extrapolation_value"), outputs[0]);
}

const LayerRegistration kRegistration{{
    .name = "resize",
    .summary = "Resamples any axes by `scales` or to `sizes`: nearest, linear or cubic",
    .inputs = {{"x"},
               {"roi", kOptional | kReadWhilePlanning},
               {"scales", kOptional | kReadWhilePlanning},
               {"sizes", kOptional | kReadWhilePlanning}},
    .params = {{"mode", "nearest"},
               {"coordinate_transformation_mode", "half_pixel"},
               {"nearest_mode", "round_prefer_floor"},
               {"cubic_coeff_a", -0.75},
               {"exclude_outside", 0},
               {"extrapolation_value", 0.0},
               {"antialias", 0},
               {"axes", Ints{}},
               {"keep_aspect_ratio_policy", "stretch"}},
    .resolve = resolve,
    .infer = infer,
    .run = run,
    .layout = NaiveLayout::kStrided,
}};

}  // namespace
}  // namespace softneuro
