#include "routing/layout.hpp"

#include <algorithm>
#include <numeric>

#include "routing/problem.hpp"
#include "softneuro/plugin.hpp"

namespace softneuro {

sn_placement row_major_placement(DType dtype) {
  sn_placement placement{to_abi(dtype), SN_DENSE, {}, -1, -1};
  std::iota(std::begin(placement.order), std::end(placement.order), 0);
  return placement;
}

sn_placement placement_like(DType dtype, Dims shape, Dims strides) {
  sn_placement placement = row_major_placement(dtype);
  plugin::memory_order(shape, strides.data(), placement.order);
  return placement;
}

Strides dense_strides(Dims shape, const sn_placement& placement) {
  Strides strides(shape.size());
  int64_t stride = 1;
  for (size_t place = shape.size(); place-- > 0;) {
    strides[placement.order[place]] = stride;
    stride *= std::max<int64_t>(shape[placement.order[place]], 1);
  }
  return strides;
}

bool lies_as(Dims shape, Dims strides, const sn_placement& placement) {
  if (placement.spacing >= SN_STRIDED || element_count(shape) == 0) return true;
  int64_t expected = 1;
  bool pitch_is_open = false;
  for (size_t place = shape.size(); place-- > 0;) {
    const size_t axis = placement.order[place];
    if (shape[axis] > 1) {
      if (pitch_is_open ? strides[axis] < expected : strides[axis] != expected) return false;
      expected = strides[axis] * shape[axis];
      pitch_is_open = false;
    }
    if (placement.spacing == SN_ROWS) break;
    if (place + 1 == shape.size()) pitch_is_open = placement.spacing == SN_PITCHED;
  }
  return true;
}

bool same_strides(Dims shape, Dims first, Dims second) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && first[axis] != second[axis]) return false;
  }
  return true;
}

bool is_dense(Dims shape, Dims strides) { return lies_as(shape, strides, placement_like({}, shape, strides)); }

std::string_view layout_name(Dims shape, Dims strides) {
  sn_placement placement = row_major_placement({});
  if (lies_as(shape, strides, placement)) return "chf";
  plugin::channels_last_order(static_cast<int>(shape.size()), placement.order);
  if (lies_as(shape, strides, placement)) return "chl";
  return is_dense(shape, strides) ? "permuted" : "strided";
}

}  // namespace softneuro
