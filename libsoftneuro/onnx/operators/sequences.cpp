// Sequences exist only during import, as lists of tensor names. That covers what exporters make of Python's lists.
#include "operator.hpp"
#include "scope.hpp"

namespace softneuro::onnx {
namespace {

/// Each operator copies its list, so this bounds the work.
constexpr int64_t kMaxLength = 1024;

void check_length(int64_t length) {
  SN_CHECK(length <= kMaxLength, "a sequence of more than {} tensors is not supported", kMaxLength);
}

Texts input_sequence(const Node& node) {
  const auto& sequences = node.scope().model().sequences;
  const auto found = sequences.find(node.input(0));
  SN_CHECK(found != sequences.end(), "a sequence is supported only if its length is known at import");
  return found->second;
}

void finish_sequence(const Node& node, Texts tensors) {
  check_length(std::ssize(tensors));
  for (const std::string& tensor : tensors) node.scope().model().check_is_tensor(tensor);
  node.scope().model().sequences[node.outputs().back()] = std::move(tensors);
}

int64_t constant_integer(const Node& node, size_t input, std::string_view role) {
  const Tensor* value = node.constant(node.input(input));
  SN_CHECK(value != nullptr && value->count() == 1, "only a constant {} is supported", role);
  return value->converted(DType::kInt64).values<int64_t>()[0];
}

/// The place that `input` names, or else the last of the `places`.
Texts::iterator position(const Node& node, size_t input, Texts& tensors, int64_t places) {
  const int64_t given = node.has_input(input) ? constant_integer(node, input, "position") : places - 1;
  const int64_t index = given < 0 ? given + std::ssize(tensors) : given;
  SN_CHECK(index >= 0 && index < places, "position {} is outside a sequence of {} tensors", given, tensors.size());
  return tensors.begin() + index;
}

void import_empty(Node& node) {
  node.ignore("dtype");
  finish_sequence(node, {});
}

void import_construct(Node& node) { finish_sequence(node, node.inputs()); }

void import_insert(Node& node) {
  Texts tensors = input_sequence(node);
  tensors.insert(position(node, 2, tensors, std::ssize(tensors) + 1), node.input(1));
  finish_sequence(node, std::move(tensors));
}

void import_erase(Node& node) {
  Texts tensors = input_sequence(node);
  tensors.erase(position(node, 1, tensors, std::ssize(tensors)));
  finish_sequence(node, std::move(tensors));
}

void import_at(Node& node) {
  Texts tensors = input_sequence(node);
  node.set_output(0, *position(node, 1, tensors, std::ssize(tensors)));
}

void import_length(Node& node) {
  node.set_output(0, node.add_constant(Tensor::scalar<int64_t>(std::ssize(input_sequence(node)))));
}

void import_concat(Node& node) {
  Texts tensors = input_sequence(node);
  const int64_t axis = node.integer("axis");
  if (node.integer("new_axis", 0) != 0) {
    for (std::string& tensor : tensors) tensor = node.add("unsqueeze", {tensor, node.add_ints({axis})});
  }
  node.finish("concat", tensors, {{"axis", axis}});
}

/// Parts of one size, but for a smaller last one.
Ints even_sizes(const Node& node, int64_t axis) {
  const std::optional<Shape> shape = node.shape(node.input(0));
  SN_CHECK(shape.has_value(), "without a list of sizes, only an input of fixed shape is supported");
  const int64_t size = node.has_input(1) ? constant_integer(node, 1, "size") : 1;
  SN_CHECK(size > 0, "it can't split into parts of size {}", size);
  const int64_t total = (*shape)[normalize_axis(axis, static_cast<int>(shape->size()))];
  check_length(total / size);
  Ints sizes(total / size, size);
  if (total % size != 0) sizes.push_back(total % size);
  return sizes;
}

void import_split(Node& node) {
  const int64_t axis = node.integer("axis", 0);
  const bool drop_axis = node.integer("keepdims", 1) == 0 && !node.has_input(1);
  const std::string sizes =
      node.rank(node.optional_input(1)) == 1 ? node.input(1) : node.add_ints(even_sizes(node, axis));
  const std::optional<Shape> count = node.shape(sizes);
  SN_CHECK(count.has_value(), "only a fixed number of parts is supported");
  check_length((*count)[0]);
  if ((*count)[0] == 0) return finish_sequence(node, {});
  Texts parts = node.add_multiple("split", {node.input(0), sizes}, {{"axis", axis}}, (*count)[0]);
  if (drop_axis) {
    for (std::string& part : parts) part = node.add("squeeze", {part, node.add_ints({axis})});
  }
  finish_sequence(node, std::move(parts));
}

const OperatorRegistration kRegistration{
    {"SequenceEmpty", import_empty},
    {"SequenceConstruct", import_construct},
    {"SequenceInsert", import_insert},
    {"SequenceErase", import_erase},
    {"SequenceAt", import_at},
    {"SequenceLength", import_length},
    {"ConcatFromSequence", import_concat},
    {"SplitToSequence", import_split},
};

}  // namespace
}  // namespace softneuro::onnx
