#pragma once

#include <csetjmp>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <span>

#include "graph/check.hpp"
#include "softneuro/tensor.hpp"

namespace softneuro::image {

using Bytes = std::span<const std::byte>;

/// Both give the upright picture.
Tensor decode_jpeg(Bytes file);
Tensor decode_png(Bytes file);

/// Uninitialised pixels. Throws if there are too many.
Tensor allocate_picture(int64_t height, int64_t width, int64_t channels);

/// The orientation, 1 to 8, in EXIF data that begins at its TIFF header. 1 (upright) if it has no valid one.
int exif_orientation(Bytes tiff);
Tensor turn_upright(const Tensor& stored, int orientation);

/// Turns the errors of libjpeg and libpng into exceptions. Their handlers must not return, and an exception must not
/// cross their C frames, so the handler jumps back to `run`, which throws.
class ErrorTrap {
 public:
  explicit ErrorTrap(const char* format) : format_(format) {}

  /// `calls` must hold nothing that has a destructor.
  template <class Calls>
  void run(const Calls& calls) {
    if (setjmp(resume_) != 0) fail("can't decode the {} picture: {}", format_, static_cast<const char*>(reason_));
    calls();
  }

  [[noreturn]] void raise(const char* reason) {
    std::snprintf(reason_, sizeof reason_, "%s", reason);
    std::longjmp(resume_, 1);
  }

 private:
  const char* format_;
  std::jmp_buf resume_{};
  char reason_[256]{};
};

}  // namespace softneuro::image
