#include "layers/broadcast.hpp"

#include <algorithm>

#include "graph/check.hpp"

namespace softneuro {

Shape broadcast_shapes(Dims a, Dims b) {
  Shape shape(std::max(a.size(), b.size()), 1);
  std::copy(a.rbegin(), a.rend(), shape.rbegin());
  std::transform(b.rbegin(), b.rend(), shape.rbegin(), shape.rbegin(),
                 [](int64_t b_size, int64_t a_size) { return a_size == 1 ? b_size : a_size; });
  SN_CHECK(broadcasts_to(b, shape), "shapes {} and {} don't broadcast", format_shape(a), format_shape(b));
  return shape;
}

bool broadcasts_to(Dims from, Dims to) {
  const auto fits = [](int64_t size, int64_t target) { return size == 1 || size == target; };
  return from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(), fits);
}

Strides broadcast_strides(const TensorView& view, Dims shape) {
  Strides strides(shape.size(), 0);
  std::transform(view.shape.rbegin(), view.shape.rend(), view.strides.rbegin(), strides.rbegin(),
                 [](int64_t size, int64_t stride) { return size == 1 ? 0 : stride; });
  return strides;
}

void copy_broadcast(const TensorView& from, const TensorView& to) {
  copy_elements(from.restrided(to.shape, broadcast_strides(from, to.shape)), to);
}

void fill(const TensorView& view, double value) {
  copy_broadcast({.dtype = DType::kFloat64, .data = reinterpret_cast<std::byte*>(&value)}, view);
}

}  // namespace softneuro
