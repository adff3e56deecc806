#include "passes/simplify/editor.hpp"

#include <algorithm>
#include <utility>

#include "layers/validate.hpp"

namespace softneuro {
namespace {

/// A removed layer stays in place without a type, so that pointers to the others hold.
bool is_removed(const Layer& layer) { return layer.type.empty(); }

}  // namespace

Editor::Editor(Net& net, const Texts& keep) : net_(net) {
  for (const std::string& tensor : keep) uses_[tensor].kept = true;
  Texts all;
  for (const auto& [name, value] : net.weights) {
    facts_.add_constant(name, value);
    all.push_back(name);
  }
  for (const Port& port : net.inputs()) facts_.add_port(port);
  for (Layer& layer : net.layers) {
    acquire(layer.inputs);
    for (const std::string& output : layer.outputs) {
      if (!output.empty()) uses_[all.emplace_back(output)].producer = &layer;
    }
  }
  acquire(all);
  release(std::move(all));
}

void Editor::sweep(const Rewrite& rewrite) {
  for (Layer& layer : net_.layers) {
    if (!is_removed(layer) && !facts_gathered_) facts_.add_layer(layer);
    if (!is_removed(layer)) rewrite(*this, layer);
  }
  facts_gathered_ = true;
}

void Editor::finish() { std::erase_if(net_.layers, is_removed); }

const Tensor* Editor::weight(const std::string& tensor) const {
  const auto found = net_.weights.find(tensor);
  return found == net_.weights.end() ? nullptr : &found->second;
}

Layer* Editor::producer(const std::string& tensor, std::string_view type) const {
  Layer* layer = tensor.empty() ? nullptr : uses_.at(tensor).producer;
  return layer != nullptr && (type.empty() || layer->type == type) ? layer : nullptr;
}

Layer* Editor::private_producer(const std::string& tensor, std::string_view type) const {
  Layer* layer = producer(tensor, type);
  return layer != nullptr && uses_.at(tensor).readers == 1 && !is_kept(tensor) ? layer : nullptr;
}

std::string Editor::add_weight(const std::string& wish, const Tensor& value) {
  const std::string name = fresh_name(wish);
  facts_.add_constant(name, value);
  return net_.add_weight(name, value);
}

void Editor::replace(Layer& layer, std::string_view type, Texts inputs, Params params) {
  acquire(inputs);
  layer.type = type;
  layer.params = std::move(params);
  std::swap(layer.inputs, inputs);
  complete_layer(layer);
  release(std::move(inputs));
}

void Editor::replace_input(Layer& layer, size_t index, const std::string& tensor) {
  acquire({tensor});
  release({std::exchange(layer.inputs[index], tensor)});
}

void Editor::replace_by_weights(Layer& layer, const std::vector<Tensor>& values) {
  const Layer removed = std::exchange(layer, {});
  for (size_t i = 0; i < removed.outputs.size(); ++i) {
    const std::string& output = removed.outputs[i];
    if (!is_needed(output)) continue;
    uses_.at(output).producer = nullptr;
    facts_.add_constant(net_.add_weight(output, values[i]), values[i]);
  }
  release(removed.inputs);
}

void Editor::merge_into_producer(Layer& layer) {
  const Layer removed = std::exchange(layer, {});
  Layer* source = std::exchange(uses_.at(removed.inputs[0]), {}).producer;
  std::ranges::replace(source->outputs, removed.inputs[0], removed.outputs[0]);
  if (source->name == removed.inputs[0]) source->name = removed.name;
  uses_.at(removed.outputs[0]).producer = source;
}

void Editor::rename_output(Layer& layer, Layer& reader) {
  const std::string name = fresh_name(layer.outputs[0]);
  const std::string old_name = std::exchange(layer.outputs[0], name);
  uses_.at(name) = std::exchange(uses_.at(old_name), {});
  std::ranges::replace(reader.inputs, old_name, name);
  facts_.forget(old_name);
  facts_.add_layer(layer);
}

std::string Editor::fresh_name(const std::string& wish) {
  std::string name = wish;
  for (size_t suffix = uses_.size(); !uses_.try_emplace(name).second; ++suffix) {
    name = format_text("{}#{}", wish, suffix);
  }
  return name;
}

void Editor::acquire(const Texts& tensors) {
  for (const std::string& tensor : tensors) {
    if (!tensor.empty()) ++uses_[tensor].readers;
  }
}

void Editor::release(Texts tensors) {
  while (!tensors.empty()) {
    const std::string tensor = std::move(tensors.back());
    tensors.pop_back();
    if (tensor.empty()) continue;
    Use& use = uses_.at(tensor);
    if (--use.readers > 0 || use.kept) continue;
    if (use.producer == nullptr) {
      net_.weights.erase(tensor);
      facts_.forget(tensor);
    } else if (Layer& layer = *use.producer;
               layer.type != "source" &&
               std::ranges::none_of(layer.outputs, [&](const auto& y) { return is_needed(y); })) {
      tensors.insert(tensors.end(), layer.inputs.begin(), layer.inputs.end());
      for (const std::string& output : layer.outputs) facts_.forget(output);
      layer = {};
    }
  }
}

bool Editor::is_needed(const std::string& tensor) const {
  return !tensor.empty() && (uses_.at(tensor).readers > 0 || is_kept(tensor));
}

}  // namespace softneuro
