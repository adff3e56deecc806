#include "softneuro/tensor.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "graph/check.hpp"
#include "graph/view.hpp"

namespace softneuro {
namespace {

struct DTypeFacts {
  std::string_view name;
  size_t size;
};
constexpr std::array<DTypeFacts, kDTypeCount> kDTypes{{{"float32", 4},
                                                       {"float64", 8},
                                                       {"float16", 2},
                                                       {"bfloat16", 2},
                                                       {"int8", 1},
                                                       {"int16", 2},
                                                       {"int32", 4},
                                                       {"int64", 8},
                                                       {"uint8", 1},
                                                       {"uint16", 2},
                                                       {"uint32", 4},
                                                       {"uint64", 8},
                                                       {"bool", 1}}};

/// Far above any memory, and low enough that sums of byte sizes and strides can't overflow.
constexpr int64_t kMaxElements = int64_t{1} << 44;
constexpr std::align_val_t kCacheLine{64};

}  // namespace

size_t size_of(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].size; }
std::string_view name_of(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].name; }

DType parse_dtype(std::string_view name) {
  const auto* found = std::ranges::find(kDTypes, name, &DTypeFacts::name);
  SN_CHECK(found != kDTypes.end(), "'{}' is not a data type", name);
  return static_cast<DType>(found - kDTypes.begin());
}

int64_t element_count(std::span<const int64_t> shape) {
  SN_CHECK(shape.size() <= kMaxRank, "a tensor has {} axes; the limit is {}", shape.size(), kMaxRank);
  int64_t extent = 1;  // without the empty axes, since strides must not overflow either
  bool empty = false;
  for (const int64_t size : shape) {
    SN_CHECK(size >= 0, "a tensor can't have an axis of size {}", size);
    empty |= size == 0;
    const bool overflow = __builtin_mul_overflow(extent, std::max<int64_t>(size, 1), &extent);
    SN_CHECK(!overflow && extent <= kMaxElements, "a tensor of shape {} is too large", format_shape(shape));
  }
  return empty ? 0 : extent;
}

std::string format_shape(std::span<const int64_t> shape) {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : "x") + (size < 0 ? "?" : std::to_string(size));
  return shape.empty() ? "scalar" : text;
}

Tensor::Tensor(DType dtype, Shape shape) : dtype_(dtype), shape_(std::move(shape)), count_(element_count(shape_)) {
  data_ = static_cast<std::byte*>(::operator new(byte_size(), kCacheLine, std::nothrow));
  SN_CHECK(data_ != nullptr, "out of memory for a {} tensor of shape {}", name_of(dtype), format_shape(shape_));
  owner_ = std::shared_ptr<std::byte>(data_, [](std::byte* data) { ::operator delete(data, kCacheLine); });
}

Tensor::Tensor(DType dtype, Shape shape, void* data, std::shared_ptr<const void> owner)
    : dtype_(dtype),
      shape_(std::move(shape)),
      count_(element_count(shape_)),
      data_(static_cast<std::byte*>(data)),
      owner_(std::move(owner)) {
  alignas(8) static std::byte no_elements;
  if (count_ == 0) data_ = &no_elements;
  if (data_ == nullptr) fail<UsageError>("a tensor's data is a null pointer");
  if (reinterpret_cast<uintptr_t>(data_) % size_of(dtype) != 0) {
    fail<UsageError>("a tensor's data is not aligned for {}", name_of(dtype));
  }
}

Tensor Tensor::zeros(DType dtype, Shape shape) {
  Tensor tensor(dtype, std::move(shape));
  std::memset(tensor.data(), 0, tensor.byte_size());
  return tensor;
}

Tensor Tensor::reshaped(Shape shape) const {
  Tensor tensor(dtype_, std::move(shape), data_, owner_);
  tensor.expect_count(count_);
  return tensor;
}

Tensor Tensor::converted(DType dtype) const {
  return dtype == dtype_ ? *this : ViewedTensor(*this).view().to_tensor(dtype);
}

Tensor Tensor::clone() const {
  Tensor copy = ViewedTensor(*this).view().to_tensor(dtype_);
  copy.quantization_ = quantization_;
  return copy;
}

void Tensor::set_quantization(Quantization quantization) {
  const size_t count = quantization.scales.size();
  const auto axis = static_cast<size_t>(quantization.axis);
  const bool per_axis = axis < shape_.size() && count == static_cast<size_t>(shape_[axis]);
  SN_CHECK((count == 1 || per_axis) && quantization.zero_points.size() == count,
           "{} scales and {} zero points don't fit axis {} of shape {}", count, quantization.zero_points.size(),
           quantization.axis, format_shape(shape_));
  quantization_ = std::make_shared<const Quantization>(std::move(quantization));
}

void Tensor::expect_dtype(DType dtype) const {
  if (dtype != dtype_) fail<UsageError>("the tensor holds {}, not {}", name_of(dtype_), name_of(dtype));
}

void Tensor::expect_count(size_t count) const {
  if (count != static_cast<size_t>(count_)) {
    fail<UsageError>("{} values don't fit shape {}", count, format_shape(shape_));
  }
}

}  // namespace softneuro
