// What can be known of a Net's tensors before any input is given.
//
// The shape rules need sizes, so every dynamic axis gets an example size. Types and ranks that follow from the
// examples hold for all inputs; shapes and values count as known only where no example went into them.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "layers/layer_type.hpp"

namespace softneuro {

class TensorFacts {
 public:
  void add_constant(const std::string& tensor, const Tensor& value);
  void add_port(const Port& port);
  /// Derives the outputs' facts from the inputs'. The layer is complete. If it can't run, they stay unknown.
  void add_layer(const Layer& layer);
  /// Weights, sources and layers of a complete Net. Sources that are known already keep their facts.
  void add_net(const Net& net);
  /// Has no effect if the type is known.
  void suggest_dtype(const std::string& tensor, DType dtype);
  /// Lets go of a tensor's value.
  void forget(const std::string& tensor) { facts_.erase(tensor); }

  /// Null unless the tensor is a constant or a small result of constants and fixed shapes.
  const Tensor* constant(const std::string& tensor) const;
  std::optional<DType> dtype(const std::string& tensor) const { return find(tensor).dtype; }
  std::optional<int> rank(const std::string& tensor) const;
  std::optional<Shape> shape(const std::string& tensor) const;
  /// The shape that the example sizes give. Null if the rank is unknown.
  const Shape* example_shape(const std::string& tensor) const;
  /// The layer's resolved parameters, if the ranks are known and what it reads while planning is constant. Those that
  /// depend on sizes, as SAME padding does, hold only for the examples.
  std::optional<Params> resolved_params(const Layer& layer) const;

 private:
  struct Facts {
    std::optional<DType> dtype = {};
    std::optional<Shape> example_shape = {};
    Tensor example_value = {};
    bool fixed_shape = false;
    bool fixed_value = false;
  };

  const Facts& find(const std::string& tensor) const;
  bool rank_follows_from_examples(const Layer& layer, const LayerType& type) const;
  /// `strides` gets what the views borrow.
  std::vector<TensorView> example_views(const Layer& layer, const LayerType& type, std::vector<Strides>& strides) const;
  void infer(const Layer& layer, const LayerType& type);

  std::unordered_map<std::string, Facts> facts_;
};

}  // namespace softneuro
