#include "layers/indices.hpp"

namespace softneuro {
namespace {

TensorTypes infer(const Operands& operands) {
  const int64_t axis = operands.params.integer("axis");
  const TensorView& first = operands[0];
  Shape shape = first.to_shape();
  shape[axis] = 0;
  for (const TensorView& input : operands.inputs) {
    SN_CHECK(input.dtype == first.dtype, "it can't join {} to {}", name_of(input.dtype), name_of(first.dtype));
    bool fits = input.rank() == first.rank();
    for (int i = 0; fits && i < first.rank(); ++i) fits = i == axis || input.shape[i] == first.shape[i];
    SN_CHECK(fits, "it can't join {} to {} along axis {}", format_shape(input.shape), format_shape(first.shape), axis);
    shape[axis] += input.shape[axis];
  }
  return {{first.dtype, shape}};
}

void run(const Operands& operands, Outputs outputs) {
  const int64_t axis = operands.params.integer("axis");
  const TensorView& output = outputs[0];
  int64_t start = 0;
  for (const TensorView& input : operands.inputs) {
    copy_elements(input, output.restrided(input.shape, output.strides, start * output.strides[axis]));
    start += input.shape[axis];
  }
}

const LayerRegistration kRegistration{{
    .name = "concat",
    .summary = "Joins tensors along an axis",
    .inputs = {{"x", kVariadic}},
    .params = {{"axis", 0, ParamSpec::kRequired}},
    .resolve = resolve_axis,
    .infer = infer,
    .run = run,
    .layout = NaiveLayout::kStrided,
    .sees_half_types = true,
}};

}  // namespace
}  // namespace softneuro
