#include "routing/problem.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace softneuro {

static_assert(static_cast<int>(DType::kBool) == SN_BOOL && kMaxRank == SN_MAX_RANK);

sn_tensor to_abi(const TensorView& view) {
  return {to_abi(view.dtype), view.rank(), view.shape.data(), view.strides.data(), view.data, 0};
}

TensorView from_abi(const sn_tensor& tensor) {
  const auto rank = static_cast<size_t>(tensor.rank);
  return {
      from_abi(tensor.dtype), {tensor.dims, rank}, {tensor.strides, rank}, static_cast<std::byte*>(tensor.data), true};
}

Problem::Problem(const ShapedGraph& graph, const Unit& unit, const StridesOf& strides_of, int threads)
    : kind_(unit.kind), first_node_(&graph.nodes[unit.nodes[0]]) {
  const std::unordered_set<int> members(unit.nodes.begin(), unit.nodes.end());
  const auto is_member = [&](int node) { return members.contains(node); };
  const auto is_input = [&](int value) { return value != kNone && !is_member(graph.values[value].producer); };

  for (const int node : unit.nodes) {
    const Node& layer = graph.nodes[node];
    for (const int& value : layer.inputs) {
      if (!is_input(value)) continue;
      const Value& input = graph.values[value];
      add_tensor(graph, value, input.constant.defined() ? row_major_strides(input.shape) : strides_of(value));
      has_empty_tensor_ |= element_count(input.shape) == 0 &&
                           (layer.type().input_flags(&value - layer.inputs.data()) & kReadWhilePlanning) == 0;
    }
  }
  const auto input_count = static_cast<int32_t>(tensors_.size());

  std::unordered_map<int, int32_t> index_of;
  const auto add_results = [&](bool inner) {
    for (const int node : unit.nodes) {
      for (const int value : graph.nodes[node].outputs) {
        const Value& result = graph.values[value];
        if (inner != (!result.is_output && !result.readers.empty() && std::ranges::all_of(result.readers, is_member))) {
          continue;
        }
        index_of[value] = static_cast<int32_t>(tensors_.size());
        add_tensor(graph, value, row_major_strides(result.shape));
        has_empty_tensor_ |= element_count(result.shape) == 0;
      }
    }
    return static_cast<int32_t>(tensors_.size());
  };
  const int32_t output_count = add_results(false) - input_count;
  const int32_t tensor_count = add_results(true);

  int32_t next_input = 0;
  for (const int index : unit.nodes) {
    const Node& node = graph.nodes[index];
    std::vector<int32_t>& indices = indices_.emplace_back();
    for (const int value : node.inputs) {
      const int32_t inner = index_of.contains(value) ? index_of[value] : -1;
      indices.push_back(is_input(value) ? next_input++ : inner);
    }
    for (const int value : node.outputs) indices.push_back(index_of[value]);
    add_params(node.params);
    layers_.push_back({node.operation->layer.type.c_str(), params_.back().data(), indices.data(),
                       indices.data() + node.inputs.size(), static_cast<int32_t>(params_.back().size()),
                       static_cast<int32_t>(node.inputs.size()), static_cast<int32_t>(node.outputs.size())});
  }
  abi_ = {sizeof(sn_problem),
          static_cast<int32_t>(layers_.size()),
          layers_.data(),
          tensors_.data(),
          input_count,
          output_count,
          tensor_count,
          threads,
          nullptr};
}

Problem::Problem(const TensorView& from, const TensorView& to, int threads)
    : kind_("adapt"), values_{kNone, kNone}, tensors_{to_abi(from), to_abi(to)} {
  has_empty_tensor_ = to.count() == 0;
  abi_ = {sizeof(sn_problem), 0, nullptr, tensors_.data(), 1, 1, 2, threads, nullptr};
}

bool Problem::has_floats() const {
  return std::ranges::any_of(tensors_, [](const sn_tensor& tensor) { return is_floating(from_abi(tensor.dtype)); });
}

void Problem::add_tensor(const ShapedGraph& graph, int value, Strides strides) {
  const Value& source = graph.values[value];
  values_.push_back(value);
  tensors_.push_back(
      to_abi({source.dtype, source.shape, strides_.emplace_back(std::move(strides)), source.constant.data()}));
}

void Problem::add_params(const Params& params) {
  std::vector<sn_param>& list = params_.emplace_back();
  for (const Params::Entry& entry : params) {
    const auto add = [&](sn_param_kind kind, size_t count, const void* values) {
      list.push_back({entry.first.c_str(), kind, static_cast<int32_t>(count), values});
    };
    const auto add_texts = [&](std::span<const std::string> texts) {
      std::vector<const char*>& pointers = texts_.emplace_back();
      for (const std::string& text : texts) pointers.push_back(text.c_str());
      add(SN_PARAM_TEXTS, pointers.size(), static_cast<const void*>(pointers.data()));
    };
    const Param* value = &entry.second;
    if (const auto* integer = std::get_if<int64_t>(value)) add(SN_PARAM_INTS, 1, integer);
    if (const auto* ints = std::get_if<Ints>(value)) add(SN_PARAM_INTS, ints->size(), ints->data());
    if (const auto* real = std::get_if<double>(value)) add(SN_PARAM_REALS, 1, real);
    if (const auto* reals = std::get_if<Reals>(value)) add(SN_PARAM_REALS, reals->size(), reals->data());
    if (const auto* text = std::get_if<std::string>(value)) add_texts({text, 1});
    if (const auto* texts = std::get_if<Texts>(value)) add_texts(*texts);
  }
}

}  // namespace softneuro
