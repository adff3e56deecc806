#pragma once

#include <cstddef>
#include <memory>

#include "routing/device.hpp"

namespace softneuro {

inline constexpr size_t kCacheLine = 64;

constexpr size_t round_up(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

/// Uninitialised memory on `device`, or on the host if that is null. Host memory is aligned to a cache line, and a
/// large block lies on huge pages where the system has them.
std::shared_ptr<void> allocate_memory(const Device* device, size_t bytes);

/// Cuts long-lived blocks from large ones, so that small blocks get huge pages too. Not thread-safe.
class Slabs {
 public:
  std::shared_ptr<void> allocate(size_t bytes);

 private:
  std::shared_ptr<void> slab_;
  size_t used_ = 0;
  size_t size_ = 0;
};

}  // namespace softneuro
