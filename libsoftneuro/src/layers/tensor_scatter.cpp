// Writes new steps into a cache, such as the keys or values of attention.
#include <algorithm>

#include "layers/indices.hpp"

namespace softneuro {
namespace {

TensorTypes infer(const Operands& operands) {
  const TensorView& cache = operands[0];
  const TensorView& update = operands[1];
  const int64_t axis = operands.params.integer("axis");
  const std::string& mode = operands.params.text("mode");
  SN_CHECK(mode == "linear" || mode == "circular", "'mode' must be linear or circular, not '{}'", mode);
  SN_CHECK(axis > 0, "'axis' can't be the batch axis");
  const bool fits = update.dtype == cache.dtype && update.rank() == cache.rank() &&
                    update.shape[axis] <= cache.shape[axis] &&
                    replaced(update.shape, axis, 0) == replaced(cache.shape, axis, 0);
  SN_CHECK(fits, "an update of {} {} doesn't fit a cache of {} {}", name_of(update.dtype), format_shape(update.shape),
           name_of(cache.dtype), format_shape(cache.shape));
  if (operands.has(2)) {
    expect_integers(operands[2], "starts");
    SN_CHECK(operands[2].count() == cache.shape[0], "it has {} starts for a batch of {}", operands[2].count(),
             cache.shape[0]);
  }
  return infer_like_input(operands);
}

void run(const Operands& operands, Outputs outputs) {
  const TensorView& update = operands[1];
  const TensorView& cache = outputs[0];
  const int64_t axis = operands.params.integer("axis");
  const int64_t capacity = cache.shape[axis];
  const int64_t steps = update.shape[axis];
  const bool circular = operands.params.text("mode") == "circular";
  const Ints starts = operands.has(2) ? operands[2].to_ints() : Ints(cache.shape[0], 0);
  Shape part = replaced(update.shape, 0, 1);
  copy_elements(operands[0], cache);
  for (int64_t item = 0; item < std::ssize(starts); ++item) {
    const auto steps_of = [&](const TensorView& view, int64_t first) {
      return view.restrided(part, view.strides, (item * view.strides[0]) + (first * view.strides[axis]));
    };
    const int64_t start = circular ? normalize_index(starts[item] % capacity, capacity) : starts[item];
    SN_CHECK(circular || (start >= 0 && start <= capacity - steps), "{} steps from {} on don't fit a cache of {}",
             steps, start, capacity);
    const int64_t before_wrap = std::min(steps, capacity - start);
    part[axis] = before_wrap;
    copy_elements(steps_of(update, 0), steps_of(cache, start));
    part[axis] = steps - before_wrap;
    copy_elements(steps_of(update, before_wrap), steps_of(cache, 0));
  }
}

const LayerRegistration kRegistration{{
    .name = "tensor_scatter",
    .summary = "The cache with the update written along an axis, from starts[i] on for item i of the batch",
    .inputs = {{"cache"}, {"update"}, {"starts", kOptional}},
    .params = {{"axis", -2}, {"mode", "linear"}},
    .resolve = resolve_axis,
    .infer = infer,
    .run = run,
    .layout = NaiveLayout::kStrided,
    .sees_half_types = true,
}};

}  // namespace
}  // namespace softneuro
