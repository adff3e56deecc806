#include "layers/indices.hpp"

#include <numeric>

namespace softneuro {

void expect_integers(const TensorView& input, std::string_view name) {
  SN_CHECK(!is_floating(input.dtype) && input.dtype != DType::kBool, "'{}' must hold integers, not {}", name,
           name_of(input.dtype));
}

Ints read_list(const TensorView& input, std::string_view name) {
  expect_integers(input, name);
  SN_CHECK(input.rank() <= 1, "'{}' must be a list, not of shape {}", name, format_shape(input.shape));
  return input.to_ints();
}

int64_t read_integer(const TensorView& input, std::string_view name) {
  expect_integers(input, name);
  SN_CHECK(input.count() == 1, "'{}' must be one integer, not {}", name, input.count());
  return input.to_ints()[0];
}

Ints all_axes(int rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Ints normalize_axes(Ints axes, int rank) {
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    axis = normalize_axis(axis, rank);
    SN_CHECK(!seen[axis], "axis {} is named twice", axis);
    seen[axis] = true;
  }
  return axes;
}

void resolve_axis(const Operands& operands, Params& resolved) {
  resolved.set("axis", normalize_axis(operands.params.integer("axis"), operands[0].rank()));
}

TensorTypes infer_like_input(const Operands& operands) { return {{operands[0].dtype, operands[0].to_shape()}}; }

Ints replaced(Dims values, int64_t position, int64_t value) {
  Ints result(values.begin(), values.end());
  result[position] = value;
  return result;
}

}  // namespace softneuro
