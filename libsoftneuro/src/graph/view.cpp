#include "graph/view.hpp"

#include <cstring>
#include <limits>
#include <type_traits>

#include "graph/dispatch.hpp"
#include "graph/half.hpp"
#include "simd/row_walk.hpp"

namespace softneuro {
namespace {

/// C++ leaves a float that doesn't fit the integer undefined, so go through 64 bits with saturation.
template <class To, class From>
To truncate(From value) {
  constexpr From kLimit = 0x1p63;
  if (value >= -kLimit && value < kLimit) return static_cast<To>(static_cast<int64_t>(value));
  if (std::is_same_v<To, uint64_t> && value >= kLimit && value < 2 * kLimit) return static_cast<To>(value);
  if (value > 0) return std::numeric_limits<To>::max();
  return value < 0 ? std::numeric_limits<To>::min() : To{0};
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_class_v<From>) {
    return convert<To>(to_float(value));
  } else if constexpr (std::is_same_v<To, Float16>) {
    return to_float16(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return to_bfloat16(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return truncate<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

using RowConverter = void (*)(const std::byte*, int64_t, std::byte*, int64_t, int64_t);

template <class To, class From>
void convert_elements(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t count) {
  if (std::is_same_v<To, From> && from_stride == 1 && to_stride == 1) {
    std::memcpy(to, from, count * sizeof(To));
    return;
  }
  // A file may hold any byte where a bool belongs.
  using Stored = std::conditional_t<std::is_same_v<From, bool>, uint8_t, From>;
  const auto* source = reinterpret_cast<const Stored*>(from);
  auto* target = reinterpret_cast<To*>(to);
  int64_t i = 0;
  // Adapts convert to and from float32. Whole blocks of dense rows vectorise.
  if constexpr (!std::is_same_v<To, From> && (std::is_same_v<To, float> || std::is_same_v<From, float>)) {
    constexpr int64_t kBlock = 16;
    for (; from_stride == 1 && to_stride == 1 && i + kBlock <= count; i += kBlock) {
      Stored block[kBlock];
      std::memcpy(block, source + i, sizeof(block));
      for (int64_t j = 0; j < kBlock; ++j) target[i + j] = convert<To>(static_cast<From>(block[j]));
    }
  }
  for (; i < count; ++i) target[i * to_stride] = convert<To>(static_cast<From>(source[i * from_stride]));
}

template <class From, class... To>
constexpr std::array<RowConverter, kDTypeCount> converters_from(TypeList<To...> /*types*/) {
  return {convert_elements<To, From>...};
}

template <class... From>
constexpr auto converter_table(TypeList<From...> types) {
  return std::array{converters_from<From>(types)...};
}

RowConverter converter(DType from, DType to) {
  static constexpr auto kTable = converter_table(AllTypes{});
  return kTable[static_cast<size_t>(from)][static_cast<size_t>(to)];
}

template <class T>
std::vector<T> to_vector(const TensorView& view) {
  std::vector<T> values(view.count());
  const Strides strides = row_major_strides(view.shape);
  copy_elements(view, {dtype_of<T>(), view.shape, strides, reinterpret_cast<std::byte*>(values.data()), true});
  return values;
}

}  // namespace

Strides row_major_strides(Dims shape) {
  Strides strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * std::max<int64_t>(shape[axis], 1);
  return strides;
}

TensorView TensorView::restrided(Dims new_shape, Dims new_strides, int64_t element_offset) const {
  return {dtype, new_shape, new_strides, data + (element_offset * static_cast<int64_t>(size_of(dtype))), present};
}

Tensor TensorView::to_tensor(DType target) const {
  const ViewedTensor result(Tensor(target, to_shape()));
  copy_elements(*this, result.view());
  return result.tensor();
}

std::vector<int64_t> TensorView::to_ints() const { return to_vector<int64_t>(*this); }
std::vector<double> TensorView::to_reals() const { return to_vector<double>(*this); }

void convert_row(DType from_dtype, const std::byte* from, int64_t from_stride, DType to_dtype, std::byte* to,
                 int64_t to_stride, int64_t count) {
  converter(from_dtype, to_dtype)(from, from_stride, to, to_stride, count);
}

void copy_elements(const TensorView& from, const TensorView& to) {
  const RowConverter copy_row = converter(from.dtype, to.dtype);
  const auto from_size = static_cast<int64_t>(size_of(from.dtype));
  const auto to_size = static_cast<int64_t>(size_of(to.dtype));
  const simd::RowWalk<2> walk(to.shape, {to.strides.data(), from.strides.data()});
  walk.for_rows([&](const auto& offsets) {
    copy_row(from.data + (offsets[1] * from_size), walk.row_strides()[1], to.data + (offsets[0] * to_size),
             walk.row_strides()[0], walk.row_length());
  });
}

}  // namespace softneuro
