#include "tensor_reader.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "graph/dispatch.hpp"
#include "graph/view.hpp"
#include "operator.hpp"

namespace softneuro::onnx {
namespace {

namespace fs = std::filesystem;

struct OnnxType {
  std::string_view name;
  std::optional<DType> dtype = {};
};
/// By TensorProto.DataType code.
constexpr std::array<OnnxType, 27> kTypes{{
    {"UNDEFINED"},
    {"FLOAT", DType::kFloat32},
    {"UINT8", DType::kUInt8},
    {"INT8", DType::kInt8},
    {"UINT16", DType::kUInt16},
    {"INT16", DType::kInt16},
    {"INT32", DType::kInt32},
    {"INT64", DType::kInt64},
    {"STRING"},
    {"BOOL", DType::kBool},
    {"FLOAT16", DType::kFloat16},
    {"DOUBLE", DType::kFloat64},
    {"UINT32", DType::kUInt32},
    {"UINT64", DType::kUInt64},
    {"COMPLEX64"},
    {"COMPLEX128"},
    {"BFLOAT16", DType::kBFloat16},
    {"FLOAT8E4M3FN"},
    {"FLOAT8E4M3FNUZ"},
    {"FLOAT8E5M2"},
    {"FLOAT8E5M2FNUZ"},
    {"UINT4"},
    {"INT4"},
    {"FLOAT4E2M1"},
    {"FLOAT8E8M0"},
    {"UINT2"},
    {"INT2"},
}};

/// A few bytes of file can claim any size for a sparse tensor.
constexpr int64_t kMaxSparseBytes = int64_t{1} << 31;

bool is_known_code(int64_t code) { return code >= 0 && code < std::ssize(kTypes); }

format::Bytes as_bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

Tensor from_bytes(DType dtype, const Shape& shape, format::Bytes bytes, const format::MappedFile& file) {
  const size_t size = element_count(shape) * size_of(dtype);
  SN_CHECK(bytes.size() == size, "{} of shape {} takes {} bytes, but it has {}", name_of(dtype), format_shape(shape),
           size, bytes.size());
  auto* data = const_cast<std::byte*>(bytes.data());
  // Any byte but 0 is true, and a C++ bool must be 0 or 1.
  if (dtype == DType::kBool) return Tensor(DType::kUInt8, shape, data).converted(dtype);
  if (reinterpret_cast<uintptr_t>(data) % size_of(dtype) == 0) return {dtype, shape, data, file.owner()};
  Tensor copy(dtype, shape);
  std::ranges::copy(bytes, copy.data());
  format::release_pages(file.owner(), bytes);
  return copy;
}

Tensor from_typed_field(const TensorProto& proto, DType dtype) {
  const auto checked = [&](const auto& values) {
    SN_CHECK(std::ssize(values) == element_count(proto.dims), "it has {} values for shape {}", values.size(),
             format_shape(proto.dims));
    return Tensor::of(proto.dims, values);
  };
  if (dtype == DType::kFloat32) return checked(proto.float_data);
  if (dtype == DType::kFloat64) return checked(proto.double_data);
  if (!is_floating(dtype)) return checked(proto.integer_data).converted(dtype);
  const Tensor bits = checked(proto.integer_data).converted(DType::kUInt16);
  return {dtype, proto.dims, bits.data(), bits.owner()};
}

std::optional<uint64_t> external_number(const TensorProto& proto, std::string_view key) {
  const auto found = proto.external_data.find(key);
  if (found == proto.external_data.end()) return {};
  const std::string_view text = found->second;
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  SN_CHECK(error == std::errc() && end == text.end(), "the {} of its external data is '{}'", key, text);
  return value;
}

bool lies_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// A sparse tensor's indices are either offsets already, or rows of coordinates.
Ints sparse_offsets(const Tensor& indices, const Shape& shape, int64_t count) {
  const bool flat = indices.shape() == Shape{count};
  const Shape limits = flat ? Shape{element_count(shape)} : shape;
  SN_CHECK(indices.dtype() == DType::kInt64 && (flat || indices.shape() == Shape({count, std::ssize(shape)})),
           "indices of shape {} don't fit {} values", format_shape(indices.shape()), count);
  Ints offsets(count);
  const int64_t* index = indices.values<int64_t>().data();
  for (int64_t& offset : offsets) {
    for (const int64_t limit : limits) {
      SN_CHECK(*index >= 0 && *index < limit, "index {} is outside shape {}", *index, format_shape(shape));
      offset = offset * limit + *index++;
    }
  }
  return offsets;
}

}  // namespace

std::optional<DType> find_dtype(int64_t code) { return is_known_code(code) ? kTypes[code].dtype : std::nullopt; }

DType dtype_from_onnx(int64_t code) {
  if (const std::optional<DType> dtype = find_dtype(code)) return *dtype;
  fail("type {} is not supported", is_known_code(code) ? std::string(kTypes[code].name) : std::to_string(code));
}

TensorReader::TensorReader(const fs::path& path) : file_(path), folder_(fs::absolute(path).parent_path()) {}

std::string_view TensorReader::file_bytes() const {
  return {reinterpret_cast<const char*>(file_.bytes().data()), file_.bytes().size()};
}

Tensor TensorReader::read(const TensorProto& proto) {
  const DType dtype = dtype_from_onnx(proto.data_type);
  try {
    if (proto.is_external) return read_external(proto, dtype);
    if (proto.raw_data) return from_bytes(dtype, proto.dims, as_bytes(*proto.raw_data), file_);
    return from_typed_field(proto, dtype);
  } catch (const std::runtime_error& error) {
    fail("tensor '{}': {}", proto.name, error.what());
  }
}

Tensor TensorReader::read(const SparseTensorProto& proto) {
  const Tensor values = read(proto.values);
  const Tensor indices = read(proto.indices);
  try {
    const size_t size = size_of(values.dtype());
    SN_CHECK(element_count(proto.dims) * size <= kMaxSparseBytes, "shape {} is too large", format_shape(proto.dims));
    const Ints offsets = sparse_offsets(indices, proto.dims, values.count());
    Tensor dense = Tensor::zeros(values.dtype(), proto.dims);
    for (size_t i = 0; i < offsets.size(); ++i) {
      std::copy_n(values.data() + i * size, size, dense.data() + offsets[i] * size);
    }
    return dense;
  } catch (const Error& error) {
    fail("sparse tensor '{}': {}", proto.values.name, error.what());
  }
}

Tensor TensorReader::read_external(const TensorProto& proto, DType dtype) {
  const auto location = proto.external_data.find("location");
  SN_CHECK(location != proto.external_data.end(), "its external data has no location");
  const format::MappedFile& file = external_file(location->second);
  const size_t file_size = file.bytes().size();
  const uint64_t offset = external_number(proto, "offset").value_or(0);
  const uint64_t length = external_number(proto, "length").value_or(element_count(proto.dims) * size_of(dtype));
  SN_CHECK(offset <= file_size && length <= file_size - offset, "'{}' has {} bytes, too few for {} at offset {}",
           location->second, file_size, length, offset);
  return from_bytes(dtype, proto.dims, file.bytes().subspan(offset, length), file);
}

const format::MappedFile& TensorReader::external_file(std::string_view location) {
  const fs::path relative(location);
  if (const auto found = external_files_.find(relative); found != external_files_.end()) return found->second;
  const fs::path folder = fs::canonical(folder_);
  const fs::path path = fs::weakly_canonical(folder / relative);  // follows symbolic links
  SN_CHECK(relative.is_relative() && location.find('\0') == std::string_view::npos && lies_within(path, folder),
           "its external data '{}' lies outside the model's folder", location);
  // Past a missing folder, the path above is only tidied as text, and may still end in a link.
  std::error_code error;
  SN_CHECK(fs::canonical(folder / relative, error) == path, "its external data '{}' is missing from '{}'", location,
           folder.string());
  return external_files_.try_emplace(relative, path).first->second;
}

}  // namespace softneuro::onnx
