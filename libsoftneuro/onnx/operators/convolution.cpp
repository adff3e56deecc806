// The operators with a sliding window: convolutions and pools.
#include "convolution.hpp"

namespace softneuro::onnx {

std::vector<Node::Rename> window_attributes(std::initializer_list<Node::Rename> others) {
  std::vector<Node::Rename> attributes{{"kernel_shape", "kernel"}, "strides", "dilations", "pads", "auto_pad"};
  attributes.insert(attributes.end(), others);
  return attributes;
}

std::string_view conv_type(Node& node, const std::string& weight) {
  const std::optional<Shape> shape = node.shape(weight);
  const int64_t group = node.integer("group", 1);
  if (shape && shape->size() == 4 && group > 1 && (*shape)[0] == group && (*shape)[1] == 1) return "depthwise_conv2";
  const bool is_planar =
      node.rank(weight) == 4 || node.rank(node.input(0)) == 4 || node.ints("kernel_shape", {}).size() == 2;
  return is_planar ? "conv2" : "conv";
}

namespace {

void import_conv(Node& node) {
  node.finish(conv_type(node, node.input(1)), node.inputs(), node.params(window_attributes({"group"})));
}

void import_deform_conv(Node& node) {
  node.finish("deform_conv",
              {node.input(0), node.input(1), node.optional_input(3), node.input(2), node.optional_input(4)},
              node.params(window_attributes({"group", "offset_group"})));
}

const OperatorRegistration kRegistration{
    {"Conv", import_conv},
    {"ConvTranspose", one_to_one("conv_transpose", window_attributes({"group", "output_padding", "output_shape"}))},
    {"DeformConv", import_deform_conv},
    {"Col2Im", one_to_one("col2im", {"strides", "dilations", "pads"})},
    {"MaxPool", one_to_one("max_pool", window_attributes({"ceil_mode", "storage_order"}))},
    {"AveragePool", one_to_one("average_pool", window_attributes({"ceil_mode", "count_include_pad"}))},
    {"LpPool", one_to_one("lp_pool", window_attributes({"ceil_mode", "p"}))},
    {"GlobalMaxPool", one_to_one("global_max_pool")},
    {"GlobalAveragePool", one_to_one("global_average_pool")},
    {"GlobalLpPool", one_to_one("global_lp_pool", {"p"})},
    {"MaxUnpool", one_to_one("max_unpool", {{"kernel_shape", "kernel"}, "strides", "pads"})},
};

}  // namespace
}  // namespace softneuro::onnx
