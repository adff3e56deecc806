#include "runtime/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>

#include "softneuro/tensor.hpp"

namespace softneuro {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kLargeBlock = kHugePage / 4;
/// Only the pages that are touched take memory.
constexpr size_t kSlabBytes = size_t{32} << 20;

}  // namespace

std::shared_ptr<void> allocate_memory(const Device* device, size_t bytes) {
  if (device != nullptr) return device->allocate(std::max<size_t>(bytes, 1));
  if (bytes < kLargeBlock) {
    const Tensor block(DType::kUInt8, {static_cast<int64_t>(bytes)});
    return {block.owner(), block.data()};
  }
  const size_t mapped = round_up(bytes, kHugePage) + kHugePage;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  SN_CHECK(start != MAP_FAILED, "out of memory for a block of {} MB", bytes >> 20);
  const std::shared_ptr<void> mapping(start, [mapped](void* address) { munmap(address, mapped); });
  void* aligned = start;
  size_t room = mapped;
  std::align(kHugePage, bytes, aligned, room);
  madvise(aligned, round_up(bytes, kHugePage), MADV_HUGEPAGE);
  return {mapping, aligned};
}

std::shared_ptr<void> Slabs::allocate(size_t bytes) {
  bytes = round_up(bytes, kCacheLine);
  if (slab_ == nullptr || used_ + bytes > size_) {
    // The first slab is small, so that a small model takes no huge page.
    const size_t size = std::max(bytes, slab_ == nullptr ? kLargeBlock - 1 : kSlabBytes);
    slab_ = allocate_memory(nullptr, size);
    size_ = size;
    used_ = 0;
  }
  used_ += bytes;
  return {slab_, static_cast<std::byte*>(slab_.get()) + used_ - bytes};
}

}  // namespace softneuro
