#include "operator.hpp"
#include "scope.hpp"

namespace softneuro::onnx {
namespace {

template <class T>
Tensor vector_of(const std::vector<T>& values) {
  return Tensor::of({std::ssize(values)}, values);
}

Tensor constant_value(Node& node) {
  if (node.has("value_int")) return Tensor::scalar(node.integer("value_int"));
  if (node.has("value_ints")) return vector_of(node.ints("value_ints"));
  if (node.has("value_float")) return Tensor::scalar(node.real("value_float")).converted(DType::kFloat32);
  if (node.has("value_floats")) return vector_of(node.reals("value_floats")).converted(DType::kFloat32);
  SN_CHECK(!node.has("value_string") && !node.has("value_strings"), "type STRING is not supported");
  return node.tensor(node.has("sparse_value") ? "sparse_value" : "value");
}

void import_constant(Node& node) { node.scope().add_weight(node.outputs().back(), constant_value(node)); }

const OperatorRegistration kRegistration{{"Constant", import_constant}};

}  // namespace
}  // namespace softneuro::onnx
