#include "passes/fusion.hpp"

#include <algorithm>
#include <utility>

namespace softneuro {
namespace {

/// Longer chains are rare, and each layer of one is another form for the router to try.
constexpr size_t kMaxEpilogue = 4;

class Fuser {
 public:
  explicit Fuser(const ShapedGraph& graph) : graph_(graph), units_(graph.nodes.size()), slot_of_(graph.nodes.size()) {
    for (int node = 0; std::cmp_less(node, units_.size()); ++node) {
      units_[node] = {graph.nodes[node].type().name, {node}};
      slot_of_[node] = node;
    }
  }

  std::vector<Unit> fuse() && {
    for (const auto rule :
         {&Fuser::fuse_epilogue, &Fuser::fuse_attention, &Fuser::fuse_squeeze_excite, &Fuser::fuse_inverted_residual}) {
      for (int slot = 0; std::cmp_less(slot, units_.size()); ++slot) {
        if (!units_[slot].nodes.empty()) (this->*rule)(slot);
      }
    }
    std::erase_if(units_, [](const Unit& unit) { return unit.nodes.empty(); });
    return std::move(units_);
  }

 private:
  const Node& head(int slot) const { return graph_.nodes[units_[slot].nodes.front()]; }
  const Value& result(int slot) const { return graph_.values[graph_.nodes[slot].outputs[0]]; }
  bool is(int slot, std::string_view kind) const { return slot != kNone && units_[slot].kind == kind; }

  /// The unit that alone reads this one's result, if the two may be fused.
  int sole_reader(int slot) const {
    if (slot == kNone || graph_.nodes[slot].outputs.size() != 1) return kNone;
    const Value& value = result(slot);
    if (value.is_output || value.readers.size() != 1) return kNone;
    return are_alike(slot, value.readers[0]) ? slot_of_[value.readers[0]] : kNone;
  }

  bool are_alike(int first_node, int second_node) const {
    const Operation& first = *graph_.nodes[first_node].operation;
    const Operation& second = *graph_.nodes[second_node].operation;
    return first.request == second.request && first.is_explicit == second.is_explicit && first.net == second.net;
  }

  /// As sole_reader, where the result is the main input of that unit's first layer.
  int next(int slot) const {
    const int reader = sole_reader(slot);
    return reader != kNone && head(reader).inputs[0] == graph_.nodes[slot].outputs[0] ? reader : kNone;
  }

  /// The unit whose sole use is to make input `index` of this one's first layer.
  int feeder(int slot, size_t index) const {
    const int producer = graph_.values[head(slot).inputs[index]].producer;
    return producer != kNone && slot_of_[producer] == producer && sole_reader(producer) == slot ? producer : kNone;
  }

  /// Merges units, of which the last holds the latest node, and returns the merged unit's slot.
  int merge(std::string_view kind, const std::vector<int>& slots) {
    Unit merged{kind, {}};
    for (const int slot : slots) {
      merged.nodes.insert(merged.nodes.end(), units_[slot].nodes.begin(), units_[slot].nodes.end());
      merged.parts.push_back(std::exchange(units_[slot], {}));
    }
    for (const int node : merged.nodes) slot_of_[node] = slots.back();
    units_[slots.back()] = std::move(merged);
    return slots.back();
  }

  bool is_elementwise(int slot) const { return head(slot).type().layout == NaiveLayout::kElementwise; }

  bool is_pointwise(int slot) const {
    if (!is(slot, "conv2")) return false;
    const Node& conv = head(slot);
    const Shape& weight = graph_.values[conv.inputs[1]].shape;
    return weight[2] == 1 && weight[3] == 1 && conv.params.integer("group") == 1 &&
           conv.params.ints("strides") == Ints{1, 1} && conv.params.ints("pads") == Ints{0, 0, 0, 0};
  }

  /// A layer, then element-wise layers that keep its result's shape and type.
  void fuse_epilogue(int slot) {
    if (units_[slot].nodes.size() > 1 || head(slot).type().view != nullptr) return;
    while (units_[slot].nodes.size() <= kMaxEpilogue) {
      const int reader = sole_reader(slot);
      if (reader == kNone || units_[reader].nodes.size() > 1 || !is_elementwise(reader)) return;
      if (result(reader).shape != result(slot).shape || result(reader).dtype != result(slot).dtype) return;
      slot = merge(units_[slot].kind, {slot, reader});
    }
  }

  /// [scale q] [scale k] matmul [scale, mask] softmax [is_nan where] matmul.
  void fuse_attention(int scores) {
    const int softmax = is(scores, "matmul") ? next(scores) : kNone;
    if (!is(softmax, "softmax")) return;
    const std::vector<int> guard = nan_guard(softmax);
    const int mix = next(guard.empty() ? softmax : guard.back());
    if (!is(mix, "matmul")) return;
    std::vector<int> slots;
    for (const size_t input : {0, 1}) {
      const int scale = feeder(scores, input);
      if (scale != kNone && is_scaling(scale)) slots.push_back(scale);
    }
    slots.insert(slots.end(), {scores, softmax});
    slots.insert(slots.end(), guard.begin(), guard.end());
    slots.push_back(mix);
    merge("attention", slots);
  }

  /// The two units of where(is_nan(x), constant, x), if they are all that reads x. PyTorch exports this for queries
  /// that the mask hides altogether.
  std::vector<int> nan_guard(int slot) const {
    const Value& value = result(slot);
    if (value.is_output || value.readers.size() != 2) return {};
    const int test = slot_of_[value.readers[0]];
    const int choice = slot_of_[value.readers[1]];
    if (!is(test, "is_nan") || !is(choice, "where") || next(test) != choice || !are_alike(slot, test)) return {};
    const bool keeps_value = head(choice).inputs[2] == graph_.nodes[slot].outputs[0];
    return keeps_value && units_[test].nodes.size() + units_[choice].nodes.size() == 2 ? std::vector{test, choice}
                                                                                       : std::vector<int>{};
  }

  bool is_scaling(int slot) const {
    if (!(is(slot, "mul") || is(slot, "div")) || units_[slot].nodes.size() > 1) return false;
    const Tensor& factor = graph_.values[head(slot).inputs.back()].constant;
    return factor.defined() && factor.count() == 1;
  }

  /// A mean over the picture, two pointwise convolutions, the product of that gate with the picture, and perhaps a
  /// pointwise convolution of the result.
  void fuse_squeeze_excite(int squeeze) {
    if (!is(squeeze, "global_average_pool") && !is(squeeze, "reduce_mean")) return;
    const int reduce = next(squeeze);
    const int expand = next(reduce);
    const int excite = sole_reader(expand);
    if (!is_pointwise(reduce) || !is_pointwise(expand) || !is(excite, "mul")) return;
    if (std::ranges::count(head(excite).inputs, head(squeeze).inputs[0]) != 1) return;
    const int block = merge("squeeze_excite", {squeeze, reduce, expand, excite});
    if (const int project = next(block); is_pointwise(project)) merge("squeeze_excite", {block, project});
  }

  /// A depthwise convolution with the pointwise one before it, the one after it, or both.
  void fuse_inverted_residual(int slot) {
    if (!is(slot, "depthwise_conv2")) return;
    if (const int expand = feeder(slot, 0); is_pointwise(expand)) slot = merge("inverted_residual", {expand, slot});
    if (const int project = next(slot); is_pointwise(project)) merge("inverted_residual", {slot, project});
  }

  const ShapedGraph& graph_;
  /// A unit lies in the slot of its latest node, where all that it reads is ready. The other slots are empty.
  std::vector<Unit> units_;
  std::vector<int> slot_of_;
};

}  // namespace

std::vector<Unit> fuse(const ShapedGraph& graph) { return Fuser(graph).fuse(); }

}  // namespace softneuro
