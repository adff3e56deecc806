#pragma once

#include <memory>

#include "softneuro/tensor.hpp"

namespace softneuro {

/// Allocates tensors whose memory comes back here when their last copy dies. The system's allocator would return large
/// blocks to the kernel, and faulting them in again takes longer than computing most outputs. Thread-safe.
class TensorRecycler {
 public:
  TensorRecycler();

  /// The tensor may outlive the recycler.
  Tensor allocate(DType dtype, const Shape& shape);

 private:
  class Shelf;
  std::shared_ptr<Shelf> shelf_;
};

}  // namespace softneuro
