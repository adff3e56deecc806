#include <algorithm>
#include <cmath>

#include "layers/in_double.hpp"
#include "layers/named_input.hpp"

namespace softneuro {
namespace {

TensorTypes infer(const Operands& operands) {
  const TensorView& x = operands[0];
  NamedInput(operands, 0, "x").expect_floating();
  SN_CHECK(x.rank() >= 2 && x.shape[x.rank() - 2] == x.shape.back(), "shape {} doesn't end in square matrices",
           format_shape(x.shape));
  return {{x.dtype, Shape(x.shape.begin(), x.shape.end() - 2)}};
}

/// Gaussian elimination with partial pivoting, in place.
double eliminate(double* matrix, int64_t size) {
  const auto row = [&](int64_t index) { return matrix + (index * size); };
  double determinant = 1;
  for (int64_t column = 0; column < size; ++column) {
    int64_t pivot = column;
    for (int64_t i = column + 1; i < size; ++i) {
      if (std::abs(row(i)[column]) > std::abs(row(pivot)[column])) pivot = i;
    }
    if (row(pivot)[column] == 0) return 0;
    if (pivot != column) std::swap_ranges(row(pivot), row(pivot + 1), row(column));
    determinant *= (pivot != column ? -1 : 1) * row(column)[column];
    for (int64_t i = column + 1; i < size; ++i) {
      const double factor = row(i)[column] / row(column)[column];
      for (int64_t j = column + 1; j < size; ++j) row(i)[j] -= factor * row(column)[j];
    }
  }
  return determinant;
}

void run(const Operands& operands, Outputs outputs) {
  const int64_t size = operands[0].shape.back();
  Reals matrices = operands[0].to_reals();
  Reals determinants(outputs[0].count());
  double* matrix = matrices.data();
  for (double& determinant : determinants) {
    determinant = eliminate(matrix, size);
    matrix += size * size;
  }
  store(determinants, outputs[0]);
}

const LayerRegistration kRegistration{{
    .name = "determinant",
    .summary = "The determinant of the matrices in the last two axes",
    .infer = infer,
    .run = run,
}};

}  // namespace
}  // namespace softneuro
