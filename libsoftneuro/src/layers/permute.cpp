#include <algorithm>

#include "layers/indices.hpp"

namespace softneuro {
namespace {

void resolve(const Operands& operands, Params& resolved) {
  const int rank = operands[0].rank();
  Ints axes = normalize_axes(operands.params.ints("axes"), rank);
  if (axes.empty()) {
    axes = all_axes(rank);
    std::ranges::reverse(axes);
  }
  SN_CHECK(std::ssize(axes) == rank, "'axes' must name each of the input's {} axes once", rank);
  resolved.set("axes", std::move(axes));
}

Ints permuted(Dims values, const Operands& operands) {
  Ints result = operands.params.ints("axes");
  for (int64_t& value : result) value = values[value];
  return result;
}

TensorTypes infer(const Operands& operands) { return {{operands[0].dtype, permuted(operands[0].shape, operands)}}; }

std::optional<Window> view(const Operands& operands, size_t /*index*/, const Shape& /*output*/) {
  return Window{permuted(operands[0].strides, operands)};
}

const LayerRegistration kRegistration{{
    .name = "permute",
    .summary = "Output axis i is input axis `axes[i]`; with no axes, their order is reversed",
    .params = {{"axes", Ints{}}},
    .resolve = resolve,
    .infer = infer,
    .view = view,
}};

}  // namespace
}  // namespace softneuro
