// ONNX import. Link softneuro::onnx.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "softneuro/dnn.hpp"

namespace softneuro {

struct ImportOptions {
  std::map<std::string, Shape> shapes = {};  ///< by input name: sizes that fix its dynamic axes
  std::vector<std::string> keep = {};        ///< inner tensors that must survive simplification
};

/// The model, simplified, as the Net `main`. Weights refer to the mapped file wherever they can.
Dnn import_onnx(const std::filesystem::path& path, const ImportOptions& options = {});

/// Reads a serialised TensorProto, as the .pb files of ONNX's test data are.
Tensor read_onnx_tensor(const std::filesystem::path& path);

}  // namespace softneuro
