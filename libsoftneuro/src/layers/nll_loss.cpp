// x is [batch, class, ...] log-probabilities, target [batch, ...] and weight [class].
#include <numeric>

#include "layers/in_double.hpp"
#include "layers/named_input.hpp"

namespace softneuro {
namespace {

enum Input : uint8_t { kX, kTarget, kWeight };
enum class Reduction : uint8_t { kNone, kSum, kMean };

Reduction reduction(const Operands& operands) {
  return choice_of<Reduction>(operands.params, "reduction", Choices{"none", "sum", "mean"});
}

TensorTypes infer(const Operands& operands) {
  const TensorView& x = operands[kX];
  SN_CHECK(x.rank() >= 2, "'x' needs a batch and a class axis, but its shape is {}", format_shape(x.shape));
  Shape shape = x.to_shape();
  shape.erase(shape.begin() + 1);
  NamedInput(operands, kX, "x").expect_floating();
  NamedInput(operands, kTarget, "target").expect_integral().expect_shape(shape);
  NamedInput(operands, kWeight, "weight").expect_dtype(x.dtype).expect_shape({x.shape[1]});
  return {{x.dtype, reduction(operands) == Reduction::kNone ? shape : Shape{}}};
}

void run(const Operands& operands, Outputs outputs) {
  const Lines classes(operands[kX].shape, 1, 2);
  const Reals x = operands[kX].to_reals();
  const Ints targets = operands[kTarget].to_ints();
  const Reals weights = operands.has(kWeight) ? operands[kWeight].to_reals() : Reals{};
  const bool may_ignore = operands.params.find("ignore_index") != nullptr;
  Reals losses(targets.size());
  double total_weight = 0;
  for (int64_t i = 0; i < std::ssize(targets); ++i) {
    const int64_t target = targets[i];
    if (may_ignore && target == operands.params.integer("ignore_index")) continue;
    SN_CHECK(target >= 0 && target < classes.size, "target {} is none of the {} classes", target, classes.size);
    const double weight = weights.empty() ? 1 : weights[target];
    losses[i] = -weight * x[classes.at(i, target)];
    total_weight += weight;
  }
  if (reduction(operands) != Reduction::kNone) losses = {std::accumulate(losses.begin(), losses.end(), 0.0)};
  if (reduction(operands) == Reduction::kMean) losses[0] /= total_weight;
  store(losses, outputs[0]);
}

const LayerRegistration kRegistration{{
    .name = "nll_loss",
    .summary = "The weighted negative log-likelihood of the target classes",
    .inputs = {{"x"}, {"target"}, {"weight", kOptional}},
    .params = {{"reduction", "mean"}, {"ignore_index", 0, ParamSpec::kMayBeAbsent}},
    .infer = infer,
    .run = run,
}};

}  // namespace
}  // namespace softneuro
