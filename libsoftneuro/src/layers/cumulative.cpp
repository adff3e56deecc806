// Running sums and products along one axis.
#include <functional>
#include <numeric>

#include "graph/dispatch.hpp"
#include "layers/indices.hpp"
#include "layers/lanes.hpp"

namespace softneuro {
namespace {

void resolve(const Operands& operands, Params& resolved) {
  const int64_t axis = operands.has(1) ? read_integer(operands[1], "axis") : operands.params.integer("axis");
  resolved.set("axis", normalize_axis(axis, operands[0].rank()));
}

template <class Fold, int kIdentity>
void run(const Operands& operands, Outputs outputs) {
  const int64_t axis = operands.params.integer("axis");
  const bool reverse = operands.params.flag("reverse");
  const bool exclusive = operands.params.flag("exclusive");
  // Signed integers wrap just as unsigned ones do.
  const DType accumulator = is_floating(operands[0].dtype) ? DType::kFloat64 : DType::kUInt64;
  dispatch(TypeList<double, uint64_t>{}, accumulator, [&]<class T>() {
    std::vector<T> totals(operands[0].shape[axis] + 1, kIdentity);
    for_lanes({operands[0], outputs[0]}, axis, [&](const Lanes& lanes) {
      (reverse ? lanes[0].reversed() : lanes[0]).load(&totals[1]);
      std::partial_sum(totals.begin(), totals.end(), totals.begin(), Fold{});
      (reverse ? lanes[1].reversed() : lanes[1]).store(&totals[exclusive ? 0 : 1]);
    });
  });
}

LayerType cumulative(std::string_view name, std::string_view summary, decltype(LayerType::run) routine) {
  return {.name = name,
          .summary = summary,
          .inputs = {{"x"}, {"axis", kOptional | kReadWhilePlanning}},
          .params = {{"axis", 0}, {"exclusive", 0}, {"reverse", 0}},
          .resolve = resolve,
          .infer = infer_like_input,
          .run = routine,
          .layout = NaiveLayout::kStrided,
          .sees_half_types = true};
}

const LayerRegistration kRegistration{
    cumulative("cum_sum", "The running sum along an axis; `exclusive` leaves out the element itself",
               run<std::plus<>, 0>),
    cumulative("cum_prod", "The running product along an axis", run<std::multiplies<>, 1>),
};

}  // namespace
}  // namespace softneuro
