#include "scope.hpp"

#include <algorithm>

#include "layers/validate.hpp"
#include "operator.hpp"

namespace softneuro::onnx {
namespace {

constexpr int64_t kNewestOpset = 27;
/// Functions that each call the next twice would otherwise fill the memory from a tiny file.
constexpr int64_t kMaxInlinedNodes = 500'000;

/// Ends the import at once, where other errors only refuse a node.
class LimitError : public Error {
 public:
  using Error::Error;
};

std::string operator_name(const NodeProto& node) {
  return format_text("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.op_type);
}

}  // namespace

Model::Model(const ModelProto& proto, TensorReader reader) : tensors(std::move(reader)), names_{""} {
  for (const std::string_view name : defined_names(proto.graph)) names_.emplace(name);
  for (const FunctionProto& function : proto.functions) {
    const bool is_new = functions_.try_emplace({function.domain, function.name, function.overload}, &function).second;
    SN_CHECK(is_new, "function '{}' is defined twice", function.name);
  }
}

std::string Model::fresh_name(std::string_view wish) {
  std::string name(wish);
  for (size_t suffix = names_.size(); !names_.insert(name).second; ++suffix) name = format_text("{}#{}", wish, suffix);
  return name;
}

const FunctionProto* Model::find_function(const NodeProto& node) const {
  const auto found = functions_.find({node.domain, node.op_type, node.overload});
  return found == functions_.end() ? nullptr : found->second;
}

void Model::check_is_tensor(const std::string& name) const {
  SN_CHECK(!sequences.contains(name), "a sequence is not supported in place of a tensor");
}

Scope::Scope(Model& model, Net& net, const Opsets& opsets) : model_(model), net_(net), opsets_(&opsets) {}

Scope Scope::nested(Net& net) const {
  if (depth_ == kMaxNesting) fail<LimitError>("graphs and functions nest more than {} deep", kMaxNesting);
  Scope scope(model_, net, *opsets_);
  scope.outer_ = this;
  scope.call_attributes_ = call_attributes_;
  scope.depth_ = depth_ + 1;
  return scope;
}

int64_t Scope::opset(std::string_view domain) const {
  const auto found = opsets_->find(domain);
  SN_CHECK(found != opsets_->end(), "the model imports no opset for its domain");
  const int64_t version = found->second;
  SN_CHECK(version >= 1 && version <= kNewestOpset, "opset {} is not supported; the newest is {}", version,
           kNewestOpset);
  return version;
}

std::string Scope::define(std::string_view name) {
  if (name.empty()) return "";
  const auto [entry, is_new] = tensors_.try_emplace(name, depth_ == 0 ? std::string(name) : model_.fresh_name(name));
  SN_CHECK(is_new, "'{}' is defined twice", name);
  return entry->second;
}

std::string Scope::resolve(std::string_view name) const {
  if (name.empty()) return "";
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->tensors_.find(name); found != scope->tensors_.end()) return found->second;
  }
  fail("nothing defines '{}'", name);
}

std::vector<const ValueInfo*> Scope::import_initializers(const GraphProto& graph) {
  const auto import = [&](const TensorProto& values, const auto& proto) {
    SN_CHECK(!values.name.empty(), "an initialiser has no name");
    const std::string tensor = define(values.name);
    try {
      dtype_from_onnx(values.data_type);
    } catch (const Error& error) {
      return model_.refusals.add("initialiser", values.name, error.what());
    }
    add_weight(tensor, model_.tensors.read(proto));
  };
  for (const TensorProto& tensor : graph.initializers) import(tensor, tensor);
  for (const SparseTensorProto& sparse : graph.sparse_initializers) import(sparse.values, sparse);
  std::vector<const ValueInfo*> inputs;
  for (const ValueInfo& input : graph.inputs) {
    if (!tensors_.contains(input.name)) inputs.push_back(&input);
  }
  return inputs;
}

Texts Scope::import_nodes(const GraphProto& graph) {
  if (depth_ > 0) model_.inlined_nodes += 1 + std::ssize(graph.nodes);
  if (model_.inlined_nodes > kMaxInlinedNodes) {
    fail<LimitError>("its functions and subgraphs expand to more than {} nodes", kMaxInlinedNodes);
  }
  // Declared types fill the gaps that inference leaves. Declared shapes are too often stale to be used.
  std::unordered_map<std::string_view, DType> declared;
  for (const ValueInfo& info : graph.value_infos) {
    if (const std::optional<DType> dtype = find_dtype(info.elem_type)) declared.emplace(info.name, *dtype);
  }
  for (const NodeProto& node : graph.nodes) {
    call_attributes_ == nullptr ? import_node(node) : import_node(with_references_resolved(node));
    for (const std::string_view name : node.outputs) {
      if (declared.contains(name)) model_.facts.suggest_dtype(resolve(name), declared.at(name));
    }
  }
  Texts results;
  for (const ValueInfo& output : graph.outputs) results.push_back(resolve(output.name));
  return results;
}

Port Scope::declared_port(const ValueInfo& info, std::string_view role) const {
  Port port{.name = std::string(info.name),
            .shape = info.shape.value_or(Shape{}),
            .axis_names = info.axis_names,
            .has_dtype = info.elem_type != 0,
            .has_shape = info.shape.has_value()};
  try {
    SN_CHECK(info.other_kind.empty(), "it is {}, and only tensors are supported", info.other_kind);
    if (port.has_dtype) port.dtype = dtype_from_onnx(info.elem_type);
  } catch (const Error& error) {
    model_.refusals.add(role, info.name, error.what());
    port.has_dtype = false;
  }
  return port;
}

void Scope::add_source(const Port& port) const {
  net_.add_source(port);
  model_.facts.add_port(port);
}

void Scope::add_weight(const std::string& tensor, const Tensor& value) const {
  net_.add_weight(tensor, value);
  model_.facts.add_constant(tensor, value);
}

void Scope::add_layer(Layer layer) const {
  complete_layer(layer);
  if (layer.type == "identity" && model_.sequences.contains(layer.inputs[0])) {
    model_.sequences[layer.outputs[0]] = model_.sequences.at(layer.inputs[0]);
    return;
  }
  for (const std::string& input : layer.inputs) model_.check_is_tensor(input);
  model_.facts.add_layer(layer);
  net_.layers.push_back(std::move(layer));
}

void Scope::add_sink(const std::string& tensor, const Port& port) const {
  if (model_.sequences.contains(tensor)) model_.refusals.add("output", port.name, "only tensors are supported");
  net_.add_sink(tensor, port);
}

void Scope::import_node(const NodeProto& node) {
  try {
    const FunctionProto* function = model_.find_function(node);
    function != nullptr ? inline_function(*function, node) : map_operator(node);
  } catch (const LimitError&) {
    throw;
  } catch (const Error& error) {
    const bool by_output = node.name.empty() && !node.outputs.empty();
    model_.refusals.add(operator_name(node), by_output ? node.outputs[0] : node.name, error.what());
  }
  // The nodes after a refused one are still looked at, so that one message lists all that is missing.
  for (const std::string_view name : node.outputs) {
    if (!tensors_.contains(name)) define(name);
  }
}

void Scope::map_operator(const NodeProto& node) {
  const Operator* found = find_operator(node.domain, node.op_type);
  if (found == nullptr) return model_.refusals.add_operator(operator_name(node));
  opset(node.domain);
  const size_t first_layer = net_.layers.size();
  Node context(*this, node);
  found->mapping(context);
  context.check_attributes_read();

  std::unordered_set<std::string_view> made;
  for (size_t index = first_layer; index < net_.layers.size(); ++index) {
    made.insert(net_.layers[index].outputs.begin(), net_.layers[index].outputs.end());
  }
  for (size_t index = 0; index < context.outputs().size(); ++index) {
    const std::string& output = context.outputs()[index];
    const bool is_defined = made.contains(output) || net_.weights.contains(output) || model_.sequences.contains(output);
    SN_CHECK(output.empty() || is_defined, "output {} is not supported", index);
  }
}

void Scope::inline_function(const FunctionProto& function, const NodeProto& call) {
  const GraphProto& body = function.body;
  if (std::ranges::count(model_.call_stack, &function) > 0) {
    fail<LimitError>("function '{}' calls itself", function.name);
  }
  SN_CHECK(call.inputs.size() <= body.inputs.size() && call.outputs.size() <= body.outputs.size(),
           "the function has only {} inputs and {} outputs", body.inputs.size(), body.outputs.size());
  Attributes attributes;
  for (const Attribute& attribute : function.defaults) attributes[attribute.name] = &attribute;
  for (const Attribute& attribute : call.attributes) attributes[attribute.name] = &attribute;
  Opsets opsets = function.opsets;
  opsets.insert(opsets_->begin(), opsets_->end());

  Scope scope = nested(net_);
  scope.outer_ = nullptr;
  scope.opsets_ = &opsets;
  scope.call_attributes_ = &attributes;
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    scope.bind(body.inputs[i].name, i < call.inputs.size() ? resolve(call.inputs[i]) : "");
  }
  SN_CHECK(body.outer_names.empty(), "nothing in the function defines '{}'", body.outer_names[0]);
  model_.call_stack.push_back(&function);
  const Texts results = scope.import_nodes(body);
  model_.call_stack.pop_back();
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const std::string output = define(call.outputs[i]);
    if (!output.empty()) add_layer({"identity", output, {results[i]}, {output}});
  }
}

NodeProto Scope::with_references_resolved(NodeProto node) const {
  std::erase_if(node.attributes, [&](const Attribute& attribute) {
    return !attribute.reference.empty() && !call_attributes_->contains(attribute.reference);
  });
  for (Attribute& attribute : node.attributes) {
    if (!attribute.reference.empty()) {
      attribute = {attribute.name, {}, call_attributes_->at(attribute.reference)->value};
    }
  }
  return node;
}

}  // namespace softneuro::onnx
