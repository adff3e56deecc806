// JPEG and PNG decoding. Link softneuro::image.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "softneuro/tensor.hpp"

namespace softneuro {

/// A picture with more pixels is refused before any of it is decoded.
inline constexpr int64_t kMaxPicturePixels = int64_t{1} << 28;

/// Whether `bytes` begin as a JPEG or PNG file does. The first eight are enough.
bool is_picture(std::span<const std::byte> bytes);

/// Decodes a JPEG or PNG file, told apart by content, and turns it upright as its EXIF orientation says.
/// The result is uint8, height x width x channels: 1 for grey, 3 for RGB, 4 for RGBA with straight alpha.
/// Throws if the file is cut off or damaged.
Tensor read_picture(const std::filesystem::path& path);
/// As read_picture, from a file's bytes.
Tensor decode_picture(std::span<const std::byte> bytes);

}  // namespace softneuro
