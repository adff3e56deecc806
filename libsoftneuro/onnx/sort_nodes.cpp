#include <unordered_map>
#include <unordered_set>

#include "graph/check.hpp"
#include "proto.hpp"

namespace softneuro::onnx {
namespace {

/// A node's inputs, and what its subgraphs read from outside themselves.
Names names_read(const NodeProto& node) {
  Names names = node.inputs;
  for (const Attribute& attribute : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const GraphProto>>(&attribute.value)) {
      names.insert(names.end(), (*graph)->outer_names.begin(), (*graph)->outer_names.end());
    }
  }
  return names;
}

Names find_outer_names(const GraphProto& graph) {
  const Names defined = defined_names(graph);
  std::unordered_set<std::string_view> seen(defined.begin(), defined.end());
  Names outer;
  const auto note = [&](std::string_view name) {
    if (!name.empty() && seen.insert(name).second) outer.push_back(name);
  };
  for (const NodeProto& node : graph.nodes) {
    for (const std::string_view name : names_read(node)) note(name);
  }
  for (const ValueInfo& output : graph.outputs) note(output.name);
  return outer;
}

}  // namespace

Names defined_names(const GraphProto& graph) {
  Names names;
  for (const ValueInfo& input : graph.inputs) names.push_back(input.name);
  for (const TensorProto& tensor : graph.initializers) names.push_back(tensor.name);
  for (const SparseTensorProto& sparse : graph.sparse_initializers) names.push_back(sparse.values.name);
  for (const NodeProto& node : graph.nodes) names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  return names;
}

void sort_nodes(GraphProto& graph) {
  graph.outer_names = find_outer_names(graph);
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string_view name : graph.nodes[index].outputs) {
      SN_CHECK(name.empty() || producers.emplace(name, index).second, "two nodes define '{}'", name);
    }
  }

  // Depth first, on a stack of our own, since a chain may be as long as the graph.
  enum class State : uint8_t { kNew, kOpen, kPlaced };
  std::vector<State> states(graph.nodes.size(), State::kNew);
  std::vector<std::pair<size_t, Names>> stack;
  std::vector<NodeProto> sorted;
  const auto open = [&](size_t index) {
    if (states[index] == State::kPlaced) return;
    states[index] = State::kOpen;
    stack.emplace_back(index, names_read(graph.nodes[index]));
  };
  for (size_t root = 0; root < graph.nodes.size(); ++root) {
    for (open(root); !stack.empty();) {
      auto& [index, unvisited] = stack.back();
      if (unvisited.empty()) {
        states[index] = State::kPlaced;
        sorted.push_back(std::move(graph.nodes[index]));
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(unvisited.back());
      unvisited.pop_back();
      if (producer == producers.end()) continue;
      SN_CHECK(states[producer->second] != State::kOpen, "the graph has a cycle through '{}'", producer->first);
      open(producer->second);
    }
  }
  graph.nodes = std::move(sorted);
}

}  // namespace softneuro::onnx
