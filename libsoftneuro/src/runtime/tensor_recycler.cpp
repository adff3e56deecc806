#include "runtime/tensor_recycler.hpp"

#include <algorithm>
#include <list>
#include <mutex>

namespace softneuro {
namespace {

/// The allocator keeps smaller blocks itself.
constexpr size_t kLeastBytes = size_t{32} << 10;

}  // namespace

/// Holds idle blocks, newest first. Together with those in use, they never exceed twice the most that was ever in use.
class TensorRecycler::Shelf {
 public:
  Tensor take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto fit = std::ranges::find_if(
        idle_, [&](const Tensor& block) { return block.byte_size() >= bytes && block.byte_size() / 2 < bytes; });
    // With room to spare, so that a tensor that grows a little on each run, such as a cache of keys, fits again.
    Tensor block =
        fit != idle_.end() ? std::move(*fit) : Tensor(DType::kUInt8, {static_cast<int64_t>(bytes + (bytes / 8))});
    if (fit != idle_.end()) {
      idle_bytes_ -= block.byte_size();
      idle_.erase(fit);
    }
    used_bytes_ += block.byte_size();
    peak_bytes_ = std::max(peak_bytes_, used_bytes_);
    while (idle_bytes_ + used_bytes_ > 2 * peak_bytes_) {
      idle_bytes_ -= idle_.back().byte_size();
      idle_.pop_back();
    }
    return block;
  }

  /// Takes a list's node, so that it allocates nothing and can't throw.
  void put_back(std::list<Tensor>& block) {
    const std::scoped_lock lock(mutex_);
    used_bytes_ -= block.front().byte_size();
    idle_bytes_ += block.front().byte_size();
    idle_.splice(idle_.begin(), block);
  }

 private:
  std::mutex mutex_;
  std::list<Tensor> idle_;
  size_t idle_bytes_ = 0;
  size_t used_bytes_ = 0;
  size_t peak_bytes_ = 0;
};

TensorRecycler::TensorRecycler() : shelf_(std::make_shared<Shelf>()) {}

Tensor TensorRecycler::allocate(DType dtype, const Shape& shape) {
  const size_t bytes = element_count(shape) * size_of(dtype);
  if (bytes < kLeastBytes) return {dtype, shape};
  std::list<Tensor> block{shelf_->take(bytes)};
  std::byte* data = block.front().data();
  auto give_back = [home = std::weak_ptr(shelf_), block = std::move(block)](std::byte* /*data*/) mutable {
    if (const std::shared_ptr<Shelf> shelf = home.lock()) shelf->put_back(block);
  };
  return {dtype, shape, data, std::shared_ptr<std::byte>(data, std::move(give_back))};
}

}  // namespace softneuro
