#include <algorithm>
#include <map>

#include "layers/evaluate.hpp"
#include "layers/indices.hpp"
#include "layers/lanes.hpp"

namespace softneuro {
namespace {

/// The order keys of the slices across `axis`, one slice after another.
std::vector<uint64_t> slice_keys(const Tensor& x, int axis) {
  Ints axes = all_axes(static_cast<int>(x.shape().size()));
  std::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
  const Tensor slices = evaluate_layer({"permute", "", {"x"}, {"y"}, {{"axes", axes}}}, std::span(&x, 1))[0];
  std::vector<uint64_t> keys(x.count());
  if (!keys.empty()) load_order_keys({x.dtype(), slices.data(), 1, x.count()}, keys.data());
  return keys;
}

/// For each group of equal slices, their indices, rising. The groups are in the order of their values.
std::vector<Ints> group_slices(const std::vector<uint64_t>& keys, int64_t count) {
  const int64_t length = std::ssize(keys) / std::max<int64_t>(count, 1);
  const auto precedes = [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(std::span(keys).subspan(a * length, length),
                                                std::span(keys).subspan(b * length, length));
  };
  std::map<int64_t, Ints, decltype(precedes)> by_value(precedes);
  for (int64_t index = 0; index < count; ++index) by_value[index].push_back(index);
  std::vector<Ints> groups;
  groups.reserve(by_value.size());
  for (auto& [first, indices] : by_value) groups.push_back(std::move(indices));
  return groups;
}

Tensor list_tensor(const Ints& values) { return Tensor::of<int64_t>({std::ssize(values)}, values); }

std::vector<Tensor> run(const Params& params, std::span<const Tensor> inputs, size_t output_count,
                        const SubnetRunner& /*subnets*/) {
  const bool has_axis = params.find("axis") != nullptr;
  const Tensor x = has_axis ? inputs[0] : inputs[0].reshaped({inputs[0].count()});
  const int axis = has_axis ? normalize_axis(params.integer("axis"), static_cast<int>(x.shape().size())) : 0;
  std::vector<Ints> groups = group_slices(slice_keys(x, axis), x.shape()[axis]);
  if (!params.flag("sorted")) std::ranges::sort(groups, {}, [](const Ints& group) { return group[0]; });
  Ints firsts;
  Ints inverse(x.shape()[axis]);
  Ints counts;
  for (const Ints& group : groups) {
    for (const int64_t index : group) inverse[index] = std::ssize(firsts);
    firsts.push_back(group[0]);
    counts.push_back(std::ssize(group));
  }
  const Tensor picked[] = {x, list_tensor(firsts)};
  const Tensor y = evaluate_layer({"gather", "", {"x", "indices"}, {"y"}, {{"axis", axis}}}, picked)[0];
  std::vector<Tensor> outputs{y, picked[1], list_tensor(inverse), list_tensor(counts)};
  outputs.resize(output_count);
  return outputs;
}

const LayerRegistration kRegistration{{
    .name = "unique",
    .summary = "The distinct elements, or slices across `axis`, sorted or in the order of first appearance",
    .outputs = {{"y"}, {"indices", kOptional}, {"inverse_indices", kOptional}, {"counts", kOptional}},
    .params = {{"axis", 0, ParamSpec::kMayBeAbsent}, {"sorted", 1}},
    .run_dynamic = run,
}};

}  // namespace
}  // namespace softneuro
