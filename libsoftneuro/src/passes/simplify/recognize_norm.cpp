// rms_norm(x) is x / sqrt(mean(x^2) + epsilon), and layer_norm(x) is rms_norm(x - mean(x)).
#include "passes/simplify/arithmetic.hpp"
#include "passes/simplify/rewrites.hpp"

namespace softneuro {
namespace {

/// A scale for each element is what fast routines expect. Past this width, one for all saves memory.
constexpr int64_t kMaxWidth = 1 << 16;

struct Quotient {
  std::string dividend;
  std::string divisor;
};

/// "" unless `tensor` is 1 / something.
std::string inverted(Formula& formula, const std::string& tensor) {
  if (const Layer* reciprocal = formula.step(tensor, "reciprocal")) return reciprocal->inputs[0];
  const Layer* div = formula.step(tensor, "div");
  return div != nullptr && formula.scalar(div->inputs[0]) == 1.0 ? div->inputs[1] : "";
}

std::optional<Quotient> quotient(Formula& formula, const Layer& layer) {
  if (is_plain(layer, "div")) return Quotient{layer.inputs[0], layer.inputs[1]};
  for (size_t side = 0; is_plain(layer, "mul") && side < 2; ++side) {
    const std::string divisor = inverted(formula, layer.inputs[side]);
    if (!divisor.empty()) return Quotient{layer.inputs[1 - side], divisor};
  }
  return {};
}

/// "" unless `tensor` is the mean of something over its last axis, which is kept.
std::string averaged(const Editor& editor, const std::string& tensor) {
  const Layer* mean = editor.producer(tensor, "reduce_mean");
  const std::optional<Params> params = mean == nullptr ? std::nullopt : editor.facts().resolved_params(*mean);
  if (!params || !params->flag("keep_dims")) return "";
  return params->ints("axes") == Ints{editor.facts().rank(tensor).value_or(0) - 1} ? mean->inputs[0] : "";
}

/// "" unless `tensor` is x - mean(x).
std::string centered(const Editor& editor, const std::string& tensor) {
  const Layer* sub = editor.producer(tensor, "sub");
  return sub != nullptr && is_plain(*sub, "sub") && averaged(editor, sub->inputs[1]) == sub->inputs[0] ? sub->inputs[0]
                                                                                                       : "";
}

}  // namespace

void recognize_norm(Editor& editor, Layer& layer) {
  Formula formula(editor);
  const std::optional<Quotient> parts = quotient(formula, layer);
  const Layer* root = parts ? formula.step(parts->divisor, "sqrt") : nullptr;
  const std::optional<Shifted> variance = root != nullptr ? formula.shifted(root->inputs[0]) : std::nullopt;
  if (!parts || !variance || variance->shift < 0) return;
  const std::string squares = averaged(editor, variance->tensor);
  if (squares.empty()) return;
  const Product square = formula.product(squares);
  if (square.coefficient != 1 || square.factors.size() != 2 || square.factors[0] != square.factors[1]) return;

  // Some exporters compute x - mean(x) twice.
  const std::string uncentered = centered(editor, parts->dividend);
  const bool is_layer_norm = !uncentered.empty() && centered(editor, square.factors[0]) == uncentered;
  const std::string& x = is_layer_norm ? uncentered : parts->dividend;
  if ((!is_layer_norm && square.factors[0] != x) || !formula.scalars_fit(x)) return;
  const std::optional<Shape> shape = editor.facts().shape(x);
  const int64_t width = shape && shape->back() <= kMaxWidth ? shape->back() : 1;
  const Tensor ones = Tensor::of({width}, Reals(width, 1)).converted(formula.dtype());
  editor.replace(layer, is_layer_norm ? "layer_norm" : "rms_norm",
                 {x, editor.add_weight(layer.outputs[0] + "/ones", ones)}, {{"epsilon", variance->shift}});
}

}  // namespace softneuro
