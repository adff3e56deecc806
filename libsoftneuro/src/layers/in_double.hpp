// For naive routines that compute in double whatever the tensors hold: they read their inputs with
// TensorView::to_reals, work on those row-major copies, and round once, in `store`. So they serve any strides.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>

#include "layers/layer_type.hpp"

namespace softneuro {

/// Writes row-major `values` to `output`, in its type and at its strides.
void store(std::span<const double> values, const TensorView& output);

/// The elements of an optional input, or else `count` times `fallback`.
Reals reals_or(const Operands& operands, size_t input, int64_t count, double fallback);

/// The lowest and the highest value of a type; infinite for floating point.
std::pair<double, double> range_of(DType dtype);

/// Four partial sums, so that the additions need not wait for each other.
template <class Sum, class T>
Sum dot(const T* a, const T* b, int64_t count) {
  Sum sums[4] = {};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
#pragma GCC unroll 4
    for (int lane = 0; lane < 4; ++lane) sums[lane] += Sum{a[i + lane]} * Sum{b[i + lane]};
  }
  for (; i < count; ++i) sums[0] += Sum{a[i]} * Sum{b[i]};
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/// A row-major tensor seen as [outer, size, inner], where `size` covers the axes [first, last).
struct Lines {
  Lines(Dims shape, size_t first, size_t last)
      : outer(element_count(shape.first(first))),
        size(element_count(shape.subspan(first, last - first))),
        inner(element_count(shape.subspan(last))) {}

  int64_t count() const { return outer * inner; }
  /// Where element `i` of a line lies.
  int64_t at(int64_t line, int64_t i) const { return ((((line / inner) * size) + i) * inner) + (line % inner); }

  int64_t outer;
  int64_t size;
  int64_t inner;
};

/// Every input that is given must be floating-point.
void check_floating(const Operands& operands);
/// Every input that is given must have the type of input 0.
void check_one_dtype(const Operands& operands);

using Choices = std::initializer_list<std::string_view>;
/// The position of a text parameter's value among `choices`. Throws if it is none of them.
size_t find_choice(const Params& params, std::string_view name, std::span<const std::string_view> choices);
template <class Enum>
Enum choice_of(const Params& params, std::string_view name, std::span<const std::string_view> choices) {
  return static_cast<Enum>(find_choice(params, name, choices));
}

/// The shape rule of a layer whose output is like its first input.
TensorTypes like_floating_input(const Operands& operands);

template <int kOperations>
double flops_per_element(const Operands& /*operands*/, const TensorTypes& outputs) {
  return kOperations * static_cast<double>(element_count(outputs[0].shape));
}

}  // namespace softneuro
