// Layers that find the greatest or least elements along an axis.
#include <algorithm>

#include "layers/broadcast.hpp"
#include "layers/indices.hpp"
#include "layers/lanes.hpp"

namespace softneuro {
namespace {

/// The index of a lane's greatest or least element, or of a NaN if it holds one.
int64_t find_extreme(const Lane& lane, bool greatest, bool last, std::vector<uint64_t>& keys) {
  keys.resize(lane.count);
  load_order_keys(last ? lane.reversed() : lane, keys.data());
  auto found = std::ranges::max_element(keys);
  const bool is_nan = is_floating(lane.dtype) && *found == kHighestKey;
  if (!greatest && !is_nan) found = std::ranges::min_element(keys);
  return last ? keys.end() - 1 - found : found - keys.begin();
}

TensorTypes infer_arg(const Operands& operands) {
  const int64_t axis = operands.params.integer("axis");
  SN_CHECK(operands[0].shape[axis] > 0, "axis {} is empty, so no element of it is the extreme", axis);
  Shape shape = replaced(operands[0].shape, axis, 1);
  if (!operands.params.flag("keep_dims")) shape.erase(shape.begin() + axis);
  return {{DType::kInt64, shape}};
}

template <bool kGreatest>
void run_arg(const Operands& operands, Outputs outputs) {
  const int64_t axis = operands.params.integer("axis");
  const bool last = operands.params.flag("select_last_index");
  const Shape shape = replaced(operands[0].shape, axis, 1);
  Strides strides(outputs[0].strides.begin(), outputs[0].strides.end());
  if (!operands.params.flag("keep_dims")) strides.insert(strides.begin() + axis, 0);
  std::vector<uint64_t> keys;
  for_lanes({operands[0], outputs[0].restrided(shape, strides)}, axis, [&](const Lanes& lanes) {
    const int64_t index = find_extreme(lanes[0], kGreatest, last, keys);
    lanes[1].store(&index);
  });
}

void run_hardmax(const Operands& operands, Outputs outputs) {
  std::vector<uint64_t> keys;
  fill(outputs[0], 0);
  for_lanes({operands[0], outputs[0]}, operands.params.integer("axis"), [&](const Lanes& lanes) {
    const float one = 1;
    lanes[1].element(find_extreme(lanes[0], true, false, keys)).store(&one);
  });
}

TensorTypes infer_top_k(const Operands& operands) {
  const TensorView& x = operands[0];
  const int64_t axis = operands.params.integer("axis");
  const int64_t k = read_integer(operands[1], "k");
  SN_CHECK(k >= 0 && k <= x.shape[axis], "it can't take {} of {} elements", k, x.shape[axis]);
  return {{x.dtype, replaced(x.shape, axis, k)}, {DType::kInt64, replaced(x.shape, axis, k)}};
}

void run_top_k(const Operands& operands, Outputs outputs) {
  const int64_t axis = operands.params.integer("axis");
  const uint64_t flip = operands.params.flag("largest") ? kHighestKey : 0;
  const int64_t size = operands[0].shape[axis];
  const int64_t k = outputs[0].shape[axis];
  std::vector<uint64_t> keys(size);
  std::vector<std::pair<uint64_t, int64_t>> ranked(size);  // by key, and equals by index
  for_lanes({operands[0], outputs[0], outputs.back()}, axis, [&](const Lanes& lanes) {
    load_order_keys(lanes[0], keys.data());
    for (int64_t i = 0; i < size; ++i) ranked[i] = {keys[i] ^ flip, i};
    std::partial_sort(ranked.begin(), ranked.begin() + k, ranked.end());
    for (int64_t i = 0; i < k; ++i) {
      lanes[0].element(ranked[i].second).copy_to(lanes[1].element(i));
      if (outputs.size() > 1) lanes[2].element(i).store(&ranked[i].second);
    }
  });
}

/// Completes a type that works on lanes along `axis`.
LayerType along_axis(LayerType type) {
  type.resolve = resolve_axis;
  type.layout = NaiveLayout::kStrided;
  type.sees_half_types = true;
  return type;
}

std::vector<ParamSpec> arg_params() { return {{"axis", 0}, {"keep_dims", 1}, {"select_last_index", 0}}; }

const LayerRegistration kRegistration{
    along_axis({.name = "arg_max",
                .summary = "The index of the greatest element along an axis, or of a NaN",
                .params = arg_params(),
                .infer = infer_arg,
                .run = run_arg<true>}),
    along_axis({.name = "arg_min",
                .summary = "The index of the least element along an axis, or of a NaN",
                .params = arg_params(),
                .infer = infer_arg,
                .run = run_arg<false>}),
    along_axis({.name = "hardmax",
                .summary = "1 at the first greatest element along an axis, and 0 elsewhere",
                .params = {{"axis", -1}},
                .infer = infer_like_input,
                .run = run_hardmax}),
    along_axis({.name = "top_k",
                .summary = "The k largest or smallest elements along an axis, sorted; NaN is the largest",
                .inputs = {{"x"}, {"k", kReadWhilePlanning}},
                .outputs = {{"values"}, {"indices", kOptional}},
                .params = {{"axis", -1}, {"largest", 1}},
                .infer = infer_top_k,
                .run = run_top_k}),
};

}  // namespace
}  // namespace softneuro
