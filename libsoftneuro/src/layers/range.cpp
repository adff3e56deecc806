#include <cmath>

#include "layers/layer_type.hpp"
#include "layers/scalar_math.hpp"

namespace softneuro {
namespace {

/// More elements than any tensor may have, yet exact in both double and int64.
constexpr int64_t kTooMany = int64_t{1} << 62;

int64_t real_count(double start, double limit, double delta, DType dtype) {
  // In the inputs' own precision, 0.3 / 0.1 is 3 steps. Widened first, it would be slightly more.
  const double steps = dtype == DType::kFloat64 ? (limit - start) / delta
                                                : static_cast<float>(limit - start) / static_cast<float>(delta);
  SN_CHECK(steps < static_cast<double>(kTooMany), "there is no finite range from {} to {} by {}", start, limit, delta);
  return steps > 0 ? static_cast<int64_t>(std::ceil(steps)) : 0;
}

int64_t integer_count(int64_t start, int64_t limit, int64_t delta) {
  if (delta < 0) std::swap(start, limit);
  if (limit <= start) return 0;
  const uint64_t steps = (wrapping(limit) - wrapping(start) - 1) / wrapping(magnitude(delta));
  return static_cast<int64_t>(std::min<uint64_t>(steps, kTooMany)) + 1;
}

TensorTypes infer(const Operands& operands) {
  const DType dtype = operands[0].dtype;
  SN_CHECK(dtype != DType::kBool && dtype != DType::kUInt64, "it doesn't take {}", name_of(dtype));
  for (const TensorView& input : operands.inputs) {
    SN_CHECK(input.dtype == dtype && input.count() == 1, "'start', 'limit' and 'delta' must be scalars of one type");
  }
  const auto real = [&](size_t input) { return operands[input].to_reals()[0]; };
  const auto integer = [&](size_t input) { return operands[input].to_ints()[0]; };
  SN_CHECK(real(2) != 0, "'delta' can't be 0");
  if (is_floating(dtype)) return {{dtype, {real_count(real(0), real(1), real(2), dtype)}}};
  return {{dtype, {integer_count(integer(0), integer(1), integer(2))}}};
}

template <class T>
void write_range(T start, T delta, const TensorView& output) {
  const ViewedTensor range(Tensor(dtype_of<T>(), output.to_shape()));
  T index = 0;
  for (T& value : range.tensor().values<T>()) value = static_cast<T>(wrapping(start) + (index++ * wrapping(delta)));
  copy_elements(range.view(), output);
}

void run(const Operands& operands, Outputs outputs) {
  if (is_floating(operands[0].dtype)) {
    write_range(operands[0].to_reals()[0], operands[2].to_reals()[0], outputs[0]);
  } else {
    write_range(operands[0].to_ints()[0], operands[2].to_ints()[0], outputs[0]);
  }
}

const LayerRegistration kRegistration{{
    .name = "range",
    .summary = "start, start + delta, ..., stopping short of the limit",
    .inputs = {{"start", kReadWhilePlanning}, {"limit", kReadWhilePlanning}, {"delta", kReadWhilePlanning}},
    .infer = infer,
    .run = run,
    .sees_half_types = true,
}};

}  // namespace
}  // namespace softneuro
