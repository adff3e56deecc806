// The states that tensors can be in, as numbers, and the measured time of the adapts between them.
#pragma once

#include <deque>
#include <map>
#include <utility>

#include "runtime/engine.hpp"

namespace softneuro {

struct TensorState {
  const Device* device = nullptr;
  DType dtype = DType::kFloat32;
  Shape shape = {};
  Strides strides = {};  ///< which tell the channel order

  auto operator<=>(const TensorState&) const = default;
};

class TensorStates {
 public:
  explicit TensorStates(Engine& engine) : engine_(engine) {}

  const TensorState& operator[](int state) const { return states_[state]; }
  int number(const TensorState& state);
  int dense(const Shape& shape, const sn_placement& placement, const Device* device);
  /// The state in which a routine that asks for the placement gets a tensor: `made` itself, if that fits.
  int adapted(int made, const sn_placement& placement, const Device* device);

  /// Measured once, with the steps that a plan would take. `to` is dense.
  double adapt_seconds(int from, int to);

 private:
  Plan plan_adapt(const TensorState& from, const TensorState& to) const;

  Engine& engine_;
  std::deque<TensorState> states_;
  std::map<TensorState, int> numbers_;
  std::map<std::pair<int, int>, double> adapt_seconds_;
};

}  // namespace softneuro
