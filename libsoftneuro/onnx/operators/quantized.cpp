// The quantised operators. Each QLinear operator becomes dequantize, the float32 layer and quantize: the one form that
// integer routines have to recognise. Most of their tensors come as three inputs: values, scale and zero point.
#include <algorithm>
#include <numeric>

#include "convolution.hpp"

namespace softneuro::onnx {
namespace {

/// Copies an attribute that names a type. 0 leaves the choice to the inputs.
void set_dtype(Node& node, std::string_view attribute, Params& params, std::string_view param) {
  const int64_t code = node.integer(attribute, 0);
  if (code != 0) params.set(param, std::string(name_of(dtype_from_onnx(code))));
}

Params granularity_and_type(Node& node) {
  Params params = node.params({"axis", "block_size"});
  set_dtype(node, "output_dtype", params, "to");
  return params;
}

void import_quantize(Node& node) {
  Params params = granularity_and_type(node);
  set_dtype(node, "precision", params, "precision");
  node.ignore("saturate");  // for float8 only
  node.finish("quantize", {node.input(0), node.input(1), node.optional_input(2)}, params);
}

void import_dequantize(Node& node) {
  node.finish("dequantize", {node.input(0), node.input(1), node.optional_input(2)}, granularity_and_type(node));
}

void import_dynamic_quantize(Node& node) {
  const Texts chosen = node.add_multiple("choose_quantization", {node.input(0)}, {}, 2);
  node.set_output(0, node.add("quantize", {node.input(0), chosen[0], chosen[1]}));
  node.set_output(1, chosen[0]);
  node.set_output(2, chosen[1]);
}

/// The real values of the three inputs from `first` on.
std::string dequantized(Node& node, size_t first, int64_t axis = 1) {
  return node.add("dequantize", {node.input(first), node.input(first + 1), node.optional_input(first + 2)},
                  {{"axis", axis}, {"to", "float32"}});
}

/// Quantises by input `scale` and the zero point after it. Without a zero point, the type is that of input 0.
void finish_quantized(Node& node, const std::string& y, size_t scale) {
  std::string zero_point = node.optional_input(scale + 1);
  if (zero_point.empty()) zero_point = node.add("cast_like", {node.add_ints({0}), node.input(0)});
  node.finish("quantize", {y, node.input(scale), zero_point}, {{"precision", "float32"}});
}

/// An int32 bias is in units of the product of the two factors' scales, which are inputs 1 and 4.
std::string dequantized_bias(Node& node, size_t bias) {
  if (!node.has_input(bias)) return "";
  return node.add("dequantize", {node.input(bias), node.add("mul", {node.input(1), node.input(4)})},
                  {{"axis", -1}, {"to", "float32"}});
}

/// Applies `layer` to a channels-first view of x, whatever the node's `channels_last` says.
std::string with_channels_first(Node& node, const std::string& x, std::optional<int> rank,
                                const std::function<std::string(const std::string&)>& layer) {
  if (node.integer("channels_last", 0) == 0) return layer(x);
  SN_CHECK(rank.value_or(0) >= 3, "channels_last needs an input of a known rank, 3 or more");
  Ints to_first(*rank);
  std::iota(to_first.begin(), to_first.end(), 0);
  Ints to_last = to_first;
  std::rotate(to_first.begin() + 1, to_first.end() - 1, to_first.end());
  std::rotate(to_last.begin() + 1, to_last.begin() + 2, to_last.end());
  return node.add("permute", {layer(node.add("permute", {x}, {{"axes", to_first}}))}, {{"axes", to_last}});
}

std::string add_conv(Node& node, const std::string& x, const std::string& weight, const std::string& bias) {
  return node.add(conv_type(node, weight), {x, weight, bias}, node.params(window_attributes({"group"})));
}

void import_conv(Node& node) {
  const std::string weight = dequantized(node, 3, 0);
  const std::string y = with_channels_first(node, dequantized(node, 0), node.rank(node.input(3)), [&](const auto& x) {
    return add_conv(node, x, weight, dequantized_bias(node, 8));
  });
  finish_quantized(node, y, 6);
}

void import_matmul(Node& node) {
  finish_quantized(node, node.add("matmul", {dequantized(node, 0, -2), dequantized(node, 3, -1)}), 6);
}

/// Its `alpha` scales the bias too. Without an output scale, the result stays float32.
void import_gemm(Node& node) {
  const auto transposed = [&](const std::string& x) { return node.add("permute", {x}, {{"axes", Ints{1, 0}}}); };
  const std::string a = node.integer("transA", 0) != 0 ? transposed(dequantized(node, 0)) : dequantized(node, 0);
  std::string y = node.integer("transB", 0) != 0 ? node.add("dense", {a, dequantized(node, 3, 0)})
                                                 : node.add("matmul", {a, dequantized(node, 3, 1)});
  if (node.has_input(6)) {
    // The bias may broadcast along the axis that the scale varies on, which dequantize doesn't allow.
    const std::string unit = node.add("mul", {node.input(1), node.input(4)});
    y = node.add("add", {y, node.add("mul", {node.add("cast", {node.input(6)}, {{"to", "float32"}}), unit})});
  }
  const auto alpha = static_cast<float>(node.real("alpha", 1));
  if (alpha != 1) y = node.add("mul", {y, node.add_constant(Tensor::scalar(alpha))});
  node.has_input(7) ? finish_quantized(node, y, 7) : node.set_output(0, y);
}

/// Factor 0 or 1 of MatMulInteger or ConvInteger, less its zero point.
std::string centred(Node& node, size_t factor, int64_t axis, const char* dtype) {
  return node.add("dequantize", {node.input(factor), "", node.optional_input(factor + 2)},
                  {{"axis", axis}, {"to", dtype}});
}

void import_matmul_integer(Node& node) {
  node.finish("matmul", {centred(node, 0, -2, "int32"), centred(node, 1, -1, "int32")});
}

/// float64 holds any sum of fewer than 2^37 such products exactly.
void import_conv_integer(Node& node) {
  const std::string sums = add_conv(node, centred(node, 0, 1, "float64"), centred(node, 1, 0, "float64"), "");
  node.finish("cast", {sums}, {{"to", "int32"}});
}

Mapping unary(std::string_view type, const std::vector<Node::Rename>& attributes = {}) {
  return
      [=](Node& node) { finish_quantized(node, node.add(type, {dequantized(node, 0)}, node.params(attributes)), 3); };
}

Mapping binary(std::string_view type) {
  return [=](Node& node) { finish_quantized(node, node.add(type, {dequantized(node, 0), dequantized(node, 3)}), 6); };
}

Mapping pool(std::string_view type, const std::vector<Node::Rename>& attributes = {}) {
  return [=](Node& node) {
    const auto layer = [&](const std::string& x) { return node.add(type, {x}, node.params(attributes)); };
    finish_quantized(node, with_channels_first(node, dequantized(node, 0), node.rank(node.input(0)), layer), 3);
  };
}

/// The attribute `opset` is that of the Softmax which it replaces: before 13, that spans all axes from `axis` on.
void import_softmax(Node& node) {
  const std::string x = dequantized(node, 0);
  const Params axis{{"axis", node.integer("axis", -1)}};
  if (node.integer("opset") >= 13) return finish_quantized(node, node.add("softmax", {x}, axis), 3);
  const std::string rows = node.add("softmax", {node.add("flatten", {x}, axis)}, {{"axis", 1}});
  finish_quantized(node, node.add("reshape", {rows, node.add("shape", {x})}, {{"allow_zero", 1}}), 3);
}

void import_reduce_mean(Node& node) {
  const Texts inputs{dequantized(node, 0), node.add_ints(node.ints("axes"))};
  finish_quantized(node, node.add("reduce_mean", inputs, {{"keep_dims", node.integer("keepdims", 1)}}), 3);
}

void import_concat(Node& node) {
  Texts parts;
  for (size_t first = 2; first < node.inputs().size(); first += 3) parts.push_back(dequantized(node, first));
  node.finish("quantize", {node.add("concat", parts, node.params({"axis"})), node.input(0), node.input(1)});
}

void import_where(Node& node) {
  const std::string y = node.add("where", {node.input(0), dequantized(node, 1), dequantized(node, 4)});
  node.finish("quantize", {y, node.input(7), node.input(8)});
}

const OperatorRegistration kRegistration{
    {"QuantizeLinear", import_quantize},
    {"DequantizeLinear", import_dequantize},
    {"DynamicQuantizeLinear", import_dynamic_quantize},
    {"QLinearConv", import_conv},
    {"QLinearMatMul", import_matmul},
    {"ConvInteger", import_conv_integer},
    {"MatMulInteger", import_matmul_integer},
    {"QuantizeLinear", import_quantize, kMicrosoftDomain},
    {"DequantizeLinear", import_dequantize, kMicrosoftDomain},
    {"QLinearConv", import_conv, kMicrosoftDomain},
    {"QGemm", import_gemm, kMicrosoftDomain},
    {"QLinearAdd", binary("add"), kMicrosoftDomain},
    {"QLinearMul", binary("mul"), kMicrosoftDomain},
    {"QLinearSigmoid", unary("sigmoid"), kMicrosoftDomain},
    {"QLinearLeakyRelu", unary("leaky_relu", {"alpha"}), kMicrosoftDomain},
    {"QLinearAveragePool", pool("average_pool", window_attributes({"ceil_mode", "count_include_pad"})),
     kMicrosoftDomain},
    {"QLinearGlobalAveragePool", pool("global_average_pool"), kMicrosoftDomain},
    {"QLinearSoftmax", import_softmax, kMicrosoftDomain},
    {"QLinearReduceMean", import_reduce_mean, kMicrosoftDomain},
    {"QLinearConcat", import_concat, kMicrosoftDomain},
    {"QLinearWhere", import_where, kMicrosoftDomain},
};

}  // namespace
}  // namespace softneuro::onnx
