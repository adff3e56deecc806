// The layers that spread a value at each position over the kernel's window, and sum where windows overlap.
#include "layers/conv.hpp"
#include "layers/in_double.hpp"
#include "layers/named_input.hpp"

namespace softneuro {
namespace {

/// Adds `patch`, which is [channels, kernel...], to the planes of one image.
void add_patch(const SlidingWindow& window, int64_t position, const Reals& patch, double* image) {
  const std::vector<Tap> taps = window.taps(position);
  const int64_t kernel_count = window.kernel_count();
  const int64_t pixel_count = window.pixel_count();
  for (int64_t channel = 0; channel * kernel_count < std::ssize(patch); ++channel) {
    for (const Tap& tap : taps) {
      image[(channel * pixel_count) + tap.pixel] += patch[(channel * kernel_count) + tap.kernel];
    }
  }
}

void resolve(const Operands& operands, Params& resolved) {
  resolve_transposed_window(spatial_shape(operands[0]), conv_kernel(operands), resolved);
}

TensorTypes infer(const Operands& operands) {
  const int64_t group = checked_group(operands);
  const TensorView& x = operands[0];
  const Dims weight = operands[1].shape;
  SN_CHECK(x.shape[1] == weight[0], "the input has {} channels, but the weight takes {}", x.shape[1], weight[0]);
  const int64_t channels = element_count(Shape{group, weight[1]});
  NamedInput(operands, 2, "bias").expect_shape({channels});
  const auto window = SlidingWindow::from_positions(spatial_shape(x), operands.params);
  return {{x.dtype, image_shape(x.shape[0], channels, window.image())}};
}

void run(const Operands& operands, Outputs outputs) {
  const auto window = SlidingWindow::from_positions(spatial_shape(operands[0]), operands.params);
  const Lines x_lines(operands[0].shape, 1, 2);
  const Lines y_lines(outputs[0].shape, 1, 2);
  const int64_t group = operands.params.integer("group");
  const int64_t depth = element_count(operands[1].shape.subspan(1));
  const Reals x = operands[0].to_reals();
  const Reals weight = operands[1].to_reals();
  const Reals bias = reals_or(operands, 2, y_lines.size, 0);
  Reals y(outputs[0].count());
  for (int64_t i = 0; i < std::ssize(y); ++i) y[i] = bias[i / y_lines.inner % y_lines.size];
  for (int64_t line = 0; !x.empty() && line < x_lines.count(); ++line) {
    Reals patch(group * depth);
    for (int64_t channel = 0; channel < x_lines.size; ++channel) {
      const double value = x[x_lines.at(line, channel)];
      double* sums = &patch[channel / (x_lines.size / group) * depth];
      for (int64_t i = 0; i < depth; ++i) sums[i] += value * weight[(channel * depth) + i];
    }
    add_patch(window, line % x_lines.inner, patch, &y[line / x_lines.inner * y_lines.size * y_lines.inner]);
  }
  store(y, outputs[0]);
}

double flops(const Operands& operands, const TensorTypes& /*outputs*/) {
  return 2 * static_cast<double>(operands[0].count()) *
         static_cast<double>(element_count(operands[1].shape.subspan(1)));
}

void resolve_col2im(const Operands& operands, Params& resolved) {
  const Shape image = operands[1].to_ints();
  element_count(image);
  resolve_window(image, operands[2].to_ints(), resolved);
}

TensorTypes infer_col2im(const Operands& operands) {
  const TensorView& x = operands[0];
  NamedInput(operands, 0, "x").expect_floating();
  const auto window = SlidingWindow::over_image(operands[1].to_ints(), operands.params);
  SN_CHECK(x.rank() == 3 && x.shape[1] % window.kernel_count() == 0 && x.shape[2] == window.position_count(),
           "the input must be [N, C * {}, {}], not {}", window.kernel_count(), window.position_count(),
           format_shape(x.shape));
  return {{x.dtype, image_shape(x.shape[0], x.shape[1] / window.kernel_count(), window.image())}};
}

void run_col2im(const Operands& operands, Outputs outputs) {
  const auto window = SlidingWindow::over_image(outputs[0].shape.subspan(2), operands.params);
  const Lines columns(operands[0].shape, 1, 2);
  const Reals x = operands[0].to_reals();
  Reals y(outputs[0].count());
  Reals patch(columns.size);
  for (int64_t column = 0; column < columns.count(); ++column) {
    for (int64_t i = 0; i < columns.size; ++i) patch[i] = x[columns.at(column, i)];
    add_patch(window, column % columns.inner, patch, &y[column / columns.inner * (std::ssize(y) / columns.outer)]);
  }
  store(y, outputs[0]);
}

const LayerRegistration kRegistration{
    {.name = "conv_transpose",
     .summary = "Transposed convolution over any number of spatial axes; the weight is [I, O / group, kernel...]",
     .inputs = {{"x"}, {"weight"}, {"bias", kOptional}},
     .params = window_params({{"group", 1},
                              {"output_padding", Ints{}},
                              {"output_shape", Ints{}},
                              {"kernel", Ints{}, ParamSpec::kMayBeAbsent}}),
     .resolve = resolve,
     .infer = infer,
     .run = run,
     .layout = NaiveLayout::kChannels,
     .flops = flops},
    {.name = "col2im",
     .summary = "Sums the blocks in the columns of [N, C * block size, positions] into an image",
     .inputs = {{"x"}, {"image_shape", kReadWhilePlanning}, {"block_shape", kReadWhilePlanning}},
     .params = window_params({}),
     .resolve = resolve_col2im,
     .infer = infer_col2im,
     .run = run_col2im},
};

}  // namespace
}  // namespace softneuro
