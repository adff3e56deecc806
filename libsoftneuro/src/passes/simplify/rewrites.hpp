// Each rewrite looks at a bounded number of layers, so that a sweep takes linear time.
#pragma once

#include "passes/simplify/editor.hpp"

namespace softneuro {

inline bool is_convolution(const Layer& layer) {
  return layer.type == "conv2" || layer.type == "depthwise_conv2" || layer.type == "conv";
}

/// Reads past layers that change nothing.
void remove_identity(Editor& editor, Layer& layer);
/// Computes a layer of weights and fixed shapes, unless the result is much larger than they are.
void fold_constant(Editor& editor, Layer& layer);
/// A product with a constant matrix becomes `dense`.
Editor::Rewrite matmul_to_dense();
/// Finds gelu, silu and hard_swish in plain arithmetic.
void recognize_activation(Editor& editor, Layer& layer);
/// Finds rms_norm and layer_norm over the last axis, with a scale of one. fold_affine then brings in the real one.
void recognize_norm(Editor& editor, Layer& layer);
/// Moves padding with zeros into the convolution that follows.
void fold_pad(Editor& editor, Layer& layer);
/// Turns dense, permute, mul (as in ConvNeXt) into dense, mul, permute, for fold_affine. Likewise with add.
void hoist_affine(Editor& editor, Layer& layer);
/// Moves batch_norm, or arithmetic with a constant for each channel, into the weights of the layer before.
void fold_affine(Editor& editor, Layer& layer);

}  // namespace softneuro
