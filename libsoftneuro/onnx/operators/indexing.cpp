// Operators that take or give indices.
#include "operator.hpp"

namespace softneuro::onnx {
namespace {

void import_compress(Node& node) {
  const std::string first_axis = node.add_ints({0});
  std::string x = node.input(0);
  if (!node.has("axis")) x = node.add("squeeze", {node.add("flatten", {x}, {{"axis", 0}}), first_axis});
  const std::string indices = node.add("squeeze", {node.add("non_zero", {node.input(1)}), first_axis});
  node.finish("gather", {x, indices}, node.params({"axis"}));
}

/// Before opset 11, a negative index is out of range. It becomes one that is so in every opset.
void import_one_hot(Node& node) {
  std::string indices = node.input(0);
  if (node.opset() < 11) {
    const auto as_int64 = [&](const std::string& x) { return node.add("cast", {x}, {{"to", "int64"}}); };
    indices = as_int64(indices);
    const std::string is_negative = node.add("less", {indices}, {{"scalar", 0.0}});
    const std::string depth = node.add("squeeze", {as_int64(node.input(1))});
    indices = node.add("where", {is_negative, depth, indices});
  }
  node.finish("one_hot", {indices, node.input(1), node.input(2)}, node.params({"axis"}));
}

const OperatorRegistration kRegistration{
    {"Gather", one_to_one("gather", {"axis"})},
    {"GatherElements", one_to_one("gather_elements", {"axis"})},
    {"GatherND", one_to_one("gather_nd", {"batch_dims"})},
    {"Scatter", one_to_one("scatter_elements", {"axis"})},
    {"ScatterElements", one_to_one("scatter_elements", {"axis", "reduction"})},
    {"ScatterND", one_to_one("scatter_nd", {"reduction"})},
    {"TensorScatter", one_to_one("tensor_scatter", {"axis", "mode"})},
    {"OneHot", import_one_hot},
    {"NonZero", one_to_one("non_zero")},
    {"Compress", import_compress},
    {"Unique", one_to_one("unique", {"axis", "sorted"})},
};

}  // namespace
}  // namespace softneuro::onnx
