#include <libexif/exif-data.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>

#include "decoders.hpp"

namespace softneuro::image {
namespace {

/// Pixel (row, column) of `to` is the one at from + row * row_step + column * column_step. Goes tile by tile, so that
/// a quarter turn, which walks `from` down its columns, stays in the cache.
template <int kChannels>
void copy_pixels(const uint8_t* from, int64_t row_step, int64_t column_step, const Tensor& to) {
  constexpr int64_t kTile = 64;
  const int64_t height = to.shape()[0];
  const int64_t width = to.shape()[1];
  uint8_t* pixels = to.values<uint8_t>().data();
  for (int64_t top = 0; top < height; top += kTile) {
    for (int64_t left = 0; left < width; left += kTile) {
      for (int64_t row = top; row < std::min(top + kTile, height); ++row) {
        for (int64_t column = left; column < std::min(left + kTile, width); ++column) {
          std::memcpy(pixels + (row * width + column) * kChannels, from + row * row_step + column * column_step,
                      kChannels);
        }
      }
    }
  }
}

}  // namespace

int exif_orientation(Bytes tiff) {
  std::string block("Exif\0\0", 6);  // libexif looks for this prefix
  block.append(reinterpret_cast<const char*>(tiff.data()), tiff.size());
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()), block.size()), exif_data_unref);
  if (exif == nullptr) return 1;
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

Tensor turn_upright(const Tensor& stored, int orientation) {
  if (orientation == 1) return stored;
  int64_t height = stored.shape()[0];
  int64_t width = stored.shape()[1];
  const int64_t channels = stored.shape()[2];
  const uint8_t* origin = stored.values<uint8_t>().data();
  int64_t row_step = width * channels;
  int64_t column_step = channels;
  if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8) {  // start at the right
    origin += (width - 1) * column_step;
    column_step = -column_step;
  }
  if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) {  // start at the bottom
    origin += (height - 1) * row_step;
    row_step = -row_step;
  }
  if (orientation >= 5) {
    std::swap(height, width);
    std::swap(row_step, column_step);
  }
  Tensor upright = allocate_picture(height, width, channels);
  const auto copy = channels == 1 ? copy_pixels<1> : channels == 3 ? copy_pixels<3> : copy_pixels<4>;
  copy(origin, row_step, column_step, upright);
  return upright;
}

}  // namespace softneuro::image
