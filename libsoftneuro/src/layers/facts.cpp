#include "layers/facts.hpp"

#include <algorithm>

#include "layers/evaluate.hpp"

namespace softneuro {
namespace {

constexpr int64_t kExampleBatch = 1;
/// Survives the halvings of a convolutional network, and fits a transformer's table of positions.
constexpr int64_t kExampleSize = 64;
/// Values are followed for the sake of shape arithmetic and scalars, which are far smaller than this.
constexpr int64_t kSmallCount = 256;

}  // namespace

void TensorFacts::add_constant(const std::string& tensor, const Tensor& value) {
  facts_[tensor] = {value.dtype(), value.shape(), value, true, true};
}

void TensorFacts::add_port(const Port& port) {
  Facts& facts = facts_[port.name] = {};
  if (!port.has_dtype) return;
  facts.dtype = port.dtype;
  if (!port.has_shape) return;
  Shape& example = facts.example_shape.emplace(port.shape);
  for (size_t axis = 0; axis < example.size(); ++axis) {
    if (example[axis] < 0) example[axis] = axis == 0 ? kExampleBatch : kExampleSize;
  }
  facts.fixed_shape = example == port.shape;
}

void TensorFacts::add_layer(const Layer& layer) {
  const LayerType& type = *find_layer_type(layer.type);
  if (type.infer == nullptr) return;
  if (layer.type == "identity") {
    facts_[layer.outputs[0]] = find(layer.inputs[0]);
    return;
  }
  try {
    if (rank_follows_from_examples(layer, type)) return infer(layer, type);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the examples may be at fault; if not, planning says so
  }
  if (const std::optional<DType> viewed = type.view != nullptr ? dtype(layer.inputs[0]) : std::nullopt) {
    for (const std::string& output : layer.outputs) suggest_dtype(output, *viewed);
  }
}

void TensorFacts::add_net(const Net& net) {
  for (const auto& [name, value] : net.weights) add_constant(name, value);
  for (const Layer& layer : net.layers) {
    if (layer.type != "source") {
      add_layer(layer);
    } else if (!facts_.contains(layer.outputs[0])) {
      Port port = Net{.layers = {layer}}.inputs()[0];
      port.name = layer.outputs[0];
      add_port(port);
    }
  }
}

void TensorFacts::suggest_dtype(const std::string& tensor, DType dtype) {
  if (!tensor.empty() && !find(tensor).dtype) facts_[tensor].dtype = dtype;
}

const Tensor* TensorFacts::constant(const std::string& tensor) const {
  const Facts& facts = find(tensor);
  return facts.fixed_value ? &facts.example_value : nullptr;
}

std::optional<int> TensorFacts::rank(const std::string& tensor) const {
  const std::optional<Shape>& example = find(tensor).example_shape;
  return example ? std::optional(static_cast<int>(example->size())) : std::nullopt;
}

std::optional<Shape> TensorFacts::shape(const std::string& tensor) const {
  const Facts& facts = find(tensor);
  return facts.fixed_shape ? facts.example_shape : std::nullopt;
}

const Shape* TensorFacts::example_shape(const std::string& tensor) const {
  const std::optional<Shape>& example = find(tensor).example_shape;
  return example ? &*example : nullptr;
}

std::optional<Params> TensorFacts::resolved_params(const Layer& layer) const try {
  const LayerType& type = *find_layer_type(layer.type);
  if (!rank_follows_from_examples(layer, type)) return {};
  for (size_t i = 0; i < layer.inputs.size(); ++i) {
    const bool is_read = !layer.inputs[i].empty() && (type.input_flags(i) & kReadWhilePlanning) != 0;
    if (is_read && constant(layer.inputs[i]) == nullptr) return {};
  }
  std::vector<Strides> strides;
  return infer_layer(layer, type, example_views(layer, type, strides)).params;
} catch (const Error&) {
  return {};
}

const TensorFacts::Facts& TensorFacts::find(const std::string& tensor) const {
  static const Facts kUnknown;
  const auto found = facts_.find(tensor);
  return found == facts_.end() ? kUnknown : found->second;
}

bool TensorFacts::rank_follows_from_examples(const Layer& layer, const LayerType& type) const {
  for (size_t i = 0; i < layer.inputs.size(); ++i) {
    if (layer.inputs[i].empty()) continue;
    const Facts& input = find(layer.inputs[i]);
    if (!input.example_shape) return false;
    // The length of a list of sizes or axes decides the rank.
    const bool is_read = (type.input_flags(i) & kReadWhilePlanning) != 0;
    if (is_read && !(input.fixed_shape && input.example_value.defined())) return false;
  }
  // Without axes, squeeze drops whichever have size 1.
  const bool has_axes = layer.inputs.size() > 1 && find(layer.inputs[1]).example_value.count() > 0;
  return layer.type != "squeeze" || has_axes || find(layer.inputs[0]).fixed_shape;
}

std::vector<TensorView> TensorFacts::example_views(const Layer& layer, const LayerType& type,
                                                   std::vector<Strides>& strides) const {
  std::vector<TensorView> views(layer.inputs.size());
  strides.resize(views.size());
  for (size_t i = 0; i < views.size(); ++i) {
    const Facts& input = find(layer.inputs[i]);
    if (!input.dtype || !input.example_shape) continue;
    element_count(*input.example_shape);  // throws if the strides would overflow
    strides[i] = row_major_strides(*input.example_shape);
    std::byte* data = (type.input_flags(i) & kShapeOnly) != 0 ? nullptr : input.example_value.data();
    views[i] = {*input.dtype, *input.example_shape, strides[i], data, true};
  }
  return views;
}

void TensorFacts::infer(const Layer& layer, const LayerType& type) {
  std::vector<Strides> strides;
  const std::vector<TensorView> views = example_views(layer, type, strides);
  bool fixed_shape = true;
  bool fixed_value = true;
  bool computable = true;
  for (size_t i = 0; i < views.size(); ++i) {
    if (!views[i].present) continue;
    const Facts& input = find(layer.inputs[i]);
    const int flags = type.input_flags(i);
    const bool shape_only = (flags & kShapeOnly) != 0;
    fixed_shape &= (flags & kReadWhilePlanning) != 0 ? input.fixed_value : input.fixed_shape;
    fixed_value &= shape_only ? input.fixed_shape : input.fixed_value;
    computable &= shape_only || (input.example_value.defined() && views[i].count() <= kSmallCount);
  }
  const Inferred inferred = infer_layer(layer, type, views);
  for (const TensorType& output : inferred.outputs) computable &= element_count(output.shape) <= kSmallCount;
  std::vector<Tensor> values(layer.outputs.size());
  if (computable) values = evaluate_layer(layer, type, views, inferred);
  for (size_t i = 0; i < values.size(); ++i) {
    if (layer.outputs[i].empty()) continue;
    const auto& [dtype, shape] = inferred.outputs[i];
    facts_[layer.outputs[i]] = {dtype, shape, values[i], fixed_shape || shape.empty() || layer.type == "shape",
                                computable && fixed_value};
  }
}

}  // namespace softneuro
