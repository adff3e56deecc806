// Operators that rearrange tensors, and those that make them from shapes.
#include "operator.hpp"

namespace softneuro::onnx {
namespace {

/// The tensor for a list that was an attribute before opset `since`, and is an input from then on. Empty if left out.
std::string list_argument(Node& node, std::string_view attribute, int64_t since, size_t input) {
  if (node.opset() >= since) return node.optional_input(input);
  return node.has(attribute) ? node.add_ints(node.ints(attribute)) : "";
}

/// An empty attribute means all the axes of size 1.
void import_squeeze(Node& node) {
  const bool all = node.opset() < 13 && node.ints("axes", {}).empty();
  node.finish("squeeze", {node.input(0), all ? "" : list_argument(node, "axes", 13, 1)});
}

void import_unsqueeze(Node& node) { node.finish("unsqueeze", {node.input(0), list_argument(node, "axes", 13, 1)}); }

void import_slice(Node& node) {
  node.finish("slice", {node.input(0), list_argument(node, "starts", 10, 1), list_argument(node, "ends", 10, 2),
                        list_argument(node, "axes", 10, 3), node.optional_input(4)});
}

void import_split(Node& node) {
  const int64_t count = std::ssize(node.outputs());
  SN_CHECK(node.integer("num_outputs", count) == count, "'num_outputs' must be {}, the number of its outputs", count);
  const Texts parts =
      node.add_multiple("split", {node.input(0), list_argument(node, "split", 13, 1)}, node.params({"axis"}), count);
  for (size_t i = 0; i < parts.size(); ++i) node.set_output(i, parts[i]);
}

void import_pad(Node& node) {
  std::string value = node.optional_input(2);
  if (node.opset() < 11 && node.real("value", 0) != 0) {
    value = node.add_constant(Tensor::scalar(static_cast<float>(node.real("value"))));
  }
  node.finish("pad", {node.input(0), list_argument(node, "pads", 11, 1), value, node.optional_input(3)},
              node.params({"mode"}));
}

/// Pads by the difference in size, which crops where it is negative. The odd element goes to the end either way.
void import_center_crop_pad(Node& node) {
  const std::string& x = node.input(0);
  const std::string axes = node.has("axes") ? node.add_ints(node.ints("axes")) : "";
  std::string sizes = node.add("shape", {x});
  if (!axes.empty()) sizes = node.add("gather", {sizes, axes});
  const std::string growth = node.add("sub", {node.input(1), sizes});
  const std::string begins = node.add("div", {growth, node.add_ints({2})});
  const std::string ends = node.add("sub", {growth, begins});
  node.finish("pad", {x, node.add("concat", {begins, ends}, {{"axis", 0}}), "", axes});
}

void import_size(Node& node) { node.finish("reduce_prod", {node.add("shape", {node.input(0)})}, {{"keep_dims", 0}}); }

void import_constant_of_shape(Node& node) {
  const Tensor value = node.has("value") ? node.tensor("value") : Tensor::scalar(0.0F);
  SN_CHECK(value.count() == 1, "'value' must be one element, not {}", value.count());
  node.finish("expand", {node.add_constant(value.reshaped({})), node.input(0)});
}

/// Ones in the shape of x, and in its type unless another is given.
std::string ones_like(Node& node, const std::string& x, std::optional<DType> dtype) {
  std::string one = node.add_constant(Tensor::scalar(true).converted(dtype.value_or(DType::kBool)));
  if (!dtype) one = node.add("cast_like", {one, x});
  return node.add("expand", {one, node.add("shape", {x})});
}

void import_eye_like(Node& node) {
  const std::string& x = node.input(0);
  SN_CHECK(node.rank(x).value_or(2) == 2, "the input must be a matrix");
  const std::string ones =
      ones_like(node, x, node.has("dtype") ? dtype_from_onnx(node.integer("dtype")) : node.dtype(x));
  const std::string k = node.add_constant(Tensor::scalar(node.integer("k", 0)));
  node.finish("triangle", {node.add("triangle", {ones, k}, {{"upper", 1}}), k}, {{"upper", 0}});
}

bool is_constant_zero(const Node& node, size_t input) {
  const Tensor* value = node.has_input(input) ? node.constant(node.input(input)) : nullptr;
  return value != nullptr && value->count() == 1 && !value->converted(DType::kBool).values<bool>()[0];
}

void import_dropout(Node& node) {
  for (const char* attribute : {"is_test", "ratio", "seed"}) node.ignore(attribute);
  SN_CHECK(!node.has_input(2) || is_constant_zero(node, 2) || is_constant_zero(node, 1),
           "training mode is not supported; 'training_mode' must be the constant false");
  const std::string& x = node.input(0);
  node.set_output(0, x);
  if (node.has_output(1)) node.set_output(1, ones_like(node, x, node.opset() >= 10 ? DType::kBool : node.dtype(x)));
}

/// The layer computes in double, which is at least as accurate as any `stash_type`.
void import_range(Node& node) {
  node.ignore("stash_type");
  node.finish("range", node.inputs());
}

const OperatorRegistration kRegistration{
    {"Identity", one_to_one("identity")},
    {"Dropout", import_dropout},
    {"Reshape", one_to_one("reshape", {{"allowzero", "allow_zero"}})},
    {"Flatten", one_to_one("flatten", {"axis"})},
    {"Squeeze", import_squeeze},
    {"Unsqueeze", import_unsqueeze},
    {"Transpose", one_to_one("permute", {{"perm", "axes"}})},
    {"Slice", import_slice},
    {"Split", import_split},
    {"Concat", one_to_one("concat", {"axis"})},
    {"Expand", one_to_one("expand")},
    {"Tile", one_to_one("tile")},
    {"Pad", import_pad},
    {"CenterCropPad", import_center_crop_pad},
    {"DepthToSpace", one_to_one("depth_to_space", {{"blocksize", "block_size"}, "mode"})},
    {"SpaceToDepth", one_to_one("space_to_depth", {{"blocksize", "block_size"}})},
    {"ReverseSequence", one_to_one("reverse_sequence", {"batch_axis", "time_axis"})},
    {"Trilu", one_to_one("triangle", {"upper"})},
    {"Shape", one_to_one("shape", {"start", "end"})},
    {"Size", import_size},
    {"ConstantOfShape", import_constant_of_shape},
    {"EyeLike", import_eye_like},
    {"Range", import_range},
};

}  // namespace
}  // namespace softneuro::onnx
