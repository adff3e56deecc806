#include <cstring>

#include "decoders.hpp"
// libjpeg's headers need size_t and FILE first.
#include <jpeglib.h>
// And this one needs its configuration.
#include <jerror.h>

namespace softneuro::image {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
/// Each scan of a progressive file is a pass over the whole picture. Encoders write about ten.
constexpr int kMaxScans = 256;

/// JPEG's CMYK is stored inverted, as Adobe's programs write it: 255 is no ink.
Tensor cmyk_to_rgb(const Tensor& cmyk) {
  Tensor rgb = allocate_picture(cmyk.shape()[0], cmyk.shape()[1], 3);
  const uint8_t* from = cmyk.values<uint8_t>().data();
  uint8_t* to = rgb.values<uint8_t>().data();
  for (int64_t left = cmyk.count() / 4; left > 0; --left, from += 4, to += 3) {
    for (int channel = 0; channel < 3; ++channel) to[channel] = (from[channel] * from[3] + 127) / 255;
  }
  return rgb;
}

class JpegDecoder {
 public:
  JpegDecoder() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  Tensor decode(Bytes file) {
    trap_.run([&] { read_header(file); });
    const int stored_orientation = orientation();
    const Tensor stored = allocate_picture(jpeg_.output_height, jpeg_.output_width, jpeg_.output_components);
    uint8_t* pixels = stored.values<uint8_t>().data();
    trap_.run([&] { read_pixels(pixels); });
    return turn_upright(jpeg_.out_color_space == JCS_CMYK ? cmyk_to_rgb(stored) : stored, stored_orientation);
  }

 private:
  static JpegDecoder& self(j_common_ptr jpeg) { return *static_cast<JpegDecoder*>(jpeg->client_data); }

  [[noreturn]] static void on_error(j_common_ptr jpeg) {
    char reason[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, reason);
    self(jpeg).trap_.raise(jpeg->err->msg_code == JWRN_JPEG_EOF ? "the file is cut off" : reason);
  }

  /// libjpeg only warns of missing or corrupt data, and makes up pixels. Warnings about the headers are harmless.
  static void on_message(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    const bool in_headers = self(jpeg).jpeg_.input_scan_number == 0;
    const bool harmless = level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                          code == JWRN_NOT_SEQUENTIAL || (code == JWRN_EXTRANEOUS_DATA && in_headers);
    if (!harmless) on_error(jpeg);
  }

  static void on_progress(j_common_ptr jpeg) {
    if (self(jpeg).jpeg_.input_scan_number > kMaxScans) self(jpeg).trap_.raise("it has too many scans");
  }

  void read_header(Bytes file) {
    jpeg_create_decompress(&jpeg_);
    jpeg_.progress = &progress_;
    jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_save_markers(&jpeg_, kExifMarker, 0xFFFF);
    jpeg_read_header(&jpeg_, TRUE);
    if (jpeg_.out_color_space == JCS_UNKNOWN) trap_.raise("it is neither grey, RGB nor CMYK");
    jpeg_calc_output_dimensions(&jpeg_);
  }

  void read_pixels(uint8_t* pixels) {
    const size_t row_size = size_t{jpeg_.output_width} * jpeg_.output_components;
    jpeg_start_decompress(&jpeg_);
    while (jpeg_.output_scanline < jpeg_.output_height) {
      JSAMPROW row = pixels + jpeg_.output_scanline * row_size;
      jpeg_read_scanlines(&jpeg_, &row, 1);
    }
    jpeg_finish_decompress(&jpeg_);
  }

  int orientation() const {
    constexpr char kPrefix[6] = "Exif\0";  // XMP data uses the same marker
    for (const jpeg_marker_struct* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      if (marker->data_length > sizeof kPrefix && std::memcmp(marker->data, kPrefix, sizeof kPrefix) == 0) {
        return exif_orientation(std::as_bytes(std::span(marker->data, marker->data_length).subspan(sizeof kPrefix)));
      }
    }
    return 1;
  }

  ErrorTrap trap_{"JPEG"};
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{on_progress, 0, 0, 0, 0};
};

}  // namespace

Tensor decode_jpeg(Bytes file) { return JpegDecoder().decode(file); }

}  // namespace softneuro::image
