#include <algorithm>
#include <numeric>

#include "layers/layer_type.hpp"

namespace softneuro {
namespace {

void resolve(const Operands& operands, Params& resolved) {
  const int rank = operands[0].rank();
  Ints all_axes(rank);
  std::iota(all_axes.begin(), all_axes.end(), 0);
  Ints axes = operands.params.ints("axes");
  if (axes.empty()) axes.assign(all_axes.rbegin(), all_axes.rend());
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  SN_CHECK(std::ranges::is_permutation(axes, all_axes), "'axes' must name each of the input's {} axes once", rank);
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
