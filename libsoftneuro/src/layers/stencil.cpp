#include "layers/stencil.hpp"

#include <algorithm>
#include <cmath>

#include "simd/resize_taps.hpp"

namespace softneuro {
namespace {

using Terms = std::vector<Stencil::Term>;

/// Far outside any image, and still a double that has a fraction.
constexpr double kFarAway = 0x1p50;
constexpr double kCubicCoefficient = -0.75;

/// The pixel whose value stands at `index`, or -1 for a zero.
int64_t pixel_at(int64_t index, int64_t size, Surround surround) {
  if (index >= 0 && index < size) return index;
  if (surround == Surround::kZeros) return -1;
  if (surround == Surround::kBorder || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  const bool on_edge = surround == Surround::kMirrorOnEdge;
  const int64_t period = on_edge ? 2 * size : 2 * (size - 1);
  const int64_t phase = ((index % period) + period) % period;
  return phase < size ? phase : period - phase - (on_edge ? 1 : 0);
}

Terms terms_along(int64_t size, double coordinate, Interpolation interpolation, Surround surround) {
  if (std::isnan(coordinate)) return {{0, coordinate}};
  const double x = std::clamp(coordinate, -kFarAway, kFarAway);
  Terms terms;
  const auto add = [&](double index, double weight) {
    const int64_t pixel = pixel_at(static_cast<int64_t>(index), size, surround);
    if (pixel >= 0) terms.push_back({pixel, weight});
  };
  const double left = std::floor(x);
  if (interpolation == Interpolation::kNearest) {
    add(std::nearbyint(x), 1);
  } else if (interpolation == Interpolation::kLinear) {
    add(left, 1 - (x - left));
    add(left + 1, x - left);
  } else {
    for (const double index : {left - 1, left, left + 1, left + 2}) {
      add(index, simd::cubic_weight(index - x, kCubicCoefficient));
    }
  }
  return terms;
}

}  // namespace

Stencil::Stencil(Dims image, std::span<const double> point, Interpolation interpolation, Surround surround) {
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const Terms along = terms_along(image[axis], point[axis], interpolation, surround);
    Terms product;
    product.reserve(terms_.size() * along.size());
    for (const Term& outer : terms_) {
      for (const Term& inner : along) {
        product.push_back({(outer.pixel * image[axis]) + inner.pixel, outer.weight * inner.weight});
      }
    }
    terms_ = std::move(product);
  }
}

double Stencil::value_in(const double* plane) const {
  double sum = 0;
  for (const Term& term : terms_) sum += term.weight * plane[term.pixel];
  return sum;
}

}  // namespace softneuro
