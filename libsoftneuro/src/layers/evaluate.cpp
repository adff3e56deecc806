#include "layers/evaluate.hpp"

#include <algorithm>
#include <deque>

#include "layers/validate.hpp"

namespace softneuro {
namespace {

std::vector<Tensor> copy_windows(const LayerType& type, const Operands& operands, const TensorTypes& types) {
  std::vector<Tensor> outputs;
  for (const auto& [dtype, shape] : types) {
    if (element_count(shape) == 0) {
      outputs.emplace_back(dtype, shape);
      continue;
    }
    const std::optional<Window> window = type.view(operands, outputs.size(), shape);
    SN_CHECK(window.has_value(), "it has no view of a dense input");
    outputs.push_back(operands[0].restrided(shape, window->strides, window->offset).to_tensor(dtype));
  }
  return outputs;
}

std::vector<Tensor> run_naive(const LayerType& type, const Operands& operands, const TensorTypes& types) {
  std::deque<ViewedTensor> held;
  std::vector<TensorView> inputs(operands.inputs.begin(), operands.inputs.end());
  for (TensorView& input : inputs) {
    const DType dtype = naive_dtype(type, input.dtype);
    if (input.data != nullptr && dtype != input.dtype) input = held.emplace_back(input.to_tensor(dtype)).view();
  }
  const size_t first_output = held.size();
  std::vector<TensorView> outputs;
  for (const auto& [dtype, shape] : types) {
    outputs.push_back(held.emplace_back(Tensor(naive_dtype(type, dtype), shape)).view());
  }
  if (std::ranges::any_of(outputs, [](const TensorView& output) { return output.count() > 0; })) {
    type.run({operands.params, inputs, operands.output_count}, outputs);
  }
  std::vector<Tensor> results;
  for (size_t i = 0; i < types.size(); ++i) {
    results.push_back(held[first_output + i].tensor().converted(types[i].dtype));
  }
  return results;
}

class NoSubnets final : public SubnetRunner {
  std::vector<Tensor> run(std::string_view param, std::span<const Tensor> /*inputs*/) const override {
    fail("its Net '{}' runs only in a session", param);
  }
};

}  // namespace

DType naive_dtype(const LayerType& type, DType dtype) {
  const bool is_half = dtype == DType::kFloat16 || dtype == DType::kBFloat16;
  return is_half && !type.sees_half_types ? DType::kFloat32 : dtype;
}

Inferred infer_layer(const Layer& layer, const LayerType& type, std::span<const TensorView> inputs) try {
  const size_t count = layer.outputs.size();
  Inferred inferred{layer.params, {}};
  if (type.resolve != nullptr) type.resolve({layer.params, inputs, count}, inferred.params);
  inferred.outputs = type.infer({inferred.params, inputs, count});
  SN_CHECK(inferred.outputs.size() >= count, "it gives {} outputs, not {}", inferred.outputs.size(), count);
  inferred.outputs.resize(count);
  for (const TensorType& output : inferred.outputs) element_count(output.shape);
  return inferred;
} catch (const Error& error) {
  fail("{}: {}", describe(layer), error.what());
}

std::vector<Tensor> evaluate_layer(const Layer& layer, const LayerType& type, std::span<const TensorView> inputs,
                                   const Inferred& inferred) try {
  const Operands operands{inferred.params, inputs, inferred.outputs.size()};
  return (type.view != nullptr ? copy_windows : run_naive)(type, operands, inferred.outputs);
} catch (const Error& error) {
  fail("{}: {}", describe(layer), error.what());
}

std::vector<Tensor> evaluate_layer(Layer layer, std::span<const Tensor> inputs) {
  const LayerType& type = complete_layer(layer);
  SN_CHECK(inputs.size() >= layer.inputs.size(), "{}: too few inputs", describe(layer));
  inputs = inputs.first(layer.inputs.size());
  if (type.run_dynamic != nullptr) {
    try {
      return type.run_dynamic(layer.params, inputs, layer.outputs.size(), NoSubnets());
    } catch (const Error& error) {
      fail("{}: {}", describe(layer), error.what());
    }
  }
  const std::vector<ViewedTensor> held(inputs.begin(), inputs.end());
  std::vector<TensorView> views(held.size());
  std::ranges::transform(held, views.begin(), &ViewedTensor::view);
  return evaluate_layer(layer, type, views, infer_layer(layer, type, views));
}

}  // namespace softneuro
