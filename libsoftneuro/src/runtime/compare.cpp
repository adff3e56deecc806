#include <algorithm>
#include <cmath>
#include <limits>

#include "softneuro/measure.hpp"

namespace softneuro {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The tensors that `options.fetch` names.
std::vector<Tensor> fetch(const Dnn& dnn, const SessionOptions& options, std::span<const Tensor> inputs) {
  const std::vector<Tensor> outputs = Session(dnn, options).run(inputs);
  return {outputs.end() - std::ssize(options.fetch), outputs.end()};
}

}  // namespace

Difference difference(const Tensor& actual, const Tensor& reference) {
  if (actual.shape() != reference.shape()) return {kInfinity, kInfinity};
  const Tensor actual_reals = actual.converted(DType::kFloat64);
  const Tensor reference_reals = reference.converted(DType::kFloat64);
  const double* next = actual_reals.values<double>().data();
  double error_squares = 0;
  double reference_squares = 0;
  double largest = 0;
  for (const double expected : reference_reals.values<double>()) {
    const double value = *next++;
    if (std::isfinite(value) && std::isfinite(expected)) {
      error_squares += (value - expected) * (value - expected);
      reference_squares += expected * expected;
      largest = std::max(largest, std::abs(value - expected));
    } else if (value != expected && !(std::isnan(value) && std::isnan(expected))) {
      return {kInfinity, kInfinity};
    }
  }
  return {error_squares == 0 ? 0 : std::sqrt(error_squares / reference_squares), largest};
}

std::vector<StepDifference> compare_with_naive(const Dnn& dnn, SessionOptions options, std::span<const Tensor> inputs) {
  const std::string net = options.net.empty() ? std::string(kMainNet) : options.net;
  std::vector<StepDifference> results;
  std::vector<size_t> step_of_tensor;
  options.fetch.clear();
  for (StepReport& step : Session(dnn, options).explain(inputs)) {
    std::erase(step.outputs, "");
    if (step.net != net || step.layers.empty() || step.outputs.empty()) continue;
    options.fetch.insert(options.fetch.end(), step.outputs.begin(), step.outputs.end());
    step_of_tensor.resize(options.fetch.size(), results.size());
    results.push_back({std::move(step), {}});
  }

  options.note = [](const std::string& /*note*/) {};  // they have been given once
  const std::vector<Tensor> actual = fetch(dnn, options, inputs);
  options.routines = {"cpu/naive"};
  options.strict = false;
  const std::vector<Tensor> reference = fetch(dnn, options, inputs);

  for (size_t index = 0; index < actual.size(); ++index) {
    const Difference found = difference(actual[index], reference[index]);
    Difference& worst = results[step_of_tensor[index]].difference;
    worst = {std::max(worst.relative_l2, found.relative_l2), std::max(worst.max_absolute, found.max_absolute)};
  }
  return results;
}

}  // namespace softneuro
