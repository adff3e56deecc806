// A graph is planned in segments, which end where a shape depends on data.
#pragma once

#include <span>
#include <vector>

#include "runtime/linked_graph.hpp"

namespace softneuro {

/// A run of operations whose shapes all follow from its inputs, or else one dynamic operation.
struct Segment {
  std::span<const LinkedOperation> operations;
  std::vector<int> inputs = {};     ///< symbols, none of them a weight
  std::vector<bool> is_keyed = {};  ///< for each input: shapes depend on its elements, so a plan does too
  std::vector<int> outputs = {};    ///< symbols that later segments or the caller read

  bool is_dynamic() const { return operations[0].type->run_dynamic != nullptr; }
};

std::vector<Segment> split_into_segments(const LinkedGraph& graph);

/// Infers every shape for these inputs, and evaluates what follows from shapes and constants alone.
ShapedGraph specialize(const LinkedGraph& graph, const Segment& segment, std::span<const Tensor* const> inputs);

/// Throws unless a tensor of this type and shape may feed the port.
void check_port(const Port& port, DType dtype, const Shape& shape);

}  // namespace softneuro
