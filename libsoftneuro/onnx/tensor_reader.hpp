#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "format/mapped_file.hpp"
#include "proto.hpp"

namespace softneuro::onnx {

/// The type with this TensorProto.DataType code, if we have it.
std::optional<DType> find_dtype(int64_t code);

/// Maps a model or tensor file and makes Tensors of its TensorProtos. They refer to the mapping where they can.
class TensorReader {
 public:
  explicit TensorReader(const std::filesystem::path& path);

  std::string_view file_bytes() const;
  Tensor read(const TensorProto& proto);
  Tensor read(const SparseTensorProto& proto);

 private:
  Tensor read_external(const TensorProto& proto, DType dtype);
  const format::MappedFile& external_file(std::string_view location);

  format::MappedFile file_;
  std::filesystem::path folder_;
  std::map<std::filesystem::path, format::MappedFile> external_files_;
};

}  // namespace softneuro::onnx
