#include <algorithm>
#include <unordered_map>

#include "layers/evaluate.hpp"
#include "runtime/segments.hpp"

namespace softneuro {
namespace {

class Specializer {
 public:
  explicit Specializer(const LinkedGraph& linked) : linked_(linked) {
    for (const LinkedPort& input : linked.main_inputs) graph_.main_input_shapes.push_back(input.port.shape);
  }

  ShapedGraph specialize(const Segment& segment, std::span<const Tensor* const> inputs) && {
    for (size_t index = 0; index < inputs.size(); ++index) {
      const Tensor& input = *inputs[index];
      const bool is_known = segment.is_keyed[index] || input.count() == 0;
      graph_.inputs.push_back(
          define(segment.inputs[index], {input.dtype(), input.shape()}, is_known ? input.clone() : Tensor()));
    }
    for (const LinkedOperation& operation : segment.operations) add(operation);
    for (const int symbol : segment.outputs) {
      graph_.outputs.push_back(value_of(symbol));
      graph_.values[graph_.outputs.back()].is_output = true;
    }
    drop_unread_nodes();
    return std::move(graph_);
  }

 private:
  int define(int symbol, TensorType type, Tensor constant) {
    for (const LinkedPort& input : linked_.main_inputs) {
      if (input.symbol != symbol) continue;
      check_port(input.port, type.dtype, type.shape);
      graph_.main_input_shapes[&input - linked_.main_inputs.data()] = type.shape;
    }
    graph_.values.push_back({linked_.symbols[symbol].name, type.dtype, std::move(type.shape), std::move(constant)});
    return values_[symbol] = static_cast<int>(graph_.values.size()) - 1;
  }

  int value_of(int symbol) {
    if (symbol == kNone) return kNone;
    if (const auto found = values_.find(symbol); found != values_.end()) return found->second;
    const Tensor& weight = linked_.symbols[symbol].weight;
    const int value = define(symbol, {weight.dtype(), weight.shape()}, weight);
    graph_.values[value].is_weight = true;
    return value;
  }

  void add(const LinkedOperation& operation) {
    const LayerType& type = *operation.type;
    Node node{&operation, {}, {}, {}};
    for (const int symbol : operation.inputs) node.inputs.push_back(value_of(symbol));

    std::vector<TensorView> views(node.inputs.size());
    std::vector<Strides> strides(views.size());
    bool is_known = true;
    for (size_t i = 0; i < views.size(); ++i) {
      if (node.inputs[i] == kNone) continue;
      const Value& input = graph_.values[node.inputs[i]];
      strides[i] = row_major_strides(input.shape);
      views[i] = {input.dtype, input.shape, strides[i], input.constant.data(), true};
      is_known &= input.constant.defined() || (type.input_flags(i) & kShapeOnly) != 0;
    }
    Inferred inferred = infer_layer(operation.layer, type, views);
    std::vector<Tensor> constants(inferred.outputs.size());
    if (is_known) {
      constants = evaluate_layer(operation.layer, type, views, inferred);
    } else {
      node.flops = type.flops != nullptr ? type.flops({inferred.params, views, constants.size()}, inferred.outputs)
                                         : static_cast<double>(element_count(inferred.outputs[0].shape));
    }
    for (size_t i = 0; i < constants.size(); ++i) {
      const TensorType& output = inferred.outputs[i];
      if (element_count(output.shape) == 0) constants[i] = Tensor(output.dtype, output.shape);
      node.outputs.push_back(define(operation.outputs[i], output, constants[i]));
    }
    if (std::ranges::all_of(constants, &Tensor::defined)) return;
    node.params = std::move(inferred.params);
    graph_.nodes.push_back(std::move(node));
  }

  /// Drops the nodes that were wanted for their shapes alone, and links the rest to their values.
  void drop_unread_nodes() {
    std::vector<bool> is_read(graph_.values.size());
    const auto is_unread = [&](const Node& node) {
      return std::ranges::none_of(node.outputs,
                                  [&](int value) { return is_read[value] || graph_.values[value].is_output; });
    };
    for (size_t index = graph_.nodes.size(); index-- > 0;) {
      if (is_unread(graph_.nodes[index])) continue;
      for (const int value : graph_.nodes[index].inputs) {
        if (value != kNone) is_read[value] = true;
      }
    }
    std::erase_if(graph_.nodes, is_unread);
    for (size_t index = 0; index < graph_.nodes.size(); ++index) {
      for (const int value : graph_.nodes[index].inputs) {
        if (value != kNone) graph_.values[value].readers.push_back(static_cast<int>(index));
      }
      for (const int value : graph_.nodes[index].outputs) graph_.values[value].producer = static_cast<int>(index);
    }
  }

  const LinkedGraph& linked_;
  ShapedGraph graph_;
  std::unordered_map<int, int> values_;  ///< by symbol
};

}  // namespace

ShapedGraph specialize(const LinkedGraph& graph, const Segment& segment, std::span<const Tensor* const> inputs) {
  return Specializer(graph).specialize(segment, inputs);
}

}  // namespace softneuro
