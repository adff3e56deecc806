#include <algorithm>

#include "layers/in_double.hpp"
#include "layers/named_input.hpp"
#include "layers/sliding_window.hpp"

namespace softneuro {
namespace {

void resolve(const Operands& operands, Params& resolved) {
  resolve_transposed_window(spatial_shape(operands[0]), operands.params.ints("kernel"), resolved);
}

TensorTypes infer(const Operands& operands) {
  const TensorView& x = operands[0];
  NamedInput(operands, 0, "x").expect_floating();
  NamedInput(operands, 1, "indices").expect_dtype(DType::kInt64).expect_shape(x.to_shape());
  const auto window = SlidingWindow::from_positions(spatial_shape(x), operands.params);
  if (!operands.has(2)) return {{x.dtype, image_shape(x.shape[0], x.shape[1], window.image())}};
  const Shape shape = operands[2].to_ints();
  SN_CHECK(shape.size() == x.shape.size() && shape[0] == x.shape[0] && shape[1] == x.shape[1],
           "an output of shape {} doesn't fit an input of shape {}", format_shape(shape), format_shape(x.shape));
  return {{x.dtype, shape}};
}

/// With an output shape other than the default, max_pool's indices count through that shape, but some producers count
/// through the default one. Theirs would land in the wrong places, and give themselves away by leaving their windows.
void check_windows(const Operands& operands, const Ints& indices, Dims image) {
  const auto window = SlidingWindow::from_positions(spatial_shape(operands[0]), operands.params);
  if (std::ranges::equal(window.image(), image)) return;
  for (size_t i = 0; i < indices.size(); ++i) {
    int64_t pixel = indices[i];
    auto position = static_cast<int64_t>(i);
    for (size_t a = image.size(); a-- > 0;) {
      const SlidingWindow::Axis& axis = window.axes()[a];
      const int64_t offset = (pixel % image[a]) - axis.start(position % axis.positions);
      SN_CHECK(
          offset >= 0 && offset < axis.extent(),
          "index {} lies outside its pooling window in an output of {}; indices into another shape are not supported",
          indices[i], format_shape(image));
      pixel /= image[a];
      position /= axis.positions;
    }
  }
}

void run(const Operands& operands, Outputs outputs) {
  const Reals x = operands[0].to_reals();
  const Ints indices = operands[1].to_ints();
  Reals y(outputs[0].count());
  for (size_t i = 0; i < x.size(); ++i) {
    SN_CHECK(indices[i] >= 0 && indices[i] < std::ssize(y), "index {} is out of range for {} elements", indices[i],
             y.size());
    y[indices[i]] = x[i];
  }
  check_windows(operands, indices, spatial_shape(outputs[0]));
  store(y, outputs[0]);
}

const LayerRegistration kRegistration{{
    .name = "max_unpool",
    .summary = "Puts values back at the flat indices that max_pool gave, among zeros",
    .inputs = {{"x"}, {"indices"}, {"output_shape", kOptional | kReadWhilePlanning}},
    .params = {{"kernel", Ints{}, ParamSpec::kRequired}, {"strides", Ints{}}, {"pads", Ints{}}},
    .resolve = resolve,
    .infer = infer,
    .run = run,
    .layout = NaiveLayout::kChannels,
}};

}  // namespace
}  // namespace softneuro
