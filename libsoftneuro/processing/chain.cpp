#include "chain.hpp"

#include <algorithm>

#include "layers/evaluate.hpp"
#include "layers/validate.hpp"
#include "softneuro/dnn.hpp"

namespace softneuro::processing {
namespace {

constexpr std::string_view kDefaultSize = "default_size";

void check_attrs(const ChainLink& link, std::string_view allowed = {}) {
  for (const auto& [name, value] : link.attrs) {
    SN_CHECK(!allowed.empty() && name == allowed, "unknown attr '{}'; {} takes {}", name, link.type,
             allowed.empty() ? "none" : allowed);
  }
}

/// Whether the link has its one possible attr, a flag, and it is set.
bool flag_attr(const ChainLink& link, std::string_view name) {
  check_attrs(link, name);
  return link.attrs.find(name) != nullptr && link.attrs.flag(name);
}

/// Whether the first output of `main` is a softmax's, perhaps rearranged.
bool ends_in_softmax(const Net& main) {
  std::string_view tensor = std::ranges::find(main.layers, "sink", &Layer::type)->inputs.at(0);
  for (size_t index = main.layers.size(); index-- > 0;) {
    const Layer& layer = main.layers[index];
    if (layer.outputs.empty() || layer.outputs[0] != tensor) continue;
    const LayerType* type = find_layer_type(layer.type);
    const bool keeps_values = layer.type == "cast" || (type != nullptr && type->view != nullptr);
    if (!keeps_values) return layer.type == "softmax";
    tensor = layer.inputs.at(0);
  }
  return false;
}

/// Height, width and channels of a model's picture input, with -1 where it doesn't tell.
Shape picture_shape_of(const Port& input) {
  if (!input.has_shape || input.shape.size() < 3) return {-1, -1, -1};
  Shape shape(input.shape.end() - 3, input.shape.end());
  const auto could_be_channels = [](int64_t size) { return size == 1 || size == 3; };
  if (could_be_channels(shape[0]) || !could_be_channels(shape[2])) std::ranges::rotate(shape, shape.begin() + 1);
  return shape;
}

/// A preprocess source is a picture unless its parameters describe another tensor and it has no attrs.
bool is_picture_source(const ChainLink& link, const Port& declared) {
  const Shape& shape = declared.shape;
  const bool picture_shaped = !declared.has_shape || (shape.size() == 3 && (shape[2] == 1 || shape[2] == 3));
  return link.attrs.begin() != link.attrs.end() || (picture_shaped && !declared.has_dtype);
}

/// The parameters of fit_picture, from a source's shape and attrs. Open sizes are those of the model's input.
Params fit_params(const ChainLink& link, const Port& declared, const Port& model_input) {
  Shape shape = declared.has_shape ? declared.shape : Shape{-1, -1, -1};
  SN_CHECK(shape.size() == 3, "a picture's shape is height, width and channels, not {}", format_shape(shape));
  SN_CHECK(!declared.has_dtype || declared.dtype == DType::kUInt8, "a picture is uint8, not {}",
           name_of(declared.dtype));
  const Shape model = picture_shape_of(model_input);
  for (const int axis : {0, 1}) {
    if (shape[axis] == -1) shape[axis] = model[axis];
    if (shape[axis] == -1 && link.attrs.find(kDefaultSize) != nullptr) shape[axis] = link.attrs.integer(kDefaultSize);
    SN_CHECK(shape[axis] != -1, "the model takes pictures of any size, so give a 'shape' or a '{}'", kDefaultSize);
  }
  Params params{{"size", Ints{shape[0], shape[1]}},
                {"format", (shape[2] == -1 ? model[2] : shape[2]) == 1 ? "gray" : "rgb"}};
  for (const auto& [name, value] : link.attrs) {
    SN_CHECK(name != "size", "a picture's size goes in the parameter 'shape'");
    const bool is_one_level = name.ends_with("_color") && std::holds_alternative<int64_t>(value);
    if (name != kDefaultSize) params.set(name, is_one_level ? Ints{std::get<int64_t>(value)} : value);
  }
  SN_CHECK(shape[2] == -1 || shape[2] == (params.text("format") == "gray" ? 1 : 3),
           "format '{}' doesn't have {} channels", params.text("format"), shape[2]);
  return params;
}

/// Where it knows the source's type, the builder runs each layer on a sample as it adds it. That finds mistakes at
/// import, and gives the types of the weights and the outputs.
class ChainBuilder {
 public:
  ChainBuilder(std::string_view name, const Net& main) : main_(main) { net_.name = name; }

  void add_source(const ChainLink& link) {
    Net declaration{.layers = {{"source", "input", {}, {"input"}, link.params}}};
    complete_layer(declaration.layers[0]);
    const Port declared = declaration.inputs()[0];
    if (net_.name == kPreprocessNet && is_picture_source(link, declared)) {
      start({"picture", DType::kUInt8, {-1, -1, -1}, {"height", "width", "channels"}});
      samples_["picture"] = Tensor::zeros(DType::kUInt8, {1, 1, 3});
      samples_are_exact_ = true;
      return append("fit_picture", {head()}, fit_params(link, declared, main_.inputs()[0]));
    }
    check_attrs(link);
    Port port = net_.name == kPreprocessNet ? Port{.name = "input", .has_shape = false} : main_.outputs()[0];
    port.name = "input";
    if (declared.has_dtype) port.dtype = declared.dtype;
    port.has_dtype = port.has_dtype || declared.has_dtype;
    if (declared.has_shape) {
      port = {port.name, port.dtype, declared.shape, declared.axis_names, port.has_dtype, true};
    }
    start(port);
  }

  void add_layer(const ChainLink& link) {
    const LayerType* type = find_layer_type(link.type);
    SN_CHECK(type != nullptr, "there is no layer type '{}'", link.type);
    SN_CHECK(link.type != "source" && link.type != "sink", "a chain has one source, first, and one sink, last");
    if (link.type == "softmax" && flag_attr(link, "unless_in_main") && ends_in_softmax(main_)) return;
    if (link.type != "softmax" && link.type != "top_k") check_attrs(link);
    Texts inputs = add_weights(link, *type);
    if (link.type == "top_k" && flag_attr(link, "at_most")) limit_count(link, inputs);
    append(link.type, std::move(inputs), link.params);
  }

  Net finish(const ChainLink& sink) {
    check_attrs(sink, "names");
    SN_CHECK(sink.params.begin() == sink.params.end(), "a sink takes no parameters");
    if (sink.attrs.find("names") != nullptr) output_names_ = sink.attrs.texts("names");
    SN_CHECK(!output_names_.empty() && output_names_.size() <= outputs_.size(), "it has {} names for {} outputs",
             output_names_.size(), outputs_.size());
    for (size_t index = 0; index < output_names_.size(); ++index) {
      const std::string& name = output_names_[index];
      SN_CHECK(!name.empty() && std::ranges::count(output_names_, name) == 1, "each output needs a name of its own");
      const Tensor sample = sample_of(outputs_[index]);
      net_.add_sink(outputs_[index], {.name = name,
                                      .dtype = sample.dtype(),
                                      .shape = sample.shape(),
                                      .has_dtype = sample.defined(),
                                      .has_shape = sample.defined() && samples_are_exact_});
    }
    return std::move(net_);
  }

 private:
  const std::string& head() const { return outputs_[0]; }

  /// Undefined if there is none.
  Tensor sample_of(const std::string& tensor) const {
    for (const auto* known : {&samples_, &net_.weights}) {
      if (const auto found = known->find(tensor); found != known->end()) return found->second;
    }
    return {};
  }

  /// An open batch axis is tried at 1. With any other open axis there is no sample.
  void start(const Port& port) {
    outputs_ = {net_.add_source(port)};
    Shape shape = port.shape;
    samples_are_exact_ = shape.empty() || shape[0] != -1;
    if (!samples_are_exact_ && shape.size() > 1) shape[0] = 1;
    if (port.has_dtype && port.has_shape && std::ranges::count(shape, -1) == 0) {
      samples_[port.name] = Tensor::zeros(port.dtype, shape);
    }
  }

  /// Gives the layer's inputs. The chain enters at the first one that has no weight.
  Texts add_weights(const ChainLink& link, const LayerType& type) {
    Texts inputs(type.inputs.size());
    for (const auto& [name, weight] : link.weights) {
      const auto slot = std::ranges::find(type.inputs, name, &Slot::name);
      if (slot == type.inputs.end()) {
        std::string known;
        for (const Slot& other : type.inputs) known += format_text("{}{}", known.empty() ? "" : ", ", other.name);
        fail("unknown weight '{}'; the inputs of {} are {}", name, type.name, known);
      }
      inputs[slot - type.inputs.begin()] = net_.add_weight(format_text("{}_{}.{}", type.name, net_.layers.size(), name),
                                                           weight.values.converted(weight_dtype(weight, *slot)));
    }
    const auto entry = std::ranges::find(inputs, "");
    SN_CHECK(entry != inputs.end(), "its weights leave no input for the layer before it");
    *entry = head();
    return inputs;
  }

  DType weight_dtype(const ChainWeight& weight, const Slot& slot) const {
    if (weight.dtype.has_value()) return *weight.dtype;
    const bool is_whole = weight.values.dtype() == DType::kInt64;
    if (is_whole && ((slot.flags & kReadWhilePlanning) != 0 || slot.name == "indices")) return DType::kInt64;
    const Tensor sample = sample_of(head());
    return sample.defined() && is_floating(sample.dtype()) ? sample.dtype() : DType::kFloat32;
  }

  /// Makes top_k's `k` no more than the length of its axis, which may be known only when the model runs.
  void limit_count(const ChainLink& top_k, Texts& inputs) {
    const int64_t axis = top_k.params.find("axis") == nullptr ? -1 : top_k.params.integer("axis");
    SN_CHECK(axis < int64_t{kMaxRank}, "axis {} is out of range", axis);
    append("shape", {head()}, {{"start", axis}, {"end", axis == -1 ? int64_t{kMaxRank} : axis + 1}});
    append("min", {head(), inputs[1]}, {});
    inputs[1] = head();
  }

  /// The layer's first output becomes the head of the chain, and its other results go straight to the sink.
  /// Optional outputs are by-products, except for top_k's indices.
  void append(const std::string& type_name, Texts inputs, Params params) {
    outputs_[0] = net_.add(type_name, std::move(inputs), std::move(params));
    Layer& layer = net_.layers.back();
    const LayerType& type = *find_layer_type(type_name);
    for (const Slot& slot : std::span(type.outputs).subspan(1)) {
      if ((slot.flags & kOptional) != 0 && type_name != "top_k") break;
      layer.outputs.push_back(format_text("{}.{}", layer.name, slot.name));
      outputs_.push_back(layer.outputs.back());
      output_names_.emplace_back(slot.name);
    }
    Layer completed = layer;
    complete_layer(completed);
    samples_are_exact_ = samples_are_exact_ && type.run_dynamic == nullptr;
    run_on_samples(completed);
  }

  void run_on_samples(const Layer& layer) {
    std::vector<Tensor> inputs;
    for (const std::string& input : layer.inputs) {
      if (!inputs.emplace_back(sample_of(input)).defined() && !input.empty()) return;
    }
    const std::vector<Tensor> outputs = evaluate_layer(layer, inputs);
    for (size_t index = 0; index < outputs.size(); ++index) samples_[layer.outputs.at(index)] = outputs[index];
  }

  const Net& main_;
  Net net_;
  Texts outputs_;  ///< tensors; the first is the head of the chain
  Texts output_names_ = {"output"};
  std::map<std::string, Tensor, std::less<>> samples_;
  bool samples_are_exact_ = false;  ///< every run has the samples' shapes
};

}  // namespace

Net build_chain(const std::vector<ChainLink>& links, std::string_view name, const Net& main) {
  SN_CHECK(links.size() >= 2 && links.front().type == "source" && links.back().type == "sink",
           "its layers must begin with a source and end with a sink");
  SN_CHECK(links.front().weights.empty() && links.back().weights.empty(), "a source or a sink has no weights");
  ChainBuilder builder(name, main);
  size_t index = 0;
  try {
    builder.add_source(links.front());
    while (++index + 1 < links.size()) builder.add_layer(links[index]);
    return builder.finish(links.back());
  } catch (const Error& error) {
    // The core's messages begin with the layer's name in the Net, which the file's author doesn't know.
    std::string_view reason = error.what();
    if (reason.starts_with("layer '")) reason.remove_prefix(reason.find("): ") + 3);
    fail("layer {} ({}): {}", index, links[index].type, reason);
  }
}

}  // namespace softneuro::processing
