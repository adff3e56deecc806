// A graph for one set of input shapes: every type and shape is known, and all that could be computed has been.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "layers/layer_type.hpp"
#include "routing/descriptor.hpp"

namespace softneuro {

inline constexpr int kNone = -1;

/// A stored layer, and what the user asked of it. It doesn't depend on shapes.
struct Operation {
  Layer layer;
  const LayerType* type = nullptr;
  std::string net = {};
  int index = 0;  ///< in its Net
  Descriptor request = {};
  bool is_explicit = false;  ///< a descriptor names it, so saved tuning doesn't apply
  bool is_exempt = false;    ///< a fallback is neither counted nor an error
};

struct Value {
  std::string_view name;
  DType dtype = DType::kFloat32;
  Shape shape = {};
  Tensor constant = {};           ///< defined if the elements are known while planning
  bool is_weight = false;         ///< the same constant in every plan
  bool is_output = false;         ///< of the graph
  int producer = kNone;           ///< a node
  std::vector<int> readers = {};  ///< a node for each time that it is read
};

struct Node {
  const Operation* operation;
  Params params;            ///< resolved
  std::vector<int> inputs;  ///< values; kNone for one that is left out
  std::vector<int> outputs;
  double flops = 0;

  const LayerType& type() const { return *operation->type; }
};

/// Each node comes after those that it reads.
struct ShapedGraph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Shape> main_input_shapes;  ///< a key of saved tuning; as declared, for those that this graph doesn't see
};

/// Nodes that one routine may run: a layer, a layer with its epilogue, a composite, or a device's subgraph.
struct Unit {
  std::string_view kind;         ///< the routine's layer type
  std::vector<int> nodes;        ///< each after those that it reads
  std::vector<Unit> parts = {};  ///< the unfused form, for when no routine takes the whole; none for a single node
};

}  // namespace softneuro
