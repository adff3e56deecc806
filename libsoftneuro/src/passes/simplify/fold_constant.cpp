#include <algorithm>
#include <deque>

#include "layers/evaluate.hpp"
#include "passes/simplify/rewrites.hpp"

namespace softneuro {
namespace {

/// What one folding may add to the file. Larger results are computed when the model is loaded.
constexpr size_t kMaxGrowthBytes = size_t{16} * 1024;

/// Empty if the layer is to stay.
std::vector<Tensor> compute(const Editor& editor, const Layer& layer, const LayerType& type) try {
  std::deque<ViewedTensor> weights;
  std::vector<TensorView> inputs(layer.inputs.size());
  size_t allowed_bytes = kMaxGrowthBytes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& input = layer.inputs[i];
    if (const Tensor* weight = editor.weight(input)) {
      inputs[i] = weights.emplace_back(*weight).view();
      allowed_bytes += weight->byte_size();
    } else if ((type.input_flags(i) & kShapeOnly) != 0 && editor.facts().shape(input)) {
      inputs[i] = {.dtype = editor.facts().dtype(input).value_or(DType{}),
                   .shape = *editor.facts().example_shape(input),
                   .present = true};
    } else if (!input.empty()) {
      return {};
    }
  }
  const Inferred inferred = infer_layer(layer, type, inputs);
  size_t bytes = 0;
  for (const TensorType& output : inferred.outputs) bytes += element_count(output.shape) * size_of(output.dtype);
  return bytes <= allowed_bytes ? evaluate_layer(layer, type, inputs, inferred) : std::vector<Tensor>();
} catch (const Error&) {
  return {};  // it may lie in a branch that never runs
}

}  // namespace

void fold_constant(Editor& editor, Layer& layer) {
  const LayerType& type = *find_layer_type(layer.type);
  // A quantised weight stays so, for the integer routines.
  if (type.infer == nullptr || layer.type == "dequantize") return;
  const std::vector<Tensor> values = compute(editor, layer, type);
  if (!values.empty()) editor.replace_by_weights(layer, values);
}

}  // namespace softneuro
