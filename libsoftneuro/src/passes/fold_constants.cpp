#include "passes/fold_constants.hpp"

#include <algorithm>

#include "layers/evaluate.hpp"

namespace softneuro {
namespace {

bool fold(Net& net, const Layer& layer) {
  const auto is_constant = [&](const std::string& input) { return input.empty() || net.weights.contains(input); };
  if (layer.type == "source" || layer.type == "sink" || !std::ranges::all_of(layer.inputs, is_constant)) return false;
  std::vector<Tensor> inputs;
  for (const std::string& input : layer.inputs) inputs.push_back(input.empty() ? Tensor() : net.weights.at(input));
  std::vector<Tensor> outputs;
  try {
    outputs = evaluate_layer(layer, inputs);
  } catch (const Error&) {
    return false;
  }
  for (size_t i = 0; i < layer.outputs.size(); ++i) {
    if (!layer.outputs[i].empty()) net.add_weight(layer.outputs[i], std::move(outputs[i]));
  }
  return true;
}

}  // namespace

void fold_constants(Net& net) {
  std::erase_if(net.layers, [&](const Layer& layer) { return fold(net, layer); });
}

}  // namespace softneuro
