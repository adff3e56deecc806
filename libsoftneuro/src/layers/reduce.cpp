// Reductions over any axes. The input is read once, in memory order, into one 64-bit accumulator for each output.
#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/dispatch.hpp"
#include "layers/broadcast.hpp"
#include "layers/indices.hpp"
#include "layers/lanes.hpp"
#include "layers/scalar_math.hpp"
#include "simd/row_walk.hpp"

namespace softneuro {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

using Accumulators = TypeList<double, int64_t, uint64_t>;

/// The one of Accumulators that holds every value of `dtype`.
DType accumulator_type(DType dtype) {
  if (is_floating(dtype)) return DType::kFloat64;
  return dtype >= DType::kUInt8 ? DType::kUInt64 : DType::kInt64;
}

/// A reduction starts from kIdentity, folds in each element, and finishes knowing how many there were.
struct Sum {
  static constexpr double kIdentity = 0;
  using Types = Accumulators;
  static auto fold(auto total, auto x) { return wrapping(total) + wrapping(x); }
  static auto finish(auto total, auto /*count*/) { return total; }
};

struct Mean : Sum {
  static auto finish(auto total, auto count) { return divide(total, count); }
};

struct Product : Sum {
  static constexpr double kIdentity = 1;
  static auto fold(auto total, auto x) { return wrapping(total) * wrapping(x); }
};

struct Max : Sum {
  static constexpr double kIdentity = -kInfinity;
  static auto fold(auto total, auto x) { return maximum(total, x); }
};

struct Min : Sum {
  static constexpr double kIdentity = kInfinity;
  static auto fold(auto total, auto x) { return minimum(total, x); }
};

struct L1 : Sum {
  static auto fold(auto total, auto x) { return Sum::fold(total, magnitude(x)); }
};

struct SumSquare : Sum {
  static auto fold(auto total, auto x) { return Sum::fold(total, Product::fold(x, x)); }
};

struct L2 : SumSquare {
  using Types = TypeList<double>;
  static double finish(double total, double /*count*/) { return std::sqrt(total); }
};

struct LogSum : Sum {
  using Types = TypeList<double>;
  static double finish(double total, double /*count*/) { return std::log(total); }
};

struct LogSumExp : Max {
  using Types = TypeList<double>;
  static double fold(double total, double x) { return log_add_exp(total, x); }
};

void resolve(const Operands& operands, Params& resolved) {
  Ints axes = operands.params.ints("axes");
  SN_CHECK(axes.empty() || !operands.has(1), "'axes' is given both as an input and as a parameter");
  if (operands.has(1)) axes = read_list(operands[1], "axes");
  if (axes.empty() && !operands.params.flag("noop_with_empty_axes")) axes = all_axes(operands[0].rank());
  axes = normalize_axes(axes, operands[0].rank());
  std::ranges::sort(axes);
  resolved.set("axes", std::move(axes));
}

/// The input's shape with `size` for each reduced axis.
Shape with_reduced_axes(const Operands& operands, int64_t size) {
  Shape shape = operands[0].to_shape();
  for (const int64_t axis : operands.params.ints("axes")) shape[axis] = size;
  return shape;
}

TensorTypes infer(const Operands& operands) {
  Shape shape = with_reduced_axes(operands, operands.params.flag("keep_dims") ? 1 : -1);
  std::erase(shape, -1);
  return {{operands[0].dtype, shape}};
}

template <class Reduction, class T>
void fold_row(const T* values, int64_t count, T* totals, int64_t stride) {
  if (stride == 0) {
    T total = *totals;
    for (int64_t i = 0; i < count; ++i) total = static_cast<T>(Reduction::fold(total, values[i]));
    *totals = total;
    return;
  }
  for (int64_t i = 0; i < count; ++i, totals += stride) *totals = static_cast<T>(Reduction::fold(*totals, values[i]));
}

template <class T>
void fold_all(const Operands& operands, T* totals, void (*fold)(const T*, int64_t, T*, int64_t)) {
  constexpr int64_t kChunkLength = 512;
  const TensorView& x = operands[0];
  Strides strides = row_major_strides(with_reduced_axes(operands, 1));
  for (const int64_t axis : operands.params.ints("axes")) strides[axis] = 0;
  const simd::RowWalk<2> walk(x.shape, {x.strides.data(), strides.data()});
  const int64_t x_stride = walk.row_strides()[0];
  const int64_t total_stride = walk.row_strides()[1];
  T values[kChunkLength];
  walk.for_rows([&](const auto& offsets) {
    for (int64_t start = 0; start < walk.row_length(); start += kChunkLength) {
      const int64_t count = std::min(kChunkLength, walk.row_length() - start);
      Lane{x.dtype, element_at(x, offsets[0] + (start * x_stride)), x_stride, count}.load(values);
      fold(values, count, totals + offsets[1] + (start * total_stride), total_stride);
    }
  });
}

template <class Reduction>
void run(const Operands& operands, Outputs outputs) {
  const TensorView& x = operands[0];
  // Over no elements the result may be infinite. From double, that saturates to the limit of an integer type.
  const bool in_double =
      std::is_same_v<typename Reduction::Types, TypeList<double>> || (x.count() == 0 && x.dtype != DType::kBool);
  const ViewedTensor totals(Tensor(in_double ? DType::kFloat64 : accumulator_type(x.dtype), outputs[0].to_shape()));
  fill(totals.view(), Reduction::kIdentity);
  dispatch(typename Reduction::Types{}, totals.tensor().dtype(), [&]<class T>() {
    const std::span<T> values = totals.tensor().values<T>();
    fold_all(operands, values.data(), fold_row<Reduction, T>);
    const int64_t count = x.count() / std::ssize(values);
    for (T& total : values) total = Reduction::finish(total, static_cast<T>(count));
  });
  copy_elements(totals.view(), outputs[0]);
}

LayerType reduction(std::string_view name, std::string_view summary, decltype(LayerType::run) routine) {
  return {
      .name = name,
      .summary = summary,
      .inputs = {{"x"}, {"axes", kOptional | kReadWhilePlanning}},
      .params = {{"axes", Ints{}}, {"keep_dims", 1}, {"noop_with_empty_axes", 0}},
      .resolve = resolve,
      .infer = infer,
      .run = routine,
      .layout = NaiveLayout::kStrided,
      .sees_half_types = true,
      .flops = [](const Operands& operands, const TensorTypes&) { return static_cast<double>(operands[0].count()); }};
}

const LayerRegistration kRegistration{
    reduction("reduce_sum", "The sum over `axes`; no axes means all, unless `noop_with_empty_axes`", run<Sum>),
    reduction("reduce_mean", "The mean over `axes`", run<Mean>),
    reduction("reduce_prod", "The product over `axes`", run<Product>),
    reduction("reduce_max", "The greatest element over `axes`; NaN if any is", run<Max>),
    reduction("reduce_min", "The least element over `axes`; NaN if any is", run<Min>),
    reduction("reduce_l1", "The sum of the magnitudes over `axes`", run<L1>),
    reduction("reduce_l2", "The square root of the sum of the squares over `axes`", run<L2>),
    reduction("reduce_sum_square", "The sum of the squares over `axes`", run<SumSquare>),
    reduction("reduce_log_sum", "The logarithm of the sum over `axes`", run<LogSum>),
    reduction("reduce_log_sum_exp", "The logarithm of the sum of the exponentials over `axes`", run<LogSumExp>),
};

}  // namespace
}  // namespace softneuro
