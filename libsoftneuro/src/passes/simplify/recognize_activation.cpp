// Each of these activations is coefficient * x * gate(x).
#include <cmath>
#include <numbers>

#include "passes/simplify/arithmetic.hpp"
#include "passes/simplify/rewrites.hpp"

namespace softneuro {
namespace {

struct Gated {
  double coefficient;
  const std::string& x;
  const std::string& gate;
};

/// The gate is a layer of that type, applied to that polynomial of x.
bool applies(Formula& formula, const std::string& gate, std::string_view type, const std::string& x,
             const Cubic& inner) {
  const Layer* layer = formula.step(gate, type);
  return layer != nullptr && formula.near(formula.polynomial(layer->inputs[0], x), inner);
}

bool is_silu(Formula& formula, const Gated& gated) {
  return applies(formula, gated.gate, "sigmoid", gated.x, {0, 1}) && gated.coefficient == 1;
}

bool is_hard_swish(Formula& formula, const Gated& gated) {
  if (const Layer* gate = formula.step(gated.gate, "hard_sigmoid")) {
    return gate->inputs[0] == gated.x && gated.coefficient == 1 && formula.near(gate->params.real("alpha"), 1.0 / 6) &&
           gate->params.real("beta") == 0.5;
  }
  const Layer* clip = formula.step(gated.gate, "clip");
  if (clip == nullptr || clip->params.real("min") != 0) return false;
  const double top = clip->params.real("max");  // 6 or 1
  return top > 0 && applies(formula, gated.gate, "clip", gated.x, {top / 2, top / 6}) &&
         formula.near(gated.coefficient, 1 / top);
}

/// x / 2 * (1 + function(inner(x)))
bool is_gelu(Formula& formula, const Gated& gated, std::string_view function, const Cubic& inner) {
  const std::optional<Shifted> sum = formula.shifted(gated.gate);
  return sum && sum->shift == 1 && gated.coefficient == 0.5 && applies(formula, sum->tensor, function, gated.x, inner);
}

}  // namespace

void recognize_activation(Editor& editor, Layer& layer) {
  constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr Cubic kErfInner{0, 1 / std::numbers::sqrt2};
  constexpr Cubic kTanhInner{0, kRootOfTwoOverPi, 0, kRootOfTwoOverPi * 0.044715};

  Formula formula(editor);
  const Product product = formula.product(layer);
  if (product.factors.size() != 2) return;
  for (size_t side = 0; side < 2; ++side) {
    const Gated gated{product.coefficient, product.factors[side], product.factors[1 - side]};
    const auto become = [&](std::string_view type, Params params = {}) {
      if (formula.scalars_fit(gated.x)) editor.replace(layer, type, {gated.x}, std::move(params));
    };
    if (is_silu(formula, gated)) return become("silu");
    if (is_hard_swish(formula, gated)) return become("hard_swish");
    if (is_gelu(formula, gated, "erf", kErfInner)) return become("gelu");
    if (is_gelu(formula, gated, "tanh", kTanhInner)) return become("gelu", {{"approximate", "tanh"}});
  }
}

}  // namespace softneuro
