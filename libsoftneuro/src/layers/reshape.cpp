// Views that keep the elements in their row-major order and change only the shape.
#include <algorithm>

#include "layers/indices.hpp"

namespace softneuro {
namespace {

/// From the last axis on, each output axis takes its share of a run of input axes that lie end to end. There is no
/// view if one would straddle two runs.
std::optional<Window> reshaped_view(const Operands& operands, size_t /*index*/, const Shape& output) {
  const TensorView& x = operands[0];
  Strides strides(output.size());
  int unread = x.rank();
  int64_t run_size = 1;  // what is left of the current run
  int64_t stride = 1;
  for (size_t axis = output.size(); axis-- > 0;) {
    while (run_size % output[axis] != 0) {
      if (x.shape[--unread] == 1) continue;
      if (run_size == 1) stride = x.strides[unread];
      if (x.strides[unread] != stride * run_size) return std::nullopt;
      run_size *= x.shape[unread];
    }
    strides[axis] = stride;
    stride *= output[axis];
    run_size /= output[axis];
  }
  return Window{strides};
}

std::optional<Window> identity_view(const Operands& operands, size_t /*index*/, const Shape& /*output*/) {
  return Window{{operands[0].strides.begin(), operands[0].strides.end()}};
}

TensorTypes infer_reshape(const Operands& operands) {
  const TensorView& x = operands[0];
  Shape shape = read_list(operands[1], "shape");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    SN_CHECK(shape[axis] >= -1, "'shape' can't hold {}", shape[axis]);
    if (shape[axis] != 0 || operands.params.flag("allow_zero")) continue;
    SN_CHECK(axis < x.shape.size(), "0 in 'shape' copies axis {}, which {} lacks", axis, format_shape(x.shape));
    shape[axis] = x.shape[axis];
  }
  SN_CHECK(std::ranges::count(shape, -1) <= 1, "'shape' may hold -1 only once");
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    const int64_t others = element_count(replaced(shape, open - shape.begin(), 1));
    if (others > 0 && x.count() % others == 0) *open = x.count() / others;
  }
  SN_CHECK(std::ranges::count(shape, -1) == 0 && element_count(shape) == x.count(), "it can't reshape {} to {}",
           format_shape(x.shape), format_shape(shape));
  return {{x.dtype, shape}};
}

void resolve_flatten(const Operands& operands, Params& resolved) {
  if (operands.params.integer("axis") != operands[0].rank()) resolve_axis(operands, resolved);
}

TensorTypes infer_flatten(const Operands& operands) {
  const TensorView& x = operands[0];
  const int64_t axis = operands.params.integer("axis");
  return {{x.dtype, {element_count(x.shape.first(axis)), element_count(x.shape.subspan(axis))}}};
}

TensorTypes infer_squeeze(const Operands& operands) {
  const TensorView& x = operands[0];
  Shape shape = x.to_shape();
  if (!operands.has(1)) {
    std::erase(shape, 1);
    return {{x.dtype, shape}};
  }
  constexpr int64_t kDropped = -1;
  for (const int64_t axis : normalize_axes(read_list(operands[1], "axes"), x.rank())) {
    SN_CHECK(shape[axis] == 1, "it can't drop axis {} of {}, whose size isn't 1", axis, format_shape(x.shape));
    shape[axis] = kDropped;
  }
  std::erase(shape, kDropped);
  return {{x.dtype, shape}};
}

TensorTypes infer_unsqueeze(const Operands& operands) {
  Shape shape = operands[0].to_shape();
  Ints axes = read_list(operands[1], "axes");
  SN_CHECK(axes.size() <= kMaxRank, "it can't add {} axes; the limit is {}", axes.size(), kMaxRank);
  axes = normalize_axes(axes, static_cast<int>(shape.size() + axes.size()));
  std::ranges::sort(axes);
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return {{operands[0].dtype, shape}};
}

const LayerRegistration kRegistration{
    {.name = "identity", .summary = "Its input, unchanged", .infer = infer_like_input, .view = identity_view},
    {.name = "reshape",
     .summary = "The same elements under `shape`, where -1 takes the rest and, unless `allow_zero`, 0 keeps a size",
     .inputs = {{"x"}, {"shape", kReadWhilePlanning}},
     .params = {{"allow_zero", 0}},
     .infer = infer_reshape,
     .view = reshaped_view},
    {.name = "flatten",
     .summary = "A matrix whose rows are the axes before `axis` and whose columns are the rest",
     .params = {{"axis", 1}},
     .resolve = resolve_flatten,
     .infer = infer_flatten,
     .view = reshaped_view},
    {.name = "squeeze",
     .summary = "Drops the given axes of size 1, or all such axes",
     .inputs = {{"x"}, {"axes", kOptional | kReadWhilePlanning}},
     .infer = infer_squeeze,
     .view = reshaped_view},
    {.name = "unsqueeze",
     .summary = "Inserts axes of size 1, at the given positions of the output",
     .inputs = {{"x"}, {"axes", kReadWhilePlanning}},
     .infer = infer_unsqueeze,
     .view = reshaped_view},
};

}  // namespace
}  // namespace softneuro
