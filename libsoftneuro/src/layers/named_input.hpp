// Checks for shape rules whose inputs each have a fixed role.
#pragma once

#include <string_view>

#include "layers/layer_type.hpp"

namespace softneuro {

/// An input with the name that messages call it by. The checks chain, and pass on an input that is left out.
class NamedInput {
 public:
  NamedInput(const Operands& operands, size_t index, std::string_view name)
      : view_(operands.has(index) ? &operands[index] : nullptr), name_(name) {}

  const NamedInput& expect_dtype(DType dtype) const;
  const NamedInput& expect_floating() const;
  const NamedInput& expect_integral() const;
  const NamedInput& expect_rank(int rank) const;
  const NamedInput& expect_shape(const Shape& shape) const;

  /// The one element of an input that is read while planning.
  int64_t integer(int64_t if_left_out = 0) const;
  double real() const;

 private:
  void expect_one_element() const;

  const TensorView* view_;
  std::string_view name_;
};

}  // namespace softneuro
