// The memory and the queue of the device "mock".
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>

#include "probe.hpp"

namespace softneuro::mock {

const DeviceTable& device_table();

/// Guards the probe, the memory and the queue. The functions below need it held.
std::unique_lock<std::mutex> lock_device();
/// Throws if the probe asks this call to fail.
void maybe_fail(std::string_view call);
/// Throws unless bytes [first, end), counted from the tensor's first element, lie in a live block.
std::shared_ptr<std::byte> resolve(const sn_tensor& tensor, int64_t first, int64_t end);
/// The work is done at the next copy or synchronise.
void enqueue(std::function<void()> work);

}  // namespace softneuro::mock
