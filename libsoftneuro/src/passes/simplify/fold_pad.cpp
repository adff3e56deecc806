#include <algorithm>

#include "passes/simplify/rewrites.hpp"

namespace softneuro {
namespace {

bool pads_with_zeros(const Editor& editor, const Layer& pad) {
  if (pad.params.text("mode") != "constant") return false;
  if (pad.inputs.size() < 3 || pad.inputs[2].empty()) return true;
  const Tensor* value = editor.weight(pad.inputs[2]);
  return value != nullptr && ViewedTensor(*value).view().to_reals() == Reals{0};
}

}  // namespace

void fold_pad(Editor& editor, Layer& layer) {
  if (!is_convolution(layer) || layer.params.text("auto_pad").starts_with("SAME")) return;
  const Layer* pad = editor.private_producer(layer.inputs[0], "pad");
  if (pad == nullptr || !pads_with_zeros(editor, *pad)) return;
  const std::optional<Params> of_pad = editor.facts().resolved_params(*pad);
  const std::optional<Params> of_conv = editor.facts().resolved_params(layer);
  if (!of_pad || !of_conv) return;

  const Ints& extra = of_pad->ints("pads");
  const size_t rank = extra.size() / 2;
  Ints pads = of_conv->ints("pads");
  auto next = pads.begin();
  for (size_t i = 0; i < extra.size(); ++i) {
    const bool is_spatial = i % rank >= 2;
    if (extra[i] < 0 || (!is_spatial && extra[i] != 0)) return;
    if (is_spatial) *next++ += extra[i];
  }
  layer.params.set("auto_pad", "NOTSET");
  layer.params.set("pads", pads);
  editor.replace_input(layer, 0, std::string(pad->inputs[0]));
}

}  // namespace softneuro
