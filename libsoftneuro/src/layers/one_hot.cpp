#include "layers/broadcast.hpp"
#include "layers/indices.hpp"
#include "layers/lanes.hpp"

namespace softneuro {
namespace {

void resolve(const Operands& operands, Params& resolved) {
  resolved.set("axis", normalize_axis(operands.params.integer("axis"), operands[0].rank() + 1));
}

TensorTypes infer(const Operands& operands) {
  SN_CHECK(operands[1].count() == 1, "'depth' must be one number, not {}", operands[1].count());
  SN_CHECK(operands[2].count() == 2, "'values' must be two elements, not {}", operands[2].count());
  Shape shape = operands[0].to_shape();
  shape.insert(shape.begin() + operands.params.integer("axis"), operands[1].to_ints()[0]);
  return {{operands[2].dtype, shape}};
}

void run(const Operands& operands, Outputs outputs) {
  const int64_t axis = operands.params.integer("axis");
  const int64_t depth = outputs[0].shape[axis];
  const Shape shape = replaced(outputs[0].shape, axis, 1);
  const Lane on_value{operands[2].dtype, element_at(operands[2], 1), 1, 1};
  copy_broadcast(operands[2].restrided({}, {}), outputs[0]);
  for_lanes({operands[0].restrided(shape, row_major_strides(shape)), outputs[0]}, axis, [&](const Lanes& lanes) {
    int64_t index = 0;
    lanes[0].load(&index);
    if (index >= -depth && index < depth) on_value.copy_to(lanes[1].element(normalize_index(index, depth)));
  });
}

const LayerRegistration kRegistration{{
    .name = "one_hot",
    .summary = "A new axis of size `depth`, holding values[1] at each index that is in range and values[0] elsewhere",
    .inputs = {{"indices"}, {"depth", kReadWhilePlanning}, {"values"}},
    .params = {{"axis", -1}},
    .resolve = resolve,
    .infer = infer,
    .run = run,
    .sees_half_types = true,
}};

}  // namespace
}  // namespace softneuro
