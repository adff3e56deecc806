#include <algorithm>
#include <unordered_set>

#include "operator.hpp"
#include "scope.hpp"

namespace softneuro::onnx {
namespace {

using DTypes = std::vector<std::optional<DType>>;

Port untyped_port(const std::string& name) { return {.name = name, .has_dtype = false, .has_shape = false}; }

/// A body's input may change its shape from one iteration to the next, but not its type.
Port body_port(const std::string& name, std::optional<DType> dtype) {
  return {.name = name, .dtype = dtype.value_or(DType::kFloat32), .has_dtype = dtype.has_value(), .has_shape = false};
}

DTypes dtypes_of(const Node& node, std::span<const std::string> tensors) {
  DTypes dtypes;
  for (const std::string& tensor : tensors) dtypes.push_back(node.dtype(tensor));
  return dtypes;
}

/// The Net of a graph attribute. It still reads outer tensors, until `close` has seen it.
Net import_body(Node& node, std::string_view attribute, const DTypes& input_dtypes) {
  const GraphProto& graph = node.graph(attribute);
  Net body{.name = std::string(attribute)};
  Scope scope = node.scope().nested(body);
  const std::vector<const ValueInfo*> inputs = scope.import_initializers(graph);
  SN_CHECK(inputs.size() == input_dtypes.size(), "its {} takes {} inputs, not {}", attribute, inputs.size(),
           input_dtypes.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port declared = scope.declared_port(*inputs[i], "input");
    scope.add_source(body_port(scope.define(inputs[i]->name), declared.has_dtype ? declared.dtype : input_dtypes[i]));
  }
  const Texts results = scope.import_nodes(graph);
  for (size_t i = 0; i < results.size(); ++i) {
    Port port = scope.declared_port(graph.outputs[i], "output");
    port.name = scope.model().fresh_name(port.name);  // a body may give one tensor twice
    scope.add_sink(results[i], port);
  }
  return body;
}

/// Gives the bodies all that they read from outside. Constants become weights. The other tensors become further
/// sources of every body, and are appended to `layer_inputs`.
void close(const Node& node, const std::vector<Net*>& bodies, Texts& layer_inputs) {
  std::unordered_set<std::string> known{""};
  Texts captured;
  for (Net* body : bodies) {
    for (const Layer& layer : body->layers) {
      for (const std::string& input : layer.inputs) {
        if (known.contains(input) || body->weights.contains(input)) continue;
        if (const Tensor* value = node.constant(input)) {
          body->add_weight(input, *value);
        } else {
          known.insert(captured.emplace_back(input));
        }
      }
      known.insert(layer.outputs.begin(), layer.outputs.end());
    }
  }
  for (Net* body : bodies) {
    for (const std::string& tensor : captured) body->add_source(body_port(tensor, node.dtype(tensor)));
    std::ranges::stable_partition(body->layers, [](const Layer& layer) { return layer.type == "source"; });
  }
  layer_inputs.insert(layer_inputs.end(), captured.begin(), captured.end());
}

Subnet share(Net net) { return std::make_shared<const Net>(std::move(net)); }

/// Adds the layer. It has an output for each of the body's from `first_result` on, even where the node leaves some out.
void finish(Node& node, std::string_view type, Texts inputs, Params params, const Net& body, size_t first_result) {
  Texts results;
  for (const Layer& layer : body.layers) {
    if (layer.type == "sink") results.push_back(layer.inputs[0]);
  }
  SN_CHECK(results.size() >= first_result + node.outputs().size(), "its {} gives only {} outputs", body.name,
           results.size());
  const Texts outputs = node.add_multiple(type, std::move(inputs), std::move(params), results.size() - first_result);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const auto dtype = node.dtype(results[first_result + i])) {
      node.scope().model().facts.suggest_dtype(outputs[i], *dtype);
    }
    node.set_output(i, outputs[i]);
  }
}

/// Adds the graph's layers to the node's own Net.
Texts inline_graph(const Node& node, const GraphProto& graph, const Texts& arguments) {
  Scope scope = node.scope().nested(node.scope().net());
  const std::vector<const ValueInfo*> inputs = scope.import_initializers(graph);
  SN_CHECK(inputs.size() == arguments.size(), "its graph takes {} inputs, not {}", inputs.size(), arguments.size());
  for (size_t i = 0; i < inputs.size(); ++i) scope.bind(inputs[i]->name, arguments[i]);
  return scope.import_nodes(graph);
}

/// Exporters wrap shape checks in If. With the condition known, the plan need not split there.
void inline_branch(Node& node, bool condition) {
  node.ignore(condition ? "else_branch" : "then_branch");
  const Texts results = inline_graph(node, node.graph(condition ? "then_branch" : "else_branch"), {});
  for (size_t i = 0; i < results.size(); ++i) node.set_output(i, results[i]);
}

void import_if(Node& node) {
  const Tensor* condition = node.constant(node.input(0));
  if (condition != nullptr && condition->dtype() == DType::kBool && condition->count() == 1) {
    return inline_branch(node, condition->values<bool>()[0]);
  }
  Net then_branch = import_body(node, "then_branch", {});
  Net else_branch = import_body(node, "else_branch", {});
  Texts inputs{node.input(0)};
  close(node, {&then_branch, &else_branch}, inputs);
  const Subnet first = share(std::move(then_branch));
  finish(node, "if", inputs, {{"then_branch", first}, {"else_branch", share(std::move(else_branch))}}, *first, 0);
}

bool uses_sequences(Node& loop) {
  const Scope& scope = loop.scope();
  const auto is_sequence = [&](const std::string& name) { return scope.model().sequences.contains(name); };
  return std::ranges::any_of(loop.inputs(), is_sequence) ||
         std::ranges::any_of(loop.graph("body").outer_names,
                             [&](auto name) { return is_sequence(scope.resolve(name)); });
}

template <class T>
T known_value(const Node& node, const std::string& tensor, std::string_view role) {
  const Tensor* value = node.constant(tensor);
  SN_CHECK(value != nullptr && value->count() == 1, "with a sequence, only a constant {} is supported", role);
  return value->converted(dtype_of<T>()).template values<T>()[0];
}

/// Sequences don't outlast the import, so a loop that uses one is written out.
void unroll_loop(Node& node, Texts arguments) {
  const GraphProto& graph = node.graph("body");
  const auto trips = known_value<int64_t>(node, arguments[0], "trip count");
  const bool conditional = !arguments[1].empty();
  if (!conditional) arguments[1] = node.add_constant(Tensor::scalar(true));
  const size_t carried = arguments.size() - 1;  // the condition and the states
  SN_CHECK(graph.outputs.size() >= carried, "its body gives only {} outputs", graph.outputs.size());
  std::vector<Texts> slices(graph.outputs.size() - carried);
  for (int64_t trip = 0; trip < trips && (!conditional || known_value<bool>(node, arguments[1], "condition")); ++trip) {
    arguments[0] = node.add_constant(Tensor::scalar(trip));
    const Texts results = inline_graph(node, graph, arguments);
    std::copy_n(results.begin(), carried, arguments.begin() + 1);
    for (size_t i = 0; i < slices.size(); ++i) {
      slices[i].push_back(node.add("unsqueeze", {results[carried + i], node.add_ints({0})}));
    }
  }
  Texts outputs(arguments.begin() + 2, arguments.end());
  for (const Texts& parts : slices) {
    SN_CHECK(!parts.empty(), "with a sequence, stacking the results of no iterations is not supported");
    outputs.push_back(node.add("concat", parts, {{"axis", 0}}));
  }
  for (size_t i = 0; i < outputs.size(); ++i) node.set_output(i, outputs[i]);
}

void import_loop(Node& node) {
  Texts inputs = node.inputs();
  inputs.resize(std::max<size_t>(inputs.size(), 2));
  if (uses_sequences(node)) return unroll_loop(node, inputs);
  const int64_t state_count = std::ssize(inputs) - 2;
  DTypes dtypes = dtypes_of(node, inputs);
  dtypes[0] = DType::kInt64;
  dtypes[1] = DType::kBool;
  Net net = import_body(node, "body", dtypes);
  close(node, {&net}, inputs);
  const Subnet body = share(std::move(net));
  finish(node, "loop", inputs, {{"body", body}, {"state_count", state_count}}, *body, 1);
}

/// Opset 8 gives every tensor a batch axis. The result is the body of a scan along that axis, which runs the real scan.
Net scan_of_one_batch_entry(const Node& node, const Net& body, const Params& params) {
  Net net{.name = "body"};
  Layer scan{.type = "scan", .name = "scan", .params = params};
  Model& model = node.scope().model();
  for (const Port& port : body.inputs()) {
    scan.inputs.push_back(net.add_source(untyped_port(model.fresh_name(port.name))));
  }
  for (const Port& port : body.outputs()) scan.outputs.push_back(model.fresh_name(port.name));
  net.layers.push_back(scan);
  for (const std::string& output : scan.outputs) net.add_sink(output);
  return net;
}

void import_scan(Node& node) {
  const bool batched = node.opset() < 9;
  SN_CHECK(!batched || !node.has_input(0), "the input sequence_lens is not supported");
  Texts inputs = node.inputs();
  if (batched && !inputs.empty()) inputs.erase(inputs.begin());
  const int64_t input_count = std::ssize(inputs);
  const int64_t scan_count = node.integer("num_scan_inputs");
  SN_CHECK(scan_count >= 1 && scan_count <= input_count, "it can't scan {} of {} inputs", scan_count, input_count);
  Net net = import_body(node, "body", dtypes_of(node, inputs));
  close(node, {&net}, inputs);
  const Subnet body = share(std::move(net));

  Params params = node.params({{batched ? "directions" : "scan_input_directions", "input_directions"},
                               {"scan_input_axes", "input_axes"},
                               {"scan_output_directions", "output_directions"},
                               {"scan_output_axes", "output_axes"}});
  params.set("body", body);
  params.set("state_count", input_count - scan_count);
  params.set("scan_count", scan_count);
  if (batched) params = {{"body", share(scan_of_one_batch_entry(node, *body, params))}, {"scan_count", input_count}};
  finish(node, "scan", inputs, params, *body, 0);
}

const OperatorRegistration kRegistration{{"If", import_if}, {"Loop", import_loop}, {"Scan", import_scan}};

}  // namespace
}  // namespace softneuro::onnx
