// Reads an image of any rank at a point between its pixels.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/view.hpp"

namespace softneuro {

enum class Interpolation : uint8_t { kNearest, kLinear, kCubic };

/// What lies outside the image. A mirror stands on the outermost pixels' edges, or on their centres.
enum class Surround : uint8_t { kZeros, kBorder, kMirrorOnEdge, kMirrorOnCenter };

/// The pixels that make up the value at a point, which is the same for every channel.
class Stencil {
 public:
  struct Term {
    int64_t pixel;  ///< flat and row-major
    double weight;
  };

  /// `point` has a coordinate for each axis, in pixels; any value is safe, and NaN gives NaN. No axis is empty.
  Stencil(Dims image, std::span<const double> point, Interpolation interpolation, Surround surround);

  const std::vector<Term>& terms() const { return terms_; }
  double value_in(const double* plane) const;

 private:
  std::vector<Term> terms_{{0, 1}};
};

}  // namespace softneuro
