#include "tuning/tensor_states.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "routing/adapts.hpp"
#include "routing/layout.hpp"
#include "tuning/heats.hpp"

namespace softneuro {
namespace {

constexpr int kLeastAdaptRuns = 3;
constexpr double kSecondsPerAdapt = 0.01;

}  // namespace

int TensorStates::number(const TensorState& state) {
  const auto [entry, is_new] = numbers_.try_emplace(state, static_cast<int>(states_.size()));
  if (is_new) states_.push_back(state);
  return entry->second;
}

int TensorStates::dense(const Shape& shape, const sn_placement& placement, const Device* device) {
  return number({device, from_abi(placement.dtype), shape, dense_strides(shape, placement)});
}

int TensorStates::adapted(int made, const sn_placement& placement, const Device* device) {
  const TensorState& state = states_[made];
  const DType dtype = from_abi(placement.dtype);
  if (placement.spacing == SN_UNREAD ||
      (state.device == device && state.dtype == dtype && lies_as(state.shape, state.strides, placement))) {
    return made;
  }
  const bool keeps_order = placement.spacing == SN_STRIDED;
  return dense(state.shape, keeps_order ? placement_like(dtype, state.shape, state.strides) : placement, device);
}

double TensorStates::adapt_seconds(int from, int to) {
  const auto [entry, is_new] = adapt_seconds_.try_emplace({from, to}, INFINITY);
  double& least = entry->second;
  if (!is_new) return least;
  const Plan plan = plan_adapt(states_[from], states_[to]);
  take_turns(kLeastAdaptRuns, kSecondsPerAdapt, [&] {
    std::vector<StepReport> steps;
    engine_.executor().run(plan, {}, {}, &steps);
    double seconds = 0;
    for (const StepReport& step : steps) seconds += step.seconds;
    least = std::min(least, seconds);
  });
  return least;
}

Plan TensorStates::plan_adapt(const TensorState& from, const TensorState& to) const {
  // The source may be a view, with gaps or with axes that run backwards.
  const auto element = static_cast<int64_t>(size_of(from.dtype));
  int64_t offset = 0;
  int64_t extent = element;
  for (size_t axis = 0; axis < from.shape.size(); ++axis) {
    const int64_t reach = from.strides[axis] * (from.shape[axis] - 1) * element;
    offset -= std::min<int64_t>(reach, 0);
    extent += std::abs(reach);
  }
  const auto bytes = static_cast<size_t>(extent);
  Plan plan;
  plan.threads = engine_.threads();
  plan.buffers.push_back({.kind = Buffer::kConstant,
                          .device = from.device,
                          .bytes = bytes,
                          .memory = allocate_memory(from.device, bytes)});
  if (from.device == nullptr) std::memset(plan.buffers[0].memory.get(), 0, bytes);

  ShapedGraph graph;
  graph.values.push_back({"", from.dtype, from.shape});
  Adapter adapter(graph, plan, engine_.weights());
  adapter.define(0, adapter.add_tensor({0, offset, from.dtype, from.shape, from.strides}));
  adapter.obtain(0, placement_like(to.dtype, to.shape, to.strides), to.device);
  lay_out_arenas(plan);
  return plan;
}

}  // namespace softneuro
