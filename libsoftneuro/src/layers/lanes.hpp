// A lane is a run of elements along one axis, with the index on every other axis fixed.
#pragma once

#include <array>
#include <functional>
#include <span>

#include "graph/view.hpp"

namespace softneuro {

struct Lane {
  DType dtype = DType::kFloat32;
  std::byte* data = nullptr;
  int64_t stride = 1;
  int64_t count = 0;

  Lane part(int64_t start, int64_t length) const {
    return {dtype, data + (start * stride * static_cast<int64_t>(size_of(dtype))), stride, length};
  }
  Lane element(int64_t index) const { return part(index, 1); }
  /// The same elements, last first.
  Lane reversed() const { return {dtype, element(count - 1).data, -stride, count}; }

  /// These convert `count` elements.
  void copy_to(const Lane& to) const { convert_row(dtype, data, stride, to.dtype, to.data, to.stride, count); }
  template <class T>
  void load(T* values) const {
    convert_row(dtype, data, stride, dtype_of<T>(), reinterpret_cast<std::byte*>(values), 1, count);
  }
  template <class T>
  void store(const T* values) const {
    convert_row(dtype_of<T>(), reinterpret_cast<const std::byte*>(values), 1, dtype, data, stride, count);
  }
};

inline constexpr size_t kMaxLanes = 3;
using Lanes = std::array<Lane, kMaxLanes>;

/// Visits the matching lanes of up to kMaxLanes tensors, whose shapes differ only along `axis`.
void for_lanes(std::initializer_list<TensorView> views, int64_t axis, const std::function<void(const Lanes&)>& visit);

/// Maps the elements to integers in the same order, so that one sort serves every type. The zeros get one key, and
/// NaN gets the highest.
void load_order_keys(const Lane& lane, uint64_t* keys);
inline constexpr uint64_t kHighestKey = ~uint64_t{0};

}  // namespace softneuro
