// The one-dimensional transforms of Winograd's F(m, 3): y = At ((G g) * (Bt d)) gives m outputs from m + 2 products.
// Applied along both axes, they give an m x m tile from (m + 2)^2 products in place of 9 m^2.
#pragma once

#include <array>

namespace softneuro::simd {

template <class Vec, int kTile>
struct WinogradTransforms;

/// Interpolates at 0, 1, -1 and infinity.
template <class Vec>
struct WinogradTransforms<Vec, 2> {
  using Points = std::array<Vec, 4>;

  static Points input(const Points& d) { return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1]}; }
  static Points weight(const std::array<Vec, 3>& g) {
    return {g[0], (g[0] + g[2] + g[1]) * 0.5F, (g[0] + g[2] - g[1]) * 0.5F, g[2]};
  }
  static std::array<Vec, 2> output(const Points& m) { return {m[0] + m[1] + m[2], m[1] - m[2] + m[3]}; }
};

/// Interpolates at 0, a, -a, b, -b and infinity. With a and b nearly reciprocal, the rounding error is a few times
/// smaller than at the textbook's 1 and 2, for the same number of multiply-adds.
template <class Vec>
struct WinogradTransforms<Vec, 4> {
  using Points = std::array<Vec, 6>;
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kA2 = kA * kA;
  static constexpr float kB2 = kB * kB;

  static Points input(const Points& d) {
    const Vec even_a = d[4] - (d[2] * kB2);
    const Vec odd_a = d[3] - (d[1] * kB2);
    const Vec even_b = d[4] - (d[2] * kA2);
    const Vec odd_b = d[3] - (d[1] * kA2);
    return {(d[0] * (kA2 * kB2)) + (d[4] - (d[2] * (kA2 + kB2))),
            even_a + (odd_a * kA),
            even_a - (odd_a * kA),
            even_b + (odd_b * kB),
            even_b - (odd_b * kB),
            (d[1] * (kA2 * kB2)) + (d[5] - (d[3] * (kA2 + kB2)))};
  }

  static Points weight(const std::array<Vec, 3>& g) {
    constexpr float kScaleA = 1 / (2 * kA2 * (kA2 - kB2));
    constexpr float kScaleB = 1 / (2 * kB2 * (kB2 - kA2));
    const Vec even_a = g[0] + (g[2] * kA2);
    const Vec even_b = g[0] + (g[2] * kB2);
    return {g[0] * (1 / (kA2 * kB2)),         (even_a + (g[1] * kA)) * kScaleA, (even_a - (g[1] * kA)) * kScaleA,
            (even_b + (g[1] * kB)) * kScaleB, (even_b - (g[1] * kB)) * kScaleB, g[2]};
  }

  static std::array<Vec, 4> output(const Points& m) {
    const Vec sum_a = m[1] + m[2];
    const Vec sum_b = m[3] + m[4];
    const Vec difference_a = m[1] - m[2];
    const Vec difference_b = m[3] - m[4];
    return {m[0] + sum_a + sum_b, (difference_a * kA) + (difference_b * kB), (sum_a * kA2) + (sum_b * kB2),
            (difference_a * (kA2 * kA)) + (m[5] + (difference_b * (kB2 * kB)))};
  }
};

}  // namespace softneuro::simd
