#include <algorithm>

#include "layers/layer_type.hpp"

namespace softneuro {
namespace {

Dims selected_sizes(const Operands& operands) {
  const int64_t rank = operands[0].rank();
  const auto bound = [&](std::string_view name) {
    const int64_t axis = operands.params.integer(name);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  return operands[0].shape.subspan(bound("start"), std::max<int64_t>(bound("end") - bound("start"), 0));
}

TensorTypes infer(const Operands& operands) { return {{DType::kInt64, {std::ssize(selected_sizes(operands))}}}; }

void run(const Operands& operands, Outputs outputs) {
  std::ranges::copy(selected_sizes(operands), outputs[0].as<int64_t>());
}

const LayerRegistration kRegistration{{
    .name = "shape",
    .summary = "The sizes of the axes from `start` up to `end`, as int64",
    .inputs = {{"x", kShapeOnly}},
    .params = {{"start", 0}, {"end", int64_t{kMaxRank}}},
    .infer = infer,
    .run = run,
    .sees_half_types = true,
}};

}  // namespace
}  // namespace softneuro
