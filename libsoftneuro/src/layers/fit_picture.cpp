// Puts a picture of any size on a canvas of a model's size, and takes boxes on that canvas back to the picture.
#include <algorithm>
#include <cmath>

#include "layers/layer_type.hpp"
#include "simd/picture.hpp"

namespace softneuro {
namespace {

struct Naive {};

/// Bounds the work on the filter tables, and keeps products of two sides exact in a double.
constexpr int64_t kMaxSide = int64_t{1} << 26;

/// Height, then width.
using Pair = std::array<int64_t, 2>;

/// Halves go to the even number, as in Python, whose libraries define these sizes and offsets.
int64_t round_half_even(double value) { return static_cast<int64_t>(std::nearbyint(value)); }

void check_geometry(const Params& params, const TensorView& picture) {
  SN_CHECK(picture.dtype == DType::kUInt8 && picture.rank() == 3 && picture.count() > 0 &&
               (picture.shape[2] == 1 || picture.shape[2] == 3 || picture.shape[2] == 4),
           "a picture must be uint8, height x width x 1, 3 or 4 channels, not {} {}", name_of(picture.dtype),
           format_shape(picture.shape));
  SN_CHECK(std::max(picture.shape[0], picture.shape[1]) <= kMaxSide, "the picture's sides must be at most {}",
           kMaxSide);
  const Ints& size = params.ints("size");
  SN_CHECK(size.size() == 2 && std::min(size[0], size[1]) > 0 && std::max(size[0], size[1]) <= kMaxSide,
           "'size' must be a height and a width from 1 to {}", kMaxSide);
  const int64_t short_side = params.integer("short_side");
  SN_CHECK(short_side >= 0 && short_side <= kMaxSide, "'short_side' must be from 0 to {}", kMaxSide);
}

Pair resized_size(const Params& params, const Pair& source, const Pair& canvas) {
  if (const int64_t short_side = params.integer("short_side"); short_side > 0) {
    const int64_t shortest = std::min(source[0], source[1]);
    return {short_side * source[0] / shortest, short_side * source[1] / shortest};
  }
  if (!params.flag("keep_ar")) return canvas;
  const auto ratio = [&](int axis) { return static_cast<double>(canvas[axis]) / static_cast<double>(source[axis]); };
  const auto side = [&](int axis) {
    return std::max<int64_t>(round_half_even(static_cast<double>(source[axis]) * std::min(ratio(0), ratio(1))), 1);
  };
  return {side(0), side(1)};
}

/// Centres the picture as torchvision's crop and YOLO's letterbox do.
int64_t centred_offset(int64_t resized, int64_t canvas) {
  return resized > canvas ? -round_half_even(static_cast<double>(resized - canvas) / 2) : (canvas - resized) / 2;
}

void resolve_geometry(const Params& params, const TensorView& picture, Params& resolved) {
  check_geometry(params, picture);
  const Pair canvas{params.ints("size")[0], params.ints("size")[1]};
  const Pair resized = resized_size(params, {picture.shape[0], picture.shape[1]}, canvas);
  SN_CHECK(std::max(resized[0], resized[1]) <= kMaxSide, "a picture of {} is too long and thin to resize",
           format_shape(picture.shape));
  resolved.set("resized", Ints{resized[0], resized[1]});
  resolved.set("offset", Ints{centred_offset(resized[0], canvas[0]), centred_offset(resized[1], canvas[1])});
}

simd::PictureAxis axis_of(const Params& resolved, const TensorView& picture, int axis) {
  return {picture.shape[axis], resolved.ints("resized")[axis], resolved.ints("offset")[axis],
          resolved.ints("size")[axis]};
}

/// `names` are in the enumeration's order.
template <class Enum>
Enum choice(const Params& params, std::string_view name, const std::array<std::string_view, 3>& names) {
  const auto found = std::ranges::find(names, params.text(name));
  SN_CHECK(found != names.end(), "'{}' must be {}, {} or {}, not '{}'", name, names[0], names[1], names[2],
           params.text(name));
  return static_cast<Enum>(found - names.begin());
}

std::array<uint8_t, 3> color(const Params& params, std::string_view name) {
  const Ints& levels = params.ints(name);
  SN_CHECK(
      (levels.size() == 1 || levels.size() == 3) && std::ranges::min(levels) >= 0 && std::ranges::max(levels) < 256,
      "'{}' must be one level or red, green and blue, from 0 to 255", name);
  const auto level = [&](size_t channel) { return static_cast<uint8_t>(levels[channel % levels.size()]); };
  return {level(0), level(1), level(2)};
}

simd::PictureFit fit_of(const Operands& operands) {
  const Params& params = operands.params;
  return {.rows = axis_of(params, operands[0], 0),
          .columns = axis_of(params, operands[0], 1),
          .source_channels = operands[0].shape[2],
          .format = choice<simd::PictureFormat>(params, "format", simd::kPictureFormats),
          .filter = choice<simd::PictureFilter>(params, "resize_mode", simd::kPictureFilters),
          .antialias = params.flag("antialias"),
          .padding = color(params, "padding_color"),
          .background = color(params, "background_color")};
}

/// Adds `resized` and `offset`, each for rows and then columns, and gives both colours three levels.
void resolve_fit(const Operands& operands, Params& resolved) {
  resolve_geometry(operands.params, operands[0], resolved);
  for (const std::string_view name : {"padding_color", "background_color"}) {
    const std::array<uint8_t, 3> levels = color(operands.params, name);
    resolved.set(name, Ints(levels.begin(), levels.end()));
  }
}

TensorTypes infer_fit(const Operands& operands) {
  const simd::PictureFit fit = fit_of(operands);
  return {{DType::kFloat32, {fit.rows.canvas, fit.columns.canvas, fit.format == simd::PictureFormat::kGray ? 1 : 3}}};
}

void run_fit(const Operands& operands, Outputs outputs) {
  const simd::PictureResampler<Naive> resampler(fit_of(operands));
  std::vector<float> workspace(resampler.workspace_floats());
  const TensorView& canvas = outputs[0];
  resampler.run(operands[0].as<uint8_t>(),
                {canvas.as<float>(), canvas.strides[0], canvas.strides[1], canvas.strides[2]}, 0, canvas.shape[0],
                workspace.data());
}

void resolve_unfit(const Operands& operands, Params& resolved) {
  if (operands.has(1)) resolve_geometry(operands.params, operands[1], resolved);
}

TensorTypes infer_unfit(const Operands& operands) {
  const TensorView& boxes = operands[0];
  SN_CHECK(boxes.dtype == DType::kFloat32 && boxes.rank() > 0 && boxes.shape.back() == 4,
           "boxes must be float32 with a last axis of 4, not {} {}", name_of(boxes.dtype), format_shape(boxes.shape));
  return {{DType::kFloat32, boxes.to_shape()}};
}

void run_unfit(const Operands& operands, Outputs outputs) {
  if (!operands.has(1)) return copy_elements(operands[0], outputs[0]);
  const simd::PictureAxis x_and_y[] = {axis_of(operands.params, operands[1], 1),
                                       axis_of(operands.params, operands[1], 0)};
  const int64_t count = operands[0].count();
  for (int64_t i = 0; i < count; ++i) {
    const simd::PictureAxis& axis = x_and_y[i % 2];
    const double share =
        (operands[0].as<float>()[i] - static_cast<double>(axis.offset)) / static_cast<double>(axis.resized);
    outputs[0].as<float>()[i] = static_cast<float>(std::clamp(share, 0.0, 1.0) * static_cast<double>(axis.source));
  }
}

const LayerRegistration kRegistration{
    {.name = "fit_picture",
     .summary = "Resizes, crops or pads a uint8 height x width x channels picture to float32 levels of a fixed size",
     .inputs = {{"picture"}},
     .params = {{"size", Ints{}, ParamSpec::kRequired},
                {"keep_ar", 0},
                {"short_side", 0},
                {"format", "rgb"},
                {"resize_mode", "bilinear"},
                {"antialias", 0},
                {"padding_color", Ints{0, 0, 0}},
                {"background_color", Ints{255, 255, 255}}},
     .resolve = resolve_fit,
     .infer = infer_fit,
     .run = run_fit},
    {.name = "unfit_boxes",
     .summary =
         "Takes x1, y1, x2, y2 from fit_picture's output back to `picture`; without one, leaves them as they are",
     .inputs = {{"boxes"}, {"picture", kOptional | kShapeOnly}},
     .params = {{"size", Ints{}}, {"keep_ar", 0}, {"short_side", 0}},
     .resolve = resolve_unfit,
     .infer = infer_unfit,
     .run = run_unfit},
};

}  // namespace
}  // namespace softneuro
