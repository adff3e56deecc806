#include "layers/in_double.hpp"

#include <algorithm>
#include <limits>

#include "graph/dispatch.hpp"

namespace softneuro {

void store(std::span<const double> values, const TensorView& output) {
  const Strides strides = row_major_strides(output.shape);
  auto* data = reinterpret_cast<std::byte*>(const_cast<double*>(values.data()));
  copy_elements({DType::kFloat64, output.shape, strides, data, true}, output);
}

Reals reals_or(const Operands& operands, size_t input, int64_t count, double fallback) {
  return operands.has(input) ? operands[input].to_reals() : Reals(count, fallback);
}

std::pair<double, double> range_of(DType dtype) {
  std::pair range{-std::numeric_limits<double>::infinity(), std::numeric_limits<double>::infinity()};
  if (is_floating(dtype)) return range;
  dispatch(Integers{}, dtype,
           [&]<class T>() { range = {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()}; });
  return range;
}

void check_floating(const Operands& operands) {
  for (const TensorView& input : operands.inputs) {
    SN_CHECK(!input.present || is_floating(input.dtype), "it needs floating-point inputs, not {}",
             name_of(input.dtype));
  }
}

void check_one_dtype(const Operands& operands) {
  for (const TensorView& input : operands.inputs) {
    SN_CHECK(!input.present || input.dtype == operands[0].dtype, "its inputs mix {} and {}", name_of(operands[0].dtype),
             name_of(input.dtype));
  }
}

size_t find_choice(const Params& params, std::string_view name, std::span<const std::string_view> choices) {
  const std::string& value = params.text(name);
  const auto found = std::ranges::find(choices, value);
  if (found != choices.end()) return found - choices.begin();
  std::string known;
  for (const std::string_view choice : choices) known += format_text("{}{}", known.empty() ? "" : ", ", choice);
  fail("'{}' is '{}', but must be one of {}", name, value, known);
}

TensorTypes like_floating_input(const Operands& operands) {
  check_floating(operands);
  return {{operands[0].dtype, operands[0].to_shape()}};
}

}  // namespace softneuro
