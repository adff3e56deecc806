#include <algorithm>
#include <cmath>
#include <limits>

#include "layers/in_double.hpp"

namespace softneuro {
namespace {

/// `flatten` stays on only if it joins two axes that are longer than 1.
void resolve(const Operands& operands, Params& resolved) {
  const Dims shape = operands[0].shape;
  int64_t axis = normalize_axis(operands.params.integer("axis"), operands[0].rank());
  const auto is_long = [](int64_t size) { return size != 1; };
  if (operands.params.flag("flatten") && std::ranges::count_if(shape.subspan(axis), is_long) <= 1) {
    axis = std::find_if(shape.begin() + axis, shape.end() - 1, is_long) - shape.begin();
    resolved.set("flatten", 0);
  }
  resolved.set("axis", axis);
}

template <bool kLog>
void run(const Operands& operands, Outputs outputs) {
  const int64_t axis = operands.params.integer("axis");
  const Lines lines(operands[0].shape, axis, operands.params.flag("flatten") ? operands[0].rank() : axis + 1);
  Reals values = operands[0].to_reals();
  for (int64_t line = 0; line < lines.count(); ++line) {
    double* const first = &values[lines.at(line, 0)];
    const int64_t end = lines.size * lines.inner;
    double maximum = -std::numeric_limits<double>::infinity();
    for (int64_t i = 0; i < end; i += lines.inner) maximum = std::max(maximum, first[i]);
    double sum = 0;
    for (int64_t i = 0; i < end; i += lines.inner) {
      const double power = std::exp(first[i] - maximum);
      first[i] = kLog ? first[i] - maximum : power;
      sum += power;
    }
    const double log_sum = std::log(sum);
    for (int64_t i = 0; i < end; i += lines.inner) first[i] = kLog ? first[i] - log_sum : first[i] / sum;
  }
  store(values, outputs[0]);
}

LayerType softmax_type(std::string_view name, std::string_view summary, decltype(LayerType::run) run) {
  return {.name = name,
          .summary = summary,
          .params = {{"axis", -1}, {"flatten", 0}},
          .resolve = resolve,
          .infer = like_floating_input,
          .run = run,
          .layout = NaiveLayout::kStrided,
          .flops = flops_per_element<5>};
}

const LayerRegistration kRegistration{
    softmax_type("softmax", "exp(x) / sum(exp(x)) along `axis`; with `flatten`, over all axes from it on", run<false>),
    softmax_type("log_softmax", "The logarithm of softmax", run<true>),
};

}  // namespace
}  // namespace softneuro
