// Arithmetic, logic, functions, activations and casts.
#include <cmath>
#include <limits>

#include "layers/indices.hpp"
#include "operator.hpp"

namespace softneuro::onnx {
namespace {

/// A layer whose second operand lines up with the first from `axis` on, not with its last axes.
void finish_aligned(Node& node, std::string_view type, int64_t axis, Params params) {
  const std::string& a = node.input(0);
  const std::string& b = node.input(1);
  const std::optional<int> a_rank = node.rank(a);
  const std::optional<int> b_rank = node.rank(b);
  if (a_rank && b_rank) {
    Ints trailing;
    for (int i = *b_rank; i < *a_rank - normalize_axis(axis, *a_rank); ++i) trailing.push_back(i);
    node.finish(type, {a, node.add("unsqueeze", {b, node.add_ints(trailing)})}, std::move(params));
    return;
  }
  // With all axes reversed, the usual broadcasting lines up the first axes, whatever the ranks.
  SN_CHECK(axis >= 0 && axis < int64_t{kMaxRank}, "axis {} is out of range for an input of unknown rank", axis);
  const std::string shifted = node.add("unsqueeze", {b, node.add_ints(all_axes(static_cast<int>(axis)))});
  const Texts reversed{node.add("permute", {a}), node.add("permute", {shifted})};
  node.finish("permute", {node.add(type, reversed, std::move(params))});
}

/// Before opset 7, broadcasting was asked for by attributes.
Mapping binary(std::string_view type, const Params& params = {}) {
  return [=](Node& node) {
    if (node.opset() < 7) {
      node.ignore("axis");
      if (node.integer("broadcast", 0) != 0 && node.has("axis")) {
        finish_aligned(node, type, node.integer("axis"), params);
        return;
      }
    }
    node.finish(type, node.inputs(), params);
  };
}

/// Before opset 7, a slope of rank 1 has a value for each channel.
void import_prelu(Node& node) {
  if (node.opset() < 7) {
    const std::optional<int> slope_rank = node.rank(node.input(1));
    SN_CHECK(slope_rank.has_value(), "before opset 7, the rank of the slope must be known");
    if (slope_rank == 1 && node.rank(node.input(0)) != 1) {
      finish_aligned(node, "prelu", 1, {});
      return;
    }
  }
  node.finish("prelu", node.inputs());
}

/// Combines all the inputs, two at a time.
std::string fold(Node& node, std::string_view type, const Texts& inputs) {
  std::string result = inputs[0];
  for (size_t i = 1; i < inputs.size(); ++i) result = node.add(type, {result, inputs[i]});
  return result;
}

Mapping variadic(std::string_view type) {
  return [=](Node& node) {
    node.set_output(0, node.inputs().size() > 1 ? fold(node, type, node.inputs()) : node.input(0));
  };
}

/// Sums in float32 at least, as float16 could overflow.
void import_mean(Node& node) {
  const std::string& first = node.input(0);
  const bool is_half = node.dtype(first) == DType::kFloat16 || node.dtype(first) == DType::kBFloat16;
  Texts inputs = node.inputs();
  for (std::string& input : inputs) input = is_half ? node.add("cast", {input}, {{"to", "float32"}}) : input;
  const std::string count = node.add_constant(Tensor::scalar(std::ssize(inputs)));
  const std::string mean = node.add("div", {fold(node, "add", inputs), count});
  node.set_output(0, is_half ? node.add("cast_like", {mean, first}) : mean);
}

void import_mod(Node& node) { node.finish(node.integer("fmod", 0) != 0 ? "fmod" : "mod", node.inputs()); }

void import_bit_shift(Node& node) {
  const std::string direction = node.text("direction");
  SN_CHECK(direction == "LEFT" || direction == "RIGHT", "'direction' must be LEFT or RIGHT, not '{}'", direction);
  node.finish(direction == "LEFT" ? "shift_left" : "shift_right", node.inputs());
}

/// The value of a bound of Clip, if it is a constant that a parameter holds exactly.
std::optional<double> constant_bound(const Node& node, size_t input, double unbounded) {
  if (!node.has_input(input)) return unbounded;
  const Tensor* bound = node.constant(node.input(input));
  if (bound == nullptr || bound->count() != 1) return std::nullopt;
  const double value = bound->converted(DType::kFloat64).values<double>()[0];
  const bool exact = is_floating(bound->dtype()) ? !std::isnan(value) : std::abs(value) < 0x1p53;
  return exact ? std::optional(value) : std::nullopt;
}

void import_clip(Node& node) {
  std::string x = node.input(0);
  if (node.opset() < 11) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    node.finish("clip", {x}, {{"min", node.real("min", -kLargest)}, {"max", node.real("max", kLargest)}});
    return;
  }
  const std::optional<double> low = constant_bound(node, 1, -std::numeric_limits<double>::infinity());
  const std::optional<double> high = constant_bound(node, 2, std::numeric_limits<double>::infinity());
  if (low && high) {
    node.finish("clip", {x}, {{"min", *low}, {"max", *high}});
    return;
  }
  if (node.has_input(1)) x = node.add("max", {x, node.input(1)});
  if (node.has_input(2)) x = node.add("min", {x, node.input(2)});
  node.set_output(0, x);
}

void import_swish(Node& node) {
  const double alpha = node.real("alpha", 1);
  node.finish(alpha == 1 ? "silu" : "swish", node.inputs(), alpha == 1 ? Params{} : Params{{"alpha", alpha}});
}

Params cast_params(DType dtype) { return {{"to", std::string(name_of(dtype))}}; }

/// They apply to 8-bit floats only.
void ignore_rounding(Node& node) {
  node.ignore("saturate");
  node.ignore("round_mode");
}

void import_cast(Node& node) {
  ignore_rounding(node);
  node.finish("cast", node.inputs(), cast_params(dtype_from_onnx(node.integer("to"))));
}

void import_cast_like(Node& node) {
  ignore_rounding(node);
  if (const std::optional<DType> dtype = node.dtype(node.input(1))) {
    node.finish("cast", {node.input(0)}, cast_params(*dtype));
  } else {
    node.finish("cast_like", node.inputs());
  }
}

void import_bit_cast(Node& node) {
  node.finish("bit_cast", node.inputs(), cast_params(dtype_from_onnx(node.integer("to"))));
}

const OperatorRegistration kRegistration{
    {"Add", binary("add")},
    {"Sub", binary("sub")},
    {"Mul", binary("mul")},
    {"Div", binary("div")},
    {"Pow", binary("pow", {{"keep_type", 1}})},
    {"Mod", import_mod},
    {"Sum", variadic("add")},
    {"Max", variadic("max")},
    {"Min", variadic("min")},
    {"Mean", import_mean},

    {"Equal", binary("equal")},
    {"Greater", binary("greater")},
    {"GreaterOrEqual", one_to_one("greater_equal")},
    {"Less", binary("less")},
    {"LessOrEqual", one_to_one("less_equal")},
    {"IsNaN", one_to_one("is_nan")},
    {"IsInf", one_to_one("is_inf", {"detect_negative", "detect_positive"})},
    {"Not", one_to_one("not")},
    {"And", binary("and")},
    {"Or", binary("or")},
    {"Xor", binary("xor")},
    {"BitwiseNot", one_to_one("bitwise_not")},
    {"BitwiseAnd", one_to_one("bitwise_and")},
    {"BitwiseOr", one_to_one("bitwise_or")},
    {"BitwiseXor", one_to_one("bitwise_xor")},
    {"BitShift", import_bit_shift},
    {"Where", one_to_one("where")},

    {"Neg", one_to_one("neg")},
    {"Abs", one_to_one("abs")},
    {"Sign", one_to_one("sign")},
    {"Floor", one_to_one("floor")},
    {"Ceil", one_to_one("ceil")},
    {"Round", one_to_one("round")},
    {"Reciprocal", one_to_one("reciprocal")},
    {"Sqrt", one_to_one("sqrt")},
    {"Exp", one_to_one("exp")},
    {"Log", one_to_one("log")},
    {"Erf", one_to_one("erf")},
    {"Sin", one_to_one("sin")},
    {"Cos", one_to_one("cos")},
    {"Tan", one_to_one("tan")},
    {"Asin", one_to_one("asin")},
    {"Acos", one_to_one("acos")},
    {"Atan", one_to_one("atan")},
    {"Sinh", one_to_one("sinh")},
    {"Cosh", one_to_one("cosh")},
    {"Tanh", one_to_one("tanh")},
    {"Asinh", one_to_one("asinh")},
    {"Acosh", one_to_one("acosh")},
    {"Atanh", one_to_one("atanh")},

    {"Relu", one_to_one("relu")},
    {"Clip", import_clip},
    {"LeakyRelu", one_to_one("leaky_relu", {"alpha"})},
    {"PRelu", import_prelu},
    {"ThresholdedRelu", one_to_one("thresholded_relu", {"alpha"})},
    {"Shrink", one_to_one("shrink", {"lambd", "bias"})},
    {"Elu", one_to_one("elu", {"alpha"})},
    {"Selu", one_to_one("selu", {"alpha", "gamma"})},
    {"Celu", one_to_one("celu", {"alpha"})},
    {"Sigmoid", one_to_one("sigmoid")},
    {"Swish", import_swish},
    {"HardSigmoid", one_to_one("hard_sigmoid", {"alpha", "beta"})},
    {"HardSwish", one_to_one("hard_swish")},
    {"Softplus", one_to_one("softplus")},
    {"Softsign", one_to_one("softsign")},
    {"Mish", one_to_one("mish")},
    {"Gelu", one_to_one("gelu", {"approximate"})},

    {"Cast", import_cast},
    {"CastLike", import_cast_like},
    {"BitCast", import_bit_cast},
};

}  // namespace
}  // namespace softneuro::onnx
