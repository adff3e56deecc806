// NumPy's .npy files. ONNX's .pb tensors are read by softneuro/onnx.hpp.
#pragma once

#include <filesystem>

#include "softneuro/tensor.hpp"

namespace softneuro {

/// Reads format versions 1 to 3, in either byte order and either axis order. A two-byte void type is bfloat16.
Tensor read_npy(const std::filesystem::path& path);
/// Replaces `path` in one step. bfloat16 is written as '<V2', as NumPy writes the arrays of ml_dtypes.
void write_npy(const Tensor& tensor, const std::filesystem::path& path);

}  // namespace softneuro
