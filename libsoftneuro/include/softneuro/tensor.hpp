#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace softneuro {

/// The numbering is that of the file format and the plugin ABI.
enum class DType : uint8_t {
  kFloat32,
  kFloat64,
  kFloat16,
  kBFloat16,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kBool,
};
inline constexpr int kDTypeCount = 13;

size_t size_of(DType dtype);
std::string_view name_of(DType dtype);  ///< "float32", "uint8", "bool", ...
DType parse_dtype(std::string_view name);
constexpr bool is_floating(DType dtype) { return dtype <= DType::kBFloat16; }

/// The bits of an IEEE binary16 number.
struct Float16 {
  uint16_t bits;
};
/// The upper 16 bits of a float32.
struct BFloat16 {
  uint16_t bits;
};

template <class T>
constexpr DType dtype_of() {
  constexpr bool kMatches[kDTypeCount] = {
      std::is_same_v<T, float>,   std::is_same_v<T, double>,   std::is_same_v<T, Float16>,  std::is_same_v<T, BFloat16>,
      std::is_same_v<T, int8_t>,  std::is_same_v<T, int16_t>,  std::is_same_v<T, int32_t>,  std::is_same_v<T, int64_t>,
      std::is_same_v<T, uint8_t>, std::is_same_v<T, uint16_t>, std::is_same_v<T, uint32_t>, std::is_same_v<T, uint64_t>,
      std::is_same_v<T, bool>};
  uint8_t index = 0;
  while (!kMatches[index]) ++index;
  return static_cast<DType>(index);
}

using Shape = std::vector<int64_t>;
inline constexpr size_t kMaxRank = 16;

/// The product of the sizes. Throws on a negative size, too high a rank, or a count that could overflow.
int64_t element_count(std::span<const int64_t> shape);
/// "1x3x224x224", with "?" for a negative size; "scalar" for rank 0.
std::string format_shape(std::span<const int64_t> shape);

/// real = (stored - zero_point) * scale, with one pair for the tensor or one for each index of `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  int32_t axis = 0;
};

/// A dense, row-major array in host memory. Copies share the elements.
class Tensor {
 public:
  /// No tensor at all, as for an optional input that is left out. Not the same as a tensor without elements.
  Tensor() = default;
  /// Allocates elements and leaves them uninitialised.
  Tensor(DType dtype, Shape shape);
  /// Refers to elements that `owner` keeps alive. With no owner, they must outlive the tensor and its copies.
  Tensor(DType dtype, Shape shape, void* data, std::shared_ptr<const void> owner = nullptr);

  static Tensor zeros(DType dtype, Shape shape);
  /// Copies `values`, whose count must fit `shape`.
  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& values) {
    Tensor tensor(dtype_of<T>(), std::move(shape));
    tensor.expect_count(values.size());
    T* element = tensor.values<T>().data();
    for (const T value : values) *element++ = value;
    return tensor;
  }
  template <class T>
  static Tensor scalar(T value) {
    return of<T>({}, {value});
  }

  bool defined() const { return data_ != nullptr; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t count() const { return count_; }
  size_t byte_size() const { return static_cast<size_t>(count_) * size_of(dtype_); }
  /// The weights of a loaded model are mapped read-only.
  std::byte* data() const { return data_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  /// Throws unless T is the element type.
  template <class T>
  std::span<T> values() const {
    expect_dtype(dtype_of<std::remove_const_t<T>>());
    return {reinterpret_cast<T*>(data_), static_cast<size_t>(count_)};
  }

  /// The same elements under another shape of the same count.
  Tensor reshaped(Shape shape) const;
  /// The tensor itself if it has that type, or else a converted copy.
  Tensor converted(DType dtype) const;
  Tensor clone() const;

  /// Null unless the tensor is quantised.
  const Quantization* quantization() const { return quantization_.get(); }
  void set_quantization(Quantization quantization);

 private:
  void expect_dtype(DType dtype) const;
  void expect_count(size_t count) const;

  DType dtype_ = DType::kFloat32;
  Shape shape_;
  int64_t count_ = 0;
  std::byte* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<const Quantization> quantization_;
};

}  // namespace softneuro
