// What the rewrites edit a Net through.
//
// A rewrite looks at one layer and back along its inputs, and replaces that layer by one that gives the same value
// under the same name. The editor counts each tensor's readers and removes whatever loses its last one. So a rewrite
// can't harm a second reader, and asks for a private producer only so as not to compute something twice.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "layers/facts.hpp"

namespace softneuro {

class Editor {
 public:
  /// Removes the layers and weights that neither a sink nor `keep` needs.
  Editor(Net& net, const Texts& keep);

  using Rewrite = std::function<void(Editor&, Layer&)>;
  /// Applies a rewrite to each layer in order. The first sweep also gathers the facts, layer by layer.
  void sweep(const Rewrite& rewrite);
  /// Takes the removed layers out of the Net. The editor is then spent.
  void finish();

  const TensorFacts& facts() const { return facts_; }
  /// Null unless the tensor is a weight.
  const Tensor* weight(const std::string& tensor) const;
  /// Null unless a layer of that type makes the tensor. Any type will do if none is given.
  Layer* producer(const std::string& tensor, std::string_view type = {}) const;
  /// As `producer`, but null too unless exactly one layer reads the tensor, once, and it isn't to be kept.
  Layer* private_producer(const std::string& tensor, std::string_view type = {}) const;
  bool is_kept(const std::string& tensor) const { return uses_.at(tensor).kept; }

  /// Returns the weight's name, which starts with `wish`.
  std::string add_weight(const std::string& wish, const Tensor& value);
  /// The layer keeps its name and outputs.
  void replace(Layer& layer, std::string_view type, Texts inputs, Params params = {});
  void replace_input(Layer& layer, size_t index, const std::string& tensor);
  void replace_by_weights(Layer& layer, const std::vector<Tensor>& values);
  /// Removes a layer with one input and output, whose private producer takes over the output's name.
  void merge_into_producer(Layer& layer);
  /// Gives a fresh name to the output of a private producer that now computes something else.
  void rename_output(Layer& layer, Layer& reader);

 private:
  struct Use {
    Layer* producer = nullptr;
    size_t readers = 0;
    bool kept = false;
  };

  std::string fresh_name(const std::string& wish);
  void acquire(const Texts& tensors);
  void release(Texts tensors);
  bool is_needed(const std::string& tensor) const;

  Net& net_;
  std::unordered_map<std::string, Use> uses_;
  TensorFacts facts_;
  bool facts_gathered_ = false;
};

}  // namespace softneuro
