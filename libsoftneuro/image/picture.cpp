#include <string_view>

#include "decoders.hpp"
#include "graph/files.hpp"
#include "softneuro/image.hpp"

namespace softneuro {
namespace {

constexpr std::string_view kJpegSignature = "\xFF\xD8\xFF";
constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1A\n";

bool starts_with(image::Bytes bytes, std::string_view signature) {
  return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()).starts_with(signature);
}

}  // namespace

Tensor image::allocate_picture(int64_t height, int64_t width, int64_t channels) {
  SN_CHECK(height * width <= kMaxPicturePixels, "the picture is {} wide and {} high, over the limit of {} pixels",
           width, height, kMaxPicturePixels);
  return {DType::kUInt8, {height, width, channels}};
}

bool is_picture(std::span<const std::byte> bytes) {
  return starts_with(bytes, kJpegSignature) || starts_with(bytes, kPngSignature);
}

Tensor decode_picture(std::span<const std::byte> bytes) {
  SN_CHECK(is_picture(bytes), "it is neither a JPEG nor a PNG picture");
  return starts_with(bytes, kJpegSignature) ? image::decode_jpeg(bytes) : image::decode_png(bytes);
}

Tensor read_picture(const std::filesystem::path& path) {
  const FileBytes file = map_file(path);
  try {
    return decode_picture(file.bytes);
  } catch (const Error& error) {
    fail("'{}': {}", path.string(), error.what());
  }
}

}  // namespace softneuro
