// Strided tensors that own nothing, and the copy between any two of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "softneuro/tensor.hpp"

namespace softneuro {

using Dims = std::span<const int64_t>;
/// In elements. Zero repeats an element and a negative stride runs backwards.
using Strides = std::vector<int64_t>;

Strides row_major_strides(Dims shape);

/// Borrows its shape, strides and elements.
struct TensorView {
  DType dtype = DType::kFloat32;
  Dims shape = {};
  Dims strides = {};
  std::byte* data = nullptr;  ///< null while planning, unless the value is known then
  bool present = false;       ///< false for an optional input that is left out

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t count() const { return element_count(shape); }
  Shape to_shape() const { return {shape.begin(), shape.end()}; }
  /// Unchecked.
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
  /// The same memory under another shape and strides, which must outlive the result.
  TensorView restrided(Dims new_shape, Dims new_strides, int64_t element_offset = 0) const;

  /// Dense, row-major copies, converted.
  Tensor to_tensor(DType target) const;
  std::vector<int64_t> to_ints() const;
  std::vector<double> to_reals() const;
};

/// A Tensor with the strides that a view of it needs.
class ViewedTensor {
 public:
  explicit ViewedTensor(Tensor tensor) : tensor_(std::move(tensor)), strides_(row_major_strides(tensor_.shape())) {}
  const Tensor& tensor() const { return tensor_; }
  TensorView view() const { return {tensor_.dtype(), tensor_.shape(), strides_, tensor_.data(), tensor_.defined()}; }

 private:
  Tensor tensor_;
  Strides strides_;
};

/// Converts `count` elements that lie `*_stride` elements apart. Floats round to nearest even among themselves and
/// towards zero to integers, where NaN gives 0. Narrowing to an integer wraps.
void convert_row(DType from_dtype, const std::byte* from, int64_t from_stride, DType to_dtype, std::byte* to,
                 int64_t to_stride, int64_t count);

/// Copies between views of one shape that don't overlap, converting as convert_row does. Allocates nothing.
void copy_elements(const TensorView& from, const TensorView& to);

}  // namespace softneuro
