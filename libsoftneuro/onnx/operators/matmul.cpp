#include "operator.hpp"

namespace softneuro::onnx {
namespace {

std::string transposed(Node& node, const std::string& matrix) {
  return node.add("permute", {matrix}, {{"axes", Ints{1, 0}}});
}

/// Whether C is what `dense` takes as its bias.
bool is_bias_vector(const Node& node) {
  const std::optional<Shape> weight = node.shape(node.input(1));
  return weight && !weight->empty() && node.shape(node.input(2)) == Shape{weight->front()};
}

/// alpha * A B + beta * C. A transposed B is already a dense layer's weight, and any other is matmul's.
void import_gemm(Node& node) {
  node.ignore("broadcast");
  for (const std::string& matrix : {node.input(0), node.input(1)}) {
    SN_CHECK(node.rank(matrix).value_or(2) == 2, "'{}' is not a matrix", matrix);
  }
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  const bool is_dense = node.integer("transB", 0) != 0;
  const bool adds_c = node.has_input(2) && beta != 0;
  const std::string a = node.integer("transA", 0) != 0 ? transposed(node, node.input(0)) : node.input(0);
  if (is_dense && adds_c && alpha == 1 && beta == 1 && is_bias_vector(node)) {
    node.finish("dense", {a, node.input(1), node.input(2)});
    return;
  }
  std::string y = node.add(is_dense ? "dense" : "matmul", {a, node.input(1)});
  if (alpha != 1) y = node.add("cast_like", {node.add("mul", {y, node.add_constant(Tensor::scalar(alpha))}), y});
  if (adds_c) y = node.add("add", {y, node.input(2)}, {{"alpha", beta}});
  node.set_output(0, y);
}

const OperatorRegistration kRegistration{
    {"MatMul", one_to_one("matmul")},
    {"Gemm", import_gemm},
};

}  // namespace
}  // namespace softneuro::onnx
