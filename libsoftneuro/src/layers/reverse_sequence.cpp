#include "layers/indices.hpp"

namespace softneuro {
namespace {

void resolve(const Operands& operands, Params& resolved) {
  const Ints axes =
      normalize_axes({operands.params.integer("batch_axis"), operands.params.integer("time_axis")}, operands[0].rank());
  resolved.set("batch_axis", axes[0]);
  resolved.set("time_axis", axes[1]);
}

TensorTypes infer(const Operands& operands) {
  const int64_t batch = operands[0].shape[operands.params.integer("batch_axis")];
  expect_integers(operands[1], "lengths");
  SN_CHECK(operands[1].count() == batch, "it has {} lengths for a batch of {}", operands[1].count(), batch);
  return infer_like_input(operands);
}

void run(const Operands& operands, Outputs outputs) {
  const TensorView& x = operands[0];
  const TensorView& y = outputs[0];
  const int64_t batch_axis = operands.params.integer("batch_axis");
  const int64_t time_axis = operands.params.integer("time_axis");
  const Strides backwards = replaced(x.strides, time_axis, -x.strides[time_axis]);
  const Ints lengths = operands[1].to_ints();
  Shape reversed = replaced(x.shape, batch_axis, 1);
  copy_elements(x, y);
  for (int64_t item = 0; item < std::ssize(lengths); ++item) {
    const int64_t length = lengths[item];
    SN_CHECK(length >= 0 && length <= x.shape[time_axis], "length {} doesn't fit {} steps", length, x.shape[time_axis]);
    if (length == 0) continue;
    reversed[time_axis] = length;
    const int64_t last_step = (item * x.strides[batch_axis]) + ((length - 1) * x.strides[time_axis]);
    copy_elements(x.restrided(reversed, backwards, last_step),
                  y.restrided(reversed, y.strides, item * y.strides[batch_axis]));
  }
}

const LayerRegistration kRegistration{{
    .name = "reverse_sequence",
    .summary = "Reverses the first lengths[i] steps of each sequence i of a batch",
    .inputs = {{"x"}, {"lengths"}},
    .params = {{"batch_axis", 1}, {"time_axis", 0}},
    .resolve = resolve,
    .infer = infer,
    .run = run,
    .layout = NaiveLayout::kStrided,
    .sees_half_types = true,
}};

}  // namespace
}  // namespace softneuro
