#include "graph/mapped_pages.hpp"
#include "layers/evaluate.hpp"
#include "passes/simplify/rewrites.hpp"

namespace softneuro {
namespace {

bool is_matrix(const Tensor* weight) {
  return weight != nullptr && weight->shape().size() == 2 && is_floating(weight->dtype());
}

/// The weight whose transpose `tensor` is, or "".
std::string untransposed(const Editor& editor, const std::string& tensor) {
  const Layer* permute = editor.producer(tensor, "permute");
  if (permute == nullptr || !is_matrix(editor.weight(permute->inputs[0]))) return "";
  const std::optional<Params> params = editor.facts().resolved_params(*permute);
  return params && params->ints("axes") == Ints{1, 0} ? permute->inputs[0] : "";
}

std::string add_transpose(Editor& editor, const std::string& name) {
  const Tensor weight = *editor.weight(name);
  const Tensor transpose = evaluate_layer({"permute", name, {name}, {name}, {{"axes", Ints{1, 0}}}}, {&weight, 1})[0];
  release_mapped_pages(weight);
  return editor.add_weight(name + "/transposed", transpose);
}

}  // namespace

Editor::Rewrite matmul_to_dense() {
  // Layers that shared a weight share its transpose.
  return [transposes = std::unordered_map<std::string, std::string>()](Editor& editor, Layer& layer) mutable {
    if (layer.type != "matmul") return;
    const std::string& right = layer.inputs[1];
    std::string weight = untransposed(editor, right);
    if (is_matrix(editor.weight(right))) {
      if (!transposes.contains(right)) transposes[right] = add_transpose(editor, right);
      weight = transposes[right];
    }
    if (!weight.empty()) editor.replace(layer, "dense", {layer.inputs[0], weight});
  };
}

}  // namespace softneuro
