#include "layers/lanes.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "layers/indices.hpp"
#include "simd/row_walk.hpp"

namespace softneuro {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;

/// A double is a sign and a magnitude, and the magnitude's bits rise with it.
uint64_t key_of_double(uint64_t bits) {
  if (std::isnan(std::bit_cast<double>(bits))) return kHighestKey;
  const uint64_t magnitude = bits & ~kSignBit;
  return bits == magnitude ? kSignBit + magnitude : kSignBit - magnitude;
}

}  // namespace

void for_lanes(std::initializer_list<TensorView> views, int64_t axis, const std::function<void(const Lanes&)>& visit) {
  const std::span tensors(views);
  std::array<const int64_t*, kMaxLanes> strides{};
  for (size_t i = 0; i < kMaxLanes; ++i) strides[i] = tensors[std::min(i, tensors.size() - 1)].strides.data();
  const simd::RowWalk<kMaxLanes> walk(replaced(tensors[0].shape, axis, 1), strides);
  Lanes lanes;
  walk.for_rows([&](const auto& offsets) {
    for (int64_t position = 0; position < walk.row_length(); ++position) {
      for (size_t i = 0; i < tensors.size(); ++i) {
        const TensorView& view = tensors[i];
        std::byte* first = element_at(view, offsets[i] + (position * walk.row_strides()[i]));
        lanes[i] = {view.dtype, first, view.strides[axis], view.shape[axis]};
      }
      visit(lanes);
    }
  });
}

void load_order_keys(const Lane& lane, uint64_t* keys) {
  if (is_floating(lane.dtype)) {
    convert_row(lane.dtype, lane.data, lane.stride, DType::kFloat64, reinterpret_cast<std::byte*>(keys), 1, lane.count);
    std::transform(keys, keys + lane.count, keys, key_of_double);
    return;
  }
  lane.load(keys);
  if (lane.dtype != DType::kUInt64) std::for_each_n(keys, lane.count, [](uint64_t& key) { key ^= kSignBit; });
}

}  // namespace softneuro
