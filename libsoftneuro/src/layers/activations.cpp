// Activation functions. NaN passes through all but those that are defined by a threshold.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "layers/elementwise.hpp"
#include "layers/scalar_math.hpp"

namespace softneuro::elementwise {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class T>
T sigmoid(T x) {
  return 1 / (1 + std::exp(-x));
}

template <class T>
T softplus(T x) {
  return log_add_exp(x, T{0});
}

template <class T>
T clip(T x, T low, T high) {
  return minimum(maximum(x, low), high);
}

template <class T>
T leaky_relu(T x, T slope) {
  return is_negative(x) ? static_cast<T>(wrapping(x) * wrapping(slope)) : x;
}

template <class T>
T elu(T x, T alpha) {
  return x < 0 ? alpha * std::expm1(x) : x;
}

template <class T>
T shrink(T x, T lambda, T bias) {
  if (x < -lambda) return x + bias;
  return x > lambda ? x - bias : 0;
}

/// Written with erfc, which unlike 1 + erf keeps its precision for negative x.
template <class T>
T gelu(T x) {
  return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<T>);
}

/// (1 + tanh(u)) / 2 is sigmoid(2 u).
template <class T>
T tanh_gelu(T x) {
  constexpr T kScale = 2 * std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
  return x * sigmoid(kScale * (x + (T(0.044715) * x * x * x)));
}

LayerType define_gelu() {
  static const LayerType kExact =
      unary<kReal>("gelu", "x times the normal distribution function of x; `approximate` is none or tanh",
                   [](auto x) { return gelu(x); });
  static const LayerType kTanh = unary<kReal>("gelu", "", [](auto x) { return tanh_gelu(x); });
  LayerType type = kExact;
  type.params.push_back({"approximate", "none"});
  type.infer = [](const Operands& operands) {
    const std::string& form = operands.params.text("approximate");
    SN_CHECK(form == "none" || form == "tanh", "'approximate' must be none or tanh, not '{}'", form);
    return kExact.infer(operands);
  };
  type.run = [](const Operands& operands, Outputs outputs) {
    (operands.params.text("approximate") == "tanh" ? kTanh : kExact).run(operands, outputs);
  };
  return type;
}

LayerType define_clip() {
  LayerType type = unary<kAny>(
      "clip", "Limits x to [`min`, `max`]; where the bounds cross, `max` wins",
      [](auto x, auto low, auto high) { return clip(x, low, high); }, Coefficient{"min", -kInfinity},
      Coefficient{"max", kInfinity});
  type.resolve = [](const Operands& operands, Params& resolved) {
    if (operands[0].dtype != DType::kUInt64) return;
    // A negative bound would wrap in the compute type.
    for (const char* bound : {"min", "max"}) resolved.set(bound, std::max(operands.params.real(bound), 0.0));
  };
  return type;
}

const LayerRegistration kRegistration{
    unary<kAny>("relu", "max(x, 0)", []<class T>(T x) { return maximum(x, T{0}); }),
    define_clip(),
    unary<kReal>(
        "leaky_relu", "x, or alpha * x below zero", [](auto x, auto alpha) { return leaky_relu(x, alpha); },
        Coefficient{"alpha", 0.01}),
    define<kNumbers>("prelu", "x, or slope * x below zero", {"x", "slope"},
                     [](auto x, auto slope) { return leaky_relu(x, slope); }),
    unary<kReal>(
        "thresholded_relu", "x above alpha, and 0 elsewhere", [](auto x, auto alpha) { return x > alpha ? x : 0; },
        Coefficient{"alpha", 1}),
    unary<kTruncated>(
        "shrink", "x moved towards zero by `bias`, or 0 if it is within `lambd` of zero",
        [](auto x, auto lambda, auto bias) { return shrink(x, lambda, bias); }, Coefficient{"lambd", 0.5},
        Coefficient{"bias", 0}),
    unary<kReal>(
        "elu", "x, or alpha * (exp(x) - 1) below zero", [](auto x, auto alpha) { return elu(x, alpha); },
        Coefficient{"alpha", 1}),
    unary<kReal>(
        "selu", "gamma * elu(x)", [](auto x, auto alpha, auto gamma) { return gamma * elu(x, alpha); },
        Coefficient{"alpha", 1.6732632423543772}, Coefficient{"gamma", 1.0507009873554805}),
    unary<kReal>(
        "celu", "x, or alpha * (exp(x / alpha) - 1) below zero",
        [](auto x, auto alpha) { return x < 0 ? alpha * std::expm1(x / alpha) : x; }, Coefficient{"alpha", 1}),
    unary<kReal>("sigmoid", "1 / (1 + exp(-x))", [](auto x) { return sigmoid(x); }),
    unary<kReal>("silu", "x * sigmoid(x)", [](auto x) { return x * sigmoid(x); }),
    unary<kReal>(
        "swish", "x * sigmoid(alpha * x)", [](auto x, auto alpha) { return x * sigmoid(alpha * x); },
        Coefficient{"alpha", 1}),
    unary<kReal>(
        "hard_sigmoid", "alpha * x + beta, limited to [0, 1]",
        []<class T>(T x, T alpha, T beta) { return clip<T>((alpha * x) + beta, 0, 1); }, Coefficient{"alpha", 0.2},
        Coefficient{"beta", 0.5}),
    unary<kReal>("hard_swish", "x times x / 6 + 1 / 2, the latter limited to [0, 1]",
                 []<class T>(T x) { return x * clip<T>((x / 6) + T(0.5), 0, 1); }),
    unary<kReal>("softplus", "log(1 + exp(x))", [](auto x) { return softplus(x); }),
    unary<kReal>("softsign", "x / (1 + abs(x))", [](auto x) { return x / (1 + std::abs(x)); }),
    unary<kReal>("mish", "x * tanh(softplus(x))", [](auto x) { return x * std::tanh(softplus(x)); }),
    define_gelu(),
};

}  // namespace
}  // namespace softneuro::elementwise
