// How an ONNX operator becomes layers.
//
// A file in operators/ maps a family of operators, and ends with an OperatorRegistration:
//
//   void import_flatten_twice(Node& node) {
//     const std::string once = node.add("flatten", {node.input(0)}, {{"axis", node.integer("axis", 1)}});
//     node.finish("flatten", {once});
//   }
//   const OperatorRegistration kRegistration{
//       {"FlattenTwice", import_flatten_twice},
//       {"Transpose", one_to_one("permute", {{"perm", "axes"}})},
//       {"Gelu", one_to_one("gelu"), kMicrosoftDomain},
//   };
//
// A mapping refuses its node by throwing (SN_CHECK, fail): the reason joins those of the other nodes in one message.
// An attribute that the mapping never reads is refused too, and so is an output that it leaves undefined.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/check.hpp"
#include "softneuro/net.hpp"

namespace softneuro::onnx {

inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";

/// The type with this TensorProto.DataType code. Throws, with ONNX's name for it, if we have none.
DType dtype_from_onnx(int64_t code);

class Scope;
struct Attribute;
struct NodeProto;
struct GraphProto;

/// The node that is being imported. Tensors go by name, and "" stands for one that is left out.
class Node {
 public:
  Node(Scope& scope, const NodeProto& proto);

  std::string_view op_type() const;
  /// The version of the node's domain that the model imports.
  int64_t opset() const;

  /// Without those that are left out at the end.
  const Texts& inputs() const { return inputs_; }
  const Texts& outputs() const { return outputs_; }
  bool has_input(size_t index) const { return !optional_input(index).empty(); }
  bool has_output(size_t index) const { return index < outputs_.size() && !outputs_[index].empty(); }
  /// Throws if it is left out.
  const std::string& input(size_t index) const;
  const std::string& optional_input(size_t index) const;

  /// What is known of any tensor so far, be it an input or the result of `add`. Dynamic shapes and control flow can
  /// hide all of it, so a mapping uses these to pick a better form and has a general one too.
  const Tensor* constant(const std::string& tensor) const;  ///< initialisers, Constant nodes, small folded results
  std::optional<DType> dtype(const std::string& tensor) const;
  std::optional<int> rank(const std::string& tensor) const;
  std::optional<Shape> shape(const std::string& tensor) const;  ///< only if every size is fixed

  /// Attributes. Without a fallback, a missing one is an error; one of another kind always is.
  bool has(std::string_view name) const;  ///< doesn't count as reading it
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  double real(std::string_view name, std::optional<double> fallback = {});
  std::string text(std::string_view name, std::optional<std::string> fallback = {});
  Ints ints(std::string_view name);
  Ints ints(std::string_view name, Ints fallback);
  Reals reals(std::string_view name);
  Reals reals(std::string_view name, Reals fallback);
  Texts texts(std::string_view name);
  Texts texts(std::string_view name, Texts fallback);
  Tensor tensor(std::string_view name);
  const GraphProto& graph(std::string_view name);
  /// For an attribute that has no effect on inference, such as `momentum`.
  void ignore(std::string_view name);

  /// An attribute and the parameter that it becomes: "axis", or {"perm", "axes"}.
  struct Rename {
    Rename(const char* name) : attribute(name), param(name) {}  // NOLINT(google-explicit-constructor)
    Rename(std::string_view from, std::string_view to) : attribute(from), param(to) {}
    std::string_view attribute;
    std::string_view param;
  };
  /// Those of the listed attributes that the node has, each of the kind that the file gives it.
  Params params(const std::vector<Rename>& attributes);

  /// These add a weight or a layer under fresh names, and return the names of the results.
  std::string add_constant(Tensor value);
  std::string add_ints(const Ints& values);  ///< an int64 vector
  std::string add(std::string_view type, Texts inputs, Params params = {});
  Texts add_multiple(std::string_view type, Texts inputs, Params params, size_t output_count);

  /// Adds the layer whose outputs are the node's own.
  void finish(std::string_view type, Texts inputs, Params params = {});
  /// Makes `tensor` the node's output `index`, if the node has that output. Costs nothing after simplification.
  void set_output(size_t index, const std::string& tensor);

  /// For the importer and for control flow.
  Scope& scope() const { return scope_; }
  void check_attributes_read() const;

 private:
  const Attribute* read(std::string_view name);
  template <class T>
  T get(std::string_view name, std::optional<T> fallback, std::string_view kind);

  Scope& scope_;
  const NodeProto& proto_;
  Texts inputs_;
  Texts outputs_;
  std::vector<bool> read_;
};

using Mapping = std::function<void(Node&)>;

/// One layer with the node's inputs and outputs, the listed attributes, and the `fixed` parameters. An attribute
/// overrides a fixed parameter, which so serves as its default.
Mapping one_to_one(std::string_view type, std::vector<Node::Rename> attributes = {}, Params fixed = {});

struct Operator {
  std::string_view op_type;
  Mapping mapping;
  std::string_view domain = {};  ///< empty for ai.onnx
};

struct OperatorRegistration {
  OperatorRegistration(std::initializer_list<Operator> operators);
};

/// Null if there is no mapping.
const Operator* find_operator(std::string_view domain, std::string_view op_type);
/// By domain, then by name.
std::vector<const Operator*> all_operators();

}  // namespace softneuro::onnx
