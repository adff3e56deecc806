// Views that pick some of the elements, or repeat them.
#include <algorithm>
#include <numeric>

#include "layers/broadcast.hpp"
#include "layers/indices.hpp"

namespace softneuro {
namespace {

/// The indices that a slice takes along one axis.
struct Selection {
  int64_t start = 0;
  int64_t step = 1;
  int64_t count = 0;
};

Selection select_range(int64_t size, int64_t start, int64_t end, int64_t step) {
  SN_CHECK(step != 0, "a step can't be 0");
  if (size == 0) return {};
  step = std::clamp(step, -size, size);  // a longer step picks the same element, and could overflow a stride
  const int64_t backwards = step < 0 ? 1 : 0;
  start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size - backwards);
  end = std::clamp(end < 0 ? end + size : end, -backwards, size - backwards);
  const int64_t distance = std::max<int64_t>(step < 0 ? start - end : end - start, 0);
  return {start, step, (distance + std::abs(step) - 1) / std::abs(step)};
}

/// One for each axis of the input.
std::vector<Selection> slice_selections(const Operands& operands) {
  const TensorView& x = operands[0];
  const Ints starts = read_list(operands[1], "starts");
  const Ints ends = read_list(operands[2], "ends");
  SN_CHECK(starts.size() <= x.shape.size(), "it has {} starts for a tensor of rank {}", starts.size(), x.rank());
  const Ints axes = operands.has(3) ? normalize_axes(read_list(operands[3], "axes"), x.rank())
                                    : all_axes(static_cast<int>(starts.size()));
  const Ints steps = operands.has(4) ? read_list(operands[4], "steps") : Ints(starts.size(), 1);
  SN_CHECK(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
           "'starts', 'ends', 'axes' and 'steps' must be of one length");
  std::vector<Selection> selections;
  for (const int64_t size : x.shape) selections.push_back({.count = size});
  for (size_t i = 0; i < axes.size(); ++i) {
    selections[axes[i]] = select_range(x.shape[axes[i]], starts[i], ends[i], steps[i]);
  }
  return selections;
}

TensorTypes infer_slice(const Operands& operands) {
  Shape shape;
  for (const Selection& selection : slice_selections(operands)) shape.push_back(selection.count);
  return {{operands[0].dtype, shape}};
}

std::optional<Window> slice_view(const Operands& operands, size_t /*index*/, const Shape& /*output*/) {
  Window window;
  for (const Selection& selection : slice_selections(operands)) {
    const int64_t stride = operands[0].strides[window.strides.size()];
    window.offset += selection.start * stride;
    window.strides.push_back(selection.count > 1 ? selection.step * stride : stride);
  }
  return window;
}

Ints split_sizes(const Operands& operands) {
  const int64_t total = operands[0].shape[operands.params.integer("axis")];
  const auto parts = static_cast<int64_t>(operands.output_count);
  if (!operands.has(1)) {
    Ints sizes(parts, (total + parts - 1) / parts);
    sizes.back() = total - (sizes[0] * (parts - 1));
    SN_CHECK(sizes.back() >= 0, "it can't split an axis of size {} into {} even parts", total, parts);
    return sizes;
  }
  Ints sizes = read_list(operands[1], "sizes");
  SN_CHECK(std::ssize(sizes) == parts, "it has {} sizes for {} outputs", sizes.size(), parts);
  int64_t rest = total;
  for (const int64_t size : sizes) rest = size >= 0 && size <= rest ? rest - size : -1;
  SN_CHECK(rest == 0, "'sizes' must not be negative, and must add up to the axis's size, {}", total);
  return sizes;
}

TensorTypes infer_split(const Operands& operands) {
  TensorTypes types;
  for (const int64_t size : split_sizes(operands)) {
    types.push_back({operands[0].dtype, replaced(operands[0].shape, operands.params.integer("axis"), size)});
  }
  return types;
}

std::optional<Window> split_view(const Operands& operands, size_t index, const Shape& /*output*/) {
  const Dims strides = operands[0].strides;
  const Ints sizes = split_sizes(operands);
  const int64_t start = std::accumulate(sizes.data(), sizes.data() + index, int64_t{0});
  return Window{{strides.begin(), strides.end()}, start * strides[operands.params.integer("axis")]};
}

TensorTypes infer_expand(const Operands& operands) {
  return {{operands[0].dtype, broadcast_shapes(operands[0].shape, read_list(operands[1], "shape"))}};
}

std::optional<Window> expand_view(const Operands& operands, size_t /*index*/, const Shape& output) {
  return Window{broadcast_strides(operands[0], output)};
}

const LayerRegistration kRegistration{
    {.name = "slice",
     .summary = "x[start:end:step] along each of `axes`; negative bounds count from the end, and all are clamped",
     .inputs = {{"x"},
                {"starts", kReadWhilePlanning},
                {"ends", kReadWhilePlanning},
                {"axes", kOptional | kReadWhilePlanning},
                {"steps", kOptional | kReadWhilePlanning}},
     .infer = infer_slice,
     .view = slice_view},
    {.name = "split",
     .summary = "Cuts an axis into parts of the given sizes, or into even ones of which the last may be smaller",
     .inputs = {{"x"}, {"sizes", kOptional | kReadWhilePlanning}},
     .outputs = {{"y", kVariadic}},
     .params = {{"axis", 0}},
     .resolve = resolve_axis,
     .infer = infer_split,
     .view = split_view},
    {.name = "expand",
     .summary = "Broadcasts x against `shape`",
     .inputs = {{"x"}, {"shape", kReadWhilePlanning}},
     .infer = infer_expand,
     .view = expand_view},
};

}  // namespace
}  // namespace softneuro
