#include <png.h>

#include <cstring>

#include "decoders.hpp"

namespace softneuro::image {
namespace {

class PngDecoder {
 public:
  explicit PngDecoder(Bytes file) : unread_(file) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Tensor decode() {
    trap_.run([&] { read_header(); });
    const Tensor stored = allocate_picture(png_get_image_height(png_, info_), png_get_image_width(png_, info_),
                                           png_get_channels(png_, info_));
    uint8_t* pixels = stored.values<uint8_t>().data();
    trap_.run([&] { read_pixels(pixels); });
    return turn_upright(stored, orientation());
  }

 private:
  static void on_error(png_structp png, const char* reason) {
    static_cast<ErrorTrap*>(png_get_error_ptr(png))->raise(reason);
  }

  /// Warnings concern chunks that the pixels don't depend on.
  static void on_warning(png_structp /*png*/, const char* /*reason*/) {}

  static void on_read(png_structp png, png_bytep to, size_t size) {
    Bytes& unread = *static_cast<Bytes*>(png_get_io_ptr(png));
    if (size > unread.size()) png_error(png, "the file is cut off");
    std::memcpy(to, unread.data(), size);
    unread = unread.subspan(size);
  }

  void read_header() {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, &trap_, on_error, on_warning);
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) trap_.raise("libpng could not start");
    png_set_read_fn(png_, &unread_, on_read);
    png_set_crc_action(png_, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);  // tRNS and eXIf count as optional chunks
    png_read_info(png_, info_);

    png_set_expand(png_);  // a palette to RGB, few bits to 8, a transparent colour to alpha
    png_set_strip_16(png_);
    const bool has_alpha =
        (png_get_color_type(png_, info_) & PNG_COLOR_MASK_ALPHA) != 0 || png_get_valid(png_, info_, PNG_INFO_tRNS) != 0;
    if (has_alpha) png_set_gray_to_rgb(png_);
    passes_ = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
  }

  void read_pixels(uint8_t* pixels) {
    const size_t height = png_get_image_height(png_, info_);
    const size_t row_size = png_get_rowbytes(png_, info_);
    for (int pass = 0; pass < passes_; ++pass) {
      for (size_t row = 0; row < height; ++row) png_read_row(png_, pixels + row * row_size, nullptr);
    }
    png_read_end(png_, info_);
  }

  int orientation() const {
    png_uint_32 size = 0;
    png_bytep tiff = nullptr;
    if (png_get_eXIf_1(png_, info_, &size, &tiff) == 0) return 1;
    return exif_orientation(std::as_bytes(std::span(tiff, size)));
  }

  Bytes unread_;
  ErrorTrap trap_{"PNG"};
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  int passes_ = 1;
};

}  // namespace

Tensor decode_png(Bytes file) { return PngDecoder(file).decode(); }

}  // namespace softneuro::image
