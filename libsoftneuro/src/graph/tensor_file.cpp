// A .npy file is a magic string, a version, the length of the header, the header, and the elements. The header is a
// Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
#include "softneuro/tensor_file.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "graph/check.hpp"
#include "graph/files.hpp"
#include "graph/view.hpp"

namespace softneuro {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kVersionSize = 2;
constexpr size_t kDataAlignment = 64;
/// In the order of DType.
constexpr std::array<std::string_view, kDTypeCount> kTypeCodes = {"f4", "f8", "f2", "V2", "i1", "i2", "i4",
                                                                  "i8", "u1", "u2", "u4", "u8", "b1"};

struct Header {
  DType dtype = DType::kFloat32;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape = {};
};

/// Removes `count` bytes from the front of `text` and returns them.
std::string_view take(std::string_view& text, size_t count) {
  SN_CHECK(count <= text.size(), "the file is cut off");
  const std::string_view front = text.substr(0, count);
  text.remove_prefix(count);
  return front;
}

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

/// The header from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t position = header.find(key);
  SN_CHECK(position != std::string_view::npos, "its header has no '{}'", key);
  header.remove_prefix(position + key.size());
  skip(header, "'\"");
  skip(header, ": ");
  return header;
}

Shape parse_shape_tuple(std::string_view text) {
  SN_CHECK(text.starts_with('('), "the shape in its header is damaged");
  text.remove_prefix(1);
  Shape shape;
  for (skip(text, " "); !text.starts_with(')'); skip(text, "L, ")) {  // Python 2 wrote 3L
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    SN_CHECK(error == std::errc(), "the shape in its header is damaged");
    text.remove_prefix(end - text.data());
  }
  return shape;
}

Header parse_header(std::string_view text) {
  std::string_view code = value_of(text, "descr");
  SN_CHECK(!code.starts_with('['), "structured arrays are not supported");
  skip(code, "'\"");
  const bool big_endian = code.starts_with('>');
  skip(code, "<>|=");
  code = code.substr(0, code.find_first_of("'\""));
  const auto* found = std::ranges::find(kTypeCodes, code);
  SN_CHECK(found != kTypeCodes.end(), "NumPy's type '{}' is not supported", code.substr(0, 16));
  const std::string_view order = value_of(text, "fortran_order");
  SN_CHECK(order.starts_with("True") || order.starts_with("False"), "the axis order in its header is damaged");
  return {static_cast<DType>(found - kTypeCodes.begin()), big_endian, order.starts_with("True"),
          parse_shape_tuple(value_of(text, "shape"))};
}

Header take_header(std::string_view& file) {
  SN_CHECK(file.starts_with(kMagic), "it is not a .npy file");
  take(file, kMagic.size());
  const int version = static_cast<uint8_t>(take(file, kVersionSize)[0]);
  SN_CHECK(version >= 1 && version <= 3, "version {} of the .npy format is not supported", version);
  const std::string_view length_field = take(file, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_field.data(), length_field.size());
  return parse_header(take(file, length));
}

Tensor from_column_major(const Tensor& stored) {
  Strides strides = row_major_strides(Shape(stored.shape().rbegin(), stored.shape().rend()));
  std::ranges::reverse(strides);
  return TensorView{stored.dtype(), stored.shape(), strides, stored.data(), true}.to_tensor(stored.dtype());
}

Tensor parse_npy(std::string_view file) {
  const Header header = take_header(file);
  const size_t element_size = size_of(header.dtype);
  const std::string_view elements = take(file, element_count(header.shape) * element_size);
  const Tensor tensor(header.dtype, header.shape);
  const std::span bytes(tensor.data(), tensor.byte_size());
  std::memcpy(bytes.data(), elements.data(), elements.size());
  for (size_t offset = 0; header.big_endian && offset < bytes.size(); offset += element_size) {
    std::ranges::reverse(bytes.subspan(offset, element_size));
  }
  if (header.dtype == DType::kBool) {
    for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
  }
  return header.fortran_order ? from_column_major(tensor) : tensor;
}

}  // namespace

Tensor read_npy(const std::filesystem::path& path) {
  const FileBytes file = map_file(path);
  try {
    return parse_npy(file.text());
  } catch (const Error& error) {
    fail("can't read '{}': {}", path.string(), error.what());
  }
}

void write_npy(const Tensor& tensor, const std::filesystem::path& path) {
  if (!tensor.defined()) fail<UsageError>("there is no tensor to write to '{}'", path.string());
  std::string sizes;
  for (const int64_t size : tensor.shape()) sizes += format_text("{}, ", size);
  std::string header =
      format_text("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  size_of(tensor.dtype()) == 1 ? '|' : '<', kTypeCodes[static_cast<size_t>(tensor.dtype())], sizes);
  const size_t used = kMagic.size() + kVersionSize + sizeof(uint16_t) + header.size();
  header.append(kDataAlignment - 1 - (used % kDataAlignment), ' ').push_back('\n');
  const std::array<uint16_t, 2> version_and_length = {1, static_cast<uint16_t>(header.size())};
  write_file(path, {std::as_bytes(std::span(kMagic)),
                    std::as_bytes(std::span(version_and_length)),
                    std::as_bytes(std::span(header)),
                    {tensor.data(), tensor.byte_size()}});
}

}  // namespace softneuro
