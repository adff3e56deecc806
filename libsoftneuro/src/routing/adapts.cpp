#include "routing/adapts.hpp"

#include <algorithm>

#include "graph/text.hpp"
#include "routing/layout.hpp"
#include "routing/router.hpp"

namespace softneuro {
namespace {

/// Copies a dense tensor to or from a device.
class Transfer final : public Kernel {
 public:
  Transfer(const Problem& problem, const Device& device, bool is_upload, size_t bytes)
      : Kernel(problem.abi()), device_(device), is_upload_(is_upload), bytes_(bytes) {}

  void run(const sn_run& run) const override {
    const sn_tensor& from = run.tensors[0];
    const sn_tensor& to = run.tensors[1];
    is_upload_ ? device_.upload(to.data, to.offset, from.data, bytes_)
               : device_.download(to.data, from.data, from.offset, bytes_);
  }

 private:
  const Device& device_;
  bool is_upload_;
  size_t bytes_;
};

std::string_view device_name(const Device* device) { return device == nullptr ? kHostDevice : device->name(); }

}  // namespace

Adapter::Adapter(const ShapedGraph& graph, Plan& plan, WeightStore& weights)
    : graph_(graph), plan_(plan), weights_(weights), forms_(graph.values.size()) {}

int Adapter::add_tensor(PlacedTensor tensor) {
  tenants_.resize(plan_.buffers.size());
  ++tenants_[tensor.buffer];
  plan_.tensors.push_back(std::move(tensor));
  pins_.emplace_back();
  return static_cast<int>(plan_.tensors.size()) - 1;
}

int Adapter::allocate(const Shape& shape, const sn_placement& placement, const Device* device) {
  PlacedTensor tensor{static_cast<int>(plan_.buffers.size()), 0, from_abi(placement.dtype), shape,
                      dense_strides(shape, placement)};
  plan_.buffers.push_back({.device = device, .bytes = tensor.dense_bytes()});
  return add_tensor(std::move(tensor));
}

int Adapter::original(int value) {
  if (forms_[value].empty()) {
    const Tensor& constant = graph_.values[value].constant;
    define(value, allocate(constant.shape(), row_major_placement(constant.dtype()), nullptr));
    plan_.buffers.back().kind = Buffer::kConstant;
    plan_.buffers.back().memory = {constant.owner(), constant.data()};
  }
  return forms_[value].front();
}

bool Adapter::fits(int tensor, const sn_placement& placement, const Device* device) const {
  const PlacedTensor& placed = plan_.tensors[tensor];
  return device_of(tensor) == device && to_abi(placed.dtype) == placement.dtype &&
         lies_as(placed.shape, placed.strides, placement);
}

int Adapter::obtain(int value, const sn_placement& placement, const Device* device) {
  const Value& source = graph_.values[value];
  int nearest = original(value);
  for (const int form : forms_[value]) {
    if (fits(form, placement, device)) {
      pin(form, placement);
      return form;
    }
    // A form in another type may have been rounded.
    if (device_of(form) == device && device_of(nearest) != device &&
        plan_.tensors[form].dtype == plan_.tensors[nearest].dtype) {
      nearest = form;
    }
  }
  sn_placement target = placement;
  if (placement.spacing >= SN_STRIDED) {
    target = placement_like(from_abi(placement.dtype), source.shape, plan_.tensors[nearest].strides);
  }
  const int form = source.constant.defined() ? convert_constant(source, target, device)
                                             : adapt(nearest, target, device, source.name);
  forms_[value].push_back(form);
  pin(form, placement);
  return form;
}

int Adapter::convert_constant(const Value& value, const sn_placement& placement, const Device* device) {
  const int tensor = allocate(value.shape, placement, device);
  const PlacedTensor& placed = plan_.tensors[tensor];
  const Value* source = &value;
  Buffer& buffer = plan_.buffers[placed.buffer];
  buffer.kind = Buffer::kConstant;
  const std::string format = format_text("{} {}", name_of(placed.dtype), format_shape(placed.strides));
  buffer.memory = weights_.get(format, {&source, 1}, device, buffer.bytes, [&](void* memory) {
    TensorView target = placed.view();
    target.data = static_cast<std::byte*>(memory);
    copy_elements(ViewedTensor(value.constant).view(), target);
  });
  return tensor;
}

int Adapter::adapt(int from, const sn_placement& placement, const Device* device, std::string_view name) {
  if (fits(from, placement, device)) return from;
  const Shape shape = plan_.tensors[from].shape;
  if (device_of(from) == device) {
    const int to = allocate(shape, placement, device);
    if (copy(from, to, name)) return to;
  }
  // Otherwise the host does the rearranging, and only dense tensors travel.
  if (device_of(from) != nullptr) return adapt(transfer(from, nullptr, name), placement, device, name);
  sn_placement dense = placement;
  dense.spacing = SN_DENSE;
  return transfer(adapt(from, dense, nullptr, name), device, name);
}

int Adapter::transfer(int from, const Device* device, std::string_view name) {
  // A view of a device's tensor travels with the gaps between its elements.
  PlacedTensor source = plan_.tensors[from];
  const auto element = static_cast<int64_t>(size_of(source.dtype));
  int64_t lowest = 0;
  int64_t highest = 0;
  for (size_t axis = 0; axis < source.shape.size(); ++axis) {
    const int64_t reach = source.strides[axis] * std::max<int64_t>(source.shape[axis] - 1, 0);
    lowest += std::min<int64_t>(reach, 0);
    highest += std::max<int64_t>(reach, 0);
  }
  const Shape extent{element_count(source.shape) == 0 ? 0 : highest - lowest + 1};
  pin(from, placement_like(source.dtype, source.shape, source.strides));
  const int span = add_tensor({source.buffer, source.offset + (lowest * element), source.dtype, extent, {1}});
  const int arrived = allocate(extent, row_major_placement(source.dtype), device);

  const Device& remote = device != nullptr ? *device : *device_of(from);
  const Problem problem(plan_.tensors[span].view(), plan_.tensors[arrived].view(), plan_.threads);
  add_step({std::make_unique<Transfer>(problem, remote, device != nullptr, plan_.tensors[span].dense_bytes()), &remote},
           span, arrived, name);
  plan_.steps.back().report.output_shape = source.shape;

  source.buffer = plan_.tensors[arrived].buffer;
  source.offset = -lowest * element;
  return add_tensor(std::move(source));
}

bool Adapter::copy(int from, int to, std::string_view name) {
  const Problem problem(plan_.tensors[from].view(), plan_.tensors[to].view(), plan_.threads);
  const sn_level level = operation_ == nullptr ? SN_FAST : std::min(operation_->request.level, SN_FAST);
  std::optional<Route> route = Router::route_adapt(problem, device_of(from), level);
  if (!route) return false;
  // The routine was prepared for these very strides.
  for (const int tensor : {from, to}) ++tenants_[plan_.tensors[tensor].buffer];
  add_step(
      {.kernel = std::move(route->kernel), .device = device_of(from), .report = {.plugin = route->routine->plugin}},
      from, to, name);
  return true;
}

bool Adapter::relocate(int tensor, const PlacedTensor& window) {
  PlacedTensor& placed = plan_.tensors[tensor];
  Buffer& buffer = plan_.buffers[placed.buffer];
  if (buffer.kind != Buffer::kArena || buffer.device != plan_.buffers[window.buffer].device ||
      placed.dtype != window.dtype || placed.offset != 0 || placed.dense_bytes() != buffer.bytes) {
    return false;
  }
  if (!same_strides(placed.shape, placed.strides, window.strides)) {
    sn_placement pitched = placement_like(placed.dtype, placed.shape, placed.strides);
    pitched.spacing = SN_PITCHED;
    const auto allows = [&](const sn_placement& pin) { return lies_as(window.shape, window.strides, pin); };
    if (tenants_[placed.buffer] > 1 || !allows(pitched) || !std::ranges::all_of(pins_[tensor], allows)) return false;
    placed.strides = window.strides;
  }
  buffer = {.kind = Buffer::kAlias,
            .device = buffer.device,
            .index = window.buffer,
            .offset = static_cast<size_t>(window.offset)};
  ++tenants_[window.buffer];
  return true;
}

void Adapter::add_step(Step step, int from, int to, std::string_view name) {
  const PlacedTensor& source = plan_.tensors[from];
  const PlacedTensor& target = plan_.tensors[to];
  std::vector<std::string> changes;
  const auto note = [&](std::string_view before, std::string_view after) {
    if (before != after) changes.push_back(format_text("{} -> {}", before, after));
  };
  note(device_name(device_of(from)), device_name(device_of(to)));
  note(name_of(source.dtype), name_of(target.dtype));
  note(layout_name(source.shape, source.strides), layout_name(target.shape, target.strides));

  step.inputs = {from};
  step.outputs = {to};
  step.report.net = operation_ == nullptr ? "" : operation_->net;
  step.report.name = name;
  step.report.type = "adapt";
  step.report.routine = changes.empty() ? "copy" : join(changes, ", ");
  step.report.output_shape = target.shape;
  step.report.bytes = static_cast<double>(source.dense_bytes() + target.dense_bytes());
  plan_.steps.push_back(std::move(step));
}

}  // namespace softneuro
