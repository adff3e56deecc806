// Turns graphs into layers.
//
// Every tensor gets a name that is unique in the whole model, subgraphs and inlined functions included. The main
// graph's tensors keep their own. So a body can read an outer tensor by name, and be closed afterwards.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "layers/facts.hpp"
#include "proto.hpp"
#include "refusals.hpp"
#include "tensor_reader.hpp"

namespace softneuro::onnx {

/// What all the scopes of one model share.
class Model {
 public:
  Model(const ModelProto& proto, TensorReader reader);

  /// `wish` if no tensor has that name, or else one that starts with it.
  std::string fresh_name(std::string_view wish);
  /// Null unless the node calls a function of the model.
  const FunctionProto* find_function(const NodeProto& node) const;
  /// Throws if the name is that of a sequence.
  void check_is_tensor(const std::string& name) const;

  TensorReader tensors;
  TensorFacts facts;
  std::unordered_map<std::string, Texts> sequences;  ///< the tensors of each
  Refusals refusals;
  std::vector<const FunctionProto*> call_stack;
  int64_t inlined_nodes = 0;

 private:
  std::unordered_set<std::string> names_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionProto*> functions_;
};

/// The names of one graph or function call, and the Net that its layers go to.
class Scope {
 public:
  /// For the main graph.
  Scope(Model& model, Net& net, const Opsets& opsets);
  /// For a subgraph, which sees this scope's names.
  Scope nested(Net& net) const;

  Model& model() const { return model_; }
  Net& net() const { return net_; }
  int64_t opset(std::string_view domain) const;

  /// Gives an ONNX name its tensor's name. "" stays "".
  std::string define(std::string_view name);
  /// Makes an ONNX name stand for a tensor that exists already.
  void bind(std::string_view name, const std::string& tensor) { tensors_[name] = tensor; }
  std::string resolve(std::string_view name) const;

  /// Defines the initialisers, and returns the inputs that remain.
  std::vector<const ValueInfo*> import_initializers(const GraphProto& graph);
  /// Imports the nodes, once the inputs are defined, and returns the tensors of the graph's outputs.
  Texts import_nodes(const GraphProto& graph);

  /// An input or output as the file declares it. A type that we lack is noted as a refusal.
  Port declared_port(const ValueInfo& info, std::string_view role) const;
  void add_source(const Port& port) const;
  void add_weight(const std::string& tensor, const Tensor& value) const;
  void add_layer(Layer layer) const;
  void add_sink(const std::string& tensor, const Port& port) const;

 private:
  using Attributes = std::map<std::string_view, const Attribute*>;

  void import_node(const NodeProto& node);
  void map_operator(const NodeProto& node);
  void inline_function(const FunctionProto& function, const NodeProto& call);
  NodeProto with_references_resolved(NodeProto node) const;

  Model& model_;
  Net& net_;
  const Opsets* opsets_;
  const Scope* outer_ = nullptr;
  const Attributes* call_attributes_ = nullptr;
  int depth_ = 0;
  std::unordered_map<std::string_view, std::string> tensors_;
};

}  // namespace softneuro::onnx
