#include "passes/simplify/arithmetic.hpp"

#include <algorithm>
#include <cmath>

namespace softneuro {
namespace {

/// More than any known way of writing the patterns needs.
constexpr int kMaxDepth = 3;

std::optional<Cubic> times(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= result.size()) return {};
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

}  // namespace

bool is_plain(const Layer& layer, std::string_view type) {
  if (layer.type != type || (type == "add" && layer.params.real("alpha") != 1)) return false;
  const auto* output_type = std::get_if<std::string>(layer.params.find("output_type"));
  const auto* in_place = std::get_if<int64_t>(layer.params.find("in_place"));
  return (output_type == nullptr || output_type->empty()) && (in_place == nullptr || *in_place == 0);
}

const Layer* Formula::step(const std::string& tensor, std::string_view type) const {
  const Layer* layer = editor_.private_producer(tensor);
  return layer != nullptr && is_plain(*layer, type) ? layer : nullptr;
}

std::optional<double> Formula::scalar(const std::string& tensor) {
  const Tensor* value = editor_.weight(tensor);
  if (value == nullptr || value->count() != 1 || !is_floating(value->dtype())) return {};
  if (dtype_.value_or(value->dtype()) != value->dtype()) return {};
  dtype_ = value->dtype();
  rank_ = std::max(rank_, static_cast<int>(value->shape().size()));
  return value->converted(DType::kFloat64).values<double>()[0];
}

Product Formula::product(const Layer& root) {
  Product result;
  multiply_by_layer(result, root, 0);
  return result;
}

Product Formula::product(const std::string& tensor) {
  Product result;
  multiply(result, tensor, 0);
  return result;
}

bool Formula::multiply_by_layer(Product& product, const Layer& layer, int depth) {
  if (is_plain(layer, "mul")) {
    for (const std::string& input : layer.inputs) multiply(product, input, depth + 1);
    return true;
  }
  if (is_plain(layer, "div")) {
    const std::optional<double> divisor = scalar(layer.inputs[1]);
    if (!divisor) return false;
    product.coefficient /= *divisor;
    multiply(product, layer.inputs[0], depth + 1);
    return true;
  }
  // An exponent may have any type, so it doesn't count among the scalars.
  const Tensor* exponent = is_plain(layer, "pow") ? editor_.weight(layer.inputs[1]) : nullptr;
  if (exponent == nullptr || exponent->count() != 1) return false;
  const double power = exponent->converted(DType::kFloat64).values<double>()[0];
  if (power != 2 && power != 3) return false;
  rank_ = std::max(rank_, static_cast<int>(exponent->shape().size()));
  product.factors.insert(product.factors.end(), static_cast<size_t>(power), layer.inputs[0]);
  return true;
}

void Formula::multiply(Product& product, const std::string& tensor, int depth) {
  const Layer* layer = depth <= kMaxDepth ? editor_.private_producer(tensor) : nullptr;
  if (const std::optional<double> value = scalar(tensor)) {
    product.coefficient *= *value;
  } else if (layer == nullptr || !multiply_by_layer(product, *layer, depth)) {
    product.factors.push_back(tensor);
  }
}

std::optional<Shifted> Formula::shifted(const std::string& tensor) {
  const Layer* add = step(tensor, "add");
  for (size_t side = 0; add != nullptr && side < 2; ++side) {
    if (const std::optional<double> shift = scalar(add->inputs[side])) return Shifted{add->inputs[1 - side], *shift};
  }
  return {};
}

std::optional<Cubic> Formula::polynomial(const std::string& tensor, const std::string& x, int depth) {
  if (tensor == x) return Cubic{0, 1};
  if (depth > kMaxDepth) return {};
  if (const Layer* add = step(tensor, "add")) {
    std::optional<Cubic> sum = polynomial(add->inputs[0], x, depth + 1);
    const std::optional<Cubic> other = polynomial(add->inputs[1], x, depth + 1);
    if (!sum || !other) return {};
    std::ranges::transform(*sum, *other, sum->begin(), std::plus());
    return sum;
  }
  const Product terms = product(tensor);
  std::optional<Cubic> result = Cubic{terms.coefficient};
  for (const std::string& factor : terms.factors) {
    const std::optional<Cubic> value = factor == tensor ? std::nullopt : polynomial(factor, x, depth + 1);
    result = result && value ? times(*result, *value) : std::nullopt;
  }
  return result;
}

bool Formula::near(double value, double expected) const {
  // A few roundings in the type. float64 models are often converted float32 ones, but that can't be assumed.
  constexpr double kTolerances[] = {1e-6, 1e-14, 2e-3, 1.6e-2};
  return std::abs(value - expected) <= kTolerances[static_cast<size_t>(dtype())] * std::abs(expected);
}

bool Formula::near(const std::optional<Cubic>& value, const Cubic& expected) const {
  return value && std::ranges::equal(*value, expected, [&](double a, double b) { return near(a, b); });
}

bool Formula::scalars_fit(const std::string& x) const {
  const TensorFacts& facts = editor_.facts();
  return rank_ <= facts.rank(x).value_or(0) && (!dtype_ || facts.dtype(x).value_or(*dtype_) == *dtype_);
}

}  // namespace softneuro
