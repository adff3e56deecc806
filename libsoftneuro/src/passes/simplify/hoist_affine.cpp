#include <algorithm>

#include "passes/simplify/arithmetic.hpp"
#include "passes/simplify/rewrites.hpp"

namespace softneuro {

void hoist_affine(Editor& editor, Layer& layer) {
  if (!is_plain(layer, "mul") && !is_plain(layer, "add")) return;
  const size_t side = editor.weight(layer.inputs[0]) == nullptr ? 0 : 1;
  const Tensor* constant = editor.weight(layer.inputs[1 - side]);
  Layer* permute = editor.private_producer(layer.inputs[side], "permute");
  if (constant == nullptr || permute == nullptr || editor.private_producer(permute->inputs[0], "dense") == nullptr) {
    return;
  }
  const std::optional<Params> params = editor.facts().resolved_params(*permute);
  if (!params) return;

  // The constant must vary along just the axis that was the last before the permutation.
  const Ints& axes = params->ints("axes");
  const int64_t from_end = axes.end() - std::ranges::find(axes, std::ssize(axes) - 1);
  const Shape& shape = constant->shape();
  if (shape.size() > axes.size() || std::ssize(shape) < from_end || shape.end()[-from_end] != constant->count()) return;

  const std::string vector = editor.add_weight(layer.outputs[0] + "/vector", constant->reshaped({constant->count()}));
  editor.replace(*permute, layer.type, {permute->inputs[0], vector}, layer.params);
  editor.rename_output(*permute, layer);
  editor.replace(layer, "permute", {permute->outputs[0]}, *params);
}

}  // namespace softneuro
