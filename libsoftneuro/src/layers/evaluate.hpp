// One layer at a time, outside any plan: for shape inference and for folding constants.
#pragma once

#include <span>
#include <vector>

#include "layers/layer_type.hpp"

namespace softneuro {

/// The type that a naive routine computes in where the graph has `dtype`.
DType naive_dtype(const LayerType& type, DType dtype);

/// A layer, specialised for the shapes of its inputs.
struct Inferred {
  Params params;  ///< resolved
  TensorTypes outputs;
};

/// Preconditions: the layer is complete, its type has a shape rule, and there is a view for each of its inputs.
Inferred infer_layer(const Layer& layer, const LayerType& type, std::span<const TensorView> inputs);

/// Computes the outputs with the naive routine. The inputs are dense and row-major, with data unless kShapeOnly.
std::vector<Tensor> evaluate_layer(const Layer& layer, const LayerType& type, std::span<const TensorView> inputs,
                                   const Inferred& inferred);

/// Completes, infers and computes any layer that has no subnet. Left-out inputs are undefined tensors.
std::vector<Tensor> evaluate_layer(Layer layer, std::span<const Tensor> inputs);

}  // namespace softneuro
