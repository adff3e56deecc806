#include <set>

#include "commands.hpp"
#include "graph/check.hpp"
#include "model_options.hpp"

namespace softneuro::cli {
namespace {

struct Options {
  std::string model;
  bool json = false;

  void declare(Arguments& arguments) {
    arguments.required("MODEL", model, kModelHelp);
    arguments.flag("--json", json, kJsonHelp);
  }
};

/// Counts the weights of subnets too, and shared ones once, as the file stores them.
struct WeightTotal {
  std::set<std::pair<const std::byte*, size_t>> seen;
  int64_t values = 0;
  uint64_t bytes = 0;

  explicit WeightTotal(const Net& net) { add(net); }

  void add(const Net& net) {
    for (const auto& [name, tensor] : net.weights) {
      if (!seen.emplace(tensor.data(), tensor.byte_size()).second) continue;
      values += tensor.count();
      bytes += tensor.byte_size();
    }
    for (const Layer& layer : net.layers) {
      for (const auto& [name, value] : layer.params) {
        if (const auto* subnet = std::get_if<Subnet>(&value)) add(**subnet);
      }
    }
  }
};

struct ParamValue {
  Value operator()(const Subnet& subnet) const { return format_text("({})", counted(subnet->layers.size(), "layer")); }
  template <class T>
  Value operator()(const std::vector<T>& items) const {
    return Value::list(items);
  }
  Value operator()(const auto& scalar) const { return scalar; }
};

Record describe_params(const Params& params) {
  Record record;
  for (const auto& [name, value] : params) record.emplace_back(name, std::visit(ParamValue{}, value));
  return record;
}

List describe_ports(const std::vector<Port>& ports) {
  List rows;
  for (const Port& port : ports) {
    rows.emplace_back(Record{{"name", port.name},
                             {"dtype", port.has_dtype ? name_of(port.dtype) : Value()},
                             {"shape", port.has_shape ? Value::list(port.shape) : Value()},
                             {"axis_names", Value::list(port.axis_names)}});
  }
  return rows;
}

List describe_layers(const Net& net) {
  List rows;
  for (const Layer& layer : net.layers) {
    List weights;
    for (const std::string& input : layer.inputs) {
      const auto weight = net.weights.find(input);
      if (weight != net.weights.end()) weights.emplace_back(format_shape(weight->second.shape()));
    }
    rows.emplace_back(Record{{"index", uint64_t{rows.size()}},
                             {"type", layer.type},
                             {"name", layer.name},
                             {"inputs", Value::list(layer.inputs)},
                             {"outputs", Value::list(layer.outputs)},
                             {"weights", weights},
                             {"params", describe_params(layer.params)}});
  }
  return rows;
}

List describe_tunings(const std::vector<Tuning>& tunings) {
  List rows;
  for (const Tuning& tuning : tunings) {
    List shapes;
    for (const Shape& shape : tuning.input_shapes) shapes.push_back(Value::list(shape));
    List choices;
    for (const TunedChoice& choice : tuning.choices) {
      choices.emplace_back(Record{{"layers", Value::list(choice.layers)},
                                  {"descriptor", choice.descriptor},
                                  {"plugin", choice.plugin},
                                  {"settings", describe_params(choice.settings)}});
    }
    rows.emplace_back(Record{{"machine", tuning.machine},
                             {"plugins", tuning.plugins},
                             {"threads", tuning.threads},
                             {"input_shapes", shapes},
                             {"choice_count", uint64_t{choices.size()}},
                             {"choices", choices}});
  }
  return rows;
}

Record describe_dnn(const Dnn& dnn) {
  List nets;
  for (const Net& net : dnn.nets) {
    const WeightTotal weights(net);
    nets.emplace_back(Record{{"name", net.name},
                             {"weight_values", weights.values},
                             {"weight_bytes", weights.bytes},
                             {"inputs", describe_ports(net.inputs())},
                             {"outputs", describe_ports(net.outputs())},
                             {"layers", describe_layers(net)}});
  }
  return {{"nets", nets}, {"labels", Value::list(dnn.labels)}, {"tunings", describe_tunings(dnn.tunings)}};
}

void print_ports(std::string_view heading, const std::vector<Port>& ports) {
  print_table({{"name", heading}, {"dtype", "type"}, {"shape", "shape", Column::kShape}, {"axis_names", "axes"}},
              describe_ports(ports));
  print_line();
}

void print_net(const Net& net) {
  const WeightTotal weights(net);
  print_line(format_text("Net {}: {}, {} in {}", net.name, counted(net.layers.size(), "layer"),
                         counted(weights.values, "weight"), format_bytes(weights.bytes)));
  print_line();
  print_ports("input", net.inputs());
  print_ports("output", net.outputs());
  print_table(
      {{"index", "#"}, {"type", "type"}, {"outputs", "makes"}, {"weights", "weights"}, {"params", "parameters"}},
      describe_layers(net));
  print_line();
}

void info(const Options& options) {
  const Dnn dnn = load_model(options.model);
  if (options.json) return print_json(describe_dnn(dnn));
  for (const Net& net : dnn.nets) print_net(net);
  print_line(format_text("{}, {}", counted(dnn.labels.size(), "label"), counted(dnn.tunings.size(), "saved tuning")));
  print_table({{"machine", "machine"},
               {"plugins", "plugins"},
               {"threads", "threads"},
               {"input_shapes", "input shapes"},
               {"choice_count", "choices"}},
              describe_tunings(dnn.tunings));
}

}  // namespace

Command info_command() {
  return make_command("info", "Show a model's Nets, inputs, outputs, numbered layers, sizes and saved tuning",
                      {"model.dnn", "model.onnx --json"}, info);
}

}  // namespace softneuro::cli
