#include <algorithm>
#include <cmath>

#include "layers/in_double.hpp"
#include "layers/sliding_window.hpp"

namespace softneuro {
namespace {

using Taps = std::span<const Tap>;

void resolve(const Operands& operands, Params& resolved) {
  resolve_window(spatial_shape(operands[0]), operands.params.ints("kernel"), resolved);
}

/// A global pool is the plain one with a kernel as large as the image.
void resolve_global(const Operands& operands, Params& resolved) {
  const Dims image = nonempty_image(operands[0]);
  resolve_window(image, image, resolved);
}

SlidingWindow window_of(const Operands& operands) {
  return SlidingWindow::over_image(spatial_shape(operands[0]), operands.params);
}

Shape pooled_shape(const Operands& operands) {
  return image_shape(operands[0].shape[0], operands[0].shape[1], window_of(operands).positions());
}

/// Sets each output element to reduce(the elements of its input plane, the taps, the index of the plane, the position).
template <class Reduce>
void pool(const Operands& operands, const TensorView& output, const Reduce& reduce) {
  const SlidingWindow window = window_of(operands);
  const int64_t pixels = window.pixel_count();
  const int64_t positions = window.position_count();
  const Reals x = operands[0].to_reals();
  Reals y(output.count());
  for (int64_t position = 0; position < positions; ++position) {
    const std::vector<Tap> taps = window.taps(position);
    for (int64_t plane = 0; plane * positions < std::ssize(y); ++plane) {
      y[(plane * positions) + position] = reduce(x.data() + (plane * pixels), taps, plane, position);
    }
  }
  store(y, output);
}

/// The first pixel that holds the maximum or a NaN; -1 if the window lies wholly on padding.
int64_t find_maximum(const double* plane, Taps taps) {
  int64_t best = -1;
  for (const Tap& tap : taps) {
    if (std::isnan(plane[tap.pixel])) return tap.pixel;
    if (best < 0 || plane[tap.pixel] > plane[best]) best = tap.pixel;
  }
  return best;
}

int64_t to_column_major(int64_t pixel, Dims image) {
  int64_t index = 0;
  for (size_t axis = image.size(); axis-- > 0; pixel /= image[axis]) {
    index = (index * image[axis]) + (pixel % image[axis]);
  }
  return index;
}

TensorTypes infer_max(const Operands& operands) {
  const DType dtype = operands[0].dtype;
  const bool fits_double = is_floating(dtype) || (size_of(dtype) < 8 && dtype != DType::kBool);
  SN_CHECK(fits_double, "{} is not supported", name_of(dtype));
  return {{dtype, pooled_shape(operands)}, {DType::kInt64, pooled_shape(operands)}};
}

void run_max(const Operands& operands, Outputs outputs) {
  const double lowest = range_of(operands[0].dtype).first;
  pool(operands, outputs[0], [&](const double* x, Taps taps, int64_t /*plane*/, int64_t /*position*/) {
    const int64_t pixel = find_maximum(x, taps);
    return pixel < 0 ? lowest : x[pixel];
  });
  if (outputs.size() < 2) return;
  const Dims image = spatial_shape(operands[0]);
  const int64_t pixels = element_count(image);
  const bool column_major = operands.params.flag("storage_order");
  pool(operands, outputs[1], [&](const double* x, Taps taps, int64_t plane, int64_t /*position*/) {
    const int64_t pixel = find_maximum(x, taps);
    if (pixel < 0) return -1.0;
    return static_cast<double>((plane * pixels) + (column_major ? to_column_major(pixel, image) : pixel));
  });
}

TensorTypes infer_floating(const Operands& operands) {
  check_floating(operands);
  return {{operands[0].dtype, pooled_shape(operands)}};
}

void run_average(const Operands& operands, Outputs outputs) {
  const SlidingWindow window = window_of(operands);
  const bool count_pad =
      operands.params.find("count_include_pad") != nullptr && operands.params.flag("count_include_pad");
  pool(operands, outputs[0], [&](const double* x, Taps taps, int64_t /*plane*/, int64_t position) {
    double sum = 0;
    for (const Tap& tap : taps) sum += x[tap.pixel];
    const int64_t count = count_pad ? window.padded_tap_count(position) : std::ssize(taps);
    return count == 0 ? 0 : sum / static_cast<double>(count);
  });
}

TensorTypes infer_lp(const Operands& operands) {
  SN_CHECK(operands.params.real("p") > 0, "'p' must be positive, not {}", operands.params.real("p"));
  return infer_floating(operands);
}

void run_lp(const Operands& operands, Outputs outputs) {
  const double p = operands.params.real("p");
  pool(operands, outputs[0], [&](const double* x, Taps taps, int64_t /*plane*/, int64_t /*position*/) {
    double sum = 0;
    for (const Tap& tap : taps) sum += std::pow(std::abs(x[tap.pixel]), p);
    return std::pow(sum, 1 / p);
  });
}

double flops(const Operands& operands, const TensorTypes& outputs) {
  return static_cast<double>(element_count(outputs[0].shape)) * static_cast<double>(window_of(operands).kernel_count());
}

/// Completes a type. It is global unless it has a kernel among its parameters.
LayerType pool_type(LayerType type) {
  const bool has_kernel = std::ranges::find(type.params, "kernel", &ParamSpec::name) != type.params.end();
  type.resolve = has_kernel ? resolve : resolve_global;
  type.layout = NaiveLayout::kChannels;
  type.flops = flops;
  return type;
}

std::vector<ParamSpec> pool_params(const ParamSpec& own) {
  return window_params({{"kernel", Ints{}, ParamSpec::kRequired}, {"ceil_mode", 0}, own});
}

const LayerRegistration kRegistration{
    pool_type({.name = "max_pool",
               .summary = "The maximum of each window, and its flat index in the input",
               .outputs = {{"y"}, {"indices", kOptional}},
               .params = pool_params({"storage_order", 0}),
               .infer = infer_max,
               .run = run_max}),
    pool_type({.name = "average_pool",
               .summary = "The mean of each window",
               .params = pool_params({"count_include_pad", 0}),
               .infer = infer_floating,
               .run = run_average}),
    pool_type({.name = "lp_pool",
               .summary = "The p-norm of each window",
               .params = pool_params({"p", 2.0}),
               .infer = infer_lp,
               .run = run_lp}),
    pool_type(
        {.name = "global_max_pool", .summary = "The maximum of each channel", .infer = infer_max, .run = run_max}),
    pool_type({.name = "global_average_pool",
               .summary = "The mean of each channel",
               .infer = infer_floating,
               .run = run_average}),
    pool_type({.name = "global_lp_pool",
               .summary = "The p-norm of each channel",
               .params = {{"p", 2.0}},
               .infer = infer_lp,
               .run = run_lp}),
};

}  // namespace
}  // namespace softneuro
