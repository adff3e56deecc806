// Brings tensors into the device, data type and layout that a routine asks for.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/plan.hpp"
#include "runtime/weight_store.hpp"

namespace softneuro {

/// Keeps track of the forms that each value of a graph has in a plan, and appends the adapts that make new ones.
class Adapter {
 public:
  Adapter(const ShapedGraph& graph, Plan& plan, WeightStore& weights);

  /// A new dense tensor in a buffer of its own.
  int allocate(const Shape& shape, const sn_placement& placement, const Device* device);
  int add_tensor(PlacedTensor tensor);
  /// Records the form in which a value is made.
  void define(int value, int tensor) { forms_[value] = {tensor}; }
  /// The form in which it was made.
  int original(int value);
  const Device* device_of(int tensor) const { return plan_.buffers[plan_.tensors[tensor].buffer].device; }

  /// A form of the value that has this placement, now and for the rest of the plan.
  int obtain(int value, const sn_placement& placement, const Device* device);
  /// Appends a step that copies between two tensors on one device. False if that device can't; the host always can.
  bool copy(int from, int to, std::string_view name);
  /// Moves a tensor that an earlier step makes into `window`, so that it is made there. False if it can't be moved.
  bool relocate(int tensor, const PlacedTensor& window);
  /// Records that a step relies on how a tensor lies.
  void pin(int tensor, const sn_placement& placement) { pins_[tensor].push_back(placement); }

  /// The highest level that the adapts from here on may have, and the Net that reports list them under.
  void serve(const Operation& operation) { operation_ = &operation; }

 private:
  bool fits(int tensor, const sn_placement& placement, const Device* device) const;
  int adapt(int from, const sn_placement& placement, const Device* device, std::string_view name);
  int transfer(int from, const Device* device, std::string_view name);
  int convert_constant(const Value& value, const sn_placement& placement, const Device* device);
  void add_step(Step step, int from, int to, std::string_view name);

  const ShapedGraph& graph_;
  Plan& plan_;
  WeightStore& weights_;
  const Operation* operation_ = nullptr;
  std::vector<std::vector<int>> forms_;          ///< for each value
  std::vector<std::vector<sn_placement>> pins_;  ///< for each tensor
  std::vector<int> tenants_;                     ///< for each buffer, how many tensors and buffers lie in it
};

}  // namespace softneuro
