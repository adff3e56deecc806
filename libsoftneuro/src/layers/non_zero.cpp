#include <algorithm>

#include "layers/layer_type.hpp"

namespace softneuro {
namespace {

std::vector<Tensor> run(const Params& /*params*/, std::span<const Tensor> inputs, size_t /*output_count*/,
                        const SubnetRunner& /*subnets*/) {
  const Shape& shape = inputs[0].shape();
  const Tensor mask = ViewedTensor(inputs[0]).view().to_tensor(DType::kBool);
  const std::span<const bool> is_set = mask.values<const bool>();
  const int64_t count = std::ranges::count(is_set, true);
  const Tensor indices(DType::kInt64, {std::ssize(shape), count});
  int64_t* column = indices.values<int64_t>().data();
  for (int64_t position = 0; position < mask.count() && !shape.empty(); ++position) {
    if (!is_set[position]) continue;
    int64_t rest = position;
    for (int64_t axis = std::ssize(shape); axis-- > 0; rest /= shape[axis]) column[axis * count] = rest % shape[axis];
    ++column;
  }
  return {indices};
}

const LayerRegistration kRegistration{{
    .name = "non_zero",
    .summary = "The indices of the elements that are not zero, as [rank, count], in row-major order",
    .run_dynamic = run,
}};

}  // namespace
}  // namespace softneuro
