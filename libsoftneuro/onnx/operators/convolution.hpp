// What the quantised convolutions and pools share with the floating-point ones.
#pragma once

#include "operator.hpp"

namespace softneuro::onnx {

/// The attributes that place a sliding window, and `others`.
std::vector<Node::Rename> window_attributes(std::initializer_list<Node::Rename> others);

/// The most specific layer type that the node is known to fit, given the tensor that has its weight's shape.
std::string_view conv_type(Node& node, const std::string& weight);

}  // namespace softneuro::onnx
