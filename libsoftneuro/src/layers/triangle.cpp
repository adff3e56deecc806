#include <algorithm>
#include <cstring>

#include "layers/indices.hpp"

namespace softneuro {
namespace {

TensorTypes infer(const Operands& operands) {
  SN_CHECK(operands[0].rank() >= 2, "the input must hold matrices, not be {}", format_shape(operands[0].shape));
  if (operands.has(1)) expect_integers(operands[1], "k");
  SN_CHECK(!operands.has(1) || operands[1].count() == 1, "'k' must be one integer, not {}", operands[1].count());
  return infer_like_input(operands);
}

void run(const Operands& operands, Outputs outputs) {
  const TensorView& y = outputs[0];
  const int64_t rows = y.shape[y.rank() - 2];
  const int64_t columns = y.shape.back();
  const int64_t k = operands.has(1) ? std::clamp(operands[1].to_ints()[0], -rows, columns) : 0;
  const bool upper = operands.params.flag("upper");
  copy_elements(operands[0], y);
  for (int64_t row = 0, row_count = y.count() / columns; row < row_count; ++row) {
    const int64_t diagonal = (row % rows) + k;
    const int64_t begin = upper ? 0 : std::clamp<int64_t>(diagonal + 1, 0, columns);
    const int64_t end = upper ? std::clamp<int64_t>(diagonal, 0, columns) : columns;
    std::memset(element_at(y, (row * columns) + begin), 0, (end - begin) * size_of(y.dtype));
  }
}

const LayerRegistration kRegistration{{
    .name = "triangle",
    .summary = "Keeps diagonal k of each matrix and all above it (`upper`) or below it, and zeroes the rest",
    .inputs = {{"x"}, {"k", kOptional}},
    .params = {{"upper", 1}},
    .infer = infer,
    .run = run,
    .sees_half_types = true,
}};

}  // namespace
}  // namespace softneuro
