#include "layers/class_scores.hpp"

#include "layers/layer_type.hpp"

namespace softneuro {

std::optional<size_t> class_axis(Dims shape) {
  if (shape.empty()) return std::nullopt;
  std::optional<size_t> axis;
  for (size_t index = 1; index < shape.size(); ++index) {
    if (shape[index] == 1) continue;
    if (axis.has_value()) return std::nullopt;
    axis = index;
  }
  return axis.value_or(shape.size() - 1);
}

namespace {

size_t checked_class_axis(const TensorView& scores) {
  const std::optional<size_t> axis = class_axis(scores.shape);
  if (!axis.has_value()) {
    fail("{} is not one list of class scores for each item of a batch", format_shape(scores.shape));
  }
  return *axis;
}

TensorTypes infer(const Operands& operands) {
  const TensorView& scores = operands[0];
  return {{scores.dtype, {scores.rank() == 1 ? 1 : scores.shape[0], scores.shape[checked_class_axis(scores)]}}};
}

std::optional<Window> view(const Operands& operands, size_t /*index*/, const Shape& output) {
  const TensorView& scores = operands[0];
  const int64_t class_stride = scores.strides[checked_class_axis(scores)];
  return Window{{scores.rank() == 1 ? output[1] * class_stride : scores.strides[0], class_stride}};
}

const LayerRegistration kRegistration{{
    .name = "class_scores",
    .summary = "Views a classifier's output, such as [C], [N, 1, C] or [N, C, 1, 1], as [N, C]",
    .infer = infer,
    .view = view,
}};

}  // namespace
}  // namespace softneuro
