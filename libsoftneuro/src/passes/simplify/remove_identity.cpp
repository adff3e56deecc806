#include "passes/simplify/rewrites.hpp"

namespace softneuro {
namespace {

bool changes_nothing(const Editor& editor, const Layer& layer) {
  if (layer.type == "concat") return layer.inputs.size() == 1;
  return layer.type == "cast" && editor.facts().dtype(layer.inputs[0]) == parse_dtype(layer.params.text("to"));
}

}  // namespace

void remove_identity(Editor& editor, Layer& layer) {
  for (size_t i = 0; i < layer.inputs.size(); ++i) {
    if (const Layer* identity = editor.producer(layer.inputs[i], "identity")) {
      editor.replace_input(layer, i, std::string(identity->inputs[0]));
    }
  }
  if (changes_nothing(editor, layer)) editor.replace(layer, "identity", layer.inputs);
  if (layer.type != "identity") return;
  // Where there is a choice, the later name survives: the earlier is often one that import made up.
  const Layer* producer = editor.private_producer(layer.inputs[0]);
  if (producer != nullptr && producer->type != "source") editor.merge_into_producer(layer);
}

}  // namespace softneuro
