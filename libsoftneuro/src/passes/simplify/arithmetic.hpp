// Reads small trees of arithmetic as formulas, so that a pattern need not list every order of its operands.
#pragma once

#include <array>

#include "passes/simplify/editor.hpp"

namespace softneuro {

/// The layer has that element-wise type, and no parameter changes its usual meaning.
bool is_plain(const Layer& layer, std::string_view type);

struct Product {
  double coefficient = 1;
  Texts factors = {};
};

struct Shifted {
  std::string tensor;
  double shift;
};

/// Coefficients, from the constant term up.
using Cubic = std::array<double, 4>;

/// One attempt at a match. It descends only into layers that nothing else reads, and notes the scalars that it meets.
class Formula {
 public:
  explicit Formula(const Editor& editor) : editor_(editor) {}

  /// The plain layer of that type that makes `tensor`, if nothing else reads it.
  const Layer* step(const std::string& tensor, std::string_view type) const;
  std::optional<double> scalar(const std::string& tensor);

  /// Through multiplications, divisions by scalars, squares and cubes.
  Product product(const Layer& root);
  Product product(const std::string& tensor);
  /// The sum of a tensor and a scalar.
  std::optional<Shifted> shifted(const std::string& tensor);
  std::optional<Cubic> polynomial(const std::string& tensor, const std::string& x, int depth = 0);

  /// Equal, as far as the scalars' type can tell.
  bool near(double value, double expected) const;
  bool near(const std::optional<Cubic>& value, const Cubic& expected) const;
  /// The type of the scalars so far.
  DType dtype() const { return dtype_.value_or(DType::kFloat32); }
  /// No scalar so far changes the type or raises the rank of an expression in `x`.
  bool scalars_fit(const std::string& x) const;

 private:
  bool multiply_by_layer(Product& product, const Layer& layer, int depth);
  void multiply(Product& product, const std::string& tensor, int depth);

  const Editor& editor_;
  std::optional<DType> dtype_;
  int rank_ = 0;
};

}  // namespace softneuro
